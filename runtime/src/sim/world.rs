//! The event loop: everyone acts until nobody can, and then the clock jumps to the next thing that is due.

use std::sync::Arc;
use std::time::Duration;

use super::camera::Feed;
use super::consumer::Consumer;
use super::cost::StepModel;
use super::host::Host;
use super::{Check, Event, Outcome, Pixels, Setup, SimError, Tally, nanoseconds};
use crate::DropCause;
use crate::memory::{Allocator, HostAllocator};
use crate::plan::{Place, Plan};
use crate::profile::{Fates, Profiling, Simulated};
use crate::session::Version;

#[derive(Clone, Copy)]
enum Actor {
    Feed(usize),
    Stream(usize),
    Consumer(usize),
}

struct World<'a> {
    setup: &'a Setup,
    /// Dropped first, since surfaces wait for its streams' fences.
    host: Host<'a>,
    feeds: Vec<Feed>,
    consumers: Vec<Consumer>,
    actors: Vec<Actor>,
    /// The times at which faults begin and end, the latest first.
    edges: Vec<u64>,
    /// Likewise, when parameters change.
    changes: Vec<u64>,
    events: Vec<Event>,
}

impl<'a> World<'a> {
    fn new(setup: &'a Setup, mut host: Host<'a>) -> Self {
        let (plan, mut events) = (host.board.plan, Vec::new());
        let feeds: Vec<_> =
            (0..plan.sources().len()).map(|index| Feed::new(index, setup, &mut host, &mut events)).collect();
        let consumers: Vec<_> =
            setup.consumers(plan).iter().map(|batch| Consumer::new(batch, setup, &mut host.board)).collect();
        let actors = (0..feeds.len()).map(Actor::Feed).chain((0..host.streams.len()).map(Actor::Stream));
        let actors = actors.chain((0..consumers.len()).map(Actor::Consumer)).collect();
        let edges = setup.faults.iter().flat_map(|fault| [fault.during.start, fault.during.end]);
        let mut edges: Vec<u64> = edges.filter(|&edge| edge < setup.duration).map(nanoseconds).collect();
        edges.sort_by(|a, b| b.cmp(a));
        let mut changes: Vec<u64> = setup.changes.iter().copied().map(nanoseconds).collect();
        changes.sort_by(|a, b| b.cmp(a));
        Self { setup, host, feeds, consumers, actors, edges, changes, events }
    }

    fn verdict(&mut self) -> Result<(), SimError> {
        let (at, seed) = (Duration::from_nanos(self.host.board.now), self.setup.seed);
        let broken = self.host.board.audit.broken.take();
        broken.map_or(Ok(()), |(check, detail)| Err(SimError::Broken { check, at, detail, seed }))
    }

    /// Lets everyone act, in the seed's order, until nobody can.
    fn settle(&mut self) -> Result<(), SimError> {
        loop {
            self.host.board.random.shuffle(&mut self.actors);
            let mut has_acted = false;
            for at in 0..self.actors.len() {
                has_acted |= match self.actors[at] {
                    Actor::Feed(index) => self.feeds[index].poll(&mut self.host),
                    Actor::Stream(index) => self.host.streams[index].poll(&mut self.host.board),
                    Actor::Consumer(index) => self.consumers[index].poll(&mut self.host),
                }?;
                if self.host.board.audit.broken.is_some() {
                    return self.verdict();
                }
            }
            if !has_acted {
                return self.check_progress();
            }
        }
    }

    /// With no work running, whatever waits must be waiting for a camera or for a sink that holds a frame.
    fn check_progress(&mut self) -> Result<(), SimError> {
        let Host { streams, board, .. } = &mut self.host;
        board.audit.hear();
        if !board.resources.is_idle() {
            return self.verdict();
        }
        let is_empty = streams.iter().all(|stream| stream.is_empty());
        board.audit.require(Check::NoDeadlock, is_empty, || "streams wait for each other".into());
        let sources = board.plan.sources();
        let is_complete = |flow| (0..sources.len()).all(|at| sources[at].flow != flow || board.audit.has_waiting(at));
        if self.consumers.iter().all(Consumer::is_idle)
            && let Some(stuck) = sources.iter().find(|source| is_complete(source.flow))
        {
            board
                .audit
                .require(Check::NoDeadlock, false, || format!("all is idle, and {:?} has a frame waiting", stuck.name));
        }
        self.verdict()
    }

    /// Runs up to `end`, or without one until nothing more is due.
    fn run_until(&mut self, end: Option<u64>) -> Result<(), SimError> {
        while end.is_none_or(|end| self.host.board.now < end) {
            self.settle()?;
            let now = self.host.board.now;
            while self.edges.pop_if(|edge| *edge <= now).is_some() {}
            while self.changes.pop_if(|change| *change <= now).is_some() {
                self.host.launcher.update(&mut self.host.scheduler, Version::of(self.host.board.plan));
            }
            let alarms = self.feeds.iter().map(Feed::alarm).chain(self.consumers.iter().map(Consumer::alarm));
            let others =
                [self.host.board.resources.share(now), self.edges.last().copied(), self.changes.last().copied(), end];
            let Some(next) = alarms.chain(others).flatten().min() else { break };
            if next == u64::MAX {
                return Err(SimError::setup("the work would take centuries", "lower the costs or the slow-downs"));
            }
            self.host.board.pass_to(next);
        }
        Ok(())
    }

    fn outcome(&mut self, stopped_by: Option<Event>) -> Outcome {
        let (Host { scheduler, board, .. }, platform) = (&self.host, &self.setup.platform);
        let (mut counts, mut sources) = (scheduler.counts.clone(), Vec::new());
        for (index, feed) in self.feeds.iter().enumerate() {
            // A session hears of a loss only from the frame after it.
            let unnoticed = feed.lost().saturating_sub(counts.dropped_for(Place::Source(index), DropCause::Lost));
            counts.drop_frames(Place::Source(index), DropCause::Lost, unnoticed);
            counts.sources[index].captured = feed.captured;
            let Fates { delivered, dropped, skipped, failed } = board.profiler.fates(index);
            let dropped = dropped + counts.dropped(Place::Source(index));
            let in_flight = feed.captured.saturating_sub(delivered + dropped + skipped + failed);
            sources.push(Tally { captured: feed.captured, delivered, dropped, skipped, failed, in_flight });
        }
        let mut profile = board.profiler.profile(Profiling::Overlapped, &counts);
        profile.elapsed_ns = board.now;
        profile.sources.iter_mut().for_each(|source| source.is_live = true);
        profile.steps.iter_mut().for_each(|step| step.modelled = None);
        for stream in &mut profile.streams {
            stream.engine = format!("a model of {}", platform.name);
            stream.ceiling = platform.bytes_a_nanosecond().map(|rate| rate * 1e9);
        }
        profile.simulation = Some(Simulated {
            board: platform.name.clone(),
            mode: platform.mode.clone(),
            seed: self.setup.seed,
            costs: board.steps.iter().map(StepModel::cost).collect(),
            loads: board.resources.loads(board.now),
        });
        let mut worst_gaps = vec![Duration::ZERO; board.plan.sinks().len()];
        self.consumers
            .iter()
            .flat_map(|consumer| &consumer.taps)
            .for_each(|tap| worst_gaps[tap.sink] = tap.worst_gap(board.now));
        let mut events = std::mem::take(&mut self.events);
        events.retain(|event| nanoseconds(event.at) < board.now);
        events.extend(self.consumers.iter().filter_map(|consumer| consumer.failure.clone()).chain(stopped_by.clone()));
        events.sort_by_key(|event| event.at);
        Outcome { profile, counts, sources, worst_gaps, events, stopped_by, shutdown: Duration::ZERO }
    }

    /// Stops as an interrupt does, and returns how long that took.
    fn drain(&mut self) -> Result<Duration, SimError> {
        let start = self.host.board.now;
        self.feeds.iter_mut().for_each(|feed| feed.close(&mut self.host));
        self.host.scheduler.stop();
        self.host.board.is_stopping = true;
        self.edges.clear();
        self.changes.clear();
        self.run_until(None)?;
        // The launcher lets go of ended work when it is next asked, and may find a gate open that no sink waits for.
        self.host.board.has_changed = true;
        while self.host.start_ready_frames()? {
            self.run_until(None)?;
            self.host.board.has_changed = true;
        }
        self.host.launcher.forget_state();
        Ok(Duration::from_nanos(self.host.board.now - start))
    }

    /// Holds the scheduler's counts against what the cameras gave and the sinks got, once all has drained.
    fn check_accounts(&mut self) -> Result<(), SimError> {
        let (counts, board) = (&self.host.scheduler.counts, &mut self.host.board);
        let (plan, audit) = (board.plan, &mut board.audit);
        audit.require(Check::NoDeadlock, self.consumers.iter().all(Consumer::has_ended), || "a sink never ends".into());
        for (buffer, pool) in plan.buffers().iter().zip(&board.surfaces.pools) {
            let is_back = pool.surfaces().iter().all(|surface| surface.buffer.is_only());
            audit.require(Check::NoLeak, is_back, || format!("a surface of {:?} never came back", buffer.name));
        }
        let mut balance = |name: &str, what: &str, expected: u64, found: u64| {
            audit.require(Check::EndsOnce, expected == found, || {
                format!("{name:?} had {expected} {what}, and {found} ended")
            });
        };
        for (index, (feed, port)) in self.feeds.iter().zip(plan.sources()).enumerate() {
            let (started, Fates { delivered, dropped, skipped, failed }) =
                (counts.sources[index].started, board.profiler.fates(index));
            let seen = feed.pushed_span.map_or(0, |[first, last]| last - first + 1);
            balance(&port.name, "frames", seen, started + counts.dropped(Place::Source(index)));
            balance(
                &port.name,
                "lost frames",
                seen - feed.pushed,
                counts.dropped_for(Place::Source(index), DropCause::Lost),
            );
            balance(&port.name, "started frames", started, delivered + dropped + skipped + failed);
        }
        for tap in self.consumers.iter().flat_map(|consumer| &consumer.taps) {
            let port = &plan.sinks()[tap.sink];
            balance(
                &port.name,
                "frames",
                counts.sources[port.clock].started,
                tap.pulled + counts.skipped[tap.sink] + counts.dropped(Place::Sink(tap.sink)),
            );
        }
        self.verdict()
    }

    fn run(mut self) -> Result<Outcome, SimError> {
        let fatal = self.feeds.iter().filter_map(Feed::fatal).min_by_key(|event| event.at);
        let stopped_by = fatal.filter(|event| event.at < self.setup.duration).cloned();
        self.run_until(Some(nanoseconds(stopped_by.as_ref().map_or(self.setup.duration, |event| event.at))))?;
        let outcome = self.outcome(stopped_by);
        let shutdown = self.drain()?;
        self.check_accounts().map(|()| Outcome { shutdown, ..outcome })
    }
}

pub(super) fn run<'a>(
    plan: &'a Plan,
    setup: &'a Setup,
    pixels: Option<&'a mut dyn Pixels>,
) -> Result<Outcome, SimError> {
    let allocator: Arc<dyn Allocator> = Arc::new(HostAllocator::default());
    let outcome = Host::new(plan, setup, &allocator, pixels).and_then(|host| World::new(setup, host).run());
    match allocator.statistics().in_use {
        bytes @ 1.. if !matches!(outcome, Err(SimError::Broken { .. })) => {
            let detail = format!("{bytes} bytes were never freed");
            Err(SimError::Broken { check: Check::NoLeak, at: setup.duration, detail, seed: setup.seed })
        }
        _ => outcome,
    }
}
