//! Stages that work on each pixel alone: colour, tone, and arithmetic between pictures.

mod absdiff;
mod bitwise;
mod blend;
mod color_matrix;
mod convert;
mod gamma;
mod hsv;
mod in_range;
mod lut;
mod mask;
mod merge;
mod split;
mod tensor;
mod yuv;

pub use absdiff::AbsDiff;
pub use bitwise::{BitOperator, Bitwise};
pub use blend::Blend;
pub use color_matrix::ColorMatrix;
pub use convert::Convert;
pub use gamma::{Curve, Gamma};
pub use hsv::Hsv;
pub use in_range::InRange;
pub use lut::{Lut, LutTable};
pub use mask::Mask;
pub use merge::Merge;
use planeflow::primitive::{Channel, Picture, StageError};
use planeflow::surface::{Element, Format};
pub use split::Split;
pub use tensor::{ChannelOrder, TensorLayout, TensorType, ToTensor};
pub(crate) use yuv::Affine;

use super::catalog::{Entry, plain};
use super::wrong_format;

pub(super) const CATALOG: &[Entry] = &[
    plain::<AbsDiff>("absdiff"),
    plain::<Bitwise>("bitwise"),
    plain::<Blend>("blend"),
    plain::<ColorMatrix>("color-matrix"),
    plain::<Convert>("convert"),
    plain::<Gamma>("gamma"),
    plain::<Hsv>("hsv"),
    plain::<InRange>("in-range"),
    plain::<Lut>("lut"),
    plain::<Mask>("mask"),
    plain::<Merge>("merge"),
    plain::<Split>("split"),
    plain::<ToTensor>("tensor"),
];

fn gray_of(element: Element) -> Format {
    Format::all().find(|format| format.is_gray() && format.element() == element).unwrap_or(Format::Gray8)
}

/// The channels of a picture that has all of them at every pixel.
fn full_channels(input: &Picture) -> Result<&[Channel], StageError> {
    match input.spec.format {
        format if format.is_yuv() || matches!(format, Format::Bayer(_)) => {
            Err(wrong_format(input, "grey or RGB", Format::Rgb8))
        }
        _ => Ok(&input.channels),
    }
}

/// The pairs of channels of two pictures, which must be of one format and size.
fn alike(first: &Picture, second: &Picture) -> Result<Vec<[Channel; 2]>, StageError> {
    let (a, b) = (&first.spec, &second.spec);
    if (a.format, a.size) != (b.format, b.size) {
        let message = format!("its inputs differ: {} {} and {} {}", a.format, a.size, b.format, b.size);
        return Err(StageError::new(message, "`convert` or `resize` one to match the other").at("inputs"));
    }
    Ok(first.channels.iter().zip(&second.channels).map(|(&a, &b)| [a, b]).collect())
}

/// The channel of `mask`, which must have a byte for each pixel of `picture`.
fn mask_for(picture: &Picture, mask: &Picture) -> Result<Channel, StageError> {
    let (size, spec) = (picture.spec.size, &mask.spec);
    if (spec.format, spec.size) != (Format::Gray8, size) {
        let message = format!("its last input is {} {}, and must be gray8 {size}", spec.format, spec.size);
        return Err(StageError::new(message, "name the mask last, and `convert` or `resize` it to match").at("inputs"));
    }
    Ok(mask.channels[0])
}
