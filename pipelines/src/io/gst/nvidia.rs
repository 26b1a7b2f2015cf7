//! NVIDIA's elements: what they need to be told, and whether the hardware behind them is there.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use planeflow::Size;

use super::caps::{self, NVMM, Video};
use super::objects::{Object, Sample};
use super::{Running, State, description, has_gstreamer_element, start};
use crate::io::Media;

pub(super) const ARGUS: &str = "nvarguscamerasrc";
/// JetPack's, and DeepStream's.
pub(super) const CONVERTERS: [&str; 2] = ["nvvidconv", "nvvideoconvert"];
const ENCODER: &str = "nvv4l2h264enc";
pub(super) const ELEMENTS: [&str; 5] = [ARGUS, CONVERTERS[0], CONVERTERS[1], "nvv4l2decoder", ENCODER];
/// The usual four run out once a queue and the GPU hold some.
const BUFFERS: &str = "12";
/// The encoder keeps no constant quality, so it gets enough for busy scenes.
const BITS_A_PIXEL: f64 = 0.25;
const TRIAL: Duration = Duration::from_secs(5);

pub(super) fn converter() -> Option<&'static str> {
    CONVERTERS.into_iter().find(|name| has_gstreamer_element(name))
}

/// Whether it is a sink's description that takes only NVMM.
pub(in crate::io) fn takes_nvmm(media: &Media) -> bool {
    let Media::Description(address) = media else { return false };
    ["nvv4l2", NVMM].iter().any(|start| description(address).trim_start().starts_with(start))
}

/// `nvvidconv` copies YUV unchanged but drops its colorimetry, and GStreamer would then guess one from the size.
fn keep_colorimetry(converter: &Object, usual: Option<&'static str>) {
    let Some((input, output)) = converter.pad(c"sink").zip(converter.pad(c"src")) else { return };
    let seen = Arc::new(Mutex::new(None));
    let noted = seen.clone();
    let is_yuv = |caps: &str| Video::of(caps).is_some_and(|video| video.is_yuv());
    input.rewrite_caps(move |caps| {
        let own = caps::field(caps, "colorimetry").or(usual).filter(|_| is_yuv(caps));
        *noted.lock().unwrap_or_else(PoisonError::into_inner) = own.map(String::from);
        None
    });
    output.rewrite_caps(move |caps| {
        let seen = seen.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
        (caps::field(caps, "colorimetry").is_none() && is_yuv(caps)).then(|| caps::with_colorimetry(caps, &seen))
    });
}

/// Sets up the converters of a source's pipeline.
pub(super) fn prepare(elements: &[Object], wants_nvmm: bool) {
    let is_argus = elements.iter().any(|element| element.factory() == ARGUS);
    for element in elements.iter().filter(|element| CONVERTERS.contains(&&*element.factory())) {
        if element.factory() == CONVERTERS[0] {
            keep_colorimetry(element, is_argus.then_some("bt601"));
        }
        if wants_nvmm {
            element.set(c"bl-output", "false");
            element.set(c"output-buffers", BUFFERS);
        }
    }
}

/// What comes out of `tail` when it is given a few frames of `size` in NVMM.
pub(super) fn try_out(Size { width, height }: Size, tail: &str) -> Option<(Sample, Running)> {
    start().ok()?;
    let frames = format!("videotestsrc num-buffers=3 ! video/x-raw,format=NV12,width={width},height={height}");
    let text =
        format!("{frames} ! {} ! {NVMM},format=NV12 ! {tail} ! appsink name=planeflow-end sync=false", converter()?);
    let running = Running::parse(&Media::File("a trial".into()), &text).ok()?;
    running.set_state(State::Playing).ok()?;
    let sink = running.end().ok()?;
    let mut attempts = (0..100).map_while(|_| running.check().ok().map(|()| sink.pull(TRIAL / 100)));
    let sample = attempts.find_map(|sample| sample)?;
    Some((sample, running))
}

/// The elements that make H.264 of NVMM, with a key frame in every `interval`.
pub(super) fn hardware_encoder(size: Size, [frames, seconds]: [u32; 2], interval: u32) -> String {
    let fps = (f64::from(frames) / f64::from(seconds)).max(1.0);
    let bits = (size.area() as f64 * fps * BITS_A_PIXEL).clamp(1e6, 2e8) as u32;
    format!(
        "{ENCODER} control-rate=0 bitrate={bits} profile=4 insert-sps-pps=true insert-vui=true iframeinterval={interval} idrinterval={interval} ! h264parse"
    )
}

/// An Orin Nano has the element and no encoder, and each encoder has its limits, so only a trial tells.
pub(in crate::io) fn has_hardware_encoder(size: Size) -> bool {
    static KNOWN: Mutex<Vec<(Size, bool)>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&(_, works)) = known.iter().find(|(tried, _)| *tried == size) {
        return works;
    }
    let is_even = size.width.is_multiple_of(2) && size.height.is_multiple_of(2);
    let works =
        is_even && has_gstreamer_element(ENCODER) && try_out(size, &hardware_encoder(size, [30, 1], 15)).is_some();
    known.push((size, works));
    works
}
