//! For a given tile and block: each phase's patch, and which readers get a window. None of it changes a byte.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use super::launch::Layer;
use super::resample::AxisFacts;
use crate::Size;
use crate::engine::cuda::Chip;
use crate::engine::cuda::occupancy::DEFAULT_SHARED_BYTES;
use crate::primitive::{Axis, Border, Channel, Node, OUTSIDE, Primitive, Program};
use crate::surface::Element;
use crate::tune::Shape;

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
        Shape { threads, tile, skips_shared_memory: self.phase.windows.is_empty() }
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
    /// A guess at one tile's work, windows included, in units of a few instructions.
    pub(super) cost: f64,
}

/// A phase's result in shared memory.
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

    pub(super) fn origin_name(&self) -> String {
        format!("origin{}", self.id)
    }

    pub(super) fn shared_bytes(&self) -> usize {
        self.windows.iter().map(|window| window.bytes() + window.phase.shared_bytes()).sum()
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
    /// Each warp's points, by node.
    points: HashMap<usize, Vec<[i32; 2]>>,
    /// By the axis's address.
    facts: RefCell<HashMap<usize, AxisFacts>>,
    phases: Cell<usize>,
}

/// The work of one pixel of a node, apart from its inputs'.
fn own_cost(node: &Node) -> f64 {
    let lanes = node.lanes as f64;
    match &node.primitive {
        Primitive::Resample(resample) if resample.is_pick() => 0.0,
        Primitive::Resample(_) | Primitive::Gather(_) => lanes * node.primitive.taps() as f64 / 2.0,
        Primitive::Table(_) | Primitive::Gain(_) => 2.0,
        other => lanes * other.work().map_or(1.0, |work| work.arithmetic as f64 / 3.0 + 2.0 * work.lookups as f64),
    }
}

impl<'a> Tiler<'a> {
    pub(super) fn new(program: &'a Program, layers: usize, chip: &Chip) -> Self {
        let points = program.nodes.iter().enumerate().filter_map(|(index, node)| match &node.primitive {
            Primitive::Gather(warp) => Some((index, warp.points())),
            _ => None,
        });
        let (facts, phases) = Default::default();
        // The declarations' alignment adds a little.
        let shared_bytes = ((chip.shared_bytes() / LEAST_BLOCKS).min(DEFAULT_SHARED_BYTES) - 1024) / layers;
        Self { program, shared_bytes, points: points.collect(), facts, phases }
    }

    pub(super) fn points(&self, node: usize) -> &[[i32; 2]] {
        &self.points[&node]
    }

    pub(super) fn facts(&self, axis: &Axis) -> AxisFacts {
        *self.facts.borrow_mut().entry(std::ptr::from_ref(axis).addr()).or_insert_with(|| AxisFacts::of(axis))
    }

    fn tiling(&self, Layer { channels, size }: &Layer, tile: [usize; 2], threads: usize, may_stage: bool) -> Tiling {
        let tiles = [(size.width as usize).div_ceil(tile[0]), (size.height as usize).div_ceil(tile[1])];
        let range = |index: usize, axis: usize| [index * tile[axis], (index + 1) * tile[axis] - 1].map(|at| at as i32);
        let demands: Vec<Demand> =
            (0..tiles[0] * tiles[1]).map(|at| [range(at % tiles[0], 0), range(at / tiles[0], 1)]).collect();
        Tiling { phase: self.phase(channels, &demands, Some(tile), threads, may_stage), tile, tiles, threads }
    }

    /// With no windows, and one patch for each thread.
    pub(super) fn plain(&self, layer: &Layer, threads: usize) -> Tiling {
        let (width, height) = (self.patch_width(&layer.channels, false), self.heights(&layer.channels, false)[0]);
        self.tiling(layer, [32 * width, threads / 32 * height], threads, false)
    }

    /// `None` if the tile is no shape's, if its windows would be none or too large, or its code too long without.
    pub(super) fn tile(&self, layer: &Layer, tile: [usize; 2], threads: usize, is_staged: bool) -> Option<Tiling> {
        let is_valid = Shape { tile: Some(tile.map(|side| side as u32)), ..Shape::default() }.is_valid();
        let is_possible = match is_staged {
            true => self.cone(&layer.channels).any(|(_, node)| self.is_stageable(node)),
            false => self.direct_cost(&layer.channels) <= MOST_UNROLLED,
        };
        let tiling = (is_valid && is_possible).then(|| self.tiling(layer, tile, threads, is_staged))?;
        (!is_staged || (1..=self.shared_bytes).contains(&tiling.phase.shared_bytes())).then_some(tiling)
    }

    /// The nodes that `channels` need at their own pixel.
    fn cone(&self, channels: &[Channel]) -> impl Iterator<Item = (usize, &'a Node)> + use<'a> {
        let (nodes, mut cone) = (&self.program.nodes, BTreeSet::new());
        let mut pending: Vec<usize> = channels.iter().map(|channel| channel.node).collect();
        while let Some(index) = pending.pop() {
            if cone.insert(index) {
                pending.extend(nodes[index].tapped_and_aligned().1.iter().map(|input| input.node));
            }
        }
        cone.into_iter().map(move |index| (index, &nodes[index]))
    }

    /// Picks and pads read each pixel at most once a patch, so a window would save nothing.
    fn is_stageable(&self, node: &Node) -> bool {
        node.primitive.taps() > 1
    }

    /// The work of one pixel with no windows.
    fn direct_cost(&self, channels: &[Channel]) -> f64 {
        self.cone(channels).map(|(_, node)| own_cost(node) + self.taps_cost(node)).sum()
    }

    fn taps_cost(&self, node: &Node) -> f64 {
        // Without a window, a large filter is a loop of single loads, each with its border rule.
        let large = node.primitive.neighbourhood().filter(|around| around.area() > 25 || own_cost(node) > 15.0);
        let unshared = large.map_or(0.0, |around| own_cost(node) * (around.radius[1] + 2) as f64);
        // An affine warp is often slanted, and then every thread of a load is in another cache line.
        let is_affine = matches!(&node.primitive, Primitive::Gather(warp) if warp.slopes().is_some());
        let loads = node.primitive.taps() as f64 * if is_affine { 2.0 } else { 1.0 };
        loads * self.direct_cost(node.tapped_and_aligned().0) + unshared
    }

    fn staged_stencil_radius(&self, channels: &[Channel], may_stage: bool) -> Option<usize> {
        let windows = self.cone(channels).filter_map(|(_, node)| node.primitive.neighbourhood());
        windows.map(|around| around.radius[1]).max().filter(|_| may_stage)
    }

    /// Whether all the filters of `channels` read only their own column, so that only a tall patch shares their loads.
    fn filters_columns(&self, channels: &[Channel]) -> bool {
        let mut readers = self.cone(channels).filter(|(_, node)| self.is_stageable(node)).peekable();
        let is_column = |node: &Node| node.primitive.neighbourhood().is_some_and(|around| around.radius[0] == 0);
        readers.peek().is_some() && readers.all(|(_, node)| is_column(node))
    }

    /// The work of one pixel's filters. A patch of heavy ones keeps more samples than there are registers.
    fn filter_cost(&self, channels: &[Channel]) -> f64 {
        let filters = self.cone(channels).filter(|(_, node)| matches!(node.primitive, Primitive::Spatial(_)));
        filters.map(|(_, node)| own_cost(node)).sum()
    }

    /// Whether `channels` read through a warp. The larger its patches, the more cache lines each load touches.
    fn warps(&self, channels: &[Channel]) -> bool {
        self.cone(channels).any(|(_, node)| matches!(node.primitive, Primitive::Gather(_)))
    }

    /// Whether `channels` come from a filter whose weights follow a mosaic.
    pub(super) fn is_demosaicked(&self, channels: &[Channel]) -> bool {
        self.cone(channels).any(|(_, node)| matches!(&node.primitive, Primitive::Spatial(it) if it.is_phased()))
    }

    /// Wide enough for wide accesses, and no wider than keeps the code short and the threads many.
    fn patch_width(&self, channels: &[Channel], may_stage: bool) -> usize {
        let cell_bytes = channels.len() * self.program.nodes[channels[0].node].element.bytes();
        if may_stage && self.filters_columns(channels) {
            // Each column keeps its whole window in registers.
            return if channels.len() == 1 { 4 } else { 1 };
        } else if may_stage && self.filter_cost(channels) > 100.0 {
            return 1;
        } else if may_stage && self.cone(channels).any(|(_, node)| self.is_stageable(node)) {
            let is_light =
                self.staged_stencil_radius(channels, true).is_some_and(|radius| radius <= 3) && cell_bytes <= 2;
            return if is_light { 8 } else { 4 };
        }
        match self.direct_cost(channels) {
            ..=1.5 => (16 / cell_bytes.next_power_of_two()).max(4),
            ..=6.0 if cell_bytes == 1 && !self.warps(channels) => 8,
            ..=24.0 => 4,
            ..=64.0 => 2,
            _ => 1,
        }
    }

    /// The heights that a patch may have, the best first where all else is equal.
    fn heights(&self, channels: &[Channel], may_stage: bool) -> &'static [usize] {
        let is_plain = channels.len() == 1 && self.cone(channels).all(|(_, node)| own_cost(node) <= 5.0);
        let needs_parity = self.cone(channels).any(|(_, node)| match &node.primitive {
            Primitive::Gain(gain) => gain.is_phased(),
            Primitive::Spatial(spatial) => spatial.is_phased(),
            // Two rows of a turn share their loads.
            Primitive::Gather(warp) => warp.as_quarter_turn().is_some(),
            Primitive::Resample(resample) => {
                resample.is_pick() && self.facts(&resample.down).formula == Some((1, 0, 1))
            }
            _ => false,
        });
        match self.staged_stencil_radius(channels, may_stage) {
            Some(_) if (is_plain || self.filters_columns(channels)) && !needs_parity => {
                &[8, 10, 9, 7, 6, 5, 4, 3, 2, 1]
            }
            Some(_) if self.filter_cost(channels) > 15.0 && !needs_parity => &[1],
            Some(..=3) => &[2, 4],
            None if self.direct_cost(channels) > 24.0 => &[1],
            None if needs_parity => &[2, 4, 6],
            None if self.direct_cost(channels) <= 1.5 => &[2, 1, 3, 4, 5, 6],
            None if self.warps(channels) => &[1],
            // A light thread needs more bytes in flight, where the picture is large enough to spare the threads.
            None if self.program.nodes[channels[0].node].size.area() >= 1 << 20 => &[2, 1],
            _ => &[1],
        }
    }

    /// A phase that covers each tile's demand. The last phase is given its `tile`, which it must cover exactly.
    fn phase(
        &self,
        channels: &[Channel],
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
        let patch =
            patches.filter(|patch| tile.is_none_or(|tile| tile[1] % patch[1] == 0)).min_by_key(|&patch| work(patch));
        let patch = patch.unwrap_or([width, 1]);

        let mut phase = Phase {
            id: self.phases.replace(self.phases.get() + 1),
            channels: channels.to_vec(),
            size: self.program.nodes[channels[0].node].size,
            patch,
            extent: extent(patch),
            origins: demands.iter().map(|demand| [0, 1].map(|axis| corner(demand, patch, axis))).collect(),
            windows: Vec::new(),
            cost: 0.0,
        };
        let pixels = work(patch) as f64;
        for (index, node) in self.cone(channels) {
            let direct = pixels * self.taps_cost(node);
            let window = (may_stage && self.is_stageable(node)).then(|| self.window(index, &phase, threads)).flatten();
            // A stencil's patch was sized for a window, and would be far too much code without one.
            let is_stencil = node.primitive.neighbourhood().is_some();
            let window = window.filter(|window| is_stencil || window.phase.cost < direct);
            phase.cost += pixels * own_cost(node) + window.as_ref().map_or(direct, |window| window.phase.cost);
            phase.windows.extend(window);
        }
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
        let phase = self.phase(tapped, &demands, None, threads, true);
        let holds_zero = matches!(node.primitive, Primitive::Gather(_));
        // Threads that read down a column meet in few banks, unless a row is an odd number of words.
        let is_turn = matches!(&node.primitive, Primitive::Gather(warp) if warp.as_quarter_turn().is_some());
        let is_even = (phase.extent[0] * cell_bytes).is_multiple_of(8);
        let pitch = phase.extent[0] + if is_turn && is_even && cell_bytes < 4 { 4 / cell_bytes } else { 0 };
        Some(Window { reader, element, cell_bytes, pitch, border, holds_zero, phase })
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
