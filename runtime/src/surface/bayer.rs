//! Colour mosaics.

use super::Packing;
use crate::error::{Explain, Explanation, display_explanation, explanation};

/// The colours of a mosaic's 2x2 cell, read from the top-left photosite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum BayerOrder {
    Rggb,
    Grbg,
    Gbrg,
    Bggr,
}

impl BayerOrder {
    /// In the order of the red site's place in the cell.
    pub(crate) const ALL: [Self; 4] = [Self::Rggb, Self::Grbg, Self::Gbrg, Self::Bggr];

    /// 0, 1 or 2 (red, green, blue) for the photosite at (`x`, `y`).
    pub fn color_at(self, x: u32, y: u32) -> usize {
        match self.seen_from(x, y) {
            Self::Rggb => 0,
            Self::Grbg | Self::Gbrg => 1,
            Self::Bggr => 2,
        }
    }

    /// The order of a picture that starts at (`x`, `y`) of this one.
    #[doc(hidden)]
    pub fn seen_from(self, x: u32, y: u32) -> Self {
        Self::ALL[self as usize ^ (x % 2 + y % 2 * 2) as usize]
    }

    pub(crate) fn name(self) -> &'static str {
        ["rggb", "grbg", "gbrg", "bggr"][self as usize]
    }
}

/// A mosaic and how its samples are stored: bytes at 8 bits, and little-endian words or [packed](Packing) above.
///
/// A stored word that is too large for the depth reads as the largest value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bayer {
    order: BayerOrder,
    bits: u8,
    shift: u8,
    is_packed: bool,
}

/// A depth and shift that no storage fits.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BayerError {
    /// The depth is out of range.
    Depth(u32),
    /// No packing has the depth.
    PackedDepth(u32),
    /// The value would stick out of its word.
    Shift {
        /// What was asked.
        shift: u32,
        /// What fits.
        most: u32,
    },
}

impl Explain for BayerError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Depth(bits) => explanation!(Invalid, "a mosaic of {bits} bits is not supported", "use 8 to 16"),
            Self::PackedDepth(bits) => {
                explanation!(Invalid, "a mosaic of {bits} bits cannot be packed", "use 10 or 12")
            }
            Self::Shift { shift, most } => explanation!(
                Invalid,
                "a shift of {shift} pushes the samples out of their storage",
                "the most for this format is {most}"
            ),
        }
    }
}

display_explanation!(BayerError);

impl Bayer {
    /// A mosaic of `bits`-bit values that lie `shift` bits above bit 0.
    pub fn new(order: BayerOrder, bits: u32, shift: u32) -> Result<Self, BayerError> {
        if !(8..=16).contains(&bits) {
            return Err(BayerError::Depth(bits));
        }
        let most = bits.next_multiple_of(8) - bits;
        if shift > most {
            return Err(BayerError::Shift { shift, most });
        }
        Ok(Self { order, bits: bits as u8, shift: shift as u8, is_packed: false })
    }

    /// A mosaic of 10 or 12 bits with no padding. Only a source can give one, and stages see it unpacked.
    pub fn packed(order: BayerOrder, bits: u32) -> Result<Self, BayerError> {
        match bits {
            10 | 12 => Ok(Self { order, bits: bits as u8, shift: 0, is_packed: true }),
            _ => Err(BayerError::PackedDepth(bits)),
        }
    }

    /// The same mosaic with its values `shift` bits above bit 0. A packed one can have no shift.
    pub fn with_shift(self, shift: u32) -> Result<Self, BayerError> {
        match shift {
            _ if !self.is_packed => Self::new(self.order, self.bits(), shift),
            0 => Ok(self),
            _ => Err(BayerError::Shift { shift, most: 0 }),
        }
    }

    pub(super) fn packing(self) -> Option<Packing> {
        self.is_packed.then(|| Packing { low_bits: self.bits() - 8 })
    }

    pub(super) fn unpacked(self) -> Self {
        Self { is_packed: false, ..self }
    }

    /// The colours of the top-left cell.
    pub fn order(self) -> BayerOrder {
        self.order
    }

    /// The depth of a value.
    pub fn bits(self) -> u32 {
        self.bits.into()
    }

    /// How far a value lies from bit 0 of its word.
    pub fn shift(self) -> u32 {
        self.shift.into()
    }

    /// The largest value.
    pub fn white(self) -> u16 {
        u16::MAX >> (16 - self.bits)
    }

    pub(crate) fn seen_from(self, x: u32, y: u32) -> Self {
        Self { order: self.order.seen_from(x, y), ..self }
    }
}
