//! What the per-pixel stages refuse.

use planeflow_tests::chain_text;

use crate::support::{Folder, assert_refused};

#[test]
fn bad_parameters_and_inputs_are_refused_with_the_cure() {
    let entries = |count: usize, entry: u32| format!("{:?}", vec![entry; count]);
    let lut = |table: String| format!("op = 'lut', table = {table}");
    let twice = "inputs = ['source', 'source']";
    let thrice = "inputs = ['source', 'source', 'source']";
    let cases: [(&str, String, &[&str]); 21] = [
        ("rgb8", "op = 'convert', format = 'bayer-rggb8'".into(), &["cannot be converted", "grey, RGB or YUV"]),
        ("bayer-rggb8", "op = 'convert', format = 'rgb8'".into(), &["`demosaic`"]),
        ("nv12", "op = 'convert', format = 'rgb8', range = 'full'".into(), &["for a YUV result", "on the source"]),
        ("rgb16", "op = 'hsv'".into(), &["8-bit RGB", "`convert`"]),
        ("bgr8", "op = 'hsv', inverse = true".into(), &["as rgb8"]),
        ("rgb8", "op = 'split', channel = 3".into(), &["no channel 3", "0 to 2"]),
        ("rgb8", format!("op = 'merge', {thrice}"), &["input 1 is rgb8 8x6", "gray8 8x6"]),
        ("gray8", format!("op = 'merge', format = 'nv12', {thrice}"), &["input 2", "gray8 4x3"]),
        ("gray8", format!("op = 'merge', format = 'f32', {thrice}"), &["an RGB or a YUV format"]),
        ("gray8", lut(entries(255, 0)), &["255 entries", "give 256"]),
        ("gray8", lut(entries(256, 256)), &["entry 256", "0 to 255"]),
        ("rgb8", lut(format!("[{}]", entries(256, 0))), &["1 tables", "3 channel"]),
        ("s16", lut(entries(256, 0)), &["unsigned"]),
        ("gray8", format!("op = 'blend', weights = [nan, 1], {twice}"), &["`weights`", "-16 to 16"]),
        ("gray8", format!("op = 'blend', weights = [1, 1], offset = inf, {twice}"), &["`offset`", "65535"]),
        ("nv12", format!("op = 'blend', weights = [1, 1], {twice}"), &["grey or RGB"]),
        ("gray8", format!("op = 'blend', offset = 1, {thrice}"), &["`weights` is not"]),
        ("rgb8", format!("op = 'mask', {twice}"), &["must be gray8 8x6"]),
        ("rgb8", "op = 'in-range', low = [1, 2], high = 9".into(), &["2 values", "3 channel"]),
        ("gray8", "op = 'in-range', low = 170, high = 10".into(), &["above a `high`", "`bitwise`"]),
        ("f32", "op = 'bitwise', operator = 'not'".into(), &["unsigned"]),
    ];
    let folder = Folder::new();
    for (format, stage, parts) in cases {
        let text = chain_text(&format!("uri = '-', format = '{format}', size = [8, 6]"), &[&stage], "null:");
        assert_refused(folder.parse(&text).and_then(|pipeline| pipeline.graph()), parts);
    }
}
