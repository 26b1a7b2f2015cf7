//! What stages tell each other beside a list or tensors, as data that can go to another process.

use planeflow::FrameSpec;
use planeflow::payload::{List, Tensors};
use serde::{Deserialize, Serialize};

use super::network::Notes;
use super::objects::{Memory, Tally};

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Known {
    Memory(Memory),
    Tally(Tally),
    Network(Notes),
}

/// Those of `spec`, or null.
pub(crate) fn notes_of(spec: &FrameSpec) -> serde_json::Value {
    let list = spec.content_as::<List>();
    let memory = list.and_then(List::notes).cloned().map(Known::Memory);
    let tally = list.and_then(List::notes).cloned().map(Known::Tally);
    let network = spec.content_as().and_then(Tensors::notes).cloned().map(Known::Network);
    serde_json::to_value(memory.or(tally).or(network)).unwrap_or_default()
}

pub(crate) fn list_with_notes(list: List, notes: &serde_json::Value) -> List {
    match Known::deserialize(notes) {
        Ok(Known::Memory(memory)) => list.with_notes(memory),
        Ok(Known::Tally(tally)) if tally.places.iter().all(|place| place.points.len() > 1) => list.with_notes(tally),
        _ => list,
    }
}

pub(crate) fn tensors_with_notes(tensors: Tensors, notes: &serde_json::Value) -> Tensors {
    if let Ok(Known::Network(notes)) = Known::deserialize(notes) { tensors.with_notes(notes) } else { tensors }
}
