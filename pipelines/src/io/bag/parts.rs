//! A bag's files in order, and its messages across them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::storage::{Channel, Cursor, MOST_BYTES, Message, Part, Record, ZSTD_MAGIC};
use super::topics::Topics;
use crate::Error;
use crate::io::output::history;
use crate::io::{extension, names};
use crate::text::read_text;

/// The file in which a ROS 2 bag's folder lists its parts and topics.
pub(in crate::io) const INDEX: &str = "metadata.yaml";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Index {
    relative_file_paths: Vec<PathBuf>,
    topics_with_message_count: Vec<Counted>,
}

#[derive(Deserialize)]
struct Counted {
    topic_metadata: Listed,
    message_count: u64,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    r#type: String,
    serialization_format: String,
}

impl Index {
    /// Empty for a lone file, and for a folder whose recorder was killed before it wrote one.
    fn read(bag: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Document {
            rosbag2_bagfile_information: Index,
        }
        let path = bag.join(INDEX);
        if !path.metadata().is_ok_and(|about| about.len() > 0) {
            return Ok(Self::default());
        }
        let document = serde_saphyr::from_str::<Document>(read_text(&path)?.trim_start_matches('\u{feff}'));
        document.map(|document| document.rosbag2_bagfile_information).map_err(|error| {
            let help = "make it again with `ros2 bag reindex`, or remove it to read the folder's files in order";
            Error::new(format!("{path:?} is no bag's index: {}", error.without_snippet()), help)
        })
    }
}

fn is_compressed(path: &Path) -> bool {
    ["zstd", "zst"].contains(&&*extension(path))
}

pub(in crate::io) fn is_part(path: &Path) -> bool {
    let plain = if is_compressed(path) { path.with_extension("") } else { path.into() };
    ["mcap", "db3", "bag"].contains(&&*extension(&plain))
}

/// By their names. A recording that rotates has its newest part under the plain name.
fn parts_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    // `ros2 bag play` leaves what it has unpacked.
    let is_twin = |path: &PathBuf| is_compressed(path) && path.with_extension("").exists();
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut parts: Vec<PathBuf> = entries.filter(|path| is_part(path) && !is_twin(path) && !is_hidden(path)).collect();
    names::sort(&mut parts);
    for at in 1..parts.len() {
        if history::time_of(&parts[at], &parts[at - 1]).is_some() {
            parts.swap(at - 1, at);
        }
    }
    parts
}

pub(in crate::io) fn has_parts(folder: &Path) -> bool {
    !parts_in(folder).is_empty()
}

/// All that the bag at `path` may read.
pub(in crate::io) fn files(path: &Path) -> Vec<PathBuf> {
    [vec![path.into(), path.join(INDEX)], parts_in(path)].concat()
}

#[derive(Clone)]
pub(super) struct Bag {
    parts: Arc<[PathBuf]>,
    /// Kept open, since it is read more than once and may have had to be unpacked.
    first: Arc<Part>,
}

impl Bag {
    pub(super) fn open(path: &Path) -> Result<(Self, Topics), Error> {
        let index = Index::read(path)?;
        // Early releases put the folder's own name before each.
        let listed = index.relative_file_paths.iter().filter_map(|part| Some(path.join(part.file_name()?)));
        let mut parts: Vec<PathBuf> = listed.collect();
        if let Some(absent) = parts.iter().find(|part| !part.exists()) {
            let help = "copy the whole bag again, or name one of its files";
            return Err(Error::new(format!("the bag {path:?} lacks its part {absent:?}"), help));
        } else if parts.is_empty() {
            parts = if has_parts(path) { parts_in(path) } else { vec![path.into()] };
        }
        let first = Arc::new(Part::open(&parts[0])?);
        let mut channels: Vec<Channel> = first.channels.values().cloned().collect();
        if parts[1..].iter().any(|part| is_compressed(part)) && !index.topics_with_message_count.is_empty() {
            let channel = |Counted { topic_metadata: listed, message_count }: &Counted| {
                Channel::new(&listed.name, &listed.r#type, &listed.serialization_format, Some(*message_count))
            };
            channels = index.topics_with_message_count.iter().map(channel).collect();
        } else {
            for part in &parts[1..] {
                channels.extend(Part::open(part)?.channels.values().cloned());
            }
        }
        Ok((Self { parts: parts.into(), first }, Topics { channels }))
    }

    /// From its start.
    pub(super) fn messages(&self, topics: Vec<String>) -> Messages {
        Messages { bag: self.clone(), topics, opened: 0, cursor: None }
    }
}

pub(super) struct Messages {
    bag: Bag,
    topics: Vec<String>,
    opened: usize,
    cursor: Option<(Box<dyn Cursor>, Arc<Part>)>,
}

/// A bag may compress each message alone. No message starts as zstd does.
fn unpack(data: &[u8]) -> Result<Vec<u8>, Error> {
    use std::io::Read;
    let mut unpacked = Vec::new();
    let read = zstd::Decoder::new(data).and_then(|decoder| decoder.take(MOST_BYTES as u64).read_to_end(&mut unpacked));
    read.map(|_| unpacked)
        .map_err(|error| Error::new(format!("cannot unpack a message: {error}"), "copy the bag again"))
}

impl Messages {
    /// Goes on through the topics' messages, until `visit` gives a value or they end.
    pub(super) fn find<T>(
        &mut self,
        mut visit: impl FnMut(Record) -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        let mut found = None;
        let mut keep = |record: Record| {
            found = match record {
                Record::Message(message) if !self.topics.contains(&message.channel.topic) => None,
                Record::Message(message) if message.data.starts_with(ZSTD_MAGIC) => {
                    visit(Record::Message(Message { data: &unpack(message.data)?, ..message }))?
                }
                other => visit(other)?,
            };
            Ok(found.is_some())
        };
        loop {
            if let Some((cursor, _)) = &mut self.cursor
                && cursor.advance(&mut keep)?
            {
                return Ok(found);
            }
            self.cursor = None;
            let Some(path) = self.bag.parts.get(self.opened) else { return Ok(None) };
            let part = if self.opened == 0 { self.bag.first.clone() } else { Part::open(path)?.into() };
            self.cursor = Some((part.cursor(&self.topics)?, part));
            self.opened += 1;
        }
    }
}
