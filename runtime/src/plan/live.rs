//! Keeps live stages out of the kernels that would be slow to make again.

use super::route::Routes;
use crate::graph::{Graph, NodeId};
use crate::primitive::{Computation, Primitive, Program};

/// A change computes its kernel's maps again, and this many points take about a frame's time.
const MOST_POINTS: u64 = 1 << 18;

fn mapped_points(program: &Program) -> u64 {
    let is_mapped = |primitive: &Primitive| matches!(primitive, Primitive::Gather(warp) if warp.slopes().is_none());
    program.nodes.iter().filter(|node| is_mapped(&node.primitive)).map(|node| node.size.area()).sum()
}

fn is_live(program: &Program) -> bool {
    program.nodes.iter().any(|node| node.is_live)
}

/// The passes that must not absorb those before them, so that no live one shares a kernel with a large map.
pub(super) fn boundaries(graph: &Graph, routes: &Routes) -> Vec<NodeId> {
    let mut boundaries = Vec::new();
    for step in &routes.steps {
        let is_slow = |program: &Program| is_live(program) && mapped_points(program) > MOST_POINTS;
        let Some(_) = step.kernel.as_ref().filter(|bound| is_slow(&bound.program)) else { continue };
        // Whether the last pass that was either is live, or has a map.
        let mut was_live = None;
        for pass in step.stages().filter_map(|name| graph.find(name)) {
            let Some(Computation::Program(program)) = graph.node(pass).work() else { continue };
            let is_live = is_live(program);
            if (is_live || mapped_points(program) > 0) && was_live.replace(is_live) == Some(!is_live) {
                boundaries.push(pass);
            }
        }
    }
    boundaries
}
