//! What stands in for a session and its engines.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::audit::Audit;
use super::cost::StepModel;
use super::resources::Resources;
use super::streams::{Driver, Stream, Submission};
use super::surfaces::Surfaces;
use super::{Pixels, Setup, SimError};
use crate::memory::Allocator;
use crate::plan::{Buffer, Plan};
use crate::profile::Profiler;
use crate::session::{Context, Frames, Launcher, Version};

/// What streams, cameras and consumers all act on.
pub(super) struct Board<'a> {
    pub(super) plan: &'a Plan,
    pub(super) now: u64,
    clock: Arc<AtomicU64>,
    pub(super) random: fastrand::Rng,
    pub(super) resources: Resources,
    pub(super) steps: Vec<StepModel>,
    driver: Driver,
    pub(super) surfaces: Surfaces,
    /// For each buffer, how likely a gate's verdict there is to be open, unless there are pixels to say.
    chances: Option<Vec<f64>>,
    pub(super) pixels: Option<&'a mut dyn Pixels>,
    pub(super) audit: Audit<'a>,
    pub(super) profiler: Arc<Profiler>,
    /// Something has happened that may let a frame start.
    pub(super) has_changed: bool,
    /// The time is up, and the frames that have started are draining.
    pub(super) is_stopping: bool,
}

impl Board<'_> {
    pub(super) fn pass_to(&mut self, time: u64) {
        self.resources.pass(time - self.now);
        self.now = time;
        self.clock.store(time, Ordering::Relaxed);
    }
}

pub(super) struct Host<'a> {
    /// Dropped before the surfaces, which wait for its fences.
    pub(super) streams: Vec<Stream>,
    pub(super) scheduler: Frames,
    pub(super) launcher: Launcher,
    pub(super) board: Board<'a>,
}

impl<'a> Host<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        setup: &Setup,
        allocator: &Arc<dyn Allocator>,
        pixels: Option<&'a mut dyn Pixels>,
    ) -> Result<Self, SimError> {
        let steps =
            (0..plan.steps().len()).map(|index| StepModel::new(plan, index, setup)).collect::<Result<_, _>>()?;
        let capture = plan.sources().iter().map(|source| {
            plan.buffers()[source.buffer].layout.sample_bytes() as f64 * setup.camera(&source.name).fps / 1e9
        });
        let (mut resources, clock) = (Resources::new(setup, capture.sum()), Arc::<AtomicU64>::default());
        let audit = Audit::new(plan);
        let scheduler = Frames::new(plan, 0, Some(audit.observer())).without_skips();
        let profiler = Arc::new(Profiler::new(plan).on_clock(clock.clone()));
        let surfaces = Surfaces::new(plan, setup, allocator, pixels.is_some())?;
        let chance = |buffer: &Buffer| setup.gates.get(buffer.name.strip_suffix("/gate")?).copied();
        let chances =
            pixels.is_none().then(|| plan.buffers().iter().map(|buffer| chance(buffer).unwrap_or(1.0)).collect());
        Ok(Self {
            streams: plan.tracks().into_iter().map(|track| Stream::new(track, setup, &mut resources)).collect(),
            launcher: Launcher::new(plan, &surfaces.pools, &scheduler, Version::of(plan), Some(profiler.clone())),
            scheduler,
            board: Board {
                plan,
                now: 0,
                clock,
                random: fastrand::Rng::with_seed(setup.seed),
                resources,
                steps,
                driver: Driver::default(),
                surfaces,
                chances,
                pixels,
                audit,
                profiler,
                has_changed: true,
                is_stopping: false,
            },
        })
    }

    /// As in a session, frames start only when a thread that pushes or pulls looks. True if one did.
    pub(super) fn start_ready_frames(&mut self) -> Result<bool, SimError> {
        let Board {
            plan,
            surfaces: Surfaces { pools, .. },
            audit,
            now,
            has_changed,
            steps,
            driver,
            chances,
            random,
            ..
        } = &mut self.board;
        if !std::mem::take(has_changed) {
            return Ok(false);
        }
        let mut submission = Submission {
            plan,
            pools,
            audit,
            streams: &mut self.streams,
            models: steps,
            driver,
            chances: chances.as_deref(),
            random,
            now: *now,
        };
        Ok(self.launcher.advance(&mut Context {
            plan,
            pools,
            scheduler: &mut self.scheduler,
            streams: &mut submission,
        })?)
    }
}
