//! Tracking and counting on a simulated board.

use std::fmt::Write;

use planeflow::sim::{Fault, FaultKind};
use planeflow_pipelines::Goldens;

use super::*;

/// Three boxes go right through a line, one after another, in 300 frames.
fn door(folder: &Path, sinks: &str) -> Simulation {
    let mut lines = String::new();
    for frame in 0..300_u64 {
        let x = frame % 100 * 6;
        let item =
            format!(r#"{{"x0":{x},"y0":{},"x1":{},"y1":{}}}"#, frame / 100 * 150, x + 40, frame / 100 * 150 + 90);
        writeln!(lines, r#"{{"timestamp_ns":{},"boxes":[{item}]}}"#, frame * 40_000_000).unwrap();
    }
    std::fs::write(folder.join("boxes.jsonl"), lines).unwrap();
    let text = format!(
        "source = {{ uri = 'boxes.jsonl', size = [640, 480] }}\n\
         stage = [{{ op = 'track-objects' }}, {{ op = 'count', lines = {{ door = [[320, 0], [320, 480]] }} }}]\n\
         sink = [{sinks}]"
    );
    let pipeline = Pipeline::parse(&text, &folder.join("door.toml")).unwrap();
    Simulation::new(pipeline, Board::find(BOARD).unwrap().platform()).unwrap().lasting(ms(60_000))
}

#[test]
fn a_file_of_lists_is_counted_once_however_many_frames_are_lost() {
    let folder = tempfile::tempdir().unwrap();
    let lossy = door(folder.path(), "{ uri = 'null:' }").with_fault(Fault::new(FaultKind::Lose(0.5))).keeping_frames(1);
    for run in lossy.runs(0..5) {
        run.unwrap().assert_total("door", "right", 3).assert_total("door", "left", 0);
    }
}

#[test]
fn a_golden_of_events_names_the_first_line_that_differs() {
    let folder = tempfile::tempdir().unwrap();
    let simulation = door(folder.path(), "{ uri = 'null:', when = 'count', name = 'events' }").keeping_frames(10);
    let path = folder.path().join("golden/events.jsonl");
    let lines = simulation.run().unwrap().sink("events").lines();
    assert_eq!(lines.matches(r#""direction":"right""#).count(), 3);
    assert!(Goldens::Check.compare_lines(&lines, &path).unwrap_err().help().unwrap().contains("UPDATE_GOLDEN"));
    Goldens::Update.compare_lines(&lines, &path).unwrap();
    simulation.with_seed(9).run().unwrap().sink("events").assert_golden_lines(&path);
    let shorter = lines.split_inclusive('\n').take(2).collect::<String>();
    assert!(Goldens::Check.compare_lines(&shorter, &path).unwrap_err().message().starts_with("line 3 "));
}

#[test]
fn a_slow_sink_of_a_camera_loses_pictures_and_no_events() {
    let text = camera("camera", "fps = 30")
        + "[[stage]]\nop = 'blobs'\n[[stage]]\nop = 'track-objects'\n\
           [[stage]]\nop = 'count'\nlines = { door = [[30, 0], [30, 48]] }\n\
           [[sink]]\nname = 'events'\nuri = 'null:'\n[[sink]]\nname = 'video'\ninput = 'camera'\nuri = 'null:'\n\
           [[cost]]\nof = 'video'\nms = 100\n[[cost]]\nof = 'events'\nms = 1\n";
    let run =
        simulation(&[text], "{ kind = 'slow', of = 'events', factor = 500, at_s = 2, for_s = 0.4 }", 5).run().unwrap();
    run.sink("events").assert_no_drops();
    assert!(run.sink("video").profile().dropped > 50);
}
