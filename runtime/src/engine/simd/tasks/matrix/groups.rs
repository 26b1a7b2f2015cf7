//! Loading and shuffling the groups of a direct matrix's pairs.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, u8x16, u8x32};

use super::pairs::{GROUP, Pair, VECTOR};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::load_halves;
use crate::surface::rows::prefetch;

/// Pixels at a time, in groups of four to each half of a vector.
pub(super) const PIXELS: usize = 32;
/// The most bytes that their loads reach over.
pub(super) const REACH: usize = PIXELS / GROUP * 2 * VECTOR;

/// A pair's row, and the bytes from there to what is best fetched meanwhile.
pub(super) type Line<'a> = (&'a [u8], isize);

/// A pair's groups for [`PIXELS`] pixels.
#[repr(align(32))]
pub(super) struct Block {
    starts: [u32; PIXELS / GROUP],
    /// By their [`place`].
    picks: [[u8; VECTOR]; PIXELS / GROUP],
}

/// The two groups of a quarter lie together, which for AVX2 are 16 pixels apart.
const fn place(group: usize) -> usize {
    if cfg!(target_arch = "x86_64") { group % 4 * 2 + group / 4 } else { group }
}

impl Block {
    pub(super) fn of(pair: &Pair, index: usize) -> Self {
        let group = |at: usize| pair.groups.get(index * PIXELS / GROUP + at).unwrap_or(&pair.groups[0]);
        let mut picks = [[0; VECTOR]; _];
        (0..picks.len()).for_each(|at| picks[place(at)] = group(at).picks);
        Self { starts: from_fn(|at| group(at).start), picks }
    }
}

/// Where the groups of a pair's [`PIXELS`] lie, and their picks.
pub(super) trait Groups<S: Arch>: Copy {
    fn start(self, pixel: usize) -> *const u8;

    fn picks(self, pixels: [usize; 2]) -> u8x32<S>;

    /// # Safety
    ///
    /// Each group has `span` bytes.
    #[inline(always)]
    unsafe fn quarter(self, quarter: usize, span: usize) -> i16x16<S> {
        let pixels @ [low, high] = S::QUARTERS[quarter];
        let picks = self.picks(pixels);
        let simd = picks.simd;
        // SAFETY: as the caller promises.
        unsafe {
            let first = load_halves(simd, [self.start(low), self.start(high)]);
            if span == VECTOR {
                return simd.pick(first, picks).bitcast();
            }
            let second = load_halves(simd, [self.start(low).add(VECTOR), self.start(high).add(VECTOR)]);
            simd.pick_wide([first, second], picks).bitcast()
        }
    }
}

/// Groups that are alike, and `step` bytes apart.
#[derive(Clone, Copy)]
pub(super) struct Stepped<S: Arch> {
    first: *const u8,
    step: usize,
    ahead: isize,
    picks: u8x32<S>,
}

impl<S: Arch> Stepped<S> {
    /// Those of block number `index` and the next, if their loads stay in the row. Else those of that block alone, from
    /// a `copy`. Returns how many blocks that is.
    #[inline(always)]
    pub(super) fn new(simd: S, pair: &Pair, (row, ahead): Line, index: usize, copy: &mut [u8; REACH]) -> (Self, usize) {
        let (step, picks) = pair.regular.expect("its groups are alike");
        let mut rest = &row[index * PIXELS / GROUP * step..];
        let whole = (rest.len() + step).saturating_sub(pair.span) / (PIXELS / GROUP * step);
        if whole == 0 {
            copy[..rest.len()].copy_from_slice(rest);
            rest = copy;
        }
        let picks = u8x32::block_splat(u8x16::load_array(simd, picks));
        (Self { first: rest.as_ptr(), step, ahead, picks }, whole.max(1))
    }

    /// As [`take`](Self::take), with those of another pair that lies in the same bytes.
    #[inline(always)]
    pub(super) fn take_with(&mut self, other: Self) -> [Self; 2] {
        let own = self.take();
        [own, Self { picks: other.picks, ..own }]
    }

    /// This block's, and moves on to the next.
    #[inline(always)]
    pub(super) fn take(&mut self) -> Self {
        let own = *self;
        prefetch(own.first.wrapping_offset(self.ahead));
        prefetch(own.start(PIXELS / 2).wrapping_offset(self.ahead));
        self.first = own.start(PIXELS);
        own
    }
}

impl<S: Arch> Groups<S> for Stepped<S> {
    #[inline(always)]
    fn start(self, pixel: usize) -> *const u8 {
        self.first.wrapping_add(pixel / GROUP * self.step)
    }

    #[inline(always)]
    fn picks(self, _: [usize; 2]) -> u8x32<S> {
        self.picks
    }
}

#[derive(Clone, Copy)]
pub(super) struct Listed<'a, S> {
    simd: S,
    row: *const u8,
    block: &'a Block,
}

impl<'a, S: Arch> Listed<'a, S> {
    #[inline(always)]
    pub(super) fn new(simd: S, block: &'a Block, (row, ahead): Line) -> Self {
        for start in [block.starts[0], block.starts[4]] {
            prefetch(row.as_ptr().wrapping_add(start as usize).wrapping_offset(ahead));
        }
        Self { simd, row: row.as_ptr(), block }
    }
}

impl<S: Arch> Groups<S> for Listed<'_, S> {
    #[inline(always)]
    fn start(self, pixel: usize) -> *const u8 {
        self.row.wrapping_add(self.block.starts[pixel / GROUP] as usize)
    }

    #[inline(always)]
    fn picks(self, [low, high]: [usize; 2]) -> u8x32<S> {
        let picks = |pixel: usize| &self.block.picks[place(pixel / GROUP)];
        u8x16::load_array_ref(self.simd, picks(low)).combine(u8x16::load_array_ref(self.simd, picks(high)))
    }
}
