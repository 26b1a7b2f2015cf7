//! A moving test scene in any format and size: colour bars, a grid with rings, and a grey ramp, scrolling left.

mod tags;
mod walkers;

use planeflow::surface::{Element, Format, Layout, Surface};
use planeflow::{ColorMatrix, FrameSpec, Size};
pub(crate) use walkers::FRAMES_PER_TURN as WALKERS_FRAMES;

use super::{Declared, Description, Reader, planar};
use crate::Error;
use crate::ops::Affine;
use crate::tables::Scene;

const DEFAULT_SIZE: Size = Size::new(1280, 720);
/// A full turn takes about this many frames.
const FRAMES_PER_TURN: u32 = 240;
/// Without white balance, a sensor in daylight sees about this much red, green and blue in white.
const SENSOR_RESPONSE: [f64; 3] = [0.53, 1.0, 0.62];

/// The chart's display-encoded colour, from 0 to 255, at a pixel of a picture of `size`.
fn chart(x: u32, y: u32, size: Size) -> [u8; 3] {
    let (across, down) = (f64::from(x) / f64::from(size.width), f64::from(y) / f64::from(size.height));
    if down < 0.25 {
        let bar = 7 - (across * 8.0) as u8;
        return [bar & 2, bar & 4, bar & 1].map(|bit| if bit == 0 { 24 } else { 216 });
    } else if down >= 0.85 {
        return [(across * 256.0) as u8; 3];
    }
    let cell = (size.width / 16).max(4);
    let from_center =
        [(across * 4.0).fract() - 0.5, (down - 0.55) * 4.0 * f64::from(size.height) / f64::from(size.width)];
    match (from_center[0] * from_center[0] + from_center[1] * from_center[1]).sqrt() {
        ..0.18 => [[230, 90, 60], [70, 170, 90], [60, 110, 220], [235, 200, 70]][(across * 4.0) as usize],
        0.26..0.3 => [245; 3],
        _ if x % cell <= cell / 40 || y % cell <= cell / 40 => [20; 3],
        _ => [150, 160, 170],
    }
}

/// The first frame's packed planes.
fn render(spec: &FrameSpec, layout: &Layout, scene: impl Fn(u32, u32, Size) -> [u8; 3]) -> Vec<Vec<u8>> {
    let (format, size, to_yuv) = (spec.format, spec.size, Affine::rgb_to_yuv(spec));
    let light: Vec<f64> = (0..=255).map(|code| libm::pow(f64::from(code) / 255.0, 2.2)).collect();
    // From 0 to 1.
    let value = |component: usize, x: u32, y: u32| {
        let color = scene(x, y, size);
        match format {
            Format::Bayer(mosaic) => {
                let site = mosaic.order().color_at(x, y);
                light[usize::from(color[site])] * SENSOR_RESPONSE[site]
            }
            _ if format.is_yuv() => to_yuv.apply(&color.map(f64::from))[component] / 255.0,
            _ if format.is_gray() => {
                spec.color.luma_weights().iter().zip(color).map(|(weight, code)| weight * f64::from(code) / 255.0).sum()
            }
            _ => color.get(component).map_or(1.0, |&code| f64::from(code) / 255.0),
        }
    };
    let bits = |value: f64| match (format, format.element()) {
        (Format::Bayer(mosaic), _) => ((value * f64::from(mosaic.white()) + 0.5) as u32) << mosaic.shift(),
        (_, Element::F16) => half::f16::from_f32(value as f32).to_bits().into(),
        (_, element) => element
            .range()
            .map_or((value as f32).to_bits(), |(_, high)| (value.min(1.0) * f64::from(high) + 0.5) as u32),
    };
    if let Some(packing) = format.packing() {
        let mut plane = vec![0; layout.sample_bytes()];
        for (y, row) in (0..).zip(plane.chunks_mut(layout.planes()[0].row_bytes())) {
            (0..size.width).for_each(|x| packing.write(x as usize, bits(value(0, x, y)) as u16, row));
        }
        return vec![plane];
    }
    let samples = |(index, component): (usize, planeflow::surface::Component)| {
        let (Size { width, height }, [across, down]) = (component.size(size), component.shared_by);
        let mut bytes = Vec::new();
        for (y, x) in (0..height).flat_map(|y| (0..width).map(move |x| (y, x))) {
            bytes
                .extend_from_slice(&bits(value(index, x * across, y * down)).to_le_bytes()[..format.element().bytes()]);
        }
        bytes
    };
    let mut planes = Vec::new();
    planar::interleave(layout, &format.components().enumerate().map(samples).collect::<Vec<_>>(), &mut planes);
    planes
}

struct Pattern {
    picture: Description,
    has_tags: bool,
    /// The last frame.
    planes: Vec<Vec<u8>>,
    /// False until the first frame has been read.
    has_moved: bool,
    /// It moves by multiples of this many pixels, which keeps chroma, Bayer cells and packed groups whole.
    stride: u32,
    /// Each plane's bytes for those.
    stride_bytes: Vec<usize>,
}

pub(super) fn open(declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let has_walkers = declared.scene == Scene::Walkers;
    let format = declared.format.unwrap_or(if has_walkers { Format::Nv12 } else { Format::Rgb8 });
    let stride = format.packing().map_or(2, |packing| packing.samples() as u32);
    let piece = Layout::packed(format, Size::new(stride, 2))?;
    let mut picture = Description::new(declared.layout(format, declared.size.unwrap_or(DEFAULT_SIZE))?);
    picture.color = Some(ColorMatrix::Bt601);
    if has_walkers {
        return walkers::open(picture);
    }
    Ok(Box::new(Pattern {
        picture,
        has_tags: declared.scene == Scene::Tags,
        planes: Vec::new(),
        has_moved: false,
        stride,
        stride_bytes: piece.planes().iter().map(|plane| plane.row_bytes()).collect(),
    }))
}

impl Reader for Pattern {
    fn picture(&self) -> &Description {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        None
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        Ok(true)
    }

    fn prepare(&mut self, spec: &FrameSpec) {
        if self.planes.is_empty() {
            let layout = &self.picture.layout;
            self.planes = if self.has_tags { render(spec, layout, tags::scene()) } else { render(spec, layout, chart) };
        }
    }

    fn read(&mut self, surface: &Surface, spec: &FrameSpec) -> Result<(), Error> {
        self.prepare(spec);
        let (layout, strides) = (&self.picture.layout, spec.size.width / self.stride);
        let step =
            if std::mem::replace(&mut self.has_moved, true) { strides.div_ceil(FRAMES_PER_TURN) as usize } else { 0 };
        for ((rows, plane), stride_bytes) in self.planes.iter_mut().zip(layout.planes()).zip(&self.stride_bytes) {
            rows.chunks_mut(plane.row_bytes())
                .for_each(|row| row[..strides as usize * stride_bytes].rotate_left(step * stride_bytes));
        }
        planar::fill(surface, &self.planes)
    }
}
