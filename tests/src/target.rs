//! The engines, instruction sets and memory paths that every conformance case runs on.

use libtest_mimic::Trial;
use planeflow::memory::MemoryKind;
use planeflow::plan::GpuMemory;
use planeflow::profile::Profiling;
use planeflow::pva::Machine;
use planeflow::surface::{Layout, Surface};
use planeflow::{CpuOptions, Engine, EngineKind, Graph, Isa, Plan, PlanOptions, Session, Stamp};

use crate::{TIMEOUT, bytes_of};

/// Whether `PLANEFLOW_REQUIRE` (such as `gpu,nvrtc`) makes the lack of `what` a failure, and not a reason to ignore.
pub fn is_required(what: &str) -> bool {
    std::env::var("PLANEFLOW_REQUIRE").is_ok_and(|list| list.split(',').any(|item| item == what))
}

/// Whether tests are to run models: the library is named, or `PLANEFLOW_REQUIRE` has `onnx`.
pub fn has_onnx_runtime() -> bool {
    std::env::var_os("ORT_DYLIB_PATH").is_some() || is_required("onnx")
}

/// `trial`, ignored without ONNX Runtime.
pub fn with_onnx_runtime(trial: Trial) -> Trial {
    let is_ignored = trial.has_ignored_flag() || !has_onnx_runtime();
    trial.with_ignored_flag(is_ignored)
}

/// One way of running a graph.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// The CPU, with one instruction set.
    Cpu(Isa),
    /// The GPU, by copies or in place.
    Gpu(GpuMemory),
    /// The PVA model, of one generation.
    Pva(u32),
    /// A registered engine that works in the host's memory, by its name.
    Other(&'static str),
}

impl Target {
    /// The CPU with each instruction set that it has, the GPU in each way whether or not there is one, and each PVA.
    pub fn all() -> Vec<Self> {
        Isa::available()
            .map(Self::Cpu)
            .chain([GpuMemory::Separate, GpuMemory::Shared, GpuMemory::Managed].map(Self::Gpu))
            .chain([1, 2, 3].map(Self::Pva))
            .collect()
    }

    /// The best CPU.
    pub fn cpu() -> Self {
        Self::all()[0]
    }

    /// A test of `case` on this target, ignored if the target is missing and not required.
    pub fn trial(self, name: &str, case: impl FnOnce(Self) + Send + 'static) -> Trial {
        let prefix = match self {
            Self::Cpu(isa) => format!("cpu_{isa:?}"),
            Self::Gpu(memory) => format!("gpu_{memory:?}"),
            Self::Pva(generation) => format!("pva_{generation}"),
            Self::Other(name) => name.into(),
        };
        let is_missing = self.kind() == EngineKind::Gpu && Engine::open(EngineKind::Gpu, &self.cpu_options(1)).is_err();
        let run = move || {
            case(self);
            Ok(())
        };
        Trial::test(format!("{}::{name}", prefix.to_lowercase()), run)
            .with_ignored_flag(is_missing && !is_required("gpu"))
    }

    /// Its engine's class.
    pub fn kind(self) -> EngineKind {
        match self {
            Self::Cpu(_) => EngineKind::Cpu,
            Self::Gpu(_) => EngineKind::Gpu,
            Self::Pva(_) => EngineKind::Pva,
            Self::Other(name) => EngineKind::Other(name),
        }
    }

    /// Its PVAs, if it is the model. Generation 1 comes in pairs.
    pub fn machine(self) -> Option<Machine> {
        let Self::Pva(generation) = self else { return None };
        Some(Machine::new(generation, if generation == 1 { 2 } else { 1 }, 1000.0, 800.0).unwrap())
    }

    /// Its engine.
    pub fn engine(self) -> Engine {
        let host = self.cpu_options(2);
        self.machine().map_or_else(|| Engine::open(self.kind(), &host), |machine| Engine::pva(&machine, &host)).unwrap()
    }

    /// The memory that its kernels work in.
    pub fn memory(self) -> MemoryKind {
        match self {
            Self::Cpu(_) | Self::Pva(_) | Self::Other(_) => MemoryKind::Host,
            Self::Gpu(GpuMemory::Separate) => MemoryKind::Device,
            Self::Gpu(_) => MemoryKind::Mapped,
        }
    }

    /// A surface in that memory.
    pub fn surface(self, engine: &Engine, layout: &Layout) -> Surface {
        Surface::allocate(engine.allocator(self.memory()).unwrap(), layout.clone()).unwrap()
    }

    /// Options for `threads` threads of its instruction set.
    pub fn cpu_options(self, threads: usize) -> CpuOptions {
        let mut options = CpuOptions::default();
        options.threads = Some(threads);
        options.isa = if let Self::Cpu(isa) = self { Some(isa) } else { None };
        options
    }

    /// Options that plan for it.
    pub fn plan_options(self) -> PlanOptions {
        let mut options = PlanOptions::default();
        (options.engine, options.pva) = (Some(self.kind()), self.machine().or(options.pva));
        options.gpu_memory = if let Self::Gpu(memory) = self { Some(memory) } else { None };
        options
    }

    /// A session of `graph` with the default plan.
    pub fn start(self, graph: &Graph) -> Session {
        Session::start(&Plan::new(graph, &self.plan_options()).unwrap(), &self.cpu_options(2)).unwrap()
    }

    /// The same, profiled.
    pub fn start_profiled(self, graph: &Graph, profiling: Profiling) -> Session {
        Session::start_profiled(&Plan::new(graph, &self.plan_options()).unwrap(), &self.cpu_options(2), profiling)
            .unwrap()
    }

    /// The bytes that a graph of one source and one sink gives for `input`.
    pub fn run(self, graph: &Graph, input: &Surface) -> Vec<u8> {
        let session = self.start(graph);
        session.push(graph.sources().next().unwrap(), input, Stamp::default(), TIMEOUT).unwrap();
        bytes_of(session.pull(graph.sinks().next().unwrap(), TIMEOUT).unwrap().unwrap().surface())
    }
}
