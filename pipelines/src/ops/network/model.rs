//! An ONNX file in ONNX Runtime.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use half::f16;
use ort::ep::{CUDA, ExecutionProviderDispatch, TensorRT};
use ort::logging::LogLevel;
use ort::memory::{AllocationDevice, AllocatorType, MemoryInfo, MemoryType};
use ort::session::builder::SessionBuilder;
use ort::session::{OutputSelector, RunOptions, Session, SessionOutputs};
use ort::value::{DynValue, Outlet, TensorElementType, TensorRefMut, ValueType};
use planeflow::payload::{DataType, TensorSpec};
use planeflow::primitive::StageError;
use planeflow::routine::Packed;
use planeflow::surface::Element;

use super::Provider;
use super::model_files::ModelFiles;

/// The variable is the one that `ort`'s other users know.
const LIBRARY_VARIABLE: &str = "ORT_DYLIB_PATH";

static LIBRARY: LazyLock<Result<(), StageError>> = LazyLock::new(|| {
    let path = std::env::var_os(LIBRARY_VARIABLE).filter(|path| !path.is_empty());
    let environment = ort::init_from(path.unwrap_or("libonnxruntime.so".into())).map_err(|error| {
        let cause = match &error {
            ort::LoadDynamicError::Dlopen { error, .. } => std::error::Error::source(error).map(ToString::to_string),
            _ => None,
        };
        let help = format!("install ONNX Runtime 1.17 or later, and set {LIBRARY_VARIABLE} to its libonnxruntime.so");
        StageError::new(format!("ONNX Runtime cannot be loaded: {}", cause.unwrap_or(error.to_string())), help).at("op")
    })?;
    // Its errors come back to us as well, and are then reported once.
    let log = |level, _: &str, _: &str, _: &str, message: &str| match level {
        LogLevel::Warning => log::warn!("ONNX Runtime: {message}"),
        _ => log::trace!("ONNX Runtime: {message}"),
    };
    environment.with_telemetry(false).with_logger(Arc::new(log)).commit();
    // `ort` would release it at exit, after the library's own destructors, which crashes every version before 1.23.
    let environment = ort::environment::Environment::current()
        .map_err(|error| StageError::new(format!("ONNX Runtime cannot start: {}", cause(error)), "install it again"))?;
    std::mem::forget(environment);
    Ok(())
});

/// What a session is made from.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Setup {
    pub(super) path: PathBuf,
    pub(super) provider: Provider,
    pub(super) threads: Option<usize>,
    pub(super) fp16: bool,
}

/// An input or output as the file states it. An open side is negative.
pub(super) struct Port {
    pub(super) name: String,
    pub(super) element: Option<TensorElementType>,
    pub(super) sides: Vec<i64>,
}

impl Port {
    fn of(outlet: &Outlet) -> Self {
        let (element, sides) = match outlet.dtype() {
            ValueType::Tensor { ty, shape, .. } => (Some(*ty), shape.to_vec()),
            _ => (None, Vec::new()),
        };
        Self { name: outlet.name().into(), element, sides }
    }
}

/// One way of calling a model.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Call {
    pub(super) element: Element,
    pub(super) shape: Vec<usize>,
    pub(super) outputs: Vec<String>,
}

pub(super) struct Model {
    pub(super) setup: Setup,
    files: ModelFiles,
    pub(super) inputs: Vec<Port>,
    pub(super) outputs: Vec<Port>,
    session: Mutex<Session>,
    trials: Mutex<Vec<(Call, Vec<TensorSpec>)>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// ONNX Runtime's message on one line. A semicolon would start our cure.
pub(super) fn cause(error: impl ToString) -> String {
    error.to_string().replace(';', ",").split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches('.').into()
}

/// Where TensorRT keeps the engine of these very weights. It names an engine by the graph alone.
fn engine_folder(setup: &Setup, files: &ModelFiles) -> Result<Option<PathBuf>, StageError> {
    let Some(cache) = planeflow::cuda::cache_folder().filter(|_| setup.provider == Provider::Tensorrt) else {
        return Ok(None);
    };
    Ok(Some(cache.join(if setup.fp16 { "tensorrt-fp16" } else { "tensorrt" }).join(files.digest()?)))
}

fn providers(Setup { provider, fp16, .. }: &Setup, engines: Option<PathBuf>) -> Vec<ExecutionProviderDispatch> {
    let cuda = CUDA::default().build();
    let mut tensor_rt = TensorRT::default().with_fp16(*fp16);
    // Building an engine takes minutes on a board.
    if let Some(folder) = engines {
        tensor_rt = tensor_rt.with_engine_cache(std::fs::create_dir_all(&folder).is_ok());
        tensor_rt = tensor_rt.with_engine_cache_path(folder.display());
    }
    let wanted = match provider {
        Provider::Cpu => vec![],
        Provider::Cuda => vec![cuda],
        Provider::Tensorrt => vec![tensor_rt.build(), cuda],
    };
    wanted.into_iter().map(ExecutionProviderDispatch::error_on_failure).collect()
}

fn builder(setup: &Setup, engines: Option<PathBuf>) -> ort::Result<SessionBuilder> {
    // Threads that spin after a run would take the cores from the stages around it.
    Ok(Session::builder()?
        .with_log_level(LogLevel::Warning)?
        .with_intra_threads(setup.threads.unwrap_or(0))?
        .with_intra_op_spinning(false)?
        .with_execution_providers(providers(setup, engines))?)
}

/// Copies an output's values as floats, and returns whether there were as many.
fn convert(value: &DynValue, to: &mut [f32]) -> ort::Result<bool> {
    fn copy<T: Copy>((_, from): (&ort::value::Shape, &[T]), to: &mut [f32], as_float: impl Fn(T) -> f32) -> bool {
        to.iter_mut().zip(from).for_each(|(to, &from)| *to = as_float(from));
        to.len() == from.len()
    }
    Ok(match value.dtype().tensor_type() {
        Some(TensorElementType::Float16) => copy(value.try_extract_tensor()?, to, f16::to_f32),
        Some(TensorElementType::Int64) => copy(value.try_extract_tensor()?, to, |value: i64| value as f32),
        Some(TensorElementType::Int32) => copy(value.try_extract_tensor()?, to, |value: i32| value as f32),
        Some(TensorElementType::Uint8) => copy(value.try_extract_tensor()?, to, |value: u8| value.into()),
        _ => copy(value.try_extract_tensor()?, to, |value: f32| value),
    })
}

impl Model {
    /// Loading is slow, so a model that is in use is shared: by a new plan, and by stages with the same keys.
    pub(super) fn open(setup: Setup) -> Result<Arc<Self>, StageError> {
        static OPEN: Mutex<Vec<Weak<Model>>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        open.retain(|model| model.strong_count() > 0);
        let is_same = |model: &Arc<Self>| model.setup == setup && model.files.are_unchanged();
        if let Some(model) = open.iter().filter_map(Weak::upgrade).find(is_same) {
            return Ok(model);
        }
        let files = ModelFiles::find(&setup.path)?;
        LIBRARY.clone()?;
        let mut builder = builder(&setup, engine_folder(&setup, &files)?).map_err(|error| {
            let message = format!("ONNX Runtime lacks the {} provider: {}", setup.provider, cause(error));
            StageError::new(message, "install a build that has it, with its libraries, or use `provider = \"cpu\"`")
                .at("provider")
        })?;
        let session = builder.commit_from_file(&setup.path).map_err(|error| {
            let message = format!("ONNX Runtime cannot load {:?}: {}", setup.path, cause(error));
            StageError::new(message, "check that it is a whole ONNX file, or export it again").at("model")
        })?;
        if !files.are_unchanged() {
            let message = format!("{:?} changed while it was being loaded", setup.path);
            return Err(StageError::new(message, "try again once it is written").at("model"));
        }
        let [inputs, outputs] = [session.inputs(), session.outputs()].map(|all| all.iter().map(Port::of).collect());
        let model = Arc::new(Self { setup, files, inputs, outputs, session: session.into(), trials: Mutex::default() });
        open.push(Arc::downgrade(&model));
        Ok(model)
    }

    /// `input` holds the samples of `call`, which are bound where they lie.
    fn call<T>(
        &self,
        call: &Call,
        input: Packed,
        read: impl FnOnce(&SessionOutputs) -> ort::Result<T>,
    ) -> ort::Result<T> {
        let (device, start) = match input {
            Packed::Host(bytes) => (AllocationDevice::CPU, bytes.as_ptr().cast_mut().cast()),
            Packed::Device(address) => (AllocationDevice::CUDA, address as *mut c_void),
        };
        let memory = MemoryInfo::new(device, 0, AllocatorType::Device, MemoryType::Default)?;
        let shape = call.shape.iter().map(|&side| side as i64).collect();
        // SAFETY: the samples outlast the run, which does not write its input.
        let tensor = unsafe {
            match call.element {
                Element::U8 => TensorRefMut::<u8>::from_raw(memory, start, shape)?.into_dyn(),
                Element::F16 => TensorRefMut::<f16>::from_raw(memory, start, shape)?.into_dyn(),
                _ => TensorRefMut::<f32>::from_raw(memory, start, shape)?.into_dyn(),
            }
        };
        let outputs = call.outputs.iter().fold(OutputSelector::no_default(), |outputs, name| outputs.with(name));
        let options = RunOptions::new()?.with_outputs(outputs);
        read(&lock(&self.session).run_with_options(ort::inputs![tensor], &options)?)
    }

    /// The shapes that it gives for a tensor of zeros. It runs once for each kind of call.
    pub(super) fn trial(&self, call: &Call) -> Result<Vec<TensorSpec>, StageError> {
        let mut trials = lock(&self.trials);
        if let Some((_, arrays)) = trials.iter().find(|(known, _)| known == call) {
            return Ok(arrays.clone());
        }
        let zeros = vec![0_f32; call.shape.iter().product()];
        let shapes = |outputs: &SessionOutputs| {
            let shape = |name: &str| outputs[name].shape().iter().map(|&side| side as usize).collect::<Vec<_>>();
            Ok(call.outputs.iter().map(|name| TensorSpec::new(name, DataType::F32, shape(name))).collect::<Vec<_>>())
        };
        let arrays = self.call(call, Packed::Host(bytemuck::cast_slice(&zeros)), shapes).map_err(|error| {
            let message = format!("the model fails on a tensor of {:?}: {}", call.shape, cause(error));
            StageError::new(message, "give it the size and the batch that it was exported for").at("model")
        })?;
        trials.push((call.clone(), arrays.clone()));
        Ok(arrays)
    }

    /// Writes `arrays` back to back, unless one has another size: then returns that one.
    pub(super) fn run<'a>(
        &self,
        call: &Call,
        input: Packed,
        arrays: &'a [TensorSpec],
        mut floats: &mut [f32],
    ) -> ort::Result<Option<&'a TensorSpec>> {
        self.call(call, input, |outputs| {
            for array in arrays {
                let own = floats.split_off_mut(..array.values()).unwrap_or_default();
                if !convert(&outputs[array.name.as_str()], own)? {
                    return Ok(Some(array));
                }
            }
            floats.fill(0.0);
            Ok(None)
        })
    }
}
