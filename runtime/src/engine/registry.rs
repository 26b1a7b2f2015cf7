//! Engines by name.

use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

use super::{cpu, cuda, pva};
use crate::EngineKind;
use crate::engine_kind::is_engine_name;
use crate::hal::{CpuOptions, Engine, EngineError, GpuMemory, Target};

static REGISTERED: Mutex<Vec<Arc<dyn Target>>> = Mutex::new(Vec::new());

fn registered() -> Vec<Arc<dyn Target>> {
    REGISTERED.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Lets this process's graphs, pipeline files and commands name the engine of `target`.
pub fn register_engine(target: impl Target + 'static) -> Result<(), EngineError> {
    let kind = target.kind();
    let mut all = REGISTERED.lock().unwrap_or_else(PoisonError::into_inner);
    let mut known = EngineKind::ALL.iter().copied().chain(all.iter().map(|known| known.kind()));
    if !is_engine_name(kind.name()) || known.any(|known| known.name() == kind.name()) {
        return Err(EngineError::NameTaken(kind));
    }
    all.push(Arc::new(target));
    Ok(())
}

fn kinds() -> Vec<EngineKind> {
    EngineKind::ALL.iter().copied().chain(registered().iter().map(|target| target.kind())).collect()
}

fn unknown(name: &str) -> EngineError {
    EngineError::Unknown { name: name.into(), known: kinds() }
}

impl FromStr for EngineKind {
    type Err = EngineError;

    fn from_str(name: &str) -> Result<Self, EngineError> {
        kinds().into_iter().find(|kind| kind.name() == name).ok_or_else(|| unknown(name))
    }
}

/// The engines of one board.
#[derive(Clone, Copy)]
pub(crate) struct Targets {
    /// By default the device is asked.
    pub(crate) gpu_memory: Option<GpuMemory>,
    pub(crate) pva: Option<pva::Machine>,
}

impl Targets {
    pub(crate) fn get(&self, kind: EngineKind) -> Result<Arc<dyn Target>, EngineError> {
        Ok(match kind {
            EngineKind::Cpu => Arc::new(cpu::CpuTarget),
            EngineKind::Gpu => Arc::new(cuda::GpuTarget(self.gpu_memory)),
            EngineKind::Pva => Arc::new(self.pva.ok_or_else(|| EngineError::Unavailable {
                engine: kind,
                reason: "the board has no PVA".into(),
                cure: "use the cpu or gpu engine, or plan for a board that has one",
            })?),
            EngineKind::Other(name) => {
                registered().into_iter().find(|target| target.kind() == kind).ok_or_else(|| unknown(name))?
            }
        })
    }

    /// The engine of a plan that names none, and why. A GPU that is there and fails is an error.
    pub(crate) fn automatic(&self) -> Result<(EngineKind, String), EngineError> {
        match self.get(EngineKind::Gpu)?.needs() {
            Ok(_) => Ok((EngineKind::Gpu, "a CUDA GPU is there".into())),
            Err(EngineError::Unavailable { reason, .. }) => Ok((EngineKind::Cpu, reason)),
            Err(error) => Err(error),
        }
    }
}

impl Engine {
    /// Opens an engine of `kind`. The GPU is the first CUDA device, and ignores `cpu`; the PVA is the default machine.
    pub fn open(kind: EngineKind, cpu: &CpuOptions) -> Result<Self, EngineError> {
        Targets { gpu_memory: None, pva: Some(pva::Machine::default()) }.get(kind)?.open(cpu)
    }

    /// Opens the model of `machine`, on up to one host thread for each VPU.
    pub fn pva(machine: &pva::Machine, host: &CpuOptions) -> Result<Self, EngineError> {
        machine.open(host)
    }
}
