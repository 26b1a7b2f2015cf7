use planeflow::primitive::{Channel, Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::{Element, Format};
use planeflow::{FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::counting::{ByteCounts, RUNNING_TOTAL};
use super::luma::with_luma;

const MOST_TILES: u32 = 32;
const THREADS: u32 = 1024;

/// Equalises `gray8`, or YUV's luma, tile by tile with limited contrast, as OpenCV's CLAHE.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Clahe {
    /// The most that contrast may grow, or 0 for no limit. 40 by default, as in OpenCV; 2 to 4 looks natural.
    pub clip: f64,
    /// How many across and down, from 1 to 32 and fewer than the pixels. `[8, 8]` by default.
    pub tiles: [u32; 2],
}

impl Default for Clahe {
    fn default() -> Self {
        Self { clip: 40.0, tiles: [8, 8] }
    }
}

#[derive(Clone, Copy)]
struct Grid {
    across: usize,
    /// Of a tile. The last ones reach past the picture, into its mirror image.
    size: [usize; 2],
    /// The most that a value may count for in a tile.
    limit: u32,
}

impl Grid {
    fn counts(&self, tile: &Tile, [column, row]: [usize; 2]) -> [u32; 256] {
        let (input, mut counts) = (tile.input(0), ByteCounts::new());
        let ([width, height], Size { height: rows, .. }) = (self.size, input.layout().size());
        let (left, top) = (column * width, row * height);
        let mirrored = |at: usize, length: usize| if at < length { at } else { 2 * (length - 1) - at };
        for row in (top..top + height).map(|y| input.row::<u8>(0, mirrored(y, rows as usize))) {
            let inside = row.len().clamp(left, left + width);
            counts.add(row.get(left..inside).unwrap_or_default());
            (inside..left + width).for_each(|x| counts.add(&[row[mirrored(x, row.len())]]));
        }
        std::array::from_fn(|value| counts.of(value, 0, 1))
    }

    /// The tiles' curves, laid out as the tiles are. What is clipped is shared out, and its remainder goes to evenly spaced values.
    fn curves(&self, tile: &mut Tile) {
        for [column, row] in tile.rows().flat_map(|row| (0..self.across).map(move |column| [column, row])) {
            let (counts, mut up_to) = (self.counts(tile, [column, row]), 0);
            let clipped: u32 = counts.iter().map(|count| count.saturating_sub(self.limit)).sum();
            let (rest, scale) = (clipped % 256, 255.0 / (self.size[0] * self.size[1]) as f32);
            let step = 256 / rest.max(1);
            for ((value, entry), count) in (0..).zip(&mut tile.row_mut::<u8>(0, row)[256 * column..]).zip(counts) {
                up_to += count.min(self.limit) + clipped / 256 + u32::from(value % step == 0 && value / step < rest);
                *entry = (up_to as f32 * scale).round_ties_even() as u8;
            }
        }
    }
}

impl Clahe {
    fn grid(&self, size: Size) -> Result<Grid, StageError> {
        let sides = [size.width, size.height];
        let most = sides.map(|side| (side - 1).clamp(1, MOST_TILES));
        if (0..2).any(|axis| !(1..=most[axis]).contains(&self.tiles[axis])) {
            let message = format!("{size} cannot be divided into {:?} tiles", self.tiles);
            return Err(StageError::new(message, format!("use from [1, 1] to {most:?}")).at("tiles"));
        } else if !(0.0..f64::INFINITY).contains(&self.clip) {
            return Err(StageError::new(format!("`clip` cannot be {}", self.clip), "use 0 or more").at("clip"));
        }
        // Unless both sides divide, OpenCV lengthens the tiles on both. A line of pixels has nothing to mirror.
        let is_exact = (0..2).all(|axis| sides[axis].is_multiple_of(self.tiles[axis]));
        let length = |axis: usize| (sides[axis] / self.tiles[axis] + u32::from(!is_exact && sides[axis] > 1)) as usize;
        let size = [length(0), length(1)];
        let limit = if self.clip > 0.0 { (self.clip * (size[0] * size[1]) as f64 / 256.0) as u32 } else { u32::MAX };
        Ok(Grid { across: self.tiles[0] as usize, size, limit: limit.max(1) })
    }

    fn equalized(&self, gray: &Picture, lowering: &mut Lowering) -> Result<Channel, StageError> {
        let (grid @ Grid { across, size: [width, height], limit }, size) = (self.grid(gray.spec.size)?, gray.spec.size);
        let source = format!(
            "const int ACROSS = {across}, WIDTH = {width}, HEIGHT = {height}, THREADS = {THREADS};\n\
             const u32 LIMIT = {limit}u;\n{RUNNING_TOTAL}\n{}",
            include_str!("clahe.cuh")
        );
        let routine = Routine::new("curves").on_cpu(move |tile| grid.curves(tile));
        // SAFETY: each block writes its own tile's curve.
        let routine = unsafe { routine.on_gpu(source, [Launch::new("curves", self.tiles, THREADS)]) };
        let output = FrameSpec::new(Format::Gray8, Size::new(256 * self.tiles[0], self.tiles[1]));
        let curves = lowering.routine(routine, &[gray], output)?.channels[0];

        // For each column or row: the curves of the tiles on both sides of it, and the second one's share.
        let [columns, rows] = [(size.width, 0, 256), (size.height, 1, 1)].map(|(length, axis, stride)| {
            let places = || (0..length).map(|at| at as f32 * (1.0 / grid.size[axis] as f32) - 0.5);
            let tile =
                |place: f32, step: i32| (place.floor() as i32 + step).clamp(0, self.tiles[axis] as i32 - 1) * stride;
            let tiles: [Vec<i32>; 2] = [0, 1].map(|step| places().map(|place| tile(place, step)).collect());
            (tiles, places().map(|place| place - place.floor()).collect::<Vec<f32>>())
        });
        let blended = lowering.formula(Element::U8, |f| {
            let (value, right, lower) = (f.read(gray.channels[0]), f.per_column(&columns.1), f.per_row(&rows.1));
            let [above, below] = rows.0.each_ref().map(|row| {
                let [a, b] =
                    columns.0.each_ref().map(|column| f.fetch(curves, f.per_column(column) + value, f.per_row(row)));
                a * (1.0 - right) + b * right
            });
            vec![(above * (1.0 - lower) + below * lower).round(0, 255)]
        });
        Ok(blended?[0])
    }
}

impl Operation for Clahe {
    fn name(&self) -> &'static str {
        "clahe"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        with_luma(&inputs[0], lowering, |gray, lowering| self.equalized(gray, lowering))
    }
}
