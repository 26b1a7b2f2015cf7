//! A source point for every pixel, and the file that it comes from.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use planeflow::{MAX_SIDE, Size};

use super::moves::sides;
use crate::Error;
use crate::npy::{Header, Kind};

pub(super) struct Map {
    pub(super) size: Size,
    /// Row by row.
    pub(super) points: Vec<[f32; 2]>,
}

impl std::fmt::Debug for Map {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Map({})", self.size)
    }
}

fn size_of_map(shape: &[u64]) -> Option<Size> {
    let &[height, width, 2] = shape else { return None };
    Size::new(width.try_into().ok()?, height.try_into().ok()?).checked().ok()
}

impl Map {
    pub(super) fn load(path: &Path) -> Result<Self, Error> {
        let unreadable = |error| Error::io("read", path, &error);
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        let help = format!(
            "write it with `numpy.save(path, numpy.dstack([map_x, map_y]))`: [height, width, 2] of float32 or float64, \
             from 1 to {MAX_SIDE} a side"
        );
        let refusal = |fault: &str| Error::new(format!("{path:?} {fault}"), &help);
        let header = Header::read(&mut file).ok_or_else(|| refusal("has no .npy header that can be read"))?;
        let Header { shape, type_code, kind, item_bytes, .. } = &header;
        let size = size_of_map(shape)
            .filter(|_| *kind == Some(Kind::Float) && *item_bytes >= 4)
            .ok_or_else(|| refusal(&format!("holds {shape:?} of {type_code:?}, which is not a map")))?;

        // Memory grows with what the file holds, not with what it claims.
        let mut bytes = Vec::new();
        let length = header.data_bytes();
        file.take(length).read_to_end(&mut bytes).map_err(unreadable)?;
        if (bytes.len() as u64) < length {
            return Err(refusal(&format!("ends after {} of its {length} bytes of points", bytes.len())));
        }
        let point = |index: usize| [0, 1].map(|axis| header.number(&bytes, header.place(2 * index + axis)) as f32);
        Ok(Self { size, points: (0..size.area() as usize).map(point).collect() })
    }

    /// Interpolated between pixels, and continued in straight lines past the outer ones.
    pub(super) fn at(&self, pixel: [f64; 2]) -> [f64; 2] {
        let [columns, rows] = [0, 1].map(|axis| {
            let last = sides(self.size)[axis] as usize - 1;
            let first = (pixel[axis] as usize).min(last.saturating_sub(1));
            let fraction = pixel[axis] - first as f64;
            [(first, 1.0 - fraction), ((first + 1).min(last), fraction)]
        });
        let mut sum = [0.0; 2];
        for ((y, down), (x, across)) in rows.into_iter().flat_map(|row| columns.map(|column| (row, column))) {
            // A neighbour with no weight must not pass on its NaN.
            if down * across != 0.0 {
                let point = self.points[y * self.size.width as usize + x];
                sum = [0, 1].map(|axis| sum[axis] + down * across * f64::from(point[axis]));
            }
        }
        sum
    }
}
