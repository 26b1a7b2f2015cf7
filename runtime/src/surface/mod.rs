//! Pictures in memory: formats, layouts, surfaces and pools.

mod bayer;
mod buffer;
mod dma_buf;
mod external;
mod format;
mod layout;
mod mapping;
mod packing;
pub(crate) mod plane;
mod pool;
pub(crate) mod rows;

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

pub use bayer::{Bayer, BayerError, BayerOrder};
pub use external::{Exported, External, ImportError};
pub(crate) use format::{Cell, MAX_PLANES};
pub use format::{Component, Element, Format, Tensor, UnknownFormat};
pub use layout::{Layout, LayoutError};
pub use mapping::{AccessError, ReadGuard, WriteGuard};
#[doc(hidden)]
pub use packing::Packing;
pub use plane::{Gob, Plane, Tiling};
pub use pool::Pool;

use crate::Rect;
use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::memory::{Allocator, Block, HostAllocator, MemoryError, MemoryKind};
use crate::sync::Signal;
use buffer::{Handle, Owner};

/// Memory that is too short for the layout it was to be wrapped in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct WrapError {
    needed: usize,
    bytes: usize,
}

impl Explain for WrapError {
    fn explain(&self) -> Explanation {
        let Self { needed, bytes } = self;
        explanation!(
            Invalid,
            "the layout needs {needed} bytes, but the memory holds {bytes}",
            "check the size, pitch and offsets"
        )
    }
}

display_explanation!(WrapError);

/// Memory with a [`Layout`]. Clones and views share the memory, and keep it alive.
///
/// A surface remembers the work submitted on it. Streams order new work after that, and the host's
/// [`read`](Self::read) and [`write`](Self::write) wait for it, so accesses never race.
#[derive(Clone)]
pub struct Surface {
    pub(crate) buffer: Handle,
    layout: Layout,
    /// Where in the memory the layout's offsets count from. It is 0 but for a batch's slot.
    origin: usize,
    pub(crate) writable: bool,
}

impl Surface {
    /// A zeroed surface in ordinary host memory.
    pub fn new(layout: Layout) -> Result<Self, MemoryError> {
        Self::allocate(Arc::new(HostAllocator::default()), layout)
    }

    /// A zeroed surface from `allocator`, which it keeps alive.
    pub fn allocate(allocator: Arc<dyn Allocator>, layout: Layout) -> Result<Self, MemoryError> {
        Self::pooled(allocator, layout, None)
    }

    fn pooled(
        allocator: Arc<dyn Allocator>,
        layout: Layout,
        returned: Option<Arc<Signal>>,
    ) -> Result<Self, MemoryError> {
        let (block, kind) = (allocator.allocate(layout.bytes())?, allocator.describe().kind);
        let buffer = Handle::new(block, kind, Owner::Allocator(allocator), returned);
        Ok(Self { buffer, layout, origin: 0, writable: true })
    }

    /// Uses the caller's memory without copying it. `memory` is dropped when the last clone's work has ended.
    pub fn wrap(memory: impl AsMut<[u8]> + Send + 'static, layout: Layout) -> Result<Self, WrapError> {
        // Held in a `Vec`, whose contents stay put and whose moves, unlike a `Box`'s, keep pointers into it valid.
        let mut owner = vec![memory];
        let bytes = NonNull::from(owner[0].as_mut());
        // SAFETY: the owner is untouched until it is dropped, so its exclusive borrow stays valid.
        unsafe { Self::wrap_block(Block::new(Some(bytes.cast()), None, bytes.len()), MemoryKind::Host, owner, layout) }
    }

    /// As [`wrap`](Self::wrap), for memory that may only be read, such as an `Arc<[u8]>`.
    pub fn wrap_read_only(memory: impl AsRef<[u8]> + Send + 'static, layout: Layout) -> Result<Self, WrapError> {
        let owner = vec![memory];
        let bytes = NonNull::from(owner[0].as_ref());
        let block = Block::new(Some(bytes.cast()), None, bytes.len());
        // SAFETY: as in `wrap`, and no writable handle leaves this function.
        unsafe { Self::wrap_block(block, MemoryKind::Host, owner, layout) }.map(Self::read_only)
    }

    /// Uses memory of any kind, such as a decoder's device buffer. `owner` is dropped when it is no longer needed.
    ///
    /// # Safety
    ///
    /// Until `owner` is dropped, `block` must be initialised memory of `kind`, valid at each address that it gives,
    /// and not accessed from outside while work on the surface is in flight or a guard is alive.
    pub unsafe fn wrap_block(
        block: Block,
        kind: MemoryKind,
        owner: impl Send + 'static,
        layout: Layout,
    ) -> Result<Self, WrapError> {
        if block.bytes() < layout.extent() {
            return Err(WrapError { needed: layout.extent(), bytes: block.bytes() });
        }
        let buffer = Handle::new(block, kind, Owner::Caller(Box::new(owner)), None);
        Ok(Self { buffer, layout, origin: 0, writable: true })
    }

    /// A region of the same memory. Work on a view is ordered as if it touched the whole surface.
    pub fn view(&self, region: Rect) -> Result<Self, LayoutError> {
        Ok(Self { layout: self.layout.view(region)?, ..self.clone() })
    }

    /// The memory from byte `origin` on, as a surface of `layout`. Only commands can use it, and not the host's guards.
    pub(crate) fn slot(&self, origin: usize, layout: &Layout) -> Self {
        assert!(origin + layout.extent() <= self.buffer.block.bytes(), "a slot lies inside its batch");
        Self { layout: layout.clone(), origin, ..self.clone() }
    }

    /// Where the samples lie.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Who can reach the memory.
    pub fn memory(&self) -> MemoryKind {
        self.buffer.kind
    }

    /// The `CUdeviceptr` that the layout's offsets count from, in the device's primary context, if kernels can
    /// reach the memory. Wait for the fence of the work that wrote it, and keep the surface while it is in use.
    pub fn device_address(&self) -> Option<u64> {
        self.buffer.block.device().map(|start| start + self.origin as u64)
    }

    /// The byte that the layout's offsets count from, if the host can address it. Nothing orders accesses through it.
    pub fn host_address(&self) -> Option<NonNull<u8>> {
        // SAFETY: the origin is inside the memory.
        self.buffer.block.host().map(|start| unsafe { start.add(self.origin) })
    }

    pub(crate) fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }
}

impl fmt::Debug for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Surface({} in {} memory)", self.layout, self.memory())
    }
}
