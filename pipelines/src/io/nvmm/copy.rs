//! The library's own copies between a buffer and the host.

use planeflow::surface::Layout;

use super::{Buffer, Owned, check, failed, sys};
use crate::Error;

/// A copy that leaves its target full of this has done nothing.
const UNWRITTEN: [u8; 4] = [0xA5, 0x3C, 0x00, 0xFF];

impl Buffer {
    /// Calls `copy` with each plane's number, width, height and first byte in `packed`, if they are that layout's.
    pub(super) fn each_plane(
        &self,
        packed: &Layout,
        mut copy: impl FnMut(u32, u32, u32, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let picture = self.picture();
        let has = |(index, plane): (usize, &planeflow::surface::Plane)| {
            let row_bytes = picture.widths[index] as usize * picture.pixel_bytes[index] as usize;
            (row_bytes, picture.heights[index] as usize) == (plane.row_bytes(), plane.rows())
        };
        if picture.planes as usize != packed.planes().len() || !packed.planes().iter().enumerate().all(has) {
            return Err(failed(format_args!("its planes are not those of {packed}")));
        }
        let mut planes = packed.planes().iter().enumerate();
        planes.try_for_each(|(index, plane)| {
            copy(index as u32, picture.widths[index], picture.heights[index], plane.offset())
        })
    }

    /// A buffer like it in plain memory, if it is in CUDA's. There the calls for packed rows succeed and copy nothing.
    fn twin(&self) -> Result<Option<Owned>, Error> {
        let sys::Picture { size, color, layout, .. } = self.picture();
        self.is_in_cuda_memory()
            .then(|| Owned::allocate(size.into(), color, layout, sys::SYSTEM_MEMORY, self.bytes))
            .transpose()
    }

    fn copy_to(&self, other: &Self) -> Result<(), Error> {
        // SAFETY: both are alive, and the library checks that they are alike.
        check("NvBufSurfaceCopy", unsafe {
            (self.library.call.NvBufSurfaceCopy)(self.batch.as_ptr(), other.batch.as_ptr())
        })
    }

    /// Calls `visit` with each row of a twin, and with where that starts in `packed`.
    fn each_row(&self, packed: &Layout, mut visit: impl FnMut(&mut [u8], usize)) -> Result<(), Error> {
        let picture = self.picture();
        self.each_plane(packed, |plane, _, height, start| {
            let plane = plane as usize;
            let row_bytes = packed.planes()[plane].row_bytes();
            for y in 0..height as usize {
                let row =
                    picture.address as usize + picture.offsets[plane] as usize + y * picture.pitches[plane] as usize;
                // SAFETY: the twin is ours, is in plain memory, and has such a row there.
                visit(
                    unsafe { std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(row), row_bytes) },
                    start + y * row_bytes,
                );
            }
            Ok(())
        })
    }

    /// Its samples, as NVIDIA's own converter copies them out.
    pub(in crate::io) fn read(&self, packed: &Layout) -> Result<Vec<u8>, Error> {
        let mut samples = vec![0; packed.bytes()];
        if let Some(Owned(twin)) = &self.twin()? {
            self.copy_to(twin)?;
            twin.each_row(packed, |row, start| samples[start..][..row.len()].copy_from_slice(row))?;
            return Ok(samples);
        }
        let unwritten = UNWRITTEN.repeat(samples.len().min(64) / UNWRITTEN.len());
        samples[..unwritten.len()].copy_from_slice(&unwritten);
        self.each_plane(packed, |plane, width, height, start| {
            let copy = self.library.call.NvBufSurface2Raw;
            // SAFETY: there is room for a plane of that size.
            check("NvBufSurface2Raw", unsafe {
                copy(self.batch.as_ptr(), 0, plane, width, height, samples[start..].as_mut_ptr())
            })
        })?;
        if samples.starts_with(&unwritten) { Err(failed("its library copies nothing out of it")) } else { Ok(samples) }
    }

    pub(in crate::io) fn write(&self, packed: &Layout, samples: &[u8]) -> Result<(), Error> {
        let samples = &samples[..packed.bytes()];
        if let Some(Owned(twin)) = &self.twin()? {
            twin.each_row(packed, |row, start| row.copy_from_slice(&samples[start..][..row.len()]))?;
            return twin.copy_to(self);
        }
        self.each_plane(packed, |plane, width, height, start| {
            let copy = self.library.call.Raw2NvBufSurface;
            // SAFETY: the samples hold a plane of that size.
            check("Raw2NvBufSurface", unsafe {
                copy(samples[start..].as_ptr(), 0, plane, width, height, self.batch.as_ptr())
            })
        })
    }
}
