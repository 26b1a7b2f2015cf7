//! `planeflow sim`.

mod hardware;
mod hosts;
mod sizing;
pub(crate) mod summary;

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use hardware::Hardware;
use planeflow::PlanOptions;
use planeflow::sim::{Outcome, Platform};
use planeflow_pipelines::Pipeline;
use planeflow_pipelines::sim::{Scenario, Simulation};

use crate::Diagnostic;
use crate::arguments::PipelineArguments;
use crate::report::Folder;

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "give a number of seconds above 0".into())
}

#[derive(Args)]
#[command(
    mut_arg("board", |board| board.help(crate::arguments::board_help("The board to simulate", ""))),
    group = clap::ArgGroup::new("hardware").args(["board", "boards", "host"]).required(true)
)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: PipelineArguments,
    /// Tabulates the best placement on each of these boards, or on `all`, and whether it meets the budgets
    #[arg(long, value_name = "all|NAME,..", value_delimiter = ',', conflicts_with_all = ["profile", "pixels"])]
    boards: Vec<String>,
    /// Simulates this machine, from the costs that `tune --costs` measured on it
    #[arg(long, conflicts_with_all = ["mode", "no_cache"])]
    host: bool,
    /// The board's power mode, or with --boards `all` [default: the fastest]
    #[arg(long, value_name = "NAME")]
    mode: Option<String>,
    /// Lets the GPU's clock follow its load, as on a board that has not run `jetson_clocks`
    #[arg(long, conflicts_with_all = ["host", "boards"])]
    governor: bool,
    /// The virtual time to run for
    #[arg(long, value_name = "S", default_value = "10", value_parser = seconds)]
    seconds: Duration,
    /// Decides the faults' chances, and the order of events that fall together
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// A file of faults and declared costs
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// Also computes every frame, and writes the sinks' outputs
    #[arg(long)]
    pixels: bool,
    /// Prints the results as JSON
    #[arg(long)]
    json: bool,
    /// Writes profile.json, trace.json and report.html to this folder
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
}

impl Arguments {
    /// With no scenario and no pixels.
    fn bare(&self, pipeline: Pipeline, platform: Platform) -> Result<Simulation, Diagnostic> {
        let options = self.pipeline.options_for_any_board(PlanOptions::default());
        Ok(Simulation::new(pipeline, platform)?
            .with_options(options, self.pipeline.cpu_options())
            .lasting(self.seconds)
            .with_seed(self.seed))
    }

    fn simulation(&self, platform: Platform) -> Result<Simulation, Diagnostic> {
        let mut simulation = self.bare(self.pipeline.load()?, platform)?;
        if let Some(path) = &self.scenario {
            simulation = simulation.with_scenario(Scenario::load(path)?);
        }
        Ok(if self.pixels { simulation.writing_outputs() } else { simulation })
    }
}

/// What the GPU's governor does to a board whose `locked` clocks gave `outcome`, if anything.
fn describe_clocks(arguments: &Arguments, locked: Simulation, outcome: &Outcome) -> Result<Option<String>, Diagnostic> {
    let mut loads = outcome.profile.simulation.iter().flat_map(|simulated| &simulated.loads);
    let Some(full) = locked.gpu_mhz().filter(|_| loads.any(|load| load.resource == "gpu" && load.share > 0.0)) else {
        return Ok(None);
    };
    let Some(mhz) = locked.governed()?.gpu_mhz().filter(|&mhz| mhz < full) else { return Ok(None) };
    Ok(Some(match arguments.governor {
        true => format!("clocks: the governor holds the GPU at {mhz:.0} of {full:.0} MHz; `jetson_clocks` locks it\n"),
        false => format!(
            "clocks: locked; without `jetson_clocks` the GPU would run at {mhz:.0} of {full:.0} MHz, which `--governor` simulates\n"
        ),
    }))
}

/// Why `run` would have exited with a failure, if it would.
fn shortfall(Outcome { profile, stopped_by, .. }: &Outcome) -> Option<String> {
    let stopped = stopped_by.iter().map(|event| format!("{event}, which ends a run without `reconnect = true`"));
    let unmet = profile.budgets.iter().filter(|verdict| !verdict.is_met()).map(ToString::to_string);
    let problems: Vec<String> = stopped.chain(unmet).collect();
    let (first, others) = problems.split_first()?;
    Some(if others.is_empty() {
        first.clone()
    } else {
        format!("{first}, and {} more budget(s) are not met", others.len())
    })
}

pub(crate) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    if !arguments.boards.is_empty() {
        return sizing::run(arguments);
    } else if !arguments.pixels && arguments.pipeline.load()?.has_hosts() {
        return hosts::run(arguments);
    }
    let Hardware { platform, measured } = Hardware::named(arguments)?;
    let locked = || Ok::<_, Diagnostic>(arguments.simulation(platform.clone())?.on(platform.clone(), measured.clone()));
    let simulation = if arguments.governor { locked()?.governed()? } else { locked()? };
    let folder = arguments.profile.as_deref().map(|path| Folder::for_run(path, false)).transpose()?;
    let run = simulation.run()?;
    let saved = folder.map(|mut folder| folder.save(&run.outcome().profile)).transpose()?;
    let clocks = describe_clocks(arguments, locked()?, run.outcome())?.unwrap_or_default();
    let totals: String = crate::run::total_lines(run.totals()).map(|line| line + "\n").collect();
    let text = match arguments.json {
        true => format!("{:#}\n", summary::to_json(run.outcome())),
        false => summary::to_text(run.outcome()) + &clocks + &totals + &saved.unwrap_or_default(),
    };
    match shortfall(run.outcome()) {
        Some(problem) => Err(Diagnostic::unmet(text, problem, format!("`--seed {}` replays this run", arguments.seed))),
        None => Ok(text),
    }
}
