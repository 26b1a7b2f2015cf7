//! The arguments that `run`, `plan` and `bench` share.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use planeflow::{CpuOptions, EngineKind, Plan, PlanOptions};
use planeflow_pipelines::{Error, Pipeline};

#[derive(Clone, Copy, ValueEnum)]
enum EngineChoice {
    /// The GPU if it can be used, else the CPU
    Auto,
    /// SIMD threads
    Cpu,
    /// CUDA; an error if there is none
    Gpu,
}

#[derive(Args)]
pub(crate) struct PipelineArguments {
    /// The pipeline file
    pub(crate) file: PathBuf,
    /// Replaces a source's `uri`; with several sources, NAME=URI
    #[arg(long, value_name = "URI", allow_hyphen_values = true)]
    input: Vec<String>,
    /// Replaces a sink's `uri`; with several sinks, NAME=URI
    #[arg(long, value_name = "URI", allow_hyphen_values = true)]
    output: Vec<String>,
    /// The engine of the stages that name none
    #[arg(long, default_value = "auto")]
    engine: EngineChoice,
    /// CPU threads for each kernel [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
    /// Runs each stage as a pass of its own; the bytes are the same
    #[arg(long)]
    no_fuse: bool,
    /// Frames in flight at once, and so surfaces in a pool [default: 3, or 4 for `bench`]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    in_flight: Option<u8>,
    /// Refuses a plan that needs more memory than this, such as 64MiB
    #[arg(long, value_name = "BYTES", value_parser = |text: &str| parse_size::parse_size(text))]
    memory_budget: Option<u64>,
}

impl PipelineArguments {
    pub(crate) fn load(&self) -> Result<Pipeline, Error> {
        let mut pipeline = Pipeline::load(&self.file)?;
        self.input.iter().try_for_each(|input| pipeline.set_input(input))?;
        self.output.iter().try_for_each(|output| pipeline.set_output(output))?;
        Ok(pipeline)
    }

    /// `options`, with what the arguments say.
    pub(crate) fn plan_options(&self, mut options: PlanOptions) -> PlanOptions {
        options.engine = match self.engine {
            EngineChoice::Auto => None,
            EngineChoice::Cpu => Some(EngineKind::Cpu),
            EngineChoice::Gpu => Some(EngineKind::Gpu),
        };
        options.fuse = !self.no_fuse;
        options.frames_in_flight = self.in_flight.map_or(options.frames_in_flight, usize::from);
        options.memory_budget = self.memory_budget.map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        options
    }

    pub(crate) fn cpu_options(&self) -> CpuOptions {
        let mut options = CpuOptions::default();
        options.threads = self.threads.map(usize::from);
        options
    }
}

/// The plan's engine, and why if `auto` chose it.
pub(crate) fn engine_line(plan: &Plan) -> String {
    let reason = plan.engine_reason().map(|reason| format!(" (chosen by auto: {reason})")).unwrap_or_default();
    format!("engine: {}{reason}", plan.engine())
}
