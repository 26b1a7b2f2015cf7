//! Measurements, by the content of what was measured.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Choices, Device, Goal, Key};
use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::hal::Shape;
use crate::stored::{self, FormatError};

const FORMAT: stored::Format = stored::Format { name: "planeflow-timings", noun: "timing cache", version: 1 };

/// Why a cache cannot be used. Nothing was changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum CacheError {
    Unreadable(String),
    OtherDevice { ours: Box<Device>, theirs: Box<Device> },
    Shape(Shape),
    Io(String),
    InFile { path: PathBuf, cause: Box<CacheError> },
}

impl Explain for CacheError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Unreadable(reason) => {
                explanation!(Invalid, "{reason}", "move it away and tune again, or use the release that wrote it")
            }
            Self::OtherDevice { ours, theirs } => explanation!(
                Invalid,
                "it was measured on {theirs}, not on {ours}",
                "name another with --cache, or pass --ignore-mismatch, which in Rust is `Mismatch::Ignore`"
            ),
            Self::Shape(shape) => {
                explanation!(Invalid, "{shape} is not a shape that a kernel can have", "see the limits of `Shape`")
            }
            Self::Io(reason) => explanation!(Io, "{reason}", "check the path and its permissions"),
            Self::InFile { path, cause } => cause.explain().about(format_args!("timing cache {path:?}")),
        }
    }
}

display_explanation!(CacheError);

impl From<FormatError> for CacheError {
    fn from(error: FormatError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// What to do about measurements from another device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// An error.
    Refuse,
    /// They are used. The plan is still right, and may be slow.
    Ignore,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Winner {
    Kernel(Shape),
    Plan(Choices),
    /// Nothing was chosen: it is a step's time, for a simulation.
    Cost {
        wake_ns: u64,
    },
}

/// The best that was found for one kernel or for one whole plan, or the cost of one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// For people: what it was called when it was measured.
    pub name: String,
    /// For a frame, with the planner's own choices.
    pub default_ns: u64,
    /// For a frame, with the entry's.
    pub tuned_ns: u64,
    pub(crate) winner: Winner,
}

impl Entry {
    /// Of a kernel that is fastest in `shape`.
    pub fn of_kernel(name: &str, shape: Shape, default_ns: u64, tuned_ns: u64) -> Self {
        Self { name: name.into(), default_ns, tuned_ns, winner: Winner::Kernel(shape) }
    }

    /// Of a step that takes this long in a busy stream, and `wake_ns` longer on an idle machine. It goes under
    /// [`Key::of_cost`].
    pub fn of_cost(name: &str, nanoseconds: u64, wake_ns: u64) -> Self {
        Self { name: name.into(), default_ns: nanoseconds, tuned_ns: nanoseconds, winner: Winner::Cost { wake_ns } }
    }

    /// The shape, if it is a kernel's.
    pub fn shape(&self) -> Option<Shape> {
        if let Winner::Kernel(shape) = self.winner { Some(shape) } else { None }
    }

    /// The goal, if it is a whole plan's.
    pub fn goal(&self) -> Option<Goal> {
        self.choices().map(|choices| choices.goal)
    }

    /// What an idle machine adds, if it is a step's cost.
    #[doc(hidden)]
    pub fn wake_ns(&self) -> Option<u64> {
        if let Winner::Cost { wake_ns } = self.winner { Some(wake_ns) } else { None }
    }

    pub(crate) fn choices(&self) -> Option<&Choices> {
        if let Winner::Plan(choices) = &self.winner { Some(choices) } else { None }
    }

    fn check(&self) -> Result<(), CacheError> {
        let mut shapes = self
            .shape()
            .into_iter()
            .chain(self.choices().into_iter().flat_map(|choices| choices.shapes.values().copied()));
        shapes.find(|shape| !shape.is_valid()).map_or(Ok(()), |shape| Err(CacheError::Shape(shape)))
    }
}

/// What tuning has measured on one device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimingCache {
    device: Device,
    entries: BTreeMap<Key, Entry>,
}

impl TimingCache {
    /// An empty cache for `device`.
    pub fn new(device: Device) -> Self {
        Self { device, entries: BTreeMap::new() }
    }

    /// Where its times were measured.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Every entry, by key.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&Key, &Entry)> {
        self.entries.iter()
    }

    /// One entry.
    pub fn query(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(key)
    }

    /// Adds or replaces an entry.
    pub fn update(&mut self, key: Key, entry: Entry) -> Result<(), CacheError> {
        entry.check().map(|()| _ = self.entries.insert(key, entry))
    }

    /// Forgets every entry.
    pub fn reset(&mut self) {
        self.entries.clear();
    }

    /// Whether its times hold for `device`.
    #[doc(hidden)]
    pub fn check_device(&self, device: &Device, mismatch: Mismatch) -> Result<(), CacheError> {
        if mismatch == Mismatch::Ignore || self.device.matches(device) {
            return Ok(());
        }
        Err(CacheError::OtherDevice { ours: device.clone().into(), theirs: self.device.clone().into() })
    }

    /// Adds the entries of `other`, and returns how many were new. Where both have one, ours stays.
    pub fn combine(&mut self, other: &Self, mismatch: Mismatch) -> Result<usize, CacheError> {
        other.check_device(&self.device, mismatch)?;
        if self.device.gpu.is_none() && self.device.matches(&other.device) {
            self.device.gpu.clone_from(&other.device.gpu);
        }
        let before = self.entries.len();
        for (key, entry) in &other.entries {
            self.entries.entry(key.clone()).or_insert_with(|| entry.clone());
        }
        Ok(self.entries.len() - before)
    }

    /// With its format's name and version. Equal caches give equal text.
    pub fn to_json(&self) -> String {
        FORMAT.write(self)
    }

    /// Reads what [`to_json`](Self::to_json) of this or an earlier release wrote.
    pub fn from_json(text: &str) -> Result<Self, CacheError> {
        let cache: Self = FORMAT.read(text)?;
        let checked = cache.entries.values().try_for_each(Entry::check);
        checked.map_err(|_| FORMAT.damaged("an entry has an impossible shape"))?;
        Ok(cache)
    }
}
