//! The names of a model's classes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use planeflow::payload::Column;
use planeflow::primitive::StageError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::onnx::ModelFile;
use crate::ops::Files;
use crate::text::read_text;

const MOST_CLASSES: usize = 1 << 20;

/// The names of a model's classes, in order.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "the path of a text file, or a list of names")]
#[non_exhaustive]
pub enum Labels {
    /// A file of names: one on each line, perhaps after its number, or all on one between semicolons, or YAML or JSON.
    File(PathBuf),
    /// The names. With none, they are the model's own, or classes are only numbered.
    Names(Vec<String>),
}

impl Default for Labels {
    fn default() -> Self {
        Self::Names(Vec::new())
    }
}

enum Names {
    /// A name too few or too many would shift them all, so there must be one for each class.
    InOrder(Vec<String>),
    /// Some classes may have none.
    Numbered(BTreeMap<usize, String>),
}

/// Ultralytics' data sets and metadata have `names`, and Transformers' configurations `id2label`.
#[derive(Deserialize)]
struct Document<T> {
    #[serde(alias = "id2label")]
    names: T,
}

impl Names {
    /// From a list or a table by number, in YAML or JSON, alone or under its usual key.
    fn of_document(text: &str) -> Option<Self> {
        fn read<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
            serde_saphyr::from_str(text).map(|it: Document<T>| it.names).or_else(|_| serde_saphyr::from_str(text)).ok()
        }
        let numbered = || {
            let names = read::<BTreeMap<String, String>>(text)?.into_iter();
            names.map(|(number, name)| Some((number.parse().ok()?, name))).collect::<Option<_>>()
        };
        read(text).map(Self::InOrder).or_else(|| numbered().map(Self::Numbered))
    }

    fn of_lines(text: &str, classes: Option<usize>) -> Result<Self, StageError> {
        let lines: Vec<&str> = text.trim_end().lines().collect();
        let in_order = |names: &[&str]| Ok(Self::InOrder(names.iter().map(|name| name.trim().into()).collect()));
        if let [line] = lines[..] {
            return in_order(&line.trim_end_matches(';').split(';').collect::<Vec<_>>());
        }
        let numbered = |line: &&str| {
            let (number, name) = line.trim().split_once([' ', '\t', ':'])?;
            Some((number.parse::<usize>().ok()?, name.trim().to_owned()))
        };
        let entries: Option<Vec<_>> = lines.iter().filter(|line| !line.trim().is_empty()).map(numbered).collect();
        let Some(entries) = entries.filter(|entries| entries.is_sorted_by(|a, b| a.0 < b.0)) else {
            return in_order(&lines);
        };
        let [first, last] = [entries.first(), entries.last()].map(|entry| entry.map_or(0, |&(number, _)| number));
        if first == 1 && last == entries.len() && classes == Some(last) {
            let message = format!("the labels are numbered from 1 to {last}, and the classes from 0 to {}", last - 1);
            Err(StageError::new(message, "number them from 0, or take the numbers out"))
        } else if first > 1 || last >= classes.unwrap_or(MOST_CLASSES) && classes == Some(lines.len()) {
            // Such as "20 km/h" and "30 km/h".
            in_order(&lines)
        } else {
            Ok(Self::Numbered(entries.into_iter().collect()))
        }
    }

    fn of_file(path: &Path, classes: Option<usize>) -> Result<Self, StageError> {
        let text = read_text(path)
            .map_err(|error| StageError::new(error.message(), error.help().unwrap_or("save it as UTF-8")))?;
        let text = text.trim_start_matches('\u{feff}');
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if !["yaml", "yml", "json"].iter().any(|known| extension == *known) {
            return Self::of_lines(text, classes);
        }
        let help = "give a list of names or a table of them by number, alone or under `names` or `id2label`";
        Self::of_document(text).ok_or_else(|| StageError::new(format!("{path:?} has no names of classes"), help))
    }

    fn listed(self, classes: Option<usize>) -> Result<Vec<String>, StageError> {
        let (count, is_fit) = match &self {
            Self::InOrder(names) => (names.len(), classes.is_none_or(|classes| classes == names.len())),
            Self::Numbered(names) => {
                let count = names.keys().last().map_or(0, |last| last.saturating_add(1));
                (count, count <= classes.unwrap_or(MOST_CLASSES))
            }
        };
        match self {
            _ if !is_fit => {
                let message =
                    format!("there are {count} labels, but the model has {} classes", classes.unwrap_or(MOST_CLASSES));
                Err(StageError::new(message, "give one name for each class, a line each in a file"))
            }
            Self::InOrder(names) => Ok(names),
            Self::Numbered(mut names) => Ok((0..count).map(|class| names.remove(&class).unwrap_or_default()).collect()),
        }
    }
}

/// The names that a model's file states, in order.
pub(super) fn stated_names(file: Option<&ModelFile>) -> Option<Vec<String>> {
    Names::of_document(file?.note("names")?)?.listed(None).ok()
}

impl Labels {
    pub(super) fn locate(&mut self, files: &mut Files) {
        if let Self::File(path) = self {
            *path = files.input(path);
        }
    }

    /// The column of a model's `classes`.
    pub(super) fn column(&self, classes: Option<usize>, file: Option<&ModelFile>) -> Result<Column, StageError> {
        let names = match self {
            Self::Names(names) if names.is_empty() => {
                let stated = stated_names(file).filter(|names| classes.is_none_or(|classes| classes == names.len()));
                return Ok(Column::Class(stated.unwrap_or_default().into()));
            }
            Self::Names(names) => Ok(Names::InOrder(names.clone())),
            Self::File(path) => Names::of_file(path, classes),
        };
        let names = names.and_then(|names| names.listed(classes)).map_err(|error| error.at("labels"))?;
        Ok(Column::Class(names.into()))
    }
}
