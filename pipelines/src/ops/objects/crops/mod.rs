//! The `crops` stage.

mod batch;
mod cutting;
mod rows;
mod turns;

use batch::Batch;
use cutting::{Color, Cutting, MIDDLE_LEVEL, SAMPLE_SCALE};
use planeflow::payload::{DataType, List, ListWriter, TensorSpec, Tensors};
use planeflow::primitive::{Absent, Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine};
use planeflow::surface::{Component, Element, Format, Tensor};
use planeflow::{EngineKind, FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::keys;
use crate::ops::items::{boxes_in, check_source, overflow};
use crate::ops::simd::with_simd;
use crate::ops::{Affine, ChannelOrder, Convert, TensorLayout, TensorType, within};

/// The further output that lists the boxes in the slots.
pub(in crate::ops) const CHOSEN: &str = "chosen";
const MOST_SLOTS: usize = 1024;
const LONGEST_SIDE: u32 = 4096;
const MOST_THREADS: u32 = 256;
/// A thread's rows, and how many of those it reads at once.
const ROWS: u32 = 16;
const GROUP: u32 = 2;

/// How a picture gets the size of a model's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fit {
    /// It keeps its shape, between bars.
    Letterbox,
    /// It fills the input.
    Stretch,
}

/// Cuts each box of a list out of a picture, and makes a batch of tensors of them for `infer`, in one pass. Its `inputs`
/// are the picture and the list. Slots with no box are zeros. `NAME/chosen` lists the boxes in the slots, and counts the
/// rest as overflow. Objects that have an `id` take turns then.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Crops {
    /// Each crop's width and height, up to 4096.
    #[serde(deserialize_with = "keys::size")]
    #[schemars(with = "[u32; 2]")]
    pub size: Size,
    /// The slots of the batch, up to 1024. A model runs on all of them. 32 by default.
    #[serde(default = "usual_capacity")]
    pub capacity: usize,
    /// How far each side of a box is moved out first, as a share of the box's size. 0 by default.
    #[serde(default)]
    #[schemars(extend("live" = true))]
    pub margin: f32,
    /// How a box gets that size: "stretch" by default, or "letterbox", between black bars.
    #[serde(default = "usual_fit")]
    #[schemars(extend("live" = true))]
    pub fit: Fit,
    /// One mean, or one each for red, green and blue, where white is 1. 0 by default.
    #[serde(default, deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>", extend("live" = true))]
    pub mean: Vec<f64>,
    /// The standard deviation, given as `mean` is. 1 by default.
    #[serde(default, deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>", extend("live" = true))]
    pub std: Vec<f64>,
    /// f32 by default.
    #[serde(default)]
    pub dtype: TensorType,
    /// Channels first by default.
    #[serde(default)]
    pub layout: TensorLayout,
    /// The order of the output's colours. Red first by default.
    pub order: Option<ChannelOrder>,
}

fn usual_fit() -> Fit {
    Fit::Stretch
}

fn usual_capacity() -> usize {
    32
}

/// The scale and the shift that take the source's pixels to those of `picture`.
fn from_source(picture: &FrameSpec) -> Result<[[f32; 2]; 2], StageError> {
    let size = [picture.size.width, picture.size.height].map(f64::from);
    let [near, far] = [[0.0; 2], size].map(|corner| picture.to_source(corner));
    let is_even = |shares: [f64; 2]| {
        let found = picture.to_source([0, 1].map(|axis| shares[axis] * size[axis]));
        (0..2).all(|axis| (found[axis] - near[axis] - shares[axis] * (far[axis] - near[axis])).abs() < 0.01)
    };
    if !(near[0] < far[0] && near[1] < far[1] && [[0.0, 1.0], [0.5, 0.5], [0.8, 0.3]].into_iter().all(is_even)) {
        let message = "its picture has been flipped, turned or warped, and boxes are in the source's pixels";
        return Err(StageError::new(message, "name the picture from before that stage in `inputs`").at("inputs"));
    }
    let scale = [0, 1].map(|axis| size[axis] / (far[axis] - near[axis]));
    Ok([scale, [0, 1].map(|axis| -near[axis] * scale[axis])].map(|pair| pair.map(|number| number as f32)))
}

/// The kernel's lines that fill `samples`. Chroma that lies in pairs is read in pairs.
fn blend_samples(format: Format, parts: &[Component]) -> String {
    let call = |Component { plane, lanes, .. }: Component, lane, is_pair, index: usize| {
        let taps = index.min(1);
        format!(
            "blend<{lanes}, {is_pair}>(s.input(0, {plane}), {lane}, along.of[{taps}], down.of[{taps}], samples + {index});"
        )
    };
    match format {
        Format::Nv12 => call(parts[0], 0, false, 0) + &call(parts[1], 0, true, 1),
        _ => parts.iter().enumerate().map(|(index, &part)| call(part, part.lane, false, index)).collect(),
    }
}

/// The kernel's lines that ask for each plane's rows.
fn look_ahead(parts: &[Component]) -> String {
    let call = |parts: &[Component]| {
        let Component { plane, lanes, shared_by: [across, _], .. } = parts[0];
        format!("look_ahead<{lanes}>(s.input(0, {plane}), spans[0], {across}, rows, {});", plane.min(1))
    };
    parts.chunk_by(|one, other| one.plane == other.plane).map(call).collect()
}

impl Crops {
    /// Planar single-precision crops of `size`, with values from 0 to 1.
    pub fn new(size: Size) -> Self {
        Self {
            size,
            capacity: usual_capacity(),
            margin: 0.0,
            fit: usual_fit(),
            mean: Vec::new(),
            std: Vec::new(),
            dtype: TensorType::F32,
            layout: TensorLayout::Chw,
            order: None,
        }
    }

    fn is_bgr(&self) -> bool {
        self.order == Some(ChannelOrder::Bgr)
    }

    fn colors(&self, picture: &FrameSpec, count: usize, lowering: &mut Lowering) -> Result<[Color; 3], StageError> {
        let given =
            |key, values: &[f64], usual| keys::per_channel(key, if values.is_empty() { usual } else { values }, count);
        let means = given("mean", &self.mean, &[0.0])?;
        let deviations = given("std", &self.std, &[1.0])?;
        if means.iter().any(|mean| mean.abs() > 1.0) {
            lowering.warn("a `mean` is above 1, which is white; divide `mean` and `std` by 255");
        }
        let to_rgb = picture.format.is_yuv().then(|| Affine::yuv_to_rgb(picture));
        let mut colors = [Color::default(); 3];
        for (index, (mean, deviation)) in means.into_iter().zip(deviations).enumerate() {
            let normalized = |level: f64| ((level / 255.0 - mean) / deviation) as f32 + 0.0;
            let weight = |of: usize| to_rgb.as_ref().map_or(f64::from(of == index), |affine| affine.rows[index][of]);
            let offset = to_rgb.as_ref().map_or(0.0, |affine| affine.offsets[index]);
            colors[index] = Color {
                weights: [0, 1, 2].map(|of| (weight(of) / SAMPLE_SCALE / 255.0 / deviation) as f32),
                offset: normalized(offset + MIDDLE_LEVEL * (0..3).map(weight).sum::<f64>()),
                black: normalized(0.0),
                white: normalized(255.0),
            };
            if deviation <= 0.0 || ![-1000.0, 1000.0].iter().all(|&level| normalized(level).is_finite()) {
                return Err(StageError::new(
                    format!("a `std` of {deviation} cannot divide"),
                    "give positive deviations",
                )
                .at("std"));
            }
        }
        Ok(colors)
    }

    fn on_cpu<const N: usize>(&self, cutting: Cutting, parts: [Component; N], boxes: List) -> Routine {
        let is_planar = self.layout == TensorLayout::Chw;
        let batch = Batch { cutting, parts, is_planar, is_half: self.dtype == TensorType::F16, is_bgr: self.is_bgr() };
        let slots = self.capacity;
        Routine::new("crops").undivided().with_scratch(batch.scratch_bytes()).on_cpu(move |tile| {
            let [picture, list] = [0, 1].map(|index| tile.input(index));
            let rows = || boxes.items_of(list).map(|item| item.cells());
            let isa = tile.isa();
            let scratch = tile.scratch();
            let output = tile.packed_mut().expect("tensors are packed");
            with_simd!(isa, simd => batch.run(simd, picture, rows().take(slots), scratch, output));
            let mut beside = tile.beside(0);
            let mut chosen = ListWriter::new(&mut beside);
            rows().for_each(|row| chosen.push_cells(row));
            chosen.add_overflow(overflow(list));
        })
    }

    fn routine(&self, cutting: Cutting, format: Format, parts: &[Component], boxes: &List) -> Routine {
        let routine = match *parts {
            [first, second, third] => self.on_cpu(cutting, [first, second, third], boxes.clone()),
            _ => self.on_cpu(cutting, [parts[0]], boxes.clone()),
        };
        let Size { width, height } = self.size;
        let threads = width.div_ceil(width.div_ceil(MOST_THREADS)).next_multiple_of(32);
        let [picture_width, picture_height] = cutting.picture;
        let [shared_across, shared_down] = parts[parts.len() - 1].shared_by;
        let source = format!(
            "enum {{ WIDTH = {width}, HEIGHT = {height}, COLORS = {}, IS_PLANAR = {}, IS_HALF = {}, IS_BGR = {}, \
             IS_YUV = {}, THREADS = {threads}, ROWS = {ROWS}, GROUP = {GROUP}, PICTURE_WIDTH = {picture_width}, \
             PICTURE_HEIGHT = {picture_height}, SHARED_ACROSS = {shared_across}, SHARED_DOWN = {shared_down} }};\n{}",
            parts.len(),
            self.layout == TensorLayout::Chw,
            self.dtype == TensorType::F16,
            self.is_bgr(),
            format.is_yuv(),
            include_str!("crops.cuh")
                .replace("BLEND_SAMPLES", &blend_samples(format, parts))
                .replace("LOOK_AHEAD", &look_ahead(parts))
        );
        let blocks = [width.div_ceil(threads) * height.div_ceil(ROWS), self.capacity as u32];
        let operations = 20 * parts.len() * self.capacity * self.size.area() as usize;
        let routine = routine.with_effort(EngineKind::Cpu, operations, 0).with_effort(EngineKind::Gpu, operations, 0);
        // SAFETY: the kernel writes each slot's crop and row, and the rest of the batch's surface.
        unsafe { routine.on_gpu(source, [Launch::new("crops", blocks, threads)]) }
            .with_table(bytemuck::bytes_of(&cutting))
    }

    fn tensors(&self, colors: usize) -> Result<Tensors, StageError> {
        let Size { width, height } = self.size;
        let [width, height] = [within("size", width, 1..=LONGEST_SIDE)?, within("size", height, 1..=LONGEST_SIDE)?];
        let is_planar = self.layout == TensorLayout::Chw;
        let sides = if is_planar {
            [colors, height as usize, width as usize]
        } else {
            [height as usize, width as usize, colors]
        };
        let (element, data_type) =
            if self.dtype == TensorType::F16 { (Element::F16, DataType::F16) } else { (Element::F32, DataType::F32) };
        let slots = within("capacity", self.capacity, 1..=MOST_SLOTS)?;
        let format = Tensor::new(element, colors, is_planar).map_or(Format::F32, Format::Tensor);
        let array = TensorSpec::new("crops", data_type, [&[slots], &sides[..]].concat());
        Tensors::new([array], vec![FrameSpec::new(format, self.size); slots]).map_err(|error| error.at("capacity"))
    }
}

impl Operation for Crops {
    fn name(&self) -> &'static str {
        "crops"
    }

    fn inputs(&self) -> usize {
        2
    }

    fn takes_content(&self, input: usize) -> bool {
        input == 1
    }

    /// Boxes of an earlier frame would cut the wrong places.
    fn when_absent(&self, _: usize) -> Option<Absent> {
        Some(Absent::Skip)
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let boxes = boxes_in(&inputs[1])?;
        let picture = match inputs[0].spec.format {
            format if format.element() == Element::U8 && !matches!(format, Format::Bayer(_)) => inputs[0].clone(),
            format => Convert::new(if format.is_gray() { Format::Gray8 } else { Format::Rgb8 })
                .lower(&inputs[..1], lowering)?,
        };
        let spec = &picture.spec;
        check_source(spec, &inputs[1].spec)?;
        let parts: Vec<Component> = spec.format.components().take(3).collect();
        let tensors = self.tensors(parts.len())?;
        let [scale, shift] = from_source(spec)?;
        let cutting = Cutting {
            colors: self.colors(spec, parts.len(), lowering)?,
            scale,
            shift,
            margin: within("margin", self.margin, 0.0..=10.0)?,
            keeps_aspect: (self.fit == Fit::Letterbox).into(),
            picture: [spec.size.width, spec.size.height],
            crop: [self.size.width, self.size.height],
        };
        let list = turns::choose(&inputs[1], boxes, self.capacity, lowering)?;
        let read = list.spec.content_as().unwrap_or(boxes);
        let chosen = boxes.reshaped(boxes.columns(), self.capacity)?.spec(&list.spec);
        let routine = self.routine(cutting, spec.format, &parts, read);
        Ok(lowering.routine_with(routine, &[&picture, &list], tensors.spec(), &[(CHOSEN, chosen)])?.0)
    }
}
