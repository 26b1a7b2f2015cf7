use planeflow::Size;
use planeflow::primitive::{Formula, Lowering, Operation, Picture, StageError, Value};
use planeflow::surface::BayerOrder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::mosaic_of;
use crate::ops::computed;

const MOST_GAIN: f64 = 16.0;
const MOST_NODES: usize = 128;
const MOST_COEFFICIENTS: usize = 4;

/// Corrects a mosaic for a lens that is darker, or of another colour, towards its edge: `(value - black) * gain + black`,
/// with the gain from `grid` or `radial`. The depth stays, so bright corners can clip at white.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Shading {
    /// The value of black, in the input's depth. 0 by default.
    pub black: u16,
    /// One table of gains from 0 to 16, or those of red, green and blue, or of red, the green in its rows, the other
    /// green and blue. Each is 2 to 128 rows of 2 to 128, spread evenly from corner pixel to corner pixel, and bilinear
    /// between.
    pub grid: Vec<Vec<Vec<f64>>>,
    /// `[k1, k2, ...]`, up to 4, for a gain of `1 + k1 r^2 + k2 r^4 + ...`, where r is 1 at the farthest corner. There are 1,
    /// 3 or 4 such lists, as for `grid`.
    pub radial: Vec<Vec<f64>>,
    /// The x and y, in pixels, from which `radial` measures. By default the middle.
    pub center: Option<[f64; 2]>,
}

/// The entry of each photosite of the 2x2 cell, by row and then column.
fn by_site<T>(entries: &[T], order: BayerOrder) -> Result<[[&T; 2]; 2], StageError> {
    let [red, red_green, blue_green, blue] = match entries {
        [all] => [all; 4],
        [red, green, blue] => [red, green, green, blue],
        [red, red_green, blue_green, blue] => [red, red_green, blue_green, blue],
        _ => {
            let help = "give 1 for all colours, 3 for red, green and blue, or 4 with one for each green";
            return Err(StageError::new(format!("there are gains for {} colours", entries.len()), help));
        }
    };
    let entry = |x, y| match order.seen_from(x, y) {
        BayerOrder::Rggb => red,
        BayerOrder::Grbg => red_green,
        BayerOrder::Gbrg => blue_green,
        BayerOrder::Bggr => blue,
    };
    Ok([0, 1].map(|y| [0, 1].map(|x| entry(x, y))))
}

fn check_gain(gain: f64) -> Result<(), StageError> {
    let error = || StageError::new(format!("a gain would be {gain}"), format!("keep each from 0 to {MOST_GAIN}"));
    (0.0..=MOST_GAIN).contains(&gain).then_some(()).ok_or_else(error)
}

fn line<T>(length: u32, entry: impl Fn(usize) -> T) -> Vec<T> {
    (0..length as usize).map(entry).collect()
}

struct Grid {
    /// Across and down.
    nodes: [usize; 2],
    /// A table for each photosite of the cell, one after another.
    gains: Vec<f32>,
}

impl Grid {
    fn new(tables: &[Vec<Vec<f64>>], order: BayerOrder) -> Result<Self, StageError> {
        let sites = by_site(tables, order)?;
        let nodes = [tables[0].first().map_or(0, Vec::len), tables[0].len()];
        let is_even = |table: &Vec<Vec<f64>>| table.len() == nodes[1] && table.iter().all(|row| row.len() == nodes[0]);
        if !tables.iter().all(is_even) || !nodes.iter().all(|count| (2..=MOST_NODES).contains(count)) {
            let help = format!("give every table the same 2 to {MOST_NODES} rows of 2 to {MOST_NODES} gains");
            return Err(StageError::new("the grid is uneven, too small or too large", help));
        }
        let gains = sites.into_iter().flatten().flatten().flatten();
        Ok(Self { nodes, gains: gains.map(|&gain| check_gain(gain).map(|()| gain as f32)).collect::<Result<_, _>>()? })
    }

    fn gain<'f>(&self, pixel: &'f Formula, size: Size) -> Value<'f> {
        let [across, down] = self.nodes;
        // For each pixel of an axis: its part of the index of the node before it, and how far past that it lies.
        let axis = |length: u32, nodes: usize, node_step: usize, site_step: usize| -> (Vec<i32>, Vec<f32>) {
            let place = |at: usize| {
                let position = (at * (nodes - 1)) as f64 / f64::from(length.max(2) - 1);
                let node = (position as usize).min(nodes - 2);
                ((node * node_step + at % 2 * site_step) as i32, (position - node as f64) as f32)
            };
            line(length, place).into_iter().unzip()
        };
        let (columns, rights) = axis(size.width, across, 1, across * down);
        let (rows, downs) = axis(size.height, down, across, 2 * across * down);
        let corner = pixel.per_column(&columns) + pixel.per_row(&rows);
        let mix = |from: Value<'f>, to: Value<'f>, share: Value<'f>| from + (to - from) * share;
        let [top, bottom] = [0, across].map(|start| {
            let [left, right] = [start, start + 1].map(|start| pixel.lookup(&self.gains[start..], corner));
            mix(left, right, pixel.per_column(&rights))
        });
        mix(top, bottom, pixel.per_row(&downs))
    }
}

struct Radial<'a> {
    sites: [[&'a Vec<f64>; 2]; 2],
    center: [f64; 2],
}

impl<'a> Radial<'a> {
    fn new(lists: &'a [Vec<f64>], order: BayerOrder, center: [f64; 2]) -> Result<Self, StageError> {
        for list in lists {
            if !(1..=MOST_COEFFICIENTS).contains(&list.len()) {
                let help = format!("give each colour 1 to {MOST_COEFFICIENTS}");
                return Err(StageError::new(format!("a colour has {} coefficients", list.len()), help));
            }
            let gain = |square: f64| 1.0 + list.iter().rev().fold(0.0, |sum, k| (sum + k) * square);
            (0..=256).rev().try_for_each(|step| check_gain(gain(f64::from(step) / 256.0)))?;
        }
        Ok(Self { sites: by_site(lists, order)?, center })
    }

    fn gain<'f>(&self, pixel: &'f Formula, size: Size) -> Value<'f> {
        let sides = [(size.width, self.center[0]), (size.height, self.center[1])];
        let farthest: f64 =
            sides.map(|(length, center)| center.max(f64::from(length - 1) - center)).iter().map(|far| far * far).sum();
        let [across, down] = sides.map(|(length, center)| {
            line(length, |at| ((at as f64 - center) * (at as f64 - center) / farthest.max(f64::MIN_POSITIVE)) as f32)
        });
        let square = pixel.per_column(&across) + pixel.per_row(&down);
        let is_odd = pixel.per_column(&line(size.width, |x| x as i32 % 2));
        let coefficient = |index: usize| {
            let of_site = |x: usize, y: usize| self.sites[y % 2][x].get(index).map_or(0.0, |&k| k as f32);
            let [even, odd] = [0, 1].map(|x| pixel.per_row(&line(size.height, |y| of_site(x, y))));
            is_odd.select(odd, even)
        };
        let terms = self.sites.as_flattened().iter().map(|list| list.len()).max().unwrap_or(0);
        (0..terms).rev().fold(pixel.constant(0.0), |sum, index| (sum + coefficient(index)) * square) + 1.0
    }
}

enum Gains<'a> {
    Grid(Grid),
    Radial(Radial<'a>),
}

impl Shading {
    fn gains(&self, order: BayerOrder, size: Size) -> Result<Gains<'_>, StageError> {
        let last = [size.width, size.height].map(|side| f64::from(side - 1));
        let center = self.center.unwrap_or(last.map(|last| last / 2.0));
        match (self.grid.is_empty(), self.radial.is_empty()) {
            (true, true) => Err(StageError::new("it has no gains", "give `grid` or `radial`").at("op")),
            (false, false) => Err(StageError::new("it has both `grid` and `radial`", "remove one").at("radial")),
            (false, _) if self.center.is_some() => {
                Err(StageError::new("`center` is only for `radial`", "remove it").at("center"))
            }
            (false, _) => Grid::new(&self.grid, order).map(Gains::Grid).map_err(|error| error.at("grid")),
            _ if !center.iter().zip(last).all(|(at, last)| (0.0..=last).contains(at)) => {
                let help = format!("keep x from 0 to {}, and y from 0 to {}", last[0], last[1]);
                Err(StageError::new(format!("the centre {center:?} is outside the picture"), help).at("center"))
            }
            _ => Radial::new(&self.radial, order, center).map(Gains::Radial).map_err(|error| error.at("radial")),
        }
    }
}

impl Operation for Shading {
    fn name(&self) -> &'static str {
        "shading"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        let mosaic = mosaic_of(spec)?;
        let (black, white) = (i32::from(self.black), i32::from(mosaic.white()));
        if black >= white {
            let message = format!("a black of {black} does not fit {}", spec.format);
            return Err(StageError::new(message, format!("give 0 to {}", white - 1)).at("black"));
        }
        let gains = self.gains(mosaic.order(), spec.size)?;
        let corrected = lowering.formula(spec.format.element(), |pixel| {
            let light = pixel.read(channels[0]) - black;
            let gain = match &gains {
                Gains::Grid(grid) => grid.gain(pixel, spec.size),
                Gains::Radial(radial) => radial.gain(pixel, spec.size),
            };
            vec![(light * gain + black).round(0, white)]
        })?;
        Ok(Picture::new(spec.with_format(computed(spec.format)), corrected))
    }
}
