//! Results as NumPy arrays, as arrays on the GPU, and as records.

use std::ffi::CStr;
use std::sync::Arc;

use planeflow::payload::Column;
use planeflow_pipelines::Error;
use planeflow_pipelines::embed::dlpack::{DLManagedTensor, Described};
use planeflow_pipelines::embed::{Array, Memory, Output, Records, Value};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{IntoPyObjectExt, ffi, intern};

use crate::errors::OrRaise;

const UNUSED: &CStr = c"dltensor";
/// DLPack's kind and number of the GPU.
const GPU: (i32, i32) = (2, 0);

/// The base of a NumPy array, which keeps its memory.
#[pyclass(frozen, module = "planeflow._native")]
struct HostMemory {
    array: Array,
    _memory: Arc<Memory>,
}

#[pymethods]
impl HostMemory {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let Array { address, number, shape, strides, .. } = &self.array;
        let interface = PyDict::new(py);
        interface.set_item(intern!(py, "version"), 3)?;
        interface.set_item(intern!(py, "typestr"), format!("<{}{}", number.letter, number.bytes))?;
        interface.set_item(intern!(py, "shape"), PyTuple::new(py, shape)?)?;
        interface.set_item(intern!(py, "strides"), PyTuple::new(py, strides)?)?;
        interface.set_item(intern!(py, "data"), (address, false))?;
        Ok(interface)
    }
}

/// A result on the GPU. `torch.from_dlpack`, and its like in CuPy and JAX, take it with no copy and no wait.
#[pyclass(frozen, module = "planeflow")]
pub(crate) struct DeviceArray {
    array: Array,
    memory: Arc<Memory>,
}

#[repr(C)]
struct Lent {
    managed: DLManagedTensor,
    _described: Described,
    _memory: Arc<Memory>,
}

unsafe extern "C" fn take_back(managed: *mut DLManagedTensor) {
    // SAFETY: it is the start of a box that `__dlpack__` leaked, and a deleter is called once.
    drop(unsafe { Box::from_raw(managed.cast::<Lent>()) });
}

/// Whoever takes the tensor renames its capsule.
unsafe extern "C" fn free_if_unused(capsule: *mut ffi::PyObject) {
    // SAFETY: it is a capsule of ours, and under that name it still owns its tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, UNUSED.as_ptr()) == 1 {
            take_back(ffi::PyCapsule_GetPointer(capsule, UNUSED.as_ptr()).cast());
        }
    }
}

#[pymethods]
impl DeviceArray {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.array.shape)
    }

    /// The type of its values, as a NumPy dtype.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("numpy")?.call_method1("dtype", (self.array.number.to_string(),))
    }

    fn __repr__(&self) -> String {
        format!("<planeflow.DeviceArray {}>", self.array)
    }

    #[pyo3(signature = (*_arguments, **_keywords))]
    fn __array__(&self, _arguments: &Bound<PyTuple>, _keywords: Option<&Bound<PyDict>>) -> PyResult<()> {
        let help = r#"take it by DLPack, as with `torch.from_dlpack`, or load the pipeline with `device="cpu"`"#;
        Err(Error::new("the result is on the GPU", help)).or_raise()
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        GPU
    }

    /// Lends the memory, and makes the consumer's `stream` wait until it is written.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<Bound<PyAny>>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // Every consumer takes the capsule from before versions, and it has no flag that a result needs.
        drop(max_version);
        if copy == Some(true) || dl_device.is_some_and(|device| device != GPU) {
            return Err(PyBufferError::new_err("the result is only lent in place; take it so, and then copy it"));
        }
        // SAFETY: DLPack has the consumer name a stream of our device.
        unsafe { self.memory.order(stream.unwrap_or_default()) }.or_raise()?;
        let described = Described::from(&self.array);
        let managed = DLManagedTensor {
            dl_tensor: described.tensor,
            manager_ctx: std::ptr::null_mut(),
            deleter: Some(take_back),
        };
        let lent = Box::into_raw(Box::new(Lent { managed, _described: described, _memory: self.memory.clone() }));
        // SAFETY: the name is static, and the capsule owns the box.
        unsafe {
            Bound::from_owned_ptr_or_err(py, ffi::PyCapsule_New(lent.cast(), UNUSED.as_ptr(), Some(free_if_unused)))
        }
    }
}

fn array<'py>(py: Python<'py>, array: Array, memory: Arc<Memory>) -> PyResult<Bound<'py, PyAny>> {
    static ASARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if array.is_on_gpu {
        return DeviceArray { array, memory }.into_bound_py_any(py);
    }
    ASARRAY.import(py, "numpy", "asarray")?.call1((HostMemory { array, _memory: memory },))
}

/// NumPy's type and shape for a column.
fn field(column: &Column) -> (String, Vec<usize>) {
    let text = |words: &[String]| format!("U{}", words.iter().map(|word| word.chars().count()).fold(1, usize::max));
    match *column {
        Column::F32 => ("f4".into(), vec![]),
        Column::I32 | Column::Whole | Column::Class(_) => ("i4".into(), vec![]),
        Column::I64 | Column::Serial => ("i8".into(), vec![]),
        Column::U64 => ("u8".into(), vec![]),
        Column::Word(ref words) => (text(words), vec![]),
        Column::Points { count, numbers: 1 } => ("f4".into(), vec![count]),
        Column::Points { count, numbers } => ("f4".into(), vec![count, numbers]),
        Column::Mask { side } => ("?".into(), vec![side, side]),
        Column::Bytes { count } => ("u1".into(), vec![count]),
        _ => ("f8".into(), vec![]),
    }
}

fn records(py: Python, Records { list, json, overflow }: Records) -> PyResult<Bound<PyAny>> {
    static RECORDS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let mut fields: Vec<_> = list.columns().iter().map(|(name, column)| (*name, field(column))).collect();
    if let Some((Column::Class(labels), _)) = list.column("class")
        && !labels.is_empty()
    {
        fields.push(("label", field(&Column::Word(labels.clone()))));
    }
    RECORDS.import(py, "planeflow._values", "_list")?.call1((list.name(), fields, json, overflow))
}

pub(crate) fn value(py: Python, value: Value) -> PyResult<Bound<PyAny>> {
    match value {
        Value::Absent => Ok(py.None().into_bound(py)),
        Value::Records(own) => records(py, own),
        Value::Batch(slots) => values(py, slots).map(Bound::into_any),
        Value::Arrays(mut arrays, memory) if arrays.len() == 1 => array(py, arrays.remove(0).1, memory),
        Value::Arrays(arrays, memory) => {
            let named = PyDict::new(py);
            for (name, own) in arrays {
                named.set_item(name, array(py, own, memory.clone())?)?;
            }
            Ok(named.into_any())
        }
    }
}

fn values(py: Python, all: Vec<Value>) -> PyResult<Bound<PyList>> {
    PyList::new(py, all.into_iter().map(|own| value(py, own)).collect::<PyResult<Vec<_>>>()?)
}

/// Each sink's value, the sequence number, and the timestamp in nanoseconds.
pub(crate) type Parts<'py> = (Bound<'py, PyList>, u64, u64);

pub(crate) fn parts(py: Python, Output { stamp, values: all }: Output) -> PyResult<Parts> {
    Ok((values(py, all)?, stamp.sequence, stamp.timestamp.as_nanos() as u64))
}
