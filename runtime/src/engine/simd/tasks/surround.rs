//! The rows and the border that a task reads around a line.

use crate::primitive::{Neighbourhood, Node};

pub(super) struct Surround {
    neighbourhood: Neighbourhood,
    rows: usize,
    /// Samples from a pixel to its neighbour.
    pub(super) step: usize,
    /// Each place beside a line, and the place that it repeats unless it is zero.
    border: Vec<(isize, Option<usize>)>,
}

impl Surround {
    pub(super) fn new(neighbourhood: Neighbourhood, node: &Node) -> Self {
        Self::stepping(neighbourhood, node, 1)
    }

    /// For lines that hold `step` channels in turn.
    pub(super) fn stepping(neighbourhood: Neighbourhood, node: &Node, step: usize) -> Self {
        let width = node.size.width as usize / step;
        let outside = (1..=neighbourhood.radius[0] as isize).flat_map(|by| [-by, width as isize - 1 + by]);
        let places = |x: isize| {
            let source = neighbourhood.border.resolve(x, width);
            (0..step).map(move |lane| (x * step as isize + lane as isize, source.map(|source| source * step + lane)))
        };
        Self { neighbourhood, rows: node.size.height as usize, step, border: outside.flat_map(places).collect() }
    }

    /// The samples of the border on each side of a line.
    pub(super) fn reach(&self) -> usize {
        self.neighbourhood.radius[0] * self.step
    }

    /// The row of the input that lies `dy` below `y`, or `None` for zeros.
    #[inline]
    pub(super) fn row(&self, y: usize, dy: isize) -> Option<usize> {
        self.neighbourhood.border.resolve(y as isize + dy, self.rows)
    }

    /// [`row`](Self::row) for each row of the window, from the top.
    pub(super) fn rows(&self, y: usize) -> impl Iterator<Item = Option<usize>> {
        let radius = self.neighbourhood.radius[1] as isize;
        (-radius..radius + 1).map(move |dy| self.row(y, dy))
    }

    /// Writes the border on both sides of the line whose first sample is at `start`. See `Task::border_bytes`.
    pub(super) fn extend(&self, memory: &mut [u8], start: usize, sample_bytes: usize) {
        match sample_bytes {
            1 => self.extend_with::<1>(memory, start),
            2 => self.extend_with::<2>(memory, start),
            _ => self.extend_with::<4>(memory, start),
        }
    }

    fn extend_with<const BYTES: usize>(&self, memory: &mut [u8], start: usize) {
        let samples = memory.as_chunks_mut::<BYTES>().0;
        let place = |x: isize| (start / BYTES).wrapping_add_signed(x);
        for &(x, source) in &self.border {
            samples[place(x)] = source.map_or([0; BYTES], |source| samples[place(source as isize)]);
        }
    }
}
