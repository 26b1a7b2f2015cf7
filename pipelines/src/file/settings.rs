//! Keys that are set from outside the file, as `NAME.KEY=VALUE`.
//!
//! They are written into the file's text, so that errors, recordings and updates see them as they see any key.

use std::path::Path;

use toml::de::DeValue;

use super::wiring::{Entry, name_all};
use crate::Error;
use crate::error::suggest;
use crate::table::Table;

/// The sources, stages and sinks of `text`, with the names that they will have.
fn named_tables(text: &str, path: &Path) -> Result<Vec<Entry<()>>, Error> {
    let mut document = Table::of_document(path, text)?;
    let mut entries = Vec::new();
    for role in ["source", "stage", "sink"] {
        for table in document.take_tables(role)? {
            let default = table.string("op").unwrap_or(role);
            entries.push(Entry::new(&table, table.string("name").map(String::from), default, None, ()));
        }
    }
    name_all(&mut entries.iter_mut().map(|entry| &mut **entry).collect::<Vec<_>>())?;
    Ok(entries)
}

pub(crate) fn table_names(text: &str, path: &Path) -> Result<Vec<String>, Error> {
    Ok(named_tables(text, path)?.iter().map(|table| table.name.clone()).collect())
}

/// `text` with one key set.
fn set(text: &str, path: &Path, setting: &str) -> Result<String, Error> {
    let refuse = |message: &str, help: &str| Error::new(format!("cannot set {setting:?}: {message}"), help);
    let is_key = |key: &str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let parts = setting.split_once('=').and_then(|(place, value)| Some((place.trim().rsplit_once('.')?, value.trim())));
    let Some(((name, key), value)) = parts.filter(|((_, key), _)| is_key(key)) else {
        return Err(refuse("it is not NAME.KEY=VALUE", "write it as in `threshold.above=40`"));
    };
    let tables = named_tables(text, path)?;
    let Some(table) = tables.iter().find(|table| table.name == name) else {
        return Err(refuse(
            &format!("no table is named {name:?}"),
            &suggest(name, tables.iter().map(|table| &*table.name)),
        ));
    };
    // A shell takes the quotes off a word.
    let value = match DeValue::parse(value) {
        Ok(parsed) if !matches!(parsed.get_ref(), DeValue::Datetime(_)) => value.to_owned(),
        _ => toml::Value::from(value).to_string(),
    };
    let header = &table.places.header.span;
    let mut text = text.to_owned();
    match table.places.value(key) {
        Some(span) => text.replace_range(span, &value),
        None if text[header.start..].starts_with('{') => {
            text.insert_str(header.start + 1, &format!(" {key} = {value},"))
        }
        None => {
            // After any comment that the header has.
            let end = text[header.end..].find(['\r', '\n']).map_or(text.len(), |rest| header.end + rest);
            let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
            text.insert_str(end, &format!("{newline}{key} = {value}"));
        }
    }
    Ok(text)
}

/// `text` with each of `settings` in turn.
pub(crate) fn apply(text: &str, path: &Path, settings: &[String]) -> Result<String, Error> {
    settings.iter().try_fold(text.to_owned(), |text, setting| set(&text, path, setting))
}
