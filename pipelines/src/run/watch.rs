//! What a live view needs of a run: its tables, any stage's frames, and a recording of a few seconds.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use planeflow::surface::{Format, Surface};
use planeflow::{FrameSpec, Graph, Size, Stamp};
use serde_json::Value;

use super::changes::Stages;
use super::feed::Excerpt;
use super::record::Recorder;
use super::shared::{POLL, Shared, lock};
use super::{Control, RunOptions};
use crate::error::suggest;
pub use crate::file::Outlined as Table;
use crate::io::{self, Description, Protected};
use crate::{Error, ErrorKind, List, file, keys};

/// A run's stages, as of its last change of parameters.
pub struct View {
    /// Each after those that it reads.
    pub tables: Vec<Table>,
    graph: Graph,
    text: Arc<str>,
    pictures: Vec<Description>,
    flows: Vec<usize>,
    is_live: bool,
    excerpt: Excerpt,
}

/// One frame of a source or a stage.
pub struct Snapshot {
    /// In the host's memory, and not the run's.
    pub surface: Surface,
    /// What it holds.
    pub spec: FrameSpec,
    /// When it was taken.
    pub stamp: Stamp,
    /// The items of the lists that were asked for with it, as far as those had a frame.
    pub lists: Vec<(String, Value)>,
    /// If it is of an automatic stage: for red, green and blue, or for grey.
    pub gains: Option<Vec<f32>>,
}

impl View {
    pub(super) fn new(stages: &Stages, pictures: &[Description], is_live: bool, excerpt: Excerpt) -> Self {
        let pipeline = stages.current();
        let flows = super::flows(&stages.plan);
        Self {
            tables: pipeline.outline(),
            graph: stages.graph.clone(),
            text: pipeline.text.clone(),
            pictures: pictures.into(),
            flows,
            is_live,
            excerpt,
        }
    }

    /// What the table called `name` gives.
    pub fn spec(&self, name: &str) -> Option<&FrameSpec> {
        self.graph.spec(self.graph.find(name)?)
    }
}

fn floats(surface: &Surface) -> Result<Vec<f32>, Error> {
    let mut bytes = Vec::new();
    io::pack(surface, &mut bytes).map(|()| bytemuck::pod_collect_to_vec(&bytes))
}

fn watched(control: &Control) -> Result<(Arc<Shared>, Arc<View>), Error> {
    let shared = control.running();
    let view = shared.as_ref().and_then(|shared| lock(&shared.view).clone());
    shared
        .zip(view)
        .ok_or_else(|| Error::new("no frames are flowing", "try again once they are").with_kind(ErrorKind::Unavailable))
}

/// `None` unless frames are flowing.
pub fn view(control: &Control) -> Option<Arc<View>> {
    watched(control).ok().map(|(_, view)| view)
}

/// The next frame of the source or stage called `name`, with that frame's `lists`.
pub fn snapshot(control: &Control, name: &str, lists: &[String], timeout: Duration) -> Result<Snapshot, Error> {
    let (shared, view) = watched(control)?;
    let givers = || view.tables.iter().filter(|table| table.op != "sink");
    let find = |name: &str| {
        let found = givers().find(|table| table.name == name).zip(view.graph.find(name)).zip(view.spec(name));
        found.ok_or_else(|| {
            Error::new(
                format!("no source or stage is named {name:?}"),
                suggest(name, givers().map(|table| &*table.name)),
            )
        })
    };
    let ((table, node), spec) = find(name)?;
    let listed = lists.iter().map(|name| find(name)).collect::<Result<Vec<_>, _>>()?;
    let gains = view.graph.recalled_by(node).filter(|_| ["white-balance", "exposure"].contains(&table.op));
    let nodes: Vec<_> = [node].into_iter().chain(listed.iter().map(|((_, node), _)| *node)).chain(gains).collect();
    let mut frames = shared.session.peek(&view.graph, &nodes, timeout)?.into_iter();
    let idle = || {
        Error::new(format!("{name:?} has had no frame for {timeout:?}"), "check its sources and gates")
            .with_kind(ErrorKind::Unavailable)
    };
    let (surface, stamp) = frames.next().flatten().ok_or_else(idle)?;
    let mut lists = Vec::new();
    for (((table, _), spec), frame) in listed.into_iter().zip(frames.by_ref()) {
        if let Some((list, (surface, _))) = spec.content_as::<List>().zip(frame) {
            let items = serde_json::from_str(&io::items_json(list, &floats(&surface)?)?).map_err(Error::internal)?;
            lists.push((table.name.clone(), items));
        }
    }
    let gains = frames.next().flatten().map(|(surface, _)| floats(&surface)).transpose()?;
    Ok(Snapshot { surface, spec: spec.clone(), stamp, lists, gains })
}

/// Records the sources for `length` from now, as `--record` would.
pub fn record(control: &Control, path: &Path, length: Duration) -> Result<(), Error> {
    let (shared, view) = watched(control)?;
    let names = view.tables.iter().filter(|table| table.op == "source").map(|table| table.name.clone()).collect();
    let recorder =
        Recorder::create(path, &RunOptions::default(), (names, &view.text), view.is_live, &mut Protected::default())?;
    // It must never hold a source back.
    recorder.begin(
        view.pictures.iter().map(|picture| Description { is_live: true, ..picture.clone() }).collect(),
        &view.flows,
    )?;
    recorder.join();
    let recorder = Arc::new(recorder);
    *lock(&view.excerpt) = Some(recorder.clone());
    let session = Arc::downgrade(&shared);
    drop(shared);
    let start = Instant::now();
    while start.elapsed() < length && session.strong_count() > 0 {
        std::thread::sleep(POLL);
    }
    *lock(&view.excerpt) = None;
    let help = "frames that stay on the GPU are recorded only by `--record`";
    let empty = || Error::new("no frame could be recorded", help).with_kind(ErrorKind::Unavailable);
    (recorder.finish(control, &|| ())?.frames > 0).then_some(()).ok_or_else(empty)
}

/// As `--set` takes it.
pub fn setting(name: &str, value: &Value) -> String {
    format!("{name}={}", keys::toml_text(value))
}

/// The pipeline file's `text` with these values of `NAME.KEY`, and all else as it is written.
pub fn edited(text: &str, path: &Path, values: &[(String, Value)]) -> Result<String, Error> {
    let settings: Vec<String> = values.iter().map(|(name, value)| setting(name, value)).collect();
    let edited = file::with_settings(text, path, &settings)?;
    file::table_names(&edited, path).map(|_| edited)
}

/// Packed RGB as a PNG, or else as a JPEG.
pub fn encode(mut pixels: Vec<u8>, size: Size, is_png: bool) -> Result<Vec<u8>, Error> {
    if is_png {
        io::encode_picture(Path::new("frame.png"), &FrameSpec::new(Format::Rgb8, size), &mut pixels)
    } else {
        io::quick_jpeg(&pixels, size, 85.0)
    }
}
