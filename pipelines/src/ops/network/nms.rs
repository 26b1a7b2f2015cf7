use planeflow::payload::{List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use schemars::JsonSchema;
use serde::Deserialize;

use super::boxes::EDGES;
use crate::ops::within;

/// Drops each box that overlaps a better one of its class.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct Nms {
    /// The intersection over union, from 0 to 1, above which the worse box goes. 0.5 by default.
    #[schemars(extend("live" = true))]
    pub iou: f32,
    /// Whether boxes of different classes drop each other too. False by default.
    #[schemars(extend("live" = true))]
    pub across_classes: bool,
    /// The most boxes in a frame. The worse ones beyond are counted as overflow. 300 by default.
    pub capacity: usize,
}

impl Default for Nms {
    fn default() -> Self {
        Self { iou: 0.5, across_classes: false, capacity: 300 }
    }
}

/// Four edges, a score and a class.
type Row = [f32; 6];

fn holds_rows(list: &List) -> bool {
    let floats = list.columns().iter().map(|(name, column)| column.is_held_as_floats().then_some(*name));
    list.name() == "boxes" && floats.eq(EDGES.into_iter().chain(["score", "class"]).map(Some))
}

fn overlap(a: &Row, b: &Row) -> f32 {
    let shared = (a[2].min(b[2]) - a[0].max(b[0])).max(0.0) * (a[3].min(b[3]) - a[1].max(b[1])).max(0.0);
    let area = |row: &Row| (row[2] - row[0]) * (row[3] - row[1]);
    shared / (area(a) + area(b) - shared)
}

impl Operation for Nms {
    fn name(&self) -> &'static str {
        "nms"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (spec, iou, across_classes) = (&inputs[0].spec, within("iou", self.iou, 0.0..=1.0)?, self.across_classes);
        let boxes = spec.content_as::<List>().filter(|list| holds_rows(list)).ok_or_else(|| {
            let message = format!("it takes a list of boxes, but its input is {spec}");
            StageError::new(message, "put a `boxes` stage before it").at("op")
        })?;
        let list = List::new("boxes", boxes.columns(), self.capacity)?;
        let routine =
            Routine::new("nms").undivided().with_scratch(boxes.capacity() * size_of::<Row>()).on_cpu(move |tile| {
                let (input, kept, mut count) = (tile.input(0), bytemuck::cast_slice_mut::<_, Row>(tile.scratch()), 0);
                let header = input.row::<f32>(0, 0);
                for row in (1..=header[0] as usize).filter_map(|y| input.row(0, y).first_chunk()) {
                    let hides = |better: &Row| (across_classes || better[5] == row[5]) && overlap(better, row) > iou;
                    if !kept[..count].iter().any(hides) {
                        kept[count] = *row;
                        count += 1;
                    }
                }
                let mut boxes = ListWriter::new(tile);
                kept[..count].iter().for_each(|row| boxes.push_cells(row));
                boxes.add_overflow(header[1] as usize);
            });
        lowering.routine(routine, &[&inputs[0]], list.spec(spec))
    }
}
