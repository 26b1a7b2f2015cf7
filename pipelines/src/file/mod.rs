//! Pipeline files.

mod budget;
mod cost;
mod cues;
mod encoder;
mod graph;
mod hosts;
mod json_schema;
mod outline;
mod pairing;
mod parameters;
mod part;
mod reading;
mod revision;
mod scenario;
mod settings;
mod sink;
mod source;
mod stage;
mod stand_ins;
mod wiring;

use std::path::{Path, PathBuf};

pub(crate) use graph::may_use_gpu;
pub(crate) use hosts::{Crossing, Spot};
pub use json_schema::json_schema;
pub use outline::Table as Outlined;
pub use parameters::Parameter;
use planeflow::MAX_STAGES;
use planeflow::profile::Budget;
pub(crate) use reading::read_pipeline;
pub use scenario::Scenario;
use schemars::JsonSchema;
use serde::Deserialize;
pub(crate) use settings::{apply as with_settings, table_names};
pub(crate) use sink::Sink;
pub(crate) use source::{Source, Watch};
pub(crate) use stage::Stage;
pub(crate) use wiring::Entry;

use crate::error::suggest;
use crate::io::Uri;
use crate::ops::Files;
use crate::table::Table;
use crate::{Error, ErrorKind, keys};

/// The newest format that this release reads. A file that states none is version 1.
const VERSION: u32 = 1;

#[derive(Deserialize, JsonSchema)]
struct TopKeys {
    version: Option<u32>,
    /// How long one frame's stages may take before the run fails. By default 10 s with a live source, else 2 minutes.
    stall_ms: Option<f64>,
}

/// A pipeline file, read and checked as far as is possible without opening its sources.
pub struct Pipeline {
    pub(crate) sources: Vec<Entry<Source>>,
    /// Each after those that it reads.
    pub(crate) stages: Vec<Entry<Stage>>,
    pub(crate) sinks: Vec<Entry<Sink>>,
    pub(crate) budgets: Vec<Budget>,
    pub(crate) costs: Vec<cost::Named<planeflow::sim::Cost>>,
    pub(crate) stall: Option<std::time::Duration>,
    /// The file itself, and its calibrations.
    pub(crate) read_files: Vec<PathBuf>,
    /// When each of those but the first was last changed.
    read_times: Vec<Option<std::time::SystemTime>>,
    pub(crate) text: std::sync::Arc<str>,
    /// They are in `text`, and hold for its later versions too.
    settings: Vec<String>,
    pub(crate) hosts: Vec<Entry<hosts::Host>>,
    pub(crate) placement: hosts::Placement,
    /// The host whose part it is, unless it is the whole.
    pub(crate) host: Option<String>,
}

fn check_version(stated: Option<u32>, newest: u32) -> Result<(), Error> {
    let Some(version) = stated.filter(|version| !(1..=newest).contains(version)) else { return Ok(()) };
    let help = format!("write `version = {newest}`, or upgrade planeflow for a file of a later release");
    Err(Error::new(format!("this release reads format version {newest}, not {version}"), help).at_key("version"))
}

fn read_all<T>(
    tables: &[Table],
    files: &mut Files,
    read: fn(&Table, &mut Files) -> Result<Entry<T>, Error>,
) -> Result<Vec<Entry<T>>, Error> {
    if let Some(first_too_many) = tables.get(MAX_STAGES) {
        let error = Error::new(
            format!("there are {} such tables, past the limit of {MAX_STAGES}", tables.len()),
            "split the pipeline",
        );
        return Err(first_too_many.places().blame(error));
    }
    tables.iter().map(|table| read(table, files).map_err(|error| table.places().blame(error))).collect()
}

fn first_fault<T>(entries: &[Entry<T>]) -> Result<(), Error> {
    entries.iter().find_map(|entry| entry.fault.clone()).map_or(Ok(()), Err)
}

/// The entry that `argument` (`NAME=URI`, or `URI` where there is only one entry) is meant for, and its URI.
fn addressed<'a, T>(
    entries: &'a mut [Entry<T>],
    argument: &'a str,
    role: &str,
) -> Result<(&'a mut Entry<T>, &'a str), Error> {
    let named = entries
        .iter()
        .enumerate()
        .find_map(|(index, entry)| Some((index, argument.strip_prefix(&entry.name)?.strip_prefix('=')?)));
    // A misspelt name must not become part of a file's.
    let is_path =
        argument.split_once('=').is_none_or(|(name, _)| name.contains(['/', ':']) || Path::new(argument).exists());
    let (index, uri) = named.or((entries.len() == 1 && is_path).then_some((0, argument))).ok_or_else(|| {
        let names =
            suggest(argument.split_once('=').map_or("", |(name, _)| name), entries.iter().map(|entry| &*entry.name));
        Error::new(
            format!("{argument:?} names no {role} of the pipeline, which has {}", entries.len()),
            format!("write NAME=URI, or ./PATH for a path with `=` in it; for NAME, {names}"),
        )
    })?;
    Ok((&mut entries[index], uri))
}

impl Pipeline {
    /// Reads the file at `path`.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::parse(&read_pipeline(path)?, path)
    }

    /// Reads the file at `path` as if it had these keys, each `NAME.KEY=VALUE`. They outlast an
    /// [update](crate::Control::update).
    pub fn load_with(path: &Path, settings: &[String]) -> Result<Self, Error> {
        Self::load_on(path, settings, None)
    }

    /// Likewise. If a `host` is named, it has only that one's part, and needs none of the others' files.
    pub fn load_on(path: &Path, settings: &[String], host: Option<&str>) -> Result<Self, Error> {
        let text = settings::apply(&read_pipeline(path)?, path, settings)?;
        Ok(Self { settings: settings.into(), ..Self::parse_on(&text, path, host)? })
    }

    /// Reads `text` as if it were the file at `path`, to which the paths in it are relative.
    pub fn parse(text: &str, path: &Path) -> Result<Self, Error> {
        Self::parse_on(text, path, None)
    }

    fn parse_on(text: &str, path: &Path, host: Option<&str>) -> Result<Self, Error> {
        let mut document = Table::of_document(path, text)?;
        let top = document.places();
        // Before anything else, since a newer file may have keys that would only be called unknown.
        let version = document.split::<TopKeys>().0.parse::<TopKeys>()?.version;
        check_version(version, VERSION).map_err(|error| top.blame(error))?;
        let [sources, stages, sinks, budgets, costs, hosts] =
            ["source", "stage", "sink", "budget", "cost", "host"].map(|key| document.take_tables(key));
        let stall = document.parse::<TopKeys>()?.stall_ms.map(|time| keys::milliseconds("stall_ms", time));
        let stall = stall.transpose().map_err(|error| top.blame(error))?;

        let mut files = Files { folder: path.parent().unwrap_or(path).into(), read: vec![path.into()] };
        let mut stages = read_all(&stages?, &mut files, stage::read)?;
        host.map_or_else(|| first_fault(&stages), |_| Ok(()))?;
        let mut sources = read_all(&sources?, &mut files, source::read)?;
        host.map_or_else(|| first_fault(&sources), |_| Ok(()))?;
        let mut hosts = read_all(&hosts?, &mut files, hosts::read)?;
        wiring::name_all(&mut hosts.iter_mut().map(|host| &mut **host).collect::<Vec<_>>())?;
        let mut sinks = read_all(&sinks?, &mut files, sink::read)?;
        for (role, count) in [("source", sources.len()), ("sink", sinks.len())] {
            if count == 0 {
                return Err(top.blame(Error::new(
                    format!("the pipeline has no {role}"),
                    format!("add a `[[{role}]]` table with a `uri`"),
                )));
            }
        }
        wiring::connect(&mut sources, &mut stages, &mut sinks)?;
        stand_ins::choose(&mut stages, &mut sinks)?;
        sources.iter_mut().for_each(|source| source.value.declared.name = source.name.clone());
        let names: Vec<String> = sinks.iter().flat_map(Entry::node_names).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let budget = |table: &Table| budget::read(table, &names).map_err(|error| table.places().blame(error));
        let budgets = budgets?.iter().map(budget).collect::<Result<_, _>>()?;
        let costs = cost::read_all(&costs?)?;
        let mut pipeline = Self {
            sources,
            stages: wiring::sort(stages)?,
            sinks,
            budgets,
            costs,
            stall,
            read_times: revision::times(&files.read[1..]),
            read_files: files.read,
            text: text.into(),
            settings: Vec::new(),
            hosts,
            placement: hosts::Placement::default(),
            host: host.map(String::from),
        };
        pipeline.place()?;
        if let Some(name) = host {
            pipeline.keep(hosts::find(&pipeline.hosts, name)?, |_| true);
            if pipeline.sinks.is_empty() {
                return Err(Error::new(
                    format!("host {name:?} has nothing to run"),
                    "give `host` to a stage or a sink",
                ));
            }
            first_fault(&pipeline.stages).and(first_fault(&pipeline.sources))?;
        }
        Ok(pipeline)
    }

    /// Replaces a source's `uri` with `URI`, or with several sources `NAME=URI`. Paths are taken as they are.
    pub fn set_input(&mut self, argument: &str) -> Result<(), Error> {
        let (entry, uri) = addressed(&mut self.sources, argument, "source")?;
        // OpenCV names a camera by its number alone.
        if uri.parse::<u8>().is_ok() && !Path::new(uri).exists() {
            let help = format!("for the camera of that number, write `v4l2:/dev/video{uri}`");
            return Err(Error::new(format!("there is no file {uri:?}"), help).with_kind(ErrorKind::Io));
        }
        let uri = Uri::parse_source(uri, Path::new(""))?;
        // That was the test scene's length, and would cut the user's own frames short.
        if entry.value.uri == Uri::Pattern && uri != Uri::Pattern {
            entry.value.frames = None;
        }
        entry.value.uri = uri;
        entry.is_redirected = true;
        Ok(())
    }

    /// As [`set_input`](Self::set_input), for a sink.
    pub fn set_output(&mut self, argument: &str) -> Result<(), Error> {
        let (entry, uri) = addressed(&mut self.sinks, argument, "sink")?;
        entry.value.uri = Uri::parse(uri, Path::new(""))?;
        entry.is_redirected = true;
        Ok(())
    }

    /// Whether a run takes frames that cannot be read again: a camera's, a pipe's, or those of a source with `fps`. Its
    /// outputs are then written under their own names as it goes, and never replace an earlier run's.
    pub fn is_capture(&self) -> bool {
        self.sources.iter().any(|source| {
            // When a recording takes a camera's place, `fps` was meant for the camera.
            let is_replay = source.is_redirected && matches!(source.value.uri, Uri::Bag(..));
            source.value.uri.is_fleeting() || source.value.loops || source.value.declared.fps.is_some() && !is_replay
        })
    }

    /// Whether its file places it on several hosts.
    #[doc(hidden)]
    pub fn has_hosts(&self) -> bool {
        !self.placement.crossings.is_empty()
    }

    /// The limits that its `[[budget]]` tables set.
    pub fn budgets(&self) -> &[Budget] {
        &self.budgets
    }
}
