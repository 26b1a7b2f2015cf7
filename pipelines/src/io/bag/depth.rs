//! The `compressedDepth` transport: a header of 12 bytes, and a 16-bit PNG.

use planeflow::surface::Format;

use crate::Error;
use crate::io::picture::Page;

const HEADER_BYTES: usize = 12;

/// `kind` is as in "32FC1; compressedDepth png".
pub(super) fn page(data: &[u8], kind: &str) -> Result<Page, Error> {
    let Some((header, png)) = data.split_first_chunk::<HEADER_BYTES>().filter(|_| !kind.contains("rvl")) else {
        let help = "republish it with `ros2 run image_transport republish compressedDepth raw`, or record it as PNG";
        return Err(Error::new(format!("depth of {kind:?} is not supported"), help));
    };
    // A few drivers leave the header out.
    let page = Page::of_bytes(if data.starts_with(b"\x89PNG") { data } else { png }.into())?;
    if !kind.starts_with("32FC1") {
        return Ok(page);
    } else if page.format != Format::Gray16 || data.starts_with(b"\x89PNG") {
        return Err(Error::new(format!("depth of {kind:?} lacks its header, or its 16 bits"), "correct its publisher"));
    }
    // Floats are stored as `scale / metres + offset`, with 0 for no depth.
    let [_, scale, offset] =
        [0, 4, 8].map(|at| f32::from_le_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]]));
    let metres = move |&word: &[u8; 2]| match u16::from_le_bytes(word) {
        0 => f32::NAN,
        inverse => scale / (f32::from(inverse) - offset),
    };
    let decode = page.decode;
    let floats = move || Ok(decode()?.as_chunks().0.iter().map(metres).flat_map(f32::to_le_bytes).collect());
    Ok(Page::new(Format::F32, page.size, floats))
}
