//! The way back from a picture's coordinates to its source's.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::FrameSpec;
use crate::Size;

const VERSION: u32 = 1;
/// How far a grid may be from the warp that it stands for, in pixels of that warp's input.
const TOLERANCE: f64 = 0.01;
const WIDEST_SPACING: u32 = 256;

/// From one picture's coordinates to another's.
pub(crate) type PointMap = Arc<dyn Fn([f64; 2]) -> [f64; 2] + Send + Sync>;

/// One stage's change of coordinates, undone.
#[derive(Clone)]
pub(super) enum Back {
    Plain(Mapping),
    /// With the size of the picture whose points it takes.
    Function(PointMap, Size),
}

impl Back {
    pub(super) fn of(&self, point: [f64; 2]) -> [f64; 2] {
        match self {
            Self::Plain(mapping) => mapping.of(point),
            Self::Function(function, _) => function(point),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mapping {
    Moved { scale: [f64; 2], shift: [f64; 2] },
    Transposed,
    Grid(Grid),
}

impl Mapping {
    fn of(&self, point: [f64; 2]) -> [f64; 2] {
        match self {
            Self::Moved { scale, shift } => [0, 1].map(|axis| (point[axis] - shift[axis]) / scale[axis]),
            Self::Transposed => [point[1], point[0]],
            Self::Grid(grid) => grid.of(point),
        }
    }
}

/// A warp's points at every `spacing` pixels, row by row. `None` stands for one that lies nowhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Grid {
    spacing: u32,
    columns: usize,
    points: Vec<Option<[f64; 2]>>,
}

/// The corners of the cells that cover a picture, row by row.
fn corners(size: Size, spacing: u32) -> impl Iterator<Item = [f64; 2]> {
    let along = move |side: u32| (0..=side.div_ceil(spacing)).map(move |step| f64::from(step * spacing));
    along(size.height).flat_map(move |y| along(size.width).map(move |x| [x, y]))
}

impl Grid {
    /// The coarsest that is within the tolerance, or one with a point for every pixel.
    fn sampling(function: &PointMap, size: Size) -> Self {
        let finite = |point| Some(function(point)).filter(|back| back.iter().all(|side| side.is_finite()));
        let mut spacing = WIDEST_SPACING;
        loop {
            let columns = size.width.div_ceil(spacing) as usize + 1;
            let grid = Self { spacing, columns, points: corners(size, spacing).map(finite).collect() };
            let is_near = |point: [f64; 2]| {
                let is_outside = point[0] > size.width.into() || point[1] > size.height.into();
                let [x, y] = grid.of(point);
                is_outside || finite(point).is_none_or(|back| (back[0] - x).hypot(back[1] - y) <= TOLERANCE)
            };
            if spacing == 1 || corners(size, spacing / 2).all(is_near) {
                return grid;
            }
            spacing /= 2;
        }
    }

    fn is_whole(&self) -> bool {
        let has_cell = self.columns >= 2 && self.points.len() / self.columns >= 2;
        self.spacing > 0 && has_cell && self.points.len().is_multiple_of(self.columns)
    }

    fn of(&self, point: [f64; 2]) -> [f64; 2] {
        let cell = |at: f64, corners: usize| {
            let place = at / f64::from(self.spacing);
            let first = (place as usize).min(corners - 2);
            (first, place - first as f64)
        };
        let (column, across) = cell(point[0], self.columns);
        let (row, down) = cell(point[1], self.points.len() / self.columns);
        let mix = |[a, b]: [[f64; 2]; 2], share: f64| [0, 1].map(|axis| a[axis] + (b[axis] - a[axis]) * share);
        let along = |row: usize| {
            let ends = [0, 1].map(|step| self.points[row * self.columns + column + step].unwrap_or([f64::NAN; 2]));
            mix(ends, across)
        };
        mix([along(row), along(row + 1)], down)
    }
}

/// [`FrameSpec::to_source`] as data, which serde can store or send.
///
/// Resizes, crops, pads, flips and quarter turns are exact. Other warps are grids, within about 0.01 pixel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Geometry(Stored);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    version: u32,
    source_size: [u32; 2],
    /// From the source onwards.
    steps: Vec<Mapping>,
}

impl From<Geometry> for Stored {
    fn from(geometry: Geometry) -> Self {
        geometry.0
    }
}

impl TryFrom<Stored> for Geometry {
    type Error = String;

    fn try_from(stored: Stored) -> Result<Self, String> {
        if stored.version != VERSION {
            Err(format!("this geometry is of version {}; use a release that reads it", stored.version))
        } else if stored.steps.iter().any(|step| matches!(step, Mapping::Grid(grid) if !grid.is_whole())) {
            Err("a grid of this geometry lacks points; store it again".into())
        } else {
            Ok(Self(stored))
        }
    }
}

impl Geometry {
    /// Defines `double2 to_source(const double* numbers, double2 point)`, which gives the bits of
    /// [`to_source`](Self::to_source) in a routine's kernel.
    #[doc(hidden)]
    pub const CUDA_SOURCE: &str = include_str!("geometry.cuh");

    /// What that function takes, for a routine's [table](crate::routine::Routine::with_table).
    #[doc(hidden)]
    pub fn numbers(&self) -> Vec<f64> {
        let mut numbers = Vec::new();
        for step in self.0.steps.iter().rev() {
            match step {
                Mapping::Moved { scale, shift } => numbers.extend([1.0, scale[0], scale[1], shift[0], shift[1]]),
                Mapping::Transposed => numbers.push(2.0),
                Mapping::Grid(Grid { spacing, columns, points }) => {
                    numbers.extend([3.0, f64::from(*spacing), *columns as f64, (points.len() / columns) as f64]);
                    numbers.extend(points.iter().flat_map(|point| point.unwrap_or([f64::NAN; 2])));
                }
            }
        }
        numbers.push(0.0);
        numbers
    }

    /// Where a point lies in the source's picture. It is not a number where a warp shows nothing.
    pub fn to_source(&self, point: [f64; 2]) -> [f64; 2] {
        self.0.steps.iter().rev().fold(point, |point, step| step.of(point))
    }

    /// The size of that picture.
    pub fn source_size(&self) -> Size {
        let [width, height] = self.0.source_size;
        Size::new(width, height)
    }
}

impl FrameSpec {
    /// The same picture, whose way back to its source is `geometry`.
    pub fn with_geometry(self, geometry: &Geometry) -> Self {
        let steps_back = geometry.0.steps.iter().cloned().map(Back::Plain).collect();
        Self { steps_back, source_size: Some(geometry.source_size()), ..self }
    }

    /// The way back to the source, as data. It samples any warp, so ask once and not for each frame.
    pub fn geometry(&self) -> Geometry {
        let mapping = |step: &Back| match step {
            Back::Plain(mapping) => mapping.clone(),
            Back::Function(function, size) => Mapping::Grid(Grid::sampling(function, *size)),
        };
        let Size { width, height } = self.source_size();
        let steps = self.steps_back.iter().map(mapping).collect();
        Geometry(Stored { version: VERSION, source_size: [width, height], steps })
    }
}
