//! The shapes that a frame is painted with, and the surface that holds them.

use std::fmt;
use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice};
use planeflow::routine::Input;
use planeflow::{Content, FrameSpec, Size};

use super::font::{self, GLYPHS};

/// The most shapes of a frame.
pub(super) const MOST_SHAPES: usize = 1 << 17;
/// The most cells of a blurred box, each way.
pub(super) const MOST_CELLS: usize = 8;
const IN_A_ROW: usize = 64;

pub(super) const FILL: u8 = 0;
/// Half of the colour and half of what is there.
pub(super) const TINT: u8 = 1;
/// A square brush of `size` is drawn from the first point of `data` to the second, which is not above it.
pub(super) const LINE: u8 = 2;
/// The bytes of `data` are letters, with dots of `size`. They leave chroma alone, which is too coarse for them.
pub(super) const LETTERS: u8 = 3;
/// The means of `size` cells each way, with slopes between. `data` has the cells in 65536 pixels, across and down.
pub(super) const BLUR: u8 = 4;

/// Each cell's mean of each component, row by row.
pub(super) type Means = [[u8; 4]; MOST_CELLS * MOST_CELLS];

/// Kernels read it as it lies.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Shape {
    /// Left, top, right and bottom. It paints nothing outside them, and the last two are past its pixels.
    pub(super) bounds: [i16; 4],
    /// A sample of each component.
    pub(super) color: [u8; 3],
    pub(super) kind: u8,
    pub(super) size: i32,
    pub(super) data: [i32; 4],
}

impl Shape {
    /// The pixels that it may cover in row `y`, which is within its bounds.
    #[inline(always)]
    pub(super) fn span(&self, y: i32) -> Range<i32> {
        let [left, _, right, _] = self.bounds.map(i32::from);
        if self.kind != LINE {
            return left..right;
        }
        let [x0, y0, x1, y1] = self.data;
        let before = self.size / 2;
        let after = self.size - 1 - before;
        // Where the line is, at so many half rows down.
        let column = |halves: i32| {
            let rise = i64::from(y1 - y0);
            let share = i64::from(halves - 2 * y0).clamp(0, 2 * rise);
            let across = (i64::from((x1 - x0).abs()) * share + rise) / (2 * rise);
            x0 + across as i32 * (x1 - x0).signum()
        };
        let [one, other] =
            if y0 == y1 { [x0, x1] } else { [column(2 * (y - after) - 1), column(2 * (y + before) + 1)] };
        (one.min(other) - before).max(left)..(one.max(other) + after + 1).min(right)
    }

    #[inline(always)]
    pub(super) fn has_dot(&self, x: i32, y: i32) -> bool {
        let [across, down] = [x - i32::from(self.bounds[0]), y - i32::from(self.bounds[1])].map(|at| at / self.size);
        let letter = cast_slice::<_, u8>(&self.data)[(across / font::WIDTH) as usize];
        GLYPHS[usize::from(letter)][down as usize] >> (across % font::WIDTH) & 1 == 1
    }

    /// The cell whose middle is at or before a sample that `shared_by` pixels from `at` on have, and the next cell's
    /// weight in 256ths.
    #[inline(always)]
    pub(super) fn cell(&self, axis: usize, at: i32, shared_by: i32) -> (usize, i32) {
        let halves = 2 * (at - i32::from(self.bounds[axis])) + shared_by;
        let fixed = (((halves * self.data[axis]) >> 9) - 128).clamp(0, (self.size - 1) * 256);
        ((fixed >> 8) as usize, fixed & 255)
    }
}

/// The content of a surface of shapes. The first has only their number, as its `size`, and the rest go from the top down.
pub(super) struct Shapes;

impl fmt::Display for Shapes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("shapes to paint")
    }
}

impl Content for Shapes {}

impl Shapes {
    pub(super) fn spec(picture: &FrameSpec, capacity: usize) -> FrameSpec {
        let rows = (capacity.min(MOST_SHAPES) + 1).div_ceil(IN_A_ROW);
        picture.holding(Self, Size::new((IN_A_ROW * size_of::<Shape>() / size_of::<f32>()) as u32, rows as u32))
    }

    pub(super) fn of(input: Input<'_>) -> &[Shape] {
        let all: &[Shape] = input.packed().expect("rows of shapes have no padding");
        &all[1..][..(all[0].size as usize).min(all.len() - 1)]
    }
}
