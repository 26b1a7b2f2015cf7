//! `op = "python"`: a function of the program's as a stage.

use std::sync::{Mutex, Once};

use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Delegate, Packed, Routine};
use planeflow::surface::Format;
use planeflow::{Failure, FrameSpec};
use planeflow_pipelines::embed::Value;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::waiting::lock;
use crate::{arrays, results};

/// The last exception of a stage, with the first line of its frame's failure. That failure is only text.
static RAISED: Mutex<Option<(String, PyErr)>> = Mutex::new(None);

/// The exception behind the error with this message, if it is a stage's last.
pub(crate) fn take_exception(message: &str) -> Option<PyErr> {
    lock(&RAISED).take_if(|(heading, _)| message.contains(&*heading)).map(|(_, raised)| raised)
}

pub(crate) fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| planeflow_pipelines::ops::register::<Function>("python").expect("nothing else takes that name"));
}

/// Calls a function that has `@planeflow.stage`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[schemars(extend("engines" = ["cpu"]))]
struct Function {
    /// Its name.
    function: String,
}

struct Call {
    name: String,
    function: Py<PyAny>,
    input: FrameSpec,
    output: FrameSpec,
}

impl std::fmt::Debug for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the Python stage {:?}", self.name)
    }
}

impl Operation for Function {
    fn name(&self) -> &'static str {
        "python"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let find = |py: Python| py.import("planeflow._stages")?.call_method1("_find", (&self.function,))?.extract();
        let found: Option<(String, Py<PyAny>, Option<String>)> = Python::try_attach(find).and_then(PyResult::ok);
        let (name, function, format) = found.ok_or_else(|| {
            let message = format!("no Python stage is named {:?}", self.function);
            StageError::new(message, "put `@planeflow.stage` on that function, and keep it").at("function")
        })?;
        let input = inputs[0].spec.clone();
        let mut output = input.clone();
        if let Some(format) = format {
            output.format = format.parse::<Format>().map_err(|error| StageError::new(error.to_string(), ""))?;
        }
        let call = Call { name, function, input, output: output.clone() };
        lowering.routine(Routine::delegated("python", call), &[&inputs[0]], output)
    }
}

impl Call {
    /// The function gets a copy, since it may keep its argument or write into it.
    fn call(&self, py: Python, input: &[u8], output: &mut [u8]) -> PyResult<()> {
        let frame = results::value(py, Value::of_samples(input.into(), &self.input).or_raise()?)?;
        let returned = arrays::input(&self.function.bind(py).call1((frame,))?);
        // SAFETY: the array's owner is alive.
        let samples = returned.and_then(|returned| unsafe { returned.array.to_samples(&self.output) }.or_raise())?;
        output.copy_from_slice(&samples.read(std::time::Duration::ZERO).or_raise()?);
        Ok(())
    }

    fn failure(&self, py: Python, raised: PyErr) -> Failure {
        let heading = format!("{self:?} failed");
        let traceback = raised.traceback(py).and_then(|traceback| traceback.format().ok()).unwrap_or_default();
        let failure = Failure::new(format_args!("{heading}:\n{traceback}{raised}"));
        let earlier = lock(&RAISED).replace((heading, raised));
        drop(earlier);
        failure
    }
}

impl Delegate for Call {
    fn reads_device_memory(&self) -> bool {
        false
    }

    fn prepare(&self) -> Result<(), StageError> {
        Ok(())
    }

    fn run(&self, input: Packed, output: &mut [u8]) -> Result<(), Failure> {
        let Packed::Host(input) = input else { unreachable!("it does not read device memory") };
        let outcome = Python::try_attach(|py| self.call(py, input, output).map_err(|raised| self.failure(py, raised)));
        outcome.unwrap_or_else(|| Err(Failure::new("the interpreter has ended")))
    }
}
