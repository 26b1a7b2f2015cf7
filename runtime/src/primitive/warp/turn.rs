//! The warps that only make rows of columns.

use super::{OUTSIDE, Slope, Warp};

/// A warp whose pixel `(x, y)` is the source's `(column_of(y), row_of(x))`, always inside it.
#[derive(Clone, Copy)]
pub(crate) struct QuarterTurn {
    /// The source of the first pixel.
    pub(crate) corner: [i32; 2],
    /// 1 or -1: what a row adds to the source's column, and a column to its row.
    pub(crate) steps: [i32; 2],
}

impl QuarterTurn {
    pub(crate) fn column_of(&self, y: usize) -> usize {
        (self.corner[0] + self.steps[0] * y as i32) as usize
    }

    pub(crate) fn row_of(&self, x: usize) -> usize {
        (self.corner[1] + self.steps[1] * x as i32) as usize
    }
}

impl Warp {
    /// Whether it leaves out no column or row between its first and its last.
    pub(crate) fn is_dense(&self) -> bool {
        [&self.columns, &self.rows].iter().all(|indices| indices.is_sorted_by(|a, b| a + 1 == *b))
    }

    pub(crate) fn as_quarter_turn(&self) -> Option<QuarterTurn> {
        let [[0, across], [down, 0]] = self.slopes?.map(|slope| slope.steps) else { return None };
        if !self.is_nearest() || !self.is_dense() || [across, down].map(i32::abs) != [Slope::PIXEL; 2] {
            return None;
        }
        let (right, bottom) = (self.columns.len() - 1, self.rows.len() - 1);
        let corners = self.subset(&[0, right], &[0, bottom]).points();
        let steps = [across.signum(), down.signum()];
        let turn = QuarterTurn { corner: corners[0].map(|at| at >> 8), steps };
        // Corners that were moved to the edge are closer together than the steps say.
        let opposite = [turn.column_of(bottom), turn.row_of(right)].map(|at| at as i32 * 256);
        (!corners.contains(&OUTSIDE) && corners[3] == opposite).then_some(turn)
    }
}
