//! Queues that drop, branches, stamps, batches, and parameters that change.

use std::time::Duration;

use crate::{TIMEOUT, Target, bytes_of, chain, packed, surface_of};
use planeflow::plan::Place;
use planeflow::profile::Profiling;
use planeflow::surface::{Format, Surface};
use planeflow::{
    DropCause, Frame, FrameSpec, Graph, NodeId, Plan, Policy, Queue, Session, SessionError, Size, Stamp, Stamping,
};
use planeflow_pipelines::ops::{Convert, Threshold};

super::cases![
    a_sink_that_is_never_read_holds_nothing_back,
    a_source_that_keeps_the_latest_never_waits,
    wrong_stamps_are_counted_and_reach_the_sink_unchanged,
    a_batch_goes_without_a_late_camera,
    parameters_change_from_one_frame_to_the_next,
];

fn gray(value: u8) -> Surface {
    surface_of(packed(Format::Gray8, 64, 8), &[value; 512])
}

fn source(graph: &mut Graph, name: &str) -> NodeId {
    graph.source(name, FrameSpec::new(Format::Gray8, Size::new(64, 8)), packed(Format::Gray8, 64, 8)).unwrap()
}

fn push(session: &Session, source: NodeId, value: u8) {
    let surface = session.acquire(source, TIMEOUT).unwrap();
    surface.write(TIMEOUT).unwrap().fill(value);
    session.push(source, &surface, Stamp::new(value.into(), Duration::ZERO), TIMEOUT).unwrap();
}

/// A frame's sequence number, after holding that every byte is that.
fn value(frame: Frame) -> u8 {
    assert!(bytes_of(frame.surface()).iter().all(|&byte| u64::from(byte) == frame.stamp().sequence));
    frame.stamp().sequence as u8
}

fn rest(session: &Session, sink: NodeId) -> Vec<u8> {
    std::iter::from_fn(|| session.pull(sink, TIMEOUT).unwrap()).map(value).collect()
}

fn a_sink_that_is_never_read_holds_nothing_back(target: Target) {
    for policy in [Policy::KeepLatest, Policy::DropNewest] {
        let mut graph = Graph::new();
        let camera = source(&mut graph, "camera");
        let shared = graph.stage("shared", &Convert::new(Format::Gray16), &[camera]).unwrap();
        let [own, other] =
            ["own", "other"].map(|name| graph.stage(name, &Convert::new(Format::Gray8), &[shared]).unwrap());
        let [tracker, preview, tap] = [("tracker", other), ("preview", own), ("tap", shared)]
            .map(|(name, input)| graph.sink(name, input).unwrap());
        [preview, tap].into_iter().for_each(|sink| graph.set_queue(sink, Queue::new(policy)));
        let plan = Plan::new(&graph, &target.plan_options()).unwrap();
        let branch = |stage| plan.steps().iter().find(|step| step.title() == stage).unwrap().branch;
        assert_eq!(["shared", "other", "own"].map(branch), [None, None, Some(1)]);

        let session = target.start_profiled(&graph, Profiling::Overlapped);
        for number in 0..100 {
            push(&session, camera, number);
            assert_eq!(value(session.pull(tracker, TIMEOUT).unwrap().unwrap()), number);
            // The branches' work ends before the next frame, so that only their queues drop.
            session.profile(TIMEOUT).unwrap();
        }
        session.close(camera).unwrap();
        let kept = if policy == Policy::KeepLatest { vec![98, 99] } else { vec![0, 1, 2] };
        assert_eq!([rest(&session, preview), rest(&session, tap)], [kept.clone(), kept.clone()]);
        let (profile, kept) = (session.profile(TIMEOUT).unwrap(), kept.len() as u64);
        let ends: Vec<_> = profile.sinks.iter().map(|sink| [sink.delivered, sink.dropped, sink.in_flight]).collect();
        assert_eq!(ends, [[100, 0, 0], [kept, 100 - kept, 0], [kept, 100 - kept, 0]]);
    }
}

fn a_source_that_keeps_the_latest_never_waits(target: Target) {
    let mut graph = chain("format = 'gray8', size = [64, 8]", &["op = 'convert', format = 'gray16'"]);
    let (camera, sink) = (graph.find("source").unwrap(), graph.find("sink").unwrap());
    graph.set_queue(camera, Queue::new(Policy::KeepLatest));
    let session = target.start(&graph);
    (0..=200).for_each(|number| push(&session, camera, number));
    session.close(camera).unwrap();
    let frames = rest(&session, sink);
    assert!(frames.is_sorted() && frames.last() == Some(&200) && frames.len() <= 4, "{frames:?}");
    assert_eq!(session.counts().drops, [(Place::Source(0), DropCause::Replaced, 201 - frames.len() as u64)]);
}

fn wrong_stamps_are_counted_and_reach_the_sink_unchanged(target: Target) {
    let (mut graph, mut stamping) = (Graph::new(), Stamping::default());
    let camera = source(&mut graph, "camera");
    let sink = graph.sink("sink", camera).unwrap();
    stamping.is_monotonic = true;
    graph.set_stamping(camera, stamping);
    let (session, start, off) =
        (target.start_profiled(&graph, Profiling::Overlapped), Stamp::monotonic_now(), Duration::from_secs(18));
    let early = start - Duration::from_millis(40);
    for (sequence, timestamp) in [(0, early), (1, early - off / 1000), (2, Duration::ZERO), (6, start + off)] {
        session.push(camera, &gray(0), Stamp::new(sequence, timestamp), TIMEOUT).unwrap();
        assert_eq!(session.pull(sink, TIMEOUT).unwrap().unwrap().stamp(), Stamp::new(sequence, timestamp));
    }
    let (counts, latency) = (session.counts(), session.profile(TIMEOUT).unwrap().sinks.remove(0).latency);
    let bad = counts.sources[0].bad_stamps;
    assert_eq!(([bad.zero, bad.backward, bad.off_clock], counts.sources[0].captured), ([1; 3], 7));
    assert_eq!(counts.drops, [(Place::Source(0), DropCause::Lost, 3)]);
    assert!(
        (40_000_000..=(Stamp::monotonic_now() - early).as_nanos() as u64 + 300_000).contains(&latency.max_ns),
        "{latency:?}"
    );
}

fn a_batch_goes_without_a_late_camera(target: Target) {
    let mut graph = Graph::new();
    let cameras = ["a", "b"].map(|name| source(&mut graph, name));
    let sinks = [("x", 0), ("y", 1)].map(|(name, camera)| graph.sink(name, cameras[camera]).unwrap());
    let session = target.start(&graph);
    let batch = |deadline, timeout| {
        let frames = session.pull_batch(&sinks, deadline, timeout)?;
        Ok(frames.map(|frames| frames.into_iter().map(|frame| frame.map(value)).collect::<Vec<_>>()))
    };
    assert_eq!(batch(TIMEOUT, Duration::ZERO), Err(SessionError::TimedOut(Duration::ZERO)));
    [(0, 1), (1, 11), (1, 12)].into_iter().for_each(|(camera, number)| push(&session, cameras[camera], number));
    assert_eq!(batch(TIMEOUT, TIMEOUT), Ok(Some(vec![Some(1), Some(11)])));
    assert_eq!(batch(Duration::from_millis(1), TIMEOUT), Ok(Some(vec![None, Some(12)])));
    push(&session, cameras[0], 2);
    session.stop();
    assert_eq!([batch(TIMEOUT, TIMEOUT), batch(TIMEOUT, TIMEOUT)], [Ok(Some(vec![Some(2), None])), Ok(None)]);
}

fn parameters_change_from_one_frame_to_the_next(target: Target) {
    let plan = |level: f64| {
        let mut graph = Graph::new();
        let camera = source(&mut graph, "camera");
        let mask = graph.stage("mask", &Threshold::new(level), &[camera]).unwrap();
        let sink = graph.sink("sink", mask).unwrap();
        (Plan::new(&graph, &target.plan_options()).unwrap(), camera, sink)
    };
    let (first, camera, sink) = plan(10.0);
    let session = Session::start(&first, &target.cpu_options(2)).unwrap();
    push(&session, camera, 20);
    session.update(&plan(30.0).0).unwrap();
    push(&session, camera, 21);
    assert_eq!(
        [0; 2].map(|_| bytes_of(session.pull(sink, TIMEOUT).unwrap().unwrap().surface())),
        [[255; 512], [0; 512]]
    );
    let other =
        Plan::new(&chain("format = 'gray8', size = [64, 9]", &["op = 'threshold', above = 1"]), &target.plan_options());
    assert_eq!(session.update(&other.unwrap()), Err(SessionError::OtherPlan));
}
