//! Simulated runs: the field's cases, the board's model, the test kit, and random graphs against the runtime's checks.

mod board;
mod branches;
mod counting;
mod faults;
mod field_cases;
mod kit;
mod random;

use std::path::Path;
use std::time::Duration;

use planeflow::sim::Tally;
use planeflow_board::Board;
use planeflow_pipelines::Pipeline;
use planeflow_pipelines::sim::{Run, Scenario, Simulation};

const BOARD: &str = "orin-nx-16";

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn example(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../pipelines/examples/simulation").join(name)
}

/// A small grey camera, with `keys` added.
fn camera(name: &str, keys: &str) -> String {
    format!("[[source]]\nname = '{name}'\nuri = 'pattern:'\nformat = 'gray8'\nsize = [64, 48]\n{keys}\n")
}

/// A stage on `engine` that is declared to take that long.
fn stage(name: &str, input: &str, engine: &str, ms: f64) -> String {
    format!(
        "[[stage]]\nname = '{name}'\ninput = '{input}'\nop = 'gaussian'\nsize = 3\nengine = '{engine}'\n\
         [[cost]]\nof = '{name}'\nms = {ms}\n"
    )
}

fn sink(name: &str, input: &str, keys: &str) -> String {
    format!("[[sink]]\nname = '{name}'\ninput = '{input}'\nuri = 'null:'\n{keys}\n")
}

/// A camera `eye` of 30 fps, a stage `work` of a millisecond on the GPU, and a sink `out`.
fn simple(keys: &str) -> [String; 3] {
    [camera("eye", &format!("fps = 30\n{keys}")), stage("work", "eye", "gpu", 1.0), sink("out", "work", "")]
}

/// `faults` is the inside of a list of inline tables.
fn simulation(tables: &[String], faults: &str, seconds: u64) -> Simulation {
    let pipeline = Pipeline::parse(&tables.concat(), Path::new("pipeline.toml")).unwrap();
    let scenario = Scenario::parse(&format!("fault = [{faults}]"), Path::new("scenario.toml")).unwrap();
    let simulation = Simulation::new(pipeline, Board::named(BOARD).unwrap().platform()).unwrap();
    simulation.with_scenario(scenario).lasting(Duration::from_secs(seconds))
}

/// Captured, delivered, dropped, failed and in flight.
fn counts(run: &Run) -> [u64; 5] {
    let Tally { captured, delivered, dropped, failed, in_flight, .. } = run.outcome().total();
    assert_eq!(captured, delivered + dropped + failed + in_flight);
    [captured, delivered, dropped, failed, in_flight]
}

#[track_caller]
fn assert_notes(run: &Run, part: &str) {
    let notes = &run.outcome().profile.notes;
    assert!(notes.iter().any(|note| note.contains(part)), "{part:?} is not in {notes:?}");
}
