//! What can go wrong in a simulation.

use std::ops::Range;
use std::time::Duration;

use super::setup::check_name;
use super::{SimError, nanoseconds};

const ENGINES: [&str; 3] = ["cpu", "gpu", "pva"];
pub(super) const MEMORY: &str = "memory";

/// A kind of fault. Shifts are in seconds, and grow by `drift` seconds a second from the fault's start.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum FaultKind {
    /// A camera takes each frame up to this much early or late.
    Jitter(Duration),
    /// It hands its frames over this many at a time.
    Burst(u32),
    /// It takes its frames late or early, and stamps them truly.
    Skew { offset: f64, drift: f64 },
    /// Its stamps are wrong.
    Clock { offset: f64, drift: f64 },
    /// They are all zero.
    ZeroStamps,
    /// They run backward.
    BackwardStamps,
    /// It loses each frame with this chance, and skips its sequence number.
    Lose(f64),
    /// It is gone, which is noticed at once.
    Unplug,
    /// It is silent, and skips no sequence number.
    Stall,
    /// A stage's step, or a source's or a sink's declared cost, takes this many times as long.
    Slow(f64),
    /// A stage fails for each frame with this chance.
    Fail(f64),
    /// A sink keeps the frame that it has.
    Block,
    /// From the start, a node's pool cannot be made. Later nothing is allocated, but a camera finds no surface.
    FailAllocation,
    /// All of an engine's steps fail.
    LoseEngine,
    /// An engine, or the memory, runs at this share of its speed.
    Throttle(f64),
}

/// Something that goes wrong, somewhere, for a time.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fault {
    /// What happens.
    pub kind: FaultKind,
    /// A source, stage or sink, or "cpu", "gpu", "pva" or "memory". By default, all that it can happen to.
    pub of: Option<String>,
    /// By default the whole run.
    pub during: Range<Duration>,
}

impl Fault {
    /// Everywhere, and for the whole run.
    pub fn new(kind: FaultKind) -> Self {
        Self { kind, of: None, during: Duration::ZERO..Duration::MAX }
    }

    /// The same, of that name alone.
    pub fn of(self, name: &str) -> Self {
        Self { of: Some(name.into()), ..self }
    }

    /// The same, for that time alone.
    pub fn during(self, during: Range<Duration>) -> Self {
        Self { during, ..self }
    }

    /// Refuses an amount that is out of range.
    #[doc(hidden)]
    pub fn check_amount(&self) -> Result<(), SimError> {
        use FaultKind::*;
        let (name, value, range) = match self.kind {
            Jitter(most) => ("a jitter's seconds", most.as_secs_f64(), 0.0..=3600.0),
            Burst(frames) => ("a burst's frames", frames.into(), 1.0..=1000.0),
            Skew { drift, .. } | Clock { drift, .. } if drift.is_nan() || drift.abs() > 0.1 => {
                ("a drift's ppm", drift * 1e6, -1e5..=1e5)
            }
            Skew { offset, .. } => ("a skew's seconds", offset, -3600.0..=3600.0),
            Clock { offset, .. } => ("an offset's seconds", offset, -4e9..=4e9),
            Lose(chance) | Fail(chance) => ("a rate", chance, 0.0..=1.0),
            Slow(factor) => ("a slow-down's factor", factor, 0.001..=1e6),
            Throttle(factor) => ("a throttle's factor", factor, 0.001..=1.0),
            _ => return Ok(()),
        };
        let refuse = || {
            SimError::setup(format!("{name} cannot be {value}"), format!("use {} to {}", range.start(), range.end()))
        };
        range.contains(&value).then_some(()).ok_or_else(refuse)
    }

    pub(super) fn check(&self, sources: &[&str], stages: &[&str], sinks: &[&str]) -> Result<(), SimError> {
        let (role, known) = match self.kind {
            FaultKind::Slow(_) => ("a source, a stage or a sink", [sources, stages, sinks].concat()),
            FaultKind::FailAllocation => ("a source or a stage", [sources, stages].concat()),
            FaultKind::Fail(_) => ("a stage", stages.into()),
            FaultKind::Block => ("a sink", sinks.into()),
            FaultKind::LoseEngine => ("an engine", ENGINES.into()),
            FaultKind::Throttle(_) => ("an engine or the memory", [&ENGINES[..], &[MEMORY]].concat()),
            _ => ("a source", sources.into()),
        };
        self.of.iter().try_for_each(|name| check_name(name, role, &known)).and(self.check_amount())
    }

    fn is_of_hardware(&self) -> bool {
        matches!(self.kind, FaultKind::LoseEngine | FaultKind::Throttle(_))
    }
}

/// The faults of one part, on the virtual clock.
#[derive(Clone, Default)]
pub(super) struct Faults(Vec<(FaultKind, Range<u64>)>);

impl Faults {
    fn where_(all: &[Fault], is_ours: impl Fn(&Fault) -> bool) -> Self {
        let timed = |fault: &Fault| (fault.kind, nanoseconds(fault.during.start)..nanoseconds(fault.during.end));
        Self(all.iter().filter(|fault| is_ours(fault)).map(timed).collect())
    }

    pub(super) fn of_nodes(all: &[Fault], names: &[&str]) -> Self {
        let is_named = |fault: &Fault| names.iter().any(|name| fault.of.as_deref().is_none_or(|of| of == *name));
        Self::where_(all, |fault| !fault.is_of_hardware() && is_named(fault))
    }

    pub(super) fn of_hardware(all: &[Fault], name: &str) -> Self {
        Self::where_(all, |fault| fault.is_of_hardware() && fault.of.as_deref().is_none_or(|of| of == name))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (FaultKind, Range<u64>)> {
        self.0.iter().cloned()
    }

    /// Those that hold at `time`, each with the seconds since it began.
    pub(super) fn at(&self, time: u64) -> impl Iterator<Item = (FaultKind, f64)> {
        let holding = self.0.iter().filter(move |(_, during)| during.contains(&time));
        holding.map(move |(kind, during)| (*kind, (time - during.start) as f64 / 1e9))
    }

    pub(super) fn has(&self, wanted: FaultKind, time: u64) -> bool {
        self.at(time).any(|(kind, _)| kind == wanted)
    }

    /// The product of the slow-downs' or the throttles' factors. A part has only one of those kinds.
    pub(super) fn factor(&self, time: u64) -> f64 {
        let factor =
            |(kind, _)| if let FaultKind::Slow(factor) | FaultKind::Throttle(factor) = kind { factor } else { 1.0 };
        self.at(time).map(factor).product::<f64>().clamp(1e-3, 1e6)
    }
}
