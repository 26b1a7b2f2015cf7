//! The `stitch` stage.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use super::bilinear::{self, between, load, mix, store};
use super::moving::as_new_source;
use super::surround::{Mounted, Sight, sine_and_cosine};
use crate::keys;
use crate::ops::{within, wrong_format};

const MOST_CAMERAS: usize = 4;
const MOST_PIXELS: u64 = 1 << 25;
const THREADS: u32 = 128;

/// Blends up to four calibrated cameras of 8-bit grey or RGB into a panorama, or with `ground` into a view from above, in
/// one pass. A pixel mixes the two cameras that see it furthest from their edges, and is black if none does.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Stitch {
    /// For each input: x forward, y left and z up in metres, then yaw to the left, pitch downward and roll in degrees.
    pub poses: Vec<[f64; 6]>,
    /// The output's width and height.
    #[serde(deserialize_with = "keys::size")]
    #[schemars(with = "[u32; 2]")]
    pub size: Size,
    /// The degrees that a panorama spans across and down, with forward in its middle. By default 360, and square pixels.
    pub field: Option<[f64; 2]>,
    /// The metres of the ground, where z is 0, that a view from above spans across and down. Forward is up.
    pub ground: Option<[f64; 2]>,
}

/// Where a pixel reads one camera. The second's `weight` is its share in 256ths; a first with none reads nothing.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tap {
    corner: [u16; 2],
    shares: [u8; 2],
    camera: u8,
    weight: u8,
}

impl Tap {
    fn new((camera, Sight { place, .. }): (usize, Sight), size: Size, weight: u8) -> Self {
        let lasts = [size.width, size.height].map(|side| (side - 1) * 256 - 1);
        let fixed = [0, 1].map(|axis| ((place[axis] * 256.0).round() as u32).min(lasts[axis]));
        Self {
            corner: fixed.map(|at| (at >> 8) as u16),
            shares: fixed.map(|at| at as u8),
            camera: camera as u8,
            weight,
        }
    }
}

impl Stitch {
    /// A whole panorama of `size`.
    pub fn new(poses: Vec<[f64; 6]>, size: Size) -> Self {
        Self { poses, size, field: None, ground: None }
    }

    /// How far the picture spans.
    fn span(&self) -> Result<[f64; 2], StageError> {
        let whole = [360.0, (360.0 * f64::from(self.size.height) / f64::from(self.size.width)).min(180.0)];
        match (self.field, self.ground) {
            (Some(_), Some(_)) => {
                Err(StageError::new("both `field` and `ground` are given", "keep one of them").at("ground"))
            }
            (_, Some([across, down])) => {
                Ok([within("ground", across, 1e-3..=1e4)?, within("ground", down, 1e-3..=1e4)?])
            }
            (field, None) => {
                let [across, down] = field.unwrap_or(whole);
                Ok([within("field", across, 1e-3..=360.0)?, within("field", down, 1e-3..=180.0)?])
            }
        }
    }

    /// Each pixel's first tap, and then each one's second.
    fn taps(&self, cameras: &[Mounted], sizes: &[Size], span: [f64; 2]) -> Vec<Tap> {
        let Size { width, height } = self.size;
        let offsets = |count: u32, span: f64| -> Vec<_> {
            let offset = |at: u32| (0.5 - (f64::from(at) + 0.5) / f64::from(count)) * span;
            (0..count).map(offset).map(|offset| (offset, sine_and_cosine(offset))).collect()
        };
        let columns = offsets(width, span[0]);
        let mut taps = vec![Tap::zeroed(); 2 * self.size.area() as usize];
        let (firsts, seconds) = taps.split_at_mut(self.size.area() as usize);
        let places =
            offsets(height, span[1]).into_iter().flat_map(|row| columns.iter().map(move |&column| (column, row)));
        for (((left, (sine, cosine)), (up, (rise, level))), (first, second)) in
            places.zip(firsts.iter_mut().zip(seconds))
        {
            let target = if self.ground.is_some() { [up, left, 0.0] } else { [level * cosine, level * sine, rise] };
            let mut best: [Option<(usize, Sight)>; 2] = [None; 2];
            for seen in cameras
                .iter()
                .enumerate()
                .filter_map(|(index, camera)| Some((index, camera.sight(target, self.ground.is_some())?)))
            {
                let is_better =
                    |known: Option<(usize, Sight)>| known.is_none_or(|(_, known)| seen.1.weight > known.weight);
                best = if is_better(best[0]) {
                    [Some(seen), best[0]]
                } else if is_better(best[1]) {
                    [best[0], Some(seen)]
                } else {
                    best
                };
            }
            let [Some(one), other] = best else { continue };
            let share =
                other.map_or(0, |(_, other)| (256.0 * other.weight / (one.1.weight + other.weight)).round() as u8);
            *first = Tap::new(one, sizes[one.0], 255 - share);
            *second = other.map_or(Tap::zeroed(), |other| Tap::new(other, sizes[other.0], share));
        }
        taps
    }
}

#[inline(always)]
fn blend<const LANES: usize>(tile: &mut Tile, taps: &[Tap], cameras: usize) {
    let planes: [_; MOST_CAMERAS] = std::array::from_fn(|camera| tile.input(camera.min(cameras - 1)).plane(0));
    let read = |tap: &Tap| {
        let (bytes, pitch) = planes[usize::from(tap.camera) % MOST_CAMERAS];
        let first = usize::from(tap.corner[1]) * pitch + usize::from(tap.corner[0]) * LANES;
        let corners = [
            load::<LANES>(bytes, first),
            load::<LANES>(bytes, first + LANES),
            load::<LANES>(bytes, first + pitch),
            load::<LANES>(bytes, first + pitch + LANES),
        ];
        between(corners, [tap.shares[0].into(), tap.shares[1].into()])
    };
    let (firsts, seconds) = taps.split_at(taps.len() / 2);
    for y in tile.rows() {
        let pixels = tile.row_mut::<u8>(0, y).as_chunks_mut::<LANES>().0;
        let start = y * pixels.len();
        for (pixel, (first, second)) in pixels.iter_mut().zip(firsts[start..].iter().zip(&seconds[start..])) {
            *pixel = store(match first.weight {
                0 => 0,
                255 => read(first),
                _ => mix(read(first), read(second), second.weight.into()),
            });
        }
    }
}

impl Operation for Stitch {
    fn name(&self) -> &'static str {
        "stitch"
    }

    fn most_inputs(&self) -> usize {
        MOST_CAMERAS
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let format = inputs[0].spec.format;
        if self.poses.len() != inputs.len() || !self.poses.as_flattened().iter().all(|value| value.is_finite()) {
            let help = format!("give six finite numbers for each of its {} input(s)", inputs.len());
            return Err(StageError::new("`poses` does not fit its inputs", help).at("poses"));
        } else if !(1..=MOST_PIXELS).contains(&self.size.area()) {
            return Err(
                StageError::new(format!("it cannot make {}", self.size), "keep it within 32 megapixels").at("size")
            );
        }
        let mut cameras = Vec::new();
        for (input @ Picture { spec, .. }, &pose) in inputs.iter().zip(&self.poses) {
            if spec.format != format || format.element() != Element::U8 || !(format.is_gray() || format.is_rgb()) {
                return Err(wrong_format(input, "8-bit grey or RGB, all of one format", Format::Rgb8));
            }
            let missing =
                || StageError::new("one of its inputs has no camera", "give each source a `calibration`").at("inputs");
            cameras.push(Mounted::new(spec.camera.as_ref().ok_or_else(missing)?, spec.size, pose));
        }
        let sizes: Vec<Size> = inputs.iter().map(|input| input.spec.size).collect();
        let taps: Arc<[Tap]> = self.taps(&cameras, &sizes, self.span()?).into();
        let lanes = format.components().count();
        let count = inputs.len();
        let Size { width, height } = self.size;
        let routine = Routine::new("stitch").with_table(bytemuck::cast_slice(&taps)).on_cpu(
            #[inline(always)]
            move |tile| match lanes {
                1 => blend::<1>(tile, &taps, count),
                3 => blend::<3>(tile, &taps, count),
                _ => blend::<4>(tile, &taps, count),
            },
        );
        let constants = format!("const int WIDTH = {width}, HEIGHT = {height}, LANES = {lanes}, CAMERAS = {count};\n");
        let source = [&constants, bilinear::CUDA_SOURCE, include_str!("stitch.cuh")].concat();
        // SAFETY: a thread writes one pixel of the output.
        let routine =
            unsafe { routine.on_gpu(source, [Launch::new("stitch", [width.div_ceil(THREADS), height], THREADS)]) };
        lowering.routine(routine, &inputs.iter().collect::<Vec<_>>(), as_new_source(&inputs[0].spec, self.size))
    }
}
