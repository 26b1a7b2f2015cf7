//! Affine coordinates in integers, so that every engine finds the same points from a pixel's index alone.

use crate::Size;

/// One coordinate of an affine warp: a term of the column plus a term of the row, each in 4096ths of a pixel.
#[derive(Clone, Copy)]
pub(crate) struct Slope {
    /// What one column and one row add, in [`Slope::PIXEL`]s.
    pub(crate) steps: [i32; 2],
    /// In 4096ths, with the half that makes a shift round.
    pub(crate) constant: i32,
}

impl Slope {
    /// A step of one pixel.
    pub(crate) const PIXEL: i32 = 1 << 24;
    /// From a step times an index to 4096ths.
    pub(crate) const TERM_SHIFT: u32 = 12;
    /// From 4096ths to a point's 256ths.
    pub(crate) const POINT_SHIFT: u32 = 4;

    /// `None` if a step, or a coordinate of a picture of `size`, would not fit.
    pub(super) fn new([across, down, constant]: [f64; 3], size: Size, is_nearest: bool) -> Option<Self> {
        let reach = across.abs() * f64::from(size.width) + down.abs() * f64::from(size.height) + constant.abs();
        (across.abs() < 127.0 && down.abs() < 127.0 && reach < f64::from(1 << 18)).then(|| Self {
            steps: [across, down].map(|step| (step * f64::from(Self::PIXEL)).round() as i32),
            constant: (constant * 4096.0).round() as i32 + if is_nearest { 2048 } else { 8 },
        })
    }

    pub(crate) fn column_term(self, column: u32) -> i32 {
        ((i64::from(self.steps[0]) * i64::from(column)) >> Self::TERM_SHIFT) as i32
    }

    pub(crate) fn row_term(self, row: u32) -> i32 {
        ((i64::from(self.steps[1]) * i64::from(row)) >> Self::TERM_SHIFT) as i32 + self.constant
    }
}
