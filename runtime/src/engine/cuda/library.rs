//! A stream for another library's work, which can be recorded once and then replayed with no call into that library.

use std::ops::Range;
use std::ptr::null_mut;

use cudarc::driver::sys::{
    CUgraph, CUgraphExec, CUgraphNode, CUgraphNodeType, CUmemorytype, CUpointer_attribute, CUstream, CUstream_flags,
    CUstreamCaptureMode,
};

use super::driver::{Device, Raw, call, create};
use super::memory::DeviceBytes;
use super::queue::CudaEvent;
use crate::{EngineError, Failure};

/// The CUDA stream to give a library, for a [`GpuNetwork`](crate::routine::GpuNetwork).
///
/// Its runs and replays never overlap, on whichever streams they are, since they share the library's memory.
pub struct LibraryStream {
    device: &'static Device,
    stream: Raw<CUstream>,
    /// After the last replay.
    replayed: CudaEvent,
}

/// A library's work as a CUDA graph. It has its addresses built in, so it must not outlive the library's memory.
pub struct Recording {
    device: &'static Device,
    graph: Raw<CUgraph>,
    executable: Option<Raw<CUgraphExec>>,
    /// What the library would have sent from the host in each run.
    constants: Vec<DeviceBytes>,
}

impl LibraryStream {
    /// On the first device, in its primary context.
    pub fn new() -> Result<Self, EngineError> {
        let device = Device::get()?;
        let replayed = CudaEvent::new(device, false)?;
        // SAFETY: a plain constructor.
        let stream = Raw(unsafe { create!(cuStreamCreate(CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?);
        Ok(Self { device, stream, replayed })
    }

    /// Its `CUstream`.
    pub fn handle(&self) -> usize {
        self.stream.0 as usize
    }

    /// Waits on the host for its own work and replays, and for the work on `other`.
    ///
    /// # Safety
    ///
    /// `other` is a `CUstream` of its context.
    pub unsafe fn wait_for(&self, other: usize) -> Result<(), Failure> {
        self.device.bind()?;
        // SAFETY: the streams and the event are alive.
        unsafe {
            call!(cuStreamSynchronize(other as CUstream))?;
            call!(cuStreamWaitEvent(self.stream.0, self.replayed.handle(), 0))?;
            call!(cuStreamSynchronize(self.stream.0))
        }
    }

    /// Queues the writing of `contents` to the start of `place`, and of zeros to its rest.
    ///
    /// # Safety
    ///
    /// The GPU may write `place`, which is no shorter. `contents` lasts until the stream has been waited for.
    pub unsafe fn write(&self, place: Range<u64>, contents: &[u8]) -> Result<(), Failure> {
        let source = contents.as_ptr().expose_provenance() as u64;
        self.device.bind()?;
        // SAFETY: as our caller promises.
        unsafe {
            call!(cuMemsetD8Async(place.start, 0, (place.end - place.start) as usize, self.stream.0))?;
            if contents.is_empty() {
                return Ok(());
            }
            call!(cuMemcpyAsync(place.start, source, contents.len(), self.stream.0))
        }
    }

    /// Records what `work` puts on the stream, and runs none of it. `bound` has the memory of its inputs and outputs.
    ///
    /// It fails if the work waits for the GPU, or needs the host in any other way.
    pub fn record(
        &self,
        bound: &[Range<u64>],
        work: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<Recording, Failure> {
        self.device.bind()?;
        // SAFETY: the stream is ours, and every capture that begins is ended.
        unsafe {
            // Other threads go on using the GPU meanwhile.
            call!(cuStreamBeginCapture_v2(self.stream.0, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED))?;
            let worked = work();
            let mut graph = null_mut();
            let ended = call!(cuStreamEndCapture(self.stream.0, &mut graph));
            let recording = Recording { device: self.device, graph: Raw(graph), executable: None, constants: vec![] };
            worked.and(ended)?;
            recording.finish(bound)
        }
    }

    /// Puts `recording` on `stream`, and does not wait.
    ///
    /// # Safety
    ///
    /// `stream` is a `CUstream` of its context, and may use all the memory that was bound.
    pub unsafe fn replay(&self, recording: &Recording, stream: usize) -> Result<(), Failure> {
        let executable = recording.executable.map_or(null_mut(), |executable| executable.0);
        self.device.bind()?;
        // SAFETY: as our caller promises.
        unsafe {
            call!(cuStreamWaitEvent(stream as CUstream, self.replayed.handle(), 0))?;
            call!(cuGraphLaunch(executable, stream as CUstream))?;
            call!(cuEventRecord(self.replayed.handle(), stream as CUstream))
        }
    }
}

impl Drop for LibraryStream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours. The driver frees a busy one when it has drained.
        self.device.release(|| unsafe { call!(cuStreamDestroy_v2(self.stream.0)) });
    }
}

fn needs_host() -> Failure {
    Failure::new("a part of it runs on the host")
}

/// Fails for memory that CUDA does not know, such as the host's pageable memory.
fn is_on_device(address: u64) -> Result<bool, Failure> {
    let mut kind = 0_u32;
    let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    // SAFETY: that attribute is four bytes.
    unsafe { call!(cuPointerGetAttribute((&raw mut kind).cast(), attribute, address)) }.map_err(|_| needs_host())?;
    Ok(kind == CUmemorytype::CU_MEMORYTYPE_DEVICE as u32)
}

impl Recording {
    /// Makes the graph independent of the host's memory, and ready to launch.
    fn finish(mut self, bound: &[Range<u64>]) -> Result<Self, Failure> {
        // SAFETY: the graph is ours, and each call has room for its results.
        unsafe {
            let mut count = 0;
            call!(cuGraphGetNodes(self.graph.0, null_mut(), &mut count))?;
            if count == 0 {
                return Err(needs_host());
            }
            let mut nodes = vec![null_mut(); count];
            call!(cuGraphGetNodes(self.graph.0, nodes.as_mut_ptr(), &mut count))?;
            for node in nodes {
                let mut kind = CUgraphNodeType::CU_GRAPH_NODE_TYPE_EMPTY;
                call!(cuGraphNodeGetType(node, &mut kind))?;
                match kind {
                    CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEMCPY => self.keep_source(node, bound)?,
                    // At the very end, a host function only frees what the copies read.
                    CUgraphNodeType::CU_GRAPH_NODE_TYPE_HOST => {
                        call!(cuGraphNodeGetDependentNodes(node, null_mut(), &mut count))?;
                        if count > 0 {
                            return Err(needs_host());
                        }
                        call!(cuGraphDestroyNode(node))?;
                    }
                    _ => {}
                }
            }
            self.executable = Some(Raw(create!(cuGraphInstantiateWithFlags(self.graph.0, 0))?));
        }
        Ok(self)
    }

    /// A library sends small tables from pinned memory that it then uses again. The copy gets a source of its own.
    ///
    /// # Safety
    ///
    /// `node` is a copy of this graph.
    unsafe fn keep_source(&mut self, node: CUgraphNode, bound: &[Range<u64>]) -> Result<(), Failure> {
        // SAFETY: the driver fills the parameters in.
        let mut copy = unsafe {
            let mut copy = std::mem::MaybeUninit::zeroed();
            call!(cuGraphMemcpyNodeGetParams(node, copy.as_mut_ptr()))?;
            copy.assume_init()
        };
        let is_host = |kind| kind == CUmemorytype::CU_MEMORYTYPE_HOST;
        let source = if is_host(copy.srcMemoryType) { copy.srcHost.expose_provenance() as u64 } else { copy.srcDevice };
        let target = if is_host(copy.dstMemoryType) { copy.dstHost.expose_provenance() as u64 } else { copy.dstDevice };
        let is_bound = |address| bound.iter().any(|range| range.contains(&address));
        let lasts = |address| if is_bound(address) { Ok(true) } else { is_on_device(address) };
        if lasts(source)? && lasts(target)? {
            return Ok(());
        } else if !lasts(target)? || copy.Height > 1 || copy.Depth > 1 || copy.srcXInBytes > 0 {
            return Err(needs_host());
        }
        let start = std::ptr::with_exposed_provenance(source as usize);
        // SAFETY: CUDA knows the source as pinned memory, and the copy would read this much of it.
        let contents: &[u8] = unsafe { std::slice::from_raw_parts(start, copy.WidthInBytes) };
        let constant = DeviceBytes::holding(self.device, contents, contents.len())?;
        copy.srcMemoryType = CUmemorytype::CU_MEMORYTYPE_DEVICE;
        copy.srcHost = std::ptr::null();
        copy.srcDevice = constant.address;
        self.constants.push(constant);
        // SAFETY: the new source lasts as long as the graph.
        unsafe { call!(cuGraphMemcpyNodeSetParams(node, &copy)) }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: both are ours. The driver frees a running graph when it ends.
        self.device.release(|| unsafe {
            self.executable.map_or(Ok(()), |executable| call!(cuGraphExecDestroy(executable.0)))?;
            if self.graph.0.is_null() { Ok(()) } else { call!(cuGraphDestroy(self.graph.0)) }
        });
    }
}
