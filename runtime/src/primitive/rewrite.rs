//! Changes to a program that save work and alter no byte.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Channel, Primitive, Program, Resample, scalar};
use crate::{Rect, Size};

/// The part of an output that is the same in every frame.
#[derive(Clone)]
pub(crate) struct Padding {
    /// The part that changes.
    pub(crate) inner: Rect,
    /// The bits of each component outside it.
    pub(crate) fill: Vec<u32>,
}

impl Program {
    /// The nodes that `channels` come from through placeless primitives: those in between, and the rest.
    fn placeless_cone(&self, channels: &[Channel]) -> (BTreeSet<usize>, BTreeSet<usize>) {
        let (mut between, mut roots) = (BTreeSet::new(), BTreeSet::new());
        let mut pending: Vec<usize> = channels.iter().map(|channel| channel.node).collect();
        while let Some(index) = pending.pop() {
            if !self.nodes[index].primitive.is_placeless() {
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

    /// Where only a resample reads a warp, warps just the columns and rows that it reads.
    pub(crate) fn thin_warps(&mut self) {
        for index in 0..self.nodes.len() {
            let Primitive::Resample(resample) = self.nodes[index].primitive.clone() else { continue };
            let (between, roots) = self.placeless_cone(&self.nodes[index].inputs);
            let inside = |node: &usize| between.contains(node) || roots.contains(node);
            let outsiders =
                self.nodes.iter().enumerate().filter(|(other, _)| *other != index && !between.contains(other));
            let is_shared =
                outsiders.flat_map(|(_, node)| &node.inputs).chain(&self.outputs).any(|used| inside(&used.node));
            if is_shared || !roots.iter().all(|&root| matches!(self.nodes[root].primitive, Primitive::Gather(_))) {
                continue;
            }
            let ((columns, across), (rows, down)) = (resample.across.compacted(), resample.down.compacted());
            for &thinned in between.union(&roots) {
                let node = &mut self.nodes[thinned];
                node.size = Size::new(columns.len() as u32, rows.len() as u32);
                if let Primitive::Gather(warp) = &mut node.primitive {
                    *warp = Arc::new(warp.subset(&columns, &rows));
                }
            }
            let resample = Resample { across, down };
            if resample.is_identity() {
                self.bypass(index);
            }
            self.nodes[index].primitive = Primitive::Resample(Arc::new(resample));
        }
        self.prune();
    }

    /// If the output is a padded picture, makes the program give only the picture, and returns the rest.
    pub(crate) fn strip_padding(&mut self) -> Option<Padding> {
        let (between, roots) = self.placeless_cone(&self.outputs);
        let root = roots.first().copied().filter(|_| roots.len() == 1)?;
        let Primitive::Pad { inner, fill } = self.nodes[root].primitive.clone() else { return None };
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
