//! The background of each sample: three values that it has been near, and how often.
//!
//! Values are in 128ths of a level, so that all fits 16 bits.

use bytemuck::{NoUninit, Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{i16x16, u8x16, u8x32, u16x16};

pub(super) const LANES: usize = 16;
const MODES: usize = 3;
/// The largest distance that counts towards a sample's noise, and the multiple of the mean distance that is still noise.
const NOISIEST: i16 = 12 << 7;
const SPREADS: i16 = 5;

/// Kernels read it as it lies.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct Rule {
    pub(super) threshold: i16,
    pub(super) history: i16,
}

/// Of neighbouring samples of one component.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Model {
    means: [[i16; LANES]; MODES],
    /// In frames. A mode of no weight is not in use.
    weights: [[i16; LANES]; MODES],
    /// How far from a mean a sample may be by noise alone.
    spread: [i16; LANES],
}

impl Model {
    /// Learns from `samples`, and returns -1 for each that is not background.
    #[inline(always)]
    fn judge<S: Simd>(&mut self, simd: S, samples: i16x16<S>, rule: Rule) -> i16x16<S> {
        let splat = |value| i16x16::splat(simd, value);
        let zero = splat(0);
        let value = samples << 7;
        let spread = i16x16::from_slice(simd, &self.spread);
        let limit = spread.max(rule.threshold);
        let mut means = [zero; MODES];
        let mut weights = [zero; MODES];
        // A mode's weight where the sample is near it, with its number below to break ties.
        let mut claims = [zero; MODES];
        let mut ranks = [zero; MODES];
        for mode in 0..MODES {
            means[mode] = i16x16::from_slice(simd, &self.means[mode]);
            weights[mode] = i16x16::from_slice(simd, &self.weights[mode]);
            ranks[mode] = (weights[mode] << 2) + mode as i16;
            claims[mode] = (value - means[mode]).abs().simd_gt(limit).select(zero, ranks[mode]);
        }
        let total = weights[0] + weights[1] + weights[2];
        let best = claims[0].max(claims[1]).max(claims[2]);
        let weight = best >> 2;
        let is_new = weight.simd_eq(zero);
        // A new value takes the place of the lightest.
        let chosen = is_new.select(ranks[0].min(ranks[1]).min(ranks[2]), best);
        let is_chosen = [ranks[0].simd_eq(chosen), ranks[1].simd_eq(chosen), ranks[2].simd_eq(chosen)];
        let mean = is_chosen[0].select(means[0], is_chosen[1].select(means[1], means[2]));
        let miss = value - mean;
        let next_mean = is_new.select(value, mean + ((miss + 16) >> 5));
        let next_weight = total.simd_eq(zero).select(splat(rule.history / 2), weight + 1);
        let noise = miss.abs().min(NOISIEST) * SPREADS;
        is_new.select(spread, spread + ((noise - spread) >> 5)).store_slice(&mut self.spread);
        let is_full = total.simd_gt(rule.history);
        for mode in 0..MODES {
            let weight = is_chosen[mode].select(next_weight, weights[mode]);
            is_full.select(weight - (weight >> 3), weight).store_slice(&mut self.weights[mode]);
            is_chosen[mode].select(next_mean, means[mode]).store_slice(&mut self.means[mode]);
        }
        total.simd_gt(weight << 3).select(splat(-1), zero)
    }
}

/// Sixteen samples from the start of `bytes`, which are `step` bytes apart. Those past its end are zeros.
#[inline(always)]
fn load<S: Simd>(simd: S, bytes: &[u8], step: usize) -> i16x16<S> {
    match step {
        1 if bytes.len() >= LANES => {
            let (low, high) = u8x16::from_slice(simd, &bytes[..LANES]).widen();
            low.combine(high).cast_signed()
        }
        2 if bytes.len() >= 2 * LANES => {
            let pairs: u16x16<S> = u8x32::from_slice(simd, &bytes[..2 * LANES]).bitcast();
            (pairs & 255).cast_signed()
        }
        _ => i16x16::from_fn(simd, |lane| bytes.get(lane * step).map_or(0, |&sample| sample.into())),
    }
}

/// Sets each of `marks` whose sample is not background. The samples are `step` bytes apart in `row`.
#[inline(always)]
pub(super) fn mark_row<S: Simd>(
    simd: S,
    models: &mut [Model],
    (row, step): (&[u8], usize),
    rule: Rule,
    marks: &mut [u8],
) {
    for (index, (model, marks)) in models.iter_mut().zip(marks.chunks_mut(LANES)).enumerate() {
        let (low, high) = model.judge(simd, load(simd, &row[index * LANES * step..], step), rule).split();
        let found: u8x16<S> = low.saturating_narrow(high).bitcast();
        if marks.len() == LANES {
            (found | u8x16::from_slice(simd, marks)).store_slice(marks);
        } else {
            marks.iter_mut().zip(found.as_slice()).for_each(|(mark, found)| *mark |= found);
        }
    }
}
