//! A model, on the host, of a PVA-class vision accelerator. Nothing here runs on one, and its times are modelled.
//!
//! Bytes really move through [`Descriptor`]s and a bounded VMEM, and what the hardware's driver would refuse is
//! refused. The planner derives programs from a graph for [`EngineKind::Pva`]. To write one by hand, make an
//! [`Executable`], give it dataflows with a [`ProgramBuilder`], and submit a [`Batch`] to a [`ProgramStream`].
//!
//! ```
//! use std::time::Duration;
//! use planeflow::Size;
//! use planeflow::pva::{Affinity, Batch, Executable, Machine, Order, ProgramBuilder, ProgramStream, Raster, Tiles};
//! use planeflow::surface::{Format, Layout, Surface};
//!
//! let invert = Executable::new("invert", |vpu| {
//!     let (source, target) = (vpu.dataflow("source")?, vpu.dataflow("target")?);
//!     for _ in 0..vpu.tiles(source)? {
//!         let (from, to) = (vpu.acquire(source)?, vpu.acquire(target)?);
//!         for y in 0..from.size.height {
//!             let row: Vec<u8> = vpu.row(&from, y, 0..from.size.width)?.iter().map(|sample| !sample).collect();
//!             vpu.write_row(&to, y, &row)?;
//!         }
//!         vpu.release(source)?;
//!         vpu.release(target)?;
//!     }
//!     vpu.close(source).and(vpu.close(target))
//! });
//!
//! let (machine, layout) = (Machine::default(), Layout::packed(Format::Gray8, Size::new(300, 200))?);
//! let (input, output) = (Surface::new(layout.clone())?, Surface::new(layout)?);
//! let mut builder = ProgramBuilder::new(&machine, &invert);
//! let [from, to] = [builder.bind(&input, 0)?, builder.bind(&output, 0)?].map(|plane| Tiles::new(plane, 1, Size::new(64, 32)));
//! builder.read("source", &Raster::new(from))?;
//! builder.write("target", &Raster::new(to))?;
//!
//! let stream = ProgramStream::new(&machine, 0, Affinity::Any)?;
//! stream.submit(&Batch::new(Order::InOrder).run(&builder.compile()?))?;
//! assert!(output.read(Duration::from_secs(10))?.iter().all(|&sample| sample == 255));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`EngineKind::Pva`]: crate::EngineKind::Pva

mod backend;
mod batch;
mod builder;
mod dataflow;
mod derive;
mod descriptor;
mod dma;
mod error;
mod machine;
mod program;
mod report;
mod rules;
mod timing;
mod vmem;
mod vpu;
mod warnings;

pub use batch::{Affinity, Batch, Order, ProgramStream, Run, Status, Submission, SubmitError};
pub use builder::ProgramBuilder;
pub use dataflow::{Buffering, Pad, Raster, Tiles};
pub(crate) use derive::{Derived, can_address};
pub use descriptor::{Buffer, Channel, Circular, Descriptor, Side, Trigger, TriggerMode};
pub use error::{CompileError, Fault};
pub use machine::{Generation, Machine};
pub use program::{Executable, Program};
pub use report::Report;
pub use timing::multiply_add_cycles;
pub use vpu::{Dataflow, Tile, Vpu};
pub use warnings::{Warning, WarningKind};

pub use crate::hal::Timing;
