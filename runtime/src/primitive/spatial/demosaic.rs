//! The linear demosaics. They are stencils, whose weights the CPU's code also has as constants.

use super::{Border, Filter, Stencil};
use crate::surface::BayerOrder;

/// The weights of one colour, by how far a photosite is down and across. Signs make no difference.
pub(crate) type Quadrant = [[i16; 3]; 3];

/// A method's weights for each way in which the photosites of a missing colour can lie around a pixel.
pub(crate) struct Demosaic {
    pub(crate) radius: usize,
    pub(crate) shift: u32,
    /// Green, at red or blue.
    pub(crate) cross: Quadrant,
    /// Red or blue, at a green that has it to the left and right.
    pub(crate) row: Quadrant,
    /// Likewise above and below.
    pub(crate) column: Quadrant,
    /// Red at blue, and blue at red.
    pub(crate) corners: Quadrant,
}

impl Demosaic {
    /// Bilinear, and Malvar, He and Cutler's.
    pub(crate) const ALL: [Self; 2] = [
        Self {
            radius: 1,
            shift: 2,
            cross: [[0, 1, 0], [1, 0, 0], [0; 3]],
            row: [[0, 2, 0], [0; 3], [0; 3]],
            column: [[0; 3], [2, 0, 0], [0; 3]],
            corners: [[0; 3], [0, 1, 0], [0; 3]],
        },
        Self {
            radius: 2,
            shift: 4,
            cross: [[8, 4, -2], [4, 0, 0], [-2, 0, 0]],
            row: [[10, 8, -2], [0, -2, 0], [1, 0, 0]],
            column: [[10, 0, 1], [8, -2, 0], [-2, 0, 0]],
            corners: [[12, 0, -3], [0, 4, 0], [-3, 0, 0]],
        },
    ];

    fn weights(&self, order: BayerOrder, color: usize, [x, y]: [u32; 2]) -> Vec<i16> {
        let has_color = |dx, dy| order.color_at(x + dx, y + dy) == color;
        let quadrant = match [has_color(0, 0), has_color(1, 0), has_color(0, 1)] {
            [true, ..] => [[1 << self.shift, 0, 0], [0; 3], [0; 3]],
            [_, true, true] => self.cross,
            [_, true, false] => self.row,
            [_, false, true] => self.column,
            [_, false, false] => self.corners,
        };
        let distances = || (0..=2 * self.radius).map(|tap| tap.abs_diff(self.radius));
        distances().flat_map(|dy| distances().map(move |dx| quadrant[dy][dx])).collect()
    }

    pub(crate) fn stencil(&self, order: BayerOrder) -> Stencil {
        let filter =
            |color| Filter::by_phase([[0, 0], [1, 0], [0, 1], [1, 1]].map(|at| self.weights(order, color, at)));
        let (radius, filters) = ([self.radius; 2], (0..3).map(filter).collect());
        Stencil { radius, filters, shift: self.shift, border: Border::Mirror, absolute: false }
    }
}

impl Stencil {
    /// Red, green and blue from a mosaic: each is the mean of its nearest photosites.
    #[doc(hidden)]
    pub fn bilinear_demosaic(order: BayerOrder) -> Self {
        Demosaic::ALL[0].stencil(order)
    }

    /// Red, green and blue from a mosaic, by Malvar, He and Cutler's 5x5 filters.
    #[doc(hidden)]
    pub fn malvar_demosaic(order: BayerOrder) -> Self {
        Demosaic::ALL[1].stencil(order)
    }
}
