//! A plane's rows in host memory, whatever its tiling.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

use super::Plane;
use super::plane::{GOB_BYTES, GOB_ROWS, GOB_WIDTH, Gob, RUN};

/// How many GOBs ahead a copy asks for. Neighbouring GOBs lie a block apart, too far for the hardware to guess.
const PREFETCH_GOBS: usize = 4;
/// How many rows ahead a reader of one tiled row asks for. Two rows share their cache lines.
const PREFETCH_ROWS: usize = 4;
/// A plane this large would not stay in cache, so writing it need not read it first.
const STREAMED_BYTES: usize = 2 << 20;

/// A plane to read.
pub(crate) struct Rows<'a> {
    memory: &'a [u8],
    pub(crate) plane: Plane,
}

impl<'a> Rows<'a> {
    pub(crate) fn new(memory: &'a [u8], plane: Plane) -> Self {
        Self { memory, plane }
    }

    /// Row `y`: in place if pitch-linear, else gathered into `spare`.
    #[inline]
    pub(crate) fn row<'b>(&'b self, y: usize, spare: &'b mut [u8]) -> &'b [u8] {
        self.row_before(y, y + PREFETCH_ROWS, spare)
    }

    /// As [`row`](Self::row). While it gathers, it asks for row `later`, which need not exist.
    #[inline]
    pub(crate) fn row_before<'b>(&'b self, y: usize, later: usize, spare: &'b mut [u8]) -> &'b [u8] {
        if !self.plane.is_tiled() {
            return self.run(0, y, self.plane.row_bytes);
        }
        let row = &mut spare[..self.plane.row_bytes];
        self.gather(y, later, row);
        row
    }

    fn gather(&self, y: usize, later: usize, row: &mut [u8]) {
        let ahead = self.plane.address(0, later).wrapping_sub(self.plane.address(0, y));
        for_each_run(&self.plane, y, |columns, address| {
            prefetch(self.memory.as_ptr().wrapping_add(address).wrapping_add(ahead));
            copy_run(&mut row[columns], &self.memory[address..]);
        });
    }

    #[inline]
    pub(crate) fn copy_row(&self, y: usize, row: &mut [u8]) {
        if !self.plane.is_tiled() {
            return row.copy_from_slice(self.run(0, y, self.plane.row_bytes));
        }
        self.gather(y, y + PREFETCH_ROWS, row);
    }

    #[inline]
    fn run(&self, x: usize, y: usize, length: usize) -> &[u8] {
        &self.memory[self.plane.address(x, y)..][..length]
    }
}

/// Some rows of a plane, to write. In block-linear, different rows interleave, so these are not one slice.
pub(crate) struct RowsMut<'a> {
    start: NonNull<u8>,
    pub(crate) plane: Plane,
    rows: Range<usize>,
    memory: PhantomData<&'a mut [u8]>,
}

impl<'a> RowsMut<'a> {
    pub(crate) fn new(memory: &'a mut [u8], plane: Plane) -> Self {
        assert!(plane.span().end <= memory.len());
        // SAFETY: the memory holds the plane and is exclusively borrowed.
        unsafe { Self::band(NonNull::from(memory).cast(), plane, 0..plane.rows) }
    }

    /// # Safety
    ///
    /// The memory at `start` holds `plane`, and nothing else touches these of its rows for `'a`.
    pub(crate) unsafe fn band(start: NonNull<u8>, plane: Plane, rows: Range<usize>) -> Self {
        assert!(rows.end <= plane.rows);
        Self { start, plane, rows, memory: PhantomData }
    }

    /// Lets `fill` write row `y`: in place if pitch-linear, else in `spare`, from where it is scattered.
    #[inline(always)]
    pub(crate) fn write(&mut self, y: usize, spare: &mut [u8], fill: impl FnOnce(&mut [u8])) {
        let (plane, start) = (self.plane, self.start);
        assert!(self.rows.contains(&y));
        // SAFETY: only called with runs of row `y`, which is ours.
        let run = |address, length| unsafe { NonNull::slice_from_raw_parts(start.add(address), length).as_mut() };
        let row =
            if plane.is_tiled() { &mut spare[..plane.row_bytes] } else { run(plane.address(0, y), plane.row_bytes) };
        fill(row);
        if plane.is_tiled() {
            for_each_run(&plane, y, |columns, address| copy_run(run(address, columns.len()), &row[columns]));
        }
    }

    /// The bytes that lie together from byte `x` of row `y` on.
    #[inline]
    fn run(&mut self, x: usize, y: usize) -> &mut [u8] {
        assert!(self.rows.contains(&y) && x < self.plane.row_bytes);
        // SAFETY: the run is part of one of our rows.
        unsafe {
            NonNull::slice_from_raw_parts(self.start.add(self.plane.address(x, y)), self.plane.run_at(x)).as_mut()
        }
    }

    /// The GOB whose corner is byte `x` of row `y`.
    #[inline]
    fn gob(&mut self, x: usize, y: usize) -> &mut [u8; GOB_BYTES] {
        assert!(self.rows.start <= y && y + GOB_ROWS <= self.rows.end && x + GOB_WIDTH <= self.plane.row_bytes);
        assert!(self.plane.is_tiled() && is_gob_corner(&self.plane, x, y));
        // SAFETY: every byte of the GOB belongs to one of our rows.
        unsafe { self.start.add(self.plane.address(x, y)).cast().as_mut() }
    }
}

#[inline(always)]
fn for_each_run(plane: &Plane, y: usize, mut visit: impl FnMut(Range<usize>, usize)) {
    let second_run = plane.gob().offset(RUN, 0);
    let starts = [0, second_run, GOB_BYTES / 2, GOB_BYTES / 2 + second_run];
    let mut x = 0;
    while x < plane.row_bytes {
        let address = plane.address(x, y);
        if (x + plane.origin[0]).is_multiple_of(GOB_WIDTH) && x + GOB_WIDTH <= plane.row_bytes {
            for (part, start) in (0..GOB_WIDTH).step_by(RUN).zip(starts) {
                visit(x + part..x + part + RUN, address + start);
            }
            x += GOB_WIDTH;
        } else {
            let end = x + plane.run_at(x);
            visit(x..end, address);
            x = end;
        }
    }
}

#[inline(always)]
fn copy_run(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(&from[..to.len()]);
}

fn is_gob_corner(plane: &Plane, x: usize, y: usize) -> bool {
    (x + plane.origin[0]).is_multiple_of(GOB_WIDTH) && (y + plane.origin[1]).is_multiple_of(GOB_ROWS)
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    };
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
    let _ = address;
}

fn prefetch_gob(start: *const u8, plane: &Plane, x: usize, y: usize) {
    let gob = start.wrapping_add(plane.address(x, y));
    (0..GOB_BYTES).step_by(64).for_each(|line| prefetch(gob.wrapping_add(line)));
}

/// Copies `to`'s rows from the same rows of `from`, leaving padding alone.
pub(crate) fn copy_rows(from: &Rows, to: &mut RowsMut) {
    let (Range { start: mut y, end }, row_bytes) = (to.rows.clone(), to.plane.row_bytes);
    let tiled = match (from.plane.is_tiled(), to.plane.is_tiled()) {
        (true, false) => Some(from.plane),
        (false, true) => Some(to.plane),
        _ => None,
    };
    while y < end {
        let (mut done, mut rows) = (0, 1);
        if tiled.is_some_and(|plane| is_gob_corner(&plane, 0, y)) && y + GOB_ROWS <= end {
            (done, rows) = (row_bytes / GOB_WIDTH * GOB_WIDTH, GOB_ROWS);
            // With the order as a constant, so is every offset.
            match (from.plane.tiling.blocks(), to.plane.gob()) {
                (Some((_, Gob::Tegra)), _) => rows = detile_gobs(from, to, y, done, Gob::Tegra),
                (Some((_, Gob::Turing)), _) => rows = detile_gobs(from, to, y, done, Gob::Turing),
                (None, Gob::Tegra) => tile_gobs(from, to, y, done, Gob::Tegra),
                (None, Gob::Turing) => tile_gobs(from, to, y, done, Gob::Turing),
            }
        }
        for y in y..y + rows {
            let mut x = done;
            while x < row_bytes {
                let run = to.run(x, y);
                let length = run.len().min(from.plane.run_at(x));
                run[..length].copy_from_slice(from.run(x, y, length));
                x += length;
            }
        }
        y += rows;
    }
}

/// Writes a run, past the caches if `streams`, which needs an address that is a multiple of its length.
#[inline(always)]
fn store_run(to: &mut [u8; RUN], from: &[u8], streams: bool) {
    #[cfg(target_arch = "x86_64")]
    if streams {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
        // SAFETY: both hold a run, the caller has checked the alignment, and it fences before anything reads.
        return unsafe { _mm_stream_si128(to.as_mut_ptr().cast(), _mm_loadu_si128(from[..RUN].as_ptr().cast())) };
    }
    // Arm's cores notice whole lines being written, and skip reading them by themselves.
    let _ = streams;
    copy_run(to, from);
}

/// Copies `width` bytes of a row of GOBs from `y` on, or of several, and returns how many rows that was.
#[inline(always)]
fn detile_gobs(from: &Rows, to: &mut RowsMut, y: usize, width: usize, order: Gob) -> usize {
    assert!(to.rows.contains(&y) && width <= to.plane.row_bytes && !to.plane.is_tiled());
    let (first, pitch) = (to.start.as_ptr().wrapping_add(to.plane.address(0, y)), to.plane.pitch);
    let is_aligned = (first.addr() | pitch).is_multiple_of(GOB_WIDTH);
    let streams = cfg!(target_arch = "x86_64") && to.plane.span().len() >= STREAMED_BYTES && is_aligned;
    // Streamed lines may go anywhere, so the source can be read a block at a time, in the order that it lies in.
    let most = if streams { from.plane.rows_to_block_end(y) } else { GOB_ROWS };
    let rows = most.min((to.rows.end - y) / GOB_ROWS * GOB_ROWS);
    let column = |x| (y..y + rows).step_by(GOB_ROWS).map(move |y| (x, y));
    let mut coming = (0..width).step_by(GOB_WIDTH).flat_map(column).skip(PREFETCH_GOBS);
    for x in (0..width).step_by(GOB_WIDTH) {
        let gobs = from.run(x, y, rows * GOB_WIDTH).as_chunks::<GOB_BYTES>().0;
        for (index, gob) in gobs.iter().enumerate() {
            if let Some((x, y)) = coming.next() {
                prefetch_gob(from.memory.as_ptr(), &from.plane, x, y);
            }
            for row in 0..GOB_ROWS {
                // SAFETY: `to` is pitch-linear, the rows are ours, and `width` is at most a row.
                let line: &mut [[u8; RUN]; GOB_WIDTH / RUN] =
                    unsafe { &mut *first.add((index * GOB_ROWS + row) * pitch + x).cast() };
                for (part, run) in line.iter_mut().enumerate() {
                    store_run(run, &gob[order.offset(part * RUN, row)..], streams);
                }
            }
        }
    }
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
    rows
}

#[inline(always)]
fn tile_gobs(from: &Rows, to: &mut RowsMut, y: usize, width: usize, order: Gob) {
    let lines: [&[u8]; GOB_ROWS] = std::array::from_fn(|row| from.run(0, y + row, width));
    for x in (0..width).step_by(GOB_WIDTH) {
        prefetch_gob(to.start.as_ptr(), &to.plane, x + PREFETCH_GOBS * GOB_WIDTH, y);
        let gob = to.gob(x, y);
        for (row, line) in lines.iter().enumerate() {
            let line = &line[x..x + GOB_WIDTH];
            for part in (0..GOB_WIDTH).step_by(RUN) {
                copy_run(&mut gob[order.offset(part, row)..][..RUN], &line[part..]);
            }
        }
    }
}
