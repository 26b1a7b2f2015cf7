//! Keeps each level's strongest corners.

use std::cmp::Reverse;

use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};

use super::super::grid::Best;
use super::atlas::Atlas;
use crate::ops::items::{room, take};

/// Scatters the places, so that equal corners are not all taken from one side of the picture.
const SCATTER: u32 = 0x9e37_79b1;
const THREADS: u32 = 1024;

/// Of a row for each level: its corners from the strongest on, and then zeros.
pub(super) fn spec(atlas: &Atlas) -> FrameSpec {
    let most = atlas.levels.iter().map(|level| level.quota).max().unwrap_or(1);
    FrameSpec::new(Format::F32, Size::new(2 * most as u32, atlas.levels.len() as u32))
}

fn select(atlas: &Atlas, tile: &mut Tile) {
    let found = take::<Best>(&mut tile.scratch(), atlas.grid.count() + 1);
    let order =
        |best: &Best| Reverse(u64::from(best.score) << 32 | u64::from((best.rank() as u32).wrapping_mul(SCATTER)));
    for index in tile.rows() {
        let level = atlas.levels[index];
        let [columns, rows] = level.inner_cells();
        let mut count = 0;
        for row in rows {
            for &corner in tile.input(0).row::<Best>(0, row).get(columns.clone()).unwrap_or_default() {
                found[count] = corner;
                count += usize::from(corner.score != 0);
            }
        }
        let kept = level.quota.min(count);
        if kept < count {
            found[..count].select_nth_unstable_by_key(kept, order);
        }
        found[..kept].sort_unstable_by_key(order);
        let (own, rest) = tile.row_mut::<Best>(0, index).split_at_mut(kept);
        own.copy_from_slice(&found[..kept]);
        rest.fill(Best::default());
    }
}

/// Reads each cell's best corner.
pub(super) fn routine(atlas: &Atlas) -> Routine {
    let bytes = room::<Best>(atlas.grid.count() + 1);
    let source = format!("{}const u32 SCATTER = {SCATTER}u;\n{}", atlas.cuda(), include_str!("select.cuh"));
    let launch = Launch::new("choose", [atlas.levels.len() as u32, 1], THREADS);
    let atlas = atlas.clone();
    let routine =
        Routine::new("select").with_scratch(bytes).with_workspace(bytes).on_cpu(move |tile| select(&atlas, tile));
    // SAFETY: a block writes its level's row of the output, and at most a `Best` for each of its cells in the workspace.
    unsafe { routine.on_gpu(source, [launch]) }
}
