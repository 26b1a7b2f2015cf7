//! Stages for a mosaic, with random parameters.

use fastrand::Rng;
use planeflow::FrameSpec;
use planeflow_pipelines::ops::*;

use super::operations::{Described, between, described};
use super::pick;

fn list<T>(count: usize, item: impl FnMut() -> T) -> Vec<T> {
    std::iter::repeat_with(item).take(count).collect()
}

fn defects(random: &mut Rng, input: &FrameSpec) -> Defects {
    let mut defects = Defects::default();
    defects.threshold = random.bool().then(|| random.u16(..40));
    defects.pixels = list(random.usize(..6), || [random.u32(..input.size.width), random.u32(..input.size.height)]);
    defects
}

fn shading(random: &mut Rng) -> Shading {
    let (mut shading, colors) = (Shading::default(), pick(random, &[1, 3, 4]));
    let [across, down] = [random.usize(2..20), random.usize(2..20)];
    shading.black = random.u16(..70);
    if random.bool() {
        shading.grid = list(colors, || list(down, || list(across, || between(random, 0.3, 2.0))));
    } else {
        shading.radial = list(colors, || list(random.usize(1..=4), || between(random, -0.2, 0.6)));
    }
    shading
}

pub(super) fn operation(random: &mut Rng, input: &FrameSpec) -> Described {
    match random.u8(..6) {
        0 | 1 => described(Levels::new(random.u16(..100), [0; 3].map(|_| between(random, 0.0, 3.0)))),
        2 => described(defects(random, input)),
        3 => described(shading(random)),
        _ => {
            let mut demosaic = Demosaic::default();
            demosaic.method = pick(random, &[DemosaicMethod::Bilinear, DemosaicMethod::Malvar]);
            described(demosaic)
        }
    }
}
