//! The way to one receiver. It has a thread of its own, so that a slow link holds no other back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use crossbeam::channel::{Sender, unbounded};
use planeflow::Stamp;
use planeflow::surface::Layout;
use zenoh::qos::CongestionControl;
use zenoh::{Session, Wait};

use super::slot::Slot;
use super::wire::{self, Body, Down, Kind};
use super::{body, network};
use crate::Error;
use crate::endpoint::LinkCounts;
use crate::lock::lock;
use crate::tables::Compression;

/// An announcement's text, and how its frames lie.
pub(super) struct Announced {
    pub(super) text: Vec<u8>,
    pub(super) layout: Layout,
}

/// A frame, kept until no receiver needs it.
pub(super) struct Parcel {
    pub(super) slot: Option<Slot>,
    pub(super) spares: Arc<Mutex<Vec<Slot>>>,
    /// A receiver that has fallen silent may still read its slot, which so is never written again.
    pub(super) is_abandoned: AtomicBool,
    pub(super) announced: Arc<Announced>,
    pub(super) stamp: Stamp,
    pub(super) sent_ns: i64,
}

impl Drop for Parcel {
    fn drop(&mut self) {
        lock(&self.spares).extend(self.slot.take().filter(|_| !self.is_abandoned.load(Ordering::Acquire)));
    }
}

pub(super) enum Load {
    None,
    Announcement(Arc<Announced>),
    Samples(Arc<Parcel>),
}

pub(super) struct Outbox {
    letters: Sender<(Down, Load)>,
    is_cancelled: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

/// What all of a sink's outboxes have in common.
#[derive(Clone)]
pub(super) struct Post {
    pub(super) session: Arc<Session>,
    pub(super) key: String,
    pub(super) compression: Option<Compression>,
    pub(super) counts: LinkCounts,
}

impl Post {
    fn message(&self, mut down: Down, load: Load) -> Result<Vec<u8>, Error> {
        let (Load::Samples(parcel), Kind::Frame(header)) = (&load, &mut down.kind) else {
            return Ok(wire::encode(&down, if let Load::Announcement(own) = &load { &own.text } else { &[] }));
        };
        let samples = parcel.slot.as_ref().map_or(&[][..], |slot| &slot.bytes);
        let (kind, body): (Body, _) = body::compress(samples, &parcel.announced.layout, self.compression)?;
        header.body = kind;
        lock(&self.counts).bytes += body.len() as u64;
        Ok(wire::encode(&down, &body))
    }

    pub(super) fn outbox(&self, receiver: u64) -> Result<Outbox, Error> {
        let key = network::below(&self.key, &format!("@down/{receiver:x}"))?;
        let (letters, to_send) = unbounded();
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let post = self.clone();
        let theirs = is_cancelled.clone();
        let send = move || {
            for (down, load) in to_send.into_iter().take_while(|_| !theirs.load(Ordering::Acquire)) {
                // The receiver notices what does not come.
                let Ok(message) = post.message(down, load).inspect_err(|error| log::error!("{error}")) else {
                    continue;
                };
                drop(post.session.put(&key, message).congestion_control(CongestionControl::Block).express(true).wait());
            }
        };
        let thread = std::thread::Builder::new().name("outbox".into()).spawn(send).map_err(Error::no_thread)?;
        Ok(Outbox { letters, is_cancelled, thread })
    }
}

impl Outbox {
    pub(super) fn send(&self, down: Down, load: Load) {
        drop(self.letters.send((down, load)));
    }

    pub(super) fn is_idle(&self) -> bool {
        self.letters.is_empty()
    }

    /// Drops what has not been sent.
    pub(super) fn cancel(self) {
        self.is_cancelled.store(true, Ordering::Release);
    }

    /// Its thread, which ends once all has been sent.
    pub(super) fn close(self) -> JoinHandle<()> {
        self.thread
    }
}
