//! Memory for one frame, which another process of the same user can map. It is not locked, so no limit on that applies.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use memmap2::{Mmap, MmapMut, MmapOptions};
use rustix::fs::{MemfdFlags, SealFlags};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub(super) struct SlotName {
    process: u32,
    descriptor: i32,
    /// In the memory's own name, so that no other file can pass for it.
    nonce: u64,
}

pub(super) struct Slot {
    pub(super) name: SlotName,
    pub(super) bytes: MmapMut,
    _file: File,
}

fn label(nonce: u64) -> String {
    format!("planeflow-{nonce:016x}")
}

impl Slot {
    pub(super) fn new(bytes: usize) -> io::Result<Self> {
        let nonce = fastrand::u64(..);
        let file = File::from(rustix::fs::memfd_create(label(nonce), MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        file.set_len(bytes as u64)?;
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        // SAFETY: its length is sealed, and receivers only read it.
        let bytes = unsafe { MmapOptions::new().populate().map_mut(&file) }?;
        Ok(Self {
            name: SlotName { process: std::process::id(), descriptor: file.as_raw_fd(), nonce },
            bytes,
            _file: file,
        })
    }
}

impl SlotName {
    /// `None` if it is gone, is another user's or another machine's, or is no slot.
    pub(super) fn map(self) -> Option<Mmap> {
        let expected = format!("/memfd:{} (deleted)", label(self.nonce));
        let is_slot = |link: &str| std::fs::read_link(link).is_ok_and(|target| target.as_os_str() == &*expected);
        let link = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        // Before it is opened, which could block on a pipe, and after, when it can no longer change.
        let file = is_slot(&link).then(|| File::open(&link).ok())??;
        let is_sealed = rustix::fs::fcntl_get_seals(&file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK));
        let is_small = file.metadata().is_ok_and(|about| about.len() <= super::wire::MOST_BYTES as u64);
        let is_sound = is_sealed && is_small && is_slot(&format!("/proc/self/fd/{}", file.as_raw_fd()));
        // SAFETY: it cannot shrink, and its sender does not write it while we say that we hold it.
        is_sound.then(|| unsafe { MmapOptions::new().populate().map(&file) }.ok())?
    }
}
