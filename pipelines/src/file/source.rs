//! The `[[source]]` table.

use std::path::PathBuf;

use planeflow::surface::{Bayer, Format, Tiling};
use planeflow::{Camera, FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Table;
use super::wiring::Entry;
use crate::io::{self, Declared, Described, Uri};
use crate::ops::{CalibrationFit, Files};
use crate::{Error, keys, load_calibration};

/// Where frames come from.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Keys {
    /// A picture, a folder of pictures, a `.y4m`, `.npy` or headerless file, `-` or `pattern:`.
    uri: String,
    /// What other tables and `--input` call it. By default "source", numbered if that is taken.
    name: Option<String>,
    /// The pixel format. Headerless input needs it; pictures and Y4M are rearranged to it.
    #[serde(default, deserialize_with = "keys::some_parsed")]
    #[schemars(with = "Option<String>")]
    format: Option<Format>,
    /// Width and height. Headerless input needs it.
    #[serde(default, deserialize_with = "keys::some_size")]
    #[schemars(with = "Option<[u32; 2]>")]
    size: Option<Size>,
    /// Bytes from one row to the next, for all planes or for each. With one value, I420's chroma has half.
    #[serde(default, deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<usize>")]
    pitch: Vec<usize>,
    /// The byte of a frame at which each plane starts. By default they follow each other.
    offsets: Option<Vec<usize>>,
    /// Pitch-linear by default.
    #[serde(default)]
    layout: keys::TilingKey,
    /// GOBs (8 rows each) in a block: 1, 2, 4, 8, 16 or 32. Block-linear needs it.
    block_height: Option<u32>,
    /// How far a Bayer value lies from bit 0 of its word. 0 by default.
    shift: Option<u32>,
    /// The YUV matrix. BT.601 by default.
    color: Option<keys::ColorKey>,
    /// The YUV range. By default what a Y4M file says, else limited.
    range: Option<keys::RangeKey>,
    /// A ROS camera_info YAML file, whose camera the frames then carry.
    calibration: Option<PathBuf>,
    /// By default the frames must have the calibration's size. "scale" takes them for a rescaled picture.
    #[serde(default)]
    calibration_fit: CalibrationFit,
    /// The most frames to read, unless `--frames` says otherwise. By default all, or 100 of `pattern:`.
    frames: Option<std::num::NonZeroU64>,
}

pub(crate) struct Source {
    pub(crate) uri: Uri,
    pub(crate) declared: Declared,
    pub(crate) frames: Option<u64>,
    color: Option<keys::ColorKey>,
    range: Option<keys::RangeKey>,
    camera: Option<(Camera, CalibrationFit, PathBuf)>,
}

fn shifted(format: Option<Format>, shift: Option<u32>) -> Result<Option<Format>, Error> {
    match (format, shift) {
        (_, None) => Ok(format),
        (Some(Format::Bayer(mosaic)), Some(shift)) => Bayer::new(mosaic.order(), mosaic.bits(), shift)
            .map(|mosaic| Some(Format::Bayer(mosaic)))
            .map_err(Error::from_runtime),
        _ => Err(Error::new("`shift` is only for Bayer formats", "remove it, or set `format`")),
    }
}

pub(super) fn read(table: &Table, files: &mut Files) -> Result<Entry<Source>, Error> {
    let keys: Keys = table.parse()?;
    let tiling: Tiling = keys.layout.with(keys.block_height)?;
    let format = shifted(keys.format, keys.shift).map_err(|error| error.at_key("shift"))?;
    let camera = keys.calibration.map(|path| Ok((load_calibration(&files.input(&path))?, keys.calibration_fit, path)));
    let source = Source {
        uri: Uri::parse(&keys.uri, &files.folder)?,
        declared: Declared { format, size: keys.size, tiling, pitch: keys.pitch, offsets: keys.offsets },
        frames: keys.frames.map(u64::from),
        color: keys.color,
        range: keys.range,
        camera: camera.transpose().map_err(|error: Error| error.at_key("calibration"))?,
    };
    if let Some((format, size)) = format.zip(keys.size) {
        source.declared.layout(format, size)?;
    }
    Ok(Entry::new(table, keys.name, "source", None, source))
}

impl Source {
    /// What it gives: from the table alone if that is enough, so that a plan needs no input.
    pub(super) fn describe(&self) -> Result<Described, Error> {
        match self.declared.format.zip(self.declared.size) {
            Some((format, size)) if !self.uri.has_header() => self.declared.layout(format, size).map(Described::new),
            _ => io::open(&self.uri, &self.declared).map(|reader| reader.picture().clone()),
        }
    }

    pub(super) fn spec(&self, picture: &Described) -> Result<FrameSpec, Error> {
        let mut spec = FrameSpec::new(picture.layout.format(), picture.layout.size());
        spec.color = self.color.map_or(spec.color, Into::into);
        spec.range = self.range.map(Into::into).or(picture.range).unwrap_or(spec.range);
        if let Some(tagged) = picture.range.filter(|&tagged| tagged != spec.range && spec.format.is_yuv()) {
            log::warn!(
                "{} says that its range is {tagged:?}, but `range` says {:?}, which is used",
                self.uri,
                spec.range
            );
        }
        let camera = self.camera.as_ref().map(|(camera, fit, path)| fit.apply(camera, &spec, &format!("{path:?}")));
        spec.camera = camera.transpose()?;
        Ok(spec)
    }
}
