//! Regression tests against stored outputs.

mod difference;
mod files;
mod samples;

use std::path::{Path, PathBuf};

use planeflow::surface::{Format, Surface};

use crate::Error;
use difference::Difference;
use files::Files;
use samples::Samples;

const UPDATE_VARIABLE: &str = "PLANEFLOW_UPDATE_GOLDEN";

/// What to do with golden files, which hold the outputs that a test expects.
///
/// ```no_run
/// # fn check(output: &planeflow::surface::Surface) -> Result<(), planeflow_pipelines::Error> {
/// planeflow_pipelines::Goldens::from_env().compare(output, "tests/golden/undistorted".as_ref())
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goldens {
    /// Fail unless the output is the golden one.
    Check,
    /// Make the output the golden one.
    Update,
}

impl Goldens {
    /// `Update` if `PLANEFLOW_UPDATE_GOLDEN` is `1`, and `Check` otherwise.
    pub fn from_env() -> Self {
        if std::env::var_os(UPDATE_VARIABLE).is_some_and(|value| value == "1") { Self::Update } else { Self::Check }
    }

    /// Compares every bit of every sample with the golden at `path`, or updates it. Pitch and tiling do not matter.
    ///
    /// Unless `path` ends in `.png` or `.npy`, it is given `.png` for grey, RGB and Bayer formats of unsigned integers,
    /// and `.npy` for the rest. Neither kind can tell NV12 from I420, or one mosaic from another, so `path` with
    /// `.format` added holds the format and size as text. Keep both files.
    ///
    /// A mismatch leaves `NAME.actual.png` or `NAME.actual.npy` beside the golden, and `NAME.diff.png`, which shows the
    /// expected picture, the actual one, and the differing pixels in red. They are removed once the comparison passes.
    pub fn compare(self, surface: &Surface, path: &Path) -> Result<(), Error> {
        let layout = surface.layout();
        if layout.format() == Format::Bytes {
            let message = format!("{path:?} cannot hold planes of plain bytes");
            return Err(Error::new(message, "give the surface a pixel format, such as gray8"));
        }
        let (files, actual) = (Files::new(path, layout.format())?, Samples::of(surface)?);
        files.remove_failures()?;
        let expected = files.read_golden(actual.layout());
        match (self, expected.as_ref().map(|expected| Difference::between(expected, &actual))) {
            // An unchanged golden is left alone, since another encoder would give other bytes for the same picture.
            (_, Ok(None)) => Ok(()),
            (Self::Update, _) => files.write_golden(surface),
            (Self::Check, Err(error)) => Err(failure(error.message(), &files, surface)),
            (Self::Check, Ok(Some(difference))) => {
                let picture = whereabouts(files.write_difference(&difference.picture()));
                let cause = format!("the output is not the golden {:?}: {difference}", files.golden());
                Err(failure(&format!("{cause}. A picture of the difference {picture}"), &files, surface))
            }
        }
    }

    /// Compares JSON Lines with those of the golden file at `path`, or updates it.
    pub fn compare_lines(self, lines: &str, path: &Path) -> Result<(), Error> {
        if self == Self::Update {
            let written =
                path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, lines));
            return written.map_err(|error| Error::io("write", path, &error));
        }
        let help = format!("if the output is right, run again with {UPDATE_VARIABLE}=1 to make it the golden");
        let golden = std::fs::read_to_string(path)
            .map_err(|error| Error::new(format!("cannot read {path:?}: {error}"), &help))?;
        let [expected, found] = [&golden, lines].map(|text| text.lines().chain(["the end"]));
        match (1..).zip(expected.zip(found)).find(|(_, (expected, found))| expected != found) {
            Some((line, (expected, found))) => {
                Err(Error::new(format!("line {line} of {path:?} is {expected}, but the output has {found}"), help))
            }
            None => Ok(()),
        }
    }
}

fn failure(cause: &str, files: &Files, surface: &Surface) -> Error {
    let help = format!("if the output is right, run again with {UPDATE_VARIABLE}=1 to make it the golden");
    Error::new(format!("{cause}. The output {}", whereabouts(files.write_actual(surface))), help)
}

/// A folder that cannot be written must not hide the failure itself.
fn whereabouts(written: Result<PathBuf, Error>) -> String {
    written.map_or_else(|error| format!("was not saved: {}", error.message()), |path| format!("is in {path:?}"))
}
