//! One VPU's program for its rows of tiles: the dataflows, and the kernel that runs each tile's code in VMEM.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use super::super::program::Compiled;
use super::super::{
    Channel, CompileError, Dataflow, Descriptor, Executable, Fault, Machine, ProgramBuilder, Raster, Side, Tile, Tiles,
    Vpu,
};
use super::tiling::TileCode;
use super::{Slot, pixel_bytes};
use crate::engine::simd::{Blob, Operand, Operands};
use crate::hal::Bound;
use crate::isa::{Isa, Token};
use crate::primitive::Primitive;
use crate::surface::Plane;
use crate::{Rect, Size};

/// Constants are fetched as pictures with rows of this many bytes.
const CONSTANT_ROW: usize = 256;
/// A raster's halo is the same on all sides of all tiles, which past this many DMA pixels is mostly waste.
const MOST_HALO: i64 = 64;

/// How one load's windows come in.
struct Load {
    name: String,
    /// The bytes of a sample's cell, and of a DMA pixel.
    cell: usize,
    pixel: u32,
    /// For a gather, each tile's corner in DMA pixels. A raster needs none.
    corners: Option<Vec<[i32; 2]>>,
}

/// A raster over `plane` whose tiles, with one halo, hold each of `windows` (first and last DMA pixels, by axis).
fn as_raster(
    windows: &[[[i64; 2]; 2]],
    plane: Size,
    tile: [u32; 2],
    (across, rows): (usize, &Range<usize>),
    unit: [u32; 2],
) -> Option<(Rect, [u32; 2])> {
    let top = rows.start as u32 * tile[1];
    let region = Rect::new(
        0,
        top,
        Size::new(
            plane.width.min(across as u32 * tile[0]),
            plane.height.min(rows.end as u32 * tile[1]).checked_sub(top)?,
        ),
    );
    let is_on_grid = [region.size.width.div_ceil(tile[0]), region.size.height.div_ceil(tile[1])]
        == [across as u32, rows.len() as u32];
    let halo = |axis: usize| {
        let overhang = |(index, window): (usize, &[[i64; 2]; 2])| {
            let first = [index % across, rows.start + index / across][axis] as i64 * i64::from(tile[axis]);
            (first - window[axis][0]).max(window[axis][1] + 1 - first - i64::from(tile[axis]))
        };
        let halo = windows.iter().enumerate().map(overhang).max()?.max(0);
        (halo <= MOST_HALO.min(i64::from(tile[axis]) / 2) && tile[axis].is_multiple_of(unit[axis]))
            .then(|| (halo as u32).next_multiple_of(unit[axis]))
    };
    is_on_grid.then_some((region, [halo(0)?, halo(1)?]))
}

struct Assembler<'a> {
    builder: ProgramBuilder,
    slots: Vec<Slot>,
    bound: &'a Bound,
    tile: Size,
    rows: Range<usize>,
}

impl Assembler<'_> {
    fn tiles(&mut self, slot: Slot, plane: Plane, pixel: u32, size: [u32; 2]) -> Tiles {
        self.slots.push(slot);
        Tiles::new(self.builder.bind_plane(plane), pixel, size.into())
    }

    /// Binds `bytes`, a multiple of a row, as a picture with tiles of `rows` rows.
    fn constant(&mut self, bytes: Vec<u8>, rows: usize) -> Tiles {
        let plane = Plane::packed_bytes(CONSTANT_ROW, bytes.len() / CONSTANT_ROW);
        self.tiles(Slot::Constant(bytes), plane, 4, [CONSTANT_ROW as u32 / 4, rows as u32])
    }

    fn lookups(&mut self, lookups: &[u8]) -> Result<(), CompileError> {
        let mut bytes = lookups.to_vec();
        bytes.resize(bytes.len().next_multiple_of(CONSTANT_ROW), 0);
        let (address, rows) = (self.builder.vmem("lookup tables", bytes.len())?, bytes.len() / CONSTANT_ROW);
        let Tiles { buffer, size, .. } = self.constant(bytes, rows);
        let descriptor = Descriptor::new(
            Side::dram(buffer, 0, size.width),
            Side::vmem(address, size.width),
            4,
            [size.width, size.height],
        );
        self.builder.sequence("lookups", &[descriptor], Channel::default())
    }

    /// Each tile's maps, padded to the longest, one after another.
    fn maps(&mut self, tiles: &[TileCode], rows: usize) -> Result<(), CompileError> {
        let mut bytes = vec![0; tiles.len() * rows * CONSTANT_ROW];
        for (slot, maps) in bytes.chunks_mut(rows * CONSTANT_ROW).zip(tiles.iter().map(|tile| tile.rows.maps.bytes())) {
            slot[..maps.len()].copy_from_slice(maps);
        }
        let tiles = self.constant(bytes, rows);
        self.builder.read("maps", &Raster::new(tiles))
    }

    /// A raster if the windows lie on a grid, as stencils' and most resizes' do, else a gather.
    fn load(
        &mut self,
        (input, index): (usize, usize),
        cell: usize,
        samples: Size,
        needs: Vec<Rect>,
    ) -> Result<Load, CompileError> {
        let (plane, output) = (self.bound.inputs[input].planes()[index], self.bound.output.size());
        let (name, pixel) = (format!("input {input} plane {index} by {cell}"), pixel_bytes(&plane, cell));
        let (scale, unit) = (cell as u32 / pixel, if plane.is_tiled() { [32 / pixel, 2] } else { [1, 1] });
        let window = |need: &Rect| {
            [(need.x * scale, need.size.width * scale), (need.y, need.size.height)]
                .map(|(first, length)| [first, first + length - 1].map(i64::from))
        };
        let windows: Vec<[[i64; 2]; 2]> = needs.iter().map(window).collect();

        let step =
            |tile: u32, from: u32, to: u32| ((tile as f64 * f64::from(from) / f64::from(to)).round() as u32).max(1);
        let step = [
            step(self.tile.width, samples.width, output.width) * scale,
            step(self.tile.height, samples.height, output.height),
        ];
        let (extent, across) =
            (Size::new((plane.row_bytes / pixel as usize) as u32, plane.rows as u32), needs.len() / self.rows.len());
        let corner =
            |window: &[[i64; 2]; 2], axis: usize| window[axis][0] / i64::from(unit[axis]) * i64::from(unit[axis]);
        let size = [0, 1].map(|axis| {
            windows.iter().map(|window| window[axis][1] + 1 - corner(window, axis)).max().unwrap_or(1) as u32
        });
        // A raster reads all of the plane, of which a steep resize needs little.
        let is_dense = Size::from(step).area() <= 5 * Size::from(size).area() / 4;
        if let Some((region, halo)) = as_raster(&windows, extent, step, (across, &self.rows), unit).filter(|_| is_dense)
        {
            let tiles = self.tiles(Slot::Input(input), plane, pixel, step);
            self.builder.read(&name, &Raster { region: Some(region), halo, ..Raster::new(tiles) })?;
            return Ok(Load { name, cell, pixel, corners: None });
        }
        self.builder.vmem(&format!("{name} tiles"), 2 * size[0] as usize * size[1] as usize * pixel as usize)?;
        let tiles = self.tiles(Slot::Input(input), plane, pixel, size);
        self.builder.gather(&name, &tiles, windows.len())?;
        Ok(Load {
            name,
            cell,
            pixel,
            corners: Some(windows.iter().map(|window| [0, 1].map(|axis| corner(window, axis) as i32)).collect()),
        })
    }

    fn output(&mut self, index: usize) -> Result<(), CompileError> {
        let (plane, tile) = (self.bound.output.planes()[index], self.bound.output.resized(self.tile).planes()[index]);
        let (pixel, top) = (pixel_bytes(&plane, tile.row_bytes), self.rows.start * tile.rows);
        let size = Size::new(plane.row_bytes as u32 / pixel, (plane.rows.min(self.rows.end * tile.rows) - top) as u32);
        let tiles = self.tiles(Slot::Output, plane, pixel, [tile.row_bytes as u32 / pixel, tile.rows as u32]);
        self.builder.write(
            &format!("output plane {index}"),
            &Raster { region: Some(Rect::new(0, top as u32, size)), ..Raster::new(tiles) },
        )
    }
}

pub(super) fn program(
    machine: &Machine,
    bound: &Bound,
    tile: Size,
    rows: Range<usize>,
    tiles: Vec<TileCode>,
    lookups: &Blob,
) -> Result<(Arc<Compiled>, Vec<Slot>), CompileError> {
    // The kernel needs to know the dataflows, so it is put in last.
    let builder = ProgramBuilder::new(machine, &Executable::new("", |_| Ok(())));
    let mut assembler = Assembler { builder, slots: Vec::new(), bound, tile, rows };
    let (has_lookups, map_rows) = (
        !lookups.bytes().is_empty(),
        tiles.iter().map(|tile| tile.rows.maps.bytes().len().div_ceil(CONSTANT_ROW)).max().unwrap_or(0),
    );
    if has_lookups {
        assembler.lookups(lookups.bytes())?;
    }
    assembler.builder.vmem("rows", tiles.iter().map(|tile| tile.rows.scratch_bytes()).max().unwrap_or(0))?;
    let mut loads = Vec::new();
    for node in &bound.program.nodes {
        if let Primitive::Load { input, plane } = node.primitive {
            let needs = tiles.iter().map(|tile| tile.loads[loads.len()]).collect();
            let cell = bound.inputs[input].format().cell(node.lanes);
            let cells = Size::new(node.size.width.div_ceil(cell.samples), node.size.height);
            loads.push(assembler.load((input, plane), cell.bytes, cells, needs)?);
        }
    }
    if map_rows > 0 {
        assembler.maps(&tiles, map_rows)?;
    }
    (0..bound.output.planes().len()).try_for_each(|plane| assembler.output(plane))?;
    assembler.builder.cycles(tiles.iter().map(|tile| tile.cycles).sum());

    let mut compiled = assembler.builder.finish()?;
    let kernel = TileKernel { tiles, loads, has_lookups, has_maps: map_rows > 0 };
    compiled.executable = Executable::new(&format!("fused group in {tile} tiles"), move |vpu| kernel.run(vpu));
    Ok((Arc::new(compiled), assembler.slots))
}

struct TileKernel {
    tiles: Vec<TileCode>,
    loads: Vec<Load>,
    has_lookups: bool,
    has_maps: bool,
}

/// The part of `tile` from byte `x` of row `y` on, as a plane of VMEM.
fn part(tile: &Tile, [x, y]: [usize; 2], row_bytes: usize, rows: usize) -> Plane {
    Plane {
        offset: tile.side.offset + y * tile.pitch() + x,
        pitch: tile.pitch(),
        ..Plane::packed_bytes(row_bytes, rows)
    }
}

fn rows_of(plane: &Plane) -> impl Iterator<Item = Range<usize>> {
    (0..plane.rows).map(|y| plane.address(0, y)).map(|start| start..start + plane.row_bytes)
}

impl TileKernel {
    /// Starts the gather of tile `number`, if `load` is a gather and there is such a tile.
    fn gather(vpu: &mut Vpu, load: &Load, flow: Dataflow, number: usize) -> Result<Option<Tile>, Fault> {
        let Some(&corner) = load.corners.as_ref().and_then(|corners| corners.get(number)) else { return Ok(None) };
        let halves = vpu.symbol(&format!("{} tiles", load.name))?;
        Ok(vpu.trigger_at(flow, &[(corner, halves.start + number % 2 * halves.len() / 2)])?.pop())
    }

    fn run(&self, vpu: &mut Vpu) -> Result<(), Fault> {
        let scratch = vpu.symbol("rows")?;
        vpu.claim(scratch.clone())?;
        let lookups = if self.has_lookups { vpu.symbol("lookup tables")? } else { scratch.start..scratch.start };
        if self.has_lookups {
            let flow = vpu.dataflow("lookups")?;
            vpu.trigger(flow).and_then(|()| vpu.sync(flow))?;
            vpu.read(lookups.clone())?;
        }
        let inputs = self.loads.iter().map(|load| vpu.dataflow(&load.name)).collect::<Result<Vec<_>, _>>()?;
        let planes = 0..self.tiles[0].output.planes().len();
        let outputs =
            planes.map(|plane| vpu.dataflow(&format!("output plane {plane}"))).collect::<Result<Vec<_>, _>>()?;
        let maps = self.has_maps.then(|| vpu.dataflow("maps")).transpose()?;
        let walked = self.loads.iter().zip(&inputs).filter(|(load, _)| load.corners.is_none()).map(|(_, &flow)| flow);
        let rasters: Vec<Dataflow> = walked.chain(maps).chain(outputs.iter().copied()).collect();
        let mut coming = self
            .loads
            .iter()
            .zip(&inputs)
            .map(|(load, &flow)| Self::gather(vpu, load, flow, 0))
            .collect::<Result<Vec<_>, _>>()?;

        for (number, code) in self.tiles.iter().enumerate() {
            let mut sources = Vec::new();
            for (((load, &flow), coming), need) in self.loads.iter().zip(&inputs).zip(&mut coming).zip(&code.loads) {
                let tile = coming
                    .map_or_else(|| Ok(None), |tile| vpu.sync(flow).map(|()| Some(tile)))?
                    .map_or_else(|| vpu.acquire(flow), Ok)?;
                *coming = Self::gather(vpu, load, flow, number + 1)?;
                let corner = [
                    (need.x as usize * load.cell) as i64 - tile.corner[0] * i64::from(load.pixel),
                    i64::from(need.y) - tile.corner[1],
                ];
                let source = part(
                    &tile,
                    corner.map(|at| at as usize),
                    need.size.width as usize * load.cell,
                    need.size.height as usize,
                );
                rows_of(&source).try_for_each(|row| vpu.read(row).map(drop))?;
                sources.push(source);
            }
            let start = maps.map(|flow| vpu.acquire(flow)).transpose()?.map_or(scratch.start, |tile| tile.side.offset);
            let maps = start..start + vpu.read(start..start + code.rows.maps.bytes().len())?.len();
            let mut targets = Vec::new();
            for (&flow, plane) in outputs.iter().zip(code.output.planes()) {
                targets.push(part(&vpu.acquire(flow)?, [0; 2], plane.row_bytes, plane.rows));
                rows_of(&targets[targets.len() - 1]).try_for_each(|row| vpu.claim(row))?;
            }
            compute(vpu, code, &sources, &targets, [&scratch, &lookups, &maps]);
            rasters.iter().try_for_each(|&flow| vpu.release(flow))?;
        }
        rasters.iter().try_for_each(|&flow| vpu.close(flow))
    }
}

/// Runs a tile's code on VMEM alone. The planes and ranges have been checked, and are different allocations.
fn compute(
    vpu: &mut Vpu,
    code: &TileCode,
    sources: &[Plane],
    targets: &[Plane],
    [scratch, lookups, maps]: [&Range<usize>; 3],
) {
    let start = NonNull::from(vpu.vmem.bytes_mut()).cast::<u8>();
    let inputs: Vec<Operand> =
        sources.iter().map(|plane| Operand { start, planes: std::slice::from_ref(plane) }).collect();
    let isa = Token::new(Isa::best()).expect("the best instruction set is one that the processor has");
    // SAFETY: all lie inside VMEM, those that are written overlap no other, and the lookups and maps are the ones
    // that the code was built with, as the DMA has brought them.
    unsafe {
        let bytes = |range: &Range<usize>| NonNull::slice_from_raw_parts(start.add(range.start), range.len());
        let operands = Operands {
            inputs: &inputs,
            output: Operand { start, planes: targets },
            streams: false,
            lookups: bytes(lookups).as_ref(),
            maps: bytes(maps).as_ref(),
            sums: Default::default(),
        };
        code.rows.run(isa, 0, bytes(scratch).as_mut(), &operands);
    }
}
