//! A pipeline in a form that any thread can hold.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::arrays::Expectation;
use crate::file::{Entry, Source, read_pipeline};
use crate::{Error, Pipeline};

/// The text of a pipeline that has been checked, and the file that its paths are relative to.
#[derive(Clone)]
pub struct Recipe {
    text: Arc<str>,
    path: PathBuf,
}

impl Recipe {
    /// Of the file at `path`, with each `NAME.KEY=VALUE` of `settings`.
    pub fn load(path: &Path, settings: &[String]) -> Result<Self, Error> {
        Self::parse(&read_pipeline(path)?, path, settings)
    }

    /// The same, as if that file held `text`.
    pub fn parse(text: &str, path: &Path, settings: &[String]) -> Result<Self, Error> {
        // The program may change its folder before a model or a map is read.
        let path = std::path::absolute(path).map_err(|error| Error::io("find", path, &error))?;
        let text = crate::file::with_settings(text, &path, settings)?;
        Ok(Self { text: Pipeline::parse(&text, &path)?.text, path })
    }

    /// With one more key set, as in `with("threshold.above", "40")`.
    pub fn with(&self, key: &str, value: &str) -> Result<Self, Error> {
        Self::parse(&self.text, &self.path, &[format!("{key}={value}")])
    }

    /// The pipeline file, with its settings.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where that file is taken to be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The pipeline, for this thread.
    pub fn pipeline(&self) -> Result<Pipeline, Error> {
        Pipeline::parse(&self.text, &self.path)
    }
}

impl Entry<Source> {
    pub(super) fn expectation(&self) -> Result<Expectation, Error> {
        let declared = &self.value.declared;
        let layout = declared.format.zip(declared.size).map(|(format, size)| declared.layout(format, size));
        Ok(Expectation { format: declared.format, size: declared.size, layout: layout.transpose()? })
    }
}
