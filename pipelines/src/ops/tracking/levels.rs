//! A Gaussian pyramid in one picture: level 0 on top, and the others side by side below it. Each is `pyramid-down` of
//! the last.

use std::sync::Arc;

use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};

pub(super) const MAX_LEVELS: usize = 8;
/// The longest side of a picture whose pyramid is sure to fit a surface.
pub(super) const MAX_SIDE: usize = planeflow::MAX_SIDE as usize / 2;
/// A smaller level has too little in it to follow.
const MIN_SIDE: usize = 12;
/// Rows may be read and written in whole vectors, and read one vector further.
const VECTOR: usize = 32;
/// A thread of `levels.cuh` gives this many columns and rows, in a block of 32 by 4 threads.
const PATCH: [usize; 2] = [4, 2];
const KERNELS: [&str; MAX_LEVELS] = ["copy", "level1", "level2", "level3", "level4", "level5", "level6", "level7"];

#[derive(Clone, Copy)]
pub(super) struct Level {
    pub(super) corner: [usize; 2],
    pub(super) size: [usize; 2],
}

/// From the finest.
pub(super) type Levels = Arc<[Level]>;

/// Up to `most` levels for a picture of `size`.
pub(super) fn arrange(size: [usize; 2], most: usize) -> Levels {
    let next = |&Level { corner, size: last }: &Level| {
        let x = if corner[1] == 0 { 0 } else { corner[0] + last[0].next_multiple_of(VECTOR) };
        let level = Level { corner: [x, size[1]], size: last.map(|side| side.div_ceil(2)) };
        level.size.iter().all(|&side| side >= MIN_SIDE).then_some(level)
    };
    std::iter::successors(Some(Level { corner: [0; 2], size }), next).take(most).collect()
}

pub(super) fn spec(levels: &[Level]) -> FrameSpec {
    let end = |axis: usize| levels.iter().map(|level| level.corner[axis] + level.size[axis]).max().unwrap_or(0);
    FrameSpec::new(Format::Gray8, Size::new((end(0) + VECTOR).next_multiple_of(2 * VECTOR) as u32, end(1) as u32))
}

/// The start of a kernel's source.
pub(super) fn cuda(levels: &[Level]) -> String {
    let level = |Level { corner: [x, y], size: [width, height] }: &Level| format!("{{{x}, {y}, {width}, {height}}}, ");
    format!(
        "#define INLINE static __device__ __forceinline__\n\
         struct Level {{ int x, y, width, height; }};\n\
         const int LEVELS = {};\n\
         __constant__ const Level LEVEL[{MAX_LEVELS}] = {{{}}};\n",
        levels.len(),
        levels.iter().map(level).collect::<String>()
    )
}

/// Blurs five `rows` down into `sums`, and those across into `halved`.
#[inline(always)]
fn halve(rows: [&[u8]; 5], sums: &mut [u16], halved: &mut [u8]) {
    let width = rows[0].len();
    let [a, b, c, d, e] = [rows[0], &rows[1][..width], &rows[2][..width], &rows[3][..width], &rows[4][..width]];
    for (x, sum) in (0..width).zip(&mut sums[2..][..width]) {
        let at = |row: &[u8]| u16::from(row[x]);
        *sum = at(a) + at(e) + 4 * (at(b) + at(d)) + 6 * at(c);
    }
    (sums[0], sums[1], sums[width + 2], sums[width + 3]) = (sums[4], sums[3], sums[width], sums[width - 1]);
    // An even and an odd column in each word, which spares the shuffles that would part them.
    let pairs: &[u32] = bytemuck::cast_slice(&sums[..2 * halved.len() + 4]);
    for (((halved, left), middle), right) in halved.iter_mut().zip(pairs).zip(&pairs[1..]).zip(&pairs[2..]) {
        let (even, odd) = ((left + 6 * (middle & 0xffff) + (right & 0xffff)) & 0xffff, (left + middle) >> 16);
        *halved = ((even + 4 * odd + 128) >> 8) as u8;
    }
}

#[inline(always)]
fn build(levels: &[Level], tile: &mut Tile) {
    let ([width, height], picture) = (levels[0].size, tile.input(0).plane(0));
    let (sums, mut spare) = tile.scratch().split_at_mut(sums_bytes(width));
    let (sums, mut finer, mut copied) = (bytemuck::cast_slice_mut(sums), picture, 0);
    let mut copy_until = |tile: &mut Tile, end: usize| {
        for y in std::mem::replace(&mut copied, end)..end {
            tile.row_mut(0, y)[..width].copy_from_slice(&picture.0[y * picture.1..][..width]);
        }
    };
    for (index, (Level { size: from, .. }, Level { corner, size })) in levels.iter().zip(&levels[1..]).enumerate() {
        let halved;
        (halved, spare) = spare.split_at_mut(size[0] * size[1]);
        for (y, halved) in halved.chunks_exact_mut(size[0]).enumerate() {
            let row = |tap: usize| {
                let mirrored = from[1] - 1 - (from[1] - 1).abs_diff((2 * y + tap).abs_diff(2));
                &finer.0[mirrored * finer.1..][..from[0]]
            };
            halve([row(0), row(1), row(2), row(3), row(4)], sums, halved);
            tile.row_mut(0, corner[1] + y)[corner[0]..][..size[0]].copy_from_slice(halved);
            // While the rows are in the cache.
            if index == 0 {
                copy_until(tile, 2 * y + 1);
            }
        }
        finer = (halved, size[0]);
    }
    copy_until(tile, height);
}

fn sums_bytes(width: usize) -> usize {
    size_of::<u16>() * (width + 5)
}

/// From a picture's first plane to its pyramid. What lies between the levels is left as it was.
pub(super) fn routine(levels: &Levels) -> Routine {
    let own = levels.clone();
    let scratch = sums_bytes(levels[0].size[0]) + levels[1..].iter().map(|it| it.size[0] * it.size[1]).sum::<usize>();
    // The kernel for level 1 also copies level 0.
    let launches = levels.iter().zip(KERNELS).skip(usize::from(levels.len() > 1)).map(|(Level { size, .. }, entry)| {
        Launch::new(entry, [size[0].div_ceil(32 * PATCH[0]) as u32, size[1].div_ceil(4 * PATCH[1]) as u32], 128)
    });
    let source = format!("{}const int ROWS = {};\n{}", cuda(levels), PATCH[1], include_str!("levels.cuh"));
    let routine = Routine::new("pyramid").undivided().with_scratch(scratch).on_cpu(
        #[inline(always)]
        move |tile| build(&own, tile),
    );
    // SAFETY: the kernels write each level's rows, in words that end before the next multiple of `VECTOR`.
    unsafe { routine.on_gpu(source, Vec::from_iter(launches)) }
}
