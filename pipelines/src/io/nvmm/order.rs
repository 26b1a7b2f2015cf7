//! Finding out how a real block-linear surface orders its bytes.

use planeflow::Size;
use planeflow::surface::{Format, Gob, Layout};
use serde::Serialize;

use super::{Owned, check, failed, sys};
use crate::Error;

/// Several blocks across, and more than the tallest down.
const SIDE: usize = 256;
const GOB_BYTES: usize = 512;

/// What the host finds in a block-linear buffer that the driver has filled.
#[derive(Serialize)]
pub struct GobOrder {
    /// `None` for an order that planeflow does not have.
    pub gob: Option<Gob>,
    /// The GOBs in a block.
    pub block_height: usize,
    /// For each byte of a GOB, its column and its row.
    pub places: Vec<[u8; 2]>,
}

/// The buffer's bytes as they lie, after the driver has written `value` of each column and row into it.
fn stored(Owned(buffer): &Owned, value: impl Fn(usize, usize) -> usize) -> Result<Vec<u8>, Error> {
    let samples: Vec<u8> = (0..SIDE * SIDE).map(|at| value(at % SIDE, at / SIDE) as u8).collect();
    buffer.write(&Layout::packed(Format::Gray8, Size::new(SIDE as u32, SIDE as u32))?, &samples)?;
    let batch = buffer.batch.as_ptr();
    let call = &buffer.library.call;
    // SAFETY: the buffer is ours, and the library maps all of its plane.
    unsafe {
        check("NvBufSurfaceMap", (call.NvBufSurfaceMap)(batch, 0, 0, 0))?;
        let synchronized = check("NvBufSurfaceSyncForCpu", (call.NvBufSurfaceSyncForCpu)(batch, 0, 0));
        let picture = buffer.picture();
        let start = Some(picture.on_host[0]).filter(|start| !start.is_null());
        let bytes = start.map(|start| {
            std::slice::from_raw_parts(start, picture.plane_bytes[0].min(picture.bytes) as usize).to_vec()
        });
        (call.NvBufSurfaceUnMap)(batch, 0, 0);
        synchronized
            .and(bytes.filter(|bytes| bytes.len() >= SIDE * SIDE).ok_or_else(|| failed("the host cannot read it")))
    }
}

/// Asks this machine's driver for a block-linear buffer, and looks inside.
pub fn gob_order() -> Result<GobOrder, Error> {
    let buffer =
        Owned::allocate(Size::new(SIDE as u32, SIDE as u32), sys::GRAY8, sys::BLOCK_LINEAR, sys::USUAL_MEMORY, 0)?;
    if !buffer.0.is_block_linear() {
        return Err(failed("the driver gave rows in place of tiles"));
    }
    let columns = stored(&buffer, |x, _| x)?;
    let rows = stored(&buffer, |_, y| y)?;
    let places: Vec<[u8; 2]> = columns.iter().zip(&rows).take(GOB_BYTES).map(|(&x, &y)| [x, y]).collect();
    let is_in = |gob: &Gob| {
        places.iter().enumerate().all(|(at, &[x, y])| x < 64 && y < 8 && gob.offset(x.into(), y.into()) == at)
    };
    let block_height = columns.iter().step_by(GOB_BYTES).take_while(|&&x| x == 0).count();
    Ok(GobOrder { gob: [Gob::Tegra, Gob::Turing].into_iter().find(is_in), block_height, places })
}
