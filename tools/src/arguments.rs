//! The arguments that the commands which read a pipeline share.

use std::path::PathBuf;

use clap::Args;
use planeflow::plan::GpuMemory;
use planeflow::tune::Tuning;
use planeflow::{CpuOptions, Engine, EngineKind, Plan, PlanOptions};
use planeflow_board::Board;
use planeflow_pipelines::{Error, Pipeline};

use crate::timings::{CacheArguments, GoalChoice};

/// `None` for `auto`.
#[derive(Clone, Copy)]
struct EngineChoice(Option<EngineKind>);

fn engine_choice(name: &str) -> Result<EngineChoice, String> {
    let engine = (name != "auto").then(|| name.parse::<EngineKind>()).transpose();
    engine.map(EngineChoice).map_err(|error| format!("{error}, or auto"))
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
    /// Sets a key of a source, stage or sink, as if the file had it
    #[arg(long, value_name = "NAME.KEY=VALUE")]
    set: Vec<String>,
    /// The engine of the stages that name none: cpu, gpu, pva (a model, run on the host), or auto, which takes the GPU
    /// if there is one and else the CPU [default: auto, or pva for `dma`]
    #[arg(long, value_parser = engine_choice)]
    engine: Option<EngineChoice>,
    #[arg(long, value_name = "NAME|FILE", value_parser = Board::find, help = planning_help())]
    pub(crate) board: Option<Board>,
    /// Has the GPU work in mapped host memory with no copies, as it does by itself on a Jetson
    #[arg(long)]
    pub(crate) mapped: bool,
    /// Has it work in managed memory, which Orin's GPU caches
    #[arg(long, conflicts_with = "mapped")]
    managed: bool,
    /// Has it work on copies in its own memory, as a discrete GPU does by itself
    #[arg(long, conflicts_with_all = ["mapped", "managed"])]
    copied: bool,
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
    /// What to tune for, or which tuned plan to use [default: throughput, or the one that there is]
    #[arg(long)]
    pub(crate) goal: Option<GoalChoice>,
    #[command(flatten)]
    pub(crate) cache: CacheArguments,
    /// Uses nothing from the timing cache; `tune` then measures everything again
    #[arg(long)]
    pub(crate) no_cache: bool,
}

pub(crate) fn board_help(purpose: &str, default: &str) -> String {
    let names: Vec<&str> = Board::all().iter().map(Board::name).collect();
    format!("{purpose}: a profile's file, or one of {}{default}", names.join(", "))
}

fn planning_help() -> String {
    let default = format!(" [default: {}]", Board::default_for_pva().name());
    board_help("The board whose PVA is modelled, and whose GPU `plan` plans for", &default)
}

impl PipelineArguments {
    pub(crate) fn load(&self) -> Result<Pipeline, Error> {
        self.load_on(None, Vec::new())
    }

    /// One host's part, if one is named, with `more` keys set.
    pub(crate) fn load_on(&self, host: Option<&str>, more: Vec<String>) -> Result<Pipeline, Error> {
        let mut pipeline = Pipeline::load_on(&self.file, &[self.set.clone(), more].concat(), host)?;
        self.input.iter().try_for_each(|input| pipeline.set_input(input))?;
        self.output.iter().try_for_each(|output| pipeline.set_output(output))?;
        Ok(pipeline)
    }

    pub(crate) fn board(&self) -> &Board {
        self.board.as_ref().unwrap_or(Board::default_for_pva())
    }

    /// `options`, with what the arguments say, and the timing cache.
    pub(crate) fn plan_options(&self, options: PlanOptions) -> Result<PlanOptions, Error> {
        let mut options = self.untuned_options(options)?;
        let cache = (!self.no_cache).then(|| self.cache.load_or_warn(options.engine)).flatten();
        options.tuning = cache.map(|cache| Tuning::new(cache, &self.cpu_options()));
        options.tuning.iter_mut().for_each(|tuning| tuning.goal = self.goal.map(Into::into));
        Ok(options)
    }

    /// `options`, with those of the arguments that do not depend on the hardware.
    pub(crate) fn options_for_any_board(&self, mut options: PlanOptions) -> PlanOptions {
        options.engine = self.engine.map_or(options.engine, |EngineChoice(engine)| engine);
        options.fuse = !self.no_fuse;
        options.frames_in_flight = self.in_flight.map_or(options.frames_in_flight, usize::from);
        options.memory_budget = self.memory_budget.map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        options
    }

    pub(crate) fn untuned_options(&self, options: PlanOptions) -> Result<PlanOptions, Error> {
        let mut options = self.options_for_any_board(options);
        options.pva = self.board().pva();
        if options.engine == Some(EngineKind::Pva) && options.pva.is_none() {
            let others: Vec<&str> =
                Board::all().iter().filter(|board| board.pva().is_some()).map(Board::name).collect();
            let (name, others) = (self.board().name(), others.join(", "));
            return Err(Error::new(format!("{name} has no PVA"), format!("use another engine, or one of {others}")));
        }
        let ways =
            [(self.mapped, GpuMemory::Shared), (self.managed, GpuMemory::Managed), (self.copied, GpuMemory::Separate)];
        if let Some((_, memory)) = ways.into_iter().find(|&(is_asked, _)| is_asked) {
            // Naming the memory plans for a GPU without looking for one, which `auto` still has to do.
            let has_gpu = options.engine.is_some() || Engine::open(EngineKind::Gpu, &CpuOptions::default()).is_ok();
            options.gpu_memory = has_gpu.then_some(memory);
        }
        Ok(options)
    }

    pub(crate) fn cpu_options(&self) -> CpuOptions {
        let mut options = CpuOptions::default();
        options.threads = self.threads.map(usize::from);
        options
    }
}

/// The plan's engine, why if `auto` chose it, and whether the timing cache had a say.
pub(crate) fn engine_line(plan: &Plan) -> String {
    let reason = plan.engine_reason().map(|reason| format!(" (chosen by auto: {reason})")).unwrap_or_default();
    let tuned = match plan.goal() {
        Some(goal) => format!(", tuned for {goal}"),
        None if plan.steps().iter().any(|step| step.shape().is_some()) => ", with tuned kernels".into(),
        None => String::new(),
    };
    format!("engine: {}{reason}{tuned}", plan.engine())
}
