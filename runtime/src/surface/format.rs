//! Pixel formats: which samples a picture has, and where each lies in its plane.

use std::fmt;
use std::str::FromStr;

use super::Packing;
use super::bayer::{Bayer, BayerOrder};
use crate::Size;
use crate::error::{Explain, Explanation, display_explanation, explanation};

/// The most planes in a surface, and the most components in a format.
pub(crate) const MAX_PLANES: usize = 4;

/// The type of one sample. Wider ones are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Element {
    U8,
    U16,
    I16,
    F16,
    F32,
}

impl Element {
    /// The size of a sample.
    pub const fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::F32 => 4,
        }
    }

    /// The least and greatest value, or `None` for floats.
    pub const fn range(self) -> Option<(i32, i32)> {
        match self {
            Self::U8 => Some((0, 255)),
            Self::U16 => Some((0, 65535)),
            Self::I16 => Some((-32768, 32767)),
            Self::F16 | Self::F32 => None,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A network's input: 1 to 4 channels of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    element: Element,
    channels: u8,
    planar: bool,
}

impl Tensor {
    /// A tensor with a plane per channel (CHW) if `planar`, else interleaved (HWC).
    ///
    /// `None` unless `element` is a float and there are 1 to 4 channels.
    pub fn new(element: Element, channels: usize, planar: bool) -> Option<Self> {
        let valid = element.range().is_none() && (1..=MAX_PLANES).contains(&channels);
        valid.then_some(Self { element, channels: channels as u8, planar })
    }

    /// Whether each channel is a plane of its own.
    pub fn is_planar(self) -> bool {
        self.planar
    }
}

/// What a surface's bytes mean. Names, as in pipeline files, come from `Display` and `FromStr`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// One unsigned 8-bit sample.
    Gray8,
    /// One unsigned 16-bit sample.
    Gray16,
    /// One signed 16-bit sample.
    S16,
    /// One half-precision float.
    F16,
    /// One single-precision float.
    F32,
    /// Bytes R, G, B.
    Rgb8,
    /// Bytes B, G, R.
    Bgr8,
    /// Bytes R, G, B, A.
    Rgba8,
    /// Bytes B, G, R, A.
    Bgra8,
    /// 16-bit words R, G, B.
    Rgb16,
    /// 16-bit words R, G, B, A.
    Rgba16,
    /// 4:2:0: a Y plane, then a plane of U, V pairs.
    Nv12,
    /// 4:2:0: a Y plane, then a plane of V, U pairs.
    Nv21,
    /// 4:2:0: Y, U and V planes.
    I420,
    /// 4:2:2: bytes Y, U, Y, V.
    Yuyv,
    /// 4:2:2: bytes U, Y, V, Y.
    Uyvy,
    /// A sensor's colour mosaic.
    Bayer(Bayer),
    /// A network's input.
    Tensor(Tensor),
    /// Planes of bytes with no meaning as pixels, from [`Layout::of_planes`](super::Layout::of_planes).
    Bytes,
}

/// Where the samples of one component lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Component {
    /// The plane that holds it.
    pub plane: usize,
    /// Its place among the `lanes`.
    pub lane: usize,
    /// Samples from one of its samples to the next in a row.
    pub lanes: usize,
    /// Pixels that share one sample, across and down.
    pub shared_by: [u32; 2],
}

impl Component {
    /// Its samples across and down in a picture of `size`. Odd sizes round up.
    pub fn size(self, size: Size) -> Size {
        Size::new(size.width.div_ceil(self.shared_by[0]), size.height.div_ceil(self.shared_by[1]))
    }
}

/// The least part of a row that has bytes of its own.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    /// The samples of each lane in it.
    pub(crate) samples: u32,
    pub(crate) bytes: usize,
}

impl Cell {
    /// The bytes that hold `width` samples of each lane.
    pub(crate) fn row_bytes(self, width: u32) -> usize {
        width.div_ceil(self.samples) as usize * self.bytes
    }
}

const NAMED: [(&str, Format); 16] = [
    ("gray8", Format::Gray8),
    ("gray16", Format::Gray16),
    ("s16", Format::S16),
    ("f16", Format::F16),
    ("f32", Format::F32),
    ("rgb8", Format::Rgb8),
    ("bgr8", Format::Bgr8),
    ("rgba8", Format::Rgba8),
    ("bgra8", Format::Bgra8),
    ("rgb16", Format::Rgb16),
    ("rgba16", Format::Rgba16),
    ("nv12", Format::Nv12),
    ("nv21", Format::Nv21),
    ("i420", Format::I420),
    ("yuyv", Format::Yuyv),
    ("uyvy", Format::Uyvy),
];

impl Format {
    /// Every format that a camera or a file can give, with Bayer samples unshifted.
    pub fn all() -> impl Iterator<Item = Self> {
        let mosaics =
            |order| (8..=16).flat_map(move |bits| [Bayer::new(order, bits, 0), Bayer::packed(order, bits)]).flatten();
        NAMED.iter().map(|&(_, format)| format).chain(BayerOrder::ALL.into_iter().flat_map(mosaics).map(Self::Bayer))
    }

    /// The type of every sample, once it is unpacked.
    pub fn element(self) -> Element {
        match self {
            Self::Gray16 | Self::Rgb16 | Self::Rgba16 => Element::U16,
            Self::Bayer(bayer) if bayer.bits() > 8 => Element::U16,
            Self::S16 => Element::I16,
            Self::F16 => Element::F16,
            Self::F32 => Element::F32,
            Self::Tensor(tensor) => tensor.element,
            _ => Element::U8,
        }
    }

    /// Whether the components are Y, U and V.
    pub fn is_yuv(self) -> bool {
        matches!(self, Self::Nv12 | Self::Nv21 | Self::I420 | Self::Yuyv | Self::Uyvy)
    }

    /// Whether the components are R, G, B and perhaps A.
    pub fn is_rgb(self) -> bool {
        matches!(self, Self::Rgb8 | Self::Bgr8 | Self::Rgba8 | Self::Bgra8 | Self::Rgb16 | Self::Rgba16)
    }

    /// Whether there is one component that is not a mosaic.
    pub fn is_gray(self) -> bool {
        matches!(self, Self::Gray8 | Self::Gray16 | Self::S16 | Self::F16 | Self::F32)
    }

    /// The components by meaning (R, G, B, A or Y, U, V), whatever their order in memory.
    pub fn components(self) -> impl Iterator<Item = Component> {
        let at = |plane, lane, lanes, shared_by| Component { plane, lane, lanes, shared_by };
        let full = |plane, lane, lanes| at(plane, lane, lanes, [1, 1]);
        let interleaved = |order: &[usize]| order.iter().map(|&lane| full(0, lane, order.len())).collect();
        let yuv = |components: [Component; 3]| components.into_iter().collect();
        let components: heapless::Vec<Component, MAX_PLANES> = match self {
            Self::Gray8 | Self::Gray16 | Self::S16 | Self::F16 | Self::F32 | Self::Bayer(_) => interleaved(&[0]),
            Self::Rgb8 | Self::Rgb16 => interleaved(&[0, 1, 2]),
            Self::Bgr8 => interleaved(&[2, 1, 0]),
            Self::Rgba8 | Self::Rgba16 => interleaved(&[0, 1, 2, 3]),
            Self::Bgra8 => interleaved(&[2, 1, 0, 3]),
            Self::Nv12 => yuv([full(0, 0, 1), at(1, 0, 2, [2, 2]), at(1, 1, 2, [2, 2])]),
            Self::Nv21 => yuv([full(0, 0, 1), at(1, 1, 2, [2, 2]), at(1, 0, 2, [2, 2])]),
            Self::I420 => yuv([full(0, 0, 1), at(1, 0, 1, [2, 2]), at(2, 0, 1, [2, 2])]),
            Self::Yuyv => yuv([full(0, 0, 2), at(0, 1, 4, [2, 1]), at(0, 3, 4, [2, 1])]),
            Self::Uyvy => yuv([full(0, 1, 2), at(0, 0, 4, [2, 1]), at(0, 2, 4, [2, 1])]),
            Self::Tensor(tensor) if tensor.planar => {
                (0..tensor.channels.into()).map(|plane| full(plane, 0, 1)).collect()
            }
            Self::Tensor(tensor) => interleaved(&[0, 1, 2, 3][..tensor.channels.into()]),
            Self::Bytes => heapless::Vec::new(),
        };
        components.into_iter()
    }

    /// How its samples share bytes, if they do.
    #[doc(hidden)]
    pub fn packing(self) -> Option<Packing> {
        if let Self::Bayer(bayer) = self { bayer.packing() } else { None }
    }

    /// The format of the same samples with a word for each.
    pub(crate) fn unpacked(self) -> Self {
        if let Self::Bayer(bayer) = self { Self::Bayer(bayer.unpacked()) } else { self }
    }

    /// The cell of a plane with so many lanes.
    pub(crate) fn cell(self, lanes: usize) -> Cell {
        let group = |packing: Packing| Cell { samples: packing.samples() as u32, bytes: packing.bytes() };
        self.packing().map_or(Cell { samples: 1, bytes: lanes * self.element().bytes() }, group)
    }

    /// The mosaic, if a load must shift its words and limit them to its depth.
    pub(crate) fn padded_mosaic(self) -> Option<Bayer> {
        match self {
            Self::Bayer(bayer) if !bayer.bits().is_multiple_of(8) && bayer.packing().is_none() => Some(bayer),
            _ => None,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bayer(bayer) => {
                let packed = bayer.packing().map_or("", |_| "p");
                f.pad(&format!("bayer-{}{}{packed}", bayer.order().name(), bayer.bits()))
            }
            Self::Tensor(Tensor { element, channels, planar: true }) => {
                f.pad(&format!("tensor-{channels}hw-{element}"))
            }
            Self::Tensor(Tensor { element, channels, .. }) => f.pad(&format!("tensor-hw{channels}-{element}")),
            _ => f.pad(NAMED.iter().find(|(_, format)| format == self).map_or("bytes", |(name, _)| name)),
        }
    }
}

/// A name that is no format's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct UnknownFormat(String);

impl Explain for UnknownFormat {
    fn explain(&self) -> Explanation {
        let names = NAMED.map(|(name, _)| name).join(", ");
        let Self(name) = self;
        explanation!(
            Invalid,
            "unknown format {name:?}",
            "use one of {names}, or bayer-rggb10 and the like (rggb, grbg, gbrg or bggr; 8 to 16 bits, or packed 10p or 12p)"
        )
    }
}

display_explanation!(UnknownFormat);

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(name: &str) -> Result<Self, UnknownFormat> {
        Self::all()
            .find(|format| format.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| UnknownFormat(name.into()))
    }
}
