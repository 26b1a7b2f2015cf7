//! Seeded random graphs, rates, gates, queues, boards, parameter changes and faults, which must break none of the runtime's checks.

use std::time::Duration;

use fastrand::Rng;
use planeflow::plan::{GpuMemory, Place, Step};
use planeflow::sim::{Batch, Camera, Cost, Fault, FaultKind, Setup, SimError, simulate};
use planeflow::surface::Format;
use planeflow::{EngineKind, FrameSpec, Graph, NodeId, Plan, PlanOptions, Policy, Queue, Size, Stamping};
use planeflow_board::Board;
use planeflow_tests::conformance::rates::random_stage;

const GRAPHS: u64 = 10_000;

fn pick<T: Clone>(random: &mut Rng, options: &[T]) -> T {
    options[random.usize(..options.len())].clone()
}

/// Often a whole multiple of 5 ms, so that events fall together.
fn time(random: &mut Rng, most_ms: u64) -> Duration {
    let microseconds = random.u64(1..=most_ms * 1000);
    Duration::from_micros(if random.bool() { microseconds.next_multiple_of(5000) } else { microseconds })
}

fn queue(random: &mut Rng) -> Queue {
    let mut queue = Queue::new(pick(random, &[Policy::Block, Policy::KeepLatest, Policy::DropNewest]));
    queue.depth = random.bool().then(|| random.usize(1..=4));
    queue
}

/// The names of a graph's sources, stages and sinks.
type Names = [Vec<String>; 3];

fn graph(random: &mut Rng) -> (Graph, Names) {
    let (mut graph, mut nodes, mut unread) = (Graph::new(), Vec::<NodeId>::new(), Vec::new());
    let names = |role: &str, count| (0..count).map(|index| format!("{role}-{index}")).collect::<Vec<_>>();
    let (sources, stages) = (names("source", random.usize(1..=3)), names("stage", random.usize(..=6)));
    for name in &sources {
        let spec = FrameSpec::new(Format::Gray8, Size::new(16, 8));
        let (node, mut stamping) =
            (graph.source(name, spec, planeflow_tests::packed(Format::Gray8, 16, 8)).unwrap(), Stamping::default());
        (stamping.is_monotonic, stamping.tolerance) = (random.bool(), (random.u8(..3) == 0).then(|| time(random, 20)));
        graph.set_stamping(node, stamping);
        graph.set_queue(node, queue(random));
        random.bool().then(|| graph.expect_own_memory(node));
        nodes.push(node);
    }
    unread.clone_from(&nodes);
    for name in &stages {
        let (stage, inputs) = random_stage(random, &mut graph, name, &nodes);
        graph.place(stage, pick(random, EngineKind::ALL));
        unread.retain(|node| !inputs.contains(node));
        unread.push(stage);
        nodes.push(stage);
    }
    unread.extend((0..random.usize(..=2)).map(|_| pick(random, &nodes)));
    let sinks = names("sink", unread.len());
    for (name, input) in sinks.iter().zip(unread) {
        let sink = graph.sink(name, input).unwrap();
        graph.set_queue(sink, queue(random));
        random.bool().then(|| graph.keep_on_engine(sink));
    }
    (graph, [sources, stages, sinks])
}

fn fault(random: &mut Rng, [sources, stages, sinks]: &Names) -> Fault {
    let (engines, chance) = (&["cpu", "gpu", "pva"].map(String::from).into(), random.f64());
    let (offset, drift) = (0.1 * random.f64() - 0.05, 0.2 * random.f64() - 0.1);
    let kinds = [
        (FaultKind::Jitter(time(random, 30)), sources),
        (FaultKind::Burst(random.u32(1..=8)), sources),
        (FaultKind::Skew { offset, drift }, sources),
        (FaultKind::Clock { offset: offset * pick(random, &[1.0, 1e3]), drift }, sources),
        (FaultKind::ZeroStamps, sources),
        (FaultKind::BackwardStamps, sources),
        (FaultKind::Lose(chance), sources),
        (FaultKind::Unplug, sources),
        (FaultKind::Stall, sources),
        (FaultKind::Slow(1.0 + 20.0 * chance), stages),
        (FaultKind::Fail(chance), stages),
        (FaultKind::Block, sinks),
        (FaultKind::FailAllocation, sources),
        (FaultKind::LoseEngine, engines),
        (FaultKind::Throttle(0.01 + 0.9 * chance), engines),
    ];
    let ((kind, names), start) = (pick(random, &kinds), time(random, 600));
    let mut fault = Fault::new(kind);
    fault.of = random.choice(names).filter(|_| random.u8(..4) > 0).cloned();
    if random.u8(..4) == 0 { fault } else { fault.during(start..start + time(random, 400)) }
}

fn setup(random: &mut Rng, graph: &Graph, mut names: Names) -> Setup {
    let mut platform = Board::named(pick(random, &["orin-nx-16", "xavier-nx"])).unwrap().platform();
    (platform.cpu_cores, platform.gpu_memory) =
        (random.u32(1..=4), Some(pick(random, &[GpuMemory::Shared, GpuMemory::Separate])));
    let mut setup = Setup::new(platform, Duration::from_millis(random.u64(300..1000)));
    for name in &names[0] {
        let mut camera = Camera::default();
        (camera.fps, camera.silence) = (pick(random, &[30.0, 100.0, 100.0, 200.0]), time(random, 300));
        camera.frames = (random.u8(..5) == 0).then(|| random.u64(1..60));
        camera.back_off = (random.u8(..5) > 0).then_some([10, 80].map(Duration::from_millis));
        setup.cameras.insert(name.clone(), camera);
    }
    for name in names[..2].iter().flatten().filter(|name| graph.find(&format!("{name}/gate")).is_some()) {
        setup.gates.insert(name.clone(), pick(random, &[0.0, 0.1, 0.5, 0.5, 1.0]));
    }
    setup.changes = (0..random.usize(..=3)).map(|_| time(random, 600)).collect();
    if names[2].len() > 1 && random.u8(..3) == 0 {
        let slots = names[2].split_off(random.usize(..names[2].len() - 1));
        let deadline = time(random, 20);
        setup.batches.push(Batch::new("batch", slots, pick(random, &[deadline, Duration::MAX])));
        names[2].push("batch".into());
    }
    for (role, name) in names.iter().enumerate().flat_map(|(role, names)| names.iter().map(move |name| (role, name))) {
        let on = random.choice(EngineKind::ALL).copied().filter(|_| role != 1 && random.bool());
        setup.costs.extend(random.bool().then(|| Cost::new(name, time(random, [4, 25, 40][role]), on)));
    }
    setup.faults = (0..random.usize(1..=4)).map(|_| fault(random, &names)).collect();
    setup
}

/// A line for each step.
fn outline(plan: &Plan) -> String {
    let line = |step: &Step| {
        let Step { lane, branch, inputs, stand_ins, gates, output, recalls, .. } = step;
        let title = step.title();
        let every = step.every();
        format!(
            "{title} on {lane}, {branch:?}, every {every}, when {gates:?}: {inputs:?} {stand_ins:?} {recalls:?} to {output}\n"
        )
    };
    plan.steps().iter().map(line).collect()
}

#[test]
fn ten_thousand_graphs_with_faults_break_no_check() {
    let number = |variable| std::env::var(variable).ok().map(|number| number.parse::<u64>().unwrap());
    let graphs = number("PLANEFLOW_SIM_SEEDS").unwrap_or(GRAPHS);
    let seeds = number("PLANEFLOW_SEED").map_or(0..graphs, |seed| seed..seed + 1);
    // Runs that delivered a frame, failed one, could not start, or skipped one, and the causes of drops: all must occur.
    let mut seen = [0; 4];
    let mut causes = Vec::new();
    for seed in seeds.clone() {
        let random = &mut Rng::with_seed(seed);
        let ((graph, names), mut options) = (graph(random), PlanOptions::default());
        let mut setup = setup(random, &graph, names);
        (setup.seed, options.fuse, options.frames_in_flight) = (seed, random.bool(), random.usize(1..=4));
        let plan = Plan::new(&graph, &setup.plan_options(&options)).unwrap();
        let outcome = match simulate(&plan, &setup, None) {
            Ok(outcome) => outcome,
            Err(SimError::Allocation { .. }) => {
                seen[2] += 1;
                continue;
            }
            Err(error) => panic!("{error}; run this test with PLANEFLOW_SEED={seed}\n{}", outline(&plan)),
        };
        let (total, surfaces) = (outcome.total(), plan.buffers().iter().map(|buffer| buffer.count as u64).sum::<u64>());
        assert_eq!(
            total.captured,
            total.delivered + total.dropped + total.skipped + total.failed + total.in_flight,
            "seed {seed}"
        );
        assert!(total.in_flight <= 3 * surfaces, "seed {seed} has {} frames in flight", total.in_flight);
        (seen[0], seen[1]) = (seen[0] + u64::from(total.delivered > 0), seen[1] + u64::from(total.failed > 0));
        seen[3] += u64::from(total.skipped > 0);
        for &(edge, cause, _) in &outcome.counts.drops {
            let drop = (matches!(edge, Place::Sink(_)), cause);
            causes.extend((!causes.contains(&drop)).then_some(drop));
        }
    }
    println!("delivered, failed, refused and skipped in {seen:?} runs");
    assert!(
        seeds.count() == 1
            || seen[0] > graphs * 2 / 3 && seen[3] > graphs / 10 && seen[1] > 500 && seen[2] > 100 && causes.len() == 8,
        "{causes:?}"
    );
}
