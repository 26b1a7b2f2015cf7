//! From the finest level's field to the tensor of every pixel's move.

use planeflow::payload::{DataType, TensorSpec, Tensors};
use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::{FrameSpec, Size};

use super::level::Level;
use crate::ops::items::{room, take};

const THREADS: u32 = 128;

/// The two pixels of a level's `side` that pixel `at` lies between, and how far it is from the first.
#[inline(always)]
fn taps(at: usize, shrink: usize, side: usize) -> ([usize; 2], f32) {
    let halves = (2 * at + 1).saturating_sub(shrink);
    let first = halves / (2 * shrink);
    ([first, (first + 1).min(side - 1)], (halves % (2 * shrink)) as f32 / (2 * shrink) as f32)
}

#[inline(always)]
fn enlarge<const SHRINK: usize>(tile: &mut Tile, level: Level, size: Size) {
    let [width, height] = [size.width as usize, size.height as usize];
    let field = tile.input(0);
    let mut scratch = tile.scratch();
    let coarse = take::<[f32; 2]>(&mut scratch, level.width + 1);
    let fine = take::<[f32; 2]>(&mut scratch, SHRINK * (level.width + 1));
    let mut held = usize::MAX;
    for row in tile.rows() {
        // The tensor's rows run on from one row of its surface to the next.
        let mut output = tile.row_mut::<[f32; 2]>(0, row);
        let mut pixel = row * output.len();
        while !output.is_empty() && pixel < width * height {
            let [x, y] = [pixel % width, pixel / width];
            if std::mem::replace(&mut held, y) != y {
                let (rows, share) = taps(y, SHRINK, level.height);
                let [above, below] = rows.map(|row| field.row::<f32>(0, row).split_at(level.width));
                let ends = above.0.iter().zip(below.0).zip(above.1.iter().zip(below.1));
                for (moved, (u, v)) in coarse.iter_mut().zip(ends) {
                    *moved = [(u.0 + (u.1 - u.0) * share) * SHRINK as f32, (v.0 + (v.1 - v.0) * share) * SHRINK as f32];
                }
                coarse[level.width] = coarse[level.width - 1];
                let (edge, inner) = fine.split_at_mut(SHRINK / 2);
                edge.fill(coarse[0]);
                for (moves, (a, b)) in inner.as_chunks_mut::<SHRINK>().0.iter_mut().zip(coarse.iter().zip(&coarse[1..]))
                {
                    for (step, moved) in moves.iter_mut().enumerate() {
                        let share = taps(step + SHRINK / 2, SHRINK, 2).1;
                        *moved = [a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share];
                    }
                }
            }
            let count = output.len().min(width - x);
            output.split_off_mut(..count).expect("it is that long").copy_from_slice(&fine[x..x + count]);
            pixel += count;
        }
        output.fill([0.0; 2]);
    }
}

pub(super) fn lower(
    level: Level,
    field: &Picture,
    shrink: u32,
    picture: &FrameSpec,
    lowering: &mut Lowering,
) -> Result<Picture, StageError> {
    let size @ Size { width, height } = picture.size;
    let tensor = TensorSpec::new("flow", DataType::F32, [height as usize, width as usize, 2]);
    let spec = Tensors::new([tensor], vec![picture.clone()])?.spec();
    let scratch = room::<[f32; 2]>((shrink as usize + 1) * (level.width + 1));
    let routine = Routine::new("enlarge").with_scratch(scratch).on_cpu(
        #[inline(always)]
        move |tile| match shrink {
            1 => enlarge::<1>(tile, level, size),
            2 => enlarge::<2>(tile, level, size),
            4 => enlarge::<4>(tile, level, size),
            _ => enlarge::<8>(tile, level, size),
        },
    );
    let source = format!(
        "{}const int COLUMNS = {width}, ROWS = {height}, SHRINK = {shrink};\n{}",
        level.cuda(),
        include_str!("enlarge.cuh")
    );
    let launch = Launch::new("enlarge", [(spec.size.width / 4).div_ceil(THREADS), spec.size.height], THREADS);
    // SAFETY: a thread writes four cells of a row, which is a multiple of four long.
    lowering.routine(unsafe { routine.on_gpu(source, [launch]) }, &[field], spec)
}
