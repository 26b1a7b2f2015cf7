//! For a given tile and block: each phase's patch, and which readers get a window. None of it changes a byte.

mod held;
mod patch;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};

use patch::own_cost;

use super::access::plane_alignment;
use super::launch::Layer;
use super::resample::AxisFacts;
use crate::Size;
use crate::engine::cuda::Chip;
use crate::engine::cuda::occupancy::DEFAULT_SHARED_BYTES;
use crate::hal::{Bound, Shape};
use crate::primitive::{Axis, Border, Channel, OUTSIDE, Primitive, Program};
use crate::surface::{Element, Layout};

/// Bytes before a window's cells. A warp's are zero, and stand for everything far outside the picture.
pub(super) const WINDOW_HEADER: usize = 16;
/// Of a multiprocessor's shared memory, a block leaves room for this many.
const LEAST_BLOCKS: usize = 3;
/// Without windows a pixel's work is straight-line code, and much more than this takes minutes to compile.
const MOST_UNROLLED: f64 = 400.0;

/// A layer's work, divided among blocks.
pub(super) struct Tiling {
    /// The last one.
    pub(super) phase: Phase,
    pub(super) tile: [usize; 2],
    /// Across and down.
    pub(super) tiles: [usize; 2],
    pub(super) threads: usize,
}

impl Tiling {
    pub(super) fn shape(&self) -> Shape {
        let (threads, tile) = (Some(self.threads as u32), Some(self.tile.map(|side| side as u32)));
        Shape { threads, tile, skips_shared_memory: self.phase.shared_bytes() == 0 }
    }
}

/// Channels that a block computes together, over a rectangle.
pub(super) struct Phase {
    id: usize,
    pub(super) channels: Vec<Channel>,
    /// Of the whole picture.
    pub(super) size: Size,
    /// A thread's pixels. The width is a power of two.
    pub(super) patch: [usize; 2],
    /// The rectangle's size, in whole patches.
    pub(super) extent: [usize; 2],
    /// The rectangle's corner for each tile, perhaps outside the picture.
    pub(super) origins: Vec<[i32; 2]>,
    pub(super) windows: Vec<Window>,
    /// Nodes that it reads from the windows of its filters, since computing them again would repeat a filter.
    pub(super) reused: Vec<usize>,
    /// A guess at one tile's work, windows included, in units of a few instructions.
    pub(super) cost: f64,
}

/// A phase's result, in shared memory or in each thread's registers.
pub(super) struct Window {
    /// The node that reads it.
    pub(super) reader: usize,
    pub(super) phase: Phase,
    pub(super) element: Element,
    /// A pixel's lanes, padded to a power of two.
    pub(super) cell_bytes: usize,
    /// In cells.
    pub(super) pitch: usize,
    /// What lies outside the picture, and how far.
    pub(super) border: Option<(Border, [usize; 2])>,
    pub(super) holds_zero: bool,
    /// If each thread holds its own in registers, how far that reaches beyond the patch.
    pub(super) held_reach: Option<[i32; 2]>,
}

fn patch_alignment(patch: [usize; 2], axis: usize) -> usize {
    // Down the picture, only the parity is of use.
    if axis == 0 { patch[0] } else { 2 - patch[1] % 2 }
}

impl Phase {
    /// What every patch's corner is a multiple of.
    pub(super) fn alignment(&self, axis: usize) -> usize {
        patch_alignment(self.patch, axis)
    }

    pub(super) fn patches(&self) -> usize {
        self.extent[0] / self.patch[0] * (self.extent[1] / self.patch[1])
    }

    pub(super) fn origin_name(&self) -> String {
        format!("origin{}", self.id)
    }

    pub(super) fn shared_bytes(&self) -> usize {
        self.shared_windows().map(|window| window.bytes() + window.phase.shared_bytes()).sum()
    }

    /// The window that has `channel` at each of the phase's own pixels, and its lane there.
    pub(super) fn holder(&self, program: &Program, channel: Channel) -> Option<(&Window, usize)> {
        let is_filters = |window: &&Window| program.nodes[window.reader].primitive.neighbourhood().is_some();
        self.shared_windows().filter(is_filters).find_map(|window| {
            let lane = window.phase.channels.iter().position(|&held| held == channel);
            lane.map(|lane| (window, lane)).or_else(|| window.phase.holder(program, channel))
        })
    }

    pub(super) fn shared_windows(&self) -> impl Iterator<Item = &Window> {
        self.windows.iter().filter(|window| window.held_reach.is_none())
    }
}

impl Window {
    pub(super) fn name(&self) -> String {
        format!("window{}", self.phase.id)
    }

    pub(super) fn bytes(&self) -> usize {
        WINDOW_HEADER + self.pitch * self.phase.extent[1] * self.cell_bytes
    }
}

/// The first and last pixel that a tile needs, on each axis.
type Demand = [[i32; 2]; 2];

pub(super) struct Tiler<'a> {
    program: &'a Program,
    shared_bytes: usize,
    multiprocessors: usize,
    /// Whether the inputs can be loaded by words.
    is_aligned: bool,
    /// Each warp's points, by node.
    points: HashMap<usize, Vec<[i32; 2]>>,
    /// By the axis's address.
    facts: RefCell<HashMap<usize, AxisFacts>>,
    phases: Cell<usize>,
}

impl<'a> Tiler<'a> {
    pub(super) fn new(bound: &'a Bound, layers: usize, chip: &Chip) -> Self {
        let program: &Program = &bound.program;
        let points = program.nodes.iter().enumerate().filter_map(|(index, node)| match &node.primitive {
            Primitive::Gather(warp) => Some((index, warp.points())),
            _ => None,
        });
        let (facts, phases) = Default::default();
        // The declarations' alignment adds a little.
        let shared_bytes = ((chip.shared_bytes() / LEAST_BLOCKS).min(DEFAULT_SHARED_BYTES) - 1024) / layers;
        let multiprocessors = chip.multiprocessors() as usize;
        let is_aligned = bound.inputs.iter().flat_map(Layout::planes).all(|plane| plane_alignment(plane) >= 4);
        Self { program, shared_bytes, multiprocessors, is_aligned, points: points.collect(), facts, phases }
    }

    pub(super) fn points(&self, node: usize) -> &[[i32; 2]] {
        &self.points[&node]
    }

    pub(super) fn facts(&self, axis: &Axis) -> AxisFacts {
        *self.facts.borrow_mut().entry(std::ptr::from_ref(axis).addr()).or_insert_with(|| AxisFacts::of(axis))
    }

    fn new_phase(&self) -> usize {
        self.phases.replace(self.phases.get() + 1)
    }

    fn tiling(&self, layer: &Layer, tile: [usize; 2], threads: usize, may_stage: bool) -> Tiling {
        let Layer { channels, measured, size } = layer;
        let tiles = [(size.width as usize).div_ceil(tile[0]), (size.height as usize).div_ceil(tile[1])];
        let range = |index: usize, axis: usize| [index * tile[axis], (index + 1) * tile[axis] - 1].map(|at| at as i32);
        let demands: Vec<Demand> =
            (0..tiles[0] * tiles[1]).map(|at| [range(at % tiles[0], 0), range(at / tiles[0], 1)]).collect();
        let phase = match !may_stage && self.holds(layer) {
            true => self.held_phase(channels, &demands, tile, threads),
            false => self.phase([channels, measured], &demands, Some(tile), threads, may_stage),
        };
        Tiling { phase, tile, tiles, threads }
    }

    /// With no shared memory, and one patch for each thread.
    pub(super) fn plain(&self, layer: &Layer, threads: usize) -> Tiling {
        if self.holds(layer) {
            return self.tiling(layer, self.held_tile(layer, threads), threads, false);
        }
        let (width, height) = (self.patch_width(&layer.channels, false), self.heights(&layer.channels, false)[0]);
        self.tiling(layer, [32 * width, threads / 32 * height], threads, false)
    }

    /// `None` if the tile is no shape's, if its windows would be none or too large, or its code too long without.
    pub(super) fn tile(&self, layer: &Layer, tile: [usize; 2], threads: usize, is_staged: bool) -> Option<Tiling> {
        let is_valid = Shape { tile: Some(tile.map(|side| side as u32)), ..Shape::default() }.is_valid();
        let is_possible = match is_staged {
            true => self.cone(&layer.channels).any(|(_, node)| self.is_stageable(node)),
            false => self.holds(layer) || self.direct_cost(&layer.channels) <= MOST_UNROLLED,
        };
        let tiling = (is_valid && is_possible).then(|| self.tiling(layer, tile, threads, is_staged))?;
        (!is_staged || (1..=self.shared_bytes).contains(&tiling.phase.shared_bytes())).then_some(tiling)
    }

    /// A phase that covers each tile's demand. The last phase is given its `tile`, which it must cover exactly.
    fn phase(
        &self,
        [channels, measured]: [&[Channel]; 2],
        demands: &[Demand],
        tile: Option<[usize; 2]>,
        threads: usize,
        may_stage: bool,
    ) -> Phase {
        let width = self.patch_width(channels, may_stage);
        let corner = |demand: &Demand, patch, axis: usize| {
            demand[axis][0] - demand[axis][0].rem_euclid(patch_alignment(patch, axis) as i32)
        };
        let extent = |patch: [usize; 2]| {
            let needed =
                |axis: usize| demands.iter().map(move |demand| demand[axis][1] + 1 - corner(demand, patch, axis));
            [0, 1].map(|axis| (needed(axis).max().unwrap_or(1) as usize).next_multiple_of(patch[axis]))
        };
        // In pixels, counting threads that idle in the last round, and half of the rows that a stencil reads again.
        let overlap = self.staged_stencil_radius(channels, may_stage).unwrap_or(0);
        let work = |patch: [usize; 2]| {
            let [columns, rows] = extent(patch);
            (columns / patch[0] * (rows / patch[1])).next_multiple_of(threads) * patch[0] * (patch[1] + overlap)
        };
        // A resize's small tile has too few wide patches to go round.
        let widths = [width, 2, 1].into_iter().take(if tile.is_some() && may_stage && overlap == 0 { 3 } else { 1 });
        let patches =
            widths.flat_map(|width| self.heights(channels, may_stage).iter().map(move |&height| [width, height]));
        let patches = patches.filter(|patch| tile.is_none_or(|tile| tile[1] % patch[1] == 0));
        // Each round waits for memory once.
        let rounds = |patch: [usize; 2]| work(patch) / (threads * patch[0] * (patch[1] + overlap));
        let patch = patches.min_by_key(|&patch| (work(patch), if tile.is_none() { rounds(patch) } else { 0 }));
        let patch = patch.unwrap_or([width, 1]);

        let mut phase = Phase {
            id: self.new_phase(),
            channels: channels.to_vec(),
            size: self.program.nodes[channels[0].node].size,
            patch,
            extent: extent(patch),
            origins: demands.iter().map(|demand| [0, 1].map(|axis| corner(demand, patch, axis))).collect(),
            windows: Vec::new(),
            reused: Vec::new(),
            cost: 0.0,
        };
        let pixels = work(patch) as f64;
        let mut needed: BTreeMap<usize, Vec<Channel>> = BTreeMap::new();
        channels.iter().chain(measured).for_each(|&channel| needed.entry(channel.node).or_default().push(channel));
        // Readers come first, so that their windows are known.
        while let Some((index, lanes)) = needed.pop_last() {
            let node = &self.program.nodes[index];
            let is_held = lanes.iter().all(|&lane| phase.holder(self.program, lane).is_some());
            if is_held && self.cone(&lanes).any(|(_, node)| self.is_stageable(node)) {
                phase.reused.push(index);
                continue;
            }
            node.tapped_and_aligned().1.iter().for_each(|&input| needed.entry(input.node).or_default().push(input));
            let direct = pixels * self.taps_cost(node);
            let window = (may_stage && self.is_stageable(node)).then(|| self.window(index, &phase, threads)).flatten();
            // A stencil's patch was sized for a window, and would be far too much code without one.
            let is_stencil = node.primitive.neighbourhood().is_some();
            let window = window.filter(|window| is_stencil || window.phase.cost < direct);
            phase.cost += pixels * own_cost(node) + window.as_ref().map_or(direct, |window| window.phase.cost);
            phase.windows.extend(window);
        }
        phase.windows.reverse();
        // Storing the result, and the barrier after it.
        phase.cost += pixels + 4.0 * threads as f64;
        phase
    }

    /// The window of node `reader`'s inputs that serves all of `outer`, unless it could never fit.
    fn window(&self, reader: usize, outer: &Phase, threads: usize) -> Option<Window> {
        let node = &self.program.nodes[reader];
        let element = self.program.feeder(node).element;
        let tapped = node.tapped_and_aligned().0;
        let cell_bytes = (tapped.len() * element.bytes()).next_power_of_two();
        let demands: Vec<Demand> =
            outer.origins.iter().map(|&origin| self.demand(reader, origin, outer.extent)).collect();
        let longest = |axis: usize| demands.iter().map(|demand| (demand[axis][1] - demand[axis][0] + 1) as usize).max();
        let border = match (&node.primitive, node.primitive.neighbourhood()) {
            (_, Some(around)) => Some((around.border, around.radius)),
            _ if longest(0)? * longest(1)? * cell_bytes > self.shared_bytes => return None,
            (Primitive::Gather(warp), _) if !warp.is_nearest() => Some((Border::Zero, [1, 1])),
            _ => None,
        };
        let phase = self.phase([tapped, &[]], &demands, None, threads, true);
        let holds_zero = matches!(node.primitive, Primitive::Gather(_));
        // Threads that read down a column meet in few banks, unless a row is an odd number of words.
        let is_turn = matches!(&node.primitive, Primitive::Gather(warp) if warp.as_quarter_turn().is_some());
        let is_even = (phase.extent[0] * cell_bytes).is_multiple_of(8);
        let pitch = phase.extent[0] + if is_turn && is_even && cell_bytes < 4 { 4 / cell_bytes } else { 0 };
        Some(Window { reader, element, cell_bytes, pitch, border, holds_zero, held_reach: None, phase })
    }

    /// What node `reader` reads for the rectangle of `extent` at `origin`.
    fn demand(&self, reader: usize, origin: [i32; 2], extent: [usize; 2]) -> Demand {
        let node = &self.program.nodes[reader];
        let ends = [0, 1].map(|axis| [origin[axis], origin[axis] + extent[axis] as i32 - 1]);
        let inside = |axis: usize, length: u32| {
            let [first, last] = ends[axis].map(|end| end.clamp(0, length as i32 - 1) as usize);
            first..last + 1
        };
        let (columns, rows) = (inside(0, node.size.width), inside(1, node.size.height));
        match &node.primitive {
            Primitive::Resample(resample) => [(&resample.across, columns), (&resample.down, rows)]
                .map(|(axis, outputs)| self.facts(axis).reach(axis, outputs)),
            Primitive::Gather(warp) => {
                let (mut least, mut most) = ([i32::MAX; 2], [i32::MIN; 2]);
                for row in self.points(reader).chunks(node.size.width as usize).take(rows.end).skip(rows.start) {
                    for point in row[columns.clone()].iter().filter(|&&point| point != OUTSIDE) {
                        least = [least[0].min(point[0]), least[1].min(point[1])];
                        most = [most[0].max(point[0]), most[1].max(point[1])];
                    }
                }
                let more = i32::from(!warp.is_nearest());
                [0, 1]
                    .map(|axis| if least[0] > most[0] { [0, 1] } else { [least[axis] >> 8, (most[axis] >> 8) + more] })
            }
            other => {
                let radius = other.neighbourhood().map_or([0; 2], |around| around.radius);
                [0, 1].map(|axis| [ends[axis][0] - radius[axis] as i32, ends[axis][1] + radius[axis] as i32])
            }
        }
    }
}
