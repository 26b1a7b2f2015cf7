//! A warp's source, laid out so that one load fetches several taps, with zeros all round.

use super::super::ends::{Ends, Source};
use crate::engine::simd::lookahead::Transfer;
use crate::engine::simd::ring::{MARGIN, padded_bytes};
use crate::engine::simd::tasks::store::interleave;
use crate::engine::simd::tasks::{Row, Shape, Task};
use crate::primitive::{Node, Program};
use crate::surface::{Element, MAX_PLANES};

#[derive(Clone, Copy, PartialEq)]
enum Cells {
    /// As in the source's lines.
    Copied,
    /// A sample of each of the source's lines.
    Interleaved,
    /// A byte and the one below it, so that four bytes are all of a pixel's taps.
    Stacked,
}

/// Its row `y` is the source's `y - 1`.
#[derive(Clone, Copy)]
pub(super) struct Window {
    /// Only its source is used.
    ends: Ends,
    cells: Cells,
    /// The rows that a pixel's taps lie in.
    pub(super) rows_per_point: usize,
}

impl Window {
    pub(super) fn for_nearest(ends: Ends) -> Self {
        Self { ends, cells: Cells::Copied, rows_per_point: 1 }
    }

    /// With the place in a cell of each of the node's lanes.
    pub(super) fn for_bilinear(program: &Program, node: &Node, ends: Ends) -> (Self, Vec<usize>) {
        let (source, sample_bytes) = (Source::of(program, &node.inputs), node.element.bytes());
        let (cells, lanes, places) = match source {
            _ if (node.element, node.lanes) == (Element::U8, 1) => (Cells::Stacked, 1, vec![0]),
            Some(_) => (Cells::Copied, 1, node.inputs.iter().map(|input| input.lane).collect()),
            None => (Cells::Interleaved, node.lanes, (0..node.lanes).collect()),
        };
        let ends = Ends { source, lanes, cell: node.lanes / lanes * sample_bytes, ..ends };
        (Self { ends, cells, rows_per_point: if cells == Cells::Stacked { 1 } else { 2 } }, places)
    }

    /// The bytes from a pixel to the next.
    pub(super) fn cell(&self) -> usize {
        match self.cells {
            Cells::Copied => self.ends.cell,
            Cells::Interleaved => self.ends.lanes * self.ends.cell,
            Cells::Stacked => 2,
        }
    }

    fn source_row(&self, row: usize) -> Option<usize> {
        row.checked_sub(1).filter(|&row| row < self.ends.from.height as usize)
    }
}

impl Task for Window {
    fn shape(&self) -> Shape {
        let (from, lanes) = (self.ends.from, if self.cells == Cells::Copied { self.ends.lanes } else { 1 });
        let bytes = padded_bytes(from.width as usize, self.cell());
        Shape { rows: from.height as usize + 2, lanes, bytes, spare: 2 * bytes }
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        let rows = row..=row + usize::from(self.cells == Cells::Stacked);
        self.ends.reads(rows.filter_map(|row| self.source_row(row)), visit);
    }

    fn transfer(&self) -> Option<Transfer> {
        self.ends.loads()
    }

    fn run(&self, Row { isa, y, inputs, earlier, ring, own, spare, operands, .. }: &mut Row) {
        let (source, bytes) = (self.ends.open(operands, inputs, earlier), self.ends.source_bytes());
        for lane in 0..ring.lanes {
            let (left, rest) = own[ring.offset(*y, lane) - MARGIN..].split_at_mut(MARGIN);
            let (row, right) = rest.split_at_mut(self.ends.from.width as usize * self.cell());
            left.fill(0);
            right[..MARGIN].fill(0);
            match (self.cells, self.source_row(*y)) {
                (Cells::Stacked, upper) => {
                    let (for_upper, for_lower) = spare[..2 * bytes].split_at_mut(bytes);
                    let lines = [(upper, for_upper), (self.source_row(*y + 1), for_lower)].map(|(y, spare)| match y {
                        Some(y) => source.line(y, 0, spare),
                        None => {
                            spare.fill(0);
                            &*spare
                        }
                    });
                    interleave(*isa, &lines, 1, row);
                }
                (_, None) => row.fill(0),
                (Cells::Copied, Some(y)) => row.copy_from_slice(source.line(y, lane, spare)),
                (Cells::Interleaved, Some(y)) => {
                    let line = |lane: usize| source.in_place(y, lane.min(self.ends.lanes - 1));
                    let lines: [&[u8]; MAX_PLANES] = std::array::from_fn(line);
                    interleave(*isa, &lines[..self.ends.lanes], self.ends.cell, row);
                }
            }
        }
        // The last slot's lower taps find the first slot one line further on.
        if self.rows_per_point == 2 && ring.offset(*y, 0) == MARGIN {
            own.copy_within(..ring.line, ring.rows * ring.line);
        }
    }
}
