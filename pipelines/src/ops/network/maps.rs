//! A network's outputs that have a value for each place, as pictures.

use std::ops::Range;

use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Geometry, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arrays::{Outputs, Part, floats};
use super::labels::stated_names;
use super::onnx::Ending;
use super::places::cell;
use super::scores::largest;
use crate::error::suggest;
use crate::ops::within;

const THREADS: u32 = 128;

/// Where a picture's values lie among a frame's floats. Kernels read it as it lies.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Map {
    first: u32,
    /// The floats from one row to the next, and likewise.
    row: u32,
    column: u32,
    channel: u32,
    channels: u32,
    width: u32,
    height: u32,
    /// What a lone channel must pass to be class 1. NaN if it holds classes.
    level: f32,
}

/// The one that is `named`, or else the first that has two or three axes.
fn chosen<'a>(outputs: &'a Outputs, named: Option<&str>) -> Result<&'a Part, StageError> {
    let mut parts = outputs.own_parts().filter(|part| named.is_none_or(|name| part.name == name));
    parts.find(|part| (2..=3).contains(&part.shape.len())).ok_or_else(|| {
        let names = || outputs.parts.iter().map(|part| part.name.as_str());
        let help = match named.filter(|name| names().all(|own| own != *name)) {
            Some(name) => suggest(name, names()),
            None => "give it a model whose output is a picture".into(),
        };
        StageError::new(format!("it takes an output of [batch, channels, height, width], but has {outputs}"), help)
            .at("output")
    })
}

/// From the first of `count` lines that `shows` something to the last.
fn shown(count: u32, shows: impl Fn(u32) -> bool) -> Range<u32> {
    (0..count).find(|&line| shows(line)).unwrap_or(0)
        ..(0..count).rfind(|&line| shows(line)).map_or(count, |last| last + 1)
}

impl Map {
    /// `part`, less the rows and columns that show nothing of the source unless it `keeps_padding`, and its picture.
    fn new(part: &Part, picture: &FrameSpec, keeps_padding: bool) -> Result<(Self, FrameSpec), StageError> {
        let [across, down] = [picture.size.width, picture.size.height].map(f64::from);
        let distortion = |height: usize, width: usize| (width as f64 / height as f64 * down / across).ln().abs();
        // Channels are last if that leaves the picture's shape, and channels first does not.
        let ([channels, height, width], [channel, row, column]) = match part.shape[..] {
            [height, width, channels] if distortion(height, width) < distortion(width, channels) => {
                ([channels, height, width], [1, width * channels, channels])
            }
            [channels, height, width] => ([channels, height, width], [height * width, width, 1]),
            ref sides => ([1, sides[0], sides[1]], [0, sides[1], 1]),
        };
        let size = Size::new(width as u32, height as u32).checked().map_err(|error| {
            StageError::new(format!("the output {:?} is no picture", part.name), error.to_string()).at("output")
        })?;
        let whole = picture.moved(size, [width as f64 / across, height as f64 / down], [0.0; 2]);
        let source = picture.source_size();
        let is_inside = |x: u32, y: u32| {
            let [x, y] = whole.to_source([x, y].map(|at| f64::from(at) + 0.5));
            keeps_padding || (0.0..source.width.into()).contains(&x) && (0.0..source.height.into()).contains(&y)
        };
        let columns = shown(size.width, |x| (0..size.height).any(|y| is_inside(x, y)));
        let rows = shown(size.height, |y| columns.clone().any(|x| is_inside(x, y)));
        let [channels, channel, row, column] = [channels, channel, row, column].map(|number| number as u32);
        let first = part.first as u32 + rows.start * row + columns.start * column;
        let [width, height] = [&columns, &rows].map(|range| range.end - range.start);
        let spec =
            whole.moved(Size::new(width, height), [1.0; 2], [columns.start, rows.start].map(|at| -f64::from(at)));
        Ok((Self { first, row, column, channel, channels, width, height, level: f32::NAN }, spec))
    }

    #[inline(always)]
    fn at(&self, floats: &[f32], [x, y]: [usize; 2], channel: u32) -> f32 {
        floats[(self.first + y as u32 * self.row + x as u32 * self.column + channel * self.channel) as usize]
    }

    /// `routine`, with those kernels of maps.cuh: each over the picture, but for `span`.
    fn on_gpu(&self, routine: Routine, entries: &[&'static str]) -> Routine {
        let launch = |&entry: &&'static str| match entry {
            "span" => Launch::new(entry, [1, 1], 1024),
            _ => Launch::new(entry, [self.width.div_ceil(THREADS), self.height], THREADS),
        };
        let source = [Geometry::CUDA_SOURCE, include_str!("places.cuh"), include_str!("maps.cuh")].concat();
        // SAFETY: the kernels write the picture's pixels, and two floats after the table.
        let routine = unsafe { routine.on_gpu(source, entries.iter().map(launch).collect::<Vec<_>>()) };
        routine.following_its_input().with_table(bytemuck::bytes_of(self)).with_workspace(size_of::<Self>() + 8)
    }
}

/// Makes a picture of a segmenter's output, in which each pixel is the number of its likeliest class. It is `gray8`, or
/// `gray16` if there may be over 256 classes. A letterbox's padding is cut off.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Segments {
    /// The name of the model's output. By default the first that has rows and columns.
    pub output: Option<String>,
    /// For an output of one channel of floats, what a pixel must pass to be class 1. 0.5 by default if the model ends in
    /// a Sigmoid.
    #[schemars(extend("live" = true))]
    pub threshold: Option<f32>,
    /// Whether to keep the rows and columns that show nothing of the source. False by default.
    pub keep_padding: bool,
    /// Which of a batch's pictures it is for, from 0.
    pub slot: Option<usize>,
}

impl Operation for Segments {
    fn name(&self) -> &'static str {
        "segments"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let outputs = Outputs::of(&inputs[0], self.slot)?;
        let part = chosen(&outputs, self.output.as_deref())?;
        let (mut map, spec) = Map::new(part, outputs.picture, self.keep_padding)?;
        let refuse = |message: &str, help: &str| Err(StageError::new(message, help).at("threshold"));
        let classes = match self.threshold.or((part.ending == Ending::Sigmoid).then_some(0.5)) {
            _ if map.channels > 1 && self.threshold.is_some() => {
                return refuse("the model gives each class a channel, so the likeliest is taken", "remove `threshold`");
            }
            _ if map.channels > 1 => within("output", map.channels as usize, 2..=1 << 16)?,
            Some(level) => {
                map.level = within("threshold", level, f32::MIN..=f32::MAX)?;
                2
            }
            None if part.is_whole => stated_names(outputs.file()).map_or(usize::MAX, |names| names.len()),
            None => {
                let help = "set `threshold` to 0 for logits or to 0.5 for chances, or use `dense` for other values";
                return refuse("the model gives one channel of floats, and does not say what they are", help);
            }
        };
        let is_narrow = classes <= 256;
        let routine = Routine::new("segments").on_cpu(
            #[inline(always)]
            move |tile| {
                let floats = floats(tile.input(0));
                for y in tile.rows() {
                    let class = |x| match largest((0..map.channels).map(|channel| map.at(floats, [x, y], channel))) {
                        (class, _) if map.channels > 1 => class,
                        (_, value) if map.level.is_nan() => value as u32,
                        (_, value) => (value > map.level).into(),
                    };
                    if is_narrow {
                        (0..).zip(tile.row_mut::<u8>(0, y)).for_each(|(x, to)| *to = class(x).min(255) as u8);
                    } else {
                        (0..).zip(tile.row_mut::<u16>(0, y)).for_each(|(x, to)| *to = class(x).min(65535) as u16);
                    }
                }
            },
        );
        let spec = spec.spanning(if is_narrow { Format::Gray8 } else { Format::Gray16 });
        lowering.routine(map.on_gpu(routine, &["segments"]), &[&inputs[0]], spec)
    }
}

/// Makes an `f32` picture of one channel of a network's output, such as depths or disparities. A letterbox's padding is
/// cut off.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Dense {
    /// The name of the model's output. By default the first that has rows and columns.
    pub output: Option<String>,
    /// Which channel, from 0, if the output has several.
    pub channel: Option<u32>,
    /// Whether to scale each frame so that its least value is 0 and its greatest 1, as suits relative depth. False by
    /// default.
    pub normalize: bool,
    /// Whether to keep the rows and columns that show nothing of the source. False by default.
    pub keep_padding: bool,
    /// Which of a batch's pictures it is for, from 0.
    pub slot: Option<usize>,
}

/// The least of its finite values, and how far the others reach from that, or 1 if they do not.
fn span(map: &Map, floats: &[f32]) -> [f32; 2] {
    let row = |y| (0..map.width as usize).map(move |x| map.at(floats, [x, y], 0));
    let values = (0..map.height as usize).flat_map(row).filter(|value| value.is_finite());
    let [least, most] =
        values.fold([f32::INFINITY, f32::NEG_INFINITY], |[least, most], it| [least.min(it), most.max(it)]);
    [least, if most > least { most - least } else { 1.0 }]
}

impl Operation for Dense {
    fn name(&self) -> &'static str {
        "dense"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let outputs = Outputs::of(&inputs[0], self.slot)?;
        let (mut map, spec) = Map::new(chosen(&outputs, self.output.as_deref())?, outputs.picture, self.keep_padding)?;
        let Some(channel) = self.channel.or((map.channels == 1).then_some(0)) else {
            let help = "give a `channel`, or use `segments` if they are classes";
            return Err(StageError::new(format!("the output has {} channels", map.channels), help).at("channel"));
        };
        map.first += within("channel", channel, 0..=map.channels - 1)? * map.channel;
        let normalize = self.normalize;
        let routine = Routine::new("dense").undivided().on_cpu(move |tile| {
            let floats = floats(tile.input(0));
            let [least, reach] = if normalize { span(&map, floats) } else { [0.0, 1.0] };
            for y in tile.rows() {
                for (x, to) in (0..).zip(tile.row_mut(0, y)) {
                    *to = cell(((map.at(floats, [x, y], 0) - least) / reach).into());
                }
            }
        });
        let routine = map.on_gpu(routine, if normalize { &["span", "normalized"] } else { &["dense"] });
        lowering.routine(routine, &[&inputs[0]], spec.spanning(Format::F32))
    }
}
