//! Where costs come from, and how work contends for the board.

use std::collections::BTreeMap;

use planeflow::plan::Step;
use planeflow::profile::Basis;
use planeflow::sim::Cost;
use planeflow::tune::{Device, Entry, Key, Mismatch, TimingCache};
use planeflow::{CpuOptions, EngineKind, PlanOptions};

use super::*;

fn board() -> &'static Board {
    Board::named(BOARD).unwrap()
}

fn costs(run: &Run) -> Vec<(u64, Basis)> {
    run.outcome().profile.simulation.as_ref().unwrap().costs.iter().map(|cost| (cost.alone_ns, cost.basis)).collect()
}

fn load(run: &Run, resource: &str) -> f64 {
    run.outcome()
        .profile
        .simulation
        .as_ref()
        .unwrap()
        .loads
        .iter()
        .find(|load| load.resource == resource)
        .unwrap()
        .share
}

/// The longest execution of each step, in microseconds.
fn executions(run: &Run) -> Vec<u64> {
    run.outcome().profile.steps.iter().map(|step| (step.phases.execution.max_ns + 500) / 1000).collect()
}

/// One camera, and a branch of 10 ms on each of `engines`.
fn branches(engines: &[&str]) -> Vec<String> {
    let branch = |(index, engine): (usize, &&str)| {
        let name = format!("stage-{index}");
        stage(&name, "eye", engine, 10.0) + &sink(&format!("sink-{index}"), &name, "")
    };
    [camera("eye", "fps = 10")].into_iter().chain(engines.iter().enumerate().map(branch)).collect()
}

#[test]
fn work_shares_an_engine_and_overlaps_across_engines() {
    let run = |engines: &[&str]| simulation(&branches(engines), "", 1).run().unwrap();
    assert_eq!(executions(&run(&["gpu", "cpu", "pva"])), [10_000; 3]);
    let shared = run(&["gpu", "gpu"]);
    // The second leaves the driver 10 µs after the first, so each has the GPU to itself for that long.
    assert_eq!((executions(&shared), (load(&shared, "gpu") * 100.0).round()), (vec![19_990; 2], 20.0));
    // Each of these small pictures takes one of the eight cores.
    assert_eq!(executions(&run(&["cpu"; 8])), [10_000; 8]);
    assert_eq!(executions(&run(&["cpu"; 12])), [15_000; 12]);
}

#[test]
fn engines_share_the_memory_with_each_other_and_with_the_cameras() {
    let mut platform = board().platform();
    // Each stage moves 6144 bytes. Of 430,720 bytes a second, the camera writes 30,720.
    platform.memory_bandwidth = Some(430_720.0 / 0.95);
    let stages = [stage("a", "eye", "gpu", 20.0), stage("b", "eye", "cpu", 20.0)].concat();
    let tables = [camera("eye", "fps = 10"), stages, sink("one", "a", ""), sink("two", "b", "")];
    let run = simulation(&tables, "", 1).on(platform, None).run().unwrap();
    assert!(
        executions(&run).iter().all(|time| time.abs_diff(2 * 6144 * 1_000_000 / 400_000) < 50),
        "{:?}",
        executions(&run)
    );
    assert!((load(&run, "memory") - 153_600.0 / 430_720.0).abs() < 1e-3);
}

fn blur() -> [String; 3] {
    let source = camera("eye", "fps = 30").replace("[64, 48]", "[1920, 1080]");
    [source, "[[stage]]\nname = 'blur'\nop = 'gaussian'\nsize = 7\n".into(), sink("out", "blur", "")]
}

#[test]
fn a_cost_is_declared_or_else_measured_or_else_estimated() {
    let estimated = simulation(&blur(), "", 1).run().unwrap();
    let [(estimate, Basis::Estimated)] = costs(&estimated)[..] else { panic!("{:?}", costs(&estimated)) };
    let slower = board().in_mode("10W").unwrap();
    let throttled = costs(&simulation(&blur(), "", 1).on(slower.platform(), None).run().unwrap())[0].0;
    assert!(throttled > 2 * estimate);

    let mut device = Device::this_cpu();
    assert!(board().measured(TimingCache::new(device.clone()), Mismatch::Refuse).is_err());
    (device.board, device.power_mode) = (Some(BOARD.into()), Some("MAXN".into()));
    let mut cache = TimingCache::new(device);
    let key = Key::of_cost(estimated.plan(), 0, &CpuOptions::default()).unwrap();
    cache.update(key, Entry::of_cost("blur", 5 * estimate, 700_000)).unwrap();
    let with_cache =
        |on: &Board| simulation(&blur(), "", 1).on(on.platform(), on.measured(cache.clone(), Mismatch::Refuse).ok());
    let measured = with_cache(board()).run().unwrap();
    assert_eq!(costs(&measured), [(5 * estimate, Basis::Measured)]);
    assert_eq!(measured.sink("out").profile().latency.max_ns, 5 * estimate + 700_000);
    let (scaled, basis) = costs(&with_cache(&slower).run().unwrap())[0];
    assert!(basis == Basis::Scaled && scaled.abs_diff(5 * throttled) < 50);
    let declared = with_cache(board()).with_cost(Cost::new("blur", ms(12), None)).run().unwrap();
    assert_eq!(costs(&declared), [(12_000_000, Basis::Declared)]);
}

#[test]
fn a_cost_that_names_its_board_is_scaled_by_the_engine_on_others() {
    let tables =
        [camera("eye", "fps = 1"), stage("net", "eye", "gpu", 12.0) + "board = 'orin-nx-16'\n", sink("out", "net", "")];
    let on =
        |name| costs(&simulation(&tables, "", 1).on(Board::named(name).unwrap().platform(), None).run().unwrap())[0].0;
    // Eight multiprocessors at 918 MHz, against four at 625.
    assert_eq!([on(BOARD), on("orin-nano-4")], [12_000_000, 35_251_200]);
}

#[test]
fn the_pva_takes_its_models_time_and_a_board_without_one_is_refused() {
    let mut options = PlanOptions::default();
    options.engine = Some(EngineKind::Pva);
    let simulation = simulation(&blur(), "", 1).with_options(options, CpuOptions::default());
    let run = simulation.run().unwrap();
    assert_eq!(costs(&run), [(run.plan().steps()[0].dma().unwrap().total().as_nanos() as u64, Basis::PvaModel)]);
    let error = simulation.on(Board::named("orin-nano-8").unwrap().platform(), None).run().err().unwrap();
    assert!(error.message().contains("no PVA"), "{error}");
}

#[test]
fn the_best_placement_leaves_the_gpu_to_a_network_that_fills_it() {
    let network = "[[cost]]\nof = 'out'\nms = 33.3\non = 'gpu'\n[[budget]]\ndrop_rate = 0\n".to_owned();
    let simulation = simulation(&[blur().concat(), network], "", 600);
    assert!(counts(&simulation.run().unwrap())[2] > 0);
    let best = simulation.run_best_placement().unwrap();
    assert_ne!(best.assert_budgets_met().plan().steps()[0].lane.to_string(), "gpu");
}

#[test]
fn a_stored_simulated_profile_and_stored_costs_open_whole() {
    let (profile, costs) =
        (include_str!("../stored/profile-1-simulated.json"), include_str!("../stored/timings-1-costs.json"));
    assert_eq!(planeflow::profile::Profile::from_json(profile).unwrap().to_json(), profile);
    assert_eq!(TimingCache::from_json(costs).unwrap().to_json(), costs);
}

#[test]
fn the_estimates_of_arm_instructions_are_near_the_counts() {
    let peers = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tools/peers");
    let counts: BTreeMap<String, f64> =
        serde_json::from_slice(&std::fs::read(peers.join("arm/instructions.json")).unwrap()).unwrap();
    assert!(counts.len() > 5);
    for (job, count) in counts {
        let pipeline = Pipeline::load(&peers.join(format!("jobs/{job}.toml"))).unwrap();
        let mut options = PlanOptions::default();
        options.engine = Some(EngineKind::Cpu);
        let simulation =
            Simulation::new(pipeline, board().platform()).unwrap().with_options(options, CpuOptions::default());
        let run = simulation.lasting(ms(1)).run().unwrap();
        let ratio = run.plan().steps().iter().filter_map(Step::arm_instructions).sum::<f64>() / count;
        println!("{job}: the estimate is {ratio:.2} times the count");
        assert!((0.5..2.0).contains(&ratio), "{job}: {ratio}");
    }
}
