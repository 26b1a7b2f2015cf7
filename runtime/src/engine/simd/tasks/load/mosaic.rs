//! From a sensor's stored row to plain 16-bit samples.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u16x16};

use crate::engine::simd::arch::Arch;
use crate::surface::{Bayer, Packing};

#[inline(always)]
pub(super) fn unpad(source: &[u8], line: &mut [u16], mosaic: Bayer) {
    let (shift, white) = (mosaic.shift() & 15, mosaic.white());
    for (sample, &word) in line.iter_mut().zip(source.as_chunks().0) {
        *sample = (u16::from_le_bytes(word) >> shift).min(white);
    }
}

/// The constants that unpack 8 samples in each half of a vector.
pub(super) struct Unpacker {
    packing: Packing,
    /// Makes a word of each sample's shared byte and, above that, its own.
    shuffle: [u8; 32],
    /// Lifts a sample's low bits to the top of the shared byte.
    factors: [u16; 16],
}

impl Unpacker {
    pub(super) fn new(packing: Packing) -> Self {
        let place = |sample: usize| packing.place(sample % 8);
        Self {
            packing,
            shuffle: std::array::from_fn(|byte| [place(byte / 2).1, place(byte / 2).0][byte % 2] as u8),
            factors: std::array::from_fn(|sample| 1 << (8 - packing.low_bits - place(sample).2)),
        }
    }

    #[inline(always)]
    pub(super) fn run<S: Arch>(&self, simd: S, source: &[u8], line: &mut [u16]) {
        let (shuffle, factors) = (u8x32::from_slice(simd, &self.shuffle), u16x16::from_slice(simd, &self.factors));
        let (half, shift) = (8 + self.packing.low_bits as usize, (8 - self.packing.low_bits) & 7);
        let mut done = 0;
        // A load is longer than the samples in it, and must not pass the row's end.
        for (samples, bytes) in line.chunks_exact_mut(16).zip(source.windows(half + 16).step_by(2 * half)) {
            let bytes = u8x16::from_slice(simd, &bytes[..16]).combine(u8x16::from_slice(simd, &bytes[half..half + 16]));
            let words: u16x16<S> = bytes.swizzle_dyn_within_blocks(shuffle).bitcast();
            (((words & 0xff00) | ((words * factors) & 0xff)) >> shift).store_slice(samples);
            done += 16;
        }
        for (x, sample) in line.iter_mut().enumerate().skip(done) {
            *sample = self.packing.read(x, |byte| source[byte]);
        }
    }
}
