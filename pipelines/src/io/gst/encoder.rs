//! The buffers that a hardware encoder reads, which the last kernel writes in place.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use planeflow::memory::{Allocator, AllocatorInfo, Block, Ledger, MemoryError, MemoryKind, Statistics};
use planeflow::surface::{Layout, Surface};
use planeflow::{FrameSpec, Route};

use super::nvidia;
use super::objects::Parcel;
use crate::Error;
use crate::io::in_place::{Trust, seen_by_gpu};
use crate::io::nvmm::{Mapping, Owned};
use crate::io::pack;

struct Slot {
    /// Dropped before its buffer.
    mapping: Mapping,
    buffer: Owned,
    trust: Trust,
}

/// An allocator of NVMM buffers for frames of one kind.
pub(crate) struct EncoderInput {
    spec: FrameSpec,
    header_bytes: usize,
    packed: Layout,
    /// Of its buffers, as the GPU finds them.
    pub(crate) layout: Layout,
    pub(crate) route: Route,
    /// By their addresses on the GPU.
    slots: Mutex<HashMap<u64, Slot>>,
    /// Has a clone for each frame that GStreamer holds in place.
    lent: Arc<()>,
    has_failed: std::sync::atomic::AtomicBool,
    ledger: Ledger,
}

impl EncoderInput {
    /// The frames that an encoder may hold. If it wants more it gets copies, so that it never waits for itself.
    pub(crate) const SPARE: usize = 10;

    /// `None` if the GPU cannot write such buffers here.
    pub(crate) fn new(spec: &FrameSpec) -> Option<Self> {
        static HEADER_BYTES: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
        let ask = || nvidia::try_out([640, 480].into(), "identity").map(|(sample, _running)| sample.as_ref().len());
        let header_bytes = (*crate::io::camera::has_nvmm().then(|| HEADER_BYTES.get_or_init(ask))?)?;
        let packed = Layout::packed(spec.format, spec.size).ok()?;
        let buffer = Owned::for_encoder(spec, header_bytes).ok()?;
        // The copies are what the frames in place are checked by, and fall back on.
        let ramp: Vec<u8> = (0..packed.bytes()).map(|at| (at % 251) as u8).collect();
        buffer.0.write(&packed, &ramp).and_then(|()| buffer.0.read(&packed)).ok().filter(|found| *found == ramp)?;
        let mapping = Mapping::new(buffer.0).ok()?;
        let (_, layout) = mapping.place(&packed).ok()??;
        Some(Self {
            spec: spec.clone(),
            header_bytes,
            packed,
            layout,
            route: mapping.route(),
            slots: Mutex::default(),
            lent: Arc::default(),
            has_failed: false.into(),
            ledger: Ledger::default(),
        })
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<u64, Slot>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn new_slot(&self, bytes: usize) -> Result<Block, Error> {
        let buffer = Owned::for_encoder(&self.spec, self.header_bytes)?;
        buffer.0.write(&self.packed, &vec![0; self.packed.bytes()])?;
        let slot = Slot { mapping: Mapping::new(buffer.0)?, buffer, trust: Trust::default() };
        let place = slot
            .mapping
            .place(&self.packed)?
            .filter(|(block, layout)| *layout == self.layout && block.bytes() >= bytes);
        let (block, _) = place.ok_or_else(|| {
            Error::new("the encoder's buffers differ from one to the next", "set PLANEFLOW_VIDEO=ffmpeg")
        })?;
        self.slots().insert(block.device().unwrap_or(0), slot);
        Ok(block)
    }

    /// `None` unless `surface` is one of ours, and the encoder's side has seen in it what the GPU wrote.
    fn in_place(&self, surface: &Surface) -> Result<Option<Parcel>, Error> {
        use std::sync::atomic::Ordering::Relaxed;
        let mut slots = self.slots();
        let may_lend = Arc::strong_count(&self.lent) <= Self::SPARE && !self.has_failed.load(Relaxed);
        let slot = surface.device_address().filter(|_| may_lend).and_then(|address| slots.get_mut(&address));
        let Some(Slot { buffer: Owned(buffer), trust, .. }) = slot else { return Ok(None) };
        if !trust.is_earned() && !trust.compare(&buffer.read(&self.packed)?, &seen_by_gpu(surface)?) {
            log::warn!("frames are copied to the encoder from now on, since it does not see what the GPU wrote");
            self.has_failed.store(true, Relaxed);
            return Ok(None);
        }
        Ok(Some(Parcel { bytes: buffer.header(), owner: Box::new((surface.clone(), self.lent.clone())) }))
    }

    pub(super) fn parcel(&self, surface: &Surface) -> Result<Parcel, Error> {
        if let Some(parcel) = self.in_place(surface)? {
            return Ok(parcel);
        }
        let mut samples = Vec::new();
        match surface.host_address() {
            Some(_) => pack(surface, &mut samples)?,
            None => samples = seen_by_gpu(surface)?,
        }
        let copy = Owned::for_encoder(&self.spec, self.header_bytes)?;
        copy.0.write(&self.packed, &samples)?;
        Ok(Parcel { bytes: copy.0.header(), owner: Box::new(copy) })
    }
}

// SAFETY: each block is a buffer of its own, which is zeroed and stays mapped until it is freed.
unsafe impl Allocator for EncoderInput {
    fn allocate(&self, bytes: usize) -> Result<Block, MemoryError> {
        let refused =
            |error: Error| MemoryError::Exhausted { bytes, kind: MemoryKind::Device, reason: error.message().into() };
        self.new_slot(bytes).inspect(|block| self.ledger.allocated(block)).map_err(refused)
    }

    unsafe fn free(&self, block: Block) {
        self.ledger.freed(&block);
        self.slots().remove(&block.device().unwrap_or(0));
    }

    fn describe(&self) -> AllocatorInfo {
        AllocatorInfo::new("nvmm", MemoryKind::Device)
    }

    fn statistics(&self) -> Statistics {
        self.ledger.statistics()
    }
}
