//! The `motion` stage.

mod model;

use model::{LANES, Model, Rule, mark_row};
use planeflow::primitive::{Border, Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine};
use planeflow::surface::{Component, Format};
use planeflow::{EngineKind, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::simd::with_simd;
use crate::ops::{Convert, Dilate, Erode, Footprint, within};

const THREADS: u32 = 128;

/// Learns the background of a camera that stands still, and gives a `gray8` mask that is 255 where the brightness or the
/// colour is not that. It learns each pixel's noise too, and up to two values for one that flickers. The first frame is
/// all background.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Motion {
    /// The least change of brightness that counts, in levels from 1 to 127. Colour needs half as much. 16 by default.
    #[schemars(extend("live" = true))]
    pub threshold: u32,
    /// About how many frames it remembers, from 16 to 4000. What stays for an eighth of that becomes background. 500 by
    /// default.
    #[schemars(extend("live" = true))]
    pub history: u32,
    /// Specks that are narrower than this many pixels are removed. It is odd, and 3 by default.
    pub min_width: u32,
}

impl Default for Motion {
    fn default() -> Self {
        Self { threshold: 16, history: 500, min_width: 3 }
    }
}

/// Marks a mask of `size` where one of `parts` is not background, or where a second input of half that size is marked.
fn routine(name: &'static str, parts: Vec<Component>, size: Size, rule: Rule, has_half: bool) -> Routine {
    let across = (size.width as usize).div_ceil(LANES);
    let models = across * parts.len() * size.height as usize;
    let places: Vec<String> =
        parts.iter().map(|part| format!("{{{}, {}, {}}}", part.plane, part.lane, part.lanes)).collect();
    let source = include_str!("model.cuh").replace("PLANE_LANE_LANES", &places.join(", "));
    let source = format!("enum {{ PARTS = {}, HAS_HALF = {has_half} }};\n{source}", parts.len());
    let routine = Routine::new(name).with_state(models * size_of::<Model>()).on_cpu(move |tile| {
        let mut rows = bytemuck::cast_slice_mut::<_, Model>(tile.state()).chunks_exact_mut(across);
        let picture = tile.input(0);
        let half = has_half.then(|| tile.input(1));
        with_simd!(tile.isa(), simd => for y in tile.rows() {
            let marks = tile.row_mut::<u8>(0, y);
            match half.map(|half| half.row::<u8>(0, y / 2)) {
                Some(half) => {
                    let (pairs, odd) = marks.as_chunks_mut();
                    pairs.iter_mut().zip(half).for_each(|(pair, &mark)| *pair = [mark; 2]);
                    odd.fill(half[half.len() - 1]);
                }
                None => marks.fill(0),
            }
            for (part, models) in parts.iter().zip(&mut rows) {
                mark_row(simd, models, (&picture.row(part.plane, y)[part.lane..], part.lanes), rule, marks);
            }
        })
    });
    let blocks = (across as u32 * 4 * size.height).div_ceil(THREADS);
    // SAFETY: a thread writes its own four pixels and their models.
    let routine = unsafe { routine.on_gpu(source, [Launch::new("motion", [blocks, 1], THREADS)]) };
    let effort = |routine: Routine, engine| routine.with_effort(engine, 60 * models * LANES, 0);
    [EngineKind::Cpu, EngineKind::Gpu].into_iter().fold(routine.with_table(bytemuck::bytes_of(&rule)), effort)
}

impl Operation for Motion {
    fn name(&self) -> &'static str {
        "motion"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let threshold = (within("threshold", self.threshold, 1..=127)? << 7) as i16;
        let rule = Rule { threshold, history: within("history", self.history, 16..=4000)? as i16 };
        let picture = match inputs[0].spec.format {
            Format::Gray8 | Format::Nv12 | Format::Nv21 | Format::I420 => inputs[0].clone(),
            format if format.is_gray() => Convert::new(Format::Gray8).lower(inputs, lowering)?,
            _ => Convert::new(Format::I420).lower(inputs, lowering)?,
        };
        let picture = lowering.store(&picture)?;
        let spec = picture.spec.spanning(Format::Gray8);
        let mut luma: Vec<Component> = picture.spec.format.components().collect();
        let chroma = luma.split_off(1);
        let mut of_chroma = None;
        if let Some(size) = chroma.first().map(|part| part.size(spec.size)) {
            let routine = routine("chroma", chroma, size, Rule { threshold: threshold / 2, ..rule }, false);
            of_chroma = Some(lowering.routine(routine, &[&picture], spec.moved(size, [0.5; 2], [0.0; 2]))?);
        }
        let routine = routine("luma", luma, spec.size, rule, of_chroma.is_some());
        let mask = lowering.routine(routine, &[&picture].into_iter().chain(&of_chroma).collect::<Vec<_>>(), spec)?;
        if self.min_width == 1 {
            return Ok(mask);
        }
        let window = [self.min_width; 2];
        let eroded = Erode::new(window, Footprint::Rect, Border::Replicate).lower(&[mask], lowering);
        let eroded = eroded.map_err(|error| error.at("min_width"))?;
        Dilate::new(window, Footprint::Rect, Border::Replicate).lower(&[eroded], lowering)
    }
}
