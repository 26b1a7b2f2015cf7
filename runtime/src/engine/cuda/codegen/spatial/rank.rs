//! Rank filters, tap by tap.

use crate::engine::cuda::codegen::emitter::Value;
use crate::engine::cuda::codegen::evaluate::{At, Evaluator};
use crate::engine::cuda::codegen::tiling::Window;
use crate::primitive::{Node, Order, Rank};

impl Evaluator<'_> {
    pub(super) fn rank(&mut self, node: &Node, rank: &Rank, window: Option<&Window>, at: At) -> Vec<Value> {
        let pixels: Vec<_> = rank.offsets().map(|offset| self.neighbour(node, window, at, offset)).collect();
        let lane = |lane: usize| {
            let mut taps: Vec<String> = pixels.iter().map(|pixel| pixel[lane].name.clone()).collect();
            let (keep, pass) = if rank.order == Order::Least { ("min", "max") } else { ("max", "min") };
            let place = if rank.order == Order::Median { taps.len() / 2 } else { 0 };
            // A selection sort, as far as that place.
            for first in 0..=place {
                for other in first + 1..taps.len() {
                    let pair = format!("({}, {})", taps[first], taps[other]);
                    [taps[first], taps[other]] = [keep, pass].map(|pick| self.emitter.int(format!("{pick}{pair}")));
                }
            }
            Value::new(taps.swap_remove(place), node.element)
        };
        (0..node.lanes).map(lane).collect()
    }
}
