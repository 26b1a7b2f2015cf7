//! A VPU's memory, with what is known about each byte.

use std::cell::Cell;
use std::ops::Range;

use super::Generation;
use super::machine::SUPERBANK_STRIDE;

/// The states of a byte. Each is a bit, so that a run is checked by one pass of ORs.
pub(super) const WRITTEN: u8 = 0;
/// In a tile that the kernel has acquired for reading.
pub(super) const HELD: u8 = 1;
pub(super) const LEAVING: u8 = 2;
pub(super) const ARRIVING: u8 = 4;
pub(super) const POISONED: u8 = 8;
pub(super) const ABSENT: u8 = 16;

const ADDRESSES: usize = 4 * SUPERBANK_STRIDE;

#[derive(Default)]
pub(super) struct Vmem {
    /// Wide words, so that samples of any type are aligned.
    words: Vec<u128>,
    states: Vec<u8>,
    /// The one that `states` marks the absent addresses of.
    generation: Option<Generation>,
}

thread_local! {
    /// Fresh memory for each program would cost more than a small program does.
    static SPARE: Cell<Vmem> = Cell::default();
}

impl Vmem {
    /// Memory that is all poisoned.
    pub(super) fn take(generation: &Generation) -> Self {
        let mut vmem = SPARE.take();
        if vmem.generation != Some(*generation) {
            vmem = Self {
                words: vec![0; ADDRESSES / size_of::<u128>()],
                states: vec![ABSENT; ADDRESSES],
                generation: Some(*generation),
            };
        }
        generation.banks().for_each(|bank| vmem.mark(bank, POISONED));
        vmem
    }

    pub(super) fn give_back(self) {
        SPARE.set(self);
    }

    pub(super) fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.words)
    }

    /// The first address of `run` that is absent or in one of the `forbidden` states, and its state.
    #[inline]
    pub(super) fn find(&self, run: Range<usize>, forbidden: u8) -> Option<(usize, u8)> {
        let (Some(states), forbidden) = (self.states.get(run.clone()), forbidden | ABSENT) else {
            return Some((run.start.max(ADDRESSES), ABSENT));
        };
        if states.iter().fold(0, |all, state| all | state) & forbidden == 0 {
            return None;
        }
        run.zip(states.iter().copied()).find(|(_, state)| state & forbidden != 0)
    }

    pub(super) fn mark(&mut self, run: Range<usize>, state: u8) {
        self.states[run].fill(state);
    }

    pub(super) fn unpoison(&mut self, run: Range<usize>) {
        self.states[run].iter_mut().for_each(|state| *state &= !POISONED);
    }
}
