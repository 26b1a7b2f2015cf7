//! A key, as a sink.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use planeflow::surface::Layout;
use planeflow::{Frame, FrameSpec};
use zenoh::Wait;
use zenoh::pubsub::Subscriber;

use super::dispatch::Dispatch;
use super::outbox::{Announced, Parcel, Post};
use super::slot::Slot;
use super::wire::{self, Up, now_ns};
use super::{BEAT, WINDOW, announcement, body, network};
use crate::endpoint::{LinkCounts, Sink};
use crate::io::link::{self, Reminder};
use crate::io::{Expected, planar};
use crate::lock::lock;
use crate::{Error, ErrorKind, List};

/// How long its last messages get to leave.
const FAREWELL: Duration = Duration::from_millis(200);

struct Key {
    dispatch: Arc<(Mutex<Dispatch>, Condvar)>,
    listener: Option<Subscriber<()>>,
    expected: Expected,
    counts: LinkCounts,
    spares: Arc<Mutex<Vec<Slot>>>,
    /// Of the last frame, unless another session has begun since.
    generation: std::cell::Cell<Option<u64>>,
    is_lossless: bool,
    waiting: Reminder,
}

fn announced(spec: &FrameSpec, expected: &Expected, is_lossless: bool) -> Result<Arc<Announced>, Error> {
    body::check(expected.link.compression, spec)?;
    let text = announcement::write(spec, expected, is_lossless)?;
    Ok(Arc::new(Announced { text, layout: Layout::packed(spec.format, spec.size)? }))
}

fn slot(bytes: usize) -> Result<Slot, Error> {
    Slot::new(bytes).map_err(|error| {
        Error::new(format!("there is no memory for a frame: {error}"), "raise the process's limits")
            .with_kind(ErrorKind::Limit)
    })
}

pub(in crate::io) fn open(key: &str, name: &str, expected: &Expected) -> Result<Box<dyn Sink>, Error> {
    let keys = &expected.link;
    let up = network::below(key, "@up")?;
    let are_events = expected.spec.content_as().is_some_and(|list: &List| list.name() == "events");
    let is_lossless = keys.blocks.unwrap_or(!expected.cannot_wait || are_events);
    let announced = announced(&expected.spec, expected, is_lossless)?;
    let session = keys.network.session()?;
    let counts = link::counts(name, key, true);
    let post =
        Post { session: session.clone(), key: key.into(), compression: keys.compression, counts: counts.clone() };
    let probe = (!keys.avoids_shared_memory).then(|| slot(1)).transpose()?;
    let dispatch = Dispatch::new(post, keys.role.clone(), is_lossless, keys.depth.unwrap_or(WINDOW), probe, announced);
    let dispatch = Arc::new((Mutex::new(dispatch), Condvar::new()));

    let shared = Arc::downgrade(&dispatch);
    let refusals = counts.clone();
    let hear = move |sample: zenoh::sample::Sample| {
        let Some(shared) = shared.upgrade() else { return };
        let heard = wire::decode::<Up>(&sample.payload().to_bytes()).and_then(|(up, _)| lock(&shared.0).hear(&up));
        heard.unwrap_or_else(|error| link::refuse(&refusals, &error));
        shared.1.notify_all();
    };
    let listener = session.declare_subscriber(up).callback(hear).wait().map_err(Error::internal)?;
    let shared = Arc::downgrade(&dispatch);
    let beat = move || {
        while shared.upgrade().map(|shared| lock(&shared.0).beat()).is_some() {
            std::thread::sleep(BEAT);
        }
    };
    std::thread::Builder::new().name("beat".into()).spawn(beat).map_err(Error::no_thread)?;
    Ok(Box::new(Key {
        dispatch,
        listener: Some(listener),
        expected: expected.clone(),
        counts,
        spares: Arc::default(),
        generation: None.into(),
        is_lossless,
        waiting: Reminder::new(),
    }))
}

impl Key {
    fn wait_until(&mut self, timeout: Duration, holds: impl Fn(&Dispatch) -> bool) -> bool {
        let (dispatch, changed) = &*self.dispatch;
        let waited = changed.wait_timeout_while(lock(dispatch), timeout, |dispatch| !holds(dispatch));
        let (dispatch, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if dispatch.has_receiver() {
            self.waiting = Reminder::new();
        } else if self.waiting.is_due() {
            let link = lock(&self.counts);
            log::warn!(
                "sink {:?} has no receiver on {:?}; check both ends' keys, endpoints and certificates",
                link.name,
                link.key
            );
        }
        holds(&dispatch)
    }

    /// A change of parameters may have moved its geometry or its camera.
    fn announce(&mut self, frame: &Frame) -> Result<Arc<Announced>, Error> {
        let known = lock(&self.dispatch.0).announced.clone();
        if self.generation.replace(Some(frame.generation())) == Some(frame.generation()) {
            return Ok(known);
        }
        let new = announced(frame.spec(), &self.expected, self.is_lossless)?;
        let announced = if new.text == known.text { known } else { new };
        lock(&self.dispatch.0).announced = announced.clone();
        Ok(announced)
    }
}

impl Sink for Key {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        self.generation.set(None);
        body::check(self.expected.link.compression, spec)
    }

    fn has_room(&mut self, timeout: Duration) -> bool {
        self.wait_until(timeout, |dispatch| !dispatch.is_lossless || dispatch.has_room())
    }

    fn write(&mut self, frame: Frame) -> Result<(), Error> {
        let sent_ns = now_ns();
        let announced = self.announce(&frame)?;
        let dispatch = lock(&self.dispatch.0);
        if !dispatch.is_lossless && !dispatch.has_room() {
            lock(&self.counts).lost += 1;
            return Ok(());
        }
        drop(dispatch);
        let bytes = announced.layout.bytes();
        let spare = std::iter::from_fn(|| lock(&self.spares).pop()).find(|slot| slot.bytes.len() == bytes);
        let mut slot = spare.map_or_else(|| slot(bytes), Ok)?;
        planar::pack_into(frame.surface(), &mut slot.bytes)?;
        let role = &self.expected.link.role;
        let relayed = role.relay().and_then(|relay| lock(relay).taken.pop_front());
        let stamp = relayed.map_or(frame.stamp(), |(.., stamp)| stamp);
        let parcel = Parcel {
            slot: Some(slot),
            spares: self.spares.clone(),
            is_abandoned: false.into(),
            announced,
            stamp,
            sent_ns,
        };
        lock(&self.dispatch.0).offer(parcel.into(), relayed.map(|(stream, ticket, _)| (stream, ticket)));
        role.nudge();
        Ok(())
    }

    fn has_delivered(&mut self, timeout: Duration) -> bool {
        let mut dispatch = lock(&self.dispatch.0);
        if !std::mem::replace(&mut dispatch.has_ended, true) {
            dispatch.beat();
        }
        drop(dispatch);
        self.wait_until(timeout, Dispatch::has_delivered)
    }

    fn link(&self) -> Option<LinkCounts> {
        Some(self.counts.clone())
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        self.listener = None;
        let threads = lock(&self.dispatch.0).close();
        let start = Instant::now();
        while threads.iter().any(|thread| !thread.is_finished()) && start.elapsed() < FAREWELL {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
