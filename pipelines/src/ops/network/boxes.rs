use planeflow::FrameSpec;
use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arrays::{floats_of, slot_of};
use super::best::{Best, Candidate};
use super::heads::{BoxLayout, Head};
use super::{Labels, places};
use crate::ops::within;

/// The first columns of a list of boxes. The score and the class follow.
pub(super) const EDGES: [&str; 4] = ["x0", "y0", "x1", "y1"];

/// Lists a detector's boxes, best first, each with its edges `x0`, `y0`, `x1` and `y1` in the source's pixels, its
/// `score` and its `class`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct Boxes {
    /// How the model's outputs are laid out: "yolo" is YOLOv8's and YOLO11's way, and "detr-sigmoid" RT-DETR's.
    pub layout: BoxLayout,
    /// The score that a box must pass, from 0 to 1. 0.25 by default.
    #[serde(default = "usual_threshold")]
    #[schemars(extend("live" = true))]
    pub threshold: f32,
    /// The most boxes in a frame. The worse ones beyond are counted as overflow. 1000 by default.
    #[serde(default = "usual_capacity")]
    pub capacity: usize,
    /// The classes' names, or a text file with one on each line.
    #[serde(default)]
    pub labels: Labels,
    /// Which of a batch's inputs it is for, from 0.
    pub slot: Option<usize>,
}

fn usual_threshold() -> f32 {
    0.25
}

fn usual_capacity() -> usize {
    1000
}

impl Boxes {
    /// Decodes outputs of `layout`.
    pub fn new(layout: BoxLayout) -> Self {
        Self { layout, threshold: usual_threshold(), capacity: usual_capacity(), labels: Labels::default(), slot: None }
    }
}

impl Operation for Boxes {
    fn name(&self) -> &'static str {
        "boxes"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let arrays = floats_of(&inputs[0])?;
        let threshold = within("threshold", self.threshold, 0.0..=1.0)?;
        let (picture, parts) = slot_of(arrays, self.slot)?;
        let head = Head::new(self.layout, &parts, picture.size).ok_or_else(|| {
            let message = format!("this layout has {}, but its input is {arrays}", self.layout.shapes());
            StageError::new(message, "choose another `layout`, or name only those in `infer`'s `outputs`").at("layout")
        })?;
        let others = [("score", Column::F32), ("class", self.labels.column(head.classes())?)];
        let columns: Vec<_> = EDGES.map(|edge| (edge, Column::F32)).into_iter().chain(others).collect();
        let list = List::new("boxes", columns, self.capacity)?;
        let (picture, source) = (picture.clone(), FrameSpec::new(picture.format, picture.source_size()));
        let routine = Routine::new("boxes").undivided().with_scratch(Best::scratch_bytes(self.capacity)).on_cpu(
            #[inline(always)]
            move |tile| {
                let (input, mut best) = (tile.input(0), Best::new(tile.scratch()));
                head.find(input, threshold, &mut best);
                let (found, overflow) = best.finish();
                let mut boxes = ListWriter::new(tile);
                for &Candidate { score, index, class } in found {
                    let edges = head.edges(input, index as usize);
                    // A box that lies wholly in a letterbox's padding shows nothing.
                    if let Some(edges) = places::bounds(edges, picture.source_size(), |at| Some(picture.to_source(at)))
                    {
                        let [left, top, right, bottom] = edges.map(|edge| edge as f32);
                        boxes.push_cells(&[left, top, right, bottom, score, class as f32]);
                    }
                }
                boxes.add_overflow(overflow);
            },
        );
        lowering.routine(routine, &[&inputs[0]], list.spec(&source))
    }
}
