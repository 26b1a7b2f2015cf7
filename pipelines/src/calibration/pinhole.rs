//! The matrices and the picture's size.

use planeflow::{Camera, Intrinsics, Rect, Size};

use super::fields::{
    CAMERA_MATRIX, FX_FY_CX_CY, Field, Fields, HEIGHT, Names, PRINCIPAL_POINT, PROJECTION, RECTIFICATION, RESOLUTION,
    WIDTH,
};
use super::{Calibrated, lens};
use crate::Error;

pub(super) const IDENTITY: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// The left three columns of a matrix of three rows.
pub(super) fn left_square(numbers: &[f64], columns: usize) -> [[f64; 3]; 3] {
    [0, 1, 2].map(|row| [0, 1, 2].map(|column| numbers[row * columns + column]))
}

fn intrinsics_of(field: &Field, [x, y, w]: [[f64; 3]; 3]) -> Result<Intrinsics, Error> {
    let key = field.key;
    // A matrix of zeros is left to the camera, which knows it for an uncalibrated one.
    if [y[0], w[0], w[1]] != [0.0; 3] || (w[2] != 1.0 && x[0] != 0.0) {
        let help = "write it row by row: fx, 0, cx, then 0, fy, cy, then 0, 0, 1";
        return Err(Error::new(format!("`{key}` is transposed, or is not a camera's matrix"), help));
    } else if x[1] != 0.0 {
        let help = "calibrate with the skew fixed at 0, or write 0 there if it is too small to matter";
        return Err(Error::new(format!("`{key}` has a skew of {}, which is not supported", x[1]), help));
    }
    Ok(Intrinsics { focal: [x[0], y[1]], center: [x[2], y[2]] })
}

/// From keys that each hold a part of the camera matrix.
fn intrinsics_in_parts(fields: &Fields) -> Result<Intrinsics, Error> {
    let needed = |names: Names| {
        fields.get(names)?.ok_or_else(|| {
            Error::new(format!("it has no camera matrix, and no `{}`", names[0]), "add `camera_matrix`, or that key")
        })
    };
    if fields.get(&["skew"])?.map(|skew| skew.array()).transpose()?.is_some_and(|skew| skew != [0.0]) {
        return Err(Error::new("it has a `skew`, which is not supported", "calibrate with the skew fixed at 0"));
    } else if let Some(center) = fields.get(PRINCIPAL_POINT)?.filter(|_| !fields.has(FX_FY_CX_CY[0])) {
        return Ok(Intrinsics { focal: needed(&["focal_length"])?.array()?, center: center.array()? });
    }
    let [fx, fy, cx, cy] = FX_FY_CX_CY.map(|names| needed(names)?.array().map(|[number]| number));
    Ok(Intrinsics { focal: [fx?, fy?], center: [cx?, cy?] })
}

fn intrinsics(fields: &Fields) -> Result<Intrinsics, Error> {
    let Some(field) = fields.get(CAMERA_MATRIX)? else { return intrinsics_in_parts(fields) };
    let numbers = field.numbers()?;
    match numbers[..] {
        [fx, fy, cx, cy] if field.is(&["intrinsics"]) => Ok(Intrinsics { focal: [fx, fy], center: [cx, cy] }),
        _ if numbers.len() == 9 => intrinsics_of(&field, left_square(&numbers, 3)),
        _ if field.is(&["intrinsics"]) => Err(field.wrong_length(numbers.len(), "4: fx, fy, cx, cy")),
        _ => Err(field.wrong_length(numbers.len(), 9)),
    }
}

/// ROS leaves a matrix that it does not know full of zeros.
fn if_set(field: Option<Field<'_>>) -> Result<Option<Field<'_>>, Error> {
    let numbers = field.as_ref().map(Field::numbers).transpose()?;
    Ok(field.filter(|_| numbers.iter().flatten().any(|&number| number != 0.0)))
}

fn ideal(fields: &Fields) -> Result<Option<Intrinsics>, Error> {
    let Some(field) = if_set(fields.get(PROJECTION)?)? else { return Ok(None) };
    let numbers = field.numbers()?;
    match numbers.len() {
        length @ (9 | 12) => intrinsics_of(&field, left_square(&numbers, length / 3)).map(Some),
        length => Err(field.wrong_length(length, 12)),
    }
}

/// Where the projection matrix puts the camera in its rectified pair.
pub(super) fn position(fields: &Fields) -> Result<Option<[f64; 2]>, Error> {
    Ok(match fields.get(PROJECTION)?.map(|field| field.numbers()).transpose()?.as_deref() {
        Some(&[fx, _, _, tx, _, fy, _, ty, _, _, _, _]) if fx * fy != 0.0 => Some([0.0 - tx / fx, 0.0 - ty / fy]),
        _ => None,
    })
}

fn rectification(fields: &Fields, warnings: &mut Vec<String>) -> Result<[[f64; 3]; 3], Error> {
    let field = match (fields.get(RECTIFICATION)?, fields.get(&["R"])?) {
        (None, Some(field)) if fields.get(PROJECTION)?.is_some() => Some(field),
        (None, Some(field)) if field.numbers().is_ok_and(|numbers| numbers != IDENTITY.as_flattened()) => {
            let cure = "name it `rectification_matrix` if it is one";
            warnings.push(format!(
                "`{}` is not applied, since without a `P` it may be the camera's pose; {cure}",
                field.key
            ));
            None
        }
        (field, _) => field,
    };
    if_set(field)?.map_or(Ok(IDENTITY), |field| Ok(left_square(&field.array::<9>()?, 3)))
}

fn sides(fields: &Fields) -> Result<Option<Size>, Error> {
    // Beside `fx`, as stella_vslam has them, `cols` and `rows` are not a matrix's.
    let is_in_parts = fields.has(FX_FY_CX_CY[0]) && !fields.has(WIDTH) && !fields.has(CAMERA_MATRIX);
    let [width, height]: [Names; 2] = if is_in_parts { [&["cols"], &["rows"]] } else { [WIDTH, HEIGHT] };
    match (fields.get(width)?, fields.get(height)?) {
        (Some(width), Some(height)) => Ok(Some(Size::new(width.pixels::<1>()?[0], height.pixels::<1>()?[0]))),
        (None, None) => Ok(None),
        (Some(side), None) | (None, Some(side)) => Err(Error::new(
            format!("it has `{}`, but not the picture's other side", side.key),
            "give both `image_width` and `image_height`",
        )),
    }
}

fn size(fields: &Fields) -> Result<Option<Size>, Error> {
    let resolution = fields.get(RESOLUTION)?.map(|field| match sides(&Fields::of(field.value))? {
        Some(size) => Ok(size),
        None => field.pixels().map(Size::from),
    });
    match (sides(fields)?, resolution.transpose()?) {
        (Some(one), Some(other)) if one != other => {
            Err(Error::new(format!("it states two sizes, {one} and {other}"), "remove the wrong one"))
        }
        (one, other) => one.or(other).map(Size::checked).transpose().map_err(Error::from),
    }
}

/// A ROS message's matrices are for the whole sensor, and its pictures for `roi`, divided by the binning.
fn windowed(camera: Camera, fields: &Fields) -> Result<Camera, Error> {
    let Some(whole) = camera.size() else { return Ok(camera) };
    let count = |fields: &Fields, name| fields.get(name)?.map_or(Ok(0), |field| field.pixels().map(|[count]| count));
    let binning = [count(fields, &["binning_x"])?.max(1), count(fields, &["binning_y"])?.max(1)];
    let mut region = Rect::new(0, 0, whole);
    // OpenCV programs save another `roi`, a list, of the corrected picture's valid pixels.
    if let Some(roi) = fields.get(&["roi"])?.map(|roi| Fields::of(roi.value))
        && roi.get(&["x_offset"])?.is_some()
        && let Some(size) = sides(&roi)?.filter(|size| size.area() > 0)
    {
        region = Rect::new(count(&roi, &["x_offset"])?, count(&roi, &["y_offset"])?, size);
    }
    if region == Rect::new(0, 0, whole) && binning == [1, 1] {
        return Ok(camera);
    }
    let binned = Size::new(region.size.width / binning[0], region.size.height / binning[1]);
    region.size = Size::new(binned.width * binning[0], binned.height * binning[1]);
    camera.viewing(region, binned).map_err(|error| Error::from(error).about("`roi` and the binning"))
}

pub(super) fn camera(fields: &Fields, warnings: &mut Vec<String>) -> Result<Calibrated, Error> {
    // First, since another model's `intrinsics` would only be called too long.
    let distortion = lens::distortion(fields, warnings)?;
    let (intrinsics, size) = (intrinsics(fields)?, size(fields)?);
    if size.is_none() {
        let cure = "add `image_width` and `image_height`";
        warnings.push(format!("it states no size, so it is taken to be for the pictures that it is given; {cure}"));
    }
    let (rotation, ideal) = (rectification(fields, warnings)?, ideal(fields)?.unwrap_or(intrinsics));
    let camera = Camera::new(size, intrinsics, distortion).and_then(|camera| camera.rectified_to(rotation, ideal));
    let camera = camera?.placed_at(position(fields)?.unwrap_or_default());
    Ok(Calibrated { camera: windowed(camera, fields)?, rotation })
}
