//! The `planeflow` command, as a function.
//!
//! A program that [registers](planeflow_pipelines::ops::register) stages of its own and then calls [`main`] is a
//! `planeflow` that knows them, in every subcommand.

mod arguments;
mod bench;
mod cache;
mod cameras;
mod compare;
mod compile;
mod diagnostic;
mod dma;
mod doctor;
mod edits;
#[doc(hidden)]
pub mod embed;
mod http;
mod metrics;
mod new;
mod ops;
mod plan;
mod record;
mod report;
mod run;
mod self_test;
mod service;
mod sim;
mod telemetry;
mod timings;
mod tune;
mod units;
mod view;
mod yardstick;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};
use diagnostic::Diagnostic;
use planeflow_pipelines::redact;

/// Runs, profiles and tunes camera pipelines, fused, on CPU SIMD and CUDA, with the same bytes from both.
#[derive(Parser)]
#[command(name = "planeflow", version, after_help = "To start: planeflow new edges && planeflow run edges.toml")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Writes a pipeline to start from
    New(new::Arguments),
    /// Runs a pipeline from its sources to its sinks
    Run(Box<run::Arguments>),
    /// Shows how a pipeline would run: groups, engines, copies, bytes moved and memory
    Plan(plan::Arguments),
    /// Runs a pipeline on a model of a board, by a virtual clock, with faults if you like
    Sim(sim::Arguments),
    /// Times a pipeline's stages on random frames that are already in the engine's memory
    Bench(bench::Arguments),
    /// Measures other shapes, cuts and engines for a pipeline, and keeps the fastest for `run` and `plan`
    Tune(tune::Arguments),
    /// Shows, merges or resets the timing cache that `tune` fills
    Cache(cache::Arguments),
    /// Draws a profile's report and trace again from its JSON
    Report(report::Arguments),
    /// Tells a regression from noise between two profiles or benches, and exits with 3 on one
    Compare(compare::Arguments),
    /// Shows the DMA programs that the PVA model derives: descriptors, channels, modelled times and warnings
    Dma(dma::Arguments),
    /// Lists the V4L2 cameras and their modes, or one camera's controls
    Cameras(cameras::Arguments),
    /// Lists every kind of table and stage, with its keys
    Ops(ops::Arguments),
    /// Compiles a pipeline's GPU kernels ahead of time, for a board that has no NVRTC
    Compile(compile::Arguments),
    /// Shows which engines work here and why one does not, and checks their bytes
    Doctor(doctor::Arguments),
    /// Prints the JSON Schema of pipeline files, with which an editor completes and checks them
    Schema,
    /// Prints a script that lets a shell complete planeflow's commands and flags
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn print(text: &str) -> std::io::Result<()> {
    planeflow_pipelines::standard_output()?.write_all(text.as_bytes())
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "planeflow", &mut script);
    String::from_utf8_lossy(&script).into()
}

/// Whether `error` refuses a stray file, in a subcommand that would take it as `--input`.
fn is_stray_input(error: &clap::Error, subcommand: Option<&OsString>) -> bool {
    let command = Cli::command();
    let subcommand = subcommand.and_then(|name| command.find_subcommand(name));
    let takes_input = subcommand.is_some_and(|own| own.get_arguments().any(|flag| flag.get_long() == Some("input")));
    let stray = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == clap::error::ErrorKind::UnknownArgument);
    takes_input && stray.is_some_and(|stray| !stray.to_string().starts_with('-'))
}

/// A refusal quotes the argument, which may be an address.
fn parse(arguments: impl IntoIterator<Item = OsString>) -> Cli {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    Cli::try_parse_from(&arguments).unwrap_or_else(|mut error| {
        let quoted = error.context().filter_map(|(kind, value)| match value {
            ContextValue::String(text) => Some((kind, redact(text))).filter(|(_, shown)| shown != text),
            _ => None,
        });
        for (kind, shown) in quoted.collect::<Vec<_>>() {
            error.insert(kind, ContextValue::String(shown));
            error.remove(ContextKind::Suggested);
        }
        if is_stray_input(&error, arguments.get(1)) {
            let tip = "to read frames from it, put `--input` before it".into();
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
        }
        error.exit()
    })
}

/// Runs the command that this process's arguments give. It sets up logging and signal handlers, so call it once.
pub fn main() -> ExitCode {
    main_with(std::env::args_os()).into()
}

/// The same, for other arguments. It returns the exit status.
#[doc(hidden)]
pub fn main_with(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    planeflow_pipelines::embed::start_logging();
    // A write past `ulimit -f` then fails, as on a full disk, and leaves whole frames.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default());
    planeflow_pipelines::keep_stdout_clean();
    // Each command returns what belongs on standard output.
    let text = match parse(arguments).command {
        Command::New(arguments) => new::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Sim(arguments) => sim::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Tune(arguments) => tune::run(&arguments),
        Command::Cache(arguments) => cache::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Dma(arguments) => dma::run(&arguments),
        Command::Cameras(arguments) => cameras::run(&arguments),
        Command::Ops(arguments) => ops::run(&arguments),
        Command::Compile(arguments) => compile::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Schema => Ok(planeflow_pipelines::json_schema()),
        Command::Completions { shell } => Ok(completions(shell)),
    };
    let printed = text.and_then(|text| match print(&text) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Diagnostic::new(format!("cannot write standard output: {error}"), "write it elsewhere"))
        }
        _ => Ok(()),
    });
    printed.map_or_else(|diagnostic| diagnostic.print(), |()| 0)
}
