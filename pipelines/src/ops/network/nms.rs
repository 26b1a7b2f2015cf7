use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine, Tile};
use schemars::JsonSchema;
use serde::Deserialize;

use super::boxes::PLAIN_CELLS;
use crate::ops::items::holds_boxes;
use crate::ops::within;

/// Drops each box that overlaps a better one of its class. Turned boxes overlap by their `corners`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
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

/// Two convex ones of 4 corners share at most 8. A lens can make them concave.
type Polygon = heapless::Vec<[f32; 2], 16>;

fn sides(corners: &[[f32; 2]]) -> impl Iterator<Item = [[f32; 2]; 2]> {
    (0..corners.len()).map(|at| [corners[at], corners[(at + 1) % corners.len()]])
}

/// Its sign tells which way round they go.
fn twice_area(corners: &[[f32; 2]]) -> f32 {
    sides(corners).fold(0.0, |sum, [from, to]| sum + (from[0] * to[1] - from[1] * to[0]))
}

/// Of two turned boxes, by their corners. The second is cut at each side of the first.
fn turned_overlap(a: &[f32], b: &[f32]) -> f32 {
    // Far from the origin, the areas would be lost in rounding.
    let near = |cells: &[f32]| (0..4).map(|at| [cells[2 * at] - a[0], cells[2 * at + 1] - a[1]]).collect::<Polygon>();
    let window = near(a);
    let mut shared = near(b);
    let [window_area, own_area] = [&window, &shared].map(|corners| twice_area(corners));
    for [start, end] in sides(&window) {
        let depth = |point: [f32; 2]| {
            let side = (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0]);
            if window_area < 0.0 { -side } else { side }
        };
        let inside = |[from, to]: [[f32; 2]; 2]| {
            let [here, there] = [from, to].map(depth);
            let crossing = [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * (here / (here - there)));
            [(here >= 0.0).then_some(from), ((here >= 0.0) != (there >= 0.0)).then_some(crossing)]
        };
        shared = sides(&shared).flat_map(inside).flatten().take(shared.capacity()).collect();
    }
    let area = twice_area(&shared).abs();
    area / (window_area.abs() + own_area.abs() - area)
}

/// Kernels read it as it lies.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Rule {
    iou: f32,
    across_classes: u32,
    are_turned: u32,
}

impl Rule {
    fn hides(&self, a: &[f32], b: &[f32]) -> bool {
        if self.across_classes == 0 && a[5] != b[5] {
            return false;
        }
        let shared = (a[2].min(b[2]) - a[0].max(b[0])).max(0.0) * (a[3].min(b[3]) - a[1].max(b[1])).max(0.0);
        if self.are_turned != 0 {
            return shared > 0.0 && turned_overlap(&a[PLAIN_CELLS..], &b[PLAIN_CELLS..]) > self.iou;
        }
        let area = |row: &[f32]| (row[2] - row[0]) * (row[3] - row[1]);
        shared / (area(a) + area(b) - shared) > self.iou
    }

    /// `capacity` is the input's.
    fn on_cpu(self, tile: &mut Tile, capacity: usize) {
        let (cells, pitch) = tile.input(0).plane(0);
        let cells: &[f32] = bytemuck::cast_slice(cells);
        let width = tile.input(0).row::<f32>(0, 0).len();
        let row = |y: u32| &cells[y as usize * pitch / size_of::<f32>()..][..width];
        let kept: &mut [u32] = bytemuck::cast_slice_mut(tile.scratch());
        let mut count = 0;
        for y in 1..=(cells[0] as u32).min(capacity as u32) {
            if !kept[..count].iter().any(|&better| self.hides(row(better), row(y))) {
                kept[count] = y;
                count += 1;
            }
        }
        let mut list = ListWriter::new(tile);
        kept[..count].iter().for_each(|&y| list.push_cells(row(y)));
        list.add_overflow(cells[1] as usize);
        list.set_fault(cells[2] as usize);
    }
}

impl Operation for Nms {
    fn name(&self) -> &'static str {
        "nms"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let spec = &inputs[0].spec;
        let boxes =
            spec.content_as::<List>().filter(|list| list.name() == "boxes" && holds_boxes(list)).ok_or_else(|| {
                let message = format!("it takes a list of boxes, but its input is {spec}");
                StageError::new(message, "put a `boxes` stage before it").at("op")
            })?;
        let list = List::new("boxes", boxes.columns(), self.capacity)?.with_faults(boxes.faults());
        let corners = ("corners", Column::Points { count: 4, numbers: 2 });
        let rule = Rule {
            iou: within("iou", self.iou, 0.0..=1.0)?,
            across_classes: self.across_classes.into(),
            are_turned: (boxes.columns().get(PLAIN_CELLS) == Some(&corners)).into(),
        };
        let capacity = boxes.capacity();
        let routine = Routine::new("nms").following_its_input().undivided().with_scratch(capacity * size_of::<u32>());
        let routine = routine.on_cpu(move |tile| rule.on_cpu(tile, capacity)).with_table(bytemuck::bytes_of(&rule));
        let source = format!("enum {{ CAPACITY = {capacity} }};\n{}", include_str!("nms.cuh"));
        // SAFETY: the kernel writes only the list's rows.
        let routine = unsafe { routine.on_gpu(source, [Launch::new("nms", [1, 1], 1024)]) };
        lowering.routine(routine, &[&inputs[0]], list.spec(spec))
    }
}
