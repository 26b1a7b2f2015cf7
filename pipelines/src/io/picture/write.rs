use std::path::Path;

use planeflow::FrameSpec;

use super::encode::{check_format, encode};
use crate::Error;
use crate::io::cloud::is_cloud;
use crate::io::numbered::{self, Names, Numbered};
use crate::io::output::{Destination, Output, parent};
use crate::io::uri::is_picture;
use crate::io::{Expected, Outgoing, Protected, Staged, Writer, planar};

enum Target {
    Single { output: Output, is_written: bool },
    Numbered(Numbered),
}

struct PictureWriter {
    target: Target,
    destination: Destination,
    packed: Vec<u8>,
}

fn too_many(path: &Path) -> Error {
    let help = "number the files, as in `frame-%04d.png`, name a folder, or pass `--frames 1`";
    Error::new(format!("{path:?} holds one picture, but there are more frames"), help)
}

pub(in crate::io) fn claim(path: &Path, protected: &mut Protected) -> Result<Destination, Error> {
    numbered::claim(
        &if path.is_dir() || !(is_picture(path) || is_cloud(path)) { path.join("%06d.png") } else { path.into() },
        protected,
    )
}

pub(in crate::io) fn create(destination: &Destination, expected: &Expected) -> Result<Box<dyn Writer>, Error> {
    let path = destination.place.path();
    check_format(path, &expected.spec)?;
    let target = match Names::of(path) {
        Some(names) => Target::Numbered(
            Numbered::create(names, destination, expected.is_cued)
                .map_err(|error| Error::io("write in", parent(path), &error))?,
        ),
        None if expected.frames > Some(1) => return Err(too_many(path)),
        None => Target::Single { output: Output::create(destination)?, is_written: false },
    };
    Ok(Box::new(PictureWriter { target, destination: destination.clone(), packed: Vec::new() }))
}

impl Writer for PictureWriter {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        check_format(self.destination.place.path(), spec)
    }

    fn write(&mut self, Outgoing { surface, spec, stamp }: Outgoing) -> Result<(), Error> {
        let path = self.destination.place.path();
        planar::pack(surface, &mut self.packed)?;
        let file = encode(path, spec, &mut self.packed)?;
        match &mut self.target {
            Target::Single { is_written: true, .. } => Err(too_many(path)),
            Target::Single { output, is_written } => {
                *is_written = true;
                output.write_frame(&[&file])
            }
            Target::Numbered(numbered) => {
                numbered.write(stamp.sequence, &file).map_err(|error| self.destination.failed(error))
            }
        }
    }

    fn finish(self: Box<Self>) -> Result<Staged, Error> {
        match self.target {
            Target::Single { output, .. } => output.finish(),
            Target::Numbered(numbered) => numbered.finish(),
        }
    }
}
