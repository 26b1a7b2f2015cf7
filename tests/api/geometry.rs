//! What the stages that move pixels refuse.

use planeflow_tests::chain_text;

use crate::support::{Folder, assert_says};

/// The stage's last key is the one at fault.
#[track_caller]
fn assert_blamed(folder: &Folder, format: &str, keys: &str, parts: &[&str]) {
    let source = format!("source = [{{ uri = 'pattern:', format = '{format}', size = [63, 48] }}]");
    let text = format!("{source}\nsink = [{{ uri = 'null:' }}]\n[[stage]]\n{}", keys.replace('|', "\n"));
    let error = folder.parse(&text).and_then(|pipeline| pipeline.graph()).err().expect(keys);
    assert_eq!(error.location().map(|at| at.line()), Some(text.lines().count()), "{keys}: {error}");
    assert_says(format!("{}; {}", error.message(), error.help().expect(keys)), parts);
}

#[test]
fn bad_parameters_are_refused_with_their_line_and_range() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("rgb8", "op = 'crop'|size = [60, 40]|corner = [4, 0]", &["not inside", "[0, 0] to [3, 8]"]),
        ("rgb8", "op = 'crop'|size = [1, 1]|corner = [4294967295, 0]", &["not inside", "[62, 47]"]),
        ("rgb8", "op = 'crop'|size = [64, 40]", &["not inside", "[1, 1] to [63, 48]"]),
        ("nv12", "op = 'crop'|size = [8, 8]|corner = [2, 1]", &["first row is 1", "chroma", "even"]),
        ("rgb8", "op = 'pad'|left = 9|right = 4294967295", &["over 16384", "0 to 16321"]),
        ("yuyv", "op = 'pad'|top = 1|left = 1", &["`left` is 1", "even"]),
        ("nv12", "op = 'pad'|right = 2", &["width is 63", "even"]),
        ("bayer-rggb10", "op = 'pad'|fill = 1024", &["does not fit", "0 to 1023"]),
        ("rgb8", "op = 'pad'|border = 'mirror'|fill = 3", &["not constant", "remove it"]),
        ("nv12", "direction = 'horizontal'|op = 'flip'", &["width is 63", "even"]),
        ("yuyv", "op = 'rotate'|degrees = 90", &["quarter turn of yuyv", "nv12"]),
        ("rgb8", "op = 'rotate'|degrees = nan", &["not finite", "angle"]),
        ("bayer-rggb8", "degrees = 45|op = 'rotate'", &["bayer-rggb8", "demosaic"]),
        ("rgb8", "op = 'rotate'|degrees = 45|method = 'cubic'", &["unknown value", "nearest"]),
        ("rgb8", "op = 'warp-affine'|matrix = [[0.1, 0.2, 3], [0.3, 0.6, 9]]", &["singular", "determinant"]),
        ("rgb8", "op = 'warp-affine'|inverse = true|matrix = [[0, 0, 3], [0, 0, 9]]", &["singular"]),
        ("rgb8", "op = 'warp-affine'|matrix = [[1, 0, inf], [0, 1, 0]]", &["not finite"]),
        ("rgb8", "op = 'warp-perspective'|matrix = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]", &["singular"]),
        ("rgb8", "op = 'warp-perspective'|matrix = [[1, 0, 0], [0, 1, 0]]", &["2 item(s)", "[3 x [3 x"]),
        ("rgb8", "op = 'pyramid'|level = 15", &["no level 15", "0 to 14"]),
        ("nv12", "level = 1|kind = 'laplacian'|op = 'pyramid'", &["grey or RGB", "convert"]),
        ("rgb8", "op = 'pyramid-up'|size = [127, 96]", &["not one step up", "[125, 95] to [126, 96]"]),
    ];
    cases.iter().for_each(|(format, keys, parts)| assert_blamed(&Folder::new(), format, keys, parts));
}

#[test]
fn a_file_that_is_not_a_map_is_refused() {
    let (folder, keys) = (Folder::new(), "op = 'remap'|map = 'map.npy'");
    assert_blamed(&folder, "rgb8", keys, &["cannot read", "check the path"]);
    for (code, shape, says) in [
        ("<i2", "(4, 4, 2)", "is not a map"),
        ("<f4", "(2, 4, 4)", "is not a map"),
        ("<f4", "(0, 4, 2)", "is not a map"),
        ("<f4", "(4, 99999999999, 2)", "is not a map"),
        ("<f8", "(16384, 16384, 2)", "ends after 128 of"),
        ("<f4", "(4, 4", "no .npy header"),
    ] {
        let header = format!("{{'descr': '{code}', 'fortran_order': False, 'shape': {shape}}}\n");
        folder.write(
            "map.npy",
            [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &[0; 128]].concat(),
        );
        assert_blamed(&folder, "rgb8", keys, &[says, "[height, width, 2]"]);
    }
}

#[test]
fn extreme_warps_and_single_pixels_run() {
    let folder = Folder::new();
    folder.write("dot.raw", [77]);
    for (stage, expected) in [
        ("op = 'warp-affine', matrix = [[1, 0, 1e300], [0, 1, 0]], fill = 5", &[5][..]),
        ("op = 'warp-affine', matrix = [[1e-100, 0, 9], [0, 1e100, 0]], border = 'replicate'", &[77]),
        ("op = 'warp-perspective', matrix = [[0, 0, 1], [0, 1, 0], [1, 0, 0]], inverse = true", &[0]),
        ("op = 'pad', left = 2, border = 'mirror'", &[77; 3]),
        ("op = 'rotate', degrees = 1e300", &[77]),
        ("op = 'resize', size = [2, 1], method = 'antialiased-lanczos'", &[77; 2]),
        ("op = 'pyramid', level = 14, kind = 'laplacian'", &[0; 2]),
    ] {
        folder.run_text(&chain_text("uri = 'dot.raw', format = 'gray8', size = [1, 1]", &[stage], "out.raw")).unwrap();
        assert_eq!(folder.read("out.raw"), expected, "{stage}");
    }
}
