//! What a sender says of its frames, so that a receiver needs no keys for them.

use std::path::PathBuf;
use std::sync::Arc;

use planeflow::payload::{Column, DataType, List, TensorSpec, Tensors};
use planeflow::surface::{Format, Layout};
use planeflow::{Camera, ColorMatrix, ColorRange, FrameSpec, Geometry, Size, Tags};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::wire::{MOST_BYTES, malformed};
use crate::calibration::Calibrated;
use crate::endpoint::Listed;
use crate::io::bag::encoding::format_named;
use crate::io::{Clock, Description, Expected, Remote};
use crate::names::intern_foreign;
use crate::{Error, ops};

const DATA_TYPES: [DataType; 10] = {
    use DataType::{F16, F32, I8, I16, I32, I64, U8, U16, U32, U64};
    [F32, F16, U8, I8, U16, I16, U32, I32, U64, I64]
};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Content {
    List { name: String, columns: Vec<(String, Column)>, capacity: usize },
    Tensors { arrays: Vec<(String, String, Vec<usize>)>, slots: Vec<Spec> },
}

#[derive(Deserialize, Serialize)]
struct Spec {
    format: String,
    shift: u32,
    size: Size,
    color: ColorMatrix,
    range: ColorRange,
    is_color_open: bool,
    tags: Tags,
    camera: Option<Camera>,
    geometry: Geometry,
    content: Option<Content>,
    notes: Value,
}

#[derive(Deserialize, Serialize)]
struct Announcement {
    spec: Spec,
    rate: [u32; 2],
    clock: Option<Clock>,
    machine: Option<String>,
    is_live: bool,
    is_lossless: bool,
    skips: bool,
    files: Vec<String>,
}

/// It changes with the monotonic clock's start.
fn this_machine() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().into())
}

impl Spec {
    fn new(spec: &FrameSpec) -> Result<Self, Error> {
        let content = if let Some(list) = spec.content_as::<List>() {
            let columns = list.columns().iter().map(|(name, column)| (name.to_string(), column.clone())).collect();
            Some(Content::List { name: list.name().into(), columns, capacity: list.capacity() })
        } else if let Some(tensors) = spec.content_as::<Tensors>() {
            let array = |(own, _): &(TensorSpec, _)| (own.name.clone(), own.data_type.to_string(), own.shape.clone());
            let slots = tensors.slots().iter().map(Self::new).collect::<Result<_, _>>()?;
            Some(Content::Tensors { arrays: tensors.all().iter().map(array).collect(), slots })
        } else if spec.content().is_some() {
            return Err(Error::new(format!("only this process knows {spec}"), "send a picture, a list or tensors"));
        } else {
            None
        };
        Ok(Self {
            format: spec.format.to_string(),
            shift: if let Format::Bayer(mosaic) = spec.format { mosaic.shift() } else { 0 },
            size: spec.size,
            color: spec.color,
            range: spec.range,
            is_color_open: spec.is_color_open,
            tags: spec.tags,
            camera: spec.camera.clone(),
            geometry: spec.geometry(),
            content,
            notes: ops::notes_of(spec),
        })
    }

    fn spec(self) -> Result<FrameSpec, Error> {
        let format = match format_named(&self.format)? {
            Format::Bayer(mosaic) if self.shift > 0 => Format::Bayer(mosaic.with_shift(self.shift)?),
            format => format,
        };
        self.geometry.source_size().checked()?;
        let mut spec = FrameSpec::new(format, self.size.checked()?).with_geometry(&self.geometry);
        spec.color = self.color;
        spec.range = self.range;
        spec.is_color_open = self.is_color_open;
        spec.tags = self.tags;
        spec.camera = self.camera;
        let named = |name: &str| intern_foreign(name).ok_or_else(|| malformed("it has too many or too long names"));
        Ok(match self.content {
            None => spec,
            Some(Content::List { name, columns, capacity }) => {
                let columns = columns.into_iter().map(|(name, column)| Ok((named(&name)?, column)));
                let list = List::new(named(&name)?, columns.collect::<Result<Vec<_>, Error>>()?, capacity)?;
                ops::list_with_notes(list, &self.notes).spec(&spec)
            }
            Some(Content::Tensors { arrays, slots }) => {
                let array = |(name, data_type, shape): (String, String, Vec<usize>)| {
                    let known = DATA_TYPES.into_iter().find(|known| known.to_string() == data_type);
                    known.map(|known| TensorSpec::new(name, known, shape)).ok_or_else(|| malformed("a type is unknown"))
                };
                let arrays = arrays.into_iter().map(array).collect::<Result<Vec<_>, _>>()?;
                let slots = slots.into_iter().map(Self::spec).collect::<Result<_, _>>()?;
                ops::tensors_with_notes(Tensors::new(arrays, slots)?, &self.notes).spec()
            }
        })
    }
}

fn layout(spec: &FrameSpec) -> Result<Layout, Error> {
    let layout = Layout::packed(spec.format, spec.size)?;
    if layout.bytes() > MOST_BYTES {
        return Err(Error::new(format!("a frame of {spec} is past the limit of 256 MiB"), "send smaller ones"));
    }
    Ok(layout)
}

/// Of frames of `spec`, which are otherwise as `expected`.
pub(super) fn write(spec: &FrameSpec, expected: &Expected, is_lossless: bool) -> Result<Vec<u8>, Error> {
    layout(spec)?;
    let machine = match &expected.remote {
        Some(remote) => remote.machine.clone(),
        None => this_machine().filter(|_| expected.clock == Some(Clock::Monotonic)),
    };
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into();
    let announcement = Announcement {
        spec: Spec::new(spec)?,
        rate: expected.rate,
        clock: expected.clock,
        machine,
        is_live: expected.is_live,
        is_lossless,
        skips: expected.skips,
        files: expected.files.iter().map(name).collect(),
    };
    let text = serde_json::to_vec(&announcement).map_err(Error::internal)?;
    let too_large = || Error::new("its warp is too fine to send", "cut the pipeline before that stage");
    (text.len() <= MOST_BYTES).then_some(text).ok_or_else(too_large)
}

pub(super) fn read(text: &[u8]) -> Result<Description, Error> {
    let Announcement { spec, rate, clock, machine, is_live, is_lossless, skips, files } =
        serde_json::from_slice(text).map_err(malformed)?;
    let spec = spec.spec()?;
    let clock = match &machine {
        Some(_) if machine == this_machine() => Some(Clock::Monotonic),
        Some(_) => Some(Clock::Recorded),
        None => clock,
    };
    let files = files.into_iter().map(PathBuf::from).collect();
    Ok(Description {
        color: (!spec.is_color_open).then_some(spec.color),
        range: Some(spec.range),
        tags: spec.tags,
        clock,
        is_live,
        rate: rate.map(|count| count.max(1)),
        camera: spec.camera.clone().map(|camera| Calibrated { rotation: camera.rotation(), camera }),
        list: spec.content_as::<List>().map(|list| Listed { list: list.clone(), size: spec.source_size() }),
        remote: Some(Arc::new(Remote { spec: spec.clone(), is_lossless, skips, machine, files, text: text.into() })),
        ..Description::new(layout(&spec)?)
    })
}
