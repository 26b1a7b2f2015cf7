//! Operations with random parameters.

use std::fmt::Debug;

use fastrand::Rng;
use planeflow::primitive::{Border, Operation};
use planeflow::{Camera, Distortion, FrameSpec, Intrinsics, Size};
use planeflow_pipelines::ops::*;

use super::pick;
use super::primitives::Bare;

pub(super) fn border(random: &mut Rng) -> Border {
    pick(random, &[Border::Replicate, Border::Mirror, Border::Zero])
}

pub(super) fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low + random.f64() * (high - low)
}

fn described(operation: impl Operation + Debug + 'static) -> (Box<dyn Operation>, String) {
    let description = format!("{operation:?}");
    (Box::new(operation), description)
}

/// A whole ratio half of the time, since those take other paths.
fn new_size(random: &mut Rng, from: Size) -> Size {
    let (times, over) = pick(random, &[(1, 3), (1, 2), (2, 1), (1, 1), (1, 5)]);
    let scaled = |side: u32| (side * times / over).clamp(1, 400);
    if random.bool() { Size::new(scaled(from.width), scaled(from.height)) } else { super::size(random) }
}

fn camera(random: &mut Rng, size: Size) -> Camera {
    let [width, height] = [size.width, size.height].map(f64::from);
    let intrinsics = |random: &mut Rng| Intrinsics {
        focal: [width.max(height) * between(random, 0.5, 1.2); 2],
        center: [width, height].map(|side| side * between(random, 0.4, 0.6)),
    };
    let lens = Distortion::RadialTangential(
        [0.4, 0.1, 0.01, 0.01, 0.02, 0.1, 0.0, 0.0].map(|most| between(random, -most, most)),
    );
    let (sine, cosine) = between(random, -0.2, 0.2).sin_cos();
    let rotation = [[cosine, -sine, 0.0], [sine, cosine, 0.0], [0.0, 0.0, 1.0]];
    Camera::new(size, intrinsics(random), lens).unwrap().rectified_to(rotation, intrinsics(random)).unwrap()
}

/// An operation that may or may not suit `input`.
pub(super) fn operation(random: &mut Rng, input: &FrameSpec) -> (Box<dyn Operation>, String) {
    let method = pick(random, &[ResizeMethod::Linear, ResizeMethod::Linear, ResizeMethod::Antialiased]);
    match random.u8(..21) {
        0 | 1 => described(Convert::new(super::format(random))),
        2 => described(Levels::new(random.u16(..100), [0; 3].map(|_| between(random, 0.0, 3.0)))),
        3 | 4 => described(Demosaic::default()),
        5 => described(ColorMatrix::new([[0; 3]; 3].map(|row| row.map(|_| between(random, -1.0, 2.2))))),
        6 => {
            let mut gamma = Gamma::default();
            gamma.curve = pick(random, &[Curve::Srgb, Curve::Bt709, Curve::Linear]);
            described(gamma)
        }
        7 | 8 => described(Undistort::new(camera(random, input.size))),
        9 => {
            let mut resize = Resize::new(new_size(random, input.size));
            resize.method = method;
            described(resize)
        }
        10 | 11 => {
            let mut letterbox = Letterbox::new(new_size(random, input.size));
            letterbox.fill = vec![random.u8(..).into()];
            (letterbox.align, letterbox.method) = (pick(random, &[Align::Center, Align::TopLeft]), method);
            described(letterbox)
        }
        12 => {
            let mut tensor = ToTensor::new();
            (tensor.mean, tensor.std) = (vec![random.f64()], vec![between(random, 0.1, 1.0)]);
            tensor.dtype = pick(random, &[TensorType::F32, TensorType::F16]);
            tensor.layout = pick(random, &[TensorLayout::Chw, TensorLayout::Hwc]);
            tensor.order = pick(random, &[None, Some(ChannelOrder::Bgr)]);
            described(tensor)
        }
        13 => described(Gaussian::new(pick(random, &[3, 5, 7]), border(random))),
        14 => described(Gradient::new(pick(random, &[Norm::L1, Norm::L2]), border(random))),
        15 => described(Threshold::new(pick(random, &[96.0, 96.5, 127.0, 20000.0, -1.0, 1e9]))),
        16 => described(Relayout::new(super::tiling(random))),
        17 => described(AbsDiff::default()),
        _ => described(Bare { seed: random.u64(..) }),
    }
}
