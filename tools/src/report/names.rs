//! What a profile's parts are called, and the tracks that they are drawn on.

use planeflow::EngineKind;
use planeflow::plan::{Lane, Place};
use planeflow::profile::{Profile, StreamProfile};

use crate::units::plain;

/// Its stages, or for a copy, what it copies.
pub(crate) fn step_name(profile: &Profile, index: usize) -> String {
    let mut place = Place::Step(index);
    while let Some(&input) = copied(profile, place) {
        place = input;
    }
    let own = match place {
        Place::Step(index) => profile.steps[index].stages.iter().map(|stage| plain(stage)).collect::<Vec<_>>(),
        _ => vec![name(profile, place)],
    };
    if place == Place::Step(index) {
        own.join(" + ")
    } else {
        format!("copy of {}", own.last().map_or("", |last| last))
    }
}

fn copied(profile: &Profile, place: Place) -> Option<&Place> {
    let Place::Step(index) = place else { return None };
    profile.steps[index].inputs.first().filter(|_| profile.steps[index].stages.is_empty())
}

pub(crate) fn name(profile: &Profile, place: Place) -> String {
    match place {
        Place::Source(index) => plain(&profile.sources[index].name),
        Place::Step(index) => step_name(profile, index),
        Place::Sink(index) => plain(&profile.sinks[index].name),
    }
}

/// Every place, in the order in which frames pass them.
pub(super) fn places(profile: &Profile) -> impl Iterator<Item = Place> + use<> {
    let (sources, steps, sinks) = (0..profile.sources.len(), 0..profile.steps.len(), 0..profile.sinks.len());
    sources.map(Place::Source).chain(steps.map(Place::Step)).chain(sinks.map(Place::Sink))
}

/// Whatever is measured on the PVA's stream is the host's time.
pub(super) fn lane_name(profile: &Profile, lane: Lane) -> String {
    if lane == Lane::Compute(EngineKind::Pva) && profile.simulation.is_none() {
        "pva model on the host".into()
    } else {
        lane.to_string()
    }
}

/// One for each source, stream and sink.
pub(super) fn tracks(profile: &Profile) -> Vec<String> {
    let named = |role: &str, name: &str| if name == role { role.into() } else { format!("{role} {}", plain(name)) };
    let sources = profile.sources.iter().map(|source| named("source", &source.name));
    let sinks = profile.sinks.iter().map(|sink| named("sink", &sink.name));
    let stream = |stream: &StreamProfile| {
        let lane = lane_name(profile, stream.lane);
        let network = profile
            .steps
            .iter()
            .find(|step| stream.section > 0 && step.section == stream.section - 1 + stream.section % 2);
        let lane = match network.and_then(|step| step.owners.first()) {
            Some(stage) => format!("{lane} {} {}", if stream.section % 2 == 1 { "of" } else { "after" }, plain(stage)),
            None => lane,
        };
        match stream.branch.map(|sink| profile.sinks.get(sink).ok_or(sink)) {
            Some(Err(shared)) => format!("{lane} for shared branch {}", shared - profile.sinks.len() + 1),
            Some(Ok(sink)) => format!("{lane} for {}", plain(&sink.name)),
            None => match stream.camera.and_then(|source| profile.sources.get(source)) {
                Some(source) => format!("{lane} for {}", plain(&source.name)),
                None => lane,
            },
        }
    };
    sources.chain(profile.streams.iter().map(stream)).chain(sinks).collect()
}

pub(super) fn stream_of(profile: &Profile, step: usize) -> usize {
    profile.streams.iter().position(|stream| stream.runs(&profile.steps[step])).unwrap_or(0)
}

pub(super) fn track_of(profile: &Profile, place: Place) -> usize {
    match place {
        Place::Source(index) => index,
        Place::Step(index) => profile.sources.len() + stream_of(profile, index),
        Place::Sink(index) => profile.sources.len() + profile.streams.len() + index,
    }
}

pub(super) fn inputs(profile: &Profile, place: Place) -> &[Place] {
    match place {
        Place::Source(_) => &[],
        Place::Step(index) => &profile.steps[index].inputs,
        Place::Sink(index) => std::slice::from_ref(&profile.sinks[index].input),
    }
}

/// A line for each source and sink that says how its frames crossed.
pub(super) fn routes(profile: &Profile) -> impl Iterator<Item = String> {
    let sources = profile.sources.iter().map(|source| (&source.name, &source.route));
    let sinks = profile.sinks.iter().map(|sink| (&sink.name, &sink.route));
    sources.chain(sinks).filter_map(|(name, route)| Some(format!("The route of {name:?}: {}", route.as_ref()?)))
}
