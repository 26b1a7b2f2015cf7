//! A pipeline that is called.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, TryLockError};
use std::time::Duration;

use planeflow_pipelines::Error;
use planeflow_pipelines::embed::{Caller, Input, Options, Recipe};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::OrRaise;
use crate::waiting::{lock, on_another_thread};
use crate::{arrays, results, stage};

#[pyclass(frozen, module = "planeflow._native")]
pub(crate) struct Pipeline {
    caller: Arc<Mutex<Caller>>,
    /// The thread that has locked it, or 0.
    holder: AtomicUsize,
    #[pyo3(get)]
    sinks: Vec<String>,
}

fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark) as usize)
}

struct Holding<'a>(&'a AtomicUsize);

impl Drop for Holding<'_> {
    fn drop(&mut self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

impl Pipeline {
    /// It is locked only without the GIL, which a stage of the call that has it may be waiting for.
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&mut Caller) -> Result<T, Error> + Send) -> PyResult<T> {
        if self.holder.load(Ordering::Relaxed) == this_thread() {
            return Err(Error::new("a stage cannot use the pipeline that is calling it", "do that after the call"))
                .or_raise();
        }
        let locked = || {
            let mut caller = lock(&self.caller);
            self.holder.store(this_thread(), Ordering::Relaxed);
            let _holding = Holding(&self.holder);
            work(&mut caller)
        };
        py.detach(locked).or_raise()
    }

    pub(crate) fn parts(&self, py: Python) -> PyResult<(Recipe, Options)> {
        self.with(py, |caller| Ok((caller.recipe().clone(), caller.options().clone())))
    }

    fn plan(&self, py: Python, inputs: &[Input]) -> PyResult<()> {
        let unowned = |input: &Input| Input { array: input.array.clone(), format: input.format, owner: Box::new(()) };
        let inputs: Vec<Input> = inputs.iter().map(unowned).collect();
        let caller = self.caller.clone();
        on_another_thread(py, move || lock(&caller).plan(&inputs).map(drop))
    }
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(
        py: Python,
        file: (PathBuf, Option<String>),
        settings: Vec<String>,
        engine: Option<&str>,
        threads: Option<i64>,
        device: Option<&str>,
        is_profiled: bool,
    ) -> PyResult<Self> {
        stage::register();
        let mut options = Options::new(engine, threads, device).or_raise()?;
        options.is_profiled = is_profiled;
        let load = || {
            let recipe = match &file {
                (path, Some(text)) => Recipe::parse(text, path, &settings),
                (path, None) => Recipe::load(path, &settings),
            };
            Caller::new(recipe?, options)
        };
        let caller = py.detach(load).or_raise()?;
        Ok(Self { sinks: caller.sinks().into(), caller: Mutex::new(caller).into(), holder: 0.into() })
    }

    /// With `forgets`, no state is left for the next call.
    fn call<'py>(
        &self,
        frames: &Bound<'py, PyTuple>,
        timestamp_ns: Option<u64>,
        forgets: bool,
    ) -> PyResult<results::Parts<'py>> {
        let py = frames.py();
        let mut inputs = frames.iter().map(|frame| arrays::input(&frame)).collect::<PyResult<Vec<_>>>()?;
        loop {
            let call = |caller: &mut Caller| {
                let Some(found) = caller.find(&inputs)? else { return Ok(None) };
                // SAFETY: each array's owner keeps it valid.
                let output =
                    unsafe { caller.call(found, std::mem::take(&mut inputs), timestamp_ns.map(Duration::from_nanos)) };
                if forgets && caller.has_state() {
                    caller.reset();
                }
                output.map(Some)
            };
            match self.with(py, call)? {
                Some(output) => return results::parts(py, output),
                None => self.plan(py, &inputs)?,
            }
        }
    }

    fn set(&self, py: Python, key: &str, value: &str) -> PyResult<()> {
        self.with(py, |caller| caller.set(key, value))
    }

    /// Its text, and the path that it is taken to have.
    fn file(&self, py: Python) -> PyResult<(String, PathBuf)> {
        self.parts(py).map(|(recipe, _)| (recipe.text().into(), recipe.path().into()))
    }

    fn profile(&self, py: Python) -> PyResult<Option<String>> {
        self.with(py, |caller| Ok(caller.profile().map(|profile| profile.to_json())))
    }

    /// A plan that Ctrl-C left half made must not keep a `with` block from ending.
    fn close(&self, py: Python) {
        py.detach(|| match self.caller.try_lock() {
            Ok(mut caller) => caller.reset(),
            Err(TryLockError::Poisoned(caller)) => caller.into_inner().reset(),
            Err(TryLockError::WouldBlock) => {}
        });
    }
}
