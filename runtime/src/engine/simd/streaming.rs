//! Writing past the caches, which saves reading each line of the output before it is written.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u8x64};

use super::operands::Operands;
use crate::engine::simd::arch::Arch;
use crate::isa::{Token, with_simd};
use crate::surface::{Plane, Surface};

const LINE: usize = 64;
/// How far ahead a loop with many steps for each line asks for its input, which the core would not reach by itself.
pub(super) const AHEAD: usize = 1536;
/// A smaller surface is still in the caches when it is written again.
const LEAST_BYTES: usize = 4_000_000;

/// Arm's cores notice whole lines being written, and skip reading them by themselves.
const CAN_STREAM: bool = cfg!(target_arch = "x86_64");

pub(in crate::engine) fn pays(output: &Surface) -> bool {
    // A view, such as the inside of a letterbox, is read with the rest of its surface.
    let is_large = output.buffer.block.bytes() >= LEAST_BYTES;
    CAN_STREAM && is_large && !output.layout().planes().iter().any(Plane::is_tiled)
}

/// Whether [`put`] should stream to the row of the output that starts at `row`.
#[inline]
pub(super) fn suits(operands: &Operands, row: *const u8) -> bool {
    operands.streams && row.addr().is_multiple_of(LINE)
}

/// Stores a vector, past the caches if it `streams`. Other threads then see it only after [`fence`].
///
/// # Safety
///
/// `to` may be written, and is a multiple of 32 if it streams.
#[inline(always)]
pub(super) unsafe fn put<S: Arch>(vector: u8x32<S>, to: *mut u8, streams: bool) {
    #[cfg(target_arch = "x86_64")]
    if streams && vector.simd.level().as_avx2().is_some() {
        // SAFETY: as the caller promises, and the token proves AVX2.
        return unsafe { std::arch::x86_64::_mm256_stream_si256(to.cast(), vector.into()) };
    }
    let _ = streams;
    // SAFETY: as the caller promises.
    unsafe { to.cast::<[u8; 32]>().write(vector.to_array()) }
}

/// As [`put`], for a whole line.
#[inline(always)]
pub(super) unsafe fn put_line<S: Arch>(line: u8x64<S>, to: *mut u8, streams: bool) {
    let (low, high) = line.split();
    // SAFETY: as the caller promises.
    unsafe {
        put(low, to, streams);
        put(high, to.add(32), streams);
    }
}

/// Where the same 32 bytes of several rows go.
#[derive(Clone, Copy)]
pub(super) struct Column<'a, const ROWS: usize>(&'a [*mut u8; ROWS], usize);

impl<const ROWS: usize> Column<'_, ROWS> {
    #[inline(always)]
    pub(super) fn put<S: Arch>(self, row: usize, vector: u8x32<S>) {
        // SAFETY: only `put_columns` makes one, from rows that have these bytes.
        unsafe { put(vector, self.0[row].add(self.1), false) }
    }
}

/// Has `fill` write `bytes` of each row, a column at a time. If they stream, a line is first made whole: any store
/// between its halves would have it sent in pieces, at a tenth of the speed.
///
/// # Safety
///
/// The rows may be written, `bytes` are whole lines, and the rows start on a line if they stream.
#[inline(always)]
pub(super) unsafe fn put_columns<S: Arch, const ROWS: usize>(
    simd: S,
    (rows, streams): &([*mut u8; ROWS], bool),
    bytes: Range<usize>,
    mut fill: impl FnMut(usize, Column<ROWS>),
) {
    let mut lines = [u8x64::splat(simd, 0); ROWS];
    let lines = lines.each_mut().map(|line| std::ptr::from_mut(line).cast::<u8>());
    for at in bytes.step_by(32) {
        fill(at, if CAN_STREAM && *streams { Column(&lines, at % LINE) } else { Column(rows, at) });
        if CAN_STREAM && *streams && at % LINE > 0 {
            for (line, row) in lines.iter().zip(rows) {
                // SAFETY: the line is ours, and the row is as the caller promises.
                unsafe { put_line(u8x64::load_array_ref(simd, &*line.cast()), row.add(at - 32), true) };
            }
        }
    }
}

/// Fills a row with blocks of three vectors. Some cores stream at half the speed unless each line is written in one go,
/// so every other block's last vector waits for the next block.
pub(super) struct Blocks<'a, S: Arch> {
    row: &'a mut [[u8; 96]],
    done: usize,
    held: u8x32<S>,
    streams: bool,
}

impl<'a, S: Arch> Blocks<'a, S> {
    #[inline(always)]
    pub(super) fn new(simd: S, row: &'a mut [[u8; 96]], streams: bool) -> Self {
        let streams = streams && row.as_ptr().addr().is_multiple_of(LINE);
        Self { row, done: 0, held: u8x32::splat(simd, 0), streams }
    }

    pub(super) fn is_full(&self) -> bool {
        self.done == self.row.len()
    }

    /// Panics if it is full.
    #[inline(always)]
    pub(super) fn push(&mut self, [a, b, c]: [u8x32<S>; 3]) {
        assert!(self.done < self.row.len());
        // SAFETY: this block and the one before are the row's, which starts on a line if it streams.
        unsafe {
            let to = self.row.as_mut_ptr().add(self.done).cast::<u8>();
            if !CAN_STREAM {
                put(a, to, false);
                put(b, to.add(32), false);
                put(c, to.add(64), false);
            } else if self.done % 2 == 1 {
                put(self.held, to.sub(32), self.streams);
                put(a, to, self.streams);
                put(b, to.add(32), self.streams);
                put(c, to.add(64), self.streams);
            } else {
                put(a, to, self.streams);
                put(b, to.add(32), self.streams);
            }
        }
        (self.held, self.done) = (c, self.done + 1);
    }

    /// Writes what is held, and returns how many blocks there were.
    #[inline(always)]
    pub(super) fn finish(self) -> usize {
        if CAN_STREAM && self.done % 2 == 1 {
            self.held.store_slice(&mut self.row[self.done - 1][64..]);
        }
        self.done
    }
}

/// Streams all whole lines of `to`.
pub(super) fn copy(isa: Token, from: &[u8], to: &mut [u8]) {
    with_simd!(isa, simd => copy_by_lines(simd, from, to, true, |_| ()));
}

/// Copies forwards, and calls `before` with the index of each whole line of `to`, which are what `streams`.
#[inline(always)]
pub(super) fn copy_by_lines<S: Arch>(simd: S, from: &[u8], to: &mut [u8], streams: bool, before: impl Fn(usize)) {
    let head = (to.as_ptr().addr().wrapping_neg() % LINE).min(to.len());
    let ((to_head, to), (from_head, from)) = (to.split_at_mut(head), from.split_at(head));
    let ((to, to_tail), (from, from_tail)) = (to.as_chunks_mut::<LINE>(), from.as_chunks::<LINE>());
    for (index, (to, from)) in to.iter_mut().zip(from).enumerate() {
        before(index);
        // SAFETY: `to` is a line.
        unsafe { put_line(u8x64::load_array_ref(simd, from), to.as_mut_ptr(), streams) };
    }
    to_head.copy_from_slice(from_head);
    to_tail.copy_from_slice(from_tail);
}

pub(super) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
}
