//! The best few of many scores, without allocating.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Candidate {
    pub(super) score: f32,
    /// Where it is in the model's output.
    pub(super) index: u32,
    pub(super) class: u32,
}

/// The earlier wins a tie, so the order is always the same.
fn better_first(a: &Candidate, b: &Candidate) -> Ordering {
    b.score.total_cmp(&a.score).then((a.index, a.class).cmp(&(b.index, b.class)))
}

/// Gathers twice as many as are wanted, and then drops the worse half.
pub(super) struct Best<'a> {
    held: &'a mut [Candidate],
    count: usize,
    offered: usize,
}

impl<'a> Best<'a> {
    pub(super) fn scratch_bytes(capacity: usize) -> usize {
        2 * capacity * size_of::<Candidate>()
    }

    pub(super) fn new(scratch: &'a mut [u8]) -> Self {
        Self { held: bytemuck::cast_slice_mut(scratch), count: 0, offered: 0 }
    }

    pub(super) fn offer(&mut self, candidate: Candidate) {
        if self.count == self.held.len() {
            self.count /= 2;
            self.held.select_nth_unstable_by(self.count, better_first);
        }
        self.held[self.count] = candidate;
        (self.count, self.offered) = (self.count + 1, self.offered + 1);
    }

    /// The best in order, and how many others there were.
    pub(super) fn finish(self) -> (&'a [Candidate], usize) {
        let kept = self.count.min(self.held.len() / 2);
        self.held[..self.count].sort_unstable_by(better_first);
        (&self.held[..kept], self.offered - kept)
    }
}
