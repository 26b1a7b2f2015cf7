//! Which frame goes to which receiver, and what is kept until it is confirmed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use super::outbox::{Announced, Parcel, Post};
use super::peer::Peer;
use super::relay::Role;
use super::slot::Slot;
use super::wire::{Stream, Up};
use super::{MOST_WORKERS, TIMEOUT};
use crate::Error;
use crate::lock::lock;

/// One that it computes, and one that is ready when that is done.
const WORKER_LOAD: u64 = 2;

struct Pending {
    parcel: Arc<Parcel>,
    /// The connection that it went out on.
    given: Option<u64>,
}

/// Those who take one stream: a receiver, or a pool of workers. One that must lose nothing may have nobody for a while.
struct Audience {
    id: u64,
    members: Vec<Peer>,
    next_ticket: u64,
    pending: BTreeMap<u64, Pending>,
}

impl Audience {
    fn new() -> Self {
        Self { id: fastrand::u64(..), members: Vec::new(), next_ticket: 0, pending: BTreeMap::new() }
    }

    fn has_idle_worker(&self) -> bool {
        self.members.iter().any(|peer| peer.is_ready && peer.load() < WORKER_LOAD)
    }
}

pub(super) struct Dispatch {
    id: u64,
    post: Post,
    role: Role,
    pub(super) is_lossless: bool,
    window: usize,
    /// Unless memory is not to be shared.
    probe: Option<Slot>,
    pub(super) announced: Arc<Announced>,
    audiences: Vec<Audience>,
    connections: u64,
    pub(super) has_ended: bool,
    /// Every receiver that there has been, as far as the last few.
    met: BTreeMap<u64, planeflow::profile::Peer>,
}

impl Dispatch {
    pub(super) fn new(
        post: Post,
        role: Role,
        is_lossless: bool,
        window: usize,
        probe: Option<Slot>,
        announced: Arc<Announced>,
    ) -> Self {
        let is_lossless = is_lossless || role.is_worker();
        Self {
            id: fastrand::u64(..),
            post,
            role,
            is_lossless,
            window,
            probe,
            announced,
            audiences: is_lossless.then(Audience::new).into_iter().collect(),
            connections: 0,
            has_ended: false,
            met: BTreeMap::new(),
        }
    }

    fn is_pool(&self) -> bool {
        matches!(self.role, Role::Dispatcher)
    }

    fn stream(&self, audience: &Audience) -> Stream {
        let floor = audience.pending.keys().next().copied().unwrap_or(audience.next_ticket);
        let own = Stream { id: audience.id, floor, end: self.has_ended.then_some(audience.next_ticket) };
        self.role.relay().and_then(|relay| lock(relay).stream).unwrap_or(own)
    }

    fn can_take(&self, audience: &Audience) -> bool {
        match self.role {
            Role::Worker(..) => true,
            // Results wait for the slowest worker's, so there must be more tickets out than the pool computes at once.
            Role::Dispatcher => {
                audience.pending.len() < 2 * WORKER_LOAD as usize * audience.members.len() + self.window
                    && audience.has_idle_worker()
            }
            _ => audience.pending.len() < self.window,
        }
    }

    /// Whether a frame would be of use to anybody, and if it must lose none, to all.
    pub(super) fn has_room(&self) -> bool {
        let mut verdicts = self.audiences.iter().map(|audience| self.can_take(audience));
        if self.is_lossless { verdicts.all(|has_room| has_room) } else { verdicts.any(|has_room| has_room) }
    }

    pub(super) fn has_receiver(&self) -> bool {
        self.audiences.iter().flat_map(|audience| &audience.members).any(|peer| peer.is_ready)
    }

    /// `relayed` is a worker's frame's stream and ticket.
    pub(super) fn offer(&mut self, parcel: Arc<Parcel>, relayed: Option<(u64, u64)>) {
        self.follow_relay();
        for index in 0..self.audiences.len() {
            let is_taken = self.is_lossless || self.can_take(&self.audiences[index]);
            let audience = &mut self.audiences[index];
            let (stream, ticket) = relayed.unwrap_or((audience.id, audience.next_ticket));
            if is_taken && stream == audience.id {
                audience.next_ticket = ticket.saturating_add(1);
                audience.pending.insert(ticket, Pending { parcel: parcel.clone(), given: None });
            } else {
                lock(&self.post.counts).lost += 1;
            }
        }
        self.send_pending();
    }

    /// A worker's results are of no use once the sender before it has started afresh.
    fn follow_relay(&mut self) {
        let Some(stream) = self.role.relay().and_then(|relay| lock(relay).stream) else { return };
        for audience in &mut self.audiences {
            let is_same = std::mem::replace(&mut audience.id, stream.id) == stream.id;
            audience.pending.retain(|_, _| is_same);
        }
    }

    fn send_pending(&mut self) {
        let is_pool = self.is_pool();
        for index in 0..self.audiences.len() {
            let stream = self.stream(&self.audiences[index]);
            let Audience { members, pending, .. } = &mut self.audiences[index];
            for (&ticket, frame) in pending.iter_mut().filter(|(_, frame)| frame.given.is_none()) {
                let able = members.iter_mut().filter(|peer| peer.is_ready && (!is_pool || peer.load() < WORKER_LOAD));
                let Some(peer) = able.min_by_key(|peer| peer.load()) else { break };
                peer.give(stream, ticket, &frame.parcel);
                frame.given = Some(peer.connection);
            }
        }
    }

    /// What it had not confirmed goes to whoever comes next.
    fn remove(&mut self, index: usize, member: usize) {
        let audience = &mut self.audiences[index];
        let peer = audience.members.remove(member);
        let given = audience.pending.values_mut().filter(|frame| frame.given == Some(peer.connection));
        let given = given.fold(0, |count, frame| count + u64::from(frame.given.take().is_some()));
        if self.is_lossless || !audience.members.is_empty() {
            lock(&self.post.counts).resent += given;
        }
        peer.forget();
    }

    /// An audience with nobody is kept only by a sender that must lose nothing, and has no other.
    fn drop_empty_audiences(&mut self) {
        while let Some(index) = self.audiences.iter().rposition(|audience| audience.members.is_empty())
            && (!self.is_lossless || self.audiences.len() > 1)
        {
            lock(&self.post.counts).lost += self.audiences.remove(index).pending.len() as u64;
        }
    }

    fn admit(&mut self, up: &Up, index: Option<usize>) -> Result<(), Error> {
        let is_open = |audience: &Audience| self.is_pool() || audience.members.is_empty();
        let index = index.or(self.audiences.iter().position(is_open));
        let known: usize = self.audiences.iter().map(|audience| audience.members.len()).sum();
        // A worker's results have one receiver. Another must wait until that is gone.
        if known >= MOST_WORKERS || index.is_none() && (self.role.is_worker() || self.has_ended) {
            return Ok(());
        }
        self.connections += 1;
        let mut peer = Peer::new(up, self.id, self.connections, self.post.outbox(up.receiver)?);
        let index = index.unwrap_or_else(|| {
            self.audiences.push(Audience::new());
            self.audiences.len() - 1
        });
        peer.beat(self.stream(&self.audiences[index]), self.probe.as_ref().map(|slot| slot.name));
        self.audiences[index].members.push(peer);
        Ok(())
    }

    fn confirm(&mut self, index: usize, member: usize, up: &Up) {
        let audience = &mut self.audiences[index];
        let Some(progress) = up.progress.filter(|progress| progress.stream == audience.id) else { return };
        let before = audience.pending.len();
        audience.pending.retain(|&ticket, _| ticket >= progress.next);
        audience.members[member].has_ended = progress.has_ended;
        lock(&self.post.counts).frames += (before - audience.pending.len()) as u64;
        if self.role.relay().is_some_and(|relay| lock(relay).progress.replace(progress) != Some(progress)) {
            self.role.nudge();
        }
    }

    pub(super) fn hear(&mut self, up: &Up) -> Result<(), Error> {
        self.follow_relay();
        let find = |(index, audience): (usize, &Audience)| {
            Some((index, audience.members.iter().position(|peer| peer.receiver == up.receiver)?))
        };
        let Some((index, member)) = self.audiences.iter().enumerate().find_map(find) else {
            return if up.is_leaving { Ok(()) } else { self.admit(up, None) };
        };
        self.confirm(index, member, up);
        let stream = self.stream(&self.audiences[index]);
        let Audience { members, pending, .. } = &mut self.audiences[index];
        let peer = &mut members[member];
        peer.heard = Instant::now();
        let receipt =
            up.receipts.iter().find(|receipt| (receipt.sender, receipt.connection) == (self.id, peer.connection));
        if up.is_leaving {
            self.remove(index, member);
            self.drop_empty_audiences();
        } else if receipt.is_some_and(|receipt| receipt.is_broken) {
            self.remove(index, member);
            self.admit(up, Some(index))?;
        } else if let Some(receipt) = receipt {
            let is_new = !peer.is_ready;
            peer.hear(up, receipt);
            if is_new {
                peer.announce(stream, pending.values().next().map_or(&self.announced, |frame| &frame.parcel.announced));
            }
            self.met.insert(peer.connection, peer.known.clone());
            if self.met.len() > MOST_WORKERS {
                self.met.pop_first();
            }
        }
        self.send_pending();
        Ok(())
    }

    /// Tells each receiver how things stand, and gives up those that are silent.
    pub(super) fn beat(&mut self) {
        self.follow_relay();
        for index in 0..self.audiences.len() {
            while let Some(member) =
                self.audiences[index].members.iter().position(|peer| peer.heard.elapsed() > TIMEOUT)
            {
                let name = &self.audiences[index].members[member].known.name;
                log::warn!("sink {:?} has lost its receiver {name:?}", lock(&self.post.counts).name);
                self.remove(index, member);
            }
            let stream = self.stream(&self.audiences[index]);
            let probe = self.probe.as_ref().map(|slot| slot.name);
            self.audiences[index].members.iter_mut().for_each(|peer| peer.beat(stream, probe));
        }
        self.drop_empty_audiences();
        self.send_pending();
        lock(&self.post.counts).peers = self.met.values().cloned().collect();
    }

    /// Whether every receiver has all of its stream, and knows that that is all.
    pub(super) fn has_delivered(&self) -> bool {
        let is_done = |audience: &Audience| {
            audience.pending.is_empty()
                && audience.members.iter().all(|peer| peer.has_ended || !peer.is_ready && !self.is_lossless)
        };
        let is_waiting_for_first = self.is_lossless && self.met.is_empty();
        self.role.is_worker() || self.audiences.iter().all(is_done) && !is_waiting_for_first
    }

    /// Says goodbye. It returns the threads that take that to the receivers.
    pub(super) fn close(&mut self) -> Vec<JoinHandle<()>> {
        lock(&self.post.counts).peers = self.met.values().cloned().collect();
        let mut threads = Vec::new();
        for audience in std::mem::take(&mut self.audiences) {
            let stream = self.stream(&audience);
            threads.extend(audience.members.into_iter().map(|peer| peer.dismiss(stream)));
        }
        threads
    }
}
