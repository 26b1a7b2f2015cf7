//! The address of every byte of a plane.

use std::fmt;
use std::ops::Range;

/// A GOB, block-linear's unit, is 64 bytes wide and 8 rows high.
pub(crate) const GOB_WIDTH: usize = 64;
pub(crate) const GOB_ROWS: usize = 8;
pub(crate) const GOB_BYTES: usize = GOB_WIDTH * GOB_ROWS;
/// The bytes of a block-linear row that stay together.
pub(crate) const RUN: usize = 16;

/// The order of the bytes inside a GOB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Gob {
    /// That of Tegra K1 to TX2.
    #[default]
    Tegra,
    /// That of Orin's GPU, and of desktop GPUs from Turing to Ada.
    Turing,
}

impl Gob {
    /// Where byte `x` of row `y` lies inside its GOB.
    #[inline(always)]
    pub const fn offset(self, x: usize, y: usize) -> usize {
        let shared = (x & 15) | (y & 1) << 4 | (y & 4) << 5 | (x & 32) << 3;
        match self {
            Self::Tegra => shared | (x & 16) << 1 | (y & 2) << 5,
            Self::Turing => shared | (y & 2) << 4 | (x & 16) << 2,
        }
    }
}

/// How a plane's rows lie in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tiling {
    /// Row after row.
    #[default]
    PitchLinear,
    /// NVIDIA's tiles, in the byte order of Tegra K1 to TX2.
    BlockLinear {
        /// GOBs (8 rows each) in a block: 1, 2, 4, 8, 16 or 32.
        gobs: u32,
    },
    /// The same tiles, in the byte order of Orin's GPU.
    TuringBlockLinear {
        /// Likewise.
        gobs: u32,
    },
}

impl Tiling {
    /// Blocks of `gobs` GOBs, whose bytes are in the order `gob`.
    pub fn block_linear(gobs: u32, gob: Gob) -> Self {
        match gob {
            Gob::Tegra => Self::BlockLinear { gobs },
            Gob::Turing => Self::TuringBlockLinear { gobs },
        }
    }

    /// Those two, unless it is pitch-linear.
    #[inline(always)]
    pub fn blocks(self) -> Option<(u32, Gob)> {
        match self {
            Self::PitchLinear => None,
            Self::BlockLinear { gobs } => Some((gobs, Gob::Tegra)),
            Self::TuringBlockLinear { gobs } => Some((gobs, Gob::Turing)),
        }
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PitchLinear => f.write_str("pitch-linear"),
            Self::BlockLinear { gobs } => write!(f, "block-linear/{gobs}"),
            Self::TuringBlockLinear { gobs } => write!(f, "block-linear/{gobs}/turing"),
        }
    }
}

/// One plane of a [`Layout`](super::Layout).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Plane {
    pub(crate) offset: usize,
    pub(crate) pitch: usize,
    pub(crate) row_bytes: usize,
    pub(crate) rows: usize,
    pub(crate) tiling: Tiling,
    /// The byte column and row at which a view starts in a block-linear plane. A pitch-linear view moves `offset`.
    pub(crate) origin: [usize; 2],
    /// Whether it is a block-linear view, so that what looks like padding may be other pixels.
    pub(crate) is_cropped: bool,
}

impl Plane {
    /// Bytes from the start of the surface's memory to the start of the plane.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Bytes from one row to the next; if block-linear, 64 times the blocks in a row.
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    /// The bytes of a row that hold samples.
    pub fn row_bytes(&self) -> usize {
        self.row_bytes
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How the rows lie.
    pub fn tiling(&self) -> Tiling {
        self.tiling
    }

    /// Where byte `x` of row `y` lies in the surface's memory.
    #[inline]
    pub fn address(&self, x: usize, y: usize) -> usize {
        let Some((gobs, gob)) = self.tiling.blocks() else { return self.offset + y * self.pitch + x };
        let (x, y) = (x + self.origin[0], y + self.origin[1]);
        let (gob_row, log_gobs) = (y / GOB_ROWS, gobs.trailing_zeros());
        let block = (gob_row >> log_gobs) * (self.pitch / GOB_WIDTH) + x / GOB_WIDTH;
        self.offset + ((block << log_gobs) + (gob_row & (gobs as usize - 1))) * GOB_BYTES + gob.offset(x, y)
    }

    /// How many bytes lie together from byte `x` of a row on.
    #[inline]
    pub(crate) fn run_at(&self, x: usize) -> usize {
        let left = self.row_bytes - x;
        if self.is_tiled() { left.min(RUN - (x + self.origin[0]) % RUN) } else { left }
    }

    /// The rows from `y` to the end of its block.
    pub(crate) fn rows_to_block_end(&self, y: usize) -> usize {
        let Some((gobs, _)) = self.tiling.blocks() else { return 1 };
        let rows = gobs as usize * GOB_ROWS;
        rows - (y + self.origin[1]) % rows
    }

    /// The order in its GOBs, if it has any.
    #[inline(always)]
    pub(crate) fn gob(&self) -> Gob {
        self.tiling.blocks().map_or(Gob::Tegra, |(_, gob)| gob)
    }

    pub(crate) fn is_tiled(&self) -> bool {
        self.tiling != Tiling::PitchLinear
    }

    /// The length with all padding.
    pub(crate) fn padded_bytes(&self) -> usize {
        match self.tiling.blocks() {
            None => self.pitch * self.rows,
            Some((gobs, _)) => self.pitch * (self.origin[1] + self.rows).next_multiple_of(GOB_ROWS * gobs as usize),
        }
    }

    /// The memory that must exist. Drivers often leave out the padding after the last row.
    pub(crate) fn span(&self) -> Range<usize> {
        let unneeded = if self.is_tiled() { 0 } else { self.pitch - self.row_bytes };
        self.offset..self.offset + self.padded_bytes() - unneeded
    }

    pub(crate) fn view(&self, [x, y]: [usize; 2], row_bytes: usize, rows: usize) -> Self {
        if self.is_tiled() {
            Self { origin: [self.origin[0] + x, self.origin[1] + y], is_cropped: true, row_bytes, rows, ..*self }
        } else {
            Self { offset: self.address(x, y), row_bytes, rows, ..*self }
        }
    }

    /// A plane with no padding, at the start of its memory.
    pub(crate) fn packed_bytes(row_bytes: usize, rows: usize) -> Self {
        Self {
            offset: 0,
            pitch: row_bytes,
            row_bytes,
            rows,
            tiling: Tiling::PitchLinear,
            origin: [0, 0],
            is_cropped: false,
        }
    }

    /// A plane of the same rows with no padding, at the start of its memory.
    pub(crate) fn packed(&self) -> Self {
        Self::packed_bytes(self.row_bytes, self.rows)
    }
}
