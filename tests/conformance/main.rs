//! One suite, crossed with every engine.
//!
//! GPU cases are ignored where there is no GPU, unless `PLANEFLOW_REQUIRE=gpu`. `PLANEFLOW_SEEDS` sets how many random
//! graphs each target runs.

mod kernels;
mod occupancy;
mod outsider;

use libtest_mimic::Arguments;
use planeflow_tests::Target;
use planeflow_tests::conformance::{self, stages};

fn main() {
    planeflow::register_engine(outsider::Late).unwrap();
    let targets = Target::all().into_iter().chain([Target::Other(outsider::NAME)]);
    let mut trials = kernels::trials();
    trials.extend(targets.flat_map(conformance::trials));
    trials.extend(outsider::trials());
    trials.push(stages::coverage());
    trials.extend(occupancy::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
