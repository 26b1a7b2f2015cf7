//! Between surfaces and a packed array for each component, which is how files and the test pattern hold pictures.

use planeflow::surface::{Layout, Surface};

use super::FRAME_DEADLINE;
use crate::Error;

/// Calls `visit` for each row of each component of `plane`, with the component, the row's bytes in its own array, and
/// its first byte and its step in the plane's packed rows.
fn for_each_row(layout: &Layout, plane: usize, mut visit: impl FnMut(usize, std::ops::Range<usize>, usize, usize)) {
    let (format, row_bytes) = (layout.format(), layout.planes()[plane].row_bytes());
    let sample_bytes = format.element().bytes();
    for (index, component) in format.components().enumerate().filter(|(_, component)| component.plane == plane) {
        let size = component.size(layout.size());
        let length = size.width as usize * sample_bytes;
        for y in 0..size.height as usize {
            visit(
                index,
                y * length..(y + 1) * length,
                y * row_bytes + component.lane * sample_bytes,
                component.lanes * sample_bytes,
            );
        }
    }
}

/// The packed rows of each of `layout`'s planes, from `components`.
pub(super) fn interleave(layout: &Layout, components: &[impl AsRef<[u8]>], planes: &mut Vec<Vec<u8>>) {
    let sample_bytes = layout.format().element().bytes();
    planes.resize(layout.planes().len(), Vec::new());
    for (index, (plane, packed)) in layout.planes().iter().zip(planes).enumerate() {
        packed.resize(plane.row_bytes() * plane.rows(), 0);
        for_each_row(layout, index, |component, row, start, step| {
            let (row, slots) = (&components[component].as_ref()[row], &mut packed[start..]);
            match sample_bytes {
                _ if step == sample_bytes => slots[..row.len()].copy_from_slice(row),
                1 => slots.iter_mut().step_by(step).zip(row).for_each(|(slot, &sample)| *slot = sample),
                _ => slots
                    .chunks_mut(step)
                    .zip(row.chunks(sample_bytes))
                    .for_each(|(slot, sample)| slot[..sample_bytes].copy_from_slice(sample)),
            }
        });
    }
}

/// The components of a picture of bytes, from its planes' packed rows, back to back.
pub(super) fn separate(layout: &Layout, mut packed: &[u8], components: &mut [Vec<u8>]) {
    components.iter_mut().for_each(Vec::clear);
    for (index, plane) in layout.planes().iter().enumerate() {
        for_each_row(layout, index, |component, row, start, step| {
            components[component].extend(packed[start..].iter().step_by(step).take(row.len()));
        });
        packed = &packed[plane.row_bytes() * plane.rows()..];
    }
}

/// Fills a surface from the packed rows of each plane.
pub(super) fn fill(surface: &Surface, planes: &[impl AsRef<[u8]>]) -> Result<(), Error> {
    let mut guard = surface.write(FRAME_DEADLINE)?;
    planes
        .iter()
        .enumerate()
        .try_for_each(|(index, rows)| guard.copy_to_plane(index, rows.as_ref()))
        .map_err(Error::from)
}

/// Fills a surface from what [`pack`] gives.
pub(crate) fn unpack(mut packed: &[u8], surface: &Surface) -> Result<(), Error> {
    let planes = surface.layout().planes().iter();
    let planes: Vec<_> =
        planes.map(|plane| packed.split_off(..plane.row_bytes() * plane.rows()).unwrap_or_default()).collect();
    fill(surface, &planes)
}

/// Fills `packed`, which is just long enough, with what [`pack`] gives.
pub(super) fn pack_into(surface: &Surface, mut packed: &mut [u8]) -> Result<(), Error> {
    let guard = surface.read(FRAME_DEADLINE)?;
    for (index, plane) in surface.layout().planes().iter().enumerate() {
        guard.copy_from_plane(index, packed.split_off_mut(..plane.row_bytes() * plane.rows()).unwrap_or_default())?;
    }
    Ok(())
}

/// Replaces `packed` with a surface's planes, without padding.
pub(crate) fn pack(surface: &Surface, packed: &mut Vec<u8>) -> Result<(), Error> {
    surface.read(FRAME_DEADLINE).map(|guard| guard.copy_packed(packed)).map_err(Error::from)
}
