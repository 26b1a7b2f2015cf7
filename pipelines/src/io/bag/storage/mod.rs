//! The three kinds of file that hold a bag's messages.

mod mcap;
mod records;
mod ros1;
mod sqlite;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use records::MOST_BYTES;
use tempfile::TempPath;

use super::messages::Serialization;
use super::notes::Metadata;
use crate::Error;

pub(super) const ZSTD_MAGIC: &[u8] = b"\x28\xB5\x2F\xFD";

#[derive(Clone)]
pub(in crate::io) struct Channel {
    pub(super) topic: String,
    /// As ROS 2 spells it.
    pub(in crate::io) schema: String,
    /// `None` if it is one that we do not read.
    pub(super) serialization: Option<Serialization>,
    pub(super) metadata: Metadata,
    pub(super) messages: Option<u64>,
}

impl Channel {
    pub(in crate::io) fn new(topic: &str, schema: &str, serialization: &str, messages: Option<u64>) -> Self {
        let serialization = Serialization::named(serialization);
        let schema = match schema.split_once('/') {
            Some((package, name)) if !name.contains('/') => format!("{package}/msg/{name}"),
            _ => schema.into(),
        };
        Self { topic: topic.into(), schema, serialization, metadata: Metadata::new(), messages }
    }
}

/// By the numbers that the file gives them.
type Channels = BTreeMap<u32, Channel>;

#[derive(Clone, Copy)]
pub(in crate::io) struct Message<'a> {
    pub(super) channel: &'a Channel,
    pub(super) sequence: u32,
    /// In nanoseconds.
    pub(super) log_time: u64,
    pub(super) publish_time: u64,
    pub(super) data: &'a [u8],
}

impl<'a> Message<'a> {
    pub(in crate::io) fn logged(channel: &'a Channel, log_time: u64, data: &'a [u8]) -> Self {
        Self { channel, sequence: 0, log_time, publish_time: log_time, data }
    }
}

pub(super) enum Record<'a> {
    Message(Message<'a>),
    /// The note at a recording's end.
    End(&'a Metadata),
}

/// Returns true to be given no more for now.
pub(super) type Visit<'a> = &'a mut dyn FnMut(Record) -> Result<bool, Error>;

pub(super) trait Cursor: Send {
    /// Goes on through the records. False once they have ended.
    fn advance(&mut self, visit: Visit) -> Result<bool, Error>;
}

#[derive(Clone, Copy)]
enum Kind {
    Mcap,
    Sqlite,
    Ros1,
}

/// One file of a bag.
pub(super) struct Part {
    path: PathBuf,
    /// Of a compressed file, which `path` then names.
    _unpacked: Option<TempPath>,
    kind: Kind,
    pub(super) channels: Arc<Channels>,
}

fn first_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let failed = |error| Error::io("read", path, &error);
    // Before it is opened, which would wait on a pipe.
    if !path.metadata().map_err(failed)?.is_file() {
        return Err(Error::new(format!("{path:?} is no regular file"), "save the recording to one first"));
    }
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(16).read_to_end(&mut start)).map_err(failed)?;
    Ok(start)
}

fn unpack(path: &Path) -> Result<TempPath, Error> {
    let unpack = || {
        let unpacked = tempfile::Builder::new().prefix("planeflow-bag-").tempfile()?;
        zstd::stream::copy_decode(File::open(path)?, unpacked.as_file())?;
        Ok(unpacked.into_temp_path())
    };
    unpack().map_err(|error: std::io::Error| {
        let help = "check that it is whole, and set TMPDIR to a folder with room for it";
        Error::new(format!("cannot unpack {path:?}: {error}"), help)
    })
}

impl Part {
    pub(super) fn open(named: &Path) -> Result<Self, Error> {
        let unpacked = first_bytes(named)?.starts_with(ZSTD_MAGIC).then(|| unpack(named)).transpose()?;
        let path = unpacked.as_deref().unwrap_or(named).to_owned();
        let start = first_bytes(&path)?;
        let (kind, channels) = if start.starts_with(::mcap::MAGIC) {
            (Kind::Mcap, mcap::channels(&path))
        } else if start.starts_with(b"SQLite format 3") {
            (Kind::Sqlite, sqlite::channels(&path))
        } else if start.starts_with(b"#ROSBAG V") {
            (Kind::Ros1, ros1::channels(&path))
        } else {
            let message = format!("{named:?} is not an MCAP file, a ROS 2 bag in SQLite or a ROS 1 bag");
            return Err(Error::new(message, "check that it is the right file"));
        };
        let channels = channels.map_err(|error| error.about(format_args!("{named:?}")))?.into();
        Ok(Self { path, _unpacked: unpacked, kind, channels })
    }

    /// From its start. It may leave out the messages of other `topics`.
    pub(super) fn cursor(&self, topics: &[String]) -> Result<Box<dyn Cursor>, Error> {
        match self.kind {
            Kind::Mcap => mcap::cursor(&self.path, self.channels.clone()),
            Kind::Sqlite => sqlite::cursor(&self.path, self.channels.clone(), topics),
            Kind::Ros1 => ros1::cursor(&self.path, self.channels.clone(), topics),
        }
    }
}
