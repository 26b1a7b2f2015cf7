//! What a pixel costs, and from that how many of them a thread takes.

use std::collections::BTreeSet;

use super::Tiler;
use crate::primitive::{Channel, Node, Primitive};

/// The work of one pixel of a node, apart from its inputs'.
pub(super) fn own_cost(node: &Node) -> f64 {
    let lanes = node.lanes as f64;
    match &node.primitive {
        Primitive::Resample(resample) if resample.is_pick() => 0.0,
        Primitive::Resample(_) | Primitive::Gather(_) => lanes * node.primitive.taps() as f64 / 2.0,
        Primitive::Table(_) | Primitive::Gain(_) => 2.0,
        other => lanes * other.work().map_or(1.0, |work| work.arithmetic as f64 / 3.0 + 2.0 * work.lookups as f64),
    }
}

impl<'a> Tiler<'a> {
    /// The nodes that `channels` need at their own pixel.
    pub(super) fn cone(&self, channels: &[Channel]) -> impl Iterator<Item = (usize, &'a Node)> + use<'a> {
        let (nodes, mut cone) = (&self.program.nodes, BTreeSet::new());
        let mut pending: Vec<usize> = channels.iter().map(|channel| channel.node).collect();
        while let Some(index) = pending.pop() {
            if cone.insert(index) {
                pending.extend(nodes[index].tapped_and_aligned().1.iter().map(|input| input.node));
            }
        }
        cone.into_iter().map(move |index| (index, &nodes[index]))
    }

    /// Picks and pads read each pixel at most once a patch, so a window would save nothing.
    pub(super) fn is_stageable(&self, node: &Node) -> bool {
        node.primitive.taps() > 1
    }

    /// The work of one pixel with no windows.
    pub(super) fn direct_cost(&self, channels: &[Channel]) -> f64 {
        self.cone(channels).map(|(_, node)| own_cost(node) + self.taps_cost(node)).sum()
    }

    pub(super) fn taps_cost(&self, node: &Node) -> f64 {
        // Without a window, a large filter is a loop of single loads, each with its border rule.
        let large = node.primitive.neighbourhood().filter(|around| around.area() > 25 || own_cost(node) > 15.0);
        let unshared = large.map_or(0.0, |around| own_cost(node) * (around.radius[1] + 2) as f64);
        // An affine warp is often slanted, and then every thread of a load is in another cache line.
        let is_affine = matches!(&node.primitive, Primitive::Gather(warp) if warp.slopes().is_some());
        let loads = node.primitive.taps() as f64 * if is_affine { 2.0 } else { 1.0 };
        loads * self.direct_cost(node.tapped_and_aligned().0) + unshared
    }

    pub(super) fn staged_stencil_radius(&self, channels: &[Channel], may_stage: bool) -> Option<usize> {
        let windows = self.cone(channels).filter_map(|(_, node)| node.primitive.neighbourhood());
        windows.map(|around| around.radius[1]).max().filter(|_| may_stage)
    }

    /// Whether all the filters of `channels` read only their own column, so that only a tall patch shares their loads.
    fn filters_columns(&self, channels: &[Channel]) -> bool {
        let mut readers = self.cone(channels).filter(|(_, node)| self.is_stageable(node)).peekable();
        let is_column = |node: &Node| node.primitive.neighbourhood().is_some_and(|around| around.radius[0] == 0);
        readers.peek().is_some() && readers.all(|(_, node)| is_column(node))
    }

    /// The work of one pixel's filters. A patch of heavy ones keeps more samples than there are registers.
    fn filter_cost(&self, channels: &[Channel]) -> f64 {
        let filters = self.cone(channels).filter(|(_, node)| matches!(node.primitive, Primitive::Spatial(_)));
        filters.map(|(_, node)| own_cost(node)).sum()
    }

    /// Whether one pixel's formulas are so long that a wide patch of them would spill from the registers.
    pub(super) fn has_long_formulas(&self, channels: &[Channel]) -> bool {
        let formulas = self.cone(channels).filter(|(_, node)| matches!(node.primitive, Primitive::Formula(_)));
        formulas.map(|(_, node)| own_cost(node)).sum::<f64>() > 10.0
    }

    /// Whether `channels` read through a warp. The larger its patches, the more cache lines each load touches.
    fn warps(&self, channels: &[Channel]) -> bool {
        self.cone(channels).any(|(_, node)| matches!(node.primitive, Primitive::Gather(_)))
    }

    /// The size of a cell of its window, if `channels` are one warp, other than a turn, and light work after it.
    fn warped_cell_bytes(&self, channels: &[Channel]) -> Option<usize> {
        let mut readers = self.cone(channels).filter(|(_, node)| self.is_stageable(node));
        let (_, node) = readers.next().filter(|_| readers.next().is_none())?;
        let is_light = self.cone(channels).map(|(_, node)| own_cost(node)).sum::<f64>() <= 24.0;
        let is_warp = matches!(&node.primitive, Primitive::Gather(warp) if warp.as_quarter_turn().is_none());
        (is_warp && is_light).then(|| (node.lanes * node.element.bytes()).next_power_of_two())
    }

    /// Whether `channels` come from a filter whose weights follow a mosaic.
    pub(in crate::engine::cuda::codegen) fn is_demosaicked(&self, channels: &[Channel]) -> bool {
        self.cone(channels).any(|(_, node)| matches!(&node.primitive, Primitive::Spatial(it) if it.is_phased()))
    }

    /// Wide enough for wide accesses, and no wider than keeps the code short and the threads many.
    pub(super) fn patch_width(&self, channels: &[Channel], may_stage: bool) -> usize {
        let cell_bytes = channels.len() * self.program.nodes[channels[0].node].element.bytes();
        if may_stage && self.filters_columns(channels) {
            // Each column keeps its whole window in registers.
            return if channels.len() == 1 { 4 } else { 1 };
        } else if may_stage && self.filter_cost(channels) > 100.0 {
            return 1;
        } else if may_stage && self.staged_stencil_radius(channels, true).is_some() && self.has_long_formulas(channels)
        {
            return 2;
        } else if let Some(cell_bytes) = self.warped_cell_bytes(channels).filter(|_| may_stage) {
            // Threads that read a word apart meet in no bank.
            return (4 / cell_bytes).max(1);
        } else if may_stage && self.cone(channels).any(|(_, node)| self.is_stageable(node)) {
            let is_light =
                self.staged_stencil_radius(channels, true).is_some_and(|radius| radius <= 3) && cell_bytes <= 2;
            return if is_light { 8 } else { 4 };
        }
        match self.direct_cost(channels) {
            ..=1.5 => (16 / cell_bytes.next_power_of_two()).max(4),
            ..=6.0 if cell_bytes == 1 && !self.warps(channels) => 8,
            ..=24.0 => 4,
            ..=64.0 => 2,
            _ => 1,
        }
    }

    /// The heights that a patch may have, the best first where all else is equal.
    pub(super) fn heights(&self, channels: &[Channel], may_stage: bool) -> &'static [usize] {
        let is_plain = channels.len() == 1 && self.cone(channels).all(|(_, node)| own_cost(node) <= 5.0);
        let needs_parity = self.cone(channels).any(|(_, node)| match &node.primitive {
            Primitive::Gain(gain) => node.is_live || gain.is_phased(),
            Primitive::Spatial(spatial) => spatial.is_phased(),
            // Two rows of a turn share their loads.
            Primitive::Gather(warp) => warp.as_quarter_turn().is_some(),
            Primitive::Resample(resample) => {
                resample.is_pick() && self.facts(&resample.down).formula == Some((1, 0, 1))
            }
            _ => false,
        });
        match self.staged_stencil_radius(channels, may_stage) {
            Some(_) if (is_plain || self.filters_columns(channels)) && !needs_parity => {
                &[8, 10, 9, 7, 6, 5, 4, 3, 2, 1]
            }
            Some(_) if self.filter_cost(channels) > 15.0 && !needs_parity => &[1],
            Some(..=3) => &[2, 4],
            None if may_stage && self.warped_cell_bytes(channels).is_some() => match self.patch_width(channels, true) {
                1 => &[16, 8, 4, 2, 1],
                2 => &[8, 4, 2, 1],
                _ => &[4, 2, 1],
            },
            None if self.direct_cost(channels) > 24.0 => &[1],
            None if needs_parity => &[2, 4, 6],
            None if self.direct_cost(channels) <= 1.5 => &[2, 1, 3, 4, 5, 6],
            None if self.warps(channels) => &[1],
            // A light thread needs more bytes in flight, where the picture is large enough to spare the threads.
            None if self.program.nodes[channels[0].node].size.area() >= 1 << 20 => &[2, 1],
            _ => &[1],
        }
    }
}
