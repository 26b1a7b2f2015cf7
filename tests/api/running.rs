//! A pipeline that the program starts, feeds, steers and stops.

use std::path::Path;
use std::time::Duration;

use planeflow::plan::Cut;
use planeflow::surface::Format;
use planeflow::{Frame, Plan, Stamp};
use planeflow_pipelines::{ErrorKind, Pipeline, RunOptions, Running};
use planeflow_tests::{TIMEOUT, Target, bytes_of, chain, chain_text, packed, surface_of};

const APP: &str = "uri = 'app:', format = 'gray8', size = [4, 1]";
const SAMPLES: [u8; 4] = [10, 30, 50, 70];

fn options() -> RunOptions {
    let mut options = RunOptions::default();
    options.plan = Target::cpu().plan_options();
    options
}

fn start(text: &str, folder: &Path, options: &RunOptions) -> Running {
    Pipeline::parse(text, &folder.join("app.toml")).unwrap().start(options).unwrap()
}

fn push(running: &Running, sequence: u64, timeout: Duration) -> Result<(), planeflow_pipelines::Error> {
    let stamp = Stamp::new(sequence, Duration::from_millis(sequence + 1));
    running.push("source", &surface_of(packed(Format::Gray8, 4, 1), &SAMPLES), stamp, timeout)
}

fn through(running: &Running, sequence: u64) -> Frame {
    push(running, sequence, TIMEOUT).unwrap();
    running.pull("sink", TIMEOUT).unwrap().unwrap()
}

fn marks(frame: &Frame) -> (u64, usize) {
    (frame.generation(), bytes_of(frame.surface()).iter().filter(|&&sample| sample == 255).count())
}

#[test]
fn a_change_is_checked_answered_and_holds_from_the_next_frame() {
    for live in [true, false] {
        let text = |above| chain_text(APP, &[&format!("op = 'threshold', above = {above}, live = {live}")], "app:");
        let running = start(&text(20), Path::new("."), &options());
        assert_eq!(marks(&through(&running, 7)), (0, 3));
        assert_eq!(running.set("threshold.above", 60).unwrap(), 1);
        assert_eq!(marks(&through(&running, 8)), (1, 1));
        for (key, value, refusal) in [
            ("threshold.above", "nan", "is not a number"),
            ("threshold.above", "high", "invalid type"),
            ("threshold.abov", "1", "unknown key"),
            ("threshold.every", "2", "differs in more than parameters"),
            ("sink.uri", "null:", "is a sink's key"),
            ("source.gain", "1", "has no control"),
        ] {
            let error = running.set(key, value).unwrap_err();
            assert!(error.message().contains(refusal), "{key}: {error}");
        }
        assert_eq!(marks(&through(&running, 9)), (1, 1));
        assert_eq!(running.control().update(text(0)).wait().unwrap(), 2);
        let last = through(&running, 10);
        assert_eq!((marks(&last), last.stamp().sequence), ((2, 4), 10));
        let control = running.control().clone();
        assert_eq!(running.join().unwrap().sinks[0].frames, 4);
        assert_eq!(control.set("threshold.above", 1).wait().unwrap_err().kind(), ErrorKind::Closed);
    }
}

#[test]
fn a_live_stage_shares_no_kernel_with_a_large_map() {
    let undistort = "op = 'undistort', calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'";
    let cuts = |stages: &[&str]| {
        let plan = Plan::new(&chain("format = 'gray8', size = [1920, 1080]", stages), &options().plan).unwrap();
        plan.steps().iter().map(|step| step.group.clone().unwrap().cut).collect::<Vec<_>>()
    };
    let live = "op = 'gamma', live = true";
    assert_eq!(cuts(&[live, undistort, live, live]), [Cut::Live, Cut::Live, Cut::Sink]);
    assert_eq!(cuts(&[live, undistort, "op = 'resize', size = [240, 135]"]), [Cut::Sink]);
    assert_eq!(cuts(&["op = 'gamma'", undistort]), [Cut::Sink]);
}

#[test]
fn a_recording_replays_changes_and_rates_between_the_same_frames() {
    let folder = tempfile::tempdir().unwrap();
    let stages = ["op = 'threshold', above = 0, live = true, every = 2"];
    let mut recording = options();
    recording.record = Some(folder.path().join("run.mcap"));
    let running = start(&chain_text(APP, &stages, "app:"), folder.path(), &recording);
    let mut seen = Vec::new();
    for pair in 0..6 {
        seen.push(marks(&through(&running, 2 * pair)).1);
        push(&running, 2 * pair + 1, TIMEOUT).unwrap();
        running.set("threshold.above", 15 * pair).unwrap();
    }
    running.join().unwrap();
    let replay = start(&chain_text("uri = 'run.mcap'", &stages, "app:"), folder.path(), &options());
    let replayed = std::iter::from_fn(|| replay.pull("sink", TIMEOUT).unwrap()).map(|frame| marks(&frame).1);
    assert_eq!((replayed.collect::<Vec<_>>(), seen), (vec![4, 4, 3, 2, 2, 1], vec![4, 4, 3, 2, 2, 1]));
}

#[test]
fn frames_that_are_not_pulled_hold_the_pushes_back_and_none_is_lost() {
    let running = start(&chain_text(APP, &["op = 'gamma'"], "app:"), Path::new("."), &options());
    let refused = (0..).map(|sequence| (sequence, push(&running, sequence, Duration::from_millis(200))));
    let (pushed, error) = refused.filter_map(|(sequence, outcome)| Some((sequence, outcome.err()?))).next().unwrap();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    running.close("source").unwrap();
    assert_eq!(push(&running, pushed, TIMEOUT).unwrap_err().kind(), ErrorKind::Closed);
    let pulled = std::iter::from_fn(|| running.pull("sink", TIMEOUT).unwrap()).map(|frame| frame.stamp().sequence);
    assert!(pulled.eq(0..pushed));
    running.join().unwrap();
}

#[test]
fn mistakes_with_the_handle_are_named() {
    let text = chain_text(APP, &[], "app:");
    let pipeline = Pipeline::parse(&text, Path::new("app.toml")).unwrap();
    assert!(pipeline.run(&options(), &|_| ()).err().unwrap().to_string().contains("Pipeline::start"));
    let running = pipeline.start(&options()).unwrap();
    let wrong = surface_of(packed(Format::Gray8, 1, 4), &SAMPLES);
    assert!(
        running.push("source", &wrong, Stamp::default(), TIMEOUT).unwrap_err().message().contains("takes gray8 4x1")
    );
    assert!(running.pull("snik", TIMEOUT).unwrap_err().to_string().contains("sink"));
    push(&running, 0, TIMEOUT).unwrap();
    assert!(running.join().err().unwrap().message().contains("frames that were not pulled"));
    let vague = Pipeline::parse(&chain_text("uri = 'app:'", &[], "app:"), Path::new("app.toml")).unwrap();
    assert!(vague.start(&options()).err().unwrap().to_string().contains("give its `format` and `size`"));
}
