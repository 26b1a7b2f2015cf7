//! Operations with random parameters.

use std::fmt::Debug;

use fastrand::Rng;
use planeflow::FrameSpec;
use planeflow::primitive::{Border, Operation};

use super::formula::RandomFormula;
use super::pick;
use super::primitives::Bare;

pub(super) fn border(random: &mut Rng) -> Border {
    pick(random, &[Border::Replicate, Border::Mirror, Border::Zero])
}

pub(super) fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low + random.f64() * (high - low)
}

pub(super) type Described = (Box<dyn Operation>, String);

pub(super) fn described(operation: impl Operation + Debug + 'static) -> Described {
    let description = format!("{operation:?}");
    (Box::new(operation), description)
}

/// An operation that may or may not suit `input`.
pub(super) fn operation(random: &mut Rng, input: &FrameSpec) -> Described {
    match random.u8(..32) {
        0..6 => super::color::operation(random, input),
        6..13 => super::geometry::operation(random, input),
        13..18 => super::filter::operation(random, input),
        18..21 => super::raw::operation(random, input),
        21 | 22 => super::adaptive::operation(random),
        23..28 => described(RandomFormula { seed: random.u64(..), inputs: random.usize(1..=2) }),
        _ => described(Bare { seed: random.u64(..) }),
    }
}
