//! What the stages that only move pixels share: chroma stays with its luma, and a mosaic's order with its samples.

use planeflow::Size;
use planeflow::primitive::{Axis, Channel, Lowering, Picture, StageError};
use planeflow::surface::{Bayer, BayerOrder, Format};

use super::weights::merged;
use crate::ops::by_plane_size;

pub(super) fn sides(size: Size) -> [u32; 2] {
    [size.width, size.height]
}

/// `size`, if it is within the limits.
pub(super) fn checked(size: Size) -> Result<Size, StageError> {
    size.checked().map_err(|error| StageError::new("the size is impossible", error.to_string()).at("size"))
}

/// The pixels that share one chroma sample, across and down.
pub(super) fn chroma_cell(format: Format) -> [u32; 2] {
    format.components().last().map_or([1, 1], |component| component.shared_by)
}

/// Refuses an edge at `pixels` along `axis` if it would split a chroma sample. `what` names that number.
pub(super) fn whole_chroma(format: Format, axis: usize, pixels: u32, what: &str) -> Result<(), StageError> {
    if pixels.is_multiple_of(chroma_cell(format)[axis]) {
        return Ok(());
    }
    let message = format!("{what} is {pixels}, which splits the pairs of pixels that share their chroma in {format}");
    Err(StageError::new(message, "make it even, or put a `convert` stage with `format = \"rgb8\"` before it"))
}

/// `format`, with a mosaic's order changed by `reorder`. Its samples have been read, so they are plain and unshifted.
pub(super) fn reordered(format: Format, reorder: impl Fn(BayerOrder) -> BayerOrder) -> Format {
    let Format::Bayer(mosaic) = format else { return format };
    Bayer::new(reorder(mosaic.order()), mosaic.bits(), 0).map_or(format, Format::Bayer)
}

/// The channels of a picture whose column `x` is the input's column `picks[0][x]`, and whose rows follow `picks[1]`.
/// Where two pixels come to share chroma that they did not, it is their mean.
pub(super) fn picked(
    input: &Picture,
    picks: &[Vec<u32>; 2],
    lowering: &mut Lowering,
) -> Result<Vec<Channel>, StageError> {
    by_plane_size(input, |channels, _, component| {
        let axis = |axis: usize| {
            let (length, shared_by) = (sides(component.size(input.spec.size))[axis], component.shared_by[axis]);
            let run = |pixels: &[u32]| merged(pixels.iter().map(|pixel| (pixel / shared_by, 1.0)));
            Axis::weighted(length, picks[axis].chunks(shared_by as usize).map(run))
        };
        lowering.resample(channels, axis(0)?, axis(1)?)
    })
}

/// The channels of the input with its corner at `corner` of a canvas, which has each component's `fill` elsewhere.
pub(super) fn on_canvas(
    input: &Picture,
    (size, corner): (Size, [u32; 2]),
    fill: &[f64],
    lowering: &mut Lowering,
) -> Result<Vec<Channel>, StageError> {
    by_plane_size(input, |channels, first, component| {
        let corner = [0, 1].map(|axis| corner[axis] / component.shared_by[axis]);
        lowering.pad(channels, component.size(size), corner, &fill[first..first + channels.len()])
    })
}
