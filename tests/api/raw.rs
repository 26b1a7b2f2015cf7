//! Packed mosaics, and what the stages for a mosaic refuse.

use planeflow::surface::{Bayer, BayerOrder, Layout};
use planeflow::{Rect, Size};

use crate::file_errors::check;
use crate::support::assert_says;

fn layout(format: &str, width: u32) -> Layout {
    Layout::packed(format.parse().unwrap(), Size::new(width, 4)).unwrap()
}

#[test]
fn packed_rows_are_whole_groups() {
    let row_bytes = |format| [1, 4, 5, 1920].map(|width| layout(format, width).planes()[0].row_bytes());
    assert_eq!(row_bytes("bayer-rggb10p"), [5, 5, 10, 2400]);
    assert_eq!(row_bytes("bayer-rggb12p"), [3, 6, 9, 2880]);
    assert_says(Bayer::packed(BayerOrder::Rggb, 14).unwrap_err().to_string(), &["14 bits", "10 or 12"]);
}

#[test]
fn samples_lie_as_v4l2_says() {
    let cases: [(_, &[u16], &[u8]); 2] = [
        ("bayer-rggb10p", &[0x3fc, 0x001, 0x202, 0x107], &[0xff, 0x00, 0x80, 0x41, 0b11_10_01_00]),
        ("bayer-rggb12p", &[0xabc, 0x123], &[0xab, 0x12, 0x3c]),
    ];
    for (format, samples, bytes) in cases {
        let (packing, mut row) = (layout(format, 4).format().packing().unwrap(), vec![0xff; bytes.len()]);
        for (x, &sample) in samples.iter().enumerate() {
            assert_eq!(packing.read(x, |byte| bytes[byte]), sample);
            packing.write(x, sample, &mut row);
        }
        assert_eq!(row, bytes);
    }
}

#[test]
fn a_view_of_a_packed_mosaic_starts_on_a_group() {
    let view = |x| layout("bayer-rggb10p", 20).view(Rect::new(x, 1, Size::new(7, 2)));
    let (format, plane) = view(8).map(|view| (view.format(), view.planes()[0])).unwrap();
    assert_eq!((format.to_string(), plane.offset(), plane.row_bytes()), ("bayer-gbrg10p".into(), 35, 10));
    assert_says(view(6).unwrap_err().to_string(), &["shared bytes", "4 divides"]);
}

#[test]
fn mistakes_with_a_mosaic() {
    let cases = [
        (">shift = 2", "shift of 2", "is 0"),
        (">pitch = 9", "row of 10 bytes", "bytes, not pixels"),
        ("[[sink]]|>uri = 'out/'", "cannot hold bayer-rggb10p", "`levels`"),
        ("[[stage]]|op = 'defects'|>threshold = 1024", "does not fit", "0 to 1023"),
        ("[[stage]]|op = 'defects'|>pixels = [[8, 0]]", "outside", "x at most 7"),
        ("[[stage]]|op = 'levels'|[[stage]]|op = 'demosaic'|[[stage]]|>op = 'defects'", "is rgb16", "remove"),
        ("[[stage]]|>op = 'shading'", "no gains", "`grid` or `radial`"),
        ("[[stage]]|op = 'shading'|radial = [[1]]|>black = 1023", "does not fit", "0 to 1022"),
        ("[[stage]]|op = 'shading'|>radial = [[1], [1]]", "2 colours", "3 for red"),
        ("[[stage]]|op = 'shading'|>radial = [[]]", "0 coefficients", "1 to 4"),
        ("[[stage]]|op = 'shading'|>radial = [[-5, 5]]", "gain would be -", "0 to 16"),
        ("[[stage]]|op = 'shading'|>radial = [[nan]]", "NaN", "0 to 16"),
        ("[[stage]]|op = 'shading'|radial = [[1]]|>center = [nan, 3]", "outside", "0 to 7"),
        ("[[stage]]|op = 'shading'|>grid = [[]]", "too small", "2 to 128"),
        ("[[stage]]|op = 'shading'|>grid = [[[1, 1], [1]]]", "uneven", "the same"),
        ("[[stage]]|op = 'shading'|>grid = [[[1, 1], [1, inf]]]", "inf", "0 to 16"),
        ("[[stage]]|op = 'shading'|grid = [[[1, 1], [1, 1]]]|>radial = [[1]]", "both", "remove one"),
        ("[[stage]]|op = 'shading'|grid = [[[1, 1], [1, 1]]]|>center = [1, 1]", "only for `radial`", "remove it"),
    ];
    let source = "[[source]]|uri = 'pattern:'|format = 'bayer-rggb10p'|size = [8, 8]";
    check(&cases, |keys| format!("{source}|{keys}|[[sink]]|uri = 'out.raw'|"));
}
