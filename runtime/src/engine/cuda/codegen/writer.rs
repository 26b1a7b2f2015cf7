//! Writes a phase: its windows, and then its patches.

use std::collections::HashMap;

use super::coord::Coord;
use super::emitter::{Emitter, Tables};
use super::evaluate::Evaluator;
use super::tiling::{Phase, Tiler, WINDOW_HEADER, Window};
use super::{access, store};
use crate::hal::Bound;
use crate::primitive::Border;
use crate::surface::Component;

#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Output(&'a [Component]),
    Window(&'a Window),
}

pub(super) struct Writer<'a> {
    pub(super) bound: &'a Bound,
    pub(super) tiler: &'a Tiler<'a>,
    pub(super) emitter: &'a mut Emitter,
    pub(super) tables: &'a mut Tables,
    /// Tiles in a row.
    pub(super) across: usize,
    pub(super) threads: usize,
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

    fn evaluator<'e>(&'e mut self, phase: &'e Phase) -> Evaluator<'e> {
        let (bound, tiler) = (self.bound, self.tiler);
        Evaluator {
            bound,
            tiler,
            phase,
            emitter: self.emitter,
            tables: self.tables,
            known: HashMap::new(),
            maps: HashMap::new(),
        }
    }

    pub(super) fn phase(&mut self, phase: &Phase, target: Target) {
        self.declare_origin(phase);
        let ([width, height], patches, threads) = (phase.patch, phase.patches(), self.threads);
        // With one patch for each thread, its share of a map is on its way while the window is filled.
        let early = (patches == threads).then(|| self.evaluator(phase).load_maps("threadIdx.x"));
        phase.shared_windows().for_each(|window| self.window(window));
        let scope = self.emitter.open(format!("for (u32 first = 0; first < {patches}; first += {threads})"));
        self.emitter.line("const u32 patch = first + threadIdx.x;");
        if !patches.is_multiple_of(threads) {
            self.emitter.line(format!("if (patch >= {patches}) break;"));
        }
        let (across, origin) = (phase.extent[0] / width, phase.origin_name());
        self.emitter.line(format!("const int column = patch % {across} * {width}, row = patch / {across} * {height};"));
        self.emitter.line(format!("const int x = {origin}.x + column, y = {origin}.y + row;"));
        let output = &self.bound.output;
        let trades = matches!(target, Target::Output([_, ..]))
            && width == 1
            && patches.is_multiple_of(32)
            && store::suits_trading(output);
        let corner = [("x", 0), ("y", 1)].map(|(name, axis)| {
            let (all, touching) = Coord::of_patches(name, phase, axis);
            // A trade needs the whole warp.
            if trades || all == touching {
                return all;
            }
            self.emitter.line(format!("if ({name} < {} || {name} > {}) continue;", touching.low(), touching.high()));
            touching
        });
        let mut evaluator = self.evaluator(phase);
        evaluator.maps = early.unwrap_or_else(|| evaluator.load_maps("patch"));
        for row in 0..height as i32 {
            evaluator.hold(corner.each_ref(), row);
            let y = corner[1].plus(row);
            let pixel = |column| evaluator.channels(&phase.channels, [&corner[0].plus(column), &y], true);
            let (pixels, at): (Vec<_>, _) = ((0..width as i32).map(pixel).collect(), [&corner[0], &y]);
            if let Target::Output(_) = target {
                (0..width as i32).for_each(|column| evaluator.add_to_means([&corner[0].plus(column), &y]));
            }
            match target {
                Target::Output([]) => {}
                Target::Output(components) if trades => {
                    store::by_trading(evaluator.emitter, output, components, at, &pixels[0])
                }
                Target::Output(components) => store::to_output(evaluator.emitter, output, components, at, &pixels),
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
