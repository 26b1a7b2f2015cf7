//! From a box to the taps of a crop, which every engine finds alike.

use bytemuck::{NoUninit, Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

/// One colour of the output: `weights . samples + offset`, kept from `black` to `white`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Color {
    pub(super) weights: [f32; 3],
    pub(super) offset: f32,
    pub(super) black: f32,
    pub(super) white: f32,
}

/// A blended sample is exact: this many times its level's distance from the middle.
pub(super) const SAMPLE_SCALE: f64 = 256.0 * 256.0;
pub(super) const MIDDLE_LEVEL: f64 = 128.0;

/// Kernels read it as it lies.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct Cutting {
    /// Red first.
    pub(super) colors: [Color; 3],
    /// From the source's pixels to the picture's.
    pub(super) scale: [f32; 2],
    pub(super) shift: [f32; 2],
    pub(super) margin: f32,
    pub(super) keeps_aspect: u32,
    pub(super) picture: [u32; 2],
    pub(super) crop: [u32; 2],
}

/// One axis of a box: `pixels` of the picture from `start` on fill `length` of the crop's from `first` on.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    start: u32,
    pixels: u32,
    pub(super) first: u32,
    pub(super) length: u32,
}

impl Span {
    /// Where the middles of the crop's pixels lie, in 256ths of the picture's pixels. Those past its `length` are as the last.
    #[inline(always)]
    pub(super) fn places<S: Simd>(&self, simd: S, places: &mut [[u32; 8]]) {
        let ratio = self.pixels as f32 / self.length as f32;
        let mut middles = f32x8::from_fn(simd, |lane| lane as f32 + 0.5);
        for places in places {
            let fixed = (middles.min(self.length as f32 - 0.5) * ratio - 0.5) * 256.0 + 0.5;
            let fixed = i32x8::truncate_from(fixed).max(0).cast_unsigned().min((self.pixels - 1) * 256);
            (fixed + self.start * 256).store_slice(places);
            middles += 8.0;
        }
    }
}

/// The sample at or before a place, and the next one's weight in 256ths. Each is shared by 1 or 2 pixels.
#[inline(always)]
pub(super) fn tap(place: u32, shared_by: u32) -> (usize, u32) {
    if shared_by == 1 {
        (place as usize >> 8, place & 255)
    } else {
        (place as usize >> 9, (place >> 8 & 1) * (place & 255))
    }
}

impl Cutting {
    /// `None` if no pixel of the picture is in the box.
    pub(super) fn spans(&self, edges: &[f32]) -> Option<[Span; 2]> {
        let mut spans = [Span::default(); 2];
        for (axis, span) in spans.iter_mut().enumerate() {
            let [one, other] = [edges[axis], edges[axis + 2]].map(|edge| edge * self.scale[axis] + self.shift[axis]);
            let more = (one - other).abs() * self.margin;
            let [start, end] = [one.min(other) - more, one.max(other) + more];
            let side = self.picture[axis];
            if !(edges[axis] < edges[axis + 2] && end > 0.0 && start < side as f32) {
                return None;
            }
            span.start = ((start + 0.5) as u32).min(side - 1);
            span.pixels = ((end + 0.5) as u32).clamp(span.start + 1, side) - span.start;
            span.length = self.crop[axis];
        }
        let [across, down] = spans;
        for (axis, other) in [(0, down), (1, across)].into_iter().filter(|_| self.keeps_aspect != 0) {
            let span = &mut spans[axis];
            span.length = ((span.pixels * other.length + other.pixels / 2) / other.pixels).clamp(1, span.length);
            span.first = (self.crop[axis] - span.length) / 2;
        }
        Some(spans)
    }
}
