use super::*;
use crate::hal::Label;
use crate::profile::Profiling;
use crate::record::{ProgramRecord, Ticket};
use crate::surface::{Format, Layout};
use crate::{Counts, DropCause, EngineKind, FrameSpec, Graph, PlanOptions, Size, SourceCounts};

/// Of a source, one copy and a sink.
fn profiler() -> Profiler {
    let (mut graph, size) = (Graph::new(), Size::new(2, 2));
    let source = graph.source("in", FrameSpec::new(Format::Gray8, size), Layout::packed(Format::Gray8, size).unwrap());
    graph.sink("out", source.unwrap()).unwrap();
    Profiler::new(&Plan::new(&graph, &PlanOptions { engine: Some(EngineKind::Cpu), ..Default::default() }).unwrap())
}

fn counts() -> Counts {
    let sources = vec![SourceCounts { captured: 8, ..Default::default() }];
    let drops = vec![(Place::Source(0), DropCause::Unmatched, 4)];
    Counts { sources, drops, skipped: vec![0], ..Default::default() }
}

/// A frame from `time`: filled for 10, queued for 20, waiting 30 for its step, and `execution` between 1 and 2.
fn frame(profiler: &Profiler, time: u64, execution: u64, has_failed: bool) -> (u64, BatchRecord) {
    let capture = Capture { lent: Some(time), pushed: time + 10, age: 0, sequence: time };
    profiler.captured(0, capture);
    let frame =
        profiler.start(time + 30, [(0, capture)].into_iter(), [Place::Step(0), Place::Sink(0)].into_iter(), 1, false);
    let span = [time + 60, time + 63 + execution];
    let program =
        ProgramRecord { label: Label::copy().clone(), span, setup: 1, execution, teardown: 2, modelled: None };
    let ticket = Ticket { submitted: time + 30, frame, first_step: 0 };
    (frame, BatchRecord { ticket, started: time + 30, ended: span[1], has_failed, programs: vec![program] })
}

#[test]
fn known_durations_come_out_exactly_in_whatever_order_they_are_heard() {
    let profiler = profiler();
    // The first frame is pulled before it is computed, and the second 40 after.
    let (number, batch) = frame(&profiler, 1000, 100, false);
    profiler.release(number, 0, Heard::Released, Some([1035, 1213]));
    profiler.observe(&batch);
    let (number, batch) = frame(&profiler, 2000, 120, false);
    profiler.observe(&batch);
    profiler.release(number, 0, Heard::Released, Some([2223, 2293]));

    let profile = profiler.profile(Profiling::Overlapped, &counts());
    let (source, step, sink, stream) = (&profile.sources[0], &profile.steps[0], &profile.sinks[0], &profile.streams[0]);
    let before =
        [&source.fill, &source.wait, &step.wait, &step.phases.setup, &step.phases.execution, &step.phases.teardown];
    assert_eq!(
        before.map(|times| [times.min_ns, times.max_ns]),
        [[10, 10], [20, 20], [30, 30], [1, 1], [100, 120], [2, 2]]
    );
    let after = [&sink.wait, &sink.latency, &sink.hold, &sink.interval, &stream.batches.overhead];
    assert_eq!(
        after.map(|times| [times.min_ns, times.max_ns]),
        [[0, 40], [153, 213], [50, 70], [1060, 1060], [33, 33]]
    );
    assert_eq!((profile.elapsed_ns, stream.busy_ns), (1293, 226));
}

#[test]
fn every_frame_is_counted_once() {
    let profiler = profiler();
    for has_failed in [false, true, true] {
        let (number, batch) = frame(&profiler, 0, 5, has_failed);
        profiler.observe(&batch);
        profiler.release(number, 0, Heard::Released, Some([100, 100]));
    }
    frame(&profiler, 0, 5, false);

    let profile = profiler.profile(Profiling::Overlapped, &counts());
    let sink = &profile.sinks[0];
    assert_eq!(
        [profile.sources[0].captured, sink.delivered, sink.failed, sink.dropped, sink.in_flight],
        [8, 1, 2, 4, 1]
    );
    assert_eq!((sink.latency.count, profile.steps[0].phases.execution.count), (1, 1));
}

#[test]
fn the_timeline_keeps_the_ends_of_a_long_run_and_its_slowest_frames() {
    let profiler = profiler();
    for index in 0..5000 {
        let (number, batch) =
            frame(&profiler, index * 1000, if index % 400 == 399 { 500 + index / 400 } else { 5 }, false);
        profiler.observe(&batch);
        profiler.release(number, 0, Heard::Released, Some([0, 0]));
    }
    let numbers: Vec<u64> =
        profiler.profile(Profiling::Overlapped, &counts()).timeline.iter().map(|frame| frame.number).collect();
    assert_eq!(numbers, (1..=100).chain((1200..=4800).step_by(400)).chain(4901..=5000).collect::<Vec<_>>());
}
