//! Timing a plan's steps, apart from where frames come from and go.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::launch::in_turn;
use super::{Instance, command};
use crate::hal::{Bound, Shape};
use crate::plan::{Plan, Step, Track};
use crate::profile::{Lap, TimeEvaluator};
use crate::schedule::SessionError;
use crate::surface::{Element, Layout, Surface};
use crate::sync::PATIENCE;
use crate::{Command, CpuOptions, Engine, EngineKind, Kernel, Stream};

/// Bounds the inputs of tiny frames, which then fit the cache after all.
const MOST_INPUTS: usize = 1024;
/// A GPU pauses between graphs, so each holds at least this many frames.
const LEAST_GPU_FRAMES: usize = 64;

/// Runs a plan's frames back to back, on random inputs that rotate through twice the last-level cache.
///
/// Every step of a later frame runs on every frame, whatever its rate. Plan with every source and sink [kept on its engine](crate::Graph::keep_on_engine) to leave the copies out.
pub struct Bench {
    round: Round,
    /// For each turn, a surface for each source.
    inputs: Vec<Vec<Surface>>,
    frames: usize,
    input_bytes: usize,
    /// Times a plan of several lanes, by waiting for them all.
    clock: Stream,
    instance: Instance,
}

/// The batches of every frame, once.
#[derive(Default)]
pub(crate) struct Round(Vec<(Track, Vec<Command>)>);

/// A host surface of samples that are valid for the format, and otherwise random.
pub(super) fn random_surface(layout: &Layout, random: &mut fastrand::Rng) -> Result<Surface, SessionError> {
    let surface = Surface::new(layout.clone())?;
    let mask = match (layout.format().padded_mosaic(), layout.format().element()) {
        (Some(mosaic), _) => u32::from(mosaic.white() << mosaic.shift()) * 0x1_0001,
        // Fractions, and so no NaN.
        (_, Element::F16) => 0x3bff_3bff,
        (_, Element::F32) => 0x3f7f_ffff,
        _ => u32::MAX,
    };
    for (index, plane) in layout.planes().iter().enumerate() {
        let bytes = plane.row_bytes() * plane.rows();
        let words: Vec<u32> = std::iter::repeat_with(|| random.u32(..) & mask).take(bytes.div_ceil(4)).collect();
        surface.write(PATIENCE)?.copy_to_plane(index, &bytemuck::cast_slice(&words)[..bytes])?;
    }
    Ok(surface)
}

fn is_routine(step: &Step) -> bool {
    step.kernel.as_ref().is_some_and(|bound| bound.routine.is_some())
}

/// Makes a bench of each step of a plan alone.
///
/// A routine trusts the counts and places that earlier steps wrote, so it gets their results in place of noise.
pub(crate) struct StepBenches<'a> {
    plan: &'a Plan,
    /// Empty until a routine needs them.
    inputs: Vec<Vec<Surface>>,
}

impl<'a> StepBenches<'a> {
    pub(crate) fn new(plan: &'a Plan) -> Self {
        Self { plan, inputs: Vec::new() }
    }

    pub(crate) fn bench(&mut self, index: usize, cpu: &CpuOptions) -> Result<Bench, SessionError> {
        if self.inputs.is_empty() && is_routine(&self.plan.steps()[index]) {
            self.inputs = Bench::new(self.plan, cpu)?.routine_inputs()?;
        }
        Bench::with_frames(&self.plan.only(index), cpu, self.inputs.get(index).map_or(&[], Vec::as_slice))
    }
}

impl Bench {
    /// Compiles, allocates and fills everything.
    pub fn new(plan: &Plan, cpu: &CpuOptions) -> Result<Self, SessionError> {
        Self::with_frames(plan, cpu, &[])
    }

    /// As [`new`](Self::new), but each source's inputs are copies of its surface in `given`, if it has one.
    ///
    /// This is for stages whose time depends on what the picture shows.
    #[doc(hidden)]
    pub fn with_frames(plan: &Plan, cpu: &CpuOptions, given: &[Surface]) -> Result<Self, SessionError> {
        let instance = Instance::new(plan, &cpu.into(), None, &Arc::default())?;
        let buffers: Vec<usize> = plan.sources().iter().map(|source| source.buffer).collect();
        let frame_bytes: usize = buffers.iter().map(|&buffer| plan.buffers()[buffer].layout.sample_bytes()).sum();
        let cache_bytes = instance.used_engines().map(Engine::cache_bytes).max().unwrap_or(0);
        let inputs = (2 * cache_bytes).div_ceil(frame_bytes).clamp(2, MOST_INPUTS);
        let uses_device = instance.used_engines().any(|engine| engine.kind() == EngineKind::DEVICE);
        let frames = if uses_device { LEAST_GPU_FRAMES.next_multiple_of(inputs) } else { inputs };

        let mut random = fastrand::Rng::with_seed(0);
        let mut input = |(source, &buffer): (usize, &usize)| {
            let crate::plan::Buffer { layout, memory, .. } = &plan.buffers()[buffer];
            let surface = Surface::allocate(instance.allocator(*memory)?, layout.clone())?;
            let frame = given.get(source).cloned().map_or_else(|| random_surface(layout, &mut random), Ok)?;
            instance.copy(&frame, &surface)?.wait(PATIENCE)?;
            Ok(surface)
        };
        let sets = (0..inputs).map(|_| buffers.iter().enumerate().map(&mut input).collect());
        let sets: Vec<Vec<Surface>> = sets.collect::<Result<_, SessionError>>()?;

        let clock = instance.stream(super::instance::HOST).engine().stream()?;
        let mut bench =
            Self { round: Round::default(), inputs: sets, frames, input_bytes: inputs * frame_bytes, clock, instance };
        let version = bench.instance.version(plan, None)?;
        let kernels: Vec<_> = (0..plan.steps().len()).map(|step| version.kernel(step).cloned()).collect();
        bench.round = bench.round_of(&kernels)?;
        Ok(bench)
    }

    fn surface(&self, frame: usize, buffer: usize) -> &Surface {
        let Instance { plan, pools, .. } = &self.instance;
        match plan.sources().iter().position(|source| source.buffer == buffer) {
            Some(source) => &self.inputs[frame % self.inputs.len()][source],
            None => match plan.buffers()[buffer].swapped_for {
                Some(kept) => in_turn(&pools[kept], frame + plan.buffers()[kept].count - 1),
                None => in_turn(&pools[buffer], frame),
            },
        }
    }

    /// Runs one frame. For each step that is a routine, copies of what it read.
    fn routine_inputs(&self) -> Result<Vec<Vec<Surface>>, SessionError> {
        let plan = &self.instance.plan;
        let mut commands = self.round.0.iter().flat_map(|(_, commands)| commands);
        let copy = |&buffer: &usize| {
            let copy = Surface::new(plan.buffers()[buffer].layout.clone())?;
            self.instance.copy(self.surface(0, buffer), &copy)?.wait(PATIENCE)?;
            Ok(copy)
        };
        let mut inputs = Vec::new();
        for step in plan.steps() {
            inputs
                .push(step.inputs.iter().filter(|_| is_routine(step)).map(copy).collect::<Result<_, SessionError>>()?);
            if !step.primes {
                self.instance.stream(step.track()).submit(commands.next().cloned())?.wait(PATIENCE)?;
            }
        }
        Ok(inputs)
    }

    fn round_of(&self, kernels: &[Option<Kernel>]) -> Result<Round, SessionError> {
        let plan = &self.instance.plan;
        let mut batches: Vec<(Track, Vec<Command>)> = Vec::new();
        for frame in 0..self.frames {
            for (index, step) in plan.steps().iter().enumerate().filter(|(_, step)| !step.primes) {
                // A recall that is left copies this frame's picture, which is as much work.
                let command = command(plan, index, kernels[index].as_ref(), |buffer| self.surface(frame, buffer))?;
                match batches.last_mut().filter(|(lane, _)| *lane == step.track()) {
                    Some((_, commands)) => commands.push(command),
                    None => batches.push((step.track(), vec![command])),
                }
            }
        }
        Ok(Round(batches))
    }

    fn with_shape(&self, shape: Shape) -> Option<Bound> {
        self.instance.plan.steps()[0].kernel.clone().map(|bound| Bound { shape, ..bound })
    }

    /// For a plan of one kernel: a round with that kernel in another shape.
    pub(crate) fn reshaped(&self, shape: Shape) -> Result<Round, SessionError> {
        let kernel = self.with_shape(shape).map(|bound| self.instance.compile(&self.instance.plan.steps()[0], &bound));
        self.round_of(&[kernel.transpose()?])
    }

    /// For a plan of one kernel: the shapes that are worth timing after `shape`.
    pub(crate) fn other_shapes(&self, shape: Shape) -> Vec<Shape> {
        let backend = self.instance.stream(self.instance.plan.steps()[0].track()).engine().backend();
        self.with_shape(shape).map(|bound| backend.other_shapes(&bound)).unwrap_or_default()
    }

    /// The engines that run its steps.
    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        self.instance.used_engines()
    }

    /// The frames in a round.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The bytes that the inputs rotate through.
    #[doc(hidden)]
    pub fn input_bytes(&self) -> usize {
        self.input_bytes
    }

    /// Times rounds: each of the evaluator's calls is [`frames`](Self::frames) frames.
    ///
    /// A plan with a single lane is timed by its engine, and others by the host.
    pub fn measure(&self, evaluator: &TimeEvaluator) -> Result<Vec<Lap>, SessionError> {
        self.laps(&self.round, evaluator)
    }

    /// For a plan of one step: the host's seconds from submitting each of `count` frames to its end, after a `rest`.
    pub(crate) fn time_from_idle(&self, count: usize, rest: Duration) -> Result<Vec<f64>, SessionError> {
        let (track, commands) = &self.round.0[0];
        let time = |command: &Command| {
            std::thread::sleep(rest);
            let start = Instant::now();
            self.instance.stream(*track).submit([command.clone()])?.wait(PATIENCE)?;
            Ok(start.elapsed().as_secs_f64())
        };
        // A session has a few surfaces, and a GPU prepares a launch once for each set of them.
        let few = &commands[..commands.len().min(self.instance.plan.frames_in_flight)];
        few.iter().try_for_each(|command| time(command).map(drop))?;
        few.iter().cycle().take(count).map(time).collect()
    }

    /// For a plan of one step: leaves at most `frames` in a round.
    pub(crate) fn shorten(&mut self, frames: usize) {
        self.frames = self.frames.min(frames);
        self.round.0[0].1.truncate(frames);
    }

    /// The seconds for a frame in the evaluator's first lap.
    pub(crate) fn time(&self, round: &Round, evaluator: &TimeEvaluator) -> Result<f64, SessionError> {
        Ok(self.laps(round, evaluator)?[0].seconds_per_call() / self.frames as f64)
    }

    fn laps(&self, Round(batches): &Round, evaluator: &TimeEvaluator) -> Result<Vec<Lap>, SessionError> {
        let is_one_lane = batches.len() == 1;
        evaluator.evaluate(if is_one_lane { self.instance.stream(batches[0].0) } else { &self.clock }, || {
            let submit =
                |(lane, commands): &(Track, Vec<Command>)| self.instance.stream(*lane).submit(commands.iter().cloned());
            let fences = batches.iter().map(submit).collect::<Result<Vec<_>, _>>()?;
            if !is_one_lane {
                self.clock.submit(fences.iter().map(Command::wait))?;
            }
            Ok(())
        })
    }
}
