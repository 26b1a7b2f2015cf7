//! Picture files and folders.

use image::codecs::jpeg::JpegEncoder;
use image::{ExtendedColorType, ImageEncoder};
use planeflow_tests::words;
use png::{BitDepth, ColorType};

use crate::support::{Folder, assert_refused, assert_says};

/// A PNG of one row. An indexed one has two colours, and the first is half transparent.
fn png_row(width: u32, color: ColorType, depth: BitDepth, data: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, 1);
    encoder.set_color(color);
    encoder.set_depth(depth);
    if color == ColorType::Indexed {
        encoder.set_palette(vec![1, 2, 3, 4, 5, 6]);
        encoder.set_trns(vec![128]);
    }
    encoder.write_header().unwrap().write_image_data(data).unwrap();
    file
}

fn gray_png(row: &[u8]) -> Vec<u8> {
    png_row(row.len() as u32, ColorType::Grayscale, BitDepth::Eight, row)
}

#[test]
fn each_kind_of_png_is_read_without_loss() {
    let cases: [(_, _, &[u8], _, Vec<u8>); 7] = [
        (ColorType::Grayscale, BitDepth::Two, &[0b0111_0000], "gray8", vec![85, 255]),
        (ColorType::Grayscale, BitDepth::Sixteen, &[1, 2, 3, 4], "gray16", words([0x102, 0x304])),
        (ColorType::GrayscaleAlpha, BitDepth::Eight, &[1, 2, 3, 4], "rgba8", vec![1, 1, 1, 2, 3, 3, 3, 4]),
        (
            ColorType::GrayscaleAlpha,
            BitDepth::Sixteen,
            &[0, 1, 0, 2, 0, 3, 0, 4],
            "rgba16",
            words([1, 1, 1, 2, 3, 3, 3, 4]),
        ),
        (ColorType::Indexed, BitDepth::One, &[0b0100_0000], "rgba8", vec![1, 2, 3, 128, 4, 5, 6, 255]),
        (ColorType::Rgb, BitDepth::Eight, &[1, 2, 3, 4, 5, 6], "rgb8", vec![1, 2, 3, 4, 5, 6]),
        (ColorType::Rgb, BitDepth::Sixteen, &[1, 2].repeat(6), "rgb16", words([0x102; 6])),
    ];
    let folder = Folder::new();
    for (color, depth, data, format, samples) in cases {
        folder.write("in.png", png_row(2, color, depth, data));
        let summary = folder.run("uri = 'in.png'", &[], "out.raw").unwrap();
        assert_eq!((&summary.sinks[0].picture, folder.read("out.raw")), (&format!("{format} 2x1"), samples));
    }
}

#[test]
fn a_declared_format_rearranges_a_picture_but_never_changes_a_mosaic() {
    let folder = Folder::new();
    folder.write("in.png", png_row(1, ColorType::Rgb, BitDepth::Eight, &[1, 2, 3]));
    assert_eq!(folder.frames_of("uri = 'in.png', format = 'bgra8'"), [3, 2, 1, 255]);
    assert_refused(folder.run("uri = 'in.png', format = 'bayer-rggb8'", &[], "null:"), &["cannot be read as"]);
    assert_refused(folder.run("uri = 'in.png', size = [2, 2]", &[], "null:"), &["is 1x1, but `size` says 2x2"]);
}

#[test]
fn lossless_files_give_back_what_was_written() {
    let cases: [(&str, &[&str]); 5] = [
        ("png", &["gray8", "gray16", "rgb8", "bgr8", "bgra8", "rgb16", "rgba16", "bayer-grbg12"]),
        ("tiff", &["gray8", "gray16", "rgb8", "rgba16"]),
        ("bmp", &["gray8", "rgb8", "rgba8"]),
        ("pgm", &["gray8"]),
        ("ppm", &["rgb8"]),
    ];
    let folder = Folder::new();
    for (extension, format) in cases.iter().flat_map(|(kind, formats)| formats.iter().map(move |format| (kind, format)))
    {
        let source = format!("uri = 'pattern:', format = '{format}', size = [33, 9], frames = 1");
        folder.run(&source, &[], &format!("out.{extension}")).unwrap();
        let read = folder.frames_of(&format!("uri = 'out.{extension}', format = '{format}'"));
        assert_eq!(read, folder.frames_of(&source), "{format} in {extension}");
    }
}

#[test]
fn blue_first_frames_are_written_red_first() {
    let folder = Folder::new();
    folder.write("in.raw", [10, 100, 200]);
    for name in ["out.png", "out.jpg"] {
        folder.run("uri = 'in.raw', format = 'bgr8', size = [1, 1]", &[], name).unwrap();
        let pixel = image::open(folder.path(name)).unwrap().into_rgb8().into_raw();
        assert!(pixel.iter().zip([200, 100, 10]).all(|(found, color)| found.abs_diff(color) <= 2), "{name}: {pixel:?}");
    }
}

#[test]
fn a_photograph_is_turned_upright_and_must_be_whole() {
    let (folder, mut file) = (Folder::new(), Vec::new());
    let mut encoder = JpegEncoder::new(&mut file);
    // "Turn right", then an end marker such as a thumbnail has.
    let exif = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0\xff\xd9";
    encoder.set_exif_metadata(exif.into()).unwrap();
    encoder.write_image(&crate::support::ramp(64 * 32), 64, 32, ExtendedColorType::L8).unwrap();
    folder.write("in.jpg", [&file[..], b"a phone's trailer"].concat());
    assert_eq!(folder.run("uri = 'in.jpg'", &[], "null:").unwrap().sinks[0].picture, "gray8 32x64");
    folder.write("in.jpg", &file[..file.len() - 100]);
    assert_refused(folder.run("uri = 'in.jpg'", &[], "null:"), &["in.jpg", "cut short"]);
}

#[test]
fn damaged_oversized_and_float_pictures_are_refused() {
    let folder = Folder::new();
    for (bytes, cause) in [(&gray_png(&[1, 2, 3])[..45], "cannot decode"), (&gray_png(&[0; 16385]), "16384")] {
        folder.write("in.png", bytes);
        assert_refused(folder.run("uri = 'in.png'", &[], "null:"), &["in.png", cause]);
    }
    image::Rgb32FImage::new(1, 1).save(folder.path("in.tiff")).unwrap();
    assert_refused(folder.run("uri = 'in.tiff'", &[], "null:"), &["holds floats"]);
}

#[test]
fn a_folder_is_read_in_order_of_number_whatever_its_sizes() {
    let folder = Folder::new();
    folder.write("in/notes.txt", "");
    assert_refused(folder.run("uri = 'in'", &[], "null:"), &["holds no pictures"]);
    for (name, row) in [("10.png", &[3][..]), ("9.PNG", &[2; 2]), ("1.png", &[1]), ("._1.png", &[9])] {
        folder.write(&format!("in/{name}"), gray_png(row));
    }
    folder.run("uri = 'in'", &["op = 'letterbox', size = [2, 2]"], "out.npy").unwrap();
    assert_eq!(folder.frames_of("uri = 'out.npy'"), [1, 1, 1, 1, 2, 2, 0, 0, 3, 3, 3, 3]);
    assert_says(&folder.warnings()[0], &["passing over 1 file(s)", "notes.txt"]);

    assert_refused(folder.run("uri = 'in'", &[], "uneven.npy"), &["9.PNG", "gray8 1x1", "gray8 2x1", "`letterbox`"]);
    folder.run("uri = 'in'", &[], "copies/").unwrap();
    assert_eq!(folder.list("copies"), ["000000.png", "000001.png", "000002.png"]);
    assert_eq!(folder.list(""), ["copies", "frames.raw", "in", "out.npy"]);
}
