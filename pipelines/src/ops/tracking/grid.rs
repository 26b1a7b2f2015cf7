//! The cells that corners are spread over.

use bytemuck::{Pod, Zeroable};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};

/// Square cells from the picture's top left corner.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) picture: [usize; 2],
    pub(super) cell: usize,
}

/// A cell's best corner, or zeros. Of two, the greater is the stronger, or else lies further left, or else higher.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Best {
    /// The bits of a positive float, which sort as it does.
    pub(super) score: u32,
    place: u32,
}

impl Best {
    pub(super) fn new(score: f32, [x, y]: [usize; 2]) -> Self {
        Self { score: score.to_bits(), place: !((x << 16 | y) as u32) }
    }

    pub(super) fn pixel(self) -> [usize; 2] {
        [(!self.place >> 16) as usize, (!self.place & 0xffff) as usize]
    }

    pub(super) fn point(self) -> [f32; 2] {
        self.pixel().map(|at| at as u32 as f32)
    }

    /// One number that sorts as it does, with no branch.
    pub(super) fn rank(self) -> u64 {
        u64::from(self.score) << 32 | u64::from(self.place)
    }
}

impl Grid {
    pub(super) fn cells(self) -> [usize; 2] {
        self.picture.map(|side| side.div_ceil(self.cell))
    }

    pub(super) fn count(self) -> usize {
        self.cells().iter().product()
    }

    /// The cell of a point in the picture.
    pub(super) fn cell_of(self, point: [f32; 2]) -> [usize; 2] {
        point.map(|at| ((at + 0.5) as u32 / self.cell as u32) as usize)
    }

    /// The cell of `point` and those next to it.
    pub(super) fn around(self, point: [f32; 2]) -> impl Iterator<Item = [usize; 2]> {
        let ([x, y], [across, down]) = (self.cell_of(point), self.cells());
        let near = |at: usize, count: usize| at.saturating_sub(1)..count.min(at + 2);
        near(y, down).flat_map(move |y| near(x, across).map(move |x| [x, y]))
    }

    /// Of a picture with a [`Best`] for each cell.
    pub(super) fn spec(self) -> FrameSpec {
        let [across, down] = self.cells();
        FrameSpec::new(Format::F32, Size::new(2 * across as u32, down as u32))
    }

    /// The start of a kernel's source.
    pub(super) fn cuda(self) -> String {
        let ([width, height], [across, down], cell) = (self.picture, self.cells(), self.cell);
        format!(
            "const int WIDTH = {width}, HEIGHT = {height}, CELL = {cell}, ACROSS = {across}, DOWN = {down};\n{}",
            include_str!("grid.cuh")
        )
    }
}
