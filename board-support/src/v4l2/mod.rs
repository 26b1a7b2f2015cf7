//! Cameras, through Video4Linux.

mod capture;
mod controls;
mod encoding;
mod memory;
mod sys;
mod tegra;

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bytemuck::Zeroable;
pub use capture::{Capture, Captured};
pub use controls::Control;
pub use encoding::Encoding;
use planeflow::error::{Explain, Explanation, display_explanation, explanation};
use planeflow::surface::Layout;
use planeflow::{ColorMatrix, ColorRange, Size};

/// Why a camera cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum CameraError {
    Io { action: String, path: PathBuf, reason: String, cure: &'static str },
    NotACamera(PathBuf),
    Unsupported { path: PathBuf, asked: String, offered: String },
    NoControl { path: PathBuf, name: String },
    OutOfRange { name: String, value: i64, range: std::ops::RangeInclusive<i64> },
}

impl Explain for CameraError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Io { action, path, reason, cure } => explanation!(Io, "cannot {action} {path:?}: {reason}", "{cure}"),
            Self::NotACamera(path) => explanation!(
                Unavailable,
                "{path:?} is not a camera that streams",
                "`planeflow cameras` lists those that are"
            ),
            Self::Unsupported { path, asked, offered } => {
                explanation!(Invalid, "{path:?} does not give {asked}", "choose from {offered}")
            }
            Self::NoControl { path, name } => {
                explanation!(Invalid, "{path:?} has no control {name:?}", "`planeflow cameras` lists its controls")
            }
            Self::OutOfRange { name, value, range } => explanation!(Invalid, "control {name:?} cannot be {value}")
                .with_help(format!("use {} to {}", range.start(), range.end())),
        }
    }
}

display_explanation!(CameraError);

fn failure(action: &str, path: &Path, error: &io::Error) -> CameraError {
    let cure = match error.kind() {
        ErrorKind::PermissionDenied => "add the user to the `video` group",
        ErrorKind::ResourceBusy => "close the other program that is using it",
        _ => "check that it is plugged in; `planeflow cameras` lists those that are",
    };
    CameraError::Io { action: action.into(), path: path.into(), reason: error.to_string(), cure }
}

/// One size of one encoding.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mode {
    /// What the buffers hold.
    pub encoding: Encoding,
    /// The size, or the largest if any size will do.
    pub size: Size,
    /// Frames a second, or the ends of their range.
    pub rates: Vec<f64>,
}

/// What a camera is asked for. What is left out stays as the camera has it.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Request {
    pub encoding: Option<Encoding>,
    pub size: Option<Size>,
    pub fps: Option<f64>,
    /// The number of a mode of a sensor on a Jetson's CSI ports.
    pub sensor_mode: Option<i64>,
}

/// What a camera has agreed to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Agreed {
    /// What the buffers hold.
    pub encoding: Encoding,
    /// The picture's.
    pub size: Size,
    /// The buffers' rows, with the driver's stride, unless the pictures are compressed.
    pub layout: Option<Layout>,
    /// Of YUV pictures.
    pub color: (ColorMatrix, ColorRange),
    /// Frames in so many seconds, if the driver says.
    pub rate: Option<[u32; 2]>,
}

/// An open camera that is not streaming.
pub struct Device {
    file: File,
    path: PathBuf,
    kind: u32,
    card: String,
    driver: String,
}

/// By V4L2's rules for a driver that leaves either at its default.
fn color(space: u32, encoding: u32, quantization: u32) -> (ColorMatrix, ColorRange) {
    let matrix = match (encoding, space) {
        (2 | 4, _) | (0, 3 | 12) => ColorMatrix::Bt709,
        (6 | 7, _) | (0, 10) => ColorMatrix::Bt2020,
        _ => ColorMatrix::Bt601,
    };
    (matrix, if matches!((quantization, space), (1, _) | (0, 7)) { ColorRange::Full } else { ColorRange::Limited })
}

impl Device {
    /// Every `/dev/video*`, in order. Some are no cameras, but a camera's metadata or a codec.
    pub fn paths() -> Vec<PathBuf> {
        let entries = Path::new("/dev").read_dir().into_iter().flatten().flatten();
        let number = |entry: std::fs::DirEntry| {
            Some((entry.file_name().to_str()?.strip_prefix("video")?.parse::<u32>().ok()?, entry.path()))
        };
        let mut numbered: Vec<_> = entries.filter_map(number).collect();
        numbered.sort();
        numbered.into_iter().map(|(_, path)| path).collect()
    }

    /// Opens the camera at `path`.
    pub fn open(path: &Path) -> Result<Self, CameraError> {
        let file = OpenOptions::new().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path);
        let file = file.map_err(|error| failure("open", path, &error))?;
        let about =
            sys::QUERY_CAPABILITY.on(&file, Zeroable::zeroed()).map_err(|_| CameraError::NotACamera(path.into()))?;
        let kinds = [(sys::CAN_CAPTURE, sys::CAPTURE), (sys::CAN_CAPTURE_MULTIPLANAR, sys::CAPTURE_MULTIPLANAR)];
        let kind = kinds.into_iter().find(|(ability, _)| about.own & ability != 0 && about.own & sys::CAN_STREAM != 0);
        let (_, kind) = kind.ok_or_else(|| CameraError::NotACamera(path.into()))?;
        Ok(Self { file, path: path.into(), kind, card: sys::text(&about.card), driver: sys::text(&about.driver) })
    }

    /// Its name and its driver's.
    pub fn describe(&self) -> String {
        format!("{} ({})", self.card, self.driver)
    }

    /// Whether it is a sensor on a Jetson's own CSI ports, whose raw samples may be shifted.
    pub fn is_tegra(&self) -> bool {
        self.driver.starts_with("tegra")
    }

    fn failed<'a>(&'a self, action: &'a str) -> impl Fn(io::Error) -> CameraError + 'a {
        move |error| failure(action, &self.path, &error)
    }

    /// In the driver's order. Of a range, it is the largest.
    fn sizes(&self, code: u32) -> impl Iterator<Item = [u32; 2]> {
        let entry =
            move |index| sys::LIST_SIZE.on(&self.file, sys::SizeEntry { index, code, ..Zeroable::zeroed() }).ok();
        let size = |sys::SizeEntry { kind, sizes, .. }| {
            if kind == sys::DISCRETE { [sizes[0], sizes[1]] } else { [sizes[1], sizes[4]] }
        };
        (0..1024).map_while(entry).map(size)
    }

    fn rates(&self, code: u32, size: [u32; 2]) -> Vec<f64> {
        let entries = (0..256).map_while(|index| {
            sys::LIST_INTERVAL.on(&self.file, sys::IntervalEntry { index, code, size, ..Zeroable::zeroed() }).ok()
        });
        let rates = |entry: sys::IntervalEntry| {
            let ends = if entry.kind == sys::DISCRETE { 1 } else { 2 };
            (0..ends)
                .map(move |end| f64::from(entry.fractions[2 * end + 1]) / f64::from(entry.fractions[2 * end].max(1)))
        };
        entries.flat_map(rates).collect()
    }

    /// Those of its modes that planeflow can read, in the driver's order.
    pub fn modes(&self) -> Vec<Mode> {
        let format = |index| {
            sys::LIST_FORMAT.on(&self.file, sys::FormatEntry { index, kind: self.kind, ..Zeroable::zeroed() }).ok()
        };
        let mut modes = Vec::new();
        for (code, encoding) in
            (0..1024).map_while(format).filter_map(|entry| Some((entry.code, Encoding::of_code(entry.code)?)))
        {
            for size in self.sizes(code) {
                modes.push(Mode { encoding, size: size.into(), rates: self.rates(code, size) });
            }
        }
        modes
    }

    /// Names the sizes of the encoding if it has that, and otherwise its encodings.
    fn refuse(&self, encoding: Option<Encoding>, size: Size) -> CameraError {
        let modes = self.modes();
        let sizes = modes.iter().filter(|mode| Some(mode.encoding) == encoding).map(|mode| mode.size.to_string());
        let mut offered: Vec<String> = sizes.collect();
        if offered.is_empty() {
            offered = modes.iter().map(|mode| mode.encoding.to_string()).collect();
            offered.dedup();
        }
        let asked = encoding.map_or("any format that planeflow reads".into(), |encoding| format!("{encoding} {size}"));
        CameraError::Unsupported { path: self.path.clone(), asked, offered: offered.join(", ") }
    }

    fn set_rate(&self, fps: Option<f64>) -> Result<Option<[u32; 2]>, CameraError> {
        let mut parameters = sys::Parameters { kind: self.kind, ..Zeroable::zeroed() };
        parameters.interval = [1000, fps.map_or(0, |fps| (fps * 1000.0).round() as u32)];
        // Many drivers have no such call.
        let answer =
            if fps.is_some() { sys::SET_PARAMETERS } else { sys::GET_PARAMETERS }.on(&self.file, parameters).ok();
        let rate = answer.map(|answer| [answer.interval[1], answer.interval[0]]).filter(|rate| !rate.contains(&0));
        let given = rate.map(|[frames, seconds]| f64::from(frames) / f64::from(seconds));
        match fps.filter(|fps| given.is_none_or(|given| (given / fps - 1.0).abs() > 0.01)) {
            Some(fps) => Err(CameraError::Unsupported {
                path: self.path.clone(),
                asked: format!("{fps} frames a second in that mode"),
                offered: given.map_or("its own rate, by leaving `fps` out".into(), |given| {
                    format!("{given} and the rates that `planeflow cameras` lists")
                }),
            }),
            None => Ok(rate),
        }
    }

    /// Sets exactly what is asked for. A driver would pick something near, which is refused here.
    pub fn negotiate(&self, request: &Request) -> Result<Agreed, CameraError> {
        let blank = sys::Format { kind: self.kind, ..Zeroable::zeroed() };
        let [width, height, current, ..] = sys::GET_FORMAT.on(&self.file, blank).map_err(self.failed("query"))?.words;
        let mut size = request.size.unwrap_or(Size::new(width, height));
        let modes = self.modes();
        let is_offered = |&encoding: &Encoding| modes.iter().any(|mode| mode.encoding == encoding);
        let asked = request.encoding.map(|asked| asked.with_stand_ins().find(is_offered).unwrap_or(asked));
        let encoding = asked.or(Encoding::of_code(current)).or_else(|| Some(modes.first()?.encoding));
        let (encoding, code) =
            encoding.zip(encoding.and_then(Encoding::code)).ok_or_else(|| self.refuse(encoding, size))?;
        if self.is_tegra() {
            size = self.choose_sensor_mode(code, request)?.unwrap_or(size);
            self.prepare_tegra(encoding, size)?;
        }
        let mut wanted = blank;
        wanted.words[..4].copy_from_slice(&[size.width, size.height, code, sys::PROGRESSIVE]);
        let words = sys::SET_FORMAT.on(&self.file, wanted).map_err(self.failed("set the format of"))?.words;
        let agreed_size = Size::new(words[0], words[1]);
        if words[2] != code || request.size.is_some_and(|size| size != agreed_size) {
            return Err(self.refuse(Some(encoding), size));
        }
        let (pitch, color) = match (self.kind, words[45].to_le_bytes()) {
            (sys::CAPTURE, _) => (words[4], color(words[6], words[9], words[10])),
            (_, [_, _, matrix, quantization]) => (words[6], color(words[4], matrix.into(), quantization.into())),
        };
        let layout = |(format, size)| {
            Layout::packed(format, size)
                .and_then(|packed| if pitch == 0 { Ok(packed) } else { packed.with_pitch(pitch as usize) })
        };
        let layout = encoding.rows(agreed_size).map(layout).transpose();
        let layout = layout.map_err(|error| self.failed("use the stride of")(io::Error::other(error)))?;
        let rate = match self.is_tegra() && self.control(tegra::FRAME_RATE).is_some() {
            true => self.set_sensor_rate(request.fps)?,
            false => self.set_rate(request.fps)?,
        };
        Ok(Agreed { encoding, size: agreed_size, layout, color, rate })
    }
}
