use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use mcap::records::Record as Stored;

use super::records::Records;
use super::{Channel, Channels, Cursor, Message, Record, Visit};
use crate::Error;
use crate::io::bag::notes;

/// From the file's index, or else by reading it through.
pub(super) fn channels(path: &Path) -> Result<Channels, Error> {
    let summary = Records::open(path)?.summary();
    let Some(summary) = summary.filter(|summary| !summary.channels.is_empty() && !summary.schemas.is_empty()) else {
        return scan(path);
    };
    let counts = summary.stats.map(|stats| stats.channel_message_counts).filter(|counts| !counts.is_empty());
    let channel = |found: &mcap::Channel| {
        let schema = found.schema.as_ref().map_or("", |schema| &schema.name);
        let messages = counts.as_ref().map(|counts| counts.get(&found.id).copied().unwrap_or(0));
        Channel {
            metadata: found.metadata.clone(),
            ..Channel::new(&found.topic, schema, &found.message_encoding, messages)
        }
    };
    Ok(summary.channels.iter().map(|(&id, found)| (id.into(), channel(found))).collect())
}

fn scan(path: &Path) -> Result<Channels, Error> {
    let mut records = Records::open(path)?;
    let mut schemas = HashMap::new();
    let mut channels = Channels::new();
    records.find(|record| {
        match record {
            Stored::Schema { header, .. } => drop(schemas.insert(header.id, header.name)),
            Stored::Channel(found) => {
                let schema = schemas.get(&found.schema_id).map_or("", String::as_str);
                let channel = Channel::new(&found.topic, schema, &found.message_encoding, Some(0));
                channels.entry(found.id.into()).or_insert(Channel { metadata: found.metadata, ..channel });
            }
            Stored::Message { header, .. } => {
                if let Some(Channel { messages: Some(count), .. }) = channels.get_mut(&header.channel_id.into()) {
                    *count += 1;
                }
            }
            _ => {}
        }
        Ok(None::<()>)
    })?;
    if records.cut.is_some() {
        log::warn!("{path:?} was cut short, and is read up to its last whole chunk");
    }
    Ok(channels)
}

struct McapCursor {
    records: Records,
    channels: Arc<Channels>,
}

pub(super) fn cursor(path: &Path, channels: Arc<Channels>) -> Result<Box<dyn Cursor>, Error> {
    Ok(Box::new(McapCursor { records: Records::open(path)?, channels }))
}

impl Cursor for McapCursor {
    fn advance(&mut self, visit: Visit) -> Result<bool, Error> {
        let found = self.records.find(|record| {
            let is_enough = match &record {
                Stored::Message { header, data } => {
                    let Some(channel) = self.channels.get(&header.channel_id.into()) else { return Ok(None) };
                    let logged = Message::logged(channel, header.log_time, data);
                    visit(Record::Message(Message {
                        sequence: header.sequence,
                        publish_time: header.publish_time,
                        ..logged
                    }))?
                }
                Stored::Metadata(found) if found.name == notes::END => visit(Record::End(&found.metadata))?,
                _ => false,
            };
            Ok(is_enough.then_some(()))
        })?;
        Ok(found.is_some())
    }
}
