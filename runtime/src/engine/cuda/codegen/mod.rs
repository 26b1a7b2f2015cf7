//! One CUDA kernel for a program.
//!
//! A block computes a tile of the output in phases. Each phase but the last fills a window in shared memory with what
//! a stencil, resize or warp reads densely; sparse readers compute just their taps. Within a phase, a thread computes a
//! patch of pixels in registers, as straight-line code in which equal expressions are shared. Nothing that a user
//! wrote as text reaches the source.

mod access;
mod coord;
mod emitter;
mod evaluate;
mod formula;
mod gather;
mod launch;
mod resample;
mod spatial;
mod store;
mod tiling;

use std::collections::HashMap;

use coord::Coord;
use emitter::{Emitter, Tables};
use evaluate::Evaluator;
use launch::{Chooser, Layer, resident_blocks};
use tiling::{Phase, Tiler, Tiling, WINDOW_HEADER, Window};

use super::Chip;
use crate::engine::Bound;
use crate::primitive::Border;
use crate::surface::Component;
use crate::tune::Shape;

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
    let components: Vec<_> = bound.output.format().components().zip(bound.program.outputs.iter().copied()).collect();
    let layer = |parts: &[(Component, _)]| {
        let (components, channels): (Vec<Component>, _) = parts.iter().copied().unzip();
        let size = components[0].size(bound.output.size());
        (components, Layer { channels, size })
    };
    components.chunk_by(|(a, _), (b, _)| a.shared_by == b.shared_by).map(layer).collect()
}

/// Shapes for tuning to try next, going by the first and largest layer.
pub(super) fn neighbours(bound: &Bound, chip: &Chip) -> Vec<Shape> {
    let layers = layers(bound);
    Chooser { tiler: &Tiler::new(&bound.program, layers.len(), chip), chip }.neighbours(&layers[0].1, bound.shape)
}

pub(super) fn generate(bound: &Bound, chip: &Chip) -> Generated {
    let layers = layers(bound);
    let tiler = Tiler::new(&bound.program, layers.len(), chip);
    let (mut emitter, mut tables) = (Emitter::default(), Tables::default());
    let (mut grid, mut shared_bytes, mut shape, mut block) = ([1, 1, layers.len() as u32], 0, bound.shape, 0);
    for (index, (components, layer)) in layers.iter().enumerate() {
        let Tiling { phase, tiles, threads, .. } = Chooser { tiler: &tiler, chip }.choose(layer, shape);
        // One launch has one block size.
        (shape.threads, block) = (Some(threads as u32), threads);
        grid = [grid[0].max(tiles[0] as u32), grid[1].max(tiles[1] as u32), grid[2]];
        shared_bytes += phase.shared_bytes();
        let condition = format!("blockIdx.z == {index} && blockIdx.x < {} && blockIdx.y < {}", tiles[0], tiles[1]);
        let scope = emitter.open(if layers.len() > 1 { format!("if ({condition})") } else { String::new() });
        emitter.line(format!("const int tile = blockIdx.y * {} + blockIdx.x;", tiles[0]));
        let mut writer =
            Writer { bound, tiler: &tiler, emitter: &mut emitter, tables: &mut tables, across: tiles[0], threads };
        writer.phase(&phase, Target::Output(components));
        emitter.close(scope);
    }
    let blocks = if shared_bytes > 0 { resident_blocks(chip, block, shared_bytes).max(1) } else { 1 };
    let header = format!("extern \"C\" __global__ void __launch_bounds__({block}, {blocks}) fused(const Surfaces s)");
    let source = format!("{}\n{header} {{\n{}}}\n", include_str!("prelude.cuh"), emitter.finish());
    Generated { source, tables: tables.finish(), grid, threads: block as u32 }
}

#[derive(Clone, Copy)]
enum Target<'a> {
    Output(&'a [Component]),
    Window(&'a Window),
}

struct Writer<'a> {
    bound: &'a Bound,
    tiler: &'a Tiler<'a>,
    emitter: &'a mut Emitter,
    tables: &'a mut Tables,
    /// Tiles in a row.
    across: usize,
    threads: usize,
}

impl Writer<'_> {
    /// Declares where the phase starts for this block: by a formula if there is one, else from a table.
    fn declare_origin(&mut self, phase: &Phase) {
        let (origins, across) = (&phase.origins, self.across);
        let step = |axis: usize, next: usize| origins.get(next).map_or(0, |next| next[axis] - origins[0][axis]);
        let (first, steps) = (origins[0], [step(0, 1), step(1, across)]);
        let predicted =
            |tile: usize| [first[0] + (tile % across) as i32 * steps[0], first[1] + (tile / across) as i32 * steps[1]];
        let origin = if origins.iter().copied().eq((0..origins.len()).map(predicted)) {
            format!("make_int2({} + blockIdx.x * {}, {} + blockIdx.y * {})", first[0], steps[0], first[1], steps[1])
        } else {
            format!("__ldg({} + tile)", self.tables.add("int2", origins))
        };
        self.emitter.line(format!("const int2 {} = {origin};", phase.origin_name()));
    }

    fn phase(&mut self, phase: &Phase, target: Target) {
        self.declare_origin(phase);
        for window in &phase.windows {
            self.window(window);
        }
        let ([columns, rows], [width, height], threads) = (phase.extent, phase.patch, self.threads);
        let (across, origin) = (columns / width, phase.origin_name());
        let patches = across * (rows / height);
        let scope = self.emitter.open(format!("for (u32 patch = threadIdx.x; patch < {patches}; patch += {threads})"));
        self.emitter.line(format!("const int column = patch % {across} * {width}, row = patch / {across} * {height};"));
        self.emitter.line(format!("const int x = {origin}.x + column, y = {origin}.y + row;"));
        let corner = [("x", 0), ("y", 1)].map(|(name, axis)| {
            let (coord, may_be_outside) = Coord::of_patch(name, phase, axis);
            if may_be_outside {
                self.emitter.line(format!("if ({name} < {} || {name} > {}) continue;", coord.low(), coord.high()));
            }
            coord
        });
        let (bound, tiler) = (self.bound, self.tiler);
        let mut evaluator =
            Evaluator { bound, tiler, phase, emitter: self.emitter, tables: self.tables, known: HashMap::new() };
        for row in 0..height as i32 {
            let y = corner[1].plus(row);
            let pixel = |column| evaluator.channels(&phase.channels, [&corner[0].plus(column), &y], true);
            let pixels: Vec<_> = (0..width as i32).map(pixel).collect();
            match target {
                Target::Output(components) => {
                    store::to_output(evaluator.emitter, &bound.output, components, [&corner[0], &y], &pixels);
                }
                Target::Window(window) => store::to_window(evaluator.emitter, window, row, &pixels),
            }
        }
        self.emitter.close(scope);
    }

    fn window(&mut self, window: &Window) {
        let (name, phase) = (window.name(), &window.phase);
        self.emitter.line(format!("__shared__ __align__(16) u8 {name}[{}];", window.bytes()));
        if window.holds_zero {
            self.emitter.line(format!("if (threadIdx.x == 0) *(int4*){name} = make_int4(0, 0, 0, 0);"));
        }
        self.phase(phase, Target::Window(window));
        if let Some((border, [across, down])) = window.border {
            let cell = access::vector_type(window.cell_bytes);
            let border = match border {
                Border::Replicate => 0,
                Border::Mirror => 1,
                Border::Zero => 2,
            };
            let ([columns, rows], origin, size) = (phase.extent, phase.origin_name(), phase.size);
            self.emitter.line(format!(
                "extend<{cell}, {border}, {across}, {down}, {columns}, {rows}, {}, {}>(({cell}*)({name} + {WINDOW_HEADER}), \
                 {origin}.x, {origin}.y, {}, {});",
                window.pitch, self.threads, size.width, size.height
            ));
        }
        self.emitter.line("__syncthreads();");
    }
}
