//! Memory that comes from another library or goes to one, with the fence of the work that writes it.

use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::NonNull;
use std::sync::Arc;

use super::dma_buf::{HostAccess, Mapping};
use super::{AccessError, Layout, Surface, WrapError};
use crate::Fence;
use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::memory::{Block, MemoryKind};

/// Memory, as other libraries name it. A layout's offsets count from its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum External {
    Host {
        address: NonNull<u8>,
        bytes: usize,
    },
    /// A `CUdeviceptr` in the primary context of device 0.
    Cuda {
        address: u64,
        bytes: usize,
    },
    /// The whole of one, or of a file that can be mapped. The host reaches it in place, and a GPU by a copy.
    DmaBuf(RawFd),
}

/// Why memory cannot be imported. Its owner has been dropped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ImportError {
    Short(#[from] WrapError),
    Unmappable(String),
}

impl Explain for ImportError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Short(error) => error.explain(),
            Self::Unmappable(reason) => {
                explanation!(Io, "the DMA-BUF cannot be mapped: {reason}", "give a descriptor that is open for reading")
            }
        }
    }
}

display_explanation!(ImportError);

/// A surface that is lent out to be read. Nothing writes it, and no pool takes it back, until this is dropped.
#[derive(Debug)]
pub struct Exported {
    surface: Surface,
    ready: Option<Fence>,
}

impl Exported {
    /// Each way in which it can be named.
    pub fn memory(&self) -> impl Iterator<Item = External> + use<> {
        let block = &self.surface.buffer.block;
        let bytes = block.bytes();
        let host = block.host().map(|address| External::Host { address, bytes });
        let device = block.device().map(|address| External::Cuda { address, bytes });
        [block.dma_buf().map(External::DmaBuf), device, host].into_iter().flatten()
    }

    /// Where the samples lie.
    pub fn layout(&self) -> &Layout {
        self.surface.layout()
    }

    /// Passes when the samples are there, unless they always were.
    pub fn ready(&self) -> Option<&Fence> {
        self.ready.as_ref()
    }
}

impl Drop for Exported {
    fn drop(&mut self) {
        self.surface.buffer.hazards().host_readers -= 1;
    }
}

impl Surface {
    /// Uses another library's memory in place. Work on the surface waits for `ready`, and fails if that does. `owner`
    /// is dropped once all work has ended, and the producer may then use the memory again.
    ///
    /// # Safety
    ///
    /// Until `owner` is dropped, `memory` must be valid to read and, unless it is a descriptor that is not open for
    /// writing, to write. From the time that `ready` passes, it is initialised and nothing outside writes it.
    pub unsafe fn import(
        memory: External,
        layout: Layout,
        mut ready: Option<Fence>,
        owner: impl Send + 'static,
    ) -> Result<Self, ImportError> {
        let mut mapped = None;
        let (block, kind) = match memory {
            External::Host { address, bytes } => (Block::new(Some(address), None, bytes), MemoryKind::Host),
            External::Cuda { address, bytes } => (Block::new(None, Some(address), bytes), MemoryKind::Device),
            External::DmaBuf(descriptor) => {
                // SAFETY: our caller promises that it is open.
                let mapping = Mapping::new(unsafe { BorrowedFd::borrow_raw(descriptor) });
                let mapping = Arc::new(mapping.map_err(|error| ImportError::Unmappable(error.to_string()))?);
                let block = Block::new(mapping.block.host(), None, mapping.block.bytes());
                let block = block.in_dma_buf(mapping.block.dma_buf().unwrap_or(descriptor));
                ready = Some(Fence::of_event(HostAccess { mapping: mapping.clone(), ready }));
                mapped = Some(mapping);
                (block, MemoryKind::Host)
            }
        };
        let writable = mapped.as_ref().is_none_or(|mapping| mapping.is_writable);
        // SAFETY: as our caller promises, and nothing reads the surface before `ready` is noted.
        let surface = unsafe { Self::wrap_block(block, kind, (mapped, owner), layout) }?;
        surface.buffer.hazards().writer = ready;
        Ok(Self { writable, ..surface })
    }

    /// Lends the memory to another library, without waiting for the work that writes it.
    pub fn export(&self) -> Result<Exported, AccessError> {
        let mut hazards = self.buffer.unclaimed();
        if hazards.host_blocks(false) {
            return Err(AccessError::Guarded);
        }
        hazards.host_readers += 1;
        Ok(Exported { surface: self.clone(), ready: hazards.writer.clone() })
    }
}
