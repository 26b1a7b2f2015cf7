//! A topic of a bag, as a sink. Several may share one file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use planeflow::FrameSpec;

use super::compose::{Composer, as_time_of_day};
use super::file::BagFile;
use super::messages::CAMERA_INFO;
use super::notes::Metadata;
use super::topics::info_topic;
use crate::Error;
use crate::io::output::resolved;
use crate::io::{Clock, Expected, Outgoing, Place, Protected, Staged, Writer, extension};
use crate::lock::lock;
use crate::tables::Compression;

struct Shared {
    /// The first of its sinks to finish takes it. All have stopped writing by then.
    file: Option<BagFile>,
    topics: BTreeSet<String>,
}

/// Those that a run writes.
#[derive(Default)]
pub(in crate::io) struct Bags(BTreeMap<PathBuf, Arc<Mutex<Shared>>>);

struct TopicWriter {
    bag: Arc<Mutex<Shared>>,
    topic: String,
    info_topic: String,
    composer: Composer,
    is_monotonic: bool,
}

pub(in crate::io) fn create(
    path: &Path,
    topic: Option<&str>,
    expected: &Expected,
    protected: &mut Protected,
) -> Result<Box<dyn Writer>, Error> {
    let Some(topic) = topic.filter(|topic| !topic.trim_matches('/').is_empty()) else {
        let help = "write it as `out.mcap#/points`; `--record FILE.mcap` keeps the sources' frames for a replay";
        return Err(Error::new("a sink needs a topic to write a bag", help));
    };
    if extension(path) != "mcap" {
        return Err(Error::new(format!("{path:?} is no kind of bag that can be written"), "end its name with `.mcap`"));
    }
    let topic = format!("/{}", topic.trim_matches('/'));
    let composer = Composer::new(&topic, expected)?;
    let is_compressed = expected.link.compression == Some(Compression::Zstd);
    let bag = match protected.bags.0.get(&resolved(path)) {
        Some(bag) => bag.clone(),
        None => {
            let file = BagFile::create(&protected.claim(&Place::File(path.into()))?, is_compressed)?;
            let bag = Arc::new(Mutex::new(Shared { file: Some(file), topics: BTreeSet::new() }));
            protected.bags.0.insert(resolved(path), bag.clone());
            bag
        }
    };
    let mut shared = lock(&bag);
    if !shared.topics.insert(topic.clone()) {
        return Err(Error::new(format!("two sinks write {topic:?} of {path:?}"), "give each its own topic"));
    } else if is_compressed && shared.file.as_ref().is_some_and(|file| !file.is_compressed) {
        let help = "give `compression = \"zstd\"` to the first sink that writes it";
        return Err(Error::new(format!("{path:?} is compressed as a whole, or not at all"), help).at_key("compression"));
    }
    let is_beside = composer.has_camera(&expected.spec) && shared.topics.insert(info_topic(&topic));
    let info_topic = if is_beside { info_topic(&topic) } else { format!("{topic}/camera_info") };
    drop(shared);
    let is_monotonic = expected.clock == Some(Clock::Monotonic);
    Ok(Box::new(TopicWriter { bag, topic, info_topic, composer, is_monotonic }))
}

impl Writer for TopicWriter {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        self.composer.accepts(spec)
    }

    fn write(&mut self, frame: Outgoing) -> Result<(), Error> {
        let mut stamp = frame.stamp;
        if self.is_monotonic {
            stamp.timestamp = as_time_of_day(stamp.timestamp);
        }
        let schema = self.composer.schema;
        let (message, info) = self.composer.compose(frame, stamp.timestamp)?;
        let Some(file) = &mut lock(&self.bag).file else { return Ok(()) };
        let info = info.map(|info| (&self.info_topic, CAMERA_INFO, info));
        for (topic, schema, message) in info.into_iter().chain([(&self.topic, schema, message)]) {
            let channel = file.channel(topic, schema, &Metadata::new())?;
            file.write(channel, stamp, stamp.timestamp, message)?;
        }
        file.commit()
    }

    fn finish(self: Box<Self>) -> Result<Staged, Error> {
        lock(&self.bag).file.take().map_or(Ok(Staged::done()), BagFile::finish)
    }
}
