//! Our errors as Python's exceptions.

use planeflow_pipelines::{Error, Location};
use pyo3::prelude::*;

use crate::stage;

/// Nobody has seen the text of a pipeline that was built, so its lines would only puzzle.
fn place(at: &Location) -> String {
    match at.path.file_name().and_then(|name| name.to_str()) {
        Some("<built>") => String::new(),
        Some("<text>") => format!("<text>:{}: ", at.line()),
        _ => format!("{}:{}: ", at.path.display(), at.line()),
    }
}

pub(crate) fn exception(py: Python, error: &Error) -> PyErr {
    let cause = stage::take_exception(error.message());
    let cause = match cause {
        // Ctrl-C and `sys.exit` in a stage are meant for the program.
        Some(cause) if !cause.is_instance_of::<pyo3::exceptions::PyException>(py) => return cause,
        other => other,
    };
    let place = error.location().map(place).unwrap_or_default();
    let parts = (format!("{:?}", error.kind()), place + error.message(), error.help());
    let made = py.import("planeflow.errors").and_then(|errors| errors.call_method1("_of_kind", parts));
    let raised = made.map_or_else(|failure| failure, PyErr::from_value);
    if cause.is_some() {
        raised.set_cause(py, cause);
    }
    raised
}

pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| Python::attach(|py| exception(py, &error.into())))
    }
}
