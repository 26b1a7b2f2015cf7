//! The messages. Each is a mark with the version, the length of a header in JSON, that header, and perhaps a body.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::slot::SlotName;
use crate::Error;

/// Of a message, and of a frame.
pub(super) const MOST_BYTES: usize = 256 << 20;
const MOST_HEADER_BYTES: usize = 1 << 20;
const MARK: &[u8; 3] = b"pfz";
const VERSION: u8 = 1;

/// The frames that one receiver, or one pool of workers, is to have.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub(super) struct Stream {
    /// Its tickets count from 0.
    pub(super) id: u64,
    /// No lower ticket will be sent.
    pub(super) floor: u64,
    /// How many tickets there are, once the input has ended.
    pub(super) end: Option<u64>,
}

/// How far the last receiver of a stream has come.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub(super) struct Progress {
    pub(super) stream: u64,
    /// It needs no lower ticket.
    pub(super) next: u64,
    pub(super) has_ended: bool,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Body {
    Shared(SlotName),
    Plain,
    Zstd,
    Jpeg,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct FrameHeader {
    pub(super) ticket: u64,
    pub(super) sequence: u64,
    pub(super) timestamp_ns: u64,
    pub(super) frame_id: Option<String>,
    pub(super) exposure: Option<i64>,
    pub(super) gain: Option<i64>,
    /// The sender's time of day, when its sink had the frame.
    pub(super) sent_ns: i64,
    pub(super) body: Body,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    /// `probe` is memory that the receiver tries to map. The offset is of the receiver's clock.
    Beat {
        time_ns: i64,
        clock_offset_ns: i64,
        probe: Option<SlotName>,
    },
    /// Its body describes the frames that follow.
    Announcement,
    Frame(FrameHeader),
    Bye,
}

/// From a sender.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Down {
    pub(super) sender: u64,
    /// It rises whenever the sender starts afresh with this receiver.
    pub(super) connection: u64,
    /// The announcements and frames that came before it on that connection.
    pub(super) serial: u64,
    pub(super) stream: Stream,
    pub(super) kind: Kind,
}

/// What a receiver has had of one sender.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Receipt {
    pub(super) sender: u64,
    pub(super) connection: u64,
    pub(super) received: u64,
    /// It has missed a message, and needs another connection.
    pub(super) is_broken: bool,
    pub(super) shares_memory: bool,
    /// The serials of the frames whose shared memory it still reads.
    pub(super) holding: Vec<u64>,
    /// When the last beat was sent, by the sender's clock, and when it came, by the receiver's.
    pub(super) echo_ns: Option<[i64; 2]>,
}

/// From a receiver, to all senders.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Up {
    pub(super) receiver: u64,
    pub(super) name: String,
    pub(super) time_ns: i64,
    pub(super) receipts: Vec<Receipt>,
    pub(super) progress: Option<Progress>,
    /// The frames that a worker has, and has not finished.
    pub(super) busy: u64,
    pub(super) is_leaving: bool,
}

pub(super) fn now_ns() -> i64 {
    crate::io::link::time_of_day().as_nanos() as i64
}

pub(super) fn malformed(why: impl std::fmt::Display) -> Error {
    Error::new(why.to_string(), "use this key only for planeflow, of one release at both ends")
}

pub(super) fn encode(header: &impl Serialize, body: &[u8]) -> Vec<u8> {
    let header = serde_json::to_vec(header).unwrap_or_default();
    [MARK, &[VERSION][..], &(header.len() as u32).to_le_bytes(), &header, body].concat()
}

/// The header and the body.
pub(super) fn decode<T: DeserializeOwned>(message: &[u8]) -> Result<(T, &[u8]), Error> {
    let Some((&[version, a, b, c, d], rest)) = message.strip_prefix(MARK).and_then(<[u8]>::split_first_chunk) else {
        return Err(malformed("it is not planeflow's"));
    };
    let length = u32::from_le_bytes([a, b, c, d]) as usize;
    if version != VERSION {
        return Err(malformed(format_args!("it is of version {version}, and this release reads {VERSION}")));
    } else if length > MOST_HEADER_BYTES || message.len() > MOST_BYTES + MOST_HEADER_BYTES {
        return Err(malformed("it is too large"));
    }
    let (header, body) = rest.split_at_checked(length).ok_or_else(|| malformed("it is cut short"))?;
    Ok((serde_json::from_slice(header).map_err(malformed)?, body))
}
