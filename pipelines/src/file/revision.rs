//! Other versions of a pipeline's file, while it runs.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use planeflow::Graph;

use super::graph::blame;
use super::{Entry, Pipeline, Stage, settings};
use crate::Error;

/// When each of `files` was last changed.
pub(super) fn times(files: &[PathBuf]) -> Vec<Option<SystemTime>> {
    files.iter().map(|path| Path::metadata(path).and_then(|about| about.modified()).ok()).collect()
}

/// Whether `new` has the keys of `old`, but for those that are live.
fn differs_only_live(old: &Entry<Stage>, new: &Entry<Stage>) -> bool {
    let mut keys = old.value.keys.keys().chain(new.value.keys.keys());
    keys.all(|key| old.value.live_keys.contains(key) || old.value.keys.get(key) == new.value.keys.get(key))
}

impl Pipeline {
    /// Another version of its file, with the same settings.
    pub(crate) fn revised(&self, text: &str) -> Result<Self, Error> {
        let path = &self.read_files[0];
        Self::parse_on(&settings::apply(text, path, &self.settings)?, path, self.host.as_deref())
    }

    /// Its file with more keys set, each as `NAME.KEY=VALUE`.
    pub(crate) fn with_settings(&self, more: &[String]) -> Result<Self, Error> {
        let path = &self.read_files[0];
        Self::parse_on(&settings::apply(&self.text, path, more)?, path, self.host.as_deref())
    }

    /// What makes this pipeline again on another thread, where its operations cannot be sent.
    pub(crate) fn portable(&self) -> impl FnOnce() -> Result<Self, Error> + Send + use<> {
        let text = self.text.clone();
        let path = self.read_files[0].clone();
        let sources = self.sources.clone();
        let sinks = self.sinks.clone();
        let settings = self.settings.clone();
        let host = self.host.clone();
        move || Ok(Self { sources, sinks, settings, ..Self::parse_on(&text, &path, host.as_deref())? })
    }

    /// `graph`, which is this pipeline's, with the parameters of `new`, if only live keys differ. No other stage is
    /// lowered again, so that no model is loaded and no map computed.
    pub(crate) fn with_live_keys_of(&self, new: &Self, graph: &Graph) -> Result<Option<Graph>, Error> {
        let pairs = || self.stages.iter().zip(&new.stages);
        if self.read_times != new.read_times || !pairs().all(|(old, new)| differs_only_live(old, new)) {
            return Ok(None);
        }
        let mut graph = graph.clone();
        for (_, entry) in pairs().filter(|(old, new)| old.value.keys != new.value.keys) {
            let stage = graph.find(&entry.name).ok_or_else(|| Error::internal("a stage is not in its graph"))?;
            graph.revise(stage, &*entry.value.operation).map_err(blame(entry))?;
        }
        Ok(Some(graph))
    }

    /// Whether the `[[source]]` and `[[sink]]` tables of `other` are written alike.
    pub(crate) fn has_ends_of(&self, other: &Self) -> bool {
        let ends = |pipeline: &Self| {
            pipeline.text.parse::<toml::Table>().ok().map(|mut tables| ["source", "sink"].map(|key| tables.remove(key)))
        };
        ends(self) == ends(other)
    }

    /// Whether `other` has tables of the same names, which read the same tables.
    pub(crate) fn has_wiring_of(&self, other: &Self) -> bool {
        fn wiring<T>(entries: &[Entry<T>]) -> Vec<(&str, &[String])> {
            entries.iter().map(|entry| (entry.name.as_str(), entry.inputs())).collect()
        }
        wiring(&self.sources) == wiring(&other.sources)
            && wiring(&self.stages) == wiring(&other.stages)
            && wiring(&self.sinks) == wiring(&other.sinks)
    }
}
