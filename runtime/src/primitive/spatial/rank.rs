//! The least, the greatest or the middle one of a pixel's neighbours.

use super::{Border, Neighbourhood, Spatial, Work};
use crate::primitive::lowering::{INTEGERS, require};
use crate::primitive::scalar::Samples;
use crate::primitive::{Channel, Lowering, Primitive, StageError};

/// Which of a window's samples a [`Rank`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Order {
    Least,
    Greatest,
    Median,
}

/// A filter that picks one sample of a window by its order, and so is exact.
#[derive(Clone, Debug)]
pub struct Rank {
    pub(crate) order: Order,
    pub(crate) neighbourhood: Neighbourhood,
    /// For each row of the window, how many pixels it takes on each side of the middle column.
    pub(crate) reaches: Vec<usize>,
}

impl Rank {
    /// The longest side of a window.
    pub const MAX_SIDE: usize = 63;
    /// The longest side of a median's window.
    pub const MAX_MEDIAN_SIDE: usize = 15;

    fn new(order: Order, reaches: Vec<usize>, border: Border) -> Result<Self, StageError> {
        let radius = [reaches.iter().copied().max().unwrap_or(0), reaches.len() / 2];
        if reaches.len().is_multiple_of(2) || radius.iter().any(|&radius| radius > Self::MAX_SIDE / 2) {
            let help = format!("give an odd number of rows, and no side longer than {}", Self::MAX_SIDE);
            return Err(StageError::new("a rank filter cannot have this window", help));
        }
        Ok(Self { order, neighbourhood: Neighbourhood { radius, border }, reaches })
    }

    /// The least sample of a window whose rows each reach so far on both sides of the middle column.
    pub fn least(reaches: Vec<usize>, border: Border) -> Result<Self, StageError> {
        Self::new(Order::Least, reaches, border)
    }

    /// As [`least`](Self::least), for the greatest sample.
    pub fn greatest(reaches: Vec<usize>, border: Border) -> Result<Self, StageError> {
        Self::new(Order::Greatest, reaches, border)
    }

    /// The median of a window of `[width, height]`, both odd.
    pub fn median(window: [usize; 2], border: Border) -> Result<Self, StageError> {
        if window.iter().any(|&side| side % 2 == 0 || side > Self::MAX_MEDIAN_SIDE) {
            let help = format!("each side must be odd, and at most {}", Self::MAX_MEDIAN_SIDE);
            return Err(StageError::new(format!("a median cannot have a window of {window:?}"), help));
        }
        Self::new(Order::Median, vec![window[0] / 2; window[1]], border)
    }

    /// The offset of every pixel of the window, row by row.
    fn offsets(&self) -> impl Iterator<Item = [isize; 2]> + Clone {
        let rows = (-(self.neighbourhood.radius[1] as isize)..).zip(&self.reaches);
        rows.flat_map(|(dy, &reach)| (-(reach as isize)..=reach as isize).map(move |dx| [dx, dy]))
    }

    /// The extreme of a large rectangle is that of its columns' extremes.
    fn passes(self) -> Vec<Self> {
        let Neighbourhood { radius: [across, down], border } = self.neighbourhood;
        let is_rectangle = self.reaches.iter().all(|&reach| reach == across);
        if self.order == Order::Median || !is_rectangle || across == 0 || down <= 2 {
            return vec![self];
        }
        let pass = |radius: [usize; 2]| Self {
            order: self.order,
            neighbourhood: Neighbourhood { radius, border },
            reaches: vec![radius[0]; 2 * radius[1] + 1],
        };
        vec![pass([0, down]), pass([across, 0])]
    }

    pub(super) fn work(&self) -> Work {
        let [width, height] = self.neighbourhood.sides();
        let steps = if self.order == Order::Median { 2 * width * height } else { width + height };
        Work { arithmetic: steps, lookups: 0, multiply_adds: steps }
    }

    pub(super) fn sample(&self, input: &Samples, at: [usize; 2]) -> u32 {
        let mut window: Vec<i32> =
            self.offsets().map(|offset| self.neighbourhood.read(input, at, offset) as i32).collect();
        let place = match self.order {
            Order::Least => 0,
            Order::Greatest => window.len() - 1,
            Order::Median => window.len() / 2,
        };
        *window.select_nth_unstable(place).1 as u32
    }
}

impl Lowering {
    /// `rank` on each of the integer `inputs`.
    pub fn rank(&mut self, inputs: &[Channel], rank: Rank) -> Result<Vec<Channel>, StageError> {
        let shape = self.describe(inputs)?;
        require(INTEGERS.contains(&shape.1), "rank", "integers")?;
        let pass = |inputs: Vec<Channel>, rank| {
            self.push(Primitive::Spatial(Spatial::Rank(rank)), &inputs, shape, inputs.len())
        };
        Ok(rank.passes().into_iter().fold(inputs.to_vec(), pass))
    }
}
