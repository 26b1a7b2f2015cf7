//! A picture's mean colour, which a kernel can add up beside the picture that it writes.

use super::lowering::{UNSIGNED, require};
use super::scalar::Samples;
use super::{Lowering, Picture, Primitive, StageError, phase};
use crate::surface::{Element, Format, MAX_PLANES};
use crate::{FrameSpec, Size};

/// The most that one kernel computes.
pub(crate) const MAX_MEANS: usize = 4;

/// A column of floats, each the mean of some of the inputs' samples, or 0 if those are none.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Means {
    /// For each input and each pixel of a 2x2 cell, the row that the sample counts for.
    pub rows: Vec<[usize; 4]>,
    /// Of the inputs.
    pub size: Size,
}

impl Means {
    /// The samples that count for `row`, or 1 in place of none.
    pub(crate) fn divisor(&self, row: usize) -> u64 {
        let sites = |length: u32, first: usize| u64::from((length + 1 - first as u32) / 2);
        let phases = self.rows.iter().flat_map(|rows| (0..4).filter(move |&phase| rows[phase] == row));
        phases.map(|phase| sites(self.size.width, phase % 2) * sites(self.size.height, phase / 2)).sum::<u64>().max(1)
    }

    pub(crate) fn mean(&self, row: usize, sum: u64) -> f32 {
        (sum as f64 / self.divisor(row) as f64) as f32
    }

    pub(super) fn samples(&self, inputs: &[&Samples], size: Size) -> Samples {
        let mut sums = [0; MAX_PLANES];
        for (rows, input) in self.rows.iter().zip(inputs) {
            for y in 0..self.size.height as usize {
                (0..self.size.width as usize).for_each(|x| sums[rows[phase(x, y)]] += u64::from(input.at(x, y)));
            }
        }
        Samples::of(size, |_, row| self.mean(row, sums[row]).to_bits())
    }
}

impl Lowering {
    /// The mean of each channel of an unsigned picture, or of a mosaic's red, green and blue, as a column of `f32`.
    ///
    /// Where it can, the kernel that computes `picture` adds it up too, so that it is not read again.
    pub fn means(&mut self, picture: &Picture) -> Result<Picture, StageError> {
        let (size, element) = self.describe(&picture.channels)?;
        require(UNSIGNED.contains(&element), "means", "unsigned integers")?;
        let rows: Vec<[usize; 4]> = match picture.spec.format {
            Format::Bayer(mosaic) => vec![[0, 1, 2, 3].map(|phase| mosaic.order().color_at(phase % 2, phase / 2))],
            _ => (0..picture.channels.len()).map(|channel| [channel; 4]).collect(),
        };
        require(rows.len() == picture.channels.len(), "means", "one channel for a mosaic")?;
        let column = Size::new(1, rows.as_flattened().iter().max().map_or(1, |&last| last as u32 + 1));
        let means = self.push(Primitive::Means(Means { rows, size }), &picture.channels, (column, Element::F32), 1);
        self.compute("means", &Picture::new(FrameSpec::new(Format::F32, column), means))
    }
}
