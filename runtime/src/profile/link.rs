//! What crossed between this process and others.

use serde::{Deserialize, Serialize};

/// One end of a link.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Link {
    /// The source's or the sink's.
    pub name: String,
    /// What both ends call it.
    pub key: String,
    /// Whether it is a sink's end.
    pub sends: bool,
    /// The frames that it took, or that a receiver confirmed.
    pub frames: u64,
    /// Their bytes as they crossed, where that was not through shared memory.
    pub bytes: u64,
    /// Frames that a receiver had no room for, or that found none.
    pub lost: u64,
    /// Frames that were sent again, since their receiver or worker had gone.
    pub resent: u64,
    /// Messages that were malformed or too large.
    pub refused: u64,
    /// From a sink's having a frame to this source's having it: the median and the 99th percentile of the latest.
    pub transit_ns: Option<[u64; 2]>,
    /// The other ends that a sink has met.
    pub peers: Vec<Peer>,
}

/// A receiver, as a sink knows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Peer {
    /// Its host's name in the pipeline file, or its source's.
    pub name: String,
    /// Whether its frames went through shared memory.
    pub shares_memory: bool,
    /// How far its time of day is ahead of this host's.
    pub clock_offset_ns: i64,
    /// The most by which that can be wrong: half of the shortest recent round trip. `None` until there is one.
    pub clock_error_ns: Option<u64>,
}
