//! A CUDA stream and its events.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{self, CUevent, CUevent_flags, CUresult, CUstream, CUstream_flags};

use super::driver::{Device, Raw, call, check, create};
use super::function::Function;
use super::memory::DeviceBytes;
use super::replay::Replayer;
use super::transfer::{self, RETILE_ENTRY, RETILE_SOURCE, is_direct, unified_address};
use super::{GpuCode, NetworkCode};
use crate::Failure;
use crate::fence::Event;
use crate::hal::{Executed, Kernel, Queue};
use crate::memory::MemoryKind;
use crate::surface::Surface;

/// `CU_STREAM_LEGACY`.
pub(super) const DEFAULT_STREAM: CUstream = std::ptr::without_provenance_mut(1);

pub(super) struct CudaEvent {
    pub(super) device: &'static Device,
    handle: Raw<CUevent>,
    /// Whether a queue on the default stream marked it.
    is_on_default: AtomicBool,
}

impl CudaEvent {
    pub(super) fn new(device: &'static Device, timed: bool) -> Result<Self, Failure> {
        let flags = if timed { CUevent_flags::CU_EVENT_DEFAULT } else { CUevent_flags::CU_EVENT_DISABLE_TIMING };
        device.bind()?;
        // SAFETY: a plain constructor.
        let handle = Raw(unsafe { create!(cuEventCreate(flags as u32)) }?);
        Ok(Self { device, handle, is_on_default: false.into() })
    }

    pub(super) fn handle(&self) -> CUevent {
        self.handle.0
    }

    /// Makes later work on `stream` wait for it.
    ///
    /// # Safety
    ///
    /// The stream is alive.
    pub(super) unsafe fn hold_back(&self, stream: CUstream) -> Result<(), Failure> {
        if stream == DEFAULT_STREAM && self.is_on_default.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.device.bind()?;
        // SAFETY: both are alive.
        unsafe { call!(cuStreamWaitEvent(stream, self.handle.0, 0)) }
    }

    /// `None` for another engine's.
    pub(super) fn of(event: &dyn Event) -> Option<&Self> {
        (event as &dyn Any).downcast_ref()
    }

    fn handle_of(event: &dyn Event) -> Option<CUevent> {
        Self::of(event).map(Self::handle)
    }
}

impl Event for CudaEvent {
    fn has_passed(&self) -> Result<bool, Failure> {
        self.device.bind()?;
        // SAFETY: the event is alive.
        match unsafe { sys::cuEventQuery(self.handle.0) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            result => check("cuEventQuery", result).map(|()| true),
        }
    }

    fn since(&self, other: &dyn Event) -> Result<Option<i64>, Failure> {
        let (other, mut milliseconds) =
            (Self::handle_of(other).ok_or_else(|| Failure::new("that event is another engine's"))?, 0.0);
        self.device.bind()?;
        // SAFETY: both events are alive.
        match unsafe { (self.device.elapsed_time)(&mut milliseconds, other, self.handle.0) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(None),
            result => check("cuEventElapsedTime", result).map(|()| Some((f64::from(milliseconds) * 1e6) as i64)),
        }
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours. The driver frees a pending one when it has passed.
        self.device.release(|| unsafe { call!(cuEventDestroy_v2(self.handle.0)) });
    }
}

pub(super) struct CudaQueue {
    device: &'static Device,
    stream: Raw<CUstream>,
    replayer: Replayer,
    /// Loaded by the first copy that needs it.
    retile: Option<Arc<Function>>,
    /// Stand-ins for a source and a target that the retiling kernel cannot reach.
    staging: [Option<DeviceBytes>; 2],
}

impl CudaQueue {
    pub(super) fn new(device: &'static Device) -> Result<Self, Failure> {
        device.bind()?;
        // SAFETY: a plain constructor.
        let stream = Raw(unsafe { create!(cuStreamCreate(CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?);
        Ok(Self { device, stream, replayer: Replayer::default(), retile: None, staging: [None, None] })
    }

    fn destroy_stream(&self) {
        if self.stream.0 != DEFAULT_STREAM {
            // SAFETY: the stream is ours. The driver frees a busy one when it has drained.
            self.device.release(|| unsafe { call!(cuStreamDestroy_v2(self.stream.0)) });
        }
    }

    /// The stream, with every launch so far on it.
    fn flushed(&mut self) -> Result<CUstream, Failure> {
        self.device.bind()?;
        self.replayer.flush(self.device, self.stream.0).map(|()| self.stream.0)
    }

    /// Where a kernel finds the surface: in place, or in a stand-in, which gets its bytes if `needs_contents`.
    fn reachable(&mut self, side: usize, surface: &Surface, needs_contents: bool) -> Result<u64, Failure> {
        if let Some(address) = surface.device_address() {
            return Ok(address);
        }
        let (stream, bytes) = (self.flushed()?, surface.layout().extent());
        let staging = match self.staging[side].take().filter(|staging| staging.bytes >= bytes) {
            Some(staging) => staging,
            None => DeviceBytes::new(self.device, bytes)?,
        };
        let address = self.staging[side].insert(staging).address;
        if needs_contents {
            Self::copy_spans(stream, surface, unified_address(surface), address)?;
        }
        Ok(address)
    }

    fn copy_spans(stream: CUstream, surface: &Surface, from: u64, to: u64) -> Result<(), Failure> {
        surface.layout().planes().iter().map(|plane| plane.span()).try_for_each(|span| {
            // SAFETY: the surface is ours until the batch's fence passes, and its stand-in is as long as it is.
            unsafe { transfer::copy_bytes(stream, from + span.start as u64, to + span.start as u64, span.len()) }
        })
    }

    /// Queues `work`, for which this stream has those of `surfaces` that are managed.
    fn owning<'a>(
        &mut self,
        surfaces: impl Iterator<Item = &'a Surface> + Clone,
        work: impl FnOnce(&mut Self) -> Result<(), Failure>,
    ) -> Result<Executed, Failure> {
        let attach_all = |queue: &mut Self, is_for_stream| {
            let mut managed = surfaces.clone().filter(|surface| surface.memory() == MemoryKind::Managed);
            managed.try_for_each(|surface| super::memory::attach(queue.flushed()?, surface, is_for_stream))
        };
        let outcome = attach_all(self, true).and_then(|()| work(self));
        outcome.and(attach_all(self, false)).map(|()| Executed::default())
    }

    fn retile(&mut self, from: &Surface, to: &Surface) -> Result<(), Failure> {
        let function = match &self.retile {
            Some(function) => function.clone(),
            None => self
                .retile
                .insert(Function::load(self.device, RETILE_SOURCE, RETILE_ENTRY).map_err(Failure::caused_by)?)
                .clone(),
        };
        // A stand-in comes back whole, so it must start with whatever lies between the samples.
        let has_gaps = !to.layout().planes().iter().all(transfer::is_dense);
        let (source, target) = (self.reachable(0, from, true)?, self.reachable(1, to, has_gaps)?);
        self.replayer.push(transfer::retile(
            &function,
            (source, from.layout().planes()),
            (target, to.layout().planes()),
        ));
        if to.device_address().is_none() {
            Self::copy_spans(self.flushed()?, to, target, unified_address(to))?;
        }
        Ok(())
    }
}

impl Queue for CudaQueue {
    fn launches_promptly(&self) -> bool {
        true
    }

    fn copies_promptly(&self, from: &Surface, to: &Surface) -> bool {
        // The driver stages pageable memory before it returns.
        [from, to].iter().all(|surface| surface.memory() != MemoryKind::Host)
            && (self.retile.is_some() || is_direct(from, to))
    }

    fn can_follow(&self, event: &dyn Event) -> bool {
        CudaEvent::handle_of(event).is_some()
    }

    fn follow(&mut self, event: &dyn Event) -> Result<(), Failure> {
        let event = CudaEvent::of(event).ok_or_else(|| Failure::new("that event is another engine's"))?;
        // SAFETY: the stream is alive.
        unsafe { event.hold_back(self.flushed()?) }
    }

    fn join_default_stream(&mut self) {
        self.destroy_stream();
        self.stream = Raw(DEFAULT_STREAM);
    }

    fn copy(&mut self, from: &Surface, to: &Surface) -> Result<Executed, Failure> {
        self.owning([from, to].into_iter(), |queue| match is_direct(from, to) {
            // SAFETY: both surfaces are ours until the batch's fence passes, and their memory outlives that.
            true => unsafe { transfer::copy_direct(queue.flushed()?, from, to) },
            false => queue.retile(from, to),
        })
    }

    fn launch(&mut self, kernel: &Kernel, inputs: &[Surface], output: &Surface) -> Result<Executed, Failure> {
        self.owning(inputs.iter().chain([output]), |queue| {
            if let Some(NetworkCode(network)) = kernel.code_if() {
                let stream = queue.flushed()? as usize;
                // SAFETY: both surfaces were accepted, and are ours until the batch's fence passes.
                return unsafe { network.enqueue(stream, unified_address(&inputs[0]), unified_address(output)) };
            }
            kernel.code::<GpuCode>().launches(inputs, output).for_each(|launch| queue.replayer.push(launch));
            Ok(())
        })
    }

    fn drain(&mut self) -> Result<(), Failure> {
        let stream = self.flushed()?;
        // SAFETY: the stream is alive.
        unsafe { call!(cuStreamSynchronize(stream)) }
    }

    fn mark(&mut self, event: Option<&dyn Event>) -> Result<(), Failure> {
        let flushed = self.flushed().map(drop);
        let record = |event: &CudaEvent| {
            event.is_on_default.store(self.stream.0 == DEFAULT_STREAM, Ordering::Relaxed);
            // SAFETY: both are alive.
            unsafe { call!(cuEventRecord(event.handle(), self.stream.0)) }
        };
        flushed.and(event.and_then(CudaEvent::of).map_or(Ok(()), record))
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        self.destroy_stream();
    }
}
