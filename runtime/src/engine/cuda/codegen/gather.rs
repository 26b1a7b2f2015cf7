//! Warps. Affine points are computed. Others come from a map: of 4 bytes a pixel into a window, else of 8.

use std::collections::HashMap;

use super::access::{extract, vector_type};
use super::coord::Coord;
use super::emitter::{Emitter, Value};
use super::evaluate::{At, Evaluator};
use super::tiling::{Phase, WINDOW_HEADER, Window};
use crate::primitive::{Node, OUTSIDE, Primitive, Slope, Warp};
use crate::surface::Element;

/// The entries of a map that a thread loads at once.
fn together(phase: &Phase) -> usize {
    1 << (phase.patch[0] * phase.patch[1]).trailing_zeros().min(2)
}

/// Each pixel's top-left tap's cell in the window, and its two fractions. They are in the order in which they are
/// loaded: by tile, then by load, then by patch.
fn window_map(points: &[[i32; 2]], phase: &Phase, window: &Window) -> Vec<u32> {
    let ([columns, rows], patches, together) = (phase.patch, phase.patches(), together(phase));
    let (width, height, across) = (phase.size.width as i32, phase.size.height as i32, phase.extent[0] / columns);
    let offset = |entry: usize| {
        let (patch, pixel) = (entry / together % patches, entry / together / patches * together + entry % together);
        [patch % across * columns + pixel % columns, patch / across * rows + pixel / columns].map(|at| at as i32)
    };
    let offsets: Vec<[i32; 2]> = (0..patches * columns * rows).map(offset).collect();
    let mut map = Vec::with_capacity(phase.origins.len() * offsets.len());
    for (&[left, top], &[window_left, window_top]) in phase.origins.iter().zip(&window.phase.origins) {
        map.extend(offsets.iter().map(|[x, y]| [left + x, top + y]).map(|[x, y]| {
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

/// `step * index`, in 4096ths of a pixel.
fn term(emitter: &mut Emitter, step: i32, index: &Coord) -> String {
    emitter.int(match step.trailing_zeros() >= Slope::TERM_SHIFT {
        true => format!("{} * {index}", step >> Slope::TERM_SHIFT),
        false => format!("(int)((long long){step} * {index} >> {})", Slope::TERM_SHIFT),
    })
}

/// A point in 256ths of a pixel, and the condition that it is inside. Otherwise it means nothing.
type Point = ([String; 2], String);

/// What a warp's points are computed from, if they need no map.
fn slopes(warp: &Warp) -> Option<[Slope; 2]> {
    warp.slopes().filter(|_| warp.is_dense())
}

/// The point of a pixel inside the picture, as `Warp::row` defines it, if it can be computed.
fn computed(emitter: &mut Emitter, warp: &Warp, [x, y]: At) -> Option<Point> {
    let slopes = slopes(warp)?;
    let (column, row, mut inside) = (x.plus(warp.columns[0] as i32), y.plus(warp.rows[0] as i32), String::from("true"));
    let point = [0, 1].map(|axis| {
        let (Slope { steps, constant }, [low, high]) = (slopes[axis], warp.limits()[axis]);
        let (across, down) = (term(emitter, steps[0], &column), term(emitter, steps[1], &row));
        let exact = format!("({across} + ({down} + {constant})) >> {}", Slope::POINT_SHIFT);
        let at = emitter.int(if warp.is_nearest() { format!("masked({exact}, {})", warp.mask()) } else { exact });
        if warp.replicates() {
            return emitter.int(format!("clamp({at}, {low}, {high})"));
        }
        inside += &format!(" && (u32)({at} - {low}) <= {}", high - low);
        at
    });
    Some((point, emitter.typed("bool", inside)))
}

/// The top-left tap's cell in a window, and the two fractions.
type Place = (String, [String; 2]);

impl Evaluator<'_> {
    pub(super) fn gather(&mut self, index: usize, window: Option<&Window>, [x, y]: At) -> Vec<Value> {
        let node = &self.bound.program.nodes[index];
        let Primitive::Gather(warp) = &node.primitive else { unreachable!("only warps come here") };
        let (column, row) = (x.clamped(self.emitter, node.size.width), y.clamped(self.emitter, node.size.height));
        if let Some(turn) = warp.as_quarter_turn() {
            let [left, top] = [(&row, 0), (&column, 1)]
                .map(|(at, axis)| at.affine(self.emitter, turn.steps[axis], turn.corner[axis], 0));
            return self.tap(node, window, [&left, &top]);
        }
        let point = computed(self.emitter, warp, [&column, &row]);
        match (window, point) {
            (Some(window), Some(point)) => {
                let place = place_of(self.emitter, window, point);
                from_window(self.emitter, node, warp, window, place)
            }
            (Some(window), None) => {
                let place = self.mapped_place(index, [x, y]);
                from_window(self.emitter, node, warp, window, place)
            }
            (None, Some((point, inside))) => {
                let point = point.map(|at| self.emitter.int(format!("{inside} ? {at} : {}", OUTSIDE[0])));
                self.gather_at(node, warp, point)
            }
            (None, None) => {
                let map = self.tables.once(node, "int2", || self.tiler.points(index).to_vec());
                let point =
                    self.emitter.typed("int2", format!("__ldg({map} + {row} * {} + {column})", node.size.width));
                self.gather_at(node, warp, ["x", "y"].map(|axis| format!("{point}.{axis}")))
            }
        }
    }

    /// Computes just the taps.
    fn gather_at(&mut self, node: &Node, warp: &Warp, [x, y]: [String; 2]) -> Vec<Value> {
        let source = self.bound.program.feeder(node).size;
        let [(left, across), (top, down)] = [(x, source.width), (y, source.height)].map(|(at, length)| {
            let first = Coord::new(self.emitter.int(format!("{at} >> 8")), (-1, length as i32 - 1));
            let fraction = self.emitter.int(format!("{at} & 255"));
            let shares =
                [format!("{first} >= 0 ? 256 - {fraction} : 0"), format!("{first} + 1 < {length} ? {fraction} : 0")];
            (first, shares.map(|share| self.emitter.int(share)))
        });
        if warp.is_nearest() {
            let values = self.tap(node, None, [&left, &top]);
            let or_zero = |value: Value| self.emitter.value(format!("{left} >= 0 ? {} : 0", value.name), node.element);
            return values.into_iter().map(or_zero).collect();
        }
        let starts_even = node.element != Element::F32 && self.tiler.is_demosaicked(&node.inputs);
        let [(left, across), (top, down)] = [(left, across), (top, down)].map(|(first, [near, far])| {
            if !starts_even {
                return (first, [near, far]);
            }
            let shares =
                [[&far, &near], [&near, &far]].map(|[a, b]| self.emitter.int(format!("{first} & 1 ? {a} : {b}")));
            (first.counted_from_even(self.emitter), shares)
        });
        let taps = [0, 1, 2, 3].map(|tap| self.tap(node, None, [&left.plus(tap % 2), &top.plus(tap / 2)]));
        let lane = |lane: usize| {
            bilinear(self.emitter, taps.each_ref().map(|tap| &*tap[lane].name), &across, &down, node.element)
        };
        (0..node.lanes).map(lane).collect()
    }

    /// Loads the entries of patch number `patch` for each warp that reads a window through a map.
    pub(super) fn load_maps(&mut self, patch: &str) -> HashMap<usize, Vec<String>> {
        let (phase, together) = (self.phase, together(self.phase));
        let (kind, loads) = (vector_type(4 * together), phase.patch[0] * phase.patch[1] / together);
        let is_mapped = |window: &&Window| match &self.bound.program.nodes[window.reader].primitive {
            Primitive::Gather(warp) => warp.as_quarter_turn().is_none() && slopes(warp).is_none(),
            _ => false,
        };
        let entries = |window: &Window| {
            let map = self.tables.add(kind, &window_map(self.tiler.points(window.reader), phase, window));
            let first = format!("{map} + ((u32)tile * {} + {patch})", loads * phase.patches());
            let load = |load: usize| {
                let words = self.emitter.typed(kind, format!("__ldg({first} + {})", load * phase.patches()));
                let members = if together == 1 { &[""] } else { &[".x", ".y", ".z", ".w"][..together] };
                members.iter().map(move |member| format!("{words}{member}"))
            };
            (window.reader, (0..loads).flat_map(load).collect())
        };
        phase.windows.iter().filter(is_mapped).map(entries).collect()
    }

    fn mapped_place(&mut self, index: usize, [x, y]: At) -> Place {
        let entry = &self.maps[&index][y.offset as usize * self.phase.patch[0] + x.offset as usize];
        (format!("((u32){entry} >> 16)"), [0, 1].map(|byte| self.emitter.byte(entry, byte).name))
    }
}

/// As [`window_map`] gives it.
fn place_of(emitter: &mut Emitter, window: &Window, ([x, y], inside): Point) -> Place {
    let (origin, pitch, header) = (window.phase.origin_name(), window.pitch, WINDOW_HEADER / window.cell_bytes);
    let corner = emitter.int(format!("{header} - {origin}.y * {pitch} - {origin}.x"));
    let cell = emitter.int(format!("{inside} ? ({y} >> 8) * {pitch} + ({x} >> 8) + {corner} : 0"));
    (cell, [x, y].map(|at| emitter.int(format!("{inside} ? {at} & 255 : 0"))))
}

fn from_window(
    emitter: &mut Emitter,
    node: &Node,
    warp: &Warp,
    window: &Window,
    (cell, [fx, fy]): Place,
) -> Vec<Value> {
    let kind = vector_type(window.cell_bytes);
    let mut load = |step: usize| {
        let load = format!("((const {kind}*){})[{cell} + {step}]", window.name());
        if window.cell_bytes > 4 { emitter.typed(kind, load) } else { emitter.int(load) }
    };
    let sample = |emitter: &mut Emitter, cell: &str, lane: usize| {
        let byte = lane * node.element.bytes();
        let member = if window.cell_bytes > 4 { [".x", ".y", ".z", ".w"][byte / 4] } else { "" };
        extract(emitter, &format!("{cell}{member}"), byte % 4, node.element)
    };
    if warp.is_nearest() {
        let cell = load(0);
        return (0..node.lanes).map(|lane| sample(emitter, &cell, lane)).collect();
    }
    let cells = [0, 1, window.pitch, window.pitch + 1].map(load);
    let (across, down) = ([format!("(256 - {fx})"), fx.clone()], [format!("(256 - {fy})"), fy]);
    let lane = |lane: usize| {
        if node.element == Element::U8 {
            let [upper, lower] = ["upper", "lower"].map(|row| emitter.int(format!("{row}_weights({fx}, {})", down[1])));
            let sum = emitter.int(format!("blend_bytes<{lane}>({}, {upper}, {lower})", cells.join(", ")));
            return emitter.byte(&sum, 2);
        }
        let taps = cells.each_ref().map(|cell| sample(emitter, cell, lane).name);
        bilinear(emitter, taps.each_ref().map(String::as_str), &across, &down, node.element)
    };
    (0..node.lanes).map(lane).collect()
}
