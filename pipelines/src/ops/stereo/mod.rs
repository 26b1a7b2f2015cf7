//! Depth from a pair of cameras.

mod cloud;
mod colormap;
mod depth;
mod disparity;
mod matching;
mod rectify;
mod speckles;
mod voxels;

pub use cloud::PointCloud;
pub use colormap::{Colormap, Palette};
pub(crate) use depth::Millimetres;
pub use depth::{Depth, DepthUnit};
pub use disparity::Disparity;
use planeflow::primitive::{Picture, StageError};
use planeflow::surface::Format;
pub use rectify::{Side, StereoRectify};

use super::catalog::{Entry, plain};
use crate::schema::schema;

pub(super) const CATALOG: &[Entry] = &[
    Entry {
        name: "stereo-rectify",
        schema: schema::<rectify::Keys>,
        build: |table, files| table.parse::<rectify::Keys>()?.build(files),
    },
    plain::<Disparity>("disparity"),
    plain::<Depth>("depth"),
    plain::<PointCloud>("point-cloud"),
    plain::<Colormap>("colormap"),
];

/// The error for an input that is not the one channel that a stage `takes`.
fn wrong_input(input: &Picture, takes: &str, help: &str) -> StageError {
    let format = input.spec.format;
    let help = if matches!(format, Format::Tensor(_)) { "take one of its channels with a `split` stage" } else { help };
    StageError::new(format!("it takes {takes}, but its input is {format}"), help).at("op")
}
