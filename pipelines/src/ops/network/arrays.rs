//! A network's outputs, whose first axis is the batch's, as the stages after it read them.

use std::ops::Range;

use planeflow::FrameSpec;
use planeflow::payload::{DataType, Tensors};
use planeflow::primitive::{Picture, StageError};
use planeflow::routine::Input;

/// One slot's part of an array.
#[derive(Clone, Debug)]
pub(super) struct Part {
    /// Without the batch's axis.
    pub(super) shape: Vec<usize>,
    cells: Range<usize>,
}

impl Part {
    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    /// Its floats in a routine's input.
    #[inline(always)]
    pub(super) fn of<'a>(&self, input: Input<'a>) -> &'a [f32] {
        &input.packed().expect("tensors are packed")[self.cells.clone()]
    }
}

pub(super) fn floats_of(input: &Picture) -> Result<&Tensors, StageError> {
    let are_floats = |tensors: &&Tensors| tensors.all().iter().all(|(tensor, _)| tensor.data_type == DataType::F32);
    input.spec.content_as().filter(are_floats).ok_or_else(|| {
        let message = format!("it takes a network's output, but its input is {}", input.spec);
        StageError::new(message, "name an `infer` stage as its input").at("op")
    })
}

/// The picture in a slot, and its part of each array that has one for every slot.
pub(super) fn slot_of(arrays: &Tensors, slot: Option<usize>) -> Result<(&FrameSpec, Vec<Part>), StageError> {
    let count = arrays.slots().len();
    let Some(slot) = slot.or((count == 1).then_some(0)).filter(|&slot| slot < count) else {
        let help = format!("give a `slot` from 0 to {}", count - 1);
        return Err(StageError::new(format!("its input is a batch of {count}"), help).at("slot"));
    };
    let mut parts = Vec::new();
    for (array, bytes) in arrays.all().iter().filter(|(array, _)| array.shape.first() == Some(&count)) {
        let length = array.values() / count;
        let first = bytes.start / size_of::<f32>() + slot * length;
        parts.push(Part { shape: array.shape[1..].into(), cells: first..first + length });
    }
    Ok((&arrays.slots()[slot], parts))
}
