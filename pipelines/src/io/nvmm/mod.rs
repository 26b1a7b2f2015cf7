//! NVIDIA's hardware buffers, which Argus, the decoders and the encoders use.

mod copy;
mod mapping;
mod order;
mod sys;

use std::ptr::NonNull;

pub(super) use mapping::Mapping;
pub use order::{GobOrder, gob_order};
use planeflow::surface::Format;
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Size};

use crate::{Error, ErrorKind};

/// NV12's numbers among the library's colour formats.
const NV12: [(u32, ColorMatrix, ColorRange); 5] = [
    (6, ColorMatrix::Bt601, ColorRange::Limited),
    (7, ColorMatrix::Bt601, ColorRange::Full),
    (33, ColorMatrix::Bt709, ColorRange::Limited),
    (34, ColorMatrix::Bt709, ColorRange::Full),
    (36, ColorMatrix::Bt2020, ColorRange::Limited),
];

pub(super) fn is_there() -> bool {
    sys::library().is_ok()
}

fn failed(what: impl std::fmt::Display) -> Error {
    Error::new(format!("an NVMM buffer cannot be used: {what}"), "set `zero_copy = false`")
        .with_kind(ErrorKind::Unavailable)
}

fn check(function: &str, status: i32) -> Result<(), Error> {
    if status == 0 { Ok(()) } else { Err(failed(format_args!("{function} failed"))) }
}

/// An `NvBufSurface` of one picture, which somebody else keeps alive.
#[derive(Clone, Copy)]
pub(super) struct Buffer {
    batch: NonNull<sys::Batch>,
    /// Of that structure, which tells the library's layout.
    bytes: usize,
    library: &'static sys::Library,
}

// SAFETY: the library lets any thread use a buffer.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// # Safety
    ///
    /// `mapped` is what mapping a GStreamer buffer of NVMM gave, and that memory outlives the result and its copies.
    pub(super) unsafe fn of_mapped(mapped: &[u8]) -> Result<Self, Error> {
        if sys::LAYOUTS.iter().all(|&(bytes, _)| bytes != mapped.len()) {
            return Err(failed(format_args!(
                "its header has {} bytes, which is no layout that is known",
                mapped.len()
            )));
        }
        let this =
            Self { batch: NonNull::from(mapped).cast(), bytes: mapped.len(), library: sys::library().map_err(failed)? };
        // SAFETY: it has that structure's size.
        let batch = unsafe { this.batch.as_ref() };
        if batch.size != 1 || batch.pictures.is_null() { Err(failed("it is not one picture")) } else { Ok(this) }
    }

    /// What a GStreamer buffer of it holds.
    pub(super) fn header(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.batch.cast(), self.bytes)
    }

    fn picture(&self) -> sys::Picture {
        // SAFETY: the buffer is alive, and has a picture.
        unsafe { *self.batch.as_ref().pictures }
    }

    fn is_in_cuda_memory(&self) -> bool {
        // SAFETY: the buffer is alive.
        sys::CUDA_MEMORIES.contains(&unsafe { self.batch.as_ref() }.memory)
    }

    pub(super) fn is_block_linear(&self) -> bool {
        self.picture().layout != sys::PITCH_LINEAR
    }

    /// Its matrix and range, unless it has the usual number, which a converter gives to anything.
    pub(super) fn stated_color(&self) -> Option<(ColorMatrix, ColorRange)> {
        NV12[1..].iter().find(|(number, ..)| *number == self.picture().color).map(|&(_, matrix, range)| (matrix, range))
    }
}

/// A buffer of our own.
pub(super) struct Owned(pub(super) Buffer);

impl Owned {
    fn allocate(size: Size, color: u32, layout: u32, memory: u32, header_bytes: usize) -> Result<Self, Error> {
        let library = sys::library().map_err(failed)?;
        let mut batch = std::ptr::null_mut();
        let mut parameters = sys::allocation([size.width, size.height], color, layout, memory);
        // SAFETY: the parameters are longer than any release's, and the library gives a buffer if it succeeds.
        unsafe {
            check("NvBufSurfaceAllocate", (library.call.NvBufSurfaceAllocate)(&mut batch, 1, &mut parameters))?;
            let mut batch = NonNull::new(batch).ok_or_else(|| failed("none was allocated"))?;
            batch.as_mut().filled = 1;
            Ok(Self(Buffer { batch, bytes: header_bytes, library }))
        }
    }

    /// For NV12 of `spec`, in rows. Only NVIDIA's own elements can tell the size of the header.
    pub(super) fn for_encoder(spec: &FrameSpec, header_bytes: usize) -> Result<Self, Error> {
        let color = NV12
            .iter()
            .find(|&&(_, matrix, range)| (Format::Nv12, matrix, range) == (spec.format, spec.color, spec.range));
        Self::allocate(
            spec.size,
            color.ok_or_else(|| failed(format_args!("it cannot hold {spec}")))?.0,
            sys::PITCH_LINEAR,
            sys::USUAL_MEMORY,
            header_bytes,
        )
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the buffer is ours, and nobody uses it any more.
        unsafe { (self.0.library.call.NvBufSurfaceDestroy)(self.0.batch.as_ptr()) };
    }
}
