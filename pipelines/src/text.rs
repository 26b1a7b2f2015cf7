//! Small text files, read whole.

use std::io::Read;
use std::path::Path;

use crate::{Error, ErrorKind};

/// The longest pipeline or calibration file, in bytes.
pub const MAX_FILE_BYTES: usize = 1 << 20;

pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    text_of(std::fs::File::open(path).map_err(|error| Error::io("read", path, &error))?, path)
}

/// All of `file`, which was opened at `path`.
pub(crate) fn text_of(file: impl Read, path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| Error::io("read", path, &error))? > MAX_FILE_BYTES {
        return Err(Error::new(
            format!("{path:?} is longer than the limit of 1 MiB"),
            "check that it is the right file",
        )
        .with_kind(ErrorKind::Limit));
    }
    std::io::read_to_string(&bytes[..]).map_err(|error| Error::io("read", path, &error))
}
