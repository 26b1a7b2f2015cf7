//! Keeps two runs from one output.
//!
//! The lock is on one byte of the output's folder, chosen by the output's name. So it needs no file of its own, holds
//! while the output is absent or is being renamed, and ends with the process.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::parent;

pub(super) struct Lock {
    folder: File,
    /// The folders that were made for the output, innermost first. They go again if they stay empty.
    made: Vec<PathBuf>,
    /// The same in every release.
    pub(super) key: u32,
}

impl Lock {
    /// `None` if another run has it.
    pub(super) fn take(path: &Path) -> io::Result<Option<Self>> {
        let digest = Sha256::digest(path.file_name().unwrap_or_default().as_encoded_bytes());
        let key = u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]]) >> 1;
        let made = parent(path).ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        std::fs::create_dir_all(parent(path))?;
        let mut lock = Self { folder: File::open(parent(path))?, made: Vec::new(), key };
        // A folder takes only shared locks, so each run takes one and then looks for another's. A file system that has
        // no locks must still be written to.
        let found = lock.control(libc::F_OFD_SETLK, libc::F_RDLCK).and(lock.control(libc::F_OFD_GETLK, libc::F_WRLCK));
        if found.is_some_and(|kind| kind != libc::F_UNLCK) {
            return Ok(None);
        }
        lock.made = made;
        Ok(Some(lock))
    }

    /// Returns the kind of lock that the kernel answers with.
    fn control(&self, command: i32, kind: i32) -> Option<i32> {
        let mut range = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: self.key.into(),
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and these commands take a `flock`.
        let outcome = unsafe { libc::fcntl(self.folder.as_raw_fd(), command, &mut range) };
        (outcome == 0).then_some(range.l_type.into())
    }
}

impl Drop for Lock {
    /// Closing is not enough while a child that is being started shares the descriptor.
    fn drop(&mut self) {
        self.control(libc::F_OFD_SETLK, libc::F_UNLCK);
        let _ = self.made.iter().try_for_each(std::fs::remove_dir);
    }
}
