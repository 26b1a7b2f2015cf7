//! Pinned, mapped, managed and device memory.

use std::ptr::NonNull;

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CUmemAttach_flags, CUstream};

use super::driver::{Device, call, create};
use crate::Failure;
use crate::memory::{Allocator, AllocatorInfo, Block, Ledger, MemoryError, MemoryKind, Statistics};
use crate::surface::Surface;

/// The widest access that a kernel makes. It may read the whole of an aligned piece that holds a sample.
pub(super) const PIECE: usize = crate::routine::DEVICE_ROW_ALIGNMENT;

pub(super) struct CudaAllocator {
    device: &'static Device,
    kind: MemoryKind,
    ledger: Ledger,
}

impl CudaAllocator {
    pub(super) fn new(device: &'static Device, kind: MemoryKind) -> Self {
        Self { device, kind, ledger: Ledger::default() }
    }

    fn try_allocate(&self, bytes: usize) -> Result<Block, Failure> {
        self.device.bind()?;
        // SAFETY: each call gets memory of `bytes` that was just allocated.
        unsafe {
            if self.kind == MemoryKind::Device {
                let address = create!(cuMemAlloc_v2(bytes))?;
                // The fill runs on the default stream, which ours do not wait for.
                let zeroed = call!(cuMemsetD8_v2(address, 0, bytes))
                    .and_then(|()| call!(cuStreamSynchronize(std::ptr::null_mut())));
                zeroed.inspect_err(|_| self.device.release(|| call!(cuMemFree_v2(address))))?;
                return Ok(Block::new(None, Some(address), bytes));
            }
            if self.kind == MemoryKind::Managed {
                let address = create!(cuMemAllocManaged(bytes, CUmemAttach_flags::CU_MEM_ATTACH_HOST as u32))?;
                let start = std::ptr::with_exposed_provenance_mut::<u8>(address as usize);
                start.write_bytes(0, bytes);
                return Ok(Block::new(NonNull::new(start), Some(address), bytes));
            }
            let is_mapped = self.kind == MemoryKind::Mapped;
            let flags = CU_MEMHOSTALLOC_PORTABLE | if is_mapped { CU_MEMHOSTALLOC_DEVICEMAP } else { 0 };
            let start = create!(cuMemHostAlloc(bytes, flags))?;
            start.cast::<u8>().write_bytes(0, bytes);
            let address = is_mapped.then(|| create!(cuMemHostGetDevicePointer_v2(start, 0))).transpose();
            let address = address.inspect_err(|_| self.device.release(|| call!(cuMemFreeHost(start))))?;
            Ok(Block::new(NonNull::new(start.cast()), address, bytes))
        }
    }
}

// SAFETY: blocks come from the driver, and are zeroed here.
unsafe impl Allocator for CudaAllocator {
    fn allocate(&self, bytes: usize) -> Result<Block, MemoryError> {
        let block = self.try_allocate(bytes.max(1).checked_next_multiple_of(PIECE).unwrap_or(bytes));
        let exhausted =
            |failure: Failure| MemoryError::Exhausted { bytes, kind: self.kind, reason: failure.to_string() };
        block.inspect(|block| self.ledger.allocated(block)).map_err(exhausted)
    }

    unsafe fn free(&self, block: Block) {
        self.ledger.freed(&block);
        // SAFETY: the block came from the matching call in `try_allocate`.
        self.device.release(|| unsafe {
            match block.host().filter(|_| self.kind != MemoryKind::Managed) {
                Some(start) => call!(cuMemFreeHost(start.as_ptr().cast())),
                None => call!(cuMemFree_v2(block.device().unwrap_or(0))),
            }
        });
    }

    fn describe(&self) -> AllocatorInfo {
        AllocatorInfo::new("cuda", self.kind)
    }

    fn statistics(&self) -> Statistics {
        self.ledger.statistics()
    }
}

/// Gives a managed surface to the work that follows on `stream`, or back to the host. A Jetson's CPU faults on managed
/// memory that a stream has, and its caches are made to agree only at these points.
pub(super) fn attach(stream: CUstream, surface: &Surface, is_for_stream: bool) -> Result<(), Failure> {
    let owner =
        if is_for_stream { CUmemAttach_flags::CU_MEM_ATTACH_SINGLE } else { CUmemAttach_flags::CU_MEM_ATTACH_HOST };
    let start = surface.buffer.block.device().unwrap_or(0);
    // SAFETY: the driver checks both. A length of 0 is the whole allocation.
    unsafe { call!(cuStreamAttachMemAsync(stream, start, 0, owner as u32)) }
}

/// Device memory of the engine's own, such as a kernel's tables.
pub(super) struct DeviceBytes {
    device: &'static Device,
    pub(super) address: u64,
    pub(super) bytes: usize,
}

impl DeviceBytes {
    pub(super) fn new(device: &'static Device, bytes: usize) -> Result<Self, Failure> {
        let block = CudaAllocator::new(device, MemoryKind::Device).try_allocate(bytes.max(1))?;
        Ok(Self { device, address: block.device().unwrap_or(0), bytes })
    }

    /// `bytes` in all: `contents`, which are no more, and then zeros.
    pub(super) fn holding(device: &'static Device, contents: &[u8], bytes: usize) -> Result<Self, Failure> {
        let this = Self::new(device, bytes)?;
        // SAFETY: both sides hold that many bytes. The copy may return before it has landed, hence the wait.
        unsafe {
            call!(cuMemcpyHtoD_v2(this.address, contents.as_ptr().cast(), contents.len()))?;
            call!(cuStreamSynchronize(std::ptr::null_mut()))?;
        }
        Ok(this)
    }
}

impl Drop for DeviceBytes {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and after the wait no kernel is using it.
        self.device.release(|| unsafe { call!(cuCtxSynchronize()).and(call!(cuMemFree_v2(self.address))) });
    }
}
