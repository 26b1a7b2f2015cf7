//! A run's figures for Prometheus.

use std::fmt::Display;
use std::net::SocketAddr;

use planeflow::plan::Place;
use planeflow::profile::Statistics;
use planeflow_pipelines::{Control, Delivery, Status};

use crate::Diagnostic;
use crate::http::{self, Request, Response};
use crate::report::step_name;

fn label(name: &str, value: impl Display) -> String {
    format!("{name}=\"{}\"", value.to_string().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn family(&mut self, name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = (String, u64)>) {
        self.0 += &format!("# HELP planeflow_{name} {help}\n# TYPE planeflow_{name} {kind}\n");
        self.0.extend(samples.into_iter().map(|(labels, value)| format!("planeflow_{name}{{{labels}}} {value}\n")));
    }

    fn summary<'a>(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (String, &'a Statistics)>) {
        self.family(name, "summary", help, []);
        for (labels, times) in series {
            for (quantile, nanoseconds) in [(0.5, times.p50_ns), (0.99, times.p99_ns), (0.999, times.p999_ns)] {
                self.0 +=
                    &format!("planeflow_{name}{{{labels},quantile=\"{quantile}\"}} {}\n", nanoseconds as f64 / 1e9);
            }
            self.0 += &format!(
                "planeflow_{name}_sum{{{labels}}} {}\nplaneflow_{name}_count{{{labels}}} {}\n",
                times.total_ns as f64 / 1e9,
                times.count
            );
        }
    }
}

fn add_results(page: &mut Page, Status { totals, deliveries, .. }: &Status) {
    let totals = totals.iter().map(|total| {
        let labels = [label("stage", &total.stage), label("name", &total.name), label("direction", total.direction)];
        (labels.join(","), total.count)
    });
    page.family("objects_counted_total", "counter", "Objects that crossed a line, or entered or left a zone.", totals);
    let each = |figure: fn(&Delivery) -> u64| {
        deliveries.iter().map(move |delivery| (label("sink", &delivery.sink), figure(delivery)))
    };
    page.family("sink_up", "gauge", "0 while a sink's broker is away.", each(|delivery| delivery.is_up.into()));
    page.family(
        "sink_sent_total",
        "counter",
        "Events or lists that a broker confirmed, or clips.",
        each(|delivery| delivery.sent),
    );
    page.family("sink_waiting", "gauge", "Events or lists that wait for a broker.", each(|delivery| delivery.waiting));
    page.family(
        "sink_lost_total",
        "counter",
        "Events or lists that were given up, or frames of clips.",
        each(|delivery| delivery.lost),
    );
}

fn page(status @ Status { sources, sinks, counts, profile, .. }: &Status) -> String {
    let (mut page, source, sink) = (
        Page::default(),
        |index: usize| label("source", &sources[index].name),
        |index: usize| label("sink", &sinks[index]),
    );
    let each = || (0..sources.len()).map(source);
    page.family(
        "source_up",
        "gauge",
        "0 while a source is being reconnected.",
        each().zip(sources.iter().map(|source| source.is_up.into())),
    );
    page.family(
        "source_outages_total",
        "counter",
        "Times that a source was lost.",
        each().zip(sources.iter().map(|source| source.outages)),
    );
    page.family(
        "frames_captured_total",
        "counter",
        "Frames of a source, lost ones included.",
        each().zip(counts.sources.iter().map(|source| source.captured)),
    );
    let bad = counts
        .sources
        .iter()
        .map(|source| source.bad_stamps.zero + source.bad_stamps.backward + source.bad_stamps.off_clock);
    page.family(
        "bad_timestamps_total",
        "counter",
        "Stamps that were zero, backward or off the clock.",
        each().zip(bad),
    );
    page.family(
        "frames_delivered_total",
        "counter",
        "Frames that a sink took.",
        (0..sinks.len()).map(sink).zip(counts.pulled.iter().copied()),
    );
    page.family(
        "frames_skipped_total",
        "counter",
        "Frames that were not of a sink's rate, or found its gate shut.",
        (0..sinks.len()).map(sink).zip(counts.skipped.iter().copied()),
    );
    let drops = counts.drops.iter().map(|&(edge, cause, count)| {
        let edge = match edge {
            Place::Sink(index) => &sinks[index],
            Place::Source(index) | Place::Step(index) => &sources[index].name,
        };
        (format!("{},{}", label("edge", edge), label("cause", cause)), count)
    });
    page.family("frames_dropped_total", "counter", "Frames that were given up, at a source or a sink.", drops);
    add_results(&mut page, status);
    if let Some(profile) = profile {
        page.summary(
            "latency_seconds",
            "From capture to a sink.",
            (0..sinks.len()).map(sink).zip(profile.sinks.iter().map(|sink| &sink.latency)),
        );
        let measured = profile.steps.iter().enumerate().filter(|(_, step)| step.modelled.is_none() && !step.primes);
        let steps = measured.map(|(index, step)| {
            (
                format!("{},{}", label("step", step_name(profile, index)), label("lane", step.lane)),
                &step.phases.execution,
            )
        });
        page.summary("step_seconds", "A step's execution.", steps);
    }
    page.0
}

pub(crate) fn answer(control: &Control) -> Response {
    match control.status() {
        Some(status) => Response::new(200, "text/plain; version=0.0.4; charset=utf-8", page(&status)),
        None => Response::text(503, "no frames are flowing yet"),
    }
}

/// Serves them and nothing else, to whoever can reach `address`. It returns the address that it got.
pub(crate) fn serve(address: SocketAddr, control: Control) -> Result<SocketAddr, Diagnostic> {
    let route = move |request: &Request| match &*request.path {
        "/metrics" => answer(&control),
        _ => Response::text(404, "the metrics are at /metrics"),
    };
    http::serve(address, None, route).map_err(|error| {
        Diagnostic::new(
            format!("cannot serve metrics at {address}: {error}"),
            "give --metrics a free port of this machine",
        )
    })
}
