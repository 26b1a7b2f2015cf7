//! The earlier files of an output, each named by the time of its last write: `tracks.2026-01-31T23-59-59.000Z.jsonl`.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use chrono::{DateTime, NaiveDateTime, SubsecRound, TimeDelta, Utc};

use super::{Rotation, parent};

/// It sorts as text, and has no colon, which FAT refuses.
const TIME: &str = "%Y-%m-%dT%H-%M-%S%.3fZ";

fn kept_name(path: &Path, time: NaiveDateTime) -> PathBuf {
    let mut name = OsString::from(path.file_stem().unwrap_or_default());
    name.push(format!(".{}", time.format(TIME)));
    name.extend(path.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
    path.with_file_name(name)
}

/// The time in `other`'s name, if it is an earlier file of the output at `path`.
pub(in crate::io) fn time_of(other: &Path, path: &Path) -> Option<NaiveDateTime> {
    let name = other.file_name()?.as_encoded_bytes();
    let rest = name.strip_prefix(path.file_stem()?.as_encoded_bytes())?.strip_prefix(b".")?;
    let (time, _) = NaiveDateTime::parse_and_remainder(&String::from_utf8_lossy(rest), TIME).ok()?;
    (kept_name(path, time).file_name() == other.file_name()).then_some(time)
}

/// Oldest first.
fn times(path: &Path) -> io::Result<Vec<NaiveDateTime>> {
    let mut times = Vec::new();
    for entry in parent(path).read_dir()? {
        times.extend(time_of(&entry?.path(), path));
    }
    times.sort();
    Ok(times)
}

/// A time for `path`'s next earlier file. It follows all the others, even on a board whose clock starts again at each boot.
fn next_time(path: &Path, written: std::time::SystemTime) -> io::Result<NaiveDateTime> {
    let own = DateTime::<Utc>::from(written).naive_utc().trunc_subsecs(3);
    Ok(times(path)?.last().map_or(own, |&last| own.max(last + TimeDelta::milliseconds(1))))
}

/// A free name with the time `written`, as an earlier file of `path` would have.
pub(in crate::io) fn free_name(path: &Path, written: std::time::SystemTime) -> io::Result<PathBuf> {
    Ok(kept_name(path, next_time(path, written)?))
}

pub(in crate::io) fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Gives the file at `path`, and its companion, a name with its time. Returns that, unless there was nothing to keep.
pub(super) fn keep(path: &Path, companion: Option<&Path>) -> io::Result<Option<PathBuf>> {
    let Some(about) = path.metadata().ok().filter(|about| about.len() > 0) else { return Ok(None) };
    let time = next_time(path, about.modified()?)?;
    for path in [path].into_iter().chain(companion) {
        unless_absent(std::fs::rename(path, kept_name(path, time)))?;
    }
    Ok(Some(kept_name(path, time)))
}

/// Deletes the oldest earlier files that are past the user's limits, if there are any.
pub(super) fn prune(path: &Path, companion: Option<&Path>, rotation: &Rotation) -> io::Result<()> {
    let mut bytes = 0;
    for (count, time) in (1..).zip(times(path)?.into_iter().rev()) {
        let files = || [path].into_iter().chain(companion).map(|path| kept_name(path, time));
        bytes += files().filter_map(|file| file.metadata().ok()).map(|about| about.len()).sum::<u64>();
        if !rotation.keeps(count, bytes) {
            files().try_for_each(|file| unless_absent(std::fs::remove_file(file)))?;
        }
    }
    Ok(())
}
