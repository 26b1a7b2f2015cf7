//! The test kit, seeds, and pixels.

use std::panic::{AssertUnwindSafe, catch_unwind};

use planeflow::surface::{Format, Surface};
use planeflow::{CpuOptions, EngineKind, PlanOptions};
use planeflow_pipelines::Goldens;
use planeflow_pipelines::sim::Percentile;
use planeflow_tests::{packed, samples_of};

use super::*;

fn complaint<T>(assertion: impl FnOnce() -> T) -> String {
    *catch_unwind(AssertUnwindSafe(assertion)).err().expect("the assertion held").downcast::<String>().unwrap()
}

#[test]
fn every_assertion_can_fail_and_then_names_the_seed() {
    let run = simulation(&simple(""), "{ kind = 'lose', at_s = 9 }", 10).with_seed(77).run().unwrap();
    let (out, memory) = (run.sink("out"), run.plan().peak_bytes() as u64);
    out.assert_latency_at_most(Percentile::P50, ms(2)).assert_drop_rate_at_most(0.1).assert_gap_at_most(ms(1040));
    run.assert_memory_at_most(memory);
    let complaints = [
        (complaint(|| out.assert_latency_at_most(Percentile::P99, ms(1))), "has a P99 latency of 1.01ms"),
        (complaint(|| out.assert_no_drops()), "with 30 dropped"),
        // The silence at the end counts.
        (complaint(|| out.assert_gap_at_most(ms(1000))), "went 1.03s without a frame"),
        (complaint(|| run.assert_memory_at_most(memory - 1)), "the plan takes"),
        (complaint(|| run.assert_budgets_met()), "has no `[[budget]]`"),
        (complaint(|| run.sink("oot")), "there is no sink \"oot\""),
        (complaint(|| out.frame(0)), "`keeping_frames`"),
    ];
    for (text, part) in complaints {
        assert!(text.contains(part) && text.contains("PLANEFLOW_SEED=77"), "{text}");
    }
    let nothing = simulation(&simple(""), "{ kind = 'lose' }", 1).run().unwrap();
    assert!(complaint(|| nothing.sink("out").assert_latency_at_most(Percentile::Max, ms(9))).contains("got no frame"));
}

#[test]
fn a_seed_gives_one_run_and_another_seed_orders_simultaneous_frames_otherwise() {
    let four = Simulation::load(example("four-cameras.toml"), BOARD).unwrap().lasting(ms(500));
    let timelines = || four.runs(0..3).map(|run| run.unwrap().outcome().profile.timeline.clone()).collect::<Vec<_>>();
    let first = timelines();
    assert!(first == timelines() && first[0] != first[1] && first[1] != first[2]);
}

/// A pipeline with a routine and state, which letterboxes the three 32x16 frames of a file in `folder`, and those frames.
fn from_file(folder: &Path) -> (Pipeline, Vec<Vec<u8>>) {
    let mut random = fastrand::Rng::with_seed(1);
    let frames: Vec<Vec<u8>> = (0..3).map(|_| (0..512).map(|_| random.u8(..)).collect()).collect();
    std::fs::write(folder.join("in.raw"), frames.concat()).unwrap();
    let source = "uri = 'in.raw', format = 'gray8', size = [32, 16], fps = 30";
    let text = planeflow_tests::chain_text(
        source,
        &["op = 'equalize'", "op = 'temporal-denoise', motion = 1", "op = 'letterbox', size = [24, 24]"],
        "out.raw",
    );
    (Pipeline::parse(&text, &folder.join("pipeline.toml")).unwrap(), frames)
}

#[test]
fn pixels_are_the_references_on_every_engine_and_change_no_time() {
    for &engine in EngineKind::ALL {
        let (folder, mut options) = (tempfile::tempdir().unwrap(), PlanOptions::default());
        let (pipeline, frames) = from_file(folder.path());
        let graph = pipeline.graph().unwrap();
        options.engine = Some(engine);
        let lossy = Scenario::parse("fault = { kind = 'lose', at_s = 0.05, for_s = 0.03 }", Path::new("")).unwrap();
        let timing = Simulation::new(pipeline, Board::named(BOARD).unwrap().platform()).unwrap();
        let timing = timing.with_options(options, CpuOptions::default()).with_scenario(lossy).lasting(ms(200));
        let timed = timing.run().unwrap();
        assert!(!folder.path().join("out.raw").exists());

        let run = timing.keeping_frames(9).writing_outputs().run().unwrap();
        assert_eq!(run.outcome(), timed.outcome());
        // The third is lost, and the file starts again.
        let mut reference = graph.reference();
        let expected = [0, 1, 3, 4, 5].map(|sequence| {
            let input = Surface::wrap(frames[sequence % 3].clone(), packed(Format::Gray8, 32, 16)).unwrap();
            let expected = samples_of(&reference.evaluate(&[input]).unwrap()[0]);
            assert_eq!(samples_of(run.sink("sink").frame(sequence as u64)), expected, "{engine}");
            expected
        });
        assert_eq!(std::fs::read(folder.path().join("out.raw")).unwrap(), expected.concat());
    }
}

#[test]
fn a_golden_must_exist_and_match() {
    let folder = tempfile::tempdir().unwrap();
    let run = simulation(&simple(""), "", 1).keeping_frames(2).run().unwrap();
    let (out, path) = (run.sink("out"), folder.path().join("out.png"));
    assert!(complaint(|| out.assert_golden(0, &path)).contains("PLANEFLOW_UPDATE_GOLDEN"));
    Goldens::Update.compare(out.frame(0), &path).unwrap();
    out.assert_golden(0, &path);
    assert!(complaint(|| out.assert_golden(1, &path)).contains("out.diff.png"));
}

#[test]
fn cameras_are_never_opened() {
    let tables =
        |keys: &str| [format!("[[source]]\nname = 'eye'\nuri = 'v4l2:/dev/null'\n{keys}\n"), sink("out", "eye", "")];
    let run = simulation(&tables("format = 'yuyv'\nsize = [64, 48]"), "", 1).keeping_frames(1).run().unwrap();
    assert_eq!((counts(&run)[1], run.sink("out").frame(0).layout().format()), (30, Format::Yuyv));
    assert_notes(&run, "is taken to give 30.0 frames a second");
    let pipeline = Pipeline::parse(&tables("").concat(), Path::new("p.toml")).unwrap();
    let error = Simulation::new(pipeline, Board::named(BOARD).unwrap().platform()).err().unwrap();
    assert_eq!(error.to_string(), "p.toml:1: a simulation does not open cameras; give this one's `format` and `size`");
}
