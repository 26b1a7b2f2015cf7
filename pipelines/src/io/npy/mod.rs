//! NumPy arrays of `[frames, ...]`.

mod read;
mod write;

use planeflow::Size;
use planeflow::surface::{Element, Format, Layout};
pub(super) use read::open;
pub(super) use write::create;

/// YUV's planes differ in size, and packed samples have no type.
fn is_row_of_bytes(format: Format) -> bool {
    format.is_yuv() || format.packing().is_some()
}

fn type_code(format: Format) -> &'static str {
    match format.element() {
        _ if is_row_of_bytes(format) => "|u1",
        Element::U8 => "|u1",
        Element::U16 => "<u2",
        Element::I16 => "<i2",
        Element::F16 => "<f2",
        _ => "<f4",
    }
}

/// The shape of one frame.
fn frame_shape(layout: &Layout) -> Vec<u64> {
    let format = layout.format();
    let Size { width, height } = layout.size();
    let [width, height] = [width, height].map(u64::from);
    let channels = format.components().count() as u64;
    match format {
        Format::Tensor(tensor) if tensor.is_planar() => vec![channels, height, width],
        _ if is_row_of_bytes(format) => vec![layout.sample_bytes() as u64],
        _ if format.is_rgb() || matches!(format, Format::Tensor(_)) => vec![height, width, channels],
        _ => vec![height, width],
    }
}
