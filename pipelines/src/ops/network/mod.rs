//! Running a network, making lists and pictures of what it gives, and drawing lists.

mod arrays;
mod best;
mod boxes;
mod canvas;
mod infer;
mod labels;
mod maps;
mod nms;
mod onnx;
mod overlay;
mod places;
mod scores;
mod top_k;

pub use boxes::{BoxLayout, Boxes, CornerOrder, Task};
pub use infer::{Constant, Infer, OnnxRuntime, Provider};
pub use labels::Labels;
pub use maps::{Dense, Segments};
pub use nms::Nms;
pub use overlay::Overlay;
pub use top_k::{Activation, TopK};

use super::catalog::{Entry, plain};
use crate::schema::schema;

pub(super) const CATALOG: &[Entry] = &[
    Entry { name: "infer", schema: schema::<Infer>, build: |table, files| table.parse::<Infer>()?.located(files) },
    Entry {
        name: "top-k",
        schema: schema::<TopK>,
        build: |table, files| {
            let mut stage: TopK = table.parse()?;
            stage.labels.locate(files);
            Ok(Box::new(stage))
        },
    },
    Entry {
        name: "boxes",
        schema: schema::<Boxes>,
        build: |table, files| {
            let mut stage: Boxes = table.parse()?;
            stage.labels.locate(files);
            Ok(Box::new(stage))
        },
    },
    plain::<Nms>("nms"),
    plain::<Segments>("segments"),
    plain::<Dense>("dense"),
    plain::<Overlay>("overlay"),
];
