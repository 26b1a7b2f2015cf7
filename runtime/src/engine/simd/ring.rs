//! A thread's scratch memory, and the rings of rows in it.

/// Kernels work on this many pixels at a time. Rows are padded to it, so that there are no tails.
pub(super) const CHUNK: usize = 64;
/// The least bytes on each side of a row, for borders and for vector loads that reach past the ends.
pub(super) const MARGIN: usize = 64;
const ALIGNMENT: usize = 64;

/// The bytes of a row's samples, padded to whole chunks.
pub(super) fn padded_bytes(width: usize, sample_bytes: usize) -> usize {
    width.next_multiple_of(CHUNK) * sample_bytes
}

/// The last rows of one task. Row `y` takes slot `y % rows`, and holds one line for each lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Ring {
    /// Where the ring starts in the scratch memory.
    pub(super) start: usize,
    pub(super) rows: usize,
    pub(super) lanes: usize,
    /// The bytes of a line, margins included.
    pub(super) line: usize,
    margin: usize,
    /// Slots after the last, where a warp's window repeats its first.
    repeats: usize,
}

impl Ring {
    /// Of one row, with lines of `bytes` between their margins.
    pub(super) fn new(lanes: usize, bytes: usize, repeats: usize) -> Self {
        Self { start: 0, rows: 1, lanes, line: bytes + 2 * MARGIN, margin: MARGIN, repeats }
    }

    /// Makes room for a border of `bytes` on each side of a line.
    pub(super) fn widen(&mut self, bytes: usize) {
        let more = bytes.next_multiple_of(ALIGNMENT).saturating_sub(self.margin);
        (self.margin, self.line) = (self.margin + more, self.line + 2 * more);
    }

    /// Where a line's first sample lies, from the ring's start.
    #[inline]
    pub(super) fn offset(&self, y: usize, lane: usize) -> usize {
        let slot = if self.rows == 1 { 0 } else { (y as u32 % self.rows as u32) as usize };
        (slot * self.lanes + lane) * self.line + self.margin
    }

    pub(super) fn bytes(&self) -> usize {
        (self.rows + self.repeats.max(1)) * self.lanes * self.line
    }
}

#[derive(Default)]
pub(in crate::engine) struct Scratch {
    memory: Vec<u8>,
}

impl Scratch {
    pub(in crate::engine) fn reserve(&mut self, bytes: usize) {
        self.memory.resize(self.memory.len().max(bytes + ALIGNMENT), 0);
    }

    /// The memory, starting on a cache line.
    pub(in crate::engine) fn memory(&mut self) -> &mut [u8] {
        let skip = self.memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        &mut self.memory[skip..]
    }
}
