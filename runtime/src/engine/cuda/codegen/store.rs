//! Writing one row of a patch, in the widest aligned pieces.

use super::access::{plane_address, plane_alignment, vector_type};
use super::coord::{Coord, alignment_of};
use super::emitter::{Emitter, Value};
use super::pack::{Byte, pack};
use super::tiling::{WINDOW_HEADER, Window};
use crate::Size;
use crate::surface::{Component, Element, Layout};

fn bytes_of<'a>(samples: impl Iterator<Item = &'a Value>, sample_bytes: usize) -> Vec<Byte<'a>> {
    samples.flat_map(|sample| (0..sample_bytes).map(move |byte| (sample, byte))).collect()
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

/// Whether pixels are three bytes, and every four of them are three aligned words.
pub(super) fn suits_trading(layout: &Layout) -> bool {
    let [plane] = layout.planes() else { return false };
    let width = layout.size().width as usize;
    layout.format().element() == Element::U8
        && plane.row_bytes == 3 * width
        && width.is_multiple_of(4)
        && plane_alignment(plane) >= 4
}

/// Stores a thread's one pixel. Each takes the next one's, so that three threads of four have a word to store.
pub(super) fn by_trading(
    emitter: &mut Emitter,
    layout: &Layout,
    components: &[Component],
    [x, y]: [&Coord; 2],
    pixel: &[Value],
) {
    let mut bytes: Vec<Byte> = vec![(&pixel[0], 0); 3];
    components.iter().zip(pixel).for_each(|(component, value)| bytes[component.lane].0 = value);
    let own = pack(emitter, &[bytes[0], bytes[1], bytes[2], bytes[2]]);
    let word = emitter.int(format!("traded({own}, {x} & 3)"));
    let address = plane_address("s.output", &layout.planes()[0], (&format!("({x} * 3 + ({x} & 3))"), 0), y);
    let (Size { width, height }, has_word) = (layout.size(), format!("({x} & 3) < 3"));
    emitter.line(format!(
        "if ({has_word} && {} && {}) *(int*)({address}) = {word};",
        x.inside(width),
        y.inside(height)
    ));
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
    let address = |byte: usize| plane_address("s.output", plane, (&format!("{x} * {cell}"), byte as i32), y);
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
