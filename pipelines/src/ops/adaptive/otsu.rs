use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Tile;
use planeflow::surface::{Element, Format};
use planeflow::{FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::counting::{Finish, count, counted};
use super::samples::Samples;
use crate::ops::wrong_format;

/// Thresholds each frame of `gray8` at the level that best parts its dark pixels from its bright ones, by Otsu's method.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Otsu {}

/// The first level with the greatest variance between the two classes. The sums are exact, so engines agree.
fn level(tile: &mut Tile) {
    let totals = |(pixels, sum): (f64, f64), value: usize| {
        let count = f64::from(count(tile, value));
        (pixels + count, sum + count * value as f64)
    };
    let ((pixels, sum), mut dark, mut best) = ((0..256).fold((0.0, 0.0), totals), (0.0, 0.0), (0.0, 0));
    for value in 0..256 {
        dark = totals(dark, value);
        let gap = dark.1 * pixels - sum * dark.0;
        let variance = gap * gap / (dark.0 * (pixels - dark.0)).max(1.0);
        best = if variance > best.0 { (variance, value as u8) } else { best };
    }
    tile.row_mut(0, 0)[0] = best.1;
}

const LEVEL: &str = "
INLINE void finish(const Surfaces& s, const u32* counts) {
    __shared__ u64 of_warp[THREADS / 32];
    __shared__ u32 first;
    const u64 value = threadIdx.x, count = value < 256 ? counts[value] : 0;
    u64 pixels, sum;
    const double dark = running_total(count, &pixels), dark_sum = running_total(count * value, &sum);
    const double gap = dark_sum * pixels - sum * dark;
    // The bits of doubles that are not negative are in their order.
    const u64 variance = __double_as_longlong(gap * gap / max(dark * (pixels - dark), 1.0));
    u64 best = variance;
    for (int step = 16; step > 0; step /= 2) best = max(best, __shfl_xor_sync(~0u, best, step));
    if (value % 32 == 0) of_warp[value / 32] = best;
    if (value == 0) first = 255;
    __syncthreads();
    for (int warp = 0; warp < 8; warp++) best = max(best, of_warp[warp]);
    if (value < 256 && variance == best) atomicMin(&first, (u32)value);
    __syncthreads();
    if (value == 0) *s.output().row<u8>(0) = first;
}";

impl Operation for Otsu {
    fn name(&self) -> &'static str {
        "otsu"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let input = &inputs[0];
        if input.spec.format != Format::Gray8 {
            return Err(wrong_format(input, "gray8", Format::Gray8));
        }
        let output = FrameSpec::new(Format::Gray8, Size::new(1, 1));
        let finish = Finish { name: "level", output, on_cpu: level, on_gpu: LEVEL };
        let level = counted(&Samples::of(input)?, 256, finish, lowering)?.channels[0];
        let mask = lowering
            .formula(Element::U8, |f| vec![f.read(input.channels[0]).gt(f.fetch(level, 0, 0)).select(255, 0)])?;
        Ok(Picture::new(input.spec.clone(), mask))
    }
}
