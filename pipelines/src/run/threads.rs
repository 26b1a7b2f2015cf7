//! The threads of one session, from their start until they are back or given up.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, select, unbounded};
use planeflow::{Graph, Stamp};

use super::drain::Drain;
use super::feed::{Feed, Journal, Port};
use super::shared::{POLL, Shared};
use crate::Error;

/// Once the run is stopping: how long started frames get to arrive, and then how long threads get to return.
const DRAINING: Duration = Duration::from_millis(450);
const RETURNING: Duration = Duration::from_millis(150);

/// The feeds and the drains. One is `None` while its thread has it, and for good if that is stuck in a read or a write.
pub(super) struct Threads {
    pub(super) feeds: Vec<Option<Feed>>,
    pub(super) drains: Vec<Option<Drain>>,
}

enum Back {
    Feed(usize, Box<Feed>),
    Drain(usize, Box<Drain>),
}

fn spawn(
    shared: &Arc<Shared>,
    sender: &Sender<Back>,
    name: String,
    work: impl FnOnce(&Shared) -> Back + Send + 'static,
) -> Option<JoinHandle<()>> {
    let (theirs, sender) = (shared.clone(), sender.clone());
    let body = move || match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&theirs))) {
        // Nobody listens if this thread was given up.
        Ok(back) => drop(sender.send(back)),
        Err(_) => theirs.report(Err(Error::panicked("a source or a sink"))),
    };
    let refused =
        |error| shared.report(Err(Error::new(format!("cannot start a thread: {error}"), "raise the process's limits")));
    std::thread::Builder::new().name(name).spawn(body).map_err(refused).ok()
}

impl Threads {
    /// Runs them all to the end, calling `tick` meanwhile and at each `alarm`.
    /// Each drain takes as many of the graph's sinks as `widths` says.
    pub(super) fn run(
        &mut self,
        shared: &Arc<Shared>,
        graph: &Graph,
        widths: &[usize],
        journal: &Arc<Journal>,
        alarm: &Receiver<()>,
        tick: &mut dyn FnMut(),
    ) {
        let (sender, returned) = unbounded();
        let start = (Instant::now(), Stamp::monotonic_now());
        let mut sinks = graph.sinks();
        let mut feeding = Vec::new();
        let mut draining = Vec::new();
        let may_block: Vec<bool> =
            self.drains.iter().map(|drain| drain.as_ref().is_some_and(|drain| drain.may_block())).collect();
        for (index, (drain, &width)) in self.drains.iter_mut().zip(widths).enumerate() {
            let mut nodes: Vec<_> = sinks.by_ref().take(width).collect();
            if let Some(members) = drain.as_ref().and_then(|drain| drain.members.as_ref()) {
                nodes = members.iter().filter_map(|(name, _)| graph.find(name)).collect();
            }
            draining.push(drain.take().and_then(|mut drain| {
                spawn(shared, &sender, format!("sink-{index}"), move |shared| {
                    shared.report(drain.run(shared, &nodes));
                    drain.hang_up();
                    Back::Drain(index, drain.into())
                })
            }));
        }
        for (index, (feed, node)) in self.feeds.iter_mut().zip(graph.sources()).enumerate() {
            feeding.push(feed.take().zip(graph.spec(node).cloned()).and_then(|(mut feed, spec)| {
                let journal = journal.clone();
                spawn(shared, &sender, format!("source-{index}"), move |shared| {
                    feed.run(&Port { shared, journal: &journal, index, node, spec, start });
                    Back::Feed(index, feed.into())
                })
            }));
        }

        tick();
        let mut ending: Option<Instant> = None;
        while feeding.iter().chain(&draining).any(Option::is_some) {
            // The thread has nothing left to do, and has caught its own panic.
            let join = |thread: &mut Option<JoinHandle<()>>| drop(thread.take().map(JoinHandle::join));
            let back = select! {
                recv(returned) -> back => back.ok(),
                recv(alarm) -> _ => None,
                default(POLL) => None,
            };
            match back {
                Some(Back::Feed(index, feed)) => {
                    self.feeds[index] = Some(*feed);
                    join(&mut feeding[index]);
                }
                Some(Back::Drain(index, drain)) => {
                    self.drains[index] = Some(*drain);
                    join(&mut draining[index]);
                }
                None => {}
            }
            tick();
            // With no sink left, a source can only be waiting on its input.
            if shared.is_stopping() || draining.iter().all(Option::is_none) {
                let waited = ending.get_or_insert_with(Instant::now).elapsed();
                if waited > DRAINING {
                    shared.leave();
                }
                // A write to a file ends by itself, and its output would be lost with its thread.
                let is_writing = |(thread, &may_block): (&Option<JoinHandle<()>>, &bool)| {
                    !may_block && thread.as_ref().is_some_and(|thread| !thread.is_finished())
                };
                if waited > DRAINING + RETURNING && !draining.iter().zip(&may_block).any(is_writing) {
                    break;
                }
            }
        }
        for back in returned.try_iter() {
            match back {
                Back::Feed(index, feed) => self.feeds[index] = Some(*feed),
                Back::Drain(index, drain) => self.drains[index] = Some(*drain),
            }
        }
    }
}
