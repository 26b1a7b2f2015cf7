//! What a profiling stream measures, and the statistics that are kept of it.

mod batch;
mod context;
pub(crate) mod nvtx;
mod series;

pub(crate) use batch::{BatchRecord, Observer, ProgramRecord, Ticket};
pub use context::{BatchStatistics, ProfilingContext, ProgramStatistics};
pub(crate) use series::Series;
pub use series::{Statistics, Stretch};
