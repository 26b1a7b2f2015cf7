//! A crop on the CPU, row by row: two of the picture's rows are blended, and then eight pixels are made at a time.

use bytemuck::{Pod, Zeroable, cast_slice};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i16x16, i32x8, u8x16, u8x32, u16x16};
use planeflow::routine::Input;
use planeflow::surface::Component;

use super::cutting::{Color, Cutting, Span};
use crate::ops::items::{room, take};

/// The samples that a vector may reach past a row's last.
const SLACK: usize = 32;

/// Where eight pixels' samples lie in a blended row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Taps {
    /// The bytes of each pixel's two samples, in the 16 from the first or the fifth pixel's on.
    bytes: [u8; 32],
    weights: [i16; 16],
    firsts: [u16; 8],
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
    fn lay_out(&mut self, span: Span, shared_by: u32) {
        let (last, last_weight) = span.tap(span.length - 1, shared_by);
        self.start = span.tap(0, shared_by).0;
        self.count = last + 1 + usize::from(last_weight > 0) - self.start;
        self.is_dense = true;
        for (taps, first) in self.taps.iter_mut().zip((0..span.length).step_by(8)) {
            for lane in 0..8 {
                let (sample, weight) = span.tap((first + lane as u32).min(span.length - 1), shared_by);
                taps.firsts[lane] = (sample - self.start) as u16;
                let byte = 2 * (taps.firsts[lane] - taps.firsts[lane & 4]);
                self.is_dense &= byte <= 12;
                taps.bytes[4 * lane..][..4].copy_from_slice(&[0, 1, 2, 3].map(|step| byte.min(12) as u8 + step));
                taps.weights[2 * lane..][..2].copy_from_slice(&[256 - weight as i16, weight as i16]);
            }
        }
    }

    /// Pixels `8 * index` on, from a blended row.
    #[inline(always)]
    fn sample<S: Simd>(&self, simd: S, row: &[u8], index: usize) -> f32x8<S> {
        let Taps { bytes, weights, firsts } = &self.taps[index];
        let from = |lane: usize, count: usize| &row[2 * usize::from(firsts[lane])..][..count];
        let pairs: i16x16<S> = if self.is_dense {
            let windows = u8x16::from_slice(simd, from(0, 16)).combine(u8x16::from_slice(simd, from(4, 16)));
            windows.swizzle_dyn_within_blocks(u8x32::from_slice(simd, bytes)).bitcast()
        } else {
            i32x8::from_fn(simd, |lane| bytemuck::pod_read_unaligned(from(lane, 4))).bitcast()
        };
        f32x8::float_from(simd.pairwise_dot_product_i16x16(pairs, i16x16::from_slice(simd, weights)))
    }
}

/// Blends two rows of samples, which are `step` bytes apart, into 128ths of a level. The rows may be longer.
#[inline(always)]
fn blend<S: Simd>(simd: S, [upper, lower]: [&[u8]; 2], step: usize, weight: u16, into: &mut [u16], count: usize) {
    let vectors = count.div_ceil(16);
    if step > 2 || lower.len() < vectors * 16 * step {
        let samples = upper.chunks(step).zip(lower.chunks(step));
        for (blended, (upper, lower)) in into[..count].iter_mut().zip(samples) {
            *blended = (u16::from(upper[0]) * (256 - weight) + u16::from(lower[0]) * weight) >> 1;
        }
        return;
    }
    let into = &mut into.as_chunks_mut::<16>().0[..vectors];
    if step == 1 {
        for (blended, (upper, lower)) in
            into.iter_mut().zip(upper.as_chunks::<16>().0.iter().zip(lower.as_chunks::<16>().0))
        {
            ((widened(simd, upper) * (256 - weight) + widened(simd, lower) * weight) >> 1).store_slice(blended);
        }
    } else {
        for (blended, (upper, lower)) in
            into.iter_mut().zip(upper.as_chunks::<32>().0.iter().zip(lower.as_chunks::<32>().0))
        {
            ((evens(simd, upper) * (256 - weight) + evens(simd, lower) * weight) >> 1).store_slice(blended);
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

/// Makes the rows of crops from a picture of `N` components.
pub(super) struct Rows<'a, const N: usize> {
    cutting: &'a Cutting,
    parts: [Component; N],
    planes: [(&'a [u8], usize); N],
    /// For the first component, and for the others.
    across: [Across<'a>; 2],
    blended: [&'a mut [u16]; N],
    down: Span,
}

impl<'a, const N: usize> Rows<'a, N> {
    pub(super) fn scratch_bytes(cutting: &Cutting) -> usize {
        2 * room::<Taps>(cutting.crop[0].div_ceil(8) as usize) + N * room::<u16>(cutting.picture[0] as usize + SLACK)
    }

    pub(super) fn new(
        cutting: &'a Cutting,
        parts: [Component; N],
        picture: Input<'a>,
        scratch: &mut &'a mut [u8],
    ) -> Self {
        let groups = cutting.crop[0].div_ceil(8) as usize;
        Self {
            cutting,
            parts,
            planes: parts.map(|part| picture.plane(part.plane)),
            across: [(); 2].map(|()| Across { taps: take(scratch, groups), start: 0, count: 0, is_dense: false }),
            blended: [(); N].map(|()| take(scratch, cutting.picture[0] as usize + SLACK)),
            down: Span::default(),
        }
    }

    #[inline(always)]
    pub(super) fn start(&mut self, [across, down]: [Span; 2]) {
        self.down = down;
        for (own, part) in self.across.iter_mut().zip(&self.parts) {
            own.lay_out(across, part.shared_by[0]);
        }
    }

    /// Fills each colour's eights with row number `y` of the part of the crop that the box fills.
    #[inline(always)]
    pub(super) fn make<S: Simd>(&mut self, simd: S, y: u32, colors: [&mut [[f32; 8]]; N]) {
        for index in 0..N {
            let Component { lane, lanes, shared_by, .. } = self.parts[index];
            let Across { start, count, .. } = self.across[index.min(1)];
            let (bytes, pitch) = self.planes[index];
            let (row, weight) = self.down.tap(y, shared_by[1]);
            let upper = &bytes[row * pitch + start * lanes + lane..];
            let lower = if weight > 0 { &upper[pitch..] } else { upper };
            blend(simd, [upper, lower], lanes, weight as u16, self.blended[index], count);
        }
        let rows: [&[u8]; N] = std::array::from_fn(|index| cast_slice(self.blended[index]));
        let rules = self.cutting.colors;
        for group in 0..colors[0].len() {
            let mut samples = [f32x8::splat(simd, 0.0); N];
            for index in 0..N {
                samples[index] = self.across[index.min(1)].sample(simd, rows[index], group);
            }
            for index in 0..N {
                let Color { weights, offset, black, white } = rules[index];
                let mut value = samples[0] * weights[0] + offset;
                for other in 1..N {
                    value += samples[other] * weights[other];
                }
                value.max(black).min(white).store_slice(&mut colors[index][group]);
            }
        }
    }
}
