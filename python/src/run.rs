//! A pipeline that runs on threads of its own.

use std::sync::Arc;
use std::time::Duration;

use planeflow_pipelines::Control;
use planeflow_pipelines::embed::Stream;
use planeflow_pipelines::ops::Total;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::pipeline::Pipeline;
use crate::waiting::{on_another_thread, patiently};
use crate::{arrays, results};

/// The line or zone, the direction, the count, and the stage.
pub(crate) type Counted = (String, &'static str, u64, String);

pub(crate) fn counted(totals: &[Total]) -> Vec<Counted> {
    totals.iter().map(|total| (total.name.clone(), total.direction, total.count, total.stage.clone())).collect()
}

#[pyclass(frozen, module = "planeflow._native")]
pub(crate) struct Run(Option<Arc<Stream>>);

impl Run {
    fn stream(&self) -> &Arc<Stream> {
        self.0.as_ref().expect("it is taken only when the run is dropped")
    }
}

#[pymethods]
impl Run {
    #[new]
    fn new(
        py: Python,
        pipeline: &Pipeline,
        inputs: Vec<String>,
        sinks: Option<Vec<String>>,
        frames: Option<u64>,
    ) -> PyResult<Self> {
        let (recipe, options) = pipeline.parts(py)?;
        let control = Control::default();
        let theirs = control.clone();
        let start = move || Stream::start(&recipe, &options, &inputs, sinks.as_deref(), frames, theirs);
        on_another_thread(py, start).map(|stream| Self(Some(stream.into()))).inspect_err(|_| control.stop())
    }

    #[getter]
    fn sinks(&self) -> Vec<String> {
        self.stream().sinks().into()
    }

    fn pull<'py>(&self, py: Python<'py>) -> PyResult<Option<results::Parts<'py>>> {
        let output = patiently(py, |timeout| self.stream().pull(timeout))?;
        output.map(|output| results::parts(py, output)).transpose()
    }

    fn push(&self, frame: &Bound<PyAny>, source: Option<&str>, timestamp_ns: Option<u64>) -> PyResult<()> {
        let input = arrays::input(frame)?;
        let array = &input.array;
        let timestamp = timestamp_ns.map(Duration::from_nanos);
        // SAFETY: the array's owner is alive.
        patiently(frame.py(), |timeout| unsafe { self.stream().push(source, array, timestamp, timeout) })
    }

    fn close(&self, py: Python, source: Option<&str>) -> PyResult<()> {
        py.detach(|| self.stream().close(source)).or_raise()
    }

    /// True if it was a camera's control.
    fn set(&self, py: Python, key: String, value: String) -> PyResult<bool> {
        let stream = self.stream().clone();
        on_another_thread(py, move || stream.set(&key, &value))
    }

    fn join(&self, py: Python) -> PyResult<()> {
        let stream = self.stream().clone();
        on_another_thread(py, move || stream.join())
    }

    fn stop(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.stream().stop()).or_raise()
    }

    fn totals(&self, py: Python) -> Vec<Counted> {
        py.detach(|| counted(&self.stream().totals()))
    }

    fn profile(&self, py: Python) -> Option<String> {
        let control = self.stream().control();
        let profile = || control.profile().or_else(|| control.status()?.profile).map(|profile| profile.to_json());
        py.detach(profile)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        // Its stages may need the GIL before they can end.
        let stream = self.0.take();
        Python::attach(|py| py.detach(|| drop(stream)));
    }
}
