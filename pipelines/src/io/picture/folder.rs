//! Which files of a folder are its frames.

use std::path::{Path, PathBuf};

use crate::Error;
use crate::io::names;
use crate::io::uri::{is_picture, other_picture};

/// What file managers and killed runs leave, which nobody takes for a frame.
fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("._")
        || name.starts_with('.') && !is_picture(path)
        || ["Thumbs.db", "desktop.ini"].contains(&&*name)
}

/// A folder's pictures in order. A frame that cannot be read is an error, since the later ones would shift.
pub(super) fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| Error::io("read", folder, &error))?;
    paths.retain(|path| !is_litter(path));
    names::sort(&mut paths);
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_frame = |path: &PathBuf| is_picture(path) && !path.is_dir() && !is_hidden(path);
    let (pictures, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_frame);
    if let Some(absent) = pictures.iter().find(|path| !path.is_file()) {
        return Err(Error::new(format!("{absent:?} is a broken link, or no regular file"), "mend or remove it"));
    }
    // A camera may save each picture twice, as a JPEG and in its own format.
    let stems: std::collections::HashSet<_> = pictures.iter().map(|path| path.file_stem()).collect();
    if let Some(error) =
        others.iter().filter(|path| !stems.contains(&path.file_stem())).find_map(|path| other_picture(path))
    {
        return Err(error);
    } else if pictures.is_empty() {
        return Err(Error::new(format!("{folder:?} holds no pictures"), "PNG, JPEG, TIFF, BMP and PNM files are read"));
    } else if let Some(first) = others.first() {
        log::warn!(
            "passing over {} file(s) or folder(s) that are hidden, or are not PNG, JPEG, TIFF, BMP or PNM, such as {first:?}",
            others.len()
        );
    }
    Ok(pictures)
}
