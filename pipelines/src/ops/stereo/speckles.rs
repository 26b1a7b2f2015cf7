//! Removes small patches of disparity that lie apart from all around them, as wrong matches do.

use planeflow::Size;
use planeflow::routine::{Launch, Routine, Tile};

use crate::ops::items::{room, take};

const THREADS: u32 = 128;

#[inline(always)]
fn root(parents: &mut [u32], mut run: u32) -> usize {
    while parents[run as usize] != run {
        parents[run as usize] = parents[parents[run as usize] as usize];
        run = parents[run as usize];
    }
    run as usize
}

/// Runs along rows are joined into patches.
#[inline(always)]
fn remove(tile: &mut Tile, size: Size, most_pixels: u32, most_step: u16) {
    let input = tile.input(0);
    let width = size.width as usize;
    let mut scratch = tile.scratch();
    let [runs, parents, areas]: [&mut [u32]; 3] = [(); 3].map(|()| take(&mut scratch, size.area() as usize));
    let are_joined = |one: u16, other: u16| other != 0 && one.abs_diff(other) <= most_step;
    let mut count = 0;
    for y in tile.rows() {
        let row = input.row::<u16>(0, y);
        let above = input.row::<u16>(0, y.saturating_sub(1));
        // The run above that this one was last joined to.
        let mut joined = u32::MAX;
        for (x, &code) in row.iter().enumerate().filter(|&(_, &code)| code != 0) {
            if x == 0 || !are_joined(code, row[x - 1]) {
                parents[count] = count as u32;
                areas[count] = 0;
                count += 1;
                joined = u32::MAX;
            }
            runs[y * width + x] = count as u32 - 1;
            areas[count - 1] += 1;
            if y > 0 && are_joined(code, above[x]) && runs[(y - 1) * width + x] != joined {
                joined = runs[(y - 1) * width + x];
                let [one, other] = [joined, count as u32 - 1].map(|run| root(parents, run));
                parents[one.max(other)] = one.min(other) as u32;
            }
        }
    }
    // A parent comes before its children.
    for run in 0..count {
        parents[run] = parents[parents[run] as usize];
        if parents[run] as usize != run {
            areas[parents[run] as usize] += areas[run];
        }
    }
    for y in tile.rows() {
        let pixels = tile.row_mut::<u16>(0, y).iter_mut().zip(input.row::<u16>(0, y)).zip(&runs[y * width..]);
        for ((kept, &code), &run) in pixels {
            *kept = if code != 0 && areas[parents[run as usize] as usize] > most_pixels { code } else { 0 };
        }
    }
}

/// From `gray16` codes, with 0 for unknown, to the same. Neighbours within `most_step` are of one patch.
pub(super) fn routine(size: Size, most_pixels: u32, most_step: u16) -> Routine {
    let pixels = size.area() as usize;
    let routine = Routine::new("speckles")
        .on_cpu(
            #[inline(always)]
            move |tile| remove(tile, size, most_pixels, most_step),
        )
        .undivided()
        .with_scratch(3 * room::<u32>(pixels))
        .with_workspace(2 * pixels * size_of::<u32>());
    let source = format!(
        "const int WIDTH = {}, PIXELS = {pixels}, MOST_STEP = {most_step};\nconst u32 MOST_PIXELS = {most_pixels};\n{}",
        size.width,
        include_str!("speckles.cuh")
    );
    let blocks = [(pixels as u32).div_ceil(THREADS), 1];
    let launches = ["start", "join", "measure", "keep"].map(|entry| Launch::new(entry, blocks, THREADS));
    // SAFETY: the kernels write their `Workspace`, which is that large, and the output's own pixels.
    unsafe { routine.on_gpu(source, launches) }
}
