//! Running a network, and making lists and pictures of what it gives.

mod arrays;
mod attach;
mod best;
mod boxes;
mod detect;
mod infer;
mod labels;
mod maps;
mod nms;
mod onnx;
pub(super) mod places;
mod scores;
mod top_k;

pub(super) use arrays::Notes;
pub use attach::Attach;
pub use boxes::{BoxLayout, Boxes, CornerOrder, Task};
pub use detect::Detect;
#[doc(hidden)]
pub use infer::PYTHON_PATH;
pub use infer::{Constant, Infer, OnnxRuntime, Provider};
pub use labels::Labels;
pub use maps::{Dense, Segments};
pub use nms::Nms;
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
    Entry { name: "detect", schema: schema::<Detect>, build: |table, files| table.parse::<Detect>()?.located(files) },
    Entry {
        name: "attach",
        schema: schema::<Attach>,
        build: |table, files| {
            let mut stage: Attach = table.parse()?;
            stage.labels.locate(files);
            Ok(Box::new(stage))
        },
    },
];
