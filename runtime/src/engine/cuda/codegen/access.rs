//! Reading samples from planes and windows, in the widest aligned pieces that are known to be safe.

use super::coord::{Coord, alignment_of};
use super::emitter::{Emitter, Value};
use super::tiling::{WINDOW_HEADER, Window};
use crate::surface::plane::GOB_WIDTH;
use crate::surface::{Element, Gob, Layout, Packing, Plane};

/// The CUDA type of `bytes` bytes.
pub(super) fn vector_type(bytes: usize) -> &'static str {
    match bytes {
        1 => "u8",
        2 => "u16",
        4 => "int",
        8 => "int2",
        _ => "int4",
    }
}

/// The widest access that a plane allows where its byte column is a multiple of that width.
pub(super) fn plane_alignment(plane: &Plane) -> usize {
    alignment_of((plane.offset | plane.pitch | plane.origin[0]) as i64)
}

/// An expression for a pointer to byte `step` from byte column `x` of row `y`, in the surface at `surface`.
pub(super) fn plane_address(surface: &str, plane: &Plane, (x, step): (&str, i32), y: &Coord) -> String {
    let Plane { offset, pitch, origin: [left, top], .. } = *plane;
    let kind = if i32::try_from(plane.span().end).is_ok() { "int" } else { "long long" };
    match plane.tiling.blocks() {
        // Constants go last, where the load itself adds them.
        None => {
            let (row, rows) = if y.direction.is_none() { (y.base.clone(), y.offset) } else { (y.to_string(), 0) };
            let constant = offset as i64 + i64::from(rows) * pitch as i64 + i64::from(step);
            format!("{surface} + (({kind}){row} * {pitch} + {x}) + {constant}ll")
        }
        Some((gobs, gob)) => {
            let blocks = format!("{}, {}, {}", gobs.ilog2(), pitch / GOB_WIDTH, gob == Gob::Turing);
            format!("{surface} + (tiled<{kind}, {blocks}>({x} + {step} + {left}, {y} + {top}) + {offset})")
        }
    }
}

/// Rows of cells, one for each pixel.
#[derive(Clone, Copy)]
pub(super) enum Cells<'a> {
    /// Reads anywhere are safe, and mean nothing outside the picture.
    Plane { input: usize, plane: &'a Plane, cell_bytes: usize },
    /// The tiling guarantees that reads lie inside.
    Window(&'a Window),
}

impl Cells<'_> {
    pub(super) fn cell_bytes(self) -> usize {
        match self {
            Self::Plane { cell_bytes, .. } => cell_bytes,
            Self::Window(window) => window.cell_bytes,
        }
    }

    /// The bytes in each load near `x`.
    pub(super) fn piece_bytes(self, x: &Coord) -> usize {
        let of = |pixels: usize| alignment_of((pixels * self.cell_bytes()) as i64);
        match self {
            Self::Plane { plane, .. } => of(x.alignment).min(plane_alignment(plane)),
            Self::Window(Window { held_reach: Some(_), .. }) => 4,
            Self::Window(window) => of(x.alignment).min(of(window.phase.alignment(0))).min(of(window.pitch)),
        }
    }

    /// The word that holds byte `byte`, counted from the cell of `x`'s base, and that byte's place in it.
    pub(super) fn word(self, emitter: &mut Emitter, [x, y]: [&Coord; 2], byte: i32) -> (String, usize) {
        let (bytes, cell) = (self.piece_bytes(x), self.cell_bytes() as i32);
        let (kind, within) = (vector_type(bytes), byte.rem_euclid(bytes as i32) as usize);
        let start = byte - within as i32;
        let load = match self {
            Self::Plane { input, plane, .. } => {
                let last = ((plane.row_bytes - 1) / bytes * bytes) as i32;
                let (mut column, mut step) = (format!("{} * {cell}", x.base), start);
                if x.bounds.0 * cell + start < 0 || x.bounds.1 * cell + start > last {
                    (column, step) = (emitter.int(format!("clamp({column} + {start}, 0, {last})")), 0);
                }
                let (surface, y) = (format!("s.inputs[{input}]"), y.clamped(emitter, plane.rows as u32));
                format!("__ldg((const {kind}*)({}))", plane_address(&surface, plane, (&column, step), &y))
            }
            Self::Window(window @ Window { held_reach: Some(_), .. }) => {
                return (window.held_word(emitter, start / 4, y.offset), within);
            }
            Self::Window(window) => {
                let (origin, pitch) = (window.phase.origin_name(), window.pitch as i32);
                let corner =
                    emitter.int(format!("(({} - {origin}.y) * {pitch} + {} - {origin}.x) * {cell}", y.base, x.base));
                let step = WINDOW_HEADER as i32 + y.offset * pitch * cell + start;
                format!("*(const {kind}*)({} + {corner} + {step})", window.name())
            }
        };
        if bytes <= 4 {
            return (emitter.int(load), within);
        }
        (format!("{}.{}", emitter.typed(kind, load), ["x", "y", "z", "w"][within / 4]), within % 4)
    }

    /// Lane `lane` of the cell at `at`.
    pub(super) fn sample(self, emitter: &mut Emitter, at: [&Coord; 2], lane: usize, element: Element) -> Value {
        let first = at[0].offset * self.cell_bytes() as i32 + (lane * element.bytes()) as i32;
        let piece = self.piece_bytes(at[0]);
        if piece < element.bytes() {
            let starts = (0..element.bytes()).step_by(piece);
            let parts = starts.map(|byte| format!("{} << {}", self.word(emitter, at, first + byte as i32).0, 8 * byte));
            let joined = parts.collect::<Vec<_>>().join(" | ");
            let word = emitter.int(joined);
            return extract(emitter, &word, 0, element);
        }
        let (word, place) = self.word(emitter, at, first);
        extract(emitter, &word, place, element)
    }
}

/// Each of the `lanes` of a plane of input number `input` at `at`.
pub(super) fn load(
    emitter: &mut Emitter,
    layout: &Layout,
    [input, plane]: [usize; 2],
    lanes: usize,
    at: [&Coord; 2],
) -> Vec<Value> {
    let (format, element) = (layout.format(), layout.format().element());
    let cells = |cell_bytes| Cells::Plane { input, plane: &layout.planes()[plane], cell_bytes };
    if let Some(packing) = format.packing() {
        return vec![unpack(emitter, cells(packing.bytes()), packing, at)];
    }
    let lane = |lane| {
        let word = cells(lanes * element.bytes()).sample(emitter, at, lane, element);
        let Some(mosaic) = format.padded_mosaic() else { return word };
        emitter.value(format!("min({} >> {}, {})", word.name, mosaic.shift(), mosaic.white()), element)
    };
    (0..lanes).map(lane).collect()
}

/// A packed sample, from cells that are whole groups.
fn unpack(emitter: &mut Emitter, groups: Cells, packing: Packing, [x, y]: [&Coord; 2]) -> Value {
    let (samples, bits) = (packing.samples(), packing.low_bits);
    let group = x.affine(emitter, 1, 0, samples.ilog2());
    let mut byte = |lane| groups.sample(emitter, [&group, y], lane, Element::U8).name;
    let shared = byte(samples);
    let (own, within) = if x.alignment >= samples {
        let within = x.offset.rem_euclid(samples as i32);
        (byte(within as usize), within.to_string())
    } else {
        let within = format!("({x} & {})", samples - 1);
        let choices: String = (1..samples).map(|lane| format!("{within} == {lane} ? {} : ", byte(lane))).collect();
        (format!("({choices}{})", byte(0)), within)
    };
    emitter.value(format!("{own} << {bits} | ({shared} >> {within} * {bits} & {})", packing.low_mask()), Element::U16)
}

/// The sample that starts at byte `place` of `word`.
pub(super) fn extract(emitter: &mut Emitter, word: &str, place: usize, element: Element) -> Value {
    let expression = match element {
        Element::U8 => return emitter.byte(word, place),
        Element::U16 | Element::F16 => format!("{word} >> {} & 65535", 8 * place),
        Element::I16 => format!("(short)({word} >> {})", 8 * place),
        Element::F32 => word.into(),
    };
    Value { byte_of: (word.into(), place), ..emitter.value(expression, element) }
}
