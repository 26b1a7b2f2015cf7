//! A called pipeline's session, for frames of one kind.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use planeflow::plan::{Lane, Step};
use planeflow::surface::{Layout, Surface};
use planeflow::{
    EngineKind, Fence, Frame, Graph, NodeId, Plan, Policy, Queue, Session, SessionError, SessionOptions, Stamp,
    Stamping, WaitError, cuda,
};

use super::value::{DEFAULT_STREAM, Returned};
use super::{Options, Recipe, Value};
use crate::file::{Entry, Source};
use crate::io::{self, Description, FRAME_DEADLINE, Uri};
use crate::run::{DepthCheck, lock};
use crate::{Error, List, Pipeline};

/// Calls that the host may be ahead of the GPU. Each holds on to its frames.
const MOST_AHEAD: usize = 64;

/// What a plan is made for: each source's picture, and whether that is on the GPU.
pub(super) type Signature = Vec<(Layout, bool)>;

pub(super) struct Planned {
    /// The frames on the GPU that earlier calls may still be reading, each with its call's last work.
    reading: VecDeque<(Vec<Surface>, Vec<Fence>)>,
    pub(super) session: Session,
    signature: Signature,
    graph: Graph,
    plan: Plan,
    /// For each `[[sink]]`: its nodes, and whether it is a batch.
    sinks: Vec<(Vec<NodeId>, bool)>,
    pub(super) depths: Vec<DepthCheck>,
    gives_to_gpu: bool,
    /// Whether all its work is on CUDA's default stream, and so in order with the caller's.
    is_on_default_stream: bool,
    returned: Arc<Mutex<Returned>>,
}

/// `pipeline`, with the program at both ends.
pub(super) fn detached(mut pipeline: Pipeline) -> Pipeline {
    for source in &mut pipeline.sources {
        source.value.uri = Uri::App;
        source.is_redirected = true;
    }
    for sink in &mut pipeline.sinks {
        sink.value.uri = Uri::App;
        sink.is_redirected = true;
    }
    pipeline
}

fn graph_of(pipeline: &Pipeline, signature: &Signature, gives_to_gpu: bool) -> Result<Graph, Error> {
    let describe = |((layout, _), source): (&(Layout, bool), &Entry<Source>)| {
        let mut picture = Description::new(layout.clone());
        picture.rate = picture.rate_at(source.value.declared.fps);
        picture
    };
    let pictures: Vec<Description> = signature.iter().zip(&pipeline.sources).map(describe).collect();
    let mut graph = pipeline.graph_for(&pictures, &pipeline.stages, false)?;
    for (source, &(_, is_on_gpu)) in graph.sources().collect::<Vec<_>>().into_iter().zip(signature) {
        graph.set_queue(source, Queue::new(Policy::Block));
        graph.set_stamping(source, Stamping::default());
        if is_on_gpu {
            graph.keep_on_engine(source);
        }
    }
    for sink in graph.sinks().collect::<Vec<_>>() {
        graph.set_queue(sink, Queue::new(Policy::Block));
        if list_of(&graph, sink).is_none() {
            graph.give_away(sink);
            if gives_to_gpu {
                graph.keep_on_engine(sink);
            }
        }
    }
    Ok(graph)
}

fn list_of(graph: &Graph, sink: NodeId) -> Option<&List> {
    graph.spec(sink)?.content_as()
}

/// The caller's frame is on small pages, whose addresses a kernel would wait for one by one. These loads overlap.
fn touch_pages(surface: &Surface) {
    const PAGE: usize = 4096;
    /// What a large core's TLB holds.
    const MOST_PAGES: usize = 2048;
    if let Some(bytes) = surface.read(Duration::ZERO).ok().filter(|bytes| bytes.len() <= MOST_PAGES * PAGE) {
        std::hint::black_box(bytes.iter().step_by(PAGE).fold(0, |all, byte| all | byte));
    }
}

impl Planned {
    pub(super) fn new(recipe: &Recipe, options: &Options, signature: Signature) -> Result<Self, Error> {
        let takes_from_gpu = signature.iter().any(|&(_, is_on_gpu)| is_on_gpu);
        let gives_to_gpu = options.wants_gpu.unwrap_or(takes_from_gpu);
        let mut options = options.clone();
        match options.engine {
            _ if !takes_from_gpu && !gives_to_gpu => {}
            None | Some(EngineKind::Gpu) => options.engine = Some(EngineKind::Gpu),
            Some(engine) => {
                let what = if takes_from_gpu { "the frame is" } else { "the results are to be" };
                let message = format!("{what} on the GPU, but the pipeline's engine is the {engine}");
                return Err(Error::new(message, "keep both on the host, or use the gpu engine"));
            }
        }
        let options = options.tuned();
        let pipeline = detached(recipe.pipeline()?);
        let graph = graph_of(&pipeline, &signature, gives_to_gpu)?;
        let mut plan = pipeline.plan(&graph, &options.plan)?;
        // The plan that was measured to be fastest had its frames on the host.
        if options.plan.engine.is_some_and(|engine| engine != plan.engine()) {
            let mut untuned = options.plan.clone();
            untuned.tuning = None;
            plan = pipeline.plan(&graph, &untuned)?;
        }
        plan.warnings().iter().for_each(|warning| log::warn!("{warning}"));
        let mut how = SessionOptions::from(&options.cpu);
        how.profiling = options.profiling;
        how.is_inline = true;
        let is_kernel_or_copy = |step: &Step| {
            matches!(step.lane, Lane::Upload | Lane::Download | Lane::Compute(EngineKind::Gpu))
                && step.runner().is_none()
        };
        how.joins_default_stream = (takes_from_gpu || gives_to_gpu) && plan.steps().iter().all(is_kernel_or_copy);
        Ok(Self {
            reading: VecDeque::new(),
            session: Session::start_with(&plan, &how)?,
            sinks: pipeline.sinks.iter().map(|sink| (sink.nodes(&graph), sink.value.batch.is_some())).collect(),
            depths: pipeline.sources.iter().map(DepthCheck::new).collect(),
            returned: Arc::default(),
            is_on_default_stream: how.joins_default_stream,
            signature,
            graph,
            plan,
            gives_to_gpu,
        })
    }

    pub(super) fn serves(&self, signature: &Signature) -> bool {
        self.signature.iter().zip(signature).all(|(own, other)| own.0.same_picture(&other.0) && own.1 == other.1)
    }

    pub(super) fn has_state(&self) -> bool {
        self.plan.steps().iter().any(|step| step.has_state() || step.stand_ins.iter().any(Option::is_some))
    }

    /// Takes back what earlier calls are done with. It returns what this call's work must follow: all that wrote its
    /// frames, and all that may read the results which it takes back.
    pub(super) fn prepare(&mut self) -> Result<Option<Fence>, Error> {
        // Each look at a fence is a call of the driver's, so the last call's, which has seldom passed, gets none.
        while let Some((_, fences)) = self.reading.front().filter(|_| self.reading.len() > 1) {
            let timeout = if self.reading.len() < MOST_AHEAD { Duration::ZERO } else { FRAME_DEADLINE };
            if fences.iter().any(|fence| matches!(fence.wait(timeout), Err(WaitError::TimedOut(_)))) {
                break;
            }
            self.reading.pop_front();
        }
        let returned = std::mem::take(&mut *lock(&self.returned));
        let ready = if returned.is_on_any_stream {
            Some(cuda::fence_after_all()?)
        } else if self.is_on_default_stream {
            None
        } else if self.gives_to_gpu || self.signature.iter().any(|&(_, is_on_gpu)| is_on_gpu) {
            // SAFETY: the default stream is always there.
            Some(unsafe { cuda::fence_after(DEFAULT_STREAM) }?)
        } else {
            None
        };
        drop(returned);
        self.session.make_room()?;
        Ok(ready)
    }

    fn value(&self, sink: NodeId, frame: Option<Frame>) -> Result<Value, Error> {
        let list = list_of(&self.graph, sink);
        let Some(frame) = frame else { return Ok(Value::absent(list)) };
        if self.gives_to_gpu && list.is_none() {
            return Value::on_gpu(&frame, &self.returned);
        }
        frame.fence().wait(FRAME_DEADLINE)?;
        io::check_list(&frame)?;
        Value::on_host(frame.surface().clone(), frame.spec())
    }

    /// Runs a frame. An error leaves the session out of step.
    pub(super) fn run(&mut self, surfaces: &[Surface], stamp: Stamp) -> Result<Vec<Option<Frame>>, SessionError> {
        for (source, surface) in self.plan.sources().iter().zip(surfaces) {
            if self.plan.engine() == EngineKind::Cpu {
                touch_pages(surface);
            }
            self.session.push(source.node, surface, stamp, FRAME_DEADLINE)?;
        }
        let sinks = self.sinks.iter().flat_map(|(nodes, _)| nodes);
        sinks.map(|&sink| self.session.pull_pushed(sink, FRAME_DEADLINE)).collect()
    }

    pub(super) fn values(
        &mut self,
        mut surfaces: Vec<Surface>,
        frames: Vec<Option<Frame>>,
    ) -> Result<Vec<Value>, Error> {
        surfaces.retain(|surface| surface.host_address().is_none());
        if !surfaces.is_empty() {
            self.reading.push_back((surfaces, frames.iter().flatten().map(|frame| frame.fence().clone()).collect()));
        }
        let mut frames = frames.into_iter();
        let value = |(nodes, is_batch): &(Vec<NodeId>, bool)| {
            let mut slots = nodes.iter().zip(&mut frames).map(|(&sink, frame)| self.value(sink, frame));
            if *is_batch {
                slots.collect::<Result<_, _>>().map(Value::Batch)
            } else {
                slots.next().unwrap_or(Ok(Value::Absent))
            }
        };
        self.sinks.iter().map(value).collect()
    }

    /// Gives the stages the parameters of `new`. False if they need another session.
    pub(super) fn revise(&mut self, old: &Pipeline, new: &Pipeline) -> Result<bool, Error> {
        if !old.has_wiring_of(new) || !old.has_ends_of(new) {
            return Ok(false);
        }
        let graph = match old.with_live_keys_of(new, &self.graph)? {
            Some(graph) => graph,
            None => graph_of(new, &self.signature, self.gives_to_gpu)?,
        };
        let plan = self.plan.revised(&graph)?;
        match self.session.update(&plan) {
            Err(SessionError::OtherPlan) => return Ok(false),
            outcome => outcome?,
        };
        self.graph = graph;
        self.plan = plan;
        Ok(true)
    }
}
