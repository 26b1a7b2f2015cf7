//! The tables of a pipeline file, with the place of every key.

use std::ops::Range;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::error::suggest;
use crate::schema::{describe_key, kind, schema};
use crate::{Error, Location};

fn key_names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
}

/// One of serde's messages, without the words of Rust.
fn in_file_terms(message: &str) -> String {
    const STARTS: [(&str, &str); 2] = [("unknown variant", "unknown value"), ("missing field", "missing key")];
    const ENDS: [(&str, &str); 5] = [
        (" u16", " a whole number from 0 to 65535"),
        (" u32", " a whole number, neither negative nor huge"),
        (" usize", " a whole number of 0 or more"),
        (" a nonzero u64", " a whole number of 1 or more"),
        (" f64", " a number"),
    ];
    let start = STARTS.iter().find_map(|(rust, plain)| Some(format!("{plain}{}", message.strip_prefix(rust)?)));
    let end = || ENDS.iter().find_map(|(rust, plain)| Some(format!("{}{plain}", message.strip_suffix(rust)?)));
    start.or_else(end).unwrap_or_else(|| message.into())
}

/// Where a table and its values lie, for errors that are found after it has been read.
#[derive(Clone)]
pub(crate) struct Places {
    pub(crate) header: Location,
    values: Vec<(String, Range<usize>)>,
}

impl Places {
    /// Points `error` at the value of its key, or at the table if that has no such key.
    pub(crate) fn blame(&self, error: Error) -> Error {
        // `input` and `inputs` are one key to the graph.
        let singular = |key: &'_ str| if key == "inputs" { "input".into() } else { key.to_owned() };
        let value = self.values.iter().find(|(key, _)| Some(singular(key)) == error.key().map(singular));
        error.located(Location {
            span: value.map_or(&self.header.span, |(_, span)| span).clone(),
            ..self.header.clone()
        })
    }
}

/// One `[[source]]`, `[[stage]]` or `[[sink]]`, or the file's top level.
pub(crate) struct Table<'a> {
    /// Of its header.
    location: Location,
    entries: DeTable<'a>,
    /// Keys that belong to a part of the table that has been split off.
    taken: Vec<String>,
}

impl<'a> Table<'a> {
    pub(crate) fn of_document(path: &Path, text: &'a str) -> Result<Self, Error> {
        let location = Location { path: path.into(), text: text.into(), span: 0..0 };
        match DeTable::parse(text) {
            Ok(entries) => Ok(Self { location, entries: entries.into_inner(), taken: Vec::new() }),
            Err(error) => {
                let location = Location { span: error.span().unwrap_or_default(), ..location };
                // It cannot be seen, and the parser's message blames something else.
                let help = match text.lines().nth(location.line() - 1) {
                    Some(line) if line.contains('\u{a0}') => "replace the no-break spaces in this line with plain ones",
                    _ => "mend the text here",
                };
                Err(Error::new(format!("this is not valid TOML: {}", error.message()), help).located(location))
            }
        }
    }

    fn at(&self, span: Range<usize>) -> Location {
        Location { span, ..self.location.clone() }
    }

    pub(crate) fn places(&self) -> Places {
        let values = self.entries.iter().map(|(key, value)| (key.get_ref().to_string(), value.span()));
        Places { header: self.location.clone(), values: values.collect() }
    }

    pub(crate) fn string(&self, key: &str) -> Option<&str> {
        self.entries.get(key)?.get_ref().as_str()
    }

    /// All its keys, however they are written.
    pub(crate) fn values(&self) -> Result<toml::Table, Error> {
        let entries = Spanned::new(self.location.span.clone(), self.entries.clone());
        serde::Deserialize::deserialize(Deserializer::from(entries)).map_err(|error: toml::de::Error| {
            Error::new(in_file_terms(error.message()), "correct it")
                .located(self.at(error.span().unwrap_or(self.location.span.clone())))
        })
    }

    /// The file that `key` names, which is relative to the pipeline file.
    pub(crate) fn path(&self, key: &str) -> Option<PathBuf> {
        Some(self.location.path.parent()?.join(self.string(key)?))
    }

    /// Removes `[[key]]`, and returns its tables. A lone `[key]` counts as one.
    pub(crate) fn take_tables(&mut self, key: &str) -> Result<Vec<Self>, Error> {
        self.taken.push(key.into());
        let values = match self.entries.remove(key) {
            Some(value) if value.get_ref().is_array() => {
                value.get_ref().as_array().into_iter().flatten().cloned().collect()
            }
            other => Vec::from_iter(other),
        };
        let table = |value: Spanned<DeValue<'a>>| match (self.at(value.span()), value.into_inner()) {
            (location, DeValue::Table(entries)) => Ok(Self { location, entries, taken: Vec::new() }),
            (location, _) => {
                Err(Error::new(format!("`{key}` is not a table"), format!("start one with `[[{key}]]`"))
                    .located(location))
            }
        };
        values.into_iter().map(table).collect()
    }

    /// The keys that `T` has, and the rest.
    pub(crate) fn split<T: JsonSchema>(&self) -> (Self, Self) {
        self.split_leaving::<T>(&Value::Null)
    }

    /// As `split`, but a key that the schema `theirs` has too stays with the rest.
    pub(crate) fn split_leaving<T: JsonSchema>(&self, theirs: &Value) -> (Self, Self) {
        let is_ours = |name: &&str| theirs["properties"].get(name).is_none();
        let taken: Vec<String> = key_names(&schema::<T>()).filter(is_ours).map(String::from).collect();
        let (ours, rest) =
            self.entries.clone().into_iter().partition(|(key, _)| taken.iter().any(|name| name == key.get_ref()));
        let location = self.location.clone();
        (Self { entries: ours, taken: Vec::new(), location: location.clone() }, Self { entries: rest, taken, location })
    }

    pub(crate) fn parse<T: DeserializeOwned + JsonSchema>(&self) -> Result<T, Error> {
        let schema = schema::<T>();
        for (key, value) in &self.entries {
            let Some(expected) = schema["properties"].get(key.get_ref().as_ref()) else {
                let help = suggest(key.get_ref(), key_names(&schema).chain(self.taken.iter().map(String::as_str)));
                return Err(Error::new(format!("unknown key {:?}", key.get_ref()), help).located(self.at(key.span())));
            };
            self.check_lengths(value, expected)?;
        }
        T::deserialize(Deserializer::from(Spanned::new(self.location.span.clone(), self.entries.clone()))).map_err(
            |error| {
                let span = error.span().unwrap_or(self.location.span.clone());
                let key = self
                    .entries
                    .iter()
                    .find(|(_, value)| value.span().contains(&span.start))
                    .map(|(key, _)| key.get_ref().as_ref());
                let help = key.map_or(
                    "add it; `planeflow ops` lists a pipeline's keys, and docs/simulation.md a fault's".into(),
                    |key| describe_key(key, &schema["properties"][key]),
                );
                let error = Error::new(in_file_terms(error.message()), help);
                error.located(self.at(span))
            },
        )
    }

    /// The TOML reader would drop the extra items of a list that is too long.
    fn check_lengths(&self, value: &Spanned<DeValue>, schema: &Value) -> Result<(), Error> {
        let Some((items, most)) = value.get_ref().as_array().zip(schema["maxItems"].as_u64()) else { return Ok(()) };
        if items.len() as u64 != most {
            let error = Error::new(format!("this list has {} item(s)", items.len()), format!("give {}", kind(schema)));
            return Err(error.located(self.at(value.span())));
        }
        items.iter().try_for_each(|item| self.check_lengths(item, &schema["items"]))
    }
}
