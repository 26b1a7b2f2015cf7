//! Chooses the tile and the block, by the work that they cause and the occupancy that they allow.

use super::tiling::{Tiler, Tiling};
use crate::Size;
use crate::engine::cuda::{Chip, OccupancyFlags, Resources};
use crate::hal::Shape;
use crate::primitive::Channel;

/// A block has at least a warp for each of a multiprocessor's four schedulers.
const BLOCKS: [usize; 2] = [128, 256];
/// Tuning also tries these, which the estimate cannot judge.
const OTHER_BLOCKS: [usize; 2] = [64, 512];
const TILES: [[usize; 2]; 7] = [[128, 64], [128, 32], [64, 32], [64, 16], [32, 16], [32, 8], [16, 8]];
/// Blocks that wait at a barrier need others to run meanwhile, so the compiler is held to this many registers.
const REGISTERS: u32 = 64;
/// Windows in registers take many, and with more than this too few warps are resident.
const HELD_REGISTERS: u32 = 128;
/// A thread of one pixel mostly waits for loads that depend on loads, so as many as can be are kept resident.
const LEAN_REGISTERS: u32 = 32;
/// A pixel of more work than this would spill from those.
const MOST_LEAN: f64 = 200.0;
const ALL_REGISTERS: u32 = 255;
/// Tuning leaves out tilings whose estimate is this many times the best.
const HOPELESS: f64 = 4.0;

/// Channels of one size, which are computed together.
#[derive(Clone)]
pub(super) struct Layer {
    pub(super) channels: Vec<Channel>,
    /// Those that are added up beside them.
    pub(super) measured: Vec<Channel>,
    pub(super) size: Size,
}

pub(super) struct Chooser<'a> {
    pub(super) tiler: &'a Tiler<'a>,
    pub(super) chip: &'a Chip,
}

/// The blocks that a multiprocessor holds, if each thread takes all of `registers`.
fn resident_blocks(chip: &Chip, threads: usize, registers: u32, shared_bytes: usize) -> usize {
    chip.occupancy(&Resources::new(registers, shared_bytes), threads as u32, 0, OccupancyFlags::Default).blocks as usize
}

/// The blocks that the compiler must leave room for on a multiprocessor, which bounds a thread's registers.
pub(super) fn least_blocks(chip: &Chip, layers: &[Tiling]) -> usize {
    let shared_bytes = layers.iter().map(|tiling| tiling.phase.shared_bytes()).sum();
    let registers = |Tiling { phase, tile, .. }: &Tiling| {
        if phase.shared_bytes() > 0 {
            REGISTERS
        } else if !phase.windows.is_empty() {
            HELD_REGISTERS
        } else if phase.patch == [1, 1] && phase.cost <= MOST_LEAN * (tile[0] * tile[1]) as f64 {
            LEAN_REGISTERS
        } else {
            ALL_REGISTERS
        }
    };
    let most = layers.iter().map(registers).max().unwrap_or(ALL_REGISTERS);
    resident_blocks(chip, layers[0].threads, most, shared_bytes).max(1)
}

impl Chooser<'_> {
    /// The work, raised by as much as the tiles are too few or too large to fill the GPU.
    fn estimate(&self, tiling: &Tiling) -> f64 {
        let (tiles, multiprocessors) = (tiling.phase.origins.len(), self.chip.multiprocessors() as usize);
        let resident = |threads, shared| resident_blocks(self.chip, threads, REGISTERS, shared) * multiprocessors;
        let running = tiles.min(resident(tiling.threads, tiling.phase.shared_bytes())) * tiling.threads;
        let emptiness = (resident(BLOCKS[0], 0) * BLOCKS[0]) as f64 / running.max(1) as f64;
        tiling.phase.cost * tiles as f64 * emptiness.max(1.0).sqrt()
    }

    /// With windows, if they fit. Unless `threads` says, the block is the smallest that keeps the most threads resident.
    fn staged(&self, layer: &Layer, tile: [usize; 2], threads: Option<usize>) -> Option<Tiling> {
        let with = |threads| self.tiler.tile(layer, tile, threads, true);
        let first = with(threads.unwrap_or(BLOCKS[0]))?;
        let resident =
            |&threads: &usize| threads * resident_blocks(self.chip, threads, REGISTERS, first.phase.shared_bytes());
        match threads.or(BLOCKS.into_iter().rev().max_by_key(resident)) {
            Some(threads) if threads != first.threads => with(threads),
            _ => Some(first),
        }
    }

    /// The tilings that are worth an estimate, with the plain one first.
    fn tilings(&self, layer: &Layer, threads: Option<usize>) -> impl Iterator<Item = Tiling> {
        let staged = TILES.into_iter().filter_map(move |tile| self.staged(layer, tile, threads));
        [self.tiler.plain(layer, threads.unwrap_or(BLOCKS[0]))].into_iter().chain(staged)
    }

    /// What `shape` says, as far as that can be had, and otherwise what the estimate prefers.
    pub(super) fn choose(&self, layer: &Layer, shape: Shape) -> Tiling {
        let threads = shape.threads.map(|threads| (threads as usize).next_multiple_of(32).min(OTHER_BLOCKS[1]));
        let given = shape.tile.map(|tile| tile.map(|side| side as usize)).and_then(|tile| {
            match shape.skips_shared_memory {
                true => None,
                false => self.staged(layer, tile, threads),
            }
            .or_else(|| self.tiler.tile(layer, tile, threads.unwrap_or(BLOCKS[0]), false))
        });
        let estimated = || self.tilings(layer, threads).min_by(|a, b| self.estimate(a).total_cmp(&self.estimate(b)));
        let held = || self.tiler.holds(layer).then(|| self.tiler.plain(layer, threads.unwrap_or(BLOCKS[0])));
        given.or_else(held).or_else(estimated).expect("there is always the plain tiling")
    }

    /// Shapes that differ from `shape` in one respect, for tuning to try.
    pub(super) fn neighbours(&self, layer: &Layer, shape: Shape) -> Vec<Shape> {
        let current = self.choose(layer, shape);
        let ([width, height], is_staged) = (current.tile, current.phase.shared_bytes() > 0);
        let tiles = [[2 * width, height], [width, 2 * height], [width / 2, height], [width, height / 2]];
        let retiled = tiles.into_iter().filter_map(|tile| self.tiler.tile(layer, tile, current.threads, is_staged));
        let reblocked = BLOCKS.into_iter().chain(OTHER_BLOCKS).filter_map(|threads| match is_staged {
            true => self.tiler.tile(layer, current.tile, threads, true),
            false => Some(self.tiler.plain(layer, threads)),
        });
        let others = retiled.chain(reblocked).chain(self.tilings(layer, None));
        let mut shapes = Vec::new();
        for tiling in others.filter(|other| self.estimate(other) < HOPELESS * self.estimate(&current)) {
            let shape = tiling.shape();
            shapes.extend((shape.is_valid() && shape != current.shape() && !shapes.contains(&shape)).then_some(shape));
        }
        shapes
    }
}
