//! Live keys give the bytes of a fresh run with their values.

use fastrand::Rng;
use planeflow::{Graph, Plan, Session, Stamp};

use crate::{TIMEOUT, Target, assert_same_bytes, bytes_of, chain, random};

super::cases![each_frame_has_the_bytes_of_a_fresh_run_with_its_generations_values];

/// A source's format; stages, in which `%` stands for live keys; and the values that those take in turn.
type Case = (&'static str, &'static [&'static str], &'static [&'static str]);

const LIVE: &[Case] = &[
    (
        "gray8",
        &["op = 'gradient'", "op = 'threshold', %"],
        &["above = 40", "above = -1", "above = 254.5", "above = 1e30"],
    ),
    ("f32", &["op = 'threshold', %"], &["above = 0.5", "above = -inf", "above = 1e-3"]),
    (
        "rgb8",
        &["op = 'letterbox', size = [64, 64], fill = 114", "op = 'threshold', %"],
        &["above = 100", "above = 200"],
    ),
    (
        "bayer-rggb10",
        &["op = 'levels', %", "op = 'demosaic'", "op = 'resize', size = [12, 8]"],
        &["gains = 1", "black = 64, gains = [1.9, 1, 1.6]", "white = 900, gains = [0, 70000, 0.5]"],
    ),
    ("rgb8", &["op = 'levels', %", "op = 'resize', size = [12, 8]"], &["black = 0", "black = 9, gains = [2, 1, 3]"]),
    (
        "rgb16",
        &["op = 'color-matrix', %"],
        &[
            "matrix = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]",
            "matrix = [[1.7, -0.5, -0.2], [-0.3, 1.6, -0.3], [16, -16, 2]]",
        ],
    ),
    (
        "nv12",
        &["op = 'convert', format = 'rgb8'", "op = 'color-matrix', %", "op = 'gaussian', size = 3"],
        &["matrix = [[0, 0, 1], [0, 1, 0], [1, 0, 0]]", "matrix = [[0.3, 0.6, 0.1], [-9, 9, 0.5], [0, 0, 0]]"],
    ),
    ("rgb16", &["op = 'gamma', %"], &["curve = 'srgb'", "curve = 'linear'", "curve = 'bt709'"]),
    (
        "rgb8",
        &["op = 'in-range', %"],
        &["low = 0, high = 255", "low = [9, 9, 99.5], high = [200, 200, 999]", "low = -9, high = -1"],
    ),
    ("f32", &["op = 'in-range', %"], &["low = 0, high = 0", "low = -1e9, high = 0.25"]),
    (
        "gray8",
        &["op = 'flip', direction = 'horizontal'", "op = 'blend', inputs = ['source', 'flip'], %"],
        &["weights = [1, 0]", "weights = [-2, 3], offset = 7"],
    ),
    (
        "gray16",
        &["op = 'flip', direction = 'horizontal'", "op = 'blend', inputs = ['source', 'flip'], %"],
        &["weights = [1, 1]", "weights = [0.3, 0.7], offset = -9"],
    ),
    (
        "rgb8",
        &["op = 'letterbox', size = [32, 32]", "op = 'tensor', dtype = 'f16', %"],
        &["mean = 0", "mean = [0.4, 0.5, 0.6], std = 0.2"],
    ),
    ("gray8", &["op = 'canny', %"], &["low = 50, high = 150", "low = 0, high = 0", "low = 400, high = 9999"]),
    ("gray8", &["op = 'adaptive-threshold', size = 5, %"], &["offset = 0", "offset = -255", "offset = 7.5"]),
    // With a speed of 1 and one picture, the state is the same as a fresh run's from a change's second frame on.
    ("rgb8", &["op = 'exposure', speed = 1, %"], &["target = 0.2", "target = 0.9, max_gain = 1.5"]),
    ("bayer-rggb8", &["op = 'white-balance', speed = 1, %"], &["max_gain = 1", "max_gain = 8"]),
];

fn graph(format: &str, stages: &[&str], keys: &str) -> Graph {
    let stages: Vec<String> = stages.iter().map(|stage| stage.replace('%', keys)).collect();
    chain(&format!("format = '{format}', size = [48, 30]"), &stages.iter().map(String::as_str).collect::<Vec<_>>())
}

/// For each case, and each of its values: the graph with live keys, and the same with constants.
pub fn versions() -> impl Iterator<Item = Vec<[Graph; 2]>> {
    let both = |format, stages, keys| {
        [format!("live = true, {keys}"), String::from(keys)].map(|keys| graph(format, stages, &keys))
    };
    LIVE.iter().map(move |&(format, stages, values)| values.iter().map(|&keys| both(format, stages, keys)).collect())
}

fn each_frame_has_the_bytes_of_a_fresh_run_with_its_generations_values(target: Target) {
    for (versions, case) in versions().zip(LIVE) {
        let first = &versions[0][0];
        let [source, sink] = ["source", "sink"].map(|name| first.find(name).unwrap());
        let plan = Plan::new(first, &target.plan_options()).unwrap();
        let session = Session::start(&plan, &target.cpu_options(2)).unwrap();
        let input = random::frame(&mut Rng::with_seed(1), plan.buffers()[plan.sources()[0].buffer].layout.clone());
        let push = || session.push(source, &input, Stamp::default(), TIMEOUT).unwrap();
        let pull = || session.pull(sink, TIMEOUT).unwrap().unwrap();
        for (generation, [_, constant]) in (0..).zip(&versions) {
            push();
            pull();
            push();
            // That frame has started, and keeps its values.
            if let Some([live, _]) = versions.get(generation as usize + 1) {
                session.update(&plan.revised(live).unwrap()).unwrap();
            }
            let frame = pull();
            assert_eq!((frame.generation(), frame.source()), (generation, source));
            let mut fresh = constant.reference();
            let expected = [(); 2].map(|()| fresh.evaluate(std::slice::from_ref(&input)).unwrap().remove(0));
            assert_same_bytes(
                &bytes_of(frame.surface()),
                &bytes_of(&expected[1]),
                format_args!("{case:?}: {generation}"),
            );
        }
    }
}
