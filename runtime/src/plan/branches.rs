//! Finds the steps that serve only sinks which may drop frames. They get streams of their own, so that they can be slow,
//! or be left out, without holding back the rest. Steps that serve the same sinks are one branch.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::route::Routes;

/// What a buffer's frames go on to.
#[derive(Clone, Default)]
struct Served {
    sinks: BTreeSet<usize>,
    /// State must see every frame.
    has_state: bool,
}

/// The number of the branch that serves just `sinks`.
fn number(branches: &mut Vec<Vec<usize>>, sinks: Vec<usize>) -> usize {
    branches.iter().position(|known| *known == sinks).unwrap_or_else(|| {
        branches.push(sinks);
        branches.len() - 1
    })
}

/// Call it while the steps are in the order of their making, and every buffer has one writer. It sorts them.
pub(super) fn assign(Routes { buffers, steps, sinks, branches, .. }: &mut Routes) {
    *branches = (0..sinks.len()).map(|sink| vec![sink]).collect();
    let mut served = vec![Served::default(); buffers.len()];
    for (index, sink) in sinks.iter().enumerate() {
        served[sink.buffer].sinks.insert(index);
    }
    for kept in steps.iter().filter_map(|step| step.recalls) {
        served[kept].has_state = true;
    }
    for step in steps.iter_mut().rev() {
        let own = served[step.output].clone();
        for &input in &step.inputs {
            served[input].sinks.extend(&own.sinks);
            served[input].has_state |= own.has_state;
        }
        let in_flow = sinks.iter().filter(|sink| sink.flow == step.flow).count();
        let may_drop = !own.has_state && own.sinks.iter().all(|&sink| sinks[sink].queue.is_lossy());
        if may_drop && (1..in_flow).contains(&own.sinks.len()) {
            step.branch = Some(number(branches, own.sinks.into_iter().collect()));
        }
    }
    // A branch reads only the trunk, and branches that serve more sinks.
    steps.sort_by_key(|step| (step.flow, step.branch.map(|branch| (Reverse(branches[branch].len()), branch))));
}
