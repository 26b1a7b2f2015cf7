//! Testing a pipeline against a named board, with no board.
//!
//! ```
//! use std::time::Duration;
//! use planeflow::sim::{Fault, FaultKind};
//! use planeflow_pipelines::sim::{Percentile, Simulation};
//!
//! let (ms, s) = (Duration::from_millis, Duration::from_secs);
//! let four = Simulation::load("examples/simulation/four-cameras.toml", "orin-nx-16")?.lasting(s(20));
//! four.run()?.assert_budgets_met().assert_memory_at_most(256 << 20);
//!
//! // One camera stalls for a second, and the others do not notice.
//! let stalled = four.with_fault(Fault::new(FaultKind::Stall).of("rear").during(s(5)..s(6)));
//! for run in stalled.runs(0..10) {
//!     let run = run?;
//!     run.sink("detector[0]").assert_no_drops().assert_latency_at_most(Percentile::P99, ms(40));
//!     run.sink("detector[3]").assert_gap_at_most(ms(1100));
//! }
//! # Ok::<(), planeflow_pipelines::Error>(())
//! ```

mod assertions;
mod hosts;
mod inputs;
mod pixels;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

pub use assertions::{Percentile, Run, SinkRun};
#[doc(hidden)]
pub use hosts::{Crossed, Part, simulate_hosts};
use pixels::Pictures;
use planeflow::sim::{Batch, Camera, Cost, Fault, Measured, Outcome, Pixels, Platform, Setup, SimError};
use planeflow::{CpuOptions, Graph, Plan, PlanOptions};
use planeflow_board::Board;

pub use crate::file::Scenario;
use crate::file::{Entry, Sink};
use crate::io::{self, Description};
use crate::run::{BACK_OFF, Health};
use crate::table::Places;
use crate::totals::totals;
use crate::{Error, Pipeline};

const DEFAULT_DURATION: Duration = Duration::from_secs(10);
const SEED_VARIABLE: &str = "PLANEFLOW_SEED";

/// A pipeline on a board, and what happens to it. By default that is ten seconds with no fault, and no pixels.
pub struct Simulation {
    pipeline: Pipeline,
    pictures: Vec<Description>,
    graph: Graph,
    options: PlanOptions,
    setup: Setup,
    /// Where each name in a cost or a fault was written.
    mentions: Vec<(Option<String>, Places)>,
    kept_frames: usize,
    writes_outputs: bool,
}

impl Simulation {
    /// The pipeline file at `path`, on a built-in board or on that of a profile's file.
    pub fn load(path: impl AsRef<Path>, board: &str) -> Result<Self, Error> {
        Self::new(Pipeline::load(path.as_ref())?, Board::find(board)?.platform())
    }

    /// No camera is opened. A file is opened only if its table does not say what it holds.
    pub fn new(pipeline: Pipeline, platform: Platform) -> Result<Self, Error> {
        let describe =
            pipeline.sources.iter().map(|entry| entry.value.describe_unplugged().map_err(|error| entry.blame(error)));
        let pictures: Vec<Description> = describe.collect::<Result<_, _>>()?;
        let graph = pipeline.graph_for(&pictures, &pipeline.stages, false)?;
        let mut setup = Setup::new(platform, DEFAULT_DURATION);
        for (entry, picture) in pipeline.sources.iter().zip(&pictures) {
            let (source, mut camera) = (&entry.value, Camera::default());
            camera.fps = source.declared.fps.unwrap_or(f64::from(picture.rate[0]) / f64::from(picture.rate[1]));
            (camera.frames, camera.silence) =
                (source.frames, source.watch.silence(&source.uri).min(Duration::from_secs(86_400)));
            // Lists that started again would have their objects leap back.
            if picture.list.is_some() && !source.uri.is_link() {
                let lines = io::open(&source.uri, &source.declared).map_err(|error| entry.blame(error))?.frames();
                camera.frames = source.frames.into_iter().chain(lines).min();
            }
            camera.back_off = source.watch.reconnects.then_some(BACK_OFF);
            setup.cameras.insert(entry.name.clone(), camera);
        }
        let batch = |sink: &Entry<Sink>| {
            let is_live =
                sink.upstream(&graph).into_iter().flatten().any(|at| pipeline.sources[at].value.is_live(&pictures[at]));
            let deadline = if sink.cuts_clips() { Duration::MAX } else { sink.value.batch.as_ref()?.deadline };
            Some(Batch::new(&sink.name, sink.node_names(), if is_live { deadline } else { Duration::MAX }))
        };
        setup.batches = pipeline.sinks.iter().filter_map(batch).collect();
        let own = Scenario { faults: Vec::new(), costs: pipeline.costs.clone() };
        let (options, mentions) = Default::default();
        Ok(Self { pipeline, pictures, graph, options, setup, mentions, kept_frames: 0, writes_outputs: false }
            .with_scenario(own))
    }

    /// On another board or in another power mode, with the costs that were measured there, if any were.
    pub fn on(mut self, platform: Platform, measured: Option<Measured>) -> Self {
        (self.setup.platform, self.setup.measured) = (platform, measured);
        self
    }

    /// As the run on the board would have them. The board decides the PVA and the tuning.
    pub fn with_options(mut self, plan: PlanOptions, cpu: CpuOptions) -> Self {
        (self.options, self.setup.cpu) = (plan, cpu);
        self
    }

    /// For this much virtual time.
    pub fn lasting(mut self, duration: Duration) -> Self {
        self.setup.duration = duration;
        self
    }

    /// The seed is 0 by default.
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.setup.seed = seed;
        self
    }

    /// Adds a fault.
    pub fn with_fault(mut self, fault: Fault) -> Self {
        self.setup.faults.push(fault);
        self
    }

    /// Adds a declared cost, or replaces the file's.
    pub fn with_cost(mut self, cost: Cost) -> Self {
        self.setup.costs.push(cost);
        self
    }

    /// Adds a scenario's faults and costs.
    pub fn with_scenario(mut self, Scenario { faults, costs }: Scenario) -> Self {
        for cost in costs {
            self.setup.costs.push(cost.value);
            self.mentions.push((cost.of, cost.places));
        }
        for fault in faults {
            self.setup.faults.push(fault.value);
            self.mentions.push((fault.of, fault.places));
        }
        self
    }

    /// Computes the pixels, and keeps each sink's first `count` frames for [`SinkRun::frame`].
    ///
    /// Files are read over and over, and `pattern:` stands in for cameras.
    pub fn keeping_frames(self, count: usize) -> Self {
        Self { kept_frames: count, ..self }
    }

    /// Computes the pixels likewise, and writes the sinks' outputs as a run does.
    pub fn writing_outputs(self) -> Self {
        Self { writes_outputs: true, ..self }
    }

    /// Simulates the plan that the board would make.
    pub fn run(&self) -> Result<Run, Error> {
        self.run_with(&self.setup)
    }

    /// One run for each of `seeds`, or just for `PLANEFLOW_SEED` if that is set.
    pub fn runs(&self, seeds: Range<u64>) -> impl Iterator<Item = Result<Run, Error>> {
        let seeds: Box<dyn Iterator<Item = Result<u64, Error>>> = match std::env::var(SEED_VARIABLE) {
            Ok(text) => {
                let refuse =
                    |_| Error::new(format!("{SEED_VARIABLE} is {text:?}"), "set it to a seed's number, or unset it");
                Box::new(std::iter::once(text.parse().map_err(refuse)))
            }
            Err(_) => Box::new(seeds.map(Ok)),
        };
        seeds.map(|seed| {
            let mut setup = self.setup.clone();
            setup.seed = seed?;
            self.run_with(&setup)
        })
    }

    /// Simulates, with no pixels, the [best placement](planeflow::sim::best_placement) of its stages that can be found.
    pub fn run_best_placement(&self) -> Result<Run, Error> {
        let options = self.pipeline.within_budget(&self.options);
        let best = planeflow::sim::best_placement(&self.graph, &options, &self.setup, &self.pipeline.budgets);
        let (plan, outcome) = best.map_err(|error| self.explain(error))?;
        self.finish(plan, &self.setup, outcome, BTreeMap::new())
    }

    /// Runs the GPU at the clock at which the board's default governor would hold it. Otherwise the clocks are locked
    /// at their highest, as after `jetson_clocks`.
    pub fn governed(mut self) -> Result<Self, Error> {
        let plan = self.pipeline.plan(&self.graph, &self.setup.plan_options(&self.options))?;
        self.setup = self.setup.governed(&plan).map_err(|error| self.explain(error))?;
        Ok(self)
    }

    /// The GPU's clock in MHz, if that is known.
    #[doc(hidden)]
    pub fn gpu_mhz(&self) -> Option<f64> {
        self.setup.platform.gpu_speed.map(|(_, mhz)| mhz)
    }

    fn run_with(&self, setup: &Setup) -> Result<Run, Error> {
        let plan = self.pipeline.plan(&self.graph, &setup.plan_options(&self.options))?;
        let mut pictures = (self.kept_frames > 0 || self.writes_outputs).then(|| Pictures::open(self)).transpose()?;
        let outcome = planeflow::sim::simulate(&plan, setup, pictures.as_mut().map(|own| own as &mut dyn Pixels));
        let explain = |error| pictures.as_mut().and_then(|own| own.error.take()).unwrap_or_else(|| self.explain(error));
        let outcome = outcome.map_err(explain)?;
        let Some(pictures) = pictures else { return self.finish(plan, setup, outcome, BTreeMap::new()) };
        let totals = totals(&self.graph, self.pipeline.stages.iter().map(|stage| &*stage.name));
        Ok(Run { totals, ..self.finish(plan, setup, outcome, pictures.finish()?)? })
    }

    fn explain(&self, cause: SimError) -> Error {
        let error = Error::from(cause.clone());
        let SimError::Setup { of: name @ Some(_), .. } = cause else { return error };
        let mention = self.mentions.iter().rfind(|(of, _)| *of == name);
        mention.into_iter().fold(error, |error, (_, places)| places.blame(error.at_key("of")))
    }

    fn finish(&self, plan: Plan, setup: &Setup, mut outcome: Outcome, frames: pixels::Kept) -> Result<Run, Error> {
        let verdicts = planeflow::sim::judge(&plan, setup, &outcome, &self.pipeline.budgets);
        outcome.profile.budgets = verdicts.map_err(|error| self.explain(error))?;
        let unpaced = self.pipeline.sources.iter().filter(|source| source.value.declared.fps.is_none()).map(|source| {
            let fps = self.setup.cameras[&source.name].fps;
            format!("source {:?} has no `fps`, and is taken to give {fps:.1} frames a second", source.name)
        });
        let profile = &mut outcome.profile;
        profile.notes.extend(unpaced.chain(Health::new(&plan, Vec::new()).findings(&outcome.counts, true)));
        profile.notes.extend(outcome.events.iter().map(ToString::to_string));
        profile.title = self.pipeline.read_files[0].file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Run { plan, outcome, frames, totals: Vec::new() })
    }
}
