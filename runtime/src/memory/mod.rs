//! Where surfaces' bytes come from.

mod budget;
mod host;
mod limit;

use std::fmt;
use std::os::fd::RawFd;
use std::ptr::NonNull;
use std::sync::Mutex;

pub use budget::Budget;
pub use host::HostAllocator;
pub(crate) use limit::check_physical;

use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::sync::lock;

/// Who can reach a block of memory, and how fast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Ordinary memory. The GPU copies from it through the driver's staging buffer.
    Host,
    /// Page-locked host memory, which the GPU's copy engines reach directly.
    Pinned,
    /// Host memory that GPU kernels also read and write in place.
    Mapped,
    /// Likewise, but an integrated GPU caches it. The host or one stream has it at a time, and never two.
    Managed,
    /// The GPU's own memory, which the host cannot address.
    Device,
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Host => "host",
            Self::Pinned => "pinned",
            Self::Mapped => "mapped",
            Self::Managed => "managed",
            Self::Device => "device",
        })
    }
}

/// A run of bytes, by its address on the host, on the GPU or on both.
#[derive(Debug)]
pub struct Block {
    host: Option<NonNull<u8>>,
    device: Option<u64>,
    dma_buf: Option<RawFd>,
    bytes: usize,
}

// SAFETY: a block only names memory. Surfaces order every access to it.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// Names `bytes` bytes. Give `host` if the host can address them, and `device` if kernels can.
    pub fn new(host: Option<NonNull<u8>>, device: Option<u64>, bytes: usize) -> Self {
        Self { host, device, dma_buf: None, bytes }
    }

    /// The same block, which is all of that DMA-BUF. Its surface is then [exported](crate::surface::Surface::export) so.
    pub fn in_dma_buf(self, descriptor: RawFd) -> Self {
        Self { dma_buf: Some(descriptor), ..self }
    }

    /// That descriptor.
    pub fn dma_buf(&self) -> Option<RawFd> {
        self.dma_buf
    }

    /// The first byte, for the host.
    pub fn host(&self) -> Option<NonNull<u8>> {
        self.host
    }

    /// The first byte, as a `CUdeviceptr`.
    pub fn device(&self) -> Option<u64> {
        self.device
    }

    /// The length.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

/// What an allocator hands out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocatorInfo {
    /// For messages and reports.
    pub name: &'static str,
    /// The kind of every block.
    pub kind: MemoryKind,
}

impl AllocatorInfo {
    /// Describes an allocator of `kind` memory.
    pub fn new(name: &'static str, kind: MemoryKind) -> Self {
        Self { name, kind }
    }
}

/// An allocator's use so far, in bytes unless stated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The most that may be in use, if there is a limit.
    pub limit: Option<usize>,
    /// Allocated and not yet freed.
    pub in_use: usize,
    /// The highest `in_use`.
    pub peak: usize,
    /// Ever allocated.
    pub total: u64,
    /// The largest single block.
    pub largest: usize,
    /// The number of blocks ever allocated.
    pub count: u64,
}

/// Keeps the [`Statistics`] of an allocator.
#[derive(Debug, Default)]
pub struct Ledger(Mutex<Statistics>);

impl Ledger {
    /// Counts a block that was handed out.
    pub fn allocated(&self, block: &Block) {
        let mut statistics = lock(&self.0);
        statistics.in_use += block.bytes;
        statistics.peak = statistics.peak.max(statistics.in_use);
        statistics.total += block.bytes as u64;
        statistics.largest = statistics.largest.max(block.bytes);
        statistics.count += 1;
    }

    /// Counts a block that came back.
    pub fn freed(&self, block: &Block) {
        let mut statistics = lock(&self.0);
        statistics.in_use = statistics.in_use.saturating_sub(block.bytes);
    }

    /// The figures so far.
    pub fn statistics(&self) -> Statistics {
        *lock(&self.0)
    }
}

/// An allocation that could not be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MemoryError {
    /// The system refused.
    Exhausted {
        /// The request.
        bytes: usize,
        /// The kind asked for.
        kind: MemoryKind,
        /// What the system said.
        reason: String,
    },
    /// A [`Budget`] refused.
    OverBudget {
        /// The request.
        bytes: usize,
        /// Bytes in use before it.
        in_use: usize,
        /// The budget.
        limit: usize,
    },
}

impl Explain for MemoryError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Exhausted { bytes, kind, reason } => explanation!(
                Limit,
                "cannot allocate {bytes} bytes of {kind} memory ({reason})",
                "use smaller frames or fewer frames in flight"
            ),
            Self::OverBudget { bytes, in_use, limit } => explanation!(
                Limit,
                "{bytes} more bytes would pass the budget of {limit}, with {in_use} in use",
                "free surfaces or raise it"
            ),
        }
    }
}

display_explanation!(MemoryError);

/// A source of memory. Each surface holds an `Arc` of its allocator, which therefore outlives its blocks.
///
/// # Safety
///
/// A block from `allocate` must be at least as long as was asked, zeroed, of the kind that `describe` states, valid
/// at each address that it gives, and used by nothing else until it is passed to `free`.
pub unsafe trait Allocator: Send + Sync {
    /// Hands out `bytes` zeroed bytes. Kernels need a device address that is a multiple of 16.
    fn allocate(&self, bytes: usize) -> Result<Block, MemoryError>;

    /// Takes a block back, on any thread, after all work on it has ended.
    ///
    /// # Safety
    ///
    /// `block` came from this allocator and is not used again.
    unsafe fn free(&self, block: Block);

    /// What this allocator hands out.
    fn describe(&self) -> AllocatorInfo;

    /// Its use so far. A [`Ledger`] keeps these.
    fn statistics(&self) -> Statistics;
}
