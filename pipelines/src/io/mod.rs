//! Sources and sinks.

mod address;
mod bag;
pub(crate) mod camera;
mod cloud;
mod converter;
mod delivery;
mod ffmpeg;
mod gst;
mod in_place;
mod input;
mod link;
mod lists;
mod mqtt;
mod names;
mod npy;
mod numbered;
mod nvmm;
mod output;
mod pattern;
mod picture;
mod planar;
mod raw;
mod registered;
pub(crate) mod ros;
mod samples;
mod sink;
mod uri;
mod video;
mod y4m;
pub(crate) mod zenoh;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use bag::{Change, Recording, Shape};
pub use delivery::Delivery;
pub(crate) use delivery::Progress;
pub use ffmpeg::ffmpeg_version;
pub(crate) use gst::EncoderInput;
pub use gst::{describe_gstreamer, has_gstreamer_element};
use input::Input;
pub(crate) use link::LinkKeys;
pub(crate) use lists::{Composer, items_json};
pub(crate) use mqtt::BrokerKeys;
pub use nvmm::{GobOrder, gob_order};
pub(crate) use output::{Earlier, Protected, Rotator, Staged};
pub use output::{Rotation, WholeFile, keep_stdout_clean, standard_output};
pub(crate) use pattern::WALKERS_FRAMES;
pub(crate) use picture::{encode as encode_picture, quick_jpeg};
pub(crate) use planar::{pack, unpack};
use planeflow::payload::Tensors;
use planeflow::surface::{Format, Layout, Surface, Tiling};
use planeflow::{ColorMatrix, ColorRange, Frame, FrameSpec, Size, Stamp};
pub(crate) use sink::{SinkFiles, open_sink};
use uri::{Container, Place};
pub(crate) use uri::{Media, Uri, extension};
pub(crate) use video::{ClipLength, conversion, hardware_use};

pub(crate) use crate::endpoint::{Clock, Description, Holding, Remote};
use crate::tables::Scene;
use crate::{Error, List, keys};

/// The longest that an engine may take over one frame.
pub(crate) const FRAME_DEADLINE: Duration = Duration::from_secs(120);

/// What a `[[source]]` says about its frames.
#[derive(Clone, Default)]
pub(crate) struct Declared {
    pub(crate) format: Option<Format>,
    pub(crate) size: Option<Size>,
    pub(crate) tiling: Tiling,
    pub(crate) pitch: Vec<usize>,
    pub(crate) offsets: Option<Vec<usize>>,
    pub(crate) frame_bytes: Option<usize>,
    pub(crate) color: Option<ColorMatrix>,
    pub(crate) range: Option<ColorRange>,
    pub(crate) fps: Option<f64>,
    pub(crate) camera: CameraKeys,
    /// The source's own, which picks a bag's images if `topic` does not.
    pub(crate) name: String,
    pub(crate) topic: Option<String>,
    pub(crate) scene: Scene,
    pub(crate) link: LinkKeys,
}

/// What only a camera heeds, so that `--input` can put a recording in its place.
#[derive(Clone, Default)]
pub(crate) struct CameraKeys {
    pub(crate) is_mjpeg: bool,
    pub(crate) shift: Option<u32>,
    pub(crate) controls: std::collections::BTreeMap<String, i64>,
    pub(crate) sensor_lag: u8,
    pub(crate) zero_copy: Option<bool>,
    /// Whether the run would take a GPU.
    pub(crate) may_use_gpu: bool,
    /// Whether the host reads every frame, as a recording does.
    pub(crate) is_read_on_host: bool,
}

impl Declared {
    pub(crate) fn layout(&self, format: Format, size: Size) -> Result<Layout, Error> {
        let layout = keys::layout(format, size, self.tiling, &self.pitch)?;
        let Some(offsets) = &self.offsets else { return Ok(layout) };
        layout.with_offsets(offsets).map_err(|error| Error::from(error).or_help("correct `offsets`").at_key("offsets"))
    }

    /// What `picture`'s samples mean: what the table says, or else the source, or else what players would take.
    pub(crate) fn spec(&self, picture: &Description) -> FrameSpec {
        if let Some(remote) = &picture.remote {
            return remote.spec.clone();
        } else if let Some(listed) = &picture.list {
            return listed.spec();
        }
        let mut spec = FrameSpec::new(picture.layout.format(), picture.layout.size());
        let stated = self.color.or(picture.color);
        let usual = spec.format.is_yuv().then(|| ColorMatrix::usual_for(spec.size));
        spec.color = stated.or(usual).unwrap_or_default();
        spec.is_color_open = stated.or(usual).is_none();
        spec.range = self.range.or(picture.range).unwrap_or_default();
        spec.tags = picture.tags;
        spec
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
    let refuse = |error| Error::from(error).or_help("scale or crop it first").about(format_args!("{origin:?}"));
    found.checked().map(drop).map_err(refuse)
}

/// The rate of frames that were taken at `times`, by their median gap.
fn rate_of(times: &[Duration]) -> Option<[u32; 2]> {
    let mut gaps: Vec<Duration> = times.windows(2).filter_map(|pair| pair[1].checked_sub(pair[0])).collect();
    gaps.sort();
    let fps = gaps.get(gaps.len() / 2)?.as_secs_f64().recip();
    (0.001..=100_000.0).contains(&fps).then(|| [(fps * 1e3).round() as u32, 1000])
}

pub(crate) trait Reader: Send {
    /// The picture of the next frame. Only a folder's or a bag's may change.
    fn picture(&self) -> &Description;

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
    fn files(&self) -> Arc<[PathBuf]> {
        Arc::default()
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

trait Writer: Send {
    /// Whether frames of `spec` may follow the ones so far.
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error>;

    fn write(&mut self, frame: Outgoing) -> Result<(), Error>;

    /// Says that the next frame is to be in a clip.
    fn cue(&mut self) {}

    /// How it is getting on, if it passes frames on in its own time.
    fn progress(&self) -> Option<Progress> {
        None
    }

    /// Whether a write can wait for another program, perhaps for ever.
    fn may_block(&self) -> bool {
        false
    }

    /// Makes the output whole. Dropping the writer instead leaves only what a capture has published.
    fn finish(self: Box<Self>) -> Result<Staged, Error>;
}

pub(crate) fn open(uri: &Uri, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let reader = match uri {
        Uri::Pattern => pattern::open(declared),
        Uri::Null => Err(Error::new("`null:` gives no frames", "use `pattern:` for a source that needs no file")),
        Uri::Unset(variable) => Err(uri::unset(variable)),
        Uri::Stream(Container::Raw | Container::Unnamed, place) => raw::open(place, declared),
        Uri::Stream(Container::Y4m, place) => y4m::open(Input::open(place)?, declared),
        Uri::Stream(Container::Npy, place) => npy::open(Input::open(place)?, declared),
        Uri::Stream(Container::JsonLines, place) => lists::open(place, declared),
        Uri::Mqtt(_) => Err(Error::new("an MQTT broker is only written to", "use that `uri` in a sink")),
        Uri::Media(Media::File(path)) => ffmpeg::open(path, declared),
        Uri::V4l2(_) | Uri::Media(_) | Uri::Registered(_) | Uri::Ros(_) | Uri::Zenoh(_) | Uri::App | Uri::Vacant => {
            Err(Error::new(format!("{uri} is no file"), "open it as a camera"))
        }
        Uri::Pictures(path) => picture::open(path, declared),
        Uri::Bag(path, topic) => bag::open(path, topic.as_deref(), declared),
    };
    reader.map_err(|error| error.at_key("uri"))
}

/// What a sink will be given.
#[derive(Clone)]
pub(crate) struct Expected {
    pub(crate) spec: FrameSpec,
    pub(crate) rate: [u32; 2],
    /// Whether a video shows each frame at its timestamp, and not at that rate.
    pub(crate) follows_stamps: bool,
    pub(crate) frames: Option<u64>,
    /// The frames in each batch, if they come in batches.
    pub(crate) slots: Option<u64>,
    /// The file of each sequence number, for a source of pictures.
    pub(crate) files: Arc<[PathBuf]>,
    /// Whether it is given only some frames, so that numbered files are named by their frames' sequence numbers.
    pub(crate) is_cued: bool,
    pub(crate) clip: Option<ClipLength>,
    pub(crate) broker: BrokerKeys,
    pub(crate) link: LinkKeys,
    /// The name of the source whose stamps they have.
    pub(crate) source: String,
    pub(crate) clock: Option<Clock>,
    /// What that source was told, if it is another process's receiver.
    pub(crate) remote: Option<Arc<Remote>>,
    /// Whether they come at a pace of their own, and whether they come even if they are not taken.
    pub(crate) is_live: bool,
    pub(crate) cannot_wait: bool,
    /// Whether their stage runs on only some frames.
    pub(crate) skips: bool,
    /// Whether they are for one of NVIDIA's elements.
    pub(crate) is_for_hardware: bool,
    /// The hardware encoder's buffers, if the frames are made in them.
    pub(crate) encoder_input: Option<Arc<EncoderInput>>,
}

impl Expected {
    /// Any number of single frames.
    pub(crate) fn new(spec: &FrameSpec, rate: [u32; 2]) -> Self {
        Self {
            spec: spec.clone(),
            rate,
            follows_stamps: true,
            frames: None,
            slots: None,
            files: Arc::default(),
            is_cued: false,
            clip: None,
            broker: BrokerKeys::default(),
            link: LinkKeys::default(),
            source: String::new(),
            clock: None,
            remote: None,
            is_live: false,
            cannot_wait: false,
            skips: false,
            is_for_hardware: false,
            encoder_input: None,
        }
    }
}

/// Refuses to write a list or a network's output as a picture, or a picture as a list.
pub(crate) fn check_content(uri: &Uri, spec: &FrameSpec, is_batch: bool) -> Result<(), Error> {
    let list = spec.content_as::<List>();
    let is_list = list.is_some();
    let is_floats = list.is_none_or(|list| list.columns().iter().all(|(_, column)| column.is_held_as_floats()));
    let help = match uri {
        Uri::Null | Uri::Unset(_) | Uri::Registered(_) | Uri::App => return Ok(()),
        Uri::Stream(Container::JsonLines, _) | Uri::Mqtt(_) | Uri::Ros(_) | Uri::Zenoh(_) | Uri::Bag(..)
            if is_batch =>
        {
            "give each input a sink of its own"
        }
        Uri::Ros(_) | Uri::Zenoh(_) | Uri::Bag(..) => return Ok(()),
        Uri::Stream(Container::JsonLines, _) | Uri::Mqtt(_) if is_list || lists::holds_statistics(spec) => {
            return Ok(());
        }
        Uri::Stream(Container::JsonLines, _) | Uri::Mqtt(_) => {
            "let it read a stage that gives a list, such as `boxes` or `track`"
        }
        Uri::Stream(Container::Npy, _)
            if spec.content_as::<Tensors>().is_some_and(|tensors| tensors.all().len() > 1) =>
        {
            "name one of them in the `infer` stage's `outputs`"
        }
        Uri::Stream(Container::Npy, _) if is_floats => return Ok(()),
        _ if is_list => "write it to a .jsonl file, or draw it with `overlay`",
        _ if spec.content().is_some() => {
            "write it to a .npy file, or put `boxes`, `top-k`, `segments` or `dense` after it"
        }
        _ => return Ok(()),
    };
    let what = if is_batch { "a batch".into() } else { spec.to_string() };
    Err(Error::new(format!("{uri} cannot hold {what}"), help).at_key("uri"))
}

/// Fails if `frame`, which is done, is a list that has a fault.
pub(crate) fn check_list(frame: &planeflow::Frame) -> Result<(), Error> {
    let Some(list) = frame.spec().content_as::<List>().filter(|list| !list.faults().is_empty()) else { return Ok(()) };
    let bytes = frame.surface().read(FRAME_DEADLINE)?;
    let fault = list.fault(bytemuck::cast_slice(&bytes[..frame.surface().layout().sample_bytes()]));
    fault.map_or(Ok(()), |fault| Err(Error::from(fault).about(format_args!("frame {}", frame.stamp().sequence))))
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
