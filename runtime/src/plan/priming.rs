//! Finds the steps that only a frame with no state to recall needs.

use super::Step;
use super::route::Routes;
use crate::memory::MemoryKind;

/// Call it once the regions are numbered, while every buffer has one writer.
pub(super) fn mark(Routes { buffers, steps, .. }: &mut Routes) {
    for index in (0..steps.len()).rev() {
        let step = &steps[index];
        let readers = |buffer: usize| steps.iter().filter(move |reader| reader.inputs.contains(&buffer));
        // What another region or frame reads must be there whether or not this one primes.
        let stays_inside = |buffer: usize| {
            let is_other_use = |other: &Step| other.recalls == Some(buffer) || other.gates.contains(&buffer);
            !buffers[buffer].is_lent
                && !steps.iter().any(is_other_use)
                && readers(buffer).all(|reader| reader.region == step.region)
        };
        let is_enclosed = step.slot.is_none() && step.outputs().all(stays_inside);
        let primes = match step.recalls {
            Some(kept) => {
                let [own, kept] = [step.output, kept].map(|buffer| &buffers[buffer]);
                own.layout == kept.layout && [own.memory, MemoryKind::Mapped].contains(&kept.memory)
            }
            None => {
                let mut readers = step.outputs().flat_map(readers).peekable();
                !step.has_state()
                    && readers.peek().is_some()
                    && readers.all(|reader| reader.primes || reader.recalls.is_some())
            }
        };
        if is_enclosed && primes {
            buffers[step.output].swapped_for = step.recalls;
            steps[index].primes = true;
        }
    }
}
