//! The filters over a window.

mod bilateral;
mod binomial;
mod convolution;
mod demosaic;
mod extreme;
mod gradient;
mod mean;
mod median;
mod nine;
mod stencil;
mod two_passes;
mod vectors;
mod window;

use window::Window;

use super::{Row, Shape, Task};
use crate::primitive::{Channel, Gradient, Node, Order, Program, Spatial};
use crate::surface::Element;

/// A loop over the lines that a group reads, written out. Left as a loop, it moves its sums between registers each turn.
macro_rules! for_each_line {
    ($index:ident, $line:ident in $lines:expr, $body:block) => {
        for_each_line!($index, $line in $lines, $body, 0 1 2 3 4 5 6 7 8 9 10 11)
    };
    ($index:ident, $line:ident in $lines:expr, $body:block, $($each:literal)*) => {{
        assert!($lines.len() <= [$($each),*].len());
        $(if let ($index, Some($line)) = ($each as usize, $lines.get($each)) $body)*
    }};
}
use for_each_line;

trait LineFilter: Send + Sync + 'static {
    /// What it needs besides `plain`, the room for its results.
    fn shape(&self, _window: &Window, plain: Shape) -> Shape {
        plain
    }

    /// Whether it takes the row that has just left the window off a running sum.
    fn slides(&self) -> bool {
        false
    }

    /// Whether it reads only [`Window::row`], and so needs no margins.
    fn starts_down(&self) -> bool {
        false
    }

    fn takes_groups(&self) -> bool {
        false
    }

    fn run(&self, window: &Window, row: &mut Row);
}

struct Filtering {
    shape: Shape,
    window: Window,
    filter: Box<dyn LineFilter>,
}

impl Task for Filtering {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        let first = -self.window.radius - isize::from(self.filter.slides());
        (first..=self.window.radius).filter_map(|dy| self.window.surround.row(row, dy)).for_each(visit);
    }

    fn border_bytes(&self) -> usize {
        self.window.margin
    }

    fn reads_in_place(&self, _input: usize) -> bool {
        self.filter.starts_down()
    }

    fn writes_in_place(&self) -> bool {
        !self.filter.slides() && self.shape.lanes == 1
    }

    fn takes_groups(&self) -> bool {
        self.filter.takes_groups()
    }

    fn run(&self, row: &mut Row) {
        self.filter.run(&self.window, row);
    }
}

/// One task for `node` and the stencil before it, if they are a gradient, with the channels that it reads.
pub(in crate::engine::simd) fn fused<'a>(
    program: &'a Program,
    node: &'a Node,
    step: usize,
) -> Option<(Box<dyn Task>, &'a [Channel])> {
    let Gradient { spatial, inputs, threshold, .. } = Gradient::ending_in(program, node).filter(|_| step == 1)?;
    let (window, filter) = (Window::new(spatial, Element::U8, node, step), gradient::GradientFilter { threshold });
    Some((Box::new(Filtering { shape: Shape::of(node), window, filter: Box::new(filter) }), inputs))
}

pub(super) fn task(spatial: &Spatial, feeder: &Node, node: &Node, step: usize) -> Box<dyn Task> {
    let window = Window::new(spatial, feeder.element, node, step);
    let filter: Box<dyn LineFilter> = match spatial {
        Spatial::Stencil(stencil) => match demosaic::DemosaicFilter::of(stencil, &window) {
            Some(demosaic) => Box::new(demosaic),
            None if binomial::suits(stencil, &window) => Box::new(binomial::Binomial::new(stencil, &window)),
            None => Box::new(stencil::StencilFilter::new(stencil, &window)),
        },
        Spatial::Rank(rank) if rank.order == Order::Median => Box::new(median::Median::new(rank)),
        Spatial::Rank(rank) => Box::new(extreme::Extreme::new(rank)),
        Spatial::Mean(mean) => Box::new(*mean),
        Spatial::Convolution(convolution) => Box::new(convolution::Weights::new(convolution, &window)),
        Spatial::Bilateral(bilateral) => Box::new(bilateral.clone()),
    };
    Box::new(Filtering { shape: filter.shape(&window, Shape::of(node)), window, filter })
}
