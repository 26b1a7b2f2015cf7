//! Programs as SIMD over rows, which the CPU engine runs on whole pictures and the PVA model on tiles.
//!
//! Each node keeps only the rows that are still needed, in a ring that stays in cache, and rows that nobody reads are
//! never computed.

mod arch;
mod code;
mod in_place;
mod interleaved;
mod lanes;
mod lookahead;
mod operands;
mod ring;
mod schedule;
mod streaming;
mod tasks;

pub(super) use code::{RowCode, Runner, band_rows};
pub(super) use operands::{Blob, Operand, Operands};
pub(super) use ring::Scratch;
pub(super) use streaming::pays as streaming_pays;
