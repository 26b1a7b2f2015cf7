//! Five jobs whose times on a board correct the simulator's estimates for it.

use std::time::Duration;

use planeflow::plan::GpuMemory;
use planeflow::tune::measure_costs;
use planeflow::{CpuOptions, Engine, EngineKind, Plan, PlanOptions};
use planeflow_pipelines::{Error, Pipeline};
use serde::{Deserialize, Serialize};

const JOBS: [(&str, &str); 5] = [
    ("nv12-tensor", include_str!("nv12-tensor.toml")),
    ("raw-tensor", include_str!("raw-tensor.toml")),
    ("rectify", include_str!("rectify.toml")),
    ("edges", include_str!("edges.toml")),
    ("detile", include_str!("detile.toml")),
];

/// The time that a job's steps took for a frame.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Timed {
    pub(crate) job: String,
    pub(crate) engine: EngineKind,
    pub(crate) nanoseconds: u64,
}

fn plan(text: &str, engine: EngineKind) -> Result<Plan, Error> {
    let with_lens = |folder: tempfile::TempDir| {
        std::fs::write(folder.path().join("lens.yaml"), include_str!("lens.yaml")).map(|()| folder)
    };
    let refused =
        |error| Error::new(format!("cannot write a temporary file: {error}"), "set TMPDIR to a folder that takes one");
    let folder = tempfile::tempdir().and_then(with_lens).map_err(refused)?;
    let pipeline = Pipeline::parse(text, &folder.path().join("job.toml"))?;
    let mut options = PlanOptions::default();
    options.engine = Some(engine);
    options.gpu_memory = Some(GpuMemory::Shared);
    pipeline.plan(&pipeline.graph()?, &options)
}

/// Each job on each engine that is there. One that fails is left out, with a warning.
pub(crate) fn measure() -> Vec<Timed> {
    let cpu = CpuOptions::default();
    let time = |((job, text), engine): ((&str, &str), EngineKind)| {
        let costs = plan(text, engine).and_then(|plan| Ok(measure_costs(&plan, &cpu)?));
        let costs = costs.inspect_err(|error| log::warn!("{job} is not timed on the {engine}: {error}")).ok()?;
        Some(Timed { job: job.into(), engine, nanoseconds: costs.entries().map(|(_, entry)| entry.tuned_ns).sum() })
    };
    let engines = [EngineKind::Cpu, EngineKind::Gpu].into_iter().filter(|&engine| Engine::open(engine, &cpu).is_ok());
    engines.flat_map(|engine| JOBS.map(|job| (job, engine))).filter_map(time).collect()
}

/// The plan of each of those that this release knows, with its time.
pub(crate) fn plans(timed: &[Timed]) -> Result<Vec<(Plan, Duration)>, Error> {
    let of = |Timed { job, engine, nanoseconds }: &Timed| {
        let (_, text) = JOBS.iter().find(|(name, _)| name == job)?;
        Some(plan(text, *engine).map(|plan| (plan, Duration::from_nanos(*nanoseconds))))
    };
    timed.iter().filter_map(of).collect()
}
