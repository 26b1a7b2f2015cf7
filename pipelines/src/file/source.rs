//! The `[[source]]` table.

use std::path::PathBuf;
use std::time::Duration;

use planeflow::surface::{Format, Surface, Tiling};
use planeflow::{Camera, ColorMatrix, FrameSpec, Policy};

use super::Pipeline;
use super::wiring::Entry;
use crate::calibration::{Calibrated, CalibrationFit};
use crate::io::zenoh::Network;
use crate::io::{self, CameraKeys, Declared, Description, LinkKeys, Uri};
use crate::ops::Files;
use crate::table::Table;
use crate::tables::{PairBy, Scene, SourceKeys};
use crate::{Error, keys};

const DEFAULT_SILENCE: Duration = Duration::from_secs(2);
/// Most sensors take two frames, and a USB camera adds one.
const USUAL_SENSOR_LAG: u8 = 3;

/// When a camera is lost, and what happens then.
#[derive(Clone, Copy)]
pub(crate) struct Watch {
    silence: Option<Duration>,
    pub(crate) reconnects: bool,
}

impl Watch {
    /// Another process is waited for without end.
    pub(crate) fn silence(&self, uri: &Uri) -> Duration {
        self.silence.unwrap_or(if uri.is_link() { Duration::from_secs(u32::MAX.into()) } else { DEFAULT_SILENCE })
    }
}

#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) watch: Watch,
    pub(super) policy: Option<Policy>,
    pub(super) depth: Option<usize>,
    pub(super) pair_by: Option<PairBy>,
    pub(super) tolerance: Option<Duration>,
    pub(crate) uri: Uri,
    pub(crate) declared: Declared,
    pub(crate) frames: Option<u64>,
    pub(crate) loops: bool,
    pub(crate) replays_changes: bool,
    calibration: Option<(Calibrated, PathBuf)>,
    fit: CalibrationFit,
    /// What a simulation takes another host to send it.
    pub(crate) simulated: Option<Description>,
}

fn shifted(format: Option<Format>, shift: Option<u32>) -> Result<Option<Format>, Error> {
    match (format, shift) {
        (_, None) => Ok(format),
        (Some(Format::Bayer(mosaic)), Some(shift)) => {
            mosaic.with_shift(shift).map(|mosaic| Some(Format::Bayer(mosaic))).map_err(Error::from)
        }
        _ => Err(Error::new("`shift` is only for Bayer formats", "remove it, or set `format`")),
    }
}

pub(super) fn read(table: &Table, files: &mut Files) -> Result<Entry<Source>, Error> {
    let keys: SourceKeys = table.parse()?;
    let tiling: Tiling = keys.layout.with(keys.block_height, keys.gob)?;
    let format = shifted(keys.format, keys.shift).map_err(|error| error.at_key("shift"))?;
    let camera = keys.calibration.map(|path| Ok((Calibrated::load(&files.input(&path))?, path)));
    let camera = camera.transpose().map_err(|error: Error| table.places().blame(error.at_key("calibration")));
    let certificates = [&keys.ca_file, &keys.cert_file, &keys.key_file];
    let link = LinkKeys {
        network: Network::new([&keys.listen, &keys.connect], certificates, keys.insecure, &files.folder),
        blocks: keys.queue.map(|queue| Policy::from(queue) == Policy::Block),
        depth: keys.queue_depth,
        qos: keys.qos,
        avoids_shared_memory: keys.zero_copy == Some(false),
        ..LinkKeys::default()
    };
    if keys.fps.is_some_and(|fps| !(0.001..=100_000.0).contains(&fps)) {
        return Err(Error::new("`fps` is not a frame rate", "give 0.001 to 100000").at_key("fps"));
    } else if keys.sensor_lag.is_some_and(|frames| frames > 30) {
        return Err(Error::new("no sensor lags by so many frames", "give 0 to 30").at_key("sensor_lag"));
    } else if keys.mjpeg && format.is_some_and(|format| format != Format::Rgb8) {
        return Err(
            Error::new("MJPEG is decoded to rgb8", "remove `format`, and add a `convert` stage").at_key("format")
        );
    }
    let time = |key, value: Option<f64>| value.map(|value| keys::milliseconds(key, value)).transpose();
    let uri = Uri::parse_source(&keys.uri, &files.folder)?;
    let walks_once = uri == Uri::Pattern && keys.scene == Scene::Walkers && keys.fps.is_none() && !keys.loops;
    let source = Source {
        watch: Watch {
            silence: time("silence_ms", keys.silence_ms)?,
            reconnects: keys.reconnect || keys.uri == "none:",
        },
        policy: keys.queue.map(Into::into),
        depth: keys.queue_depth,
        pair_by: keys.pair_by,
        tolerance: time("sync_tolerance_ms", keys.sync_tolerance_ms)?,
        uri,
        declared: Declared {
            format,
            size: keys.size,
            tiling,
            pitch: keys.pitch,
            offsets: keys.offsets,
            frame_bytes: keys.frame_bytes,
            color: keys.color.map(Into::into),
            range: keys.range.map(Into::into),
            fps: keys.fps,
            camera: CameraKeys {
                is_mjpeg: keys.mjpeg,
                shift: keys.shift,
                controls: keys.controls,
                sensor_lag: keys.sensor_lag.unwrap_or(USUAL_SENSOR_LAG),
                zero_copy: keys.zero_copy,
                ..CameraKeys::default()
            },
            name: String::new(),
            topic: keys.topic,
            scene: keys.scene,
            link,
        },
        frames: keys.frames.map(u64::from).or(walks_once.then_some(io::WALKERS_FRAMES)),
        loops: keys.loops,
        replays_changes: keys.replay_changes.unwrap_or(true),
        fit: keys.calibration_fit,
        calibration: camera.clone().ok().flatten(),
        simulated: None,
    };
    if let Some((format, size)) = format.zip(keys.size) {
        source.declared.layout(format, size)?;
    }
    let mut entry = Entry::new(table, keys.name, "source", None, source);
    entry.host = keys.host;
    entry.fault = camera.err();
    Ok(entry)
}

impl Pipeline {
    /// The first frame of each source, in host memory. Cameras are refused.
    #[doc(hidden)]
    pub fn first_frames(&self) -> Result<Vec<Surface>, Error> {
        self.sources.iter().map(|entry| entry.value.first_frame().map_err(|error| entry.blame(error))).collect()
    }
}

impl Source {
    /// Of the frames that another host sends on `key`.
    pub(super) fn linked(key: String, name: &str, link: LinkKeys) -> Self {
        Self {
            watch: Watch { silence: None, reconnects: false },
            policy: (link.blocks == Some(true)).then_some(Policy::Block),
            depth: link.depth,
            pair_by: None,
            tolerance: None,
            uri: Uri::Zenoh(key),
            declared: Declared { name: name.into(), link, ..Declared::default() },
            frames: None,
            loops: false,
            replays_changes: true,
            calibration: None,
            fit: CalibrationFit::default(),
            simulated: None,
        }
    }

    fn first_frame(&self) -> Result<Surface, Error> {
        if self.uri.is_camera() {
            return Err(Error::new(format!("{} is a camera", self.uri), "record it, and give that as `--input`"));
        }
        let mut reader = io::open(&self.uri, &self.declared)?;
        if !reader.has_next()? {
            return Err(Error::new(format!("{} has no frames", self.uri), "give a source that has one"));
        }
        let spec = self.spec(reader.picture())?;
        let surface = Surface::new(reader.picture().layout.clone())?;
        reader.read(&surface, &spec)?;
        Ok(surface)
    }

    /// What it gives, by its table alone.
    pub(crate) fn as_declared(&self) -> Result<Description, Error> {
        let unknown =
            || Error::new(format!("{} does not say what its frames are", self.uri), "give its `format` and `size`");
        let (format, size) = self.declared.format.zip(self.declared.size).ok_or_else(unknown)?;
        let mut picture = Description::new(self.declared.layout(format, size)?);
        picture.rate = picture.rate_at(self.declared.fps);
        // As V4L2 has it unless a driver says otherwise.
        picture.color = matches!(self.uri, Uri::V4l2(_)).then_some(ColorMatrix::Bt601);
        Ok(if self.uri.is_live() { picture.live() } else { picture })
    }

    /// Whether its frames come in its own memory, and not in surfaces that the session lends.
    pub(super) fn has_own_memory(&self) -> bool {
        self.uri != Uri::App && io::camera::opener(&self.uri, &self.declared).is_some()
    }

    /// What it gives: from the table alone if that is enough, so that a plan needs no input.
    pub(super) fn describe(&self) -> Result<Description, Error> {
        match (self.declared.format.zip(self.declared.size), io::camera::opener(&self.uri, &self.declared)) {
            (Some(_), _) if !self.uri.has_header() && self.uri != Uri::Pattern => self.as_declared(),
            (_, Some(mut open)) => open().map(|camera| camera.describe().clone()).map_err(|error| error.at_key("uri")),
            (_, None) => io::open(&self.uri, &self.declared).map(|reader| reader.picture().clone()),
        }
    }

    /// What it gives to a run that may use the GPU. Only a source that is open can say where its frames will lie.
    pub(super) fn describe_for_gpu(&self) -> Result<Description, Error> {
        let mut source = self.clone();
        source.declared.camera.may_use_gpu = true;
        let may_be_in_place = matches!(self.uri, Uri::Media(_)) && io::camera::has_nvmm();
        let opener = io::camera::opener(&source.uri, &source.declared).filter(|_| may_be_in_place);
        opener
            .and_then(|mut open| open().ok())
            .map_or_else(|| source.describe(), |camera| Ok(camera.describe().clone()))
    }

    /// Whether its frames come at a pace of their own.
    pub(crate) fn is_live(&self, picture: &Description) -> bool {
        picture.is_live || self.declared.fps.is_some() && !picture.is_replay()
    }

    /// Whether they come whether or not they are taken. A file keeps to its `fps` only as far as it is let.
    pub(crate) fn cannot_wait(&self, picture: &Description) -> bool {
        let is_waited_for = picture.remote.as_ref().is_some_and(|remote| remote.is_lossless);
        picture.is_live && !is_waited_for || self.declared.fps.is_some() && self.uri == Uri::Pattern
    }

    /// `picture` as the stages see it, given the `spec` that the table's keys made of it.
    pub(crate) fn effective(&self, picture: &Description, spec: &FrameSpec) -> Description {
        let stated = self.calibration.as_ref().map(|(stated, _)| stated).or(picture.camera.as_ref());
        let camera = spec.camera.clone().zip(stated).map(|(camera, stated)| Calibrated { camera, ..*stated });
        let color = (!spec.is_color_open).then_some(spec.color);
        Description { color, range: Some(spec.range), camera, clock: self.clock(picture), ..picture.clone() }
    }

    fn camera(&self, picture: &Description, spec: &FrameSpec) -> Result<Option<Camera>, Error> {
        Ok(match (&self.calibration, &picture.camera) {
            (Some((stated, path)), _) => Some(self.fit.apply(&stated.camera, spec, &format!("{path:?}"))?),
            // It was fitted before it was recorded.
            (None, Some(recorded)) if picture.is_replay() || picture.remote.is_some() => Some(recorded.camera.clone()),
            (None, Some(found)) => match self.fit.apply(&found.camera, spec, &format!("the camera of {}", self.uri)) {
                // Nobody asked for it, and the stages may not need it.
                Err(error) if self.fit == CalibrationFit::Exact => {
                    log::warn!("the frames carry no camera: {}", Error::from(error));
                    None
                }
                fitted => Some(fitted?),
            },
            (None, None) => None,
        })
    }

    pub(super) fn spec(&self, picture: &Description) -> Result<FrameSpec, Error> {
        let mut spec = self.declared.spec(picture);
        if let Some(tagged) = picture.range.filter(|&tagged| tagged != spec.range && spec.format.is_yuv()) {
            log::warn!(
                "{} says that its range is {tagged:?}, but `range` says {:?}, which is used",
                self.uri,
                spec.range
            );
        }
        spec.camera = self.camera(picture, &spec)?;
        Ok(spec)
    }
}
