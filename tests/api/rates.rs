//! Rates and gates in pipeline files and plans. The conformance suite has their bytes.

use std::path::Path;

use planeflow::Plan;
use planeflow::plan::GpuMemory;
use planeflow_pipelines::{Error, Pipeline, RunOptions};
use planeflow_tests::{Target, chain, chain_text};

const GREY: &str = "format = 'gray8', size = [64, 8]";

fn run(folder: &Path, source: &str, stages: &[&str], sink: &str) -> Result<u64, Error> {
    let mut options = RunOptions::default();
    options.plan = Target::cpu().plan_options();
    let pipeline = Pipeline::parse(&chain_text(source, stages, sink), &folder.join("rates.toml"))?;
    Ok(pipeline.run(&options, &|_| ())?.sinks[0].frames)
}

#[test]
fn what_only_a_slow_stage_needs_is_as_slow_unless_it_keeps_state() {
    let periods = |first| {
        let graph = chain(GREY, &[first, "op = 'equalize', every = 5", "op = 'gamma'"]);
        let plan = Plan::new(&graph, &Target::Gpu(GpuMemory::Separate).plan_options()).unwrap();
        let mut periods: Vec<u64> = plan.steps().iter().map(|step| step.every()).collect();
        periods.dedup();
        periods
    };
    assert_eq!([periods("op = 'gaussian', size = 3"), periods("op = 'temporal-denoise'")], [vec![5], vec![1, 5]]);
}

#[test]
fn mistakes_name_their_key_and_their_cure() {
    for (stages, line, expected) in [
        (&["op = 'gamma', every = 0"][..], 3, "`every` cannot be 0; use 1 to 1000000"),
        (&["op = 'gamma', every = 2", "op = 'absdiff', inputs = ['source', 'gamma']"], 4, "set `absent` to \"hold\""),
        (&["op = 'gamma', when = 'sorce'"], 3, "no source or stage is named \"sorce\""),
        (&["op = 'gamma', when = 'threshold'", "op = 'threshold', above = 1"], 3, "form a cycle"),
        (&["op = 'equalize'", "op = 'gamma', input = 'equalize/histogram'"], 4, "no stage has an output"),
        (&["op = 'gaussian', size = 3, live = true"], 3, "no key of `gaussian` can be live"),
    ] {
        let error = run(Path::new("."), "uri = 'pattern:', format = 'gray8'", stages, "null:").unwrap_err();
        assert!(error.to_string().contains(expected) && error.location().unwrap().line() == line, "{error}");
    }
}

#[test]
fn a_gate_that_never_opens_leaves_an_empty_output_and_no_stale_one() {
    let folder = tempfile::tempdir().unwrap();
    let source = format!("uri = 'pattern:', frames = 4, {GREY}");
    let path = folder.path().join("out.npy");
    for (above, frames) in [(0, 4), (255, 0)] {
        let stages =
            [&format!("op = 'threshold', above = {above}"), "op = 'gamma', input = 'source', when = 'threshold'"];
        assert_eq!(run(folder.path(), &source, &stages, "out.npy").unwrap(), frames);
        assert_eq!(npyz::NpyFile::new(std::fs::File::open(&path).unwrap()).unwrap().shape(), [frames, 8, 64]);
    }
}

#[test]
fn a_gate_that_never_opens_breaks_no_budget() {
    let stages = ["op = 'threshold', above = 255", "op = 'gamma', input = 'source', when = 'threshold'"];
    let text = chain_text(&format!("uri = 'pattern:', frames = 4, {GREY}"), &stages, "null:");
    let text = text + "budget = { p99_latency_ms = 1, drop_rate = 0 }";
    let options = RunOptions::default();
    Pipeline::parse(&text, Path::new("rates.toml")).unwrap().run(&options, &|_| ()).unwrap();
    let verdicts = options.control.profile().unwrap().budgets;
    assert!(verdicts.len() == 2 && verdicts.iter().all(|verdict| verdict.is_met()), "{verdicts:?}");
}

#[test]
fn a_video_of_every_third_frame_keeps_its_length() {
    let folder = tempfile::tempdir().unwrap();
    let source = format!("uri = 'pattern:', frames = 7, {GREY}");
    assert_eq!(run(folder.path(), &source, &["op = 'gamma', every = 3"], "out.y4m").unwrap(), 3);
    assert!(String::from_utf8_lossy(&std::fs::read(folder.path().join("out.y4m")).unwrap()).contains(" F30:3 "));
}

#[test]
fn the_count_goes_on_through_pictures_of_other_sizes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("in")).unwrap();
    for side in 1..=5 {
        image::GrayImage::new(side, side).save(folder.path().join(format!("in/{side}.png"))).unwrap();
    }
    assert_eq!(run(folder.path(), "uri = 'in/'", &["op = 'gamma', every = 2"], "out/").unwrap(), 3);
}
