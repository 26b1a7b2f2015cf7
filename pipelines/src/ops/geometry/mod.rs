//! Stages that move pixels. The camera model and the way back to the source follow each.

mod layout;
mod letterbox;
mod resize;
mod undistort;

pub use layout::Relayout;
pub use letterbox::{Align, Letterbox};
pub use resize::{Resize, ResizeMethod};
pub use undistort::{CalibrationFit, Undistort};

use super::catalog::{Entry, plain};
use crate::file;

pub(super) const CATALOG: &[Entry] = &[
    Entry {
        name: "layout",
        schema: file::schema::<layout::Keys>,
        build: |table, _| table.parse::<layout::Keys>()?.build(),
    },
    plain::<Letterbox>("letterbox"),
    plain::<Resize>("resize"),
    Entry {
        name: "undistort",
        schema: file::schema::<undistort::Keys>,
        build: |table, files| table.parse::<undistort::Keys>()?.build(files),
    },
];
