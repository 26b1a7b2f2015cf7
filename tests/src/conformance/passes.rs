//! Routines, and state from frame to frame.

use crate::{TIMEOUT, Target, packed, samples_of, surface_of};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine};
use planeflow::surface::Format;
use planeflow::{EngineKind, FrameSpec, Graph, Plan, PlanError, Policy, Queue, Session, Size, Stamp};
use planeflow_pipelines::ops::{Previous, TemporalDenoise, Threshold};

super::cases![
    a_routine_runs_where_it_has_code,
    a_panic_fails_its_frame_and_state_starts_afresh,
    state_outlives_a_reused_input_and_held_results,
    state_sees_the_frames_that_a_slow_sink_drops,
];

const SIZE: Size = Size::new(40, 6);

struct Own(fn() -> Routine);

impl Operation for Own {
    fn name(&self) -> &'static str {
        "own"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        lowering.routine(self.0(), &[&inputs[0]], inputs[0].spec.clone())
    }
}

/// Turns the picture upside down, and panics at a 13.
fn in_rust() -> Routine {
    Routine::new("own").on_cpu(|tile| {
        for y in tile.rows() {
            let from = tile.input(0).row::<u8>(0, SIZE.height as usize - 1 - y);
            assert_ne!(from[0], 13, "this panic is expected");
            tile.row_mut(0, y).copy_from_slice(from);
        }
    })
}

fn in_cuda() -> Routine {
    let source = "extern \"C\" __global__ void flip(const Surfaces s) {
        s.output().row<u8>(blockIdx.y)[threadIdx.x] = s.input(0).row<u8>(s.input(0).rows - 1 - blockIdx.y)[threadIdx.x];
    }";
    // SAFETY: there is a thread for each byte of the output.
    unsafe { Routine::new("own").on_gpu(source, [Launch::new("flip", [1, SIZE.height], SIZE.width)]) }
}

fn graph_of(operations: &[&dyn Operation]) -> Graph {
    let mut graph = Graph::new();
    let source = graph.source("in", FrameSpec::new(Format::Gray8, SIZE), packed(Format::Gray8, 40, 6)).unwrap();
    let add = |last, (index, operation): (usize, &&dyn Operation)| graph.stage(&index.to_string(), *operation, &[last]);
    let last = operations.iter().enumerate().try_fold(source, add).unwrap();
    graph.sink("out", last).unwrap();
    graph
}

fn push(session: &Session, graph: &Graph, value: u8) {
    let frame = surface_of(packed(Format::Gray8, 40, 6), &[value; 240]);
    session.push(graph.find("in").unwrap(), &frame, Stamp::default(), TIMEOUT).unwrap();
}

fn a_routine_runs_where_it_has_code(target: Target) {
    let input = surface_of(packed(Format::Gray8, 40, 6), &(0..240).collect::<Vec<u8>>());
    for (routine, engine) in [(in_rust as fn() -> _, EngineKind::Cpu), (in_cuda, EngineKind::Gpu)] {
        let graph = graph_of(&[&Threshold::new(79.0), &Own(routine)]);
        let plan = match Plan::new(&graph, &target.plan_options()) {
            Err(PlanError::Engine { node, .. }) if engine == EngineKind::Gpu && target.kind() != engine => {
                assert_eq!(node, graph.find("1"));
                continue;
            }
            plan => plan.unwrap(),
        };
        let lanes: Vec<_> =
            plan.steps().iter().filter(|step| !step.is_copy()).map(|step| step.lane.to_string()).collect();
        assert_eq!(lanes, [target.kind(), engine].map(|engine| engine.to_string()));
        assert_eq!(plan.warnings().len(), usize::from(target.kind() != engine));
        assert_eq!(target.run(&graph, &input), [[255; 80], [255; 80], [0; 80]].concat());
    }
}

fn a_panic_fails_its_frame_and_state_starts_afresh(target: Target) {
    let graph = graph_of(&[&Own(in_rust), &Previous::default()]);
    let session = target.start(&graph);
    let results = [1, 2, 13, 4, 5].map(|value| {
        push(&session, &graph, value);
        let frame = session.pull(graph.find("out").unwrap(), TIMEOUT).unwrap().unwrap();
        frame.fence().wait(TIMEOUT).map(|()| samples_of(frame.surface())[0]).map_err(|error| error.to_string())
    });
    assert_eq!([&results[..2], &results[3..]].concat(), [1, 1, 4, 4].map(Ok));
    assert!(results[2].as_ref().is_err_and(|error| error.contains("routine \"own\" panicked")), "{results:?}");
}

fn state_outlives_a_reused_input_and_held_results(target: Target) {
    let mut denoise = TemporalDenoise::default();
    (denoise.strength, denoise.motion) = (0.5, 1.0);
    /// From this frame, the one before, and the result before.
    type Next = fn(u8, u8, u8) -> u8;
    let cases: [(&dyn Operation, Next); 2] =
        [(&Previous::default(), |_, before, _| before), (&denoise, |now, _, result| now - (now - result) / 2)];
    for (operation, next) in cases {
        let graph = graph_of(&[operation]);
        let (session, source, sink) = (target.start(&graph), graph.find("in").unwrap(), graph.find("out").unwrap());
        let (mut held, mut expected) = (std::collections::VecDeque::new(), 0);
        for value in (0..200).step_by(8) {
            let surface = session.acquire(source, TIMEOUT).unwrap();
            surface.write(TIMEOUT).unwrap().fill(value);
            session.push(source, &surface, Stamp::default(), TIMEOUT).unwrap();
            expected = next(value, value.saturating_sub(8), expected);
            held.push_back((session.pull(sink, TIMEOUT).unwrap().unwrap(), expected));
            if let Some((frame, expected)) = (held.len() == 3).then(|| held.pop_front()).flatten() {
                assert_eq!(samples_of(frame.surface()), [expected; 240], "{}", operation.name());
            }
        }
    }
}

fn state_sees_the_frames_that_a_slow_sink_drops(target: Target) {
    let mut graph = graph_of(&[&Previous::default()]);
    let (late, all) = (graph.find("out").unwrap(), graph.sink("all", graph.find("in").unwrap()).unwrap());
    graph.set_queue(late, Queue::new(Policy::DropNewest));
    // Each frame ends before the next comes, so only the sink is slow and never its branch.
    let session = target.start_profiled(&graph, planeflow::profile::Profiling::Synchronous);
    let mut found = Vec::new();
    for value in 0..40 {
        push(&session, &graph, value);
        samples_of(session.pull(all, TIMEOUT).unwrap().unwrap().surface());
        if value % 10 == 9 {
            let waiting = std::iter::from_fn(|| session.pull(late, std::time::Duration::ZERO).ok().flatten());
            found.push(waiting.map(|frame| samples_of(frame.surface())[0]).collect::<Vec<_>>()[0]);
        }
    }
    assert_eq!(found, [0, 9, 19, 29]);
}
