//! Stages that measure or remember, with random parameters.

use fastrand::Rng;
use planeflow_pipelines::ops::*;

use super::operations::{Described, between, described};
use super::pick;

pub(super) fn operation(random: &mut Rng) -> Described {
    match random.u8(..12) {
        0 => described(Threshold::new(pick(random, &[96.0, 96.5, 127.0, 20000.0, -1.0, 1e9]))),
        1 => described(Otsu::default()),
        2 => described(AdaptiveThreshold::new(pick(random, &[3, 9, 17]), between(random, -9.0, 9.0))),
        3 => described(Canny::new(between(random, 0.0, 200.0), between(random, 200.0, 900.0))),
        4 => {
            let mut histogram = Histogram::default();
            histogram.bins = pick(random, &[1, 7, 256, 2048]);
            described(histogram)
        }
        5 => described(Statistics::default()),
        6 => described(Equalize::default()),
        7 => {
            let mut clahe = Clahe::default();
            (clahe.clip, clahe.tiles) = (pick(random, &[0.0, 1.2, 40.0]), [random.u32(1..12), random.u32(1..12)]);
            described(clahe)
        }
        8 => described(WhiteBalance::default()),
        9 => {
            let mut exposure = Exposure::default();
            (exposure.target, exposure.speed) = (between(random, 0.3, 1.0), between(random, 0.1, 1.0));
            described(exposure)
        }
        10 => described(Previous::default()),
        _ => {
            let mut denoise = TemporalDenoise::default();
            (denoise.strength, denoise.motion) = (between(random, 0.0, 0.99), between(random, 0.005, 1.0));
            described(denoise)
        }
    }
}
