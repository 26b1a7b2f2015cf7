//! What a source says of its frames before it gives any.

use std::path::PathBuf;
use std::sync::Arc;

use planeflow::payload::List;
use planeflow::surface::{Format, Layout};
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Route, Size, Tags};
use serde::{Deserialize, Serialize};

use crate::calibration::Calibrated;

/// What a source's own timestamps count from. Only those of one kind can be compared.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Clock {
    /// This host's, as a camera has it.
    Monotonic,
    /// Another's, or one of another day, as a bag or a file's name has it.
    Recorded,
    /// The start of a video.
    Video,
    /// That of the source that it was made from, as a file of lists has it.
    Borrowed,
}

/// The list that each frame of a source holds, and the size of the pictures that it is about.
#[derive(Clone, PartialEq)]
pub(crate) struct Listed {
    pub(crate) list: List,
    pub(crate) size: Size,
}

impl Listed {
    pub(crate) fn spec(&self) -> FrameSpec {
        self.list.spec(&FrameSpec::new(Format::Gray8, self.size))
    }
}

/// What another process has announced of the frames that it sends.
pub(crate) struct Remote {
    pub(crate) spec: FrameSpec,
    /// Whether it waits for its receivers.
    pub(crate) is_lossless: bool,
    /// Whether its stage runs on only some frames.
    pub(crate) skips: bool,
    /// The machine whose monotonic clock its stamps are on, if they are on one.
    pub(crate) machine: Option<String>,
    /// The file of each sequence number, for a source of pictures.
    pub(crate) files: Arc<[PathBuf]>,
    /// All of it, as it came.
    pub(crate) text: Vec<u8>,
}

impl PartialEq for Remote {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// The memory that a source's frames come in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holding {
    /// Any of the host's.
    Own,
    /// The kind that the plan takes fastest.
    Asked,
    /// The GPU's.
    Device,
}

/// What a source gives.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Description {
    /// How its frames usually lie. Each must have that format and size.
    pub layout: Layout,
    /// The YUV matrix, if it knows.
    pub color: Option<ColorMatrix>,
    /// Likewise, the range.
    pub range: Option<ColorRange>,
    /// The shape of its pixels, its interlacing and the like.
    pub tags: Tags,
    /// `None` if its frames have no times of their own.
    pub(crate) clock: Option<Clock>,
    /// Whether it is a camera, and not a recording.
    pub(crate) is_live: bool,
    /// Frames in so many seconds.
    pub rate: [u32; 2],
    pub(crate) camera: Option<Calibrated>,
    pub(crate) list: Option<Listed>,
    /// If a run recorded it, a number that it shares with the sources that it was paired with.
    pub(crate) recorded_flow: Option<usize>,
    pub(crate) holding: Holding,
    pub(crate) route: Option<Route>,
    pub(crate) remote: Option<Arc<Remote>>,
}

impl Description {
    /// Of a source that can wait, as a file can, and so loses no frames.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            color: None,
            range: None,
            tags: Tags::default(),
            clock: None,
            is_live: false,
            rate: [30, 1],
            camera: None,
            list: None,
            recorded_flow: None,
            holding: Holding::Own,
            route: None,
            remote: None,
        }
    }

    /// The same, of a camera: it cannot wait, and stamps its frames by [`Stamp::monotonic_now`](planeflow::Stamp).
    pub fn live(self) -> Self {
        Self { is_live: true, clock: Some(Clock::Monotonic), ..self }
    }

    /// Whether a run recorded it, so that the stages must take every frame again.
    pub(crate) fn is_replay(&self) -> bool {
        self.recorded_flow.is_some()
    }

    /// Its rate, unless it is given out at `pace` frames a second.
    pub(crate) fn rate_at(&self, pace: Option<f64>) -> [u32; 2] {
        pace.map_or(self.rate, |fps| [(fps * 1000.0).round() as u32, 1000])
    }
}
