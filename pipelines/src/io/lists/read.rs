//! A file of lists as a source. It is read twice: first for its columns, its classes and its longest list.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use planeflow::surface::{Layout, Surface};
use planeflow::{FrameSpec, Size, Stamp};
use serde_json::Value;

use super::VERSION;
use super::columns::{Columns, Object, Survey};
use crate::endpoint::Listed;
use crate::io::{Clock, Declared, Description, Place, Reader, planar, rate_of};
use crate::names::intern;
use crate::ops::EDGES;
use crate::{Error, List};

const LONGEST_LINE: u64 = 256 << 20;
/// The rate is that of this many lines.
const TIMED_LINES: usize = 10_000;
const FORM: &str =
    r#"write a line for each frame, as in {"timestamp_ns":0,"boxes":[{"x0":10,"y0":20,"x1":50,"y1":90}]}"#;

struct Line {
    name: String,
    items: Vec<Object>,
    sequence: Option<u64>,
    timestamp: Option<Duration>,
    overflow: u64,
}

impl Line {
    /// Fails with what is wrong with it.
    fn new(mut keys: Object) -> Result<Self, String> {
        let whole = |key| match keys.get(key).filter(|value| !value.is_null()) {
            Some(value) => value
                .as_f64()
                .filter(|&it| it >= 0.0)
                .map(|it| Some(value.as_u64().unwrap_or(it as u64)))
                .ok_or(format!("has a `{key}` of {value}")),
            None => Ok(None),
        };
        if let Some(version) = whole("version")?.filter(|&version| version > u64::from(VERSION)) {
            return Err(format!("is of format version {version}, which needs a later release"));
        }
        let sequence = whole("sequence")?;
        let timestamp = whole("timestamp_ns")?.map(Duration::from_nanos);
        let overflow = whole("overflow")?.unwrap_or(0);
        keys.retain(|_, value| value.as_array().is_some_and(|items| items.iter().all(Value::is_object)));
        let mut lists = keys.into_iter();
        match (lists.next(), lists.next()) {
            (Some((name, items)), None) => {
                let items = serde_json::from_value(items).map_err(|error| error.to_string())?;
                Ok(Self { name, items, sequence, timestamp, overflow })
            }
            (Some((one, _)), Some((other, _))) => Err(format!("has two lists, {one:?} and {other:?}")),
            _ => Err("has no list of items".into()),
        }
    }
}

struct Lines {
    path: PathBuf,
    file: BufReader<File>,
    number: u64,
    text: String,
}

impl Lines {
    fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(|error| Error::io("read", path, &error))?;
        Ok(Self { path: path.into(), file: BufReader::new(file), number: 0, text: String::new() })
    }

    fn refuse(&self, problem: impl std::fmt::Display) -> Error {
        Error::new(format!("line {} of {:?} {problem}", self.number, self.path), FORM)
    }

    fn next(&mut self) -> Result<Option<Line>, Error> {
        loop {
            self.text.clear();
            self.number += 1;
            let read = self.file.by_ref().take(LONGEST_LINE).read_line(&mut self.text);
            if read.map_err(|error| Error::io("read", &self.path, &error))? == 0 {
                return Ok(None);
            }
            return match serde_json::from_str(self.text.trim_start_matches('\u{feff}')) {
                Ok(keys) => Line::new(keys).map(Some).map_err(|problem| self.refuse(problem)),
                Err(_) if self.text.trim().is_empty() => continue,
                Err(error) if error.is_eof() && !self.text.ends_with('\n') && self.number > 1 => {
                    let message = format!("{:?} ends inside line {}, after whole lines", self.path, self.number);
                    Err(Error::new(message, "remove that line").after_good_frames())
                }
                Err(error) => Err(self.refuse(format_args!("is no JSON object: {error}"))),
            };
        }
    }
}

/// Whether a box lies wholly outside a picture of `size`. Fails with what is wrong with it.
fn is_outside(item: &Object, size: Size) -> Result<bool, String> {
    match EDGES.map(|edge| item.get(edge).and_then(Value::as_f64)) {
        [Some(x0), Some(y0), Some(x1), Some(y1)] if x0 <= x1 && y0 <= y1 => {
            Ok(x0 >= size.width.into() || y0 >= size.height.into())
        }
        [Some(_), Some(_), Some(_), Some(_)] => Err("has a box whose `x1` or `y1` is before its `x0` or `y0`".into()),
        _ => Err("has a box that lacks a number for `x0`, `y0`, `x1` or `y1`".into()),
    }
}

struct ListReader {
    lines: Lines,
    columns: Columns,
    picture: Description,
    frames: u64,
    /// The lines before the next.
    done: u64,
    next: Option<Line>,
    cells: Vec<f32>,
}

pub(in crate::io) fn open(place: &Place, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let path = place.path();
    if *place == Place::Standard || path.exists() && !path.is_file() {
        return Err(Error::new(format!("lists are read twice, and {place} cannot be"), "save them to a file first"));
    }
    let mut lines = Lines::open(path)?;
    let no_size =
        || Error::new("a file of lists does not say how large its pictures were", "give that as the source's `size`");
    let size = declared.size.ok_or_else(no_size)?;
    let mut survey = Survey::default();
    let mut name: Option<String> = None;
    let mut times = Vec::new();
    let [mut frames, mut capacity, mut items, mut outside] = [0; 4];
    let are_boxes = |name: &str, survey: &Survey| ["boxes", "objects", "events"].contains(&name) || survey.has("x0");
    // A line that is cut short is reported when the run gets there.
    while let Some(line) = lines.next().or_else(|error| if error.is_truncation() { Ok(None) } else { Err(error) })? {
        let first = name.get_or_insert_with(|| line.name.clone());
        if line.name != *first {
            return Err(lines.refuse(format_args!("has {:?}, and the first has {first:?}", line.name)));
        } else if line.items.len() > List::MAX_CAPACITY {
            return Err(lines.refuse(format_args!("has more than {} items", List::MAX_CAPACITY)));
        }
        for item in &line.items {
            survey.add(item).map_err(|problem| lines.refuse(problem))?;
            let is_outside = if are_boxes(first, &survey) { is_outside(item, size) } else { Ok(false) };
            outside += usize::from(is_outside.map_err(|problem| lines.refuse(problem))?);
        }
        times.extend(line.timestamp.filter(|_| frames < TIMED_LINES));
        capacity = line.items.len().max(capacity);
        items += line.items.len();
        frames += 1;
    }
    let name = name.ok_or_else(|| Error::new(format!("{path:?} has no lines"), FORM))?;
    if 10 * outside > items {
        let message = format!("{outside} of the {items} boxes in {path:?} lie outside a picture of {size}");
        return Err(Error::new(message, "set `size` to that of the pictures that they were found in"));
    }
    let are_boxes = items == 0 || are_boxes(&name, &survey);
    let columns = survey.finish(are_boxes);
    let list = List::new(intern(&name), &columns.columns[..], capacity.max(1))?;
    let listed = Listed { list, size };
    let spec = listed.spec();
    let mut picture = Description::new(Layout::packed(spec.format, spec.size)?);
    picture.list = Some(listed);
    picture.rate = rate_of(&times).unwrap_or(picture.rate_at(declared.fps));
    picture.clock = (!times.is_empty()).then_some(Clock::Borrowed);
    let lines = Lines::open(path)?;
    Ok(Box::new(ListReader { lines, columns, picture, frames: frames as u64, done: 0, next: None, cells: Vec::new() }))
}

impl Reader for ListReader {
    fn picture(&self) -> &Description {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        Some(self.frames)
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        if self.next.is_none() {
            // What has been added since the first reading may not fit its columns.
            self.next = self.lines.next()?.filter(|_| self.done < self.frames);
        }
        Ok(self.next.is_some())
    }

    fn stamp(&self) -> Option<Stamp> {
        let line = self.next.as_ref()?;
        let sequence = line.sequence.unwrap_or(self.done);
        let [frames, seconds] = self.picture.rate.map(u128::from);
        let nominal = Duration::from_nanos((u128::from(sequence) * seconds * 1_000_000_000 / frames) as u64);
        Some(Stamp::new(sequence, line.timestamp.unwrap_or(nominal)))
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        let line = self.next.take().ok_or_else(|| Error::internal("no line is next"))?;
        let Size { width, height } = surface.layout().size();
        self.cells.clear();
        self.cells.resize(width as usize * height as usize, 0.0);
        let count = line.items.len().min(height as usize - 1);
        self.cells[..2].copy_from_slice(&[count as f32, line.overflow as f32]);
        for (item, row) in line.items.iter().zip(self.cells.chunks_mut(width as usize).skip(1)) {
            self.columns.fill(item, row);
        }
        self.done += 1;
        planar::unpack(bytemuck::cast_slice(&self.cells), surface)
    }
}
