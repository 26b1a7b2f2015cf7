//! What a model's graph tells of its outputs.

use std::collections::{HashMap, HashSet};

use super::proto::{Graph, Node};

/// The last operation that changes an output's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub(crate) enum Ending {
    Softmax,
    Sigmoid,
    ArgMax,
    /// Of so many tensors.
    Concat(usize),
    #[default]
    Other,
}

const MOVERS: [&str; 9] = [
    "Identity",
    "Reshape",
    "Flatten",
    "Squeeze",
    "Unsqueeze",
    "Transpose",
    "Cast",
    "QuantizeLinear",
    "DequantizeLinear",
];
/// The operations whose results have as many items as they find.
const SELECTORS: [&str; 4] = ["NonZero", "NonMaxSuppression", "Compress", "Unique"];

pub(super) struct Flow<'a> {
    makers: HashMap<&'a str, &'a Node>,
    varying: HashSet<&'a str>,
}

impl<'a> Flow<'a> {
    /// A file lists each node after those that it reads.
    pub(super) fn of(graph: &'a Graph, inputs: impl Iterator<Item = &'a str>) -> Self {
        let mut from_inputs: HashSet<&str> = inputs.collect();
        let mut flow = Self { makers: HashMap::new(), varying: HashSet::new() };
        for node in &graph.nodes {
            let nodes = node.with_inner();
            let reads =
                |names: &HashSet<&str>| nodes.iter().flat_map(|it| &it.inputs).any(|name| names.contains(&**name));
            let sees_values = reads(&from_inputs) && !["Shape", "Size"].contains(&&*node.operation);
            let selects = nodes.iter().any(|node| SELECTORS.contains(&&*node.operation));
            let varies = reads(&flow.varying) || sees_values && selects;
            for output in node.outputs.iter().map(String::as_str).filter(|name| !name.is_empty()) {
                flow.makers.insert(output, node);
                flow.varying.extend(varies.then_some(output));
                from_inputs.extend((sees_values || varies).then_some(output));
            }
        }
        flow
    }

    /// Whether the size of that output may depend on what the picture shows.
    pub(super) fn may_vary(&self, output: &str) -> bool {
        self.varying.contains(output)
    }

    pub(super) fn ending(&self, output: &str) -> Ending {
        let before = |node: &&'a Node| self.makers.get(node.inputs.first()?.as_str()).copied();
        // A damaged file may have a circle.
        let mut chain = std::iter::successors(self.makers.get(output).copied(), before).take(self.makers.len());
        let last = chain.find(|node| !MOVERS.contains(&&*node.operation));
        match last.map(|node| &*node.operation) {
            Some("Concat") => Ending::Concat(last.map_or(0, |node| node.inputs.len())),
            Some("Softmax") => Ending::Softmax,
            Some("Sigmoid") => Ending::Sigmoid,
            Some("ArgMax") => Ending::ArgMax,
            _ => Ending::Other,
        }
    }
}
