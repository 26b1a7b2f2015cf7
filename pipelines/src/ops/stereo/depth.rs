use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use planeflow::{Camera, Meaning};
use schemars::JsonSchema;
use serde::Deserialize;

use super::wrong_input;

/// How depths are stored. ROS's REP 118 knows both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum DepthUnit {
    /// `f32`, with NaN for unknown.
    #[default]
    #[serde(rename = "m")]
    Metres,
    /// `gray16`, with 0 for unknown or too far.
    #[serde(rename = "mm")]
    Millimetres,
}

/// Turns disparities into `f32` metres along the camera's axis: `focal * baseline / (disparity + offset)`. A pixel that is
/// unknown, or at or past infinity, is NaN.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Depth {
    /// The focal length, in the pixels that were matched. By default from the pair's calibration.
    pub focal: Option<f64>,
    /// The metres between the cameras. By default from the pair's calibration.
    pub baseline: Option<f64>,
    /// The right principal point's x less the left's: Middlebury's `doffs`. By default from the calibration, or else 0.
    pub offset: Option<f64>,
    /// "mm" gives `gray16` millimetres, with 0 for a pixel that is unknown or past 65.535 m. "m" by default.
    #[serde(default)]
    pub unit: DepthUnit,
}

impl Depth {
    /// For a pair whose pictures carry no calibration. [`Depth::default`] is for one whose pictures do.
    pub fn new(focal: f64, baseline: f64) -> Self {
        Self { focal: Some(focal), baseline: Some(baseline), ..Self::default() }
    }
}

fn length(key: &'static str, value: Option<f64>) -> Result<f64, StageError> {
    let (message, help) = match value {
        Some(value) if value > 0.0 && (value as f32).is_normal() => return Ok(value),
        Some(value) => (format!("`{key}` is {value}"), "give a finite number above 0".into()),
        None => (
            format!("no calibration gives it a `{key}`"),
            format!("set `{key}`, or match pictures that come from `stereo-rectify`"),
        ),
    };
    Err(StageError::new(message, help).at(key))
}

impl Operation for Depth {
    fn name(&self) -> &'static str {
        "depth"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let input @ Picture { spec, channels, .. } = &inputs[0];
        if spec.format != Format::F32 {
            return Err(wrong_input(input, "f32 disparities", "put a `disparity` stage before it"));
        }
        let known = spec.camera.as_ref().and_then(Camera::parallax);
        let focal = length("focal", self.focal.or(known.map(|known| known.focal)))?;
        let baseline = length("baseline", self.baseline.or(known.and_then(|known| known.baseline)))?;
        let offset = self.offset.or(known.map(|known| known.offset)).unwrap_or(0.0) as f32;
        if !offset.is_finite() {
            return Err(StageError::new(format!("`offset` is {offset}"), "give a finite number").at("offset"));
        }
        let channels = lowering.formula(Element::F32, |f| {
            let disparity = f.read(channels[0]) + offset;
            let depth = f.constant((focal * baseline) as f32) / disparity;
            vec![(disparity.gt(0.0) & disparity.le(f32::MAX)).select(depth, f32::NAN)]
        })?;
        let mut spec = spec.clone();
        spec.camera = spec.camera.map(|camera| camera.with_parallax(None));
        spec.tags.meaning = Some(Meaning::Depth);
        let metres = Picture::new(spec, channels);
        if self.unit == DepthUnit::Metres { Ok(metres) } else { Millimetres.lower(&[metres], lowering) }
    }
}

/// From `f32` metres.
pub(crate) struct Millimetres;

impl Operation for Millimetres {
    fn name(&self) -> &'static str {
        "millimetres"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let channels = lowering.formula(Element::U16, |f| {
            let depth = f.read(inputs[0].channels[0]) * 1000.0;
            vec![depth.lt(65535.5).select(depth.round(0, 65535), 0)]
        })?;
        let mut spec = inputs[0].spec.with_format(Format::Gray16);
        spec.tags.meaning = Some(Meaning::Depth);
        Ok(Picture::new(spec, channels))
    }
}
