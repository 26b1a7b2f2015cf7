//! Filters with random parameters.

use fastrand::Rng;
use planeflow::FrameSpec;
use planeflow::surface::Format;
use planeflow_pipelines::ops::*;

use super::operations::{Described, between, border, described};
use super::pick;

/// Mostly square and small, which is where the engines have the most cases.
fn window(random: &mut Rng, longest: u32) -> [u32; 2] {
    let sides = [0; 2].map(|_| pick(random, &[1, 3, 3, 5, 5, 7, 11, longest]));
    if random.bool() && sides[0] < longest { [sides[0]; 2] } else { sides }
}

fn weights(random: &mut Rng, count: u32) -> Vec<f64> {
    let unit = pick(random, &[0.125, 0.013]);
    (0..count).map(|_| unit * f64::from(random.i8(-3..8))).collect()
}

fn convolve(random: &mut Rng, format: Option<Format>) -> Convolve {
    let mut convolve = if random.bool() {
        let [width, height] = window(random, 17);
        Convolve::new((0..height).map(|_| weights(random, width)).collect(), border(random))
    } else {
        let [width, height] = window(random, 35);
        Convolve::separable(weights(random, width), weights(random, height), border(random))
    };
    convolve.format = format;
    convolve
}

pub(super) fn small(random: &mut Rng) -> Described {
    let sides = [0; 2].map(|_| pick(random, &[1, 3, 3, 5]));
    match random.u8(..9) {
        0 | 1 => described(Gaussian::new(pick(random, &[3, 5]), border(random))),
        2 | 3 => described(Gradient::new(Norm::L1, border(random))),
        4 => described(Threshold::new(between(random, -2.0, 400.0))),
        5 => described(BoxBlur::new(sides, border(random))),
        6 => described(Median::new([3, 3], border(random))),
        7 => described(Erode::new(sides, Footprint::Cross, border(random))),
        _ => described(Sobel::new([1, 0], 3, border(random))),
    }
}

pub(super) fn operation(random: &mut Rng, input: &FrameSpec) -> Described {
    let shape = pick(random, &[Footprint::Rect, Footprint::Cross, Footprint::Ellipse]);
    let formats = match input.format.is_gray() {
        true => [Format::Gray8, Format::Gray16, Format::S16, Format::F16, Format::F32],
        false => [Format::Bgr8, Format::Rgb16, input.format, input.format, input.format],
    };
    let format = Some(pick(random, &formats));
    match random.u8(..15) {
        0 | 1 => described(Gaussian::new(pick(random, &[3, 5, 7]), border(random))),
        2 => described(Gaussian::with_sigma(between(random, 0.2, 3.0), border(random))),
        3 | 4 => described(Gradient::new(pick(random, &[Norm::L1, Norm::L2]), border(random))),
        5 | 6 => described(BoxBlur::new(window(random, 37), border(random))),
        7 => described(Median::new(window(random, 9), border(random))),
        8 => described(Erode::new(window(random, 23), shape, border(random))),
        9 => described(Dilate::new(window(random, 23), shape, border(random))),
        10 => described(convolve(random, format)),
        11 => {
            let mut sobel = Sobel::new([random.u32(..3), random.u32(..2)], pick(random, &[1, 3, 5, 7]), border(random));
            sobel.format = format;
            described(sobel)
        }
        12 => described(Laplacian::new(pick(random, &[1, 3, 5]), border(random))),
        13 => described(Sharpen::new(between(random, 0.0, 3.0), between(random, 0.3, 1.5), border(random))),
        _ => {
            let sigma_color = pick(random, &[0.001, 30.0, 9000.0]);
            described(Bilateral::new(pick(random, &[3, 5, 11]), sigma_color, between(random, 0.5, 4.0), border(random)))
        }
    }
}
