//! The program of one region of the output, which reads only the regions of its inputs that it needs.

use std::sync::Arc;

use super::{Axis, Channel, Node, Primitive, Program, Resample};
use crate::surface::Format;
use crate::{Rect, Size};

/// The first and one past the last pixel, on each axis.
#[derive(Clone, Copy, PartialEq)]
struct Extent([[u32; 2]; 2]);

/// Stands in where nothing is needed, since a node cannot be empty.
const CORNER: Extent = Extent([[0, 1]; 2]);

impl Extent {
    fn of(rect: Rect) -> Self {
        Self([[rect.x, rect.x + rect.size.width], [rect.y, rect.y + rect.size.height]])
    }

    fn rect(self) -> Rect {
        let Self([[left, right], [top, bottom]]) = self;
        Rect::new(left, top, Size::new(right - left, bottom - top))
    }

    fn union(self, other: Self) -> Self {
        Self([0, 1].map(|axis| [self.0[axis][0].min(other.0[axis][0]), self.0[axis][1].max(other.0[axis][1])]))
    }

    /// Grown by `radius` as far as `size` allows, and to an even corner, which keeps the Bayer phase.
    fn grown(self, radius: [usize; 2], size: Size) -> Self {
        let grow = |[first, end]: [u32; 2], by: usize, length: u32| {
            [first.saturating_sub(by as u32) & !1, (end + by as u32).min(length)]
        };
        Self([grow(self.0[0], radius[0], size.width), grow(self.0[1], radius[1], size.height)])
    }

    /// Grown to the left, to a column that `step` divides.
    fn starting_on(self, step: u32) -> Self {
        let Self([[left, right], rows]) = self;
        Self([[left - left % step, right], rows])
    }

    fn indices(self, axis: usize) -> Vec<usize> {
        (self.0[axis][0] as usize..self.0[axis][1] as usize).collect()
    }
}

/// The primitive that computes `node` over `extent`, and what that reads of its inputs.
fn restrict(node: &Node, extent: Extent) -> (Primitive, Extent) {
    match &node.primitive {
        Primitive::Resample(resample) => {
            let [(columns, across), (rows, down)] = [(&resample.across, 0), (&resample.down, 1)]
                .map(|(axis, index)| axis.subset(&extent.indices(index)).trimmed());
            (Primitive::Resample(Arc::new(Resample { across, down })), Extent([columns, rows]))
        }
        Primitive::Gather(warp) => {
            let (warp, read) = warp.subset(&extent.indices(0), &extent.indices(1)).trimmed();
            (Primitive::Gather(Arc::new(warp)), Extent::of(read))
        }
        Primitive::Pad { inner, fill } => {
            let (inner, ours) = (Extent::of(*inner).0, extent.0);
            let overlap = [0, 1].map(|axis| [inner[axis][0].max(ours[axis][0]), inner[axis][1].min(ours[axis][1])]);
            let relative = |to: [[u32; 2]; 2]| Extent([0, 1].map(|axis| overlap[axis].map(|at| at - to[axis][0])));
            let is_empty = overlap.iter().any(|[first, end]| first >= end);
            let (placed, read) =
                if is_empty { (Extent([[0; 2]; 2]), CORNER) } else { (relative(ours), relative(inner)) };
            (Primitive::Pad { inner: placed.rect(), fill: fill.clone() }, read)
        }
        Primitive::Formula(expression) => (Primitive::Formula(Arc::new(expression.within(extent.0))), extent),
        other => (other.clone(), extent),
    }
}

impl Program {
    /// The program of `region`, which starts on even pixels, of an output in `format`. Each of its loads is an input
    /// of one plane, and the rectangles say which samples of the whole plane that is.
    pub(crate) fn cropped(&self, format: Format, region: Rect) -> (Self, Vec<Rect>) {
        let wanted: Vec<Extent> = format
            .components()
            .map(|component| {
                Rect::new(
                    region.x / component.shared_by[0],
                    region.y / component.shared_by[1],
                    component.size(region.size),
                )
            })
            .map(Extent::of)
            .collect();
        let mut demands: Vec<Option<Extent>> = vec![None; self.nodes.len()];
        let demand = |demands: &mut [Option<Extent>], channel: &Channel, extent: Extent| {
            demands[channel.node] = Some(demands[channel.node].map_or(extent, |known| known.union(extent)));
        };
        self.outputs.iter().zip(&wanted).for_each(|(channel, &extent)| demand(&mut demands, channel, extent));

        // A filter is computed over all that it reads. Its border rule spoils only a margin that nobody asked for.
        let mut restricted = Vec::new();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let needed = demands[index].unwrap_or(CORNER);
            let extent = match (&node.primitive, node.primitive.neighbourhood()) {
                (_, Some(around)) => needed.grown(around.radius, node.size),
                (Primitive::Gain(_), _) => needed.grown([0; 2], node.size),
                (&Primitive::Load { input, .. }, _) => {
                    needed.starting_on(self.inputs[input].0.cell(node.lanes).samples)
                }
                _ => needed,
            };
            let (primitive, read) = restrict(node, extent);
            self.wanted(node, read).for_each(|(input, extent)| demand(&mut demands, input, extent));
            restricted.push((primitive, extent, read));
        }

        let (mut cropped, mut loads, mut placed) = (Self::default(), Vec::new(), Vec::new());
        for (node, (mut primitive, extent, read)) in self.nodes.iter().zip(restricted.into_iter().rev()) {
            if let Primitive::Load { input, .. } = primitive {
                primitive = Primitive::Load { input: loads.len(), plane: 0 };
                cropped.inputs.push(self.inputs[input]);
                loads.push(extent.rect());
            }
            let inputs = self.wanted(node, read).map(|(input, extent)| cropped.cut(&placed, input, extent)).collect();
            placed.push((cropped.push(Node { primitive, inputs, size: extent.rect().size, ..*node }), extent));
        }
        cropped.outputs =
            self.outputs.iter().zip(wanted).map(|(channel, extent)| cropped.cut(&placed, channel, extent)).collect();
        (cropped, loads)
    }

    /// Each input of `node` with what is needed of it: `read`, or all of one that is fetched from.
    fn wanted<'a>(&'a self, node: &'a Node, read: Extent) -> impl Iterator<Item = (&'a Channel, Extent)> {
        let whole = |input: &'a Channel| (input, Extent::of(Rect::new(0, 0, self.nodes[input.node].size)));
        let (inputs, fetched) = node.read_and_fetched();
        inputs.iter().map(move |input| (input, read)).chain(fetched.iter().map(whole))
    }

    /// The part `wanted` of a channel of the whole program, whose nodes have been `placed` in this one.
    fn cut(&mut self, placed: &[(Vec<Channel>, Extent)], channel: &Channel, wanted: Extent) -> Channel {
        let (channel, extent) = (placed[channel.node].0[channel.lane], placed[channel.node].1);
        if extent == wanted {
            return channel;
        }
        let axis = |axis: usize| {
            let [first, end] = extent.0[axis];
            Axis::identity(end - first)
                .subset(&wanted.indices(axis).iter().map(|at| at - first as usize).collect::<Vec<_>>())
        };
        let primitive = Primitive::Resample(Arc::new(Resample { across: axis(0), down: axis(1) }));
        self.push(Node {
            is_live: false,
            primitive,
            inputs: vec![channel],
            size: wanted.rect().size,
            element: self.nodes[channel.node].element,
            lanes: 1,
        })[0]
    }
}
