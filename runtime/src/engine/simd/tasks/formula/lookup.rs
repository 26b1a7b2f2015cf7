//! Loads from places that vary.

use fearless_simd::prelude::*;

use super::kernels::Stream;

/// Looks `pixels` indices up in a table of `entries`. `bytes` are an index's and an entry's.
///
/// # Safety
///
/// There are that many indices and results, a multiple of 64, and the indices lie inside the table.
#[inline(always)]
pub(in crate::engine::simd::tasks) unsafe fn by_index<S: Simd>(
    _simd: S,
    bytes: [usize; 2],
    indices: *const u8,
    (table, _entries): (*const u8, usize),
    results: *mut u8,
    pixels: usize,
) {
    let one_by_one = match bytes {
        [1, 1] => one_by_one::<u8, u8>,
        [1, 2] => one_by_one::<u8, u16>,
        [1, _] => one_by_one::<u8, u32>,
        [_, 1] => one_by_one::<u16, u8>,
        [_, 2] => one_by_one::<u16, u16>,
        _ => one_by_one::<u16, u32>,
    };
    // SAFETY: as the caller promises.
    unsafe { one_by_one(indices, table, results, pixels) }
}

/// Not inlined into vector code, where the compiler would build each vector from single loads, which is slower.
#[inline(never)]
unsafe fn one_by_one<I: Copy + Into<usize>, T: Copy>(
    indices: *const u8,
    table: *const u8,
    results: *mut u8,
    pixels: usize,
) {
    let (indices, table, results) = (indices.cast::<I>(), table.cast::<T>(), results.cast::<T>());
    for group in (0..pixels).step_by(8) {
        for at in group..group + 8 {
            // SAFETY: as `by_index` is promised.
            unsafe { results.add(at).write(table.add(indices.add(at).read().into()).read()) };
        }
    }
}

/// Fetches samples of `bytes` at 16-bit coordinates.
///
/// # Safety
///
/// As for [`by_index`], and the coordinates lie inside the picture.
pub(super) unsafe fn by_place(bytes: usize, operands: [Stream; 4], results: *mut u8, pixels: usize) {
    #[inline(never)]
    unsafe fn fetch<T: Copy>([x, y, picture, _]: [Stream; 4], results: *mut u8, pixels: usize) {
        const SAMPLES: usize = super::kernels::BLOCK / 2;
        for block in 0..pixels / SAMPLES {
            // SAFETY: as the caller promises.
            unsafe {
                let [x, y] = [x, y].map(|stream| stream.start.add(block * stream.step).cast::<u16>());
                for at in 0..SAMPLES {
                    let row = picture.start.add(usize::from(*y.add(at)) * picture.step).cast::<T>();
                    results.cast::<T>().add(block * SAMPLES + at).write(*row.add(usize::from(*x.add(at))));
                }
            }
        }
    }
    let fetch = match bytes {
        1 => fetch::<u8>,
        2 => fetch::<u16>,
        _ => fetch::<u32>,
    };
    // SAFETY: as the caller promises.
    unsafe { fetch(operands, results, pixels) }
}
