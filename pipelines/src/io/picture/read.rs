use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use planeflow::surface::Surface;
use planeflow::{FrameSpec, Stamp};

use super::tiff::Stack;
use super::{Page, folder};
use crate::Error;
use crate::io::converter::Converter;
use crate::io::extension;
use crate::io::{Clock, Declared, Description, Reader, names, planar, rate_of};

struct PictureReader {
    /// Of each frame, so a stack's is there for each of its pages.
    paths: Arc<[PathBuf]>,
    times: Option<Vec<Duration>>,
    declared: Declared,
    /// How many have been read.
    done: usize,
    picture: Description,
    converter: Option<Converter>,
    stack: Option<Stack>,
    /// The next one, once it has been described.
    page: Option<Page>,
}

enum Opened {
    Stack(Stack),
    Other(File),
}

fn about(path: &Path) -> impl Fn(Error) -> Error {
    move |error| if error.key() == Some("format") { error } else { error.about(format_args!("{path:?}")) }
}

/// By its first bytes, whatever its name says.
fn open_file(path: &Path) -> Result<Opened, Error> {
    let failed = |error| Error::io("read", path, &error);
    let mut file = File::open(path).map_err(failed)?;
    let mut start = Vec::new();
    file.by_ref().take(4).read_to_end(&mut start).and_then(|_| file.rewind()).map_err(failed)?;
    match start[..] {
        [b'I', b'I', 42 | 43, 0] | [b'M', b'M', 0, 42 | 43] if extension(path) != "dng" => {
            Stack::open(path, file).map(Opened::Stack).map_err(about(path))
        }
        _ => Ok(Opened::Other(file)),
    }
}

pub(in crate::io) fn open(path: &Path, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    if !path.exists() && path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'%')) {
        let help = "for numbered pictures, name their folder: they are read in order";
        return Err(Error::new(format!("there is no file {path:?}"), help));
    }
    let mut paths = Vec::new();
    for file in if path.is_dir() { folder::list(path)? } else { vec![path.into()] } {
        let pages = if let Opened::Stack(stack) = open_file(&file)? { stack.pages } else { 1 };
        paths.extend(std::iter::repeat_n(file, pages));
    }
    let mut converter = None;
    let mut stack = None;
    let page = next_page(&paths[0], &mut stack, &mut converter, declared)?;
    let times = names::times(&paths);
    let mut picture = page.0;
    picture.clock = times.is_some().then_some(Clock::Recorded);
    picture.rate = times.as_deref().and_then(rate_of).unwrap_or(picture.rate);
    let declared = declared.clone();
    Ok(Box::new(PictureReader {
        paths: paths.into(),
        times,
        declared,
        done: 0,
        picture,
        converter,
        stack,
        page: Some(page.1),
    }))
}

/// The next page of `stack`, or else the first of the file at `path`.
fn next_page(
    path: &Path,
    stack: &mut Option<Stack>,
    converter: &mut Option<Converter>,
    declared: &Declared,
) -> Result<(Description, Page), Error> {
    let page = match stack.take().map_or_else(|| open_file(path), |stack| Ok(Opened::Stack(stack)))? {
        Opened::Stack(opened) => stack.insert(opened).next_page(),
        Opened::Other(mut file) => {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map_err(|error| Error::io("read", path, &error))?;
            if extension(path) == "dng" { super::dng::page(bytes) } else { Page::of_bytes(bytes) }
        }
    };
    let (stored, page) = page.map_err(about(path))?.upright().describe(declared, &path)?;
    Ok((Converter::update(converter, stored, declared, &path)?.picture.clone(), page))
}

impl Reader for PictureReader {
    fn picture(&self) -> &Description {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        Some(self.paths.len() as u64)
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        if let Some(path) = self.paths.get(self.done).filter(|_| self.page.is_none()) {
            self.stack.take_if(|_| self.paths[self.done - 1] != *path);
            let (picture, page) = next_page(path, &mut self.stack, &mut self.converter, &self.declared)?;
            self.picture = Description { clock: self.picture.clock, rate: self.picture.rate, ..picture };
            self.page = Some(page);
        }
        Ok(self.page.is_some())
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        let Some((page, converter)) = self.page.take().zip(self.converter.as_mut()) else { return Ok(()) };
        let pixels = (page.decode)().map_err(about(&self.paths[self.done]))?;
        self.done += 1;
        planar::unpack(converter.convert(&pixels)?, surface)
    }

    fn files(&self) -> Arc<[PathBuf]> {
        self.paths.clone()
    }

    fn origin(&self) -> Option<&Path> {
        self.paths.get(self.done).map(PathBuf::as_path)
    }

    fn stamp(&self) -> Option<Stamp> {
        Some(Stamp::new(self.done as u64, *self.times.as_ref()?.get(self.done)?))
    }
}
