//! A frame that has started, until all its regions have run or been left out.

use std::sync::Arc;

use super::Version;
use super::region::Region;
use crate::profile::Capture;
use crate::schedule::Admitted;
use crate::surface::Surface;
use crate::sync::Deadline;
use crate::{Fence, Stamp};

/// How one region stands in one frame.
#[derive(Clone)]
pub(super) enum Progress {
    Waiting,
    /// Its steps are submitted, and the scheduler is to hear when this fence passes.
    Running(Fence),
    /// It has run or been left out.
    Over,
}

/// One buffer in one frame.
#[derive(Clone, Default)]
pub(super) struct Slot {
    /// Unless its surfaces are taken in turn. Where its writer was left out, the one that is held.
    pub(super) surface: Option<Surface>,
    /// Its writer's, if that has run.
    pub(super) fence: Option<Fence>,
    /// For state: what the frame before kept, once that is known.
    pub(super) recalled: Option<Option<Surface>>,
    /// For a gate's verdict, once it has been read.
    pub(super) is_open: Option<bool>,
    is_needed: bool,
}

/// Its lists are in its flow's order. It is used again and again, so that starting a frame allocates nothing.
pub(super) struct Flight {
    /// Its number in its flow, and the profiler's.
    pub(super) turn: u64,
    pub(super) number: u64,
    pub(super) version: Option<Arc<Version>>,
    pub(super) stamps: Vec<(Stamp, Capture)>,
    pub(super) regions: Vec<Progress>,
    pub(super) slots: Vec<Slot>,
    /// The sinks that have yet to get it, and the branches that it is still in.
    pub(super) admitted: Admitted,
    /// Whether it has one of the trunk's places.
    pub(super) is_in_trunk: bool,
}

pub(super) fn has_ended(fence: &Fence) -> bool {
    fence.settle(Deadline::after(std::time::Duration::ZERO))
}

impl Flight {
    pub(super) fn new([sources, regions, buffers, sinks]: [usize; 4]) -> Self {
        Self {
            turn: 0,
            number: 0,
            version: None,
            stamps: Vec::with_capacity(sources),
            regions: vec![Progress::Over; regions],
            slots: vec![Slot::default(); buffers],
            admitted: Admitted { sinks: Vec::with_capacity(sinks), branches: Vec::with_capacity(sinks * regions) },
            is_in_trunk: false,
        }
    }

    pub(super) fn is_waiting(&self, region: usize) -> bool {
        matches!(self.regions[region], Progress::Waiting)
    }

    /// Notes the regions whose work has ended. True if there was one.
    pub(super) fn poll(&mut self) -> bool {
        let mut has_changed = false;
        for progress in &mut self.regions {
            if matches!(progress, Progress::Running(fence) if has_ended(fence)) {
                *progress = Progress::Over;
                has_changed = true;
            }
        }
        has_changed
    }

    /// Gives back the surfaces that it has no more use for. A running branch keeps its inputs out of their pools, so
    /// that their writer never waits to reuse one. `slot` gives each buffer's place.
    pub(super) fn release(&mut self, regions: &[Region], slot: &[usize], for_sinks: impl Fn(usize) -> usize) {
        for (region, progress) in regions.iter().zip(&self.regions) {
            let (reads, writes): (&[usize], &[usize]) = match progress {
                Progress::Waiting => (&region.reads, &region.writes),
                Progress::Running(_) if region.branch.is_some() => (&region.reads, &[]),
                _ => continue,
            };
            for &buffer in reads.iter().chain(writes).chain(&region.state) {
                self.slots[slot[buffer]].is_needed = true;
            }
        }
        for &sink in &self.admitted.sinks {
            self.slots[slot[for_sinks(sink)]].is_needed = true;
        }
        for slot in &mut self.slots {
            if !std::mem::take(&mut slot.is_needed) {
                *slot = Slot::default();
            }
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.admitted.sinks.is_empty() && self.regions.iter().all(|progress| matches!(progress, Progress::Over))
    }
}
