//! Per-pixel stages with random parameters.

use fastrand::Rng;
use planeflow::surface::Format;
use planeflow::{ColorRange, FrameSpec};
use planeflow_pipelines::ops::*;

use super::operations::{Described, between, described};
use super::pick;

pub(super) fn operation(random: &mut Rng, input: &FrameSpec) -> Described {
    match random.u8(..14) {
        0 | 1 => described(Convert::new(super::format(random))),
        5 => {
            let mut convert = Convert::new(pick(random, &[Format::Nv12, Format::I420, Format::Uyvy]));
            convert.color = pick(random, &[None, Some(planeflow::ColorMatrix::Bt709)]);
            convert.range = pick(random, &[None, Some(ColorRange::Full)]);
            described(convert)
        }
        6 => {
            let mut hsv = Hsv::default();
            hsv.inverse = random.bool();
            described(hsv)
        }
        7 => described(Split::new(random.usize(..4))),
        8 => {
            let tables = if random.bool() { 1 } else { input.format.components().count() };
            let mut tables: Vec<Vec<u16>> =
                (0..tables).map(|_| (0..256).map(|_| random.u16(..256)).collect()).collect();
            described(Lut::new(if tables.len() == 1 {
                LutTable::Shared(tables.remove(0))
            } else {
                LutTable::PerChannel(tables)
            }))
        }
        9 => {
            let mut blend = Blend::weighted([0; 2].map(|_| between(random, -1.0, 2.0)));
            blend.offset = between(random, -50.0, 50.0);
            described(if random.u8(..3) == 0 { Blend::default() } else { blend })
        }
        10 if random.bool() => described(Mask::default()),
        10 => described(Merge::default()),
        11 => described(InRange::new(vec![between(random, 1.0, 100.0)], vec![between(random, 110.0, 250.0)])),
        12 => described(Bitwise::new(pick(
            random,
            &[BitOperator::And, BitOperator::Or, BitOperator::Xor, BitOperator::Not],
        ))),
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
