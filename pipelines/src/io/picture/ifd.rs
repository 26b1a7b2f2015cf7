//! A TIFF's directories, for a DNG, whose pictures the TIFF decoder refuses.

use std::collections::BTreeMap;

const SUB_IFDS: u16 = 330;
const MOST_DIRECTORIES: usize = 16;
const MOST_VALUES: usize = 1 << 17;

pub(super) struct Tiff<'a> {
    bytes: &'a [u8],
    pub(super) is_big_endian: bool,
}

/// By tag, the values that are numbers.
pub(super) type Directory = BTreeMap<u16, Vec<f64>>;

impl<'a> Tiff<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, is_big_endian: bytes.starts_with(b"MM") }
    }

    fn word(&self, at: usize, length: usize) -> Option<u64> {
        let bytes = self.bytes.get(at..)?.get(..length)?.iter();
        let add = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
        Some(if self.is_big_endian { bytes.fold(0, add) } else { bytes.rev().fold(0, add) })
    }

    fn values(&self, entry: usize) -> Option<Vec<f64>> {
        let kind = self.word(entry + 2, 2)?;
        let count = Some(self.word(entry + 4, 4)? as usize).filter(|&count| count <= MOST_VALUES)?;
        let length = match kind {
            1 | 7 => 1,
            3 | 8 => 2,
            4 | 9 | 11 | 13 => 4,
            5 | 10 | 12 => 8,
            _ => return None,
        };
        let first = if count * length <= 4 { entry + 8 } else { self.word(entry + 8, 4)? as usize };
        let value = |at: usize| {
            let word = self.word(at, length)?;
            Some(match kind {
                5 => self.word(at, 4)? as f64 / self.word(at + 4, 4)? as f64,
                10 => f64::from(self.word(at, 4)? as i32) / f64::from(self.word(at + 4, 4)? as i32),
                8 => f64::from(word as i16),
                9 => f64::from(word as i32),
                11 => f32::from_bits(word as u32).into(),
                12 => f64::from_bits(word),
                _ => word as f64,
            })
        };
        (0..count).map(|index| value(first + index * length)).collect()
    }

    /// The first, and those below it.
    pub(super) fn directories(&self) -> Vec<Directory> {
        let directory = |at: usize| {
            let entries = (0..self.word(at, 2).unwrap_or(0).min(512) as usize).map(|index| at + 2 + 12 * index);
            entries.filter_map(|entry| Some((self.word(entry, 2)? as u16, self.values(entry)?))).collect::<Directory>()
        };
        let first = directory(self.word(4, 4).unwrap_or(0) as usize);
        let below: Vec<_> = first
            .get(&SUB_IFDS)
            .into_iter()
            .flatten()
            .take(MOST_DIRECTORIES)
            .map(|&at| directory(at as u32 as usize))
            .collect();
        [first].into_iter().chain(below).collect()
    }
}
