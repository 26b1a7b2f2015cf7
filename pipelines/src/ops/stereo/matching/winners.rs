//! From each pixel's least total to its result: the fraction, the confidence and the left-right check.

use super::search::{PARTS, Search};

/// What a row's pixels found.
pub(super) struct Winners<'a> {
    pub(super) disparities: &'a mut [u8],
    /// The totals one disparity below, at the winner, and one above.
    pub(super) totals: [&'a mut [u8]; 3],
    /// The least total that is more than one disparity away.
    pub(super) rivals: &'a mut [u8],
    /// 0 where the window is all black, as it is outside a rectified picture.
    pub(super) lit: &'a mut [u8],
    pub(super) confidences: &'a mut [u8],
    pub(super) codes: &'a mut [u16],
    /// For each pixel of the right picture, the least total and disparity that chose it. The last stands for the outside.
    pub(super) claims: &'a mut [u16],
}

/// Exact for such small numbers, and unlike an integer division, it has SIMD instructions.
#[inline(always)]
fn quotient(dividend: i32, divisor: i32) -> i32 {
    // SAFETY: the divisor is at least 1, so the result is finite and no larger than the dividend, which is of 17 bits.
    unsafe { (dividend as f32 / divisor.max(1) as f32).to_int_unchecked() }
}

impl Winners<'_> {
    #[inline(always)]
    pub(super) fn write(&mut self, search: &Search, row: &mut [u16]) {
        let Search { width, minimum, range, least_confidence, tolerance, samples, .. } = *search;
        let [below, totals, above] = self.totals.each_ref().map(|totals| &totals[..width]);
        let (disparities, rivals, lit) = (&self.disparities[..width], &self.rivals[..width], &self.lit[..width]);
        let (confidences, codes) = (&mut self.confidences[..width], &mut self.codes[..width]);
        for x in 0..width {
            let [disparity, total, rival] = [disparities[x], totals[x], rivals[x]].map(i32::from);
            let (fall, rise) = (i32::from(below[x]) - total, i32::from(above[x]) - total);
            // A census cost rises in a V, not a parabola.
            let fraction = quotient((fall - rise) * (PARTS / 2), fall.max(rise));
            let is_inside = (disparity > 0) & (disparity < range as i32 - 1);
            codes[x] = (1 + disparity * PARTS + if is_inside { fraction } else { 0 }) as u16;
            let confidence = quotient((rival - total) * 255, rival) as u8;
            confidences[x] = if (confidence >= least_confidence) & (lit[x] != 0) { confidence } else { 0 };
        }
        let claims = &mut self.claims[..=width];
        let partner = |x: usize| x.wrapping_add_signed(-(minimum as isize) - isize::from(disparities[x])).min(width);
        claims.fill(u16::MAX);
        for x in (0..width).filter(|&x| confidences[x] != 0) {
            claims[partner(x)] = claims[partner(x)].min(u16::from_le_bytes([disparities[x], totals[x]]));
        }
        for x in 0..width {
            let agrees = (claims[partner(x)] as u8).abs_diff(disparities[x]) <= tolerance;
            confidences[x] *= u8::from(agrees & (partner(x) < width));
        }
        let known = codes.iter().zip(&*confidences).map(|(&code, &sure)| (if sure == 0 { 0 } else { code }, sure));
        if samples == 1 {
            row.iter_mut().zip(known).for_each(|(pixel, (code, _))| *pixel = code);
        } else {
            row.as_chunks_mut()
                .0
                .iter_mut()
                .zip(known)
                .for_each(|(pixel, (code, sure))| *pixel = [code, sure.into(), 0]);
        }
    }
}
