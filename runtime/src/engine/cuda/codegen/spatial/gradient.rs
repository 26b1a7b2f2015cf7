//! A gradient of bytes from a window, two pixels to each instruction.
//!
//! An integer below 2048 has the bits of a tiny half-precision float, and such floats add exactly. So a word holds two
//! pixels, the even or the odd ones of four, and sizes and signs come with the additions.

use crate::engine::cuda::codegen::access::{Cells, extract};
use crate::engine::cuda::codegen::emitter::{Emitter, Value};
use crate::engine::cuda::codegen::evaluate::{At, Evaluator};
use crate::engine::cuda::codegen::tiling::Window;
use crate::primitive::{Gradient, Node};
use crate::surface::Element;

const LARGEST_SUM: i32 = 2040;
const SIGN: i32 = 0x8000;

/// The two pixels of `parity` in the group of four that `x` is in, with their left and right neighbours.
fn neighbours(emitter: &mut Emitter, window: &Window, [x, y]: At, parity: i32) -> [String; 3] {
    let mut word = |step: i32| Cells::Window(window).word(emitter, [x, y], (x.offset & !3) + step).0;
    let (own, other) = (word(0), word(if parity == 0 { -4 } else { 4 }));
    let (even, odd) = (emitter.int(format!("{own} & 0xff00ff")), emitter.int(format!("__byte_perm({own}, 0, 0x4341)")));
    match parity {
        0 => [emitter.int(format!("__byte_perm({odd}, {other}, 0x1017)")), even, odd],
        _ => [even.clone(), odd, emitter.int(format!("__byte_perm({even}, {other}, 0x1412)"))],
    }
}

/// The sizes of the two derivatives.
fn sizes(emitter: &mut Emitter, window: &Window, [x, y]: At, parity: i32) -> [String; 2] {
    let [above, level, below] = [-1, 0, 1].map(|dy| {
        let [left, middle, right] = neighbours(emitter, window, [x, &y.plus(dy)], parity);
        [format!("subtract_halves({right}, {left})"), format!("smooth_halves({left}, {middle}, {right})")]
            .map(|part| emitter.int(part))
    });
    let across = format!("smooth_halves({}, {}, {})", above[0], level[0], below[0]);
    [across, format!("subtract_halves({}, {})", below[1], above[1])].map(|it| emitter.int(format!("abs_halves({it})")))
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
            let [across, down] = sizes(emitter, window, at, place % 2);
            let sums = emitter.int(format!("add_halves({across}, {down})"));
            return Some(Value {
                range: (0, LARGEST_SUM.into()),
                ..extract(emitter, &sums, place as usize & 2, Element::U16)
            });
        };
        let level = if level < 0.0 { SIGN | 1 } else { (level as i32).min(LARGEST_SUM) };
        let [even, odd] = [0, 1].map(|parity| {
            let [across, down] = sizes(emitter, window, at, parity);
            emitter.int(format!("subtract_halves(subtract_halves({}, {across}), {down})", level << 16 | level))
        });
        let masks = emitter.int(format!("spread_signs({even}, {odd})"));
        Some(emitter.byte(&masks, place as usize))
    }
}
