//! Stages that move pixels, with random parameters.

use fastrand::Rng;
use planeflow::{Camera, Distortion, FrameSpec, Intrinsics, Size};
use planeflow_pipelines::ops::*;

use super::operations::{Described, between, described};
use super::pick;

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

pub(super) fn operation(random: &mut Rng, input: &FrameSpec) -> Described {
    let method = pick(random, &[ResizeMethod::Linear, ResizeMethod::Linear, ResizeMethod::Antialiased]);
    match random.u8(..6) {
        0 | 1 => described(Undistort::new(camera(random, input.size))),
        2 => {
            let mut resize = Resize::new(new_size(random, input.size));
            resize.method = method;
            described(resize)
        }
        3 | 4 => {
            let mut letterbox = Letterbox::new(new_size(random, input.size));
            letterbox.fill = vec![random.u8(..).into()];
            (letterbox.align, letterbox.method) = (pick(random, &[Align::Center, Align::TopLeft]), method);
            described(letterbox)
        }
        _ => described(Relayout::new(super::tiling(random))),
    }
}
