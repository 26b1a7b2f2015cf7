//! One camera's keys, found under any of their spellings.

use serde_json::{Map, Value};

use crate::Error;

/// The names that one quantity goes by, the usual one first. Case and punctuation do not count.
pub(super) type Names = &'static [&'static str];

pub(super) const CAMERA_MATRIX: Names =
    &["camera_matrix", "intrinsics", "intrinsic_matrix", "intrinsic", "K", "M", "mtx"];
pub(super) const COEFFICIENTS: Names = &[
    "distortion_coefficients",
    "distortion_coeffs",
    "dist_coeffs",
    "dist_coeff",
    "dist_coefs",
    "distortion",
    "dist",
    "D",
];
pub(super) const LENS_MODEL: Names = &["distortion_model", "distortion_type"];
pub(super) const CAMERA_MODEL: Names = &["camera_model"];
/// Keys that may name the model, or else something such as the product.
pub(super) const MAYBE_MODEL: Names = &["model", "model_type", "camera_type", "lens_model", "type"];
pub(super) const FISHEYE_FLAG: Names = &["fisheye_model", "fisheye"];
pub(super) const RECTIFICATION: Names = &["rectification_matrix"];
pub(super) const PROJECTION: Names = &["projection_matrix", "P"];
pub(super) const WIDTH: Names = &["image_width", "width"];
pub(super) const HEIGHT: Names = &["image_height", "height"];
pub(super) const RESOLUTION: Names = &["resolution", "image_size", "camera_resolution", "image_dimension"];
/// The camera matrix, where each of its numbers has a key.
pub(super) const FX_FY_CX_CY: [Names; 4] = [
    &["fx", "fu", "mu", "gamma1"],
    &["fy", "fv", "mv", "gamma2"],
    &["cx", "cu", "u0", "ppx"],
    &["cy", "cv", "v0", "ppy"],
];
pub(super) const PRINCIPAL_POINT: Names = &["principal_point"];

/// What a file of several cameras may state once for them all.
pub(super) const SHARED: [Names; 6] = [WIDTH, HEIGHT, RESOLUTION, LENS_MODEL, CAMERA_MODEL, FISHEYE_FLAG];
const OF_EACH: [Names; 4] = [CAMERA_MATRIX, COEFFICIENTS, RECTIFICATION, PROJECTION];

/// `name` without its case and punctuation.
pub(super) fn plain(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[derive(Clone)]
pub(super) struct Field<'a> {
    /// As the file spells it.
    pub(super) key: &'a str,
    /// What it is looked up by.
    pub(super) name: String,
    pub(super) value: &'a Value,
}

impl<'a> Field<'a> {
    pub(super) fn is(&self, names: Names) -> bool {
        names.iter().any(|name| plain(name) == self.name)
    }

    /// A number, a list, a list of rows, or a matrix's `data`. Files in use get `rows` and `cols` wrong.
    pub(super) fn numbers(&self) -> Result<Vec<f64>, Error> {
        let data = Fields::of(self.value).get(&["data"])?.map_or(self.value, |data| data.value);
        let items = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let checked = |item: &Value| {
            number(item).ok_or_else(|| {
                let shown: String = item.to_string().chars().take(40).collect();
                let help = "write finite numbers with a decimal point, as in [1.5, 0, 2e-3]";
                Error::new(format!("`{}` holds {shown}, which is not a number", self.key), help)
            })
        };
        items(data).iter().flat_map(items).map(checked).collect()
    }

    /// Whether it is a mapping that only gathers some of a camera's keys, as in `intrinsics: {fx: 50, fy: 50}`.
    fn is_group(&self) -> bool {
        let names = [CAMERA_MATRIX, COEFFICIENTS, &["projection_parameters", "distortion_parameters"]];
        let is_matrix = |keys: &Map<String, Value>| keys.keys().any(|key| plain(key) == "data");
        names.iter().any(|names| self.is(names)) && self.value.as_object().is_some_and(|keys| !is_matrix(keys))
    }

    /// The keys in it if it is a group, or else itself.
    fn ungrouped(self) -> Vec<Self> {
        if !self.is_group() {
            return vec![self];
        }
        let renamed = |field: Self| match field.name.as_str() {
            "type" | "model" if self.is(COEFFICIENTS) => Self { name: plain(LENS_MODEL[0]), ..field },
            "parameters" | "coefficients" | "coeffs" if self.is(COEFFICIENTS) => {
                Self { name: self.name.clone(), ..field }
            }
            _ => field,
        };
        Fields::of(self.value).0.into_iter().map(renamed).collect()
    }

    /// The count of numbers that `rows` and `cols` imply.
    pub(super) fn declared_length(&self) -> Option<f64> {
        Some(number(self.value.get("rows")?)? * number(self.value.get("cols")?)?)
    }

    pub(super) fn wrong_length(&self, length: usize, needed: impl std::fmt::Display) -> Error {
        Error::new(format!("`{}` has {length} numbers", self.key), format!("it needs {needed}"))
    }

    pub(super) fn array<const N: usize>(&self) -> Result<[f64; N], Error> {
        self.numbers()?.try_into().map_err(|numbers: Vec<f64>| self.wrong_length(numbers.len(), N))
    }

    pub(super) fn pixels<const N: usize>(&self) -> Result<[u32; N], Error> {
        let numbers = self.array::<N>()?;
        match numbers.iter().find(|&&number| f64::from(number as u32) != number) {
            Some(number) => Err(Error::new(format!("`{}` holds {number}", self.key), "give a whole number of pixels")),
            None => Ok(numbers.map(|number| number as u32)),
        }
    }
}

/// XML has only text, and people quote numbers.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number: &f64| number.is_finite())
}

#[derive(Clone)]
pub(super) struct Fields<'a>(pub(super) Vec<Field<'a>>);

impl<'a> Fields<'a> {
    /// The keys of `value` that have a value, if it is a mapping.
    pub(super) fn of(value: &'a Value) -> Self {
        let entries = value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null() && *value != "");
        Self(entries.map(|(key, value)| Field { key, name: plain(key), value }).flat_map(Field::ungrouped).collect())
    }

    pub(super) fn get(&self, names: Names) -> Result<Option<Field<'a>>, Error> {
        let mut found = self.0.iter().filter(|field| field.is(names));
        let Some(first) = found.next() else { return Ok(None) };
        let same_numbers = |other: &Field| matches!((first.numbers(), other.numbers()), (Ok(a), Ok(b)) if a == b);
        match found.find(|other| other.value != first.value && !same_numbers(other)) {
            Some(other) => Err(Error::new(
                format!("`{}` and `{}` name the same thing, but differ", first.key, other.key),
                "keep one of them",
            )),
            None => Ok(Some(first.clone())),
        }
    }

    pub(super) fn has(&self, names: Names) -> bool {
        self.0.iter().any(|field| field.is(names))
    }

    /// What the file calls this camera.
    pub(super) fn labels(&self) -> impl Iterator<Item = &'a str> {
        let named = self.0.iter().filter(|field| field.is(&["camera_name", "rostopic", "header"]));
        named.filter_map(|field| field.value.get("frame_id").unwrap_or(field.value).as_str())
    }

    /// Files have keys of their own, which are passed over. One that is nearly a missing key must not be.
    pub(super) fn check_spelling(&self) -> Result<(), Error> {
        const SHORTEST_COMPARED: usize = 10;
        let known = || OF_EACH.into_iter().chain(SHARED);
        for names in known().filter(|names| !self.has(names)) {
            for name in names.iter().filter(|name| name.len() >= SHORTEST_COMPARED) {
                let (wanted, mut unknown) =
                    (plain(name), self.0.iter().filter(|field| !known().any(|names| field.is(names))));
                if let Some(field) = unknown.find(|field| strsim::osa_distance(&field.name, &wanted) == 1) {
                    return Err(Error::new(format!("unknown key {:?}", field.key), format!("did you mean `{name}`?")));
                }
            }
        }
        Ok(())
    }
}
