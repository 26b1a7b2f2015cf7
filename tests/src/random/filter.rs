//! Filters with random parameters.

use fastrand::Rng;
use planeflow::FrameSpec;
use planeflow_pipelines::ops::*;

use super::operations::{Described, border, described};
use super::pick;

pub(super) fn operation(random: &mut Rng, _input: &FrameSpec) -> Described {
    match random.u8(..2) {
        0 => described(Gaussian::new(pick(random, &[3, 5, 7]), border(random))),
        _ => described(Gradient::new(pick(random, &[Norm::L1, Norm::L2]), border(random))),
    }
}
