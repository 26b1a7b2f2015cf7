//! The mean of the points in each voxel, at the first pixel that has one of them.
//!
//! Places within a voxel are summed as integers, so the order in which threads add them does not matter.

use bytemuck::{Pod, Zeroable};
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::{FrameSpec, Size};

use crate::ops::items::{room, take};

/// The steps along a voxel's side.
const STEPS: f32 = 65536.0;
/// Points more voxels than this from the camera are left out, so that a voxel's place fits 63 bits.
const REACH: f32 = 1_048_576.0;
const THREADS: u32 = 128;

/// It is found through the hash of its key.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Voxel {
    key: u64,
    /// Of x, y, z, red, green and blue.
    sums: [u64; 6],
    count: u32,
    first: u32,
}

/// The key of the voxel that holds `point`, and the point's steps within it.
#[inline(always)]
fn locate(point: &[f32], scale: f32) -> Option<(u64, [u64; 3])> {
    let mut key = 1;
    let mut steps = [0; 3];
    for axis in 0..3 {
        let place = point[axis] * scale;
        let cell = place.floor();
        if !(-REACH..REACH).contains(&cell) {
            return None;
        }
        key = key << 21 | (cell + REACH) as u32 as u64;
        steps[axis] = ((place - cell) * STEPS) as u32 as u64;
    }
    Some((key, steps))
}

impl Voxel {
    fn write_mean(&self, side: f32, point: &mut [f32]) {
        let mean = |sum: u64| (sum + u64::from(self.count / 2)) / u64::from(self.count);
        for (axis, own) in point[..3].iter_mut().enumerate() {
            let cell = (self.key >> (42 - 21 * axis) & 0x1F_FFFF) as f32 - REACH;
            *own = (cell + (mean(self.sums[axis]) as f32 + 0.5) / STEPS) * side;
        }
        if let Some(color) = point.get_mut(3) {
            *color = (mean(self.sums[3]) << 16 | mean(self.sums[4]) << 8 | mean(self.sums[5])) as f32;
        }
    }
}

#[inline(always)]
fn average(tile: &mut Tile, size: Size, numbers: usize, side: f32, slots: usize) {
    let input = tile.input(0);
    let mut scratch = tile.scratch();
    // Each is 0, or the number of a voxel from 1.
    let table: &mut [u32] = take(&mut scratch, slots);
    let voxels: &mut [Voxel] = take(&mut scratch, size.area() as usize);
    table.fill(0);
    let mut count = 0;
    // Neighbours mostly share a voxel.
    let mut last = (0, 0);
    for y in tile.rows() {
        for (x, point) in input.row::<f32>(0, y).chunks_exact(numbers).enumerate() {
            let Some((key, steps)) = locate(point, side.recip()) else { continue };
            if key != last.0 {
                let mut slot = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize & (slots - 1);
                while table[slot] != 0 && voxels[table[slot] as usize - 1].key != key {
                    slot = (slot + 1) & (slots - 1);
                }
                if table[slot] == 0 {
                    voxels[count] = Voxel { key, first: y as u32 * size.width + x as u32, ..Voxel::zeroed() };
                    count += 1;
                    table[slot] = count as u32;
                }
                last = (key, table[slot] as usize - 1);
            }
            let color = point.get(3).map_or(0, |&color| color as u32 as u64);
            let parts = [steps[0], steps[1], steps[2], color >> 16, color >> 8 & 255, color & 255];
            let voxel = &mut voxels[last.1];
            voxel.sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
            voxel.count += 1;
        }
        for point in tile.row_mut::<f32>(0, y).chunks_exact_mut(numbers) {
            point.copy_from_slice(&[f32::NAN, f32::NAN, f32::NAN, 0.0][..numbers]);
        }
    }
    for voxel in &voxels[..count] {
        let row = tile.row_mut::<f32>(0, (voxel.first / size.width) as usize);
        voxel.write_mean(side, &mut row[(voxel.first % size.width) as usize * numbers..][..numbers]);
    }
}

/// From points of `spec` to the same.
pub(super) fn routine(spec: &FrameSpec, side: f32) -> Routine {
    let size = spec.size;
    let numbers = spec.format.components().count();
    let pixels = size.area() as usize;
    let slots = (pixels + pixels / 4).next_power_of_two();
    let routine = Routine::new("voxels")
        .on_cpu(
            #[inline(always)]
            move |tile| average(tile, size, numbers, side, slots),
        )
        .undivided()
        .with_scratch(room::<u32>(slots) + room::<Voxel>(pixels))
        .with_workspace(slots * size_of::<Voxel>() + pixels * size_of::<u32>());
    let source = format!(
        "const int WIDTH = {}, PIXELS = {pixels}, NUMBERS = {numbers};\nconst u32 SLOTS = {slots};\n\
         const float SIDE = {side:e}f, SCALE = {:e}f, STEPS = {STEPS:e}f, REACH = {REACH:e}f;\n{}",
        size.width,
        side.recip(),
        include_str!("voxels.cuh")
    );
    let launches = ["gather", "average", "forget"]
        .map(|entry| Launch::new(entry, [(pixels as u32).div_ceil(THREADS), 1], THREADS));
    // SAFETY: the kernels write their `Workspace`, which is that large, and the output's own pixels.
    unsafe { routine.on_gpu(source, launches) }
}
