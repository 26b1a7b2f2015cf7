use std::io::Seek;
use std::os::unix::fs::FileExt;

use planeflow::FrameSpec;
use planeflow::surface::{Format, Layout};
use rustix::fs::OFlags;

use super::{frame_shape, type_code};
use crate::Error;
use crate::io::output::{Destination, Output};
use crate::io::{Expected, Outgoing, Staged, Writer, planar, same_picture};
use crate::npy::MAGIC;
use crate::ops::Arrays;

/// Room for any frame count, so that the header can be rewritten in place. `npyz` cannot do that for more than one axis.
const HEADER_BYTES: usize = 128;

struct NpyWriter {
    output: Output,
    /// Where the header lies.
    start: u64,
    layout: Layout,
    /// Of one frame.
    shape: Vec<u64>,
    frames: u64,
    slots: Option<u64>,
    packed: Vec<u8>,
}

pub(in crate::io) fn create(
    destination: &Destination,
    Expected { spec, slots, .. }: &Expected,
) -> Result<Box<dyn Writer>, Error> {
    let mut output = Output::create(destination)?;
    let appends = rustix::fs::fcntl_getfl(&output.file).is_ok_and(|flags| flags.contains(OFlags::APPEND));
    if !output.is_regular_file() || appends {
        let message =
            format!("{} is not a regular file or is appended to, and a .npy header is rewritten", destination.place);
        return Err(Error::new(message, "write .npy to a file, or headerless frames to the pipe"));
    }
    let start = output.file.stream_position().map_err(|error| destination.failed(error))?;
    // Zeros until there is a frame, so that an abandoned file is no array.
    output.append(&[&[0; HEADER_BYTES]])?;
    let layout = Layout::packed(spec.format, spec.size)?;
    let array = spec.content_as::<Arrays>().and_then(Arrays::only);
    let shape =
        array.map_or_else(|| frame_shape(&layout), |array| array.shape.iter().map(|&side| side as u64).collect());
    Ok(Box::new(NpyWriter { output, start, layout, shape, frames: 0, slots: *slots, packed: Vec::new() }))
}

impl NpyWriter {
    fn write_header(&self) -> Result<(), Error> {
        let sides: Vec<String> = self.slots.iter().chain(&self.shape).map(u64::to_string).collect();
        let code = type_code(self.layout.format());
        let text = format!(
            "{{'descr': '{code}', 'fortran_order': False, 'shape': ({}, {}), }}",
            self.frames / self.slots.unwrap_or(1),
            sides.join(", ")
        );
        let length = HEADER_BYTES - 10;
        let header =
            [MAGIC, &[1, 0], &(length as u16).to_le_bytes()[..], format!("{text:0$}\n", length - 1).as_bytes()]
                .concat();
        self.output.file.write_all_at(&header, self.start).map_err(|error| self.output.destination.failed(error))
    }
}

impl Writer for NpyWriter {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(&self.output.destination.place, (self.layout.format(), self.layout.size()), spec)
    }

    fn write(&mut self, Outgoing { surface, .. }: Outgoing) -> Result<(), Error> {
        planar::pack(surface, &mut self.packed)?;
        // A network's output may end inside its surface's last row.
        let bytes = self.shape.iter().product::<u64>() as usize * size_of::<f32>();
        self.packed.truncate(if self.layout.format() == Format::F32 { bytes } else { usize::MAX });
        self.output.append(&[&self.packed])?;
        self.frames += 1;
        // The header follows the frames, so a capture is an array at every moment.
        if self.output.destination.is_capture && self.frames.is_multiple_of(self.slots.unwrap_or(1)) {
            self.write_header()?;
            self.output.commit()?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Staged, Error> {
        self.write_header()?;
        self.output.finish()
    }
}
