//! One receiver, as a sender knows it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::outbox::{Announced, Load, Outbox, Parcel};
use super::slot::SlotName;
use super::wire::{Body, Down, FrameHeader, Kind, Receipt, Stream, Up, now_ns};

/// More than any plan holds of one source.
const MOST_LENT: usize = 256;
/// Two clocks drift apart, so an older round trip says too little.
const CLOCK_MEMORY: Duration = Duration::from_secs(5);

pub(super) struct Peer {
    pub(super) receiver: u64,
    sender: u64,
    pub(super) connection: u64,
    outbox: Outbox,
    serial: u64,
    announced: Option<Arc<Announced>>,
    /// By serial, the frames whose slots it may be reading.
    lent: BTreeMap<u64, Arc<Parcel>>,
    pub(super) heard: Instant,
    /// Whether it has answered on this connection.
    pub(super) is_ready: bool,
    received: u64,
    busy: u64,
    pub(super) has_ended: bool,
    pub(super) known: planeflow::profile::Peer,
    clock_measured: Instant,
}

impl Peer {
    pub(super) fn new(up: &Up, sender: u64, connection: u64, outbox: Outbox) -> Self {
        let mut known = planeflow::profile::Peer::default();
        known.name = up.name.chars().take(100).collect();
        Self {
            receiver: up.receiver,
            sender,
            connection,
            outbox,
            serial: 0,
            announced: None,
            lent: BTreeMap::new(),
            heard: Instant::now(),
            is_ready: false,
            received: 0,
            busy: 0,
            has_ended: false,
            known,
            clock_measured: Instant::now(),
        }
    }

    /// The frames that it has, or that are on their way to it, and that it has not finished.
    pub(super) fn load(&self) -> u64 {
        self.serial.saturating_sub(self.received).saturating_add(self.busy)
    }

    fn send(&mut self, stream: Stream, kind: Kind, load: Load) {
        let is_counted = matches!(kind, Kind::Announcement | Kind::Frame(_));
        self.outbox
            .send(Down { sender: self.sender, connection: self.connection, serial: self.serial, stream, kind }, load);
        self.serial += u64::from(is_counted);
    }

    pub(super) fn beat(&mut self, stream: Stream, probe: Option<SlotName>) {
        if self.outbox.is_idle() {
            let probe = probe.filter(|_| !self.is_ready);
            let beat = Kind::Beat { time_ns: now_ns(), clock_offset_ns: self.known.clock_offset_ns, probe };
            self.send(stream, beat, Load::None);
        }
    }

    pub(super) fn announce(&mut self, stream: Stream, announced: &Arc<Announced>) {
        if self.announced.as_ref().is_none_or(|known| !Arc::ptr_eq(known, announced)) {
            self.announced = Some(announced.clone());
            self.send(stream, Kind::Announcement, Load::Announcement(announced.clone()));
        }
    }

    pub(super) fn give(&mut self, stream: Stream, ticket: u64, parcel: &Arc<Parcel>) {
        self.announce(stream, &parcel.announced);
        let slot = parcel.slot.as_ref().map(|slot| slot.name).filter(|_| self.known.shares_memory);
        let header = FrameHeader {
            ticket,
            sequence: parcel.stamp.sequence,
            timestamp_ns: parcel.stamp.timestamp.as_nanos() as u64,
            frame_id: parcel.stamp.frame_id.map(String::from),
            exposure: parcel.stamp.sensor.exposure,
            gain: parcel.stamp.sensor.gain,
            sent_ns: parcel.sent_ns,
            body: slot.map_or(Body::Plain, Body::Shared),
        };
        self.lent.extend(slot.map(|_| (self.serial, parcel.clone())));
        if self.lent.len() > MOST_LENT {
            self.lent.pop_first().iter().for_each(|(_, oldest)| oldest.is_abandoned.store(true, Ordering::Release));
        }
        self.send(stream, Kind::Frame(header), if slot.is_some() { Load::None } else { Load::Samples(parcel.clone()) });
    }

    /// As NTP does it: the way there is taken to be as long as the way back.
    fn compare_clocks(&mut self, [sent, came]: [i64; 2], answered: i64) {
        let [there, back] = [came.saturating_sub(sent), now_ns().saturating_sub(answered)];
        let Ok(error) = u64::try_from(there.saturating_add(back) / 2) else { return };
        if self.known.clock_error_ns.is_none_or(|least| error < least) || self.clock_measured.elapsed() > CLOCK_MEMORY {
            self.known.clock_offset_ns = there.saturating_sub(back) / 2;
            self.known.clock_error_ns = Some(error);
            self.clock_measured = Instant::now();
        }
    }

    /// `receipt` is of this connection.
    pub(super) fn hear(&mut self, up: &Up, receipt: &Receipt) {
        if !std::mem::replace(&mut self.is_ready, true) {
            self.known.shares_memory = receipt.shares_memory;
        }
        self.received = receipt.received;
        self.busy = up.busy;
        self.lent.retain(|serial, _| *serial >= receipt.received || receipt.holding.contains(serial));
        receipt.echo_ns.into_iter().for_each(|echo| self.compare_clocks(echo, up.time_ns));
    }

    fn abandon_slots(&self) {
        self.lent.values().for_each(|parcel| parcel.is_abandoned.store(true, Ordering::Release));
    }

    pub(super) fn forget(self) {
        self.abandon_slots();
        self.outbox.cancel();
    }

    /// The thread that takes its last message.
    pub(super) fn dismiss(mut self, stream: Stream) -> std::thread::JoinHandle<()> {
        self.abandon_slots();
        self.send(stream, Kind::Bye, Load::None);
        self.outbox.close()
    }
}
