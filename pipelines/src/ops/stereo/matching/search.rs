//! The numbers that define a match, which the CPU's code and the GPU's share.

/// The census window reaches this far each way.
pub(super) const REACH: usize = 3;
/// The downward path starts afresh for each band of this many rows, so that bands can be matched side by side.
pub(super) const BAND: usize = 64;
/// It starts this many rows above the band.
pub(super) const LEAD_IN: usize = 8;
/// The cost of the disparities that only fill up a vector. No path's total at a real one is as high.
pub(super) const BARRED: u8 = 127;
/// The jump penalty halves across an edge of this many grey levels.
const HALVING_EDGE: usize = 32;

/// A pixel's result is 0 if it is unknown, and else 1 more than its disparity above the minimum, in these parts.
pub(in crate::ops::stereo) const PARTS: i32 = 128;
/// A byte numbers the disparities.
pub(in crate::ops::stereo) const MAX_RANGE: usize = 256;
/// The most that the first disparity may be, either way.
pub(in crate::ops::stereo) const MAX_SHIFT: usize = 1024;
/// With the census's 24, two paths' totals then fit a byte.
pub(in crate::ops::stereo) const MAX_PENALTY: u8 = 100;

#[derive(Clone, Copy)]
pub(in crate::ops::stereo) struct Search {
    pub(in crate::ops::stereo) width: usize,
    pub(in crate::ops::stereo) height: usize,
    pub(in crate::ops::stereo) minimum: i32,
    pub(in crate::ops::stereo) range: usize,
    /// For a step of one disparity, and for a larger jump.
    pub(in crate::ops::stereo) penalties: [u8; 2],
    /// In 255ths, and at least 1.
    pub(in crate::ops::stereo) least_confidence: u8,
    pub(in crate::ops::stereo) tolerance: u8,
    /// Of the result's pixels. The second, if there is one, is the confidence.
    pub(in crate::ops::stereo) samples: usize,
}

impl Search {
    /// The matches that a frame tries.
    pub(super) fn candidates(&self) -> usize {
        self.width * self.height * self.range
    }

    /// The jump penalty for each difference in grey, since depth mostly jumps where brightness does.
    pub(super) fn jumps(&self) -> [u8; 256] {
        let [step, jump] = self.penalties;
        std::array::from_fn(|edge| step.max((usize::from(jump) * HALVING_EDGE / (HALVING_EDGE + edge)) as u8))
    }
}
