//! One simulated run, as text and as JSON.

use planeflow::plan::Place;
use planeflow::profile::{Profile, Statistics};
use planeflow::sim::{Outcome, Tally};
use serde_json::{Value, json};

use crate::report::{self, step_name};
use crate::units::{bytes, time};

pub(super) const JSON_VERSION: u32 = 1;

pub(crate) fn to_text(outcome: &Outcome) -> String {
    let profile = &outcome.profile;
    let Tally { captured, delivered, dropped, skipped, failed, in_flight, .. } = outcome.total();
    let skipped = report::skipped(skipped);
    let mut text = report::to_text(profile);
    text += &format!(
        "{captured} captured: {delivered} delivered, {dropped} dropped, {failed} failed{skipped}, {in_flight} in flight; {} of memory\n",
        bytes(profile.memory.planned_bytes)
    );
    let gap = outcome.worst_gaps.iter().max().map_or(0.0, |gap| gap.as_nanos() as f64);
    text += &format!("the longest that a sink went without a frame: {}\n", time(gap));
    let drops = profile.drops.iter().map(|drops| {
        format!("{}: dropped {} frame(s), as {}\n", report::name(profile, drops.edge), drops.count, drops.cause)
    });
    text.extend(drops.chain(profile.notes.iter().map(|note| format!("note: {note}\n"))));
    text.extend(profile.budgets.iter().map(|verdict| format!("{verdict}\n")));
    text
}

fn milliseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}

fn percentiles(times: &Statistics) -> Value {
    let [p50, p99, p999, max] = [times.p50_ns, times.p99_ns, times.p999_ns, times.max_ns].map(milliseconds);
    if times.count == 0 { Value::Null } else { json!({ "p50": p50, "p99": p99, "p999": p999, "max": max }) }
}

/// `object`, with the five counts.
fn counted(mut object: Value, tally: Tally) -> Value {
    json!(tally).as_object().into_iter().flatten().for_each(|(key, count)| object[key] = count.clone());
    object
}

fn edge(Outcome { profile, counts, .. }: &Outcome, place: Place) -> Value {
    let drops = profile.drops.iter().filter(|drops| drops.edge == place);
    let causes: Vec<Value> = drops.map(|drops| json!({ "cause": drops.cause, "count": drops.count })).collect();
    let (role, name) = match place {
        Place::Sink(index) => ("sink", &profile.sinks[index].name),
        Place::Source(index) | Place::Step(index) => ("source", &profile.sources[index].name),
    };
    json!({ "of": role, "name": name, "dropped": counts.dropped(place), "causes": causes })
}

fn steps(profile: &Profile) -> Vec<Value> {
    let costs = profile.simulation.iter().flat_map(|simulated| &simulated.costs);
    let steps = profile.steps.iter().zip(costs).enumerate().map(|(index, (step, cost))| {
        json!({
            "name": step_name(profile, index), "stages": step.stages, "engine": step.lane, "cost_ms": milliseconds(cost.alone_ns),
            "cost_from": cost.basis, "cost_range_ms": cost.range_ns.map(|range| range.map(milliseconds)),
            "runner": step.runner, "execution_ms": percentiles(&step.phases.execution),
        })
    });
    steps.collect()
}

pub(crate) fn to_json(outcome: &Outcome) -> Value {
    let (profile, simulated) = (&outcome.profile, outcome.profile.simulation.as_ref());
    let sources =
        profile.sources.iter().zip(&outcome.sources).zip(&outcome.counts.sources).map(|((source, &tally), counts)| {
            let stamps = counts.bad_stamps;
            let bad = json!({ "zero": stamps.zero, "backward": stamps.backward, "off_clock": stamps.off_clock });
            counted(json!({ "name": source.name, "bad_stamps": bad }), tally)
        });
    let sinks = profile.sinks.iter().zip(&outcome.worst_gaps).map(|(sink, gap)| {
        json!({
            "name": sink.name, "delivered": sink.delivered, "dropped": sink.dropped, "failed": sink.failed,
            "skipped": sink.skipped,
            "in_flight": sink.in_flight, "latency_ms": percentiles(&sink.latency), "worst_gap_ms": milliseconds(gap.as_nanos() as u64),
        })
    });
    let edges = (0..profile.sources.len()).map(Place::Source).chain((0..profile.sinks.len()).map(Place::Sink));
    let budgets = profile.budgets.iter().map(|verdict| {
        json!({ "measure": verdict.measure, "sink": verdict.sink, "limit": verdict.limit, "value": verdict.value,
            "range": verdict.range, "met": verdict.is_met() })
    });
    let all = json!({
        "version": JSON_VERSION,
        "simulated": true,
        "board": simulated.map(|simulated| &simulated.board),
        "mode": simulated.map(|simulated| &simulated.mode),
        "seed": simulated.map(|simulated| simulated.seed),
        "seconds": profile.elapsed_ns as f64 / 1e9,
        "sources": sources.collect::<Vec<_>>(),
        "edges": edges.map(|place| edge(outcome, place)).collect::<Vec<_>>(),
        "sinks": sinks.collect::<Vec<_>>(),
        "steps": steps(profile),
        "loads": simulated.map(|simulated| &simulated.loads),
        "memory_bytes": profile.memory.planned_bytes,
        "budgets": budgets.collect::<Vec<_>>(),
        "stopped_by": outcome.stopped_by.as_ref().map(ToString::to_string),
        "shutdown_ms": milliseconds(outcome.shutdown.as_nanos() as u64),
        "notes": profile.notes,
    });
    counted(all, outcome.total())
}
