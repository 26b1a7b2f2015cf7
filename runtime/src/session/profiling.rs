//! What a profiled session can tell.

use std::time::Duration;

use super::{Session, SessionOptions};
use crate::profile::{Profile, Profiling, ceiling};
use crate::record::ProfilingContext;
use crate::schedule::SessionError;
use crate::sync::Deadline;
use crate::{CpuOptions, Plan};

fn peak_resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    kibibytes.parse::<u64>().ok().map(|kibibytes| kibibytes << 10)
}

impl Session {
    /// As [`start`](Self::start), and times every frame. Once warm, that allocates nothing either.
    pub fn start_profiled(plan: &Plan, cpu: &CpuOptions, profiling: Profiling) -> Result<Self, SessionError> {
        Self::start_with(plan, &SessionOptions { profiling: Some(profiling), ..cpu.into() })
    }

    /// The context of the stage with that name, if the session is profiled. Fused stages share their group's.
    ///
    /// On the GPU it can be some frames behind, until [`profile`](Self::profile) is called.
    pub fn context(&self, stage: &str) -> Option<ProfilingContext> {
        let steps = self.instance.plan.steps().iter().enumerate();
        let own = steps.filter(|(_, step)| step.stages().any(|name| name == stage));
        let (step, _) = own.min_by_key(|(_, step)| step.primes)?;
        Some(self.profiler.as_ref()?.0.contexts[step].clone())
    }

    /// Waits up to `timeout` for the frames that have started, and sums up the run so far.
    pub fn profile(&self, timeout: Duration) -> Result<Profile, SessionError> {
        let ((profiler, profiling), deadline) =
            (self.profiler.as_ref().ok_or(SessionError::NotProfiled)?, Deadline::after(timeout));
        let tracks = self.instance.plan.tracks();
        // The profile counts work that has failed or is still running.
        tracks.iter().for_each(|&track| _ = self.instance.stream(track).synchronize(deadline.left()));
        let mut profile = profiler.profile(*profiling, &self.counts());
        for (stream, track) in profile.streams.iter_mut().zip(tracks) {
            stream.engine = self.instance.stream(track).engine().describe();
        }
        for (step, kernel) in profile.steps.iter_mut().zip(&self.version().kernels) {
            let Some((kernel, _)) = kernel else { continue };
            step.occupancy = kernel.occupancy();
            step.bytes_moved += kernel.table_bytes() as u64;
        }
        profile.memory.peak_resident_bytes = peak_resident_bytes();
        Ok(profile)
    }

    /// Times a large copy on each stream's engine, and puts that in `profile`. Call it while no frames flow: it takes
    /// a fraction of a second, and up to 512 MiB for that long.
    pub fn measure_ceilings(&self, profile: &mut Profile) -> Result<(), SessionError> {
        let tracks = self.instance.plan.tracks();
        for (index, track) in tracks
            .iter()
            .enumerate()
            .filter(|(index, track)| tracks[..*index].iter().all(|known| known.lane != track.lane))
        {
            let streams = profile.streams.iter_mut().skip(index).filter(|stream| stream.lane == track.lane);
            let ceiling = ceiling(self.instance.stream(*track).engine(), track.lane)?;
            streams.for_each(|stream| stream.ceiling = ceiling);
        }
        Ok(())
    }
}
