//! Simulated runs, and goldens.

use std::path::{Path, PathBuf};
use std::time::Duration;

use planeflow_board::Board;
use planeflow_pipelines::embed::Value;
use planeflow_pipelines::sim::{Run, Scenario, Simulation};
use planeflow_pipelines::{Error, Goldens};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::pipeline::Pipeline;
use crate::run::{Counted, counted};
use crate::waiting::on_another_thread;
use crate::{arrays, results};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Setting {
    board: String,
    mode: Option<String>,
    seconds: f64,
    seed: u64,
    scenario: Option<PathBuf>,
    /// The text of a further scenario.
    faults: Option<String>,
    keep_frames: usize,
}

#[pyclass(frozen, module = "planeflow._native")]
pub(crate) struct Simulated(Run);

#[pymethods]
impl Simulated {
    #[new]
    fn new(py: Python, pipeline: &Pipeline, setting: Setting) -> PyResult<Self> {
        let Setting { board, mode, seconds, seed, scenario, faults, keep_frames } = setting;
        let (recipe, options) = pipeline.parts(py)?;
        let simulate = move || {
            let duration = Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
            let refusal = || Error::new(format!("`seconds` cannot be {seconds}"), "give a number above 0");
            let board = Board::find(&board)?;
            let board = mode.map_or_else(|| Ok(board.clone()), |mode| board.in_mode(&mode))?;
            let options = options.untuned();
            let simulation = Simulation::new(recipe.pipeline()?, board.platform())?
                .with_options(options.plan, options.cpu)
                .lasting(duration.ok_or_else(refusal)?)
                .with_seed(seed)
                .keeping_frames(keep_frames);
            let written = faults.map(|text| Scenario::parse(&text, Path::new("faults")));
            let mut scenarios = scenario.map(Scenario::load).into_iter().chain(written);
            scenarios.try_fold(simulation, |simulation, it| it.map(|it| simulation.with_scenario(it)))?.run()
        };
        on_another_thread(py, simulate).map(Self)
    }

    /// As text, and as JSON.
    fn summary(&self) -> (String, String) {
        planeflow_cli::embed::simulation_summary(self.0.outcome())
    }

    fn profile(&self) -> String {
        self.0.outcome().profile.to_json()
    }

    fn totals(&self) -> Vec<Counted> {
        counted(self.0.totals())
    }

    /// The sequence number and the value of each kept frame of the sink at that place.
    fn frames<'py>(&self, py: Python<'py>, sink: usize) -> PyResult<Vec<(u64, Bound<'py, PyAny>)>> {
        let frame = |(surface, spec, stamp): &(_, planeflow::FrameSpec, planeflow::Stamp)| {
            Ok((stamp.sequence, results::value(py, Value::copy(surface, spec).or_raise()?)?))
        };
        self.0.kept(sink).map(frame).collect()
    }

    /// False if that frame was not kept.
    fn compare_golden(&self, sink: usize, sequence: u64, path: PathBuf) -> PyResult<bool> {
        let frame = self.0.kept(sink).find(|(.., stamp)| stamp.sequence == sequence);
        frame.map_or(Ok(false), |(surface, ..)| Goldens::from_env().compare(surface, &path).map(|()| true)).or_raise()
    }

    /// The sink holds lists.
    fn compare_golden_lines(&self, name: &str, path: PathBuf) -> PyResult<()> {
        Goldens::from_env().compare_lines(&self.0.sink(name).lines(), &path).or_raise()
    }
}

/// `output` is a frame, or the text of JSON Lines.
#[pyfunction]
pub(crate) fn compare_golden(output: &Bound<PyAny>, path: PathBuf) -> PyResult<()> {
    if let Ok(lines) = output.extract::<String>() {
        return Goldens::from_env().compare_lines(&lines, &path).or_raise();
    }
    let input = arrays::input(output)?;
    // SAFETY: the array's owner is alive.
    let surface = unsafe { input.array.to_surface(input.format) }.or_raise()?;
    Goldens::from_env().compare(&surface, &path).or_raise()
}
