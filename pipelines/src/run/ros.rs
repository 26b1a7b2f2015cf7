//! A run as a ROS node: its parameters, and its diagnostics.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::time::{Duration, Instant};

use planeflow::plan::Place;
use serde_json::Value;

use super::{Control, Status};
use crate::file::table_names;
use crate::io::Uri;
use crate::io::ros::{Attendant, Described, Diagnosis, Node, Parameters};
use crate::keys::toml_text;
use crate::text::read_text;
use crate::{Error, Pipeline};

const POLL: Duration = Duration::from_millis(100);
const DIAGNOSTICS_PERIOD: Duration = Duration::from_secs(1);

/// The process's ROS node. A pipeline with a `ros2:` end makes one by itself, with no arguments.
pub struct RosNode(Arc<Node>);

impl RosNode {
    /// Starts it with ROS's `arguments`, from `--ros-args` on. Keep it for as long as pipelines run.
    pub fn start(arguments: &[String]) -> Result<Self, Error> {
        Node::open(arguments).map(Self)
    }

    /// Its parameters that name a table of the pipeline file at `path`, as [`Pipeline::load_with`] takes them.
    pub fn settings(&self, path: &Path) -> Result<Vec<String>, Error> {
        let tables = table_names(&read_text(path)?, path)?;
        let mut settings = Vec::new();
        for (name, value) in &self.0.overrides {
            match name.rsplit_once('.') {
                Some((table, _)) if tables.iter().any(|own| own == table) => {
                    let text = value.as_str().filter(|text| text.starts_with(['[', '{']));
                    settings.push(format!("{name}={}", text.map_or_else(|| toml_text(value), String::from)));
                }
                // A file of parameters may be for every node.
                _ if name != "use_sim_time" => log::warn!("the parameter {name:?} names no table of {path:?}"),
                _ => {}
            }
        }
        Ok(settings)
    }
}

impl Parameters for Control {
    fn all(&self) -> Vec<Described> {
        let describe = |own: crate::Parameter| Described {
            name: own.name,
            value: own.value,
            description: own.summary,
            is_read_only: false,
        };
        self.parameters().into_iter().map(describe).collect()
    }

    fn set(&self, values: &[(String, Value)]) -> Result<(), Error> {
        self.set_parameters(values).map(drop)
    }
}

/// Each source's and sink's name, with its frames and its drops so far.
fn tallies(status: &Status) -> Vec<(String, [u64; 2])> {
    let Status { sources, sinks, counts, .. } = status;
    let source = |index: usize| {
        (
            format!("source {}", sources[index].name),
            [counts.sources[index].captured, counts.dropped(Place::Source(index))],
        )
    };
    let sink =
        |index: usize| (format!("sink {}", sinks[index]), [counts.pulled[index], counts.dropped(Place::Sink(index))]);
    (0..sources.len()).map(source).chain((0..sinks.len()).map(sink)).collect()
}

/// Of the `seconds` between two tallies.
fn diagnoses(node: &str, before: &[(String, [u64; 2])], now: &[(String, [u64; 2])], seconds: f64) -> Vec<Diagnosis> {
    let diagnosis = |name: &str, level, message: &str, values| Diagnosis {
        level,
        name: format!("{}: {name}", node.trim_start_matches('/')),
        message: message.into(),
        hardware_id: node.into(),
        values,
    };
    let of_end = |(name, [frames, dropped]): &(String, [u64; 2])| {
        let earlier = before.iter().find(|(own, _)| own == name).map_or([0; 2], |(_, counts)| *counts);
        let rate = frames.saturating_sub(earlier[0]) as f64 / seconds;
        let (level, message) = match () {
            () if rate == 0.0 && name.starts_with("source") => (2, "no frames"),
            () if *dropped > earlier[1] => (1, "dropping frames"),
            () => (0, "ok"),
        };
        let values = vec![
            ("frames a second", format!("{rate:.1}")),
            ("frames", frames.to_string()),
            ("dropped", dropped.to_string()),
        ];
        diagnosis(name, level, message, values)
    };
    if now.is_empty() {
        vec![diagnosis("pipeline", 1, "waiting for its sources", Vec::new())]
    } else {
        now.iter().map(of_end).collect()
    }
}

fn attend(node: &Arc<Node>, control: &Control, ready: Sender<Result<(), Error>>, ended: &Receiver<()>) {
    let mut attendant = match Attendant::new(node) {
        Ok(attendant) => attendant,
        Err(error) => return drop(ready.send(Err(error))),
    };
    drop(ready.send(attendant.tell_of_changes(control)));
    let mut last = (Instant::now(), Vec::new());
    while ended.try_recv() == Err(TryRecvError::Empty) {
        let mut outcome = attendant.attend(control, POLL).and_then(|()| attendant.tell_of_changes(control));
        if last.0.elapsed() >= DIAGNOSTICS_PERIOD {
            let now = control.status().as_ref().map(tallies).unwrap_or_default();
            outcome =
                outcome.and(attendant.diagnose(&diagnoses(&node.name, &last.1, &now, last.0.elapsed().as_secs_f64())));
            last = (Instant::now(), now);
        }
        outcome.unwrap_or_else(|error| log::warn!("{error}"));
    }
}

/// Answers for the node until it is dropped.
pub(super) struct Attending {
    control: Control,
    running: Option<Sender<()>>,
    thread: Option<std::thread::JoinHandle<()>>,
}

impl Attending {
    /// `None` if the run has nothing to do with ROS.
    pub(super) fn start(pipeline: &Pipeline, control: &Control) -> Result<Option<Self>, Error> {
        let sources = pipeline.sources.iter().map(|source| (&source.value.uri, &**source));
        let mut ends = sources.chain(pipeline.sinks.iter().map(|sink| (&sink.value.uri, &**sink)));
        let first = ends.find(|(uri, _)| matches!(uri, Uri::Ros(_)));
        let node = first.map(|(_, end)| Node::open(&[]).map_err(|error| end.blame(error.at_key("uri")))).transpose()?;
        let Some(node) = node.or_else(Node::existing) else { return Ok(None) };
        let (running, ended) = channel();
        let (ready, started) = channel();
        let theirs = control.clone();
        let work = move || attend(&node, &theirs, ready, &ended);
        let thread = std::thread::Builder::new().name("ros".into()).spawn(work).map_err(Error::no_thread)?;
        let attending = Self { control: control.clone(), running: Some(running), thread: Some(thread) };
        started.recv().unwrap_or_else(|_| Err(Error::panicked("the ROS node"))).map(|()| Some(attending))
    }
}

impl Drop for Attending {
    fn drop(&mut self) {
        // Its thread may be waiting for an answer.
        drop(self.control.take_orders());
        self.running = None;
        drop(self.thread.take().map(std::thread::JoinHandle::join));
    }
}
