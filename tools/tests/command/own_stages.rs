//! The example program, which is the command with three more stages.

use super::*;

fn example(folder: &TempDir, arguments: &str) -> Command {
    let program = Path::new(env!("CARGO_BIN_EXE_planeflow")).with_file_name("examples/own_stages");
    let built_in = process(folder, arguments);
    let mut command = Command::new(program);
    command.current_dir(folder).args(built_in.get_args());
    command.envs(built_in.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

fn folder_of(file: &str) -> TempDir {
    folder_with(&std::fs::read_to_string(in_checkout("tools/examples/own_stages").join(file)).unwrap())
}

#[test]
fn registered_stages_fuse_and_show_in_the_reference_and_in_profiles() {
    let folder = folder_of("pipeline.toml");
    assert_says(stderr(&planeflow(&folder, "run pipeline.toml").assert().failure()), &["unknown stage \"solarize\""]);
    assert_says(stdout(&example(&folder, "ops dither").assert().success()), &["each pixel's error", "lacks: gpu, pva"]);

    let run = example(&folder, "run pipeline.toml --engine pva --profile out").assert().success();
    assert_says(stderr(&run), &["\"dither\": it runs on the cpu, as it has no code for the pva"]);
    let profile: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("out/profile.json")).unwrap()).unwrap();
    let steps: Vec<String> = (0..2).map(|step| profile["steps"][step]["stages"].to_string()).collect();
    assert_eq!(steps, [r#"["convert","solarize","gaussian"]"#, r#"["dither"]"#]);
}

#[test]
fn a_stage_that_is_only_cuda_says_on_which_line_it_needs_a_gpu() {
    let refused = example(&folder_of("gpu.toml"), "run pipeline.toml").assert().failure();
    assert_says(stderr(&refused), &["the gpu engine is not available", "pipeline.toml:9"]);
}
