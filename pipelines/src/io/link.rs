//! What ROS topics, bags and Zenoh keys have in common as ends of a pipeline.

use std::sync::Weak;
use std::time::{Duration, Instant, SystemTime};

use super::zenoh::{Network, Role};
use crate::endpoint::LinkCounts;
use crate::lock::lock;
use crate::tables::{Compression, Qos};
use crate::{Error, ErrorKind};

/// How long a command other than `run` waits to learn what a source gives.
const PLANNING_PATIENCE: Duration = Duration::from_secs(5);
const FIRST_REMINDER: Duration = Duration::from_secs(3);
const REMINDER: Duration = Duration::from_secs(60);

/// What a table says of such an end.
#[derive(Clone, Default)]
pub(crate) struct LinkKeys {
    pub(crate) network: Network,
    pub(crate) role: Role,
    /// Whether its `queue` is "block", if it has one.
    pub(crate) blocks: Option<bool>,
    pub(crate) depth: Option<usize>,
    pub(crate) qos: Option<Qos>,
    pub(crate) compression: Option<Compression>,
    pub(crate) frame_id: Option<String>,
    pub(crate) avoids_shared_memory: bool,
    /// A run waits for a source's first frame, as long as it holds this.
    pub(crate) run: Option<Weak<()>>,
}

impl LinkKeys {
    /// Fails once nobody waits any more for a source that was opened at `start`.
    pub(super) fn keep_waiting(&self, start: Instant, trouble: impl FnOnce() -> String) -> Result<(), Error> {
        if self.run.as_ref().map_or(start.elapsed() < PLANNING_PATIENCE, |run| run.strong_count() > 0) {
            return Ok(());
        }
        Err(Error::new(trouble(), "start what sends its frames, or give its `format` and `size`")
            .with_kind(ErrorKind::Unavailable))
    }
}

/// Speaks of a wait that goes on: soon, and then now and again.
pub(super) struct Reminder(Option<Instant>);

impl Reminder {
    pub(super) fn new() -> Self {
        Self(None)
    }

    pub(super) fn is_due(&mut self) -> bool {
        let now = Instant::now();
        let is_due = *self.0.get_or_insert(now + FIRST_REMINDER) <= now;
        if is_due {
            self.0 = Some(now + REMINDER);
        }
        is_due
    }
}

pub(super) fn counts(name: &str, key: &str, sends: bool) -> LinkCounts {
    let mut link = planeflow::profile::Link::default();
    link.name = name.into();
    link.key = key.into();
    link.sends = sends;
    LinkCounts::new(link.into())
}

/// Counts a message that cannot be used. It speaks at the first, and whenever they have grown tenfold.
pub(super) fn refuse(counts: &LinkCounts, why: &Error) {
    let link = &mut *lock(counts);
    link.refused += 1;
    if 10_u64.pow(link.refused.ilog10()) == link.refused {
        let why: String = why.message().chars().take(300).flat_map(char::escape_debug).collect();
        log::warn!("{:?} has refused {} message(s) on {:?}: {why}", link.name, link.refused, link.key);
    }
}

pub(super) fn time_of_day() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// `bytes` with a few changed, removed or repeated.
#[cfg(test)]
pub(super) fn mutated(bytes: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len());
        match random.u8(..6) {
            0 => bytes.truncate(at.max(1)),
            1 => bytes[at] = random.u8(..),
            2 => bytes[at] = 255,
            3 => bytes[at] = random.digit(10) as u8,
            4 => drop(bytes.splice(at..at, vec![bytes[at]; random.usize(..24)])),
            _ => bytes[at] ^= 1 << random.u8(..8),
        }
    }
    bytes
}
