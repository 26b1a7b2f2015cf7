//! Rank filters, a sample at a time.

use bytemuck::cast_slice_mut;

use crate::engine::simd::tasks::surround::Surround;
use crate::engine::simd::tasks::{Row, Shape, Task};
use crate::primitive::{Node, Order, Rank};
use crate::surface::Element;

pub(super) struct RankTask {
    shape: Shape,
    width: usize,
    element: Element,
    rank: Rank,
    surround: Surround,
}

impl RankTask {
    pub(super) fn new(rank: &Rank, surround: Surround, node: &Node) -> Self {
        let shape = Shape { spare: rank.offsets().count() * size_of::<i32>(), ..Shape::of(node) };
        Self { shape, width: node.size.width as usize, element: node.element, rank: rank.clone(), surround }
    }
}

impl Task for RankTask {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.surround.rows(row).flatten().for_each(visit);
    }

    fn border_bytes(&self) -> usize {
        self.surround.reach() * self.element.bytes()
    }

    fn run(&self, Row { y, inputs, earlier, ring, own, spare, .. }: &mut Row) {
        let (window, bytes): (&mut [i32], _) = (cast_slice_mut(&mut spare[..self.shape.spare]), self.element.bytes());
        for (lane, input) in inputs.iter().enumerate() {
            self.surround.rows(*y).flatten().for_each(|row| self.surround.extend(earlier, input.at(row), bytes));
            let output = own[ring.offset(*y, lane)..].chunks_exact_mut(bytes).take(self.width);
            for (x, output) in (0..).zip(output) {
                for (sample, [dx, dy]) in window.iter_mut().zip(self.rank.offsets()) {
                    let place = |row| {
                        input.at(row).wrapping_add_signed((x + dx * self.surround.step as isize) * bytes as isize)
                    };
                    *sample = self.surround.row(*y, dy).map(place).map_or(0, |at| match self.element {
                        Element::U8 => earlier[at].into(),
                        Element::U16 => u16::from_le_bytes([earlier[at], earlier[at + 1]]).into(),
                        _ => i16::from_le_bytes([earlier[at], earlier[at + 1]]).into(),
                    });
                }
                let place = match self.rank.order {
                    Order::Least => 0,
                    Order::Greatest => window.len() - 1,
                    Order::Median => window.len() / 2,
                };
                output.copy_from_slice(&window.select_nth_unstable(place).1.to_le_bytes()[..bytes]);
            }
        }
    }
}
