//! Running a pipeline from its sources to its sinks.

mod app;
mod batch;
mod changes;
mod connection;
mod control;
mod depth;
mod drain;
mod ends;
mod feed;
mod health;
mod laps;
mod options;
mod profiles;
mod record;
mod replay;
mod results;
mod ros;
mod running;
mod shared;
mod threads;
pub mod watch;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use app::AppEnds;
pub(crate) use app::Together;
use changes::Stages;
pub(crate) use connection::BACK_OFF;
pub use control::{Answer, Control, SourceStatus, Status};
pub(crate) use depth::DepthCheck;
use drain::Drain;
use feed::{Feed, Journal};
pub(crate) use health::Health;
pub use options::{Progress, RecordingSummary, RunOptions, SinkSummary, Summary};
use planeflow::plan::Place;
use planeflow::{Counts, DropCause, EngineKind, Plan, Session, SessionOptions};
use profiles::Profiles;
use record::Recorder;
use replay::Replay;
use results::{Results, Watcher};
pub use ros::RosNode;
pub use running::Running;
use shared::Shared;
pub(crate) use shared::lock;
use threads::Threads;

use crate::file::{Entry, Sink};
use crate::io::{self, Description, Earlier, Protected, Staged, Uri};
use crate::{Error, ErrorKind, Pipeline};

fn flows(plan: &Plan) -> Vec<usize> {
    plan.sources().iter().map(|source| source.flow).collect()
}

/// A run, which takes a new session whenever a folder's pictures change.
struct Run<'a> {
    pipeline: &'a Pipeline,
    options: &'a RunOptions,
    threads: Threads,
    journal: Arc<Journal>,
    stages: Stages<'a>,
    /// The number of the next session's first frame.
    first_frame: u64,
    /// For each sink, and the first one's expected total.
    done: Vec<Arc<AtomicU64>>,
    total: Option<u64>,
    is_live: bool,
    errors: Vec<Error>,
    watcher: Watcher,
}

impl<'a> Run<'a> {
    fn open(
        pipeline: &'a Pipeline,
        options: &'a RunOptions,
        mut ends: AppEnds,
        beat: &dyn Fn(),
    ) -> Result<Self, Error> {
        let mut protected = Protected::default();
        protected.is_capture = pipeline.is_capture();
        pipeline.read_files.iter().for_each(|path| protected.add_file(path));
        if pipeline.sinks.iter().any(|sink| sink.value.uri.is_standard()) {
            io::keep_stdout_clean();
        }
        let (mut feeds, mut early) = pipeline.open_sources(options, &mut ends, &mut protected, beat)?;
        let pictures: Vec<Description> = feeds.iter().map(|feed| feed.picture().clone()).collect();
        let stages = Stages::new(pipeline, pictures, &options.plan)?;
        let Stages { pictures, graph, plan, .. } = &stages;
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
        for (_, source) in stages.meters() {
            feeds[source].meter().map_err(|error| pipeline.sources[source].blame(error))?;
        }
        let open = |sink: &Entry<Sink>| {
            let own = match sink.value.uri {
                Uri::App => ends.sink(&sink.name, &options.control).map(Some),
                _ if early.contains_key(&sink.name) => Ok(early.remove(&sink.name)),
                _ => io::open_sink(&sink.value.uri, &sink.name, &pipeline.expected(sink, graph, &feeds)?),
            };
            own.and_then(|own| pipeline.open_drain(sink, own, &stages, &feeds, &mut protected))
                .map_err(|error| sink.blame(error))
        };
        let (mut drains, totals): (Vec<_>, Vec<_>) = pipeline.sinks.iter().map(open).collect::<Result<_, _>>()?;
        ends.together.iter().for_each(|together| together.join(&mut drains, graph));
        let done = drains.iter().map(|drain| drain.done.clone()).collect();
        let links =
            feeds.iter().filter_map(Feed::link).chain(drains.iter().filter_map(|drain| drain.own.as_ref()?.link()));
        let watcher = Watcher::new(drains.iter().map(|drain| drain.files.progress()).collect(), links.collect());
        let is_live = feeds.iter().any(|feed| feed.is_live);
        // A live run may never end, and so never print which engine it was given.
        if let Some(reason) =
            plan.engine_reason().filter(|_| is_live && plan.engine() == EngineKind::Cpu && plan.goal().is_none())
        {
            log::warn!("running on the CPU, since {reason}");
        }
        let threads =
            Threads { feeds: feeds.into_iter().map(Some).collect(), drains: drains.into_iter().map(Some).collect() };
        let recorder = options.record.as_ref().map(|path| {
            Recorder::create(path, options, (pipeline.source_names(), &pipeline.text), is_live, &mut protected)
        });
        let replay = Replay::new(pipeline, pictures, &flows(plan), &options.control);
        let journal =
            Journal { recorder: recorder.transpose()?, replay, excerpt: options.is_watched.then(Arc::default) };
        Ok(Self {
            pipeline,
            options,
            threads,
            journal: journal.into(),
            stages,
            first_frame: 0,
            done,
            total: totals[0],
            is_live,
            errors: Vec::new(),
            watcher,
        })
    }

    /// What each source gives, as a recording would describe it.
    fn recorded_pictures(&self) -> Vec<Description> {
        let sources = self.pipeline.sources.iter().zip(&self.stages.pictures).zip(self.threads.feeds.iter().flatten());
        let specs = self.stages.graph.sources().filter_map(|source| self.stages.graph.spec(source));
        let pictures = sources.zip(specs).map(|(((source, picture), feed), spec)| Description {
            rate: feed.rate(),
            is_live: feed.cannot_wait,
            ..source.value.effective(picture, spec)
        });
        pictures.collect()
    }

    fn start(&self, profiles: &Profiles) -> Result<Session, Error> {
        let mut options = SessionOptions::from(&self.options.cpu);
        options.profiling = profiles.profiling();
        options.first_frame = self.first_frame;
        options.sink_pools = self.threads.drains.iter().flatten().filter_map(|drain| drain.pool.clone()).collect();
        options.observer = self.journal.observer();
        Ok(Session::start_with(&self.stages.plan, &options)?)
    }

    /// Returns when the session's threads are done.
    fn supervise(&mut self, shared: &Arc<Shared>, progress: &dyn Fn(Progress)) {
        let pictures = self.recorded_pictures();
        let Self { pipeline, options, threads, journal, stages, done, total, watcher, is_live, .. } = self;
        let show = |stages: &Stages| {
            let view = journal.excerpt.clone().map(|excerpt| watch::View::new(stages, &pictures, *is_live, excerpt));
            *lock(&shared.view) = view.map(Arc::new);
        };
        show(stages);
        let widths: Vec<usize> = pipeline.sinks.iter().map(|sink| sink.node_names().len()).collect();
        let feeds = || threads.feeds.iter().flatten();
        let mut health = Health::new(&stages.plan, feeds().map(|feed| feed.is_live && !feed.cannot_wait).collect());
        let cameras: Vec<_> = feeds().map(Feed::commands).collect();
        for (status, feed) in lock(&shared.sources).iter_mut().zip(feeds()) {
            status.is_up = feed.is_up();
        }
        options.control.attach(shared);
        let graph = stages.graph.clone();
        threads.run(shared, &graph, &widths, journal, options.control.alarm(), &mut || {
            if options.control.is_stopped() {
                shared.stop();
            }
            while let Some(order) = options.control.take_order() {
                stages.obey(order, &shared.session, journal, &cameras, &|stages| {
                    options.control.show_parameters(stages.current());
                    show(stages);
                });
            }
            for (meter, source) in stages.meters() {
                if let Some((metering, camera)) = meter.take().zip(cameras[source].as_ref()) {
                    // Nobody waits for the answer, and a camera that has ended needs none.
                    drop(camera.send((connection::Command::Expose(metering), crossbeam::channel::bounded(1).0)));
                }
            }
            health.check(&shared.session.counts(), false);
            *lock(&shared.results) = watcher.look(pipeline, &stages.graph);
            if let Some(replay) = &journal.replay {
                replay.apply_due(|text| {
                    stages.replay(text, &shared.session, journal);
                    options.control.show_parameters(stages.current());
                    show(stages);
                });
            }
            progress(Progress { done: done[0].load(Ordering::Relaxed), total: *total });
        });
        health.check(&shared.session.counts(), true);
        self.errors.append(&mut lock(&shared.errors));
    }

    /// Plans for a folder's next picture, if the session ended because that differs.
    fn replan(&mut self) -> Result<bool, Error> {
        let Some(changed) = self.threads.feeds.iter().flatten().find_map(Feed::changed_at) else { return Ok(false) };
        let at = |error: Error| error.about(format_args!("at {changed}"));
        if self.threads.feeds.len() > 1 {
            let help = "with several sources, each must keep its size and format; set `format`, or resize the files";
            return Err(at(Error::new("this picture differs from those before it", help)));
        }
        let pictures = self.threads.feeds.iter().flatten().map(|feed| feed.picture().clone()).collect();
        self.watcher.end_session(self.pipeline, &self.stages.graph);
        self.stages.replan(pictures, &self.options.plan).map_err(at)?;
        let graph = &self.stages.graph;
        for (drain, sink) in self.threads.drains.iter_mut().zip(&self.pipeline.sinks) {
            if let Some((drain, spec)) = drain.as_mut().zip(graph.spec(sink.nodes(graph)[0])) {
                drain.expect(spec).map_err(at)?;
            }
        }
        Ok(true)
    }

    fn warn_of_unpaired(&self, counts: &Counts) {
        for (index, (feed, source)) in self.threads.feeds.iter().zip(&self.pipeline.sources).enumerate() {
            let left_over = counts.dropped_for(Place::Source(index), DropCause::PartnerEnded);
            let Some(feed) = feed.as_ref().filter(|feed| left_over > 0 || feed.has_unpaired) else { continue };
            let more = feed.unread().map(|unread| format!(": {} more", left_over + unread)).unwrap_or_default();
            let started = counts.sources[index].started;
            log::warn!("source {:?} has more than the {started} frame(s) that found a partner{more}", source.name);
        }
    }

    /// Makes the outputs whole and gives them their names, unless an error has spoilt them.
    fn finish(&mut self, counts: &Counts) -> Result<Vec<SinkSummary>, Error> {
        let sinks = self.pipeline.summaries(&self.stages.graph, &self.done);
        let is_capture = self.pipeline.is_capture();
        let has_skipped = |sink: &Entry<Sink>| {
            let nodes = sink.nodes(&self.stages.graph);
            let mut ports = self.stages.plan.sinks().iter().zip(&counts.skipped);
            sink.value.is_of_worker() || ports.any(|(port, &skipped)| nodes.contains(&port.node) && skipped > 0)
        };
        let has_skipped: Vec<bool> = self.pipeline.sinks.iter().map(has_skipped).collect();
        let is_endless = self.pipeline.sources.iter().any(|source| source.value.uri == Uri::App || source.value.loops);
        self.errors.sort_by_key(Error::is_truncation);
        let is_spoilt = !is_capture && self.errors.first().is_some_and(|error| !error.is_truncation());
        let error = match self.errors.drain(..).next() {
            Some(error) if is_spoilt || sinks.iter().all(|sink| sink.frames == 0) => {
                // What rotates has its name already, and must be whole.
                let drains = self.threads.drains.drain(..).flatten().filter(|drain| drain.is_capture());
                drains.for_each(|drain| drop(drain.finish(false)));
                return Err(error);
            }
            Some(error) if error.is_truncation() => Some(error.noting(", which were kept")),
            Some(error) => Some(error.noting(" (the frames so far were kept)")),
            None if self.options.control.is_stopped() => (!self.is_live && !is_endless).then(|| {
                Error::new("the run was stopped before its input ended", "the outputs hold the frames so far")
                    .with_kind(ErrorKind::Closed)
            }),
            None => sinks.iter().zip(&has_skipped).find(|(sink, has_skipped)| sink.frames == 0 && !**has_skipped).map(
                |(sink, _)| {
                    let help =
                        "check that the input is not empty, and that paired sources have frames of the same times";
                    Error::new(format!("no frame reached sink {:?}", sink.name), help)
                },
            ),
        };
        // All are whole before any takes its name. A part of the results does not replace an earlier run's whole.
        let finish = |((drain, sink), has_skipped): ((Option<Drain>, &Entry<Sink>), bool)| {
            drain?.finish(has_skipped && sink.value.uri.can_be_empty())
        };
        let drains = self.threads.drains.drain(..).zip(&self.pipeline.sinks).zip(has_skipped);
        let staged: Vec<Result<Staged, Error>> = drains.filter_map(finish).collect();
        let earlier = if error.is_some() { Earlier::Keep } else { Earlier::Replace };
        let staged = staged.into_iter().collect::<Result<Vec<_>, _>>();
        // One that fails keeps no other from its name.
        let publish =
            |staged: Vec<Staged>| staged.into_iter().map(|output| output.publish(earlier)).fold(Ok(()), Result::and);
        let published = staged.and_then(publish);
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
        self.run_with(options, AppEnds::default(), progress)
    }

    fn run_with(&self, options: &RunOptions, ends: AppEnds, progress: &dyn Fn(Progress)) -> Result<Summary, Error> {
        let _orders = options.control.take_orders();
        options.control.show_parameters(self);
        let _node = ros::Attending::start(self, &options.control)?;
        let mut run = Run::open(self, options, ends, &|| progress(Progress { done: 0, total: None }))?;
        let mut profiles = Profiles::new(options.profiling, &self.budgets);
        let mut elapsed = Duration::ZERO;
        let mut warned = HashSet::new();
        loop {
            for warning in run.stages.plan.warnings().iter().filter(|&warning| warned.insert(warning.clone())) {
                log::warn!("{warning}");
            }
            if let Some(recorder) = &run.journal.recorder {
                recorder.begin(run.recorded_pictures(), &flows(&run.stages.plan))?;
            }
            let shared = Arc::new(Shared::new(run.start(&profiles)?, &run.stages.plan));
            let start = Instant::now();
            run.supervise(&shared, progress);
            elapsed += start.elapsed();
            profiles.add(&shared.session, &lock(&shared.sources));
            if !shared.is_stopping() && run.replan()? {
                run.first_frame += shared.session.counts().sources[0].started;
                continue;
            }
            let plan = run.stages.plan.clone();
            let counts = shared.session.counts();
            let engines = shared.session.engines().map(|engine| engine.describe()).collect();
            run.warn_of_unpaired(&counts);
            let journal = run.journal.clone();
            let last = Progress { done: run.done[0].load(Ordering::Relaxed), total: run.total };
            let is_busy = shared.is_leaving() || !run.errors.is_empty();
            let sinks = run.finish(&counts);
            // A link has its last counts once it is closed.
            run.threads.feeds.clear();
            let Results { totals, deliveries, links } = run.watcher.look(self, &run.stages.graph);
            drop(run);
            let recording =
                journal.recorder.as_ref().map(|recorder| recorder.finish(&options.control, &|| progress(last)));
            let mut profile = profiles.finish(Some(&shared.session).filter(|_| options.measures_ceilings && !is_busy));
            if let Some(profile) = &mut profile {
                profile.host.clone_from(&self.host);
                profile.links.clone_from(&links);
            }
            options.control.leave(profile, &totals);
            if is_busy {
                // Dropping a session waits for its work, which may be stuck. If no thread can be had, it waits here.
                drop(std::thread::Builder::new().spawn(move || drop(shared)));
            }
            return Ok(Summary {
                plan,
                counts,
                engines,
                sinks: sinks?,
                totals,
                deliveries,
                links,
                recording: recording.transpose()?,
                elapsed,
            });
        }
    }
}
