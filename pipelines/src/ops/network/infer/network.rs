//! A model as the runtime's engines call it.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use planeflow::error::{ErrorKind, Explain, Explanation};
use planeflow::primitive::StageError;
use planeflow::routine::{Delegate, Execution, GpuNetwork, GpuUse, Network, Packed, Site, Workload};
use planeflow::{EngineKind, Failure};

use super::call::Arrays;
use super::census;
use super::model::{Model, Usage, lock};
use super::provider::{Compiling, Provider, Setup};
use crate::ops::network::onnx::ModelFile;

/// Keeps a stage's model open between one plan and the next.
#[derive(Clone, Default)]
pub(super) struct Held(Arc<Mutex<Option<Arc<Model>>>>);

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

fn refusal(failure: Failure) -> StageError {
    let Explanation { message, help, .. } = failure.explain();
    StageError::new(message, help.unwrap_or("use `provider = \"cpu\"`".into())).at("model")
}

impl Held {
    fn open(&self, file: &Arc<ModelFile>, usage: &Usage, provider: Provider) -> Result<Arc<Model>, StageError> {
        let model = Model::open(file, Usage { setup: usage.setup.on(provider), ..usage.clone() })?;
        Ok(lock(&self.0).insert(model).clone())
    }

    /// The shapes of the outputs. CUDA finds them if it is likely to run the model, which is then loaded only once.
    /// TensorRT never does, since planning would take minutes.
    pub(super) fn trial(&self, file: &Arc<ModelFile>, usage: &Usage) -> Result<Vec<Vec<usize>>, StageError> {
        let on = |provider| self.open(file, usage, provider)?.trial().map_err(refusal);
        let is_cuda = match usage.setup.provider {
            Provider::Auto => Provider::best_for_gpu() == Ok(Provider::Cuda),
            provider => provider == Provider::Cuda,
        };
        is_cuda.then(|| on(Provider::Cuda).ok()).flatten().map_or_else(|| on(Provider::Cpu), Ok)
    }
}

pub(super) struct OnnxNetwork {
    file: Arc<ModelFile>,
    usage: Usage,
    outputs: Arrays,
    held: Held,
    on_host: OnceLock<Arc<Model>>,
    on_gpu: OnceLock<Arc<Model>>,
    workload: OnceLock<Result<Workload, Explanation>>,
}

impl OnnxNetwork {
    pub(super) fn new(file: Arc<ModelFile>, usage: Usage, outputs: Arrays, held: Held) -> Self {
        let (on_host, on_gpu, workload) = Default::default();
        Self { file, usage, outputs, held, on_host, on_gpu, workload }
    }

    /// The provider that runs it at `site`. Every build for a board's GPU has CUDA's, so that is what a plan counts on.
    fn provider(&self, site: Site) -> Provider {
        match self.usage.setup.provider {
            Provider::Auto if site.engine != EngineKind::Gpu => Provider::Cpu,
            Provider::Auto if site.is_elsewhere => Provider::Cuda,
            Provider::Auto => match self.on_gpu.get() {
                Some(model) => model.usage.setup.provider,
                None => Provider::best_for_gpu().unwrap_or(Provider::Cuda),
            },
            named => named,
        }
    }

    fn ready_on_gpu(&self, provider: Provider) -> Result<Arc<Model>, StageError> {
        let model = self.held.open(&self.file, &self.usage, provider)?;
        model.ready_on_gpu(&self.outputs).map_err(refusal).map(|()| model)
    }
}

/// Timings are kept under this text. A board's must be found on a laptop, where the file lies elsewhere.
impl fmt::Debug for OnnxNetwork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage { setup: Setup { provider, threads, compiling }, feed, outputs } = &self.usage;
        let path = &self.file.path;
        let file = (path.file_name(), path.metadata().map(|about| about.len()).ok());
        // The step's engine is a part of the key too, and tells the providers that `Auto` stands for apart.
        let provider = if *provider == Provider::Auto { Provider::Cpu } else { *provider };
        let picture = &feed.inputs.all[0];
        let call =
            format!("Call {{ element: {:?}, shape: {:?}, outputs: {outputs:?} }}", picture.element, picture.shape);
        (file, provider, threads, compiling.fp16, format_args!("{call}")).fmt(f)?;
        if compiling.int8 || compiling.dla.is_some() {
            (compiling.int8, compiling.dla).fmt(f)?;
        }
        Ok(())
    }
}

impl Delegate for OnnxNetwork {
    fn reads_device_memory(&self) -> bool {
        false
    }

    fn prepare(&self) -> Result<(), StageError> {
        let provider = Some(self.usage.setup.provider).filter(|&provider| provider != Provider::Auto);
        let model = self.held.open(&self.file, &self.usage, provider.unwrap_or(Provider::Cpu))?;
        // The first run is slow, and no frame should wait for it.
        model.trial().map_err(refusal)?;
        self.on_host.get_or_init(|| model);
        Ok(())
    }

    fn run(&self, input: Packed, output: &mut [u8]) -> Result<(), Failure> {
        let (Some(model), Packed::Host(input)) = (self.on_host.get(), input) else {
            return Err(Failure::new("the model was not prepared for the host"));
        };
        let runs = self.usage.feed.runs();
        assert!(input.len() >= self.usage.feed.inputs.bytes(runs) && output.len() >= self.outputs.bytes(runs));
        let addresses = [input.as_ptr().expose_provenance(), output.as_mut_ptr().expose_provenance()];
        // SAFETY: both are borrowed for the run, and are long enough.
        unsafe { model.run_on_host(&self.outputs, addresses.map(|address| address as u64)) }
    }
}

struct OnGpu {
    model: Arc<Model>,
    outputs: Arrays,
}

impl GpuNetwork for OnGpu {
    fn is_prompt(&self, input: u64, output: u64) -> bool {
        self.model.has_recording([input, output])
    }

    unsafe fn enqueue(&self, stream: usize, input: u64, output: u64) -> Result<(), Failure> {
        // SAFETY: as our caller promises.
        unsafe { self.model.enqueue(&self.outputs, stream, [input, output]) }
    }
}

impl Network for OnnxNetwork {
    fn gpu_use(&self, is_elsewhere: bool) -> GpuUse {
        match self.usage.setup.provider {
            Provider::Cpu => GpuUse::Never,
            Provider::Auto if is_elsewhere => GpuUse::Able,
            Provider::Auto => {
                Provider::best_for_gpu().map_or_else(|error| GpuUse::Lacking(error.explain()), |_| GpuUse::Able)
            }
            Provider::Cuda | Provider::Tensorrt => GpuUse::Always,
        }
    }

    fn prepare_on_gpu(&self) -> Result<Arc<dyn GpuNetwork>, StageError> {
        let model = match self.usage.setup.provider {
            Provider::Auto if Provider::best_for_gpu()? == Provider::Tensorrt => {
                self.ready_on_gpu(Provider::Tensorrt).or_else(|error| {
                    log::warn!("the CUDA provider runs {:?}, as TensorRT cannot: {}", self.file.path, error.message);
                    self.ready_on_gpu(Provider::Cuda)
                })?
            }
            Provider::Auto => self.ready_on_gpu(Provider::Cuda)?,
            named => self.ready_on_gpu(named)?,
        };
        self.on_gpu.get_or_init(|| model.clone());
        Ok(Arc::new(OnGpu { model, outputs: self.outputs.clone() }))
    }

    fn runner(&self, site: Site) -> String {
        let how = match self.on_gpu.get().filter(|_| site.engine == EngineKind::Gpu).map(|model| model.is_replayed()) {
            Some(true) => ", replayed as a CUDA graph",
            Some(false) => ", which the host waits for in each frame",
            None => "",
        };
        format!("ONNX Runtime's {} provider{how}", self.provider(site))
    }

    fn execution(&self, site: Site) -> Result<Execution, Explanation> {
        let Setup { threads, compiling, .. } = &self.usage.setup;
        Ok(match (self.provider(site), compiling) {
            (Provider::Tensorrt, Compiling { dla: Some(_), .. }) => {
                return Err(Explanation::new(ErrorKind::Invalid, "nothing is known of the DLA's speed"));
            }
            (Provider::Tensorrt, Compiling { int8: true, .. }) => Execution::CompiledI8,
            (Provider::Tensorrt, Compiling { fp16: true, .. }) => Execution::CompiledF16,
            (Provider::Tensorrt, _) => Execution::CompiledF32,
            (Provider::Cuda, _) => Execution::Layers,
            _ => Execution::Threads(*threads),
        })
    }

    fn weight_bytes(&self) -> usize {
        self.file.files.bytes()
    }

    fn workload(&self) -> Result<Workload, Explanation> {
        self.workload.get_or_init(|| census::workload(&self.file, &self.usage)).clone()
    }
}
