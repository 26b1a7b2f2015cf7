//! The scheduler and the launcher under one lock, as a session has them, while an engine passes fences.

use std::sync::Arc;
use std::time::Duration;

use loom::sync::mpsc::{Sender, channel};
use loom::thread::spawn;

use crate::memory::HostAllocator;
use crate::primitive::{Lowering, Operation, Picture, StageError};
use crate::schedule::SessionError;
use crate::session::{Batch, Context, Frames, Launcher, Streams, Version};
use crate::surface::{Format, Layout, Pool, Surface};
use crate::sync::{Deadline, Mutex, Signal, lock};
use crate::{EngineKind, Fence, FrameSpec, Graph, Plan, PlanOptions, Size, StageOptions, Stamp};

struct Copy;

impl Operation for Copy {
    fn name(&self) -> &'static str {
        "copy"
    }

    fn lower(&self, inputs: &[Picture], _: &mut Lowering) -> Result<Picture, StageError> {
        Ok(inputs[0].clone())
    }
}

/// A source that gates a stage, which runs on every second frame.
fn plan() -> Plan {
    let size = Size::new(1, 1);
    let mut graph = Graph::new();
    let layout = Layout::packed(Format::Gray8, size).unwrap();
    let source = graph.source("source", FrameSpec::new(Format::Gray8, size), layout).unwrap();
    let options = StageOptions { every: Some(2), when: Some(source), ..StageOptions::default() };
    let stage = graph.stage_with("stage", &Copy, &[source], options).unwrap();
    graph.sink("sink", stage).unwrap();
    Plan::new(&graph, &PlanOptions { engine: Some(EngineKind::Cpu), ..PlanOptions::default() }).unwrap()
}

/// Gives the gate's fences to another thread to pass.
struct Engine {
    gates: Sender<Fence>,
    verdicts: std::array::IntoIter<bool, 2>,
    /// Of each batch behind the gate.
    generations: Vec<u64>,
}

impl Streams for Engine {
    fn submit<'a>(&mut self, batch: Batch, _: impl Fn(usize, usize) -> &'a Surface) -> Result<Fence, SessionError> {
        let fence = Fence::new(1, None);
        if batch.steps.start == 0 {
            self.gates.send(fence.clone()).unwrap();
        } else {
            self.generations.push(batch.version.generation);
            fence.issue(None);
        }
        Ok(fence)
    }

    fn is_open(&mut self, _: usize, _: &Surface) -> bool {
        self.verdicts.next().unwrap()
    }
}

struct Session {
    plan: Plan,
    pools: Vec<Pool>,
    state: Mutex<(Frames, Launcher, Engine)>,
    changed: Signal,
}

impl Session {
    fn advance<T>(&self, then: impl FnOnce(&mut Frames, &mut Launcher) -> T) -> T {
        let (scheduler, launcher, streams) = &mut *lock(&self.state);
        let outcome = then(scheduler, launcher);
        launcher.advance(&mut Context { plan: &self.plan, pools: &self.pools, scheduler, streams }).unwrap();
        outcome
    }
}

/// Three frames come, and the camera goes. The parameters change at any moment.
#[test]
fn each_frame_ends_once_with_the_parameters_that_it_started_with() {
    let plan = plan();
    for verdicts in [[true, true], [false, true], [true, false]] {
        let plan = plan.clone();
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound.get_or_insert(2);
        builder.max_branches = 20_000;
        builder.check(move || {
            let pool = |buffer: &crate::plan::Buffer| Pool::new(Arc::new(HostAllocator::default()), &buffer.layout, 3);
            let pools: Vec<Pool> = plan.buffers().iter().map(pool).collect::<Result<_, _>>().unwrap();
            let scheduler = Frames::new(&plan, 0, None);
            let launcher = Launcher::new(&plan, &pools, &scheduler, Version::of(&plan), None);
            let (gates, to_pass) = channel();
            let engine = Engine { gates, verdicts: verdicts.into_iter(), generations: Vec::new() };
            let state = Mutex::new((scheduler, launcher, engine));
            let session = Arc::new(Session { plan: plan.clone(), pools, state, changed: Signal::default() });
            let theirs = session.clone();
            let other = spawn(move || {
                let mut started = 0;
                for frame in 0..3 {
                    to_pass.recv().unwrap().issue(None);
                    if frame == 0 {
                        started = theirs.advance(|scheduler, launcher| {
                            launcher.update(scheduler, Version::of(&theirs.plan));
                            scheduler.counts.sources[0].started
                        });
                    }
                    theirs.changed.notify();
                }
                started
            });
            for sequence in 0..3 {
                let frame =
                    (session.pools[plan.sources()[0].buffer].take().unwrap(), Stamp::new(sequence, Duration::ZERO));
                session.advance(|scheduler, launcher| launcher.arrive(scheduler, 0, frame, Default::default(), None));
            }
            session.advance(|scheduler, _| scheduler.close(0));
            let pull = || {
                session.advance(|_, _| ());
                session.advance(|scheduler, _| scheduler.depart(0))
            };
            let frames = std::iter::from_fn(|| session.changed.wait_for(Deadline::never(), pull).unwrap());
            let frames: Vec<_> = frames.map(|frame| (frame.stamp().sequence, frame.generation())).collect();
            let before_change = other.join().unwrap();
            let open = [0, 2].into_iter().zip(verdicts).filter(|&(_, is_open)| is_open);
            let expected: Vec<_> = open.map(|(sequence, _)| (sequence, u64::from(sequence >= before_change))).collect();
            let (scheduler, _, engine) = &*lock(&session.state);
            assert_eq!(frames, expected);
            assert!(engine.generations.iter().eq(expected.iter().map(|(_, generation)| generation)));
            assert_eq!(scheduler.counts.pulled[0] + scheduler.counts.skipped[0], 3);
        });
    }
}
