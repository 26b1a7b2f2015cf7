//! Asks for the rows that are about to be loaded and stored, a little between each two steps.
//!
//! Left alone, memory would idle while a row is computed, and the core while the next is fetched.

use super::code::Stage;
use super::operands::Operands;
use super::schedule::Step;
use crate::surface::rows::prefetch;

const LINE: usize = 64;
/// More requests at once than a core can have in flight would stall it.
const MOST_LINES: usize = 24;
/// How far ahead to ask, in steps: a few rows' worth.
const HORIZON: usize = 32;

/// The rows of one plane of a surface.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    /// `None` for the output.
    pub(super) input: Option<usize>,
    pub(super) plane: usize,
    /// Of one row.
    pub(super) bytes: usize,
}

/// A band's loads and stores.
pub(super) struct Transfers {
    /// With the number of the step, and its row.
    list: Vec<(usize, usize, Transfer)>,
    lines_per_step: usize,
}

impl Transfers {
    pub(super) fn of(stages: &[Stage], steps: &[Step]) -> Self {
        let transfer = |(index, step): (usize, &Step)| {
            Some((index, step.row.into(), stages[usize::from(step.task)].task.transfer()?))
        };
        let mut list: Vec<_> = steps.iter().enumerate().filter_map(transfer).collect();
        // Rows that are read in place stream in while they are computed, and asking for them only gets in the way.
        if list
            .iter()
            .all(|&(step, _, it)| it.input.is_none() || stages[usize::from(steps[step].task)].in_place.is_some())
        {
            list.clear();
        }
        let lines: usize = list.iter().map(|(_, _, transfer)| transfer.bytes.div_ceil(LINE)).sum();
        Self { list, lines_per_step: (lines / steps.len().max(1) + 2).min(MOST_LINES) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(super) fn lookahead<'a>(&'a self, operands: &'a Operands) -> Lookahead<'a> {
        Lookahead { pending: &self.list, asked: 0, lines_per_step: self.lines_per_step, operands }
    }
}

pub(super) struct Lookahead<'a> {
    pending: &'a [(usize, usize, Transfer)],
    /// Bytes of the first pending row.
    asked: usize,
    lines_per_step: usize,
    operands: &'a Operands<'a>,
}

impl Lookahead<'_> {
    /// Call before step number `now`.
    #[inline]
    pub(super) fn advance(&mut self, now: usize) {
        let mut allowance = self.lines_per_step * LINE;
        while let Some(&(step, y, transfer)) =
            self.pending.first().filter(|(step, ..)| allowance > 0 && *step < now + HORIZON)
        {
            let operand = transfer.input.map_or(self.operands.output, |input| self.operands.inputs[input]);
            let plane = &operand.planes[transfer.plane];
            let is_streamed = transfer.input.is_none() && self.operands.streams;
            // Tiles hold several rows each, so most of a tiled row has come with the one before.
            let bytes =
                if step <= now || plane.is_tiled() || is_streamed { 0 } else { transfer.bytes.next_multiple_of(LINE) };
            let (row, end) =
                (operand.start.as_ptr().wrapping_add(plane.address(0, y)), bytes.min(self.asked + allowance));
            (self.asked..end).step_by(LINE).for_each(|at| prefetch(row.wrapping_add(at)));
            allowance -= end.saturating_sub(self.asked);
            (self.pending, self.asked) = if end == bytes { (&self.pending[1..], 0) } else { (self.pending, end) };
        }
    }
}
