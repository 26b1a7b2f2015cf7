//! YUV4MPEG2 (Y4M), which FFmpeg reads and writes on a pipe.

use std::io::{self, BufRead, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use planeflow::surface::{Format, Surface};
use planeflow::{ColorRange, FrameSpec, Size};
use y4m::Colorspace;

use super::output::Output;
use super::raw::Input;
use super::{Declared, Described, Expected, Outgoing, Place, Protected, Reader, Writer, planar, same_picture};
use crate::Error;

pub(super) const MAGIC: &[u8] = b"YUV4MPEG2 ";
const FRAME_HEADER: &[u8] = b"FRAME\n";
const LONGEST_HEADER: u64 = 1024;

/// The formats that hold a colour space's samples, the usual one first.
fn formats(colorspace: Colorspace) -> &'static [Format] {
    match colorspace {
        Colorspace::Cmono => &[Format::Gray8],
        Colorspace::C420 | Colorspace::C420jpeg | Colorspace::C420mpeg2 | Colorspace::C420paldv => {
            &[Format::I420, Format::Nv12, Format::Nv21]
        }
        Colorspace::C422 => &[Format::Yuyv, Format::Uyvy],
        _ => &[],
    }
}

/// The decoder reports a cut frame as a plain end, so the bytes that it takes are counted.
struct Counted(Box<dyn Read + Send>, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| _ = self.1.fetch_add(bytes as u64, Ordering::Relaxed))
    }
}

struct VideoReader {
    decoder: y4m::Decoder<Counted>,
    taken: Arc<AtomicU64>,
    path: PathBuf,
    picture: Described,
    frames: Option<u64>,
    done: u64,
    planes: Vec<Vec<u8>>,
    is_ready: bool,
}

pub(super) fn open(mut input: Input, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let (path, mut header) = (input.place.path().to_owned(), Vec::new());
    input.bytes.by_ref().take(LONGEST_HEADER).read_until(b'\n', &mut header).map_err(|error| input.failed(error))?;
    let text = String::from_utf8_lossy(&header).into_owned();
    let unreadable =
        |why: &str| Error::new(format!("{path:?} {why}"), "write it with FFmpeg's `-f yuv4mpegpipe -pix_fmt yuv420p`");

    // The decoder allocates a frame as it reads the header, so the size is checked first.
    let side = |tag| text.split_whitespace().find_map(|field| field.strip_prefix(tag)?.parse::<u64>().ok());
    let sides = side('W')
        .zip(side('H'))
        .filter(|_| header.starts_with(MAGIC))
        .ok_or_else(|| unreadable("has no Y4M header"))?;
    let size = declared.check_size([sides.0, sides.1].map(|side| side.min(u32::MAX.into()) as u32).into(), &path)?;
    let (taken, payload) =
        (Arc::<AtomicU64>::default(), input.length.map(|length| length.saturating_sub(header.len() as u64)));
    let decoder = y4m::decode(Counted(Box::new(Cursor::new(header).chain(input.bytes)), taken.clone()));
    let decoder = decoder.ok().filter(|decoder| {
        [decoder.get_width(), decoder.get_height()] == [size.width, size.height].map(|side| side as usize)
    });
    let decoder = decoder.ok_or_else(|| unreadable("has a Y4M header that is damaged or of an unknown kind"))?;

    let format = match (formats(decoder.get_colorspace()), declared.format) {
        ([], _) => {
            return Err(unreadable(&format!(
                "is {:?}, and only 8-bit mono, 4:2:0 and 4:2:2 are read",
                decoder.get_colorspace()
            )));
        }
        ([usual, ..], None) => *usual,
        (formats, Some(format)) if formats.contains(&format) => format,
        ([usual, ..], Some(format)) => {
            let message = format!("{path:?} holds {usual}, but `format` says {format}");
            return Err(
                Error::new(message, "remove `format`; a `convert` stage changes a picture's format").at_key("format")
            );
        }
    };
    let mut picture = Described::new(declared.layout(format, size)?);
    picture.range = text.split_whitespace().find_map(|field| match field {
        "XCOLORRANGE=FULL" => Some(ColorRange::Full),
        "XCOLORRANGE=LIMITED" => Some(ColorRange::Limited),
        _ => None,
    });
    let y4m::Ratio { num, den } = decoder.get_framerate();
    if let (Ok(frames @ 1..), Ok(seconds @ 1..)) = (u32::try_from(num), u32::try_from(den)) {
        picture.rate = [frames, seconds];
    }
    let frames = payload.map(|payload| payload / frame_bytes(format, size) as u64);
    Ok(Box::new(VideoReader { decoder, taken, path, picture, frames, done: 0, planes: Vec::new(), is_ready: false }))
}

fn frame_bytes(format: Format, size: Size) -> usize {
    FRAME_HEADER.len() + format.components().map(|component| component.size(size).area() as usize).sum::<usize>()
}

impl Reader for VideoReader {
    fn picture(&self) -> &Described {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        self.frames
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        if self.is_ready {
            return Ok(true);
        }
        let (layout, path, done) = (&self.picture.layout, &self.path, self.done);
        self.taken.store(0, Ordering::Relaxed);
        match (self.decoder.read_frame(), self.taken.load(Ordering::Relaxed)) {
            (Ok(frame), _) => planar::interleave(
                layout,
                &[frame.get_y_plane(), frame.get_u_plane(), frame.get_v_plane()],
                &mut self.planes,
            ),
            (Err(y4m::Error::EOF), 0) => return Ok(false),
            (Err(y4m::Error::EOF), left_over) => {
                let help = "it was cut short; copy or write it again";
                return Err(Error::truncation(
                    path,
                    done,
                    left_over,
                    frame_bytes(layout.format(), layout.size()),
                    help,
                ));
            }
            (Err(y4m::Error::IoError(error)), _) => return Err(Error::io("read", path, &error)),
            (Err(_), _) => {
                return Err(Error::new(format!("{path:?} is damaged after {done} frame(s)"), "copy or write it again"));
            }
        }
        self.is_ready = true;
        Ok(true)
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        (self.is_ready, self.done) = (false, self.done + 1);
        planar::fill(surface, &self.planes)
    }
}

struct VideoWriter {
    output: Output,
    picture: (Format, Size),
    packed: Vec<u8>,
    components: [Vec<u8>; 3],
}

pub(super) fn create(
    place: &Place,
    Expected { spec, rate, .. }: &Expected,
    protected: &mut Protected,
) -> Result<Box<dyn Writer>, Error> {
    let holds = |colorspace: &Colorspace| formats(*colorspace).contains(&spec.format);
    let colorspace =
        [Colorspace::Cmono, Colorspace::C420jpeg, Colorspace::C422].into_iter().find(holds).ok_or_else(|| {
            Error::new(
                format!("Y4M cannot hold {}", spec.format),
                "put a `convert` stage with `format = \"i420\"` before the sink",
            )
        })?;
    let is_full = spec.range == ColorRange::Full || !spec.format.is_yuv();
    let mut output = Output::create(place, protected)?;
    y4m::VendorExtensionString::new(if is_full { "COLORRANGE=FULL" } else { "COLORRANGE=LIMITED" }.into())
        .and_then(|range| {
            let rate = y4m::Ratio::new(rate[0] as usize, rate[1] as usize);
            let builder =
                y4m::encode(spec.size.width as usize, spec.size.height as usize, rate).with_colorspace(colorspace);
            builder.append_vendor_extension(range).write_header(&mut output.file).map(drop)
        })
        .map_err(|error| output.failed(io::Error::other(error)))?;
    Ok(Box::new(VideoWriter {
        output,
        picture: (spec.format, spec.size),
        packed: Vec::new(),
        components: Default::default(),
    }))
}

impl Writer for VideoWriter {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(&self.output.place, self.picture, spec)
    }

    fn write(&mut self, Outgoing { surface, .. }: Outgoing) -> Result<(), Error> {
        planar::pack(surface, &mut self.packed)?;
        planar::separate(surface.layout(), &self.packed, &mut self.components);
        let [y, u, v] = &self.components;
        [FRAME_HEADER, y, u, v].into_iter().try_for_each(|bytes| self.output.write_frame(bytes))
    }

    fn may_block(&self) -> bool {
        !self.output.is_regular_file()
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        self.output.finish()
    }
}
