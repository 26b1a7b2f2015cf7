//! The filters over a window.

mod rank;
mod stencil;

use super::Task;
use crate::engine::simd::operands::Blob;
use crate::primitive::{Node, Spatial};

pub(super) fn task(spatial: &Spatial, feeder: &Node, node: &Node, _lookups: &mut Blob) -> Box<dyn Task> {
    match spatial {
        Spatial::Stencil(stencil) => Box::new(stencil::StencilTask::new(stencil, feeder, node)),
        Spatial::Rank(rank) => Box::new(rank::RankTask::new(rank, node)),
    }
}
