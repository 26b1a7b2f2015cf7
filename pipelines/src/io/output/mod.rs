//! How outputs reach the disk.
//!
//! A run over files stages each output under a hidden name, and publishes them all once all are whole. A capture, whose
//! frames cannot be read again, publishes each with its first frame, and keeps what had the name before.

mod claims;
mod destination;
mod file;
pub(super) mod history;
mod lock;
mod rotation;
mod stdout;
mod syncer;

use std::path::{Component, Path, PathBuf};

pub(crate) use claims::Protected;
pub(super) use destination::Destination;
pub use file::WholeFile;
pub(crate) use file::{Earlier, Staged};
pub(super) use file::{Output, create_like, is_captured};
pub use rotation::Rotation;
pub(crate) use rotation::Rotator;
pub(super) use stdout::divert_stdout;
pub use stdout::{keep_stdout_clean, standard_output};
pub(super) use syncer::Syncer;

/// The folder that holds `path`.
pub(super) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `path` without links or `..`, as it will be once its missing folders are made.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let step = |mut reached: PathBuf, component: Component| {
        match component {
            Component::ParentDir => _ = reached.pop(),
            other => reached.push(other),
        }
        reached.canonicalize().unwrap_or(reached)
    };
    std::path::absolute(path).map_or(path.into(), |path| path.components().fold(PathBuf::new(), step))
}
