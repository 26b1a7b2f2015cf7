//! Moves items from anywhere in a line to a dense one, by byte shuffles where they lie close together.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::{Blob, Span};
use crate::engine::simd::isa::{Token, with_simd};
use crate::engine::simd::ring::CHUNK;

const VECTOR: usize = 16;
/// Past this many loads for one vector of results, moving each item alone is faster. It also bounds how far a load
/// reaches past the line, which its margin must cover.
const MOST_LOADS: usize = 4;

pub(super) struct Picker {
    item_bytes: usize,
    /// The bytes to copy, if the items simply follow each other, as in a crop.
    run: Option<std::ops::Range<usize>>,
    /// The byte offset of each item, or of each vector's first load if there are shuffles.
    offsets: Span<u32>,
    loads: usize,
    /// For each vector: where each byte lies, from the first load's start.
    shuffles: Span<[u8; VECTOR]>,
}

impl Picker {
    /// Item `i` is the 1, 2 or 4 bytes at `offsets[i]`. The list is padded to whole chunks.
    pub(super) fn new(mut offsets: Vec<u32>, item_bytes: usize, maps: &mut Blob) -> Self {
        if offsets.is_sorted_by(|a, b| a + item_bytes as u32 == *b) {
            let run = Some(offsets[0] as usize..offsets[0] as usize + offsets.len() * item_bytes);
            return Self { item_bytes, run, offsets: Span::default(), loads: 0, shuffles: Span::default() };
        }
        offsets.resize(offsets.len().next_multiple_of(CHUNK), offsets[offsets.len() - 1]);
        let vectors = || offsets.chunks(VECTOR / item_bytes);
        let first = |items: &[u32]| items.iter().copied().min().unwrap_or(0);
        let spans = vectors().flat_map(|items| items.iter().map(move |&offset| (offset - first(items)) as usize));
        let loads = (spans.max().unwrap_or(0) + item_bytes).div_ceil(VECTOR);
        if loads > MOST_LOADS {
            return Self { item_bytes, run: None, offsets: maps.add(&offsets), loads, shuffles: Span::default() };
        }
        let shuffle = |items: &[u32]| {
            std::array::from_fn(|byte| (items[byte / item_bytes] - first(items)) as u8 + (byte % item_bytes) as u8)
        };
        let (firsts, shuffles): (Vec<_>, Vec<_>) = vectors().map(|items| (first(items), shuffle(items))).unzip();
        Self { item_bytes, run: None, offsets: maps.add(&firsts), loads, shuffles: maps.add(&shuffles) }
    }

    pub(super) fn run(&self, isa: Token, maps: &[u8], line: &[u8], output: &mut [u8]) {
        if let Some(run) = &self.run {
            return output[..run.len()].copy_from_slice(&line[run.clone()]);
        }
        match (self.loads, self.item_bytes) {
            (1, _) => with_simd!(isa, simd => self.shuffle::<_, 1>(simd, maps, line, output)),
            (2, _) => with_simd!(isa, simd => self.shuffle::<_, 2>(simd, maps, line, output)),
            (3, _) => with_simd!(isa, simd => self.shuffle::<_, 3>(simd, maps, line, output)),
            (4, _) => with_simd!(isa, simd => self.shuffle::<_, 4>(simd, maps, line, output)),
            (_, 1) => self.one_by_one::<1>(maps, line, output),
            (_, 2) => self.one_by_one::<2>(maps, line, output),
            _ => self.one_by_one::<4>(maps, line, output),
        }
    }

    #[inline(always)]
    fn shuffle<S: Simd, const LOADS: usize>(&self, simd: S, maps: &[u8], line: &[u8], output: &mut [u8]) {
        let vectors = self.offsets.of(maps).iter().zip(self.shuffles.of(maps));
        for (output, (&offset, shuffle)) in output.as_chunks_mut::<VECTOR>().0.iter_mut().zip(vectors) {
            let window = line[offset as usize..][..LOADS * VECTOR].as_chunks::<VECTOR>().0;
            let places = u8x16::load_array_ref(simd, shuffle);
            let mut result = u8x16::splat(simd, 0);
            for (load, bytes) in window.iter().enumerate() {
                let bytes = u8x16::load_array_ref(simd, bytes);
                result |= if LOADS == 1 {
                    bytes.swizzle_dyn(places)
                } else {
                    bytes.swizzle_dyn_precise(places - (load * VECTOR) as u8)
                };
            }
            result.store_array(output);
        }
    }

    fn one_by_one<const BYTES: usize>(&self, maps: &[u8], line: &[u8], output: &mut [u8]) {
        for (item, &offset) in output.as_chunks_mut::<BYTES>().0.iter_mut().zip(self.offsets.of(maps)) {
            item.copy_from_slice(&line[offset as usize..][..BYTES]);
        }
    }
}
