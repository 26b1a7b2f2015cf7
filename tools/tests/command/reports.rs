//! `planeflow plan`, `bench`, `ops` and `doctor`.

use serde_json::{Value, json};

use crate::{MASKS, assert_says, folder_with, in_checkout, planeflow, stdout};

fn report(text: &str, arguments: &str) -> String {
    let folder = folder_with(text);
    stdout(&planeflow(&folder, arguments).assert().success()).into()
}

#[test]
fn a_plan_needs_no_input_and_writes_no_output() {
    let folder = folder_with(MASKS);
    let plan = planeflow(&folder, "plan pipeline.toml --input absent.raw").assert().success();
    let parts =
        ["engine: cpu (chosen by auto", "gamma + threshold", "because a sink takes it", "moved for", "peak memory"];
    assert_says(stdout(&plan), &parts);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_plan_in_json_links_its_steps_through_buffers() {
    let plan: Value = report(MASKS, "plan pipeline.toml --json --no-fuse --engine cpu --in-flight 2").parse().unwrap();
    let each =
        |list: &str, key: &str| Value::from_iter(plan[list].as_array().unwrap().iter().map(|item| item[key].clone()));
    assert_eq!([&plan["version"], &plan["engine"], &plan["bytes_moved"]], [&json!(1), &json!("cpu"), &json!(16)]);
    assert_eq!(each("steps", "cut"), json!(["fusion is off", "a sink takes it"]));
    assert_eq!([each("steps", "inputs"), each("steps", "output")], [json!([[0], [1]]), json!([1, 2])]);
    assert_eq!(each("buffers", "count"), json!([2, 1, 2]));
    assert_eq!(plan["sinks"], json!([{ "name": "sink", "buffer": 2, "route": null }]));
}

#[test]
fn a_plan_in_dot_escapes_names() {
    let text = MASKS.replace("above", "name = \"a\\\"];\\n&lt;\\\\\"\nabove");
    let lines = [
        "digraph plan {",
        r#"  step0 [shape=box, label="[cpu]\ngamma\na\"]; &amp;lt;\\"];"#,
        r#"  source0 -> step0 [label="gray8 2x2"];"#,
        r#"  step0 -> sink0 [label="gray8 2x2"];"#,
    ];
    assert_says(&report(&text, "plan pipeline.toml --dot"), &lines);
}

#[test]
fn a_bench_reports_its_median() {
    let bench: Value = report(MASKS, "bench pipeline.toml --engine cpu --threads 1 --repeat 3 --json").parse().unwrap();
    let times = ["min_us", "median_us", "max_us"].map(|key| bench[key].as_f64().unwrap());
    assert!(times[0] > 0.0 && times.is_sorted() && bench["timings_us"].as_array().unwrap().len() == 3, "{bench}");
    let flags = "--repeat 2 --number 3 --min-repeat-ms 0 --limit-zero-time-iterations 1 --cooldown-interval-ms 1 \
        --repeats-to-cooldown 0 --cache-flush-bytes 1MiB";
    assert_says(&report(MASKS, &format!("bench pipeline.toml {flags}")), &["engine: cpu", "2 timings of 3072 frames"]);
    assert_says(
        &report(&MASKS.replace("frames = 4", "fps = 30"), "bench pipeline.toml --profiling-cost --repeat 1"),
        &["with profiling", "µs a frame"],
    );
    let refusal = planeflow(&folder_with(MASKS), "bench pipeline.toml --cache-flush-bytes 2GiB").assert().code(1);
    assert_says(crate::stderr(&refusal), &["use at most 1073741824"]);
}

#[test]
fn a_plan_for_a_board_uses_its_gpu_in_place_and_says_why_occupancy_is_missing() {
    let folder = folder_with(MASKS);
    let mut command = planeflow(&folder, "plan pipeline.toml --board orin-nano-8");
    let plan = command.env("PLANEFLOW_NVRTC", "absent.so").assert().success();
    assert_says(stdout(&plan), &["sm_87 with 8 multiprocessors", "step 1: gpu kernel", "in mapped memory"]);
    assert_says(crate::stderr(&plan), &["occupancy is not shown", "PLANEFLOW_NVRTC"]);
}

#[test]
fn ops_lists_each_key_with_its_values() {
    let median = report("", "ops median");
    assert_says(
        &median,
        &["size: integer or [2 x integer] (required)", r#"border: "replicate" or "mirror" or "zero""#],
    );
    assert_says(&report("", "ops"), &[&median, "lacks: pva", "\nundistort\n"]);
}

#[test]
fn the_stage_reference_is_current() {
    let page = std::fs::read_to_string(in_checkout("docs/stages.md")).unwrap();
    assert!(page == report("", "ops --markdown"), "run `planeflow ops --markdown > docs/stages.md`");
}

#[test]
fn doctor_says_why_an_engine_is_missing() {
    let doctor = planeflow(&".", "doctor").env("PLANEFLOW_NVRTC", "absent.so").assert().success();
    assert_says(stdout(&doctor), &["cpu:  ", "gpu:    missing: ", "help: ", "nvrtc:  missing: NVRTC (absent.so)"]);
    let doctor = planeflow(&".", "doctor").env("PATH", "").assert().success();
    assert_says(stdout(&doctor), &["ffmpeg: missing: ", "apt install ffmpeg"]);
}

#[test]
fn dma_shows_each_view_and_labels_its_times_as_modelled() {
    let dma = |flags: &str| report(MASKS, &format!("dma pipeline.toml{flags}"));
    assert_says(
        &dma(""),
        &[
            "agx-orin-64: a model of its generation 2 PVA",
            "gamma + threshold",
            "µs modelled",
            "1 of 2 VPUs have no work",
        ],
    );
    assert_says(&dma(" --board agx-xavier --descriptors"), &["generation 1", "descriptor 0: ", "from DRAM buffer 0"]);
    assert_says(&dma(" --channels --warnings"), &["channel 1, \"lookups\"", "warning: "]);
    assert!(dma(" --graph").starts_with("digraph dma {"));
}

#[test]
fn a_board_without_a_pva_says_so() {
    let refusal =
        planeflow(&folder_with(MASKS), "run pipeline.toml --engine pva --board orin-nano-8").assert().failure();
    assert_says(crate::stderr(&refusal), &["orin-nano-8 has no PVA", "agx-thor"]);
}
