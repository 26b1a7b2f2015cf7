//! What a batch must wait for, from the surfaces that it uses.

use std::sync::Mutex;

use crate::Fence;
use crate::hal::CommandError;
use crate::surface::Surface;
use crate::sync::lock;

/// Makes entering all of a batch's surfaces one step, so that two batches cannot each come before the other.
static ORDERING: Mutex<()> = Mutex::new(());

/// How far back a batch looks for a fence that it already depends on. A repeat is harmless, and a full search would make
/// submitting quadratic in a long batch.
const RECENT_DEPENDENCIES: usize = 8;

pub(crate) struct Dependency {
    pub(crate) fence: Fence,
    /// False when we only overwrite what that work used, which is sound even if it failed.
    pub(crate) needs_result: bool,
}

/// Makes the batch of `fence` wait for `earlier`, unless their stream's order is enough.
pub(super) fn depend(dependencies: &mut Vec<Dependency>, fence: &Fence, earlier: &Fence, needs_result: bool) {
    let is_same = |a: &Fence, b: &Fence| (a.stream(), a.value()) == (b.stream(), b.value());
    let mut recent = dependencies.iter_mut().rev().take(RECENT_DEPENDENCIES);
    if let Some(known) = recent.find(|known| is_same(&known.fence, earlier)) {
        known.needs_result |= needs_result;
    } else if !is_same(earlier, fence) && (needs_result || earlier.stream() != fence.stream()) {
        dependencies.push(Dependency { fence: earlier.clone(), needs_result });
    }
}

/// Orders a batch after all earlier work on its surfaces, and later work after `fence`. `accesses` gives each surface,
/// and whether it is written.
pub(crate) fn order<'a, Accesses: Iterator<Item = (&'a Surface, bool)>>(
    accesses: impl Fn() -> Accesses,
    fence: &Fence,
    dependencies: &mut Vec<Dependency>,
) -> Result<(), CommandError> {
    let _ordering = lock(&ORDERING);
    // The host could take a guard between the two passes, so each surface is claimed for the batch in the first.
    let claimed = accesses().take_while(|(surface, writes)| surface.buffer.hazards().claim(*writes)).count();
    if claimed < accesses().count() {
        accesses().take(claimed).for_each(|(surface, _)| surface.buffer.hazards().unclaim());
        return Err(CommandError::Guarded);
    }
    for (surface, writes) in accesses() {
        let mut hazards = surface.buffer.hazards();
        hazards.before(writes).for_each(|earlier| depend(dependencies, fence, earlier, !writes));
        hazards.record(writes, fence);
    }
    Ok(())
}
