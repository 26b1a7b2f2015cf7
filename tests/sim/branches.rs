//! A slow branch costs only the sinks that it serves.

use super::*;

const LATEST: &str = "queue = 'keep-latest'";

#[test]
fn a_slow_stage_with_several_sinks_costs_no_other_sink_a_frame() {
    let tables = [
        camera("eye", "fps = 100"),
        sink("raw", "eye", LATEST),
        stage("slow", "eye", "cpu", 50.0),
        sink("first", "slow", LATEST),
        stage("after", "slow", "gpu", 1.0),
        sink("second", "after", LATEST),
    ];
    let run = simulation(&tables, "", 10).run().unwrap();
    run.sink("raw").assert_no_drops();
    for name in ["first", "second"] {
        run.sink(name).assert_gap_at_most(ms(200));
    }
}

#[test]
fn a_slow_stage_behind_a_shared_one_costs_only_its_own_sink() {
    let tables = [
        camera("eye", "fps = 100"),
        sink("raw", "eye", LATEST),
        stage("shared", "eye", "gpu", 1.0),
        sink("quick", "shared", LATEST),
        stage("slow", "shared", "cpu", 50.0),
        sink("late", "slow", LATEST),
    ];
    let run = simulation(&tables, "", 10).run().unwrap();
    for name in ["raw", "quick"] {
        run.sink(name).assert_no_drops();
    }
    run.sink("late").assert_gap_at_most(ms(200));
}

#[test]
fn a_slow_stage_with_state_behind_it_costs_no_other_sink_a_frame() {
    let tables = [
        camera("eye", "fps = 100"),
        sink("raw", "eye", LATEST),
        stage("slow", "eye", "cpu", 50.0),
        "[[stage]]\nop = 'temporal-denoise'\ninput = 'slow'\n".into(),
        sink("late", "temporal-denoise", LATEST),
    ];
    let run = simulation(&tables, "", 10).run().unwrap();
    run.sink("raw").assert_no_drops();
    run.sink("late").assert_gap_at_most(ms(200));
}

#[test]
fn a_slow_gate_costs_no_other_sink_a_frame() {
    let tables = [
        camera("eye", "fps = 100"),
        sink("raw", "eye", LATEST),
        stage("slow", "eye", "cpu", 50.0),
        "[[stage]]\nop = 'gamma'\ninput = 'eye'\nwhen = 'slow'\n".into(),
        sink("late", "gamma", LATEST),
    ];
    let run = simulation(&tables, "", 10).run().unwrap();
    run.sink("raw").assert_no_drops();
    run.sink("late").assert_gap_at_most(ms(200));
}

#[test]
fn a_slow_camera_costs_no_other_camera_a_frame() {
    let tables = [
        camera("one", "fps = 100"),
        stage("slow", "one", "cpu", 50.0),
        sink("late", "slow", ""),
        camera("two", "fps = 100"),
        stage("quick", "two", "cpu", 1.0),
        sink("prompt", "quick", ""),
    ];
    simulation(&tables, "", 10).run().unwrap().sink("prompt").assert_no_drops();
}

#[test]
fn a_stage_that_runs_on_every_fifth_frame_may_take_four_frames_time() {
    let tables = [
        camera("eye", "fps = 100"),
        stage("slow", "eye", "cpu", 40.0).replace("size = 3", "size = 3\nevery = 5"),
        sink("seldom", "slow", ""),
        "[[stage]]\nop = 'absdiff'\ninputs = ['eye', 'slow']\nabsent = 'hold'\n".into(),
        sink("always", "absdiff", ""),
    ];
    let run = simulation(&tables, "", 10).run().unwrap();
    for name in ["seldom", "always"] {
        run.sink(name).assert_no_drops();
    }
    let sinks = &run.outcome().profile.sinks;
    assert!((199..=200).contains(&sinks[0].delivered) && sinks[0].skipped == 800 && sinks[1].delivered > 990);
}
