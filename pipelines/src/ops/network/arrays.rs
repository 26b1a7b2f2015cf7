//! A network's outputs, as the stages after it read them.

use std::fmt;
use std::sync::Arc;

use planeflow::FrameSpec;
use planeflow::payload::{DataType, Tensors};
use planeflow::primitive::{Picture, StageError};
use planeflow::routine::Input;

use super::onnx::{Ending, ModelFile};

/// What `infer` tells of its outputs.
#[derive(Clone, serde::Deserialize, serde::Serialize)]
pub(in crate::ops) struct Notes {
    pub(super) file: Arc<ModelFile>,
    /// The width and height that the user had the model scale its boxes to.
    pub(super) target_size: Option<[f64; 2]>,
}

/// One slot's part of an array.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub(super) name: String,
    /// Without the batch's axis.
    pub(super) shape: Vec<usize>,
    /// Its place among the frame's floats.
    pub(super) first: usize,
    /// Whether it is the whole array, which has no axis for the batch.
    pub(super) is_shared: bool,
    /// Whether the model gave whole numbers.
    pub(super) is_whole: bool,
    pub(super) ending: Ending,
}

impl Part {
    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Its floats in a routine's input.
    #[inline(always)]
    pub(super) fn of<'a>(&self, input: Input<'a>) -> &'a [f32] {
        &floats(input)[self.first..self.first + self.len()]
    }

    /// Whether its name has one of `words`, in either case.
    pub(super) fn is_called(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.name.to_lowercase().contains(word))
    }
}

#[inline(always)]
pub(super) fn floats<'a>(input: Input<'a>) -> &'a [f32] {
    input.packed().expect("tensors are packed")
}

/// What a network gave for one picture.
pub(super) struct Outputs<'a> {
    tensors: &'a Tensors,
    pub(super) slot: usize,
    pub(super) picture: &'a FrameSpec,
    pub(super) parts: Vec<Part>,
}

impl<'a> Outputs<'a> {
    pub(super) fn of(input: &'a Picture, slot: Option<usize>) -> Result<Self, StageError> {
        let are_floats = |it: &&Tensors| it.all().iter().all(|(tensor, _)| tensor.data_type == DataType::F32);
        let tensors = input.spec.content_as().filter(are_floats).ok_or_else(|| {
            let message = format!("it takes a network's output, but its input is {}", input.spec);
            StageError::new(message, "name an `infer` stage as its input").at("op")
        })?;
        let count = tensors.slots().len();
        let Some(slot) = slot.or((count == 1).then_some(0)).filter(|&slot| slot < count) else {
            let help = format!("give a `slot` from 0 to {}", count - 1);
            return Err(StageError::new(format!("its input is a batch of {count}"), help).at("slot"));
        };
        let mut outputs = Self { tensors, slot, picture: &tensors.slots()[slot], parts: Vec::new() };
        for (array, bytes) in tensors.all() {
            let port = outputs.file().and_then(|file| file.outputs.iter().find(|port| port.name == array.name));
            let ending = port.map(|port| port.ending).unwrap_or_default();
            let own = array.shape.strip_prefix(&[count]);
            outputs.parts.push(Part {
                name: array.name.clone(),
                shape: own.unwrap_or(&array.shape).into(),
                first: bytes.start / size_of::<f32>() + own.map_or(0, |_| slot * array.values() / count),
                is_shared: own.is_none(),
                is_whole: ending == Ending::ArgMax
                    || port.and_then(|port| port.element).is_some_and(|it| !it.is_float()),
                ending,
            });
        }
        Ok(outputs)
    }

    pub(super) fn slots(&self) -> usize {
        self.tensors.slots().len()
    }

    pub(super) fn notes(&self) -> Option<&'a Notes> {
        self.tensors.notes()
    }

    /// The model's, unless a user's stage made the tensors.
    pub(super) fn file(&self) -> Option<&'a ModelFile> {
        self.notes().map(|notes| &*notes.file)
    }

    /// The parts that are this picture's alone.
    pub(super) fn own_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !part.is_shared || self.slots() == 1)
    }
}

impl fmt::Display for Outputs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tensors.fmt(f)
    }
}
