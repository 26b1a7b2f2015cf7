//! A task that reads across the rows of its source would fetch a cache line for every pixel of one row. So it computes
//! a strip of rows at once, as one row of many lanes, and a second task hands them out.

use std::ops::Range;

use super::ends::Ends;
use crate::engine::simd::ring::padded_bytes;
use crate::engine::simd::tasks::{Row, Shape, Task};

#[derive(Clone, Copy)]
pub(super) struct Strips {
    pub(super) ends: Ends,
    /// The rows of every strip but the last.
    height: usize,
}

impl Strips {
    pub(super) fn new(ends: Ends, height: usize) -> Self {
        Self { ends, height: height.min(ends.to.height as usize) }
    }

    /// Of the task that computes them. A strip holds all lanes of its first row, then those of the next.
    pub(super) fn computed(&self) -> Shape {
        let Ends { to, lanes, cell, .. } = self.ends;
        let rows = (to.height as usize).div_ceil(self.height);
        Shape { rows, lanes: self.height * lanes, bytes: padded_bytes(to.width as usize, cell), spare: 0 }
    }

    pub(super) fn rows(&self, strip: usize) -> Range<usize> {
        strip * self.height..((strip + 1) * self.height).min(self.ends.to.height as usize)
    }

    /// The task that hands out the rows, unless the strips are those already.
    pub(super) fn task(self) -> Option<Box<dyn Task>> {
        (self.height > 1 || self.ends.target.is_some()).then(|| Box::new(self) as _)
    }
}

impl Task for Strips {
    fn shape(&self) -> Shape {
        self.ends.shape(0)
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        visit(row / self.height);
    }

    fn run(&self, Row { y, inputs, earlier, ring, own, spare, operands, .. }: &mut Row) {
        let (strips, lanes) = (inputs[0].ring, self.ends.lanes);
        for lane in 0..lanes {
            let line = &earlier[strips.start + strips.offset(*y / self.height, *y % self.height * lanes + lane)..];
            let copy = |output: &mut [u8]| output.copy_from_slice(&line[..output.len()]);
            self.ends.write((operands, ring, own), [*y, lane], spare, copy);
        }
    }
}
