//! A warp whose matrix comes with each frame.

use planeflow::payload::{Column, List};
use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::{Element, Format};
use planeflow::{FrameSpec, Size};

use super::bilinear::{self, Pixel, between, load, store};
use super::sampling::{Sampling, WarpMethod};
use crate::ops::{not_mosaic, wrong_format};

/// The column of a list that holds one.
pub(in crate::ops) const MATRIX: (&str, Column) = ("matrix", Column::Points { count: 3, numbers: 3 });
const IDENTITY: [f32; 9] = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
/// In 256ths of a sample. It is past any picture, and within what a float holds exactly.
const FAR: f32 = 8_000_000.0;
const THREADS: u32 = 128;
/// The samples whose places are found together, which lets that be vectorised.
const RUN: usize = 64;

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

#[inline(always)]
fn warp_plane<const LANES: usize>(tile: &mut Tile, index: usize, plane: Plane, m: [f32; 9], is_nearest: bool) {
    let (bytes, pitch) = tile.input(0).plane(index);
    let [width, height] = [plane.from.width, plane.from.height].map(|side| side as i32);
    let middle = plane.cell.map(|side| (side - 1.0) / 2.0);
    let tap = |x: i32, y: i32| -> Pixel {
        let inside = [x.clamp(0, width - 1), y.clamp(0, height - 1)];
        match plane.fill.filter(|_| inside != [x, y]) {
            Some(fill) => load::<LANES>(&fill, 0),
            None => load::<LANES>(bytes, inside[1] as usize * pitch + inside[0] as usize * LANES),
        }
    };
    let shared = plane.cell[1] as usize;
    for row in tile.rows().start / shared..tile.rows().end.div_ceil(shared) {
        let y = row as f32 * plane.cell[1] + middle[1];
        let pixels = tile.row_mut::<u8>(index, row).as_chunks_mut::<LANES>().0;
        for (run, pixels) in pixels.chunks_mut(RUN).enumerate() {
            let mut places = [[0; RUN]; 2];
            for at in 0..RUN {
                let x = (run * RUN + at) as i32 as f32 * plane.cell[0] + middle[0];
                let w = m[6] * x + m[7] * y + m[8];
                for (axis, places) in places.iter_mut().enumerate() {
                    let place = ((m[3 * axis] * x + m[3 * axis + 1] * y + m[3 * axis + 2]) / w - middle[axis])
                        * (256.0 / plane.cell[axis]);
                    let place = if place > -FAR { place.min(FAR) } else { -FAR };
                    places[at] = (place + 0.5).floor() as i32;
                }
            }
            for (pixel, (&x, &y)) in pixels.iter_mut().zip(places[0].iter().zip(&places[1])) {
                let [x, y] = if is_nearest { [x, y].map(|at| (at + 128) & !255) } else { [x, y] };
                let [left, top] = [x >> 8, y >> 8];
                let corners = if (0..width - 1).contains(&left) && (0..height - 1).contains(&top) {
                    let first = top as usize * pitch + left as usize * LANES;
                    [0, LANES, pitch, pitch + LANES].map(|offset| load::<LANES>(bytes, first + offset))
                } else {
                    [tap(left, top), tap(left + 1, top), tap(left, top + 1), tap(left + 1, top + 1)]
                };
                *pixel = store(between(corners, [x as u64 & 255, y as u64 & 255]));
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
    let routine = Routine::new("warp").on_cpu(
        #[inline(always)]
        move |tile| {
            let matrix = source.matrix(tile);
            for (index, &plane) in planes.iter().enumerate() {
                match plane.lanes {
                    1 => warp_plane::<1>(tile, index, plane, matrix, source.is_nearest),
                    2 => warp_plane::<2>(tile, index, plane, matrix, source.is_nearest),
                    3 => warp_plane::<3>(tile, index, plane, matrix, source.is_nearest),
                    _ => warp_plane::<4>(tile, index, plane, matrix, source.is_nearest),
                }
            }
        },
    );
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
