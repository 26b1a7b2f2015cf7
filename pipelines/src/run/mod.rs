//! Running a pipeline from its sources to its sinks.

mod batch;
mod connection;
mod control;
mod crew;
mod depth;
mod drain;
mod ends;
mod feed;
mod health;
mod profiles;
mod record;
mod replay;
mod shared;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub(crate) use connection::BACK_OFF;
pub use control::{Control, SourceStatus, Status};
use crew::Crew;
use depth::DepthCheck;
use drain::Drain;
use feed::{Feed, Tape};
pub(crate) use health::Health;
use planeflow::plan::Place;
use planeflow::profile::Profiling;
use planeflow::{Counts, CpuOptions, DropCause, EngineKind, Graph, Plan, PlanOptions, Policy, Queue, Session};
use profiles::Profiles;
use record::Recorder;
use replay::Replay;
use shared::{Shared, lock};

use crate::io::{Described, Earlier, Protected, Rotation, Staged};
use crate::{Error, Pipeline};

/// How to run a pipeline.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// For the planner.
    pub plan: PlanOptions,
    /// For the CPU engine.
    pub cpu: CpuOptions,
    /// The most frames to read from each source, in place of its `frames`.
    pub frames: Option<u64>,
    /// Times every frame, for [`Control::profile`] and [`Control::status`].
    pub profiling: Option<Profiling>,
    /// Also times a plain copy on each engine afterwards, for the profile.
    pub measures_ceilings: bool,
    /// An MCAP file to keep the frames that the stages take in, with their stamps and every parameter change. As a
    /// source, it gives the same outputs again.
    pub record: Option<PathBuf>,
    /// When the recording starts a new file, and how many earlier ones it keeps.
    pub record_rotation: Rotation,
    /// Keep a clone, to stop, update or watch the run.
    pub control: Control,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Frames that the first sink has taken.
    pub done: u64,
    /// Frames that it will take, if that is known.
    pub total: Option<u64>,
}

/// What one sink took.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SinkSummary {
    /// The sink's name.
    pub name: String,
    /// Where its frames went.
    pub uri: String,
    /// How many there were, or how many batches.
    pub frames: u64,
    /// The format and size of the last.
    pub picture: String,
}

/// What a recording holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordingSummary {
    /// The file.
    pub path: PathBuf,
    /// Its frames, of all sources.
    pub frames: u64,
    /// The frames that the stages took and it lacks, because its disk was behind.
    pub skipped: u64,
}

/// What a run did.
#[derive(Clone)]
#[non_exhaustive]
pub struct Summary {
    /// The plan of the last frames.
    pub plan: Plan,
    /// What became of those, by the plan's sources and sinks.
    pub counts: Counts,
    /// The engines that ran it.
    pub engines: Vec<String>,
    /// In the file's order.
    pub sinks: Vec<SinkSummary>,
    /// If one was asked for.
    pub recording: Option<RecordingSummary>,
    /// From the first frame's read to the last one's write, without planning and compiling.
    pub elapsed: Duration,
}

fn flows(plan: &Plan) -> Vec<usize> {
    plan.sources().iter().map(|source| source.flow).collect()
}

/// A run, which takes a new session whenever a folder's pictures change.
struct Run<'a> {
    pipeline: &'a Pipeline,
    options: &'a RunOptions,
    crew: Crew,
    tape: Arc<Tape>,
    /// The file whose parameters the stages have, if they were changed.
    updated: Option<Pipeline>,
    pictures: Vec<Described>,
    graph: Graph,
    plan: Plan,
    /// For each sink, and the first one's expected total.
    done: Vec<Arc<AtomicU64>>,
    total: Option<u64>,
    is_live: bool,
    errors: Vec<Error>,
}

impl<'a> Run<'a> {
    fn open(pipeline: &'a Pipeline, options: &'a RunOptions) -> Result<Self, Error> {
        let mut protected = Protected::default();
        protected.is_capture = pipeline.is_capture();
        pipeline.read_files.iter().for_each(|path| protected.add_file(path));
        let mut feeds = pipeline.open_feeds(options, &mut protected)?;
        let pictures: Vec<Described> = feeds.iter().map(|feed| feed.picture().clone()).collect();
        let graph = pipeline.graph_to_run(&pictures, pipeline)?;
        let plan = pipeline.plan(&graph, &options.plan)?;
        plan.check_host_memory()?;
        feeds
            .iter_mut()
            .zip(graph.sources().filter_map(|source| graph.spec(source)))
            .for_each(|(feed, spec)| feed.prepare(spec));
        if plan.steps().iter().any(|step| step.stages().next().is_some()) {
            feeds
                .iter_mut()
                .zip(&pipeline.sources)
                .for_each(|(feed, source)| feed.depth = Some(DepthCheck::new(source)));
        }
        let open = |sink| pipeline.open_drain(sink, &graph, &feeds, &mut protected).map_err(|error| sink.blame(error));
        let (drains, totals): (Vec<_>, Vec<_>) = pipeline.sinks.iter().map(open).collect::<Result<_, _>>()?;
        let done = drains.iter().map(|drain| drain.done.clone()).collect();
        let is_live = feeds.iter().any(|feed| feed.is_live);
        // A live run may never end, and so never print which engine it was given.
        if let Some(reason) =
            plan.engine_reason().filter(|_| is_live && plan.engine() == EngineKind::Cpu && plan.goal().is_none())
        {
            log::warn!("running on the CPU, since {reason}");
        }
        let crew =
            Crew { feeds: feeds.into_iter().map(Some).collect(), drains: drains.into_iter().map(Some).collect() };
        let recorder = options
            .record
            .as_ref()
            .map(|path| Recorder::create(path, options.record_rotation, pipeline, is_live, &mut protected));
        let tape = Tape { recorder: recorder.transpose()?, replay: Replay::new(pipeline, &pictures, &flows(&plan)) };
        Ok(Self {
            pipeline,
            options,
            crew,
            tape: tape.into(),
            updated: None,
            pictures,
            graph,
            plan,
            done,
            total: totals[0],
            is_live,
            errors: Vec::new(),
        })
    }

    fn begin_recording(&self) -> Result<(), Error> {
        let Some(recorder) = &self.tape.recorder else { return Ok(()) };
        let sources = self.pipeline.sources.iter().zip(&self.pictures).zip(self.crew.feeds.iter().flatten());
        let specs = self.graph.sources().filter_map(|source| self.graph.spec(source));
        let pictures = sources.zip(specs).map(|(((source, picture), feed), spec)| Described {
            rate: feed.rate(),
            is_live: feed.cannot_wait,
            ..source.value.effective(picture, spec)
        });
        recorder.begin(pictures.collect(), &flows(&self.plan))
    }

    /// Returns when the session's threads are done.
    fn supervise(&mut self, shared: &Arc<Shared>, progress: &dyn Fn(Progress)) {
        let Self { pipeline, options, crew, tape, updated, pictures, graph, plan, done, total, .. } = self;
        let widths: Vec<usize> = pipeline.sinks.iter().map(|sink| sink.node_names().len()).collect();
        let mut health =
            Health::new(plan, crew.feeds.iter().flatten().map(|feed| feed.is_live && !feed.cannot_wait).collect());
        options.control.attach(shared);
        let mut update = |text: Arc<str>, is_recorded: bool| {
            if is_recorded && text == updated.as_ref().unwrap_or(pipeline).text {
                return;
            }
            match pipeline.update(&text, pictures, &options.plan, &shared.session, tape.recorder.as_ref()) {
                Ok(new) => {
                    if !is_recorded && !pipeline.has_ends_of(&new) {
                        log::warn!("the sources and sinks keep their keys until the run is started again");
                    }
                    *updated = Some(new);
                    log::warn!("the stages now have their {} parameters", if is_recorded { "recorded" } else { "new" });
                }
                Err(error) if is_recorded => log::error!("a recorded change of parameters is passed over: {error}"),
                Err(error) => log::error!("the stages keep their parameters: {error}"),
            }
        };
        let settle = || tape.recorder.iter().for_each(|recorder| recorder.settle(&shared.session));
        crew.run(shared, graph, &widths, tape, &mut || {
            if options.control.is_stopped() {
                shared.stop();
            } else if let Some(text) = options.control.take_update() {
                update(text.into(), false);
            } else {
                tape.replay.apply_due(shared, |text| update(text, true));
            }
            settle();
            health.check(&shared.session.counts(), false);
            progress(Progress { done: done[0].load(Ordering::Relaxed), total: *total });
        });
        settle();
        health.check(&shared.session.counts(), true);
        self.errors.append(&mut lock(&shared.errors));
    }

    /// Plans for a folder's next picture, if the session ended because that differs.
    fn replan(&mut self) -> Result<bool, Error> {
        let Some(changed) = self.crew.feeds.iter().flatten().find_map(Feed::changed_at) else { return Ok(false) };
        let at = |error: Error| error.about(format_args!("at {changed:?}"));
        if self.crew.feeds.len() > 1 {
            let help = "with several sources, each must keep its size and format; set `format`, or resize the files";
            return Err(at(Error::new("this picture differs from those before it", help)));
        }
        self.pictures = self.crew.feeds.iter().flatten().map(|feed| feed.picture().clone()).collect();
        self.graph =
            self.pipeline.graph_to_run(&self.pictures, self.updated.as_ref().unwrap_or(self.pipeline)).map_err(at)?;
        self.plan = self.pipeline.plan(&self.graph, &self.options.plan).map_err(at)?;
        for (drain, sink) in self.crew.drains.iter_mut().zip(&self.pipeline.sinks) {
            if let Some((drain, spec)) = drain.as_mut().zip(self.graph.spec(sink.nodes(&self.graph)[0])) {
                drain.files.accepts(spec).and_then(|()| drain.expect(spec)).map_err(at)?;
            }
        }
        Ok(true)
    }

    fn warn_of_unpaired(&self, counts: &Counts) {
        for (index, (feed, source)) in self.crew.feeds.iter().zip(&self.pipeline.sources).enumerate() {
            let left_over = counts.dropped_for(Place::Source(index), DropCause::PartnerEnded);
            let Some(feed) = feed.as_ref().filter(|feed| left_over > 0 || feed.has_unpaired) else { continue };
            let more = feed.unread().map(|unread| format!(": {} more", left_over + unread)).unwrap_or_default();
            let started = counts.sources[index].started;
            log::warn!("source {:?} has more than the {started} frame(s) that found a partner{more}", source.name);
        }
    }

    /// Makes the outputs whole and gives them their names, unless an error has spoilt them.
    fn finish(mut self) -> Result<Vec<SinkSummary>, Error> {
        let sinks = self.pipeline.summaries(&self.graph, &self.done);
        let is_capture = self.pipeline.is_capture();
        self.errors.sort_by_key(Error::is_truncation);
        let is_spoilt = !is_capture && self.errors.first().is_some_and(|error| !error.is_truncation());
        let error = match self.errors.into_iter().next() {
            Some(error) if is_spoilt || sinks.iter().all(|sink| sink.frames == 0) => {
                // What rotates has its name already, and must be whole.
                let drains = self.crew.drains.into_iter().flatten().filter(|drain| drain.files.is_capture());
                drains.for_each(|drain| drop(drain.finish()));
                return Err(error);
            }
            Some(error) if error.is_truncation() => Some(error.noting(", which were kept")),
            Some(error) => Some(error.noting(" (the frames so far were kept)")),
            None if self.options.control.is_stopped() => (!self.is_live).then(|| {
                Error::new("the run was stopped before its input ended", "the outputs hold the frames so far")
            }),
            None => sinks.iter().find(|sink| sink.frames == 0).map(|sink| {
                let help = "check that the input is not empty, and that paired sources have frames of the same times";
                Error::new(format!("no frame reached sink {:?}", sink.name), help)
            }),
        };
        // All are whole before any takes its name. A part of the results does not replace an earlier run's whole.
        let staged: Vec<Result<Staged, Error>> =
            self.crew.drains.into_iter().flatten().filter_map(Drain::finish).collect();
        let earlier = if error.is_some() { Earlier::Keep } else { Earlier::Replace };
        let staged = staged.into_iter().collect::<Result<Vec<_>, _>>();
        let published = staged.and_then(|staged| staged.into_iter().try_for_each(|output| output.publish(earlier)));
        error.map_or(published, Err).map(|()| sinks)
    }
}

impl Pipeline {
    /// Runs until the sources end or it is [stopped](Control::stop). `progress` is called on this thread, at least
    /// twenty times a second while frames may flow, so it also serves as a heartbeat.
    ///
    /// A [capture](Self::is_capture)'s outputs have their names from their first frames. Others take them if the run
    /// succeeds or is stopped, or if the one fault is an input that ends inside a frame. A thread that is stuck on a pipe when the run ends is left behind.
    pub fn run(&self, options: &RunOptions, progress: &dyn Fn(Progress)) -> Result<Summary, Error> {
        let mut run = Run::open(self, options)?;
        let mut profiles = Profiles::new(options.profiling, &self.budgets);
        let mut elapsed = Duration::ZERO;
        let mut warned = HashSet::new();
        loop {
            for warning in run.plan.warnings().iter().filter(|&warning| warned.insert(warning.clone())) {
                log::warn!("{warning}");
            }
            run.begin_recording()?;
            let shared = Arc::new(Shared::new(profiles.start(&run.plan, &options.cpu)?, &run.plan));
            let start = Instant::now();
            run.supervise(&shared, progress);
            elapsed += start.elapsed();
            profiles.add(&shared.session, &lock(&shared.sources));
            if !shared.is_stopping() && run.replan()? {
                continue;
            }
            let plan = run.plan.clone();
            let counts = shared.session.counts();
            let engines = shared.session.engines().map(|engine| engine.describe()).collect();
            run.warn_of_unpaired(&counts);
            let tape = run.tape.clone();
            let last = Progress { done: run.done[0].load(Ordering::Relaxed), total: run.total };
            let is_busy = shared.is_leaving() || !run.errors.is_empty();
            let sinks = run.finish();
            let recording =
                tape.recorder.as_ref().map(|recorder| recorder.finish(&options.control, &|| progress(last)));
            options
                .control
                .leave(profiles.finish(Some(&shared.session).filter(|_| options.measures_ceilings && !is_busy)));
            if is_busy {
                // Dropping a session waits for its work, which may be stuck. If no thread can be had, it waits here.
                drop(std::thread::Builder::new().spawn(move || drop(shared)));
            }
            return Ok(Summary { plan, counts, engines, sinks: sinks?, recording: recording.transpose()?, elapsed });
        }
    }

    /// The graph with the stages of `version`.
    fn graph_to_run(&self, pictures: &[Described], version: &Self) -> Result<Graph, Error> {
        let mut graph = self.graph_for(pictures, &version.stages)?;
        // A recording lacks the frames that its run dropped, so a queue that dropped more would change the outputs.
        if pictures.iter().all(|picture| picture.is_replay()) {
            let ends: Vec<_> = graph.sources().chain(graph.sinks()).collect();
            ends.into_iter().for_each(|end| graph.set_queue(end, Queue::new(Policy::Block)));
        }
        Ok(graph)
    }

    /// Returns the new version.
    fn update(
        &self,
        text: &str,
        pictures: &[Described],
        options: &PlanOptions,
        session: &Session,
        recorder: Option<&Recorder>,
    ) -> Result<Self, Error> {
        let new = self.revised(text)?;
        if !self.has_wiring_of(&new) {
            return Err(Error::new(
                "its tables are named or wired otherwise",
                "start again to change more than parameters",
            ));
        }
        let plan = self.plan(&self.graph_to_run(pictures, &new)?, options)?;
        let update = || session.update(&plan).map_err(Error::from);
        recorder.map_or_else(update, |recorder| recorder.around_update(&new.text, update)).map(|_| new)
    }
}
