//! The distortion model and its coefficients.

use planeflow::Distortion;
use serde_json::Value;

use super::fields::{CAMERA_MODEL, COEFFICIENTS, FISHEYE_FLAG, Field, Fields, LENS_MODEL, MAYBE_MODEL, Names, plain};
use crate::Error;

#[derive(Clone, Copy, PartialEq)]
enum Model {
    Perfect,
    RadialTangential,
    Fisheye,
}

impl Model {
    /// The model that a key states. `pinhole` alone leaves it open.
    fn named(field: &Field) -> Result<Option<Self>, Error> {
        let name = field.value.as_str().map_or_else(|| field.value.to_string(), String::from);
        // Kalibr's command line joins the two models, as in `pinhole-equi`.
        match plain(&name).trim_start_matches("pinhole") {
            "" | "perspective" => Ok(None),
            "none" | "rectified" => Ok(Some(Self::Perfect)),
            "plumbbob" | "rational" | "rationalpolynomial" | "radtan" | "radtan8" | "radialtangential"
            | "radialtangential8" | "brownconrady" | "opencv" | "fullopencv" => Ok(Some(Self::RadialTangential)),
            "fisheye" | "opencvfisheye" | "equidistant" | "equi" | "kannalabrandt" | "kannalabrandt4"
            | "kannalabrandt8" | "kb4" => Ok(Some(Self::Fisheye)),
            _ => Err(Error::new(
                format!("the `{}` {name:?} is not supported", field.key),
                "calibrate a `pinhole` camera with `plumb_bob`, `rational_polynomial`, `radtan` or `equidistant`",
            )),
        }
    }

    /// As `named`, for a key whose value may be no model's name at all.
    fn hinted(field: &Field) -> Result<Option<Self>, Error> {
        const OTHER_NAMES: [&str; 8] = ["ds", "mei", "ucm", "eucm", "fov", "atan", "ftheta", "unified"];
        const PARTS_OF_OTHERS: [&str; 9] =
            ["omni", "sphere", "fisheye", "division", "equirect", "scaramuzza", "cylindrical", "brown", "kannala"];
        let name = plain(field.value.as_str().unwrap_or_default());
        let is_model = OTHER_NAMES.contains(&name.trim_start_matches("pinhole"))
            || PARTS_OF_OTHERS.iter().any(|part| name.contains(part));
        Self::named(field).or_else(|error| if is_model { Err(error) } else { Ok(None) })
    }

    fn flagged(field: &Field) -> Result<Self, Error> {
        let is_fisheye = match field.value {
            Value::Bool(is_set) => *is_set,
            _ => field.array()? != [0.0],
        };
        Ok(if is_fisheye { Self::Fisheye } else { Self::RadialTangential })
    }

    fn stated(fields: &Fields) -> Result<Option<Self>, Error> {
        let mut claims = Vec::new();
        for field in [fields.get(CAMERA_MODEL)?, fields.get(LENS_MODEL)?].into_iter().flatten() {
            claims.extend(Self::named(&field)?.map(|model| (model, field.key)));
        }
        for field in fields.0.iter().filter(|field| field.is(MAYBE_MODEL)) {
            claims.extend(Self::hinted(field)?.map(|model| (model, field.key)));
        }
        // Beside VINS's `model_type`, the flag asks for a mask.
        if let Some(flag) = fields.get(FISHEYE_FLAG)?.filter(|_| !fields.has(&["model_type"])) {
            claims.push((Self::flagged(&flag)?, flag.key));
        }
        match claims.windows(2).find(|pair| pair[0].0 != pair[1].0) {
            Some([(_, one), (_, other)]) => {
                Err(Error::new(format!("`{one}` and `{other}` state different models"), "remove the wrong one"))
            }
            _ => Ok(claims.first().map(|&(model, _)| model)),
        }
    }
}

/// Coefficients that each have a key, in OpenCV's order.
fn named_coefficients(fields: &Fields, model: Option<Model>) -> Result<Vec<f64>, Error> {
    const ALL: [Names; 14] = [
        &["k1"],
        &["k2"],
        &["p1"],
        &["p2"],
        &["k3"],
        &["k4"],
        &["k5"],
        &["k6"],
        &["s1"],
        &["s2"],
        &["s3"],
        &["s4"],
        &["tau_x"],
        &["tau_y"],
    ];
    let mut given = [0.0; 14];
    for (number, names) in given.iter_mut().zip(ALL) {
        [*number] = fields.get(names)?.map_or(Ok([0.0]), |field| field.array())?;
    }
    let [k1, k2, p1, p2, k3, k4, k5, ref rest @ ..] = given;
    let is_like_fisheye = !fields.has(&["p1"]) && !fields.has(&["k6"]) && fields.has(&["k4"]);
    // VINS counts from the coefficient of the angle itself, which is 1.
    let radial = if fields.has(&["k1"]) { [k1, k2, k3, k4, k5] } else { [k2, k3, k4, k5, 0.0] };
    Ok(match model {
        Some(Model::Fisheye) => [&radial[..], &[p1, p2], rest].concat(),
        // Four and no model, which are refused as such.
        None if is_like_fisheye => radial[..4].into(),
        _ => given.into(),
    })
}

fn coefficients(fields: &Fields, model: Option<Model>, warnings: &mut Vec<String>) -> Result<Vec<f64>, Error> {
    let Some(field) = fields.get(COEFFICIENTS)? else {
        if fields.has(&["k1", "k2"]) {
            return named_coefficients(fields, model);
        }
        let may_hold_them = |field: &&Field| {
            !field.is(LENS_MODEL)
                && (field.is(&["kc", "d0", "radial"]) || ["dist", "coef"].iter().any(|part| field.name.contains(part)))
        };
        if let Some(field) = fields.0.iter().find(may_hold_them) {
            let help = "list them as `distortion_coefficients`, in OpenCV's order, or give `[]` for a perfect lens";
            return Err(Error::new(format!("`{}` may hold distortion coefficients, but is not read", field.key), help));
        } else if model != Some(Model::Perfect) {
            warnings.push("it has no `distortion_coefficients`, so they are taken to be zero".into());
        }
        return Ok(Vec::new());
    };
    let given = field.numbers()?;
    if let Some(declared) = field.declared_length().filter(|&declared| declared != given.len() as f64) {
        let (key, count) = (field.key, given.len());
        warnings
            .push(format!("`{key}` has {count} numbers, all of which are used, but `rows` and `cols` say {declared}"));
    }
    Ok(given)
}

fn padded<const N: usize>(given: &[f64]) -> [f64; N] {
    std::array::from_fn(|index| given.get(index).copied().unwrap_or(0.0))
}

pub(super) fn distortion(fields: &Fields, warnings: &mut Vec<String>) -> Result<Distortion, Error> {
    let model = Model::stated(fields)?;
    let given = coefficients(fields, model, warnings)?;
    // Zeros at the end change nothing. The rest are all used, since drivers call 8 and 14 of them `plumb_bob`.
    let used = given.iter().rposition(|&coefficient| coefficient != 0.0).map_or(0, |last| last + 1);
    let too_many = |limit: &str| {
        let message = format!("it has {} distortion coefficients, but {limit}", given.len());
        Err(Error::new(message, "correct `distortion_model`, or the list"))
    };
    match (model, used) {
        (None, 1..) if given.len() == 4 => Err(Error::new(
            "it names no model, and its 4 coefficients could be a fisheye's k1 to k4, or k1, k2, p1, p2",
            "add a `distortion_model` of `fisheye` or `plumb_bob`",
        )),
        (Some(Model::Perfect), 1..) => too_many("the model `none` has none"),
        (Some(Model::Fisheye), ..=4) => Ok(Distortion::Fisheye(padded(&given))),
        (Some(Model::Fisheye), _) => too_many("a fisheye has 4"),
        (_, ..=8) => Ok(Distortion::RadialTangential(padded(&given))),
        (_, ..=14) => Ok(Distortion::PrismAndTilt(padded(&given))),
        _ => too_many("the radial-tangential model has at most 14"),
    }
}
