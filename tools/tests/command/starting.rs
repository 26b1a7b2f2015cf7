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
