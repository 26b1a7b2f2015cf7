//! Keys that are set from outside the file, as `NAME.KEY=VALUE`.
//!
//! They are written into the file's text, so that errors, recordings and updates see them as they see any key.

use std::path::Path;

use toml_edit::{DocumentMut, Item, Value};

use super::wiring::{Entry, name_all};
use crate::Error;
use crate::error::suggest;
use crate::table::Table;

/// The sources, stages and sinks of `text`, with the names that they will have, and which of those each is.
fn named_tables(text: &str, path: &Path) -> Result<Vec<Entry<&'static str>>, Error> {
    let mut document = Table::of_document(path, text)?;
    let mut entries = Vec::new();
    for role in ["source", "stage", "sink"] {
        for table in document.take_tables(role)? {
            let default = table.string("op").unwrap_or(role);
            entries.push(Entry::new(&table, table.string("name").map(String::from), default, None, role));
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
        if let Some((_, outer)) = name.rsplit_once('.').filter(|(own, _)| tables.iter().any(|table| table.name == *own))
        {
            let help = format!("set all of it, as in `{name}={{ {key} = VALUE }}`");
            return Err(refuse(&format!("a part of `{outer}` cannot be set alone"), &help));
        }
        return Err(refuse(
            &format!("no table is named {name:?}"),
            &suggest(name, tables.iter().map(|table| &*table.name)),
        ));
    };
    // A shell takes the quotes off a word.
    let value = value.parse().ok().filter(|parsed: &Value| !parsed.is_datetime()).unwrap_or_else(|| value.into());
    let role = table.value;
    let index = tables.iter().filter(|other| other.value == role).position(|other| other.name == name).unwrap_or(0);
    let mut document: DocumentMut = text.parse().map_err(Error::internal)?;
    let all = &mut document[role];
    let own = if all.is_table_like() { all } else { &mut all[index] };
    assign(&mut own[key], value);
    // The editor drops both of these.
    let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    Ok(format!("{mark}{document}").replace("\r\n", "\n").replace('\n', newline))
}

/// Keeps the comments around `item`, and a table's own way of being written.
fn assign(item: &mut Item, mut value: Value) {
    match (&mut *item, &value) {
        (Item::Table(table), Value::InlineTable(new)) => {
            table.retain(|key, _| new.contains_key(key));
            new.iter().for_each(|(key, inner)| assign(&mut table[key], inner.clone()));
        }
        _ => {
            *value.decor_mut() = item.as_value().map(|old| old.decor().clone()).unwrap_or_default();
            *item = Item::Value(value);
        }
    }
}

/// `text` with each of `settings` in turn.
pub(crate) fn apply(text: &str, path: &Path, settings: &[String]) -> Result<String, Error> {
    settings.iter().try_fold(text.to_owned(), |text, setting| set(&text, path, setting))
}
