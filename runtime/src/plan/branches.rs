//! Finds the steps that serve only one sink which may drop frames. They get streams of their own, so that they can be
//! slow, or be left out, without holding back the rest.

use super::route::Routes;

/// The sinks that a buffer's frames go on to.
#[derive(Clone, Copy, PartialEq)]
enum Served {
    Nobody,
    One(usize),
    Several,
}

impl Served {
    fn add(&mut self, other: Self) {
        *self = if [Self::Nobody, other].contains(self) { other } else { Self::Several };
    }
}

/// Call it while the steps are in the order of their making, and every buffer has one writer.
pub(super) fn assign(Routes { buffers, steps, sinks, .. }: &mut Routes) {
    let mut served = vec![Served::Nobody; buffers.len()];
    sinks.iter().enumerate().for_each(|(index, sink)| served[sink.buffer].add(Served::One(index)));
    // State must see every frame.
    steps.iter().filter_map(|step| step.recalls).for_each(|kept| served[kept] = Served::Several);
    for step in steps.iter_mut().rev() {
        let own = served[step.output];
        step.inputs.iter().for_each(|&input| served[input].add(own));
        if let Served::One(index) = own {
            let has_others = sinks.iter().filter(|other| other.flow == step.flow).count() > 1;
            step.branch = (sinks[index].queue.is_lossy() && has_others).then_some(index);
        }
    }
}
