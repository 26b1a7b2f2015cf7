//! Crops, flips and every other resample that only moves samples.

use super::ends::Ends;
use super::picker::Picker;
use crate::engine::simd::tasks::{Blob, Row, Shape, Task};
use crate::primitive::Resample;

/// Enough bytes of a row to set the processor fetching the rest.
const ROW_START: usize = 512;

pub(super) struct Pick {
    ends: Ends,
    picker: Picker,
    /// The source's row for each row.
    rows: Vec<u32>,
    is_mirrored: bool,
}

impl Pick {
    pub(super) fn new(Resample { across, down }: &Resample, ends: Ends, maps: &mut Blob) -> Self {
        let is_mirrored = across.starts.first() > across.starts.last();
        Self { ends, is_mirrored, picker: Picker::new(across, ends.cell, maps), rows: down.starts.clone() }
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
        // The processor fetches ahead by itself only while addresses rise.
        if let Some(&next) = self.rows.get(*y + 1) {
            source.prefetch(next as usize, if self.is_mirrored { usize::MAX } else { ROW_START });
        }
        let (for_target, for_source) = spare.split_at_mut(self.ends.target_bytes());
        for lane in 0..self.ends.lanes {
            let line = source.line(self.rows[*y] as usize, lane, for_source);
            let pick = |output: &mut [u8]| self.picker.run(*isa, operands.maps, line, output);
            self.ends.write((operands, ring, own), [*y, lane], for_target, pick);
        }
    }
}
