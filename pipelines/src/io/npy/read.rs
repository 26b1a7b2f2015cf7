use std::io::Read;

use planeflow::FrameSpec;
use planeflow::surface::{Format, Layout, Surface};

use super::{frame_shape, is_row_of_bytes, type_code};
use crate::Error;
use crate::io::{Declared, Description, Input, Reader, planar, samples};
use crate::npy::{Header, Kind, MAGIC};

/// In Fortran order each frame lies all over the file, which is then held whole.
const MOST_FORTRAN_BYTES: u64 = 1 << 30;

struct NpyReader {
    input: Input,
    header: Header,
    picture: Description,
    frames: u64,
    done: u64,
    /// A frame as it is stored, or in Fortran order all of them.
    stored: Vec<u8>,
    converted: Vec<u8>,
}

/// The layout and the number of frames, if the array holds one frame or several of `format`.
fn as_frames(shape: &[u64], format: Format, declared: &Declared) -> Option<(Layout, u64)> {
    let sides = shape.get(..shape.len().checked_sub(usize::from(format.is_rgb()))?)?.last_chunk();
    let size = sides.map(|&[height, width]| [width, height].map(|side| side.min(u32::MAX.into()) as u32).into());
    let layout = Layout::packed(format, if is_row_of_bytes(format) { declared.size } else { size }?).ok()?;
    match shape.strip_suffix(&frame_shape(&layout)[..])? {
        [] => Some((layout, 1)),
        &[frames] => Some((layout, frames)),
        _ => None,
    }
}

/// The shape without an axis of one channel, as in `[h, w, 1]` and `[n, 1, h, w]`.
fn squeezed(shape: &[u64], declared: &Declared) -> Vec<u64> {
    let is_narrow = declared.size.is_some_and(|size| size.width == 1);
    match *shape {
        [frames, 1, height, width] if width > 4 => vec![frames, height, width],
        [_, _, 1] if is_narrow => shape.into(),
        [ref rest @ .., 1] if rest.len() >= 2 => rest.into(),
        _ => shape.into(),
    }
}

/// The format that keeps the array's values. `None` if its last axis looks like channels, and no format has those.
fn own_format(header: &Header, shape: &[u64], declared: &Declared) -> Option<Format> {
    let is_width = |last: u64| {
        declared
            .size
            .is_some_and(|size| u64::from(size.width) == last && shape[shape.len() - 2] == u64::from(size.height))
    };
    let channels = match *shape {
        [_, _, last] if is_width(last) => 1,
        [.., _, _, last @ (3 | 4)] => last,
        [.., height, width, 2] if height > 4 && width > 4 => 2,
        _ => 1,
    };
    Some(match (header.kind?, header.item_bytes, channels) {
        (kind, bytes, 1) => samples::gray_format(kind, bytes),
        (Kind::Float, ..) | (_, _, 2) => return None,
        (Kind::Unsigned, 2, 3) => Format::Rgb16,
        (Kind::Unsigned, 2, _) => Format::Rgba16,
        (_, _, 3) => Format::Rgb8,
        _ => Format::Rgba8,
    })
}

pub(in crate::io) fn open(mut input: Input, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let place = input.place.clone();
    let header = Header::read(&mut input.bytes).ok_or_else(|| {
        let help = "write it with `numpy.save`, from an array of plain numbers";
        Error::new(format!("{place} has no .npy header that can be read"), help)
    })?;
    let holds = format!("{place} holds {:?} of {:?}", header.shape, header.type_code);
    let shape = squeezed(&header.shape, declared);
    if header.kind.is_none() {
        return Err(Error::new(format!("{holds}, which are not real numbers"), "save integers or floats"));
    }
    let format = declared.format.or_else(|| own_format(&header, &shape, declared)).ok_or_else(|| {
        let help =
            "save colour as uint8 or uint16, or each channel apart; for narrow grey frames, set `format = \"f32\"`";
        Error::new(format!("{holds}, and no format has such channels"), help)
    })?;
    let (layout, frames) = as_frames(&shape, format, declared).ok_or_else(|| {
        let help = "save [n, h, w], [n, h, w, 3] or [n, h, w, 4], with or without n, and at most 16384 a side";
        Error::new(format!("{holds}, which is not frames of {format}"), help)
    })?;
    declared.check_size(layout.size(), place.path())?;
    if header.is_fortran && header.data_bytes() > MOST_FORTRAN_BYTES {
        let message = format!("{place} is in Fortran order, and past the limit of 1 GiB for that");
        return Err(Error::new(message, "save `numpy.ascontiguousarray` of the array"));
    }
    let length = input.length.map(|length| length.saturating_sub(header.bytes));
    let picture = Description::new(layout);
    let reader = NpyReader { input, header, picture, frames, done: 0, stored: Vec::new(), converted: Vec::new() };
    // Before the pools are allocated, which a wrong header could make huge.
    match length {
        Some(length) if length < reader.frame_bytes() as u64 && frames > 0 => Err(reader.cut_short(length)),
        _ => Ok(Box::new(reader)),
    }
}

impl NpyReader {
    fn frame_items(&self) -> usize {
        frame_shape(&self.picture.layout).iter().product::<u64>() as usize
    }

    fn frame_bytes(&self) -> usize {
        self.frame_items() * self.header.item_bytes
    }

    fn cut_short(&self, left_over: u64) -> Error {
        let help = format!("its header promises {} frame(s), so it was cut short; copy or write it again", self.frames);
        Error::truncation(self.input.place.path(), self.done, left_over, self.frame_bytes(), &help)
    }

    /// Returns the place of the next frame's first number, in C order among those that are held.
    fn load(&mut self) -> Result<usize, Error> {
        let held = if self.header.is_fortran { self.done as usize } else { 0 };
        if held == 0 {
            let bytes = if self.header.is_fortran { self.header.data_bytes() as usize } else { self.frame_bytes() };
            self.stored.resize(bytes, 0);
            let filled = self.input.fill(&mut self.stored)?;
            if filled < bytes {
                return Err(self.cut_short(filled as u64));
            }
        }
        Ok(held * self.frame_items())
    }
}

impl Reader for NpyReader {
    fn picture(&self) -> &Description {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        Some(self.frames)
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        if self.done < self.frames {
            return Ok(true);
        }
        let mut rest = Vec::new();
        // A pipe's writer may keep it open.
        let bytes = if self.input.length.is_some() { MAGIC.len() as u64 } else { 0 };
        self.input.bytes.by_ref().take(bytes).read_to_end(&mut rest).map_err(|error| self.input.failed(error))?;
        if rest == MAGIC {
            let message = format!("{} holds more arrays after its first", self.input.place);
            return Err(Error::new(message, "save one array of all the frames, as `numpy.stack` makes it"));
        }
        Ok(false)
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        let first = self.load()?;
        let format = self.picture.layout.format();
        self.done += 1;
        if self.header.type_code == type_code(format) && !self.header.is_fortran {
            return planar::unpack(&self.stored, surface);
        }
        let places = (first..first + self.frame_items()).map(|index| self.header.place(index));
        let numbers = places.map(|place| self.header.number(&self.stored, place));
        samples::store(numbers, self.header.kind == Some(Kind::Float), format, &mut self.converted)
            .map_err(|error| error.about(&self.input.place))?;
        planar::unpack(&self.converted, surface)
    }
}
