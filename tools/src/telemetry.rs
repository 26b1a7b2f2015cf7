//! A board's readings, into a profile.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use planeflow::profile::Telemetry;
use planeflow_board::Board;
use planeflow_board::telemetry::{LogError, Monitor, read_tegrastats};

use crate::Diagnostic;

#[derive(Args)]
pub(crate) struct TelemetryArguments {
    /// Takes the board's load, clocks, temperatures and power from this log, in place of sysfs
    #[arg(long, value_name = "LOG", requires = "profile")]
    tegrastats: Option<PathBuf>,
}

/// A run's telemetry in the making.
pub(crate) struct Watch<'a> {
    monitor: Monitor,
    log: Option<&'a Path>,
    board: Option<&'a Board>,
}

impl TelemetryArguments {
    pub(crate) fn watch<'a>(&'a self, board: Option<&'a Board>) -> Result<Watch<'a>, Diagnostic> {
        let log = self.tegrastats.as_deref();
        // A wrong path should not cost a whole run. An empty log may yet fill, and a pipe can be read only once.
        if let Some(path) = log.filter(|path| path.metadata().map_or(true, |file| file.is_file() || file.is_dir())) {
            let is_empty = path.metadata().is_ok_and(|file| file.len() == 0);
            match read_tegrastats(path, &Telemetry::default(), board) {
                Err(LogError::Foreign { .. }) if is_empty => {}
                other => drop(other?),
            }
        }
        let monitor = Monitor::start(&planeflow_board::system_root(), board).map_err(|error| {
            Diagnostic::new(
                format!("cannot start the thread that reads the board: {error}"),
                "raise the limit on threads",
            )
        })?;
        Ok(Watch { monitor, log, board })
    }
}

impl Watch<'_> {
    pub(crate) fn frame_ended(&self) {
        self.monitor.frame_ended();
    }

    /// The run has succeeded, so a bad log costs only its own readings.
    pub(crate) fn finish(self, length: Duration) -> Telemetry {
        let sampled = self.monitor.finish(length);
        let logged = self.log.and_then(|log| {
            let logged = read_tegrastats(log, &sampled, self.board);
            logged.inspect_err(|error| log::warn!("{error}, and add it with `planeflow report --tegrastats`")).ok()
        });
        let mut telemetry = logged.unwrap_or(sampled);
        telemetry.notes.extend(planeflow_board::telemetry::advice(&planeflow_board::system_root()));
        telemetry
    }
}
