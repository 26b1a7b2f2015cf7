//! Which objects get a slot, when there are more than slots.

use planeflow::payload::{List, ListWriter};
use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::Routine;

use crate::ops::items::{IdColumn, overflow, room, take};

/// An object that is younger than this many seconds is likely to have no result yet, and goes first.
const NEW: f32 = 0.5;

/// The list whose first `slots` boxes are to be cut. Objects draw lots in each frame, so that no rate of a later stage
/// can fall in step with their turns and starve one.
pub(super) fn choose(
    input: &Picture,
    boxes: &List,
    slots: usize,
    lowering: &mut Lowering,
) -> Result<Picture, StageError> {
    let Some(id) = IdColumn::of(boxes).filter(|_| boxes.capacity() > slots) else { return Ok(input.clone()) };
    let spec = boxes.reshaped(boxes.columns(), slots)?.spec(&input.spec);
    let age = boxes.column("age_s").map(|(_, cell)| cell);
    let boxes = boxes.clone();
    let routine =
        Routine::new("turns").undivided().with_scratch(room::<[u32; 2]>(boxes.capacity())).on_cpu(move |tile| {
            let input = tile.input(0);
            let items = boxes.items_of(input);
            let lots: &mut [[u32; 2]] = take(&mut tile.scratch(), items.len());
            for (row, (lot, item)) in (1..).zip(lots.iter_mut().zip(items)) {
                let seed = id.read(item.cells()).rotate_left(32) ^ tile.stamp().sequence;
                let is_new = age.is_some_and(|cell| item.cells()[cell] < NEW);
                *lot = [fastrand::Rng::with_seed(seed).u32(..) >> if is_new { 3 } else { 0 }, row];
            }
            lots.sort_unstable();
            let (winners, others) = lots.split_at_mut(slots.min(lots.len()));
            winners.sort_unstable_by_key(|&[_, row]| row);
            let mut list = ListWriter::new(tile);
            winners.iter().for_each(|&[_, row]| list.push_cells(input.row(0, row as usize)));
            list.add_overflow(others.len() + overflow(input));
        });
    lowering.routine(routine, &[input], spec)
}
