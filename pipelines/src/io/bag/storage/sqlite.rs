use std::path::Path;
use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};

use super::{Channel, Channels, Cursor, Message, Record, Visit};
use crate::Error;

fn damaged(error: rusqlite::Error) -> Error {
    Error::new(format!("it is damaged, or no ROS 2 bag: {error}"), "copy it again, or try SQLite's `.recover`")
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    // A killed recorder leaves its last messages in a log. Without one, SQLite need write nothing beside the bag.
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let is_immutable = u8::from(!Path::new(&log).exists());
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{name}?immutable={is_immutable}"), flags)
}

pub(super) fn channels(path: &Path) -> Result<Channels, Error> {
    const QUERY: &str = "SELECT id, name, type, serialization_format, coalesce(count, 0) FROM topics \
        LEFT JOIN (SELECT topic_id, count(*) AS count FROM messages GROUP BY topic_id) ON topic_id = id";
    let channel = |row: &rusqlite::Row| {
        let [topic, schema, serialization] = [1, 2, 3].map(|column| row.get::<_, String>(column));
        let messages = row.get::<_, i64>(4)?.try_into().ok();
        Ok((row.get(0)?, Channel::new(&topic?, &schema?, &serialization?, messages)))
    };
    let read = || connect(path)?.prepare(QUERY)?.query_map([], channel)?.collect::<rusqlite::Result<_>>();
    read().map_err(damaged)
}

struct SqliteCursor {
    connection: Connection,
    channels: Arc<Channels>,
    /// Each message's row, channel and time.
    rows: std::vec::IntoIter<(i64, u32, i64)>,
}

pub(super) fn cursor(path: &Path, channels: Arc<Channels>, topics: &[String]) -> Result<Box<dyn Cursor>, Error> {
    let wanted = channels.iter().filter(|(_, channel)| topics.contains(&channel.topic));
    let wanted = wanted.map(|(id, _)| id.to_string()).collect::<Vec<_>>().join(", ");
    let query =
        format!("SELECT id, topic_id, timestamp FROM messages WHERE topic_id IN ({wanted}) ORDER BY timestamp, id");
    let connection = connect(path).map_err(damaged)?;
    let read =
        || connection.prepare(&query)?.query_map([], |row| row.try_into())?.collect::<rusqlite::Result<Vec<_>>>();
    let rows = read().map_err(damaged)?.into_iter();
    Ok(Box::new(SqliteCursor { connection, channels, rows }))
}

impl Cursor for SqliteCursor {
    fn advance(&mut self, visit: Visit) -> Result<bool, Error> {
        for (id, channel, time) in &mut self.rows {
            let data: Vec<u8> = self
                .connection
                .query_row("SELECT data FROM messages WHERE id = ?", [id], |row| row.get(0))
                .map_err(damaged)?;
            let Some(channel) = self.channels.get(&channel) else { continue };
            if visit(Record::Message(Message::logged(channel, time.max(0) as u64, &data)))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
