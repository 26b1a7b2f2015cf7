//! What each step, source and sink asks of the board.

use super::fault::Faults;
use super::resources::Work;
use super::{Cost, Setup, SimError};
use crate::EngineKind;
use crate::model::{Platform, estimate, estimate_network, least_wake_ns, modelled_ns, shared_bytes};
use crate::plan::{Plan, Step};
use crate::profile::{Basis, StepCost};
use crate::timings::{Key, TimingCache};
use crate::tune::REST;

fn look_up(cache: &TimingCache, plan: &Plan, index: usize, setup: &Setup) -> Option<f64> {
    let tuned = || {
        let entry = cache.query(&Key::of_kernel(plan, index, &setup.cpu)?)?;
        (entry.shape()? == plan.steps()[index].shape().unwrap_or_default()).then_some(entry)
    };
    Some(cache.query(&Key::of_cost(plan, index, &setup.cpu)?).or_else(tuned)?.tuned_ns as f64)
}

/// In nanoseconds on this board.
fn declared(cost: &Cost, engine: Option<EngineKind>, setup: &Setup) -> f64 {
    let scale = || Some(cost.reference.as_ref()?.speed(engine?)? / setup.platform.speed(engine?)?);
    cost.time.as_nanos() as f64 * scale().unwrap_or(1.0)
}

/// Why a step has no cost.
fn unknown(plan: &Plan, index: usize, setup: &Setup) -> SimError {
    let step = plan.describe_step(index);
    let network = plan.steps()[index].network();
    match network.and_then(|network| estimate_network(network, &setup.platform, 1.0).err()) {
        Some(reason) => SimError::NoEstimate { step, reason: reason.message },
        None => SimError::NoCost(step),
    }
}

/// How many times longer or shorter than its cost a step may be, if it is a network whose cost is an estimate.
fn spread(step: &Step, basis: Basis, setup: &Setup) -> Option<f64> {
    let network = step.network().filter(|_| basis == Basis::Estimated)?;
    estimate_network(network, &setup.platform, 1.0).ok().map(|estimate| estimate.spread)
}

/// A step's nanoseconds, whatever is declared.
fn own_time(plan: &Plan, index: usize, setup: &Setup) -> Option<(f64, Basis)> {
    let step = &plan.steps()[index];
    if let Some(modelled) = modelled_ns(step) {
        return Some(modelled);
    }
    let estimate = |platform: &Platform| estimate(plan, step, platform, platform.cores(step, &setup.cpu));
    let measured = setup.measured.as_ref().and_then(|measured| {
        let time = look_up(&measured.cache, plan, index, setup)?;
        if measured.on == setup.platform {
            return Some((time, Basis::Measured));
        }
        Some((time * estimate(&setup.platform)? / estimate(&measured.on)?, Basis::Scaled))
    });
    let corrected = || {
        let mut factors = setup.measured.as_ref().filter(|_| step.network().is_none())?.factors.iter();
        let (_, factor) = factors.find(|(engine, _)| step.lane == crate::plan::Lane::Compute(*engine))?;
        Some((estimate(&setup.platform)? * factor, Basis::Scaled))
    };
    measured.or_else(corrected).or_else(|| Some((estimate(&setup.platform)?, Basis::Estimated)))
}

fn of_step(plan: &Plan, index: usize, setup: &Setup) -> Result<(Work, Basis), SimError> {
    let step = &plan.steps()[index];
    // A stage's cost is charged to its network or else to its last pass, and covers the others.
    let of_pass = |(pass, owner): (&str, &String)| {
        let is_its_network =
            |step: &Step| step.network().and(step.group.as_ref()).is_some_and(|it| it.owners[0] == *owner);
        let name = match plan.steps().iter().position(is_its_network) {
            Some(network) => (network == index).then_some(owner.as_str()),
            None => Some(pass),
        };
        let own = name.and_then(|name| setup.cost(name)).map(|cost| declared(cost, Some(step.lane.engine()), setup));
        own.or(setup.cost(owner).map(|_| 0.0))
    };
    let owners = step.group.iter().flat_map(|group| &group.owners);
    let declared: Vec<f64> = step.stages().zip(owners).filter_map(of_pass).collect();
    // Fused stages have no times of their own, so those that are not declared are charged the whole step's.
    let (own, basis) = match !declared.is_empty() && declared.len() == step.stages().count() {
        true => (0.0, Basis::Declared),
        false => own_time(plan, index, setup).ok_or_else(|| unknown(plan, index, setup))?,
    };
    let alone = own + declared.iter().sum::<f64>();
    let work = Work {
        takes: Some(setup.platform.demand(plan, step, &setup.cpu)),
        alone,
        bytes: shared_bytes(step, &setup.platform),
    };
    Ok((work, if declared.is_empty() { basis } else { Basis::Declared }))
}

/// What is the same for a step in every frame.
pub(super) struct StepModel {
    pub(super) work: Work,
    basis: Basis,
    spread: Option<f64>,
    pub(super) faults: Faults,
    /// The nanoseconds that it takes to get going, after no rest and after a full one.
    wakes: [f64; 2],
}

impl StepModel {
    pub(super) fn new(plan: &Plan, index: usize, setup: &Setup) -> Result<Self, SimError> {
        let step = &plan.steps()[index];
        let (work, basis) = of_step(plan, index, setup)?;
        let spread = spread(step, basis, setup);
        let work = work.slowed(spread.map_or(1.0, |spread| spread.powi(setup.leaning)));
        let least = least_wake_ns(step);
        let measured = || setup.measured.as_ref()?.cache.query(&Key::of_cost(plan, index, &setup.cpu)?)?.wake_ns();
        let faults = Faults::of_nodes(&setup.faults, &step.stages().collect::<Vec<_>>());
        Ok(Self { work, basis, spread, faults, wakes: [least, measured().map_or(least, |wake| wake as f64)] })
    }

    pub(super) fn cost(&self) -> StepCost {
        let alone = self.work.alone;
        let range_ns = self.spread.map(|spread| [alone / spread, alone * spread].map(|end| end.round() as u64));
        StepCost { alone_ns: alone.round() as u64, basis: self.basis, range_ns }
    }

    /// Cores fall asleep and caches go cold gradually, and mostly at first.
    pub(super) fn wake_after(&self, rest: u64) -> u64 {
        let [least, rested] = self.wakes;
        (least + (rested - least) * (rest as f64 / REST.as_nanos() as f64).min(1.0).sqrt()) as u64
    }
}

/// Of a source or a sink, which is free unless declared. On an engine, it writes or reads the frame's `bytes`.
pub(super) fn of_end(name: &str, bytes: usize, setup: &Setup) -> Work {
    let Some(cost) = setup.cost(name) else { return Work::delay(0.0) };
    let takes = cost.on.and_then(|engine| setup.platform.share_of(engine));
    Work { takes, alone: declared(cost, cost.on, setup), bytes: takes.map_or(0.0, |_| bytes as f64) }
}
