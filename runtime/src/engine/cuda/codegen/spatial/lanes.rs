//! Heavy filters of colour bytes take the channels in turn, in a loop: all at once, they outgrow the registers.

use super::Site;
use crate::engine::cuda::codegen::access::Cells;
use crate::engine::cuda::codegen::coord::Coord;
use crate::engine::cuda::codegen::emitter::{Emitter, Value};
use crate::engine::cuda::codegen::evaluate::{At, Evaluator};
use crate::engine::cuda::codegen::tiling::Window;
use crate::primitive::{Order, Spatial};
use crate::surface::Element;

/// The cell at `x`, whose bytes are a pixel's channels.
fn cell(emitter: &mut Emitter, window: &Window, [x, y]: At) -> String {
    Cells::Window(window).word(emitter, [x, y], 4 * x.offset).0
}

/// Channels `lane` and `lane + 1` of a pixel, each in half of a word.
pub(super) fn pair(emitter: &mut Emitter, window: &Window, at: At, lane: &str) -> Value {
    let cell = cell(emitter, window, at);
    emitter.value(format!("__byte_perm({cell}, 0, 0x4140 + 0x101 * {lane})"), Element::F32)
}

/// Channel `lane` of the four pixels from `x` on.
pub(super) fn quad(emitter: &mut Emitter, window: &Window, [x, y]: At, lane: &str) -> String {
    let [a, b, c, d] = [0, 1, 2, 3].map(|dx| cell(emitter, window, [&x.plus(dx), y]));
    let pick = format!("0x40 + 0x11 * {lane}");
    emitter.int(format!("__byte_perm(__byte_perm({a}, {b}, {pick}), __byte_perm({c}, {d}, {pick}), 0x5410)"))
}

/// How many channels each turn takes, if `spatial` is to be computed in turns.
fn turn(site: Site, spatial: &Spatial, window: &Window) -> Option<usize> {
    let is_colour = (window.element, site.node.element) == (Element::U8, Element::U8) && window.cell_bytes == 4;
    let is_aligned = Cells::Window(window).piece_bytes(site.at[0]) == 16;
    match spatial {
        _ if !is_colour || !spatial.treats_channels_alike() || site.around.radius.contains(&0) => None,
        Spatial::Stencil(_) if site.around.area() > 25 && is_aligned => Some(1),
        Spatial::Rank(rank) if rank.order == Order::Median => {
            matches!(site.around.sides(), [3, 3] | [5, 5]).then_some(2)
        }
        Spatial::Rank(_) if site.around.area() > 9 && site.unrolls(super::rank::MOST_UNROLLED) => Some(2),
        _ => None,
    }
}

impl Evaluator<'_> {
    /// Computes the whole patch and remembers it, if the filter is heavy. Returns the pixel of `site`.
    pub(super) fn in_turns(&mut self, site: Site, spatial: &Spatial) -> Option<Vec<Value>> {
        let (window, lanes, [width, height]) = (site.window?, site.node.lanes, self.phase.patch);
        let step = turn(site, spatial, window)?;
        let moved = |axis: usize, offset: usize| Coord { offset: offset as i32, ..site.at[axis].clone() };
        let pixel = |index: usize| ([moved(0, index % width), moved(1, index / width)], self.emitter.variable(0));
        let pixels: Vec<([Coord; 2], String)> = (0..width * height).map(pixel).collect();
        let lane = self.emitter.variable(0);
        self.in_loop(format!("for (; {lane} < {lanes}; {lane} += {step})"), |this| {
            // Loads that were lifted out of the loop would hold the whole window in registers.
            this.emitter.line(r#"asm volatile("" ::: "memory");"#);
            for (at, word) in &pixels {
                let result =
                    this.filter(Site { at: at.each_ref(), turn: Some(&lane), ..site }, spatial).swap_remove(0).name;
                let bytes = if step == 1 { result } else { format!("__byte_perm({result}, 0, 0x4420)") };
                this.emitter.line(format!("{word} |= (u32){bytes} << 8 * {lane};"));
            }
        });
        for (at, word) in pixels {
            let values = (0..lanes).map(|lane| self.emitter.byte(&word, lane)).collect();
            self.known.insert((window.reader, at, true), values);
        }
        self.known.get(&(window.reader, site.at.map(Coord::clone), true)).cloned()
    }
}
