//! Sources and sinks.

pub(crate) mod camera;
#[cfg(feature = "gstreamer")]
mod gst;
mod lists;
mod mcap;
pub(crate) mod npy;
mod output;
mod pattern;
mod picture;
mod planar;
mod raw;
mod uri;
mod video;

use std::time::Duration;

pub(crate) use self::mcap::{Change, Recording, Shape};
pub(crate) use output::{Lines, Protected};
pub(crate) use planar::{pack, unpack};
use planeflow::surface::{Format, Layout, Surface, Tiling};
use planeflow::{ColorMatrix, ColorRange, Frame, FrameSpec, Size, Stamp};
use uri::{Container, Place};
pub(crate) use uri::{Media, Uri};

use crate::calibration::Calibrated;
use crate::ops::Arrays;
use crate::{Error, List, keys};

/// The longest that an engine may take over one frame.
pub(crate) const FRAME_DEADLINE: Duration = Duration::from_secs(120);

/// What a `[[source]]` says about its frames.
#[derive(Clone)]
pub(crate) struct Declared {
    pub(crate) format: Option<Format>,
    pub(crate) size: Option<Size>,
    pub(crate) tiling: Tiling,
    pub(crate) pitch: Vec<usize>,
    pub(crate) offsets: Option<Vec<usize>>,
    pub(crate) fps: Option<f64>,
    pub(crate) camera: CameraKeys,
    /// The source's own, which picks an MCAP file's images if `topic` does not.
    pub(crate) name: String,
    pub(crate) topic: Option<String>,
}

/// What only a V4L2 camera heeds, so that `--input` can put a recording in its place.
#[derive(Clone)]
pub(crate) struct CameraKeys {
    pub(crate) is_mjpeg: bool,
    pub(crate) shift: Option<u32>,
    pub(crate) controls: std::collections::BTreeMap<String, i64>,
}

impl Declared {
    pub(crate) fn layout(&self, format: Format, size: Size) -> Result<Layout, Error> {
        let layout = keys::layout(format, size, self.tiling, &self.pitch)?;
        let Some(offsets) = &self.offsets else { return Ok(layout) };
        layout
            .with_offsets(offsets)
            .map_err(|error| Error::from_runtime(error).or_help("correct `offsets`").at_key("offsets"))
    }

    /// Refuses a size that a header gives, if it is past the limits or not the declared one.
    fn check_size(&self, found: Size, origin: impl std::fmt::Debug) -> Result<Size, Error> {
        check_limits(found, &origin)?;
        match self.size {
            Some(size) if size != found => {
                let message = format!("{origin:?} is {found}, but `size` says {size}");
                Err(Error::new(message, "change or remove `size`; a `resize` stage changes a picture's size")
                    .at_key("size"))
            }
            _ => Ok(found),
        }
    }
}

/// Refuses a size that a header gives, if it is past the limits.
fn check_limits(found: Size, origin: impl std::fmt::Debug) -> Result<(), Error> {
    let refuse = |error| Error::from_runtime(error).or_help("scale or crop it first").about(format_args!("{origin:?}"));
    found.checked().map(drop).map_err(refuse)
}

/// What a source gives.
#[derive(Clone, PartialEq)]
pub(crate) struct Described {
    pub(crate) layout: Layout,
    pub(crate) color: Option<ColorMatrix>,
    pub(crate) range: Option<ColorRange>,
    /// Whether it is a camera, and not a recording.
    pub(crate) is_live: bool,
    /// Frames in so many seconds.
    pub(crate) rate: [u32; 2],
    pub(crate) camera: Option<Calibrated>,
    /// Whether a run recorded it, so that the stages must take every frame again.
    pub(crate) is_replay: bool,
}

impl Described {
    pub(crate) fn new(layout: Layout) -> Self {
        Self { layout, color: None, range: None, is_live: false, rate: [30, 1], camera: None, is_replay: false }
    }

    /// Its rate, unless it is given out at `pace` frames a second.
    pub(crate) fn rate_at(&self, pace: Option<f64>) -> [u32; 2] {
        pace.map_or(self.rate, |fps| [(fps * 1000.0).round() as u32, 1000])
    }
}

pub(crate) trait Reader: Send {
    /// The picture of the next frame. Only a folder's or an MCAP file's may change.
    fn picture(&self) -> &Described;

    /// How many frames there are in all, if that is known.
    fn frames(&self) -> Option<u64>;

    /// Does what would otherwise make the first frame late.
    fn prepare(&mut self, _spec: &FrameSpec) {}

    /// Whether there is a next frame. Asking again before it is read changes nothing.
    fn has_next(&mut self) -> Result<bool, Error>;

    /// Fills a surface of `picture`'s layout with the next frame.
    fn read(&mut self, surface: &Surface, spec: &FrameSpec) -> Result<(), Error>;

    /// Where the next frame comes from, if not from the source as a whole.
    fn origin(&self) -> Option<&std::path::Path> {
        None
    }

    /// Each frame's own file, if it has one.
    fn files(&self) -> &[std::path::PathBuf] {
        &[]
    }

    /// The next frame's stamp, if the file holds one. Ask `has_next` first.
    fn stamp(&self) -> Option<Stamp> {
        None
    }

    /// The recorded parameter changes that come before the next frame. Ask `has_next` first.
    fn take_changes(&mut self) -> Vec<Change> {
        Vec::new()
    }
}

/// A frame to write, or the blank that stands in for a late one.
#[derive(Clone, Copy)]
pub(crate) struct Outgoing<'a> {
    pub(crate) surface: &'a Surface,
    pub(crate) spec: &'a FrameSpec,
    pub(crate) stamp: Stamp,
}

impl<'a> Outgoing<'a> {
    pub(crate) fn unstamped(surface: &'a Surface, spec: &'a FrameSpec) -> Self {
        Self { surface, spec, stamp: Stamp::default() }
    }
}

impl<'a> From<&'a Frame> for Outgoing<'a> {
    fn from(frame: &'a Frame) -> Self {
        Self { surface: frame.surface(), spec: frame.spec(), stamp: frame.stamp() }
    }
}

pub(crate) trait Writer: Send {
    /// Whether frames of `spec` may follow the ones so far.
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error>;

    fn write(&mut self, frame: Outgoing) -> Result<(), Error>;

    /// Whether a write can wait for another program, perhaps for ever.
    fn may_block(&self) -> bool {
        false
    }

    /// Gives the output its name. Until then, dropping the writer leaves nothing behind.
    fn finish(self: Box<Self>) -> Result<(), Error>;
}

pub(crate) fn open(uri: &Uri, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let reader = match uri {
        Uri::Pattern => pattern::open(declared),
        Uri::Null => Err(Error::new("`null:` gives no frames", "use `pattern:` for a source that needs no file")),
        Uri::Stream(Container::Raw, place) => raw::open(place, declared),
        Uri::Stream(Container::Y4m, place) => video::open(raw::Input::open(place)?, declared),
        Uri::Stream(Container::Npy, place) => npy::open(raw::Input::open(place)?, declared),
        Uri::Stream(Container::JsonLines, _) => {
            Err(Error::new("JSON Lines hold no frames", "use that `uri` in a sink"))
        }
        Uri::V4l2(_) | Uri::Gstreamer(_) => Err(Error::new(format!("{uri} is no file"), "open it as a camera")),
        Uri::Pictures(path) => picture::open(path, declared),
        Uri::Mcap(path, topic) => mcap::open(path, topic.as_deref(), declared),
    };
    reader.map_err(|error| error.at_key("uri"))
}

/// What a sink will be given.
pub(crate) struct Expected<'a> {
    pub(crate) spec: &'a FrameSpec,
    pub(crate) rate: [u32; 2],
    pub(crate) frames: Option<u64>,
    /// The frames in each batch, if they come in batches.
    pub(crate) slots: Option<u64>,
    /// The file of each sequence number, for a source of pictures.
    pub(crate) files: &'a [std::path::PathBuf],
}

/// Refuses to write a list or a network's output as a picture, or a picture as a list.
pub(crate) fn check_content(uri: &Uri, spec: &FrameSpec, is_batch: bool) -> Result<(), Error> {
    let (is_list, arrays) = (spec.content_as::<List>().is_some(), spec.content_as::<Arrays>());
    let help = match uri {
        Uri::Null => return Ok(()),
        Uri::Stream(Container::JsonLines, _) if is_batch => "give each input a sink of its own",
        Uri::Stream(Container::JsonLines, _) if is_list => return Ok(()),
        Uri::Stream(Container::JsonLines, _) => "let it read a stage that gives a list, such as `boxes` or `track`",
        Uri::Stream(Container::Npy, _) if arrays.is_some_and(|arrays| arrays.only().is_none()) => {
            "name one of them in the `infer` stage's `outputs`"
        }
        Uri::Stream(Container::Npy, _) => return Ok(()),
        _ if is_list => "write it to a .jsonl file, or draw it with `overlay`",
        _ if spec.content().is_some() => "write it to a .npy file, or put `top-k` or `boxes` after it",
        _ => return Ok(()),
    };
    let what = if is_batch { "a batch".into() } else { describe(spec) };
    Err(Error::new(format!("{uri} cannot hold {what}"), help).at_key("uri"))
}

/// What frames of `spec` are, for people.
pub(crate) fn describe(spec: &FrameSpec) -> String {
    spec.content().map_or_else(|| format!("{} {}", spec.format, spec.size), ToString::to_string)
}

/// A writer for `uri`, or `None` for a sink that keeps nothing.
pub(crate) fn create(
    uri: &Uri,
    expected: &Expected,
    protected: &mut Protected,
) -> Result<Option<Box<dyn Writer>>, Error> {
    let writer = match uri {
        Uri::Null => return Ok(None),
        Uri::Pattern => Err(Error::new("`pattern:` takes no frames", "use `null:` for a sink that keeps nothing")),
        Uri::Stream(Container::Raw, place) => raw::create(place, expected.spec, protected),
        Uri::Stream(Container::Y4m, place) => video::create(place, expected, protected),
        Uri::Stream(Container::Npy, place) => npy::create(place, expected, protected),
        Uri::Stream(Container::JsonLines, place) => lists::create(place, expected, protected),
        Uri::V4l2(_) => Err(Error::new("a camera takes no frames", "use `gst:` with `v4l2sink` for a V4L2 output")),
        #[cfg(feature = "gstreamer")]
        Uri::Gstreamer(media) => gst::create(media, expected, protected),
        #[cfg(not(feature = "gstreamer"))]
        Uri::Gstreamer(media) => Err(media.unsupported()),
        Uri::Pictures(path) => picture::create(path, expected, protected),
        Uri::Mcap(..) => Err(Error::new("a sink cannot write MCAP", "`--record FILE.mcap` keeps the sources' frames")),
    };
    writer.map(Some).map_err(|error| error.at_key("uri"))
}

/// For outputs in which every frame must be like the first.
fn same_picture(place: &impl std::fmt::Display, (format, size): (Format, Size), spec: &FrameSpec) -> Result<(), Error> {
    if (format, size) == (spec.format, spec.size) {
        return Ok(());
    }
    let message =
        format!("{place} holds frames of {format} {size}, and the next would be {} {}", spec.format, spec.size);
    Err(Error::new(message, "`convert` and `resize` or `letterbox` the frames to match, or write them to a folder"))
}
