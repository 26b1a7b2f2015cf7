//! A profile as files and as a table, and `planeflow report`.

mod board;
mod charts;
mod diagram;
mod findings;
mod folder;
mod html;
mod interim;
mod links;
mod names;
mod simulated;
mod stages;
mod terminal;
mod trace;

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
pub(crate) use findings::{bottleneck, modelled_ns};
pub(crate) use folder::{Folder, PROFILE_FILE};
pub(crate) use html::page;
pub(crate) use interim::while_saving;
pub(crate) use links::link_line;
pub(crate) use names::{name, step_name};
use planeflow::profile::Profile;
use planeflow_board::Board;
use planeflow_board::telemetry::read_tegrastats;
pub(crate) use terminal::{skipped, to_text};

use crate::Diagnostic;

/// Several times the largest plan's profile.
const MOST_BYTES: u64 = 64 << 20;

#[derive(Args)]
pub(crate) struct Arguments {
    /// A profile's folder, or its JSON
    profile: PathBuf,
    /// Those of the pipeline's other hosts, for one report of them all
    #[arg(requires = "output", conflicts_with = "tegrastats")]
    others: Vec<PathBuf>,
    /// The folder for report.html and trace.json [default: the profile's]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Adds the board's readings from this log to the profile, or with --output to a copy of it there
    #[arg(long, value_name = "LOG")]
    tegrastats: Option<PathBuf>,
    /// The board whose profile says which of the log's rails add up [default: a built-in one that has them]
    #[arg(long, value_name = "NAME|FILE", value_parser = Board::find, requires = "tegrastats")]
    board: Option<Board>,
}

pub(crate) fn read_text(path: &Path) -> Result<String, Diagnostic> {
    let text = std::fs::File::open(path).and_then(|file| std::io::read_to_string(file.take(MOST_BYTES)));
    text.map_err(|error| {
        Diagnostic::new(format!("cannot read {path:?}: {error}"), "name a file that `run --profile` wrote")
    })
}

pub(crate) fn parse_profile(path: &Path, text: &str) -> Result<Profile, Diagnostic> {
    Profile::from_json(text)
        .map_err(|error| planeflow_pipelines::Error::from(error).about(format_args!("{path:?}")).into())
}

fn file_of(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(PROFILE_FILE) } else { path.into() }
}

pub(crate) fn run(
    Arguments { profile: path, others, output, tegrastats, board }: &Arguments,
) -> Result<String, Diagnostic> {
    if let Some(folder) = output.as_ref().filter(|_| !others.is_empty()) {
        let read = |path: &PathBuf| Ok((path.clone(), parse_profile(path, &read_text(&file_of(path))?)?));
        return links::join(
            &[path].into_iter().chain(others).map(read).collect::<Result<Vec<_>, Diagnostic>>()?,
            folder,
        );
    }
    let file = file_of(path);
    let mut profile = parse_profile(&file, &read_text(&file)?)?;
    if let Some(log) = tegrastats {
        let run = profile.telemetry.unwrap_or_default();
        let logged = read_tegrastats(log, &run, board.as_ref())?;
        if run.is_of_run && !logged.is_of_run && output.is_none() {
            return Err(Diagnostic::new(
                format!("{log:?} does not span the run, and would replace readings that do"),
                "name the run's log, or use --output",
            ));
        }
        profile.telemetry = Some(logged);
    }
    let folder = output.as_deref().or(file.parent()).unwrap_or(path);
    let mut folder = match (tegrastats, output) {
        (None, _) => Folder::for_drawing(folder, None)?,
        (Some(_), None) => Folder::for_drawing(folder, Some(&file))?,
        (Some(_), Some(_)) => Folder::for_run(folder, false)?,
    };
    Ok(to_text(&profile) + &folder.save(&profile)?)
}
