//! A surface, and what is known about the picture in it.

mod camera;
mod content;
mod distortion;
mod geometry;
mod stamp;
mod tags;

use std::fmt;
use std::sync::Arc;

pub use camera::{Camera, CameraError, Intrinsics, Parallax};
pub use content::Content;
pub use distortion::Distortion;
pub use geometry::Geometry;
pub(crate) use geometry::PointMap;
use geometry::{Back, Mapping};
pub use stamp::{Occasion, SensorSettings, Stamp};
pub use tags::{Meaning, RawColors, Scan, Tags};

use crate::Size;
use crate::surface::Format;

/// The weights that relate Y, U and V to R, G and B.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[non_exhaustive]
pub enum ColorMatrix {
    /// Standard definition, JPEG and most USB cameras.
    #[default]
    Bt601,
    /// High definition.
    Bt709,
    /// Ultra-high definition, with non-constant luminance.
    Bt2020,
}

impl ColorMatrix {
    /// What players take YUV of `size` to be, when nothing says: BT.709 from 1280 columns or 577 rows, and else BT.601.
    #[doc(hidden)]
    pub fn usual_for(size: Size) -> Self {
        if size.width >= 1280 || size.height > 576 { Self::Bt709 } else { Self::Bt601 }
    }

    /// The shares of red, green and blue in luma.
    pub fn luma_weights(self) -> [f64; 3] {
        let (red, blue) = match self {
            Self::Bt601 => (0.299, 0.114),
            Self::Bt709 => (0.2126, 0.0722),
            Self::Bt2020 => (0.2627, 0.0593),
        };
        [red, 1.0 - red - blue, blue]
    }
}

/// Which codes Y, U and V use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub enum ColorRange {
    /// Y from 16 to 235, chroma from 16 to 240.
    #[default]
    Limited,
    /// All codes.
    Full,
}

/// What holds for every frame at one place in a graph.
#[derive(Clone)]
#[non_exhaustive]
pub struct FrameSpec {
    /// What the bytes mean.
    pub format: Format,
    /// The picture's size.
    pub size: Size,
    /// The matrix of a YUV picture, or of the YUV that the picture came from.
    pub color: ColorMatrix,
    /// The range that goes with `color`.
    pub range: ColorRange,
    /// Whether nothing has stated `color`, so that a conversion to YUV takes the [usual](ColorMatrix::usual_for) one.
    #[doc(hidden)]
    pub is_color_open: bool,
    /// The shape of its pixels, its interlacing and the like.
    pub tags: Tags,
    /// The camera that would take this picture, if known. It follows resizes, crops, pads, flips, quarter turns and
    /// undistortion.
    pub camera: Option<Camera>,
    has_lost_camera: bool,
    /// From the source onwards.
    steps_back: Vec<Back>,
    /// `None` until there is a step.
    source_size: Option<Size>,
    content: Option<Arc<dyn Content>>,
}

impl FrameSpec {
    /// A source's picture, in limited-range BT.601 if it is YUV.
    pub fn new(format: Format, size: Size) -> Self {
        Self {
            format,
            size,
            color: ColorMatrix::default(),
            range: ColorRange::default(),
            is_color_open: false,
            tags: Tags::default(),
            camera: None,
            has_lost_camera: false,
            steps_back: Vec::new(),
            source_size: None,
            content: None,
        }
    }

    /// Where a point of this picture lies in the source's. (0, 0) is the top-left corner of the top-left pixel.
    pub fn to_source(&self, point: [f64; 2]) -> [f64; 2] {
        self.steps_back.iter().rev().fold(point, |point, step| step.of(point))
    }

    /// The size of the picture that [`to_source`](Self::to_source) leads to.
    pub fn source_size(&self) -> Size {
        self.source_size.unwrap_or(self.size)
    }

    /// The picture after it is scaled by `scale` about its corner, moved by `shift`, and cut or padded to `size`.
    /// A negative scale mirrors it.
    pub fn moved(&self, size: Size, scale: [f64; 2], shift: [f64; 2]) -> Self {
        let camera = self.camera.as_ref().map(|camera| camera.moved(size, scale, shift));
        let back = Back::Plain(Mapping::Moved { scale, shift });
        Self { tags: self.tags.moved(scale, shift[1]), ..self.stepped(size, camera, back) }
    }

    /// The picture with its rows as columns.
    pub fn transposed(&self) -> Self {
        let size = Size::new(self.size.height, self.size.width);
        let mut spec =
            self.stepped(size, self.camera.as_ref().map(Camera::transposed), Back::Plain(Mapping::Transposed));
        spec.tags.pixel_aspect = self.tags.pixel_aspect.map(f64::recip);
        spec
    }

    /// Whether there was a camera, until a warp that no camera model can describe.
    #[doc(hidden)]
    pub fn has_lost_camera(&self) -> bool {
        self.has_lost_camera
    }

    /// The picture after any warp. `back` takes a new point to the old one, in the coordinates of `to_source`.
    pub fn warped(
        &self,
        size: Size,
        camera: Option<Camera>,
        back: impl Fn([f64; 2]) -> [f64; 2] + Send + Sync + 'static,
    ) -> Self {
        self.stepped(size, camera, Back::Function(Arc::new(back), size))
    }

    fn stepped(&self, size: Size, camera: Option<Camera>, back: Back) -> Self {
        let has_lost_camera = camera.is_none() && (self.camera.is_some() || self.has_lost_camera);
        let mut spec = Self { size, camera, has_lost_camera, source_size: Some(self.source_size()), ..self.clone() };
        spec.steps_back.push(back);
        spec.tags.scan = Scan::Progressive;
        spec
    }

    /// The same picture in another format.
    pub fn with_format(&self, format: Format) -> Self {
        if format == self.format { self.clone() } else { self.spanning(format) }
    }

    /// The same picture in `format`, with black and white at the ends of its range.
    #[doc(hidden)]
    pub fn spanning(&self, format: Format) -> Self {
        Self { format, tags: Tags { levels: None, meaning: None, ..self.tags }, ..self.clone() }
    }
}

impl fmt::Debug for FrameSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { format, size, color, range, camera, .. } = self;
        write!(f, "FrameSpec({format} {size}, {color:?} {range:?}, camera: {camera:?})")
    }
}
