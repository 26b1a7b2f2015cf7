//! The operations by name, and the reference that is generated from their types.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use planeflow::EngineKind;
use planeflow::primitive::Operation;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{adaptive, color, drawing, filter, flow, geometry, network, objects, raw, stereo, tags, tracking};
use crate::schema::{kind, schema, summary};
use crate::table::Table;
use crate::{Error, tables};

/// The files that a pipeline reads besides its sources.
pub(crate) struct Files {
    pub(crate) folder: PathBuf,
    pub(crate) read: Vec<PathBuf>,
}

impl Files {
    /// Resolves a path of the pipeline file, and notes that no output may replace it.
    pub(crate) fn input(&mut self, path: &Path) -> PathBuf {
        self.read.push(crate::calibration::split_camera_name(&self.folder.join(path)).0);
        self.folder.join(path)
    }
}

pub(super) type Built = Result<Box<dyn Operation>, Error>;

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) schema: fn() -> Value,
    pub(crate) build: fn(&Table, &mut Files) -> Built,
}

impl Entry {
    pub(crate) fn live_keys(&self) -> Vec<String> {
        let schema = (self.schema)();
        let keys = schema["properties"].as_object().into_iter().flatten();
        keys.filter(|(_, key)| key["live"] == true).map(|(name, _)| name.clone()).collect()
    }
}

/// An operation whose fields are its keys.
pub(super) const fn plain<T: Operation + DeserializeOwned + JsonSchema + 'static>(name: &'static str) -> Entry {
    Entry { name, schema: schema::<T>, build: |table, _| Ok(Box::new(table.parse::<T>()?)) }
}

static REGISTERED: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

fn built_in() -> impl Iterator<Item = Entry> {
    let pictures = [color::CATALOG, filter::CATALOG, geometry::CATALOG, raw::CATALOG, adaptive::CATALOG];
    let lists = [network::CATALOG, objects::CATALOG, drawing::CATALOG, stereo::CATALOG];
    let motion = [tracking::CATALOG, flow::CATALOG, tags::CATALOG];
    pictures.into_iter().chain(lists).chain(motion).flatten().copied()
}

/// Family by family, and then the program's own.
pub(crate) fn catalog() -> impl Iterator<Item = Entry> {
    built_in().chain(REGISTERED.lock().unwrap_or_else(PoisonError::into_inner).clone())
}

/// The operation that a pipeline file means by `name`.
pub(crate) fn find(name: &str) -> Option<Entry> {
    catalog().filter(|entry| entry.name == name).last()
}

/// Lets this process's pipeline files say `op = "name"` for `T`, whose fields are the stage's keys.
///
/// The reference takes its text from `T`'s documentation. A stage that lacks an engine says which it has with
/// `#[schemars(extend("engines" = ["cpu"]))]`. A field that can change with no new code says
/// `#[schemars(extend("live" = true))]`. If a later release builds in a stage of this name, or gives every stage a key
/// that `T` has, `T` still wins.
pub fn register<T: Operation + DeserializeOwned + JsonSchema + 'static>(name: &'static str) -> Result<(), Error> {
    let entry = plain::<T>(name);
    let common = tables::schemas();
    let is_common = |key: &&String| tables::WIRING_KEYS.contains(&key.as_str());
    if let Some(key) = (entry.schema)()["properties"].as_object().and_then(|keys| keys.keys().find(is_common)) {
        return Err(Error::new(format!("stage {name:?} has a key `{key}`, which every stage has"), "rename the field"));
    }
    let mut registered = REGISTERED.lock().unwrap_or_else(PoisonError::into_inner);
    if registered.iter().map(|entry| entry.name).chain(common.map(|(name, _)| name)).any(|taken| taken == name) {
        return Err(Error::new(format!("the name {name:?} is taken"), "register the stage under another"));
    }
    registered.push(entry);
    Ok(())
}

/// One kind of table in a pipeline file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reference {
    /// `source`, `sink`, `budget`, `stage` for the keys that all stages have, or an `op`.
    pub name: &'static str,
    /// What it does.
    pub summary: String,
    /// The engines that can run all of it. On another, the planner moves the passes that need it.
    pub engines: Vec<EngineKind>,
    /// Its keys.
    pub keys: Vec<Key>,
}

/// One key of a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Key {
    /// As it is spelt.
    pub name: String,
    /// The values that it takes.
    pub kind: String,
    /// Whether it must be given.
    pub required: bool,
    /// Whether a change of it compiles nothing, in a stage that is `live`.
    pub can_be_live: bool,
    /// What it means, and its default.
    pub summary: String,
}

/// Every kind of table: sources, sinks, budgets, what stages share, and then each operation.
pub fn reference() -> Vec<Reference> {
    let describe = |(name, schema): (&'static str, Value)| {
        let is_required = |key: &str| schema["required"].as_array().is_some_and(|keys| keys.contains(&key.into()));
        let key = |(name, key): (&String, &Value)| Key {
            name: name.clone(),
            kind: kind(key),
            required: is_required(name),
            can_be_live: key["live"] == true,
            summary: summary(key),
        };
        Reference {
            name,
            summary: summary(&schema),
            engines: serde_json::from_value(schema["engines"].clone()).unwrap_or_else(|_| EngineKind::ALL.into()),
            keys: schema["properties"].as_object().into_iter().flatten().map(key).collect(),
        }
    };
    tables::schemas().into_iter().chain(catalog().map(|entry| (entry.name, (entry.schema)()))).map(describe).collect()
}
