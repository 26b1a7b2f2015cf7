//! Stages that weigh or rank a pixel's neighbours.

mod bilateral;
mod box_blur;
mod convolve;
mod gaussian;
mod gradient;
mod kernel;
mod laplacian;
mod median;
mod morphology;
mod sharpen;
mod sobel;

pub use bilateral::Bilateral;
pub use box_blur::BoxBlur;
pub use convolve::Convolve;
pub use gaussian::Gaussian;
pub use gradient::{Gradient, Norm};
pub use laplacian::Laplacian;
pub use median::Median;
pub use morphology::{Dilate, Erode, Footprint};
use planeflow::primitive::{Channel, Picture, StageError};
use planeflow::surface::Format;
pub use sharpen::Sharpen;
pub use sobel::{Scharr, Sobel};

use super::catalog::{Entry, plain};
use super::within;
use super::{by_plane_size, not_mosaic, white, wrong_format};

pub(super) const CATALOG: &[Entry] = &[
    plain::<BoxBlur>("box"),
    plain::<Gaussian>("gaussian"),
    plain::<Median>("median"),
    plain::<Bilateral>("bilateral"),
    plain::<Sharpen>("sharpen"),
    plain::<Erode>("erode"),
    plain::<Dilate>("dilate"),
    plain::<Convolve>("convolve"),
    plain::<Sobel>("sobel"),
    plain::<Scharr>("scharr"),
    plain::<Laplacian>("laplacian"),
    plain::<Gradient>("gradient"),
];

/// The sides of a window, which must be odd and at most `most`.
fn window(size: [u32; 2], most: usize) -> Result<[usize; 2], StageError> {
    let Some(side) = size.into_iter().find(|&side| side % 2 == 0 || side as usize > most) else {
        return Ok(size.map(|side| side as usize));
    };
    let help = format!("use an odd size from 1 to {most}, such as 3, 5 or 7");
    Err(StageError::new(format!("a size of {side} is not supported"), help).at("size"))
}

fn only_integers(input: &Picture) -> Result<(), StageError> {
    input.spec.format.element().range().map(drop).ok_or_else(|| wrong_format(input, "integers", Format::Gray8))
}

fn only_unsigned(input: &Picture) -> Result<(), StageError> {
    white(input.spec.format).map(drop).ok_or_else(|| wrong_format(input, "unsigned integers", Format::Gray16))
}

/// A picture like `input`, whose channels of each size have been through `filter`.
fn filtered(
    input: &Picture,
    mut filter: impl FnMut(&[Channel]) -> Result<Vec<Channel>, StageError>,
) -> Result<Picture, StageError> {
    not_mosaic(input)?;
    Ok(Picture::new(input.spec.clone(), by_plane_size(input, |channels, _, _| filter(channels))?))
}
