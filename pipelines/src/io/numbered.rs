//! A sink's numbered pictures or clips, such as `frame-%04d.png`.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::io::output::{Destination, Syncer, create_like, history, is_captured, parent};
use crate::io::{Earlier, Place, Protected, Staged};

/// A capture that names files by their frames starts on a multiple of this, so that the last digits are the frame's.
const RUN_STEP: u64 = 1_000_000_000;

#[derive(Clone)]
pub(super) struct Names {
    prefix: String,
    digits: usize,
    suffix: String,
}

impl Names {
    pub(super) fn of(path: &Path) -> Option<Self> {
        let (prefix, rest) = path.file_name()?.to_str()?.rsplit_once('%')?;
        let (digits, suffix) = rest.split_once('d')?;
        let digits = if digits.is_empty() { 0 } else { digits.parse().ok().filter(|&digits| digits <= 20)? };
        Some(Self { prefix: prefix.into(), digits, suffix: suffix.into() })
    }

    fn name(&self, number: u64) -> String {
        format!("{}{number:0digits$}{}", self.prefix, self.suffix, digits = self.digits)
    }

    pub(super) fn number(&self, name: &str) -> Option<u64> {
        let number = name.strip_prefix(&self.prefix)?.strip_suffix(&self.suffix)?.parse().ok()?;
        (self.name(number) == name).then_some(number)
    }

    /// Those that are in `folder`, in order.
    fn present(&self, folder: &Path) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in folder.read_dir()? {
            numbers.extend(entry?.file_name().to_str().and_then(|name| self.number(name)));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }
}

pub(super) fn is_numbered(path: &Path) -> bool {
    Names::of(path).is_some()
}

/// Takes the files of `path` if that is numbered, and else the one.
pub(super) fn claim(path: &Path, protected: &mut Protected) -> Result<Destination, Error> {
    match Names::of(path) {
        Some(names) => protected.claim_each(parent(path), path, |name| names.number(name).is_some()),
        None => protected.claim(&Place::File(path.into())),
    }
}

/// The hidden folder in which pictures wait for their names.
struct Waiting(PathBuf);

impl Drop for Waiting {
    fn drop(&mut self) {
        // The next run tries again.
        let _ = fs::remove_dir_all(&self.0);
    }
}

pub(super) struct Numbered {
    names: Names,
    folder: PathBuf,
    /// It goes before the destination's lock does.
    waiting: Waiting,
    destination: Destination,
    next: u64,
    /// The number of frame 0, if files are named by their frames.
    base: Option<u64>,
    /// A capture's pictures with their bytes, oldest first, if the user has set a limit. Also the sum of those.
    kept: VecDeque<(u64, u64)>,
    kept_bytes: u64,
    syncer: Option<Syncer>,
}

fn sync_all(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(folder)?)?)
}

impl Numbered {
    pub(super) fn create(names: Names, destination: &Destination, is_by_frame: bool) -> io::Result<Self> {
        let folder = parent(destination.place.path()).to_owned();
        let waiting = Waiting(destination.partial().ok_or(io::ErrorKind::InvalidFilename)?);
        // A killed run's.
        let _ = fs::remove_dir_all(&waiting.0);
        fs::create_dir(&waiting.0)?;
        let destination = destination.clone();
        let mut numbered = Self {
            names,
            folder,
            waiting,
            destination,
            next: 0,
            base: None,
            kept: VecDeque::new(),
            kept_bytes: 0,
            syncer: None,
        };
        if numbered.destination.is_capture {
            numbered.resume()?;
        }
        numbered.base = is_by_frame.then(|| numbered.next.div_ceil(RUN_STEP).saturating_mul(RUN_STEP));
        Ok(numbered)
    }

    /// A capture goes on from the last number that is there, and so replaces nothing.
    fn resume(&mut self) -> io::Result<()> {
        for number in self.names.present(&self.folder)? {
            self.next = number.saturating_add(1);
            if self.destination.rotation.has_limit() {
                self.note(number, self.path(number).metadata().map_or(0, |about| about.len()));
            }
        }
        let folder = self.folder.clone();
        self.syncer = Some(Syncer::start(move || sync_all(&folder))?);
        Ok(())
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(self.names.name(number))
    }

    fn note(&mut self, number: u64, bytes: u64) {
        self.kept.push_back((number, bytes));
        self.kept_bytes += bytes;
    }

    /// The newest picture always stays.
    fn prune(&mut self) -> io::Result<()> {
        while self.kept.len() > 1
            && !self.destination.rotation.keeps(self.kept.len() as u64, self.kept_bytes)
            && let Some((number, bytes)) = self.kept.pop_front()
        {
            self.kept_bytes -= bytes;
            history::unless_absent(fs::remove_file(self.path(number)))?;
        }
        Ok(())
    }

    /// Numbers the file of frame `sequence`. Returns where it is to wait for its name, and that name.
    pub(super) fn begin(&mut self, sequence: u64) -> [PathBuf; 2] {
        self.next = self.base.map_or(0, |base| base.saturating_add(sequence)).max(self.next);
        [self.waiting.0.join(self.names.name(self.next)), self.path(self.next)]
    }

    /// Takes note of the file that was begun, which has its name if this is a capture.
    pub(super) fn end(&mut self) -> io::Result<()> {
        if let Some(syncer) = &self.syncer {
            syncer.check()?;
            if self.destination.rotation.has_limit() {
                self.note(self.next, self.path(self.next).metadata().map_or(0, |about| about.len()));
                self.prune()?;
            }
        }
        self.next = self.next.saturating_add(1);
        Ok(())
    }

    pub(super) fn write(&mut self, sequence: u64, file: &[u8]) -> io::Result<()> {
        let [waiting, named] = self.begin(sequence);
        create_like(&waiting, &named, self.destination.is_capture)?.write_all(file)?;
        if self.destination.is_capture {
            fs::rename(waiting, named)?;
        }
        self.end()
    }

    /// Moves aside the earlier pictures that must not be replaced, and those that would seem to be of this run.
    fn keep_earlier(&self, earlier: Earlier, own: &[u64]) -> io::Result<()> {
        let mut numbers = self.names.present(&self.folder)?;
        if earlier == Earlier::Replace && !numbers.iter().any(|&number| is_captured(&self.path(number))) {
            numbers.retain(|number| own.binary_search(number).is_err());
        }
        let Some(&first) = numbers.first() else { return Ok(()) };
        let aside = history::free_name(&self.folder.join("earlier"), self.path(first).symlink_metadata()?.modified()?)?;
        fs::create_dir(&aside)?;
        log::warn!("{:?} and the files after it are not from this run, and are kept in {aside:?}", self.path(first));
        numbers.iter().try_for_each(|&number| fs::rename(self.path(number), aside.join(self.names.name(number))))
    }

    fn publish(&self, earlier: Earlier) -> io::Result<()> {
        let own = self.names.present(&self.waiting.0)?;
        self.keep_earlier(earlier, &own)?;
        for number in own {
            fs::rename(self.waiting.0.join(self.names.name(number)), self.path(number))?;
        }
        sync_all(&self.folder)
    }

    pub(super) fn finish(mut self) -> Result<Staged, Error> {
        let synced = self.syncer.take().map_or(Ok(()), Syncer::stop).and_then(|()| sync_all(&self.folder));
        synced.map_err(|error| self.destination.failed(error))?;
        if self.destination.is_capture {
            return Ok(Staged::done());
        }
        Ok(Staged::new(move |earlier| self.publish(earlier).map_err(|error| self.destination.failed(error))))
    }
}
