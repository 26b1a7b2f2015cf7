//! Finds the steps that serve only sinks which may drop frames. They get streams of their own, so that they can be slow,
//! or be left out, without holding back the rest. Steps that serve the same sinks are one branch.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::route::Routes;

/// The number of the branch that serves just `sinks`.
fn number(branches: &mut Vec<Vec<usize>>, sinks: Vec<usize>) -> usize {
    branches.iter().position(|known| *known == sinks).unwrap_or_else(|| {
        branches.push(sinks);
        branches.len() - 1
    })
}

/// For each buffer, the sinks that its frames go on to.
fn served(Routes { buffers, steps, sinks, .. }: &Routes) -> Vec<BTreeSet<usize>> {
    let mut served = vec![BTreeSet::new(); buffers.len()];
    for (index, sink) in sinks.iter().enumerate() {
        served[sink.buffer].insert(index);
    }
    // State is a loop, which runs or is left out as a whole.
    loop {
        let before = served.clone();
        for step in steps.iter().rev() {
            let joined = || step.outputs().chain(step.recalls);
            let own: BTreeSet<usize> = joined().flat_map(|buffer| &served[buffer]).copied().collect();
            joined().chain(step.prerequisites()).for_each(|buffer| served[buffer].extend(&own));
        }
        if served == before {
            return served;
        }
    }
}

/// Call it while the steps are in the order of their making, and every buffer has one writer. It sorts them.
pub(super) fn assign(routes: &mut Routes) {
    let served = served(routes);
    let Routes { steps, sources, sinks, branches, .. } = routes;
    *branches = (0..sinks.len()).map(|sink| vec![sink]).collect();
    let is_live = sources.iter().chain(&*sinks).any(|port| port.queue.is_lossy());
    for step in steps.iter_mut().rev() {
        let own = &served[step.output];
        let in_flow = sinks.iter().filter(|sink| sink.flow == step.flow).count();
        if own.iter().all(|&sink| sinks[sink].queue.is_lossy()) && (1..in_flow).contains(&own.len()) {
            step.branch = Some(number(branches, own.iter().copied().collect()));
        } else if is_live {
            // On one stream, a camera's slow step would hold the other cameras' frames back.
            step.camera = sources.iter().position(|source| source.flow == step.flow).filter(|&first| first > 0);
        }
    }
    // A branch reads only the trunk, and branches that serve more sinks.
    steps.sort_by_key(|step| (step.flow, step.branch.map(|branch| (Reverse(branches[branch].len()), branch))));
}
