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
