//! The filters over a window.

mod interleaved;
mod rank;
mod stencil;

pub(in crate::engine::simd) use interleaved::Interleaved;

use super::Task;
use super::surround::Surround;
use crate::primitive::{Node, Spatial};

pub(super) fn task(spatial: &Spatial, feeder: &Node, node: &Node, step: usize) -> Box<dyn Task> {
    let surround = Surround::stepping(spatial.neighbourhood(), node, step);
    match spatial {
        Spatial::Stencil(stencil) => Box::new(stencil::StencilTask::new(stencil, surround, feeder, node)),
        Spatial::Rank(rank) => Box::new(rank::RankTask::new(rank, surround, node)),
    }
}
