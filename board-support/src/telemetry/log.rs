//! A tegrastats log, matched to a run by its time stamps.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use chrono::NaiveDateTime;
use planeflow::error::{Explain, Explanation, display_explanation, explanation};
use planeflow::profile::Telemetry;

use super::recording::Recording;
use super::{LOCAL_TIME, Sample};
use crate::Board;

const STAMP: &str = "%m-%d-%Y %H:%M:%S";
/// Ten times a real line. A longer one is read in parts.
const LONGEST_LINE: u64 = 8 << 10;
/// A file with no reading in this many lines from its start is something else.
const MOST_FOREIGN_LINES: u64 = 1000;
/// A longer step between lines, or one backwards, is the clock being set or another log appended.
const LONGEST_STEP_SECONDS: f64 = 3600.0;
/// A log that misses more than this share of a run does not stand for it.
const MOST_MISSED: f64 = 0.1;

/// Why a log gave no readings.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LogError {
    Unreadable { path: PathBuf, source: std::io::Error },
    Foreign { path: PathBuf },
}

impl Explain for LogError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Unreadable { path, source } => {
                explanation!(Io, "cannot read {path:?}: {source}", "name a file that `tegrastats --logfile` wrote")
            }
            Self::Foreign { path } => explanation!(
                Invalid,
                "{path:?} has no line of tegrastats",
                "name a file that `tegrastats --logfile` wrote"
            ),
        }
    }
}

display_explanation!(LogError);

/// The log's lines, both whole and as far as they fall within the run.
struct Lines {
    run_start: Option<NaiveDateTime>,
    run_seconds: f64,
    whole: Recording,
    within: Recording,
    /// The first and last times in `within`.
    covered: Option<[f64; 2]>,
    /// The last line's time in `whole`, and its stamp.
    last: Option<(f64, Option<NaiveDateTime>)>,
    /// Between the last two lines.
    step: f64,
    passed_over: u64,
}

impl Lines {
    fn add(&mut self, line: &str, sample: &Sample) {
        let stamp = NaiveDateTime::parse_and_remainder(line.trim_start(), STAMP).ok().map(|(stamp, _)| stamp);
        let since = |earlier: Option<NaiveDateTime>| Some((stamp? - earlier?).as_seconds_f64());
        let step =
            self.last.and_then(|(_, last)| since(last)).filter(|step| (0.0..LONGEST_STEP_SECONDS).contains(step));
        self.step = step.unwrap_or(1.0);
        let seconds = self.last.map_or(0.0, |(seconds, _)| seconds + self.step);
        self.last = Some((seconds, stamp));
        self.whole.add(seconds, sample);

        // Stamps are whole seconds, so a line is put in the middle of its own, and a run is taken to last at least one.
        let margin = (1.0 - self.run_seconds).max(0.0) / 2.0;
        let middle = since(self.run_start).map(|seconds| seconds + 0.5 + margin);
        if let Some(at) = middle.filter(|at| (0.0..=self.run_seconds + 2.0 * margin).contains(at)) {
            self.within.add(at, sample);
            self.covered = Some(self.covered.map_or([at, at], |[first, last]| [first.min(at), last.max(at)]));
        }
    }

    fn read(&mut self, mut log: impl BufRead) -> std::io::Result<()> {
        let (mut bytes, mut last_count) = (Vec::new(), 0);
        while !(self.whole.is_empty() && self.passed_over >= MOST_FOREIGN_LINES) {
            bytes.clear();
            if log.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            let line = String::from_utf8_lossy(&bytes);
            // tegrastats may be in the middle of the last line, and of a number.
            let is_whole = |sample: &Sample| line.ends_with('\n') || sample.readings().len() >= last_count;
            match Sample::from_tegrastats(&line).filter(is_whole) {
                Some(sample) => {
                    last_count = sample.readings().len();
                    self.add(&line, &sample);
                }
                None => self.passed_over += u64::from(!line.trim().is_empty()),
            }
        }
        Ok(())
    }

    /// Why the readings are not those of the run, if they are not.
    fn mismatch(&self) -> Option<String> {
        let why = match self.covered {
            Some([first, last]) => {
                let (covered, run) = (last - first + 2.0 * self.step.max(1.0), self.run_seconds);
                let note = || format!("the log covers only {first:.0} s to {last:.0} s of the run's {run:.0} s");
                return (covered < (1.0 - MOST_MISSED) * run).then(note);
            }
            None if self.last.is_some_and(|(_, stamp)| stamp.is_none()) => {
                "the log has no time stamps and its lines are taken to be a second apart"
            }
            None if self.run_start.is_none() => "the profile does not say when it ran",
            None => "no line of the log is from the time of the run",
        };
        Some(format!("{why}, so these figures are of the whole log, with any idle time in it"))
    }
}

/// `run`'s time and board, with the readings of the log at `path` in place of its own.
///
/// Only the lines from the time of the run are kept. If there are none, all are, and a note says so. `board` says which
/// rails add up, if they are not those of a built-in one.
pub fn read_tegrastats(path: &Path, run: &Telemetry, board: Option<&Board>) -> Result<Telemetry, LogError> {
    let mut lines = Lines {
        run_start: run.run_start.as_ref().and_then(|start| NaiveDateTime::parse_from_str(start, LOCAL_TIME).ok()),
        run_seconds: run.run_ns as f64 / 1e9,
        whole: Recording::new(1.0, board),
        within: Recording::new(1.0, board),
        covered: None,
        last: None,
        step: 1.0,
        passed_over: 0,
    };
    let read = File::open(path).and_then(|file| lines.read(BufReader::new(file)));
    read.map_err(|source| LogError::Unreadable { path: path.into(), source })?;
    if lines.whole.is_empty() {
        return Err(LogError::Foreign { path: path.into() });
    }
    let mut telemetry = run.clone();
    telemetry.origin = format!("the tegrastats log {}", path.file_name().unwrap_or_default().display());
    telemetry.notes = lines.mismatch().into_iter().collect();
    telemetry.is_of_run = telemetry.notes.is_empty();
    if lines.passed_over > 0 {
        telemetry
            .notes
            .push(format!("{} line(s) were cut short or not of tegrastats, and were passed over", lines.passed_over));
    }
    if lines.within.is_empty() { lines.whole } else { lines.within }.finish(&mut telemetry);
    Ok(telemetry)
}
