//! `planeflow bench`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use planeflow::profile::{Lap, Profiling, TimeEvaluator};
use planeflow::tune::profiling_cost;
use planeflow::{Bench, NodeId, Plan, PlanOptions, Queue, Stamping};
use planeflow_pipelines::Pipeline;
use serde_json::json;

use crate::Diagnostic;
use crate::arguments::{PipelineArguments, engine_line};
use crate::units::{bytes, microseconds, time};

/// Of the JSON's keys.
pub(crate) const VERSION: u32 = 1;
/// Outputs rotate too, so that writing one is not just a hit in the cache.
const OUTPUTS: usize = 4;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: PipelineArguments,
    /// More pipeline files, to time one after another without opening the GPU again
    #[arg(value_name = "MORE", conflicts_with_all = ["input", "output"])]
    more: Vec<PathBuf>,
    /// Takes frames from host memory and brings the results back, so that a GPU's copies are timed too
    #[arg(long)]
    copies: bool,
    /// Times copies of each source's first frame, for stages whose time depends on the picture
    #[arg(long, conflicts_with = "profiling_cost")]
    real_frames: bool,
    /// Times whole sessions with and without `run --profile`, in turns, for --repeat rounds
    #[arg(long, conflicts_with_all = ["json", "evaluator"])]
    profiling_cost: bool,
    /// Prints JSON, which `planeflow compare` reads
    #[arg(long)]
    json: bool,
    /// Timings to take
    #[arg(long, value_name = "N", default_value = "15", value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    #[command(flatten)]
    evaluator: EvaluatorArguments,
}

#[derive(Args)]
#[group(id = "evaluator")]
#[command(next_help_heading = "Time evaluator")]
struct EvaluatorArguments {
    /// Rounds under one timer; a round takes every input once or more
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    number: u32,
    /// Raises --number until a timing takes this long
    #[arg(long, value_name = "MS", default_value = "20")]
    min_repeat_ms: u32,
    /// Gives up on --min-repeat-ms after this many readings of zero
    #[arg(long, value_name = "N", default_value = "100")]
    limit_zero_time_iterations: u32,
    /// Rests this long between timings
    #[arg(long, value_name = "MS", default_value = "0")]
    cooldown_interval_ms: u32,
    /// Rests after the first timing and every N from there; 0 never rests
    #[arg(long, value_name = "N", default_value = "1")]
    repeats_to_cooldown: u32,
    /// Copies this much memory, such as 64MiB, before each timer starts
    #[arg(long, value_name = "BYTES", default_value = "0", value_parser = |text: &str| parse_size::parse_size(text))]
    cache_flush_bytes: u64,
}

impl Arguments {
    fn evaluator(&self) -> TimeEvaluator {
        let (given, mut evaluator) = (&self.evaluator, TimeEvaluator::default());
        evaluator.number = given.number;
        evaluator.repeat = self.repeat.into();
        evaluator.min_repeat = Duration::from_millis(given.min_repeat_ms.into());
        evaluator.limit_zero_time_iterations = given.limit_zero_time_iterations;
        evaluator.cooldown_interval = Duration::from_millis(given.cooldown_interval_ms.into());
        evaluator.repeats_to_cooldown = given.repeats_to_cooldown;
        evaluator.cache_flush_bytes = usize::try_from(given.cache_flush_bytes).unwrap_or(usize::MAX);
        evaluator
    }
}

fn cost(arguments: &Arguments, plan: &Plan) -> Result<String, Diagnostic> {
    let cost = profiling_cost(plan, &arguments.pipeline.cpu_options(), Profiling::Overlapped, arguments.repeat.into());
    let cost = cost?;
    let [without, with] = cost.seconds().map(|seconds| time(seconds * 1e9));
    Ok(format!(
        "{}\n{without} a frame, and {with} with profiling\nthe median round's cost: {:+.2} µs a frame, {:+.2}%\n",
        engine_line(plan),
        cost.difference() * 1e6,
        (cost.ratio() - 1.0) * 100.0
    ))
}

pub(crate) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    let pipelines =
        std::iter::once(arguments.pipeline.load()).chain(arguments.more.iter().map(|file| Pipeline::load(file)));
    pipelines.map(|pipeline| measure(arguments, &pipeline?)).collect()
}

fn measure(arguments: &Arguments, pipeline: &Pipeline) -> Result<String, Diagnostic> {
    let (mut graph, mut options) = (pipeline.graph()?, PlanOptions::default());
    let ends: Vec<NodeId> = graph.sources().chain(graph.sinks()).collect();
    for &node in &ends {
        // Frames that were dropped would count as done.
        graph.set_queue(node, Queue::default());
        graph.set_stamping(node, Stamping::default());
    }
    if !arguments.copies {
        ends.into_iter().for_each(|node| graph.keep_on_engine(node));
        options.frames_in_flight = OUTPUTS;
    }
    // A bench's pools are not the pipeline's, so the file's memory budget does not apply.
    let plan = Plan::new(&graph, &arguments.pipeline.plan_options(options)?)?;
    if arguments.profiling_cost {
        return cost(arguments, &plan);
    }

    plan.check_host_memory()?;
    let frames = if arguments.real_frames { pipeline.first_frames()? } else { Vec::new() };
    let bench = Bench::with_frames(&plan, &arguments.pipeline.cpu_options(), &frames)?;
    let laps = bench.measure(&arguments.evaluator())?;
    let in_order: Vec<f64> = laps.iter().map(|lap| lap.seconds_per_call() * 1e6 / bench.frames() as f64).collect();
    let mut times = in_order.clone();
    times.sort_by(f64::total_cmp);
    let [least, median, most] = [0, times.len() / 2, times.len() - 1].map(|index| times[index]);
    let frames = laps.last().map_or(0, |lap: &Lap| lap.calls as usize * bench.frames());
    let engines: Vec<String> = bench.engines().map(|engine| engine.describe()).collect();
    // A PVA step's measured time is the model's on this host, and says nothing about a board.
    let modelled =
        plan.steady_steps().filter_map(|step| Some(step.dma()?.total())).reduce(|a, b| a + b).map(microseconds);
    if arguments.json {
        let report = json!({
            "format": "planeflow-bench",
            "version": VERSION,
            "engine": plan.engine().to_string(),
            "hardware": engines,
            "median_us": median,
            "min_us": least,
            "max_us": most,
            "timings_us": in_order,
            "frames_per_timing": frames,
            "input_bytes": bench.input_bytes(),
            "steps": plan.steady_steps().count(),
            "pva_modelled_us": modelled,
        });
        return Ok(format!("{report:#}\n"));
    }
    let note =
        |modelled| format!("that is the host's time; on the board, the PVA's steps are modelled at {modelled:.1} µs\n");
    Ok(format!(
        "{}\nran on: {}\nmedian {median:.1} µs a frame (from {least:.1} to {most:.1}) over {} timings of {frames} frames, with {} of inputs\n{}",
        engine_line(&plan),
        engines.join("; "),
        times.len(),
        bytes(bench.input_bytes() as u64),
        modelled.map(note).unwrap_or_default(),
    ))
}
