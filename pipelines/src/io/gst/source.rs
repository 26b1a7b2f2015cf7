//! A GStreamer pipeline as a source.

use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use planeflow::surface::{Format, Surface};
use planeflow::{Route, Stamp};

use super::caps::{self, CODINGS, FORMATS, NVMM, SYSTEM, Video, video_format};
use super::import::{self, Importer};
use super::objects::{Object, Sample};
use super::{Running, State, description, file, has_gstreamer_element, nvidia, start, sys};
use crate::Error;
use crate::endpoint::{Next, Source};
use crate::io::video::{Coding, Unpacker};
use crate::io::{Clock, Declared, Description, Holding, Media};

/// A source that has given no frame by then is taken to be unreachable.
const FIRST_FRAME: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(50);
const NVMM_FORMATS: [Format; 4] = [Format::Nv12, Format::I420, Format::Rgba8, Format::Gray8];

/// How frames come out of the pipeline, the fastest first.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Nvmm,
    /// A Jetson's decoders leave their frames in memory that only its own converter reads.
    Converted,
    Plain,
}

/// How a buffer becomes a surface.
enum Reading {
    AsItIs,
    Unpacked(Box<Unpacker>, Coding),
    Imported(Box<Importer>),
}

struct Appsink {
    /// It was pulled to learn the picture.
    first: Option<(Surface, Duration)>,
    sink: Object,
    picture: Description,
    reading: Reading,
    frames: u64,
    is_cut: bool,
    /// Whether it has no end of its own, so that one is a loss.
    is_endless: bool,
    running: Running,
}

fn nvmm_formats(declared: &Declared) -> Vec<&'static str> {
    let is_wanted = |ours: &Format| NVMM_FORMATS.contains(ours) && declared.format.is_none_or(|format| format == *ours);
    FORMATS.iter().filter(|(_, ours)| is_wanted(ours)).map(|(theirs, _)| *theirs).collect()
}

/// What the pipeline may give. A description is asked for the source's `format`, which may choose a camera's mode.
fn accepted(media: &Media, declared: &Declared, exit: Exit) -> Result<String, Error> {
    let own = FORMATS.iter().filter(|(_, ours)| declared.format.is_none_or(|format| format == *ours));
    // Given the choice, NVIDIA's converter would take the system's memory.
    let (memory, formats) = match (media, declared.format) {
        _ if exit == Exit::Nvmm => (NVMM, nvmm_formats(declared)),
        (Media::Description(_), Some(format)) => (SYSTEM, vec![video_format(format)?]),
        _ => (SYSTEM, own.map(|(theirs, _)| *theirs).chain(CODINGS.map(|(theirs, ..)| theirs)).collect()),
    };
    Ok(format!("{memory}, format={{ {} }}", formats.join(", ")))
}

fn describe(sample: &Sample, media: &Media, declared: &Declared) -> Result<(Description, Reading), Error> {
    let unreadable = || Error::new(format!("{media} gives frames that cannot be read"), "set `format`");
    let caps = sample.caps();
    let video = Video::of(&caps).ok_or_else(unreadable)?;
    let (color, range, tags) = video.tags(sample);
    let origin = format_args!("{media}");
    let layout = video.layout(sample).filter(|layout| declared.format.is_none_or(|own| own == layout.format()));
    let (mut picture, reading) = match layout {
        _ if caps.starts_with(NVMM) => {
            let packed = video.packed().ok_or_else(unreadable)?;
            (
                Description { color, range, tags, ..Description::new(packed.clone()) },
                Reading::Imported(Importer::new(packed).into()),
            )
        }
        Some(layout) => (Description { color, range, tags, ..Description::new(layout) }, Reading::AsItIs),
        None => {
            let coding = video.coding().ok_or_else(unreadable)?;
            let unpacker = Unpacker::new(coding, (color, range, tags), declared, &origin)?;
            (unpacker.packed_picture()?, Reading::Unpacked(unpacker.into(), coding))
        }
    };
    declared.check_size(picture.layout.size(), origin)?;
    picture.rate = if video.rate.contains(&0) { picture.rate } else { video.rate };
    Ok((picture, reading))
}

/// `None` at the end, and `Some(None)` if no frame came in time.
fn pull(running: &Running, sink: &Object, timeout: Duration) -> Result<Option<Option<Sample>>, Error> {
    let sample = sink.pull(timeout);
    let is_at_end = sample.is_none() && sink.is_at_end();
    // The frames before an error are good.
    if sample.is_none() {
        running.check()?;
    }
    Ok((!is_at_end).then_some(sample))
}

fn first_sample(running: &Running, sink: &Object) -> Result<Sample, Error> {
    let start = Instant::now();
    loop {
        match pull(running, sink, POLL)? {
            Some(Some(sample)) => return Ok(sample),
            Some(None) if start.elapsed() < FIRST_FRAME => {}
            _ => {
                return Err(Error::new(
                    format!("{} gave no frame", running.media),
                    "check it with `gst-launch-1.0`, and that it has video",
                ));
            }
        }
    }
}

fn build(media: &Media, exit: Exit) -> Result<Running, Error> {
    let decode = if exit == Exit::Plain { "decodebin" } else { "decodebin ! nvvidconv" };
    let head = match media {
        Media::Description(address) => description(address).into(),
        Media::Rtsp(_) => {
            format!("rtspsrc name=planeflow-place latency=100 ! application/x-rtp,media=video ! {decode}")
        }
        Media::File(_) if exit == Exit::Nvmm => format!("filesrc name=planeflow-place ! {decode}"),
        Media::File(_) => {
            format!("filesrc name=planeflow-place ! {decode} ! videoconvert ! videoflip video-direction=auto")
        }
    };
    // A sink that kept its last sample would keep a buffer from the producer.
    let end = "appsink name=planeflow-end sync=false max-buffers=2 enable-last-sample=false";
    let convert = if exit == Exit::Nvmm { "" } else { "videoconvert ! " };
    let running = Running::parse(media, &format!("{head} ! {convert}{end}"))?;
    match (media, running.pipeline.child(c"planeflow-place")) {
        (Media::Rtsp(address), Some(element)) => element.set_location(address.reveal().as_bytes()),
        (Media::File(path), Some(element)) => {
            file::prepare(&running.pipeline);
            element.set_location(path.as_os_str().as_bytes());
        }
        _ => {}
    }
    Ok(running)
}

fn open_by(exit: Exit, media: &Media, declared: &Declared, is_cut: bool) -> Result<Box<dyn Source>, Error> {
    let running = build(media, exit)?;
    let elements = running.pipeline.elements();
    nvidia::prepare(&elements, exit == Exit::Nvmm);
    let sink = running.end()?;
    sink.set(c"caps", &accepted(media, declared, exit)?);
    let is_live = running.set_state(State::Paused)? || matches!(media, Media::Rtsp(_));
    running.set_state(State::Playing)?;

    let sample = first_sample(&running, &sink)?;
    let tags = sink.pad(c"sink").map(|pad| pad.tags()).unwrap_or_default();
    if exit == Exit::Nvmm
        && matches!(media, Media::File(_))
        && caps::field(tags.trim_end_matches(';'), "image-orientation")
            .is_some_and(|turn| !turn.starts_with("rotate-0"))
    {
        return Err(Error::new("it must be turned upright", "set `zero_copy = false`"));
    }
    let has = |names: &[&str]| elements.iter().any(|element| names.contains(&&*element.factory()));
    // Argus ends its stream, with no error, when its camera falls silent.
    let is_endless = match media {
        Media::Description(address) => has(&[nvidia::ARGUS]) && !description(address).contains("num-buffers"),
        other => matches!(other, Media::Rtsp(_)),
    };
    let (mut picture, reading) = describe(&sample, media, declared)?;
    picture = if is_live { picture.live() } else { Description { clock: Some(Clock::Video), ..picture } };
    picture.route = has(&nvidia::CONVERTERS).then(|| Route::new("out of NVMM, by its converter", 1));
    let is_tagged = caps::field(&sample.caps(), "colorimetry").is_some();
    let mut source = Appsink { first: None, sink, picture, reading, frames: 0, is_cut, is_endless, running };
    let first = source.read(sample)?;
    if let Some(((surface, _), Reading::Imported(importer))) = first.as_ref().map(|first| (first, &source.reading)) {
        let picture = &mut source.picture;
        picture.layout = surface.layout().clone();
        picture.holding = if surface.host_address().is_none() { Holding::Device } else { Holding::Own };
        picture.route = Some(importer.route.clone());
        let usual = (has(&[nvidia::ARGUS]) && !is_tagged)
            .then_some((planeflow::ColorMatrix::Bt601, planeflow::ColorRange::Limited));
        if let Some((color, range)) = importer.color.or(usual) {
            picture.color = Some(color);
            picture.range = Some(range);
        }
    }
    source.first = first.filter(|_| !is_live);
    source.frames = source.first.iter().count() as u64;
    Ok(Box::new(source))
}

pub(in crate::io) fn open(media: &Media, declared: &Declared) -> Result<Box<dyn Source>, Error> {
    start().map_err(|error| error.about(media))?;
    let (is_cut, may_repeat) = match media {
        Media::File(path) => {
            (file::is_cut(&std::fs::File::open(path).map_err(|error| Error::io("read", path, &error))?), path.is_file())
        }
        Media::Description(address) => (false, !description(address).contains("fdsrc")),
        Media::Rtsp(_) => (false, true),
    };
    let keys = &declared.camera;
    let converts = !matches!(media, Media::Description(_)) && has_gstreamer_element(nvidia::CONVERTERS[0]);
    let ends_in_nvmm =
        |text: &str| text.rsplit('!').take(1).any(|last| last.trim_start().starts_with("nv") || last.contains(NVMM));
    let may_be_nvmm = converts || matches!(media, Media::Description(address) if ends_in_nvmm(description(address)));
    let may_be_nvmm = may_be_nvmm && !nvmm_formats(declared).is_empty();
    let wants_nvmm =
        may_be_nvmm && may_repeat && keys.may_use_gpu && !keys.is_read_on_host && keys.zero_copy != Some(false);
    // The converter does not take all that a software decoder gives.
    let is_plain_too = !converts || may_repeat && matches!(media, Media::File(_));
    let exits =
        [(Exit::Nvmm, wants_nvmm && import::is_possible()), (Exit::Converted, converts), (Exit::Plain, is_plain_too)];
    let mut refusal: Option<(Exit, Error)> = None;
    for (exit, _) in exits.into_iter().filter(|&(_, is_tried)| is_tried) {
        match open_by(exit, media, declared, is_cut) {
            Ok(source) => {
                if let Some((Exit::Nvmm, error)) = refusal {
                    log::warn!("the frames of {media} are copied out of NVMM: {}", error.message());
                }
                return Ok(source);
            }
            Err(error) => refusal = Some((exit, error)),
        }
    }
    Err(refusal.map_or_else(|| Error::internal("a source was not tried"), |(_, error)| error))
}

impl Appsink {
    fn end(&self) -> Result<Next, Error> {
        let Self { frames, running: Running { media, .. }, .. } = self;
        if self.is_cut {
            let message = format!("{media} was cut short, and gave {frames} whole frame(s)");
            Err(Error::new(message, "copy it again").after_good_frames())
        } else if self.is_endless {
            Err(Error::new(format!("{media} ended its stream"), "check the camera or its server"))
        } else {
            Ok(Next::End)
        }
    }

    fn surface(&mut self, sample: Sample) -> Result<Surface, Error> {
        let changed = || {
            let help = "end a `gst:` description with `videoscale` and a fixed size";
            Error::new(format!("{} changed its size or format", self.running.media), help)
        };
        let caps = sample.caps();
        let is_in_same_memory = caps.starts_with(NVMM) == matches!(self.reading, Reading::Imported(_));
        let video = Video::of(&caps).filter(|_| is_in_same_memory).ok_or_else(changed)?;
        let is_same = |layout: &planeflow::surface::Layout| layout.same_picture(&self.picture.layout);
        match &mut self.reading {
            Reading::Unpacked(unpacker, coding) => {
                let planes = video.samples(&sample).filter(|_| video.coding() == Some(*coding));
                let pixels = unpacker.unpack(&planes.ok_or_else(changed)?)?.to_vec();
                Ok(Surface::wrap(pixels, self.picture.layout.clone())?)
            }
            Reading::Imported(importer) => {
                video.packed().filter(is_same).ok_or_else(changed).and_then(|_| importer.import(sample))
            }
            Reading::AsItIs => {
                let layout = video.layout(&sample).filter(is_same).ok_or_else(changed)?;
                Ok(Surface::wrap_read_only(sample, layout)?)
            }
        }
    }

    /// With its timestamp. `None` for a camera's damaged frame, which is counted as lost.
    fn read(&mut self, sample: Sample) -> Result<Option<(Surface, Duration)>, Error> {
        self.frames += 1;
        if sample.has_flag(sys::CORRUPTED) {
            let message = format!("{} is damaged after {} frame(s)", self.running.media, self.frames - 1);
            return if self.picture.is_live { Ok(None) } else { Err(Error::new(message, "copy it again")) };
        }
        let [shown, in_stream] = sample.times();
        let timestamp = match self.picture.is_live {
            // A live pipeline's clock is the monotonic one, unless a source brings its own.
            true => shown.map(|time| self.running.base_time().saturating_add(time)),
            // A file's stamps count from its edit list's start, as a player's do.
            false => in_stream.or(shown),
        };
        Ok(Some((self.surface(sample)?, timestamp.unwrap_or_default())))
    }
}

impl Source for Appsink {
    fn describe(&self) -> &Description {
        &self.picture
    }

    fn next(&mut self, timeout: Duration) -> Result<Next, Error> {
        let frame = match self.first.take() {
            Some(first) => Some(first),
            None => match pull(&self.running, &self.sink, timeout)? {
                Some(sample) => sample.map(|sample| self.read(sample)).transpose()?.flatten(),
                None => return self.end(),
            },
        };
        Ok(frame
            .map_or(Next::Nothing, |(surface, timestamp)| Next::Frame(surface, Stamp::new(self.frames - 1, timestamp))))
    }
}
