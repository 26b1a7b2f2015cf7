//! Ordering our work and another library's on the GPU, with no wait on the host.

use cudarc::driver::sys::{CUcontext, CUevent, CUresult, CUstream, culib};

use super::driver::{Device, call, check};
use super::queue::CudaEvent;
use crate::sync::{Deadline, PATIENCE};
use crate::{EngineError, Fence, WaitError};

/// A fence that passes after the work that is now on `stream`, for [`Surface::import`](crate::surface::Surface::import).
///
/// # Safety
///
/// `stream` is a `CUstream` of the primary context of device 0, or 0 for its default stream.
pub unsafe fn fence_after(stream: usize) -> Result<Fence, EngineError> {
    let event = CudaEvent::new(Device::get()?, false)?;
    // SAFETY: the event is alive, and our caller promises that the stream is.
    unsafe { call!(cuEventRecord(event.handle(), stream as CUstream)) }?;
    Ok(Fence::of_event(event))
}

/// A fence that passes after the work that is now on every stream. With a driver from before CUDA 12.5, the host waits
/// for that work.
#[doc(hidden)]
pub fn fence_after_all() -> Result<Fence, EngineError> {
    let event = CudaEvent::new(Device::get()?, false)?;
    // SAFETY: that is the function's type, and the event is alive. One that was never recorded counts as passed.
    unsafe {
        match culib().get::<unsafe extern "C" fn(CUcontext, CUevent) -> CUresult>(&b"cuCtxRecordEvent"[..]) {
            Ok(record) => check("cuCtxRecordEvent", record(event.device.context.0, event.handle())),
            Err(_) => call!(cuCtxSynchronize()),
        }
    }?;
    Ok(Fence::of_event(event))
}

/// Makes the work that is put on `stream` from now on wait for `fence`. The host waits only until a GPU has the fence's
/// work, or if that work is another engine's, until it has ended.
///
/// # Safety
///
/// As for [`fence_after`].
pub unsafe fn wait_on(stream: usize, fence: &Fence) -> Result<(), WaitError> {
    let is_sound = fence.wait_issued(Deadline::after(PATIENCE)) && fence.failure().is_none();
    let Some(event) = fence.event().and_then(CudaEvent::of).filter(|_| is_sound) else { return fence.wait(PATIENCE) };
    // SAFETY: our caller promises that the stream is alive.
    Ok(unsafe { event.hold_back(stream as CUstream) }?)
}
