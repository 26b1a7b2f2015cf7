//! Per-pixel stages with random parameters.

use fastrand::Rng;
use planeflow::FrameSpec;
use planeflow_pipelines::ops::*;

use super::operations::{Described, between, described};
use super::pick;

pub(super) fn operation(random: &mut Rng, _input: &FrameSpec) -> Described {
    match random.u8(..6) {
        0 | 1 => described(Convert::new(super::format(random))),
        2 => described(ColorMatrix::new([[0; 3]; 3].map(|row| row.map(|_| between(random, -1.0, 2.2))))),
        3 => {
            let mut gamma = Gamma::default();
            gamma.curve = pick(random, &[Curve::Srgb, Curve::Bt709, Curve::Linear]);
            described(gamma)
        }
        4 => {
            let mut tensor = ToTensor::new();
            (tensor.mean, tensor.std) = (vec![random.f64()], vec![between(random, 0.1, 1.0)]);
            tensor.dtype = pick(random, &[TensorType::F32, TensorType::F16]);
            tensor.layout = pick(random, &[TensorLayout::Chw, TensorLayout::Hwc]);
            tensor.order = pick(random, &[None, Some(ChannelOrder::Bgr)]);
            described(tensor)
        }
        _ => described(AbsDiff::default()),
    }
}
