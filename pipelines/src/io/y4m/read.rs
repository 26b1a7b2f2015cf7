use std::io::{self, BufRead, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use planeflow::surface::Surface;
use planeflow::{FrameSpec, Size, Tags};

use super::{FRAME_HEADER, MAGIC, MATRICES, RANGES, SCANS};
use crate::Error;
use crate::io::video::{self, Coding, Sampling, Unpacker};
use crate::io::{Declared, Description, Input, Reader, planar};

const LONGEST_HEADER: u64 = 1024;

/// The decoder reports a cut frame as a plain end, so the bytes that it takes are counted.
struct Counted(Box<dyn Read + Send>, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| _ = self.1.fetch_add(bytes as u64, Ordering::Relaxed))
    }
}

struct Y4mReader {
    decoder: y4m::Decoder<Counted>,
    taken: Arc<AtomicU64>,
    path: PathBuf,
    unpacker: Unpacker,
    picture: Description,
    /// With its header.
    frame_bytes: usize,
    frames: Option<u64>,
    done: u64,
    /// The next one's planes, once it has been read.
    frame: Vec<u8>,
}

/// The sampling and the depth of a colour space such as `420p10`, and the decoder's name for one of the same bytes.
fn colorspace(name: &str) -> Option<(Sampling, u32, String)> {
    let yuv = |shared_by| (Sampling::Yuv(shared_by), "p");
    let kinds = [("mono", (Sampling::Gray, "")), ("420", yuv([2, 2])), ("422", yuv([2, 1])), ("444", yuv([1, 1]))];
    let (kind, (sampling, separator)) = kinds.into_iter().find(|(kind, _)| name.starts_with(kind))?;
    match &name[kind.len()..] {
        "" | "jpeg" | "mpeg2" | "paldv" => Some((sampling, 8, kind.into())),
        depth => {
            let bits = depth.strip_prefix(separator)?.parse().ok().filter(|bits| (9..=16).contains(bits))?;
            Some((sampling, bits, format!("{kind}{separator}12")))
        }
    }
}

fn ratio(text: &str) -> Option<[u64; 2]> {
    let (above, below) = text.split_once(':')?;
    Some([above.parse().ok()?, below.parse().ok()?])
}

fn stated<T: Copy>(words: &[&str], choices: &[(&str, T)]) -> Option<T> {
    choices.iter().find(|(word, _)| words.contains(word)).map(|&(_, value)| value)
}

pub(in crate::io) fn open(mut input: Input, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let path = input.place.path().to_owned();
    let mut header = Vec::new();
    input.bytes.by_ref().take(LONGEST_HEADER).read_until(b'\n', &mut header).map_err(|error| input.failed(error))?;
    let text = String::from_utf8_lossy(&header);
    let words: Vec<&str> = text.split_whitespace().skip(1).collect();
    let field = |tag: char| words.iter().rev().find_map(|word| word.strip_prefix(tag));
    let unreadable =
        |why: &str| Error::new(format!("{path:?} {why}"), "write it with FFmpeg's `-f yuv4mpegpipe -pix_fmt yuv420p`");

    let side = |tag| Some(field(tag)?.parse::<u64>().ok()?.min(u32::MAX.into()) as u32);
    let sides = side('W').zip(side('H')).filter(|_| header.starts_with(MAGIC) && header.ends_with(b"\n"));
    let (width, height) = sides.ok_or_else(|| unreadable("has no Y4M header"))?;
    let name = field('C').unwrap_or("420");
    let unknown = || unreadable(&format!("is Y4M of {name:?}, and only mono, 4:2:0, 4:2:2 and 4:4:4 are read"));
    let (sampling, bits, same_bytes) = colorspace(name).ok_or_else(unknown)?;
    let coding = Coding { sampling, bits, size: Size::new(width, height) };
    let mut tags = Tags::default();
    tags.scan = stated(&words, &SCANS).unwrap_or_default();
    tags.pixel_aspect = field('A').and_then(ratio).and_then(video::aspect);
    let unpacker = Unpacker::new(coding, (stated(&words, &MATRICES), stated(&words, &RANGES), tags), declared, &path)?;
    let mut picture = unpacker.picture().clone();
    let rate = field('F').and_then(ratio).unwrap_or([25, 1]);
    if let [Ok(frames @ 1..), Ok(seconds @ 1..)] = rate.map(u32::try_from) {
        picture.rate = [frames, seconds];
    }

    // The decoder knows few depths and no interlacing, so it is told only what finds the frames.
    let plain = Cursor::new(format!("YUV4MPEG2 W{width} H{height} C{same_bytes}\n"));
    let taken = Arc::<AtomicU64>::default();
    let decoder = y4m::decode(Counted(Box::new(plain.chain(input.bytes)), taken.clone()));
    let decoder =
        decoder.map_err(|_| Error::new(format!("{path:?} has frames of over 1 GiB"), "scale or crop it first"))?;
    let frame_bytes = FRAME_HEADER.len() + coding.frame_bytes();
    let frames = input.length.map(|length| length.saturating_sub(header.len() as u64) / frame_bytes as u64);
    Ok(Box::new(Y4mReader { decoder, taken, path, unpacker, picture, frame_bytes, frames, done: 0, frame: Vec::new() }))
}

impl Reader for Y4mReader {
    fn picture(&self) -> &Description {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        self.frames
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        if !self.frame.is_empty() {
            return Ok(true);
        }
        let Self { path, done, .. } = self;
        self.taken.store(0, Ordering::Relaxed);
        match (self.decoder.read_frame(), self.taken.load(Ordering::Relaxed)) {
            (Ok(frame), _) => {
                for plane in [frame.get_y_plane(), frame.get_u_plane(), frame.get_v_plane()] {
                    self.frame.extend(plane);
                }
                Ok(true)
            }
            (Err(y4m::Error::EOF), 0) => Ok(false),
            (Err(y4m::Error::EOF), left_over) => {
                let help = "it was cut short; copy or write it again";
                Err(Error::truncation(path, *done, left_over, self.frame_bytes, help))
            }
            (Err(y4m::Error::IoError(error)), _) => Err(Error::io("read", path, &error)),
            (Err(_), _) => {
                Err(Error::new(format!("{path:?} is damaged after {done} frame(s)"), "copy or write it again"))
            }
        }
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        planar::unpack(self.unpacker.unpack(&self.frame)?, surface)?;
        self.frame.clear();
        self.done += 1;
        Ok(())
    }
}
