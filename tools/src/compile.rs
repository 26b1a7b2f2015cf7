//! `planeflow compile`.

use std::path::PathBuf;

use clap::Args;
use planeflow::cuda::{Chip, Nvrtc, PrecompileError, Precompiled};
use planeflow::plan::GpuMemory;
use planeflow::{EngineError, EngineKind, PlanOptions};

use crate::arguments::PipelineArguments;
use crate::{Diagnostic, self_test};

#[derive(Args)]
#[command(
    mut_arg("output", |sink| sink.long("sink").help("What `run` will be given as --output")),
    mut_arg("board", |board| board.help("The board to compile for [default: this machine's GPU]")),
    mut_arg("engine", |engine| engine.help("The engine of the stages that name none [default: gpu]"))
)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: PipelineArguments,
    /// The folder to add the kernels to, which PLANEFLOW_KERNELS then names on the board
    #[arg(long = "output", value_name = "DIR")]
    folder: PathBuf,
    /// Also compiles the kernels of `doctor --self-test`
    #[arg(long)]
    self_test: bool,
}

pub(crate) fn run(Arguments { pipeline: arguments, folder, self_test }: &Arguments) -> Result<String, Diagnostic> {
    let chips = arguments
        .board
        .as_ref()
        .map_or_else(|| installed_chip().map(|chip| vec![chip]), |board| Ok(chips_of(board)))?;
    let pipeline = arguments.load()?;
    let graph = pipeline.graph()?;
    let mut sources = Vec::new();
    for options in options_of_runs(arguments)? {
        let plan = pipeline.plan(&graph, &options)?;
        sources.extend(chips.iter().flat_map(|chip| plan.cuda_sources(chip)));
    }
    if sources.is_empty() {
        log::warn!("no stage of this plan runs on the GPU");
    }
    for chip in chips.iter().filter(|_| *self_test) {
        sources.extend(self_test::cuda_sources(chip)?);
    }
    sources.sort();
    sources.dedup();
    let added = Precompiled::at(folder).add(&sources, &chips[0]).map_err(explain)?;
    let counts: Vec<String> = chips.iter().map(|chip| chip.multiprocessors().to_string()).collect();
    let gpu = format!("sm_{} with {} multiprocessors", chips[0].architecture(), counts.join(" or "));
    Ok(match Nvrtc::get().map(Nvrtc::version) {
        Ok(version) if added > 0 => format!(
            "added {added} kernel(s) for {gpu} to {folder:?}\n\
             they are from NVRTC {version}, and need a driver of its major release or a later one\n"
        ),
        _ => format!("{folder:?} already has every kernel for {gpu}\n"),
    })
}

/// Its GPU in each power mode. A mode may turn multiprocessors off, and their number shapes a kernel.
fn chips_of(board: &planeflow_board::Board) -> Vec<Chip> {
    let mut chips: Vec<Chip> =
        board.modes().iter().flat_map(|mode| board.in_mode(mode)).map(|board| board.gpu()).collect();
    chips.push(board.gpu());
    chips.sort_by_key(|chip| std::cmp::Reverse(chip.multiprocessors()));
    chips.dedup_by_key(|chip| chip.multiprocessors());
    chips
}

fn installed_chip() -> Result<Chip, Diagnostic> {
    Chip::installed().map_err(|error| match error {
        EngineError::Unavailable { reason, .. } => {
            Diagnostic::new(format!("there is no GPU here to compile for: {reason}"), "name a board with --board")
        }
        other => other.into(),
    })
}

/// Every way in which `run` may plan with these flags: it may lose its timing cache, and `auto` is tuned apart.
fn options_of_runs(arguments: &PipelineArguments) -> Result<Vec<PlanOptions>, Diagnostic> {
    let (is_for_board, mut options) = (arguments.board.is_some(), PlanOptions::default());
    (options.engine, options.gpu_memory) = (Some(EngineKind::Gpu), is_for_board.then_some(GpuMemory::Shared));
    options.is_for_board = is_for_board;
    let untuned = arguments.untuned_options(options.clone())?;
    // This machine's measurements say nothing of a board.
    if arguments.no_cache || is_for_board && arguments.cache.cache.is_none() {
        return Ok(vec![untuned]);
    }
    let tuned = arguments.plan_options(options)?;
    if let Some(path) = arguments.cache.cache.as_ref().filter(|_| tuned.tuning.is_none()) {
        let cure = "mend what the warning above says, or leave --cache out";
        return Err(Diagnostic::new(format!("the tuned kernels of {path:?} cannot be compiled"), cure));
    }
    let mut automatic = tuned.clone();
    automatic.engine = tuned.engine.filter(|&engine| engine != EngineKind::Gpu);
    Ok(vec![untuned, tuned, automatic])
}

fn explain(error: PrecompileError) -> Diagnostic {
    match error {
        PrecompileError::Engine(EngineError::Unavailable { reason, cure, .. }) => {
            Diagnostic::new(format!("cannot compile kernels: {reason}"), cure)
        }
        PrecompileError::Engine(error @ EngineError::Compile { .. }) => Diagnostic::new(
            error.to_string(),
            "set PLANEFLOW_NVRTC to the NVRTC of the board's JetPack: 11 for 5, 12 for 6, and 13 for 7",
        ),
        other => other.into(),
    }
}
