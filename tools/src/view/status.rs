//! A run's tables, with their counts so far.

use planeflow::plan::Place;
use planeflow::profile::Profile;
use planeflow_pipelines::Status;
use planeflow_pipelines::watch::{Table, View};
use serde_json::{Value, json};

use super::shading::Kind;
use crate::report::bottleneck;

/// Where `table` is in `profile`. A batch has several sinks, and a stage may have several steps.
fn places(table: &Table, profile: &Profile) -> Vec<Place> {
    let is_own =
        |name: &String| name.strip_prefix(&table.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['));
    match table.op {
        "source" => {
            profile.sources.iter().position(|source| source.name == table.name).map(Place::Source).into_iter().collect()
        }
        "sink" => {
            (0..profile.sinks.len()).filter(|&index| is_own(&profile.sinks[index].name)).map(Place::Sink).collect()
        }
        _ => {
            let steps =
                profile.steps.iter().enumerate().filter(|(_, step)| !step.primes && step.owners.contains(&table.name));
            steps.map(|(index, _)| Place::Step(index)).collect()
        }
    }
}

fn describe(table: &Table, view: &View, status: &Status, profile: &Profile, slowest: Option<Place>) -> Value {
    let places = places(table, profile);
    let mut frames = 0;
    let mut busy_ns = 0;
    let mut dropped = 0;
    let mut engine = None;
    let mut fused = std::collections::BTreeSet::new();
    for &place in &places {
        let (count, times) = match place {
            Place::Source(index) => (status.counts.sources[index].captured, &profile.sources[index].fill),
            Place::Sink(index) => (status.counts.pulled[index], &profile.sinks[index].hold),
            Place::Step(index) => {
                let step = &profile.steps[index];
                engine = Some(step.lane.to_string());
                fused.extend(step.owners.iter().filter(|owner| **owner != table.name && !owner.contains('/')));
                (step.phases.execution.count, &step.phases.execution)
            }
        };
        frames = frames.max(count);
        busy_ns += times.total_ns;
        dropped += status.counts.dropped(place);
    }
    let spec = view.spec(&table.name);
    json!({
        "name": table.name, "op": table.op, "inputs": table.inputs,
        "gives": spec.map(ToString::to_string), "kind": spec.map(Kind::of),
        "engine": engine, "fused_with": fused, "frames": frames, "busy_ns": busy_ns, "dropped": dropped,
        "is_up": status.sources.iter().all(|source| source.name != table.name || source.is_up),
        "is_bottleneck": slowest.is_some_and(|slowest| places.contains(&slowest)),
    })
}

pub(super) fn of(status: &Status, view: &View) -> Value {
    let Some(profile) = &status.profile else { return json!({ "state": "starting" }) };
    let slowest = bottleneck(profile);
    let place = slowest.as_ref().map(|slowest| slowest.place);
    let tables: Vec<Value> = view.tables.iter().map(|table| describe(table, view, status, profile, place)).collect();
    let totals = status.totals.iter().map(
        |total| json!({ "stage": total.stage, "name": total.name, "direction": total.direction, "count": total.count }),
    );
    json!({
        "state": "running", "tables": tables, "bottleneck": slowest.map(|slowest| slowest.sentence),
        "totals": totals.collect::<Vec<_>>(), "links": status.links,
    })
}
