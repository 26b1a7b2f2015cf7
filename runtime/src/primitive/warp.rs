//! A source coordinate for every pixel.

use crate::Size;
use crate::frame::PointMap;

/// Stands for every point that has no tap inside the source. Its whole weight falls on pixel (-1, -1).
pub(crate) const OUTSIDE: [i32; 2] = [-256, -256];

/// Kept as a function, since fusion often leaves most of its points unread.
pub(crate) struct Warp {
    to_source: PointMap,
    source: Size,
    /// The function's arguments for each column and row.
    columns: Vec<u32>,
    rows: Vec<u32>,
}

impl Warp {
    pub(crate) fn new(to_source: PointMap, source: Size, size: Size) -> Self {
        Self { to_source, source, columns: (0..size.width).collect(), rows: (0..size.height).collect() }
    }

    /// The warp of only these columns and rows.
    pub(crate) fn subset(&self, columns: &[usize], rows: &[usize]) -> Self {
        Self {
            to_source: self.to_source.clone(),
            source: self.source,
            columns: columns.iter().map(|&column| self.columns[column]).collect(),
            rows: rows.iter().map(|&row| self.rows[row]).collect(),
        }
    }

    /// Every pixel's source in 256ths of a pixel, row by row. The top-left tap is from -1 to the last pixel.
    pub(crate) fn points(&self) -> Vec<[i32; 2]> {
        let limits = [self.source.width, self.source.height].map(|side| f64::from(side + 1) * 256.0);
        let point = |column: u32, row: u32| {
            // Counted from pixel -1, so that the cast rounds down.
            let point = (self.to_source)([column.into(), row.into()]).map(|at| at * 256.0 + 256.5);
            let inside = (0..2).all(|axis| (1.0..limits[axis]).contains(&point[axis]));
            if inside { point.map(|at| at as i32 - 256) } else { OUTSIDE }
        };
        let mut points = Vec::with_capacity(self.columns.len() * self.rows.len());
        for &row in &self.rows {
            points.extend(self.columns.iter().map(|&column| point(column, row)));
        }
        points
    }
}
