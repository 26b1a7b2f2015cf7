//! One CUDA kernel for a program.
//!
//! A block computes a tile of the output in phases. Each phase but the last fills a window in shared memory with what
//! a stencil, resize or warp reads densely; sparse readers compute just their taps, and small filters of bytes keep
//! their windows in registers. Within a phase, a thread computes a patch of pixels, as straight-line code in which
//! equal expressions are shared. Nothing that a user wrote as text reaches the source.

mod access;
mod coord;
mod emitter;
mod evaluate;
mod formula;
mod gather;
mod held;
mod launch;
mod live;
mod means;
mod pack;
mod resample;
mod spatial;
mod store;
mod tiling;
mod writer;

use emitter::{Emitter, Tables};
use launch::{Chooser, Layer, least_blocks};
use tiling::{Tiler, Tiling};
use writer::{Target, Writer};

use super::Chip;
use crate::hal::{Bound, Shape};
use crate::surface::Component;

pub(super) const ENTRY: &std::ffi::CStr = c"fused";

/// A kernel's source, and what launching it needs.
pub(super) struct Generated {
    pub(super) source: String,
    /// Maps, weights and lookups, to be copied to the device.
    pub(super) tables: Vec<u8>,
    pub(super) grid: [u32; 3],
    pub(super) threads: u32,
}

/// Components of one size are computed together, and each size has a layer of the grid.
fn layers(bound: &Bound) -> Vec<(Vec<Component>, Layer)> {
    let program = &bound.program;
    let measured = || program.means().flat_map(|(node, _)| program.nodes[node].inputs.iter().copied());
    if let Some((_, means)) = program.means().next().filter(|_| program.only_measures()) {
        return vec![(Vec::new(), Layer { channels: measured().collect(), measured: Vec::new(), size: means.size })];
    }
    let components: Vec<_> = bound.output.format().components().zip(bound.program.outputs.iter().copied()).collect();
    let layer = |parts: &[(Component, _)]| {
        let (components, channels): (Vec<Component>, _) = parts.iter().copied().unzip();
        let size = components[0].size(bound.output.size());
        (components, Layer { channels, measured: measured().collect(), size })
    };
    components.chunk_by(|(a, _), (b, _)| a.shared_by == b.shared_by).map(layer).collect()
}

/// Shapes for tuning to try next, going by the first and largest layer.
pub(super) fn neighbours(bound: &Bound, chip: &Chip) -> Vec<Shape> {
    let layers = layers(bound);
    Chooser { tiler: &Tiler::new(bound, layers.len(), chip), chip }.neighbours(&layers[0].1, bound.shape)
}

pub(super) fn generate(bound: &Bound, chip: &Chip) -> Generated {
    let layers = layers(bound);
    let tiler = Tiler::new(bound, layers.len(), chip);
    let (mut shape, mut tilings) = (bound.shape, Vec::new());
    for (_, layer) in &layers {
        tilings.push(Chooser { tiler: &tiler, chip }.choose(layer, shape));
        // One launch has one block size.
        shape.threads = Some(tilings[0].threads as u32);
    }
    let (mut emitter, mut tables, block) = (Emitter::default(), Tables::default(), tilings[0].threads);
    for (index, ((components, _), Tiling { phase, tiles, .. })) in layers.iter().zip(&tilings).enumerate() {
        let condition = format!("blockIdx.z == {index} && blockIdx.x < {} && blockIdx.y < {}", tiles[0], tiles[1]);
        let scope = emitter.open(if layers.len() > 1 { format!("if ({condition})") } else { String::new() });
        emitter.line(format!("const int tile = blockIdx.y * {} + blockIdx.x;", tiles[0]));
        let (emitter, tables) = (&mut emitter, &mut tables);
        means::declare(bound, emitter);
        Writer { bound, tiler: &tiler, emitter, tables, across: tiles[0], threads: block }
            .phase(phase, Target::Output(components));
        means::finish(bound, emitter, tables, block);
        emitter.close(scope);
    }
    let tiles = |axis: usize| tilings.iter().fold(1, |most, tiling| most.max(tiling.tiles[axis] as u32));
    let (grid, blocks) = ([tiles(0), tiles(1), layers.len() as u32], least_blocks(chip, &tilings));
    let header = format!("extern \"C\" __global__ void __launch_bounds__({block}, {blocks}) fused(const Surfaces s)");
    let source = format!("{}\n{header} {{\n{}}}\n", include_str!("prelude.cuh"), emitter.finish());
    Generated { source, tables: tables.finish(), grid, threads: block as u32 }
}
