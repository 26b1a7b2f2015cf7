//! All that a simulation needs beside its plan. Nodes go by name, so that one setup serves any plan of a graph.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Fault, Platform, SimError};
use crate::model::estimate;
use crate::plan::{Plan, Port};
use crate::timings::{TimingCache, Tuning};
use crate::{CpuOptions, EngineKind, PlanOptions};

const LONGEST: Duration = Duration::from_secs(7 * 86_400);
const MOST_FRAMES: f64 = 1e8;

/// What stands in for a source. It ticks whether or not its frames are taken, and loses those that find no surface.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Camera {
    /// 30 by default.
    pub fps: f64,
    /// It ends after this many.
    pub frames: Option<u64>,
    /// It counts as lost once it has stalled for this long.
    pub silence: Duration,
    /// The first and the longest wait between attempts to open it again. By default its loss ends the run.
    pub back_off: Option<[Duration; 2]>,
}

impl Default for Camera {
    fn default() -> Self {
        Self { fps: 30.0, frames: None, silence: Duration::from_secs(2), back_off: None }
    }
}

/// Sinks that are pulled together, as by [`Session::pull_batch`](crate::Session::pull_batch).
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub(super) name: String,
    pub(super) sinks: Vec<String>,
    pub(super) deadline: Duration,
}

impl Batch {
    /// Costs and faults know it by `name`.
    pub fn new(name: &str, sinks: Vec<String>, deadline: Duration) -> Self {
        Self { name: name.into(), sinks, deadline }
    }
}

/// A declared time for each frame: a stage's own, a source's to fill it, or a sink's or a batch's to use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Cost {
    pub(super) of: String,
    pub(super) time: Duration,
    pub(super) on: Option<EngineKind>,
    pub(super) reference: Option<Platform>,
}

impl Cost {
    /// A source or a sink takes one CPU core, the GPU or the PVA for that time if `on` says so, and else only waits.
    pub fn new(of: &str, time: Duration, on: Option<EngineKind>) -> Self {
        Self { of: of.into(), time, on, reference: None }
    }

    /// The same, where the time is that on `platform`, and is scaled by its engine's speed on any other.
    pub fn taken_on(self, platform: Platform) -> Self {
        Self { reference: Some(platform), ..self }
    }
}

/// Costs that were measured on the board.
#[derive(Clone, Debug)]
pub struct Measured {
    pub(super) cache: Arc<TimingCache>,
    pub(super) on: Platform,
    /// For an engine, how many times its estimates the jobs that were timed there took.
    pub(super) factors: Vec<(EngineKind, f64)>,
}

impl Measured {
    /// `on` is the board in the power mode that it had then.
    pub fn new(cache: TimingCache, on: Platform) -> Self {
        Self { cache: cache.into(), on, factors: Vec::new() }
    }

    /// Corrects the estimates of other steps by whole `jobs`: each a plan, and the time that its steps took together.
    #[doc(hidden)]
    pub fn with_jobs(mut self, jobs: &[(Plan, Duration)]) -> Self {
        let log_ratio = |(plan, time): &(Plan, Duration)| {
            let of_step = |step| estimate(plan, step, &self.on, self.on.cores(step, &CpuOptions::default()));
            let estimated: f64 = plan.steady_steps().map(of_step).sum::<Option<f64>>()?;
            Some((time.as_nanos() as f64 / estimated).ln()).filter(|ratio| ratio.is_finite())
        };
        let factor = |&engine: &EngineKind| {
            let ratios: Vec<f64> =
                jobs.iter().filter(|(plan, _)| plan.engine() == engine).filter_map(log_ratio).collect();
            (!ratios.is_empty()).then(|| (engine, (ratios.iter().sum::<f64>() / ratios.len() as f64).exp()))
        };
        self.factors = EngineKind::ALL.iter().filter_map(factor).collect();
        self
    }
}

/// A board, and what happens on it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setup {
    /// The board.
    pub platform: Platform,
    /// Up to a week, and to 100 million frames.
    pub duration: Duration,
    /// Decides the faults' chances, and the order of events that fall together.
    pub seed: u64,
    /// As on the board. By default a kernel has a thread for each of its cores.
    pub cpu: CpuOptions,
    /// By source. One that has none gets the default.
    pub cameras: BTreeMap<String, Camera>,
    /// The other sinks are pulled one by one.
    pub batches: Vec<Batch>,
    /// They come before measured and estimated ones. Of two for one name, the later holds.
    pub costs: Vec<Cost>,
    /// They come before estimated ones.
    pub measured: Option<Measured>,
    /// For a stage that gates others, the share of frames that it lets through. By default all, and with pixels, those
    /// that it really does.
    pub gates: BTreeMap<String, f64>,
    /// When parameters are changed. That takes no time.
    pub changes: Vec<Duration>,
    /// What goes wrong.
    pub faults: Vec<Fault>,
    /// -1 or 1 to take the low or the high end of each network's estimate.
    pub(super) leaning: i32,
}

pub(super) fn names(ports: &[Port]) -> impl Iterator<Item = &str> {
    ports.iter().map(|port| port.name.as_str())
}

/// Refuses a name that is not among `known`.
pub(super) fn check_name(name: &str, role: &str, known: &[&str]) -> Result<(), SimError> {
    const MOST_LISTED: usize = 24;
    if known.contains(&name) {
        return Ok(());
    }
    let listed: Vec<String> = known.iter().take(MOST_LISTED).map(|name| format!("{name:?}")).collect();
    let cure = if known.is_empty() { "the plan has none".into() } else { format!("choose from {}", listed.join(", ")) };
    Err(SimError::Setup { of: Some(name.into()), problem: format!("{name:?} is not {role}"), cure })
}

impl Setup {
    /// With cameras of 30 frames a second, and no fault.
    pub fn new(platform: Platform, duration: Duration) -> Self {
        Self {
            platform,
            duration,
            seed: 0,
            cpu: CpuOptions::default(),
            cameras: BTreeMap::new(),
            batches: Vec::new(),
            costs: Vec::new(),
            measured: None,
            gates: BTreeMap::new(),
            changes: Vec::new(),
            faults: Vec::new(),
            leaning: 0,
        }
    }

    /// `options`, for what the planner would find on the board.
    pub fn plan_options(&self, options: &PlanOptions) -> PlanOptions {
        let tuning = |measured: &Measured| Tuning { cache: measured.cache.clone(), cpu: self.cpu.clone(), goal: None };
        PlanOptions { tuning: self.measured.as_ref().map(tuning), ..self.platform.plan_options(options) }
    }

    pub(super) fn camera(&self, source: &str) -> Camera {
        self.cameras.get(source).copied().unwrap_or_default()
    }

    pub(super) fn cost(&self, of: &str) -> Option<&Cost> {
        self.costs.iter().rfind(|cost| cost.of == of)
    }

    /// The batches, and each other sink as a batch of its own.
    pub(super) fn consumers(&self, plan: &Plan) -> Vec<Batch> {
        let is_alone = |name: &&str| !self.batches.iter().flat_map(|batch| &batch.sinks).any(|slot| slot == name);
        let alone = names(plan.sinks()).filter(is_alone).map(|name| Batch::new(name, vec![name.into()], Duration::MAX));
        alone.chain(self.batches.iter().cloned()).collect()
    }

    fn check_amounts(&self, plan: &Plan) -> Result<(), SimError> {
        let cameras = || names(plan.sources()).map(|name| self.camera(name));
        let ticks = |camera: Camera| {
            (camera.fps * self.duration.as_secs_f64()).min(camera.frames.map_or(f64::MAX, |frames| frames as f64))
        };
        let frames: f64 = cameras().map(ticks).sum();
        let slots: Vec<&String> = self.batches.iter().flat_map(|batch| &batch.sinks).collect();
        let (problem, cure) = if self.duration.is_zero() || self.duration > LONGEST {
            (format!("{:?} cannot be simulated", self.duration), "give a time above 0, up to a week")
        } else if let Some(camera) = cameras().find(|camera| !(0.001..=100_000.0).contains(&camera.fps)) {
            (format!("{} is not a frame rate", camera.fps), "give 0.001 to 100000")
        } else if cameras().flat_map(|camera| camera.back_off).flatten().any(|wait| wait < Duration::from_millis(1)) {
            ("a camera's back-off is too short".into(), "wait a millisecond or more")
        } else if frames > MOST_FRAMES {
            (format!("that would be {frames:.0} frames, past the limit of {MOST_FRAMES}"), "simulate a shorter time")
        } else if !self.costs.iter().flat_map(|cost| &cost.reference).chain([&self.platform]).all(Platform::is_possible)
            || self.cpu.threads == Some(0)
        {
            ("a board has a count or a rate that is not positive".into(), "correct its figures")
        } else if self.batches.iter().any(|batch| batch.sinks.is_empty())
            || (0..slots.len()).any(|at| slots[..at].contains(&slots[at]))
        {
            ("a batch is empty, or a sink is in two slots".into(), "give each batch sinks of its own")
        } else if let Some(cost) = self.costs.iter().find(|cost| cost.time > LONGEST) {
            (format!("the cost of {:?} is more than a week", cost.of), "give its time for one frame")
        } else {
            return Ok(());
        };
        Err(SimError::setup(problem, cure))
    }

    pub(super) fn check(&self, plan: &Plan) -> Result<(), SimError> {
        self.check_amounts(plan)?;
        let (sources, sinks): (Vec<_>, Vec<_>) = (names(plan.sources()).collect(), names(plan.sinks()).collect());
        self.cameras.keys().try_for_each(|name| check_name(name, "a source", &sources))?;
        self.batches.iter().flat_map(|batch| &batch.sinks).try_for_each(|name| check_name(name, "a sink", &sinks))?;
        let consumers = self.consumers(plan);
        let consumers: Vec<&str> = consumers.iter().map(|batch| batch.name.as_str()).collect();
        let stages: Vec<&str> = plan.steps().iter().flat_map(|step| step.stages()).collect();
        let gating: Vec<&str> = stages.iter().filter_map(|name| name.strip_suffix("/gate")).collect();
        for (name, share) in &self.gates {
            check_name(name, "a stage or a source that gates another", &gating)?;
            if !(0.0..=1.0).contains(share) {
                return Err(SimError::setup(
                    format!("gate {name:?} cannot be open in {share} of the frames"),
                    "give 0 to 1",
                ));
            }
        }
        for Cost { of, on, .. } in &self.costs {
            check_name(of, "a source, a stage or a sink", &[&sources[..], &stages, &consumers].concat())?;
            if on.is_some() && stages.contains(&of.as_str()) {
                let (problem, cure) = (format!("stage {of:?} has an engine of its own"), "set its `engine`, not `on`");
                return Err(SimError::Setup { of: Some(of.clone()), problem, cure: cure.into() });
            }
        }
        let planned = plan.steps().iter().map(|step| step.lane.engine());
        let is_missing = |&engine: &EngineKind| self.platform.share_of(engine).is_none();
        if let Some(engine) = planned.chain(self.costs.iter().filter_map(|cost| cost.on)).find(is_missing) {
            return Err(SimError::NoEngine { board: self.platform.name.clone(), engine });
        }
        self.faults.iter().try_for_each(|fault| fault.check(&sources, &stages, &consumers))
    }
}
