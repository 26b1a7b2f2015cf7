//! `planeflow bench`.

use std::time::Duration;

use clap::Args;
use indicatif::HumanBytes;
use planeflow::{Bench, NodeId, PlanOptions};
use serde_json::json;

use crate::Diagnostic;
use crate::arguments::{PipelineArguments, engine_line};

/// Of the JSON's keys.
const VERSION: u32 = 1;
/// Outputs rotate too, so that writing one is not just a hit in the cache.
const OUTPUTS: usize = 4;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: PipelineArguments,
    /// Timed rounds, each of which takes every input once or more
    #[arg(long, default_value = "15", value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    let pipeline = arguments.pipeline.load()?;
    let mut graph = pipeline.graph()?;
    graph
        .sources()
        .chain(graph.sinks())
        .collect::<Vec<NodeId>>()
        .into_iter()
        .for_each(|node| graph.keep_on_engine(node));
    let mut options = PlanOptions::default();
    options.frames_in_flight = OUTPUTS;
    let plan = pipeline.plan(&graph, &arguments.pipeline.plan_options(options)?)?;

    let bench = Bench::new(&plan, &arguments.pipeline.cpu_options()).map_err(Diagnostic::of)?;
    let mut times = bench.measure(arguments.rounds.into()).map_err(Diagnostic::of)?;
    times.sort();
    let microseconds = |time: Duration| time.as_nanos() as f64 / 1e3;
    let [least, median, most] = [0, times.len() / 2, times.len() - 1].map(|index| microseconds(times[index]));
    let engines: Vec<String> = bench.engines().map(|engine| engine.describe()).collect();
    // A PVA step's measured time is the model's on this host, and says nothing about a board.
    let modelled =
        plan.steps().iter().filter_map(|step| Some(step.dma()?.total())).reduce(|a, b| a + b).map(microseconds);
    if arguments.json {
        let report = json!({
            "version": VERSION,
            "engine": plan.engine().to_string(),
            "hardware": engines,
            "median_us": median,
            "min_us": least,
            "max_us": most,
            "rounds": times.len(),
            "frames_per_round": bench.frames(),
            "input_bytes": bench.input_bytes(),
            "steps": plan.steps().len(),
            "pva_modelled_us": modelled,
        });
        return Ok(format!("{report:#}\n"));
    }
    let note =
        |modelled| format!("that is the host's time; on the board, the PVA's steps are modelled at {modelled:.1} µs\n");
    Ok(format!(
        "{}\nran on: {}\nmedian {median:.1} µs a frame (from {least:.1} to {most:.1}) over {} rounds of {} frames, with {} of inputs\n{}",
        engine_line(&plan),
        engines.join("; "),
        times.len(),
        bench.frames(),
        HumanBytes(bench.input_bytes() as u64),
        modelled.map(note).unwrap_or_default(),
    ))
}
