//! Resampling and warps, which may take several tasks each.

mod gather;
mod picker;
mod resample;

use super::{Blob, Input, Row, Shape, Span, Task, store, sum};
use crate::primitive::{Primitive, Program};
use crate::surface::Layout;

/// The tasks of node `index`, if it is a resample or a warp. Each but the first reads the one before.
pub(in crate::engine::simd) fn moving(
    program: &Program,
    index: usize,
    _output: &Layout,
    maps: &mut Blob,
) -> Option<Vec<Box<dyn Task>>> {
    let node = &program.nodes[index];
    Some(match &node.primitive {
        Primitive::Resample(it) => vec![Box::new(resample::ResampleTask::new(it, program.feeder(node), node, maps))],
        Primitive::Gather(warp) => vec![gather::window(program, node), Box::new(gather::Gather::new(warp, node))],
        _ => return None,
    })
}
