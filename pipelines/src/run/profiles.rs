//! One profile for a run, which may take several sessions.

use planeflow::Session;
use planeflow::profile::{Budget, Profile, Profiling, Verdict};

use super::SourceStatus;

/// All frames have ended by then, unless they are stuck.
const LAST_FRAMES: std::time::Duration = std::time::Duration::from_millis(50);

pub(super) struct Profiles<'a> {
    asked: Option<Profiling>,
    budgets: &'a [Budget],
    /// Of the session that had the most frames.
    longest: Option<Profile>,
    frames: u64,
    /// The worst of any session.
    verdicts: Vec<Verdict>,
}

fn frames(profile: &Profile) -> u64 {
    profile.sources.iter().map(|source| source.captured).sum()
}

impl<'a> Profiles<'a> {
    pub(super) fn new(asked: Option<Profiling>, budgets: &'a [Budget]) -> Self {
        Self { asked, budgets, longest: None, frames: 0, verdicts: Vec::new() }
    }

    pub(super) fn profiling(&self) -> Option<Profiling> {
        self.asked.or((!self.budgets.is_empty()).then_some(Profiling::Overlapped))
    }

    pub(super) fn add(&mut self, session: &Session, sources: &[SourceStatus]) {
        let Ok(mut profile) = session.profile(LAST_FRAMES) else { return };
        let lost = sources.iter().filter(|source| source.outages > 0);
        profile
            .notes
            .extend(lost.map(|source| format!("source {:?} was lost {} time(s)", source.name, source.outages)));
        for (index, verdict) in self.budgets.iter().flat_map(|budget| budget.check(&profile)).enumerate() {
            match self.verdicts.get_mut(index) {
                Some(worst) if verdict.value > worst.value => *worst = verdict,
                Some(_) => {}
                None => self.verdicts.push(verdict),
            }
        }
        self.frames += frames(&profile);
        self.longest = [profile].into_iter().chain(self.longest.take()).max_by_key(frames);
    }

    /// With the ceilings, if there is an `idle` session to measure them on.
    pub(super) fn finish(self, idle: Option<&Session>) -> Option<Profile> {
        let mut profile = self.longest?;
        // A board may have no memory to spare for this, and the run has still succeeded.
        if let Some(Err(error)) = idle.map(|session| session.measure_ceilings(&mut profile)) {
            profile.notes.push(format!("the bandwidth ceiling was not measured: {error}"));
        }
        if frames(&profile) < self.frames {
            profile.notes.push(format!(
                "the pictures changed size or format, so this covers the longest stretch of like ones: {} of {} frames",
                frames(&profile),
                self.frames
            ));
        }
        profile.budgets = self.verdicts;
        Some(profile)
    }
}
