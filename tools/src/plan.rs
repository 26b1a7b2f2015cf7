//! `planeflow plan`.

use clap::Args;
use indicatif::HumanBytes;
use planeflow::cuda::{Chip, Occupancy};
use planeflow::plan::{Buffer, GpuMemory, Lane, Place, Port, Step};
use planeflow::{EngineKind, Plan, PlanOptions, dot_label};
use planeflow_board::Board;
use serde_json::json;

use crate::Diagnostic;
use crate::arguments::{PipelineArguments, engine_line};
use crate::units::{microseconds, rate, time};

/// Of the JSON's keys.
const VERSION: u32 = 1;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: PipelineArguments,
    /// Takes only the part of this `[[host]]` [default: all of the pipeline]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    /// Prints a graph for Graphviz's `dot`
    #[arg(long, conflicts_with = "json")]
    dot: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    let pipeline = arguments.pipeline.load_on(arguments.host.as_deref(), Vec::new())?;
    let (board, mut options) = (arguments.pipeline.board.as_ref(), PlanOptions::default());
    if board.is_some() {
        options.engine = Some(EngineKind::Gpu);
        options.gpu_memory = Some(GpuMemory::Shared);
        options.is_for_board = true;
    }
    // This machine's measurements say nothing of a board.
    let options = match board.is_some() && arguments.pipeline.cache.cache.is_none() {
        true => arguments.pipeline.untuned_options(options),
        false => arguments.pipeline.plan_options(options),
    };
    let options = options?;
    let plan = pipeline.plan(&pipeline.graph_as_run(&options)?, &options)?;
    plan.warnings().iter().for_each(|warning| log::warn!("{warning}"));
    Ok(match arguments {
        Arguments { json: true, .. } => format!("{:#}\n", to_json(&plan, &occupancies(&plan, board))),
        Arguments { dot: true, .. } => to_dot(&plan),
        _ => to_text(&plan, board, &occupancies(&plan, board)),
    })
}

/// Compiling a kernel draws its maps, which past this would take seconds.
const MOST_COMPILED_BYTES: usize = 128 << 20;

/// For each step, on the board or else on this machine's GPU.
fn occupancies(plan: &Plan, board: Option<&Board>) -> Vec<Option<Occupancy>> {
    let none = || vec![None; plan.steps().len()];
    let own_steps = plan.steps().iter().filter(|step| step.runner().is_none());
    if plan.steps().iter().all(|step| step.lane != Lane::Compute(EngineKind::Gpu)) {
        return none();
    } else if own_steps.map(|step| step.table_bytes).sum::<usize>() > MOST_COMPILED_BYTES {
        log::warn!("occupancy is not shown for maps this large; the report of `run --profile` has it");
        return none();
    }
    let found = board.map_or_else(Chip::installed, |board| Ok(board.gpu())).and_then(|chip| plan.occupancies(&chip));
    found
        .inspect_err(|error| log::warn!("occupancy is not shown, since it needs the kernels compiled: {error}"))
        .unwrap_or_else(|_| none())
}

fn bytes_moved(plan: &Plan) -> usize {
    plan.steady_steps().map(|step| step.bytes_read + step.bytes_written).sum()
}

fn modelled_us(report: &planeflow::pva::Report) -> f64 {
    microseconds(report.total())
}

fn human(bytes: usize) -> HumanBytes {
    HumanBytes(bytes as u64)
}

fn describe_board(board: &Board) -> String {
    let (name, gpu) = (board.name(), board.gpu());
    let mut text = format!("board: {name}, sm_{} with {} multiprocessors", gpu.architecture(), gpu.multiprocessors());
    text.extend(board.gpu_mhz().map(|mhz| format!(" at {mhz} MHz")));
    text.extend(board.cpu_cores().map(|cores| format!(", {cores} CPU cores")));
    text.extend(board.cpu_mhz().map(|mhz| format!(" at {mhz} MHz")));
    text.extend(board.memory_bandwidth().map(|peak| format!(", {}", rate(peak))));
    if !board.unconfirmed().is_empty() {
        text += &format!("\n  unconfirmed in its profile: {}", board.unconfirmed().join(", "));
    }
    text
}

/// The source or stage whose picture `writer` gives. A pool may hold several in turn.
fn name(plan: &Plan, writer: Place) -> &str {
    match writer {
        Place::Step(index) => {
            let step = &plan.steps()[index];
            let batch = step.slot.map(|_| plan.buffers()[step.output].name.as_str());
            batch.or(step.stages().last()).unwrap_or_else(|| name(plan, step.origins[0]))
        }
        Place::Source(index) => &plan.sources()[index].name,
        Place::Sink(index) => &plan.sinks()[index].name,
    }
}

/// The stages whose results decide whether `step` runs.
fn gates<'a>(plan: &'a Plan, step: &'a Step) -> impl Iterator<Item = &'a str> {
    step.gates.iter().filter_map(|&buffer| plan.buffers()[buffer].name.strip_suffix("/gate"))
}

fn kind(step: &Step) -> &'static str {
    match () {
        () if step.is_copy() => "copy",
        () if step.runner().is_some() => "network",
        () => "kernel",
    }
}

/// A line for each source and sink that says how its frames cross.
pub(crate) fn routes(plan: &Plan) -> impl Iterator<Item = String> {
    let sources = plan.sources().iter().enumerate().map(|(index, port)| (Place::Source(index), port));
    let sinks = plan.sinks().iter().enumerate().map(|(index, port)| (Place::Sink(index), port));
    sources
        .chain(sinks)
        .filter_map(|(place, port)| Some(format!("{}: {}", port.name.escape_debug(), plan.route(place)?)))
}

fn to_text(plan: &Plan, board: Option<&Board>, occupancies: &[Option<Occupancy>]) -> String {
    let mut lines = vec![engine_line(plan)];
    lines.extend(board.map(describe_board));
    lines.push(String::new());
    for ((number, step), occupancy) in (1..).zip(plan.steps()).zip(occupancies) {
        let title = if step.group.is_some() { step.title() } else { "inserted by the planner".into() };
        lines.push(format!("step {number}: {} {}, {title}", step.lane, kind(step)));
        lines.extend(step.runner().map(|runner| format!("  runs    on {runner}, on a stream of its own")));
        if let Some(branch) = step.branch {
            let sinks = plan.branches()[branch].iter().map(|&sink| format!("{:?}", plan.sinks()[sink].name));
            lines.push(format!("  only    for {}, on a stream of its own", sinks.collect::<Vec<_>>().join(" and ")));
        }
        lines.extend(step.primes.then(|| "  runs    only in the first frame".into()));
        lines.extend((step.every() > 1).then(|| format!("  runs    once in {} frames", step.every())));
        lines.extend(gates(plan, step).map(|gate| format!("  runs    when {gate:?} gives something")));
        let picture = |(&buffer, &writer): (&usize, &Place)| {
            format!("{:?}: {}", name(plan, writer), plan.buffers()[buffer].layout)
        };
        let inputs: Vec<String> = step.inputs.iter().zip(&step.origins).map(picture).collect();
        lines.push(format!("  reads   up to {} of {}", human(step.bytes_read), inputs.join(" and ")));
        lines.extend(step.recalls.map(|kept| {
            let how =
                if step.primes { "which later frames read where it lies" } else { "in its place, after the first" };
            format!("  recalls {:?} of the frame before, {how}", plan.buffers()[kept].name)
        }));
        lines.push(format!(
            "  writes  {} of {}",
            human(step.bytes_written),
            picture((&step.output, &Place::Step(number - 1)))
        ));
        lines.extend(
            step.beside.iter().map(|&buffer| {
                format!("  beside  {:?}: {}", plan.buffers()[buffer].name, plan.buffers()[buffer].layout)
            }),
        );
        lines.extend(step.slot.map(|slot| format!("  into    part {slot} of that")));
        let kept = if step.runner().is_some() { "holds   about" } else { "tables  up to" };
        lines.extend((step.table_bytes > 0).then(|| format!("  {kept} {}", human(step.table_bytes))));
        lines
            .extend(step.dma().map(|report| format!("  takes   {:.1} µs on the board, modelled", modelled_us(report))));
        lines.extend(step.shape().map(|shape| format!("  tuned   to {shape}")));
        lines.extend(occupancy.map(|occupancy| format!("  occupancy {occupancy}")));
        lines.extend(step.group.as_ref().map(|group| format!("  stored  because {}", group.cut)));
    }
    lines.extend(
        routes(plan)
            .enumerate()
            .map(|(index, line)| if index == 0 { format!("\nroutes:\n  {line}") } else { format!("  {line}") }),
    );
    lines.push("\npools:".into());
    for buffer @ Buffer { name, layout, memory, count, .. } in plan.buffers() {
        lines.push(format!("  {name:?}: {count} x {layout} in {memory} memory, {}", human(buffer.bytes())));
    }
    lines.push(format!("\nmoved for each frame: up to {}", human(bytes_moved(plan))));
    lines.extend(board.and_then(Board::memory_bandwidth).map(|peak| {
        format!("  which would take {} at the board's peak bandwidth", time(bytes_moved(plan) as f64 * 1e9 / peak))
    }));
    lines.push(format!("peak memory: {} ({} bytes)\n", human(plan.peak_bytes()), plan.peak_bytes()));
    lines.join("\n")
}

fn to_json(plan: &Plan, occupancies: &[Option<Occupancy>]) -> serde_json::Value {
    let ports = |ports: &[Port], place: fn(usize) -> Place| {
        let port = |(index, port): (usize, &Port)| json!({ "name": port.name, "buffer": port.buffer, "route": plan.route(place(index)) });
        ports.iter().enumerate().map(port).collect::<Vec<_>>()
    };
    let step = |(step, occupancy): (&Step, &Option<Occupancy>)| {
        let stages =
            step.group.iter().flat_map(|group| &group.stages).map(|(name, op)| json!({ "name": name, "op": op }));
        json!({
            "lane": step.lane.to_string(),
            "kind": if step.is_copy() { "copy" } else { "kernel" },
            "stages": stages.collect::<Vec<_>>(),
            "cut": step.group.as_ref().map(|group| group.cut.to_string()),
            "inputs": step.inputs,
            "output": step.output,
            "slot": step.slot,
            "runner": step.runner(),
            "beside": step.beside,
            "every": step.every(),
            "when": gates(plan, step).collect::<Vec<_>>(),
            "recalls": step.recalls,
            "primes": step.primes,
            "bytes_read": step.bytes_read,
            "bytes_written": step.bytes_written,
            "table_bytes": step.table_bytes,
            "modelled_us": step.dma().map(modelled_us),
            "branch": step.branch,
            "shape": step.shape(),
            "occupancy": occupancy,
        })
    };
    let buffer = |buffer @ Buffer { layout, .. }: &Buffer| {
        json!({
            "name": buffer.name,
            "format": layout.format().to_string(),
            "size": [layout.size().width, layout.size().height],
            "tiling": layout.planes()[0].tiling().to_string(),
            "pitches": layout.planes().iter().map(|plane| plane.pitch()).collect::<Vec<_>>(),
            "memory": buffer.memory.to_string(),
            "count": buffer.count,
            "bytes": buffer.bytes(),
        })
    };
    json!({
        "version": VERSION,
        "engine": plan.engine().to_string(),
        "engine_reason": plan.engine_reason(),
        "tuned_for": plan.goal(),
        "sources": ports(plan.sources(), Place::Source),
        "steps": plan.steps().iter().zip(occupancies).map(step).collect::<Vec<_>>(),
        "sinks": ports(plan.sinks(), Place::Sink),
        "buffers": plan.buffers().iter().map(buffer).collect::<Vec<_>>(),
        "bytes_moved": bytes_moved(plan),
        "peak_bytes": plan.peak_bytes(),
        "warnings": plan.warnings(),
    })
}

fn to_dot(plan: &Plan) -> String {
    let mut lines = vec!["digraph plan {".to_owned()];
    let edge = |from: Place, buffer: usize, to: &str| {
        let from = match from {
            Place::Step(index) => format!("step{index}"),
            Place::Source(index) | Place::Sink(index) => format!("source{index}"),
        };
        format!("  {from} -> {to} [label={}];", dot_label([&*plan.buffers()[buffer].layout.to_string()]))
    };
    for (index, source) in plan.sources().iter().enumerate() {
        lines.push(format!("  source{index} [label={}];", dot_label([&*source.name])));
    }
    for (index, step) in plan.steps().iter().enumerate() {
        let (node, lane) = (format!("step{index}"), format!("[{}]", step.lane));
        lines.push(format!("  {node} [shape=box, label={}];", dot_label([&*lane].into_iter().chain(step.stages()))));
        for (&origin, &input) in step.origins.iter().zip(&step.inputs) {
            lines.extend(plan.writers(origin).map(|writer| edge(writer, input, &node)));
        }
        let keeper = plan.steps().iter().position(|other| Some(other.output) == step.recalls);
        lines.extend(keeper.map(|keeper| format!("  step{keeper} -> {node} [style=dashed, label=\"frame before\"];")));
    }
    for (index, sink) in plan.sinks().iter().enumerate() {
        lines.push(format!("  sink{index} [label={}];", dot_label([&*sink.name])));
        lines.push(edge(sink.origin, sink.buffer, &format!("sink{index}")));
    }
    lines.push("}\n".into());
    lines.join("\n")
}
