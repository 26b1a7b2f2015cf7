//! The operations by name, and the reference that is generated from their types.

use std::path::{Path, PathBuf};

use planeflow::primitive::Operation;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{adaptive, color, filter, geometry, raw};
use crate::Error;
use crate::file::{self, Table};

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

pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(super) schema: fn() -> Value,
    pub(crate) build: fn(&Table, &mut Files) -> Built,
}

/// An operation whose fields are its keys.
pub(super) const fn plain<T: Operation + DeserializeOwned + JsonSchema + 'static>(name: &'static str) -> Entry {
    Entry { name, schema: file::schema::<T>, build: |table, _| Ok(Box::new(table.parse::<T>()?)) }
}

/// Family by family.
pub(crate) fn catalog() -> impl Iterator<Item = &'static Entry> {
    [color::CATALOG, filter::CATALOG, geometry::CATALOG, raw::CATALOG, adaptive::CATALOG].into_iter().flatten()
}

/// One kind of table in a pipeline file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reference {
    /// `source`, `sink`, `budget`, `stage` for the keys that all stages have, or an `op`.
    pub name: &'static str,
    /// What it does.
    pub summary: String,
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
    /// What it means, and its default.
    pub summary: String,
}

fn summary(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().split("\n\n").next().unwrap_or_default().replace('\n', " ")
}

/// The values that a key takes.
pub(crate) fn kind(schema: &Value) -> String {
    let options = ["oneOf", "anyOf", "enum"].iter().find_map(|key| schema[key].as_array());
    if let Some(options) = options {
        return options.iter().map(kind).filter(|kind| kind != "null").collect::<Vec<_>>().join(" or ");
    } else if let Some(constant) = schema.get("const").or(Some(schema).filter(|schema| !schema.is_object())) {
        return constant.to_string();
    }
    match (schema["type"].as_str().or(schema["type"][0].as_str()), schema["maxItems"].as_u64()) {
        (Some("array"), Some(length)) => format!("[{length} x {}]", kind(&schema["items"])),
        (Some("array"), None) => format!("[{}, ...]", kind(&schema["items"])),
        (name, _) => name.unwrap_or("value").into(),
    }
}

/// What to give a key whose value was refused.
pub(crate) fn describe_key(name: &str, schema: &Value) -> String {
    format!("`{name}` takes {}. {}", kind(schema), summary(schema)).trim_end_matches([' ', '.']).into()
}

/// Every kind of table: sources, sinks, budgets, what stages share, and then each operation.
pub fn reference() -> Vec<Reference> {
    let describe = |(name, schema): (&'static str, Value)| {
        let is_required = |key: &str| schema["required"].as_array().is_some_and(|keys| keys.contains(&key.into()));
        let key = |(name, key): (&String, &Value)| Key {
            name: name.clone(),
            kind: kind(key),
            required: is_required(name),
            summary: summary(key),
        };
        Reference {
            name,
            summary: summary(&schema),
            keys: schema["properties"].as_object().into_iter().flatten().map(key).collect(),
        }
    };
    file::common_schemas()
        .into_iter()
        .chain(catalog().map(|entry| (entry.name, (entry.schema)())))
        .map(describe)
        .collect()
}
