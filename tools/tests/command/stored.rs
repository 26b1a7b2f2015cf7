//! Files that the first release wrote. Those that it only writes must keep their keys and types.

use std::fs::{copy, read, read_to_string};
use std::time::Duration;

use planeflow_pipelines::sim::Simulation;
use serde_json::Value;
use tempfile::TempDir;

use crate::{folder_with, in_checkout, planeflow, stdout};

fn stored(name: &str) -> String {
    read_to_string(in_checkout("tests/stored").join(name)).unwrap()
}

fn with_pipeline() -> TempDir {
    let folder = folder_with(&stored("pipeline-1.toml"));
    copy(in_checkout("tests/stored/board-1.toml"), folder.path().join("board.toml")).unwrap();
    folder
}

/// A program that read `old` can read `new`.
fn assert_extends(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old.iter().for_each(|(key, old)| {
            let path = format!("{path}/{key}");
            let new = new.get(key).unwrap_or_else(|| panic!("{path} is gone"));
            assert!(!["format", "version"].contains(&key.as_str()) || new == old, "{path} is {new}");
            assert_extends(new, old, &path);
        }),
        (Value::Array(new), Value::Array(old)) => {
            new.iter().zip(old).take(1).for_each(|(new, old)| assert_extends(new, old, path));
        }
        // A value may be absent on one machine.
        (Value::Null, _) | (_, Value::Null) => {}
        _ => assert_eq!(std::mem::discriminant(new), std::mem::discriminant(old), "{path}"),
    }
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_pipeline_file_gives_its_lists_and_slots() {
    let folder = with_pipeline();
    planeflow(&folder, "run pipeline.toml").assert().success();
    for (name, old) in [("list.jsonl", "list-1-corners.jsonl"), ("batch.slots.jsonl", "slots-1.jsonl")] {
        let written = read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(written.lines().count(), 3);
        for (new, old) in written.lines().map(json).zip(stored(old).lines().map(json)) {
            old.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&new[key], value, "{name}: {key}"));
        }
    }
}

#[test]
fn goldens_still_hold() {
    let simulation = Simulation::load(in_checkout("tests/stored/pipeline-1.toml"), "orin-nx-16").unwrap();
    let run = simulation.lasting(Duration::from_millis(200)).keeping_frames(2).run().unwrap();
    // Copies, so that a run that updates goldens leaves the stored ones alone.
    let folder = TempDir::new().unwrap();
    for (sink, name, kind) in [("picture", "golden-1-picture", "png"), ("batch[0]", "golden-1-tensor", "npy")] {
        for file in [format!("{name}.{kind}"), format!("{name}.format")] {
            copy(in_checkout("tests/stored").join(&file), folder.path().join(file)).unwrap();
        }
        run.sink(sink).assert_golden(1, folder.path().join(name));
    }
}

#[test]
fn the_json_of_each_command_keeps_its_keys() {
    let folder = with_pipeline();
    for (command, old) in [
        ("plan pipeline.toml --engine cpu --json", "plan-1.json"),
        ("bench pipeline.toml --engine cpu --json --repeat 1 --min-repeat-ms 1", "bench-1.json"),
        ("sim pipeline.toml --board board.toml --seconds 1 --json", "sim-1.json"),
    ] {
        let ran = planeflow(&folder, command).assert().success();
        assert_extends(&json(stdout(&ran)), &json(&stored(old)), old);
    }
}

#[test]
fn a_self_test_keeps_its_keys() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("planeflow-self-test.json");
    planeflow(&folder, "doctor --self-test").assert().success();
    assert_extends(&json(&read_to_string(path).unwrap()), &json(&stored("self-test-1.json")), "self-test");
}

#[test]
fn a_bench_is_still_compared() {
    let folder = TempDir::new().unwrap();
    copy(in_checkout("tests/stored/bench-1.json"), folder.path().join("old.json")).unwrap();
    planeflow(&folder, "compare old.json old.json").assert().success();
}

#[test]
fn a_recording_keeps_the_pairs_that_were_made_by_order() {
    let folder = folder_with(
        "source = [{ uri = 'pair.mcap', name = 'left' }, { uri = 'pair.mcap', name = 'right' }]
         stage = [{ op = 'absdiff', inputs = ['left', 'right'] }]
         sink = [{ uri = 'out.raw' }]",
    );
    copy(in_checkout("tests/stored/recording-1-pair.mcap"), folder.path().join("pair.mcap")).unwrap();
    planeflow(&folder, "run pipeline.toml").assert().success();
    assert_eq!(read(folder.path().join("out.raw")).unwrap(), [9, 9, 18, 18, 27, 27, 36, 36]);
}
