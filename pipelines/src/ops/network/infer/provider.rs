//! ONNX Runtime's providers, and a session's options for each.

use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;

use ort::ep::{CUDA, ExecutionProvider, ExecutionProviderDispatch, TensorRT};
use ort::logging::LogLevel;
use ort::session::Session;
use ort::session::builder::SessionBuilder;
use planeflow::primitive::StageError;
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::library::{Library, cause};
use crate::Error;
use crate::ops::network::onnx::ModelFile;

/// What ONNX Runtime runs a model on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Provider {
    /// The best that is there, if the stage's engine is the GPU: TensorRT, then CUDA. Otherwise the CPU.
    #[default]
    Auto,
    /// Its own threads.
    Cpu,
    /// The GPU, with cuDNN.
    Cuda,
    /// The GPU, with TensorRT for what that supports and CUDA for the rest.
    Tensorrt,
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["best", "CPU", "CUDA", "TensorRT"][*self as usize])
    }
}

/// What TensorRT may do beyond single precision on the GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Compiling {
    pub(super) fp16: bool,
    pub(super) int8: bool,
    pub(super) int8_table: Option<PathBuf>,
    pub(super) dla: Option<u32>,
}

/// What a session is made with.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Setup {
    pub(super) provider: Provider,
    pub(super) threads: Option<usize>,
    pub(super) compiling: Compiling,
}

impl Compiling {
    /// TensorRT names an engine by the graph alone, so each set of weights, shapes and options gets a folder.
    fn provider(&self, file: &ModelFile, shapes: &str) -> Result<TensorRT, StageError> {
        let mut provider = TensorRT::default().with_fp16(self.fp16).with_int8(self.int8);
        if let Some(core) = self.dla {
            provider = provider.with_dla(true).with_dla_core(core);
        }
        let mut options = Sha256::new_with_prefix(format!("{} {} {:?} {shapes}", self.fp16, self.int8, self.dla));
        if let Some(path) = &self.int8_table {
            let unreadable = |error| {
                let message = format!("cannot read the calibration {path:?}: {error}");
                StageError::new(message, "give the path of a calibration table").at("int8_table")
            };
            let table = std::fs::read(path).map_err(unreadable)?;
            options.update(&table);
            // It looks for a table in its cache's folder, unless the path is absolute.
            provider = provider
                .with_int8_calibration_table_name(std::path::absolute(path).map_err(unreadable)?.display())
                .with_int8_use_native_calibration_table(table.starts_with(b"TRT-"));
        }
        let Some(cache) = planeflow::cuda::cache_folder().map(|folder| folder.join("tensorrt")) else {
            return Ok(provider);
        };
        let options: String = options.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        let engines = cache.join(file.files.digest()?).join(options);
        if engines.read_dir().is_ok_and(|mut files| files.next().is_some()) {
            log::debug!("TensorRT has an engine of {:?} in {engines:?}", file.path);
        } else {
            log::warn!("TensorRT now builds an engine of {:?}, which can take ten minutes on a board", file.path);
        }
        let can_keep = std::fs::create_dir_all(&engines).is_ok();
        let provider = provider.with_engine_cache(can_keep).with_engine_cache_path(engines.display());
        // Layers' timings hold for any weights, so all models share them.
        Ok(provider.with_timing_cache(can_keep).with_timing_cache_path(cache.display()))
    }
}

fn builder_with(providers: Vec<ExecutionProviderDispatch>, threads: Option<usize>) -> ort::Result<SessionBuilder> {
    let providers: Vec<_> = providers.into_iter().map(ExecutionProviderDispatch::error_on_failure).collect();
    // Left to itself, it would pin a thread to every core, those that this process is kept off too.
    let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    // Threads that spin after a run would take the cores from the stages around it.
    Ok(Session::builder()?
        .with_log_level(LogLevel::Warning)?
        .with_intra_threads(threads)?
        .with_intra_op_spinning(false)?
        .with_execution_providers(providers)?)
}

fn lacks(provider: Provider, reason: impl fmt::Display) -> StageError {
    let help = "`planeflow doctor` says how to get it, or use `provider = \"cpu\"`";
    StageError::new(format!("ONNX Runtime lacks the {provider} provider: {reason}"), help).at("provider")
}

impl Provider {
    /// Whether this machine's library has it, with all that it links to.
    pub(super) fn check(self) -> Result<(), StageError> {
        let library = Library::get()?;
        let (is_built_in, provider) = match self {
            Self::Auto | Self::Cpu => return Ok(()),
            Self::Cuda => (CUDA::default().is_available(), CUDA::default().build()),
            Self::Tensorrt => (TensorRT::default().is_available(), TensorRT::default().build()),
        };
        if !is_built_in.unwrap_or(false) {
            return Err(lacks(self, format_args!("{:?} was built without it", library.path)));
        }
        library.load_cuda();
        builder_with(vec![provider], Some(1)).map(drop).map_err(|error| lacks(self, cause(error)))
    }

    /// The best for the GPU that is here, or why there is none.
    pub(super) fn best_for_gpu() -> Result<Self, StageError> {
        static BEST: LazyLock<Result<Provider, StageError>> = LazyLock::new(|| {
            Provider::Cuda.check()?;
            Ok(if Provider::Tensorrt.check().is_ok() { Provider::Tensorrt } else { Provider::Cuda })
        });
        BEST.clone()
    }
}

impl Setup {
    /// The same on another provider.
    pub(super) fn on(&self, provider: Provider) -> Self {
        let compiling = if provider == Provider::Tensorrt { self.compiling.clone() } else { Compiling::default() };
        Self { provider, threads: self.threads, compiling }
    }

    /// For `file` on inputs of `shapes`. A GPU's providers work on `stream`, which must outlive the session.
    pub(super) fn builder(&self, file: &ModelFile, shapes: &str, stream: usize) -> Result<SessionBuilder, StageError> {
        self.provider.check()?;
        let stream = std::ptr::with_exposed_provenance_mut(stream);
        let mut providers = Vec::new();
        if self.provider == Provider::Tensorrt {
            // SAFETY: it is a CUDA stream, and lasts as our caller promises.
            providers.push(unsafe { self.compiling.provider(file, shapes)?.with_compute_stream(stream) }.build());
        }
        if self.provider != Provider::Cpu {
            // SAFETY: as above.
            providers.push(unsafe { CUDA::default().with_compute_stream(stream) }.build());
        }
        // A GPU's provider leaves the CPU only small sums.
        let threads = self.threads.or((self.provider != Provider::Cpu).then_some(1));
        builder_with(providers, threads).map_err(|error| lacks(self.provider, cause(error)))
    }
}

/// The ONNX Runtime that `infer` uses on this machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct OnnxRuntime {
    /// Such as "1.23.0".
    pub version: String,
    /// Its file, or the name that the loader knows it by.
    pub path: PathBuf,
    /// The providers that load, best first.
    pub providers: Vec<Provider>,
    /// Why it has none for a GPU, if it has none.
    pub gpu_fault: Option<String>,
}

impl OnnxRuntime {
    /// Loads it, or says why that fails.
    pub fn find() -> Result<Self, Error> {
        let Library { path, version, .. } = Library::get().map_err(|error| Error::new(error.message, error.help))?;
        let all = [Provider::Tensorrt, Provider::Cuda, Provider::Cpu];
        Ok(Self {
            version: version.clone(),
            path: path.clone(),
            providers: all.into_iter().filter(|provider| provider.check().is_ok()).collect(),
            gpu_fault: Provider::best_for_gpu().err().map(|error| error.message),
        })
    }
}
