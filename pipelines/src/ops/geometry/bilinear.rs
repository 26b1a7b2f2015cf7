//! Reading between the pixels of 8-bit pictures in a routine, with a pixel's lanes side by side in one word.

/// The same for a kernel.
pub(super) const CUDA_SOURCE: &str = include_str!("bilinear.cuh");
const LOW_BYTES: u64 = 0x00FF_00FF_00FF_00FF;

/// Up to four samples, each in the low byte of 16 bits.
pub(super) type Pixel = u64;

#[inline(always)]
fn spread(bytes: u32) -> Pixel {
    let halves = (u64::from(bytes) | u64::from(bytes) << 16) & 0x0000_FFFF_0000_FFFF;
    (halves | halves << 8) & LOW_BYTES
}

/// Lanes past a pixel's own hold anything.
#[inline(always)]
pub(super) fn load<const LANES: usize>(bytes: &[u8], at: usize) -> Pixel {
    if LANES == 1 {
        return bytes[at].into();
    } else if let Some(word) = bytes.get(at..at + 4) {
        return spread(bytemuck::pod_read_unaligned(word));
    }
    let mut word = [0; 4];
    word[..LANES].copy_from_slice(&bytes[at..at + LANES]);
    spread(u32::from_le_bytes(word))
}

#[inline(always)]
pub(super) fn store<const LANES: usize>(pixel: Pixel) -> [u8; LANES] {
    std::array::from_fn(|lane| (pixel >> (16 * lane)) as u8)
}

/// `share` 256ths of the way from `a` to `b`.
#[inline(always)]
pub(super) fn mix(a: Pixel, b: Pixel, share: u64) -> Pixel {
    (a * (256 - share) + b * share + 0x0080_0080_0080_0080) >> 8 & LOW_BYTES
}

/// Of the pixels at the top left, the top right, the bottom left and the bottom right.
#[inline(always)]
pub(super) fn between([a, b, c, d]: [Pixel; 4], [across, down]: [u64; 2]) -> Pixel {
    mix(mix(a, b, across), mix(c, d, across), down)
}
