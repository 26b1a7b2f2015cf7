//! Arrays of any rank and type, as they lie in a surface.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::error::StageError;
use crate::{Content, FrameSpec, MAX_SIDE, Size};

/// The type of a tensor's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DataType {
    F32,
    F16,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
}

impl DataType {
    /// Of one value.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::F16 | Self::U16 | Self::I16 => 2,
            Self::F32 | Self::U32 | Self::I32 => 4,
            Self::U64 | Self::I64 => 8,
        }
    }

    /// NumPy's letter for its kind: `f`, `u` or `i`.
    #[doc(hidden)]
    pub fn letter(self) -> char {
        match self {
            Self::F32 | Self::F16 => 'f',
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 'u',
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => 'i',
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.letter(), 8 * self.bytes())
    }
}

/// One array, whose last axis varies fastest.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct TensorSpec {
    pub name: String,
    pub data_type: DataType,
    pub shape: Vec<usize>,
}

impl TensorSpec {
    /// An empty `shape` is one value.
    pub fn new(name: impl Into<String>, data_type: DataType, shape: impl Into<Vec<usize>>) -> Self {
        Self { name: name.into(), data_type, shape: shape.into() }
    }

    /// How many values it has.
    pub fn values(&self) -> usize {
        self.shape.iter().fold(1, |product, &side| product.saturating_mul(side))
    }
}

impl fmt::Display for TensorSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.data_type {
            DataType::F32 => write!(f, "{:?} {:?}", self.name, self.shape),
            other => write!(f, "{:?} {:?} of {other}", self.name, self.shape),
        }
    }
}

/// Arrays that lie back to back through a surface's rows, each aligned for its type.
#[derive(Clone, Debug)]
pub struct Tensors {
    tensors: Vec<(TensorSpec, Range<usize>)>,
    slots: Vec<FrameSpec>,
    notes: Option<Arc<dyn Any + Send + Sync>>,
}

impl Tensors {
    /// The most bytes that they may have together.
    pub const MAX_BYTES: usize = 4 * (MAX_SIDE as usize).pow(2);

    /// Arrays that were computed from the pictures of `slots`: one picture, or each of a batch.
    pub fn new(specs: impl Into<Vec<TensorSpec>>, slots: Vec<FrameSpec>) -> Result<Self, StageError> {
        let mut tensors = Vec::new();
        let mut end = 0_usize;
        for spec in specs.into() {
            let start = end.next_multiple_of(spec.data_type.bytes());
            end = start.saturating_add(spec.values().saturating_mul(spec.data_type.bytes()));
            if end > Self::MAX_BYTES {
                let message = format!("the tensor {spec} takes its frame past the limit of {} bytes", Self::MAX_BYTES);
                return Err(StageError::new(message, "give fewer or smaller tensors"));
            }
            tensors.push((spec, start..end));
        }
        if end == 0 || slots.is_empty() {
            return Err(StageError::new("the tensors have no values, or no picture", "give at least one of each"));
        }
        Ok(Self { tensors, slots, notes: None })
    }

    /// With what else their maker has to tell the stages that read them.
    #[doc(hidden)]
    pub fn with_notes(self, notes: impl Any + Send + Sync) -> Self {
        Self { notes: Some(Arc::new(notes)), ..self }
    }

    /// Those notes, if they are a `T`.
    #[doc(hidden)]
    pub fn notes<T: Any>(&self) -> Option<&T> {
        self.notes.as_ref()?.downcast_ref()
    }

    /// The spec of their surfaces. Places in them are in the coordinates of the first slot's picture.
    pub fn spec(&self) -> FrameSpec {
        let cells = self.tensors.last().map_or(0, |(_, bytes)| bytes.end).div_ceil(4);
        let rows = cells.div_ceil(MAX_SIDE as usize);
        self.slots[0].holding(self.clone(), Size::new(cells.div_ceil(rows).next_multiple_of(4) as u32, rows as u32))
    }

    /// Each array, and where it lies among a frame's bytes.
    pub fn all(&self) -> &[(TensorSpec, Range<usize>)] {
        &self.tensors
    }

    /// The pictures that they were computed from.
    pub fn slots(&self) -> &[FrameSpec] {
        &self.slots
    }
}

impl fmt::Display for Tensors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arrays: Vec<String> = self.tensors.iter().map(|(spec, _)| spec.to_string()).collect();
        write!(f, "the tensor{} {}", if arrays.len() > 1 { "s" } else { "" }, arrays.join(", "))
    }
}

impl Content for Tensors {}
