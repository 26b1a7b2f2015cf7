//! `planeflow compile` and `doctor --self-test`, as far as they go without NVRTC. `.ci/aarch64` compiles kernels.

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

const PIPELINE: &str = "\
source = [{ uri = 'pattern:', format = 'gray8', size = [64, 64] }]
stage = [{ op = 'gaussian', size = 3 }]
sink = [{ uri = 'out.raw' }]
";

/// Runs the binary in a new folder, with no GPU and no NVRTC. Gives the folder and all that was printed.
#[track_caller]
fn planeflow(arguments: &str, exit_code: i32) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("pipeline.toml"), PIPELINE).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_planeflow"));
    command.envs([("CUDA_VISIBLE_DEVICES", ""), ("PLANEFLOW_NVRTC", "absent.so"), ("PLANEFLOW_CACHE", "cache")]);
    let assert = command.current_dir(&folder).args(arguments.split(' ')).assert().code(exit_code);
    let output = assert.get_output();
    (folder, String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap())
}

#[test]
fn compile_names_what_it_lacks() {
    for (flags, cure) in [
        ("", "name a board with --board"),
        (" --board agx-thor --sink null:", "set PLANEFLOW_NVRTC"),
        (" --board agx-thor --cache absent.json", "leave --cache out"),
    ] {
        let (folder, text) = planeflow(&format!("compile pipeline.toml --output kernels{flags}"), 1);
        assert!(text.contains(cure), "{text}");
        assert!(!folder.path().join("kernels").exists());
    }
}

fn passed_all(text: &str, target: &str) -> bool {
    let words: Vec<&str> = text.split(target).nth(1).unwrap_or_default().split_whitespace().collect();
    matches!(words[..], [passed, "of", all, "passed", ..] if passed == all && all != "0")
}

#[test]
fn the_self_test_passes_and_says_what_it_left_out() {
    let (folder, text) = planeflow("doctor --self-test", 0);
    assert!(text.contains("gpu with copies: not tested: ") && passed_all(&text, "pva model: "), "{text}");

    let file = std::fs::read(folder.path().join("planeflow-self-test.json")).unwrap();
    let report: Value = serde_json::from_slice(&file).unwrap();
    assert_eq!([&report["version"], &report["faults"]], [1, 0]);
    for engine in report["engines"].as_array().unwrap() {
        let is_gpu = engine["engine"].as_str().unwrap().starts_with("gpu");
        assert_eq!((engine["missing"].is_string(), engine["checks"].is_array()), (is_gpu, !is_gpu), "{engine}");
        // A stage that has PVA code and left for the CPU would pass untested.
        let checks = engine["checks"].as_array().into_iter().flatten();
        for warning in checks.flat_map(|check| check["warnings"].as_array().unwrap()) {
            assert!(warning.as_str().unwrap().contains("has no code for the pva"), "{warning}");
        }
    }
}

#[test]
fn the_self_test_shows_results_that_it_cannot_write() {
    let (_, text) = planeflow("doctor --self-test --output absent/results.json", 1);
    assert!(passed_all(&text, "pva model: ") && text.contains("name another file with --output"), "{text}");
}
