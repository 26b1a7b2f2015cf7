//! Dense optical flow. From coarse to fine: patches are matched, blended into a field, and the field is refined.
//!
//! The arithmetic is in floats, in an order that each `.cuh` repeats.

mod blend;
mod enlarge;
mod level;
mod patches;
mod refine;
mod wheel;

use planeflow::primitive::{Axis, Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use planeflow::{FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use level::Level;
use patches::Start;
pub(super) use wheel::draw_flow;
pub use wheel::{color_of_move, picture_of_flow};

use super::catalog::{Entry, plain};
use super::tracking::brightness;
use super::within;

pub(super) const CATALOG: &[Entry] = &[plain::<Flow>("flow")];

/// A level's field has three samples for each pixel, and must fit a surface.
const MOST_COLUMNS: u32 = 4096;
/// How often the patches of a level try their neighbours' moves.
const SPREADS: usize = 2;
/// No level is made whose shorter side is under this.
const LEAST_SIDE: u32 = 10;

/// Finds where each pixel of the last frame of `gray8` or YUV has moved to in this one. It gives the tensor `flow`, of
/// `[height, width, 2]` in pixels, with x first. That is zero for the first frame. `colormap` draws it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[serde(default)]
#[non_exhaustive]
pub struct Flow {
    /// The flow is found in a picture that is this many times smaller, and then enlarged: 1, 2, 4 or 8. Each step is
    /// about four times as fast, and blurs the edges of things that move. 2 by default.
    pub shrink: u32,
    /// How strongly neighbours are taken to move alike. Raise it for noisy pictures. From 0.1 to 100, and 1 by default.
    #[schemars(extend("live" = true))]
    pub smoothness: f64,
}

impl Default for Flow {
    fn default() -> Self {
        Self { shrink: 2, smoothness: 1.0 }
    }
}

fn halved(picture: &Picture, lowering: &mut Lowering) -> Result<Picture, StageError> {
    let Size { width, height } = picture.spec.size;
    let axis = |side: u32| {
        let run = |at: u32| (2 * at, vec![1.0; (side - 2 * at).min(2) as usize]);
        Axis::weighted(side, (0..side.div_ceil(2)).map(run))
    };
    let channels = lowering.resample(&picture.channels[..1], axis(width)?, axis(height)?)?;
    let format = if picture.spec.format == Format::F32 { Format::F32 } else { Format::Gray8 };
    Ok(Picture::new(FrameSpec::new(format, Size::new(width.div_ceil(2), height.div_ceil(2))), channels))
}

impl Flow {
    /// In floats, from the finest.
    fn pyramid(&self, input: &Picture, lowering: &mut Lowering) -> Result<Vec<Picture>, StageError> {
        if ![1, 2, 4, 8].contains(&self.shrink) {
            return Err(StageError::new(format!("`shrink` cannot be {}", self.shrink), "use 1, 2, 4 or 8").at("shrink"));
        } else if input.spec.size.width > MOST_COLUMNS * self.shrink {
            let message =
                format!("it takes up to {MOST_COLUMNS} columns after `shrink`, but its input is {}", input.spec);
            return Err(StageError::new(message, "raise `shrink`").at("shrink"));
        }
        let bytes = (0..self.shrink.ilog2()).try_fold(brightness(input)?, |finer, _| halved(&finer, lowering))?;
        let floats = lowering.scale(bytes.channels[0], 1.0, 0.0, Element::F32)?;
        let mut levels =
            vec![lowering.store(&Picture::new(FrameSpec::new(Format::F32, bytes.spec.size), vec![floats]))?];
        while let Some(finer) = levels.last().filter(|it| it.spec.size.width.min(it.spec.size.height) >= 2 * LEAST_SIDE)
        {
            let coarser = halved(finer, lowering)?;
            levels.push(lowering.store(&coarser)?);
        }
        Ok(levels)
    }
}

impl Operation for Flow {
    fn name(&self) -> &'static str {
        "flow"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let smoothness = within("smoothness", self.smoothness, 0.1..=100.0)? as f32;
        let mut found: Option<(Level, Picture)> = None;
        for now in self.pyramid(&inputs[0], lowering)?.iter().rev() {
            let level = Level::of(now.spec.size);
            let last = lowering.recall(now)?;
            lowering.keep(&last, now)?;
            let start = found.as_ref().map_or(Start::Rest, |&(coarser, _)| Start::Coarser(coarser));
            let known: Vec<_> = [&last, now].into_iter().chain(found.as_ref().map(|(_, field)| field)).collect();
            let mut moves = lowering.routine(patches::routine(level, start), &known, level.patches_spec())?;
            for _ in 0..SPREADS {
                moves = lowering.routine(
                    patches::routine(level, Start::Neighbours),
                    &[&last, now, &moves],
                    level.patches_spec(),
                )?;
            }
            let rough = lowering.routine(blend::routine(level), &[&last, now, &moves], level.field_spec(3))?;
            let field = lowering.routine(refine::routine(level, smoothness), &[&last, &rough], level.field_spec(2))?;
            found = Some((level, field));
        }
        let (level, field) = found.expect("a pyramid has a level");
        enlarge::lower(level, &field, self.shrink, &inputs[0].spec, lowering)
    }
}
