//! What an engine can say of a kernel without timing it.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What keeps one more block off a multiprocessor. Where several do, it is the first of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Limiter {
    Warps,
    Blocks,
    Registers,
    SharedMemory,
    Barriers,
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Warps => "warp slots",
            Self::Blocks => "block slots",
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
            Self::Barriers => "barriers",
        })
    }
}

/// How a launch fills a multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// In a block.
    pub threads: u32,
    /// For each thread.
    pub registers: u32,
    /// Static and dynamic, for each block.
    pub shared_bytes: usize,
    /// That a multiprocessor holds at once. Zero if the launch would be refused.
    pub blocks: u32,
    /// The share of its warp slots that they fill.
    pub fraction: f64,
    /// Why there are not more.
    pub limiter: Limiter,
}

impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { threads, registers, shared_bytes, blocks, fraction, limiter } = self;
        write!(
            f,
            "{:.0}%, limited by {limiter} ({blocks} blocks of {threads} threads, {registers} registers, {shared_bytes} \
             bytes shared)",
            fraction * 100.0
        )
    }
}

/// How long a program would take. Modelled, never measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// From being given a VPU to the kernel's start.
    pub setup: Duration,
    /// The kernel's run, with its transfers.
    pub execution: Duration,
    /// From the kernel's end to the program's.
    pub teardown: Duration,
}

impl Timing {
    /// All three.
    pub fn total(&self) -> Duration {
        self.setup + self.execution + self.teardown
    }

    pub(crate) fn nanoseconds(self) -> [u64; 3] {
        [self.setup, self.execution, self.teardown].map(|time| time.as_nanos() as u64)
    }
}
