//! Primitives joined into one pass from input surfaces to an output surface.

use super::{Means, Primitive};
use crate::Size;
use crate::surface::{Element, Format};

/// One value for each pixel: a component of an input, or the result of a primitive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channel {
    pub(crate) node: usize,
    pub(crate) lane: usize,
}

/// A primitive, with what it reads and the picture that it gives.
#[derive(Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Node {
    pub primitive: Primitive,
    /// From earlier nodes. All but a formula's are of one size and element.
    pub inputs: Vec<Channel>,
    pub size: Size,
    pub element: Element,
    pub lanes: usize,
    /// Whether its numbers may change while frames flow, so that code must not have them compiled in.
    pub is_live: bool,
}

/// Stored timings are kept under a hash of this text.
impl std::fmt::Debug for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct(if self.is_live { "LiveNode" } else { "Node" })
            .field("primitive", &self.primitive)
            .field("inputs", &self.inputs)
            .field("size", &self.size)
            .field("element", &self.element)
            .field("lanes", &self.lanes)
            .finish()
    }
}

impl Node {
    /// Whether it is placeless for any values that its parameters may take.
    pub(crate) fn is_placeless(&self) -> bool {
        self.primitive.is_placeless() && !(self.is_live && matches!(self.primitive, Primitive::Gain(_)))
    }

    /// The inputs that it reads by the pixel's place, and those that it may read anywhere.
    pub(crate) fn read_and_fetched(&self) -> (&[Channel], &[Channel]) {
        match &self.primitive {
            Primitive::Formula(expression) => self.inputs.split_at(expression.aligned.end),
            _ => (&self.inputs, &[]),
        }
    }

    /// Of the inputs that it reads, those that it taps at other pixels, and those that it reads only at its own.
    pub(crate) fn tapped_and_aligned(&self) -> (&[Channel], &[Channel]) {
        let read = self.read_and_fetched().0;
        read.split_at(match &self.primitive {
            Primitive::Formula(expression) => expression.aligned.start,
            Primitive::Spatial(_) | Primitive::Resample(_) | Primitive::Gather(_) | Primitive::Pad { .. } => read.len(),
            _ => 0,
        })
    }
}

/// One pass from input surfaces to an output surface.
#[derive(Clone, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Program {
    pub inputs: Vec<(Format, Size)>,
    pub nodes: Vec<Node>,
    /// One for each component of the output's format.
    pub outputs: Vec<Channel>,
    /// Means that it also gives, each to a surface of its own.
    pub(crate) beside: Vec<Channel>,
}

/// Stored timings are kept under a hash of this text.
impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { inputs, nodes, outputs, .. } = self;
        f.debug_struct("Program").field("inputs", inputs).field("nodes", nodes).field("outputs", outputs).finish()
    }
}

impl Program {
    pub(crate) fn push(&mut self, node: Node) -> Vec<Channel> {
        let channels = (0..node.lanes).map(|lane| Channel { node: self.nodes.len(), lane }).collect();
        self.nodes.push(node);
        channels
    }

    /// The node that gives `node` its first input, and so the size and element of all of them.
    pub(crate) fn feeder(&self, node: &Node) -> &Node {
        &self.nodes[node.inputs[0].node]
    }

    /// Whether its output is means, and no picture.
    pub(crate) fn only_measures(&self) -> bool {
        self.outputs.first().is_some_and(|output| matches!(self.nodes[output.node].primitive, Primitive::Means(_)))
    }

    /// Each node of means, by its place: those beside the output, and then the output's own.
    pub(crate) fn means(&self) -> impl Iterator<Item = (usize, &Means)> {
        self.beside.iter().chain(&self.outputs).filter_map(|channel| match &self.nodes[channel.node].primitive {
            Primitive::Means(means) => Some((channel.node, means)),
            _ => None,
        })
    }

    pub(crate) fn has_filter(&self) -> bool {
        self.nodes.iter().any(|node| node.primitive.neighbourhood().is_some())
    }

    /// Whether a formula fetches from `input`, or from what is computed of it. Fused, that is computed at each fetch.
    pub(crate) fn fetches(&self, input: usize) -> bool {
        let mut is_fetched = vec![false; self.nodes.len()];
        self.nodes.iter().enumerate().rev().any(|(index, node)| {
            let sources = if is_fetched[index] { &node.inputs } else { node.read_and_fetched().1 };
            sources.iter().for_each(|source| is_fetched[source.node] = true);
            is_fetched[index] && matches!(node.primitive, Primitive::Load { input: its, .. } if its == input)
        })
    }

    /// Adds an input surface, and returns its components.
    pub(crate) fn add_input(&mut self, format: Format, size: Size) -> Vec<Channel> {
        let input = self.inputs.len();
        self.inputs.push((format, size));
        let mut loads: Vec<((usize, usize), usize)> = Vec::new();
        let channel = |component: crate::surface::Component| {
            let key = (component.plane, component.lanes);
            let node = loads.iter().find(|(known, _)| *known == key).map(|&(_, node)| node).unwrap_or_else(|| {
                loads.push((key, self.nodes.len()));
                self.nodes.push(Node {
                    primitive: Primitive::Load { input, plane: component.plane },
                    inputs: Vec::new(),
                    size: component.size(size),
                    element: format.element(),
                    lanes: component.lanes,
                    is_live: false,
                });
                self.nodes.len() - 1
            });
            Channel { node, lane: component.lane }
        };
        format.components().map(channel).collect()
    }

    /// Copies `other` in, reading `arguments` where it would load its inputs. Returns its outputs.
    pub(crate) fn inline(&mut self, other: &Program, arguments: &[Vec<Channel>]) -> Vec<Channel> {
        let mut placed: Vec<Vec<Channel>> = Vec::new();
        for node in &other.nodes {
            let channels = if let Primitive::Load { input, plane } = node.primitive {
                // Lanes of other components, such as YUYV's chroma between its luma, are never read.
                let mut channels = vec![arguments[input][0]; node.lanes];
                for (component, &argument) in other.inputs[input].0.components().zip(&arguments[input]) {
                    if (component.plane, component.lanes) == (plane, node.lanes) {
                        channels[component.lane] = argument;
                    }
                }
                channels
            } else {
                let inputs = node.inputs.iter().map(|input| placed[input.node][input.lane]).collect();
                self.push(Node { inputs, ..node.clone() })
            };
            placed.push(channels);
        }
        self.beside.extend(other.beside.iter().map(|means| placed[means.node][means.lane]));
        other.outputs.iter().map(|output| placed[output.node][output.lane]).collect()
    }

    /// The input whose bytes are the output's, if the program computes nothing.
    pub(crate) fn copied_input(&self, format: Format) -> Option<usize> {
        let Primitive::Load { input, .. } = self.nodes[self.outputs[0].node].primitive else { return None };
        let is_component = |(component, output): (crate::surface::Component, &Channel)| {
            let node = &self.nodes[output.node];
            let same_plane = matches!(node.primitive, Primitive::Load { input: from, plane } if (from, plane) == (input, component.plane));
            same_plane && (node.lanes, output.lane) == (component.lanes, component.lane)
        };
        (self.inputs[input].0 == format && format.components().zip(&self.outputs).all(is_component)).then_some(input)
    }

    /// Drops the nodes that the outputs do not need.
    pub(crate) fn prune(&mut self) {
        let mut needed = vec![false; self.nodes.len()];
        self.outputs.iter().chain(&self.beside).for_each(|output| needed[output.node] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index] {
                node.inputs.iter().for_each(|input| needed[input.node] = true);
            }
        }
        let places: Vec<usize> =
            needed.iter().scan(0, |kept, &keep| Some(std::mem::replace(kept, *kept + usize::from(keep)))).collect();
        let mut keep = needed.iter().copied();
        self.nodes.retain(|_| keep.next() == Some(true));
        self.channels_mut().for_each(|channel| channel.node = places[channel.node]);
    }

    /// Every use of a channel.
    pub(super) fn channels_mut(&mut self) -> impl Iterator<Item = &mut Channel> {
        self.nodes.iter_mut().flat_map(|node| &mut node.inputs).chain(&mut self.outputs).chain(&mut self.beside)
    }
}
