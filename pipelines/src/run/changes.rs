//! Carrying out the changes that a run is asked for.

use std::sync::Arc;

use planeflow::{Graph, Plan, Policy, Queue, Session};

use super::connection::{Command, Commands};
use super::control::{Order, Reply};
use super::feed::Journal;
use crate::error::suggest;
use crate::io::Description;
use crate::ops::Meter;
use crate::{Error, ErrorKind, Pipeline};

/// What a run's stages are now.
pub(super) struct Stages<'a> {
    pipeline: &'a Pipeline,
    /// The file whose parameters they have, if those were changed.
    updated: Option<Pipeline>,
    pub(super) pictures: Vec<Description>,
    pub(super) graph: Graph,
    pub(super) plan: Plan,
    pub(super) may_use_gpu: bool,
}

/// The graph of `pipeline` with the stages of `version`.
fn graph_to_run(
    pipeline: &Pipeline,
    pictures: &[Description],
    version: &Pipeline,
    may_use_gpu: bool,
) -> Result<Graph, Error> {
    let mut graph = pipeline.graph_for(pictures, &version.stages, may_use_gpu)?;
    // A recording lacks the frames that its run dropped, so a queue that dropped more would change the outputs.
    if pictures.iter().all(|picture| picture.is_replay()) {
        let ends: Vec<_> = graph.sources().chain(graph.sinks()).collect();
        ends.into_iter().for_each(|end| graph.set_queue(end, Queue::new(Policy::Block)));
    }
    Ok(graph)
}

impl<'a> Stages<'a> {
    pub(super) fn new(
        pipeline: &'a Pipeline,
        pictures: Vec<Description>,
        options: &planeflow::PlanOptions,
    ) -> Result<Self, Error> {
        let may_use_gpu = crate::file::may_use_gpu(options);
        let graph = graph_to_run(pipeline, &pictures, pipeline, may_use_gpu)?;
        Ok(Self { pipeline, updated: None, pictures, plan: pipeline.plan(&graph, options)?, graph, may_use_gpu })
    }

    pub(super) fn current(&self) -> &Pipeline {
        self.updated.as_ref().unwrap_or(self.pipeline)
    }

    /// Plans anew, for sources that give other pictures.
    pub(super) fn replan(&mut self, pictures: Vec<Description>, options: &planeflow::PlanOptions) -> Result<(), Error> {
        self.graph = graph_to_run(self.pipeline, &pictures, self.current(), self.may_use_gpu)?;
        self.plan = self.pipeline.plan(&self.graph, options)?;
        self.pictures = pictures;
        Ok(())
    }

    /// Gives the session the parameters of `new`, and returns their generation.
    fn adopt(&mut self, new: Pipeline, session: &Session, journal: &Journal) -> Result<u64, Error> {
        if !self.pipeline.has_wiring_of(&new) {
            let help = "start again to change more than parameters";
            return Err(Error::new("its tables are named or wired otherwise", help));
        }
        let graph = match self.current().with_live_keys_of(&new, &self.graph)? {
            Some(graph) => graph,
            None => graph_to_run(self.pipeline, &self.pictures, &new, self.may_use_gpu)?,
        };
        let plan = self.plan.revised(&graph)?;
        for recorder in journal.recorder.iter().chain(journal.excerpt().as_deref()) {
            recorder.expect_change(&new.text);
        }
        session.update(&plan)?;
        self.graph = graph;
        self.plan = plan;
        self.updated = Some(new);
        Ok(session.generation())
    }

    pub(super) fn replay(&mut self, text: Arc<str>, session: &Session, journal: &Journal) {
        if text == self.current().text {
            return;
        }
        match self.pipeline.revised(&text).and_then(|new| self.adopt(new, session, journal)) {
            Ok(_) => log::warn!("the stages now have their recorded parameters"),
            Err(error) => log::error!("a recorded change of parameters is passed over: {error}"),
        }
    }

    fn update(&mut self, text: &str, session: &Session, journal: &Journal) -> Result<u64, Error> {
        let outcome = self.pipeline.revised(text).and_then(|new| self.adopt(new, session, journal));
        match &outcome {
            Ok(_) if self.pipeline.has_ends_of(self.current()) => {}
            Ok(_) => log::warn!("the sources and sinks keep their keys until the run is started again"),
            Err(error) => log::error!("the stages keep their parameters: {error}"),
        }
        outcome.inspect(|_| log::warn!("the stages now have their new parameters"))
    }

    fn set(&mut self, settings: &[String], session: &Session, journal: &Journal) -> Result<u64, Error> {
        let new = self.current().with_settings(settings)?;
        if !self.current().has_ends_of(&new) {
            let key = settings[0].split('=').next().unwrap_or_default();
            return Err(Error::new(format!("{key:?} is a sink's key"), "start again to change it"));
        }
        self.adopt(new, session, journal)
    }

    /// Each `exposure` stage that drives a sensor, with the number of its source.
    pub(super) fn meters(&self) -> impl Iterator<Item = (&Meter, usize)> {
        self.pipeline.stages.iter().filter_map(|stage| {
            let (meter, pass) = Meter::of(&self.graph, &stage.name)?;
            let first = *self.graph.sources_of(pass).first()?;
            Some((meter, self.graph.sources().position(|source| source == first)?))
        })
    }

    /// `cameras` has the way to each source's thread, if it has a camera.
    pub(super) fn obey(
        &mut self,
        (order, reply): (Order, Reply),
        session: &Session,
        journal: &Journal,
        cameras: &[Option<Commands>],
        show: &dyn Fn(&Self),
    ) {
        let sources = &self.pipeline.sources;
        let find = |name: &str| sources.iter().position(|source| source.name == name);
        let pass_on = |name: &str, command: Command| {
            let help = || suggest(name, sources.iter().map(|source| &*source.name));
            let index = find(name).ok_or_else(|| Error::new(format!("no source is named {name:?}"), help()))?;
            let no_camera = || Error::new(format!("source {name:?} is no camera"), "start again to change it");
            let ended =
                |_| Error::new(format!("source {name:?} has ended"), "start again").with_kind(ErrorKind::Closed);
            cameras[index].as_ref().ok_or_else(no_camera)?.send((command, reply.clone())).map_err(ended)
        };
        let outcome = match order {
            Order::Update(text) => self.update(&text, session, journal).map(Some),
            Order::SetTogether(settings) => self.set(&settings, session, journal).map(Some),
            Order::Camera(name, uri) => pass_on(&name, Command::Replace(uri)).map(|()| None),
            Order::Set(key, value) => match key.rsplit_once('.').filter(|(name, _)| find(name).is_some()) {
                Some((name, control)) => {
                    let refusal =
                        |_| Error::new(format!("control {control:?} cannot be {value:?}"), "give a whole number");
                    let value = value.parse().map_err(refusal);
                    value.and_then(|value| pass_on(name, Command::Control(control.into(), value))).map(|()| None)
                }
                None => self.set(&[format!("{key}={value}")], session, journal).map(Some),
            },
        };
        show(self);
        // The source's thread answers what it is given.
        if let Some(outcome) = outcome.transpose() {
            drop(reply.send(outcome));
        }
    }
}
