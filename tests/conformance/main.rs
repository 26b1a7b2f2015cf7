//! One suite, crossed with every engine.
//!
//! GPU cases are ignored where there is no GPU, unless `PLANEFLOW_REQUIRE=gpu`. `PLANEFLOW_SEEDS` sets how many random
//! graphs each target runs.

mod delegates;
mod graphs;
mod kernels;
mod live;
mod occupancy;
mod passes;
mod pixels;
mod profiling;
mod sessions;
mod stages;
mod streams;
mod tuning;

use libtest_mimic::Arguments;
use planeflow_tests::Target;

type Case = (&'static str, fn(Target));

/// Names each function after itself.
macro_rules! cases {
    ($($function:ident),* $(,)?) => {
        pub(crate) const CASES: &[crate::Case] = &[$((stringify!($function), $function)),*];
    };
}
use cases;

fn main() {
    let mut trials = kernels::trials();
    for target in Target::all() {
        for (module, cases) in [
            ("pixels", pixels::CASES),
            ("passes", passes::CASES),
            ("delegates", delegates::CASES),
            ("sessions", sessions::CASES),
            ("streams", streams::CASES),
            ("live", live::CASES),
            ("profiling", profiling::CASES),
            ("tuning", tuning::CASES),
        ] {
            trials.extend(cases.iter().map(|(name, case)| target.trial(&format!("{module}::{name}"), *case)));
        }
        trials.extend(stages::trials(target).chain(graphs::trials(target)));
    }
    trials.push(stages::coverage());
    trials.extend(occupancy::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
