//! The driver's own answers about occupancy.

use std::cell::Cell;
use std::ffi::{CString, c_int};
use std::sync::Arc;

use cudarc::driver::sys::{CUfunction_attribute as Attribute, CUoccupancy_flags};

use super::driver::{Device, call, create};
use super::function::Function;
use super::{BestBlock, Chip, OccupancyFlags, Resources};
use crate::error::explanation;
use crate::{EngineError, Failure};

/// For each number of warps in a block.
type SharedBytes = [usize; 33];

thread_local! {
    /// The driver's callback has no argument for a closure, and a closure's panic could not cross the driver.
    static DYNAMIC_SHARED: Cell<SharedBytes> = const { Cell::new([0; 33]) };
}

extern "C" fn dynamic_shared_of(threads: c_int) -> usize {
    DYNAMIC_SHARED.get().get((threads as usize).div_ceil(32)).copied().unwrap_or(0)
}

const STRICT: u32 = CUoccupancy_flags::CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE as u32;

impl Chip {
    /// The GPU that the engine runs on.
    pub fn installed() -> Result<Self, EngineError> {
        Device::get().map(|device| device.chip)
    }
}

/// Any CUDA kernel, loaded on the GPU so that the driver can be asked about it. [`Chip`] answers without one.
pub struct LoadedKernel(pub(super) Arc<Function>);

impl LoadedKernel {
    /// Compiles `source`, and loads its `extern "C"` kernel named `entry`.
    pub fn compile(source: &str, entry: &str) -> Result<Self, EngineError> {
        let entry = CString::new(entry)
            .map_err(|_| Failure::from(explanation!(Invalid, "a kernel's name holds a NUL", "remove it")))?;
        Function::load(Device::get()?, source, &entry).map(Self)
    }

    /// What the driver says that it takes. The driver does not count barriers, so that is given as one.
    pub fn resources(&self) -> Result<Resources, EngineError> {
        self.0.device.bind()?;
        // SAFETY: the function is loaded.
        let attribute =
            |attribute| unsafe { create!(cuFuncGetAttribute(attribute, self.0.handle.0)) }.map(|value| value as u32);
        Ok(Resources {
            most_threads: attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            dynamic_shared_limit: Some(attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)? as usize),
            caches_global_loads: attribute(Attribute::CU_FUNC_ATTRIBUTE_CACHE_MODE_CA)? != 0,
            ..Resources::new(
                attribute(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
                attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
            )
        })
    }

    /// Opts in to `bytes` of dynamic shared memory, past the usual 48 KiB.
    pub fn allow_dynamic_shared(&mut self, bytes: usize) -> Result<(), EngineError> {
        let (attribute, bytes) =
            (Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes.min(i32::MAX as usize));
        self.0.device.bind()?;
        // SAFETY: the function is loaded.
        Ok(unsafe { call!(cuFuncSetAttribute(self.0.handle.0, attribute, bytes as i32)) }?)
    }

    /// The blocks of `threads` that a multiprocessor holds at once.
    pub fn active_blocks(
        &self,
        threads: u32,
        dynamic_shared: usize,
        flags: OccupancyFlags,
    ) -> Result<u32, EngineError> {
        let (function, threads) = (self.0.handle.0, threads.min(i32::MAX as u32) as i32);
        self.0.device.bind()?;
        // SAFETY: the function is loaded.
        let blocks = unsafe {
            match flags {
                OccupancyFlags::Default => {
                    create!(cuOccupancyMaxActiveBlocksPerMultiprocessor(function, threads, dynamic_shared))
                }
                OccupancyFlags::DisableCachingOverride => {
                    create!(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
                        function,
                        threads,
                        dynamic_shared,
                        STRICT
                    ))
                }
            }
        };
        Ok(blocks? as u32)
    }

    /// The best block of up to `most_threads`, where `dynamic_shared` gives the bytes for each size.
    pub fn best_block(
        &self,
        dynamic_shared: &dyn Fn(u32) -> usize,
        most_threads: Option<u32>,
        flags: OccupancyFlags,
    ) -> Result<BestBlock, EngineError> {
        let most = most_threads.filter(|&most| most > 0).unwrap_or(u32::MAX).min(self.resources()?.most_threads);
        DYNAMIC_SHARED.set(std::array::from_fn(|warps| dynamic_shared((32 * warps as u32).clamp(1, most))));
        let (function, most, mut threads) = (self.0.handle.0, most as i32, 0);
        // SAFETY: the function is loaded, and the callback reads only this thread's table.
        let grid = unsafe {
            match flags {
                OccupancyFlags::Default => {
                    create!(cuOccupancyMaxPotentialBlockSize(&mut threads, function, Some(dynamic_shared_of), 0, most))
                }
                OccupancyFlags::DisableCachingOverride => {
                    create!(cuOccupancyMaxPotentialBlockSizeWithFlags(
                        &mut threads,
                        function,
                        Some(dynamic_shared_of),
                        0,
                        most,
                        STRICT
                    ))
                }
            }
        };
        Ok(BestBlock { min_grid: grid? as u32, threads: threads as u32 })
    }
}
