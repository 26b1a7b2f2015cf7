//! Timers, contexts and profiles. Times are held between bounds that hold however slow the machine is.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use crate::{TIMEOUT, Target, chain, packed};
use planeflow::plan::{Lane, Place};
use planeflow::profile::{Profile, Profiling, ProfilingContext, TimeEvaluator};
use planeflow::surface::Format;
use planeflow::{Bench, Command, EngineKind, Failure, FrameSpec, Plan, Session, SessionError, Stamp, Timer, WaitError};
use planeflow_pipelines::ops::Threshold;

super::cases![
    a_timer_stops_without_waiting_and_reads_the_work_between,
    a_timer_gives_no_time_for_failed_work,
    the_evaluator_times_any_closure,
    calls_of_known_length_are_reported,
    programs_are_told_apart_and_executables_joined,
    a_profiling_stream_leaves_the_overlap_alone,
    a_profile_accounts_for_every_frame,
    fused_stages_share_a_context,
    a_bench_times_every_repeat,
];

const NAP: Duration = Duration::from_millis(4);
/// A GPU's events and the host's clock may disagree by this much over a nap.
const SLACK_NS: u64 = 300_000;

/// Sleeps for `time`, and adds what that really took to `slept`.
fn nap(time: Duration, slept: &Arc<AtomicU64>) -> Command {
    let slept = slept.clone();
    Command::call(move || {
        let start = Instant::now();
        std::thread::sleep(time);
        slept.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        Ok(())
    })
}

/// A command that waits for the caller to reach the barrier.
fn held() -> (Arc<Barrier>, Command) {
    let barrier = Arc::new(Barrier::new(2));
    let theirs = barrier.clone();
    (
        barrier,
        Command::call(move || {
            theirs.wait();
            Ok(())
        }),
    )
}

#[track_caller]
fn assert_between(least: u64, found: u64, most: Duration) {
    assert!(
        least <= found + SLACK_NS && found <= most.as_nanos() as u64 + SLACK_NS,
        "{found} is not from {least} to {most:?}"
    );
}

fn a_timer_stops_without_waiting_and_reads_the_work_between(target: Target) {
    let (stream, slept, (barrier, gate)) = (target.engine().stream().unwrap(), Arc::default(), held());
    stream.submit([gate, nap(5 * NAP, &Arc::default())]).unwrap();
    let timer = Timer::start(&stream).unwrap();
    stream.submit([nap(NAP, &slept)]).unwrap();
    let stopped = timer.stop().unwrap();
    assert_eq!(stopped.elapsed(Duration::ZERO), Err(WaitError::TimedOut(Duration::ZERO)));

    let start = Instant::now();
    barrier.wait();
    let elapsed = stopped.elapsed(TIMEOUT).unwrap();
    assert_between(slept.load(Relaxed), elapsed.as_nanos() as u64, start.elapsed() - 5 * NAP);
}

fn a_timer_gives_no_time_for_failed_work(target: Target) {
    let stream = target.engine().stream().unwrap();
    let timer = Timer::start(&stream).unwrap();
    stream.submit([Command::call(|| Err(Failure::new("broken")))]).unwrap();
    assert_eq!(timer.stop().unwrap().elapsed(TIMEOUT), Err(Failure::new("broken").into()));
}

fn the_evaluator_times_any_closure(target: Target) {
    let (stream, mut evaluator, mut prepared) = (target.engine().stream().unwrap(), TimeEvaluator::default(), 0);
    (evaluator.number, evaluator.repeat, evaluator.cache_flush_bytes) = (2, 3, 100_000);
    let prepare = || {
        prepared += 1;
        Ok(())
    };
    let work = || stream.submit([nap(NAP, &Arc::default())]).map(drop).map_err(SessionError::from);
    let laps = evaluator.evaluate_with(&stream, prepare, work).unwrap();
    assert!(
        prepared == 3 && laps.len() == 3 && laps.iter().all(|lap| lap.calls == 2 && lap.elapsed > NAP * 3 / 2),
        "{laps:?}"
    );
}

fn calls_of_known_length_are_reported(target: Target) {
    let (context, slept, start) = (ProfilingContext::new(), Arc::default(), Instant::now());
    let stream = target.engine().profiling_stream(&context, TIMEOUT).unwrap();
    for batch in 1..=3 {
        stream.submit([nap(NAP, &slept), nap(batch * NAP, &slept)]).unwrap();
        assert_eq!(context.batches().total.count, u64::from(batch));
    }
    assert!(stream.submit([Command::call(|| Err(Failure::new("broken")))]).is_err());

    let (batches, calls) = (context.batches(), context.executable("call").unwrap().execution);
    assert_between(slept.load(Relaxed) - 5 * SLACK_NS, calls.total_ns, start.elapsed());
    for (sample, naps) in calls.samples_ns.iter().zip([1, 1, 1, 2, 1, 3]) {
        assert_between((naps * NAP).as_nanos() as u64, *sample, start.elapsed() - (9 - naps) * NAP);
    }
    assert_eq!((calls.count, batches.execution.total_ns), (6, calls.total_ns));
    assert_eq!(batches.execution.total_ns + batches.overhead.total_ns, batches.total.total_ns);
    assert_eq!(context.modelled().batches().total.count, 0);

    context.reset();
    assert_eq!((context.batches().total.count, context.executable("call")), (0, None));
}

fn programs_are_told_apart_and_executables_joined(target: Target) {
    let (engine, context, layout) = (target.engine(), ProfilingContext::new(), packed(Format::Gray8, 64, 64));
    let compile = |above| {
        engine.compile(&Threshold::new(above), &[(&FrameSpec::new(Format::Gray8, layout.size()), &layout)]).unwrap()
    };
    let (kernels, [from, to]) = ([compile(1.0), compile(2.0)], [0; 2].map(|_| target.surface(&engine, &layout)));
    let stream = engine.stream().unwrap().into_profiling(&context).unwrap();
    for kernel in [0, 1, 1] {
        stream
            .submit([Command::launch(&kernels[kernel], &[&from], &to).unwrap(), Command::copy(&to, &from).unwrap()])
            .unwrap();
    }
    stream.synchronize(TIMEOUT).unwrap();

    assert_eq!(context.executables(), ["copy", "threshold"]);
    let [first, second] = kernels.each_ref().map(|kernel| context.program(kernel.id()).unwrap());
    let all = context.executable("threshold").unwrap();
    assert_eq!([first.execution.count, second.teardown.count, all.setup.count], [1, 2, 3]);
    assert!(
        first.execution.min_ns > 0 && first.execution.total_ns + second.execution.total_ns == all.execution.total_ns
    );
    let modelled = context.modelled().executable("threshold").map(|times| times.execution.count);
    assert_eq!(modelled, (target.kind() == EngineKind::Pva).then_some(3));
}

fn a_profiling_stream_leaves_the_overlap_alone(target: Target) {
    let (context, (barrier, gate)) = (ProfilingContext::new(), held());
    let stream = target.engine().stream().unwrap().into_profiling(&context).unwrap();
    stream.submit([gate]).unwrap();
    assert_eq!(context.batches().total.count, 0);
    barrier.wait();
    drop(stream);
    assert_eq!(context.batches().total.count, 1);
}

const STAGES: &[&str] = &["op = 'gaussian', size = 3", "op = 'threshold', above = 9"];

fn a_profile_accounts_for_every_frame(target: Target) {
    for profiling in [Profiling::Overlapped, Profiling::Synchronous] {
        let graph = chain("format = 'gray8', size = [256, 64]", STAGES);
        let (session, source, sink) =
            (target.start_profiled(&graph, profiling), graph.find("source").unwrap(), graph.find("sink").unwrap());
        let start = Instant::now();
        for sequence in 0..6 {
            let surface = session.acquire(source, TIMEOUT).unwrap();
            std::thread::sleep(NAP);
            session.push(source, &surface, Stamp::new(40 + sequence, TIMEOUT), TIMEOUT).unwrap();
            std::thread::sleep(2 * NAP);
            if let Some(frame) = (sequence < 5).then(|| session.pull(sink, TIMEOUT).unwrap().unwrap()) {
                drop(frame.clone());
                frame.fence().wait(TIMEOUT).unwrap();
                std::thread::sleep(3 * NAP);
            }
        }
        let (mut profile, elapsed) = (session.profile(TIMEOUT).unwrap(), start.elapsed());
        let (source, sink) = (&profile.sources[0], &profile.sinks[0]);
        assert_eq!([source.captured, sink.delivered, sink.in_flight, sink.dropped, sink.failed], [6, 5, 1, 0, 0]);
        for (times, naps) in [(&source.fill, 1), (&sink.latency, 2), (&sink.hold, 3)] {
            assert_between((naps * NAP).as_nanos() as u64, times.min_ns, (elapsed - 5 * (6 - naps) * NAP) / 5);
        }
        assert_eq!(profile.timeline.iter().map(|frame| frame.sequence).collect::<Vec<_>>(), [40, 41, 42, 43, 44]);
        for frame in &profile.timeline {
            assert_eq!(frame.spans.len(), profile.steps.len() + 2);
            assert!(frame.spans.windows(2).all(|pair| pair[0].end_ns <= pair[1].start_ns + SLACK_NS), "{frame:?}");
        }
        let kernel = profile.steps.iter().find(|step| step.stages == ["gaussian", "threshold"]).unwrap();
        assert_eq!((kernel.lane, kernel.phases.execution.count), (Lane::Compute(target.kind()), 6));
        assert_eq!(
            [kernel.occupancy.is_some(), kernel.modelled.is_some()],
            [EngineKind::Gpu, EngineKind::Pva].map(|kind| kind == target.kind())
        );
        assert_eq!(sink.input, Place::Step(profile.steps.len() - 1));
        assert_eq!(Profile::from_json(&profile.to_json()).unwrap().timeline, profile.timeline);

        if profiling == Profiling::Overlapped {
            session.measure_ceilings(&mut profile).unwrap();
            assert!(profile.streams.iter().all(|stream| stream.ceiling.is_some_and(|rate| rate > 0.0)
                == matches!(target, Target::Cpu(_) | Target::Gpu(_))));
        }
    }
}

fn fused_stages_share_a_context(target: Target) {
    let (graph, mut options) = (chain("format = 'gray8', size = [64, 64]", STAGES), target.plan_options());
    for fuse in [true, false] {
        options.fuse = fuse;
        let plan = Plan::new(&graph, &options).unwrap();
        let session = Session::start_profiled(&plan, &target.cpu_options(1), Profiling::Overlapped).unwrap();
        let source = graph.find("source").unwrap();
        session.push(source, &session.acquire(source, TIMEOUT).unwrap(), Stamp::default(), TIMEOUT).unwrap();
        session.profile(TIMEOUT).unwrap();
        let contexts = ["gaussian", "threshold"].map(|stage| session.context(stage).unwrap());
        let expected = if fuse { ["gaussian + threshold"; 2] } else { ["gaussian", "threshold"] };
        assert_eq!(contexts.each_ref().map(|context| context.executables().concat()), expected);
        // The one kind of stage whose duration is known exactly.
        let planned = plan.steps()[0].dma().map(|report| report.total().as_nanos() as u64);
        assert_eq!(contexts[0].modelled().batches().total.total_ns, planned.unwrap_or(0));
    }
    assert_eq!(target.start(&graph).profile(TIMEOUT).unwrap_err(), SessionError::NotProfiled);
}

fn a_bench_times_every_repeat(target: Target) {
    let plan = Plan::new(&chain("format = 'gray8', size = [64, 8]", STAGES), &target.plan_options()).unwrap();
    let mut evaluator = TimeEvaluator::default();
    (evaluator.number, evaluator.repeat) = (1, 2);
    let laps = Bench::new(&plan, &target.cpu_options(1)).unwrap().measure(&evaluator).unwrap();
    assert_eq!(laps.iter().filter(|lap| !lap.elapsed.is_zero()).count(), 2);
}
