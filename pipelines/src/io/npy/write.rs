use std::io::Seek;
use std::os::unix::fs::FileExt;

use planeflow::FrameSpec;
use planeflow::payload::Tensors;
use planeflow::surface::Layout;
use rustix::fs::OFlags;

use super::{frame_shape, type_code};
use crate::Error;
use crate::io::output::{Destination, Output};
use crate::io::{Expected, Outgoing, Staged, Writer, planar, same_picture};
use crate::npy::MAGIC;

/// Room for any frame count, so that the header can be rewritten in place. `npyz` cannot do that for more than one axis.
const HEADER_BYTES: usize = 128;

struct NpyWriter {
    output: Output,
    /// Where the header lies.
    start: u64,
    layout: Layout,
    /// Of one frame.
    shape: Vec<u64>,
    bytes: usize,
    code: String,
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
    let (shape, bytes, code) = match spec.content_as().map(Tensors::all) {
        Some([(tensor, bytes)]) => {
            let code = format!("<{}{}", tensor.data_type.letter(), tensor.data_type.bytes());
            (tensor.shape.iter().map(|&side| side as u64).collect(), bytes.len(), code)
        }
        _ => (frame_shape(&layout), layout.sample_bytes(), type_code(spec.format).into()),
    };
    let mut writer =
        NpyWriter { output, start, layout, shape, bytes, code, frames: 0, slots: *slots, packed: Vec::new() };
    writer.frames = u64::MAX;
    if writer.header_text().len() >= HEADER_BYTES - 10 {
        return Err(Error::new(format!("{spec} has too many axes for a .npy header"), "give it fewer axes"));
    }
    Ok(Box::new(NpyWriter { frames: 0, ..writer }))
}

impl NpyWriter {
    fn header_text(&self) -> String {
        let sides: Vec<String> = self.slots.iter().chain(&self.shape).map(u64::to_string).collect();
        let code = &self.code;
        format!(
            "{{'descr': '{code}', 'fortran_order': False, 'shape': ({}, {}), }}",
            self.frames / self.slots.unwrap_or(1),
            sides.join(", ")
        )
    }

    fn write_header(&self) -> Result<(), Error> {
        let text = self.header_text();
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
        // A tensor may end inside its surface's last row.
        self.packed.truncate(self.bytes);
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
