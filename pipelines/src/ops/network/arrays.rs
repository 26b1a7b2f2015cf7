//! A network's outputs, as they lie in a surface.

use std::fmt;
use std::ops::Range;

use planeflow::primitive::{Picture, StageError};
use planeflow::routine::Input;
use planeflow::{Content, FrameSpec, MAX_SIDE, Size};

/// One output. Its first axis is the batch's.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Array {
    pub(super) name: String,
    pub(crate) shape: Vec<usize>,
}

impl Array {
    pub(super) fn len(&self) -> usize {
        self.shape.iter().fold(1, |product, &side| product.saturating_mul(side))
    }
}

impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?}", self.name, self.shape)
    }
}

/// Arrays of floats, back to back through a surface's rows, and then zeros.
#[derive(Clone, Debug)]
pub(crate) struct Arrays {
    pub(super) arrays: Vec<Array>,
    /// The picture in each slot of the batch.
    pub(super) slots: Vec<FrameSpec>,
}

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
        &input.packed().expect("a delegate's output is packed")[self.cells.clone()]
    }
}

impl Arrays {
    pub(super) fn of(input: &Picture) -> Result<&Self, StageError> {
        input.spec.content_as().ok_or_else(|| {
            let message = format!("it takes a network's output, but its input is {}", input.spec);
            StageError::new(message, "name an `infer` stage as its input").at("op")
        })
    }

    pub(super) fn spec(self) -> Result<FrameSpec, StageError> {
        let floats = self.arrays.iter().fold(0_usize, |sum, array| sum.saturating_add(array.len()));
        let (rows, most) = (floats.div_ceil(MAX_SIDE as usize), (MAX_SIDE as usize).pow(2));
        if floats > most {
            let message = format!("the outputs have {floats} values, past the limit of {most}");
            return Err(StageError::new(message, "name fewer in `outputs`").at("outputs"));
        }
        let size = Size::new(floats.div_ceil(rows).next_multiple_of(4) as u32, rows as u32);
        Ok(self.slots[0].clone().holding(self, size))
    }

    pub(crate) fn only(&self) -> Option<&Array> {
        if let [only] = &self.arrays[..] { Some(only) } else { None }
    }

    /// The picture in a slot, and its part of each array that has one for every slot.
    pub(super) fn slot(&self, slot: Option<usize>) -> Result<(&FrameSpec, Vec<Part>), StageError> {
        let count = self.slots.len();
        let Some(slot) = slot.or((count == 1).then_some(0)).filter(|&slot| slot < count) else {
            let help = format!("give a `slot` from 0 to {}", count - 1);
            return Err(StageError::new(format!("its input is a batch of {count}"), help).at("slot"));
        };
        let (mut first, mut parts) = (0, Vec::new());
        for array in &self.arrays {
            let length = array.len() / count;
            if array.shape.first() == Some(&count) {
                let cells = first + slot * length..first + (slot + 1) * length;
                parts.push(Part { shape: array.shape[1..].into(), cells });
            }
            first += array.len();
        }
        Ok((&self.slots[slot], parts))
    }
}

impl fmt::Display for Arrays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arrays: Vec<String> = self.arrays.iter().map(Array::to_string).collect();
        write!(f, "a network's {}", arrays.join(", "))
    }
}

impl Content for Arrays {}
