//! The search: engines and cuts for the whole plan, then a shape for each kernel, then a last race with the default.

use std::time::{Duration, Instant};

use super::race::{Comparison, evaluator};
use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::graph::{Graph, Role};
use crate::hal::GpuMemory;
use crate::hal::Shape;
use crate::memory::MemoryKind;
use crate::plan::Lane;
use crate::session::Circuit;
use crate::session::StepBenches;
use crate::timings::{CacheError, Choices, Device, Entry, Goal, Key, TimingCache, Winner};
use crate::{CpuOptions, EngineKind, NodeId, Plan, PlanError, PlanOptions, SessionError};

/// How to tune.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TuneOptions {
    /// As for the runs that are to gain. Stages are moved between engines only if its `engine` is `None`.
    pub plan: PlanOptions,
    /// As for those runs.
    pub cpu: CpuOptions,
    /// Throughput by default.
    pub goal: Goal,
    /// No new candidate is tried after this long. Two minutes by default.
    pub time_limit: Duration,
}

impl Default for TuneOptions {
    fn default() -> Self {
        let (plan, cpu, goal) = Default::default();
        Self { plan, cpu, goal, time_limit: Duration::from_secs(120) }
    }
}

/// Why a graph cannot be tuned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum TuneError {
    Modelled,
    Plan(#[from] PlanError),
    Session(#[from] SessionError),
    Cache(#[from] CacheError),
}

impl Explain for TuneError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Modelled => explanation!(
                Invalid,
                "a step runs on the PVA, which is only a model, so timing it would say nothing",
                "tune for the cpu or the gpu"
            ),
            Self::Plan(error) => error.explain(),
            Self::Session(error) => error.explain(),
            Self::Cache(error) => error.explain(),
        }
    }
}

display_explanation!(TuneError);

/// What tuning found.
#[derive(Clone)]
#[non_exhaustive]
pub struct Outcome {
    /// The plan that the cache now gives.
    pub plan: Plan,
    /// Its entry, with its time and the default plan's.
    pub entry: Entry,
    /// The new entries alone, to [`combine`](TimingCache::combine) with the others.
    pub measured: TimingCache,
    /// The candidates that were timed. Zero if the cache already had the answer.
    pub candidates: usize,
    /// Whether the time limit left some untried.
    pub was_cut_short: bool,
}

struct Search<'a> {
    graph: &'a Graph,
    options: &'a TuneOptions,
    known: &'a TimingCache,
    progress: &'a mut dyn FnMut(&str),
    measured: TimingCache,
    start: Instant,
    candidates: usize,
    was_cut_short: bool,
}

fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}

impl Search<'_> {
    fn plan(&self, choices: &Choices) -> Result<Plan, PlanError> {
        Plan::with_choices(self.graph, &self.options.plan, Some(choices))
    }

    /// Counts a candidate, unless there is no time for it.
    fn may_try(&mut self, what: &str) -> bool {
        self.was_cut_short |= self.start.elapsed() >= self.options.time_limit;
        if !self.was_cut_short {
            self.candidates += 1;
            (self.progress)(what);
        }
        !self.was_cut_short
    }

    fn race(&self, champion: &mut Circuit, challenger: &mut Circuit) -> Result<Comparison, SessionError> {
        let goal = self.options.goal;
        Comparison::race([&mut || champion.time(goal, &evaluator()), &mut || challenger.time(goal, &evaluator())])
    }

    /// Changes to `choices`, the boldest first: all on the CPU, one group moved, a border moved, and one more cut.
    fn moves(&self, choices: &Choices, plan: &Plan, may_place: bool) -> Vec<Choices> {
        let is_stage = |&id: &NodeId| matches!(self.graph.node(id).role, Role::Stage { .. });
        let stages: Vec<NodeId> = self.graph.ids().filter(is_stage).collect();
        let placed = |stages: &[NodeId], engine| {
            let mut moved = choices.clone();
            moved.engines.extend(stages.iter().map(|stage| (stage.0, engine)));
            moved
        };
        let mut moves = Vec::from_iter(may_place.then(|| placed(&stages, EngineKind::Cpu)));
        let groups = plan
            .steady_steps()
            .map(|step| (step.lane, step.stages().filter_map(|name| self.graph.find(name)).collect()));
        let groups: Vec<(Lane, Vec<NodeId>)> = groups.collect();
        for (lane, group) in groups.iter().filter(|_| may_place) {
            let other = if lane.engine() == EngineKind::Gpu { EngineKind::Cpu } else { EngineKind::Gpu };
            moves.push(placed(group, other));
            moves.extend((1..group.len()).flat_map(|at| [placed(&group[..at], other), placed(&group[at..], other)]));
        }
        for stage in groups.iter().flat_map(|(_, group)| group.split_last().map_or(&[][..], |(_, fused)| fused)) {
            moves.push(Choices { cuts: choices.cuts.iter().copied().chain([stage.0]).collect(), ..choices.clone() });
        }
        moves
    }

    /// Takes the first move that wins, until none does.
    fn arrange(&mut self, default: &Plan) -> Result<Choices, TuneError> {
        let may_place = self.options.plan.engine.is_none() && default.engine() == EngineKind::Gpu;
        let (mut best, mut plan) = (Choices { goal: self.options.goal, ..Choices::default() }, default.clone());
        let (mut champion, mut tried) = (Circuit::new(default, &self.options.cpu, None)?, vec![default.structure()]);
        'improved: loop {
            for choices in self.moves(&best, &plan, may_place) {
                // A move may need more memory than the budget allows.
                let Some(next) = self.plan(&choices).ok().filter(|next| !tried.contains(&next.structure())) else {
                    continue;
                };
                tried.push(next.structure());
                let steps = next
                    .steady_steps()
                    .filter(|step| step.group.is_some())
                    .map(|step| format!("{} on the {}", step.title(), step.lane));
                if !self.may_try(&steps.collect::<Vec<_>>().join(", ")) {
                    break 'improved;
                }
                let mut challenger = Circuit::new(&next, &self.options.cpu, None)?;
                if self.race(&mut champion, &mut challenger)?.challenger_wins() {
                    (best, plan, champion) = (choices, next, challenger);
                    continue 'improved;
                }
            }
            break;
        }
        self.choose_memory(best, &plan, champion)
    }

    /// Races an integrated GPU's mapped memory, which it may not cache, against managed memory and copies.
    fn choose_memory(&mut self, mut best: Choices, plan: &Plan, mut champion: Circuit) -> Result<Choices, TuneError> {
        let TuneOptions { cpu, plan: asked, .. } = self.options;
        let is_open = asked.gpu_memory.is_none_or(|memory| memory == GpuMemory::Shared);
        if !is_open || plan.buffers().iter().all(|buffer| buffer.memory != MemoryKind::Mapped) {
            return Ok(best);
        }
        let expected = Circuit::new(plan, cpu, None)?.first_results()?;
        for memory in [GpuMemory::Managed, GpuMemory::Separate] {
            let choices = Choices { gpu_memory: Some(memory), ..best.clone() };
            let Some(next) = self.plan(&choices).ok().filter(|_| self.may_try(&memory.to_string())) else { continue };
            let checked = Circuit::new(&next, cpu, None).and_then(|circuit| Ok((circuit.first_results()?, circuit)));
            match checked {
                Ok((results, mut challenger)) if results == expected => {
                    if self.race(&mut champion, &mut challenger)?.challenger_wins() {
                        best = choices;
                        champion = challenger;
                    }
                }
                Ok(_) => log::warn!("the plan with {memory} is passed over, since it gives other bytes here"),
                Err(error) => log::warn!("the plan with {memory} is passed over: {error}"),
            }
        }
        Ok(best)
    }

    /// The best shape for a step, from the cache or by climbing from the default.
    fn shape(&mut self, plan: &Plan, index: usize, benches: &mut StepBenches) -> Result<Shape, TuneError> {
        let Some(key) = Key::of_kernel(plan, index, &self.options.cpu) else { return Ok(Shape::default()) };
        if let Some(entry) = self.measured.query(&key).or(self.known.query(&key)) {
            return Ok(entry.shape().unwrap_or_default());
        }
        let (step, bench) = (&plan.steps()[index], benches.bench(index, &self.options.cpu)?);
        let name = plan.describe_step(index);
        let time = |round| bench.time(round, &evaluator());
        let (mut best, mut champion, mut tried) = (Shape::default(), bench.reshaped(Shape::default())?, Vec::new());
        let (default, mut ratio) = (time(&champion)?, 1.0);
        // Every neighbour is tried before moving on, since the first that wins is seldom the best.
        let mut explored = None;
        while explored.replace(best) != Some(best) {
            for shape in bench.other_shapes(best) {
                if tried.contains(&shape) {
                    continue;
                } else if !self.may_try(&format!("{} with {shape}", step.title())) {
                    return Ok(best);
                }
                tried.push(shape);
                let challenger = bench.reshaped(shape)?;
                let race = Comparison::race([&mut || bench.time(&champion, &evaluator()), &mut || {
                    bench.time(&challenger, &evaluator())
                }])?;
                if race.challenger_wins() {
                    (best, champion, ratio) = (shape, challenger, ratio * race.ratio());
                }
            }
        }
        self.measured.update(key, Entry::of_kernel(&name, best, nanoseconds(default), nanoseconds(default * ratio)))?;
        Ok(best)
    }

    fn run(&mut self, default: &Plan) -> Result<Entry, TuneError> {
        let mut best = self.arrange(default)?;
        let arranged = self.plan(&best)?;
        let mut benches = StepBenches::new(&arranged);
        for (index, step) in arranged.steps().iter().enumerate().filter(|(_, step)| !step.primes) {
            let shape = self.shape(&arranged, index, &mut benches)?;
            best.shapes.extend(step.last.filter(|_| shape != Shape::default()).map(|last| (last.0, shape)));
        }
        // A faster kernel may not show in a plan that waits for its copies, so the winners need only not lose.
        let untuned = Choices { goal: best.goal, ..Choices::default() };
        (self.progress)("the result against the default");
        let last =
            Comparison::of_plans([default, &self.plan(&best)?], &self.options.cpu, best.goal, 2 * super::race::ROUNDS)?;
        let [default_seconds, _] = last.seconds();
        let (choices, ratio) =
            if best == untuned || last.ratio() > 1.01 { (untuned, 1.0) } else { (best, last.ratio()) };
        let names: Vec<&str> = default.sources().iter().chain(default.sinks()).map(|port| port.name.as_str()).collect();
        Ok(Entry {
            name: names.join(" to "),
            default_ns: nanoseconds(default_seconds),
            tuned_ns: nanoseconds(default_seconds * ratio),
            winner: Winner::Plan(choices),
        })
    }
}

/// Finds the fastest way to run `graph` on this machine, measuring only what `known` does not have.
///
/// `progress` hears of each candidate before it is timed.
pub fn tune(
    graph: &Graph,
    options: &TuneOptions,
    known: &TimingCache,
    progress: &mut dyn FnMut(&str),
) -> Result<Outcome, TuneError> {
    let default = Plan::with_choices(graph, &options.plan, None)?;
    // A plan that may drop frames would win by dropping them.
    let mut lossless = graph.clone();
    lossless.nodes.iter_mut().for_each(|node| (node.queue, node.stamping) = Default::default());
    let uses = |engine| default.steps().iter().any(|step| step.lane.engine() == engine);
    if uses(EngineKind::Pva) {
        return Err(TuneError::Modelled);
    }
    let measured = TimingCache::new(if uses(EngineKind::Gpu) { Device::this() } else { Device::this_cpu() });
    let key = Key::of_plan(graph, &options.plan, default.found, &options.cpu, options.goal);
    let mut search = Search {
        graph: &lossless,
        options,
        known,
        progress,
        measured,
        start: Instant::now(),
        candidates: 0,
        was_cut_short: false,
    };
    let entry = match known.query(&key).filter(|entry| entry.choices().is_some()) {
        Some(entry) => entry.clone(),
        None => {
            let entry = search.run(&Plan::with_choices(&lossless, &options.plan, None)?)?;
            search.measured.update(key, entry.clone()).map(|()| entry)?
        }
    };
    let plan = entry
        .choices()
        .and_then(|choices| Plan::with_choices(graph, &options.plan, Some(choices)).ok())
        .unwrap_or(default);
    let Search { measured, candidates, was_cut_short, .. } = search;
    Ok(Outcome { plan, entry, measured, candidates, was_cut_short })
}
