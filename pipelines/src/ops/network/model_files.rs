//! The files that hold a model's graph and weights.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use planeflow::primitive::StageError;
use sha2::{Digest, Sha256};

/// In Protobuf, how a tensor's `external_data` entry with the key "location" starts. The length of its value follows.
const LOCATION: &[u8] = b"\x0a\x08location\x12";

/// What changes whenever a file is written or replaced, even by a copy that keeps its times.
#[derive(PartialEq)]
struct Version {
    inode: u64,
    bytes: u64,
    changed: [i64; 2],
}

impl Version {
    fn of(path: &Path) -> io::Result<Self> {
        let about = path.metadata()?;
        Ok(Self { inode: about.ino(), bytes: about.len(), changed: [about.ctime(), about.ctime_nsec()] })
    }
}

pub(super) struct ModelFiles(Vec<(PathBuf, Version)>);

fn unreadable(path: &Path) -> impl Fn(io::Error) -> StageError {
    move |error| {
        StageError::new(format!("cannot read the model {path:?}: {error}"), "give the path of an ONNX file").at("model")
    }
}

/// The names of the files in which a model keeps weights.
fn external_names(model: &[u8]) -> BTreeSet<&[u8]> {
    let name = |at: usize| match *model[at..].strip_prefix(LOCATION)? {
        [length @ ..0x80, ref rest @ ..] => rest.get(..length.into()),
        [low, high, ref rest @ ..] => rest.get(..usize::from(low & 0x7f) | usize::from(high) << 7),
        _ => None,
    };
    memchr::memmem::find_iter(model, LOCATION).filter_map(name).collect()
}

impl ModelFiles {
    pub(super) fn find(path: &Path) -> Result<Self, StageError> {
        let version = Version::of(path).map_err(unreadable(path))?;
        // A device has no length, and may have no end.
        let model = if version.bytes == 0 { Vec::new() } else { std::fs::read(path).map_err(unreadable(path))? };
        let external = external_names(&model).into_iter().filter_map(|name| {
            let path = path.with_file_name(std::ffi::OsStr::from_bytes(name));
            // ONNX Runtime names a file that is missing.
            Version::of(&path).ok().filter(|_| path.is_file()).map(|version| (path, version))
        });
        Ok(Self([(path.into(), version)].into_iter().chain(external).collect()))
    }

    pub(super) fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, version)| Version::of(path).is_ok_and(|now| now == *version))
    }

    /// A SHA-256 of all their bytes, in hexadecimal.
    pub(super) fn digest(&self) -> Result<String, StageError> {
        let mut hasher = Sha256::new();
        for (path, _) in self.0.iter().filter(|(_, version)| version.bytes > 0) {
            let mut file = BufReader::with_capacity(1 << 20, File::open(path).map_err(unreadable(path))?);
            while let bytes @ [_, ..] = file.fill_buf().map_err(unreadable(path))? {
                hasher.update(bytes);
                file.consume(file.buffer().len());
            }
        }
        Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_weights_give_a_new_digest_wherever_they_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let model = folder.path().join("model.onnx");
        let digest = |graph: &[u8], weights: &[u8]| {
            std::fs::write(&model, [graph, LOCATION, b"\x07weights"].concat()).unwrap();
            std::fs::write(folder.path().join("weights"), weights).unwrap();
            ModelFiles::find(&model).and_then(|files| files.digest()).unwrap()
        };
        assert_eq!(digest(b"graph", b"1234"), digest(b"graph", b"1234"));
        assert_ne!(digest(b"graph", b"1234"), digest(b"graph", b"1235"));
        assert_ne!(digest(b"graph", b"1234"), digest(b"grape", b"1234"));
    }
}
