//! The lines that a filter reads and writes.

use crate::engine::simd::operands::Operands;
use crate::engine::simd::ring::{CHUNK, MARGIN, Ring, padded_bytes};
use crate::engine::simd::tasks::Input;
use crate::engine::simd::tasks::surround::Surround;
use crate::primitive::{Node, Spatial};
use crate::surface::Element;

pub(super) struct Window {
    pub(super) surround: Surround,
    /// Down the picture.
    pub(super) radius: isize,
    pub(super) rows: usize,
    /// In pixels.
    pub(super) width: usize,
    /// For a 3x3 window of bytes: the pixels that stand in beyond each end of a row, unless they are zero.
    pub(super) beside: Option<[Option<usize>; 2]>,
    pub(super) input: Element,
    pub(super) output: Element,
    /// Of a line, in whole chunks.
    pub(super) samples: usize,
    /// Bytes on each side of an input's line: its border, and a little more.
    pub(super) margin: usize,
    /// Stands in for the rows of a zero border.
    zeros: Vec<u8>,
}

impl Window {
    pub(super) fn new(spatial: &Spatial, input: Element, node: &Node, step: usize) -> Self {
        let neighbourhood = spatial.neighbourhood();
        let (surround, samples) =
            (Surround::stepping(neighbourhood, node, step), padded_bytes(node.size.width as usize, 1));
        // A pass that covers the border too runs on to the end of a vector, or for a mean of a chunk.
        let overrun = match spatial {
            Spatial::Mean(mean) if mean.neighbourhood.radius[0] > 4 => 2 * CHUNK * input.bytes(),
            _ => 32,
        };
        let margin = (surround.reach() * input.bytes() + overrun).next_multiple_of(MARGIN);
        let (radius, zeros) = (neighbourhood.radius[1] as isize, vec![0; samples * input.bytes() + 2 * margin]);
        let width = node.size.width as usize / step;
        let is_nine = (neighbourhood.radius, input) == ([1; 2], Element::U8);
        let beside = is_nine.then(|| [-1, width as isize].map(|x| neighbourhood.border.resolve(x, width)));
        Self {
            surround,
            radius,
            rows: node.size.height as usize,
            width,
            beside,
            input,
            output: node.element,
            samples,
            margin,
            zeros,
        }
    }

    /// Of an input's line, without its margins.
    pub(super) fn bytes(&self) -> usize {
        self.samples * self.input.bytes()
    }

    /// Of an input's line, with its margins.
    pub(super) fn line_bytes(&self) -> usize {
        self.zeros.len()
    }

    /// Where the neighbour `dx` of pixel 0 lies in a line with margins.
    #[inline]
    pub(super) fn place(&self, dx: isize) -> usize {
        self.margin.wrapping_add_signed(dx * (self.surround.step * self.input.bytes()) as isize)
    }

    /// The row `dy` below `y`, with its margins.
    #[inline]
    pub(super) fn line<'a>(&'a self, earlier: &'a [u8], input: &Input, y: usize, dy: isize) -> &'a [u8] {
        self.surround.row(y, dy).map_or(&self.zeros, |row| &earlier[input.at(row) - self.margin..][..self.line_bytes()])
    }

    /// The row `dy` below `y` from its first sample on, perhaps where it lies in a surface.
    #[inline(always)]
    pub(super) fn row<'a>(
        &'a self,
        earlier: &'a [u8],
        operands: &'a Operands,
        input: &Input,
        y: usize,
        dy: isize,
    ) -> &'a [u8] {
        match self.surround.row(y, dy) {
            Some(row) => input.line(row, earlier, operands),
            None => &self.zeros,
        }
    }

    /// Each [`line`](Self::line) of the window, from the top.
    #[inline]
    pub(super) fn lines<'a>(&'a self, earlier: &'a [u8], input: &Input, y: usize) -> impl Iterator<Item = &'a [u8]> {
        (-self.radius..self.radius + 1).map(move |dy| self.line(earlier, input, y, dy))
    }

    /// Writes the border beside every row of the window.
    pub(super) fn extend(&self, earlier: &mut [u8], input: &Input, y: usize) {
        if self.surround.reach() > 0 {
            self.surround
                .rows(y)
                .flatten()
                .for_each(|row| self.surround.extend(earlier, input.at(row), self.input.bytes()));
        }
    }

    /// Writes the border of a line with margins.
    pub(super) fn extend_line(&self, line: &mut [u8]) {
        self.surround.extend(line, self.margin, self.input.bytes());
    }

    #[inline]
    pub(super) fn result<'a>(&self, own: &'a mut [u8], ring: &Ring, y: usize, lane: usize) -> &'a mut [u8] {
        &mut own[ring.offset(y, lane)..][..self.samples * self.output.bytes()]
    }
}
