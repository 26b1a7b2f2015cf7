//! Stages that work on each pixel alone: colour, tone, and arithmetic between pictures.

mod absdiff;
mod color_matrix;
mod convert;
mod gamma;
mod tensor;
mod yuv;

pub use absdiff::AbsDiff;
pub use color_matrix::ColorMatrix;
pub use convert::Convert;
pub use gamma::{Curve, Gamma};
pub use tensor::{ChannelOrder, TensorLayout, TensorType, ToTensor};
pub(crate) use yuv::Affine;

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[
    plain::<AbsDiff>("absdiff"),
    plain::<ColorMatrix>("color-matrix"),
    plain::<Convert>("convert"),
    plain::<Gamma>("gamma"),
    plain::<ToTensor>("tensor"),
];
