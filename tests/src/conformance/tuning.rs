//! Whatever tuning picks, on a machine however noisy, is reproducible and gives the same bytes.

use crate::{TIMEOUT, Target, assert_same_bytes, bytes_of, chain, random};
use planeflow::plan::Lane;
use planeflow::tune::{Device, Goal, TimingCache, TuneError, TuneOptions, Tuning, tune};
use planeflow::{EngineKind, Plan, Session, Stamp};

super::cases![
    only_mapped_memory_is_raced_against_the_other_kinds,
    a_tuned_plan_gives_the_same_bytes_and_is_not_measured_twice,
    a_stage_that_may_move_is_tried_on_the_cpu
];

fn only_mapped_memory_is_raced_against_the_other_kinds(target: Target) {
    let graph = chain("format = 'gray8', size = [640, 360]", &["op = 'gaussian', size = 5"]);
    let mut options = planeflow::tune::TuneOptions::default();
    options.plan = target.plan_options();
    options.time_limit = std::time::Duration::from_secs(if options.plan.gpu_memory.is_some() { 5 } else { 0 });
    let mut tried = Vec::new();
    let known = planeflow::tune::TimingCache::new(planeflow::tune::Device::this());
    let Ok(outcome) = planeflow::tune::tune(&graph, &options, &known, &mut |what| tried.push(what.to_owned())) else {
        return assert!(matches!(target, Target::Pva(_)), "only a model cannot be tuned");
    };
    let is_raced = matches!(target, Target::Gpu(planeflow::plan::GpuMemory::Shared));
    assert_eq!(["managed memory", "copies"].map(|memory| tried.iter().any(|what| what == memory)), [is_raced; 2]);
    assert!(is_raced || outcome.plan.tuned_memory().is_none());
}

fn options(target: Target) -> TuneOptions {
    let mut options = TuneOptions::default();
    (options.plan, options.cpu) = (target.plan_options(), target.cpu_options(2));
    options
}

fn a_tuned_plan_gives_the_same_bytes_and_is_not_measured_twice(target: Target) {
    let graph = chain("format = 'gray8', size = [640, 360]", &["op = 'gaussian', size = 5", "op = 'gradient'"]);
    let (mut options, empty) = (options(target), TimingCache::new(Device::this()));
    let first = tune(&graph, &options, &empty, &mut |_| ());
    if target.kind() == EngineKind::Pva {
        return assert_eq!(first.err(), Some(TuneError::Modelled));
    }
    let first = first.unwrap();
    // An engine need not have shapes to choose from.
    let least = if matches!(target, Target::Other(_)) { 1 } else { 2 };
    assert!(first.candidates >= least && first.measured.entries().len() >= least);

    let cache = TimingCache::from_json(&first.measured.to_json()).unwrap();
    let second = tune(&graph, &options, &cache, &mut |what| panic!("{what} was timed again")).unwrap();
    assert_eq!((second.candidates, second.measured.entries().len(), &second.entry), (0, 0, &first.entry));

    options.plan.tuning = Some(Tuning::new(cache, &options.cpu));
    let plan = Plan::new(&graph, &options.plan).unwrap();
    let choices =
        |plan: &Plan| plan.steps().iter().map(|step| (step.lane, step.title(), step.shape())).collect::<Vec<_>>();
    assert_eq!((plan.goal(), choices(&plan)), (Some(Goal::Throughput), choices(&first.plan)));

    let input = random::frame(&mut fastrand::Rng::with_seed(1), plan.buffers()[0].layout.clone());
    let session = Session::start(&plan, &options.cpu).unwrap();
    session.push(graph.find("source").unwrap(), &input, Stamp::default(), TIMEOUT).unwrap();
    let frame = session.pull(graph.find("sink").unwrap(), TIMEOUT).unwrap().unwrap();
    assert_same_bytes(
        &bytes_of(frame.surface()),
        &bytes_of(&graph.reference().evaluate(&[input]).unwrap()[0]),
        "tuned",
    );
}

/// Which engine wins is a matter of time, so this holds only that the CPU is tried, and is used if it won.
fn a_stage_that_may_move_is_tried_on_the_cpu(target: Target) {
    let (graph, mut options) =
        (chain("format = 'gray8', size = [16, 16]", &["op = 'threshold', above = 9"]), options(target));
    (options.plan.engine, options.goal) = (None, Goal::Latency);
    let (default, mut tried) = (Plan::new(&graph, &options.plan).unwrap(), Vec::new());
    let outcome =
        tune(&graph, &options, &TimingCache::new(Device::this()), &mut |what| tried.push(what.to_owned())).unwrap();
    assert_eq!(tried[0] == "threshold on the cpu", default.engine() == EngineKind::Gpu, "{tried:?}");
    let is_on_cpu = outcome.plan.steps().iter().all(|step| step.lane == Lane::Compute(EngineKind::Cpu));
    assert_eq!(is_on_cpu, outcome.plan.engine() == EngineKind::Cpu);
}
