//! NVMM frames as surfaces that the GPU reads in place.

use std::sync::atomic::{AtomicBool, Ordering};

use planeflow::memory::MemoryKind;
use planeflow::surface::{Layout, Pool, Surface};
use planeflow::{ColorMatrix, ColorRange, Route};

use super::objects::Sample;
use crate::Error;
use crate::io::in_place::{Trust, gpu, seen_by_gpu};
use crate::io::nvmm::{Buffer, Mapping};

/// The surfaces that the driver untiles into, before more are made for one frame each.
const UNTILED: usize = 8;
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Whether a source should ask for NVMM. After one failure, none does.
pub(super) fn is_possible() -> bool {
    !HAS_FAILED.load(Ordering::Relaxed) && crate::io::camera::has_nvmm()
}

/// What is known of one of the producer's buffers. Mapping it for every frame would take most of a millisecond.
#[derive(Default)]
struct Known {
    mapping: Option<Mapping>,
    trust: Trust,
}

pub(super) struct Importer {
    packed: Layout,
    untiled: Option<Pool>,
    /// That of the latest frame.
    pub(super) route: Route,
    pub(super) color: Option<(ColorMatrix, ColorRange)>,
    is_copying: bool,
}

impl Importer {
    pub(super) fn new(packed: Layout) -> Self {
        Self {
            packed,
            untiled: None,
            route: Route::new("NVMM, copied by its library", 1),
            color: None,
            is_copying: false,
        }
    }

    fn untile(&mut self, mapping: &Mapping) -> Result<Surface, Error> {
        let allocator =
            gpu().ok_or_else(|| Error::internal("NVMM was asked for with no GPU"))?.allocator(MemoryKind::Device)?;
        let pool = self.untiled.take().map_or_else(|| Pool::new(allocator.clone(), &self.packed, UNTILED), Ok)?;
        let idle = self.untiled.insert(pool).acquire(std::time::Duration::ZERO);
        let surface = idle.or_else(|_| Surface::allocate(allocator, self.packed.clone()))?;
        mapping.untile(&surface).map(|()| surface)
    }

    /// The surface holds the sample, so the producer gets its buffer back only when all work on it has ended.
    fn in_place(&mut self, buffer: Buffer, held: &mut Option<Sample>) -> Result<Surface, Error> {
        let sample = held.as_mut().ok_or_else(|| Error::internal("a frame was imported twice"))?;
        // SAFETY: only this function uses that name, on the source's one thread. The memory is held for as long as
        // the reference is, by the sample or by the surface.
        let known = unsafe { &mut *std::ptr::from_mut(sample.kept::<Known>(c"planeflow-nvmm")) };
        let mapping = known.mapping.take().map_or_else(|| Mapping::new(buffer), Ok)?;
        let mapping = &*known.mapping.insert(mapping);
        let place = mapping.place(&self.packed)?;
        let untiled = place.is_none().then(|| self.untile(mapping)).transpose()?;
        let view = |owner: Option<Sample>| match (&untiled, mapping.place(&self.packed)?) {
            (Some(untiled), _) => Ok::<_, Error>(untiled.clone()),
            (None, Some((block, layout))) => {
                // SAFETY: the mapping lives as long as the sample's memory, which the producer leaves alone meanwhile.
                Ok(unsafe { Surface::wrap_block(block, MemoryKind::Device, owner, layout) }?)
            }
            (None, None) => Err(Error::internal("a buffer is neither in place nor untiled")),
        };
        if !known.trust.is_earned() && !known.trust.compare(&seen_by_gpu(&view(None)?)?, &buffer.read(&self.packed)?) {
            return Err(Error::new(
                "the GPU does not see in an NVMM buffer what a copy of it holds",
                "set `zero_copy = false`",
            ));
        }
        self.route = mapping.route();
        view(held.take())
    }

    pub(super) fn import(&mut self, sample: Sample) -> Result<Surface, Error> {
        // SAFETY: the caps say NVMM. The buffer is used while the sample is held, or by a mapping that its memory drops.
        let buffer = unsafe { Buffer::of_mapped(sample.as_ref()) };
        let buffer = buffer.inspect_err(|_| HAS_FAILED.store(true, Ordering::Relaxed))?;
        self.color = buffer.stated_color();
        let mut held = Some(sample);
        if !self.is_copying {
            let error = match self.in_place(buffer, &mut held) {
                Ok(surface) => return Ok(surface),
                Err(error) => error,
            };
            HAS_FAILED.store(true, Ordering::Relaxed);
            // Rows are copied as NVIDIA's converter copies them. Of tiles, nothing tells which of the two was right.
            if buffer.is_block_linear() || held.is_none() {
                return Err(error);
            }
            log::warn!("frames are copied from now on: {}", error.message());
            *self = Self { is_copying: true, color: self.color, ..Self::new(self.packed.clone()) };
        }
        Ok(Surface::wrap(buffer.read(&self.packed)?, self.packed.clone())?)
    }
}
