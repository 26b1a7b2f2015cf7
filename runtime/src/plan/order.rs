//! The order of the groups of a later frame.

use super::Cut;
use super::group::Fused;
use crate::graph::Graph;

/// As their last passes come, but each after the groups whose means it needs.
pub(super) fn sorted(graph: &Graph, mut groups: Vec<Fused>) -> Vec<Fused> {
    // What only a later frame reads follows the other readers of its state, and so splits no run of priming steps.
    let turn = |group: &Fused| {
        let waits = group.group.cut == Cut::Kept && !groups.iter().any(|other| other.inputs.contains(&group.last));
        let shares = |other: &&Fused| other.inputs.iter().any(|&it| graph.is_recall(it) && group.inputs.contains(&it));
        let others = groups.iter().filter(|_| waits).filter(shares).map(|other| other.last);
        (others.fold(group.last, Ord::max), waits)
    };
    let mut turns = vec![None; graph.nodes.len()];
    groups.iter().for_each(|group| turns[group.last.0] = Some(turn(group)));
    groups.sort_by_key(|group| turns[group.last.0]);

    let mut is_awaited = vec![false; graph.nodes.len()];
    let outputs = |group: &Fused| graph.beside(group.last).chain(group.beside.clone()).chain([group.last]);
    groups.iter().flat_map(outputs).for_each(|output| is_awaited[output.0] = true);
    let mut sorted = Vec::new();
    while !groups.is_empty() {
        let is_ready =
            |group: &Fused| group.inputs.iter().chain(&graph.node(group.last).rate.gates).all(|it| !is_awaited[it.0]);
        let group = groups.remove(groups.iter().position(is_ready).expect("no group absorbs what waits for it"));
        outputs(&group).for_each(|output| is_awaited[output.0] = false);
        sorted.push(group);
    }
    sorted
}
