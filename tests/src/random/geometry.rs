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

fn sampling(random: &mut Rng) -> (WarpMethod, WarpBorder, Vec<f64>) {
    let method = pick(random, &[WarpMethod::Linear, WarpMethod::Nearest]);
    match random.u8(..3) {
        0 => (method, WarpBorder::Replicate, Vec::new()),
        1 => (method, WarpBorder::Constant, vec![random.u8(..).into()]),
        _ => (method, WarpBorder::Constant, Vec::new()),
    }
}

/// From output to input: any rotation and zoom that keeps some of the picture in view.
fn affine(random: &mut Rng, from: Size) -> [[f64; 3]; 2] {
    let (sine, cosine) = pick(random, &[0.0, 0.03, 0.7, 1.6, 3.0, -2.0f64]).sin_cos();
    let zoom = pick(random, &[0.3, 1.0, 1.0, 2.5, 200.0]);
    let [x, y] = [from.width, from.height].map(|side| between(random, -0.1, 1.1) * f64::from(side));
    [[zoom * cosine, -zoom * sine, x], [zoom * sine, zoom * cosine, y]]
}

fn warp(random: &mut Rng, from: Size) -> Described {
    let (size, [x, y]) = (new_size(random, from), affine(random, from));
    match random.u8(..5) {
        0 | 1 => {
            let mut warp = WarpAffine::new([x, y]);
            (warp.inverse, warp.size, (warp.method, warp.border, warp.fill)) = (true, Some(size), sampling(random));
            described(warp)
        }
        2 => {
            let mut warp = WarpPerspective::new([x, y, [between(random, -0.01, 0.01), 0.003, 1.0]]);
            (warp.inverse, (warp.method, warp.border, warp.fill)) = (true, sampling(random));
            described(warp)
        }
        3 => {
            let mut rotate = Rotate::new(between(random, -200.0, 200.0));
            (rotate.expand, (rotate.method, rotate.border, rotate.fill)) = (random.bool(), sampling(random));
            described(rotate)
        }
        _ => {
            let point = |_| [from.width, from.height].map(|side| between(random, -2.0, f64::from(side + 1)) as f32);
            let mut remap = Remap::new(size, (0..size.area()).map(point).collect());
            (remap.method, remap.border, remap.fill) = sampling(random);
            described(remap)
        }
    }
}

/// A stage that only moves pixels.
fn exact_move(random: &mut Rng, from: Size) -> Described {
    match random.u8(..5) {
        0 => {
            let corner = [from.width, from.height].map(|side| random.u32(..side));
            let size = Size::new(random.u32(1..=from.width - corner[0]), random.u32(1..=from.height - corner[1]));
            described(Crop::new(corner, size))
        }
        1 => {
            let mut pad = Pad::new([0; 4].map(|_| pick(random, &[0, 1, 2, 6, 40])));
            pad.border = pick(random, &[PadBorder::Constant, PadBorder::Replicate, PadBorder::Mirror]);
            described(pad)
        }
        2 => described(Flip::new(pick(
            random,
            &[FlipDirection::Horizontal, FlipDirection::Vertical, FlipDirection::Both],
        ))),
        _ => described(Rotate::new(pick(random, &[90.0, 270.0]))),
    }
}

fn resize_method(random: &mut Rng) -> ResizeMethod {
    use ResizeMethod::*;
    let rare = pick(random, &[Nearest, NearestExact, Area, Cubic, AntialiasedCubic, AntialiasedLanczos]);
    pick(random, &[Linear, Linear, Antialiased, rare, rare, rare])
}

pub(super) fn operation(random: &mut Rng, input: &FrameSpec) -> Described {
    let method = resize_method(random);
    match random.u8(..15) {
        0 | 1 => described(Undistort::new(camera(random, input.size))),
        2 | 3 => {
            let mut resize = Resize::new(new_size(random, input.size));
            resize.method = method;
            described(resize)
        }
        4 | 5 => {
            let mut letterbox = Letterbox::new(new_size(random, input.size));
            letterbox.fill = vec![random.u8(..).into()];
            (letterbox.align, letterbox.method) = (pick(random, &[Align::Center, Align::TopLeft]), method);
            described(letterbox)
        }
        6..9 => exact_move(random, input.size),
        9..12 => warp(random, input.size),
        12 if input.size.area() < 20_000 && random.bool() => described(PyramidUp::default()),
        12 => {
            let kind = pick(random, &[PyramidKind::Gaussian, PyramidKind::Laplacian]);
            described(Pyramid::new(kind, random.u32(..3)))
        }
        _ => described(Relayout::new(super::tiling(random))),
    }
}
