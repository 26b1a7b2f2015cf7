//! A V4L2 camera as a source.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use planeflow::memory::Allocator;
use planeflow::surface::{Format, Layout, Surface};
use planeflow::{Route, SensorSettings, Stamp};
use planeflow_board::v4l2::{Agreed, Capture, Captured, Device, Encoding, Request};
use planeflow_board::{Identity, system_root};

use super::encodings::{decode, to_yuyv};
use super::exposure::{EXPOSURES, GAINS, Sensor};
use crate::Error;
use crate::endpoint::{Metering, Next, Preparation, Source};
use crate::io::in_place::{Trust, gpu, seen_by_gpu};
use crate::io::{Declared, Description, Holding, pack};

/// Those that a Jetson's driver ignores at the start, unless it is told to obey them.
const OVERRIDDEN: [&str; 3] = ["gain", "exposure", "frame_rate"];

struct V4l2 {
    picture: Description,
    agreed: Agreed,
    /// Streaming starts with the first read, so that planning and compiling lose no frames.
    capture: Option<Capture>,
    device: Arc<Device>,
    /// Of the memory that it captures into, unless that is the driver's.
    allocator: Option<Arc<dyn Allocator>>,
    /// For each of those buffers. `None` once the GPU has seen other bytes than the host.
    trust: Option<BTreeMap<u32, Trust>>,
    /// What the sequence numbers of this capture are raised by, and the next.
    first_sequence: u64,
    next_sequence: u64,
    lag: u8,
    /// What the latest frame was taken with, and each later setting with its first frame.
    settings: SensorSettings,
    coming: VecDeque<(u64, SensorSettings)>,
    /// The time of the first frame that had the latest settings.
    settled: Option<Duration>,
    sensor: Option<Sensor>,
}

fn with_shift(format: Format, shift: u32) -> Result<Format, Error> {
    let Format::Bayer(mosaic) = format else { return Ok(format) };
    mosaic.with_shift(shift).map(Format::Bayer).map_err(Error::from)
}

/// Where this Jetson's capture engine puts a raw value in its word.
fn tegra_shift(encoding: Encoding) -> u32 {
    let bits = match encoding {
        Encoding::Raw(format @ Format::Bayer(mosaic)) if format.packing().is_none() => mosaic.bits(),
        Encoding::Gray(bits) => bits,
        _ => return 0,
    };
    let shift = Identity::read(&system_root()).and_then(|identity| identity.board?.bayer_shift(bits));
    if shift.is_none() && !bits.is_multiple_of(8) {
        log::warn!(
            "how this board aligns raw samples is not known; set `shift` if the picture is too bright or too dark"
        );
    }
    shift.unwrap_or(0)
}

fn describe(device: &Device, agreed: &Agreed, declared: &Declared) -> Result<Description, Error> {
    let keys = &declared.camera;
    let shift = keys.shift.unwrap_or_else(|| if device.is_tegra() { tegra_shift(agreed.encoding) } else { 0 });
    let mut layout = Layout::packed(with_shift(agreed.encoding.format(), shift)?, agreed.size)?;
    let is_as_stored = matches!(agreed.encoding, Encoding::Raw(_) | Encoding::Gray(_));
    if let Some(stored) = agreed.layout.as_ref().filter(|_| is_as_stored) {
        layout = layout.with_pitch(stored.planes()[0].pitch())?;
    }
    let mut picture = Description::new(layout).live();
    picture.rate = agreed.rate.unwrap_or(picture.rate);
    picture.color = Some(agreed.color.0);
    picture.range = Some(agreed.color.1);
    if let Encoding::Gray(bits) = agreed.encoding {
        picture.tags.levels = Some([0, ((1 << bits) - 1) << shift]);
    }
    // The CPU reads a Jetson's own buffers past its caches.
    let gains = || device.is_tegra() || keys.may_use_gpu && gpu().is_some();
    let (holding, name, copies) = match is_as_stored {
        false => (Holding::Own, "V4L2, converted on the host", 1),
        true if keys.zero_copy.unwrap_or_else(gains) && device.takes_our_memory() => {
            (Holding::Asked, "V4L2, into our memory", 0)
        }
        true => (Holding::Own, "V4L2, in the driver's buffers", device.is_tegra().into()),
    };
    Ok(Description { holding, route: Some(Route::new(name, copies)), ..picture })
}

pub(super) fn open(path: &Path, declared: &Declared) -> Result<Box<dyn Source>, Error> {
    let device = Arc::new(Device::open(path)?);
    let controls = &declared.camera.controls;
    let mut request = Request::default();
    let raw = declared.format.map(|format| with_shift(format, 0)).transpose()?.map(Encoding::Raw);
    request.encoding = if declared.camera.is_mjpeg { Some(Encoding::Mjpeg) } else { raw };
    request.size = declared.size;
    request.fps = declared.fps;
    request.sensor_mode = controls.get("sensor_mode").copied();
    let was_obeying = device.value("override_enable");
    let agreed = device.negotiate(&request)?;
    let mut camera = V4l2 {
        picture: describe(&device, &agreed, declared)?,
        agreed,
        capture: None,
        device,
        allocator: None,
        trust: Some(BTreeMap::new()),
        first_sequence: 0,
        next_sequence: 0,
        lag: declared.camera.sensor_lag,
        settings: SensorSettings::default(),
        coming: VecDeque::new(),
        settled: None,
        sensor: None,
    };
    camera.set_controls(controls).map_err(|error| error.at_key("controls"))?;
    let device = &camera.device;
    if let Some(time) = device.value("exposure").filter(|_| device.value("override_enable") != was_obeying)
        && !controls.contains_key("exposure")
    {
        log::warn!(
            "{path:?} now obeys its controls, and so exposes for {time} µs; set `exposure` in `controls`, or use an `exposure` stage with `sensor = true`"
        );
    }
    camera.picture.rate = camera.picture.rate_at(device.sensor_rate());
    Ok(Box::new(camera))
}

impl V4l2 {
    /// A camera refuses a value while its automatic mode is on, so the switches go first.
    fn set_controls(&mut self, controls: &BTreeMap<String, i64>) -> Result<(), Error> {
        let mut controls: Vec<_> = controls.iter().collect();
        controls.sort_by_cached_key(|(name, _)| self.device.control(name).is_none_or(|control| !control.is_switch));
        controls.into_iter().try_for_each(|(name, &value)| self.control(name, value))
    }

    fn start(&mut self) -> Result<Capture, Error> {
        self.first_sequence = self.next_sequence;
        match self.device.capture(self.allocator.as_ref()) {
            Err(refusal) if self.allocator.take().is_some() => {
                let capture = self.device.capture(None)?;
                log::warn!(
                    "frames are copied, since the camera's driver refuses our memory: {}",
                    Error::from(refusal).message()
                );
                Ok(capture)
            }
            started => Ok(started?),
        }
    }

    /// A frame in a buffer of ours. The GPU gets it in place only if it sees there what the host does.
    fn in_our_memory(&mut self, frame: Captured) -> Result<Option<Surface>, Error> {
        let layout = self.picture.layout.clone();
        let trust = self.trust.as_mut().map(|all| all.entry(frame.index).or_default());
        if trust.as_ref().is_none_or(|trust| !trust.is_earned()) && frame.has_unwritten_row(&layout) {
            log::warn!("frames are copied from now on, since the camera's driver does not fill our memory");
            self.allocator = None;
            self.capture = None;
            return Ok(None);
        }
        let Some(((block, kind), trust)) = frame.block().zip(trust) else {
            return Ok(Surface::wrap(frame.as_ref().to_vec(), layout).ok());
        };
        // SAFETY: the driver leaves the buffer alone until the frame is dropped.
        let surface = unsafe { Surface::wrap_block(block, kind, frame, layout.clone()) }?;
        if !trust.is_earned() {
            let mut on_host = Vec::new();
            pack(&surface, &mut on_host)?;
            let on_gpu = surface.device_address().map(|_| seen_by_gpu(&surface)).transpose()?;
            if !trust.compare(on_gpu.as_ref().unwrap_or(&on_host), &on_host) {
                log::warn!("frames are copied from now on, since the GPU does not see what the camera wrote");
                self.trust = None;
                return Ok(Surface::wrap(on_host, Layout::packed(layout.format(), layout.size())?).ok());
            }
        }
        Ok(Some(surface))
    }

    /// `None` for a frame that is too short or cannot be decoded.
    fn surface(&mut self, frame: Captured) -> Result<Option<Surface>, Error> {
        let layout = &self.picture.layout;
        let Some(stored) = &self.agreed.layout else { return Ok(decode(frame.as_ref(), layout)) };
        Ok(match self.agreed.encoding {
            Encoding::Raw(_) | Encoding::Gray(_) if frame.as_ref().len() < layout.extent() => None,
            Encoding::Raw(_) | Encoding::Gray(_) => match self.allocator {
                Some(_) if !frame.is_scarce => self.in_our_memory(frame)?,
                Some(_) if frame.has_unwritten_row(layout) => self.in_our_memory(frame)?,
                None if !frame.is_scarce && !self.device.is_tegra() => {
                    Surface::wrap_read_only(frame, layout.clone()).ok()
                }
                _ => Surface::wrap(frame.as_ref().to_vec(), layout.clone()).ok(),
            },
            other => to_yuyv(other, frame.as_ref(), stored.planes()[0].pitch(), layout),
        })
    }

    fn stamp(&mut self, frame: &Captured) -> Stamp {
        let mut stamp = Stamp::new(self.first_sequence + frame.sequence, frame.timestamp);
        self.next_sequence = stamp.sequence + 1;
        while let Some(&(_, settings)) = self.coming.front().filter(|(first, _)| *first <= stamp.sequence) {
            self.settings = settings;
            self.coming.pop_front();
        }
        self.settled = self.settled.or(Some(stamp.timestamp)).filter(|_| self.coming.is_empty());
        stamp.sensor = self.settings;
        stamp
    }
}

impl Source for V4l2 {
    fn describe(&self) -> &Description {
        &self.picture
    }

    fn prepare(&mut self, run: &Preparation) -> Result<(), Error> {
        self.allocator = Some(run.allocator.clone()).filter(|_| self.picture.holding == Holding::Asked);
        let [frames, seconds] = self.picture.rate;
        let period = Duration::from_secs(seconds.into()) / frames;
        self.sensor = run.is_metered.then(|| Sensor::take_over(&self.device, period, self.lag)).transpose()?;
        Ok(())
    }

    fn next(&mut self, timeout: Duration) -> Result<Next, Error> {
        let capture = self.capture.take().map_or_else(|| self.start(), Ok)?;
        let Some(frame) = self.capture.insert(capture).next_frame(timeout)? else { return Ok(Next::Nothing) };
        let stamp = self.stamp(&frame);
        let surface = if frame.is_damaged { None } else { self.surface(frame)? };
        Ok(surface.map_or(Next::Nothing, |surface| Next::Frame(surface, stamp)))
    }

    fn control(&mut self, name: &str, value: i64) -> Result<(), Error> {
        if OVERRIDDEN.contains(&name) {
            self.device.obey_controls()?;
        }
        self.device.set_control(name, value)?;
        let mut settings = self.coming.back().map_or(self.settings, |&(_, settings)| settings);
        if EXPOSURES.iter().any(|(known, _)| *known == name) {
            settings.exposure = Some(value);
        } else if GAINS.contains(&name) {
            settings.gain = Some(value);
        } else {
            self.capture.iter_mut().for_each(Capture::follow_rate);
            return Ok(());
        }
        let lag = if self.capture.is_some() { self.lag.into() } else { 0 };
        self.coming.push_back((self.next_sequence + lag, settings));
        self.settled = None;
        Ok(())
    }

    fn expose(&mut self, metering: Metering) -> Result<(), Error> {
        // A frame from before the last change took effect would have it made twice.
        let is_fresh = self.settled.is_some_and(|since| since <= metering.timestamp);
        let Some(sensor) = self.sensor.as_ref().filter(|_| is_fresh) else { return Ok(()) };
        let settings = sensor.step(metering, |name| self.device.value(name));
        settings.into_iter().try_for_each(|(name, value)| self.control(name, value))
    }
}
