//! A warp's source, laid out so that one load fetches several taps, with a border all round.

use super::super::ends::{Ends, Source};
use super::runs::MOST_ROWS;
use crate::engine::simd::arch::TAP_SIGN;
use crate::engine::simd::lookahead::Transfer;
use crate::engine::simd::ring::{MARGIN, padded_bytes};
use crate::engine::simd::tasks::store::interleave;
use crate::engine::simd::tasks::{Row, Shape, Task};
use crate::isa::with_simd;
use crate::primitive::{Border, Node, Program};
use crate::surface::{Element, MAX_PLANES};

#[derive(Clone, Copy, PartialEq)]
enum Cells {
    /// As in the source's lines.
    Copied,
    /// A sample of each of the source's lines.
    Interleaved,
    /// A byte and the one below it, so that four bytes are all of a pixel's taps.
    Stacked,
    /// Bytes with their [`TAP_SIGN`] flipped.
    Signed,
}

/// Its row `y` is the source's `y - 1`.
#[derive(Clone, Copy)]
pub(super) struct Window {
    /// Only its source is used.
    ends: Ends,
    cells: Cells,
    border: Border,
    /// The rows that are loaded from one place.
    pub(super) depth: usize,
}

impl Window {
    pub(super) fn for_nearest(ends: Ends) -> Self {
        Self { ends, cells: Cells::Copied, border: Border::Zero, depth: 1 }
    }

    pub(super) fn for_runs(node: &Node, ends: Ends) -> Self {
        let ends = Ends { source: ends.source.filter(|_| node.lanes == 1), lanes: node.lanes, cell: 1, ..ends };
        Self { ends, cells: Cells::Signed, border: Border::Zero, depth: MOST_ROWS }
    }

    /// A mosaic, with the border of its demosaic.
    pub(super) fn for_patches(ends: Ends) -> Self {
        Self { ends, cells: Cells::Copied, border: Border::Mirror, depth: 4 }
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
        (Self { ends, cells, border: Border::Zero, depth: if cells == Cells::Stacked { 1 } else { 2 } }, places)
    }

    /// The bytes from a pixel to the next.
    pub(super) fn cell(&self) -> usize {
        match self.cells {
            Cells::Copied | Cells::Signed => self.ends.cell,
            Cells::Interleaved => self.ends.lanes * self.ends.cell,
            Cells::Stacked => 2,
        }
    }

    fn source_row(&self, row: usize) -> Option<usize> {
        self.border.resolve(row as isize - 1, self.ends.from.height as usize)
    }
}

impl Task for Window {
    fn shape(&self) -> Shape {
        let (from, lanes) =
            (self.ends.from, if matches!(self.cells, Cells::Copied | Cells::Signed) { self.ends.lanes } else { 1 });
        let bytes = padded_bytes(from.width as usize, self.cell());
        Shape { rows: from.height as usize + 2, lanes, bytes, spare: 2 * bytes }
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        let rows = row..=row + usize::from(self.cells == Cells::Stacked);
        self.ends.reads(rows.filter_map(|row| self.source_row(row)), visit);
    }

    fn repeated_rows(&self) -> usize {
        self.depth - 1
    }

    fn transfer(&self) -> Option<Transfer> {
        self.ends.loads()
    }

    fn run(&self, Row { isa, y, inputs, earlier, ring, own, spare, operands, .. }: &mut Row) {
        let (source, bytes) = (self.ends.open(operands, inputs, earlier), self.ends.source_bytes());
        let zero = if self.cells == Cells::Signed { TAP_SIGN } else { 0 };
        let cell = self.cell();
        for lane in 0..ring.lanes {
            let (left, rest) = own[ring.offset(*y, lane) - MARGIN..].split_at_mut(MARGIN);
            let (row, right) = rest.split_at_mut(self.ends.from.width as usize * cell);
            left.fill(zero);
            right[..MARGIN].fill(zero);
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
                (_, None) => row.fill(zero),
                (Cells::Signed, Some(y)) => {
                    let pairs = row.iter_mut().zip(source.line(y, lane, spare));
                    with_simd!(*isa, simd => pairs.for_each(|(signed, byte)| *signed = byte ^ TAP_SIGN));
                }
                (Cells::Copied, Some(y)) => row.copy_from_slice(source.line(y, lane, spare)),
                (Cells::Interleaved, Some(y)) => {
                    let line = |lane: usize| source.in_place(y, lane.min(self.ends.lanes - 1));
                    let lines: [&[u8]; MAX_PLANES] = std::array::from_fn(line);
                    interleave(*isa, &lines[..self.ends.lanes], self.ends.cell, row);
                }
            }
            if self.border == Border::Mirror {
                left[MARGIN - cell..].copy_from_slice(&row[cell..2 * cell]);
                right[..cell].copy_from_slice(&row[row.len() - 2 * cell..][..cell]);
            }
        }
        // Loads that go down from the last slots find the first ones after them.
        let (slot, slot_bytes) = (*y % ring.rows, ring.lanes * ring.line);
        if slot < self.repeated_rows() {
            own.copy_within(slot * slot_bytes..(slot + 1) * slot_bytes, (ring.rows + slot) * slot_bytes);
        }
    }
}
