//! Planning from measured costs.
//!
//! [`tune`] times a graph's kernels in several shapes, and the whole graph with other cuts and engines, and keeps the
//! winners in a [`TimingCache`]. A plan uses them through [`PlanOptions::tuning`](crate::PlanOptions::tuning). The same
//! cache gives the same plan, and no choice changes a byte of output.

mod costs;
mod race;
mod search;

pub(crate) use costs::REST;
pub use costs::measure_costs;
pub use race::{Comparison, profiling_cost};
pub use search::{Outcome, TuneError, TuneOptions, tune};

pub use crate::hal::Shape;
pub use crate::timings::{CacheError, Device, Entry, Goal, Key, Mismatch, TimingCache, Tuning};
