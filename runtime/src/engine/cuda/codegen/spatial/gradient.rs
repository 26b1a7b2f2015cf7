//! A gradient of bytes from a window, two pixels to each instruction.
//!
//! An integer below 2048 has the bits of a tiny half-precision float, and such floats add exactly. So a word holds two
//! pixels, the even or the odd ones of four, and sizes and signs come with the additions. The sum of Sobel's two sizes is
//! twice the larger of the diagonal differences between the four 2x2 boxes that hold the pixel, which is less work.

use crate::engine::cuda::codegen::access::{Cells, extract};
use crate::engine::cuda::codegen::coord::Coord;
use crate::engine::cuda::codegen::emitter::{Emitter, Value};
use crate::engine::cuda::codegen::evaluate::{At, Evaluator};
use crate::engine::cuda::codegen::tiling::Window;
use crate::primitive::{Gradient, Node};
use crate::surface::Element;

const LARGEST_SUM: i32 = 2040;
const SIGN: i32 = 0x8000;

/// The pixels at `x` and two further on.
fn pair(emitter: &mut Emitter, window: &Window, [x, y]: At) -> String {
    let places =
        |emitter: &mut Emitter, x: &Coord| Cells::Window(window).sample(emitter, [x, y], 0, Element::U8).byte_of;
    let ((first, low), (second, high)) = (places(emitter, x), places(emitter, &x.plus(2)));
    // One instruction picks from two words, of which one must supply the zeros.
    let picks = if first == second {
        format!("{first}, 0, 0x4{high}4{low}")
    } else if x.offset & 2 == 0 {
        return emitter.int(format!("__byte_perm({first}, {second}, 0x{}0{low}) & 0xff00ff", 4 + high));
    } else if x.offset < 0 {
        format!("{}, {first}, 0x101{}", pair(emitter, window, [&x.plus(2), y]), 4 + low)
    } else {
        format!("{}, {second}, 0x1{}12", pair(emitter, window, [&x.plus(-2), y]), 4 + high)
    };
    emitter.int(format!("__byte_perm({picks})"))
}

/// The sums of the 2x2 pixels from `x` and `y` on, and from two further on.
fn boxes(emitter: &mut Emitter, window: &Window, [x, y]: At) -> String {
    if x.offset > 0 && x.offset & 3 == 3 {
        let [before, after] = [-2, 2].map(|dx| boxes(emitter, window, [&x.plus(dx), y]));
        return emitter.int(format!("__byte_perm({before}, {after}, 0x5432)"));
    }
    let [upper, lower] = [0, 1].map(|dy| {
        let [left, right] = [0, 1].map(|dx| pair(emitter, window, [&x.plus(dx), &y.plus(dy)]));
        emitter.int(format!("add_halves({left}, {right})"))
    });
    emitter.int(format!("add_halves({upper}, {lower})"))
}

/// Half of the gradient, for the two pixels of `parity` in the group of four that `x` is in.
fn half_gradients(emitter: &mut Emitter, window: &Window, [x, y]: At, parity: i32) -> String {
    let x = x.plus(parity - (x.offset & 3));
    let [falling, rising] = [[0, -1], [-1, 0]].map(|[right, left]| {
        let [right, left] = [(0, right), (-1, left)].map(|(dx, dy)| boxes(emitter, window, [&x.plus(dx), &y.plus(dy)]));
        emitter.int(format!("abs_halves(subtract_halves({right}, {left}))"))
    });
    emitter.int(format!("max_pairs({falling}, {rising})"))
}

impl Evaluator<'_> {
    /// A pixel of the patch, if `node` ends a gradient whose input is in a window of whole words.
    pub(in crate::engine::cuda::codegen) fn gradient(&mut self, node: &Node, at: At) -> Option<Value> {
        let Gradient { stencil, threshold, .. } = Gradient::ending_in(&self.bound.program, node)?;
        let window = self.phase.windows.iter().find(|window| window.reader == stencil)?;
        if Cells::Window(window).piece_bytes(at[0]) < 4 {
            return None;
        }
        let (emitter, place) = (&mut *self.emitter, at[0].offset & 3);
        let Some(level) = threshold else {
            let halves = half_gradients(emitter, window, at, place % 2);
            let sums = emitter.int(format!("add_halves({halves}, {halves})"));
            return Some(Value {
                range: (0, LARGEST_SUM.into()),
                ..extract(emitter, &sums, place as usize & 2, Element::U16)
            });
        };
        let level = if level < 0.0 { SIGN | 1 } else { (level as i32).min(LARGEST_SUM) / 2 };
        let [even, odd] = [0, 1].map(|parity| {
            let halves = half_gradients(emitter, window, at, parity);
            emitter.int(format!("subtract_halves({}, {halves})", level << 16 | level))
        });
        let masks = emitter.int(format!("spread_signs({even}, {odd})"));
        Some(emitter.byte(&masks, place as usize))
    }
}
