//! Warps: from a window by a map of 4 bytes a pixel, or from wherever a map of 8 bytes points.

use super::access::{extract, vector_type};
use super::coord::Coord;
use super::emitter::{Emitter, Value};
use super::evaluate::{At, Evaluator};
use super::tiling::{Phase, WINDOW_HEADER, Window};
use crate::primitive::OUTSIDE;
use crate::surface::Element;

/// For each tile and each pixel of its phase: the top-left tap's cell in the window, and the two fractions.
fn window_map(points: &[[i32; 2]], phase: &Phase, window: &Window) -> Vec<u32> {
    let [columns, rows] = phase.extent.map(|side| side as i32);
    let (width, height) = (phase.size.width as i32, phase.size.height as i32);
    let mut map = Vec::with_capacity(phase.origins.len() * (columns * rows) as usize);
    for (&[left, top], &[window_left, window_top]) in phase.origins.iter().zip(&window.phase.origins) {
        for y in top..top + rows {
            map.extend((left..left + columns).map(|x| {
                let is_inside = (0..width).contains(&x) && (0..height).contains(&y);
                match if is_inside { points[(y * width + x) as usize] } else { OUTSIDE } {
                    // The header's zeros, with all the weight on them.
                    OUTSIDE => 0,
                    [x, y] => {
                        let cell = ((y >> 8) - window_top) * window.pitch as i32 + (x >> 8) - window_left;
                        let cell = cell as u32 + (WINDOW_HEADER / window.cell_bytes) as u32;
                        cell << 16 | (y as u32 & 255) << 8 | x as u32 & 255
                    }
                }
            }));
        }
    }
    map
}

/// Four taps, row by row, with the shares in 256ths of the left and right column and the upper and lower row.
fn bilinear(
    emitter: &mut Emitter,
    taps: [&str; 4],
    across: &[String; 2],
    down: &[String; 2],
    element: Element,
) -> Value {
    let weights = [0, 1, 2, 3].map(|tap| emitter.int(format!("{} * {}", across[tap % 2], down[tap / 2])));
    let terms = weights.iter().zip(taps);
    if element == Element::F32 {
        let sum = terms
            .fold("0".into(), |sum, (weight, tap)| emitter.int(format!("add_weighted({sum}, {tap}, {weight}, 16)")));
        return emitter.value(format!("canonical({sum})"), element);
    }
    // Unsigned, because 16-bit samples fill all 32 bits.
    let sum = emitter.int(terms.fold("32768u".into(), |sum, (weight, tap)| format!("{sum} + (u32){weight} * {tap}")));
    extract(emitter, &sum, 2, element)
}

impl Evaluator<'_> {
    pub(super) fn gather(&mut self, index: usize, window: Option<&Window>, at: At) -> Vec<Value> {
        if let Some(window) = window {
            return self.gather_from_window(index, window, at);
        }
        let (node, tiler) = (&self.bound.program.nodes[index], self.tiler);
        let source = self.bound.program.feeder(node).size;
        let map = self.tables.once(node, "int2", || tiler.points(index).to_vec());
        let (x, y) = (at[0].clamped(self.emitter, node.size.width), at[1].clamped(self.emitter, node.size.height));
        let point = self.emitter.typed("int2", format!("__ldg({map} + {y} * {} + {x})", node.size.width));
        let [(left, across), (top, down)] = [("x", source.width), ("y", source.height)].map(|(axis, length)| {
            let first = Coord::new(self.emitter.int(format!("{point}.{axis} >> 8")), (-1, length as i32 - 1));
            let fraction = self.emitter.int(format!("{point}.{axis} & 255"));
            let shares =
                [format!("{first} >= 0 ? 256 - {fraction} : 0"), format!("{first} + 1 < {length} ? {fraction} : 0")];
            (first, shares.map(|share| self.emitter.int(share)))
        });
        let taps = [0, 1, 2, 3].map(|tap| self.tap(node, None, [&left.plus(tap % 2), &top.plus(tap / 2)]));
        let lane = |lane: usize| {
            bilinear(self.emitter, taps.each_ref().map(|tap| &*tap[lane].name), &across, &down, node.element)
        };
        (0..node.lanes).map(lane).collect()
    }

    fn gather_from_window(&mut self, index: usize, window: &Window, [x, y]: At) -> Vec<Value> {
        let (node, phase, tiler) = (&self.bound.program.nodes[index], self.phase, self.tiler);
        let together = phase.patch[0].min(4) as i32;
        let kind = vector_type(4 * together as usize);
        let map = self.tables.once(window, kind, || window_map(tiler.points(index), phase, window));
        let emitter = &mut *self.emitter;
        let ([columns, rows], first) = (phase.extent, x.offset / together * together);
        let place = format!(
            "((u32)tile * {rows} + row + {}) * {} + (u32)(column + {first}) / {together}",
            y.offset,
            columns as i32 / together
        );
        let entries = emitter.typed(kind, format!("__ldg({map} + {place})"));
        let entry = if together == 1 {
            entries
        } else {
            format!("{entries}.{}", ["x", "y", "z", "w"][(x.offset - first) as usize])
        };
        let [fx, fy] = [0, 1].map(|byte| emitter.byte(&entry, byte).name);

        let kind = vector_type(window.cell_bytes);
        let cells = [0, 1, window.pitch, window.pitch + 1].map(|step| {
            let load = format!("((const {kind}*){})[((u32){entry} >> 16) + {step}]", window.name());
            if window.cell_bytes > 4 { emitter.typed(kind, load) } else { emitter.int(load) }
        });
        let (across, down) = ([format!("(256 - {fx})"), fx.clone()], [format!("(256 - {fy})"), fy]);
        let lane = |lane: usize| {
            if node.element == Element::U8 {
                let [upper, lower] = down.each_ref().map(|share| emitter.int(format!("row_weights({fx}, {share})")));
                let sum = emitter.int(format!("blend_bytes<{lane}>({}, {upper}, {lower})", cells.join(", ")));
                return emitter.byte(&sum, 2);
            }
            let byte = lane * node.element.bytes();
            let member = if window.cell_bytes > 4 { [".x", ".y", ".z", ".w"][byte / 4] } else { "" };
            let taps =
                cells.each_ref().map(|cell| extract(emitter, &format!("{cell}{member}"), byte % 4, node.element).name);
            bilinear(emitter, taps.each_ref().map(String::as_str), &across, &down, node.element)
        };
        (0..node.lanes).map(lane).collect()
    }
}
