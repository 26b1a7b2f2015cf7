use planeflow::surface::Format;
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Size};

use super::{FRAME_HEADER, MATRICES, RANGES, SCANS};
use crate::Error;
use crate::io::output::{Destination, Output};
use crate::io::{Expected, Outgoing, Staged, Writer, planar, same_picture, video};

struct Y4mWriter {
    output: Output,
    picture: (Format, Size),
    packed: Vec<u8>,
    components: [Vec<u8>; 3],
}

fn word<T: PartialEq>(choices: &[(&'static str, T)], value: T) -> &'static str {
    choices.iter().find(|(_, known)| *known == value).map_or("", |(word, _)| word)
}

/// The colour space, and its range.
fn colorspace(spec: &FrameSpec) -> (String, ColorRange) {
    let [black, white] = spec.tags.levels.unwrap_or([0, u16::MAX]);
    let gray_range = if black > 0 { ColorRange::Limited } else { ColorRange::Full };
    match spec.format {
        Format::Gray8 => ("mono".into(), gray_range),
        // The depths that FFmpeg knows.
        Format::Gray16 => {
            let bits = [9, 10, 12].into_iter().find(|&bits| white < 1 << bits).unwrap_or(16);
            (format!("mono{bits}"), gray_range)
        }
        Format::Yuyv | Format::Uyvy => ("422".into(), spec.range),
        _ => ("420jpeg".into(), spec.range),
    }
}

pub(in crate::io) fn create(
    destination: &Destination,
    Expected { spec, rate: [frames, seconds], .. }: &Expected,
) -> Result<Box<dyn Writer>, Error> {
    let Size { width, height } = spec.size;
    let scan = word(&SCANS, spec.tags.scan);
    let [across, down] = video::fraction(spec.tags.pixel_aspect);
    let (colorspace, range) = colorspace(spec);
    let range = word(&RANGES, range);
    let mut header =
        format!("YUV4MPEG2 W{width} H{height} F{frames}:{seconds} {scan} A{across}:{down} C{colorspace} {range}");
    let usual = ColorMatrix::usual_for(spec.size);
    if spec.format.is_yuv() && spec.color != usual {
        header += &format!(" {}", word(&MATRICES, spec.color));
        log::warn!(
            "{} is {:?}, which only planeflow can tell from Y4M; for players, `convert` it with `color = {:?}`",
            destination.place,
            spec.color,
            format!("{usual:?}").to_lowercase()
        );
    }
    let mut output = Output::create(destination)?;
    output.append(&[header.as_bytes(), b"\n"])?;
    let picture = (spec.format, spec.size);
    Ok(Box::new(Y4mWriter { output, picture, packed: Vec::new(), components: Default::default() }))
}

impl Writer for Y4mWriter {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(&self.output.destination.place, self.picture, spec)
    }

    fn write(&mut self, Outgoing { surface, spec, .. }: Outgoing) -> Result<(), Error> {
        planar::pack(surface, &mut self.packed)?;
        if spec.format.is_gray() || spec.format == Format::I420 {
            return self.output.write_frame(&[FRAME_HEADER, &self.packed]);
        }
        planar::separate(surface.layout(), &self.packed, &mut self.components);
        let [y, u, v] = &self.components;
        self.output.write_frame(&[FRAME_HEADER, y, u, v])
    }

    fn may_block(&self) -> bool {
        !self.output.is_regular_file()
    }

    fn finish(self: Box<Self>) -> Result<Staged, Error> {
        self.output.finish()
    }
}
