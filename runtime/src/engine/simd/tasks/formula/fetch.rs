//! Fetches whose row varies along the line.

use super::kernels::{BLOCK, Stream};

/// Fetches samples of `bytes` at 16-bit coordinates.
///
/// # Safety
///
/// There are that many coordinates and results, a multiple of 64, and the coordinates lie inside the picture.
pub(super) unsafe fn by_place(bytes: usize, operands: [Stream; 3], results: *mut u8, pixels: usize) {
    #[inline(never)]
    unsafe fn fetch<T: Copy>([x, y, picture]: [Stream; 3], results: *mut u8, pixels: usize) {
        const SAMPLES: usize = BLOCK / 2;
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
