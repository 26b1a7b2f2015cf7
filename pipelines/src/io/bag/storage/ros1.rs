use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rosbag::{ChunkRecord, IndexRecord, MessageRecord, RosBag};

use super::{Channel, Channels, Cursor, Message, Record, Visit};
use crate::Error;

/// The bag's header is padded to this.
const HEADER_BYTES: u64 = 4096;
const MENDING: &str = "copy it again, or run `rosbag reindex` on it";

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::new(format!("it is a damaged ROS 1 bag: {error}"), MENDING)
}

/// The library trusts the place of the index, which a recorder that was killed leaves at zero.
fn open(path: &Path) -> Result<RosBag, Error> {
    let mut start = Vec::new();
    let read =
        File::open(path).and_then(|file| (&file).take(HEADER_BYTES).read_to_end(&mut start).and(file.metadata()));
    let length = read.map_err(|error| Error::io("read", path, &error))?.len();
    let field = memchr::memmem::find(&start, b"index_pos=").and_then(|at| start[at + 10..].first_chunk());
    if !field.is_some_and(|&field| (HEADER_BYTES..=length).contains(&u64::from_le_bytes(field))) {
        return Err(Error::new("it is a ROS 1 bag that was cut short, and lacks its index", MENDING));
    }
    RosBag::new(path).map_err(damaged)
}

/// Where a chunk starts, and the channels that it has.
type ChunkPlace = (u64, Vec<u32>);

fn index(bag: &RosBag) -> Result<(Channels, Vec<ChunkPlace>), Error> {
    let mut channels = Channels::new();
    let mut chunks = Vec::new();
    for record in bag.index_records() {
        match record.map_err(damaged)? {
            IndexRecord::Connection(found) => {
                channels.insert(found.id, Channel::new(found.storage_topic, found.tp, "ros1", Some(0)));
            }
            IndexRecord::ChunkInfo(chunk) => {
                for entry in chunk.entries() {
                    if let Some(Channel { messages: Some(count), .. }) = channels.get_mut(&entry.conn_id) {
                        *count += u64::from(entry.count);
                    }
                }
                chunks.push((chunk.chunk_pos, chunk.entries().map(|entry| entry.conn_id).collect()));
            }
            IndexRecord::IndexData(_) => {}
        }
    }
    if chunks.len() != bag.get_chunk_count() as usize {
        return Err(damaged("its index lacks chunks"));
    }
    chunks.sort();
    Ok((channels, chunks))
}

pub(super) fn channels(path: &Path) -> Result<Channels, Error> {
    index(&open(path)?).map(|(channels, _)| channels)
}

struct Ros1Cursor {
    bag: RosBag,
    channels: Arc<Channels>,
    wanted: Vec<u32>,
    chunks: std::vec::IntoIter<u64>,
    /// What is left of a chunk: each message's channel, time and bytes.
    messages: VecDeque<(u32, u64, Vec<u8>)>,
}

pub(super) fn cursor(path: &Path, channels: Arc<Channels>, topics: &[String]) -> Result<Box<dyn Cursor>, Error> {
    let bag = open(path)?;
    let wanted: Vec<u32> =
        channels.iter().filter(|(_, channel)| topics.contains(&channel.topic)).map(|(&id, _)| id).collect();
    let chunks = index(&bag)?.1.into_iter().filter(|(_, held)| held.iter().any(|id| wanted.contains(id)));
    let chunks = chunks.map(|(place, _)| place).collect::<Vec<_>>().into_iter();
    Ok(Box::new(Ros1Cursor { bag, channels, wanted, chunks, messages: VecDeque::new() }))
}

impl Ros1Cursor {
    fn load(&mut self, place: u64) -> Result<(), Error> {
        let mut records = self.bag.chunk_records();
        records.seek(place).map_err(damaged)?;
        let Some(ChunkRecord::Chunk(chunk)) = records.next().transpose().map_err(damaged)? else {
            return Err(damaged("its index points at no chunk"));
        };
        for record in chunk.messages() {
            if let MessageRecord::MessageData(message) = record.map_err(damaged)?
                && self.wanted.contains(&message.conn_id)
            {
                self.messages.push_back((message.conn_id, message.time, message.data.into()));
            }
        }
        Ok(())
    }
}

impl Cursor for Ros1Cursor {
    fn advance(&mut self, visit: Visit) -> Result<bool, Error> {
        loop {
            while let Some((channel, time, data)) = self.messages.pop_front() {
                if visit(Record::Message(Message::logged(&self.channels[&channel], time, &data)))? {
                    return Ok(true);
                }
            }
            let Some(place) = self.chunks.next() else { return Ok(false) };
            self.load(place)?;
        }
    }
}
