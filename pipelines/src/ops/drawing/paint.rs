//! The passes that paint shapes on a picture of bytes, in its own format.

use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::{Component, Format, Layout};
use planeflow::{EngineKind, FrameSpec, Size};

use super::font::GLYPHS;
use super::shape::{BLUR, LETTERS, MOST_CELLS, Means, Shape, Shapes, TINT};

/// A block's bytes across and rows down.
const TILE: [usize; 2] = [256, 16];
/// A cell's mean is of this many samples each way, whatever its size.
const PROBES: i32 = 8;

/// Alpha is left as it is.
fn parts(format: Format) -> Vec<Component> {
    format.components().take(3).collect()
}

/// The kernels, for pictures of `format`.
fn source(format: Format, has_means: bool) -> String {
    let parts = parts(format);
    let part = |Component { plane, lane, lanes, shared_by: [across, down], .. }: &Component| {
        format!("{{{plane}, {lane}, {lanes}, {across}, {down}}}")
    };
    let listed: Vec<String> = parts.iter().map(part).collect();
    let planes = parts.iter().map(|part| part.plane + 1).max().unwrap_or(1);
    let kernels = include_str!("paint.cuh").replace("PART_LIST", &listed.join(", "));
    format!(
        "enum {{ PARTS = {}, PLANES = {planes}, HAS_MEANS = {has_means}, PROBES = {PROBES} }};\n{kernels}",
        parts.len()
    )
}

/// Paints the `row` of component number `index` whose samples start at pixel row `y`.
#[inline(always)]
fn paint_row(shape: &Shape, means: Option<&Means>, (index, part): (usize, &Component), y: i32, row: &mut [u8]) {
    let [across, down] = part.shared_by.map(|pixels| pixels as i32);
    let span = shape.span(y);
    let [first, end] = [span.start, span.end.max(span.start)].map(|x| (x + across - 1) / across);
    let Some(row) = row.get_mut(first as usize * part.lanes + part.lane..) else { return };
    let samples = (first..end).map(|x| x * across).zip(row.iter_mut().step_by(part.lanes));
    let color = shape.color[index];
    match (shape.kind, means) {
        (TINT, _) => samples.for_each(|(_, sample)| *sample = sample.midpoint(color)),
        (LETTERS, _) if across > 1 => {}
        (LETTERS, _) => samples.filter(|&(x, _)| shape.has_dot(x, y)).for_each(|(_, sample)| *sample = color),
        (BLUR, Some(means)) => {
            let (upper, weight) = shape.cell(1, y, down);
            let lower = upper + usize::from(weight > 0);
            let mean =
                |row: usize, column: usize| i32::from(means[row * MOST_CELLS + column.min(MOST_CELLS - 1)][index]);
            let columns: [i32; MOST_CELLS + 1] =
                std::array::from_fn(|column| mean(upper, column) * (256 - weight) + mean(lower, column) * weight);
            for (x, sample) in samples {
                let (column, weight) = shape.cell(0, x, across);
                *sample = ((columns[column] * (256 - weight) + columns[column + 1] * weight + (1 << 15)) >> 16) as u8;
            }
        }
        _ => samples.for_each(|(_, sample)| *sample = color),
    }
}

#[inline(always)]
fn paint_tile(tile: &mut Tile, parts: &[Component], has_means: bool) {
    let rows = tile.rows();
    for part in parts.chunk_by(|a, b| a.plane == b.plane).map(|alike| alike[0]) {
        let down = part.shared_by[1] as usize;
        for y in rows.start.div_ceil(down)..rows.end.div_ceil(down) {
            let from = tile.input(0).row::<u8>(part.plane, y);
            tile.row_mut(part.plane, y).copy_from_slice(from);
        }
    }
    for (number, shape) in Shapes::of(tile.input(1)).iter().enumerate().rev() {
        let means = has_means.then(|| &tile.input(2).row::<Means>(0, number)[0]);
        let top = rows.start.max(shape.bounds[1] as usize);
        let bottom = rows.end.min(shape.bounds[3] as usize);
        for part in parts.iter().enumerate() {
            let down = part.1.shared_by[1] as usize;
            for y in top.div_ceil(down)..bottom.div_ceil(down) {
                paint_row(shape, means, part, (y * down) as i32, tile.row_mut(part.1.plane, y));
            }
        }
    }
}

/// `picture` with `shapes` on it. Blurs need their `means`.
pub(super) fn paint(
    picture: &Picture,
    shapes: &Picture,
    means: Option<&Picture>,
    lowering: &mut Lowering,
) -> Result<Picture, StageError> {
    let spec = &picture.spec;
    let layout = Layout::packed(spec.format, spec.size)?;
    let across = layout.planes().iter().map(|plane| plane.row_bytes().div_ceil(TILE[0])).max().unwrap_or(1);
    let down: usize = layout.planes().iter().map(|plane| plane.rows().div_ceil(TILE[1])).sum();
    let parts = parts(spec.format);
    let has_means = means.is_some();
    let routine = Routine::new("paint").on_cpu(
        #[inline(always)]
        move |tile| paint_tile(tile, &parts, has_means),
    );
    let launch = Launch::new("paint", [across as u32, down as u32], 256);
    // SAFETY: a thread writes 16 bytes of a row at most, and none past its end.
    let routine = unsafe { routine.on_gpu(source(spec.format, has_means), [launch]) }.with_table(GLYPHS.as_flattened());
    let effort = |routine: Routine, engine| routine.with_effort(engine, 2 * layout.sample_bytes(), 0);
    let routine = [EngineKind::Cpu, EngineKind::Gpu].into_iter().fold(routine, effort);
    lowering.routine(routine, &[picture, shapes].into_iter().chain(means).collect::<Vec<_>>(), spec.clone())
}

/// The [`Means`] of each of up to `capacity` shapes, a row for each.
pub(super) fn means(
    picture: &Picture,
    shapes: &Picture,
    capacity: usize,
    lowering: &mut Lowering,
) -> Result<Picture, StageError> {
    let parts = parts(picture.spec.format);
    let routine = Routine::new("means").on_cpu(move |tile| {
        let picture = tile.input(0);
        let rows = tile.rows();
        for (number, shape) in Shapes::of(tile.input(1)).iter().enumerate().take(rows.end).skip(rows.start) {
            let means = &mut tile.row_mut::<Means>(0, number)[0];
            let probes = |axis: usize, cell: i32, shared_by: u32| {
                let start = i32::from(shape.bounds[axis]);
                let length = i32::from(shape.bounds[axis + 2]) - start;
                let place = move |probe| start + (2 * (cell * PROBES + probe) + 1) * length / (2 * PROBES * shape.size);
                std::array::from_fn::<_, { PROBES as usize }, _>(|probe| {
                    place(probe as i32) as usize / shared_by as usize
                })
            };
            for [column, row] in (0..shape.size).flat_map(|row| (0..shape.size).map(move |column| [column, row])) {
                for (index, part) in parts.iter().enumerate() {
                    let columns = probes(0, column, part.shared_by[0]);
                    let rows = probes(1, row, part.shared_by[1]).map(|y| picture.row::<u8>(part.plane, y));
                    let sum: i32 =
                        rows.iter().flat_map(|row| columns.map(|x| i32::from(row[x * part.lanes + part.lane]))).sum();
                    means[row as usize * MOST_CELLS + column as usize][index] =
                        ((sum + PROBES * PROBES / 2) / (PROBES * PROBES)) as u8;
                }
            }
        }
    });
    let launch = Launch::new("means", [capacity as u32, 1], (MOST_CELLS * MOST_CELLS * 4) as u32);
    // SAFETY: a block writes its own row.
    let routine = unsafe { routine.on_gpu(source(picture.spec.format, false), [launch]) };
    let effort = |routine: Routine, engine| routine.with_effort(engine, 1000 * capacity, 0);
    let spec = FrameSpec::new(Format::Gray8, Size::new(size_of::<Means>() as u32, capacity as u32));
    lowering.routine([EngineKind::Cpu, EngineKind::Gpu].into_iter().fold(routine, effort), &[picture, shapes], spec)
}
