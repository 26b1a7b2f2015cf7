//! Writing one row of a patch, in the widest aligned pieces.

use super::access::{plane_alignment, plane_offset, vector_type};
use super::coord::{Coord, alignment_of};
use super::emitter::{Emitter, Value};
use super::tiling::{WINDOW_HEADER, Window};
use crate::surface::{Component, Element, Layout};

/// Byte `.1` of a value.
type Byte<'a> = (&'a Value, usize);

fn bytes_of<'a>(samples: impl Iterator<Item = &'a Value>, sample_bytes: usize) -> Vec<Byte<'a>> {
    samples.flat_map(|sample| (0..sample_bytes).map(move |byte| (sample, byte))).collect()
}

/// A word whose low bytes are `bytes`: one, two or four of them.
fn pack(emitter: &mut Emitter, bytes: &[Byte]) -> String {
    if let Some([a, b, c, d]) =
        bytes.iter().map(|(value, _)| value.unsaturated.as_ref()).collect::<Option<Vec<_>>>().as_deref()
    {
        return emitter.int(format!("pack_saturated({a}, {b}, {c}, {d})"));
    }
    let mut places: Vec<(String, usize)> =
        bytes.iter().map(|(value, byte)| (value.byte_of.0.clone(), value.byte_of.1 + byte)).collect();
    if places.iter().enumerate().all(|(index, (word, place))| *word == places[0].0 && *place == index) {
        return places.swap_remove(0).0;
    }
    // One instruction picks bytes from two words.
    let mut words: Vec<String> = places.iter().map(|(word, _)| word.clone()).collect();
    words.sort();
    words.dedup();
    if words.len() > 2 {
        let halves = [pack(emitter, &bytes[..2]), pack(emitter, &bytes[2..])];
        places = (0..4).map(|byte| (halves[byte / 2].clone(), byte % 2)).collect();
        words = halves.into();
    }
    let nibble = |(word, place): &(String, usize)| place + if *word == words[0] { 0 } else { 4 };
    let selector: usize = places.iter().enumerate().map(|(index, place)| nibble(place) << (4 * index)).sum();
    emitter.int(format!("__byte_perm({}, {}, {selector:#x})", words[0], words[words.len() - 1]))
}

/// Stores `bytes` in pieces of at most `widest`, where `address` gives the pointer to each piece by its first byte.
fn write(emitter: &mut Emitter, bytes: &[Byte], widest: usize, address: impl Fn(usize) -> String) {
    let mut done = 0;
    while done < bytes.len() {
        let piece = widest.min(1 << (bytes.len() - done).ilog2());
        let words: Vec<String> = bytes[done..done + piece].chunks(4).map(|bytes| pack(emitter, bytes)).collect();
        let kind = vector_type(piece);
        let constructor = if piece > 4 { format!("make_{kind}") } else { String::new() };
        emitter.line(format!("*({kind}*)({}) = {constructor}({});", address(done), words.join(", ")));
        done += piece;
    }
}

/// Stores row `row` of the current patch.
pub(super) fn to_window(emitter: &mut Emitter, window: &Window, row: i32, pixels: &[Vec<Value>]) {
    let (cell, sample_bytes) = (window.cell_bytes, window.element.bytes());
    // A cell's spare lanes repeat its last.
    let lanes = pixels.iter().flat_map(|pixel| (0..cell / sample_bytes).map(|lane| &pixel[lane.min(pixel.len() - 1)]));
    let widest = alignment_of(((pixels.len() * cell) | (window.pitch * cell)) as i64);
    let address = |byte: usize| {
        format!("{} + ((row + {row}) * {} + column) * {cell} + {}", window.name(), window.pitch, WINDOW_HEADER + byte)
    };
    write(emitter, &bytes_of(lanes, sample_bytes), widest, address);
}

/// Stores the pixels from `x` on, as far as they lie inside the picture. Each has a value for each of `components`.
pub(super) fn to_output(
    emitter: &mut Emitter,
    layout: &Layout,
    components: &[Component],
    [x, y]: [&Coord; 2],
    pixels: &[Vec<Value>],
) {
    let size = components[0].size(layout.size());
    let (whole, tail) = (x.plus(pixels.len() as i32 - 1).inside(size.width), size.width as usize % pixels.len());
    let cases = [(whole.clone(), pixels), (format!("!({whole})"), &pixels[..tail])];
    for (condition, pixels) in cases.into_iter().filter(|(_, pixels)| !pixels.is_empty()) {
        let scope = emitter.open(format!("if ({} && {condition})", y.inside(size.height)));
        for plane in 0..layout.planes().len() {
            to_plane(emitter, layout, plane, components, [x, y], pixels);
        }
        emitter.close(scope);
    }
}

fn to_plane(
    emitter: &mut Emitter,
    layout: &Layout,
    index: usize,
    components: &[Component],
    [x, y]: [&Coord; 2],
    pixels: &[Vec<Value>],
) {
    let mut stored: Vec<usize> = (0..components.len()).filter(|&at| components[at].plane == index).collect();
    stored.sort_by_key(|&at| components[at].lane);
    let Some(lanes) = stored.first().map(|&at| components[at].lanes) else { return };
    let (plane, sample_bytes) = (&layout.planes()[index], layout.format().element().bytes());
    let cell = lanes * sample_bytes;
    let address = |byte: usize| format!("s.output + {}", plane_offset(plane, &format!("({x} * {cell} + {byte})"), y));
    if stored.len() == lanes {
        let samples = pixels.iter().flat_map(|pixel| stored.iter().map(|&at| &pixel[at]));
        let widest = alignment_of((x.alignment * cell) as i64).min(plane_alignment(plane));
        return write(emitter, &bytes_of(samples, sample_bytes), widest, address);
    }
    // Packed 4:2:2, whose luma and chroma come from different layers of the grid.
    let width = layout.size().width;
    for (column, pixel) in pixels.iter().enumerate() {
        for &at in &stored {
            let byte = column * cell + components[at].lane;
            write(emitter, &[(&pixel[at], 0)], 1, |_| address(byte));
            if components[at].shared_by[0] == 1 && width % 2 == 1 {
                let scope = emitter.open(format!("if ({x} + {column} == {})", width - 1));
                write(emitter, &[(&Value::new("0".into(), Element::U8), 0)], 1, |_| address(byte + cell));
                emitter.close(scope);
            }
        }
    }
}
