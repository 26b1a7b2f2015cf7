//! The `boxes` stage.

mod families;
mod head;
mod items;
mod layout;

use families::Reader;
use head::{Extra, Form, Head, Scoring};
use items::Items;
pub(super) use items::PLAIN_CELLS;
pub use layout::{BoxLayout, CornerOrder, Task};
use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine};
use planeflow::{EngineKind, FrameSpec, Geometry};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Labels;
use super::arrays::{Outputs, floats};
use super::best::{Best, Candidate};
use super::labels::stated_names;
use crate::ops::items::box_columns;
use crate::ops::within;

/// COCO's person.
const USUAL_KEYPOINTS: [usize; 2] = [17, 3];
const SOURCES: [&str; 5] = [
    Geometry::CUDA_SOURCE,
    include_str!("../scores.cuh"),
    include_str!("../places.cuh"),
    include_str!("head.cuh"),
    include_str!("items.cuh"),
];

/// Lists a detector's boxes, best first, each with its edges `x0`, `y0`, `x1` and `y1` in the source's pixels, its
/// `score` and its `class`. A model that gives more adds a `mask`, `keypoints`, or the `corners` of a turned box.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Boxes {
    /// How the model's outputs are laid out. By default as its file states, or the one way that suits them.
    pub layout: BoxLayout,
    /// The score that a box must pass, from 0 to 1. 0.25 by default.
    #[schemars(extend("live" = true))]
    pub threshold: f32,
    /// The most boxes in a frame. The worse ones beyond are counted as overflow. 1000 by default.
    pub capacity: usize,
    /// The classes' names, or a file of them. By default those that the model states.
    pub labels: Labels,
    /// Which of a batch's pictures it is for, from 0.
    pub slot: Option<usize>,
    /// What a YOLO gives beside boxes. By default as its file states, or "segment" if it gives maps, or else "detect".
    pub task: Option<Task>,
    /// A pose's points, and the numbers of each, which are 2 or 3. By default as the file states, or `[17, 3]`.
    pub keypoints: Option<[usize; 2]>,
    /// A mask has this many rows and columns over its box, from 8 to 256. 64 by default.
    pub mask_size: usize,
    /// For "ssd", the order of a corner's numbers. By default "yx" for TensorFlow's models, and else "xy".
    pub corner_order: Option<CornerOrder>,
}

impl Default for Boxes {
    fn default() -> Self {
        Self::new(BoxLayout::Auto)
    }
}

impl Boxes {
    /// Decodes outputs of `layout`.
    pub fn new(layout: BoxLayout) -> Self {
        Self {
            layout,
            threshold: 0.25,
            capacity: 1000,
            labels: Labels::default(),
            slot: None,
            task: None,
            keypoints: None,
            mask_size: 64,
            corner_order: None,
        }
    }

    fn task(&self, outputs: &Outputs) -> Result<Task, StageError> {
        let file = outputs.file();
        let note = file.and_then(|file| file.note("task"));
        let stated: Option<Task> = file.and_then(|file| file.stated("task"));
        let (help, key) = match (note, self.task) {
            (Some("classify"), _) => ("use `top-k` in place of `boxes`", "op"),
            (Some("semantic"), _) => ("use `segments` in place of `boxes`", "op"),
            (_, Some(task)) if stated.is_some_and(|stated| stated != task) => ("remove `task`", "task"),
            _ => {
                let shown = Reader::prototypes(outputs).map(|_| Task::Segment);
                return Ok(self.task.or(stated).or(shown).unwrap_or(Task::Detect));
            }
        };
        Err(StageError::new(format!("the model's file says that its task is {:?}", note.unwrap_or_default()), help)
            .at(key))
    }

    fn head(&self, outputs: &Outputs) -> Result<Head, StageError> {
        let stated = outputs.file().and_then(|file| file.stated("kpt_shape"));
        let keypoints = self.keypoints.or(stated).unwrap_or(USUAL_KEYPOINTS);
        within("keypoints", keypoints[0], 1..=1000)?;
        within("keypoints", keypoints[1], 2..=3)?;
        let classes = stated_names(outputs.file()).map(|names| names.len());
        let reader = Reader { outputs, task: self.task(outputs)?, keypoints, classes, order: self.corner_order };
        let head = layout::choose(self.layout, &reader)?;
        let source = outputs.picture.source_size();
        // A head that has a box for every place has some beyond any corner. One that lists what it found may not.
        let is_dense = head.scoring != Scoring::Given && head.size[0].max(head.size[1]) >= 32.0;
        Ok(Head {
            source_size: [source.width, source.height].map(f64::from),
            mask_side: within("mask_size", self.mask_size, 8..=256)? as u32,
            threshold: within("threshold", self.threshold, 0.0..=1.0)?,
            large: match () {
                () if head.form == Form::Cells => 16.0,
                () if is_dense => 8.0,
                () => 2.0,
            },
            ..head
        })
    }
}

fn extra_column(head: &Head) -> Option<(&'static str, Column)> {
    match head.extra {
        Extra::None => None,
        Extra::Keypoints => Some(("keypoints", Column::Points { count: head.extra_shape[0] as usize, numbers: 3 })),
        Extra::Angle => Some(("corners", Column::Points { count: 4, numbers: 2 })),
        Extra::Weights | Extra::Map => Some(("mask", Column::Mask { side: head.mask_side as usize })),
    }
}

fn on_cpu(routine: Routine, head: Head, geometry: Geometry) -> Routine {
    let best_bytes = Best::scratch_bytes(head.capacity as usize);
    let sums = if head.extra == Extra::Weights { head.map_size[0] * head.map_size[1] } else { 0 };
    routine.undivided().with_scratch(best_bytes + sums as usize * size_of::<f32>()).on_cpu(
        #[inline(always)]
        move |tile| {
            let floats = floats(tile.input(0));
            let (best, sums) = tile.scratch().split_at_mut(best_bytes);
            let mut best = Best::new(best);
            let survey = head.find(floats, &mut best);
            let (found, overflow) = best.finish();
            let mut list = ListWriter::new(tile);
            if let Some(fault) = head.fault(floats, &survey, found.first()) {
                return list.set_fault(fault as usize);
            }
            let sums = bytemuck::cast_slice_mut(sums);
            let mut items = Items { head: &head, geometry: &geometry, floats, survey: &survey, sums };
            found.iter().for_each(|&candidate| items.push(candidate, &mut list));
            list.add_overflow(overflow);
        },
    )
}

fn on_gpu(routine: Routine, mut head: Head, geometry: &Geometry) -> Routine {
    const SURVEY: [u8; 16] = [0; 16];
    let numbers = geometry.numbers();
    let best = size_of::<Head>() + SURVEY.len() + size_of_val(&numbers[..]);
    let found = best + head.capacity as usize * size_of::<Candidate>();
    let most = head.count as usize * if head.scoring == Scoring::Sigmoid { head.columns as usize } else { 1 };
    head.workspace = [best as u32, found as u32];
    let mut launches = vec![
        Launch::new("find", [head.count.div_ceil(64), 1], 64),
        Launch::new("rank", [64, 1], 256),
        Launch::new("write", [1, 1], 256),
    ];
    launches.extend(head.maps.is_there().then(|| Launch::new("masks", [128, 1], 256)));
    let table = [bytemuck::bytes_of(&head), &SURVEY, bytemuck::cast_slice(&numbers)].concat();
    // SAFETY: the kernels write the list, whose rows have room for all columns, and the workspace, which has room for
    // every candidate.
    let routine = unsafe { routine.on_gpu(SOURCES.concat(), launches) };
    routine.with_table(&table).with_workspace(found + most * size_of::<Candidate>())
}

impl Operation for Boxes {
    fn name(&self) -> &'static str {
        "boxes"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let outputs = Outputs::of(&inputs[0], self.slot)?;
        let head = self.head(&outputs)?;
        let mut columns = box_columns(self.labels.column(head.classes(), outputs.file())?);
        columns.extend(extra_column(&head));
        let list = List::new("boxes", columns, self.capacity)?.with_faults(layout::faults(&head));
        let head = Head { capacity: self.capacity as u32, ..head };
        let geometry = outputs.picture.geometry();
        let scores = head.count as usize * head.columns as usize;
        let routine = Routine::new("boxes").following_its_input().with_effort(EngineKind::Gpu, 4 * scores, 0);
        let routine = on_cpu(on_gpu(routine, head, &geometry), head, geometry);
        let source = FrameSpec::new(outputs.picture.format, outputs.picture.source_size());
        lowering.routine(routine, &[&inputs[0]], list.spec(&source))
    }
}
