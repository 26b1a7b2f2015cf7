//! What our recordings say beyond ROS's messages: JSON with a version, under one key of MCAP's metadata.

use std::collections::BTreeMap;

use planeflow::payload::{Column, List};
use planeflow::surface::{Format, Gob, Layout, Plane, Tiling};
use planeflow::{ColorMatrix, ColorRange, Size, Tags};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::endpoint::Listed;
use crate::io::{Clock, Description};
use crate::names::intern;

pub(super) const KEY: &str = "planeflow";
/// The names of the metadata records that hold a [`Start`] and an [`End`].
pub(super) const START: &str = "planeflow.pipeline";
pub(super) const END: &str = "planeflow.skipped";
const VERSION: u32 = 1;
const COLORS: [(&str, ColorMatrix); 3] =
    [("bt601", ColorMatrix::Bt601), ("bt709", ColorMatrix::Bt709), ("bt2020", ColorMatrix::Bt2020)];

pub(super) type Metadata = BTreeMap<String, String>;

#[derive(Deserialize, Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    note: T,
}

pub(super) fn write(note: impl Serialize) -> Result<Metadata, Error> {
    let text = serde_json::to_string(&Versioned { version: VERSION, note }).map_err(Error::internal)?;
    Ok([(KEY.into(), text)].into())
}

/// `None` if another program wrote `metadata`.
pub(super) fn read<T: DeserializeOwned>(metadata: &Metadata) -> Result<Option<T>, Error> {
    let Some(text) = metadata.get(KEY) else { return Ok(None) };
    let damaged = |error| Error::new(format!("its `{KEY}` metadata is damaged: {error}"), "copy or record it again");
    match serde_json::from_str::<Versioned<()>>(text).map_err(damaged)?.version {
        1..=VERSION => serde_json::from_str(text).map(Some).map_err(damaged),
        found => Err(Error::new(
            format!("it is a recording of format version {found}, and this release reads up to {VERSION}"),
            "upgrade planeflow",
        )),
    }
}

/// At the start of the file, and on each channel of parameter changes, where the index repeats it.
#[derive(Deserialize, Serialize)]
pub(super) struct Start {
    /// The file that the run began with.
    pub(super) pipeline: String,
}

/// At the end of the file.
#[derive(Deserialize, Serialize)]
pub(super) struct End {
    /// For each source, the frames that the run took and the recording lacks.
    pub(super) skipped: BTreeMap<String, u64>,
}

/// On a channel of images: how the source gave them. The messages hold packed rows.
#[derive(Deserialize, Serialize)]
pub(super) struct Picture {
    format: String,
    shift: u32,
    size: [u32; 2],
    pitch: Vec<usize>,
    offsets: Vec<usize>,
    block_height: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gob: Option<Gob>,
    color: String,
    is_full_range: bool,
    rate: [u32; 2],
    #[serde(default)]
    tags: Tags,
    #[serde(default = "recorded")]
    clock: Option<Clock>,
    /// The same for sources that were paired.
    #[serde(default)]
    flow: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    list: Option<ListNote>,
}

/// Of a source whose images are lists.
#[derive(Deserialize, Serialize)]
struct ListNote {
    name: String,
    columns: Vec<(String, Column)>,
    capacity: usize,
    size: [u32; 2],
}

impl ListNote {
    fn new(Listed { list, size }: &Listed) -> Self {
        let columns = list.columns().iter().map(|(name, column)| (name.to_string(), column.clone())).collect();
        Self { name: list.name().into(), columns, capacity: list.capacity(), size: [size.width, size.height] }
    }

    fn listed(&self) -> Result<Listed, Error> {
        let columns: Vec<_> = self.columns.iter().map(|(name, column)| (intern(name), column.clone())).collect();
        Ok(Listed { list: List::new(intern(&self.name), columns, self.capacity)?, size: Size::from(self.size) })
    }
}

fn recorded() -> Option<Clock> {
    Some(Clock::Recorded)
}

impl Picture {
    pub(super) fn new(
        Description { layout, color, range, rate, tags, clock, recorded_flow, list, .. }: &Description,
    ) -> Self {
        let planes = layout.planes();
        Self {
            format: layout.format().to_string(),
            shift: if let Format::Bayer(mosaic) = layout.format() { mosaic.shift() } else { 0 },
            size: [layout.size().width, layout.size().height],
            pitch: planes.iter().map(Plane::pitch).collect(),
            offsets: planes.iter().map(Plane::offset).collect(),
            block_height: planes[0].tiling().blocks().map(|(gobs, _)| gobs),
            gob: planes[0].tiling().blocks().map(|(_, gob)| gob),
            color: COLORS.iter().find(|(_, known)| Some(*known) == *color).map_or("unknown", |(name, _)| name).into(),
            is_full_range: *range == Some(ColorRange::Full),
            rate: *rate,
            tags: *tags,
            // This host's clock is another's by the time of a replay.
            clock: if *clock == Some(Clock::Monotonic) { recorded() } else { *clock },
            flow: recorded_flow.unwrap_or_default(),
            list: list.as_ref().map(ListNote::new),
        }
    }

    pub(super) fn described(&self) -> Result<Description, Error> {
        let format = match super::encoding::format_named(&self.format)? {
            Format::Bayer(mosaic) => Format::Bayer(mosaic.with_shift(self.shift)?),
            format => format,
        };
        let tiling = self
            .block_height
            .map_or(Tiling::PitchLinear, |gobs| Tiling::block_linear(gobs, self.gob.unwrap_or_default()));
        let layout = Layout::new(format, Size::from(self.size), tiling)
            .and_then(|layout| layout.with_pitches(&self.pitch)?.with_offsets(&self.offsets));
        Ok(Description {
            color: COLORS.iter().find(|(name, _)| *name == self.color).map(|&(_, color)| color),
            range: Some(if self.is_full_range { ColorRange::Full } else { ColorRange::Limited }),
            rate: self.rate.map(|count| count.max(1)),
            tags: self.tags,
            clock: self.clock,
            recorded_flow: Some(self.flow),
            list: self.list.as_ref().map(ListNote::listed).transpose()?,
            ..Description::new(layout?)
        })
    }
}
