//! The names of a model's classes.

use std::path::PathBuf;

use planeflow::payload::Column;
use planeflow::primitive::StageError;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::Files;
use crate::text::read_text;

/// The names of a model's classes, in order.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "the path of a text file, or a list of names")]
#[non_exhaustive]
pub enum Labels {
    /// A text file with a name on each line.
    File(PathBuf),
    /// The names. With none, classes are only numbered.
    Names(Vec<String>),
}

impl Default for Labels {
    fn default() -> Self {
        Self::Names(Vec::new())
    }
}

impl Labels {
    pub(super) fn locate(&mut self, files: &mut Files) {
        if let Self::File(path) = self {
            *path = files.input(path);
        }
    }

    /// The column of a model's `classes`. A name too few or too many would shift them all, so the counts must agree.
    pub(super) fn column(&self, classes: Option<usize>) -> Result<Column, StageError> {
        let names: Vec<String> = match self {
            Self::Names(names) if names.is_empty() => return Ok(Column::Class([].into())),
            Self::Names(names) => names.clone(),
            Self::File(path) => {
                let text = read_text(path).map_err(|error| {
                    StageError::new(error.message(), error.help().unwrap_or("save it as UTF-8")).at("labels")
                })?;
                text.trim_start_matches('\u{feff}').trim_end().lines().map(|line| line.trim().into()).collect()
            }
        };
        match classes.filter(|&classes| classes != names.len()) {
            Some(classes) => {
                let message = format!("there are {} labels, but the model has {classes} classes", names.len());
                Err(StageError::new(message, "give one name for each class, a line each in a file").at("labels"))
            }
            None => Ok(Column::Class(names.into())),
        }
    }
}
