//! The GPU engine, and the parts of it that work without a GPU.
//!
//! The driver and NVRTC are loaded at run time, so one binary serves machines with and without them.

mod cache;
mod codegen;
mod driver;
mod egl;
mod function;
mod interop;
mod library;
mod memory;
mod nvrtc;
mod occupancy;
mod precompiled;
mod query;
mod queue;
mod replay;
mod routine;
mod transfer;

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex, Once, PoisonError, Weak};

pub use cache::cache_folder;
use driver::Device;
#[doc(hidden)]
pub use egl::EglImage;
use function::{Function, Launch};
pub use interop::{fence_after, fence_after_all, wait_on};
#[doc(hidden)]
pub use library::{LibraryStream, Recording};
use memory::{CudaAllocator, DeviceBytes, PIECE};
pub use nvrtc::Nvrtc;
pub use occupancy::{BestBlock, Chip, OccupancyFlags, Resources};
pub use precompiled::{PrecompileError, Precompiled};
pub use query::LoadedKernel;
use queue::{CudaEvent, CudaQueue};

use crate::EngineKind;
use crate::fence::Event;
use crate::hal::{
    Backend, Bound, Code, CpuOptions, Engine, EngineError, FusionLimits, GpuMemory, Needs, Queue, Shape, Target,
};
pub use crate::hal::{Limiter, Occupancy};
use crate::memory::{Allocator, MemoryKind};
use crate::primitive::{MAX_INPUTS, MAX_OPERANDS};
use crate::routine::GpuNetwork;
use crate::surface::{Layout, Surface};

/// The source and the block size of the kernel that runs `bound`, or, for `None`, of the one that changes tilings.
pub(crate) fn source(bound: Option<&Bound>, chip: &Chip) -> (String, u32) {
    let Some(bound) = bound else { return (transfer::RETILE_SOURCE.into(), transfer::RETILE_THREADS) };
    if let Some(routine) = &bound.routine {
        return (routine::source(routine, bound), routine.launches[0].threads);
    }
    let codegen::Generated { source, threads, .. } = codegen::generate(bound, chip);
    (source, threads)
}

/// That kernel's occupancy, from compiling it for `chip`.
pub(crate) fn occupancy(bound: Option<&Bound>, chip: &Chip) -> Result<Occupancy, EngineError> {
    if chip.architecture() < driver::OLDEST_ARCHITECTURE {
        return Err(driver::unavailable("that GPU is older than compute capability 6.1", "use the cpu engine"));
    }
    let (source, threads) = source(bound, chip);
    Ok(chip.occupancy(&Nvrtc::get()?.resources(&source, chip.architecture())?, threads, 0, OccupancyFlags::Default))
}

/// Such as "NVIDIA H200 (sm_90)".
pub(crate) fn device_name() -> Result<String, EngineError> {
    Device::get().map(|device| format!("{} (sm_{})", device.name, device.chip.architecture()))
}

/// Whether the GPU shares the host's memory, or why it cannot be used.
fn probe() -> Result<bool, EngineError> {
    let device = Device::get()?;
    // `auto` now takes the CPU, which on a machine with a GPU is seldom what was meant.
    static WARNING: Once = Once::new();
    let warn = |_: &EngineError| {
        WARNING
            .call_once(|| log::warn!("{} stays idle for lack of NVRTC; `planeflow doctor` has the cure", device.name));
    };
    kernel_origins(device).inspect_err(warn).map(|_| device.is_integrated)
}

/// Where the device's kernels can come from, in words, or why from nowhere.
fn kernel_origins(device: &Device) -> Result<String, EngineError> {
    let architecture = device.chip.architecture();
    let precompiled = Precompiled::from_environment().filter(|kernels| !kernels.majors(architecture).is_empty());
    match (precompiled, Nvrtc::for_device(device)) {
        (None, Ok(nvrtc)) => Ok(format!("NVRTC {}", nvrtc.version())),
        (Some(_), Ok(nvrtc)) => Ok(format!("precompiled kernels and NVRTC {}", nvrtc.version())),
        (Some(_), Err(_)) => Ok("precompiled kernels and no NVRTC".into()),
        (None, Err(EngineError::Unavailable { reason, .. })) => Err(driver::unavailable(
            format!("{reason}, and PLANEFLOW_KERNELS names no kernels for sm_{architecture}"),
            "install the CUDA toolkit's NVRTC or set PLANEFLOW_NVRTC to its file, or set PLANEFLOW_KERNELS to a folder \
             that `planeflow compile` has filled for this board",
        )),
        (None, Err(other)) => Err(other),
    }
}

/// With how it shares frames, unless the device is to say.
pub(super) struct GpuTarget(pub(super) Option<GpuMemory>);

impl Target for GpuTarget {
    fn kind(&self) -> EngineKind {
        EngineKind::Gpu
    }

    fn needs(&self) -> Result<Needs, EngineError> {
        let found = || probe().map(|is_integrated| if is_integrated { GpuMemory::Shared } else { GpuMemory::Separate });
        Ok(Needs { device: Some(self.0.map_or_else(found, Ok)?), ..Needs::default() })
    }

    /// A kernel is unrolled, so its size, and the time to compile it, grow with all three.
    fn limits(&self) -> FusionLimits {
        FusionLimits { nodes: 32, halo: 7, samples: 160, computes_whole_rows: false }
    }

    fn open(&self, _: &CpuOptions) -> Result<Engine, EngineError> {
        Ok(Engine::new(Arc::new(Gpu::open()?)))
    }
}

struct Gpu {
    device: &'static Device,
    kernel_origins: String,
    allocators: [Arc<CudaAllocator>; 4],
    /// By source and entry.
    loaded: Mutex<HashMap<(String, CString), Weak<Function>>>,
}

impl Gpu {
    fn open() -> Result<Self, EngineError> {
        let device = Device::get()?;
        let kernel_origins = kernel_origins(device)?;
        let kinds = [MemoryKind::Pinned, MemoryKind::Mapped, MemoryKind::Managed, MemoryKind::Device];
        let allocators = kinds.map(|kind| Arc::new(CudaAllocator::new(device, kind)));
        Ok(Self { device, kernel_origins, allocators, loaded: Mutex::default() })
    }

    /// Steps of one source share its code: a batch's slots, and a live stage before and after a change.
    fn load(&self, source: &str, entry: &CStr) -> Result<Arc<Function>, EngineError> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        loaded.retain(|_, function| function.strong_count() > 0);
        let known = loaded.entry((source.into(), entry.into())).or_default();
        let function = known.upgrade().map_or_else(|| Function::load(self.device, source, entry), Ok)?;
        *known = Arc::downgrade(&function);
        Ok(function)
    }
}

impl Backend for Gpu {
    fn kind(&self) -> EngineKind {
        EngineKind::Gpu
    }

    fn describe(&self) -> String {
        let Device { name, chip, driver_version, is_integrated, .. } = self.device;
        let architecture = chip.architecture();
        let (memory, driver) =
            (if *is_integrated { "integrated" } else { "discrete" }, driver::version_name(*driver_version));
        format!("{name} (sm_{architecture}, {memory}), CUDA driver {driver}, {}", self.kernel_origins)
    }

    fn cache_bytes(&self) -> usize {
        self.device.cache_bytes
    }

    fn allocator(&self, kind: MemoryKind) -> Option<Arc<dyn Allocator>> {
        self.allocators
            .iter()
            .find(|allocator| allocator.describe().kind == kind)
            .map(|allocator| allocator.clone() as _)
    }

    fn reaches(&self, surface: &Surface, for_copy: bool) -> bool {
        for_copy || surface.device_address().is_some()
    }

    fn compile(&self, bound: &Bound) -> Result<Box<dyn Code>, EngineError> {
        let Some(routine) = &bound.routine else {
            let codegen::Generated { source, tables, grid, threads } = codegen::generate(bound, &self.device.chip);
            let kernels = vec![(self.load(&source, codegen::ENTRY)?, grid, threads)];
            let tables = DeviceBytes::holding(self.device, &tables, tables.len())?;
            return Ok(Box::new(GpuCode { kernels, tables, means: bound.beside() }));
        };
        if let Some(network) = &routine.network {
            return Ok(Box::new(NetworkCode(network.prepare_on_gpu()?)));
        }
        let source = routine::source(routine, bound);
        let mut kernels = Vec::new();
        for launch in &routine.launches {
            let function = self.load(&source, &CString::new(launch.entry).unwrap_or_default())?;
            kernels.push((function, [launch.blocks[0], launch.blocks[1], 1], launch.threads));
        }
        let tables = DeviceBytes::holding(self.device, &routine.table, routine.device_bytes())?;
        Ok(Box::new(GpuCode { kernels, tables, means: 0 }))
    }

    fn other_shapes(&self, bound: &Bound) -> Vec<Shape> {
        if bound.routine.is_some() { Vec::new() } else { codegen::neighbours(bound, &self.device.chip) }
    }

    fn open_queue(&self) -> Result<Box<dyn Queue>, EngineError> {
        Ok(Box::new(CudaQueue::new(self.device)?))
    }

    fn new_event(&self, timed: bool) -> Result<Option<Box<dyn Event>>, EngineError> {
        Ok(Some(Box::new(CudaEvent::new(self.device, timed)?)))
    }
}

struct NetworkCode(Arc<dyn GpuNetwork>);

impl Code for NetworkCode {
    fn accepts(&self, compiled: &Layout, surface: &Surface) -> bool {
        compiled == surface.layout() && surface.device_address().is_none_or(|start| start.is_multiple_of(PIECE as u64))
    }

    fn may_block(&self, inputs: &[Surface], output: &Surface) -> bool {
        !self.0.is_prompt(transfer::unified_address(&inputs[0]), transfer::unified_address(output))
    }
}

struct GpuCode {
    /// Each with its grid and its block's threads. Only a routine has several.
    kernels: Vec<(Arc<Function>, [u32; 3], u32)>,
    /// Or a routine's workspace.
    tables: DeviceBytes,
    /// How many of its operands, at the end, are the means beside a picture.
    means: usize,
}

impl GpuCode {
    fn launches(&self, inputs: &[Surface], output: &Surface) -> impl Iterator<Item = Launch> {
        // The prelude's `Surfaces`.
        let mut addresses = [0; MAX_OPERANDS + 2];
        let (inputs, beside) = inputs.split_at(inputs.len() - self.means);
        let places = (0..).zip(inputs).chain([(MAX_INPUTS, output)]).chain((MAX_INPUTS + 2..).zip(beside));
        places.for_each(|(place, surface)| addresses[place] = transfer::unified_address(surface));
        addresses[MAX_INPUTS + 1] = self.tables.address;
        self.kernels.iter().map(move |(function, grid, threads)| Launch::new(function, *grid, *threads, &addresses))
    }
}

impl Code for GpuCode {
    fn accepts(&self, compiled: &Layout, surface: &Surface) -> bool {
        let is_aligned = surface.device_address().is_none_or(|address| address.is_multiple_of(PIECE as u64));
        let is_padded = surface.buffer.block.bytes() >= compiled.extent().next_multiple_of(PIECE);
        compiled == surface.layout() && is_aligned && (is_padded || surface.device_address().is_none())
    }

    fn table_bytes(&self) -> usize {
        self.tables.bytes
    }

    fn occupancy(&self) -> Option<Occupancy> {
        let (function, _, threads) = &self.kernels[0];
        let resources = LoadedKernel(function.clone()).resources().ok()?;
        Some(function.device.chip.occupancy(&resources, *threads, 0, OccupancyFlags::Default))
    }
}
