//! A warp whose matrix comes with each frame.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, u32x8};
use planeflow::payload::{Column, List};
use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::{Element, Format};
use planeflow::{FrameSpec, Size};

use super::bilinear::{self, Offsets, RUN, Samples, Words};
use super::sampling::{Sampling, WarpMethod};
use super::window::{self, Places};
use crate::ops::simd::{self, with_simd};
use crate::ops::{not_mosaic, wrong_format};

/// The column of a list that holds one.
pub(in crate::ops) const MATRIX: (&str, Column) = ("matrix", Column::Points { count: 3, numbers: 3 });
const IDENTITY: [f32; 9] = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
/// In 256ths of a sample. It is past any picture, and within what a float holds exactly.
const FAR: f32 = 8_000_000.0;
const THREADS: u32 = 128;
/// The runs that are placed before any is read, so that no load waits for a division.
const SPAN: usize = 64;

#[derive(Clone, Copy, Default)]
struct Run {
    /// Its first byte in its span.
    start: usize,
    /// Of the top left taps: their columns, and their rows.
    corners: [[i32; RUN]; 2],
    shares: [u32; RUN],
    offsets: Offsets,
    is_inside: bool,
}

#[derive(Clone, Copy)]
struct Plane {
    lanes: usize,
    /// The pixels that share a sample.
    cell: [f32; 2],
    /// In samples.
    from: Size,
    to: Size,
    /// `None` replicates.
    fill: Option<[u8; 4]>,
}

#[derive(Clone, Copy)]
struct Source {
    /// Of the matrix in its list's first item, or `None` if it is a picture of 3 by 3.
    cell: Option<usize>,
    is_inverse: bool,
    is_nearest: bool,
}

impl Source {
    /// From the output to the input, up to its scale. An empty list leaves the picture as it is.
    fn matrix(self, tile: &Tile) -> [f32; 9] {
        let input = tile.input(1);
        let m: [f32; 9] = match self.cell {
            Some(_) if input.row::<f32>(0, 0)[0] < 1.0 => IDENTITY,
            Some(first) => std::array::from_fn(|at| input.row::<f32>(0, 1)[first + at]),
            None => std::array::from_fn(|at| input.row::<f32>(0, at / 3)[at % 3]),
        };
        let at = |row: usize, column: usize| f64::from(m[row % 3 * 3 + column % 3]);
        let cofactor = |row, column| {
            at(row + 1, column + 1) * at(row + 2, column + 2) - at(row + 1, column + 2) * at(row + 2, column + 1)
        };
        if self.is_inverse { m } else { std::array::from_fn(|entry| cofactor(entry % 3, entry / 3) as f32) }
    }
}

impl Plane {
    /// The taps of a run that leaves the plane, by the top left ones' places.
    fn border_taps<const LANES: usize>(
        &self,
        (bytes, pitch): (&[u8], usize),
        [lefts, tops]: &[[i32; RUN]; 2],
    ) -> Words {
        let word = |lanes: &[u8]| lanes[..LANES].iter().rfold(0, |word, &lane| word << 8 | u64::from(lane));
        let fill = self.fill.map(|fill| word(&fill));
        let last = [self.from.width, self.from.height].map(|side| side as i32 - 1);
        let tap = |x: i32, y: i32| {
            let inside = [x.min(last[0]).max(0), y.min(last[1]).max(0)];
            let own = || word(&bytes[inside[1] as usize * pitch + inside[0] as usize * LANES..]);
            fill.filter(|_| inside[0] != x || inside[1] != y).unwrap_or_else(own)
        };
        let pair = |x: i32, y: i32| tap(x, y) | tap(x + 1, y) << (8 * LANES);
        [0, 1].map(|row| std::array::from_fn(|pixel| pair(lefts[pixel], tops[pixel] + row)))
    }

    /// Where the run from sample `column` of `row` on lies in the input.
    #[inline(always)]
    fn places<S: Simd>(&self, simd: S, m: &[f32; 9], [column, row]: [usize; 2], is_nearest: bool) -> Places {
        let [half, whole] = if is_nearest { [128, !255] } else { [0, !0] };
        let middle = [(self.cell[0] - 1.0) / 2.0, (self.cell[1] - 1.0) / 2.0];
        let x = (simd::lanes(simd) + column as i32 as f32) * self.cell[0] + middle[0];
        let y = row as i32 as f32 * self.cell[1] + middle[1];
        let scale = f32x8::splat(simd, 1.0) / (x * m[6] + (m[7] * y + m[8]));
        let mut places = Places::default();
        for (axis, fixed) in places.iter_mut().enumerate() {
            let place = (x * m[3 * axis] + (m[3 * axis + 1] * y + m[3 * axis + 2])) * scale;
            let place = (place - middle[axis]) * (256.0 / self.cell[axis]);
            let place = place.simd_gt(-FAR).select(place.min(FAR), f32x8::splat(simd, -FAR));
            *fixed = (((place + 0.5).floor().to_int::<i32x8<S>>() + half) & whole).to_array();
        }
        places
    }

    #[inline(always)]
    fn run<S: Simd, const LANES: usize>(
        &self,
        simd: S,
        samples: &Samples<LANES>,
        places: &Places,
        start: usize,
    ) -> Run {
        let [x, y] = [i32x8::load_array(simd, places[0]), i32x8::load_array(simd, places[1])];
        let [left, top] = [(x >> 8).cast_unsigned(), (y >> 8).cast_unsigned()];
        Run {
            start,
            corners: [(x >> 8).to_array(), (y >> 8).to_array()],
            shares: (x & 255 | y << 8).cast_unsigned().to_array(),
            offsets: samples.offsets(left, top),
            is_inside: (left.simd_lt(self.from.width - 1) & top.simd_lt(self.from.height - 1)).all_true(),
        }
    }

    #[inline(always)]
    fn warp<S: Simd, const LANES: usize>(self, simd: S, tile: &mut Tile, index: usize, m: [f32; 9], is_nearest: bool) {
        let input = tile.input(0).plane(index);
        let samples = Samples::<LANES>::new(input);
        let shared = self.cell[1] as usize;
        let mut places = [Places::default(); SPAN];
        let mut runs = [Run::default(); SPAN];
        for row in tile.rows().start / shared..tile.rows().end.div_ceil(shared) {
            for (span, output) in tile.row_mut::<u8>(index, row).chunks_mut(SPAN * RUN * LANES).enumerate() {
                let places = &mut places[..output.len().div_ceil(RUN * LANES)];
                for (at, places) in places.iter_mut().enumerate() {
                    *places = self.places(simd, &m, [(span * SPAN + at) * RUN, row], is_nearest);
                }
                let mut count = 0;
                for (start, pair) in (0..).step_by(2 * RUN * LANES).zip(places.chunks(2)) {
                    if LANES == 1
                        && let (Some(pair), Some(output)) = (pair.first_chunk(), output[start..].first_chunk_mut())
                        && let Some(samples) = window::between(simd, input, self.from, pair)
                    {
                        *output = samples.to_array();
                        continue;
                    }
                    for (own, places) in pair.iter().enumerate() {
                        runs[count] = self.run(simd, &samples, places, start + own * RUN * LANES);
                        count += 1;
                    }
                }
                for run in &runs[..count] {
                    let taps = if run.is_inside {
                        // SAFETY: they are its own offsets.
                        unsafe { samples.taps(simd, &run.offsets) }
                    } else {
                        bilinear::in_vectors(simd, &self.border_taps::<LANES>(input, &run.corners))
                    };
                    let pixels = bilinear::between::<S, LANES>(taps, u32x8::load_array(simd, run.shares));
                    bilinear::store::<S, LANES>(pixels, &mut output[run.start..]);
                }
            }
        }
    }
}

fn planes(spec: &FrameSpec, size: Size, fill: Option<Vec<f64>>) -> Vec<Plane> {
    let mut planes: Vec<Plane> = Vec::new();
    let mut components: Vec<_> = spec.format.components().enumerate().collect();
    components.sort_by_key(|(_, component)| component.plane);
    for (index, component) in components {
        if component.plane == planes.len() {
            let cell = component.shared_by.map(|side| side as f32);
            let fill = fill.as_ref().map(|_| [0; 4]);
            planes.push(Plane {
                lanes: component.lanes,
                cell,
                from: component.size(spec.size),
                to: component.size(size),
                fill,
            });
        }
        if let Some((own, fill)) = planes[component.plane].fill.as_mut().zip(fill.as_ref()) {
            own[component.lane] = fill[index].round() as u8;
        }
    }
    planes
}

fn cuda_source(planes: &[Plane], source: Source) -> String {
    let call = |(index, Plane { lanes, cell, from, to, fill }): (usize, &Plane)| {
        let color = fill.map_or(-1, |fill| i64::from(u32::from_le_bytes(fill)));
        let sides =
            [cell[0] as u32, cell[1] as u32, from.width, from.height, to.width, to.height].map(|side| side.to_string());
        format!("warp_plane<{index}, {lanes}, {}, {color}ll>(s, m);", sides.join(", "))
    };
    format!(
        "const int CELL = {};\nconst bool IS_INVERSE = {}, IS_NEAREST = {};\nconst float FAR = {FAR:e}f;\n#define PLANES {}\n{}{}",
        source.cell.map_or(-1, |cell| cell as i32),
        source.is_inverse,
        source.is_nearest,
        planes.iter().enumerate().map(call).collect::<String>(),
        bilinear::CUDA_SOURCE,
        include_str!("moving.cuh")
    )
}

/// `picture`, warped to `size` by each frame of `matrix`. The result is a source of its own, as no fixed way leads back.
pub(super) fn warp(
    [picture, matrix]: [&Picture; 2],
    size: Size,
    is_inverse: bool,
    sampling: Sampling,
    lowering: &mut Lowering,
) -> Result<Picture, StageError> {
    let spec = &picture.spec;
    not_mosaic(picture)?;
    if spec.format.element() != Element::U8 || [Format::Yuyv, Format::Uyvy].contains(&spec.format) {
        return Err(wrong_format(picture, "8-bit grey, RGB or planar YUV, with a matrix from a stage", Format::Rgb8));
    }
    let cell = match matrix.spec.content_as::<List>().and_then(|list| list.column(MATRIX.0)) {
        Some((column, first)) if *column == MATRIX.1 => Some(first),
        _ if matrix.spec.content().is_none()
            && (matrix.spec.format, matrix.spec.size) == (Format::F32, Size::new(3, 3)) =>
        {
            None
        }
        _ => {
            let help = "give a list with a `matrix`, as `homography` does, or 3 by 3 of f32";
            return Err(
                StageError::new(format!("its second input is {}, and no matrix", matrix.spec), help).at("inputs")
            );
        }
    };
    let source = Source { cell, is_inverse, is_nearest: sampling.method == WarpMethod::Nearest };
    let planes = planes(spec, size, sampling.fill(spec)?);
    let cuda = cuda_source(&planes, source);
    let routine = Routine::new("warp").on_cpu(move |tile| {
        let matrix = source.matrix(tile);
        for (index, plane) in planes.iter().enumerate() {
            with_simd!(tile.isa(), simd => match plane.lanes {
                1 => plane.warp::<_, 1>(simd, tile, index, matrix, source.is_nearest),
                2 => plane.warp::<_, 2>(simd, tile, index, matrix, source.is_nearest),
                3 => plane.warp::<_, 3>(simd, tile, index, matrix, source.is_nearest),
                _ => plane.warp::<_, 4>(simd, tile, index, matrix, source.is_nearest),
            });
        }
    });
    // SAFETY: a thread writes one sample of each plane, within its size.
    let routine =
        unsafe { routine.on_gpu(cuda, [Launch::new("warp", [size.width.div_ceil(THREADS), size.height], THREADS)]) };
    lowering.routine(routine, &[picture, matrix], as_new_source(spec, size))
}

/// A picture of `size` with the colours of `spec`, and with no camera and no way back.
pub(super) fn as_new_source(spec: &FrameSpec, size: Size) -> FrameSpec {
    let mut own = FrameSpec::new(spec.format, size);
    own.color = spec.color;
    own.range = spec.range;
    own.is_color_open = spec.is_color_open;
    own.tags = spec.tags;
    own
}
