//! Frames one after another: headerless, Y4M, `.npy` and `pattern:`.

use npyz::NpyFile;
use planeflow::surface::Format;
use planeflow_tests::{packed, words};

use crate::support::{Folder, assert_refused, assert_says, ramp};

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn the_pattern_moves_in_every_format_and_comes_back_from_each_container() {
    let folder = Folder::new();
    for (format, [width, height]) in Format::all().flat_map(|format| [(format, [1, 1]), (format, [33, 9])]) {
        let keys = format!("format = '{format}', size = [{width}, {height}]");
        let source = format!("uri = 'pattern:', frames = 2, {keys}");
        let frames = folder.frames_of(&source);
        let (first, second) = frames.split_at(packed(format, width, height).bytes());
        assert!(first.len() == second.len() && (width == 1 || first != second), "{keys}");
        let in_y4m = format.is_yuv() || format == Format::Gray8;
        for name in ["out.bin", "out.npy"].into_iter().chain(in_y4m.then_some("out.y4m")) {
            folder.run(&source, &[], name).unwrap();
            assert_eq!(folder.frames_of(&format!("uri = '{name}', {keys}")), frames, "{name}: {keys}");
        }
    }
}

#[test]
fn headerless_frames_are_read_and_written_with_their_padding() {
    let folder = Folder::new();
    folder.write("in.raw", [9, 5, 6, 9, 1, 2, 9, 3, 4, 9].repeat(2));
    let source = "uri = 'in.raw', format = 'nv12', size = [2, 2], pitch = 3, offsets = [4, 1]";
    assert_eq!(folder.frames_of(source), [1, 2, 3, 4, 5, 6].repeat(2));
    folder.run(source, &["op = 'layout', to = 'pitch-linear', pitch = [3, 4]"], "out.raw").unwrap();
    assert_eq!(folder.read("out.raw"), [1, 2, 0, 3, 4, 0, 5, 6, 0, 0].repeat(2));
}

#[test]
fn y4m_carries_its_rate_and_range() {
    let folder = Folder::new();
    let frame = [&b"FRAME\n"[..], &[120; 4], &[90, 170]].concat();
    for (tag, keys, rgb) in [
        (" XCOLORRANGE=FULL", "", [179, 103, 53]),
        ("", "", [188, 102, 44]),
        (" XCOLORRANGE=FULL", ", range = 'limited', color = 'bt709'", [196, 107, 41]),
    ] {
        folder.write("in.y4m", [format!("YUV4MPEG2 W2 H2 F12:1 Ip A1:1 C420jpeg{tag}\n").as_bytes(), &frame].concat());
        folder.run(&format!("uri = 'in.y4m'{keys}"), &["op = 'convert', format = 'rgb8'"], "out.raw").unwrap();
        assert!(folder.read("out.raw").iter().zip(rgb).all(|(found, rgb)| found.abs_diff(rgb) <= 1), "{tag}{keys}");
    }
    assert_says(folder.warnings().concat(), &["its range is Full"]);
    folder.run("uri = 'in.y4m', format = 'nv21'", &[], "out.y4m").unwrap();
    let written = folder.read("out.y4m");
    assert_says(String::from_utf8_lossy(written.strip_suffix(&frame[..]).unwrap()), &["W2 H2 F12:1", "RANGE=FULL"]);
}

#[test]
fn npy_files_have_the_documented_shapes() {
    let cases: [(&str, &[&str], &str, &[u64]); 8] = [
        ("gray8", &[], "'|u1'", &[2, 4, 6]),
        ("s16", &[], "'<i2'", &[2, 4, 6]),
        ("bayer-bggr12", &[], "'<u2'", &[2, 4, 6]),
        ("rgba16", &[], "'<u2'", &[2, 4, 6, 4]),
        ("nv12", &[], "'|u1'", &[2, 36]),
        ("rgb8", &["op = 'tensor'"], "'<f4'", &[2, 3, 4, 6]),
        ("gray8", &["op = 'tensor'"], "'<f4'", &[2, 1, 4, 6]),
        ("rgb8", &["op = 'tensor', dtype = 'f16', layout = 'hwc'"], "'<f2'", &[2, 4, 6, 3]),
    ];
    let folder = Folder::new();
    for (format, stages, descr, shape) in cases {
        let source = format!("uri = 'pattern:', format = '{format}', size = [6, 4], frames = 2");
        ["out.npy", "out.raw"].into_iter().for_each(|name| drop(folder.run(&source, stages, name).unwrap()));
        let (bytes, samples) = (folder.read("out.npy"), folder.read("out.raw"));
        let array = NpyFile::new(&bytes[..]).unwrap();
        assert_eq!((&*array.dtype().descr(), array.shape()), (descr, shape), "{format} {stages:?}");
        assert_eq!(bytes[128..], samples);
    }
}

#[test]
fn an_array_is_one_picture_or_several() {
    let cases = [
        ("'|u1'", "(4, 6)", 1, "gray8 6x4"),
        ("'|u1'", "(4, 2, 3)", 1, "rgb8 2x4"),
        ("'|u1'", "(2, 2, 6)", 2, "gray8 6x2"),
        ("'<u2'", "(2, 1, 2, 3)", 2, "rgb16 2x1"),
        ("'<f4'", "(3, 1, 2)", 3, "f32 2x1"),
    ];
    let folder = Folder::new();
    for (descr, shape, frames, picture) in cases {
        folder.write("in.npy", npy(descr, shape, &ramp(24)));
        let sink = folder.run("uri = 'in.npy'", &[], "out.raw").unwrap().sinks.remove(0);
        assert_eq!((sink.frames, &*sink.picture, folder.read("out.raw")), (frames, picture, ramp(24)));
    }
}

#[test]
fn a_cut_file_keeps_its_whole_frames_and_names_the_rest() {
    let (folder, data) = (Folder::new(), ramp(11));
    let y4m = [b"YUV4MPEG2 W2 H2 F1:1 Cmono\nFRAME\n", &data[..4], b"FRAME\n", &data[4..8], b"FRA"].concat();
    for (name, bytes) in [("in.raw", data.clone()), ("in.y4m", y4m), ("in.npy", npy("'|u1'", "(5, 2, 2)", &data))] {
        folder.write(name, bytes);
        let (source, output) = (format!("uri = '{name}', format = 'gray8', size = [2, 2]"), format!("{name}.npy"));
        assert_refused(folder.run(&source, &[], &output), &[name, "3 bytes left over after 2 whole frame(s)", "kept"]);
        assert_eq!(folder.frames_of(&format!("uri = '{output}'")), data[..8], "{name}");
    }
}

#[test]
fn headers_that_cannot_be_followed_are_refused_before_any_output() {
    let cases: [(&str, Vec<u8>, &str); 13] = [
        ("in.y4m", b"".into(), "no Y4M header"),
        ("in.y4m", b"YUV4MPEG2 W16385 H2 F1:1\n".into(), "16384"),
        ("in.y4m", b"YUV4MPEG2 W2 H2 W99999999 H99999999 F1:1\n".into(), "16384"),
        ("in.y4m", b"YUV4MPEG2 W2 H2 F1:1 C555\n".into(), "-pix_fmt yuv420p"),
        ("in.y4m", b"YUV4MPEG2 W1 H1 F1:1 Cmono\nFRAME\n1BROKEN\n2".into(), "damaged after 1 frame(s)"),
        ("in.y4m", b"YUV4MPEG2 W2 H2 F1:1\n".into(), "no frame reached"),
        ("in.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".into(), "no .npy header"),
        ("in.npy", npy(&"[".repeat(60), "(1, 1)", &[0]), "no .npy header"),
        ("in.npy", npy("'|u1'", "(-1, 1)", &[0]), "no .npy header"),
        ("in.npy", npy("'<c8'", "(1, 1)", &[0; 8]), "<c8"),
        ("in.npy", npy("'|u1'", "(99999999999, 99999999999, 99999999999)", &[0]), "16384"),
        ("in.npy", npy("'<u2'", "(9, 16384, 16384, 4)", &[0]), "promises 9 frame(s)"),
        ("in.npy", npy("'|u1', 'fortran_order': True", "(9999, 999, 999)", &[0; 4]), "Fortran"),
    ];
    for (name, bytes, cause) in cases {
        let folder = Folder::new();
        folder.write(name, bytes);
        let error = folder.run(&format!("uri = '{name}'"), &[], "out.raw").err().unwrap();
        assert!(error.help().is_some() && folder.list("") == [name], "{error}");
        assert_says(error, &[cause]);
    }
}

#[test]
fn samples_too_large_for_their_format_are_refused_with_the_shift_that_fits() {
    let folder = Folder::new();
    let run = |frame: Vec<u8>, shift: u32| {
        folder.write("in.raw", frame);
        let source = format!("uri = 'in.raw', format = 'bayer-rggb10', size = [10, 10], shift = {shift}");
        folder.run(&source, &["op = 'levels'"], "null:")
    };
    assert_refused(run(words([0x1004, 0xFFFF]).repeat(50), 0), &["too large", "`shift = 6`"]);
    run(words([0x1004, 0xFFFF]).repeat(50), 6).unwrap();
    run(words([0x0040, 0x03FF]).repeat(50), 0).unwrap();
    assert_eq!(folder.warnings(), [""; 0]);
    run([words([0xFFFF, 0]), words([0x0040, 0x03FF]).repeat(49)].concat(), 0).unwrap();
    assert_says(folder.warnings().concat(), &["`shift = 6`"]);
}
