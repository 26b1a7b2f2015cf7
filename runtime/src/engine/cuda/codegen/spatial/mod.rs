//! The filters over a window.

mod rank;
mod stencil;

use super::emitter::Value;
use super::evaluate::{At, Evaluator};
use super::tiling::Window;
use crate::primitive::{Border, Node, Spatial};

impl Evaluator<'_> {
    pub(super) fn spatial(&mut self, node: &Node, spatial: &Spatial, window: Option<&Window>, at: At) -> Vec<Value> {
        match spatial {
            Spatial::Stencil(stencil) => self.stencil(node, stencil, window, at),
            Spatial::Rank(rank) => self.rank(node, rank, window, at),
        }
    }

    /// Every input of `node` at an offset from `at`, by the border rule of the node's neighbourhood.
    pub(super) fn neighbour(
        &mut self,
        node: &Node,
        window: Option<&Window>,
        at: At,
        [dx, dy]: [isize; 2],
    ) -> Vec<Value> {
        let (width, height) = (node.size.width, node.size.height);
        let (x, y) = (at[0].plus(dx as i32), at[1].plus(dy as i32));
        let rule = match node.primitive.neighbourhood().filter(|_| window.is_none()).map(|around| around.border) {
            None => return self.tap(node, window, [&x, &y]),
            Some(Border::Replicate) => "replicate",
            Some(Border::Mirror) => "mirror",
            Some(Border::Zero) => {
                let inside = format!("{} && {}", x.inside(width), y.inside(height));
                let (values, element) = (self.tap(node, None, [&x, &y]), self.bound.program.feeder(node).element);
                let or_zero = |value: &Value| self.emitter.value(format!("{inside} ? {} : 0", value.name), element);
                return values.iter().map(or_zero).collect();
            }
        };
        let (x, y) = (x.brought_inside(self.emitter, rule, width), y.brought_inside(self.emitter, rule, height));
        self.tap(node, None, [&x, &y])
    }
}
