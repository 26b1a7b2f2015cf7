//! A run as a service: its cores and priority, signals, and systemd's watchdog.

use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use clap::Args;
use planeflow_pipelines::Control;
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::Diagnostic;
use crate::edits::Edits;

/// A run that is still opening its sources by then, after a signal, is waiting on one that may never answer.
const OPENING: Duration = Duration::from_millis(700);
/// Often enough for any watchdog of a second or more.
const HEARTBEAT: Duration = Duration::from_millis(400);
/// As long as the unit allows for a start.
const LONGEST_CHANGE: Duration = Duration::from_secs(3600);

#[derive(Args)]
#[command(next_help_heading = "Staying up")]
pub(crate) struct ServiceArguments {
    /// Serves Prometheus metrics at this address, such as 127.0.0.1:9400, to whoever can reach it
    #[arg(long, value_name = "ADDRESS", value_parser = crate::http::address)]
    pub(crate) metrics: Option<SocketAddr>,
    /// Applies the pipeline file's parameters whenever it is saved
    #[arg(long)]
    watch: bool,
    /// Keeps every thread on these cores, such as 2-5,7
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = cores)]
    cpus: Vec<[u16; 2]>,
    /// Runs every thread in real time, at this priority
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=99))]
    priority: Option<u8>,
}

fn cores(text: &str) -> Result<[u16; 2], &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first
        .parse()
        .ok()
        .zip(last.parse().ok())
        .filter(|&(first, last)| first <= last && i32::from(last) < libc::CPU_SETSIZE);
    range.map(Into::into).ok_or("give a core's number, or a range such as 2-5")
}

impl ServiceArguments {
    /// Threads inherit both, so call it before any is started.
    pub(crate) fn pin(&self) -> Result<(), Diagnostic> {
        let cores = || self.cpus.iter().flat_map(|&[first, last]| first..=last).map(usize::from);
        // SAFETY: a set of zeros is empty, each core's number is inside it, and the calls only read their arguments.
        unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            cores().for_each(|core| libc::CPU_SET(core, &mut set));
            // The kernel leaves out the cores that it lacks, and says nothing.
            let is_pinned = self.cpus.is_empty()
                || libc::sched_setaffinity(0, size_of_val(&set), &set) == 0
                    && libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0
                    && cores().all(|core| libc::CPU_ISSET(core, &set));
            if !is_pinned {
                return Err(Diagnostic::new(
                    "not all of --cpus are there for this process",
                    "`lscpu` lists those that are online",
                ));
            }
            let set_priority = |priority: u8| {
                libc::sched_setscheduler(0, libc::SCHED_RR, &libc::sched_param { sched_priority: priority.into() })
            };
            if self.priority.is_some_and(|priority| set_priority(priority) != 0) {
                let error = io::Error::last_os_error();
                return Err(Diagnostic::new(
                    format!("cannot run in real time: {error}"),
                    "raise `ulimit -r`, or the unit's LimitRTPRIO",
                ));
            }
        }
        Ok(())
    }
}

/// Gives the run a new `text` of its file. It feeds the watchdog meanwhile, as TensorRT may build an engine.
fn reload(edits: Arc<Edits>, control: &Control, text: String) {
    let answer = control.update(text.clone());
    let feed = move || {
        let waiting = std::thread::spawn(move || edits.adopt(text, answer));
        let start = Instant::now();
        while !waiting.is_finished() && start.elapsed() < LONGEST_CHANGE {
            let _ = sd_notify::notify(false, &[NotifyState::Watchdog]);
            std::thread::sleep(HEARTBEAT);
        }
    };
    // With no thread, the change is made all the same.
    drop(std::thread::Builder::new().name("reload".into()).spawn(feed));
}

pub(crate) struct Service {
    has_started: Arc<AtomicBool>,
    last_beat: Cell<Option<Instant>>,
}

impl Service {
    /// SIGINT and SIGTERM stop the run, and a second one ends the process. SIGHUP reads the file's parameters again.
    pub(crate) fn start(
        arguments: &ServiceArguments,
        control: &Control,
        edits: Arc<Edits>,
    ) -> Result<Self, Diagnostic> {
        let refused =
            |error| Diagnostic::new(format!("cannot listen for signals: {error}"), "raise the process's limits");
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP]).map_err(refused)?;
        let has_started = Arc::new(AtomicBool::new(false));
        let control = control.clone();
        if arguments.watch {
            edits.clone().watch(control.clone(), reload).map_err(refused)?;
        }
        let file = edits.path.clone();
        let theirs = has_started.clone();
        let listen = move || {
            for signal in &mut signals {
                if signal == SIGHUP {
                    match std::fs::read_to_string(&file) {
                        Ok(text) => reload(edits.clone(), &control, text),
                        Err(error) => log::error!("the stages keep their parameters: cannot read {file:?}: {error}"),
                    }
                    continue;
                }
                let is_second = control.is_stopped();
                let start = Instant::now();
                control.stop();
                while !theirs.load(Ordering::Acquire) && start.elapsed() < OPENING {
                    std::thread::sleep(OPENING / 50);
                }
                if is_second || !theirs.load(Ordering::Acquire) {
                    // This ends the process as the signal would have.
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }
            }
        };
        std::thread::Builder::new().name("signals".into()).spawn(listen).map_err(refused)?;
        Ok(Self { has_started, last_beat: Cell::default() })
    }

    /// Tells systemd, if it is listening, that frames may flow.
    pub(crate) fn beat(&self) {
        let is_first = !self.has_started.swap(true, Ordering::AcqRel);
        if self.last_beat.get().is_none_or(|last| last.elapsed() >= HEARTBEAT) {
            self.last_beat.set(Some(Instant::now()));
            let states = [NotifyState::Ready, NotifyState::Watchdog];
            if let Err(error) = sd_notify::notify(false, &states[usize::from(!is_first)..]) {
                log::debug!("cannot reach systemd: {error}");
            }
        }
    }
}
