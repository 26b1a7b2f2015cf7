//! Looking a line up in a table.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{u8x16, u8x32};

use crate::engine::simd::arch::Arch;
use crate::engine::simd::streaming::put_line;

/// Looks `pixels` indices up in a table of `entries`. `bytes` are an index's and an entry's.
///
/// # Safety
///
/// There are that many indices and results, a multiple of 64, and the indices lie inside the table.
#[inline(always)]
pub(super) unsafe fn by_index<S: Arch>(
    simd: S,
    bytes: [usize; 2],
    indices: *const u8,
    (table, entries): (*const u8, usize),
    (results, streams): (*mut u8, bool),
    pixels: usize,
) {
    if bytes == [1, 1] && has_shuffles(simd) {
        let mut whole = [0; 256];
        // SAFETY: as the caller promises.
        return unsafe {
            whole[..entries].copy_from_slice(std::slice::from_raw_parts(table, entries));
            by_shuffles(simd, indices.cast(), &whole, (results, streams), pixels / 64);
        };
    }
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

#[inline(always)]
fn has_shuffles<S: Arch>(simd: S) -> bool {
    #[cfg(target_arch = "x86_64")]
    return simd.level().as_avx2().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    {
        let _ = simd;
        cfg!(target_arch = "aarch64")
    }
}

/// NEON looks up in 64 bytes at once, and gives 0 past them.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
unsafe fn by_shuffles<S: Arch>(
    simd: S,
    indices: *const [u8; 64],
    table: &[u8; 256],
    (results, streams): (*mut u8, bool),
    blocks: usize,
) {
    for block in 0..blocks {
        // SAFETY: as `by_index` is promised.
        let (index, mut found) = (u8x64::load_array(simd, unsafe { indices.add(block).read() }), u8x64::splat(simd, 0));
        for (first, part) in [0, 64, 128, 192].into_iter().zip(table.as_chunks().0) {
            found |= u8x64::load_array_ref(simd, part).swizzle_dyn_precise(index - first);
        }
        // SAFETY: as `by_index` is promised.
        unsafe { put_line(found, results.add(64 * block), streams) };
    }
}

/// AVX2 looks up in 16 bytes by an index's low bits, and gives 0 for a negative one. So as an index falls by 16 at a
/// time, it picks from each part of a half of the table up to its own, and each part holds its change from the last.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn by_shuffles<S: Arch>(
    simd: S,
    indices: *const [u8; 64],
    table: &[u8; 256],
    (results, streams): (*mut u8, bool),
    blocks: usize,
) {
    let mut changes = [[u8x32::splat(simd, 0); 8]; 2];
    for (changes, half) in changes.iter_mut().zip(table.as_chunks::<128>().0) {
        let mut last = u8x32::splat(simd, 0);
        for (change, part) in changes.iter_mut().zip(half.as_chunks().0) {
            let part = u8x32::block_splat(u8x16::load_array_ref(simd, part));
            (*change, last) = (part ^ last, part);
        }
    }
    for block in 0..blocks {
        // SAFETY: as `by_index` is promised.
        let index = u8x64::load_array(simd, unsafe { indices.add(block).read() });
        let (mut rest, mut found) = (index & 127, [u8x64::splat(simd, 0); 2]);
        for part in 0..8 {
            for (found, changes) in found.iter_mut().zip(&changes) {
                *found ^= changes[part].combine(changes[part]).swizzle_dyn_within_blocks(rest);
            }
            rest -= 16;
        }
        // SAFETY: as `by_index` is promised.
        unsafe {
            put_line(index.cast_signed().simd_lt(0).select(found[1], found[0]), results.add(64 * block), streams)
        };
    }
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
    for group in 0..pixels / 16 {
        for at in 0..16 {
            // SAFETY: as `by_index` is promised.
            unsafe {
                results.add(16 * group).add(at).write(table.add(indices.add(16 * group).add(at).read().into()).read())
            };
        }
    }
}
