//! The CUDA driver, loaded at run time, and the first device's primary context.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::Chip;
use crate::{EngineError, EngineKind, Failure};

/// CUDA 11.4, as in JetPack 5.
const OLDEST_DRIVER: i32 = 11040;
/// The first with the dot-product instructions that our kernels use.
pub(super) const OLDEST_ARCHITECTURE: u32 = 61;

/// Every function that we call. `cudarc` panics on a missing one, so they are looked up first.
const SYMBOLS: &str = "cuInit cuDriverGetVersion cuGetErrorName cuDeviceGet cuDeviceGetName cuDeviceGetAttribute \
    cuDevicePrimaryCtxRetain cuCtxSetCurrent cuCtxSynchronize cuMemAlloc_v2 cuMemFree_v2 cuMemHostAlloc cuMemFreeHost \
    cuMemHostGetDevicePointer_v2 cuMemsetD8_v2 cuMemcpyHtoD_v2 cuMemcpyAsync cuMemcpy2DAsync_v2 cuStreamCreate \
    cuStreamDestroy_v2 cuStreamSynchronize cuStreamWaitEvent cuEventCreate cuEventDestroy_v2 cuEventRecord \
    cuEventQuery cuEventElapsedTime cuModuleLoadData cuModuleUnload cuModuleGetFunction cuGraphCreate cuGraphDestroy \
    cuGraphAddKernelNode cuGraphInstantiateWithFlags cuGraphExecKernelNodeSetParams cuGraphLaunch cuGraphExecDestroy \
    cuFuncGetAttribute cuFuncSetAttribute cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxPotentialBlockSize \
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags cuOccupancyMaxPotentialBlockSizeWithFlags \
    cuStreamBeginCapture_v2 cuStreamEndCapture cuGraphGetNodes cuGraphNodeGetType cuGraphNodeGetDependentNodes \
    cuGraphDestroyNode cuGraphMemcpyNodeGetParams cuGraphMemcpyNodeSetParams cuPointerGetAttribute cuMemsetD8Async \
    cuLaunchKernel cuMemAllocManaged cuStreamAttachMemAsync cuGraphicsUnregisterResource";

/// Calls a driver function, and names it if it fails. Use inside `unsafe`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::engine::cuda::driver::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}

/// As [`call`], for a function whose first argument receives its result.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::engine::cuda::driver::receive(|result| $crate::engine::cuda::driver::call!($function(result, $($argument),*)))
    };
}

pub(super) use {call, create};

pub(super) fn check(function: &str, result: CUresult) -> Result<(), Failure> {
    if result == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut name = c"an unknown error".as_ptr();
    // SAFETY: the driver gives a static string, or null for a code that it does not know.
    let name = unsafe {
        sys::cuGetErrorName(result, &mut name);
        if name.is_null() { c"an unknown error" } else { CStr::from_ptr(name) }
    };
    Err(Failure::new(format_args!("the CUDA driver's {function} failed with {}", name.to_string_lossy())))
}

/// # Safety
///
/// `call` initialises its argument if it succeeds.
pub(super) unsafe fn receive<T>(call: impl FnOnce(*mut T) -> Result<(), Failure>) -> Result<T, Failure> {
    let mut result = MaybeUninit::uninit();
    // SAFETY: as the caller promises.
    call(result.as_mut_ptr()).map(|()| unsafe { result.assume_init() })
}

/// A driver object. The driver lets any thread use one, and our types say when.
#[derive(Clone, Copy)]
pub(super) struct Raw<T>(pub(super) T);

// SAFETY: see above.
unsafe impl<T> Send for Raw<T> {}
// SAFETY: see above.
unsafe impl<T> Sync for Raw<T> {}

/// Kept for the life of the process, as CUDA's own runtime does: making a context takes a large part of a second.
pub(super) struct Device {
    pub(super) context: Raw<sys::CUcontext>,
    pub(super) name: String,
    pub(super) chip: Chip,
    pub(super) driver_version: i32,
    pub(super) cache_bytes: usize,
    pub(super) is_integrated: bool,
    /// The second version, from CUDA 12.8 on, leaves out a search for errors that takes ten times as long as the rest.
    pub(super) elapsed_time: unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> CUresult,
}

pub(super) fn unavailable(reason: impl ToString, cure: &'static str) -> EngineError {
    EngineError::Unavailable { engine: EngineKind::Gpu, reason: reason.to_string(), cure }
}

impl Device {
    pub(super) fn get() -> Result<&'static Self, EngineError> {
        static DEVICE: OnceLock<Result<Device, EngineError>> = OnceLock::new();
        DEVICE.get_or_init(Self::open).as_ref().map_err(Clone::clone)
    }

    fn open() -> Result<Self, EngineError> {
        const UPDATE: &str = "update the driver to one for CUDA 11.4 or later";
        // SAFETY: loading the driver runs only its own initialisers, and the symbols are not called here.
        unsafe {
            if !sys::is_culib_present() {
                return Err(unavailable(
                    "no CUDA driver (libcuda) was found",
                    "install NVIDIA's driver, or use the cpu engine",
                ));
            }
            if let Some(symbol) =
                SYMBOLS.split_whitespace().find(|name| sys::culib().get::<*const ()>(name.as_bytes()).is_err())
            {
                return Err(unavailable(format!("the CUDA driver lacks {symbol}"), UPDATE));
            }
        }
        let cure = "check that `nvidia-smi` or `tegrastats` sees a GPU, and that CUDA_VISIBLE_DEVICES does not hide it";
        let device = Self::query().map_err(|failure| unavailable(failure, cure))?;
        if device.driver_version < OLDEST_DRIVER {
            Err(unavailable(format!("the driver is for CUDA {}", version_name(device.driver_version)), UPDATE))
        } else if device.chip.architecture() < OLDEST_ARCHITECTURE {
            Err(unavailable(format!("{} is older than compute capability 6.1", device.name), "use the cpu engine"))
        } else {
            Ok(device)
        }
    }

    fn query() -> Result<Self, Failure> {
        // SAFETY: plain queries, each with room for its result. Both versions of the timing function have one type.
        unsafe {
            call!(cuInit(0))?;
            let device = create!(cuDeviceGet(0))?;
            let attribute = |attribute| create!(cuDeviceGetAttribute(attribute, device)).map(|value| value as u32);
            let mut name = [0; 256];
            call!(cuDeviceGetName(name.as_mut_ptr(), name.len() as i32 - 1, device))?;
            Ok(Self {
                context: Raw(create!(cuDevicePrimaryCtxRetain(device))?),
                name: CStr::from_ptr(name.as_ptr()).to_string_lossy().into(),
                chip: Chip::nearest(
                    10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                        + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
                    attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
                ),
                driver_version: create!(cuDriverGetVersion())?,
                cache_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
                is_integrated: attribute(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
                elapsed_time: *sys::culib()
                    .get(&b"cuEventElapsedTime_v2"[..])
                    .or_else(|_| sys::culib().get(&b"cuEventElapsedTime"[..]))
                    .map_err(Failure::new)?,
            })
        }
    }

    pub(super) fn driver_major(&self) -> u32 {
        self.driver_version as u32 / 1000
    }

    /// Makes the context this thread's. Any thread may call into us, so every entry point starts here.
    pub(super) fn bind(&self) -> Result<(), Failure> {
        // SAFETY: the context is never released.
        unsafe { call!(cuCtxSetCurrent(self.context.0)) }
    }

    /// Frees something from a `drop`, where a failure can only be logged.
    pub(super) fn release(&self, free: impl FnOnce() -> Result<(), Failure>) {
        if let Err(failure) = self.bind().and_then(|()| free()) {
            log::debug!("{failure}");
        }
    }
}

pub(super) fn version_name(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}
