//! One output stream, which holds whole frames whatever happens.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, IsTerminal, Seek, SeekFrom, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::XattrFlags;
use tempfile::TempPath;

use super::destination::{Destination, Kind};
use super::{Syncer, history, parent};
use crate::Error;
use crate::io::Place;

/// The extended attribute of a file that a capture wrote, by which a later run over files knows to keep it.
const CAPTURED: &str = "user.planeflow.captured";

/// What becomes of the file that has an output's name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Earlier {
    /// Unless it was captured.
    Replace,
    Keep,
}

/// An output that is whole and on the disk, and may still lack its name. Dropping it then removes it.
#[must_use]
pub(crate) struct Staged(Box<dyn FnOnce(Earlier) -> Result<(), Error> + Send>);

impl Staged {
    pub(in crate::io) fn new(publish: impl FnOnce(Earlier) -> Result<(), Error> + Send + 'static) -> Self {
        Self(Box::new(publish))
    }

    /// For one that has no name to take.
    pub(in crate::io) fn done() -> Self {
        Self::new(|_| Ok(()))
    }

    pub(crate) fn publish(self, earlier: Earlier) -> Result<(), Error> {
        self.0(earlier)
    }
}

pub(in crate::io) fn is_captured(path: &Path) -> bool {
    rustix::fs::getxattr(path, CAPTURED, &mut [0u8; 1]).is_ok()
}

/// A new file with the permissions of the one at `model`, if there is one, and its owner as far as we may.
pub(in crate::io) fn create_like(path: &Path, model: &Path, is_capture: bool) -> io::Result<File> {
    let old = model.metadata().ok();
    let mode = if old.is_some() { 0o600 } else { 0o666 };
    let file = File::options().read(true).write(true).create_new(true).mode(mode).open(path)?;
    // File systems such as FAT have none of these.
    if is_capture {
        let _ = rustix::fs::fsetxattr(&file, CAPTURED, b"1", XattrFlags::empty());
    }
    if let Some(old) = old {
        let _ = std::os::unix::fs::fchown(&file, None, Some(old.gid()));
        let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), None);
        let _ = file.set_permissions(Permissions::from_mode(old.mode() & 0o777));
    }
    Ok(file)
}

fn open(destination: &Destination) -> io::Result<(File, Option<TempPath>)> {
    if let Some((path, partial)) = destination.file().zip(destination.partial()) {
        // A killed run's.
        let _ = std::fs::remove_file(&partial);
        let file = create_like(&partial, path, destination.is_capture)?;
        return Ok((file, Some(TempPath::try_from_path(partial)?)));
    }
    let file = match destination.kind {
        Kind::Inherited(number) => {
            // SAFETY: the process was started with it, and nothing here closes it.
            unsafe { BorrowedFd::borrow_raw(super::stdout::original(number)) }.try_clone_to_owned()?.into()
        }
        _ => File::create(destination.place.path())?,
    };
    Ok((file, None))
}

fn publish(partial: TempPath, destination: &Destination, earlier: Earlier) -> io::Result<()> {
    let Some(path) = destination.file() else { return Ok(()) };
    if (earlier == Earlier::Keep || is_captured(path))
        && let Some(kept) = history::keep(path, destination.companion.as_deref())?
    {
        let level = if destination.rotation.rotates() { log::Level::Info } else { log::Level::Warn };
        log::log!(level, "the earlier {} is kept as {:?}", destination.place, kept.file_name().unwrap_or_default());
    }
    Ok(partial.persist(path)?)
}

/// Puts a file's new name on the disk. Not every file system can.
fn sync_name(path: &Path) {
    let _ = File::open(parent(path)).and_then(|folder| folder.sync_all());
}

pub(in crate::io) struct Output {
    pub(in crate::io) file: File,
    /// Until it is published. It goes before the destination's lock does.
    partial: Option<TempPath>,
    pub(in crate::io) destination: Destination,
    syncer: Option<Syncer>,
}

impl Output {
    pub(in crate::io) fn create(destination: &Destination) -> Result<Self, Error> {
        let output = Self::for_text(destination)?;
        if output.file.is_terminal() && destination.place == Place::Standard {
            let help = "pipe standard output to a program or a file";
            return Err(Error::new("frames would be written to the terminal", help));
        }
        Ok(output)
    }

    /// As `create`, but it may be a terminal.
    pub(in crate::io) fn for_text(destination: &Destination) -> Result<Self, Error> {
        let (file, partial) =
            open(destination).map_err(|error| Error::io("create", destination.place.path(), &error))?;
        Ok(Self { file, partial, destination: destination.clone(), syncer: None })
    }

    pub(in crate::io) fn is_regular_file(&self) -> bool {
        self.file.metadata().is_ok_and(|about| about.is_file())
    }

    /// Writes all of `parts`, or in a regular file none of them.
    pub(in crate::io) fn append(&mut self, parts: &[&[u8]]) -> Result<(), Error> {
        let mut written = 0;
        for mut rest in parts.iter().copied() {
            while !rest.is_empty() {
                match self.file.write(rest) {
                    Ok(bytes @ 1..) => {
                        written += bytes as u64;
                        rest = &rest[bytes..];
                    }
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    outcome => {
                        // The write's own error says more.
                        let _ = self.take_back(written);
                        return Err(self.destination.failed(outcome.err().unwrap_or(ErrorKind::WriteZero.into())));
                    }
                }
            }
        }
        Ok(())
    }

    fn take_back(&mut self, bytes: u64) -> io::Result<()> {
        let end = self.file.stream_position()?;
        // Another program may have appended to a file that the shell opened.
        if end == self.file.metadata()?.len() {
            let whole = self.file.seek(SeekFrom::Start(end.saturating_sub(bytes)))?;
            self.file.set_len(whole)?;
        }
        Ok(())
    }

    /// Says that the file now holds whole frames. A capture takes its name the first time.
    pub(in crate::io) fn commit(&mut self) -> Result<(), Error> {
        if let Some(partial) = self.partial.take_if(|_| self.destination.is_capture) {
            let started = publish(partial, &self.destination, Earlier::Keep).and_then(|()| self.start_syncing());
            started.map_err(|error| self.destination.failed(error))?;
        }
        self.syncer.as_ref().map_or(Ok(()), Syncer::check).map_err(|error| self.destination.failed(error))
    }

    fn start_syncing(&mut self) -> io::Result<()> {
        let file = self.file.try_clone()?;
        let mut name = self.destination.file().map(Path::to_owned);
        self.syncer = Some(Syncer::start(move || {
            name.take().as_deref().map(sync_name);
            file.sync_data()
        })?);
        Ok(())
    }

    /// Passes one frame on at once, so that a program that follows the file or the pipe sees it.
    pub(in crate::io) fn write_frame(&mut self, parts: &[&[u8]]) -> Result<(), Error> {
        self.append(parts)?;
        self.commit()
    }

    pub(in crate::io) fn finish(self) -> Result<Staged, Error> {
        let Self { file, partial, destination, syncer } = self;
        let Some(path) = destination.file().map(Path::to_owned) else { return Ok(Staged::done()) };
        let synced = syncer.map_or(Ok(()), Syncer::stop).and_then(|()| file.sync_all());
        synced.map_err(|error| destination.failed(error))?;
        // A capture that still lacks its name has no whole frame.
        let partial = partial.filter(|_| !destination.is_capture);
        Ok(Staged::new(move |earlier| {
            let published = partial.map_or(Ok(()), |partial| publish(partial, &destination, earlier));
            sync_name(&path);
            published.map_err(|error| destination.failed(error))
        }))
    }
}

/// A file that is written at once, and perhaps again and again, such as a report. No other run can write it meanwhile.
#[doc(hidden)]
pub struct WholeFile {
    destination: Destination,
    has_written: bool,
}

impl WholeFile {
    /// A capture keeps the file that is there, as it does for a sink.
    pub fn claim(path: &Path, is_capture: bool) -> Result<Self, Error> {
        let destination = Destination::new(&Place::File(path.into()), is_capture)?;
        if destination.file().is_some() {
            Output::for_text(&destination)?;
        }
        Ok(Self { destination, has_written: false })
    }

    /// For a new edition of the file that is there, which is then replaced even if it was captured.
    pub fn revise(path: &Path) -> Result<Self, Error> {
        Ok(Self { has_written: true, ..Self::claim(path, is_captured(path))? })
    }

    /// Readers see the old contents or the new.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let mut output = Output::for_text(&self.destination)?;
        output.append(&[bytes])?;
        let Some((partial, path)) = output.partial.zip(self.destination.file()) else { return Ok(()) };
        let earlier = if self.destination.is_capture { Earlier::Keep } else { Earlier::Replace };
        let published = output.file.sync_all().and_then(|()| {
            if self.has_written { Ok(partial.persist(path)?) } else { publish(partial, &self.destination, earlier) }
        });
        published.map_err(|error| self.destination.failed(error))?;
        self.has_written = true;
        Ok(())
    }
}
