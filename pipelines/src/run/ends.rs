//! Opening a run's sources and sinks, and making the sinks whole.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use planeflow::{Graph, SinkPool};

use super::app::AppEnds;
use super::batch::Gathering;
use super::changes::Stages;
use super::drain::{Drain, Slots};
use super::feed::Feed;
use super::{RunOptions, SinkSummary};
use crate::file::{Entry, Sink};
use crate::io::{self, Description, Expected, Protected, SinkFiles, Uri};
use crate::{Error, Pipeline, endpoint};

/// How long a frame's stages may take before they are called stuck, with a live source and without.
const STALLS: [Duration; 2] = [Duration::from_secs(10), io::FRAME_DEADLINE];

/// The rate of every `period`th frame.
fn slowed([frames, seconds]: [u32; 2], period: u64) -> [u32; 2] {
    let seconds = u64::from(seconds).saturating_mul(period);
    let excess = seconds.div_ceil(i32::MAX as u64).max(1);
    [(u64::from(frames) / excess).max(1) as u32, (seconds / excess) as u32]
}

impl Pipeline {
    /// All at once, since a program that writes to two named pipes may open them in either order.
    pub(super) fn open_feeds(
        &self,
        options: &RunOptions,
        ends: &mut AppEnds,
        protected: &mut Protected,
    ) -> Result<Vec<Feed>, Error> {
        self.sources
            .iter()
            .try_for_each(|source| protected.add_source(&source.value.uri).map_err(|error| source.blame(error)))?;
        let (sender, opened) = std::sync::mpsc::channel();
        for (index, source) in self.sources.iter().enumerate() {
            let sender = sender.clone();
            let frames = options.frames;
            let pushed = (source.value.uri == Uri::App).then(|| ends.source(&source.name, source.value.as_declared()?));
            let pushed = pushed.transpose().map_err(|error| source.blame(error))?;
            let is_redirected = source.is_redirected;
            let mut source = source.value.clone();
            source.declared.camera.may_use_gpu = crate::file::may_use_gpu(&options.plan);
            source.declared.camera.is_read_on_host = options.record.is_some();
            let open = move || drop(sender.send((index, Feed::open(&source, frames, is_redirected, pushed))));
            std::thread::Builder::new().spawn(open).map_err(Error::no_thread)?;
        }
        drop(sender);
        let mut feeds: Vec<Option<Feed>> = self.sources.iter().map(|_| None).collect();
        for (index, feed) in opened {
            feeds[index] = Some(feed.map_err(|error| self.sources[index].blame(error))?);
        }
        feeds.into_iter().collect::<Option<_>>().ok_or_else(|| Error::panicked("a source"))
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
        let feed = &feeds[upstream[0][0]];
        let encoder_input = sink.value.encoder_input(spec, *may_use_gpu);
        let expected = Expected {
            encoder_input: encoder_input.clone(),
            follows_stamps: feed.is_timed_by_stamps(),
            frames: frames.map(|frames| frames.saturating_mul(slots.unwrap_or(1))),
            slots,
            files: feed.files(),
            ..sink.expected(spec, slowed(feed.rate(), period))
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
