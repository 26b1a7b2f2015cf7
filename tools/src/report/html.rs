//! The report: one page, with no script and nothing to fetch.

use maud::{Markup, PreEscaped, html};
use planeflow::plan::Place;
use planeflow::profile::{FrameTrace, Profile, Profiling, SinkProfile, Statistics};

use super::findings::{
    BANDWIDTH_BOUND, Leg, bandwidth, bottleneck, frames_a_second, legs, limit, modelled_ns, share_of_ceiling, track_use,
};
use super::names::{lane_name, name, stream_of, tracks};
use super::stages::{Folded, fold};
use super::{board, charts, diagram, simulated};
use crate::units::{bytes, percent, plain, rate, shortened, time};

pub(super) const START: &str = r#"<!DOCTYPE html><html lang="en"><head><meta name="generator" content="planeflow">"#;
/// In one picture of the timeline.
const FRAMES_SHOWN: usize = 8;
/// Sinks past this many get a row but no charts, which keeps the page small.
const MOST_CHARTED: usize = 32;
/// A smaller share of a frame's latency is not drawn.
const LEAST_LEG: f64 = 0.005;

fn at(nanoseconds: u64) -> String {
    time(nanoseconds as f64)
}

/// Our own advice, with what is between backticks set as code.
pub(super) fn advice(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub(super) fn meter(share: f64) -> Markup {
    html! { span.meter { span style={ "width:" (percent(share.clamp(0.0, 1.0))) } {} } (percent(share)) }
}

pub(super) fn table(header: &[&str], rows: Markup) -> Markup {
    html! { div.scroll { table { thead { tr { @for title in header { th { (title) } } } } tbody { (rows) } } } }
}

pub(super) fn step_cell(profile: &Profile, index: usize) -> Markup {
    html! { th { (shortened(&name(profile, Place::Step(index)), 120)) } }
}

fn summary(profile: &Profile) -> Markup {
    let most = |of: fn(&SinkProfile) -> u64| profile.sinks.iter().map(of).max().unwrap_or(0);
    let is_host = profile.steps.iter().any(|step| step.modelled.is_some()).then_some(", on this host");
    let whose = profile.simulation.as_ref().map(|_| ", simulated").or(is_host).unwrap_or_default();
    html! {
        dl.figures {
            div { dt { "frames a second" (whose) } dd { (format!("{:.1}", frames_a_second(profile))) } }
            div { dt { "p99 latency" (whose) } dd { (at(most(|sink| sink.latency.p99_ns))) } }
            div { dt { "frames in " (at(profile.elapsed_ns)) } dd { (most(|sink| sink.delivered)) } }
            div { dt { "dropped or failed" } dd { (most(|sink| sink.dropped.saturating_add(sink.failed))) } }
            div { dt { "planned memory" } dd { (bytes(profile.memory.planned_bytes)) } }
        }
        @if !profile.budgets.is_empty() {
            ul #budgets { @for verdict in &profile.budgets { li.over[!verdict.is_met()] { (verdict) } } }
        }
        @for line in super::names::routes(profile) { p { (line) } }
        @for note in &profile.notes { p.note { (note) } }
    }
}

fn way(profile: &Profile, sink: usize) -> Markup {
    let mut legs = legs(profile, sink);
    let total: f64 = legs.iter().map(|leg| leg.mean_ns).sum();
    legs.retain(|leg| leg.mean_ns >= LEAST_LEG * total);
    let kind =
        |place| if let Place::Step(index) = place { profile.steps[index].lane.to_string() } else { String::new() };
    let text = |leg: &Leg| {
        let label = match (leg.place, leg.is_wait) {
            (Place::Source(_), _) => "queued at the source".into(),
            (Place::Sink(_), _) => "queued at the sink".into(),
            (Place::Step(index), true) => format!("waiting for the {}", lane_name(profile, profile.steps[index].lane)),
            (place, false) => shortened(&name(profile, place), 60),
        };
        format!("{} {label}", time(leg.mean_ns))
    };
    html! {
        div.way {
            @for leg in &legs {
                @let share = leg.mean_ns / total.max(1.0);
                span.(if leg.is_wait { "wait".into() } else { kind(leg.place) }) title=(text(leg))
                    style={ "flex-grow:" (format!("{:.0}", 1e3 * share)) } { @if share > 0.06 { (text(leg)) } }
            }
        }
        p { (legs.iter().map(text).collect::<Vec<_>>().join(" → ")) }
    }
}

fn latency(profile: &Profile) -> Markup {
    let rows = html! {
        @for sink in &profile.sinks {
            @let Statistics { min_ns, p50_ns, p99_ns, p999_ns, max_ns, .. } = sink.latency;
            tr {
                th { (plain(&sink.name)) }
                @for nanoseconds in [min_ns, p50_ns, p99_ns, p999_ns, max_ns, sink.hold.p50_ns] { td { (at(nanoseconds)) } }
                @for count in [sink.delivered, sink.skipped, sink.dropped, sink.failed, sink.in_flight] { td { (count) } }
            }
        }
    };
    html! {
        p {
            "From a frame's capture to its sink having it."
            @if profile.sources.iter().any(|source| !source.is_live) { " A file is read as fast as there is room, so its frames queue." }
        }
        (table(&["Sink", "Least", "p50", "p99", "p99.9", "Most", "Then held", "Delivered", "Skipped", "Dropped", "Failed", "In flight"], rows))
        @for (index, sink) in profile.sinks.iter().enumerate().filter(|(_, sink)| sink.delivered > 0).take(MOST_CHARTED) {
            h3 { "The mean frame's " (time(sink.latency.mean_ns)) " to " (plain(&sink.name)) }
            (way(profile, index))
            @if sink.delivered > 1 { div.chart { (charts::latency(&sink.latency)) } }
        }
    }
}

fn timeline(profile: &Profile) -> Markup {
    let frames = &profile.timeline[..];
    let runs: Vec<&[FrameTrace]> = frames.chunk_by(|a, b| a.number.checked_add(1) == Some(b.number)).collect();
    // The very last frames have nothing behind them, which is not how the run went.
    let steady = runs.last().map(|run| &run[run.len().saturating_sub(2 * FRAMES_SHOWN)..]).unwrap_or_default();
    let slowest = frames.iter().max_by_key(|frame| frame.latency_ns);
    let near = |run: &&[FrameTrace]| {
        let index = run.iter().position(|frame| Some(frame) == slowest)?;
        Some(run[index.saturating_sub(3)..].to_vec())
    };
    let picture = |frames: &[FrameTrace]| html! { div.chart { (charts::timeline(profile, &frames[..frames.len().min(FRAMES_SHOWN)])) } };
    html! {
        p { "Each frame has a colour and its number. For more frames, and to zoom, open trace.json in Perfetto." }
        @if let Some((slowest, around)) = slowest.zip(runs.iter().find_map(near)) {
            (picture(steady))
            details { summary { "The first frames" } (picture(runs[0])) }
            details { summary { "The slowest frame: number " (slowest.number) ", " (at(slowest.latency_ns)) } (picture(&around)) }
        }
    }
}

fn step_times(profile: &Profile, index: usize) -> Markup {
    let step = &profile.steps[index];
    let phases = &step.phases;
    html! {
        td.text { (lane_name(profile, step.lane)) }
        @for nanoseconds in [step.wait.p50_ns, phases.setup.p50_ns, phases.execution.p50_ns, phases.execution.p99_ns, phases.teardown.p50_ns] {
            td { (at(nanoseconds)) }
        }
    }
}

fn steps(whole: &Profile, Folded { profile, passes }: &Folded) -> Markup {
    let rows = html! {
        @for (index, passes) in passes.iter().enumerate() {
            tr {
                (step_cell(profile, index))
                (step_times(profile, index))
                td.text {
                    (limit(profile, Place::Step(index)).cause)
                    @if let Some(runner) = &profile.steps[index].runner { ", on " (plain(runner)) }
                }
            }
            @for pass in passes.clone().filter(|_| passes.len() > 1) {
                tr.pass { (step_cell(whole, pass)) (step_times(whole, pass)) td {} }
            }
        }
    };
    html! {
        p { (if profile.simulation.is_some() { "Simulated medians." } else { "Measured medians, unless marked." }) " Fused stages are one pass, and have no times of their own. A stage's own passes stand under it." }
        (table(&["Stages", "Stream", "Queue wait", "Setup", "Execution", "Its p99", "Teardown", "Limited by"], rows))
    }
}

fn traffic(profile: &Profile) -> Markup {
    let rows = html! {
        @for (index, step) in profile.steps.iter().enumerate().filter(|(_, step)| !step.primes) {
            tr {
                (step_cell(profile, index))
                td { (bytes(step.bytes_moved)) }
                td { (bandwidth(step).map(rate).unwrap_or_default()) }
                td { (profile.streams[stream_of(profile, index)].ceiling.map(rate).unwrap_or_default()) }
                td { @if let Some(share) = share_of_ceiling(profile, index) { (meter(share)) } }
                td.text { (step.cut.as_deref().unwrap_or("the next reader cannot reach it where it is")) }
            }
        }
    };
    html! {
        p {
            "The ceiling is " (if profile.simulation.is_some() { "what the model's memory gives" } else { "a large plain copy, timed after the run" })
            ". A step that reaches " (percent(BANDWIDTH_BOUND))
            " of it is called bound by memory. Frames that stay in a cache can pass it."
        }
        (table(&["Stages", "A frame", "Rate", "Ceiling", "Share", "Stored because"], rows))
    }
}

fn engines(profile: &Profile) -> Markup {
    let rows = html! {
        @for (track, (name, share)) in tracks(profile).iter().zip(track_use(profile)).enumerate() {
            @let stream = track.checked_sub(profile.sources.len()).and_then(|index| profile.streams.get(index));
            tr {
                th { (name) }
                td { (meter(share)) }
                td { (stream.map(|stream| at(stream.batches.overhead.p50_ns)).unwrap_or_default()) }
                td.text { (stream.map_or("", |stream| &stream.engine)) }
            }
        }
    };
    table(&["Part", "Busy", "Overhead of a batch", "Engine"], rows)
}

fn occupancy(profile: &Profile) -> Option<Markup> {
    let rows = html! {
        @for (index, occupancy) in profile.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.occupancy?))) {
            tr {
                (step_cell(profile, index))
                td { (meter(occupancy.fraction)) }
                @for count in [occupancy.blocks, occupancy.threads, occupancy.registers] { td { (count) } }
                td { (bytes(occupancy.shared_bytes as u64)) }
                td.text { (occupancy.limiter) }
            }
        }
    };
    (!rows.0.is_empty()).then(|| {
        html! {
            p { "The most that a multiprocessor can hold, calculated from each compiled kernel." }
            (table(&["Stages", "Occupancy", "Blocks", "Threads", "Registers", "Shared", "Limited by"], rows))
        }
    })
}

fn pva(profile: &Profile) -> Option<Markup> {
    let rows = html! {
        @for (index, model) in profile.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.modelled.as_ref()?))) {
            tr.modelled {
                (step_cell(profile, index))
                @for nanoseconds in [model.setup_ns, model.execution_ns, model.teardown_ns] { td { (at(nanoseconds)) } }
                td { (time(modelled_ns(model))) }
                td.text {
                    @let (costliest, rest) = model.dma_warnings.split_first().map_or(("none", &[][..]), |(first, rest)| (first, rest));
                    p { (costliest) }
                    @if !rest.is_empty() { details { summary { (rest.len()) " more" } @for warning in rest { p { (warning) } } } }
                }
            }
        }
    };
    (!rows.0.is_empty()).then(|| html! {
        p { "None of these times is measured. Elsewhere on this page, a time that is not marked as modelled is this host's." }
        (table(&["Stages", "Modelled setup", "Modelled execution", "Modelled teardown", "Modelled total", "DMA warnings"], rows))
    })
}

fn drops(profile: &Profile) -> Markup {
    let edge = |place| match place {
        Place::Source(_) => format!("from {}", name(profile, place)),
        _ => format!("to {}", name(profile, place)),
    };
    let rows = html! { @for drops in &profile.drops { tr { th { (edge(drops.edge)) } td { (drops.count) } td.text { (drops.cause) } } } };
    if profile.drops.is_empty() {
        html! { p { "No frame was dropped." } }
    } else {
        table(&["Edge", "Frames", "Cause"], rows)
    }
}

fn memory(profile: &Profile) -> Markup {
    let rows = html! {
        @for pool in &profile.memory.pools {
            tr { th { (plain(&pool.name)) } td { (pool.surfaces) } td { (bytes(pool.bytes)) } td.text { (pool.picture) ", in " (pool.memory) " memory" } }
        }
    };
    html! {
        p {
            "The plan takes " (bytes(profile.memory.planned_bytes)) " for pools, tables and networks."
            @if let Some(peak) = profile.memory.peak_resident_bytes { " The whole process had at most " (bytes(peak)) " resident." }
        }
        (table(&["Pool", "Surfaces", "Bytes", "Of"], rows))
    }
}

pub(crate) fn page(whole: &Profile) -> String {
    let folded = fold(whole);
    let profile = &folded.profile;
    let found = bottleneck(profile);
    let sections = [
        (
            "pipeline",
            "Pipeline",
            Some(html! { div.scroll { (diagram::draw(profile, found.as_ref().map(|found| found.place))) } }),
        ),
        ("simulation", "Costs and load", simulated::section(profile)),
        ("timeline", "Timeline", Some(timeline(whole))),
        ("latency", "Latency", Some(latency(profile))),
        ("steps", "Steps", Some(steps(whole, &folded))),
        ("pva", "On the PVA, modelled", pva(whole)),
        ("engines", "Engine use", Some(engines(profile))),
        ("links", "Links", super::links::section(profile)),
        ("board", "Board", board::section(profile)),
        ("traffic", "Bytes moved", Some(traffic(whole))),
        ("occupancy", "Occupancy", occupancy(whole)),
        ("drops", "Drops", Some(drops(profile))),
        ("memory", "Memory", Some(memory(profile))),
    ];
    let head = html! {
        meta charset="utf-8";
        meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
        meta name="viewport" content="width=device-width, initial-scale=1";
        title { (profile.title) (if profile.simulation.is_some() { " · planeflow simulation" } else { " · planeflow profile" }) }
        style { (PreEscaped(include_str!("style.css"))) }
    };
    let body = html! {
        header {
            h1 { (profile.title) }
            p {
                "Profiled by planeflow " (profile.release)
                @if profile.profiling == Profiling::Synchronous { ", synchronously: no two steps overlapped" }
            }
        }
        @if let Some(how) = &profile.simulation { p.note #simulated { b { (simulated::headline(how)) } } }
        div #bottleneck {
            @if let Some(found) = &found { p { b { (found.sentence) } } p { (advice(&found.cure)) } } @else { p { "No frame ran." } }
        }
        (summary(profile))
        @for (id, title, contents) in sections {
            @if let Some(contents) = contents { section #(id) { h2 { (title) } (contents) } }
        }
    };
    format!("{START}{}</head><body>{}</body></html>\n", head.0, body.0)
}
