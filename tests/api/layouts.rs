//! Where samples lie.

use planeflow::surface::{Format, Layout, Tiling};
use planeflow::{Rect, Size};
use planeflow_tests::{bytes_of, packed, surface_of};

use crate::support::{assert_refused, ramp};

fn tiled(width: u32, height: u32, gobs: u32) -> Layout {
    Layout::new(Format::Gray8, Size::new(width, height), Tiling::BlockLinear { gobs }).unwrap()
}

/// Each plane's offset, pitch and rows.
fn planes(layout: &Layout) -> Vec<[usize; 3]> {
    layout.planes().iter().map(|plane| [plane.offset(), plane.pitch(), plane.rows()]).collect()
}

#[test]
fn odd_sizes_round_chroma_up() {
    let cases: [(&str, &[[usize; 3]]); 7] = [
        ("gray16", &[[0, 10, 3]]),
        ("rgb16", &[[0, 30, 3]]),
        ("bayer-gbrg12", &[[0, 10, 3]]),
        ("nv12", &[[0, 5, 3], [15, 6, 2]]),
        ("i420", &[[0, 5, 3], [15, 3, 2], [21, 3, 2]]),
        ("yuyv", &[[0, 12, 3]]),
        ("uyvy", &[[0, 12, 3]]),
    ];
    for (format, expected) in cases {
        assert_eq!(planes(&packed(format.parse().unwrap(), 5, 3)), expected, "{format}");
    }
}

#[test]
fn every_format_is_read_from_its_name() {
    assert_eq!(Format::all().count(), 16 + 4 * 11);
    Format::all().for_each(|format| assert_eq!(format.to_string().parse(), Ok(format)));
}

#[test]
fn pitches_and_offsets_place_the_planes() {
    let layout = packed(Format::I420, 6, 4).with_pitch(16).unwrap();
    assert_eq!(planes(&layout), [[0, 16, 4], [64, 8, 2], [80, 8, 2]]);
    let swapped = layout.with_offsets(&[3, 100, 70]).unwrap();
    assert_eq!(planes(&swapped), [[3, 16, 4], [100, 8, 2], [70, 8, 2]]);
    assert_eq!((swapped.bytes(), swapped.sample_bytes()), (116, 36));
    let by_planes = Layout::of_planes(&[[100, 3], [7, 9]], Tiling::BlockLinear { gobs: 1 }).unwrap();
    assert_eq!(planes(&by_planes), [[0, 128, 3], [1024, 64, 9]]);
}

#[test]
fn block_linear_addresses_follow_the_tegra_order() {
    let addresses = [
        ([63, 7], [511, 511, 511, 511]),
        ([0, 8], [15360, 512, 512, 512]),
        ([64, 0], [512, 1024, 8192, 16384]),
        ([0, 16], [30720, 30720, 1024, 1024]),
        ([100, 37], [62356, 62868, 10644, 18836]),
        ([1000, 500], [960392, 968072, 867720, 753032]),
        ([1919, 1079], [2073599, 2088447, 2207231, 2444799]),
    ];
    let layouts = |rows| [1, 2, 16, 32].map(|gobs| tiled(1920, rows, gobs));
    for ([x, y], expected) in addresses {
        assert_eq!(layouts(1080).map(|layout| layout.planes()[0].address(x, y)), expected, "({x}, {y})");
    }
    assert_eq!(layouts(1080).map(|layout| layout.bytes()), [2073600, 2088960, 2211840, 2457600]);
    assert_eq!(layouts(540).map(|layout| layout.bytes()), [1044480, 1044480, 1228800, 1474560]);
}

#[test]
fn tiled_planes_have_the_known_checksums() {
    for (layout, checksum) in [(tiled(100, 50, 2), 0xcf2f2e73), (tiled(1920, 1080, 16), 0xac3d400a)] {
        let mut bytes = bytes_of(&surface_of(layout.clone(), &ramp(layout.sample_bytes())));
        let (plane, filled) = (layout.planes()[0], bytes.clone());
        // The checksums are for padding of zeros.
        bytes.fill(0);
        for at in (0..plane.rows()).flat_map(|y| (0..plane.row_bytes()).map(move |x| plane.address(x, y))) {
            bytes[at] = filled[at];
        }
        assert_eq!(crc32fast::hash(&bytes), checksum, "{layout}");
    }
}

#[test]
fn impossible_layouts_are_refused() {
    let (nv12, size) = (|| packed(Format::Nv12, 8, 8), Size::new(2, 2));
    let cases = [
        (Layout::packed(Format::Gray8, Size::new(0, 1)), "from 1 to 16384"),
        (Layout::packed(Format::Gray8, Size::new(1, 16385)), "from 1 to 16384"),
        (Layout::new(Format::Gray8, size, Tiling::BlockLinear { gobs: 3 }), "1, 2, 4, 8, 16 or 32"),
        (Layout::of_planes(&[], Tiling::PitchLinear), "1 to 4 planes"),
        (Layout::of_planes(&[[usize::MAX, 1]], Tiling::PitchLinear), "outside the limits"),
        (nv12().with_pitch(7), "shorter than"),
        (nv12().with_pitch(usize::MAX), "past the limit"),
        (nv12().with_pitches(&[8]), "one for each plane"),
        (tiled(8, 8, 1).with_pitch(96), "multiple of 64"),
        (nv12().with_offsets(&[0, 63]), "inside plane 0"),
        (nv12().with_offsets(&[0, usize::MAX]), "past the limit"),
        (nv12().view(Rect::new(1, 0, size)), "even coordinates"),
        (nv12().view(Rect::new(u32::MAX - 1, 0, size)), "not inside"),
    ];
    cases.into_iter().for_each(|(result, cause)| assert_refused(result, &[cause]));
}
