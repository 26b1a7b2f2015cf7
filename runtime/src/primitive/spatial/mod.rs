//! The primitives that compute a pixel from a window around it, and what planning needs to know of them.

mod bilateral;
mod convolution;
mod demosaic;
mod gradient;
pub(crate) use gradient::Gradient;
mod mean;
pub(crate) mod network;
mod rank;
mod stencil;

pub use bilateral::Bilateral;
pub use convolution::Convolution;
pub(crate) use demosaic::{Demosaic, Quadrant};
pub use mean::Mean;
pub use rank::Order;
pub use rank::Rank;
pub use stencil::{Border, Filter, Stencil};

use super::Node;
use super::scalar::Samples;

/// The window that a primitive reads around each pixel. Halos, tiles and shared memory all follow from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Neighbourhood {
    /// Across and down.
    pub radius: [usize; 2],
    pub border: Border,
}

impl Neighbourhood {
    /// Of a window whose sides are odd.
    fn of(window: [usize; 2], border: Border) -> Self {
        Self { radius: window.map(|side| side / 2), border }
    }

    /// Its width and height.
    pub(crate) fn sides(self) -> [usize; 2] {
        self.radius.map(|radius| 2 * radius + 1)
    }

    pub(crate) fn area(self) -> usize {
        self.sides().iter().product()
    }

    /// The offset of every pixel, row by row.
    pub(crate) fn offsets(self) -> impl Iterator<Item = [isize; 2]> + Clone {
        let [across, down] = self.radius.map(|radius| radius as isize);
        (-down..=down).flat_map(move |dy| (-across..=across).map(move |dx| [dx, dy]))
    }

    /// The sample at an offset from a pixel, by the border rule. Zero has the same bits in every element.
    pub(super) fn read(self, input: &Samples, [x, y]: [usize; 2], [dx, dy]: [isize; 2]) -> u32 {
        let x = self.border.resolve(x as isize + dx, input.size.width as usize);
        let y = self.border.resolve(y as isize + dy, input.size.height as usize);
        x.zip(y).map_or(0, |(x, y)| input.at(x, y))
    }
}

/// The work of one sample of a primitive.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    /// Steps of arithmetic, on an engine that shares what it can between neighbouring pixels.
    pub(crate) arithmetic: usize,
    pub(crate) lookups: usize,
    /// What the PVA's timing model charges, in multiply-adds.
    pub(crate) multiply_adds: usize,
}

/// A filter over a [`Neighbourhood`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Spatial {
    Stencil(Stencil),
    Rank(Rank),
    Mean(Mean),
    Convolution(Convolution),
    Bilateral(Bilateral),
}

impl Spatial {
    /// The window that it reads.
    pub fn neighbourhood(&self) -> Neighbourhood {
        match self {
            Self::Stencil(stencil) => stencil.neighbourhood(),
            Self::Rank(rank) => rank.neighbourhood,
            Self::Mean(mean) => mean.neighbourhood,
            Self::Convolution(convolution) => convolution.neighbourhood,
            Self::Bilateral(bilateral) => bilateral.neighbourhood,
        }
    }

    pub(crate) fn work(&self) -> Work {
        match self {
            Self::Stencil(stencil) => stencil.work(),
            Self::Rank(rank) => rank.work(),
            Self::Mean(mean) => mean.work(),
            Self::Convolution(convolution) => convolution.work(),
            Self::Bilateral(bilateral) => bilateral.work(),
        }
    }

    /// Whether a pixel depends on its place in a 2x2 cell.
    pub(crate) fn is_phased(&self) -> bool {
        matches!(self, Self::Stencil(stencil) if stencil.is_phased())
    }

    /// Whether each lane is the same function of its own input, wherever the pixel lies.
    pub(crate) fn treats_channels_alike(&self) -> bool {
        match self {
            Self::Stencil(stencil) => !stencil.is_phased() && stencil.filters.len() == 1,
            Self::Rank(_) | Self::Mean(_) | Self::Convolution(_) => true,
            Self::Bilateral(_) => false,
        }
    }

    /// The definition of one lane.
    pub(super) fn samples(&self, node: &Node, inputs: &[&Samples], lane: usize) -> Samples {
        Samples::of(node.size, |x, y| match self {
            Self::Stencil(stencil) => stencil.sample(inputs, lane, node.element, [x, y]),
            Self::Rank(rank) => rank.sample(inputs[lane], [x, y]),
            Self::Mean(mean) => mean.sample(inputs[lane], node.element, [x, y]),
            Self::Convolution(convolution) => convolution.sample(inputs[lane], node.element, [x, y]),
            Self::Bilateral(bilateral) => bilateral.sample(inputs, lane, node.element, [x, y]),
        })
    }
}
