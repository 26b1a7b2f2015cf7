//! A pass that another library runs, such as a network.

use std::fmt::Debug;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::Failure;
use crate::error::StageError;
use crate::memory::MemoryKind;
use crate::surface::Surface;

/// A picture's samples, plane after plane, with nothing between the rows.
#[derive(Clone, Copy, Debug)]
pub enum Packed<'a> {
    /// In the host's memory, aligned for their type.
    Host(&'a [u8]),
    /// At this `CUdeviceptr`, in the primary context of device 0. They are already written.
    Device(u64),
}

/// Work that has its own threads or devices. The CPU engine calls it, and waits.
///
/// `Debug` must tell it from other work, since timings are kept under that text.
pub trait Delegate: Debug + Send + Sync + 'static {
    /// Whether an input that the GPU wrote should stay there, as [`Packed::Device`].
    fn reads_device_memory(&self) -> bool;

    /// Gets ready, before any frame. Planning does not call it, so it may need hardware that only the board has.
    fn prepare(&self) -> Result<(), StageError>;

    /// Fills `output`, which is packed too, and holds an earlier frame's bytes.
    fn run(&self, input: Packed, output: &mut [u8]) -> Result<(), Failure>;
}

/// A delegate that is ready.
pub(crate) struct DelegateCode(Arc<dyn Delegate>);

impl DelegateCode {
    pub(crate) fn new(delegate: &Arc<dyn Delegate>) -> Result<Self, StageError> {
        delegate.prepare().map(|()| Self(delegate.clone()))
    }

    pub(crate) fn device_address(&self, input: &Surface) -> Option<u64> {
        let is_near = matches!(input.memory(), MemoryKind::Device | MemoryKind::Mapped);
        input.device_address().filter(|_| is_near && self.0.reads_device_memory())
    }

    /// # Safety
    ///
    /// Both surfaces are packed. Nothing writes the input, and nothing else touches the output.
    pub(crate) unsafe fn run(&self, input: &Surface, output: &Surface) -> Result<(), Failure> {
        let bytes = |surface: &Surface| {
            let start = surface.host_address().expect("streams refuse memory that their engine cannot reach");
            NonNull::slice_from_raw_parts(start, surface.layout().sample_bytes())
        };
        // SAFETY: as our caller promises.
        unsafe {
            let input = self.device_address(input).map_or_else(|| Packed::Host(bytes(input).as_ref()), Packed::Device);
            self.0.run(input, bytes(output).as_mut())
        }
    }
}
