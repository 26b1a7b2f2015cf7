//! Resampling and warps, which may take several tasks each.

mod columns;
mod ends;
mod halve;
mod octave;
mod pick;
mod picker;
mod resample;
mod reverse;
mod strips;
mod turn;
mod warp;

use ends::Ends;
pub(in crate::engine::simd) use warp::Sparse;

use super::{Blob, Task};
use crate::primitive::{Axis, Primitive, Program, Resample};
use crate::surface::Layout;

/// The tasks of node `index`, if it is a resample, a warp, or a load that is only stored. Each but the first reads
/// the one before.
pub(in crate::engine::simd) fn moving(
    program: &Program,
    index: usize,
    output: &Layout,
    may_map: bool,
    maps: &mut Blob,
) -> Option<Vec<Box<dyn Task>>> {
    let (node, ends) = (&program.nodes[index], || Ends::of(program, index, output));
    let task: Box<dyn Task> = match &node.primitive {
        Primitive::Load { .. } => {
            let [across, down] = [node.size.width, node.size.height].map(Axis::identity);
            Box::new(pick::Pick::new(&Resample { across, down }, Some(ends()).filter(Ends::is_direct)?, maps))
        }
        Primitive::Resample(it) if it.is_pick() => Box::new(pick::Pick::new(it, ends(), maps)),
        Primitive::Resample(it) if halve::suits(it, node) => Box::new(halve::Halve(ends())),
        Primitive::Resample(it) => Box::new(resample::ResampleTask::new(it, program.feeder(node), node, maps)),
        Primitive::Gather(it) => {
            return Some(
                turn::tasks(it, ends()).unwrap_or_else(|| warp::tasks(it, program, node, ends(), may_map, maps)),
            );
        }
        _ => return None,
    };
    Some(vec![task])
}
