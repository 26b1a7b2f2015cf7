//! A surface's planes, apart from its memory.

use std::fmt;

use super::format::MAX_PLANES;
use super::plane::GOB_WIDTH;
use super::{Format, Plane, Tiling};
use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::{MAX_SIDE, Rect, Size, SizeError};

/// Four times the longest row, which keeps all address arithmetic far from overflow.
const MAX_PITCH: usize = 1 << 20;
const MAX_OFFSET: u64 = 1 << 32;

/// A layout that cannot exist.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LayoutError {
    Size(#[from] SizeError),
    PlaneCount(usize),
    PlaneSize { row_bytes: usize, rows: usize },
    ValueCount { given: usize, planes: usize },
    BlockHeight(u32),
    ShortPitch { plane: usize, pitch: usize, row_bytes: usize },
    LongPitch(usize),
    UnalignedPitch(usize),
    FarOffset(usize),
    Overlap { plane: usize, offset: usize, other: usize, end: usize },
    Outside { region: Rect, size: Size },
    SplitChroma { region: Rect, format: Format },
    SplitGroup { region: Rect, format: Format, group: u32 },
    NoPixels,
}

impl Explain for LayoutError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Size(error) => error.explain(),
            Self::PlaneCount(planes) => explanation!(Invalid, "a surface has 1 to {MAX_PLANES} planes, not {planes}"),
            Self::PlaneSize { row_bytes, rows } => explanation!(
                Limit,
                "a plane of {row_bytes} bytes by {rows} rows is outside the limits: 1 to {MAX_PITCH} by 1 to {MAX_SIDE}"
            ),
            Self::ValueCount { given, planes } => {
                explanation!(Invalid, "{given} values were given for {planes} planes", "give one for each plane")
            }
            Self::BlockHeight(gobs) => {
                explanation!(Invalid, "a block height of {gobs} GOBs does not exist", "use 1, 2, 4, 8, 16 or 32")
            }
            Self::ShortPitch { plane, pitch, row_bytes } => explanation!(
                Invalid,
                "a pitch of {pitch} is shorter than plane {plane}'s row of {row_bytes} bytes",
                "pitch counts bytes, not pixels"
            ),
            Self::LongPitch(pitch) => {
                explanation!(Limit, "a pitch of {pitch} is past the limit", "keep it at most {MAX_PITCH} bytes")
            }
            Self::UnalignedPitch(pitch) => explanation!(
                Invalid,
                "a block-linear plane cannot have a pitch of {pitch}",
                "use a multiple of {GOB_WIDTH}"
            ),
            Self::FarOffset(offset) => {
                explanation!(Limit, "an offset of {offset} is past the limit", "keep it at most {MAX_OFFSET} bytes")
            }
            Self::Overlap { plane, offset, other, end } => explanation!(
                Invalid,
                "plane {plane} starts at byte {offset}, inside plane {other}, which ends at {end}",
                "start it there or later"
            ),
            Self::Outside { region, size } => {
                explanation!(Invalid, "the region {region} is empty or not inside the picture of {size}")
            }
            Self::SplitChroma { region, format } => explanation!(
                Invalid,
                "the region {region} would split {format}'s shared chroma",
                "start it at even coordinates"
            ),
            Self::SplitGroup { region, format, group } => explanation!(
                Invalid,
                "the region {region} would split {format}'s shared bytes",
                "start it at a column that {group} divides, or use a `crop` stage"
            ),
            Self::NoPixels => {
                explanation!(Invalid, "planes of plain bytes have no pixels to view", "allocate by format instead")
            }
        }
    }
}

display_explanation!(LayoutError);

/// A format, a size, and where each plane lies. Every layout is valid by construction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    format: Format,
    size: Size,
    planes: heapless::Vec<Plane, MAX_PLANES>,
}

/// The row length and row count of each plane.
fn plane_sizes(format: Format, size: Size) -> heapless::Vec<[usize; 2], MAX_PLANES> {
    let plane_size = |plane| {
        let sizes = format.components().filter(|component| component.plane == plane).map(|component| {
            let samples = component.size(size);
            [format.cell(component.lanes).row_bytes(samples.width), samples.height as usize]
        });
        sizes.max()
    };
    (0..MAX_PLANES).map_while(plane_size).collect()
}

impl Layout {
    /// Rows and planes back to back, with no padding.
    pub fn packed(format: Format, size: Size) -> Result<Self, LayoutError> {
        Self::new(format, size, Tiling::PitchLinear)
    }

    /// Planes back to back, with the least padding that `tiling` needs.
    pub fn new(format: Format, size: Size, tiling: Tiling) -> Result<Self, LayoutError> {
        Self::build(format, size.checked()?, &plane_sizes(format, size), tiling)
    }

    /// Planes of plain bytes, each given as `[bytes in a row, rows]`.
    pub fn of_planes(sizes: &[[usize; 2]], tiling: Tiling) -> Result<Self, LayoutError> {
        let [width, height] = sizes.first().copied().unwrap_or_default();
        Self::build(Format::Bytes, Size::new(width as u32, height as u32), sizes, tiling)
    }

    fn build(format: Format, size: Size, sizes: &[[usize; 2]], tiling: Tiling) -> Result<Self, LayoutError> {
        if !(1..=MAX_PLANES).contains(&sizes.len()) {
            return Err(LayoutError::PlaneCount(sizes.len()));
        }
        let unit = match tiling.blocks() {
            None => 1,
            Some((1 | 2 | 4 | 8 | 16 | 32, _)) => GOB_WIDTH,
            Some((gobs, _)) => return Err(LayoutError::BlockHeight(gobs)),
        };
        let plane = |&[row_bytes, rows]: &[usize; 2]| {
            if !(1..=MAX_PITCH).contains(&row_bytes) || !(1..=MAX_SIDE as usize).contains(&rows) {
                return Err(LayoutError::PlaneSize { row_bytes, rows });
            }
            let pitch = row_bytes.next_multiple_of(unit);
            Ok(Plane { pitch, tiling, ..Plane::packed_bytes(row_bytes, rows) })
        };
        Ok(Self { format, size, planes: sizes.iter().map(plane).collect::<Result<_, _>>()? }.back_to_back())
    }

    fn back_to_back(mut self) -> Self {
        let mut end = 0;
        for plane in &mut self.planes {
            (plane.offset, plane.origin, plane.is_cropped) = (end, [0, 0], false);
            end += plane.padded_bytes();
        }
        self
    }

    /// Gives every plane this pitch, in bytes, except that I420's chroma planes get half, as in V4L2.
    pub fn with_pitch(self, pitch: usize) -> Result<Self, LayoutError> {
        let mut pitches = [pitch; MAX_PLANES];
        if self.format == Format::I420 {
            let unit = if self.planes[0].is_tiled() { GOB_WIDTH } else { 1 };
            pitches[1..].fill(pitch.div_ceil(2).next_multiple_of(unit));
        }
        let planes = self.planes.len();
        self.with_pitches(&pitches[..planes])
    }

    /// Gives each plane its own pitch, in bytes, and lays the planes back to back.
    pub fn with_pitches(mut self, pitches: &[usize]) -> Result<Self, LayoutError> {
        self.expect_one_per_plane(pitches)?;
        for (index, (plane, &pitch)) in self.planes.iter_mut().zip(pitches).enumerate() {
            if pitch < plane.row_bytes {
                return Err(LayoutError::ShortPitch { plane: index, pitch, row_bytes: plane.row_bytes });
            } else if pitch > MAX_PITCH {
                return Err(LayoutError::LongPitch(pitch));
            } else if plane.is_tiled() && pitch % GOB_WIDTH != 0 {
                return Err(LayoutError::UnalignedPitch(pitch));
            }
            plane.pitch = pitch;
        }
        Ok(self.back_to_back())
    }

    /// Starts each plane at its own byte, in any order. Set the pitches first.
    pub fn with_offsets(mut self, offsets: &[usize]) -> Result<Self, LayoutError> {
        self.expect_one_per_plane(offsets)?;
        for (plane, &offset) in self.planes.iter_mut().zip(offsets) {
            if offset as u64 > MAX_OFFSET {
                return Err(LayoutError::FarOffset(offset));
            }
            plane.offset = offset;
        }
        for (plane, &offset) in offsets.iter().enumerate() {
            let mut spans = self.planes.iter().map(Plane::span).enumerate();
            if let Some((other, span)) = spans.find(|(other, span)| *other != plane && span.contains(&offset)) {
                return Err(LayoutError::Overlap { plane, offset, other, end: span.end });
            }
        }
        Ok(self)
    }

    fn expect_one_per_plane(&self, values: &[usize]) -> Result<(), LayoutError> {
        let (given, planes) = (values.len(), self.planes.len());
        if given == planes { Ok(()) } else { Err(LayoutError::ValueCount { given, planes }) }
    }

    /// The same picture and tiling, with every row starting at a multiple of `alignment`.
    pub(crate) fn aligned(&self, alignment: usize) -> Self {
        let mut layout = self.clone();
        for plane in &mut layout.planes {
            plane.pitch = plane.pitch.next_multiple_of(alignment);
        }
        layout.back_to_back()
    }

    /// A packed picture of this format and of `size`.
    pub(crate) fn resized(&self, size: Size) -> Self {
        let planes =
            plane_sizes(self.format, size).into_iter().map(|[row_bytes, rows]| Plane::packed_bytes(row_bytes, rows));
        Self { format: self.format, size, planes: planes.collect() }.back_to_back()
    }

    /// The layout of `region`, in the same memory. A mosaic's order follows the new corner.
    pub fn view(&self, region: Rect) -> Result<Self, LayoutError> {
        if self.format == Format::Bytes {
            return Err(LayoutError::NoPixels);
        } else if !region.fits(self.size) {
            return Err(LayoutError::Outside { region, size: self.size });
        }
        let splits = |[across, down]: [u32; 2]| !region.x.is_multiple_of(across) || !region.y.is_multiple_of(down);
        if self.format.components().any(|component| splits(component.shared_by)) {
            return Err(LayoutError::SplitChroma { region, format: self.format });
        }
        let group = self.format.cell(1).samples;
        if !region.x.is_multiple_of(group) {
            return Err(LayoutError::SplitGroup { region, format: self.format, group });
        }
        let corners = plane_sizes(self.format, Size::new(region.x, region.y));
        let sizes = plane_sizes(self.format, region.size);
        let planes = self.planes.iter().zip(corners).zip(sizes);
        let planes = planes.map(|((plane, corner), [row_bytes, rows])| plane.view(corner, row_bytes, rows)).collect();
        let format = match self.format {
            Format::Bayer(bayer) => Format::Bayer(bayer.seen_from(region.x, region.y)),
            other => other,
        };
        Ok(Self { format, size: region.size, planes })
    }

    /// The same picture with nothing between its rows.
    pub(crate) fn packed_alike(&self) -> Self {
        Self::packed(self.format, self.size).unwrap_or_else(|_| self.clone())
    }

    /// What the bytes mean.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The picture's size; for plain bytes, the first plane's.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The planes, in the format's order.
    pub fn planes(&self) -> &[Plane] {
        &self.planes
    }

    /// The bytes from the start of the memory to the end of the last plane's padding: one frame of a raw file.
    pub fn bytes(&self) -> usize {
        self.planes.iter().map(|plane| plane.offset + plane.padded_bytes()).max().unwrap_or(0)
    }

    /// The bytes that hold samples.
    #[doc(hidden)]
    pub fn sample_bytes(&self) -> usize {
        self.planes.iter().map(|plane| plane.row_bytes * plane.rows).sum()
    }

    /// The least memory that holds every sample.
    pub fn extent(&self) -> usize {
        self.planes.iter().map(|plane| plane.span().end).max().unwrap_or(0)
    }

    /// Whether both have one format and size, however they lie in memory.
    #[doc(hidden)]
    pub fn same_picture(&self, other: &Self) -> bool {
        (self.format, self.size) == (other.format, other.size)
    }

    /// Whether a copy between the two is possible, which needs only planes of equal sizes.
    pub(crate) fn same_plane_sizes(&self, other: &Self) -> bool {
        self.planes.iter().map(Plane::packed).eq(other.planes.iter().map(Plane::packed))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.format, self.size)?;
        match self.planes[0] {
            plane if plane.is_tiled() => write!(f, " {}", plane.tiling),
            plane if plane.pitch != plane.row_bytes => write!(f, " pitch {}", plane.pitch),
            _ => Ok(()),
        }
    }
}
