//! Tags, which random frames do not have.

use fastrand::Rng;
use planeflow::surface::Surface;
use planeflow::{Plan, Session, Stamp};
use planeflow_pipelines::List;

use crate::{TIMEOUT, Target, assert_same_bytes, bytes_of, chain};

super::cases![drawn_tags_are_found_alike];

const WIDTH: usize = 421;
const HEIGHT: usize = 250;
/// Each tag is in a square of this side.
const PLOT: usize = 83;
const TAGS: usize = WIDTH / PLOT * (HEIGHT / PLOT);
/// Tag 0 of 36h11, with its border and the white around that.
const ROWS: [&str; 10] = [
    "..........",
    ".########.",
    ".#..#.#.#.",
    ".##...#.#.",
    ".##..####.",
    ".#.#.####.",
    ".##.#..##.",
    ".####.###.",
    ".########.",
    "..........",
];

/// Tags of all sizes, turns and slants, in noise.
fn scene(random: &mut Rng) -> Vec<u8> {
    let mut pixels: Vec<u8> = std::iter::repeat_with(|| random.u8(90..140)).take(WIDTH * HEIGHT).collect();
    for tag in 0..TAGS {
        let (sine, cosine) = (random.f32() * 7.0).sin_cos();
        let [across, down] = [(); 2].map(|()| 0.2 + 0.15 * random.f32());
        for [x, y] in (0..PLOT * PLOT).map(|at| [at % PLOT, at / PLOT]) {
            let [u, v] = [x, y].map(|at| at as f32 - PLOT as f32 / 2.0);
            let cells = [(u * cosine + v * sine) * across, (v * cosine - u * sine) * down]
                .map(|it| it / (1.0 + u / 300.0) + 5.0);
            if cells.iter().all(|cell| (0.0..10.0).contains(cell)) {
                let level = if ROWS[cells[1] as usize].as_bytes()[cells[0] as usize] == b'#' { 20 } else { 200 };
                pixels[(tag / (WIDTH / PLOT) * PLOT + y) * WIDTH + tag % (WIDTH / PLOT) * PLOT + x] =
                    level + random.u8(..30);
            }
        }
    }
    pixels
}

fn drawn_tags_are_found_alike(target: Target) {
    let lens = "calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'";
    let source = format!("format = 'gray8', size = [{WIDTH}, {HEIGHT}], {lens}");
    let cases: [(&[&str], usize); 2] = [
        (&["op = 'apriltags', tag_size = 0.2"], TAGS),
        (&["op = 'gaussian', size = 3", "op = 'apriltags', capacity = 4, min_contrast = 3"], 4),
    ];
    for (stages, listed) in cases {
        let graph = chain(&source, stages);
        let plan = Plan::new(&graph, &target.plan_options()).unwrap();
        let session = Session::start(&plan, &target.cpu_options(3)).unwrap();
        let mut reference = graph.reference();
        for seed in 0..3 {
            let layout = plan.buffers()[plan.sources()[0].buffer].layout.clone();
            let input = Surface::wrap(scene(&mut Rng::with_seed(seed)), layout).unwrap();
            session.push(graph.sources().next().unwrap(), &input, Stamp::default(), TIMEOUT).unwrap();
            let frame = session.pull(graph.sinks().next().unwrap(), TIMEOUT).unwrap().unwrap();
            let found = bytes_of(frame.surface());
            assert_same_bytes(&found, &bytes_of(&reference.evaluate(&[input]).unwrap()[0]), format_args!("{stages:?}"));
            let list = frame.spec().content_as::<List>().unwrap();
            let cells: Vec<f32> = bytemuck::pod_collect_to_vec(&found);
            assert_eq!(list.items(&cells).filter(|tag| tag.get("id") == Some(0.0)).count(), listed);
            assert_eq!(list.overflow(&cells), TAGS - listed);
        }
    }
}
