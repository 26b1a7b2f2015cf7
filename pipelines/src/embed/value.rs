//! Results that stay valid for as long as they are kept.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use planeflow::payload::{List, Tensors};
use planeflow::surface::{Layout, Surface};
use planeflow::{Fence, Frame, FrameSpec, Stamp, cuda};

use crate::Error;
use crate::arrays::{Array, Number};
use crate::io::{self, FRAME_DEADLINE};
use crate::run::lock;

/// CUDA's default stream, by the number that both CUDA and DLPack give it.
pub(super) const DEFAULT_STREAM: usize = 1;

/// Results on the GPU that were let go of, and that their holders' work may still be reading.
#[derive(Default)]
pub(super) struct Returned {
    pub(super) surfaces: Vec<Surface>,
    /// Whether some of that work may be on another stream than the default one.
    pub(super) is_on_any_stream: bool,
}

/// What a result's arrays lie in. Its holder may write it.
pub struct Memory {
    surface: Surface,
    /// For a result on the GPU: the work that writes it, and where it goes afterwards.
    on_gpu: Option<(Fence, Weak<Mutex<Returned>>)>,
    is_on_any_stream: AtomicBool,
}

impl Memory {
    /// Makes later work on a CUDA stream wait until it is written. The default stream already does.
    ///
    /// # Safety
    ///
    /// `stream` is as DLPack has it: a `CUstream` of device 0, or negative for one that the caller orders itself.
    pub unsafe fn order(&self, stream: isize) -> Result<(), Error> {
        let Some((fence, _)) = self.on_gpu.as_ref().filter(|_| !(0..=DEFAULT_STREAM as isize).contains(&stream)) else {
            return Ok(());
        };
        self.is_on_any_stream.store(true, Ordering::Relaxed);
        // SAFETY: as our caller promises.
        Ok(usize::try_from(stream).map_or(Ok(()), |stream| unsafe { cuda::wait_on(stream, fence) })?)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(returned) = self.on_gpu.as_ref().and_then(|(_, returned)| returned.upgrade()) {
            let mut returned = lock(&returned);
            returned.surfaces.push(self.surface.clone());
            returned.is_on_any_stream |= *self.is_on_any_stream.get_mut();
        }
    }
}

/// One frame's items of a list.
pub struct Records {
    /// Their kind and their columns.
    pub list: List,
    /// The array that a line of `.jsonl` has for them.
    pub json: String,
    /// How many more did not fit.
    pub overflow: usize,
}

/// What a sink has of one frame.
pub enum Value {
    /// It skipped or dropped the frame.
    Absent,
    /// A picture, or tensors with their names.
    Arrays(Vec<(String, Array)>, Arc<Memory>),
    /// A list. That of a frame which the sink skipped or dropped is empty.
    Records(Records),
    /// The slots of a sink with `inputs`.
    Batch(Vec<Value>),
}

/// All that one frame gave.
pub struct Output {
    /// That of its source.
    pub stamp: Stamp,
    /// For each sink.
    pub values: Vec<Value>,
}

impl Value {
    pub(super) fn absent(list: Option<&List>) -> Self {
        list.map_or(Self::Absent, |list| Self::Records(Records { list: list.clone(), json: "[]".into(), overflow: 0 }))
    }

    fn arrays(spec: &FrameSpec, memory: Memory) -> Self {
        let mut arrays = match spec.content_as::<Tensors>() {
            None => vec![(String::new(), Array::of_picture(memory.surface.layout()))],
            Some(tensors) => {
                let arrays = tensors.all().iter().map(|(tensor, bytes)| {
                    let number = Number { letter: tensor.data_type.letter(), bytes: tensor.data_type.bytes() };
                    let array = Array { address: bytes.start as u64, ..Array::packed(number, tensor.shape.clone()) };
                    (tensor.name.clone(), array)
                });
                arrays.collect()
            }
        };
        let is_on_gpu = memory.on_gpu.is_some();
        let on_host = memory.surface.host_address().map(|start| start.as_ptr() as u64);
        let start = if is_on_gpu { memory.surface.device_address() } else { on_host };
        for (_, array) in &mut arrays {
            array.address += start.expect("the plan puts a result where it was asked for");
            array.is_on_gpu = is_on_gpu;
        }
        Self::Arrays(arrays, memory.into())
    }

    /// Of a surface on the host that is the holder's to write, and whose work has ended.
    pub(super) fn on_host(surface: Surface, spec: &FrameSpec) -> Result<Self, Error> {
        let Some(list) = spec.content_as::<List>() else {
            return Ok(Self::arrays(spec, Memory { surface, on_gpu: None, is_on_any_stream: false.into() }));
        };
        let bytes = surface.read(FRAME_DEADLINE)?;
        let cells = bytemuck::cast_slice(&bytes[..surface.layout().sample_bytes()]);
        Ok(Self::Records(Records {
            list: list.clone(),
            json: io::items_json(list, cells)?,
            overflow: list.overflow(cells),
        }))
    }

    /// Of a frame that is given away on the GPU. It makes the default stream wait for it.
    pub(super) fn on_gpu(frame: &Frame, returned: &Arc<Mutex<Returned>>) -> Result<Self, Error> {
        // SAFETY: the default stream is always there.
        unsafe { cuda::wait_on(DEFAULT_STREAM, frame.fence()) }?;
        let on_gpu = Some((frame.fence().clone(), Arc::downgrade(returned)));
        Ok(Self::arrays(
            frame.spec(),
            Memory { surface: frame.surface().clone(), on_gpu, is_on_any_stream: false.into() },
        ))
    }

    /// A copy of a frame of `spec`, whose samples are back to back.
    pub fn of_samples(samples: Vec<u8>, spec: &FrameSpec) -> Result<Self, Error> {
        Self::on_host(Surface::wrap(samples, Layout::packed(spec.format, spec.size)?)?, spec)
    }

    /// A copy of a surface on the host.
    pub fn copy(surface: &Surface, spec: &FrameSpec) -> Result<Self, Error> {
        if spec.content_as::<List>().is_some() {
            return Self::on_host(surface.clone(), spec);
        }
        let layout = surface.layout();
        let bytes = surface.read(FRAME_DEADLINE)?[..layout.bytes()].to_vec();
        Self::on_host(Surface::wrap(bytes, layout.clone())?, spec)
    }
}
