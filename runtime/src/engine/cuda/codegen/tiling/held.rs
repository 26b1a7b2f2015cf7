//! Which filters get their windows in registers, and the patches that suit those.

use super::{Demand, Phase, Tiler, Window, own_cost};
use crate::engine::cuda::codegen::launch::Layer;
use crate::primitive::{Channel, Node, Order, Primitive, Spatial};
use crate::surface::Element;

const WIDTH: usize = 8;
/// A taller patch repeats less work, and leaves fewer threads.
const HEIGHTS: [usize; 5] = [16, 12, 8, 6, 4];
/// A multiprocessor's registers hold this many such threads, and it is busy with a few less.
const RESIDENT_THREADS: usize = 512;
const ENOUGH_THREADS: usize = 448;
/// All filters together reach at most a word to each side.
const MOST_REACH: usize = 4;
/// With more work in a pixel, a patch's code is too long.
const MOST_COST: f64 = 40.0;

impl Tiler<'_> {
    /// Whether the layer has filters, and all are small ones of single bytes.
    pub(in crate::engine::cuda::codegen) fn holds(&self, layer: &Layer) -> bool {
        layer.measured.is_empty()
            && self.cone(&layer.channels).any(|(_, node)| self.is_stageable(node))
            && self.held_cost(&layer.channels, MOST_REACH).is_some_and(|cost| cost <= MOST_COST)
    }

    /// The work of one pixel, if its filters can be held and together reach no further than `reach`.
    fn held_cost(&self, channels: &[Channel], reach: usize) -> Option<f64> {
        let inputs_cost = |node: &Node| {
            if !self.is_stageable(node) {
                return Some(self.taps_cost(node));
            }
            let (around, tapped) = (node.primitive.neighbourhood()?, node.tapped_and_aligned().0);
            // Registers have no addresses, so no filter with a loop can read them.
            let is_unrolled = match &node.primitive {
                Primitive::Spatial(Spatial::Rank(rank)) => rank.order != Order::Median || around.sides() == [3, 3],
                Primitive::Spatial(Spatial::Bilateral(_)) => false,
                Primitive::Spatial(other) => !other.is_phased(),
                _ => true,
            };
            let are_bytes = tapped.len() == 1 && self.program.feeder(node).element == Element::U8;
            let left = reach.checked_sub(around.radius[0].max(around.radius[1]))?;
            // Each thread computes a held window's margin again.
            (is_unrolled && are_bytes && !self.has_long_formulas(tapped)).then(|| self.held_cost(tapped, left))?
        };
        self.cone(channels).map(|(_, node)| Some(own_cost(node) + inputs_cost(node)?)).sum()
    }

    /// A tile of one patch for each thread, as tall as leaves enough of them.
    pub(super) fn held_tile(&self, Layer { size, .. }: &Layer, threads: usize) -> [usize; 2] {
        let is_enough =
            |&height: &usize| size.area() as usize / (WIDTH * height) >= ENOUGH_THREADS * self.multiprocessors;
        // Narrow loads take more registers than a tall patch leaves.
        let height = HEIGHTS.into_iter().find(is_enough).filter(|_| self.is_aligned).unwrap_or(4);
        // A warp spans the tile, unless half of the last one would idle.
        let across = if (size.width as usize - 1) % (32 * WIDTH) < 16 * WIDTH { 16 } else { 32 };
        [across * WIDTH, threads / across * height]
    }

    /// Whether the GPU holds all the phase's threads at once, so that they load at the same time.
    pub(in crate::engine::cuda::codegen) fn is_one_wave(&self, phase: &Phase) -> bool {
        phase.size.area() as usize / (phase.patch[0] * phase.patch[1]) <= RESIDENT_THREADS * self.multiprocessors
    }

    pub(super) fn held_phase(
        &self,
        channels: &[Channel],
        demands: &[Demand],
        tile: [usize; 2],
        threads: usize,
    ) -> Phase {
        let suits = |&height: &usize| tile[1].is_multiple_of(height) && tile[0] / WIDTH * (tile[1] / height) >= threads;
        let height = HEIGHTS.into_iter().find(suits).unwrap_or(2);
        Phase {
            extent: tile,
            origins: demands.iter().map(|demand| demand.map(|[first, _]| first)).collect(),
            cost: (tile[0] * tile[1]) as f64 * self.held_cost(channels, MOST_REACH).unwrap_or_default(),
            ..self.patch_phase(channels, [WIDTH, height], [0; 2])
        }
    }

    /// The phase of one patch and `reach` around it.
    fn patch_phase(&self, channels: &[Channel], patch: [usize; 2], reach: [i32; 2]) -> Phase {
        let window = |(reader, node): (usize, &Node)| {
            let around = node.primitive.neighbourhood().filter(|_| self.is_stageable(node))?;
            let reach = [0, 1].map(|axis| reach[axis] + around.radius[axis] as i32);
            Some(Window {
                reader,
                phase: self.patch_phase(node.tapped_and_aligned().0, patch, reach),
                element: Element::U8,
                cell_bytes: 1,
                pitch: 0,
                border: Some((around.border, around.radius)),
                holds_zero: false,
                held_reach: Some(reach),
            })
        };
        Phase {
            id: self.new_phase(),
            channels: channels.to_vec(),
            size: self.program.nodes[channels[0].node].size,
            patch,
            extent: patch,
            origins: Vec::new(),
            windows: self.cone(channels).filter_map(window).collect(),
            reused: Vec::new(),
            cost: 0.0,
        }
    }
}
