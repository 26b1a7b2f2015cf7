//! Gives each delegate, such as a network, a stream of its own, and what follows it others again. The next frame's
//! uploads and kernels then overlap it, and its results are dealt with while it runs again.

use super::Step;
use super::route::Routes;

/// The stage that a step's last pass is of.
fn owner(step: &Step) -> Option<&String> {
    step.group.as_ref()?.owners.last()
}

/// Call it while the steps are in the order of their making.
pub(super) fn assign(Routes { buffers, steps, .. }: &mut Routes) {
    // For each buffer, the section of the steps that read it.
    let mut after = vec![0; buffers.len()];
    let mut delegates: Vec<Option<String>> = Vec::new();
    for steps in steps.chunk_by_mut(|a, b| a.output == b.output) {
        let mut section = steps.iter().flat_map(Step::prerequisites).map(|input| after[input]).max().unwrap_or(0);
        let stage = owner(&steps[0]).cloned();
        if steps[0].is_delegated() {
            delegates.push(stage);
            section = 2 * delegates.len() - 1;
        } else if section > 0 && delegates[section / 2 - 1] == stage {
            // A delegate's stage is timed as a whole, on one stream.
            section -= 1;
        }
        for step in steps {
            step.section = section;
            step.outputs().for_each(|output| after[output] = section.next_multiple_of(2));
        }
    }
}
