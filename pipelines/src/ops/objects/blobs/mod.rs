//! The `blobs` stage.

mod components;

use components::Search;
use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Border, Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use planeflow::surface::Format;
use planeflow::{EngineKind, FrameSpec};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::keys;
use crate::ops::items::box_columns;
use crate::ops::network::places::{bounds, cell};
use crate::ops::simd::with_simd;
use crate::ops::{Dilate, Erode, Footprint, within, wrong_format};

/// Lists the connected parts of a `gray8` mask that are not 0 as `boxes`, largest first, in the source's pixels. Each has
/// a `score` of 1, the class "blob", and its `area` in the mask's pixels.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct Blobs {
    /// The fewest of the mask's pixels that a blob may have. 1 by default.
    #[schemars(extend("live" = true))]
    pub min_area: u32,
    /// The most. By default any number.
    #[schemars(extend("live" = true))]
    pub max_area: Option<u32>,
    /// Gaps of up to this many pixels are closed first: one even number, or one across and one down. 0 by default.
    #[serde(deserialize_with = "keys::pair")]
    #[schemars(with = "keys::Pair<u32>")]
    pub gap: [u32; 2],
    /// 8 if pixels that touch at a corner are connected, which is the default, or else 4.
    #[schemars(extend("live" = true))]
    pub connectivity: u32,
    /// The most blobs in a frame. The smaller ones beyond are counted as overflow. 1000 by default.
    pub capacity: usize,
}

impl Default for Blobs {
    fn default() -> Self {
        Self { min_area: 1, max_area: None, gap: [0; 2], connectivity: 8, capacity: 1000 }
    }
}

impl Blobs {
    fn closed(&self, mask: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        if self.gap == [0; 2] {
            return Ok(mask[0].clone());
        } else if self.gap.iter().any(|gap| gap % 2 == 1 || *gap > 62) {
            return Err(
                StageError::new(format!("`gap` cannot be {:?}", self.gap), "use even numbers up to 62").at("gap")
            );
        }
        let window = self.gap.map(|gap| gap + 1);
        let grown = Dilate::new(window, Footprint::Rect, Border::Replicate).lower(mask, lowering)?;
        let grown = lowering.store(&grown)?;
        Erode::new(window, Footprint::Rect, Border::Replicate).lower(&[grown], lowering)
    }
}

impl Operation for Blobs {
    fn name(&self) -> &'static str {
        "blobs"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let mask = inputs[0].spec.clone();
        if mask.format != Format::Gray8 {
            return Err(wrong_format(&inputs[0], "a mask, such as `motion` and `threshold` give", Format::Gray8));
        } else if ![4, 8].contains(&self.connectivity) {
            let message = format!("`connectivity` cannot be {}", self.connectivity);
            return Err(StageError::new(message, "use 4 or 8").at("connectivity"));
        }
        let most = self.max_area.unwrap_or(u32::MAX);
        let areas = [within("min_area", self.min_area, 0..=most)?, most];
        let mut columns = box_columns(Column::Class(["blob".into()].into()));
        columns.push(("area", Column::Serial));
        let source = FrameSpec::new(mask.format, mask.source_size());
        let spec = List::new("boxes", columns, self.capacity)?.spec(&source);
        let width = mask.size.width as usize;
        let search = Search { width, reach: (self.connectivity == 8).into(), areas, capacity: self.capacity };
        let routine = Routine::new("blobs").undivided().with_scratch(search.scratch_bytes());
        let routine = routine.with_effort(EngineKind::Cpu, 2 * mask.size.area() as usize, 0).on_cpu(move |tile| {
            let input = tile.input(0);
            let scratch = tile.scratch();
            let height = mask.size.height as usize;
            let (blobs, overflow) =
                with_simd!(tile.isa(), simd => search.run(simd, height, |y| input.row(0, y), scratch));
            let mut list = ListWriter::new(tile);
            for blob in blobs {
                let edges = bounds(blob.edges.map(f64::from), source.size, |point| Some(mask.to_source(point)));
                let Some([left, top, right, bottom]) = edges.map(|edges| edges.map(cell)) else { continue };
                let mut row = [left, top, right, bottom, 1.0, 0.0, 0.0, 0.0];
                Column::Serial.write(blob.area.into(), &mut row[6..]);
                list.push_cells(&row);
            }
            list.add_overflow(overflow);
        });
        let closed = self.closed(inputs, lowering)?;
        lowering.routine(routine, &[&closed], spec)
    }
}
