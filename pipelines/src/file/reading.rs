//! A pipeline file's text, and the cures for naming something else in its place.

use std::path::Path;

use crate::Error;
use crate::text::read_text;

pub(crate) fn read_pipeline(path: &Path) -> Result<String, Error> {
    read_text(path).map_err(|error| {
        let with_extension = path.with_extension("toml");
        let is_named_so = with_extension == path;
        match path.try_exists() {
            Ok(false) if with_extension.is_file() => error.with_help(format!("did you mean {with_extension:?}?")),
            Ok(false) => error.with_help("check the path; `planeflow new` writes a pipeline to start from"),
            _ if is_named_so || !opens_as_a_file(path) => error,
            _ => Error::new(
                format!("{path:?} is not a pipeline file"),
                "name a pipeline, such as `planeflow new` writes, and give it pictures or video as its input, with `--input`",
            ),
        }
    })
}

/// If it does, the fault is in what it holds.
fn opens_as_a_file(path: &Path) -> bool {
    path.is_file() && std::fs::File::open(path).is_ok()
}
