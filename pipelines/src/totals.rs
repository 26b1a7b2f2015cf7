//! The totals of a graph's `count` stages.

use planeflow::{Graph, NodeId};

use crate::List;
use crate::ops::{TOTALS, Tally, Total};

/// Those of the stages called `names`, as of their last frames. One that has had no frame of this graph has none.
pub(crate) fn totals<'a>(graph: &Graph, names: impl Iterator<Item = &'a str>) -> Vec<Total> {
    let tally = |node: NodeId| graph.spec(node)?.content_as::<List>()?.notes::<Tally>();
    let of_stage = |name| Some(tally(graph.find(&format!("{name}/{TOTALS}"))?)?.totals(name));
    names.filter_map(of_stage).flatten().collect()
}
