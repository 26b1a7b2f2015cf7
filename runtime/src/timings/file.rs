//! A cache as a file that several processes share.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{CacheError, Device, TimingCache};

/// Some hundred thousand entries.
const MOST_BYTES: u64 = 64 << 20;

impl From<io::Error> for CacheError {
    fn from(error: io::Error) -> Self {
        Self::Io(error.to_string())
    }
}

fn read(path: &Path) -> Result<Option<TimingCache>, CacheError> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    match io::read_to_string(file.take(MOST_BYTES + 1)) {
        Ok(text) if text.len() as u64 > MOST_BYTES => {
            Err(CacheError::Unreadable("it is longer than the limit of 64 MiB".into()))
        }
        Err(error) if error.kind() == ErrorKind::InvalidData => Err(CacheError::Unreadable(error.to_string())),
        text => TimingCache::from_json(&text?).map(Some),
    }
}

impl CacheError {
    /// The same error, naming the file that it is about.
    #[doc(hidden)]
    pub fn in_file(self, path: &Path) -> Self {
        Self::InFile { path: path.into(), cause: self.into() }
    }
}

impl TimingCache {
    /// The user's own cache: under `PLANEFLOW_CACHE`, else their cache folder.
    pub fn default_path() -> Option<PathBuf> {
        Some(crate::cuda::cache_folder()?.with_file_name("timings.json"))
    }

    /// The cache at `path`, or `None` if there is no such file.
    pub fn load(path: &Path) -> Result<Option<Self>, CacheError> {
        read(path).map_err(|error| error.in_file(path))
    }

    /// Lets `change` alter the cache at `path`, which starts empty, for `device`, if there is none.
    ///
    /// Processes take turns, and a reader sees the old file or the new. On any error the file stays as it was.
    pub fn edit<T>(
        path: &Path,
        device: &Device,
        change: impl FnOnce(&mut Self) -> Result<T, CacheError>,
    ) -> Result<T, CacheError> {
        let edit = || {
            // A link stays a link.
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let folder = path.parent().unwrap_or(&path);
            std::fs::create_dir_all(folder)?;
            // The file is replaced, so the lock is on its folder.
            let turn = File::open(folder)?;
            turn.lock()?;
            let mut cache = read(&path)?.unwrap_or_else(|| Self::new(device.clone()));
            let outcome = change(&mut cache)?;
            let permissions = path.metadata().map_or(Permissions::from_mode(0o666), |old| old.permissions());
            let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
            file.write_all(cache.to_json().as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path).map_err(io::Error::from)?;
            Ok(outcome)
        };
        edit().map_err(|error: CacheError| error.in_file(path))
    }
}
