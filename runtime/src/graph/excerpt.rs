//! The part of a graph that computes one node from a few stored ones.

use std::collections::BTreeMap;

use super::{Graph, GraphNode, NodeId, Role};
use crate::surface::Layout;

impl Graph {
    /// The pass of `stage` that gives what it kept in the frame before, if it keeps a picture.
    #[doc(hidden)]
    pub fn recalled_by(&self, stage: NodeId) -> Option<NodeId> {
        self.passes(stage).map(NodeId).find(|&pass| self.is_recall(pass))
    }

    /// `node`, and all that lies between it and the `stored` nodes, those included.
    pub(crate) fn back_to(&self, node: NodeId, stored: &[NodeId]) -> Vec<NodeId> {
        let mut found = vec![node];
        for id in (0..=node.0).rev().map(NodeId) {
            if found.contains(&id) && !stored.contains(&id) {
                found.extend(&self.node(id).inputs);
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// A graph with a source for each of `stored`, in order, and a sink of `node`. `None` unless only primitives lie between.
    pub(crate) fn excerpt(&self, node: NodeId, stored: &[(NodeId, Layout)]) -> Option<Self> {
        let mut graph = Self::new();
        let mut places = BTreeMap::new();
        for (id, layout) in stored {
            let spec = self.node(*id).spec.clone();
            places.insert(*id, NodeId(graph.nodes.len()));
            graph.nodes.push(GraphNode::new(id.0.to_string(), Role::Source, Vec::new(), spec, layout.clone()));
        }
        let stored: Vec<NodeId> = places.keys().copied().collect();
        for id in self.back_to(node, &stored).into_iter().filter(|id| !stored.contains(id)) {
            self.program(id)?;
            let GraphNode { role, inputs, spec, layout, .. } = self.node(id);
            let mut role = role.clone();
            if let Role::Stage { is_last, .. } = &mut role {
                *is_last = true;
            }
            let inputs = inputs.iter().map(|input| places[input]).collect();
            places.insert(id, NodeId(graph.nodes.len()));
            graph.nodes.push(GraphNode::new(id.0.to_string(), role, inputs, spec.clone(), layout.clone()));
        }
        graph.sink("sink", places[&node]).ok().map(|_| graph)
    }
}
