//! A test scene for counting: a hall in which figures walk past, four to the right and two to the left in 450 frames.

use planeflow::surface::{Component, Element, Format, Surface};
use planeflow::{FrameSpec, Size};

use crate::Error;
use crate::io::{Description, Reader, planar};
use crate::ops::Affine;

pub(crate) const FRAMES_PER_TURN: u64 = 450;

struct Walker {
    /// The frame in which it comes in, and how many it takes to cross.
    start: u64,
    frames: u64,
    goes_right: bool,
    /// Its feet, as a share of the picture's height.
    floor: f64,
    coat: [u8; 3],
}

/// From the back to the front.
const WALKERS: [Walker; 6] = [
    Walker { start: 40, frames: 170, goes_right: false, floor: 0.52, coat: [40, 140, 90] },
    Walker { start: 230, frames: 160, goes_right: true, floor: 0.54, coat: [130, 60, 170] },
    Walker { start: 10, frames: 140, goes_right: true, floor: 0.9, coat: [200, 50, 50] },
    Walker { start: 95, frames: 150, goes_right: true, floor: 0.92, coat: [40, 90, 200] },
    Walker { start: 170, frames: 130, goes_right: true, floor: 0.94, coat: [220, 120, 20] },
    Walker { start: 305, frames: 130, goes_right: false, floor: 0.96, coat: [20, 120, 140] },
];

/// The hall's colour, at shares of the picture's width and height.
fn hall(across: f64, down: f64) -> [u8; 3] {
    const HORIZON: f64 = 0.42;
    if down >= HORIZON {
        let depth = 1.0 / (down - HORIZON + 0.5);
        let tile = (depth * 7.0).floor() + ((across - 0.5) * depth * 9.0).floor();
        return if tile % 2.0 == 0.0 { [196, 192, 184] } else { [182, 178, 170] };
    }
    let is_window = (0.08..0.3).contains(&down) && (0.3..0.9).contains(&(across * 4.0).fract());
    match () {
        () if down > HORIZON - 0.015 => [150, 145, 140],
        () if is_window => [190, 215, 235],
        () => [228, 224, 214],
    }
}

impl Walker {
    /// Its colour at a point that is measured from between its feet, where its height is 1.
    fn color(&self, x: f64, up: f64, swing: f64) -> Option<[u8; 3]> {
        let is_limb = |top: f64, length: f64, reach: f64, half: f64| {
            let along = (top - up) / length;
            (0.0..1.0).contains(&along) && (x.abs() - reach * swing.abs() * along).abs() < half
        };
        match () {
            () if x * x + (up - 0.9) * (up - 0.9) < 0.01 => Some(if up > 0.92 { [60, 40, 30] } else { [170, 115, 85] }),
            () if (0.42..0.82).contains(&up) && x.abs() < 0.11 || is_limb(0.78, 0.32, 0.15, 0.04) => Some(self.coat),
            () if is_limb(0.44, 0.44, 0.15, 0.055) => Some([45, 50, 70]),
            () => None,
        }
    }
}

struct Walkers {
    picture: Description,
    /// Each component's samples: of the empty hall, and of the last frame. Then that frame's planes.
    hall: Vec<Vec<u8>>,
    components: Vec<Vec<u8>>,
    planes: Vec<Vec<u8>>,
    frame: u64,
}

pub(super) fn open(picture: Description) -> Result<Box<dyn Reader>, Error> {
    let format = picture.layout.format();
    if format.element() != Element::U8 || matches!(format, Format::Bayer(_)) {
        return Err(Error::new(format!("the walkers cannot be drawn in {format}"), "use 8-bit grey, RGB or YUV"));
    }
    Ok(Box::new(Walkers { picture, hall: Vec::new(), components: Vec::new(), planes: Vec::new(), frame: 0 }))
}

/// What gives component number `index` of a colour.
fn sampler(spec: &FrameSpec, index: usize) -> impl Fn([u8; 3]) -> u8 {
    let to_yuv = Affine::rgb_to_yuv(spec);
    move |color| match spec.format {
        format if format.is_yuv() => to_yuv.apply(&color.map(f64::from))[index].round() as u8,
        Format::Gray8 => {
            spec.color.luma_weights().iter().zip(color).map(|(weight, code)| weight * f64::from(code)).sum::<f64>()
                as u8
        }
        _ => color.get(index).copied().unwrap_or(u8::MAX),
    }
}

fn draw(walker: &Walker, frame: u64, spec: &FrameSpec, (index, part): (usize, Component), samples: &mut [u8]) {
    let Some(step) = frame.checked_sub(walker.start).filter(|&step| step <= walker.frames) else { return };
    let Size { width, height } = part.size(spec.size);
    let [across, down] = part.shared_by.map(f64::from);
    let tall = (0.2 + 0.18 * walker.floor) * f64::from(spec.size.height);
    let way = step as f64 / walker.frames as f64;
    let middle =
        (if walker.goes_right { way } else { 1.0 - way }) * (f64::from(spec.size.width) + tall / 2.0) - tall / 4.0;
    let feet = walker.floor * f64::from(spec.size.height);
    let swing = libm::sin(step as f64 * 0.25);
    let sample = sampler(spec, index);
    for y in ((feet - tall) / down) as u32..((feet / down) as u32).min(height) {
        for x in ((middle - tall / 4.0) / across) as u32..(((middle + tall / 4.0) / across) as u32).min(width) {
            if let Some(color) =
                walker.color((f64::from(x) * across - middle) / tall, (feet - f64::from(y) * down) / tall, swing)
            {
                samples[y as usize * width as usize + x as usize] = sample(color);
            }
        }
    }
}

impl Reader for Walkers {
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
        let samples = |(index, part): (usize, Component)| {
            let Size { width, height } = part.size(spec.size);
            let shares = |side: u32| (0..side).map(move |at| f64::from(at) / f64::from(side));
            shares(height)
                .flat_map(|down| shares(width).map(move |across| hall(across, down)))
                .map(sampler(spec, index))
                .collect()
        };
        if self.hall.is_empty() {
            self.hall = spec.format.components().enumerate().map(samples).collect();
        }
    }

    fn read(&mut self, surface: &Surface, spec: &FrameSpec) -> Result<(), Error> {
        self.prepare(spec);
        self.components.clone_from(&self.hall);
        for (part, samples) in spec.format.components().enumerate().zip(&mut self.components) {
            WALKERS.iter().for_each(|walker| draw(walker, self.frame % FRAMES_PER_TURN, spec, part, samples));
        }
        self.frame += 1;
        planar::interleave(&self.picture.layout, &self.components, &mut self.planes);
        planar::fill(surface, &self.planes)
    }
}
