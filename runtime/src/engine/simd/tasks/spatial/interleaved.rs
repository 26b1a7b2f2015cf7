//! Filters that treat all channels alike need not split a row into lanes and join it again.

use crate::Size;
use crate::primitive::{Channel, Node, Primitive, Program};
use crate::surface::{Element, Format, Layout};

/// A program for colour pictures, restated for grey ones whose rows hold the channels in turn.
pub(in crate::engine::simd) struct Interleaved {
    pub(in crate::engine::simd) program: Program,
    pub(in crate::engine::simd) output: Layout,
    /// Samples from a pixel to its neighbour.
    pub(in crate::engine::simd) step: usize,
}

fn gray(format: Format) -> Format {
    if format.element() == Element::U8 { Format::Gray8 } else { Format::Gray16 }
}

impl Interleaved {
    /// `None` unless `program` is a chain of such filters, from RGB to RGB in the same order.
    pub(in crate::engine::simd) fn of(program: &Program, output: &Layout) -> Option<Self> {
        let (&[(input, _)], format) = (&program.inputs[..], output.format()) else { return None };
        let step = format.components().count();
        let lanes_of = |node: usize| format.components().map(move |part| Channel { node, lane: part.lane });
        let in_order = |node: usize| (0..step).map(move |lane| Channel { node, lane });
        let is_link = |(index, node): (usize, &Node)| {
            let reads_last = match (&node.primitive, index) {
                (Primitive::Load { .. }, 0) => true,
                (Primitive::Spatial(spatial), _) if !spatial.treats_channels_alike() => false,
                (Primitive::Spatial(_), 1) => lanes_of(0).eq(node.inputs.iter().copied()),
                (Primitive::Spatial(_), 2..) => in_order(index - 1).eq(node.inputs.iter().copied()),
                _ => false,
            };
            reads_last && node.lanes == step
        };
        let last = program.nodes.len() - 1;
        let is_chain = last > 0
            && program.nodes.iter().enumerate().all(is_link)
            && in_order(last).eq(program.outputs.iter().copied());
        if !(input.is_rgb() && format.is_rgb() && is_chain) {
            return None;
        }
        let widened = |size: Size| Size::new(size.width * step as u32, size.height);
        let output = Layout::packed(gray(format), widened(output.size())).ok()?;
        let mut flat = Program::default();
        flat.outputs = flat.add_input(gray(input), output.size());
        for node in &program.nodes[1..] {
            let inputs = std::mem::take(&mut flat.outputs);
            flat.outputs = flat.push(Node { inputs, size: output.size(), lanes: 1, ..node.clone() });
        }
        Some(Self { program: flat, output, step })
    }
}
