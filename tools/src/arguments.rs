//! The arguments that the commands which read a pipeline share.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use planeflow::{CpuOptions, EngineKind, Plan, PlanOptions};
use planeflow_board::Profile;
use planeflow_pipelines::{Error, Pipeline};

#[derive(Clone, Copy, ValueEnum)]
enum EngineChoice {
    /// The GPU if it can be used, else the CPU
    Auto,
    /// SIMD threads
    Cpu,
    /// CUDA; an error if there is none
    Gpu,
    /// A model of the board's PVA, run on the host; `auto` never picks it
    Pva,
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
    /// The engine of the stages that name none [default: auto, or pva for `dma`]
    #[arg(long)]
    engine: Option<EngineChoice>,
    /// The board whose PVA is modelled
    #[arg(long, value_name = "NAME", default_value = Profile::DEFAULT, value_parser = board_parser())]
    pub(crate) board: &'static Profile,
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

fn board_parser() -> impl TypedValueParser<Value = &'static Profile> {
    PossibleValuesParser::new(Profile::all().iter().map(Profile::name))
        .try_map(|name| Profile::named(&name).ok_or("no such board"))
}

impl PipelineArguments {
    pub(crate) fn load(&self) -> Result<Pipeline, Error> {
        let mut pipeline = Pipeline::load(&self.file)?;
        self.input.iter().try_for_each(|input| pipeline.set_input(input))?;
        self.output.iter().try_for_each(|output| pipeline.set_output(output))?;
        Ok(pipeline)
    }

    /// `options`, with what the arguments say.
    pub(crate) fn plan_options(&self, mut options: PlanOptions) -> Result<PlanOptions, Error> {
        options.engine = self.engine.map_or(options.engine, |choice| match choice {
            EngineChoice::Auto => None,
            EngineChoice::Cpu => Some(EngineKind::Cpu),
            EngineChoice::Gpu => Some(EngineKind::Gpu),
            EngineChoice::Pva => Some(EngineKind::Pva),
        });
        options.pva = self.board.pva();
        if options.engine == Some(EngineKind::Pva) && options.pva.is_none() {
            let others: Vec<&str> =
                Profile::all().iter().filter(|board| board.pva().is_some()).map(Profile::name).collect();
            let (name, others) = (self.board.name(), others.join(", "));
            return Err(Error::from_runtime(format!("{name} has no PVA; use another engine, or one of {others}")));
        }
        options.fuse = !self.no_fuse;
        options.frames_in_flight = self.in_flight.map_or(options.frames_in_flight, usize::from);
        options.memory_budget = self.memory_budget.map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        Ok(options)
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
