//! `planeflow tune` and `cache`, and how the other commands use the cache.

use std::fs::{read, read_to_string, write};

use crate::{MASKS, assert_says, folder_with, planeflow, process, stderr, stdout};

const TUNE: &str = "tune pipeline.toml --threads 2";

#[test]
fn a_second_tune_measures_nothing_and_run_and_plan_use_the_first() {
    let folder = folder_with(MASKS);
    planeflow(&folder, "run pipeline.toml --output before.raw").assert().success();
    assert_says(stdout(&planeflow(&folder, TUNE).assert().success()), &["tuned for throughput", "saved"]);
    let saved = read(folder.path().join("cache/timings.json")).unwrap();
    assert_says(stdout(&planeflow(&folder, TUNE).assert().success()), &["measured nothing"]);
    assert_eq!(read(folder.path().join("cache/timings.json")).unwrap(), saved);

    let is_tuned = |flags: &str| {
        stdout(&planeflow(&folder, &format!("plan pipeline.toml {flags}")).assert().success()).contains("tuned for")
    };
    assert_eq!(
        ["--threads 2", "--threads 2 --no-cache", "--threads 3", "--threads 2 --goal latency"].map(is_tuned),
        [true, false, false, false]
    );
    assert_says(
        stderr(&planeflow(&folder, "run pipeline.toml --threads 2").assert().success()),
        &["tuned for throughput"],
    );
    assert_eq!(read(folder.path().join("out.raw")).unwrap(), read(folder.path().join("before.raw")).unwrap());
}

#[test]
fn processes_that_tune_at_once_lose_no_entries() {
    let folder = folder_with(MASKS);
    let start =
        |flags| process(&folder, &format!("{TUNE} {flags}")).stdout(std::process::Stdio::null()).spawn().unwrap();
    for mut child in ["--in-flight 1", "--in-flight 2", "--goal latency"].map(start) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(stdout(&planeflow(&folder, "cache show").assert().success()).matches("a plan for").count(), 3);
}

#[test]
fn a_bad_cache_is_named_and_left_alone_and_a_run_goes_on() {
    let folder = folder_with(MASKS);
    planeflow(&folder, &format!("{TUNE} --cache good.json")).assert().success();
    let good = read_to_string(folder.path().join("good.json")).unwrap();
    let cases = [
        (good.as_bytes()[..good.len() / 2].to_vec(), "cut short"),
        (vec![0xff; 100], "UTF-8"),
        (br#"{"version": 1}"#.to_vec(), "not a planeflow timing cache"),
        (good.replace(r#""version":1"#, r#""version":7"#).into_bytes(), "format version 7"),
        (good.replace(r#""cpu":""#, r#""cpu":"another "#).into_bytes(), "--ignore-mismatch"),
    ];
    for (bytes, why) in cases {
        write(folder.path().join("bad.json"), &bytes).unwrap();
        let run = planeflow(&folder, "run pipeline.toml --threads 2 --cache bad.json").assert().success();
        assert_says(stderr(&run), &["going on without", "bad.json", why]);
        assert!(!stderr(&run).contains("tuned"));
        for command in [TUNE, "cache reset", "cache merge good.json"] {
            assert_says(
                stderr(&planeflow(&folder, &format!("{command} --cache bad.json")).assert().code(1)),
                &["bad.json", why],
            );
        }
        assert_eq!(read(folder.path().join("bad.json")).unwrap(), bytes);
    }

    // The last of those is whole, and from another device.
    let says = |command: &str, part| assert_says(stdout(&planeflow(&folder, command).assert().success()), &[part]);
    says("cache show --cache bad.json", "not this machine");
    says("plan pipeline.toml --threads 2 --cache bad.json --ignore-mismatch", "tuned for");
    planeflow(&folder, "cache merge bad.json").assert().code(1);
    says("cache merge bad.json --ignore-mismatch", "added");
    says("cache merge good.json", "added 0 entries");
    says("plan pipeline.toml --threads 2", "tuned for");
    says("cache reset", "forgot");
    says("cache show", ": 0 entries");
}

#[test]
fn a_live_pipeline_with_branches_is_tuned_without_dropping_frames() {
    let folder = folder_with(&(MASKS.replace("frames = 4", "fps = 30") + "[[sink]]\ninput = 'gamma'\nuri = 'null:'"));
    planeflow(&folder, TUNE).assert().success();
    let plan = planeflow(&folder, "plan pipeline.toml --threads 2").assert().success();
    assert_says(stdout(&plan), &["tuned for throughput", "for \"sink\", on a stream of its own"]);
}

#[test]
fn a_routine_is_timed_on_what_the_steps_before_it_wrote() {
    for example in ["count", "tags"] {
        let folder = folder_with("");
        planeflow(&folder, &format!("new {example}")).assert().success();
        let tune = format!("tune {example}.toml --costs --set camera.size=[320,180]");
        assert_says(stdout(&planeflow(&folder, &tune).assert().success()), &["more after a rest"]);
    }
}

#[test]
fn the_model_is_not_tuned() {
    let refusal = planeflow(&folder_with(MASKS), "tune pipeline.toml --engine pva").assert().code(1);
    assert_says(stderr(&refusal), &["only a model"]);
}
