//! A key, as a source.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, bounded, select};
use zenoh::bytes::ZBytes;
use zenoh::key_expr::KeyExpr;
use zenoh::pubsub::Subscriber;
use zenoh::qos::Priority;
use zenoh::{Session, Wait};

use super::inbox::Inbox;
use super::relay::Role;
use super::wire::{self, Up, malformed};
use super::{BEAT, MOST_WORKERS, network};
use crate::Error;
use crate::endpoint::{LinkCounts, Next, Source};
use crate::io::link::{self, Reminder};
use crate::io::{Clock, Declared, Description, LinkKeys};
use crate::lock::lock;

/// How long a receiver that has all waits for its senders to learn that.
const LINGER: Duration = Duration::from_secs(1);

type Shared = Arc<(Mutex<Inbox>, Condvar)>;

/// Takes messages in, and keeps telling the senders how it stands.
struct Clerk {
    inbox: Shared,
    counts: LinkCounts,
    messages: Receiver<ZBytes>,
    nudges: Receiver<()>,
    session: Arc<Session>,
    up: KeyExpr<'static>,
}

impl Clerk {
    fn tell(&self, status: &Up) {
        // The next one does as well as one that is lost.
        drop(
            self.session
                .put(&self.up, wire::encode(status, &[]))
                .priority(Priority::InteractiveHigh)
                .express(true)
                .wait(),
        );
    }

    /// It ends with its subscriber.
    fn work(self) {
        let (inbox, changed) = &*self.inbox;
        let mut beat = Instant::now();
        loop {
            let is_urgent = select! {
                recv(self.messages) -> message => {
                    let Ok(message) = message else { break };
                    let message = message.to_bytes();
                    let received = lock(inbox).receive(&message);
                    received.inspect_err(|error| link::refuse(&self.counts, error)).unwrap_or(false)
                },
                recv(self.nudges) -> _ => true,
                default(beat.saturating_duration_since(Instant::now())) => false,
            };
            changed.notify_all();
            let is_due = beat <= Instant::now();
            if is_due {
                // Until somebody answers, the link may be about to open.
                beat = Instant::now() + if lock(inbox).has_sender() { BEAT } else { BEAT / 4 };
                lock(inbox).count_transits();
            }
            if is_urgent || is_due {
                let status = lock(inbox).status();
                self.tell(&status);
            }
        }
        lock(inbox).count_transits();
        let status = Up { is_leaving: true, ..lock(inbox).status() };
        self.tell(&status);
    }
}

/// What is ended with the source.
struct Line {
    inbox: Shared,
    counts: LinkCounts,
    nudge: Sender<()>,
    listener: Option<Subscriber<()>>,
    clerk: Option<JoinHandle<()>>,
    waiting: Reminder,
}

impl Line {
    fn open(key: &str, declared: &Declared) -> Result<Self, Error> {
        let keys = &declared.link;
        let up = network::below(key, "@up")?;
        let session = keys.network.session()?;
        let counts = link::counts(&declared.name, key, false);
        let inbox = Inbox::new(keys.role.clone(), !keys.avoids_shared_memory, counts.clone());
        let down = network::below(key, &format!("@down/{:x}", inbox.id))?;
        let (arrivals, messages) = bounded(16 * MOST_WORKERS);
        let (nudge, nudges) = bounded(1);
        keys.role.relay().iter().for_each(|relay| lock(relay).nudge = Some(nudge.clone()));
        let refusals = counts.clone();
        let hear = move |sample: zenoh::sample::Sample| {
            if arrivals.try_send(sample.payload().clone()).is_err() {
                link::refuse(&refusals, &malformed("more come than were asked for"));
            }
        };
        let listener = session.declare_subscriber(down).callback(hear).wait().map_err(Error::internal)?;
        let inbox = Arc::new((Mutex::new(inbox), Condvar::new()));
        let clerk = Clerk { inbox: inbox.clone(), counts: counts.clone(), messages, nudges, session, up };
        let clerk =
            std::thread::Builder::new().name("inbox".into()).spawn(|| clerk.work()).map_err(Error::no_thread)?;
        Ok(Self { inbox, counts, nudge, listener: Some(listener), clerk: Some(clerk), waiting: Reminder::new() })
    }

    fn wait_until(&mut self, timeout: Duration, holds: impl Fn(&Inbox) -> bool) -> MutexGuard<'_, Inbox> {
        let (inbox, changed) = &*self.inbox;
        let waited = changed.wait_timeout_while(lock(inbox), timeout, |inbox| !holds(inbox));
        let (inbox, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if inbox.has_sender() {
            self.waiting = Reminder::new();
        } else if self.waiting.is_due() {
            let link = lock(&self.counts);
            log::warn!(
                "source {:?} has no sender on {:?}; check both ends' keys, endpoints and certificates",
                link.name,
                link.key
            );
        }
        inbox
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        drop(self.wait_until(LINGER, |inbox| !inbox.has_ended() || !inbox.has_sender()));
        self.listener = None;
        drop(self.clerk.take().map(JoinHandle::join));
    }
}

struct Key {
    line: Line,
    keys: LinkKeys,
    announced: Arc<Description>,
    picture: Description,
    /// What a sender's sequence numbers are raised by, since one that starts again counts from 0.
    base: u64,
    next_sequence: u64,
}

/// Whether the end of the sender's input is the end of ours.
fn ends_with_sender(announced: &Description, keys: &LinkKeys) -> bool {
    let is_lossless = announced.remote.as_ref().is_some_and(|remote| remote.is_lossless);
    is_lossless && keys.blocks != Some(false) || !matches!(keys.role, Role::Alone)
}

fn described(announced: &Description, keys: &LinkKeys) -> Description {
    let is_live = announced.is_live || !ends_with_sender(announced, keys);
    Description { is_live, clock: announced.clock.or(is_live.then_some(Clock::Recorded)), ..announced.clone() }
}

pub(in crate::io) fn open(key: &str, declared: &Declared) -> Result<Box<dyn Source>, Error> {
    let start = Instant::now();
    let mut line = Line::open(key, declared)?;
    let announced = loop {
        if let Some(picture) = line.wait_until(BEAT / 2, |inbox| inbox.picture.is_some()).picture.clone() {
            break picture;
        }
        declared.link.keep_waiting(start, || format!("nobody sends on {key:?}"))?;
    };
    let size = announced.list.as_ref().map_or(announced.layout.size(), |listed| listed.size);
    declared.check_size(size, key)?;
    if let Some(format) = declared.format.filter(|format| format.to_string() != announced.layout.format().to_string()) {
        let message = format!("{key:?} gives {}, but `format` says {format}", announced.layout.format());
        return Err(Error::new(message, "remove `format`, and add a `convert` stage").at_key("format"));
    }
    let keys = declared.link.clone();
    Ok(Box::new(Key { line, picture: described(&announced, &keys), keys, announced, base: 0, next_sequence: 0 }))
}

impl Source for Key {
    fn describe(&self) -> &Description {
        &self.picture
    }

    fn next(&mut self, timeout: Duration) -> Result<Next, Error> {
        let ends = ends_with_sender(&self.announced, &self.keys);
        let mut inbox = self.line.wait_until(timeout, |inbox| inbox.due().is_some() || ends && inbox.has_ended());
        match inbox.due().map(|frame| frame.picture.clone()) {
            None => return Ok(if ends && inbox.has_ended() { Next::End } else { Next::Nothing }),
            Some(announced) if Arc::ptr_eq(&announced, &self.announced) => {}
            // If it differs, the run plans anew before it takes the frame.
            Some(announced) => {
                self.picture = described(&announced, &self.keys);
                self.announced = announced;
                return Ok(Next::Nothing);
            }
        }
        let Some(mut frame) = inbox.take() else { return Ok(Next::Nothing) };
        drop(inbox);
        // One that is pending does as well.
        let _ = self.line.nudge.try_send(());
        // A worker is given only some frames, and its sink gives them their own numbers back.
        let theirs = if self.keys.role.is_worker() { 0 } else { frame.stamp.sequence };
        self.base = self.base.max(self.next_sequence.saturating_sub(theirs));
        frame.stamp.sequence = theirs.saturating_add(self.base);
        self.next_sequence = frame.stamp.sequence.saturating_add(1);
        Ok(Next::Frame(frame.surface, frame.stamp))
    }

    fn link(&self) -> Option<LinkCounts> {
        Some(self.line.counts.clone())
    }
}
