//! A picture on a canvas.

use super::{Row, Shape, Task};
use crate::Rect;
use crate::primitive::Node;

pub(super) struct Pad {
    shape: Shape,
    inner: Rect,
    sample_bytes: usize,
    /// A line of nothing but fill, for each lane.
    blanks: Vec<Vec<u8>>,
}

impl Pad {
    pub(super) fn new(inner: Rect, fill: &[u32], node: &Node) -> Self {
        let sample_bytes = node.element.bytes();
        let blanks = fill.iter().map(|fill| fill.to_le_bytes()[..sample_bytes].repeat(node.size.width as usize));
        Self { shape: Shape::of(node), inner, sample_bytes, blanks: blanks.collect() }
    }

    fn inner_row(&self, row: usize) -> Option<usize> {
        row.checked_sub(self.inner.y as usize).filter(|&row| row < self.inner.size.height as usize)
    }
}

impl Task for Pad {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.inner_row(row).into_iter().for_each(visit);
    }

    fn run(&self, Row { y, inputs, earlier, ring, own, .. }: &mut Row) {
        let [left, width] = [self.inner.x, self.inner.size.width].map(|samples| samples as usize * self.sample_bytes);
        for (lane, blank) in self.blanks.iter().enumerate() {
            let line = &mut own[ring.offset(*y, lane)..][..blank.len()];
            line.copy_from_slice(blank);
            if let Some(row) = self.inner_row(*y) {
                line[left..][..width].copy_from_slice(&earlier[inputs[lane].at(row)..][..width]);
            }
        }
    }
}
