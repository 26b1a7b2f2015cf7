//! The cases that every engine must pass. A crate with an engine of its own runs [`trials`] on [`Target::Other`].

mod batches;
mod delegates;
pub mod detections;
mod graphs;
mod live;
mod memory;
mod outputs;
pub mod parameters;
mod passes;
mod pixels;
mod profiling;
pub mod rates;
mod sessions;
pub mod stages;
mod streams;
mod tags;
mod tuning;

use libtest_mimic::Trial;

use crate::Target;

type Case = (&'static str, fn(Target));

/// Names each function after itself.
macro_rules! cases {
    ($($function:ident),* $(,)?) => {
        pub(super) const CASES: &[super::Case] = &[$((stringify!($function), $function)),*];
    };
}
use cases;

/// The whole suite, for `libtest_mimic::run`.
pub fn trials(target: Target) -> Vec<Trial> {
    let modules = [
        ("pixels", pixels::CASES),
        ("passes", passes::CASES),
        ("outputs", outputs::CASES),
        ("delegates", delegates::CASES),
        ("batches", batches::CASES),
        ("detections", detections::CASES),
        ("tags", tags::CASES),
        ("sessions", sessions::CASES),
        ("rates", rates::CASES),
        ("parameters", parameters::CASES),
        ("memory", memory::CASES),
        ("streams", streams::CASES),
        ("live", live::CASES),
        ("profiling", profiling::CASES),
        ("tuning", tuning::CASES),
    ];
    let of_module = |(module, cases): (&'static str, &'static [Case])| {
        cases.iter().map(move |(name, case)| target.trial(&format!("{module}::{name}"), *case))
    };
    modules.into_iter().flat_map(of_module).chain(stages::trials(target)).chain(graphs::trials(target)).collect()
}
