//! What a receiver has been sent, checked and put in order.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use memmap2::Mmap;
use planeflow::Stamp;
use planeflow::surface::Surface;

use super::relay::Role;
use super::slot::SlotName;
use super::wire::{self, Body, Down, FrameHeader, Kind, Progress, Receipt, Stream, Up, malformed, now_ns};
use super::{MOST_WORKERS, TIMEOUT, announcement, body};
use crate::Error;
use crate::endpoint::LinkCounts;
use crate::io::Description;
use crate::lock::lock;
use crate::names::intern_foreign;

/// More than any sender has out at once.
const MOST_WAITING: usize = 6 * MOST_WORKERS;
const MOST_WAITING_BYTES: usize = 4 << 30;
/// Of one sender. A slot is mapped once, since mapping costs more than a frame's copy.
const MOST_MAPPED: usize = 32;
const TIMED_FRAMES: usize = 1024;

/// A sender's slot, which it does not write while this lives.
struct Borrowed {
    bytes: Arc<Mmap>,
    serial: u64,
    holding: Arc<Mutex<BTreeSet<u64>>>,
}

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        lock(&self.holding).remove(&self.serial);
    }
}

/// One sender's connection.
struct Connection {
    receipt: Receipt,
    stream: u64,
    /// `None` once it has said goodbye.
    heard: Option<Instant>,
    clock_offset_ns: i64,
    picture: Option<Arc<Description>>,
    mapped: VecDeque<(SlotName, Arc<Mmap>)>,
    holding: Arc<Mutex<BTreeSet<u64>>>,
}

impl Connection {
    fn new(down: &Down) -> Self {
        Self {
            receipt: Receipt { sender: down.sender, connection: down.connection, ..Receipt::default() },
            stream: down.stream.id,
            heard: None,
            clock_offset_ns: 0,
            picture: None,
            mapped: VecDeque::new(),
            holding: Arc::default(),
        }
    }

    fn is_alive(&self) -> bool {
        self.heard.is_some_and(|heard| heard.elapsed() < TIMEOUT)
    }

    fn map(&mut self, name: SlotName) -> Option<Arc<Mmap>> {
        let known = self.mapped.iter().position(|(own, _)| *own == name).and_then(|index| self.mapped.remove(index));
        let bytes = known.map(|(_, bytes)| bytes).or_else(|| name.map().map(Arc::new))?;
        self.mapped.push_front((name, bytes.clone()));
        self.mapped.truncate(MOST_MAPPED);
        Some(bytes)
    }

    fn frame(&mut self, serial: u64, header: &FrameHeader, body: &[u8]) -> Result<Arrived, Error> {
        let picture = self.picture.clone().ok_or_else(|| malformed("a frame came unannounced"))?;
        let layout = picture.layout.clone();
        let surface = if let Body::Shared(name) = header.body {
            let bytes = self.receipt.shares_memory.then(|| self.map(name)).flatten();
            let bytes = bytes.ok_or_else(|| malformed("its shared memory is not there"))?;
            body::check_samples(&bytes, &picture)?;
            lock(&self.holding).insert(serial);
            Surface::wrap_read_only(Borrowed { bytes, serial, holding: self.holding.clone() }, layout)?
        } else {
            let samples = body::expand(&header.body, body, &layout)?;
            body::check_samples(&samples, &picture)?;
            Surface::wrap_read_only(samples, layout)?
        };
        let mut stamp = Stamp::new(header.sequence, Duration::from_nanos(header.timestamp_ns));
        stamp.frame_id = header.frame_id.as_deref().and_then(intern_foreign);
        stamp.sensor.exposure = header.exposure;
        stamp.sensor.gain = header.gain;
        Ok(Arrived { picture, surface, stamp })
    }
}

pub(super) struct Arrived {
    pub(super) picture: Arc<Description>,
    pub(super) surface: Surface,
    pub(super) stamp: Stamp,
}

pub(super) struct Inbox {
    pub(super) id: u64,
    name: String,
    role: Role,
    shares_memory: bool,
    counts: LinkCounts,
    connections: BTreeMap<u64, Connection>,
    stream: Option<Stream>,
    /// The ticket that is due.
    next: u64,
    waiting: BTreeMap<u64, Arrived>,
    /// The first that was announced.
    pub(super) picture: Option<Arc<Description>>,
    transits_ns: VecDeque<u64>,
    has_told_of_rival: bool,
}

impl Inbox {
    pub(super) fn new(role: Role, shares_memory: bool, counts: LinkCounts) -> Self {
        let name = match &role {
            Role::Host(name) | Role::Worker(name, _) => name.clone(),
            _ => lock(&counts).name.clone(),
        };
        Self {
            id: fastrand::u64(..),
            name,
            role,
            shares_memory,
            counts,
            connections: BTreeMap::new(),
            stream: None,
            next: 0,
            waiting: BTreeMap::new(),
            picture: None,
            transits_ns: VecDeque::new(),
            has_told_of_rival: false,
        }
    }

    /// Takes up the stream of `down`, unless another sender's is alive.
    fn follow(&mut self, down: &Down) -> bool {
        let mut stream = down.stream;
        match self.stream {
            Some(own) if own.id == stream.id => {
                stream.floor = stream.floor.max(own.floor);
                stream.end = stream.end.or(own.end);
            }
            Some(own) => {
                let is_rival = |(&sender, other): (&u64, &Connection)| {
                    sender != down.sender && other.stream == own.id && other.is_alive()
                };
                if self.connections.iter().any(is_rival) {
                    self.connections.remove(&down.sender);
                    if !std::mem::replace(&mut self.has_told_of_rival, true) {
                        log::warn!("a second sender on {:?} must wait until the first is gone", lock(&self.counts).key);
                    }
                    return false;
                }
                lock(&self.counts).lost += std::mem::take(&mut self.waiting).len() as u64;
                self.next = 0;
            }
            None => {}
        }
        self.stream = Some(stream);
        self.next = self.next.max(stream.floor);
        self.waiting.retain(|&ticket, _| ticket >= self.next);
        self.role.relay().iter().for_each(|relay| lock(relay).stream = Some(stream));
        true
    }

    /// Returns whether its sender should hear from us at once.
    pub(super) fn receive(&mut self, message: &[u8]) -> Result<bool, Error> {
        let (down, body): (Down, _) = wire::decode(message)?;
        let known = self.connections.get(&down.sender).map(|own| own.receipt.connection);
        if known > Some(down.connection) || !self.follow(&down) {
            return Ok(false);
        }
        let is_new = known != Some(down.connection);
        if is_new {
            if self.connections.len() > 2 * MOST_WORKERS {
                self.connections.retain(|_, own| own.is_alive());
            }
            if self.connections.len() > 2 * MOST_WORKERS {
                return Err(malformed("there are too many senders"));
            }
            self.connections.insert(down.sender, Connection::new(&down));
        }
        let Some(connection) = self.connections.get_mut(&down.sender) else { return Ok(false) };
        connection.stream = down.stream.id;
        connection.heard = (!matches!(down.kind, Kind::Bye)).then(Instant::now);
        connection.receipt.is_broken |= down.serial != connection.receipt.received;
        if connection.receipt.is_broken {
            return Ok(true);
        }
        match down.kind {
            Kind::Beat { time_ns, clock_offset_ns, probe } => {
                connection.receipt.echo_ns = Some([time_ns, now_ns()]);
                connection.clock_offset_ns = clock_offset_ns;
                connection.receipt.shares_memory |= self.shares_memory && probe.and_then(SlotName::map).is_some();
            }
            Kind::Announcement => {
                let picture = Arc::new(announcement::read(body)?);
                connection.receipt.received += 1;
                connection.picture = Some(picture.clone());
                self.picture.get_or_insert(picture);
            }
            // One that is refused is not counted, so the next message shows that it must be sent again.
            Kind::Frame(header) => {
                let held: usize = self.waiting.values().map(|frame| frame.picture.layout.bytes()).sum();
                if header.ticket > self.next && (self.waiting.len() >= MOST_WAITING || held > MOST_WAITING_BYTES) {
                    return Err(malformed("too many frames are out of order"));
                }
                let frame = connection.frame(down.serial, &header, body)?;
                connection.receipt.received += 1;
                let transit = now_ns().saturating_sub(connection.clock_offset_ns).saturating_sub(header.sent_ns);
                self.transits_ns.push_front(transit.max(0) as u64);
                self.transits_ns.truncate(TIMED_FRAMES);
                lock(&self.counts).bytes += body.len() as u64;
                self.waiting.extend((header.ticket >= self.next).then_some((header.ticket, frame)));
            }
            Kind::Bye => {}
        }
        Ok(is_new || self.has_ended())
    }

    /// The frame that is due. A worker takes any.
    pub(super) fn due(&self) -> Option<&Arrived> {
        self.waiting
            .first_key_value()
            .filter(|(ticket, _)| **ticket == self.next || self.role.is_worker())
            .map(|(_, frame)| frame)
    }

    /// Takes that.
    pub(super) fn take(&mut self) -> Option<Arrived> {
        self.due()?;
        let (ticket, frame) = self.waiting.pop_first()?;
        match self.role.relay() {
            Some(relay) => lock(relay).taken.push_back((self.stream?.id, ticket, frame.stamp)),
            None => self.next = ticket.saturating_add(1),
        }
        lock(&self.counts).frames += 1;
        Some(frame)
    }

    fn progress(&self) -> Option<Progress> {
        let Stream { id, end, .. } = self.stream?;
        match self.role.relay() {
            Some(relay) => lock(relay).progress.filter(|progress| progress.stream == id),
            None => Some(Progress { stream: id, next: self.next, has_ended: end.is_some_and(|end| self.next >= end) }),
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.progress().is_some_and(|progress| progress.has_ended)
    }

    pub(super) fn has_sender(&self) -> bool {
        self.connections.values().any(Connection::is_alive)
    }

    pub(super) fn status(&self) -> Up {
        let receipt =
            |own: &Connection| Receipt { holding: lock(&own.holding).iter().copied().collect(), ..own.receipt.clone() };
        let taken = self.role.relay().map_or(0, |relay| lock(relay).taken.len());
        Up {
            receiver: self.id,
            name: self.name.clone(),
            time_ns: now_ns(),
            receipts: self.connections.values().filter(|own| own.heard.is_some()).map(receipt).collect(),
            progress: self.progress(),
            busy: (self.waiting.len() + taken) as u64,
            is_leaving: false,
        }
    }

    pub(super) fn count_transits(&self) {
        let mut times = Vec::from_iter(self.transits_ns.iter().copied());
        times.sort_unstable();
        lock(&self.counts).transit_ns =
            (!times.is_empty()).then(|| [50, 99].map(|share| times[times.len() * share / 100]));
    }
}

#[cfg(test)]
mod tests {
    use planeflow::payload::{Column, DataType, List, TensorSpec, Tensors};
    use planeflow::surface::{Format, Layout};
    use planeflow::{FrameSpec, Size};

    use super::*;
    use crate::io::Expected;
    use crate::io::link::{counts, mutated};
    use crate::tables::Compression;

    fn message(serial: u64, kind: Kind, body: &[u8]) -> Vec<u8> {
        wire::encode(
            &Down { sender: 1, connection: 1, serial, stream: Stream { id: 7, floor: 0, end: None }, kind },
            body,
        )
    }

    /// An announcement and a frame.
    fn conversation(spec: &FrameSpec, compression: Option<Compression>) -> [Vec<u8>; 2] {
        let layout = Layout::packed(spec.format, spec.size).unwrap();
        let samples = vec![0; layout.bytes()];
        let (body, bytes) = body::compress(&samples, &layout, compression).unwrap();
        let header = FrameHeader {
            ticket: 0,
            sequence: 5,
            timestamp_ns: 9,
            frame_id: None,
            exposure: None,
            gain: None,
            sent_ns: 1,
            body,
        };
        let announcement = announcement::write(spec, &Expected::new(spec, [30, 1]), true).unwrap();
        [message(0, Kind::Announcement, &announcement), message(1, Kind::Frame(header), &bytes)]
    }

    #[test]
    fn a_damaged_message_is_refused_or_gives_a_frame_as_announced() {
        let picture = FrameSpec::new(Format::Nv12, Size::new(32, 16)).moved(Size::new(16, 8), [0.5; 2], [0.0; 2]);
        let warped = picture.warped(picture.size, None, |[x, y]| [y, x]);
        let columns = [
            ("x", Column::F32),
            ("joints", Column::Points { count: 3, numbers: 2 }),
            ("mask", Column::Mask { side: 4 }),
        ];
        let list = List::new("things", columns, 3).unwrap().spec(&picture);
        let tensors =
            Tensors::new([TensorSpec::new("out", DataType::F16, [2, 3])], vec![picture.clone()]).unwrap().spec();
        let seeds =
            [(&picture, Some(Compression::Jpeg)), (&warped, Some(Compression::Zstd)), (&list, None), (&tensors, None)];
        let mut random = fastrand::Rng::with_seed(3);
        for (spec, compression) in seeds {
            let sound = conversation(spec, compression);
            let mut refused = 0;
            for round in 0..1500 {
                let mut messages = sound.clone();
                if round > 0 {
                    messages[round % 2] = mutated(&sound[round % 2], &mut random);
                }
                let mut inbox = Inbox::new(Role::Alone, true, counts("in", "key", false));
                refused += usize::from(messages.iter().any(|message| inbox.receive(message).is_err()));
                let frame = inbox.take();
                assert!(round > 0 || frame.as_ref().is_some_and(|frame| frame.stamp.sequence == 5));
                assert!(frame.is_none_or(|frame| *frame.surface.layout() == frame.picture.layout));
            }
            assert!((500..1500).contains(&refused), "{refused}");
        }
    }
}
