//! A place that a run has claimed for one output.

use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::io::FdFlags;

use super::lock::Lock;
use super::{Rotation, resolved};
use crate::Error;
use crate::io::Place;

#[derive(Clone)]
pub(super) enum Kind {
    /// What the shell opened for us, which is written through its descriptor and never replaced.
    Inherited(RawFd),
    /// A named pipe or a device.
    Device,
    File(PathBuf, Arc<Lock>),
}

#[derive(Clone)]
pub(crate) struct Destination {
    pub(in crate::io) place: Place,
    pub(super) kind: Kind,
    /// Whether it is written under its real name as frames come.
    pub(in crate::io) is_capture: bool,
    pub(in crate::io) rotation: Rotation,
    /// A file that is kept and deleted with it.
    pub(in crate::io) companion: Option<PathBuf>,
}

/// A descriptor that the process was started with, and that writes to the file at `path`.
fn inherited(path: &Path) -> Option<RawFd> {
    let target = path.metadata().ok()?;
    let open = Path::new("/proc/self/fd").read_dir().ok()?.flatten();
    let same = open.filter(|entry| {
        entry.path().metadata().is_ok_and(|about| (about.dev(), about.ino()) == (target.dev(), target.ino()))
    });
    same.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).find(|&number| {
        // SAFETY: it is only asked for its flags, which fails if it has been closed meanwhile.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        // All that we open ourselves is closed on `exec`.
        rustix::io::fcntl_getfd(descriptor).is_ok_and(|flags| !flags.contains(FdFlags::CLOEXEC))
            && rustix::fs::fcntl_getfl(descriptor).is_ok_and(|flags| flags.intersects(OFlags::WRONLY | OFlags::RDWR))
    })
}

impl Kind {
    fn of(place: &Place) -> Result<Self, Error> {
        let Place::File(path) = place else { return Ok(Self::Inherited(libc::STDOUT_FILENO)) };
        if let Some(descriptor) = inherited(path) {
            return Ok(Self::Inherited(descriptor));
        } else if path.exists() && !path.is_file() {
            return Ok(Self::Device);
        }
        let real = resolved(path);
        let lock = Lock::take(&real);
        let taken = || Error::new(format!("another run is writing {place}"), "stop that one, or write elsewhere");
        let lock = lock.map_err(|error| Error::io("create", path, &error))?.ok_or_else(taken)?;
        Ok(Self::File(real, lock.into()))
    }
}

impl Destination {
    pub(in crate::io) fn new(place: &Place, is_capture: bool) -> Result<Self, Error> {
        Ok(Self {
            place: place.clone(),
            kind: Kind::of(place)?,
            is_capture,
            rotation: Rotation::default(),
            companion: None,
        })
    }

    /// Files that rotate cannot wait for the end of the run.
    pub(in crate::io) fn rotating(self, rotation: Rotation) -> Self {
        Self { rotation, is_capture: self.is_capture || rotation.rotates(), ..self }
    }

    /// The regular file's own path, unless it is anything else.
    pub(in crate::io) fn file(&self) -> Option<&Path> {
        if let Kind::File(path, _) = &self.kind { Some(path) } else { None }
    }

    /// The hidden name under which a file is made. It is the same in every run, so killed runs leave only one.
    pub(in crate::io) fn partial(&self) -> Option<PathBuf> {
        let Kind::File(path, lock) = &self.kind else { return None };
        Some(path.with_file_name(format!(".planeflow-{:08x}.partial", lock.key)))
    }

    pub(in crate::io) fn failed(&self, error: std::io::Error) -> Error {
        Error::io("write", self.place.path(), &error)
    }
}
