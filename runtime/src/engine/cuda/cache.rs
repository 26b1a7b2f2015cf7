//! Compiled kernels on disk, named by a hash of all that went into them.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::nvrtc::{Nvrtc, OPTIONS};
use crate::EngineError;

/// Starts every file, before the cubin's SHA-256 and the cubin. The driver does not survive a damaged one.
const MAGIC: &[u8] = b"planeflow-kernel 1\n";

/// Where compiled kernels are kept: under `PLANEFLOW_CACHE`, else the user's cache folder. It is safe to delete.
#[doc(hidden)]
pub fn cache_folder() -> Option<PathBuf> {
    let root =
        std::env::var_os("PLANEFLOW_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("planeflow")));
    Some(root?.join("kernels"))
}

/// The cubin of `source`, compiled now unless an intact one is on disk.
pub(super) fn cubin(nvrtc: &Nvrtc, source: &str, architecture: u32) -> Result<Vec<u8>, EngineError> {
    let key = format!("{} {architecture} {OPTIONS:?}\n{source}", nvrtc.version());
    cached(cache_folder().as_deref(), &key, || nvrtc.compile(source, architecture))
}

fn cached<E>(folder: Option<&Path>, key: &str, compile: impl FnOnce() -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
    let Some(folder) = folder else { return compile() };
    let path = folder.join(file_name(key));
    if let Some(cubin) = read(&path) {
        return Ok(cubin);
    }
    let cubin = compile()?;
    if let Err(error) = write(&path, &cubin) {
        log::warn!("cannot cache a kernel in {} ({error}); set PLANEFLOW_CACHE to a writable folder", folder.display());
    }
    Ok(cubin)
}

pub(super) fn file_name(key: &str) -> String {
    Sha256::digest(key).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(super) fn read(path: &Path) -> Option<Vec<u8>> {
    let file = std::fs::read(path).ok()?;
    let (digest, cubin) = file.strip_prefix(MAGIC)?.split_at_checked(32)?;
    (Sha256::digest(cubin)[..] == *digest).then(|| cubin.to_vec())
}

pub(super) fn write(path: &Path, cubin: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    // A temporary file is private by default, and a service reads kernels as another user.
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)?;
    file.write_all(&[MAGIC, &Sha256::digest(cubin), cubin].concat())?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compiles_once_for_each_key_and_again_after_damage() {
        let folder = tempfile::tempdir().unwrap();
        let get = |key, fresh: &str| cached::<()>(Some(folder.path()), key, || Ok(fresh.into())).unwrap();
        assert_eq!(get("a", "first"), b"first");
        assert_eq!(get("a", "second"), b"first");

        let path = std::fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
        let whole = std::fs::read(&path).unwrap();
        std::fs::write(&path, &whole[..whole.len() - 1]).unwrap();
        assert_eq!(get("a", "third"), b"third");
        assert_eq!(get("b", "other"), b"other");
    }

    #[test]
    fn a_kernel_of_version_1_is_still_read() {
        let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/stored/kernel-1.bin");
        assert!(read(&stored).unwrap().starts_with(b"\x7fELF"));
    }
}
