//! A stage that is a CUDA kernel. The planner puts it on the GPU, and adds the copies if its neighbours are elsewhere.

use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine};
use schemars::JsonSchema;
use serde::Deserialize;

/// Draws stripes over the parts of `gray8` that are nearly white, as a viewfinder does.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["gpu"]))]
pub(crate) struct Zebra {
    /// The brightest value that gets none.
    above: u8,
}

const THREADS: u32 = 128;
const KERNEL: &str = r#"
extern "C" __global__ void zebra(const Surfaces s) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= s.output().bytes) return;
    const u8 value = s.input(0).row<const u8>(y)[x];
    s.output().row<u8>(y)[x] = value > ABOVE && (x + y) % 8 < 4 ? 0 : value;
}"#;

impl Operation for Zebra {
    fn name(&self) -> &'static str {
        "zebra"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        crate::require_gray8(&inputs[0])?;
        let (source, size) = (format!("const int ABOVE = {};{KERNEL}", self.above), inputs[0].spec.size);
        let launch = Launch::new("zebra", [size.width.div_ceil(THREADS), size.height], THREADS);
        // SAFETY: each thread writes one pixel of the output, or none.
        let routine = unsafe { Routine::new("zebra").on_gpu(source, [launch]) };
        lowering.routine(routine, &[&inputs[0]], inputs[0].spec.clone())
    }
}
