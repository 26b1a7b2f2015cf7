//! What a profile means: how busy each part was, what limits it, and what to change.

use planeflow::EngineKind;
use planeflow::plan::{Lane, Place};
use planeflow::profile::{Basis, Modelled, Profile, Statistics, StepProfile};

use super::names::{name, places, stream_of, track_of, tracks};
use crate::units::{percent, plain, shortened, time};

/// A step that moves this share of a plain copy's bytes a second is taken to be bound by that.
pub(super) const BANDWIDTH_BOUND: f64 = 0.6;
/// Below this, a step's time is mostly what it costs to start one.
const FIXED_COST_NS: f64 = 5e3;
/// No part that is busy for less of the run holds the others back for long.
const SATURATED: f64 = 0.6;
/// A simulated resource with this load is what several parts wait for.
const FULL: f64 = 0.9;
const UNKNOWN: &str = "unknown";

pub(crate) fn modelled_ns(model: &Modelled) -> f64 {
    model.setup_ns as f64 + model.execution_ns as f64 + model.teardown_ns as f64
}

/// What a frame's own time at a place is: filling, executing or holding.
pub(super) fn work(profile: &Profile, place: Place) -> &Statistics {
    match place {
        Place::Source(index) => &profile.sources[index].fill,
        Place::Step(index) => &profile.steps[index].phases.execution,
        Place::Sink(index) => &profile.sinks[index].hold,
    }
}

pub(super) fn wait(profile: &Profile, place: Place) -> &Statistics {
    match place {
        Place::Source(index) => &profile.sources[index].wait,
        Place::Step(index) => &profile.steps[index].wait,
        Place::Sink(index) => &profile.sinks[index].wait,
    }
}

fn share_of_run(profile: &Profile, nanoseconds: u64) -> f64 {
    (nanoseconds as f64 / (profile.elapsed_ns as f64).max(1.0)).min(1.0)
}

pub(super) fn busy(profile: &Profile, place: Place) -> f64 {
    share_of_run(profile, work(profile, place).total_ns)
}

/// For each track, the share of the run in which it had work.
pub(super) fn track_use(profile: &Profile) -> Vec<f64> {
    let sources = profile.sources.iter().map(|source| source.fill.total_ns);
    let busy = sources
        .chain(profile.streams.iter().map(|stream| stream.busy_ns))
        .chain(profile.sinks.iter().map(|sink| sink.hold.total_ns));
    busy.map(|nanoseconds| share_of_run(profile, nanoseconds)).collect()
}

pub(super) fn frames_a_second(profile: &Profile) -> f64 {
    profile.sinks.iter().map(|sink| sink.delivered).max().unwrap_or(0) as f64 * 1e9
        / (profile.elapsed_ns as f64).max(1.0)
}

/// A measured step's bytes a second, in its median frame. What a network moves inside is not known.
pub(super) fn bandwidth(step: &StepProfile) -> Option<f64> {
    let nanoseconds = step.phases.execution.p50_ns;
    (step.modelled.is_none() && step.runner.is_none() && nanoseconds > 0)
        .then(|| step.bytes_moved as f64 * 1e9 / nanoseconds as f64)
}

pub(super) fn share_of_ceiling(profile: &Profile, step: usize) -> Option<f64> {
    Some(bandwidth(&profile.steps[step])? / profile.streams[stream_of(profile, step)].ceiling?)
}

pub(super) struct Limit {
    pub(super) cause: &'static str,
    pub(super) cure: &'static str,
}

fn step_limit(profile: &Profile, index: usize) -> (&'static str, &'static str) {
    let (step, share) = (&profile.steps[index], share_of_ceiling(profile, index));
    match step.lane {
        _ if step.modelled.is_some() => ("the host's speed", "Only its modelled time says anything of a board."),
        _ if step.phases.execution.count == 0 => (UNKNOWN, "No frame got through it."),
        Lane::Compute(EngineKind::Cpu) if step.runner.is_some() => (
            "the model",
            "Run it on a GPU: `planeflow doctor` shows the providers. Or take a smaller model or input, or give it `every`.",
        ),
        _ if step.runner.is_some() => (
            "the model",
            "Take a smaller model or input, half precision or TensorRT, put cameras in one batch, or give it `every`.",
        ),
        _ if (step.phases.execution.p50_ns as f64) < FIXED_COST_NS => (
            "the cost of starting",
            "It is too short to gain from a faster kernel: `planeflow tune` tries it on the other engine.",
        ),
        Lane::Upload => {
            ("the bus", "Send fewer bytes, such as NV12 or Bayer in place of RGB, or let `planeflow tune` try the CPU.")
        }
        Lane::Ingest => ("memory bandwidth", "It copies the camera's frames. Ask the camera for fewer bytes."),
        Lane::Download => ("the bus", "Keep the result on the GPU, or make it smaller, such as an f16 tensor."),
        _ if share.is_none() => (UNKNOWN, "The bandwidth ceiling was not measured."),
        _ if share >= Some(BANDWIDTH_BOUND) || step.is_copy => (
            "memory bandwidth",
            "Move fewer bytes: shrink or narrow the picture earlier, and see why `planeflow plan` stores it.",
        ),
        _ if step.occupancy.is_some_and(|occupancy| occupancy.fraction < 0.4) => {
            ("arithmetic, at low occupancy", "`planeflow tune` tries other tiles and blocks.")
        }
        _ if step.is_bound_to_engine => {
            ("arithmetic", "It runs only on this engine. Give it less, or give it `every`.")
        }
        Lane::Compute(EngineKind::Cpu) => ("arithmetic", "Shrink the picture earlier, or use more threads or the GPU."),
        _ => ("arithmetic", "Shrink the picture earlier, or run `planeflow tune`."),
    }
}

pub(super) fn limit(profile: &Profile, place: Place) -> Limit {
    let is_declared = profile.simulation.as_ref().map(|simulated| match place {
        Place::Step(index) => simulated.costs[index].basis == Basis::Declared,
        _ => work(profile, place).total_ns > 0,
    });
    let (cause, cure) = match place {
        _ if is_declared == Some(true) => ("its declared cost", "Make that smaller, or lower the cameras' rate."),
        Place::Source(_) | Place::Sink(_) if is_declared.is_some() => ("", ""),
        Place::Source(_) => (
            "reading its input",
            "The rest keeps up with it. A file is cheapest to read as raw frames or Y4M, and dearest as PNG or JPEG.",
        ),
        Place::Step(index) => step_limit(profile, index),
        Place::Sink(_) => ("writing its output", "Write less, or in a cheaper format."),
    };
    Limit { cause, cure }
}

pub(crate) struct Bottleneck {
    pub(crate) place: Place,
    pub(crate) sentence: String,
    pub(super) cure: String,
}

/// A run that would tell more about `place`.
fn trial(profile: &Profile, place: Place) -> Option<String> {
    match place {
        Place::Step(index) if profile.steps[index].stages.len() > 1 => {
            Some(" `--no-fuse` times its stages apart.".into())
        }
        Place::Sink(_) if profile.simulation.is_none() => {
            let name = name(profile, place);
            // A batch's slots have its name, with their numbers after it.
            let table = name.rsplit_once('[').filter(|_| name.ends_with(']')).map_or(&*name, |(table, _)| table);
            let address = if profile.sinks.len() > 1 { format!("{table}=") } else { String::new() };
            Some(format!(" `--output {address}null:` shows what the rest can do."))
        }
        _ => None,
    }
}

/// The busiest place of the busiest track.
pub(crate) fn bottleneck(profile: &Profile) -> Option<Bottleneck> {
    let uses = track_use(profile);
    let rank = |&place: &Place| (uses[track_of(profile, place)], busy(profile, place));
    let place = places(profile)
        .filter(|&place| work(profile, place).count > 0)
        .max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal))?;
    let (track, Limit { cause, cure }) = (track_of(profile, place), limit(profile, place));
    let (own, each, share) =
        (shortened(&name(profile, place), 80), time(work(profile, place).mean_ns), percent(uses[track]));
    let loads = profile.simulation.iter().flat_map(|simulated| &simulated.loads);
    if let Some(load) = loads.filter(|load| load.share > FULL).max_by(|a, b| a.share.total_cmp(&b.share)) {
        let (resource, share) = (plain(&load.resource), percent(load.share));
        let sentence = format!(
            "The board's {resource} is in use for {share} of the run. The busiest part is “{own}”, at {each} a frame."
        );
        let is_network = matches!(place, Place::Step(index) if profile.steps[index].runner.is_some());
        let cure = if is_network { cure } else { "`planeflow sim --boards` tries other engines and boards." };
        return Some(Bottleneck { place, sentence, cure: cure.into() });
    }
    if uses[track] < SATURATED && profile.sources.iter().all(|source| source.is_live) {
        let sentence = format!(
            "The cameras set the pace. The busiest part is “{own}”, at {each} a frame, and {} has work for {share} of the run.",
            tracks(profile)[track]
        );
        return Some(Bottleneck {
            place,
            sentence,
            cure: match profile.drops.is_empty() {
                true => "There is room for more cameras, or for a higher rate.".into(),
                false => {
                    "Frames were dropped all the same: their causes, and the latency over time, say where and when."
                        .into()
                }
            },
        });
    }
    let sentence = match place {
        Place::Step(index) => match &profile.steps[index].modelled {
            Some(model) => format!(
                "The bottleneck is this host running the PVA's model of “{own}”, for {share} of the run; on the board, that \
                 step is modelled at {} a frame.",
                time(modelled_ns(model))
            ),
            None => format!(
                "The bottleneck is “{own}”: it takes {each} a frame, {}and the {} stream is busy for {share} of the run.",
                if cause == UNKNOWN { String::new() } else { format!("limited by {cause}, ") },
                tracks(profile)[track]
            ),
        },
        Place::Source(_) => {
            format!("The bottleneck is source “{own}”: {cause} takes {each} a frame, which is {share} of the run.")
        }
        Place::Sink(_) => {
            format!("The bottleneck is sink “{own}”: {cause} takes {each} a frame, which is {share} of the run.")
        }
    };
    let idle =
        " Even so, no part was busy for long: the frames were too few, too small, or not enough in flight to overlap.";
    let trial = trial(profile, place).unwrap_or_default();
    Some(Bottleneck {
        place,
        sentence,
        cure: format!("{cure}{trial}{}", if uses[track] < SATURATED { idle } else { "" }),
    })
}

/// A part of a frame's latency.
pub(super) struct Leg {
    pub(super) place: Place,
    pub(super) is_wait: bool,
    pub(super) mean_ns: f64,
}

/// The mean frame's way to a sink. Where a step has several inputs, it is the way of the one that comes last.
pub(super) fn legs(profile: &Profile, sink: usize) -> Vec<Leg> {
    let on_engine = |step: &StepProfile| {
        // On the GPU, setup and teardown are the host's, beside the work.
        let is_host = matches!(step.lane, Lane::Compute(engine) if engine != EngineKind::Gpu);
        step.phases.execution.mean_ns
            + if is_host { step.phases.setup.mean_ns + step.phases.teardown.mean_ns } else { 0.0 }
    };
    let mut ends: Vec<f64> = Vec::new();
    let end = |ends: &[f64], place: &Place| if let Place::Step(index) = *place { ends[index] } else { 0.0 };
    for step in &profile.steps {
        ends.push(
            step.inputs.iter().map(|input| end(&ends, input)).fold(0.0, f64::max) + step.wait.mean_ns + on_engine(step),
        );
    }
    let waiting = |place| Leg { place, is_wait: true, mean_ns: wait(profile, place).mean_ns };
    let (mut legs, mut next) = (vec![waiting(Place::Sink(sink))], Some(profile.sinks[sink].input));
    while let Some(place) = next.take() {
        if let Place::Step(index) = place {
            legs.push(Leg { place, is_wait: false, mean_ns: on_engine(&profile.steps[index]) });
            next = profile.steps[index]
                .inputs
                .iter()
                .copied()
                .rev()
                .max_by(|a, b| end(&ends, a).total_cmp(&end(&ends, b)));
        }
        legs.push(waiting(place));
    }
    legs.reverse();
    legs
}
