//! Whether two calibrations are a stereo pair's left and right, in that order.

use std::path::Path;

use super::Calibration;
use super::pose::Motion;
use crate::Error;

/// The cosine of 60 degrees. Cameras that point further apart look out of a vehicle's sides.
pub(super) const LEAST_ALIGNMENT: f64 = 0.5;
/// A micrometre, which is above the rounding in a pose.
const SAME_PLACE: f64 = 1e-6;

/// Whether the file's keys, or failing those its own name, call the camera `side` and not `other`.
fn is_called(calibration: &Calibration, path: &Path, side: &str, other: &str) -> bool {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let verdict = |label: &str| {
        let has = |wanted| label.split(|c: char| !c.is_alphabetic()).any(|word| word.eq_ignore_ascii_case(wanted));
        (has(side) != has(other)).then(|| has(side))
    };
    calibration.labels.iter().map(String::as_str).chain([&*file_name]).find_map(verdict).unwrap_or(false)
}

/// Refuses files that are swapped, or that are one camera's. Positions decide where the files have them.
pub(crate) fn check_pair(left_path: &Path, right_path: &Path) -> Result<(), Error> {
    check_sides((&Calibration::load(left_path)?, left_path), (&Calibration::load(right_path)?, right_path))
}

pub(super) fn check_sides(
    (left, left_path): (&Calibration, &Path),
    (right, right_path): (&Calibration, &Path),
) -> Result<(), Error> {
    let help = "give each side its own camera's calibration, or other names if they are not a stereo pair";
    let fault = match left.towards(right) {
        Some(Motion { translation, .. }) if translation.iter().all(|along| along.abs() < SAME_PLACE) => {
            format!("{left_path:?} and {right_path:?} are of one camera, with no baseline between them")
        }
        Some(Motion { rotation, translation: [x, y, _] }) if rotation[2][2] > LEAST_ALIGNMENT && x.abs() > y.abs() => {
            if x > 0.0 {
                return Ok(());
            }
            let message = format!(
                "the calibrations are swapped: the right one, {right_path:?}, lies {:.3} to the left of {left_path:?}",
                -x
            );
            let help = "exchange them, or if the sides are right, correct the sign of the translation in the file";
            return Err(Error::new(message, help));
        }
        _ => match (is_called(left, left_path, "right", "left"), is_called(right, right_path, "left", "right")) {
            (true, true) => format!(
                "the calibrations are swapped: {left_path:?} is of the right camera, and {right_path:?} of the left"
            ),
            (true, false) => format!("the left calibration, {left_path:?}, is of the right camera"),
            (false, true) => format!("the right calibration, {right_path:?}, is of the left camera"),
            (false, false) => return Ok(()),
        },
    };
    Err(Error::new(fault, help))
}
