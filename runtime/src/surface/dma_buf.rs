//! A DMA-BUF that the host has mapped.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::fence::{Event, Readable};
use crate::memory::Block;
use crate::{Failure, Fence, WaitError};

/// `DMA_BUF_IOCTL_SYNC` and its flags, from `linux/dma-buf.h`.
const SYNC: u32 = 0x4008_6200;
const READ: u64 = 1;
const WRITE: u64 = 2;
const END: u64 = 4;

pub(super) struct Mapping {
    file: Readable,
    pub(super) block: Block,
    pub(super) is_writable: bool,
    /// Whether the host's access has begun, and so must be ended.
    is_begun: AtomicBool,
}

impl Mapping {
    pub(super) fn new(descriptor: BorrowedFd) -> io::Result<Self> {
        let file = File::from(descriptor.try_clone_to_owned()?);
        let bytes = file.metadata()?.len() as usize;
        let raw = file.as_raw_fd();
        // SAFETY: the descriptor is open.
        let is_writable = unsafe { libc::fcntl(raw, libc::F_GETFL) } & libc::O_ACCMODE == libc::O_RDWR;
        let access = libc::PROT_READ | if is_writable { libc::PROT_WRITE } else { 0 };
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, raw, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let block = Block::new(NonNull::new(start.cast()), None, bytes).in_dma_buf(raw);
        Ok(Self { file: Readable(file.into()), block, is_writable, is_begun: AtomicBool::new(false) })
    }

    /// Makes the host's caches and the device's view agree. Plain shared memory has no such call, and needs none.
    fn synchronize(&self, edge: u64) -> io::Result<()> {
        let flags = edge | READ | if self.is_writable { WRITE } else { 0 };
        // SAFETY: the call reads one word of flags.
        while unsafe { libc::ioctl(self.file.0.as_raw_fd(), SYNC as _, &flags) } != 0 {
            match io::Error::last_os_error() {
                // QEMU says the second of a call that it does not know.
                error if matches!(error.raw_os_error(), Some(libc::ENOTTY | libc::ENOSYS)) => break,
                error if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {}
                error => return Err(error),
            }
        }
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if *self.is_begun.get_mut()
            && let Err(error) = self.synchronize(END)
        {
            log::error!("the host's access to a DMA-BUF could not be ended: {error}");
        }
        if let Some(start) = self.block.host() {
            // SAFETY: the mapping is ours, and no surface is left on it.
            unsafe { libc::munmap(start.as_ptr().cast(), self.block.bytes()) };
        }
    }
}

/// Passes once the producer's fence and the buffer's own have, and the host's caches hold nothing stale.
pub(super) struct HostAccess {
    pub(super) mapping: Arc<Mapping>,
    pub(super) ready: Option<Fence>,
}

impl Event for HostAccess {
    fn has_passed(&self) -> Result<bool, Failure> {
        match self.ready.as_ref().map_or(Ok(()), |ready| ready.wait(Duration::ZERO)) {
            Err(WaitError::Failed(failure)) => return Err(failure),
            Ok(()) if self.mapping.file.has_passed()? => {}
            _ => return Ok(false),
        }
        let refused = |error| Failure::new(format_args!("the host cannot have the DMA-BUF: {error}"));
        self.mapping.synchronize(0).map_err(refused)?;
        self.mapping.is_begun.store(true, Ordering::Relaxed);
        Ok(true)
    }
}
