//! `planeflow dma`.

use std::time::Duration;

use clap::Args;
use planeflow::plan::Step;
use planeflow::pva::Report;
use planeflow::{EngineKind, PlanOptions};

use crate::Diagnostic;
use crate::arguments::PipelineArguments;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: PipelineArguments,
    /// Prints each step's buffers and dataflows as a graph for Graphviz's `dot`
    #[arg(long, conflicts_with_all = ["descriptors", "channels", "warnings"])]
    graph: bool,
    /// Prints every descriptor
    #[arg(long)]
    descriptors: bool,
    /// Prints every channel
    #[arg(long)]
    channels: bool,
    /// Prints what costs time, and the cure; this is the default
    #[arg(long)]
    warnings: bool,
}

fn microseconds(time: Duration) -> String {
    format!("{:.1} µs", crate::units::microseconds(time))
}

fn describe(arguments: &Arguments, number: usize, step: &Step, report: &Report) -> String {
    let mut text = format!("\nstep {number}, {}: {} modelled\n", step.title(), microseconds(report.total()));
    for (program, timing) in report.timings().iter().enumerate() {
        let [setup, execution, teardown] = [timing.setup, timing.execution, timing.teardown].map(microseconds);
        text += &format!("program {program}: modelled setup {setup}, execution {execution}, teardown {teardown}\n");
    }
    text.extend(arguments.descriptors.then(|| report.descriptors()));
    text.extend(arguments.channels.then(|| report.channels()));
    if arguments.warnings || !(arguments.descriptors || arguments.channels) {
        let warnings = report.warnings();
        text.extend(warnings.is_empty().then_some("no warnings\n"));
        text.extend(warnings.iter().map(|warning| format!("warning: {warning}\n")));
    }
    text
}

pub(crate) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    let pipeline = arguments.pipeline.load()?;
    let mut options = PlanOptions::default();
    options.engine = Some(EngineKind::Pva);
    let options = arguments.pipeline.plan_options(options)?;
    let plan = pipeline.plan(&pipeline.graph()?, &options)?;
    plan.warnings().iter().for_each(|warning| log::warn!("{warning}"));

    let steps: Vec<_> =
        (1..).zip(plan.steps()).filter_map(|(number, step)| Some((number, step, step.dma()?))).collect();
    let machine = options.pva.filter(|_| !steps.is_empty());
    let machine = machine.ok_or_else(|| {
        Diagnostic::new("no step runs on the PVA", "leave out --engine, or give a stage `engine = \"pva\"`")
    })?;
    if arguments.graph {
        return Ok(steps.iter().map(|(.., report)| report.graph()).collect());
    }
    let heading =
        format!("{}: a model of its {machine}. No time here is measured.\n", arguments.pipeline.board().name());
    Ok([heading]
        .into_iter()
        .chain(steps.into_iter().map(|(number, step, report)| describe(arguments, number, step, report)))
        .collect())
}
