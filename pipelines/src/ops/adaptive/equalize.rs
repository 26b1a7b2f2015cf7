use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Tile;
use planeflow::surface::{Element, Format};
use planeflow::{FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::counting::{Finish, count, counted};
use super::luma::with_luma;
use super::samples::Samples;

/// Spreads the tones of `gray8`, or of YUV's luma, evenly over their range, as OpenCV's `equalizeHist`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Equalize {}

/// The darkest value that occurs becomes 0, and a flat picture stays as it is.
fn curve(tile: &mut Tile) {
    let counts: [u32; 256] = std::array::from_fn(|value| count(tile, value));
    let (darkest, mut up_to) = (counts.iter().copied().find(|&count| count > 0).unwrap_or(0), 0);
    let brighter = counts.iter().sum::<u32>() - darkest;
    for (value, entry) in tile.row_mut::<u8>(0, 0).iter_mut().enumerate() {
        up_to += counts[value];
        let spread = up_to.saturating_sub(darkest) as f32 * (255.0 / brighter as f32);
        *entry = if brighter == 0 { value as u8 } else { spread.round_ties_even() as u8 };
    }
}

const CURVE: &str = "
INLINE void finish(const Surfaces& s, const u32* counts) {
    __shared__ u32 darkest;
    const u32 value = threadIdx.x, count = value < 256 ? counts[value] : 0;
    u32 all;
    const u32 up_to = running_total(count, &all);
    if (count > 0 && up_to == count) darkest = count;
    __syncthreads();
    const float spread = (float)(up_to - min(up_to, darkest)) * (255.0f / (float)(all - darkest));
    if (value < 256) s.output().row<u8>(0)[value] = all == darkest ? value : min(__float2int_rn(spread), 255);
}";

impl Operation for Equalize {
    fn name(&self) -> &'static str {
        "equalize"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        with_luma(&inputs[0], lowering, |gray, lowering| {
            let output = FrameSpec::new(Format::Gray8, Size::new(256, 1));
            let finish = Finish { name: "curve", output, on_cpu: curve, on_gpu: CURVE };
            let curve = counted(&Samples::of(gray)?, 256, finish, lowering)?.channels[0];
            Ok(lowering.formula(Element::U8, |f| vec![f.fetch(curve, f.read(gray.channels[0]), 0)])?[0])
        })
    }
}
