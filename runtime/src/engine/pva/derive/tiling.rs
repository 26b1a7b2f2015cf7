//! Chooses the tile: the one that moves and computes least, among those that fit VMEM.

use super::super::error::at_most;
use super::super::timing::cycles_of;
use super::super::{CompileError, Machine};
use super::{Derived, assemble, shares};
use crate::engine::simd::{Blob, RowCode, Runner};
use crate::hal::Bound;
use crate::primitive::Primitive;
use crate::surface::{Cell, Layout, Plane};
use crate::{Rect, Size};

const WIDTHS: [u32; 10] = [4096, 2048, 1024, 512, 256, 128, 64, 32, 8, 2];
const HEIGHTS: [u32; 7] = [128, 64, 32, 16, 8, 4, 2];
/// What starting a tile and a row of it are worth, in bytes moved.
const TILE_OVERHEAD: usize = 4096;
const ROW_OVERHEAD: usize = 1024;
/// A plan holds each tile's code and maps, so these bound its time and memory.
const MOST_TILES: usize = 8192;
const MOST_MAP_BYTES: usize = 64 << 20;

/// The code for one tile of the output.
pub(super) struct TileCode {
    pub(super) rows: RowCode,
    /// What each of the program's loads needs, in [`load_cells`].
    pub(super) loads: Vec<Rect>,
    /// The tile's part of the output, packed.
    pub(super) output: Layout,
    pub(super) cycles: u64,
}

impl TileCode {
    fn new(bound: &Bound, tile: Size, [column, row]: [u32; 2], lookups: &mut Blob) -> Self {
        let (size, x, y) = (bound.output.size(), column * tile.width, row * tile.height);
        let region = Rect::new(x, y, Size::new(tile.width.min(size.width - x), tile.height.min(size.height - y)));
        let (program, loads) = bound.program.cropped(bound.output.format(), region);
        let in_cells = |(load, cell): (Rect, Cell)| {
            Rect::new(
                load.x / cell.samples,
                load.y,
                Size::new(load.size.width.div_ceil(cell.samples), load.size.height),
            )
        };
        let loads = loads.into_iter().zip(load_cells(bound)).map(in_cells).collect();
        let output = bound.output.resized(region.size);
        Self {
            rows: RowCode::new(&program, &output, Runner::Tile, lookups),
            loads,
            output,
            cycles: cycles_of(&program),
        }
    }

    /// The bytes of each window that it fetches, and of its maps.
    fn fetched(&self, bound: &Bound) -> impl Iterator<Item = usize> {
        let inputs = self.loads.iter().zip(load_cells(bound));
        inputs.map(|(load, cell)| load.size.area() as usize * cell.bytes).chain([self.rows.maps.bytes().len()])
    }
}

/// The cell of each of the program's loads.
fn load_cells(bound: &Bound) -> impl Iterator<Item = Cell> {
    bound.program.nodes.iter().filter_map(|node| match node.primitive {
        Primitive::Load { input, .. } => Some(bound.inputs[input].format().cell(node.lanes)),
        _ => None,
    })
}

fn grid(size: Size, tile: Size) -> [u32; 2] {
    [size.width.div_ceil(tile.width), size.height.div_ceil(tile.height)]
}

/// What a size of tile would cost.
struct Estimate {
    tile: Size,
    /// The busiest VPU's.
    work: usize,
    tiles: usize,
    map_bytes: usize,
}

impl Estimate {
    /// Going by a corner tile and a middle one, unless they do not fit.
    fn new(machine: &Machine, bound: &Bound, tile: Size, lookups: &mut Blob) -> Option<Self> {
        let bank = machine.generation.superbank_bytes;
        let [across, down] = grid(bound.output.size(), tile);
        let outputs: Vec<usize> = bound.output.resized(tile).planes().iter().map(Plane::padded_bytes).collect();
        outputs.iter().all(|&bytes| 2 * bytes <= bank).then_some(())?;
        let mut map_bytes = 0;
        let work = |place| {
            let code = TileCode::new(bound, tile, place, lookups);
            map_bytes = code.rows.maps.bytes().len().max(map_bytes);
            let moved: Vec<usize> = code.fetched(bound).chain(outputs.iter().copied()).collect();
            let bytes: usize = moved.iter().sum();
            let scratch = code.rows.scratch_bytes();
            let fits = moved.iter().all(|&bytes| 2 * bytes <= bank) && scratch <= bank;
            let rows = code.loads.iter().map(|load| load.size.height as usize).max().unwrap_or(0);
            let work = bytes + 16 * code.cycles as usize + TILE_OVERHEAD + ROW_OVERHEAD * rows;
            (fits && 2 * bytes + scratch + lookups.bytes().len() <= bank * machine.generation.superbanks)
                .then_some(work)
        };
        let [corner, middle] = [[0, 0], [(across - 1) / 2, (down - 1) / 2]].map(work);
        let work = corner?.max(middle?) * across as usize * (down as usize).div_ceil(machine.vpus());
        let tiles = across as usize * down as usize;
        Some(Self { tile, work, tiles, map_bytes: map_bytes * tiles })
    }

    fn check_size(&self) -> Result<(), CompileError> {
        let rule = "a derived program must be small enough to plan";
        at_most(rule, "the number of tiles", self.tiles, MOST_TILES)?;
        at_most(rule, "the bytes of its maps", self.map_bytes, MOST_MAP_BYTES)
    }
}

fn too_large_for_vmem() -> CompileError {
    CompileError::new(
        "every tile must fit VMEM",
        "the largest tile's need",
        "more than there is",
        "smaller, as a gentler warp or resize makes it",
    )
}

impl Derived {
    /// The programs of a kernel, or why not even the smallest tile can be had.
    pub(crate) fn kernel(machine: &Machine, bound: &Bound) -> Result<Self, CompileError> {
        let (size, mut lookups) = (bound.output.size(), Blob::default());
        // Tiles start on even pixels, for chroma and mosaics, and block-linear ones on 32 bytes too.
        let step = if bound.output.planes()[0].is_tiled() { 64 } else { 2 };
        // Equal tiles overhang the least.
        let evened = |most: u32, length: u32, step: u32| {
            length.div_ceil(length.div_ceil(most)).next_multiple_of(if most > 64 && length > 64 {
                step.max(64)
            } else {
                step
            })
        };
        let tile = |width, height: u32| {
            Size::new(evened(width, size.width, step), height.min(size.height.next_multiple_of(2)))
        };
        let widths = WIDTHS.into_iter().filter(|&width| width / 2 <= size.width);
        let tiles = widths.flat_map(|width| HEIGHTS.map(|height| tile(width, height)));
        let mut candidates: Vec<Estimate> =
            tiles.filter_map(|tile| Estimate::new(machine, bound, tile, &mut lookups)).collect();
        candidates.sort_by_key(|estimate| estimate.work);

        // Other tiles may need more than the two that were estimated. Then only smaller ones are worth a try.
        let mut largest = u64::MAX;
        let mut refusal = None;
        for estimate in candidates {
            if let Err(error) = estimate.check_size() {
                refusal.get_or_insert(error);
            } else if estimate.tile.area() <= largest {
                match Self::with_tile(machine, bound, estimate.tile, &mut lookups) {
                    Ok(derived) => return Ok(derived),
                    Err(error) => refusal = Some(error),
                }
                largest = estimate.tile.area() * 3 / 4;
            }
        }
        // Failing on the first tile alone names the limit without building millions of them.
        let smallest = tile(2, 2);
        assemble::program(
            machine,
            bound,
            smallest,
            0..1,
            vec![TileCode::new(bound, smallest, [0, 0], &mut lookups)],
            &lookups,
        )?;
        Err(refusal.unwrap_or_else(too_large_for_vmem))
    }

    fn with_tile(machine: &Machine, bound: &Bound, tile: Size, lookups: &mut Blob) -> Result<Self, CompileError> {
        let [across, down] = grid(bound.output.size(), tile);
        let program = |rows: std::ops::Range<usize>| {
            let places = rows.clone().flat_map(|row| (0..across).map(move |column| [column, row as u32]));
            // The first tile that cannot fit ends the attempt, before the rest are built.
            let fitting = |place| {
                let code = TileCode::new(bound, tile, place, lookups);
                let fits = code.fetched(bound).all(|bytes| 2 * bytes <= machine.generation.superbank_bytes);
                fits.then_some(code).ok_or_else(too_large_for_vmem)
            };
            let tiles = places.map(fitting).collect::<Result<_, _>>()?;
            assemble::program(machine, bound, tile, rows, tiles, lookups)
        };
        shares(down as usize, machine.vpus()).map(program).collect::<Result<_, _>>().map(Self::new)
    }
}
