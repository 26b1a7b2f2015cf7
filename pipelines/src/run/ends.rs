//! Opening a run's sources and sinks, and making the sinks whole.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use planeflow::{Graph, SinkPool};

use super::app::AppEnds;
use super::batch::Gathering;
use super::changes::Stages;
use super::drain::{Drain, Slots};
use super::feed::Feed;
use super::shared::POLL;
use super::{RunOptions, SinkSummary};
use crate::file::{Entry, Sink, Source, may_use_gpu};
use crate::io::{self, Description, Expected, Protected, SinkFiles, Uri};
use crate::{Error, ErrorKind, Pipeline, endpoint};

pub(super) type EarlySinks = HashMap<String, Box<dyn endpoint::Sink>>;

/// How long a frame's stages may take before they are called stuck, with a live source and without.
const STALLS: [Duration; 2] = [Duration::from_secs(10), io::FRAME_DEADLINE];

/// The rate of every `period`th frame.
fn slowed([frames, seconds]: [u32; 2], period: u64) -> [u32; 2] {
    let seconds = u64::from(seconds).saturating_mul(period);
    let excess = seconds.div_ceil(i32::MAX as u64).max(1);
    [(u64::from(frames) / excess).max(1) as u32, (seconds / excess) as u32]
}

impl Pipeline {
    /// Those of one `hop`, all at once, since a program that writes to two named pipes may open them in either order.
    fn open_feeds(
        &self,
        hop: usize,
        options: &RunOptions,
        ends: &mut AppEnds,
        beat: &dyn Fn(),
    ) -> Result<Vec<Feed>, Error> {
        let sources: Vec<_> = self.sources.iter().filter(|source| source.hop == hop).collect();
        let (sender, opened) = std::sync::mpsc::channel();
        let waiting = Arc::new(());
        for (index, source) in sources.iter().enumerate() {
            let sender = sender.clone();
            let frames = options.frames;
            let pushed = (source.value.uri == Uri::App).then(|| ends.source(&source.name, source.value.as_declared()?));
            let pushed = pushed.transpose().map_err(|error| source.blame(error))?;
            let is_redirected = source.is_redirected;
            let mut source = source.value.clone();
            source.declared.camera.may_use_gpu = may_use_gpu(&options.plan);
            source.declared.camera.is_read_on_host = options.record.is_some();
            source.declared.link.run = Some(Arc::downgrade(&waiting));
            let open = move || drop(sender.send((index, Feed::open(&source, frames, is_redirected, pushed))));
            std::thread::Builder::new().spawn(open).map_err(Error::no_thread)?;
        }
        drop(sender);
        let mut feeds: Vec<Option<Feed>> = sources.iter().map(|_| None).collect();
        loop {
            let is_awaited =
                |(feed, source): (&Option<Feed>, &&Entry<Source>)| feed.is_none() && source.value.uri.is_link();
            match opened.recv_timeout(POLL) {
                Ok((index, feed)) => feeds[index] = Some(feed.map_err(|error| sources[index].blame(error))?),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) if !feeds.iter().zip(&sources).any(is_awaited) => {}
                Err(RecvTimeoutError::Timeout) if !options.control.is_stopped() => beat(),
                Err(RecvTimeoutError::Timeout) => {
                    drop(waiting);
                    // They leave their networks in order.
                    while opened.recv_timeout(4 * POLL).is_ok() {}
                    let message = "the run was stopped before its sources had any frame";
                    return Err(Error::new(message, "start what sends them").with_kind(ErrorKind::Closed));
                }
            }
        }
        feeds.into_iter().collect::<Option<_>>().ok_or_else(|| Error::panicked("a source"))
    }

    /// The feeds, and by name, the sinks that had to be opened first: frames that come back from another host are not
    /// announced until those that go there are.
    pub(super) fn open_sources(
        &self,
        options: &RunOptions,
        ends: &mut AppEnds,
        protected: &mut Protected,
        beat: &dyn Fn(),
    ) -> Result<(Vec<Feed>, EarlySinks), Error> {
        self.sources
            .iter()
            .try_for_each(|source| protected.add_source(&source.value.uri).map_err(|error| source.blame(error)))?;
        let mut feeds = Vec::new();
        let mut early = EarlySinks::new();
        while let Some(hop) = self.sources.get(feeds.len()).map(|source| source.hop) {
            feeds.extend(self.open_feeds(hop, options, ends, beat)?);
            if feeds.len() < self.sources.len() {
                let pictures: Vec<Description> = feeds.iter().map(|feed| feed.picture().clone()).collect();
                let graph = self.graph_for(&pictures, &self.stages, may_use_gpu(&options.plan))?;
                for sink in self.sinks.iter().filter(|sink| sink.hop == hop && sink.value.uri.is_link()) {
                    let own = io::open_sink(&sink.value.uri, &sink.name, &self.expected(sink, &graph, &feeds)?);
                    early.extend(own.map_err(|error| sink.blame(error))?.map(|own| (sink.name.clone(), own)));
                }
            }
        }
        Ok((feeds, early))
    }

    /// What `sink` will be given, as far as its graph and its first source say.
    pub(super) fn expected(&self, sink: &Entry<Sink>, graph: &Graph, feeds: &[Feed]) -> Result<Expected, Error> {
        let node = sink.nodes(graph)[0];
        let upstream = &sink.upstream(graph)[0];
        let spec = graph.spec(node).ok_or_else(|| Error::internal("a sink is not in its graph"))?;
        let feed = &feeds[upstream[0]];
        let source = &self.sources[upstream[0]];
        let remote = feed.picture().remote.clone();
        Ok(Expected {
            follows_stamps: feed.is_timed_by_stamps(),
            files: feed.files(),
            source: source.name.clone(),
            clock: source.value.clock(feed.picture()),
            is_live: upstream.iter().any(|&source| feeds[source].is_live),
            cannot_wait: upstream.iter().any(|&source| feeds[source].cannot_wait),
            skips: graph.period(node) > 1 || graph.is_gated(node) || remote.as_ref().is_some_and(|remote| remote.skips),
            remote,
            ..sink.expected(spec, slowed(feed.rate(), graph.period(node)))
        })
    }

    /// Cameras do not wait for each other. Files do, and are matched by time as they would be in a stage.
    fn gathering(&self, deadline: Duration, upstream: &[Vec<usize>], feeds: &[Feed]) -> Result<Gathering, Error> {
        if upstream.iter().flatten().any(|&source| feeds[source].is_live) {
            return Ok(Gathering::InOrder(deadline));
        }
        let pictures: Vec<Description> = feeds.iter().map(|feed| feed.picture().clone()).collect();
        let stamping: Vec<usize> = upstream.iter().map(|sources| sources[0]).collect();
        let by_time = |tolerance| Gathering::ByTime { tolerance, held: Vec::new() };
        Ok(self.tolerance(&stamping, &pictures)?.map_or(Gathering::InOrder(Duration::MAX), by_time))
    }

    /// The drain, and how many frames it will take if that is known.
    pub(super) fn open_drain(
        &self,
        sink: &Entry<Sink>,
        own: Option<Box<dyn endpoint::Sink>>,
        Stages { graph, may_use_gpu, .. }: &Stages,
        feeds: &[Feed],
        protected: &mut Protected,
    ) -> Result<(Drain, Option<u64>), Error> {
        let nodes = sink.nodes(graph);
        let upstream = sink.upstream(graph);
        // A slot ends with its shortest source, and a batch with its longest slot. One unknown count hides either.
        let counts =
            upstream.iter().map(|sources| sources.iter().map(|&source| feeds[source].expected()).min().flatten());
        let frames = counts.collect::<Option<Vec<u64>>>().and_then(|counts| counts.into_iter().max());
        let period = graph.period(nodes[0]);
        let frames = frames.filter(|_| !graph.is_gated(nodes[0])).map(|frames| frames.div_ceil(period));
        let is_live = upstream.iter().flatten().any(|&source| feeds[source].is_live);
        let spec = graph.spec(nodes[0]).ok_or_else(|| Error::internal("a sink is not in its graph"))?;
        let slots = sink.value.batch.as_ref().map(|_| nodes.len() as u64);
        let encoder_input = sink.value.encoder_input(spec, *may_use_gpu);
        let expected = Expected {
            encoder_input: encoder_input.clone(),
            frames: frames.map(|frames| frames.saturating_mul(slots.unwrap_or(1))),
            slots,
            ..self.expected(sink, graph, feeds)?
        };
        let Sink { uri, batch, rotation, .. } = &sink.value;
        let beside = || uri.npy_file().map(|path| path.with_extension("slots.jsonl"));
        let slots_path = batch.as_ref().and_then(|batch| batch.slots.clone().or_else(beside));
        let slots = batch.as_ref().map(|batch| {
            let cameras = upstream.iter().map(|sources| self.sources[sources[0]].name.clone()).collect();
            self.gathering(batch.deadline, &upstream, feeds).map(|gathering| Slots { gathering, cameras, blank: None })
        });
        let mut drain = Drain {
            name: sink.name.clone(),
            own,
            is_capture: protected.is_capture,
            ends_with_session: *uri == Uri::App && feeds.iter().all(|feed| !feed.may_change()),
            slots: slots.transpose()?,
            files: SinkFiles::create(uri, expected, slots_path.as_deref(), *rotation, protected)?,
            stall: self.stall.unwrap_or(STALLS[usize::from(!is_live)]),
            done: Arc::default(),
            members: None,
            pool: encoder_input.map(|allocator| SinkPool { sink: nodes[0], allocator, spare: io::EncoderInput::SPARE }),
        };
        drain.expect(spec).map(|()| (drain, frames))
    }

    pub(super) fn summaries(&self, graph: &Graph, done: &[Arc<AtomicU64>]) -> Vec<SinkSummary> {
        let summary = |(sink, done): (&Entry<Sink>, &Arc<AtomicU64>)| {
            let nodes = sink.nodes(graph);
            let picture = graph.spec(nodes[0]).map(ToString::to_string).unwrap_or_default();
            SinkSummary {
                name: sink.name.clone(),
                uri: sink.value.uri.to_string(),
                frames: done.load(Ordering::Relaxed),
                picture: if sink.value.batch.is_some() { format!("{} x {picture}", nodes.len()) } else { picture },
            }
        };
        self.sinks.iter().zip(done).map(summary).collect()
    }
}
