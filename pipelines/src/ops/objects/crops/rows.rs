//! A crop on the CPU, row by row: two of the picture's rows are blended, and then eight pixels are made at a time.

use bytemuck::{Pod, Zeroable, cast_slice};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i16x16, i32x8, u8x16, u8x32, u16x16};
use planeflow::routine::{Input, prefetch};
use planeflow::surface::Component;

use super::cutting::{Color, Cutting, Span, tap};
use crate::ops::items::{room, take};

/// The samples that a vector may reach past a row's last.
const SLACK: usize = 32;

/// How many of the crop's rows ahead the picture's are asked for. A box's rows are too short for the processor to guess.
const LOOK_AHEAD: usize = 6;

/// Where eight pixels' samples lie in a blended row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Taps {
    /// The bytes of each pixel's two samples, in the 16 from the first or the fifth pixel's on.
    bytes: [u32; 8],
    /// Their weights, in the halves.
    weights: [u32; 8],
    /// The byte of each pixel's first sample.
    firsts: [u32; 8],
}

/// The taps of a row of the crop, for components of one size.
struct Across<'a> {
    taps: &'a mut [Taps],
    /// The picture's samples that they lie among.
    start: usize,
    count: usize,
    /// Whether every four pixels' samples lie in 16 bytes.
    is_dense: bool,
}

impl Across<'_> {
    #[inline(always)]
    fn lay_out(&mut self, places: &[[u32; 8]], shared_by: u32) {
        let (last, last_weight) = tap(places[places.len() - 1][7], shared_by);
        self.start = tap(places[0][0], shared_by).0;
        self.count = last + 1 + usize::from(last_weight > 0) - self.start;
        let mut widest = 0;
        for (taps, places) in self.taps.iter_mut().zip(places) {
            for (lane, &place) in places.iter().enumerate() {
                let (sample, weight) = tap(place, shared_by);
                taps.firsts[lane] = 2 * (sample - self.start) as u32;
                taps.weights[lane] = weight << 16 | (256 - weight);
            }
            for lane in 0..8 {
                let byte = taps.firsts[lane] - taps.firsts[lane & 4];
                widest = widest.max(byte);
                taps.bytes[lane] = byte.min(12) * 0x0101_0101 + 0x0302_0100;
            }
        }
        self.is_dense = widest <= 12;
    }
}

impl Taps {
    /// Its eight pixels, from a blended `row`.
    ///
    /// # Safety
    ///
    /// The row has 16 bytes from each of `firsts` on.
    #[inline(always)]
    unsafe fn sample<S: Simd>(&self, simd: S, row: &[u8], is_dense: bool) -> f32x8<S> {
        // SAFETY: as our caller promises.
        let from = |lane: usize, count: usize| unsafe {
            row.get_unchecked(self.firsts[lane] as usize..).get_unchecked(..count)
        };
        let pairs: i16x16<S> = if is_dense {
            let windows = u8x16::from_slice(simd, from(0, 16)).combine(u8x16::from_slice(simd, from(4, 16)));
            windows.swizzle_dyn_within_blocks(u8x32::from_slice(simd, cast_slice(&self.bytes))).bitcast()
        } else {
            i32x8::from_fn(simd, |lane| bytemuck::pod_read_unaligned(from(lane, 4))).bitcast()
        };
        f32x8::float_from(simd.pairwise_dot_product_i16x16(pairs, i16x16::from_slice(simd, cast_slice(&self.weights))))
    }
}

/// Blends two rows of samples, which are `step` bytes apart, into signed 256ths of a level from the middle. The rows may be longer.
#[inline(always)]
fn blend<S: Simd>(simd: S, [upper, lower]: [&[u8]; 2], step: usize, weight: u16, into: &mut [u16], count: usize) {
    let vectors = count.div_ceil(16);
    if step > 2 || lower.len() < vectors * 16 * step {
        let samples = upper.chunks(step).zip(lower.chunks(step));
        for (blended, (upper, lower)) in into[..count].iter_mut().zip(samples) {
            *blended = (u16::from(upper[0]) * (256 - weight) + u16::from(lower[0]) * weight) ^ 0x8000;
        }
        return;
    }
    let into = &mut into.as_chunks_mut::<16>().0[..vectors];
    if step == 1 {
        for (blended, (upper, lower)) in
            into.iter_mut().zip(upper.as_chunks::<16>().0.iter().zip(lower.as_chunks::<16>().0))
        {
            ((widened(simd, upper) * (256 - weight) + widened(simd, lower) * weight) ^ 0x8000).store_slice(blended);
        }
    } else {
        for (blended, (upper, lower)) in
            into.iter_mut().zip(upper.as_chunks::<32>().0.iter().zip(lower.as_chunks::<32>().0))
        {
            ((evens(simd, upper) * (256 - weight) + evens(simd, lower) * weight) ^ 0x8000).store_slice(blended);
        }
    }
}

#[inline(always)]
fn widened<S: Simd>(simd: S, bytes: &[u8; 16]) -> u16x16<S> {
    let (low, high) = u8x16::from_slice(simd, bytes).widen();
    low.combine(high)
}

#[inline(always)]
fn evens<S: Simd>(simd: S, bytes: &[u8; 32]) -> u16x16<S> {
    u8x32::from_slice(simd, bytes).bitcast::<u16x16<S>>() & 255
}

/// Past the caches, if the processor can do that and `into` starts on a multiple of 32 bytes.
#[inline(always)]
fn store<S: Simd>(values: f32x8<S>, into: &mut [f32; 8], is_streamed: bool) {
    #[cfg(target_arch = "x86_64")]
    if is_streamed && values.simd.level().as_avx2().is_some() {
        // SAFETY: the token proves AVX2, and `Rows::make` streams only to aligned rows.
        return unsafe { std::arch::x86_64::_mm256_stream_ps(into.as_mut_ptr(), bytemuck::cast(values.to_array())) };
    }
    let _ = is_streamed;
    values.store_slice(into);
}

/// Makes the rows of crops from a picture of `N` components.
pub(super) struct Rows<'a, const N: usize> {
    cutting: &'a Cutting,
    parts: [Component; N],
    planes: [(&'a [u8], usize); N],
    /// For the first component, and for the others.
    across: [Across<'a>; 2],
    /// Of the crop's columns, and then of its rows.
    places: &'a mut [[u32; 8]],
    blended: [&'a mut [u16]; N],
    /// Whether what it makes is too much to be worth keeping in the caches.
    pub(super) streams: bool,
}

fn most_groups(cutting: &Cutting) -> usize {
    cutting.crop[0].max(cutting.crop[1]).div_ceil(8) as usize
}

impl<'a, const N: usize> Rows<'a, N> {
    pub(super) fn scratch_bytes(cutting: &Cutting) -> usize {
        let groups = most_groups(cutting);
        2 * room::<Taps>(groups) + room::<[u32; 8]>(groups) + N * room::<u16>(cutting.picture[0] as usize + SLACK)
    }

    pub(super) fn new(
        cutting: &'a Cutting,
        parts: [Component; N],
        picture: Input<'a>,
        scratch: &mut &'a mut [u8],
    ) -> Self {
        let groups = most_groups(cutting);
        Self {
            cutting,
            parts,
            planes: parts.map(|part| picture.plane(part.plane)),
            across: [(); 2].map(|()| Across { taps: take(scratch, groups), start: 0, count: 0, is_dense: false }),
            places: take(scratch, groups),
            blended: [(); N].map(|()| take(scratch, cutting.picture[0] as usize + SLACK)),
            streams: false,
        }
    }

    #[inline(always)]
    pub(super) fn start<S: Simd>(&mut self, simd: S, [across, down]: [Span; 2]) {
        across.places(simd, self.places);
        for (own, part) in self.across.iter_mut().zip(&self.parts) {
            own.lay_out(self.places, part.shared_by[0]);
            assert!(own.count + SLACK / 2 <= self.blended[0].len(), "a tap lies outside the picture");
        }
        down.places(simd, self.places);
        (0..LOOK_AHEAD).for_each(|y| self.look_at(y));
    }

    /// The samples of component number `index` from the box's first on, in the upper row that row `y` blends, with the
    /// bytes to the lower row and that one's weight.
    #[inline(always)]
    fn source(&self, index: usize, y: usize) -> (&'a [u8], usize, u32) {
        let Component { lane, lanes, shared_by, .. } = self.parts[index];
        let (bytes, pitch) = self.planes[index];
        let (row, weight) = tap(self.places.as_flattened()[y], shared_by[1]);
        (
            &bytes[row * pitch + self.across[index.min(1)].start * lanes + lane..],
            if weight > 0 { pitch } else { 0 },
            weight,
        )
    }

    #[inline(always)]
    fn look_at(&self, y: usize) {
        for index in 0..N {
            if y < 8 * self.places.len() && (index == 0 || self.parts[index].plane != self.parts[index - 1].plane) {
                let (upper, below, _) = self.source(index, y);
                for byte in (0..self.across[index.min(1)].count * self.parts[index].lanes + 63).step_by(64) {
                    prefetch(upper.as_ptr().wrapping_add(byte));
                    prefetch(upper.as_ptr().wrapping_add(byte + below));
                }
            }
        }
    }

    /// The flags are to be constants, so that each loop is made without what it need not do.
    #[inline(always)]
    fn convert<S: Simd>(
        &self,
        simd: S,
        colors: [&mut [[f32; 8]]; N],
        [is_yuv, is_streamed]: [bool; 2],
        are_dense: [bool; 2],
    ) {
        let groups = colors[0].len();
        let colors = colors.map(|color| &mut color[..groups]);
        let rows: [&[u8]; N] = std::array::from_fn(|index| cast_slice(self.blended[index]));
        let taps = [&self.across[0].taps[..groups], &self.across[1].taps[..groups]];
        let rules = self.cutting.colors;
        for group in 0..groups {
            let mut samples = [f32x8::splat(simd, 0.0); N];
            for index in 0..N {
                // SAFETY: `start` has checked that the taps lie among the row's samples, which have slack after them.
                samples[index] =
                    unsafe { taps[index.min(1)][group].sample(simd, rows[index], are_dense[index.min(1)]) };
            }
            for index in 0..N {
                let Color { weights, offset, black, white } = rules[index];
                let first = if is_yuv { 0 } else { index };
                let mut value = samples[first] * weights[first] + offset;
                // Red has no U in it, and blue no V.
                for other in 1..N {
                    if is_yuv && (index, other) != (0, 1) && (index, other) != (2, 2) {
                        value += samples[other] * weights[other];
                    }
                }
                store(value.max(black).min(white), &mut colors[index][group], is_streamed);
            }
        }
    }

    /// Fills each colour's eights with row number `y` of the part of the crop that the box fills.
    #[inline(always)]
    pub(super) fn make<S: Simd>(&mut self, simd: S, y: usize, colors: [&mut [[f32; 8]]; N]) {
        self.look_at(y + LOOK_AHEAD);
        for index in 0..N {
            let (upper, below, weight) = self.source(index, y);
            let count = self.across[index.min(1)].count;
            blend(simd, [upper, &upper[below..]], self.parts[index].lanes, weight as u16, self.blended[index], count);
        }
        let is_yuv = self.parts[N - 1].shared_by[0] > 1;
        let is_streamed = self.streams && colors.iter().all(|color| color.as_ptr().addr().is_multiple_of(32));
        match ([is_yuv, is_streamed], [self.across[0].is_dense, self.across[1].is_dense]) {
            ([true, true], [true, true]) => self.convert(simd, colors, [true, true], [true, true]),
            ([true, false], [true, true]) => self.convert(simd, colors, [true, false], [true, true]),
            ([true, _], are_dense) => self.convert(simd, colors, [true, is_streamed], are_dense),
            ([false, _], are_dense) => self.convert(simd, colors, [false, is_streamed], are_dense),
        }
    }
}

impl<const N: usize> Drop for Rows<'_, N> {
    fn drop(&mut self) {
        // SAFETY: every x86-64 has it. What was streamed must be in memory before another thread is told so.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_sfence()
        };
    }
}
