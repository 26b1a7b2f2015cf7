//! The `point-cloud` stage.

use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format, Tensor};
use planeflow::{FrameSpec, Intrinsics, Meaning};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{voxels, wrong_input};
use crate::ops::{Convert, within};

/// Turns depth, as `f32` metres or `gray16` millimetres, into a point for each pixel: x right, y down and z forward, in
/// metres, or NaN where it is unknown. With `inputs = [depth, picture]`, each has its colour as a fourth number, `0xRRGGBB`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct PointCloud {
    /// The nearest and the furthest z that are kept, in metres. By default all above 0.
    #[schemars(extend("live" = true))]
    pub range: Option<[f64; 2]>,
    /// Keeps one point for each cube of this side, from 0.001 to 100 metres: the mean of those in it. That part has no code for the PVA. By default all.
    pub voxel: Option<f64>,
    /// The focal length in pixels, for depth that carries no calibration.
    pub focal: Option<f64>,
    /// The principal point that goes with `focal`. By default the picture's middle.
    pub center: Option<[f64; 2]>,
}

impl PointCloud {
    fn intrinsics(&self, spec: &FrameSpec) -> Result<Intrinsics, StageError> {
        let middle = [spec.size.width, spec.size.height].map(|side| f64::from(side - 1) / 2.0);
        match (self.focal, &spec.camera) {
            (Some(focal), _) => {
                let center = self.center.unwrap_or(middle);
                center.iter().try_for_each(|&at| within("center", at, -1e6..=1e6).map(drop))?;
                Ok(Intrinsics { focal: [within("focal", focal, 1e-3..=1e9)?; 2], center })
            }
            _ if self.center.is_some() => Err(StageError::new("`center` goes with `focal`", "give both").at("center")),
            (_, Some(camera)) if camera.distortion() == planeflow::Distortion::NONE => Ok(camera.intrinsics()),
            (_, Some(_)) => Err(StageError::new(
                "by its calibration, its depth is seen through a lens that bends rays",
                "put an `undistort` stage before it, or give `focal` and `center` if it is corrected already",
            )
            .at("op")),
            (_, None) => Err(StageError::new(
                "its depth carries no calibration",
                "give the source a `calibration` or a `CameraInfo`, or set `focal`",
            )
            .at("focal")),
        }
    }

    fn limits(&self) -> Result<[f32; 2], StageError> {
        match self.range.unwrap_or([0.0, f64::INFINITY]) {
            [near, far] if 0.0 <= near && near < far => {
                Ok([near, far].map(|end| (end as f32).clamp(f32::MIN_POSITIVE, f32::MAX)))
            }
            range => {
                Err(StageError::new(format!("`range` is {range:?}"), "give 0 or more, the nearer first").at("range"))
            }
        }
    }
}

fn colors(picture: &Picture, depth: &FrameSpec, lowering: &mut Lowering) -> Result<Picture, StageError> {
    if picture.spec.size != depth.size {
        let message = format!("its depth is {}, and its picture {}", depth.size, picture.spec.size);
        return Err(StageError::new(message, "give it the picture that the depth was found for").at("inputs"));
    }
    Convert::new(Format::Rgb8).lower(std::slice::from_ref(picture), lowering)
}

impl Operation for PointCloud {
    fn name(&self) -> &'static str {
        "point-cloud"
    }

    fn most_inputs(&self) -> usize {
        2
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let depth @ Picture { spec, channels, .. } = &inputs[0];
        if ![Format::F32, Format::Gray16].contains(&spec.format) {
            return Err(wrong_input(depth, "f32 metres or gray16 millimetres", "put a `depth` stage before it"));
        } else if spec.camera.as_ref().is_some_and(|camera| camera.parallax().is_some()) {
            return Err(StageError::new("its input is disparities", "put a `depth` stage before it").at("op"));
        }
        let Intrinsics { focal, center } = self.intrinsics(spec)?;
        let slopes = |axis: usize, count: u32| -> Vec<f32> {
            (0..count).map(|at| ((f64::from(at) - center[axis]) / focal[axis]) as f32).collect()
        };
        let [near, far] = self.limits()?;
        let colors = inputs.get(1).map(|picture| colors(picture, spec, lowering)).transpose()?;
        let channels = lowering.formula(Element::F32, |f| {
            let stored = f.read(channels[0]).float();
            let z = if spec.format == Format::F32 { stored } else { stored / 1000.0 };
            let is_kept = z.ge(f.parameter(near, 0.0..=f32::MAX)) & z.le(f.parameter(far, 0.0..=f32::MAX));
            let x = z * f.per_column(&slopes(0, spec.size.width));
            let y = z * f.per_row(&slopes(1, spec.size.height));
            let color = colors.iter().map(|colors| {
                let [red, green, blue] = [0, 1, 2].map(|channel| f.read(colors.channels[channel]));
                is_kept.select(red * 65536 + green * 256 + blue, 0).float()
            });
            [x, y, z].map(|side| is_kept.select(side, f32::NAN)).into_iter().chain(color).collect()
        })?;
        let format = Tensor::new(Element::F32, channels.len(), false).map_or(spec.format, Format::Tensor);
        let mut spec = spec.with_format(format);
        spec.tags.meaning = Some(Meaning::Points);
        let points = Picture::new(spec.clone(), channels);
        let Some(side) = self.voxel else { return Ok(points) };
        spec.tags.meaning = Some(Meaning::Voxels);
        let routine = voxels::routine(&spec, within("voxel", side, 0.001..=100.0)? as f32);
        lowering.routine(routine, &[&points], spec)
    }
}
