//! The files that hold a model's graph and weights.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use planeflow::primitive::StageError;
use sha2::{Digest, Sha256};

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

#[derive(Default)]
pub(crate) struct ModelFiles(Vec<(PathBuf, Version)>);

fn unreadable(path: &Path) -> impl Fn(io::Error) -> StageError {
    move |error| {
        StageError::new(format!("cannot read the model {path:?}: {error}"), "give the path of an ONNX file").at("model")
    }
}

impl ModelFiles {
    /// With the bytes of the file at `path`, which is the only one so far.
    pub(super) fn read(path: &Path) -> Result<(Self, Vec<u8>), StageError> {
        let version = Version::of(path).map_err(unreadable(path))?;
        // A device has no length, and may have no end.
        let model = if version.bytes == 0 { Vec::new() } else { std::fs::read(path).map_err(unreadable(path))? };
        Ok((Self(vec![(path.into(), version)]), model))
    }

    /// Adds the files of weights that have these `names`, beside the model.
    pub(super) fn add<'a>(&mut self, names: impl Iterator<Item = &'a [u8]>) {
        for name in names.collect::<BTreeSet<_>>() {
            let path = self.0[0].0.with_file_name(std::ffi::OsStr::from_bytes(name));
            // ONNX Runtime names a file that is missing.
            self.0.extend(Version::of(&path).ok().filter(|_| path.is_file()).map(|version| (path, version)));
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(|(_, version)| version.bytes as usize).sum()
    }

    pub(crate) fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, version)| Version::of(path).is_ok_and(|now| now == *version))
    }

    /// A SHA-256 of all their bytes, in hexadecimal.
    pub(crate) fn digest(&self) -> Result<String, StageError> {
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
            std::fs::write(&model, graph).unwrap();
            std::fs::write(folder.path().join("weights"), weights).unwrap();
            let (mut files, _) = ModelFiles::read(&model).unwrap();
            files.add([&b"weights"[..]].into_iter());
            files.digest().unwrap()
        };
        assert_eq!(digest(b"graph", b"1234"), digest(b"graph", b"1234"));
        assert_ne!(digest(b"graph", b"1234"), digest(b"graph", b"1235"));
        assert_ne!(digest(b"graph", b"1234"), digest(b"grape", b"1234"));
    }
}
