//! `planeflow plan`.

use clap::Args;
use indicatif::HumanBytes;
use planeflow::plan::{Buffer, Port, Step};
use planeflow::{Plan, PlanOptions, dot_label};
use serde_json::json;

use crate::Diagnostic;
use crate::arguments::{PipelineArguments, engine_line};

/// Of the JSON's keys.
const VERSION: u32 = 1;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: PipelineArguments,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    /// Prints a graph for Graphviz's `dot`
    #[arg(long, conflicts_with = "json")]
    dot: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    let pipeline = arguments.pipeline.load()?;
    let plan = pipeline.plan(&pipeline.graph()?, &arguments.pipeline.plan_options(PlanOptions::default())?)?;
    plan.warnings().iter().for_each(|warning| log::warn!("{warning}"));
    Ok(match arguments {
        Arguments { json: true, .. } => format!("{:#}\n", to_json(&plan)),
        Arguments { dot: true, .. } => to_dot(&plan),
        _ => to_text(&plan),
    })
}

fn bytes_moved(plan: &Plan) -> usize {
    plan.steps().iter().map(|step| step.bytes_read + step.bytes_written).sum()
}

fn modelled_us(report: &planeflow::pva::Report) -> f64 {
    report.total().as_secs_f64() * 1e6
}

fn human(bytes: usize) -> HumanBytes {
    HumanBytes(bytes as u64)
}

fn stage_names(step: &Step) -> impl Iterator<Item = &str> {
    step.group.iter().flat_map(|group| &group.stages).map(|(name, _)| name.as_str())
}

pub(crate) fn title(step: &Step) -> String {
    let stages: Vec<String> = stage_names(step).map(|name| name.escape_debug().to_string()).collect();
    if stages.is_empty() { "inserted by the planner".into() } else { stages.join(" + ") }
}

fn to_text(plan: &Plan) -> String {
    let mut lines = vec![engine_line(plan), String::new()];
    for (number, step) in (1..).zip(plan.steps()) {
        let title = title(step);
        lines.push(format!("step {number}: {} {}, {title}", step.lane, if step.is_copy() { "copy" } else { "kernel" }));
        let buffer = |index: usize| format!("{:?}: {}", plan.buffers()[index].name, plan.buffers()[index].layout);
        let inputs: Vec<String> = step.inputs.iter().map(|&input| buffer(input)).collect();
        lines.push(format!("  reads   up to {} of {}", human(step.bytes_read), inputs.join(" and ")));
        lines.push(format!("  writes  {} of {}", human(step.bytes_written), buffer(step.output)));
        lines.extend((step.table_bytes > 0).then(|| format!("  tables  up to {}", human(step.table_bytes))));
        lines
            .extend(step.dma().map(|report| format!("  takes   {:.1} µs on the board, modelled", modelled_us(report))));
        lines.extend(step.group.as_ref().map(|group| format!("  stored  because {}", group.cut)));
    }
    lines.push("\npools:".into());
    for buffer @ Buffer { name, layout, memory, count, .. } in plan.buffers() {
        lines.push(format!("  {name:?}: {count} x {layout} in {memory} memory, {}", human(buffer.bytes())));
    }
    lines.push(format!("\nmoved for each frame: up to {}", human(bytes_moved(plan))));
    lines.push(format!("peak memory: {} ({} bytes)\n", human(plan.peak_bytes()), plan.peak_bytes()));
    lines.join("\n")
}

fn to_json(plan: &Plan) -> serde_json::Value {
    let port = |port: &Port| json!({ "name": port.name, "buffer": port.buffer });
    let step = |step: &Step| {
        let stages =
            step.group.iter().flat_map(|group| &group.stages).map(|(name, op)| json!({ "name": name, "op": op }));
        json!({
            "lane": step.lane.to_string(),
            "kind": if step.is_copy() { "copy" } else { "kernel" },
            "stages": stages.collect::<Vec<_>>(),
            "cut": step.group.as_ref().map(|group| group.cut.to_string()),
            "inputs": step.inputs,
            "output": step.output,
            "bytes_read": step.bytes_read,
            "bytes_written": step.bytes_written,
            "table_bytes": step.table_bytes,
            "modelled_us": step.dma().map(modelled_us),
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
        "sources": plan.sources().iter().map(port).collect::<Vec<_>>(),
        "steps": plan.steps().iter().map(step).collect::<Vec<_>>(),
        "sinks": plan.sinks().iter().map(port).collect::<Vec<_>>(),
        "buffers": plan.buffers().iter().map(buffer).collect::<Vec<_>>(),
        "bytes_moved": bytes_moved(plan),
        "peak_bytes": plan.peak_bytes(),
        "warnings": plan.warnings(),
    })
}

fn to_dot(plan: &Plan) -> String {
    let mut lines = vec!["digraph plan {".to_owned()];
    // A buffer may hold several steps' results in turn, so edges come from its latest writer.
    let mut writers = vec![String::new(); plan.buffers().len()];
    let edge = |writers: &[String], buffer: usize, to: &str| {
        format!("  {} -> {to} [label={}];", writers[buffer], dot_label([&*plan.buffers()[buffer].layout.to_string()]))
    };
    for (index, source) in plan.sources().iter().enumerate() {
        lines.push(format!("  source{index} [label={}];", dot_label([&*source.name])));
        writers[source.buffer] = format!("source{index}");
    }
    for (index, step) in plan.steps().iter().enumerate() {
        let (node, lane) = (format!("step{index}"), format!("[{}]", step.lane));
        lines
            .push(format!("  {node} [shape=box, label={}];", dot_label([&*lane].into_iter().chain(stage_names(step)))));
        lines.extend(step.inputs.iter().map(|&input| edge(&writers, input, &node)));
        writers[step.output] = node;
    }
    for (index, sink) in plan.sinks().iter().enumerate() {
        lines.push(format!("  sink{index} [label={}];", dot_label([&*sink.name])));
        lines.push(edge(&writers, sink.buffer, &format!("sink{index}")));
    }
    lines.push("}\n".into());
    lines.join("\n")
}
