//! The camera, the way back, the Bayer phase and the place of chroma, through stages that move pixels.

use planeflow::Size;
use planeflow::surface::Format;

use super::{SOURCE, spec_after, spec_of, with_lens};
use crate::support::{Folder, LENS, assert_refused};

const UNDISTORT: &str = "op = 'undistort'";
const MOVES: [&str; 8] = [
    "op = 'crop', corner = [5, 2], size = [55, 43]",
    "op = 'crop', corner = [2, 3], size = [56, 42]",
    "op = 'pad', left = 3, top = 1, bottom = 2, border = 'mirror'",
    "op = 'flip', direction = 'horizontal'",
    "op = 'flip', direction = 'vertical'",
    "op = 'rotate', degrees = 90",
    "op = 'rotate', degrees = 180",
    "op = 'rotate', degrees = -90",
];

/// Nothing in it is symmetric: it has tangential, prism and tilt terms, and is rectified.
const LOPSIDED: &str = "\
image_width: 64
image_height: 48
camera_matrix: {rows: 3, cols: 3, data: [50, 0, 30.2, 0, 54, 25.1, 0, 0, 1]}
distortion_coefficients: {rows: 1, cols: 14, data: [-0.2, 0.03, 0.01, -0.02, 0, 0, 0, 0, 0.01, 0.02, -0.03, 0.01, 0.05, -0.03]}
rectification_matrix: {rows: 3, cols: 3, data: [0.9993, -0.03, 0.02, 0.0302, 0.9995, -0.01, -0.0197, 0.0106, 0.9997]}
projection_matrix: {rows: 3, cols: 4, data: [70, 0, 33, 0, 0, 75, 22, 0, 0, 0, 1, 0]}
";

fn output(folder: &Folder, source: &str, stages: &[&str]) -> Vec<u8> {
    folder.run(source, stages, "out.raw").unwrap();
    folder.read("out.raw")
}

fn largest_difference(a: &[u8], b: &[u8]) -> u8 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

/// Writes a picture, and returns the keys of a source that reads it.
fn source_of(folder: &Folder, format: &str, bytes: impl Iterator<Item = u8>) -> String {
    folder.write("in.raw", bytes.collect::<Vec<_>>());
    format!("uri = 'in.raw', format = '{format}', size = [64, 48]")
}

/// An RGB picture whose red is four times the column, and whose green is four times the row.
fn coordinates(folder: &Folder) -> String {
    source_of(folder, "rgb8", (0..48).flat_map(|y| (0..64).flat_map(move |x| [4 * x, 4 * y, 128])))
}

#[test]
fn undistorting_before_or_after_a_move_gives_the_same_picture() {
    let folder = with_lens(LOPSIDED);
    let source = format!("{SOURCE}, format = 'rgb8'");
    // The padding itself differs, being mirrored before or after.
    for stage in MOVES.into_iter().filter(|stage| !stage.contains("pad")) {
        let [before, after] = [[UNDISTORT, stage], [stage, UNDISTORT]].map(|stages| output(&folder, &source, &stages));
        assert!(largest_difference(&before, &after) <= 1, "{stage}");
    }
    for stage in MOVES {
        let [before, after] = [[UNDISTORT, stage], [stage, UNDISTORT]]
            .map(|stages| spec_of(LOPSIDED, SOURCE, &stages).unwrap().to_source([7.25, 40.5]));
        assert!((0..2).all(|axis| (before[axis] - after[axis]).abs() < 1e-9), "{stage}: {before:?}, {after:?}");
    }
}

#[test]
fn undistort_says_why_a_warp_leaves_no_camera() {
    let stages = ["op = 'rotate', degrees = 10", "op = 'resize', size = [32, 24]", UNDISTORT];
    assert_refused(spec_of(LENS, SOURCE, &stages), &["an earlier stage warped", "move it before"]);
    let scaled = spec_after(&["op = 'warp-affine', matrix = [[2, 0, 1], [0, -1, 40]]"]).camera.unwrap().intrinsics();
    assert_eq!((scaled.focal, scaled.center), ([100.0, 50.0], [64.0, 16.5]));
}

const SMOOTH: [&str; 8] = [
    "op = 'rotate', degrees = 20",
    "op = 'warp-affine', matrix = [[0.5, 0.1, 8], [-0.1, 0.6, 9]]",
    "op = 'warp-perspective', matrix = [[0.9, 0.1, 2], [-0.05, 1, 3], [0.002, 0.001, 1]]",
    "op = 'remap', map = 'MAP'",
    "op = 'resize', size = [32, 24], method = 'area'",
    "op = 'pyramid-down'",
    "op = 'pyramid-up'",
    "op = 'pyramid', level = 2",
];

/// The stages that interpolate, with a map that shears written for `remap`.
fn smooth_stages(folder: &Folder) -> Vec<String> {
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (30, 40, 2), }\n";
    let points = (0..30u8).flat_map(|y| (0..40u8).flat_map(move |x| [x + y, 9 + y].map(f32::from)));
    let mut bytes = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    bytes.extend(points.flat_map(f32::to_le_bytes));
    folder.write("map.npy", bytes);
    SMOOTH.map(|stage| stage.replace("MAP", folder.path("map.npy").to_str().unwrap())).into()
}

#[test]
fn a_pixel_maps_back_to_where_its_value_came_from() {
    let folder = Folder::new();
    let source = coordinates(&folder);
    for stage in smooth_stages(&folder).iter().map(String::as_str).chain(MOVES) {
        let (spec, picture) = (spec_after(&[stage]), output(&folder, &source, &[stage]));
        let Size { width, height } = spec.size;
        for [x, y] in [[width / 2, height / 3], [width / 3, height / 2]] {
            let point = spec.to_source([x, y].map(|at| f64::from(at) + 0.5));
            let shown = [0, 1].map(|axis| f64::from(picture[3 * (y * width + x) as usize + axis]) / 4.0 + 0.5);
            assert!((0..2).all(|axis| (point[axis] - shown[axis]).abs() < 0.15), "{stage}: {point:?}, {shown:?}");
        }
    }
}

#[test]
fn chroma_stays_in_the_middle_of_its_pixels() {
    let folder = Folder::new();
    // U is four times the column at which its sample lies, and V four times the row.
    let chroma = (0..24).flat_map(|y| (0..32).flat_map(move |x| [8 * x + 2, 8 * y + 2]));
    let source = source_of(&folder, "nv12", [128; 64 * 48].into_iter().chain(chroma));
    let even_moves = ["op = 'crop', corner = [6, 2], size = [50, 40]", "op = 'pad', left = 2, top = 4"];
    for stage in smooth_stages(&folder).iter().map(String::as_str).chain(even_moves).chain(MOVES[3..].iter().copied()) {
        let (spec, picture) = (spec_after(&[stage]), output(&folder, &source, &[stage]));
        let [x, y] = [spec.size.width / 4, spec.size.height / 4];
        let point = spec.to_source([x, y].map(|at| f64::from(2 * at + 1)));
        let at = spec.size.area() as usize + (y * spec.size.width + 2 * x) as usize;
        let shown = [0, 1].map(|axis| f64::from(picture[at + axis]) / 4.0 + 0.5);
        assert!((0..2).all(|axis| (point[axis] - shown[axis]).abs() < 0.15), "{stage}: {point:?}, {shown:?}");
    }
}

#[test]
fn a_mosaic_keeps_its_colours_through_every_move() {
    let folder = Folder::new();
    for (name, shift) in [("bayer-rggb8", 0), ("bayer-grbg10", 6), ("bayer-gbrg12", 0), ("bayer-bggr16", 0)] {
        let format: Format = name.parse().unwrap();
        let Format::Bayer(mosaic) = format else { unreachable!() };
        let site = |x, y| ([200u16, 120, 40][mosaic.order().color_at(x, y)] << shift).to_le_bytes();
        let sites = (0..48).flat_map(|y| (0..64).map(move |x| site(x, y)));
        let bytes = sites.flat_map(|site| site.into_iter().take(format.element().bytes()));
        let source = format!("{}, shift = {shift}", source_of(&folder, name, bytes));
        let color = &output(&folder, &source, &["op = 'demosaic'"])[..3 * format.element().bytes()];
        for stage in MOVES.into_iter().chain(["op = 'pad', left = 3, top = 2, right = 5, border = 'replicate'"]) {
            let picture = output(&folder, &source, &[stage, MOVES[5], "op = 'demosaic'"]);
            assert!(picture.chunks(color.len()).all(|pixel| pixel == color), "{name}: {stage}");
        }
    }
}
