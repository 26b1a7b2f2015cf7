//! A DMA descriptor and a channel, field for field. Fields are wider than the hardware's, so that a value that does
//! not fit can be refused and not cut short.

use std::ops::Range;

use crate::surface::plane::{GOB_BYTES, GOB_ROWS, GOB_WIDTH};

/// A plane of DRAM that a [`ProgramBuilder`](super::ProgramBuilder) has bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer(pub(super) usize);

/// Addresses that wrap to `start` after `size` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Circular {
    /// The first byte, counted as the side's offset is.
    pub start: usize,
    /// The length.
    pub size: usize,
}

/// Where a descriptor reads or writes. Pixel (x, y) of iteration (i1, i2, i3) lies at
/// `offset + pixel_bytes * (x + y * pitch + i1 * advance[0] + i2 * advance[1] + i3 * advance[2])`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Side {
    /// The DRAM buffer, or `None` for VMEM.
    pub buffer: Option<Buffer>,
    /// In bytes, from the start of the plane or of VMEM. If block-linear, the tiled offset of the first pixel.
    pub offset: usize,
    /// In pixels.
    pub pitch: u32,
    /// Whether the pixel at the formula's row and column is found by block-linear addressing.
    pub block_linear: bool,
    /// Iterations of each dimension, from 1 to 256. The first is innermost, and a side starts again when it runs out.
    pub repeat: [u32; 3],
    /// In pixels.
    pub advance: [i32; 3],
    /// Whether, and where, addresses wrap.
    pub circular: Option<Circular>,
}

impl Side {
    /// One tile in VMEM.
    pub fn vmem(address: usize, pitch: u32) -> Self {
        Self {
            buffer: None,
            offset: address,
            pitch,
            block_linear: false,
            repeat: [1; 3],
            advance: [0; 3],
            circular: None,
        }
    }

    /// One pitch-linear tile in DRAM.
    pub fn dram(buffer: Buffer, offset: usize, pitch: u32) -> Self {
        Self { buffer: Some(buffer), ..Self::vmem(offset, pitch) }
    }

    pub(super) fn iterations(&self) -> usize {
        self.repeat.iter().map(|&repeat| repeat as usize).product()
    }

    /// Where iteration number `iteration` starts, in bytes of a pitch-linear plane.
    pub(super) fn position(&self, pixel_bytes: u32, log_gobs: u32, mut iteration: usize) -> i64 {
        let pitch = self.pitch as usize * pixel_bytes as usize;
        let mut position = if self.block_linear { untiled(self.offset, pitch, log_gobs) } else { self.offset } as i64;
        for (&repeat, advance) in self.repeat.iter().zip(self.advance) {
            position += (iteration % repeat as usize) as i64 * i64::from(advance) * i64::from(pixel_bytes);
            iteration /= repeat as usize;
        }
        position
    }
}

/// The pitch-linear position of a block-linear `offset`.
fn untiled(offset: usize, pitch: usize, log_gobs: u32) -> usize {
    let (gob, within) = (offset / GOB_BYTES, offset % GOB_BYTES);
    let (block, across) = (gob >> log_gobs, (pitch / GOB_WIDTH).max(1));
    let x = block % across * GOB_WIDTH + (within & 15 | (within & 32) >> 1 | (within & 256) >> 3);
    let y = (((block / across) << log_gobs) + gob % (1 << log_gobs)) * GOB_ROWS
        + ((within & 16) >> 4 | (within & 192) >> 5);
    y * pitch + x
}

/// How much of a descriptor one trigger moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TriggerMode {
    /// All of it, together with the descriptor before it.
    Off,
    /// The first two repeat dimensions.
    FourthDimension,
    /// The first repeat dimension.
    ThirdDimension,
    /// One tile.
    Tile,
}

/// The signal from the VPU that starts a transfer, numbered from 0 to 6.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Trigger {
    Read(u32),
    Store(u32),
}

/// One transfer between DRAM and VMEM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Descriptor {
    /// Read for the tile less its padding.
    pub source: Side,
    /// Written for the whole tile.
    pub destination: Side,
    /// 1, 2 or 4.
    pub pixel_bytes: u32,
    /// Columns and rows, padding included. With no columns, nothing moves.
    pub tile: [u32; 2],
    /// Columns and rows of padding, on one side of each axis.
    pub padding: [u32; 2],
    /// Whether that is the right and the bottom, and not the left and the top.
    pub pads_after: [bool; 2],
    /// Whether padding repeats the edge pixel, and is not the channel's value.
    pub extends_edge: bool,
    /// One more than the number of the descriptor that follows, or 0 for none.
    pub link: usize,
    /// How much a trigger moves.
    pub mode: TriggerMode,
    /// The trigger that it waits for.
    pub trigger: Option<Trigger>,
    /// Whether the engine may read ahead.
    pub prefetch: bool,
    /// A VMEM address that gets the tile too.
    pub second_destination: Option<usize>,
}

impl Descriptor {
    /// Moves a tile for each trigger, with no padding.
    pub fn new(source: Side, destination: Side, pixel_bytes: u32, tile: [u32; 2]) -> Self {
        let trigger = Some(if destination.buffer.is_none() { Trigger::Read(0) } else { Trigger::Store(0) });
        let (padding, pads_after, extends_edge, link, prefetch, second_destination) = Default::default();
        let mode = TriggerMode::Tile;
        Self {
            source,
            destination,
            pixel_bytes,
            tile,
            padding,
            pads_after,
            extends_edge,
            link,
            mode,
            trigger,
            prefetch,
            second_destination,
        }
    }

    pub(super) fn is_inbound(&self) -> bool {
        self.destination.buffer.is_none()
    }

    /// The DRAM side, then the VMEM side.
    pub(super) fn sides(&self) -> [&Side; 2] {
        if self.is_inbound() { [&self.source, &self.destination] } else { [&self.destination, &self.source] }
    }

    /// The columns and rows that are read.
    pub(super) fn data(&self) -> [u32; 2] {
        [0, 1].map(|axis| self.tile[axis].saturating_sub(self.padding[axis]))
    }

    pub(super) fn tiles(&self) -> usize {
        self.source.iterations().max(self.destination.iterations())
    }

    pub(super) fn tiles_per_trigger(&self) -> usize {
        let [first, second, _] = self.sides()[0].repeat.map(|repeat| repeat as usize);
        match self.mode {
            TriggerMode::Off => self.tiles(),
            TriggerMode::FourthDimension => first * second,
            TriggerMode::ThirdDimension => first,
            TriggerMode::Tile => 1,
        }
    }
}

/// What the descriptors of one dataflow share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Channel {
    /// Its AXI data buffers. If empty, it gets an even share.
    pub adbs: Range<u32>,
    /// Its VMEM data buffers. If empty, it gets an even share.
    pub vdbs: Range<u32>,
    /// Block-linear sides have `2^log_gobs` GOBs in a block.
    pub log_gobs: u32,
    /// The order of those GOBs' bytes in memory. A descriptor's offset is in Tegra's order either way, since the
    /// hardware exchanges the bits on the way to memory.
    pub gob: crate::surface::Gob,
    /// Constant padding, of which a pixel takes the low bytes.
    pub pad_value: u32,
    /// 0 or 6. The model checks it and does not replicate.
    pub replication: u32,
}
