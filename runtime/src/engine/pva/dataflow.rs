//! Raster and gather-scatter dataflows, and the descriptors that they come to.

use super::error::{at_most, require};
use super::rules::{ADVANCES, MOST_PADDING, MOST_PIXELS, MOST_REPEATS};
use super::{Buffer, Circular, CompileError, Descriptor, Generation, Side};
use crate::surface::Plane;
use crate::{Rect, Size};

/// What a read finds outside the picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pad {
    /// The low bytes of this value.
    Constant(u32),
    /// The nearest pixel.
    Edge,
}

/// How a raster's tiles lie in VMEM, in rising size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffering {
    /// One tile, so the DMA and the kernel take turns.
    Single,
    /// Two, so the next tile moves while the kernel works on this one.
    Double,
    /// As double, and neighbours in a row share their halo, which is then read once. Only for reads.
    Circular,
}

/// Tiles of one size in a bound plane, for a raster to walk or for a kernel to pick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tiles {
    /// The plane.
    pub buffer: Buffer,
    /// 1, 2 or 4. All other fields count in such pixels.
    pub pixel_bytes: u32,
    /// A tile's columns and rows.
    pub size: Size,
    /// For reads. Up to 255 pixels outside the plane are padded, and any more are left unwritten.
    pub pad: Pad,
}

impl Tiles {
    /// Tiles that are padded with zeros.
    pub fn new(buffer: Buffer, pixel_bytes: u32, size: Size) -> Self {
        Self { buffer, pixel_bytes, size, pad: Pad::Constant(0) }
    }
}

/// A walk over tiles, row by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Raster {
    /// What is walked.
    pub tiles: Tiles,
    /// The part of the plane to cover, by default all of it. Padding applies outside the plane, not outside this.
    pub region: Option<Rect>,
    /// Columns and rows that a read adds on every side of a tile.
    pub halo: [u32; 2],
    /// Double by default.
    pub buffering: Buffering,
}

impl Raster {
    /// A double-buffered walk over the whole plane, with no halo.
    pub fn new(tiles: Tiles) -> Self {
        Self { tiles, region: None, halo: [0; 2], buffering: Buffering::Double }
    }
}

/// What steps a channel from tile to tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sequencing {
    /// The descriptors' own repeats and links.
    Descriptors,
    /// The hardware sequencer, which sets the address, size and padding of each tile.
    Hardware,
    /// The VPU, which does the same by rewriting the descriptor.
    Software,
}

/// Rectangles of a plane, anywhere on or around it, as transfers.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) tiles: Tiles,
    pub(super) plane: Plane,
    pub(super) is_inbound: bool,
    /// Pitch, and wrapping, of the tiles in VMEM.
    pub(super) vmem: Side,
    /// What may be read or written.
    pub(super) bounds: Rect,
}

impl Window {
    pub(super) fn new(tiles: Tiles, plane: Plane, is_inbound: bool) -> Result<Self, CompileError> {
        let (pixel, Size { width, height }) = (tiles.pixel_bytes, tiles.size);
        let divides = [1, 2, 4].contains(&pixel) && (plane.pitch | plane.row_bytes).is_multiple_of(pixel as usize);
        require(
            divides,
            "pitches count whole pixels",
            "the pixel size",
            pixel,
            "1, 2 or 4, dividing the plane's pitch and row",
        )?;
        require(
            width.min(height) > 0 && width.max(height) <= MOST_PIXELS,
            "a tile must fit a descriptor",
            "its size",
            tiles.size,
            "1 to 65535 a side",
        )?;
        let bounds = Rect::new(0, 0, Size::new((plane.row_bytes / pixel as usize) as u32, plane.rows as u32));
        Ok(Self { tiles, plane, is_inbound, vmem: Side::vmem(0, width), bounds })
    }

    /// The descriptor of `size` pixels, unpadded, from `corner` of the plane and `address` of VMEM.
    pub(super) fn descriptor(&self, corner: [u32; 2], size: [u32; 2], address: usize) -> Descriptor {
        let (plane, pixel) = (&self.plane, self.tiles.pixel_bytes);
        let tiling =
            plane.tiling.blocks().map_or(plane.tiling, |(gobs, _)| crate::surface::Tiling::BlockLinear { gobs });
        let offset =
            Plane { tiling, ..*plane }.address((corner[0] * pixel) as usize, corner[1] as usize) - plane.offset;
        let dram = Side {
            block_linear: plane.is_tiled(),
            ..Side::dram(self.tiles.buffer, offset, plane.pitch as u32 / pixel)
        };
        let vmem = Side { offset: address, ..self.vmem };
        let (source, destination) = if self.is_inbound { (dram, vmem) } else { (vmem, dram) };
        Descriptor {
            extends_edge: self.tiles.pad == Pad::Edge,
            prefetch: self.is_inbound,
            ..Descriptor::new(source, destination, pixel, size)
        }
    }

    /// The part of an axis that lies inside, as pieces of (first, length, padding, whether the padding follows). A
    /// descriptor pads only one side, so padding both takes a second piece, which starts where block-linear can.
    fn pieces(&self, axis: usize, first: i64, length: u32) -> heapless::Vec<(u32, u32, u32, bool), 2> {
        let (low, high) = [(self.bounds.x, self.bounds.size.width), (self.bounds.y, self.bounds.size.height)]
            .map(|(low, length)| (low, low + length))[axis];
        let (start, end) = (first.max(low.into()), (first + i64::from(length)).min(high.into()));
        let pad = |pixels: i64| if self.is_inbound { pixels.min(MOST_PADDING.into()) as u32 } else { 0 };
        let (before, after, start, inside) =
            (pad(start - first), pad(first + i64::from(length) - end), start as u32, (end - start).max(0) as u32);
        let last = inside.saturating_sub(1) / [32, 2][axis] * [32, 2][axis];
        match (inside, before, after) {
            (0, ..) => [].into(),
            (_, _, 0) => [(start, inside, before, false)].into(),
            (_, 0, _) => [(start, inside, after, true)].into(),
            _ => [(start, inside, before, false), (start + last, inside - last, after, true)].into(),
        }
    }

    /// The descriptors that move the rectangle of `size` at `corner`, which lies at `address` in VMEM.
    pub(super) fn descriptors(&self, corner: [i64; 2], size: [u32; 2], address: usize) -> heapless::Vec<Descriptor, 4> {
        let across = self.pieces(0, corner[0], size[0]);
        let pairs = self
            .pieces(1, corner[1], size[1])
            .into_iter()
            .flat_map(|down| across.iter().map(move |&across| [across, down]));
        let descriptor = |pieces: [(u32, u32, u32, bool); 2]| {
            let [dx, dy] = [0, 1].map(|axis| {
                let (first, _, padding, is_after) = pieces[axis];
                (i64::from(first) - corner[axis]) as usize - if is_after { 0 } else { padding as usize }
            });
            let address =
                address.saturating_add((dy * self.vmem.pitch as usize + dx) * self.tiles.pixel_bytes as usize);
            let whole = self.descriptor(pieces.map(|piece| piece.0), pieces.map(|piece| piece.1 + piece.2), address);
            Descriptor { padding: pieces.map(|piece| piece.2), pads_after: pieces.map(|piece| piece.3), ..whole }
        };
        pairs.map(descriptor).collect()
    }
}

/// A raster, laid out.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) window: Window,
    pub(super) region: Rect,
    pub(super) halo: [u32; 2],
    pub(super) buffering: Buffering,
    /// Tiles across and down.
    pub(super) grid: [u32; 2],
}

impl Frame {
    pub(super) fn new(raster: &Raster, plane: Plane, is_inbound: bool) -> Result<Self, CompileError> {
        let (mut window, Raster { halo, buffering, .. }) = (Window::new(raster.tiles, plane, is_inbound)?, *raster);
        let (region, size) = (raster.region.unwrap_or(window.bounds), raster.tiles.size);
        require(
            region.fits(window.bounds.size),
            "a region must lie inside its plane",
            "the region",
            region,
            format_args!("within {}", window.bounds.size),
        )?;
        at_most(
            "a halo is for reads, and is padded by one descriptor",
            "the halo",
            halo[0].max(halo[1]),
            if is_inbound { MOST_PADDING } else { 0 },
        )?;
        require(
            is_inbound || buffering != Buffering::Circular,
            "only reads share a halo",
            "buffering",
            "circular",
            "single or double",
        )?;
        window.bounds = if is_inbound { window.bounds } else { region };
        window.vmem.pitch = (size.width + 2 * halo[0]) * if buffering == Buffering::Circular { 2 } else { 1 };
        Ok(Self {
            window,
            region,
            halo,
            buffering,
            grid: [region.size.width.div_ceil(size.width), region.size.height.div_ceil(size.height)],
        })
    }

    pub(super) fn tiles(&self) -> usize {
        self.grid[0] as usize * self.grid[1] as usize
    }

    /// Tiles that can be in VMEM at once.
    pub(super) fn depth(&self) -> usize {
        if self.buffering == Buffering::Single { 1 } else { 2 }
    }

    /// A tile with its halo.
    pub(super) fn extent(&self) -> [u32; 2] {
        [self.window.tiles.size.width + 2 * self.halo[0], self.window.tiles.size.height + 2 * self.halo[1]]
    }

    fn tile_bytes(&self) -> usize {
        self.extent().iter().map(|&side| side as usize).product::<usize>() * self.window.tiles.pixel_bytes as usize
    }

    pub(super) fn vmem_bytes(&self) -> usize {
        self.depth() * self.tile_bytes()
    }

    pub(super) fn place(&mut self, address: usize) {
        self.window.vmem.offset = address;
        self.window.vmem.circular =
            (self.buffering == Buffering::Circular).then_some(Circular { start: address, size: self.vmem_bytes() });
    }

    /// Where a tile's halo starts: in the plane, and in VMEM before any wrapping.
    pub(super) fn locate(&self, tile: usize) -> ([i64; 2], usize) {
        let (column, row, size) = (tile % self.grid[0] as usize, tile / self.grid[0] as usize, self.window.tiles.size);
        let corner = [(self.region.x, column, size.width, 0), (self.region.y, row, size.height, 1)].map(
            |(first, index, side, axis)| i64::from(first) + index as i64 * i64::from(side) - i64::from(self.halo[axis]),
        );
        // A circular buffer is one endless strip, to which each tile adds the columns that it does not share.
        let sharing = self.sharing_tiles();
        let unshared = row * (self.grid[0] as usize - sharing) + column.saturating_sub(sharing);
        let along_strip = (tile * size.width as usize + unshared * 2 * self.halo[0] as usize)
            * self.window.tiles.pixel_bytes as usize;
        let offset = if self.buffering == Buffering::Circular {
            along_strip % self.vmem_bytes()
        } else {
            tile % self.depth() * self.tile_bytes()
        };
        (corner, self.window.vmem.offset + offset)
    }

    /// How many tiles of a row, after the first, share their halo with the one before. One whose new columns would
    /// all be padding does not, since padding needs a pixel beside it.
    fn sharing_tiles(&self) -> usize {
        let room = self.window.bounds.size.width.saturating_sub(self.region.x + self.halo[0] + 1);
        let count = (room / self.window.tiles.size.width).min(self.grid[0] - 1);
        if self.buffering == Buffering::Circular { count as usize } else { 0 }
    }

    /// The columns that a tile has in common with the one before it in VMEM.
    pub(super) fn shared_columns(&self, tile: usize) -> u32 {
        if (1..=self.sharing_tiles()).contains(&(tile % self.grid[0] as usize)) { 2 * self.halo[0] } else { 0 }
    }

    /// What the sequencer, or the VPU, makes of the descriptor for one tile.
    pub(super) fn descriptors(&self, tile: usize) -> heapless::Vec<Descriptor, 4> {
        let (([x, y], address), [columns, rows]) = (self.locate(tile), self.extent());
        let shared = self.shared_columns(tile);
        let address = address + (shared * self.window.tiles.pixel_bytes) as usize;
        self.window.descriptors([x + i64::from(shared), y], [columns - shared, rows], address)
    }

    /// One descriptor that walks every tile by its own repeats, if all are whole and none is padded.
    pub(super) fn plain_descriptor(&self) -> Option<Descriptor> {
        let (size, region) = (self.window.tiles.size, self.region);
        let mut descriptor =
            self.window.descriptor([region.x, region.y], [size.width, size.height], self.window.vmem.offset);
        let (dram, vmem) = match self.window.is_inbound {
            true => (&mut descriptor.source, &mut descriptor.destination),
            false => (&mut descriptor.destination, &mut descriptor.source),
        };
        let down = i32::try_from(u64::from(size.height) * u64::from(dram.pitch))
            .ok()
            .filter(|down| ADVANCES.contains(down))?;
        (dram.repeat, dram.advance) = ([self.grid[0], self.grid[1], 1], [size.width as i32, down, 0]);
        (vmem.repeat[0], vmem.advance[0]) = (self.depth().min(self.tiles()) as u32, size.area() as i32);
        let is_whole = region.size == Size::new(self.grid[0] * size.width, self.grid[1] * size.height);
        let is_plain = self.halo == [0; 2] && self.buffering != Buffering::Circular;
        (is_whole && is_plain && self.grid.iter().all(|&count| count <= MOST_REPEATS)).then_some(descriptor)
    }

    /// The padding of the whole walk, as a frame header has it: left, top, right, bottom.
    pub(super) fn padding(&self) -> [i64; 4] {
        let ((first, _), (last, _), extent, bounds) =
            (self.locate(0), self.locate(self.tiles() - 1), self.extent(), self.window.bounds.size);
        let [right, bottom] = [(0, bounds.width), (1, bounds.height)]
            .map(|(axis, length)| last[axis] + i64::from(extent[axis]) - i64::from(length));
        [-first[0], -first[1], right, bottom].map(|padding| if self.window.is_inbound { padding.max(0) } else { 0 })
    }

    /// Why the hardware sequencer cannot walk it, if it cannot.
    pub(super) fn beyond_sequencer(&self, generation: &Generation) -> Option<&'static str> {
        let size = self.window.tiles.size;
        let reasons = [
            (!generation.sequences_frames, "this generation has no hardware sequencer; use whole tiles with no halo"),
            (
                self.grid.iter().any(|&count| count > MOST_REPEATS),
                "a frame header counts at most 256 tiles each way; use larger tiles",
            ),
            (
                self.padding().iter().any(|&padding| padding > MOST_PADDING.into()),
                "a frame header pads at most 255 pixels; use tiles that overhang less",
            ),
            (
                size.width.max(size.height) > i16::MAX as u32,
                "a frame header steps at most 32767 pixels; use smaller tiles",
            ),
        ];
        reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    }
}
