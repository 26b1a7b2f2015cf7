//! A loaded kernel, and one launch of it.

use std::ffi::CStr;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::sys::{CUfunction, CUmodule};

use super::driver::{Device, Raw, call, create};
use super::{Nvrtc, Precompiled, cache};
use crate::EngineError;

/// The size of the largest argument, in words.
const ARGUMENT_WORDS: usize = 32;

pub(super) struct Function {
    pub(super) device: &'static Device,
    module: Raw<CUmodule>,
    pub(super) handle: Raw<CUfunction>,
}

/// From the kernels compiled ahead of time, else from the cache or NVRTC.
fn cubin(device: &Device, source: &str) -> Result<Vec<u8>, EngineError> {
    let architecture = device.chip.architecture();
    let driver_major = device.driver_major();
    let precompiled = Precompiled::from_environment();
    if let Some(cubin) = precompiled.as_ref().and_then(|kernels| kernels.find(source, architecture, driver_major)) {
        return Ok(cubin);
    }
    let explain = |error| precompiled.map_or(error, |kernels| kernels.lacks(source, &device.chip, driver_major));
    cache::cubin(Nvrtc::for_device(device).map_err(explain)?, source, architecture)
}

impl Function {
    pub(super) fn load(device: &'static Device, source: &str, entry: &CStr) -> Result<Arc<Self>, EngineError> {
        let cubin = cubin(device, source)?;
        device.bind()?;
        // SAFETY: the cubin is NVRTC's output, or matches its checksum.
        let module = Raw(unsafe { create!(cuModuleLoadData(cubin.as_ptr().cast())) }?);
        let mut function = Self { device, module, handle: Raw(std::ptr::null_mut()) };
        // SAFETY: the module is loaded.
        function.handle = Raw(unsafe { create!(cuModuleGetFunction(module.0, entry.as_ptr())) }?);
        Ok(Arc::new(function))
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: after the wait, no launch of it is running.
        self.device.release(|| unsafe { call!(cuCtxSynchronize()).and(call!(cuModuleUnload(self.module.0))) });
    }
}

/// Each of our kernels takes one struct.
#[derive(Clone)]
pub(super) struct Launch {
    pub(super) function: Arc<Function>,
    pub(super) grid: [u32; 3],
    pub(super) threads: u32,
    pub(super) argument: [u64; ARGUMENT_WORDS],
}

impl Launch {
    pub(super) fn new(function: &Arc<Function>, grid: [u32; 3], threads: u32, argument: &impl Pod) -> Self {
        let mut launch = Self { function: function.clone(), grid, threads, argument: [0; ARGUMENT_WORDS] };
        let bytes = bytemuck::bytes_of(argument);
        bytemuck::bytes_of_mut(&mut launch.argument)[..bytes.len()].copy_from_slice(bytes);
        launch
    }

    /// Whether a graph's node for `other` can serve for this, with at most a new argument.
    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function) && (self.grid, self.threads) == (other.grid, other.threads)
    }
}
