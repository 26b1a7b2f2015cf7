//! The primitives that make up a gradient, which engines can compute in fewer steps together.

use super::{Filter, Spatial};
use crate::primitive::{Channel, Combine, Node, Primitive, Program};
use crate::surface::Element;

/// The sum of the sizes of a byte picture's two Sobel derivatives.
pub(crate) struct Gradient<'a> {
    /// The stencil's node and primitive, and the one channel that it reads.
    pub(crate) stencil: usize,
    pub(crate) spatial: &'a Spatial,
    pub(crate) inputs: &'a [Channel],
    /// If there is one, sums above it give 255 and the others 0.
    pub(crate) threshold: Option<f32>,
}

impl<'a> Gradient<'a> {
    /// The gradient whose sum or threshold `node` is, if it is one.
    pub(crate) fn ending_in(program: &'a Program, node: &'a Node) -> Option<Self> {
        let (sum, threshold) = match node.primitive {
            Primitive::Threshold(level) => (program.feeder(node), Some(level)),
            _ => (node, None),
        };
        let (Primitive::Combine(Combine::Add), [first, second]) = (&sum.primitive, &sum.inputs[..]) else {
            return None;
        };
        let sizes = program.feeder(sum);
        let Primitive::Spatial(spatial @ Spatial::Stencil(stencil)) = &sizes.primitive else { return None };
        let (smooth, slope) = ([1, 2, 1], [-1, 0, 1]);
        let is_sobel = stencil.filters == [Filter::separable(&slope, &smooth), Filter::separable(&smooth, &slope)]
            && (stencil.radius, stencil.shift, stencil.absolute) == ([1; 2], 0, true);
        let adds_both = first.node == second.node && first.lane != second.lane && sizes.lanes == 2;
        let elements = [program.feeder(sizes), sizes, sum].map(|node| node.element);
        let suits = is_sobel && adds_both && elements == [Element::U8, Element::U16, Element::U16];
        suits.then_some(Self { stencil: first.node, spatial, inputs: &sizes.inputs, threshold })
    }
}
