//! What one frame gave.

use std::ffi::{CString, c_char};
use std::sync::Arc;

use planeflow_pipelines::Error;
use planeflow_pipelines::embed::dlpack::{DLTensor, Described};
use planeflow_pipelines::embed::{Memory, Output, Value};

use crate::boundary::{Marked, OK, cleared, guarded, optional};
use crate::planeflow_status;

/// What the sinks have of one frame. Any number may be kept, also after their pipeline is freed.
pub struct planeflow_result;

enum Part {
    Absent,
    Tensor { described: Described, _memory: Arc<Memory> },
    List { json: CString, overflow: usize },
}

pub(crate) struct Results {
    parts: Vec<(String, Part)>,
    sequence: u64,
    timestamp_ns: i64,
}

impl Marked for Results {
    const MARK: u64 = u64::from_le_bytes(*b"a result");
}

impl Results {
    pub(crate) fn new(sinks: &[String], Output { stamp, values }: Output) -> Self {
        let timestamp_ns = stamp.timestamp.as_nanos() as i64;
        let mut results = Self { parts: Vec::new(), sequence: stamp.sequence, timestamp_ns };
        sinks.iter().zip(values).for_each(|(name, value)| results.add(name.clone(), value));
        results
    }

    fn add(&mut self, name: String, value: Value) {
        match value {
            Value::Absent => self.parts.push((name, Part::Absent)),
            Value::Records(records) => {
                // JSON escapes its zeros.
                let json = CString::new(records.json).unwrap_or_default();
                self.parts.push((name, Part::List { json, overflow: records.overflow }));
            }
            Value::Batch(slots) => {
                slots.into_iter().enumerate().for_each(|(slot, value)| self.add(format!("{name}[{slot}]"), value));
            }
            Value::Arrays(arrays, memory) => {
                for (own, array) in &arrays {
                    let name = if arrays.len() == 1 { name.clone() } else { format!("{name}/{own}") };
                    self.parts.push((name, Part::Tensor { described: array.into(), _memory: memory.clone() }));
                }
            }
        }
    }

    fn find(&self, name: Option<&str>) -> Result<&Part, Error> {
        let is_meant = |(own, part): &&(String, Part)| match (name, part) {
            (None, _) => self.parts.len() == 1,
            (Some(name), Part::Absent) => name == own || name.strip_prefix(own).is_some_and(|it| it.starts_with('/')),
            (Some(name), _) => name == own,
        };
        self.parts.iter().find(is_meant).map(|(_, part)| part).ok_or_else(|| {
            let names: Vec<String> = self.parts.iter().map(|(name, _)| format!("{name:?}")).collect();
            let message =
                name.map_or("the result has several parts".into(), |name| format!("the result has no {name:?}"));
            Error::new(message, format!("name one of {}", names.join(", ")))
        })
    }
}

/// The picture or tensor of the sink called `name`, or with NULL of the only one. One of a sink's several tensors is
/// `SINK/TENSOR`, and a slot of a batch is `SINK[0]`. It gives `PLANEFLOW_ABSENT` if the sink has none in this frame.
///
/// The result owns `*tensor` and its values. The caller may write the values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_result_tensor(
    result: *const planeflow_result,
    name: *const c_char,
    tensor: *mut *const DLTensor,
) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe {
        let tensor = cleared(tensor.cast::<*mut DLTensor>(), "tensor")?;
        match Results::of(result, "result")?.find(optional(name, "name")?)? {
            Part::Tensor { described, .. } => *tensor = (&raw const described.tensor).cast_mut(),
            Part::Absent => return Ok(planeflow_status::PLANEFLOW_ABSENT),
            Part::List { .. } => return Err(Error::new("that sink holds a list", "use `planeflow_result_list`")),
        }
        OK
    })
}

/// The list of the sink called `name`, or with NULL of the only one, as a JSON array with an object for each item.
/// `*overflow`, unless that is NULL, gets the number of items that did not fit.
///
/// The result owns `*json`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_result_list(
    result: *const planeflow_result,
    name: *const c_char,
    json: *mut *const c_char,
    overflow: *mut usize,
) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe {
        let json = cleared(json.cast::<*mut c_char>(), "json")?;
        match Results::of(result, "result")?.find(optional(name, "name")?)? {
            Part::List { json: text, overflow: count } => {
                *json = text.as_ptr().cast_mut();
                if !overflow.is_null() {
                    overflow.write(*count);
                }
                OK
            }
            Part::Absent => Ok(planeflow_status::PLANEFLOW_ABSENT),
            Part::Tensor { .. } => Err(Error::new("that sink holds no list", "use `planeflow_result_tensor`")),
        }
    })
}

/// The frame's number at its source, and its time. Either place may be NULL, and both are the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_result_stamp(
    result: *const planeflow_result,
    sequence: *mut u64,
    timestamp_ns: *mut i64,
) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe {
        let result = Results::of(result, "result")?;
        if !sequence.is_null() {
            sequence.write(result.sequence);
        }
        if !timestamp_ns.is_null() {
            timestamp_ns.write(result.timestamp_ns);
        }
        OK
    })
}

/// Frees a result, with its tensors and lists. Work on CUDA's default stream may still be reading them, and any other
/// stream must have ended its work first. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_result_free(result: *mut planeflow_result) {
    // SAFETY: as the header asks of the caller.
    unsafe { Results::free(result) }
}
