//! What a newcomer runs first, in an empty folder.

use std::fs;

use crate::{assert_says, planeflow, stderr, stdout};

#[test]
fn each_new_pipeline_without_a_model_runs_where_it_is_written() {
    for job in ["count", "edges", "photos-to-tensor", "raw-to-tensor", "isp", "stereo", "tracks"] {
        let folder = tempfile::tempdir().unwrap();
        assert_says(stdout(&planeflow(&folder, &format!("new {job} here")).assert().success()), &["planeflow run"]);
        planeflow(&folder, &format!("run here/{job}.toml --frames 1")).assert().success();
        assert!(folder.path().join("here/out").read_dir().unwrap().count() > 0, "{job}");
    }
}

#[test]
fn new_shares_what_is_the_same_and_replaces_nothing() {
    let folder = tempfile::tempdir().unwrap();
    planeflow(&folder, "new classify").assert().success();
    assert!(!stdout(&planeflow(&folder, "new detect").assert().success()).contains("wrote export.py"));
    fs::write(folder.path().join("lens.yaml"), "mine").unwrap();
    assert_says(stderr(&planeflow(&folder, "new raw-to-tensor").assert().failure()), &["lens.yaml", "another folder"]);
    assert_eq!(fs::read(folder.path().join("lens.yaml")).unwrap(), b"mine");
    assert!(!folder.path().join("raw-to-tensor.toml").exists());
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = planeflow(&tempfile::tempdir().unwrap(), &format!("completions {shell}")).assert().success();
        assert_says(stdout(&script), &["no-fuse", "doctor"]);
    }
}

#[test]
fn a_first_command_that_is_nearly_right_gets_its_cure() {
    let folder = tempfile::tempdir().unwrap();
    planeflow(&folder, "new count").assert().success();
    fs::write(folder.path().join("short.mp4"), [0xff; 16]).unwrap();
    fs::write(folder.path().join("long.mp4"), vec![0xff; 2 << 20]).unwrap();
    for (arguments, parts) in [
        ("run count", ["cannot read", "did you mean \"count.toml\""]),
        ("run edges.toml", ["cannot read", "`planeflow new`"]),
        ("run short.mp4", ["not a pipeline file", "`--input`"]),
        ("run long.mp4", ["not a pipeline file", "`--input`"]),
        ("run count.toml short.mp4", ["unexpected argument", "put `--input` before it"]),
        ("run count.toml --input 0", ["no file \"0\"", "`v4l2:/dev/video0`"]),
        ("run --view count.toml", ["that is a file", "after it"]),
        ("run count.toml --view board:80", ["give a port", "127.0.0.1:8080"]),
        ("run count.toml --set count.lines.door=1", ["a part of `lines`", "`count.lines={ door = VALUE }`"]),
    ] {
        assert_says(stderr(&planeflow(&folder, arguments).assert().failure()), &parts);
    }
    assert!(!stderr(&planeflow(&folder, "ops box short.mp4").assert().failure()).contains("--input"));
}

#[test]
fn the_test_scenes_length_does_not_cut_other_frames_short() {
    let folder = tempfile::tempdir().unwrap();
    planeflow(&folder, "new count").assert().success();
    fs::write(folder.path().join("own.raw"), vec![0; 500 * 64 * 36]).unwrap();
    let small = "--set camera.format=gray8 --set camera.size=[64,36] --set resize.size=[64,36]";
    let run = format!("run count.toml {small} --output video=null: --output events=null:");
    assert_says(stderr(&planeflow(&folder, &run).assert().success()), &["video: 450 frame(s)"]);
    let own = planeflow(&folder, &format!("{run} --set camera.uri=own.raw")).assert().success();
    assert_says(stderr(&own), &["video: 500 frame(s)"]);
}
