//! A model in ONNX Runtime, with its tensors bound where they lie.

use std::ptr::{NonNull, null_mut};

use ort::AsPointer;
use ort::memory::{AllocationDevice, AllocatorType, MemoryInfo, MemoryType};
use ort::session::builder::SessionBuilder;
use ort::session::{IoBinding, RunOptions, SessionOutputs};
use ort::value::{DynTensorValueType, DynValue, TensorElementType};
use planeflow::Failure;
use planeflow::error::{ErrorKind, Explanation};
use planeflow::primitive::StageError;

use super::call::{Array, Arrays, Feed};
use super::library::cause;
use crate::ops::network::onnx::{Element, ModelFile};

/// Where a pass's surfaces lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Addresses {
    pub(super) device: AllocationDevice,
    pub(super) input: u64,
    pub(super) output: u64,
}

/// Writes bytes to the start of a range of the output surface, and zeros to its rest.
pub(super) type Writer<'a> = &'a mut dyn FnMut(std::ops::Range<u64>, &[u8]) -> Result<(), Failure>;

pub(super) struct Session {
    binding: IoBinding,
    session: ort::session::Session,
    /// What the constants are bound to.
    _constants: Vec<Vec<u64>>,
}

fn memory(device: AllocationDevice) -> ort::Result<MemoryInfo<'static>> {
    MemoryInfo::new(device, 0, AllocatorType::Device, MemoryType::Default)
}

/// # Safety
///
/// The array lies at `address` for as long as the value is used.
unsafe fn value(array: &Array, device: AllocationDevice, address: u64) -> ort::Result<DynValue> {
    let element = match array.element {
        Element::F32 => TensorElementType::Float32,
        Element::F16 => TensorElementType::Float16,
        Element::Bf16 => TensorElementType::Bfloat16,
        Element::F64 => TensorElementType::Float64,
        Element::Bool => TensorElementType::Bool,
        Element::U8 => TensorElementType::Uint8,
        Element::I8 => TensorElementType::Int8,
        Element::U16 => TensorElementType::Uint16,
        Element::I16 => TensorElementType::Int16,
        Element::U32 => TensorElementType::Uint32,
        Element::I32 => TensorElementType::Int32,
        Element::U64 => TensorElementType::Uint64,
        Element::I64 => TensorElementType::Int64,
    };
    let shape: Vec<i64> = array.shape.iter().map(|&side| side as i64).collect();
    let start = std::ptr::with_exposed_provenance_mut(address as usize);
    let memory = memory(device)?;
    let mut made = null_mut();
    // SAFETY: as our caller promises. `ort` makes such values only for a type that is known when compiling.
    unsafe {
        let create = ort::api().CreateTensorWithDataAsOrtValue;
        let status = create(memory.ptr(), start, array.bytes(), shape.as_ptr(), shape.len(), element.into(), &mut made);
        ort::Error::result_from_status(status)?;
        Ok(DynValue::from_ptr(NonNull::new(made).ok_or_else(|| ort::Error::new("no tensor was made"))?, None))
    }
}

fn failed(error: ort::Error) -> Failure {
    let help = "give it the size and the batch that it was exported for";
    Explanation::new(ErrorKind::Failed, format_args!("the model failed: {}", cause(error))).with_help(help).into()
}

/// Writes what the model found for an output of varying size to `address`, with zeros for the room that is left.
fn write_found(array: &Array, found: &DynValue, address: u64, write: Writer) -> Result<(), Failure> {
    let Array { name, shape, varying, element, .. } = array;
    let axis = varying.unwrap_or_default();
    let sides: Vec<usize> = found.shape().iter().map(|&side| side as usize).collect();
    let refuse = |problem: &str, help: &str| {
        let message = format_args!("the model's output {name:?} is {sides:?}, {problem} {shape:?}");
        Err(Explanation::new(ErrorKind::Limit, message).with_help(help).into())
    };
    if sides.contains(&0) {
        return write(address..address + array.bytes() as u64, &[]);
    } else if sides.len() != shape.len() || (0..sides.len()).any(|at| at != axis && sides[at] != shape[at]) {
        return refuse("where only one axis may differ from", "leave it out of `outputs`");
    } else if sides[axis] > shape[axis] {
        return refuse("and there is room for", "raise the `infer` stage's `capacity`");
    }
    let [own, room] = [&sides, shape].map(|sides| sides[axis..].iter().product::<usize>() * element.bytes());
    let tensor = found.downcast_ref::<DynTensorValueType>().map_err(failed)?;
    // SAFETY: it was bound to the host's memory, and has this many values.
    let bytes = unsafe { std::slice::from_raw_parts(tensor.data_ptr().cast::<u8>(), array.bytes() / room * own) };
    let starts = (address..).step_by(room);
    bytes.chunks_exact(own).zip(starts).try_for_each(|(items, start)| write(start..start + room as u64, items))
}

impl Session {
    pub(super) fn new(mut builder: SessionBuilder, file: &ModelFile, feed: &Feed) -> Result<Self, StageError> {
        let path = &file.path;
        let refuse = |error: ort::Error| {
            let message = format!("ONNX Runtime cannot load {path:?}: {}", cause(error));
            StageError::new(message, "check that it is a whole ONNX file, or export it again").at("model")
        };
        let session = builder.commit_from_file(path).map_err(refuse)?;
        if !file.files.are_unchanged() {
            let message = format!("{path:?} changed while it was being loaded");
            return Err(StageError::new(message, "try again once it is written").at("model"));
        }
        let mut binding = session.create_binding().map_err(refuse)?;
        let mut constants = Vec::new();
        for (array, bytes) in &feed.constants {
            let mut words = vec![0_u64; bytes.len().div_ceil(size_of::<u64>())];
            bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
            // SAFETY: the words are kept for as long as the binding is.
            let value = unsafe { value(array, AllocationDevice::CPU, words.as_ptr().expose_provenance() as u64) };
            value.and_then(|value| binding.bind_input(&array.name, &value)).map_err(refuse)?;
            constants.push(words);
        }
        Ok(Self { binding, session, _constants: constants })
    }

    /// # Safety
    ///
    /// One run's inputs lie at `address` until the next are bound.
    unsafe fn bind_inputs(&mut self, inputs: &Arrays, device: AllocationDevice, address: u64) -> ort::Result<()> {
        self.binding.clear_outputs();
        for array in &inputs.all {
            // SAFETY: as our caller promises.
            self.binding.bind_input(&array.name, &unsafe { value(array, device, address + array.start as u64) }?)?;
        }
        Ok(())
    }

    /// Runs it once on noise, and gives the shapes of the outputs that have these `names`.
    pub(super) fn trial(&mut self, feed: &Feed, names: &[String]) -> Result<Vec<Vec<usize>>, Failure> {
        let noise = feed.noise(0);
        let mut run = || {
            // SAFETY: the noise has the inputs' size, and outlasts the run.
            unsafe {
                self.bind_inputs(&feed.inputs, AllocationDevice::CPU, noise.as_ptr().expose_provenance() as u64)
            }?;
            let host = memory(AllocationDevice::CPU)?;
            names.iter().try_for_each(|name| self.binding.bind_output_to_device(name, &host))?;
            let found: SessionOutputs = self.session.run_binding(&self.binding)?;
            Ok(names
                .iter()
                .map(|name| found[name.as_str()].shape().iter().map(|&side| side as usize).collect())
                .collect())
        };
        run().map_err(failed)
    }

    /// Does all the runs of a frame. With no `write`, it only puts them on its stream, and no output may vary.
    ///
    /// # Safety
    ///
    /// The surfaces are `at` those addresses, and nothing else uses them until the work has ended.
    pub(super) unsafe fn run(
        &mut self,
        (feed, outputs): (&Feed, &Arrays),
        at: Addresses,
        mut write: Option<Writer>,
    ) -> Result<(), Failure> {
        let mut options = RunOptions::new().map_err(failed)?;
        if write.is_none() {
            options.disable_device_sync().map_err(failed)?;
        }
        for run in 0..feed.runs() {
            let address = |array: &Array| at.output + (run * outputs.stride + array.start) as u64;
            // SAFETY: as our caller promises.
            let mut bind = || unsafe {
                self.bind_inputs(&feed.inputs, at.device, at.input + (run * feed.inputs.stride) as u64)?;
                outputs.all.iter().try_for_each(|array| match array.varying {
                    Some(_) => self.binding.bind_output_to_device(&array.name, &memory(AllocationDevice::CPU)?),
                    None => self.binding.bind_output(&array.name, value(array, at.device, address(array))?),
                })
            };
            bind().map_err(failed)?;
            let found = self.session.run_binding_with_options(&self.binding, &options).map_err(failed)?;
            let Some(write) = write.as_deref_mut() else { continue };
            for array in outputs.all.iter().filter(|array| array.varying.is_some()) {
                write_found(array, &found[array.name.as_str()], address(array), write)?;
            }
        }
        Ok(())
    }

    /// The file of the profile that its builder asked for.
    pub(super) fn end_profiling(&mut self) -> Result<String, Failure> {
        self.session.end_profiling().map_err(failed)
    }
}
