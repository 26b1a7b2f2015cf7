//! Pushing and pulling frames.

use std::time::Duration;

use crate::{TIMEOUT, Target, bytes_of, chain, packed, surface_of, words};
use planeflow::plan::Place;
use planeflow::surface::{AccessError, Format, Surface};
use planeflow::{Command, DropCause, EngineKind, FrameSpec, Graph, NodeId, Plan, SessionError, Size, Stamp};
use planeflow_pipelines::ops::{AbsDiff, Convert};

super::cases![
    frames_come_out_once_and_in_order_across_threads,
    kept_frames_hold_the_source_back_and_stay_intact,
    sources_that_meet_are_paired_and_others_are_not,
    frames_can_stay_on_the_engine,
    wrong_frames_and_nodes_are_refused,
];

const BRIEFLY: Duration = Duration::from_millis(20);

fn gray(value: u8) -> Surface {
    surface_of(packed(Format::Gray8, 64, 8), &[value; 512])
}

fn source(graph: &mut Graph, name: &str) -> NodeId {
    graph.source(name, FrameSpec::new(Format::Gray8, Size::new(64, 8)), packed(Format::Gray8, 64, 8)).unwrap()
}

/// Widens to 16 bits.
fn widening() -> (Graph, NodeId, NodeId) {
    let graph = chain("format = 'gray8', size = [64, 8]", &["op = 'convert', format = 'gray16'"]);
    let (source, sink) = (graph.find("source").unwrap(), graph.find("sink").unwrap());
    (graph, source, sink)
}

fn widened(value: u8) -> Vec<u8> {
    words([257 * u16::from(value); 512])
}

fn frames_come_out_once_and_in_order_across_threads(target: Target) {
    // The middle stage is on the CPU, so on a GPU every frame crosses the bus four times.
    let mut graph = Graph::new();
    let camera = source(&mut graph, "camera");
    let wide = graph.stage("wide", &Convert::new(Format::Gray16), &[camera]).unwrap();
    let narrow = graph.stage("narrow", &Convert::new(Format::Gray8), &[wide]).unwrap();
    let again = graph.stage("again", &Convert::new(Format::Gray16), &[narrow]).unwrap();
    graph.place(narrow, EngineKind::Cpu);
    let sinks = [graph.sink("first", wide).unwrap(), graph.sink("second", again).unwrap()];
    let session = &target.start(&graph);
    let stamp = |number: u64| Stamp::new(number + 7, Duration::from_millis(number * 33));
    std::thread::scope(|scope| {
        for sink in sinks {
            scope.spawn(move || {
                for number in 0..500 {
                    let frame = session.pull(sink, TIMEOUT).unwrap().unwrap();
                    assert_eq!((frame.stamp(), bytes_of(frame.surface())), (stamp(number), widened(number as u8)));
                }
                assert!(session.pull(sink, TIMEOUT).unwrap().is_none());
            });
        }
        for number in 0..500 {
            let surface = session.acquire(camera, TIMEOUT).unwrap();
            surface.write(TIMEOUT).unwrap().fill(number as u8);
            session.push(camera, &surface, stamp(number), TIMEOUT).unwrap();
        }
        session.close(camera).unwrap();
    });
}

fn kept_frames_hold_the_source_back_and_stay_intact(target: Target) {
    let (graph, source, sink) = widening();
    let session = target.start(&graph);
    let push = |value, timeout| session.push(source, &gray(value), Stamp::default(), timeout);
    let kept: Vec<_> =
        (0..3).map(|value| push(value, TIMEOUT).and_then(|()| session.pull(sink, TIMEOUT)).unwrap().unwrap()).collect();
    (3..6).for_each(|value| push(value, TIMEOUT).unwrap());
    assert_eq!(push(6, BRIEFLY), Err(SessionError::TimedOut(BRIEFLY)));
    assert_eq!(session.pull(sink, BRIEFLY).unwrap_err(), SessionError::TimedOut(BRIEFLY));
    assert_eq!(kept[0].surface().write(TIMEOUT).err(), Some(AccessError::ReadOnly));

    let first = kept[0].clone();
    drop(kept);
    for value in 3..6 {
        assert_eq!(bytes_of(session.pull(sink, TIMEOUT).unwrap().unwrap().surface()), widened(value));
    }
    drop(session);
    assert_eq!(bytes_of(first.surface()), widened(0));
}

fn sources_that_meet_are_paired_and_others_are_not(target: Target) {
    let mut graph = Graph::new();
    let [left, right, alone] = ["left", "right", "alone"].map(|name| source(&mut graph, name));
    let difference = graph.stage("difference", &AbsDiff::default(), &[right, left]).unwrap();
    let [pairs, singles] =
        [("pairs", difference), ("singles", alone)].map(|(name, node)| graph.sink(name, node).unwrap());
    let session = target.start(&graph);
    let push =
        |source, value: u8| session.push(source, &gray(value), Stamp::new(value.into(), Duration::ZERO), TIMEOUT);
    let pull =
        |sink| session.pull(sink, TIMEOUT).unwrap().map(|frame| (frame.stamp().sequence, bytes_of(frame.surface())[0]));

    [(left, 10), (left, 20), (alone, 5)].into_iter().for_each(|(source, value)| push(source, value).unwrap());
    assert_eq!(pull(singles), Some((5, 5)));
    assert!(session.pull(pairs, BRIEFLY).is_err());
    push(right, 13).unwrap();
    session.close(right).unwrap();
    assert_eq!([pull(pairs), pull(pairs)], [Some((13, 3)), None]);
    assert!(session.counts().drops.contains(&(Place::Source(0), DropCause::PartnerEnded, 1)));
    assert_eq!(push(left, 30), Err(SessionError::Closed("left".into())));
}

fn frames_can_stay_on_the_engine(target: Target) {
    let (mut graph, source, sink) = widening();
    [source, sink].into_iter().for_each(|node| graph.keep_on_engine(node));
    assert_eq!(Plan::new(&graph, &target.plan_options()).unwrap().steps().len(), 1);
    let (session, stream) = (target.start(&graph), target.engine().stream().unwrap());
    let own = session.acquire(source, TIMEOUT).unwrap();
    stream.submit([Command::copy(&gray(9), &own).unwrap()]).unwrap();
    // A host surface is copied in by the session.
    for (input, value) in [(own, 9), (gray(4), 4)] {
        session.push(source, &input, Stamp::default(), TIMEOUT).unwrap();
        let frame = session.pull(sink, TIMEOUT).unwrap().unwrap();
        assert_eq!(frame.surface().device_address().is_some(), target.kind() == EngineKind::Gpu);
        frame.fence().wait(TIMEOUT).unwrap();
        let result = Surface::new(frame.surface().layout().clone()).unwrap();
        stream.submit([Command::copy(frame.surface(), &result).unwrap()]).unwrap();
        assert_eq!(bytes_of(&result), widened(value));
    }
}

fn wrong_frames_and_nodes_are_refused(target: Target) {
    let (graph, source, sink) = widening();
    let session = target.start(&graph);
    let error = session
        .push(source, &Surface::new(packed(Format::Nv12, 64, 8)).unwrap(), Stamp::default(), TIMEOUT)
        .unwrap_err();
    assert!(error.to_string().starts_with("source \"source\" takes gray8 64x8, not nv12 64x8"));
    assert_eq!(session.push(sink, &gray(0), Stamp::default(), TIMEOUT), Err(SessionError::NoSuchPort("source")));
    assert_eq!(session.pull(source, TIMEOUT).unwrap_err(), SessionError::NoSuchPort("sink"));
}
