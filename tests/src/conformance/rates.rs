//! Stages that run on some frames only, and those that join them.

use fastrand::Rng;
use planeflow::primitive::{Absent, Border, Operation};
use planeflow::surface::{Format, Surface};
use planeflow::{FrameSpec, Graph, NodeId, Plan, Session, Size, StageOptions, Stamp};
use planeflow_pipelines::ops::{AbsDiff, Gaussian, Previous, TemporalDenoise, Threshold};

use crate::{TIMEOUT, Target, assert_same_bytes, chain, packed, samples_of, surface_of};

super::cases![
    every_counts_from_the_first_frame,
    a_gate_lets_through_the_frames_that_have_something,
    a_join_holds_takes_zeros_or_skips,
    a_list_opens_a_gate_only_with_an_item,
    random_rates_gates_and_state_give_the_plain_answer,
];

const GREY: &str = "format = 'gray8', size = [37, 9]";

/// Black, but for `level` in its last pixel.
fn dot(level: u8) -> Surface {
    surface_of(packed(Format::Gray8, 37, 9), &[&[0; 37 * 9 - 1][..], &[level]].concat())
}

/// For each sink, the sequence numbers and the samples of all its frames. Each sink has a thread of its own.
fn results(session: &Session, graph: &Graph, frames: &[Surface]) -> Vec<Vec<(u64, Vec<u8>)>> {
    let drain = |sink| {
        let frames = std::iter::from_fn(|| session.pull(sink, TIMEOUT).unwrap());
        frames.map(|frame| (frame.stamp().sequence, samples_of(frame.surface()))).collect()
    };
    std::thread::scope(|scope| {
        let drains: Vec<_> = graph.sinks().map(|sink| scope.spawn(move || drain(sink))).collect();
        let source = graph.sources().next().unwrap();
        for (sequence, frame) in (0..).zip(frames) {
            session.push(source, frame, Stamp::new(sequence, TIMEOUT), TIMEOUT).unwrap();
        }
        session.close(source).unwrap();
        drains.into_iter().map(|drain| drain.join().unwrap()).collect()
    })
}

/// Each frame that comes out of a chain, with its last sample.
fn dots(target: Target, stages: &[&str], levels: &[u8]) -> Vec<(u64, u8)> {
    let graph = chain(GREY, stages);
    let session = target.start(&graph);
    let found = results(&session, &graph, &levels.iter().copied().map(dot).collect::<Vec<_>>()).remove(0);
    let counts = session.counts();
    assert_eq!((counts.pulled[0] + counts.skipped[0], counts.drops.len()), (levels.len() as u64, 0));
    found.into_iter().map(|(sequence, samples)| (sequence, samples[samples.len() - 1])).collect()
}

fn every_counts_from_the_first_frame(target: Target) {
    let levels = [10, 11, 12, 13, 14, 15, 16, 17];
    assert_eq!(dots(target, &["op = 'gamma', curve = 'linear', every = 3"], &levels), [(0, 10), (3, 13), (6, 16)]);
    // State before it sees every frame, and state after it only its own.
    assert_eq!(dots(target, &["op = 'previous'", "op = 'previous', every = 3"], &levels), [(0, 10), (3, 10), (6, 12)]);
}

fn a_gate_lets_through_the_frames_that_have_something(target: Target) {
    let stages =
        ["op = 'threshold', above = 100", "op = 'gamma', curve = 'linear', input = 'source', when = 'threshold'"];
    assert_eq!(dots(target, &stages, &[0, 200, 100, 0, 101, 255, 3]), [(1, 200), (4, 101), (5, 255)]);
}

fn a_join_holds_takes_zeros_or_skips(target: Target) {
    let joined = |absent: &str| {
        let join = format!("op = 'absdiff', inputs = ['source', 'gamma'], absent = '{absent}'");
        dots(target, &["op = 'gamma', curve = 'linear', every = 2", &join], &[10, 13, 20, 27])
    };
    assert_eq!(joined("hold"), [(0, 0), (1, 3), (2, 0), (3, 7)]);
    assert_eq!(joined("empty"), [(0, 0), (1, 13), (2, 0), (3, 27)]);
    assert_eq!(joined("skip"), [(0, 0), (2, 0)]);
}

fn a_list_opens_a_gate_only_with_an_item(target: Target) {
    let stages = [
        "op = 'pad', left = 30, top = 30, right = 30, bottom = 30",
        "op = 'corners'",
        "op = 'gamma', curve = 'linear', input = 'source', when = 'corners'",
    ];
    assert_eq!(dots(target, &stages, &[0, 255, 0, 0, 250]), [(1, 255), (4, 250)]);
}

/// Adds a stage of `name` that reads one or two of `nodes`, with any rate. Returns it, and what it reads.
pub fn random_stage(random: &mut Rng, graph: &mut Graph, name: &str, nodes: &[NodeId]) -> (NodeId, Vec<NodeId>) {
    let mut pick = || nodes[if random.bool() { nodes.len() - 1 } else { random.usize(..nodes.len()) }];
    let [first, second, gate] = [pick(), pick(), pick()];
    let (operation, mut read): (Box<dyn Operation>, _) = match random.u8(..8) {
        0..=2 => (Box::new(AbsDiff::default()), vec![first, second]),
        3 => (Box::new(Gaussian::new(3, Border::Replicate)), vec![first]),
        4 => (Box::new(Previous::default()), vec![first]),
        5 => (Box::new(TemporalDenoise::default()), vec![first]),
        _ => (Box::new(Threshold::new(random.u8(..100).into())), vec![first]),
    };
    let mut options = StageOptions::default();
    options.every = (random.u8(..4) == 0).then(|| random.u64(2..=5));
    options.when = (random.u8(..4) == 0).then_some(gate);
    options.absent =
        random.choice([Absent::Hold, Absent::Empty, Absent::Skip]).filter(|_| read.len() > 1 || random.u8(..4) == 0);
    let stage = graph.stage_with(name, &*operation, &read, options).unwrap();
    read.extend(options.when);
    (stage, read)
}

fn random_rates_gates_and_state_give_the_plain_answer(target: Target) {
    let layout = packed(Format::Gray8, 37, 9);
    for seed in 0..std::env::var("PLANEFLOW_SEEDS").map_or(60, |seeds| seeds.parse().unwrap()) {
        let random = &mut Rng::with_seed(seed);
        let mut graph = Graph::new();
        let mut nodes =
            vec![graph.source("source", FrameSpec::new(Format::Gray8, Size::new(37, 9)), layout.clone()).unwrap()];
        let mut unread = Vec::new();
        for number in 0..random.usize(2..=7) {
            let (stage, read) = random_stage(random, &mut graph, &format!("stage-{number}"), &nodes);
            if random.u8(..4) == 0 {
                graph.place(stage, planeflow::EngineKind::Cpu);
            }
            unread.retain(|node| !read.contains(node) || random.u8(..4) == 0);
            unread.push(stage);
            nodes.push(stage);
        }
        for (number, input) in unread.into_iter().enumerate() {
            graph.sink(&format!("sink-{number}"), input).unwrap();
        }
        let frames: Vec<Surface> = (0..24).map(|_| dot(if random.bool() { random.u8(..) } else { 0 })).collect();
        let mut reference = graph.reference();
        let mut expected = vec![Vec::new(); graph.sinks().count()];
        for (sequence, frame) in (0..).zip(&frames) {
            let results = reference.evaluate(std::slice::from_ref(frame)).unwrap();
            for ((sink, result), expected) in graph.sinks().zip(results).zip(&mut expected) {
                expected.extend(reference.has_frame(sink).then(|| (sequence, samples_of(&result))));
            }
        }
        let mut options = target.plan_options();
        options.fuse = random.bool();
        options.frames_in_flight = random.usize(1..=4);
        let session = Session::start(&Plan::new(&graph, &options).unwrap(), &target.cpu_options(1)).unwrap();
        for (found, expected) in results(&session, &graph, &frames).into_iter().zip(expected) {
            let [(found, samples), (expected, plain)]: [(Vec<u64>, Vec<Vec<u8>>); 2] =
                [found, expected].map(|frames| frames.into_iter().unzip());
            assert_eq!(found, expected, "seed {seed}");
            assert_same_bytes(&samples.concat(), &plain.concat(), format_args!("seed {seed}"));
        }
    }
}
