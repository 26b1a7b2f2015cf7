//! Scores from a model's logits. `libm`'s functions give the same bits on every processor, and scores.cuh does on a GPU.

pub(super) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + libm::expf(-logit))
}

/// What gives one of `logits` its share of 1.
pub(super) fn softmax(logits: &[f32]) -> impl Fn(f32) -> f32 + use<> {
    let most = logits.iter().copied().fold(f32::MIN, f32::max);
    let total: f32 = logits.iter().map(|logit| libm::expf(logit - most)).sum();
    move |logit| libm::expf(logit - most) / total
}

/// The first of the largest, with its index.
#[inline(always)]
pub(super) fn largest(values: impl Iterator<Item = f32>) -> (u32, f32) {
    (0..).zip(values).fold((0, f32::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best })
}
