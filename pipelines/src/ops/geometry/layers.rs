//! The table of a stitched picture, and the pass that follows it. Each run of pixels has a layer for each camera in it.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{u16x16, u32x8};
use planeflow::Size;
use planeflow::routine::{Launch, Routine, Tile, prefetch};

use super::bilinear::{self, Offsets, RUN, Samples};
use super::surround::Sight;
use crate::ops::simd::with_simd;

pub(super) const MOST_CAMERAS: usize = 4;
const THREADS: u32 = 128;
/// How far ahead taps are fetched. A row's taps cross many rows, which no processor foresees.
const ROWS_AHEAD: usize = 3;
/// The weight of a pixel that only one camera gives.
const WHOLE: u32 = 256;
const CAMERA_SHIFT: u32 = 28;
const IS_LAST: u32 = 1 << 31;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Layer {
    /// Of each pixel's top left tap: x, and then y in the high word.
    corners: [u32; RUN],
    /// How far each pixel is across and down from there, and then its weight, all in 256ths. Above those are the
    /// layer's camera, and whether it is its run's last.
    shares: [u32; RUN],
}

impl Layer {
    #[inline(always)]
    fn camera(&self) -> usize {
        (self.shares[0] >> CAMERA_SHIFT) as usize % MOST_CAMERAS
    }

    #[inline(always)]
    fn offsets<S: Simd, const LANES: usize>(&self, simd: S, planes: &[Samples<LANES>; MOST_CAMERAS]) -> Offsets {
        let corners = u32x8::load_array(simd, self.corners);
        planes[self.camera()].offsets(corners & 0xffff, corners >> 16)
    }
}

pub(super) struct Layers {
    cameras: Vec<Size>,
    size: Size,
    layers: Vec<Layer>,
    /// Each run's first layer.
    starts: Vec<u32>,
}

/// The two best sights share a pixel.
fn weights(sights: &[Option<Sight>; MOST_CAMERAS]) -> [u32; MOST_CAMERAS] {
    let own = sights.map(|sight| sight.map_or(0.0, |sight| sight.weight));
    let mut order: [usize; MOST_CAMERAS] = std::array::from_fn(|camera| camera);
    order.sort_by(|&a, &b| own[b].total_cmp(&own[a]));
    let [first, second, ..] = order;
    let mut weights = [0; MOST_CAMERAS];
    if own[first] > 0.0 {
        weights[second] = (f64::from(WHOLE) * own[second] / (own[first] + own[second])).round() as u32;
        weights[first] = WHOLE - weights[second];
    }
    weights
}

impl Layers {
    /// With no runs yet of a picture of `size`.
    pub(super) fn new(cameras: Vec<Size>, size: Size) -> Self {
        Self { cameras, size, layers: Vec::new(), starts: Vec::new() }
    }

    /// Adds the next run, by what each camera gives each of its pixels.
    pub(super) fn push(&mut self, pixels: impl Iterator<Item = [Option<Sight>; MOST_CAMERAS]>) {
        let mut layers = [Layer::zeroed(); MOST_CAMERAS];
        for (pixel, sights) in pixels.enumerate() {
            for (camera, weight) in weights(&sights).into_iter().enumerate() {
                let Some(sight) = sights[camera].filter(|_| weight > 0) else { continue };
                let Size { width, height } = self.cameras[camera];
                let fixed = |place: f64, side: u32| ((place * 256.0).round() as u32).min((side - 1) * 256 - 1);
                let [x, y] = [fixed(sight.place[0], width), fixed(sight.place[1], height)];
                layers[camera].corners[pixel] = x >> 8 | y >> 8 << 16;
                layers[camera].shares[pixel] = x & 255 | (y & 255) << 8 | weight << 16;
            }
        }
        let start = self.layers.len();
        self.starts.push(start as u32);
        for (camera, mut layer) in (0..).zip(layers).filter(|(_, layer)| layer.shares != [0; RUN]) {
            layer.shares.iter_mut().for_each(|shares| *shares |= camera << CAMERA_SHIFT);
            self.layers.push(layer);
        }
        // A run that no camera sees has a layer with no weight.
        self.layers.resize(self.layers.len().max(start + 1), Layer::zeroed());
        self.layers.last_mut().into_iter().flat_map(|last| &mut last.shares).for_each(|shares| *shares |= IS_LAST);
    }

    fn runs_in_a_row(&self) -> usize {
        (self.size.width as usize).div_ceil(RUN)
    }

    #[inline(always)]
    fn blend<S: Simd, const LANES: usize>(&self, simd: S, tile: &mut Tile) {
        let planes: [Samples<LANES>; MOST_CAMERAS] =
            std::array::from_fn(|camera| Samples::new(tile.input(camera.min(self.cameras.len() - 1)).plane(0)));
        let mut rows = tile.rows();
        let Some(&first) = self.starts.get(rows.start * self.runs_in_a_row()) else { return };
        let layers = &self.layers[first as usize..];
        let ahead = ROWS_AHEAD * self.runs_in_a_row();
        let mut output: &mut [u8] = &mut [];
        let mut sums = [u16x16::splat(simd, 128); 2];
        for (index, layer) in layers.iter().enumerate() {
            if output.is_empty() {
                let Some(y) = rows.next() else { break };
                output = tile.row_mut(0, y);
            }
            // SAFETY: they are this layer's.
            let taps = unsafe { planes[layer.camera()].taps(simd, &layer.offsets(simd, &planes)) };
            let shares = u32x8::load_array(simd, layer.shares);
            let pixels = bilinear::between::<S, LANES>(taps, shares);
            let weights = bilinear::spread::<S, 1>(shares & ((1 << CAMERA_SHIFT) - 1));
            sums = [sums[0] + pixels[0] * weights[0], sums[1] + pixels[1] * weights[1]];
            if layer.shares[0] & IS_LAST != 0 {
                bilinear::store::<S, LANES>([sums[0] >> 8, sums[1] >> 8], output);
                sums = [u16x16::splat(simd, 128); 2];
                output = output.get_mut(RUN * LANES..).unwrap_or_default();
            }
            if let Some(later) = layers.get(index + ahead) {
                planes[later.camera()].prefetch([later.corners[0] & 0xffff, later.corners[0] >> 16]);
                prefetch(std::ptr::from_ref(later).wrapping_add(32).cast());
            }
        }
    }

    pub(super) fn routine(self, lanes: usize) -> Routine {
        let Size { width, height } = self.size;
        let source = format!(
            "const int WIDTH = {width}, LANES = {lanes}, CAMERAS = {}, RUN = {RUN}, RUNS = {};\n\
             const int STARTS = {}, CAMERA_SHIFT = {CAMERA_SHIFT};\n{}{}",
            self.cameras.len(),
            self.runs_in_a_row(),
            self.starts.len(),
            bilinear::CUDA_SOURCE,
            include_str!("layers.cuh"),
        );
        let table = [bytemuck::cast_slice::<_, u8>(&self.starts), bytemuck::cast_slice(&self.layers)].concat();
        let routine = Routine::new("stitch").with_table(&table).on_cpu(move |tile| {
            with_simd!(tile.isa(), simd => match lanes {
                1 => self.blend::<_, 1>(simd, tile),
                3 => self.blend::<_, 3>(simd, tile),
                _ => self.blend::<_, 4>(simd, tile),
            });
        });
        // SAFETY: a thread writes one pixel of the output.
        unsafe { routine.on_gpu(source, [Launch::new("stitch", [width.div_ceil(THREADS), height], THREADS)]) }
    }
}
