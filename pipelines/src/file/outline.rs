//! A pipeline's tables, as a live view shows them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Pipeline;
use super::wiring::Node;
use crate::io::Uri;

/// A source, a stage or a sink.
#[derive(Clone)]
pub struct Table {
    /// As the user has it.
    pub name: String,
    /// "source", "sink", or its operation.
    pub op: &'static str,
    /// The tables, or their further outputs, that it reads or is gated by.
    pub inputs: Vec<String>,
    /// A V4L2 camera's device, and the controls that the file sets.
    pub camera: Option<(PathBuf, BTreeMap<String, i64>)>,
}

impl Pipeline {
    pub(crate) fn source_names(&self) -> Vec<String> {
        self.sources.iter().map(|source| source.name.clone()).collect()
    }

    /// Each after those that it reads.
    pub(crate) fn outline(&self) -> Vec<Table> {
        let table = |node: &Node, op| {
            let inputs = node.inputs().iter().chain(&node.when).cloned().collect();
            Table { name: node.name.clone(), op, inputs, camera: None }
        };
        let sources = self.sources.iter().map(|source| {
            let device = if let Uri::V4l2(path) = &source.value.uri { Some(path.clone()) } else { None };
            Table {
                camera: device.map(|path| (path, source.value.declared.camera.controls.clone())),
                ..table(source, "source")
            }
        });
        let stages = self.stages.iter().map(|stage| table(stage, stage.value.op));
        sources.chain(stages).chain(self.sinks.iter().map(|sink| table(sink, "sink"))).collect()
    }
}
