//! A list as a line of JSON.

use std::path::PathBuf;
use std::sync::Arc;

use planeflow::payload::{Column, Field, Mask};
use planeflow::{FrameSpec, Stamp};
use serde::ser::{SerializeMap, Serializer};

use super::VERSION;
use crate::io::output::{Destination, Output};
use crate::io::{Expected, FRAME_DEADLINE, Outgoing, Staged, Writer};
use crate::{Error, Item, List};

pub(crate) struct Composer {
    /// Where the lines go, for a warning.
    place: String,
    files: Arc<[PathBuf]>,
    has_warned: bool,
    /// Kept for its memory.
    line: Vec<u8>,
}

struct ListWriter {
    output: Output,
    composer: Composer,
}

pub(in crate::io) fn create(destination: &Destination, expected: &Expected) -> Result<Box<dyn Writer>, Error> {
    let output = Output::for_text(destination)?;
    Ok(Box::new(ListWriter { output, composer: Composer::new(&destination.place, expected.files.clone()) }))
}

pub(in crate::io) fn holds_statistics(spec: &FrameSpec) -> bool {
    spec.tags.meaning == Some(planeflow::Meaning::Statistics) && spec.size.width == 4 && spec.content().is_none()
}

/// An item for each channel.
fn as_list(statistics: &[f32]) -> Result<(List, Vec<f32>), Error> {
    let channels = statistics.len() / 4;
    let list = List::new("statistics", ["min", "max", "mean", "deviation"].map(|name| (name, Column::F32)), channels)?;
    Ok((list, [&[channels as f32, 0.0, 0.0, 0.0], statistics].concat()))
}

struct Sequence<I>(I);

impl<I: Iterator<Item: serde::Serialize> + Clone> serde::Serialize for Sequence<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(serde::Serialize)]
struct Runs<T> {
    size: [usize; 2],
    runs: T,
}

/// Row by row, how many bits are clear, how many are then set, and so on.
fn runs(mask: Mask) -> impl Iterator<Item = usize> + Clone {
    let side = mask.side();
    let mut bits = (0..side * side).map(move |bit| mask.covers(bit % side, bit / side)).peekable();
    [false, true].into_iter().cycle().map_while(move |state| {
        bits.peek()?;
        Some(std::iter::from_fn(|| bits.next_if_eq(&state)).count())
    })
}

struct Object<'a>(&'a List, Item<'a>);

impl serde::Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self(list, item), mut map) = (self, serializer.serialize_map(None)?);
        for (name, column) in list.columns() {
            match column {
                Column::Points { numbers: 1, .. } => {
                    map.serialize_entry(name, &item.points(name).map(|points| Sequence(points.flatten())))?;
                }
                Column::Word(_) if item.word(name).is_some() => map.serialize_entry(name, &item.word(name))?,
                Column::Points { .. } => map.serialize_entry(name, &item.points(name).map(Sequence))?,
                Column::Bytes { .. } => map.serialize_entry(name, &item.bytes(name))?,
                Column::Mask { side } => {
                    let runs = item.mask(name).map(|mask| Sequence(runs(mask)));
                    map.serialize_entry(name, &Runs { size: [*side; 2], runs })?;
                }
                // As a double, 0.1 would be written with 17 digits.
                Column::F32 => map.serialize_entry(name, &item.get(name).map(|value| value as f32))?,
                _ => match item.field(name) {
                    Some(Field::Integer(value)) => map.serialize_entry(name, &value)?,
                    other => map.serialize_entry(name, &other.map(Field::float))?,
                },
            }
        }
        item.label().map_or(Ok(()), |label| map.serialize_entry("label", label))?;
        map.end()
    }
}

struct Array<'a>(&'a List, &'a [f32]);

impl serde::Serialize for Array<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.items(self.1).map(|item| Object(self.0, item)))
    }
}

/// The items among a frame's `cells`, as the array that its line has.
pub(crate) fn items_json(list: &List, cells: &[f32]) -> Result<String, Error> {
    serde_json::to_string(&Array(list, cells)).map_err(Error::internal)
}

impl Composer {
    /// `files` has the file of each sequence number, for a source of pictures.
    pub(crate) fn new(place: &impl std::fmt::Display, files: Arc<[PathBuf]>) -> Self {
        Self { place: place.to_string(), files, has_warned: false, line: Vec::new() }
    }

    /// The frame's line without its end, and how many items it has. It has the `time` of day if that is given.
    pub(crate) fn line(
        &mut self,
        Outgoing { surface, spec, stamp }: Outgoing,
        time: Option<&str>,
    ) -> Result<(&mut Vec<u8>, usize), Error> {
        let bytes = surface.read(FRAME_DEADLINE)?;
        let cells: &[f32] = bytemuck::cast_slice(&bytes[..surface.layout().sample_bytes()]);
        let statistics = holds_statistics(spec).then(|| as_list(cells)).transpose()?;
        let listed = statistics.as_ref().map(|(list, cells)| (list, &cells[..])).or(spec.content_as().zip(Some(cells)));
        let (list, cells) = listed.ok_or_else(|| Error::internal("a frame holds no list"))?;
        self.compose(stamp, time, list, cells).map_err(Error::internal)?;
        let overflow = list.overflow(cells);
        if overflow > 0 && !std::mem::replace(&mut self.has_warned, true) {
            let sequence = stamp.sequence;
            let name = list.name();
            let place = &self.place;
            log::warn!("frame {sequence} had {overflow} more {name} than fit the list for {place}; raise `capacity`");
        }
        Ok((&mut self.line, list.items(cells).len()))
    }

    fn compose(&mut self, stamp: Stamp, time: Option<&str>, list: &List, cells: &[f32]) -> serde_json::Result<()> {
        self.line.clear();
        let mut serializer = serde_json::Serializer::new(&mut self.line);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("version", &VERSION)?;
        map.serialize_entry("sequence", &stamp.sequence)?;
        map.serialize_entry("timestamp_ns", &stamp.timestamp.as_nanos())?;
        time.map_or(Ok(()), |time| map.serialize_entry("time", time))?;
        if let Some(name) = self.files.get(stamp.sequence as usize).and_then(|path| path.file_name()) {
            map.serialize_entry("file", &name.to_string_lossy())?;
        }
        map.serialize_entry(list.name(), &Array(list, cells))?;
        map.serialize_entry("overflow", &list.overflow(cells))?;
        map.end()
    }
}

impl Writer for ListWriter {
    /// The graph has checked that it is a list, and each line says all about itself.
    fn accepts(&self, _: &FrameSpec) -> Result<(), Error> {
        Ok(())
    }

    fn write(&mut self, frame: Outgoing) -> Result<(), Error> {
        let (line, _) = self.composer.line(frame, None)?;
        line.push(b'\n');
        self.output.write_frame(&[line])
    }

    fn may_block(&self) -> bool {
        !self.output.is_regular_file()
    }

    fn finish(self: Box<Self>) -> Result<Staged, Error> {
        self.output.finish()
    }
}
