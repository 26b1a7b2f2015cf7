//! What the stereo stages refuse, what follows a pair to `depth`, and pictures with nothing to match.

use planeflow::{Graph, Parallax};
use planeflow_pipelines::Error;

use crate::support::{Folder, LENS, assert_refused, assert_says, cpu_plan};

const MATCH: &str = "op = 'disparity', inputs = ['a', 'b'], range = 16";

/// Sources `a` and `b`, with their further keys, then `stages`.
fn pair([a, b]: [&str; 2], stages: &[&str]) -> String {
    let stages: String = stages.iter().map(|stage| format!("{{ {stage} }},\n")).collect();
    format!(
        "source = [{{ name = 'a', {a} }}, {{ name = 'b', {b} }}]\nstage = [\n{stages}]\nsink = [{{ uri = 'out.raw' }}]"
    )
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

/// The result for two grey pictures that are `width` wide.
fn matched(pictures: [&[u8]; 2], width: usize, keys: &str) -> Vec<f32> {
    let (folder, height) = (Folder::new(), pictures[0].len() / width);
    folder.write("a.raw", pictures[0]);
    folder.write("b.raw", pictures[1]);
    let [a, b] = ["a", "b"].map(|name| format!("uri = '{name}.raw', format = 'gray8', size = [{width}, {height}]"));
    folder.run_text(&pair([&a, &b], &[&format!("{MATCH}{keys}")])).unwrap();
    floats(&folder.read("out.raw"))
}

fn noise(pixels: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..pixels).map(|_| random.u8(..)).collect()
}

/// A folder with a rectified ROS pair, and the same cameras in a camchain.
fn calibrations() -> Folder {
    let folder = Folder::new();
    let projection = |cx, tx| format!("{LENS}projection_matrix: [40, 0, {cx}, {tx}, 0, 40, 23.5, 0, 0, 0, 1, 0]");
    folder.write("1.yaml", projection(30, 0));
    folder.write("2.yaml", projection(32, -10));
    folder.write("alone.yaml", LENS);
    let chain = |motion: &str| {
        let lens = LENS.replace('\n', "\n  ");
        format!("cam0:\n  {lens}\ncam1:\n  {lens}T_cn_cnm1: [{motion}, 0, 0, 0, 1]")
    };
    folder.write("rig.yaml", chain("1, 0, 0, -0.25, 0, 1, 0, 0, 0, 0, 1, 0"));
    folder.write("stacked.yaml", chain("1, 0, 0, 0, 0, 1, 0, -0.25, 0, 0, 1, 0"));
    folder.write("apart.yaml", chain("0, 0, 1, -0.25, 0, 1, 0, 0, -1, 0, 0, 0"));
    folder.write("scaled.yaml", chain("2, 0, 0, -0.25, 0, 2, 0, 0, 0, 0, 2, 0"));
    folder
}

/// Rectifies `a` and `b` as `l` and `r`, and goes on with `stages`.
fn rectified([left, right]: [&str; 2], keys: &str, stages: &[&str]) -> Result<Graph, Error> {
    let [l, r] = [("l", "a", "left"), ("r", "b", "right")].map(|(name, input, side)| {
        let files = format!("left = '{left}', right = '{right}'");
        format!("op = 'stereo-rectify', name = '{name}', input = '{input}', side = '{side}', {files}{keys}")
    });
    calibrations().parse(&pair(["uri = 'pattern:', size = [64, 48]"; 2], &[&[&*l, &r], stages].concat()))?.graph()
}

fn parallax(graph: &Graph) -> Parallax {
    let spec = graph.spec(graph.find("disparity").unwrap()).unwrap();
    spec.camera.as_ref().unwrap().parallax().unwrap()
}

#[test]
fn bad_parameters_are_refused_with_their_line_and_range() {
    let disparity = "disparity'\ninputs = ['source', 'source']\nname = 'it";
    let ranged = &*disparity.replace("name", "range = 16\nname");
    let cases = [
        ("gray8", disparity, "range = 257", "4 to 256"),
        ("gray8", disparity, "range = 0", "4 to 256"),
        ("gray8", ranged, "minimum = -2147483648", "-1024 to 1024"),
        ("gray8", ranged, "penalties = [20, 10]", "the lesser first"),
        ("gray8", ranged, "penalties = [20, 300]", "1 to 100"),
        ("gray8", ranged, "min_confidence = nan", "0 to 1"),
        ("f32", "depth", "", "`stereo-rectify`"),
        ("f32", "depth", "focal = -1", "above 0"),
        ("f32", "depth'\nfocal = 9\nname = 'it", "baseline = inf", "above 0"),
        ("gray8", "depth", "", "`disparity`"),
        ("f32", "colormap", "range = [1, 1]", "differ"),
        ("f32", "colormap", "range = [1, inf]", "finite"),
    ];
    for (format, op, key, cure) in cases {
        let stage =
            format!("[[source]]\nuri = 'pattern:'\nformat = '{format}'\nsize = [16, 9]\n[[stage]]\nop = '{op}'\n{key}");
        let error = Folder::new().run_text(&format!("{stage}\n[[sink]]\nuri = 'out.raw'")).err().expect(op);
        assert!(key.is_empty() || error.location().unwrap().line() == stage.lines().count(), "{error}");
        assert_says(error.help().unwrap(), &[cure]);
    }
}

#[test]
fn a_pair_of_two_sizes_or_of_mosaics_is_refused() {
    let run = |sources, stages: &[&str]| Folder::new().run_text(&pair(sources, stages));
    let (small, large) = ("uri = 'pattern:', size = [64, 48]", "uri = 'pattern:', size = [64, 50]");
    assert_refused(run([small, large], &[MATCH]), &["sizes differ", "64x48", "64x50"]);
    assert_refused(run(["uri = 'pattern:', format = 'bayer-rggb8'"; 2], &[MATCH]), &["demosaic"]);
    assert_refused(run([small; 2], &[&format!("{MATCH}, confidence = true"), "op = 'depth'"]), &["`split`"]);
}

#[test]
fn a_blank_picture_on_either_side_leaves_all_unknown() {
    let (width, pixels) = (70, 70 * 80);
    let (black, gray, textured) = (vec![0; pixels], vec![130; pixels], noise(pixels));
    for pictures in [[&black, &black], [&gray, &gray], [&gray, &textured], [&textured, &gray]] {
        let found = matched(pictures.map(Vec::as_slice), width, ", confidence = true, min_confidence = 0");
        let (disparities, confidences) = found.split_at(pixels);
        assert!(disparities.iter().all(|value| value.is_nan()) && confidences.iter().all(|&value| value == 0.0));
    }
}

#[test]
fn a_shift_is_found_at_any_size() {
    for (width, height) in [(1, 1), (2, 70), (31, 1), (33, 65), (97, 130), (16384, 2)] {
        let scene = noise(width * height + 5);
        let found = matched([&scene[..width * height], &scene[5..]], width, "");
        let mut inside = found.chunks(width).flat_map(|row| row.iter().take(width.saturating_sub(4)).skip(12));
        assert!(found.len() == width * height && inside.all(|value| (value - 5.0).abs() < 0.5), "{width}x{height}");
    }
}

#[test]
fn the_focal_length_and_baseline_follow_the_pictures() {
    let matching = "op = 'disparity', inputs = ['l', 'r'], range = 16";
    let stated = rectified(["1.yaml", "2.yaml"], "", &[matching, "op = 'depth'"]).unwrap();
    assert_eq!(parallax(&stated), Parallax { focal: 40.0, baseline: Some(0.25), offset: 2.0 });
    assert_eq!(cpu_plan(&stated).warnings(), [""; 0]);

    let both = |keys: &str| ["l", "r"].map(|side| format!("{keys}, name = '{side}2', input = '{side}'"));
    let moved = |file: &str, keys: &str, inputs: &str| {
        let ([l, r], matching) = (both(keys), format!("op = 'disparity', range = 16, inputs = {inputs}"));
        let graph = rectified([&format!("{file}#cam0"), &format!("{file}#cam1")], "", &[&l, &r, &matching]);
        parallax(&graph.unwrap())
    };
    let expected = Parallax { focal: 50.0, baseline: Some(0.25), offset: 0.0 };
    assert_eq!(
        moved("rig.yaml", "op = 'resize', size = [32, 24]", "['l2', 'r2']"),
        Parallax { focal: 25.0, ..expected }
    );
    assert_eq!(moved("rig.yaml", "op = 'rotate', degrees = 180", "['r2', 'l2']"), expected);
    assert_eq!(moved("stacked.yaml", "op = 'rotate', degrees = 90", "['l2', 'r2']"), expected);
}

#[test]
fn sources_that_carry_a_rectification_need_only_undistort() {
    let [a, b] = [1, 2].map(|file| format!("uri = 'pattern:', size = [64, 48], calibration = '{file}.yaml'"));
    let graph = |stages: &[&str]| calibrations().parse(&pair([&a, &b], stages)).unwrap().graph().unwrap();
    let undistorted = graph(&[
        "op = 'undistort', name = 'l', input = 'a'",
        "op = 'undistort', name = 'r', input = 'b'",
        "op = 'disparity', inputs = ['l', 'r'], range = 16",
    ]);
    assert_eq!(parallax(&undistorted), Parallax { focal: 40.0, baseline: Some(0.25), offset: 2.0 });
    assert_says(&cpu_plan(&graph(&[MATCH])).warnings()[0], &["not rectified", "`stereo-rectify`"]);
}

#[test]
fn calibrations_that_are_no_pair_are_refused() {
    let (forwards, backwards) = ("['l', 'r']", "['r', 'l']");
    let cases = [
        (["2.yaml", "1.yaml"], "", forwards, "calibrations are swapped"),
        (["1.yaml", "2.yaml"], "", backwards, "inputs are swapped"),
        (["1.yaml", "2.yaml"], ", alpha = 0", forwards, "their own rectification"),
        (["1.yaml", "absent.yaml"], "", forwards, "absent.yaml"),
        (["alone.yaml", "alone.yaml"], "", forwards, "do not say where"),
        (["rig.yaml#cam0", "rig.yaml#cam0"], "", forwards, "no baseline"),
        (["rig.yaml#cam0", "rig.yaml#cam1"], ", alpha = -1", forwards, "use 0 to 1"),
        (["stacked.yaml#cam0", "stacked.yaml#cam1"], "", forwards, "one above the other"),
        (["apart.yaml#cam0", "apart.yaml#cam1"], "", forwards, "face apart"),
        (["scaled.yaml#cam0", "scaled.yaml#cam1"], "", forwards, "no rotation"),
    ];
    for (files, keys, inputs, cause) in cases {
        assert_refused(
            rectified(files, keys, &[&format!("op = 'disparity', range = 16, inputs = {inputs}")]),
            &[cause],
        );
    }
}
