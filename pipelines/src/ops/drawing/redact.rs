use planeflow::payload::List;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use super::paint::{means, paint};
use super::pen::{Pen, View, color_in};
use super::shape::{BLUR, FILL, MOST_CELLS, Shapes};
use crate::ops::items::{boxes_in, check_source, edges, overflow};
use crate::ops::objects::ALL;
use crate::ops::{within, wrong_format};

/// What takes the place of a box's pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Redaction {
    /// The mean colours of a few cells, with slopes between them.
    #[default]
    Blur,
    /// Black.
    Blank,
}

/// Hides the boxes of a list in a picture of bytes, which keeps its format. Its `inputs` are the picture and the list.
/// Given `track-objects`, it also hides what that is not yet sure of, or has lost sight of. Where the list overflows, it
/// hides the whole picture.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Redact {
    /// A blur by default.
    pub method: Redaction,
    /// A blur's cells each way, from 1 to 8, whatever the box's size. 4 by default.
    #[schemars(extend("live" = true))]
    pub cells: u32,
    /// How far each side of a box is moved out first, as a share of the box's size. 0 by default.
    #[schemars(extend("live" = true))]
    pub margin: f32,
}

impl Default for Redact {
    fn default() -> Self {
        Self { method: Redaction::Blur, cells: 4, margin: 0.0 }
    }
}

impl Operation for Redact {
    fn name(&self) -> &'static str {
        "redact"
    }

    fn inputs(&self) -> usize {
        2
    }

    fn takes_content(&self, input: usize) -> bool {
        input == 1
    }

    fn prefers_output(&self, input: usize) -> Option<&'static str> {
        (input == 1).then_some(ALL)
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let boxes: List = boxes_in(&inputs[1])?.clone();
        let [picture, list] = [0, 1].map(|index| inputs[index].spec.clone());
        if picture.format.element() != Element::U8 || matches!(picture.format, Format::Bayer(_)) {
            return Err(wrong_format(&inputs[0], "8-bit grey, RGB or YUV", Format::Rgb8));
        }
        check_source(&picture, &list)?;
        let cells = within("cells", self.cells as i32, 1..=MOST_CELLS as i32)?;
        let margin = within("margin", self.margin, 0.0..=10.0)?;
        let kind = if self.method == Redaction::Blur { BLUR } else { FILL };
        let black = color_in(&picture, [0; 3]);
        let capacity = boxes.capacity();
        let spec = Shapes::spec(&picture, capacity);
        let size = [picture.size.width, picture.size.height].map(|side| side as i32);
        // A sample of chroma that a box touches is hidden with all its pixels.
        let steps = picture.format.components().last().map_or([1; 2], |part| part.shared_by).map(f64::from);
        let routine = Routine::new("shapes").undivided().on_cpu(move |tile| {
            let input = tile.input(0);
            let mut pen = Pen::new(tile, &picture, 1, black);
            let mut hide = |edges: [i32; 4]| {
                let [across, down] =
                    [0, 1].map(|axis| (cells << 16) / (edges[axis + 2].min(size[axis]) - edges[axis]).max(1));
                pen.add(kind, edges, black, cells, [across, down, 0, 0]);
            };
            if overflow(input) > 0 {
                return hide([0, 0, size[0], size[1]]);
            }
            for [left, top, right, bottom] in boxes.items_of(input).map(|item| edges(item.cells())) {
                let [across, down] = [right - left, bottom - top].map(|side| side * margin);
                let around = View { list: &list, picture: &picture }.around([
                    left - across,
                    top - down,
                    right + across,
                    bottom + down,
                ]);
                let Some(around) = around else { continue };
                hide(std::array::from_fn(|at| {
                    let cells = around[at] / steps[at % 2];
                    (if at < 2 { (cells + 1e-6).floor() } else { (cells - 1e-6).ceil() } * steps[at % 2]) as i32
                }));
            }
        });
        let shapes = lowering.routine(routine, &[&inputs[1]], spec)?;
        let picture = lowering.store(&inputs[0])?;
        let means = (kind == BLUR).then(|| means(&picture, &shapes, capacity, lowering)).transpose()?;
        paint(&picture, &shapes, means.as_ref(), lowering)
    }
}
