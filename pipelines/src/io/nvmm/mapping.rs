//! The ways by which the GPU reaches an NVMM buffer.

use planeflow::Route;
use planeflow::cuda::EglImage;
use planeflow::memory::Block;
use planeflow::surface::{Gob, Layout, Surface, Tiling};

use super::{Buffer, check, failed, sys};
use crate::Error;

enum Way {
    Pointer(u64),
    CudaBuffer(u64),
    /// `None` only until it is registered, and while it is dropped.
    Egl(Option<EglImage>),
}

/// A buffer that the GPU can reach until this is dropped, which must be before the buffer is.
pub(in crate::io) struct Mapping {
    buffer: Buffer,
    way: Way,
}

/// The order that a DRM format modifier states, if it is one that we have and is not compressed.
fn order_of(modifier: u64) -> Option<Gob> {
    let is_block_linear = modifier >> 56 == 3 && modifier & 0x10 != 0;
    let generation = modifier >> 20 & 3;
    // The sector layout's upper bits lie above the compression's.
    let sectors_and_compression = modifier >> 22 & 0x3F;
    match (is_block_linear, generation, sectors_and_compression) {
        (true, 0, 0) => Some(Gob::Tegra),
        (true, 2, 1) => Some(Gob::Turing),
        _ => None,
    }
}

impl Buffer {
    pub(super) fn tilings(&self) -> Option<sys::Tilings> {
        let &(_, place) = sys::LAYOUTS.iter().find(|(bytes, _)| *bytes == self.bytes)?;
        // Before them lie two counts, the chroma's siting and a flag. The siting grew with the header.
        let start = if self.bytes == sys::LAYOUTS[0].0 { 16 } else { 24 };
        // SAFETY: in the layout of that size, a picture has a pointer there, to at least this much or to nothing.
        unsafe {
            let further = *self.batch.as_ref().pictures.byte_add(place).cast::<*const u8>();
            (!further.is_null()).then(|| further.add(start).cast::<sys::Tilings>().read_unaligned())
        }
    }

    /// As the driver states it.
    fn tiling(&self) -> Result<Tiling, Error> {
        if !self.is_block_linear() {
            return Ok(Tiling::PitchLinear);
        }
        let stated = self.tilings().and_then(|sys::Tilings { log_gobs, modifiers, .. }| {
            let is_alike = |plane: usize| (log_gobs[plane], modifiers[plane]) == (log_gobs[0], modifiers[0]);
            let is_sound =
                (0..self.picture().planes.min(4) as usize).all(is_alike) && modifiers[0] & 15 == u64::from(log_gobs[0]);
            Some(Tiling::block_linear(1 << (modifiers[0] & 15), order_of(modifiers[0]).filter(|_| is_sound)?))
        });
        stated.ok_or_else(|| failed("it is block-linear, in an order that the driver does not state"))
    }
}

impl Mapping {
    /// Tries each way in turn, since a call may be there and still be refused.
    pub(in crate::io) fn new(buffer: Buffer) -> Result<Self, Error> {
        let batch = buffer.batch.as_ptr();
        // SAFETY: the buffer is alive, and each field is read after the call that fills it.
        unsafe {
            if buffer.is_in_cuda_memory() {
                return Ok(Self { buffer, way: Way::Pointer(buffer.picture().address) });
            } else if let Some([map, _]) = buffer.library.cuda_buffer
                && map(batch, 0) == 0
                && let Some(&[_, address]) = buffer.picture().cuda_buffer.as_ref()
            {
                return Ok(Self { buffer, way: Way::CudaBuffer(address) });
            }
            check("NvBufSurfaceMapEglImage", (buffer.library.call.NvBufSurfaceMapEglImage)(batch, 0))?;
            let mut this = Self { buffer, way: Way::Egl(None) };
            this.way = Way::Egl(Some(EglImage::register(buffer.picture().egl_image).map_err(failed)?));
            Ok(this)
        }
    }

    fn arrays(&self) -> Option<&EglImage> {
        if let Way::Egl(image) = &self.way { image.as_ref().filter(|image| image.addresses().is_none()) } else { None }
    }

    pub(in crate::io) fn route(&self) -> Route {
        match self.way {
            Way::Pointer(_) => Route::new("NVMM, in CUDA's memory", 0),
            Way::CudaBuffer(_) => Route::new("NVMM, as a CUDA buffer", 0),
            Way::Egl(_) if self.arrays().is_some() => Route::new("NVMM, untiled by the driver", 1),
            Way::Egl(_) => Route::new("NVMM, through EGL", 0),
        }
    }

    /// Where the GPU finds a picture of `packed`'s format and size. `None` if it must be [untiled](Self::untile).
    pub(in crate::io) fn place(&self, packed: &Layout) -> Result<Option<(Block, Layout)>, Error> {
        self.buffer.each_plane(packed, |_, _, _, _| Ok(()))?;
        let picture = self.buffer.picture();
        let planes = packed.planes().len();
        let addresses: Vec<u64> = match &self.way {
            Way::Pointer(start) | Way::CudaBuffer(start) => {
                picture.offsets[..planes].iter().map(|&offset| start + u64::from(offset)).collect()
            }
            Way::Egl(image) => match image.as_ref().and_then(EglImage::addresses) {
                Some(addresses) => addresses.into(),
                None => return Ok(None),
            },
        };
        let start =
            addresses.iter().copied().min().filter(|&start| start != 0).ok_or_else(|| failed("it has no address"))?;
        let offsets: Vec<usize> = addresses.iter().map(|address| (address - start) as usize).collect();
        let pitches: Vec<usize> = picture.pitches[..planes].iter().map(|&pitch| pitch as usize).collect();
        let layout = Layout::new(packed.format(), packed.size(), self.buffer.tiling()?);
        let layout = layout.and_then(|layout| layout.with_pitches(&pitches)?.with_offsets(&offsets)).map_err(failed)?;
        let ends = offsets.iter().zip(picture.plane_bytes).map(|(offset, bytes)| offset + bytes as usize);
        Ok(Some((Block::new(None, Some(start), ends.max().unwrap_or(0)), layout)))
    }

    pub(in crate::io) fn untile(&self, to: &Surface) -> Result<(), Error> {
        self.arrays().ok_or_else(|| failed("it has changed its layout"))?.untile(to).map_err(failed)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let unmap = match &mut self.way {
            Way::Pointer(_) => None,
            Way::CudaBuffer(_) => self.buffer.library.cuda_buffer.map(|[_, unmap]| unmap),
            Way::Egl(image) => {
                *image = None;
                Some(self.buffer.library.call.NvBufSurfaceUnMapEglImage)
            }
        };
        // SAFETY: the buffer is still alive, and was mapped that way.
        let _ = unmap.map(|unmap| unsafe { unmap(self.buffer.batch.as_ptr(), 0) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_modifier_that_names_one_of_our_orders_gives_one() {
        let modifier = |generation: u64, sectors: u64, compression: u64| {
            3 << 56 | 0x11 | generation << 20 | sectors << 22 | compression << 23
        };
        let known = [modifier(0, 0, 0), modifier(2, 1, 0)];
        assert_eq!(known.map(order_of), [Some(Gob::Tegra), Some(Gob::Turing)]);
        let others = [0, 3 << 56 | 1, modifier(0, 1, 0), modifier(2, 1, 1), modifier(2, 0, 0) | 1 << 26];
        assert_eq!(others.map(order_of), [None; 5]);
    }
}
