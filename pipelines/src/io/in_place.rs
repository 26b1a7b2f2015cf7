//! Trusting memory that a driver shares with the GPU, once its frames have been the same as copies of them.

use std::sync::OnceLock;

use planeflow::cuda::Nvrtc;
use planeflow::memory::MemoryKind;
use planeflow::surface::{Layout, Surface};
use planeflow::{Command, CpuOptions, Engine, EngineKind};

use super::{FRAME_DEADLINE, pack};
use crate::Error;

/// A second frame shows whether a cache still holds the first.
const FRAMES_TO_TRUST: u8 = 2;

/// The GPU, if it can compile a kernel for whatever layout a driver chooses.
pub(super) fn gpu() -> Option<&'static Engine> {
    static GPU: OnceLock<Option<Engine>> = OnceLock::new();
    let open = || Engine::open(EngineKind::Gpu, &CpuOptions::default()).ok().filter(|_| Nvrtc::get().is_ok());
    GPU.get_or_init(open).as_ref()
}

/// The packed samples of `surface`, as the GPU finds them.
pub(super) fn seen_by_gpu(surface: &Surface) -> Result<Vec<u8>, Error> {
    let gpu = gpu().ok_or_else(|| Error::internal("a frame is on a GPU that is not there"))?;
    let layout = Layout::packed(surface.layout().format(), surface.layout().size())?;
    // Between two places in the host's memory, the driver would not use the GPU at all.
    let on_device = Surface::allocate(gpu.allocator(MemoryKind::Device)?, layout.clone())?;
    let on_host = Surface::new(layout)?;
    let stream = gpu.stream()?;
    stream.submit([Command::copy(surface, &on_device)?, Command::copy(&on_device, &on_host)?])?.wait(FRAME_DEADLINE)?;
    let mut samples = Vec::new();
    pack(&on_host, &mut samples).map(|()| samples)
}

/// How far one buffer is trusted.
#[derive(Clone, Copy, Default)]
pub(super) struct Trust(u8);

impl Trust {
    pub(super) fn is_earned(self) -> bool {
        self.0 >= FRAMES_TO_TRUST
    }

    /// Whether the two are the same. A blank frame would be so in any order of its bytes, and earns nothing.
    pub(super) fn compare(&mut self, in_place: &[u8], copied: &[u8]) -> bool {
        let first_half = &copied[..copied.len() / 2];
        let is_blank = first_half.iter().zip(first_half.iter().skip(12)).all(|(one, other)| one == other);
        let is_same = in_place == copied;
        self.0 += u8::from(is_same && !is_blank);
        is_same
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equal_frames_with_something_in_them_earn_trust() {
        let ramp: Vec<u8> = (0..200).collect();
        let mut trust = Trust::default();
        assert!((0..9).all(|_| trust.compare(&[16; 200], &[16; 200])));
        assert!(!trust.compare(&[16; 200], &ramp));
        assert!(trust.compare(&ramp, &ramp) && !trust.is_earned());
        assert!(trust.compare(&ramp, &ramp) && trust.is_earned());
    }
}
