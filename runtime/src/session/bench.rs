//! Timing a plan's steps, apart from where frames come from and go.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Rig, SessionError};
use crate::plan::{Lane, Plan};
use crate::surface::{Element, Layout, Surface};
use crate::sync::PATIENCE;
use crate::{Command, CpuOptions, Engine, EngineKind, Fence};

/// Bounds the inputs of tiny frames, which then fit the cache after all.
const MOST_INPUTS: usize = 1024;
/// A GPU pauses between graphs, so each holds at least this many frames.
const LEAST_GPU_FRAMES: usize = 64;

/// Runs a plan's frames back to back, on random inputs that rotate through twice the last-level cache.
///
/// Plan with every source and sink [kept on its engine](crate::Graph::keep_on_engine) to leave the copies out.
pub struct Bench {
    /// One round, as batches.
    batches: Vec<(Lane, Vec<Command>)>,
    frames: usize,
    input_bytes: usize,
    rig: Rig,
}

/// A host surface of samples that are valid for the format, and otherwise random.
fn random_surface(layout: &Layout, random: &mut fastrand::Rng) -> Result<Surface, SessionError> {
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

impl Bench {
    /// Compiles, allocates and fills everything.
    pub fn new(plan: &Plan, cpu: &CpuOptions) -> Result<Self, SessionError> {
        let rig = Rig::new(plan, cpu, true, &Arc::default())?;
        let buffers: Vec<usize> = plan.sources().iter().map(|source| source.buffer).collect();
        let frame_bytes: usize = buffers.iter().map(|&buffer| plan.buffers()[buffer].layout.sample_bytes()).sum();
        let cache_bytes = rig.used_engines().map(Engine::cache_bytes).max().unwrap_or(0);
        let inputs = (2 * cache_bytes).div_ceil(frame_bytes).clamp(2, MOST_INPUTS);
        let uses_gpu = rig.used_engines().any(|engine| engine.kind() == EngineKind::Gpu);
        let frames = if uses_gpu { LEAST_GPU_FRAMES.next_multiple_of(inputs) } else { inputs };

        let mut random = fastrand::Rng::with_seed(0);
        let mut input = |&buffer: &usize| {
            let crate::plan::Buffer { layout, memory, .. } = &plan.buffers()[buffer];
            let surface = Surface::allocate(rig.allocator(*memory)?, layout.clone())?;
            rig.copy(&random_surface(layout, &mut random)?, &surface)?.wait(PATIENCE)?;
            Ok(surface)
        };
        let sets = (0..inputs).map(|_| buffers.iter().map(&mut input).collect());
        let sets: Vec<Vec<Surface>> = sets.collect::<Result<_, SessionError>>()?;

        let mut batches: Vec<(Lane, Vec<Command>)> = Vec::new();
        for frame in 0..frames {
            let surface = |buffer| match buffers.iter().position(|&source| source == buffer) {
                Some(source) => &sets[frame % inputs][source],
                None => rig.in_turn(buffer, frame),
            };
            for (index, step) in plan.steps().iter().enumerate() {
                let command = rig.command(index, surface)?;
                match batches.last_mut().filter(|(lane, _)| *lane == step.lane) {
                    Some((_, commands)) => commands.push(command),
                    None => batches.push((step.lane, vec![command])),
                }
            }
        }
        Ok(Self { batches, frames, input_bytes: inputs * frame_bytes, rig })
    }

    /// The engines that run its steps.
    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        self.rig.used_engines()
    }

    /// The frames in a round.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The bytes that the inputs rotate through.
    pub fn input_bytes(&self) -> usize {
        self.input_bytes
    }

    /// Runs one round to warm up and then `rounds` more, and returns the time per frame of each of those.
    ///
    /// A plan with a single lane is timed by its engine. Others are timed by the host, a round at a time.
    pub fn measure(&self, rounds: usize) -> Result<Vec<Duration>, SessionError> {
        let submit = || -> Result<Vec<Fence>, SessionError> {
            self.batches
                .iter()
                .map(|(lane, commands)| Ok(self.rig.stream(*lane).submit(commands.iter().cloned())?))
                .collect()
        };
        // A round of large frames on one slow core can outlast any fixed deadline.
        let timeout = PATIENCE * self.frames as u32;
        let (mut fences, mut times) = (Vec::new(), Vec::new());
        for _ in 0..=rounds {
            let start = Instant::now();
            fences.push(submit()?);
            // With one lane, the next round is queued before this one is waited for, so the engine never idles.
            let waited = if self.batches.len() == 1 { fences.len().saturating_sub(2) } else { fences.len() - 1 };
            fences[waited].iter().try_for_each(|fence| fence.wait(timeout))?;
            times.push(start.elapsed());
        }
        fences[rounds].iter().try_for_each(|fence| fence.wait(timeout))?;
        let time = |round: usize| fences[round][0].since(&fences[round - 1][0]).filter(|_| self.batches.len() == 1);
        Ok((1..=rounds).map(|round| time(round).unwrap_or(times[round]) / self.frames as u32).collect())
    }
}
