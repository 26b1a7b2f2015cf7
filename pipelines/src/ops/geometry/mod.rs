//! Stages that move pixels. The camera model and the way back to the source follow each.

mod bilinear;
mod border;
mod center_crop;
mod crop;
mod flip;
mod layers;
mod layout;
mod letterbox;
mod map;
mod moves;
mod moving;
mod pad;
mod pyramid;
mod pyramid_step;
mod remap;
mod resize;
mod rotate;
mod sampling;
mod stitch;
mod surround;
mod transform;
mod undistort;
mod warp;
mod weights;
mod window;

pub use center_crop::CenterCrop;
pub use crop::Crop;
pub use flip::{Flip, FlipDirection};
pub use layout::Relayout;
pub use letterbox::{Align, Letterbox};
pub(super) use moving::MATRIX;
pub use pad::{Pad, PadBorder};
pub use pyramid::{Pyramid, PyramidKind};
pub use pyramid_step::{PyramidDown, PyramidUp};
pub use remap::Remap;
pub use resize::Resize;
pub use rotate::Rotate;
pub use sampling::{WarpBorder, WarpMethod};
pub use stitch::Stitch;
pub use undistort::Undistort;
pub use warp::{WarpAffine, WarpPerspective};
pub use weights::ResizeMethod;

use super::catalog::{Entry, plain};
pub use crate::calibration::CalibrationFit;
use crate::schema::schema;

pub(super) const CATALOG: &[Entry] = &[
    plain::<Crop>("crop"),
    plain::<CenterCrop>("center-crop"),
    plain::<Flip>("flip"),
    Entry { name: "layout", schema: schema::<layout::Keys>, build: |table, _| table.parse::<layout::Keys>()?.build() },
    plain::<Letterbox>("letterbox"),
    plain::<Pad>("pad"),
    plain::<Pyramid>("pyramid"),
    plain::<PyramidDown>("pyramid-down"),
    plain::<PyramidUp>("pyramid-up"),
    Entry {
        name: "remap",
        schema: schema::<remap::Keys>,
        build: |table, files| table.parse::<remap::Keys>()?.build(files),
    },
    plain::<Resize>("resize"),
    plain::<Rotate>("rotate"),
    plain::<Stitch>("stitch"),
    Entry {
        name: "undistort",
        schema: schema::<undistort::Keys>,
        build: |table, files| table.parse::<undistort::Keys>()?.build(files),
    },
    plain::<WarpAffine>("warp-affine"),
    plain::<WarpPerspective>("warp-perspective"),
];
