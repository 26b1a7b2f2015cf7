//! The `stitch` stage.

use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use super::bilinear::RUN;
use super::layers::{Layers, MOST_CAMERAS};
use super::moving::as_new_source;
use super::surround::{Mounted, sine_and_cosine};
use crate::keys;
use crate::ops::{within, wrong_format};

const MOST_PIXELS: u64 = 1 << 25;

/// Blends up to four calibrated cameras of 8-bit grey or RGB into a panorama, or with `ground` into a view from above, in
/// one pass. A pixel mixes the two cameras that see it furthest from their edges, and is black if none does.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Stitch {
    /// For each input: x forward, y left and z up in metres, then yaw to the left, pitch downward and roll in degrees.
    pub poses: Vec<[f64; 6]>,
    /// The output's width and height.
    #[serde(deserialize_with = "keys::size")]
    #[schemars(with = "[u32; 2]")]
    pub size: Size,
    /// The degrees that a panorama spans across and down, with forward in its middle. By default 360, and square pixels.
    pub field: Option<[f64; 2]>,
    /// The metres of the ground, where z is 0, that a view from above spans across and down. Forward is up.
    pub ground: Option<[f64; 2]>,
}

impl Stitch {
    /// A whole panorama of `size`.
    pub fn new(poses: Vec<[f64; 6]>, size: Size) -> Self {
        Self { poses, size, field: None, ground: None }
    }

    /// How far the picture spans.
    fn span(&self) -> Result<[f64; 2], StageError> {
        let whole = [360.0, (360.0 * f64::from(self.size.height) / f64::from(self.size.width)).min(180.0)];
        match (self.field, self.ground) {
            (Some(_), Some(_)) => {
                Err(StageError::new("both `field` and `ground` are given", "keep one of them").at("ground"))
            }
            (_, Some([across, down])) => {
                Ok([within("ground", across, 1e-3..=1e4)?, within("ground", down, 1e-3..=1e4)?])
            }
            (field, None) => {
                let [across, down] = field.unwrap_or(whole);
                Ok([within("field", across, 1e-3..=360.0)?, within("field", down, 1e-3..=180.0)?])
            }
        }
    }

    /// Where each pixel looks, row by row: a direction, or a point of the ground.
    fn targets(&self, span: [f64; 2]) -> impl Iterator<Item = Vec<[f64; 3]>> {
        let offsets = |count: u32, span: f64| -> Vec<_> {
            let offset = |at: u32| (0.5 - (f64::from(at) + 0.5) / f64::from(count)) * span;
            (0..count).map(offset).map(|offset| (offset, sine_and_cosine(offset))).collect()
        };
        let columns = offsets(self.size.width, span[0]);
        offsets(self.size.height, span[1]).into_iter().map(move |(up, (rise, level))| {
            let target = |&(left, (sine, cosine)): &(f64, (f64, f64))| match self.ground {
                Some(_) => [up, left, 0.0],
                None => [level * cosine, level * sine, rise],
            };
            columns.iter().map(target).collect()
        })
    }
}

impl Operation for Stitch {
    fn name(&self) -> &'static str {
        "stitch"
    }

    fn most_inputs(&self) -> usize {
        MOST_CAMERAS
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let format = inputs[0].spec.format;
        if self.poses.len() != inputs.len() || !self.poses.as_flattened().iter().all(|value| value.is_finite()) {
            let help = format!("give six finite numbers for each of its {} input(s)", inputs.len());
            return Err(StageError::new("`poses` does not fit its inputs", help).at("poses"));
        } else if !(1..=MOST_PIXELS).contains(&self.size.area()) {
            return Err(
                StageError::new(format!("it cannot make {}", self.size), "keep it within 32 megapixels").at("size")
            );
        }
        let mut cameras = Vec::new();
        for (input @ Picture { spec, .. }, &pose) in inputs.iter().zip(&self.poses) {
            if spec.format != format || format.element() != Element::U8 || !(format.is_gray() || format.is_rgb()) {
                return Err(wrong_format(input, "8-bit grey or RGB, all of one format", Format::Rgb8));
            }
            if spec.size.width.min(spec.size.height) < 2 {
                return Err(
                    StageError::new(format!("it cannot read {spec}"), "give it at least 2 by 2 pixels").at("inputs")
                );
            }
            let missing =
                || StageError::new("one of its inputs has no camera", "give each source a `calibration`").at("inputs");
            cameras.push(Mounted::new(spec.camera.as_ref().ok_or_else(missing)?, spec.size, pose));
        }
        let mut layers = Layers::new(inputs.iter().map(|input| input.spec.size).collect(), self.size);
        for row in self.targets(self.span()?) {
            let sights = |&target: &[f64; 3]| {
                std::array::from_fn(|index| cameras.get(index)?.sight(target, self.ground.is_some()))
            };
            row.chunks(RUN).for_each(|run| layers.push(run.iter().map(sights)));
        }
        let routine = layers.routine(format.components().count());
        lowering.routine(routine, &inputs.iter().collect::<Vec<_>>(), as_new_source(&inputs[0].spec, self.size))
    }
}
