//! How the runtime's types are spelt in a pipeline file.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use planeflow::primitive::{Border, StageError};
use planeflow::surface::{Format, Layout, Tiling};
use planeflow::{ColorMatrix, ColorRange, Policy, Size};
use schemars::JsonSchema;
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use crate::Error;

/// For `deserialize_with`: a value that is spelt as its `FromStr` reads it.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(text: D) -> Result<T, D::Error> {
    String::deserialize(text)?.parse().map_err(de::Error::custom)
}

pub(crate) fn some_parsed<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(
    text: D,
) -> Result<Option<T>, D::Error> {
    parsed(text).map(Some)
}

/// For `deserialize_with`: `[width, height]`, within the limits.
pub(crate) fn size<'de, D: Deserializer<'de>>(sides: D) -> Result<Size, D::Error> {
    Size::from(<[u32; 2]>::deserialize(sides)?).checked().map_err(de::Error::custom)
}

pub(crate) fn some_size<'de, D: Deserializer<'de>>(sides: D) -> Result<Option<Size>, D::Error> {
    size(sides).map(Some)
}

/// For `deserialize_with`: a list of numbers, or one number as a list of one.
pub(crate) fn numbers<'de, D: Deserializer<'de>, T: Deserialize<'de>>(value: D) -> Result<Vec<T>, D::Error> {
    struct Numbers<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Numbers<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a number, or a list of numbers")
        }

        fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
            T::deserialize(number.into_deserializer()).map(|number| vec![number])
        }

        fn visit_f64<E: de::Error>(self, number: f64) -> Result<Vec<T>, E> {
            T::deserialize(number.into_deserializer()).map(|number| vec![number])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(list))
        }
    }
    value.deserialize_any(Numbers(PhantomData))
}

/// What [`numbers`] reads, for the schema.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code)]
pub(crate) enum Numbers<T> {
    One(T),
    Each(Vec<T>),
}

/// For `deserialize_with`: `[across, down]`, or one number for both.
pub(crate) fn pair<'de, D: Deserializer<'de>, T: Deserialize<'de> + Copy>(value: D) -> Result<[T; 2], D::Error> {
    match numbers(value)?[..] {
        [both] => Ok([both; 2]),
        [across, down] => Ok([across, down]),
        ref other => Err(de::Error::invalid_length(other.len(), &"one number, or two")),
    }
}

pub(crate) fn some_pair<'de, D: Deserializer<'de>, T: Deserialize<'de> + Copy>(
    value: D,
) -> Result<Option<[T; 2]>, D::Error> {
    pair(value).map(Some)
}

/// What [`pair`] reads, for the schema.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code)]
pub(crate) enum Pair<T> {
    Both(T),
    Each([T; 2]),
}

/// `values` for each of `channels`, where a single one serves them all.
pub(crate) fn per_channel(key: &'static str, values: &[f64], channels: usize) -> Result<Vec<f64>, StageError> {
    match values {
        _ if !values.iter().all(|value| value.is_finite()) => {
            Err(StageError::new(format!("`{key}` is not finite"), "give ordinary numbers"))
        }
        &[value] => Ok(vec![value; channels]),
        _ if values.len() == channels => Ok(values.to_vec()),
        _ => {
            let message = format!("`{key}` has {} values, but the picture has {channels} channel(s)", values.len());
            Err(StageError::new(message, "give one number, or one for each channel"))
        }
    }
    .map_err(|error| error.at(key))
}

#[derive(Deserialize, JsonSchema)]
#[serde(remote = "Border", rename_all = "kebab-case")]
pub(crate) enum BorderKey {
    Replicate,
    Mirror,
    Zero,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PolicyKey {
    Block,
    KeepLatest,
    DropNewest,
}

impl From<PolicyKey> for Policy {
    fn from(key: PolicyKey) -> Self {
        match key {
            PolicyKey::Block => Self::Block,
            PolicyKey::KeepLatest => Self::KeepLatest,
            PolicyKey::DropNewest => Self::DropNewest,
        }
    }
}

/// The value of a key that ends in `_ms`.
pub(crate) fn milliseconds(key: &'static str, value: f64) -> Result<Duration, Error> {
    let time = (value > 0.0 && value <= 86_400e3).then(|| Duration::from_secs_f64(value / 1e3));
    time.ok_or_else(|| {
        Error::new(format!("`{key}` cannot be {value}"), "give milliseconds above 0, up to a day's").at_key(key)
    })
}

/// The value of a key that is a size, such as "64MiB".
pub(crate) fn bytes(key: &'static str, text: &str) -> Result<u64, Error> {
    parse_size::parse_size(text).map_err(|_| {
        Error::new(format!("{text:?} is not a number of bytes"), "write it as \"64MiB\" or \"1.5GB\"").at_key(key)
    })
}

/// OpenCV's default.
pub(crate) fn mirror() -> Border {
    Border::Mirror
}

/// What OpenCV's rank filters amount to by default.
pub(crate) fn replicate() -> Border {
    Border::Replicate
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ColorKey {
    Bt601,
    Bt709,
    Bt2020,
}

impl From<ColorKey> for ColorMatrix {
    fn from(key: ColorKey) -> Self {
        match key {
            ColorKey::Bt601 => Self::Bt601,
            ColorKey::Bt709 => Self::Bt709,
            ColorKey::Bt2020 => Self::Bt2020,
        }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RangeKey {
    Limited,
    Full,
}

impl From<RangeKey> for ColorRange {
    fn from(key: RangeKey) -> Self {
        match key {
            RangeKey::Limited => Self::Limited,
            RangeKey::Full => Self::Full,
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TilingKey {
    #[default]
    PitchLinear,
    BlockLinear,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum GobKey {
    Tegra,
    Turing,
}

impl TilingKey {
    pub(crate) fn with(self, block_height: Option<u32>, gob: Option<GobKey>) -> Result<Tiling, Error> {
        match (self, block_height) {
            (Self::PitchLinear, None) if gob.is_some() => {
                let help = "remove it, or ask for \"block-linear\"";
                return Err(Error::new("`gob` is set, but the layout is pitch-linear", help).at_key("gob"));
            }
            (Self::BlockLinear, Some(gobs)) if matches!(gob, Some(GobKey::Turing)) => {
                Ok(Tiling::TuringBlockLinear { gobs })
            }
            (Self::PitchLinear, None) => Ok(Tiling::PitchLinear),
            (Self::BlockLinear, Some(gobs)) => Ok(Tiling::BlockLinear { gobs }),
            (Self::PitchLinear, Some(_)) => Err(Error::new(
                "`block_height` is set, but the layout is pitch-linear",
                "remove it, or ask for \"block-linear\"",
            )),
            (Self::BlockLinear, None) => {
                Err(Error::new("a block-linear layout needs `block_height`", "set it to 1, 2, 4, 8, 16 or 32 GOBs"))
            }
        }
        .map_err(|error| error.at_key("block_height"))
    }
}

/// A layout with no pitch, one pitch, or one for each plane.
pub(crate) fn layout(format: Format, size: Size, tiling: Tiling, pitch: &[usize]) -> Result<Layout, StageError> {
    let blame = |key| {
        move |error| {
            let error = Error::from(error);
            StageError::new(error.message(), error.help().map_or_else(|| format!("correct `{key}`"), String::from))
                .at(key)
        }
    };
    let layout = Layout::new(format, size, tiling).map_err(blame(if size.checked().is_ok() {
        "block_height"
    } else {
        "size"
    }))?;
    match *pitch {
        [] => Ok(layout),
        [pitch] => layout.with_pitch(pitch),
        _ => layout.with_pitches(pitch),
    }
    .map_err(blame("pitch"))
}

/// `value`, as a pipeline file would have it. It is empty for null, which no file can have.
pub(crate) fn toml_text(value: &serde_json::Value) -> String {
    toml::Value::try_from(value).map(|value| value.to_string()).unwrap_or_default()
}
