//! The cameras of a file, and the choice of one.

use std::path::Path;

use super::fields::{
    CAMERA_MATRIX, FISHEYE_FLAG, FX_FY_CX_CY, Field, Fields, LENS_MODEL, MAYBE_MODEL, PRINCIPAL_POINT, SHARED, plain,
};
use crate::Error;
use crate::error::suggest;

/// A camera's keys, with its name if the file gives it one.
pub(super) type Named<'a> = (String, Fields<'a>);

/// What OpenCV programs put after each key of a stereo pair, as in `M1` and `D1`.
const SUFFIXES: [[&str; 2]; 3] = [["1", "2"], ["left", "right"], ["l", "r"]];

fn is_camera(fields: &Fields) -> bool {
    // `k1` is a coefficient, not the first camera's matrix.
    fields.0.iter().any(|field| field.is(CAMERA_MATRIX) && (field.value.is_array() || field.value.is_object()))
}

fn with_shared<'a>(mut own: Fields<'a>, outer: &Fields<'a>) -> Fields<'a> {
    for names in SHARED {
        if !own.has(names) {
            own.0.extend(outer.0.iter().filter(|field| field.is(names)).cloned());
        }
    }
    if ![MAYBE_MODEL, LENS_MODEL, FISHEYE_FLAG].iter().any(|names| own.has(names)) {
        own.0.extend(outer.0.iter().filter(|field| field.is(MAYBE_MODEL) && field.value.is_string()).cloned());
    }
    own
}

fn suffixed<'a>(fields: &Fields<'a>, suffix: &str, is_second: bool) -> Named<'a> {
    let renamed = |field: &Field<'a>| {
        let name = match field.name.as_str() {
            "r" if is_second => "rotationfromprevious",
            "t" if is_second => "translationfromprevious",
            name => name.strip_suffix(suffix)?,
        };
        Some(Field { name: name.into(), ..field.clone() })
    };
    (suffix.into(), with_shared(Fields(fields.0.iter().filter_map(renamed).collect()), fields))
}

/// The mapping itself, a pair told apart by suffixes, or the mappings inside it such as Kalibr's `cam0`.
pub(super) fn cameras<'a>(fields: &Fields<'a>) -> Vec<Named<'a>> {
    if is_camera(fields) {
        return vec![(String::new(), fields.clone())];
    }
    let pair = |[first, second]: [&str; 2]| [suffixed(fields, first, false), suffixed(fields, second, true)];
    if let Some(pair) = SUFFIXES.into_iter().map(pair).find(|pair| pair.iter().all(|(_, fields)| is_camera(fields))) {
        return pair.into();
    }
    let inside = |field: &Field<'a>| {
        let (key, found) = (field.key, cameras(&with_shared(Fields::of(field.value), fields)));
        found
            .into_iter()
            .map(move |(name, fields)| (if name.is_empty() { key.into() } else { format!("{key}.{name}") }, fields))
    };
    let is_mapping = |field: &&Field| field.value.is_object() && !SHARED.iter().any(|names| field.is(names));
    let mut found: Vec<Named> = fields.0.iter().filter(is_mapping).flat_map(inside).collect();
    if found.is_empty() && (fields.has(FX_FY_CX_CY[0]) || fields.has(PRINCIPAL_POINT)) {
        found.push((String::new(), fields.clone()));
    }
    found
}

/// The index of the camera that is `wanted`, or of the only one.
pub(super) fn choose(cameras: &[Named], file: &Path, wanted: Option<&str>) -> Result<usize, Error> {
    let names = || cameras.iter().map(|(name, _)| name.as_str());
    match (cameras, wanted) {
        ([], _) => Err(Error::new(
            "it has no camera matrix",
            "give a calibration with a `camera_matrix`, a `K`, `intrinsics`, or `fx`, `fy`, `cx` and `cy`",
        )),
        ([_], None) => Ok(0),
        ([(name, _)], Some(wanted)) if name.is_empty() => {
            Err(Error::new("it holds one camera, which has no name", format!("remove `#{wanted}`")))
        }
        (_, Some(wanted)) => names()
            .position(|name| name == wanted)
            .or_else(|| names().position(|name| plain(name) == plain(wanted)))
            .ok_or_else(|| Error::new(format!("it has no camera {wanted:?}"), suggest(wanted, names()))),
        ([(first, _), ..], None) => Err(Error::new(
            format!("it holds {} cameras: {}", cameras.len(), names().collect::<Vec<_>>().join(", ")),
            format!("name one after a `#`, as in \"{}#{first}\"", file.file_name().unwrap_or_default().display()),
        )),
    }
}
