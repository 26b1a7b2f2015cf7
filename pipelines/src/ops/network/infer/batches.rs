//! A batch that is in one piece, for a model that takes a fixed number of its pictures at a time.

use planeflow::FrameSpec;
use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::{Launch, Routine};

use super::call::Feed;

const KERNEL: &str = r#"
extern "C" __global__ void split(const Surfaces s) {
    const u32* sizes = (const u32*)s.workspace;
    const u32 all = sizes[0], each = sizes[1], stride = sizes[2];
    for (u32 at = blockIdx.x * blockDim.x + threadIdx.x; at < s.output().rows * s.output().bytes / 2; at += gridDim.x * blockDim.x) {
        const u32 from = at / stride * each + at % stride;
        s.output().row<u16>(0)[at] = at % stride < each && from < all ? s.input(0).row<u16>(0)[from] : 0;
    }
}
"#;

/// `batch` with each run's part where `feed` has it. It is copied into a surface of `spec` only if that takes a move.
pub(super) fn split(
    batch: &Picture,
    feed: &Feed,
    spec: FrameSpec,
    lowering: &mut Lowering,
) -> Result<Picture, StageError> {
    let each = feed.inputs.all[0].bytes();
    let stride = feed.inputs.stride;
    if feed.slots == feed.batch || feed.slots.is_multiple_of(feed.batch) && each == stride {
        return Ok(batch.clone());
    }
    let all = each / feed.batch * feed.slots;
    let routine = Routine::new("split").following_its_input().undivided().on_cpu(move |tile| {
        let bytes: &[u8] = tile.input(0).packed().expect("tensors are packed");
        let output: &mut [u8] = tile.packed_mut().expect("tensors are packed");
        output.fill(0);
        for (part, run) in bytes[..all].chunks(each).zip(output.chunks_mut(stride)) {
            run[..part.len()].copy_from_slice(part);
        }
    });
    // SAFETY: the kernel writes the output's bytes, which are packed.
    let routine = unsafe { routine.on_gpu(KERNEL, [Launch::new("split", [512, 1], 256)]) };
    let halves = [all, each, stride].map(|bytes| bytes as u32 / 2);
    lowering.routine(routine.with_table(bytemuck::cast_slice(&halves)), &[batch], spec)
}
