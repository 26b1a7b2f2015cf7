//! The types of a list's columns, and how each lies in a row's cells of four bytes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The type of a column. Recordings store it by these names.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Column {
    /// One cell.
    F32,
    /// Two cells.
    F64,
    /// One cell.
    I32,
    /// Two cells.
    I64,
    /// Two cells.
    U64,
    /// A whole number within 2^24, held as a float. A list of only floats is also a plain array.
    Whole,
    /// A whole number from 0 to 2^48, held as two floats: its low 24 bits, and the rest.
    Serial,
    /// An index, held as a float, with the names of as many as have one.
    Class(Arc<[String]>),
    /// A choice among these words, held as its index. One that is not a number is unknown.
    Word(Arc<[String]>),
    /// So many points, each of so many floats, such as x, y and a score.
    #[allow(missing_docs)]
    Points { count: usize, numbers: usize },
    /// A square of bits that covers the item's box, row by row. The first is a cell's lowest bit.
    #[allow(missing_docs)]
    Mask { side: usize },
    /// So many bytes, four to a cell, such as a descriptor's.
    #[allow(missing_docs)]
    Bytes { count: usize },
}

/// Which parts of its box an item covers.
#[derive(Clone, Copy, Debug)]
pub struct Mask<'a> {
    pub(super) side: usize,
    pub(super) cells: &'a [f32],
}

impl Mask<'_> {
    /// The box is divided into this many columns, and as many rows.
    pub fn side(&self) -> usize {
        self.side
    }

    /// Whether the item covers the middle of that part of its box.
    pub fn covers(&self, column: usize, row: usize) -> bool {
        let bit = row * self.side + column;
        column.max(row) < self.side && self.cells[bit / 32].to_bits() >> (bit % 32) & 1 == 1
    }
}

/// One value of a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    /// Of a column of floats.
    Float(f64),
    /// Of any other column.
    Integer(i128),
}

macro_rules! fields {
    ($($variant:ident: $($number:ty),*;)*) => {$($(
        impl From<$number> for Field {
            fn from(number: $number) -> Self {
                Self::$variant(number.into())
            }
        }
    )*)*};
}

fields! {
    Float: f32, f64;
    Integer: u8, u16, u32, u64, i32, i64;
}

impl Field {
    /// The nearest double.
    pub fn float(self) -> f64 {
        match self {
            Self::Float(number) => number,
            Self::Integer(number) => number as f64,
        }
    }

    fn within(self, low: impl Into<i128>, high: impl Into<i128>) -> i128 {
        let whole = match self {
            Self::Float(number) => number.round() as i128,
            Self::Integer(number) => number,
        };
        whole.clamp(low.into(), high.into())
    }
}

const FLOAT_BITS: u32 = 24;

impl Column {
    /// The floats that it takes of a row.
    pub fn cells(&self) -> usize {
        match *self {
            Self::F64 | Self::I64 | Self::U64 | Self::Serial => 2,
            Self::Points { count, numbers } => count.saturating_mul(numbers),
            Self::Mask { side } => side.saturating_mul(side).div_ceil(32),
            Self::Bytes { count } => count.div_ceil(4),
            _ => 1,
        }
    }

    /// Whether its cells are floats.
    #[doc(hidden)]
    pub fn is_held_as_floats(&self) -> bool {
        matches!(self, Self::F32 | Self::Whole | Self::Serial | Self::Class(_) | Self::Word(_) | Self::Points { .. })
    }

    /// The value that `cells` start with, if it holds a single number.
    pub fn read(&self, cells: &[f32]) -> Option<Field> {
        let wide = || u64::from(cells[0].to_bits()) | u64::from(cells[1].to_bits()) << 32;
        Some(match self {
            Self::Points { .. } | Self::Mask { .. } | Self::Bytes { .. } => return None,
            Self::F32 => cells[0].into(),
            Self::F64 => f64::from_bits(wide()).into(),
            Self::I32 => (cells[0].to_bits() as i32).into(),
            Self::I64 => (wide() as i64).into(),
            Self::U64 => wide().into(),
            Self::Word(_) if cells[0].is_nan() => return None,
            Self::Whole | Self::Class(_) | Self::Word(_) => (cells[0] as i64).into(),
            Self::Serial => Field::Integer(i128::from(cells[0] as u64) + (i128::from(cells[1] as u64) << FLOAT_BITS)),
        })
    }

    /// Puts `field` at the start of `cells`. An integer that it cannot hold is saturated. A column of several numbers is
    /// left as it is.
    pub fn write(&self, field: Field, cells: &mut [f32]) {
        let halves = |bits: u64| [bits as u32, (bits >> 32) as u32].map(f32::from_bits);
        let both = match self {
            Self::Points { .. } | Self::Mask { .. } | Self::Bytes { .. } => return,
            Self::F32 => [field.float() as f32, 0.0],
            Self::F64 => halves(field.float().to_bits()),
            Self::I32 => halves(field.within(i32::MIN, i32::MAX) as u64),
            Self::I64 => halves(field.within(i64::MIN, i64::MAX) as u64),
            Self::U64 => halves(field.within(0, u64::MAX) as u64),
            Self::Whole | Self::Class(_) | Self::Word(_) => {
                [field.within(-1 << FLOAT_BITS, 1 << FLOAT_BITS) as f32, 0.0]
            }
            Self::Serial => {
                let number = field.within(0, 1_i64 << (2 * FLOAT_BITS));
                [(number % (1 << FLOAT_BITS)) as f32, (number >> FLOAT_BITS) as f32]
            }
        };
        cells[..self.cells()].copy_from_slice(&both[..self.cells()]);
    }
}
