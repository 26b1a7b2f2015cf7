//! A program that treats all channels alike need not split its rows into lanes and join them again.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Size;
use crate::primitive::{Axis, Channel, Node, Primitive, Program, Resample};
use crate::surface::{Format, Layout};

/// A program for a colour picture, restated for a grey one whose rows hold the channels in turn.
pub(super) struct Interleaved {
    pub(super) program: Program,
    pub(super) output: Layout,
    /// For each node, the samples from a pixel to its neighbour.
    pub(super) steps: Vec<usize>,
}

struct Weaver<'a> {
    original: &'a Program,
    program: Program,
    steps: Vec<usize>,
    /// What stands for some channels in turn, and for each node that is kept as it is.
    placed: HashMap<Vec<Channel>, Channel>,
    copied: HashMap<usize, usize>,
}

impl Interleaved {
    /// `None` unless the output's channels are interleaved, and each is the same function of its own inputs.
    pub(super) fn of(program: &Program, output: &Layout) -> Option<Self> {
        let mut lanes: Vec<_> = output.format().components().zip(program.outputs.iter().copied()).collect();
        lanes.sort_by_key(|(component, _)| component.lane);
        let is_interleaved = lanes.len() > 1 && lanes.iter().all(|(component, _)| component.lanes == lanes.len());
        let channels: Vec<Channel> = lanes.into_iter().map(|(_, channel)| channel).collect();
        // Storing repeats a grey channel well enough.
        (is_interleaved && channels[0] != channels[1] && program.beside.is_empty()).then_some(())?;
        let (inputs, (placed, copied, steps)) = (program.inputs.clone(), Default::default());
        let mut weaver =
            Weaver { original: program, program: Program { inputs, ..Program::default() }, steps, placed, copied };
        weaver.program.outputs = vec![weaver.weave(&channels)?];
        let gray = Format::all().find(|format| format.is_gray() && format.element() == output.format().element())?;
        let output = Layout::packed(gray, widened(output.size(), channels.len())).ok()?;
        Some(Self { program: weaver.program, output, steps: weaver.steps })
    }
}

fn widened(size: Size, lanes: usize) -> Size {
    Size::new(size.width * lanes as u32, size.height)
}

/// Whether both are the same function of one pixel, wherever it lies.
fn is_same_point(a: &Node, b: &Node) -> bool {
    let is_same = match (&a.primitive, &b.primitive) {
        (Primitive::Matrix(a), Primitive::Matrix(b)) => a == b,
        (Primitive::Gain(a), Primitive::Gain(b)) => a == b,
        (Primitive::Table(a), Primitive::Table(b)) => Arc::ptr_eq(a, b),
        (Primitive::Threshold(a), Primitive::Threshold(b)) => a == b,
        (Primitive::Scale(a), Primitive::Scale(b)) => a.map(f32::to_bits) == b.map(f32::to_bits),
        (Primitive::Cast, Primitive::Cast) => true,
        (Primitive::Combine(a), Primitive::Combine(b)) => a == b,
        (Primitive::Formula(a), Primitive::Formula(b)) => a == b,
        _ => false,
    };
    is_same && a.primitive.is_placeless() && (a.lanes, a.element, a.inputs.len()) == (1, b.element, b.inputs.len())
}

impl Weaver<'_> {
    fn push(&mut self, node: Node, step: usize) -> Vec<Channel> {
        self.steps.push(step);
        self.program.push(node)
    }

    /// `channel` as it is, with all that it needs.
    fn copy(&mut self, channel: Channel) -> Channel {
        if !self.copied.contains_key(&channel.node) {
            let node = &self.original.nodes[channel.node];
            let inputs = node.inputs.iter().map(|&input| self.copy(input)).collect();
            let placed = self.push(Node { inputs, ..node.clone() }, 1)[0];
            self.copied.insert(channel.node, placed.node);
        }
        Channel { node: self.copied[&channel.node], ..channel }
    }

    /// One channel that holds a sample of each of `channels` in turn.
    fn weave(&mut self, channels: &[Channel]) -> Option<Channel> {
        if let Some(&known) = self.placed.get(channels) {
            return Some(known);
        }
        let (nodes, step) = (&self.original.nodes, channels.len());
        let first = &nodes[channels[0].node];
        let is_one_node = channels.iter().all(|channel| channel.node == channels[0].node);
        let input = |place: &dyn Fn(&Channel) -> usize| -> Vec<Channel> {
            channels.iter().map(|channel| nodes[channel.node].inputs[place(channel)]).collect()
        };
        let (primitive, inputs) = match &first.primitive {
            _ if channels.iter().all(|&channel| channel == channels[0]) => {
                let Size { width, height } = first.size;
                let across = Axis::picks(width, (0..width * step as u32).map(|x| x / step as u32)).ok()?;
                let repeat = Resample { across, down: Axis::identity(height) };
                (Primitive::Resample(Arc::new(repeat)), vec![self.copy(channels[0])])
            }
            Primitive::Load { .. } if is_one_node && channels.iter().map(|channel| channel.lane).eq(0..first.lanes) => {
                (first.primitive.clone(), Vec::new())
            }
            Primitive::Spatial(spatial) if is_one_node && spatial.treats_channels_alike() => {
                (first.primitive.clone(), vec![self.weave(&input(&|channel| channel.lane))?])
            }
            _ if channels.iter().all(|channel| is_same_point(first, &nodes[channel.node])) => {
                let inputs = (0..first.inputs.len()).map(|place| self.weave(&input(&|_| place)));
                (first.primitive.clone(), inputs.collect::<Option<_>>()?)
            }
            _ => return None,
        };
        let node = Node {
            primitive,
            inputs,
            size: widened(first.size, step),
            element: first.element,
            lanes: 1,
            is_live: false,
        };
        let woven = self.push(node, step)[0];
        self.placed.insert(channels.to_vec(), woven);
        Some(woven)
    }
}
