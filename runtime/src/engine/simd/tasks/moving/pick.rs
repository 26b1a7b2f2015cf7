//! Crops, flips and every other resample that only moves samples.

use super::ends::Ends;
use super::picker::{Advice, Picker};
use crate::engine::simd::tasks::{Blob, Row, Shape, Task};
use crate::primitive::Resample;

/// Far enough that a short row has arrived by then.
const ROWS_AHEAD: usize = 2;

pub(super) struct Pick {
    ends: Ends,
    picker: Picker,
    /// The source's row for each row.
    rows: Vec<u32>,
}

impl Pick {
    pub(super) fn new(Resample { across, down }: &Resample, ends: Ends, maps: &mut Blob) -> Self {
        Self { ends, picker: Picker::new(across, ends.cell, maps), rows: down.starts.clone() }
    }
}

impl Task for Pick {
    fn shape(&self) -> Shape {
        self.ends.shape(1)
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.ends.reads([self.rows[row] as usize].into_iter(), visit);
    }

    fn run(&self, Row { isa, y, inputs, earlier, ring, own, spare, operands, .. }: &mut Row) {
        let source = self.ends.open(operands, inputs, earlier);
        let (row, next) = (self.rows[*y] as usize, self.rows[(*y + ROWS_AHEAD).min(self.rows.len() - 1)] as usize);
        let streams = self.ends.target.is_some() && operands.streams;
        let advice = Advice { ahead: source.distance(row, next), streams };
        let (for_target, for_source) = spare.split_at_mut(self.ends.target_bytes());
        for lane in 0..self.ends.lanes {
            let line = source.line(row, lane, for_source);
            let pick = |output: &mut [u8]| self.picker.run(*isa, operands.maps, line, output, advice);
            self.ends.write((operands, ring, own), [*y, lane], for_target, pick);
        }
    }
}
