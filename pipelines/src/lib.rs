//! Operations, pipeline files, sources and sinks for [`planeflow`].
//!
//! Build a graph from [`ops`] in Rust, or load the same graph from a file with [`Pipeline`].
//!
//! ```
//! use std::time::Duration;
//! use planeflow::surface::{Format, Layout, Surface};
//! use planeflow::{CpuOptions, FrameSpec, Graph, Plan, PlanOptions, Session, Size, Stamp};
//! use planeflow_pipelines::ops::{Convert, Letterbox, ToTensor};
//!
//! let (size, timeout) = (Size::new(1280, 720), Duration::from_secs(10));
//! let layout = Layout::packed(Format::Nv12, size)?;
//! let mut graph = Graph::new();
//! let camera = graph.source("camera", FrameSpec::new(Format::Nv12, size), layout.clone())?;
//! let rgb = graph.stage("rgb", &Convert::new(Format::Rgb8), &[camera])?;
//! let square = graph.stage("square", &Letterbox::new(Size::new(640, 640)), &[rgb])?;
//! let tensor = graph.stage("tensor", &ToTensor::new(), &[square])?;
//! let detector = graph.sink("detector", tensor)?;
//!
//! let session = Session::start(&Plan::new(&graph, &PlanOptions::default())?, &CpuOptions::default())?;
//! let pixels = vec![128u8; layout.bytes()];
//! session.push(camera, &Surface::wrap(pixels, layout)?, Stamp::default(), timeout)?;
//!
//! let frame = session.pull(detector, timeout)?.expect("the source is still open");
//! assert_eq!(frame.surface().read(timeout)?.len(), 3 * 640 * 640 * 4);
//! // A detection's corner, back in the camera's pixels.
//! assert_eq!(frame.spec().to_source([640.0, 500.0]), [1280.0, 720.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each of these groups imports only from those above it.
mod error;
mod secrets;

mod dynamic;
mod keys;
mod lock;
mod names;
mod npy;
mod schema;
mod table;
mod text;

mod arrays;
mod calibration;
pub mod endpoint;
pub mod ops;
mod tables;

mod io;
mod totals;

mod file;

mod golden;
mod run;
pub mod sim;

#[doc(hidden)]
pub mod embed;

pub use calibration::load_calibration;
pub use error::{Error, Location};
pub use file::{Parameter, Pipeline, json_schema};
pub use golden::Goldens;
pub use io::{Delivery, Rotation, WholeFile, ffmpeg_version};
#[doc(hidden)]
pub use io::{GobOrder, describe_gstreamer, gob_order, has_gstreamer_element, keep_stdout_clean, standard_output};
pub use planeflow::error::ErrorKind;
pub use planeflow::payload::{Item, List};
#[doc(hidden)]
pub use run::watch;
pub use run::{
    Answer, Control, Progress, RecordingSummary, RosNode, RunOptions, Running, SinkSummary, SourceStatus, Status,
    Summary,
};
pub use secrets::redact;
pub use text::MAX_FILE_BYTES;
