//! The self-test's pipelines, with their inputs and the bytes that they must give.

use std::error::Error;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::time::Duration;

use planeflow::surface::{Layout, Surface};
use planeflow::{CpuOptions, EngineKind, Graph, Plan, PlanOptions, Session, Stamp};
use planeflow_pipelines::Pipeline;
use serde::Serialize;

use crate::Diagnostic;

/// Their sizes fit no vector or tile exactly, so that edges are tested too.
const PIPELINES: [(&str, &str); 13] = [
    ("raw", include_str!("raw.toml")),
    ("video", include_str!("video.toml")),
    ("motion", include_str!("motion.toml")),
    ("tiles", include_str!("tiles.toml")),
    ("color", include_str!("color.toml")),
    ("filter", include_str!("filter.toml")),
    ("geometry", include_str!("geometry.toml")),
    ("mosaic", include_str!("mosaic.toml")),
    ("adaptive", include_str!("adaptive.toml")),
    ("stereo", include_str!("stereo.toml")),
    ("tracking", include_str!("tracking.toml")),
    ("features", include_str!("features.toml")),
    ("objects", include_str!("objects.toml")),
];
/// More than a pool holds, so that the last meets what the first left in memory and in caches.
const FRAMES: usize = 4;
/// Long enough for an emulator.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Fault {
    /// `differing` and `first` count the bytes of packed rows.
    Mismatch {
        frame: usize,
        sink: String,
        differing: usize,
        first: usize,
    },
    Error(String),
}

impl<E: Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Error(error.to_string())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mismatch { frame, sink, differing, first } => {
                write!(f, "{differing} byte(s) differ in frame {frame} of sink {sink:?}, the first at {first}")
            }
            Self::Error(error) => f.write_str(error),
        }
    }
}

pub(super) struct KnownFrame {
    inputs: Vec<Surface>,
    /// For each sink.
    pub(super) expected: Vec<Vec<u8>>,
}

pub(super) struct Case {
    pub(super) name: &'static str,
    pub(super) graph: Graph,
    pub(super) frames: Vec<KnownFrame>,
}

/// The same on every machine, so that a fault can be repeated.
fn noise(layout: &Layout, seed: [usize; 2]) -> Result<Surface, Fault> {
    let byte = |index: usize| BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, index)) as u8;
    Ok(Surface::wrap((0..layout.bytes()).map(byte).collect::<Vec<u8>>(), layout.clone())?)
}

fn packed(surface: &Surface) -> Result<Vec<u8>, Fault> {
    let mut samples = Vec::new();
    surface.read(TIMEOUT)?.copy_packed(&mut samples);
    Ok(samples)
}

impl Case {
    pub(super) fn all() -> Result<Vec<Self>, Diagnostic> {
        // A pipeline takes its calibration and its map from files.
        let write_files = |folder: tempfile::TempDir| {
            std::fs::write(folder.path().join("lens.yaml"), include_str!("lens.yaml"))?;
            std::fs::write(folder.path().join("rig.yaml"), include_str!("rig.yaml"))?;
            std::fs::write(folder.path().join("waves.npy"), include_bytes!("waves.npy")).map(|()| folder)
        };
        let folder = tempfile::tempdir().and_then(write_files).map_err(|error| {
            Diagnostic::new(format!("cannot write a temporary file: {error}"), "set TMPDIR to a folder that takes one")
        })?;
        PIPELINES.iter().map(|(name, text)| Self::new(name, text, folder.path())).collect()
    }

    fn new(name: &'static str, text: &str, folder: &Path) -> Result<Self, Diagnostic> {
        let pipeline = Pipeline::parse(text, &folder.join(name))?;
        let (graph, mut options) = (pipeline.graph()?, PlanOptions::default());
        options.engine = Some(EngineKind::Cpu);
        let plan = pipeline.plan(&graph, &options)?;
        let mut reference = graph.reference();
        let frame = |frame| -> Result<KnownFrame, Fault> {
            let layouts = plan.sources().iter().map(|source| &plan.buffers()[source.buffer].layout);
            let inputs: Vec<Surface> =
                layouts.enumerate().map(|(source, layout)| noise(layout, [frame, source])).collect::<Result<_, _>>()?;
            let expected = reference.evaluate(&inputs)?.iter().map(packed).collect::<Result<_, _>>()?;
            Ok(KnownFrame { inputs, expected })
        };
        let frames = (0..FRAMES).map(frame).collect::<Result<_, _>>();
        let frames =
            frames.map_err(|fault| Diagnostic::new(format!("the reference failed: {fault}"), "please report it"))?;
        Ok(Self { name, graph, frames })
    }

    /// Runs `plan`, which is of this case's graph, up to its first fault.
    pub(super) fn check(&self, plan: &Plan, cpu: &CpuOptions) -> Result<(), Fault> {
        let session = Session::start(plan, cpu)?;
        for (frame, KnownFrame { inputs, expected }) in self.frames.iter().enumerate() {
            for (source, input) in self.graph.sources().zip(inputs) {
                session.push(source, input, Stamp::default(), TIMEOUT)?;
            }
            for ((sink, port), expected) in self.graph.sinks().zip(plan.sinks()).zip(expected) {
                let result = session.pull(sink, TIMEOUT)?.ok_or_else(|| Fault::Error("a sink ended early".into()))?;
                result.fence().wait(TIMEOUT)?;
                let found = packed(result.surface())?;
                let mut wrong = (0..found.len().max(expected.len())).filter(|&at| found.get(at) != expected.get(at));
                if let Some(first) = wrong.next() {
                    return Err(Fault::Mismatch {
                        frame,
                        sink: port.name.clone(),
                        differing: 1 + wrong.count(),
                        first,
                    });
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_is_in_a_pipeline() {
        let tables = planeflow_pipelines::ops::reference();
        let operations: Vec<_> = tables.iter().skip_while(|table| table.name != "stage").skip(1).collect();
        assert!(!operations.is_empty());
        // A board need not have ONNX Runtime, and these cannot run without it.
        let needs_model =
            |name: &&str| ["infer", "top-k", "boxes", "nms", "segments", "dense", "detect", "attach"].contains(name);
        for name in operations.iter().map(|operation| operation.name).filter(|name| !needs_model(name)) {
            assert!(PIPELINES.iter().any(|(_, text)| text.contains(&format!("op = {name:?}"))), "add {name}");
        }
    }

    /// A saturated or empty result would match whatever an engine did before it.
    #[test]
    fn every_result_depends_on_its_input() {
        for Case { name, frames, .. } in Case::all().unwrap() {
            for (first, second) in frames[0].expected.iter().zip(&frames[1].expected) {
                let differing = first.iter().zip(second).filter(|(a, b)| a != b).count();
                // Much of a list is empty rows.
                assert!(differing > first.len() / 10, "{name}: {differing} of {}", first.len());
            }
        }
    }
}
