//! A video file, or the elements after ours, as a sink.

use std::os::fd::AsRawFd;
use std::time::Duration;

use planeflow::FrameSpec;

use super::objects::Object;
use super::packer::{Packer, h264, planar_input, to_nvmm};
use super::{Running, State, description, failed, takes_nvmm};
use crate::Error;
use crate::io::output::{Destination, Output};
use crate::io::video::{self, Codec, Encoding, Timeline};
use crate::io::{Expected, Media, Outgoing, Staged, Writer};

struct Sink {
    source: Object,
    packer: Packer,
    timeline: Timeline,
    /// Dropped before the file that it writes.
    running: Running,
    file: Option<Output>,
}

/// The elements that write a file.
fn encoder(expected: &Expected, output: &Output) -> Result<String, Error> {
    let encoding = Encoding::of(output.destination.place.path())?;
    let is_stream = output.destination.is_capture || output.destination.file().is_none();
    let codec = match encoding.codec {
        Codec::H264 => h264(expected, is_stream),
        Codec::Vp9 => {
            planar_input(&expected.spec)
                + " ! vp9enc min-quantizer=24 max-quantizer=24 deadline=1 cpu-used=6 lag-in-frames=0"
        }
    };
    let fragments = if is_stream { " fragment-duration=400 streamable=true" } else { "" };
    let muxer = match encoding.container {
        "mp4" => format!("mp4mux trak-timescale=90000{fragments}"),
        "mov" => format!("qtmux trak-timescale=90000{fragments}"),
        "mpegts" => "mpegtsmux".into(),
        "webm" => format!("webmmux streamable={is_stream}"),
        _ => format!("matroskamux streamable={is_stream}"),
    };
    Ok(format!("{codec} ! {muxer} ! fdsink sync=false fd={}", output.file.as_raw_fd()))
}

/// `destination` is a file's.
pub(in crate::io) fn create(
    media: &Media,
    destination: Option<&Destination>,
    expected: &Expected,
) -> Result<Box<dyn Writer>, Error> {
    let packer = Packer::new(media, expected)?;
    let file = destination.map(Output::create).transpose()?;
    let tail = match (&file, media) {
        (Some(output), _) => encoder(expected, output)?,
        (None, Media::Description(address)) if takes_nvmm(media) => to_nvmm(expected) + description(address),
        (None, Media::Description(address)) => description(address).into(),
        (None, _) => return Err(failed(media, "it is only read")),
    };
    let running = Running::parse(media, &format!("appsrc name=planeflow-end format=time ! {tail}"))?;
    let source = running.end()?;
    source.set(c"caps", &packer.caps);
    running.set_state(State::Playing)?;
    Ok(Box::new(Sink { source, packer, timeline: Timeline::new(expected), running, file }))
}

impl Writer for Sink {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        self.packer.accepts(&self.running.media, spec)
    }

    fn write(&mut self, Outgoing { surface, stamp, .. }: Outgoing) -> Result<(), Error> {
        // The element's own blocking would never return if the pipeline failed meanwhile.
        while self.packer.has_filled(&self.source) {
            self.running.has_ended(Duration::from_millis(1))?;
        }
        let times = [self.timeline.place(stamp.timestamp), self.timeline.period];
        let is_taken = self.source.push(self.packer.parcel(surface)?, Some(times));
        self.running.check()?;
        is_taken.then_some(()).ok_or_else(|| failed(&self.running.media, "it takes no more frames"))?;
        self.file.as_mut().map_or(Ok(()), Output::commit)
    }

    fn may_block(&self) -> bool {
        !self.file.as_ref().is_some_and(Output::is_regular_file)
    }

    fn finish(self: Box<Self>) -> Result<Staged, Error> {
        let Self { source, running, file, .. } = *self;
        let ended = running.drain(&source);
        drop(running);
        let Some(output) = file else { return ended.map(|()| Staged::done()) };
        let is_mp4 = output.destination.file().is_some_and(|path| Encoding::of(path).is_ok_and(|kind| kind.is_mp4()));
        if ended.is_err() && is_mp4 {
            // GStreamer's error says more.
            let _ = video::trim_fragments(&output.file);
        }
        ended.and(output.finish())
    }
}
