//! Frames from NumPy, and by DLPack from any other library.

use std::ffi::{c_char, c_int, c_void};

use planeflow_pipelines::Error;
use planeflow_pipelines::embed::dlpack::{self, DLManagedTensor, DLManagedTensorVersioned, DLPackExchangeAPI};
use planeflow_pipelines::embed::{Array, Input, Number};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyMemoryView, PyType};
use pyo3::{ffi, intern};

use crate::errors::OrRaise;

/// What NumPy's `__array_struct__` points to. Python 3.8's stable ABI has no buffer protocol.
#[repr(C)]
struct ArrayInterface {
    two: c_int,
    axes: c_int,
    kind: c_char,
    item_bytes: c_int,
    flags: c_int,
    shape: *const isize,
    strides: *const isize,
    data: *mut c_void,
}

const NOT_SWAPPED: c_int = 0x200;
/// CUDA's default stream, as DLPack names it.
const DEFAULT_STREAM: usize = 1;

fn pointer<T>(capsule: &Bound<PyAny>, name: *const c_char) -> PyResult<*const T> {
    // SAFETY: it checks that the object is a capsule of that name.
    let pointer = unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), name) };
    if pointer.is_null() { Err(PyErr::fetch(capsule.py())) } else { Ok(pointer.cast()) }
}

fn of_numpy(frame: &Bound<PyAny>) -> PyResult<Input> {
    let capsule = frame.getattr(intern!(frame.py(), "__array_struct__"))?;
    // SAFETY: NumPy's capsule points to such a struct, which has a length and a stride for each axis.
    let (interface, shape, strides) = unsafe {
        let interface = &*pointer::<ArrayInterface>(&capsule, std::ptr::null())?;
        let axes = |values: *const isize| (0..interface.axes as usize).map(move |axis| *values.add(axis));
        (interface, axes(interface.shape).map(|side| side as usize).collect(), axes(interface.strides).collect())
    };
    if interface.flags & NOT_SWAPPED == 0 && interface.item_bytes > 1 {
        let native = frame.getattr("dtype")?.call_method1("newbyteorder", ("=",))?;
        return of_numpy(&frame.call_method1("astype", (native,))?);
    }
    let number = Number { letter: char::from(interface.kind.to_ne_bytes()[0]), bytes: interface.item_bytes as usize };
    let array = Array { address: interface.data as u64, is_on_gpu: false, number, shape, strides };
    // The capsule holds the array.
    Ok(Input { array, format: None, owner: Box::new(capsule.unbind()) })
}

fn of_dlpack(frame: &Bound<PyAny>, device: &Bound<PyAny>) -> PyResult<Input> {
    let py = frame.py();
    let (kind, number) = device.call0()?.extract()?;
    let keywords = PyDict::new(py);
    if dlpack::is_gpu(kind, number).or_raise()? {
        keywords.set_item(intern!(py, "stream"), DEFAULT_STREAM)?;
    }
    let capsule = frame.call_method(intern!(py, "__dlpack__"), (), Some(&keywords))?;
    // SAFETY: a capsule of that name points to such a struct.
    let array = unsafe { Array::of_dlpack(&(*pointer::<DLManagedTensor>(&capsule, c"dltensor".as_ptr())?).dl_tensor) };
    // It keeps its name, and so frees the tensor itself.
    Ok(Input { array: array.or_raise()?, format: None, owner: Box::new(capsule.unbind()) })
}

/// A tensor that its library has lent.
struct Borrowed(*mut DLManagedTensorVersioned);

// SAFETY: DLPack lets any thread call a deleter.
unsafe impl Send for Borrowed {}

impl Drop for Borrowed {
    fn drop(&mut self) {
        // SAFETY: the tensor is ours until its deleter is called.
        unsafe { (*self.0).deleter.into_iter().for_each(|deleter| deleter(self.0)) }
    }
}

/// By DLPack's table of C functions, since PyTorch's `__dlpack__` takes longer than all the rest of a call. It orders no
/// stream, so it serves only where the library is on the default one.
fn of_exchange(frame: &Bound<PyAny>) -> PyResult<Option<Input>> {
    let py = frame.py();
    let Some(capsule) = frame.get_type().getattr_opt(intern!(py, "__dlpack_c_exchange_api__"))? else {
        return Ok(None);
    };
    let Ok(table) = pointer::<DLPackExchangeAPI>(&capsule, c"dlpack_exchange_api".as_ptr()) else { return Ok(None) };
    let succeed = |status: c_int| if status == 0 { Ok(()) } else { Err(PyErr::fetch(py)) };
    // SAFETY: the table lives as long as the process, its functions are called as DLPack says, and we have the GIL.
    unsafe {
        if (*table).header.version.major != 1 {
            return Ok(None);
        }
        let functions = (*table).managed_tensor_from_py_object_no_sync.zip((*table).current_work_stream);
        let Some((lend, current_stream)) = functions else { return Ok(None) };
        let mut managed = std::ptr::null_mut();
        succeed(lend(frame.as_ptr().cast(), &mut managed))?;
        let owner = Box::new(Borrowed(managed));
        let tensor = &(*managed).dl_tensor;
        let array = Array::of_dlpack(tensor).or_raise()?;
        let mut stream = std::ptr::null_mut();
        if array.is_on_gpu {
            succeed(current_stream(tensor.device.device_type, tensor.device.device_id, &mut stream))?;
        }
        Ok((stream.addr() <= DEFAULT_STREAM).then(|| Input { array, format: None, owner }))
    }
}

/// Its array can be read for as long as its owner lives.
pub(crate) fn input(frame: &Bound<PyAny>) -> PyResult<Input> {
    static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static PICTURE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = frame.py();
    if frame.is_instance(NDARRAY.import(py, "numpy", "ndarray")?)? {
        of_numpy(frame)
    } else if let Some(input) = of_exchange(frame)? {
        Ok(input)
    } else if let Some(device) = frame.getattr_opt(intern!(py, "__dlpack_device__"))? {
        of_dlpack(frame, &device)
    } else if frame.is_instance(PICTURE.import(py, "planeflow._values", "Picture")?)? {
        let format = frame.getattr("format")?.extract::<String>()?.parse::<planeflow::surface::Format>().or_raise()?;
        Ok(Input { format: Some(format), ..input(&frame.getattr("array")?)? })
    } else if frame.is_instance_of::<PyBytes>()
        || frame.is_instance_of::<PyByteArray>()
        || frame.is_instance_of::<PyMemoryView>()
    {
        of_numpy(&py.import("numpy")?.call_method1("asarray", (PyMemoryView::from(frame)?,))?)
    } else if frame.hasattr("__array_interface__")? {
        of_numpy(&py.import("numpy")?.call_method1("asarray", (frame,))?)
    } else {
        let message = format!("a frame cannot be of the type `{}`", frame.get_type().name()?);
        Err(Error::new(message, "give a NumPy array, or an array of PyTorch, CuPy or JAX")).or_raise()
    }
}
