//! The operations. Each file checks its parameters and lowers to the runtime's primitives.
//!
//! A field is the pipeline file's key of the same name, and its first paragraph is what `planeflow ops` prints.

mod adaptive;
mod catalog;
mod color;
mod drawing;
mod filter;
mod flow;
mod geometry;
mod items;
mod network;
mod notes;
mod objects;
mod raw;
mod simd;
mod stereo;
mod tags;
mod tracking;

use std::fmt::Display;
use std::ops::RangeInclusive;

pub use adaptive::*;
pub(crate) use catalog::{Entry, Files, catalog, find};
pub use catalog::{Key, Reference, reference, register};
pub use color::*;
pub use drawing::*;
pub use filter::*;
pub use flow::*;
pub use geometry::*;
pub(crate) use items::{EDGES, holds_boxes};
pub use network::*;
pub(crate) use notes::{list_with_notes, notes_of, tensors_with_notes};
pub use objects::*;
use planeflow::FrameSpec;
use planeflow::primitive::{Channel, Picture, StageError};
use planeflow::surface::{Bayer, Component, Format};
pub use raw::*;
pub use stereo::*;
pub use tags::*;
pub use tracking::*;

/// The error for an input in a format that an operation does not take. `instead` is the nearest one that it does.
fn wrong_format(input: &Picture, takes: &str, instead: Format) -> StageError {
    let format = input.spec.format;
    let help = match format {
        Format::Bayer(_) => "put a `demosaic` stage before it".into(),
        Format::Tensor(_) => "move it before the `tensor` stage".into(),
        Format::F16 | Format::F32 => "give it an integer picture".into(),
        _ => format!("put a `convert` stage with `format = \"{instead}\"` before it"),
    };
    StageError::new(format!("it takes {takes}, but its input is {format}"), help).at("op")
}

/// `value`, unless it is outside the `range` of `key`.
fn within<T: PartialOrd + Display>(key: &'static str, value: T, range: RangeInclusive<T>) -> Result<T, StageError> {
    if range.contains(&value) {
        return Ok(value);
    }
    Err(StageError::new(format!("`{key}` cannot be {value}"), format!("use {} to {}", range.start(), range.end()))
        .at(key))
}

/// Refuses a mosaic, whose neighbouring samples are of different colours.
fn not_mosaic(input: &Picture) -> Result<(), StageError> {
    match input.spec.format {
        Format::Bayer(_) => Err(wrong_format(input, "a picture with every colour at every pixel", Format::Rgb8)),
        _ => Ok(()),
    }
}

/// What a stage gives where it keeps its input's format: a mosaic's values are stored plainly.
fn computed(format: Format) -> Format {
    let Format::Bayer(mosaic) = format else { return format };
    Bayer::new(mosaic.order(), mosaic.bits(), 0).map_or(format, Format::Bayer)
}

/// The largest sample of an unsigned format.
fn white(format: Format) -> Option<u16> {
    match format {
        Format::Bayer(mosaic) => Some(mosaic.white()),
        _ => format.element().range().filter(|&(low, _)| low == 0).map(|(_, high)| high as u16),
    }
}

/// The samples of black and of white in unsigned grey or RGB.
fn black_and_white(input: &Picture) -> Result<[f64; 2], StageError> {
    let FrameSpec { format, tags, .. } = input.spec;
    let largest = white(format).filter(|_| format.is_gray() || format.is_rgb());
    let largest = largest.ok_or_else(|| wrong_format(input, "unsigned grey or RGB", Format::Rgb8))?;
    Ok(tags.levels.unwrap_or([0, largest]).map(f64::from))
}

/// Applies `process` to each run of channels of one size (luma, then chroma), given the run's place and component.
fn by_plane_size(
    input: &Picture,
    mut process: impl FnMut(&[Channel], usize, Component) -> Result<Vec<Channel>, StageError>,
) -> Result<Vec<Channel>, StageError> {
    let components: Vec<Component> = input.spec.format.components().collect();
    let mut results = Vec::new();
    for run in components.chunk_by(|a, b| a.shared_by == b.shared_by) {
        let first = results.len();
        results.extend(process(&input.channels[first..first + run.len()], first, run[0])?);
    }
    Ok(results)
}
