//! A mistake in a pipeline file is found before any frame flows, with its line, its cause and its cure.

use planeflow_pipelines::{MAX_FILE_BYTES, Pipeline};

use crate::support::{Folder, assert_refused, assert_says};

const SOURCE: &str = "[[source]]\nuri = 'pattern:'\nsize = [8, 8]\n";
const SINK: &str = "[[sink]]\nuri = 'out.raw'\n";

/// Keys with `|` for a new line and `>` before the line at fault, then part of the cause and part of the cure.
type Case = (&'static str, &'static str, &'static str);

pub(crate) fn check(cases: &[Case], file: impl Fn(&str) -> String) {
    for &(keys, cause, cure) in cases {
        let (folder, marked) = (Folder::new(), file(keys).replace('|', "\n"));
        let line = marked.lines().position(|line| line.starts_with('>')).unwrap() + 1;
        let error = folder.run_text(&marked.replace('>', "")).err().unwrap_or_else(|| panic!("{keys} was accepted"));
        assert_eq!(error.location().map(|at| at.line()), Some(line), "{keys}: {error}");
        assert_says(error.message(), &[cause]);
        assert_says(error.help().expect(keys), &[cure]);
        assert_eq!(folder.list(""), [""; 0], "{keys}");
    }
}

#[test]
fn mistakes_in_the_whole_file() {
    let cases = [
        (">version = 2|SOURCE|SINK", "version 1, not 2", "upgrade"),
        (">version = '1'|SOURCE|SINK", "invalid type", "`version` takes integer"),
        ("SOURCE|>[[stages]]|SINK", "unknown key \"stages\"", "did you mean `stage`?"),
        ("SOURCE|>[[sink]|uri = 'null:'", "not valid TOML", "mend"),
        ("SOURCE|>size = [9, 9]|SINK", "duplicate key", "mend"),
        (">stage = 3|SOURCE|SINK", "not a table", "[[stage]]"),
        (">SOURCE", "no sink", "[[sink]]"),
        (">SINK", "no source", "[[source]]"),
        (">SOURCE|SOURCE|SINK", "nothing reads source", "remove it"),
        ("SOURCE|SINK|>[[stage]]|op = 'gamma'", "nothing reads stage", "remove it"),
        ("SOURCE|>[[sink]]", "missing key `uri`", "add it"),
        ("SOURCE|SINK|>input = 'sorce'", "is named \"sorce\"", "did you mean `source`?"),
        ("SOURCE|name = 'a'|SINK|>name = 'a'", "used twice", "its own"),
        ("SOURCE|SINK|[[sink]]|>uri = './out.raw'", "two sinks", "its own"),
        ("SOURCE|[[sink]]|>uri = 'pattern:'", "takes no frames", "null:"),
        ("SOURCE|[[sink]]|>uri = 'raw:'", "names no file", "path"),
        ("SOURCE|[[sink]]|>uri = 'out.gif'", ".gif", "write .mp4"),
        ("SOURCE|format = 'f32'|[[sink]]|>uri = 'out.y4m'", "cannot hold f32", "colormap"),
        ("SOURCE|[[sink]]|>uri = 'out.png'", "holds one picture", "%04d"),
        ("SOURCE|[[sink]]|>uri = 'npy:/dev/null'", "not a regular file", "to a file"),
        ("SOURCE|[[stage]]|op = 'tensor'|[[sink]]|>uri = 'out/'", "cannot hold tensor", ".npy"),
        ("[[source]]|>uri = 'null:'|SINK", "gives no frames", "pattern:"),
        ("[[source]]|>uri = 'ftp:frames'|SINK", "no kind of URI", "raw:PATH"),
        ("[[source]]|>uri = 'absent.png'|SINK", "absent.png", "relative to that file"),
        ("[[source]]|>uri = 'in/%04d.png'|SINK", "no file", "name their folder"),
        ("[[source]]|>uri = '/dev/null'|SINK", "no header", "`format` and a `size`"),
        ("[[source]]|uri = 'pattern:'|>size = [16385, 8]|SINK", "16385x8", ""),
    ];
    check(&cases, |keys| keys.replace("SOURCE", SOURCE).replace("SINK", SINK));
}

#[test]
fn mistakes_in_a_source() {
    let cases = [
        (">fromat = 'nv12'", "unknown key", "did you mean `format`?"),
        (">format = 'a; b'", "unknown format \"a; b\"; use one of gray8", "`format` takes"),
        (">color = 'bt.709'", "unknown value", "\"bt709\""),
        (">pitch = 23", "shorter than", "bytes, not pixels"),
        (">pitch = 99999999", "past the limit", ""),
        (">pitch = -1", "a whole number of 0 or more", "`pitch` takes"),
        ("format = 'nv12'|>offsets = [0, 8]", "inside plane 0", "or later"),
        (">block_height = 2", "pitch-linear", "block-linear"),
        ("layout = 'block-linear'|>block_height = 3", "3 GOBs", "1, 2, 4"),
        (">shift = 2", "only for Bayer", "remove it"),
        ("format = 'bayer-rggb10'|>shift = 7", "shift of 7", "6"),
        (">frames = 0", "1 or more", "`frames` takes"),
        (">calibration = 'absent.yaml'", "absent.yaml", "check the path"),
    ];
    check(&cases, |keys| format!("{SOURCE}{keys}\n{SINK}"));
}

#[test]
fn mistakes_in_a_stage() {
    let cases = [
        (">op = 'resise'", "unknown stage", "did you mean `resize`?"),
        ("op = 'gamma'|>inpt = 'source'", "unknown key", "did you mean `input`?"),
        ("op = 'gamma'|>engine = 'tpu'", "use cpu, gpu or pva", "`engine` takes"),
        ("op = 'gamma'|>input = 'source'|inputs = ['source']", "both", "keep one"),
        ("op = 'gamma'|>input = 'b'|[[stage]]|op = 'gamma'|name = 'b'", "\"gamma\" reads \"b\" reads", "outside"),
        ("op = 'absdiff'|>inputs = ['source']", "reads 2", "exactly 2"),
        ("op = 'gamma'|[[stage]]|>op = 'demosaic'", "its input is rgb8", "bayer-rggb10"),
        ("op = 'levels'|[[stage]]|op = 'absdiff'|>inputs = ['source', 'levels']", "rgb8 8x8 and rgb16", "`convert`"),
        ("op = 'tensor'|[[stage]]|>op = 'gamma'", "its input is tensor", "before the `tensor`"),
        (">op = 'gradient'", "its input is rgb8", "format = \"gray8\""),
        (">op = 'undistort'", "no camera", "`calibration`"),
        ("op = 'convert'|>format = 'bayer-rggb8'", "cannot be converted", "grey, RGB or YUV"),
        ("op = 'resize'|>size = [4, 4, 3]", "3 item(s)", "[2 x integer]"),
        ("op = 'resize'|>size = '4x4'", "invalid type", "[2 x integer]"),
        ("op = 'resize'|size = [4, 4]|>method = 'field'", "unknown value `field`", "\"antialiased\""),
        ("op = 'letterbox'|size = [4, 4]|>fill = 256", "does not fit rgb8", "0 to 255"),
        ("op = 'gaussian'|>size = 4", "size of 4", "3, 5 or 7"),
        ("op = 'levels'|>black = 70000", "0 to 65535", "`black` takes"),
        ("op = 'levels'|>black = 255", "do not fit", "below `white`"),
        ("op = 'levels'|>gains = [1, 2]", "2 values", "one for each channel"),
        ("op = 'levels'|>gains = inf", "not finite", "ordinary"),
        ("op = 'color-matrix'|matrix = [[1, 0, 0],|>[0, 1],|[0, 0, 1]]", "2 item(s)", "[3 x number]"),
        ("op = 'color-matrix'|>matrix = [[99, 0, 0], [0, 1, 0], [0, 0, 1]]", "too large", "-16 and 16"),
        ("op = 'tensor'|>std = 0", "cannot divide", "positive"),
        ("op = 'threshold'|>above = nan", "not a number", "level"),
        ("op = 'layout'|to = 'pitch-linear'|>pitch = 3", "shorter than", "bytes"),
    ];
    check(&cases, |keys| format!("{SOURCE}[[stage]]\n{keys}\n{SINK}"));
}

#[test]
fn the_limits_on_a_file_are_exact() {
    let folder = Folder::new();
    let with_stages = |count| folder.parse(&[SOURCE, &"[[stage]]\nop = 'gamma'\n".repeat(count), SINK].concat());
    assert!(with_stages(1024).is_ok());
    assert_refused(with_stages(1025), &["pipeline.toml:2052:", "limit of 1024"]);

    let load = |bytes: &[u8]| {
        folder.write("pipeline.toml", bytes);
        Pipeline::load(&folder.path("pipeline.toml"))
    };
    let mut text = [SOURCE, SINK].concat().into_bytes();
    text.resize(MAX_FILE_BYTES, b'#');
    assert!(load(&text).is_ok());
    text.push(b'#');
    assert_refused(load(&text), &["1 MiB"]);
    assert_refused(load(b"\xff\xfe[\0"), &["UTF-8"]);
    assert_refused(Pipeline::load("/dev/zero".as_ref()), &["1 MiB"]);
}
