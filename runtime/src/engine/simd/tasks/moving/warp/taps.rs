//! Reads and blends the taps of one chunk of a warp.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u16x16, u32x8, u64x4};

use super::places::Places;
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::alternate;
use crate::engine::simd::ring::CHUNK;
use crate::primitive::scalar::canonical;
use crate::surface::Element;

/// What a chunk reads and writes.
pub(super) struct Chunk<'a> {
    pub(super) places: &'a Places,
    /// The window's ring, and the bytes from one of its lines to the next.
    pub(super) window: &'a [u8],
    pub(super) window_line: usize,
    /// From the chunk's first pixel on, and the bytes from one lane to the next.
    pub(super) output: &'a mut [u8],
    pub(super) output_line: usize,
}

/// The shuffle from `r0 g0 b0 a0 r1 g1 b1 a1` to `r0 g0 r1 g1 b0 a0 b1 a1`, for cells of `n` bytes.
#[inline(always)]
fn pairing<S: Arch>(simd: S, n: u8) -> u8x32<S> {
    let order = [0, 1, n, n + 1, 2, 3, n + 2, n + 3, 8, 9, n + 8, n + 9, 10, 11, n + 10, n + 11];
    // If the compiler sees it, it merges this shuffle with the next into more than there were.
    u8x32::block_splat(u8x16::load_array(simd, std::hint::black_box(order)))
}

/// For every other of 16 pixels, the left and right taps of lanes 0 and 1, and those of lanes 2 and 3.
///
/// # Safety
///
/// There are 8 bytes at each of `offsets` from `line`.
#[inline(always)]
unsafe fn fetch<S: Arch>(order: u8x32<S>, line: *const u8, offsets: &[u32; 15]) -> [u16x16<S>; 2] {
    let simd = order.simd;
    // SAFETY: as the caller promises.
    let two = |pixel: usize| unsafe { line.add(offsets[2 * pixel] as usize).cast::<u64>().read_unaligned() };
    let first = u64x4::load_array(simd, [two(0), two(1), two(4), two(5)]).swizzle_dyn_within_blocks(order);
    let second = u64x4::load_array(simd, [two(2), two(3), two(6), two(7)]).swizzle_dyn_within_blocks(order);
    let [low, high] = simd.unzip_halves(first.bitcast(), second.bitcast());
    [low.bitcast(), high.bitcast()]
}

/// For those pixels, the upper and the lower pair of taps of each lane.
///
/// # Safety
///
/// There are 8 bytes at each of `offsets` from `top`, and with several lanes also one `line` further on.
#[inline(always)]
unsafe fn taps<S: Arch, const LANES: usize>(
    order: u8x32<S>,
    top: *const u8,
    line: usize,
    offsets: &[u32; 15],
) -> [[u16x16<S>; 2]; LANES] {
    if LANES == 1 {
        // SAFETY: as the caller promises.
        let [stacked, _] = unsafe { fetch(order, top, offsets) };
        return [[stacked & 255, stacked >> 8]; LANES];
    }
    // SAFETY: as the caller promises.
    let (above, below) = unsafe { (fetch(order, top, offsets), fetch(order, top.add(line), offsets)) };
    let mut taps = [above; LANES];
    for (lane, taps) in taps.iter_mut().enumerate() {
        let (above, below) = (above[lane / 2], below[lane / 2]);
        *taps = if lane % 2 == 0 { [above & 255, below & 255] } else { [above >> 8, below >> 8] };
    }
    taps
}

/// Byte `index` of each word, in both of its halves.
#[inline(always)]
fn twice<S: Arch>(words: u32x8<S>, index: u8) -> u16x16<S> {
    let places = u8x16::load_array(
        words.simd,
        std::array::from_fn(|byte| if byte % 2 == 0 { byte as u8 & 12 | index } else { 255 }),
    );
    words.simd.pick(words.to_bytes(), u8x32::block_splat(places)).bitcast()
}

impl Chunk<'_> {
    /// Copies a cell of `BYTES` or a little less to each pixel of each lane.
    ///
    /// # Safety
    ///
    /// The places were made for the window.
    #[inline(always)]
    pub(super) unsafe fn nearest<const BYTES: usize>(self, lanes: usize, cell: usize) {
        for lane in 0..lanes {
            let (line, output) = (&self.window[lane * self.window_line..], &mut self.output[lane * self.output_line..]);
            let output = &mut output[..(CHUNK - 1) * cell + BYTES];
            for (x, &offset) in self.places.offsets.iter().enumerate() {
                // SAFETY: the window's margin covers a whole item at every place, and the output was cut to fit.
                unsafe {
                    let item = line.as_ptr().add(offset as usize).cast::<[u8; BYTES]>().read();
                    output.as_mut_ptr().add(x * cell).cast::<[u8; BYTES]>().write(item);
                }
            }
        }
    }

    /// Output lane `i` is lane `lanes[i]` of the window's cells.
    ///
    /// # Safety
    ///
    /// The places were made for the window.
    #[inline(always)]
    pub(super) unsafe fn bytes<S: Arch, const LANES: usize>(self, simd: S, lanes: &[usize]) {
        let mut lines = [0; LANES];
        lanes.iter().enumerate().for_each(|(line, &lane)| lines[lane] = line * self.output_line);
        let order = pairing(simd, LANES.max(2) as u8);
        let groups = self.places.offsets.as_chunks::<16>().0.iter().zip(self.places.fractions.as_chunks::<16>().0);
        for (group, (offsets, fractions)) in groups.enumerate() {
            // Even and odd pixels are blended apart, so that each fills its half of a word with no shuffle.
            let (fractions, mut results): (u32x8<S>, _) =
                (u16x16::load_array_ref(simd, fractions).bitcast(), [u32x8::splat(simd, 0); LANES]);
            for parity in 0..2 {
                let [fx, fy] = [twice(fractions, 2 * parity as u8), twice(fractions, 2 * parity as u8 + 1)];
                let across = (fx.cast_signed() ^ alternate(simd, -1, 0)) + alternate(simd, 257, 0);
                let (upper, offsets) =
                    (u16x16::splat(simd, 256) - fy, offsets[parity..].first_chunk().unwrap_or(&[0; 15]));
                // SAFETY: the window's margins and spare slot cover the taps at every place.
                let taps = unsafe { taps::<S, LANES>(order, self.window.as_ptr(), self.window_line, offsets) };
                for (result, [above, below]) in results.iter_mut().zip(taps) {
                    // Lowered by 2^15 for the signed multiply-add, which the constant puts back.
                    let columns = (above * upper + below * fy).cast_signed() ^ i16::MIN;
                    let sum = (simd.dot(columns, across) + (32768 * 256 + 32768)).cast_unsigned();
                    *result |= if parity == 0 { sum >> 16 } else { sum & 0xffff_0000 };
                }
            }
            for (line, result) in lines.into_iter().zip(results) {
                let bytes = simd.narrow_words([result.bitcast(); 2]).split().0;
                bytes.store_slice(&mut self.output[line + 16 * group..][..16]);
            }
        }
    }

    /// As [`bytes`](Self::bytes), for wider samples.
    pub(super) fn words(self, element: Element, lanes: &[usize]) {
        match element {
            Element::U16 => self.blend::<u16>(lanes, |weights, taps| blend_integers(weights, taps) as u16),
            Element::I16 => self.blend::<i16>(lanes, |weights, taps| blend_integers(weights, taps) as i16),
            _ => self.blend(lanes, blend_floats),
        }
    }

    /// `blend` gets four weights that add up to 2^16, and their taps.
    fn blend<T: Pod>(self, lanes: &[usize], blend: impl Fn([i32; 4], [T; 4]) -> T) {
        let (samples, results): (&[T], &mut [T]) = (cast_slice(self.window), cast_slice_mut(self.output));
        let (below, line) = (self.window_line / size_of::<T>(), self.output_line / size_of::<T>());
        let steps = [0, lanes.len(), below, below + lanes.len()];
        for (x, (&offset, fraction)) in self.places.offsets.iter().zip(self.places.fractions).enumerate() {
            let [fx, fy] = fraction.to_le_bytes().map(i32::from);
            let weights = [(256 - fx) * (256 - fy), fx * (256 - fy), (256 - fx) * fy, fx * fy];
            for (index, lane) in lanes.iter().enumerate() {
                let at = offset as usize / size_of::<T>() + lane;
                results[index * line + x] = blend(weights, steps.map(|step| samples[at + step]));
            }
        }
    }
}

fn blend_integers<T: Into<i64>>(weights: [i32; 4], taps: [T; 4]) -> i64 {
    (weights.into_iter().zip(taps).map(|(weight, tap)| i64::from(weight) * tap.into()).sum::<i64>() + 32768) >> 16
}

fn blend_floats(weights: [i32; 4], taps: [f32; 4]) -> f32 {
    let terms = weights.into_iter().zip(taps).filter(|&(weight, _)| weight != 0);
    f32::from_bits(canonical(terms.fold(0.0, |sum, (weight, tap)| sum + weight as f32 / 65536.0 * tap)))
}
