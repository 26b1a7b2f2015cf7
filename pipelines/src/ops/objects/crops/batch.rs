//! A batch of crops on the CPU.

use bytemuck::cast_slice_mut;
use fearless_simd::Simd;
use half::f16;
use half::slice::HalfFloatSliceExt;
use planeflow::routine::Input;
use planeflow::surface::Component;

use super::cutting::{Cutting, Span};
use super::rows::Rows;
use crate::ops::items::{room, take};

/// A smaller batch is likely to be in the caches still when a model reads it.
const LEAST_STREAMED: usize = 4 << 20;

pub(super) struct Batch<const N: usize> {
    pub(super) cutting: Cutting,
    pub(super) parts: [Component; N],
    pub(super) is_planar: bool,
    pub(super) is_half: bool,
    pub(super) is_bgr: bool,
}

impl<const N: usize> Batch<N> {
    fn width(&self) -> usize {
        self.cutting.crop[0] as usize
    }

    fn value_bytes(&self) -> usize {
        if self.is_half { 2 } else { 4 }
    }

    /// Where a colour goes in the output.
    fn place(&self, color: usize) -> usize {
        if self.is_bgr { N - 1 - color } else { color }
    }

    fn crop_bytes(&self) -> usize {
        N * self.width() * self.cutting.crop[1] as usize * self.value_bytes()
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        Rows::<N>::scratch_bytes(&self.cutting) + N * room::<f32>(self.width() + 8) + room::<f32>(N * self.width())
    }

    #[inline(always)]
    fn store(&self, values: &[f32], row: usize, crop: &mut [u8]) {
        let bytes = values.len() * self.value_bytes();
        let row = &mut crop[row * bytes..][..bytes];
        if self.is_half {
            cast_slice_mut::<_, f16>(row).convert_from_f32_slice(values);
        } else {
            cast_slice_mut(row).copy_from_slice(values);
        }
    }

    /// For a crop of any kind, by way of `lines`.
    #[inline(always)]
    fn cut<S: Simd>(
        &self,
        simd: S,
        rows: &mut Rows<N>,
        [across, down]: [Span; 2],
        lines: &mut Lines<N>,
        crop: &mut [u8],
    ) {
        let width = self.width();
        let height = self.cutting.crop[1] as usize;
        let first = across.first as usize;
        for y in 0..height {
            let mut filled = 0..0;
            if let Some(row) = (y as u32).checked_sub(down.first).filter(|&row| row < down.length) {
                filled = first..first + across.length as usize;
                let groups = filled.len().div_ceil(8);
                rows.make(
                    simd,
                    row as usize,
                    lines.colors.each_mut().map(|line| &mut line[first..].as_chunks_mut().0[..groups]),
                );
            }
            for (index, (line, color)) in lines.colors.iter_mut().zip(&self.cutting.colors).enumerate() {
                line[..filled.start].fill(color.black);
                line[filled.end..width].fill(color.black);
                if self.is_planar {
                    self.store(&line[..width], self.place(index) * height + y, crop);
                }
            }
            if !self.is_planar {
                for (x, pixel) in lines.pixels.as_chunks_mut::<N>().0.iter_mut().enumerate() {
                    *pixel = std::array::from_fn(|index| lines.colors[self.place(index)][x]);
                }
                self.store(lines.pixels, y, crop);
            }
        }
    }

    /// For planes of single floats that the box fills, in rows of whole eights.
    #[inline(always)]
    fn cut_in_place<S: Simd>(&self, simd: S, rows: &mut Rows<N>, crop: &mut [u8]) {
        let groups = self.width() / 8;
        let height = self.cutting.crop[1];
        let mut planes = cast_slice_mut::<_, [f32; 8]>(crop).chunks_exact_mut(groups * height as usize);
        let mut planes = [(); N].map(|()| planes.next().unwrap_or_default());
        if self.is_bgr {
            planes.reverse();
        }
        for y in 0..height as usize {
            rows.make(simd, y, planes.each_mut().map(|plane| &mut plane[y * groups..][..groups]));
        }
    }

    /// Fills `output` with a crop for each of `boxes`, and then with zeros.
    #[inline(always)]
    pub(super) fn run<'a, S: Simd>(
        &'a self,
        simd: S,
        picture: Input<'a>,
        boxes: impl Iterator<Item = &'a [f32]>,
        mut scratch: &'a mut [u8],
        mut output: &mut [u8],
    ) {
        let mut rows = Rows::new(&self.cutting, self.parts, picture, &mut scratch);
        let colors = [(); N].map(|()| take(&mut scratch, self.width() + 8));
        let mut lines = Lines { colors, pixels: take(&mut scratch, N * self.width()) };
        let is_plain =
            self.is_planar && !self.is_half && self.cutting.keeps_aspect == 0 && self.width().is_multiple_of(8);
        rows.streams = is_plain && output.len() >= LEAST_STREAMED;
        for cells in boxes {
            let Some(crop) = output.split_off_mut(..self.crop_bytes()) else { break };
            let Some(spans) = self.cutting.spans(cells) else {
                crop.fill(0);
                continue;
            };
            rows.start(simd, spans);
            if is_plain {
                self.cut_in_place(simd, &mut rows, crop);
            } else {
                self.cut(simd, &mut rows, spans, &mut lines, crop);
            }
        }
        output.fill(0);
    }
}

/// One row of a crop: each colour's floats, and all of them pixel by pixel.
struct Lines<'a, const N: usize> {
    colors: [&'a mut [f32]; N],
    pixels: &'a mut [f32],
}
