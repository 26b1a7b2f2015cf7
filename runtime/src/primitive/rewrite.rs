//! Changes to a program that save work and alter no byte.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Axis, Channel, Node, Primitive, Program, Resample, scalar};
use crate::{Rect, Size};

/// The part of an output that is the same in every frame.
#[derive(Clone, PartialEq)]
pub(crate) struct Padding {
    /// The part that changes.
    pub(crate) inner: Rect,
    /// The bits of each component outside it.
    pub(crate) fill: Vec<u32>,
}

impl Program {
    /// The nodes that `channels` come from through placeless primitives: those in between, and the rest.
    pub(crate) fn placeless_cone(&self, channels: &[Channel]) -> (BTreeSet<usize>, BTreeSet<usize>) {
        let (mut between, mut roots) = (BTreeSet::new(), BTreeSet::new());
        let mut pending: Vec<usize> = channels.iter().map(|channel| channel.node).collect();
        while let Some(index) = pending.pop() {
            if !self.nodes[index].is_placeless() {
                roots.insert(index);
            } else if between.insert(index) {
                pending.extend(self.nodes[index].inputs.iter().map(|input| input.node));
            }
        }
        (between, roots)
    }

    /// Makes users of node `index` read its inputs.
    fn bypass(&mut self, index: usize) {
        let inputs = self.nodes[index].inputs.clone();
        self.channels_mut().filter(|channel| channel.node == index).for_each(|channel| *channel = inputs[channel.lane]);
    }

    /// Where a resample skips columns and rows, computes only the others, back to the nearest node that is not
    /// placeless. A warp there is thinned too. Anything else needs its samples picked, which only pays if `may_pick`:
    /// on an engine that otherwise computes whole rows.
    pub(crate) fn thin(&mut self, may_pick: bool) {
        self.rebuild(|program, _, node| program.push_thinned(node, may_pick));
    }

    /// Makes the program anew. `replace` may add other nodes in place of one, and then returns their channels.
    pub(super) fn rebuild(&mut self, mut replace: impl FnMut(&mut Self, usize, &Node) -> Option<Vec<Channel>>) {
        let mut new = Self { inputs: self.inputs.clone(), ..Self::default() };
        let mut placed: Vec<Vec<Channel>> = Vec::new();
        let moved = |channels: &[Channel], placed: &[Vec<Channel>]| {
            channels.iter().map(|it| placed[it.node][it.lane]).collect()
        };
        for (index, node) in self.nodes.iter().enumerate() {
            let node = Node { inputs: moved(&node.inputs, &placed), ..node.clone() };
            placed.push(replace(&mut new, index, &node).unwrap_or_else(|| new.push(node)));
        }
        new.outputs = moved(&self.outputs, &placed);
        new.beside = moved(&self.beside, &placed);
        new.prune();
        *self = new;
    }

    /// Adds a thinned copy of a resample and of what it reads, if that is less work.
    fn push_thinned(&mut self, node: &Node, may_pick: bool) -> Option<Vec<Channel>> {
        let Primitive::Resample(resample) = &node.primitive else { return None };
        let ((columns, across), (rows, down)) = (resample.across.compacted(), resample.down.compacted());
        let (between, roots) = self.placeless_cone(&node.inputs);
        let only_warps = roots.iter().all(|&root| matches!(self.nodes[root].primitive, Primitive::Gather(_)));
        if !(only_warps || may_pick && !between.is_empty() && 3 * columns.len() <= 2 * resample.across.from) {
            return None;
        }
        let size = Size::new(columns.len() as u32, rows.len() as u32);
        let mut copies: BTreeMap<usize, Vec<Channel>> = BTreeMap::new();
        let copied = |inputs: &[Channel], copies: &BTreeMap<usize, Vec<Channel>>| {
            inputs.iter().map(|input| copies[&input.node][input.lane]).collect::<Vec<_>>()
        };
        for &index in between.union(&roots) {
            let original = self.nodes[index].clone();
            let picks = |across, down| Primitive::Resample(Arc::new(Resample { across, down }));
            let (primitive, inputs) = match &original.primitive {
                _ if between.contains(&index) => (original.primitive.clone(), copied(&original.inputs, &copies)),
                Primitive::Gather(warp) => {
                    (Primitive::Gather(Arc::new(warp.subset(&columns, &rows))), original.inputs.clone())
                }
                Primitive::Resample(earlier) if earlier.is_pick() => {
                    (picks(earlier.across.subset(&columns), earlier.down.subset(&rows)), original.inputs.clone())
                }
                _ => {
                    let [across, down] = [original.size.width, original.size.height].map(Axis::identity);
                    let lanes = (0..original.lanes).map(|lane| Channel { node: index, lane }).collect();
                    (picks(across.subset(&columns), down.subset(&rows)), lanes)
                }
            };
            copies.insert(index, self.push(Node { primitive, inputs, size, ..original }));
        }
        let (inputs, resample) = (copied(&node.inputs, &copies), Resample { across, down });
        if resample.is_identity() {
            return Some(inputs);
        }
        Some(self.push(Node { primitive: Primitive::Resample(Arc::new(resample)), inputs, ..node.clone() }))
    }

    /// If the output is a padded picture, makes the program give only the picture, and returns the rest.
    pub(crate) fn strip_padding(&mut self) -> Option<Padding> {
        let (between, roots) = self.placeless_cone(&self.outputs);
        let root = roots.first().copied().filter(|_| roots.len() == 1 && self.beside.is_empty())?;
        let Primitive::Pad { inner, fill } = self.nodes[root].primitive.clone() else { return None };
        if between.iter().any(|&index| self.nodes[index].is_live) {
            return None;
        }
        let mut values = vec![Vec::new(); self.nodes.len()];
        values[root] = fill;
        for &index in &between {
            let node = &self.nodes[index];
            let inputs: Vec<u32> = node.inputs.iter().map(|input| values[input.node][input.lane]).collect();
            values[index] = (0..node.lanes).map(|lane| scalar::point(self, node, lane, &inputs, 0)).collect();
        }
        let fill = self.outputs.iter().map(|output| values[output.node][output.lane]).collect();
        between.iter().for_each(|&index| self.nodes[index].size = inner.size);
        self.bypass(root);
        self.prune();
        Some(Padding { inner, fill })
    }
}
