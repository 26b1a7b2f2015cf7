//! From the running sums to a [`Profile`].

use super::{Profiler, Tally};
use crate::plan::{Buffer, Lane, Place, Port, Step, Track};
use crate::profile::{
    BatchStatistics, Drops, MemoryProfile, Modelled, Pool, Profile, Profiling, ProgramStatistics, SinkProfile,
    SourceProfile, StepProfile, StreamProfile,
};
use crate::routine::Routine;
use crate::sync::lock;
use crate::{Counts, EngineKind, SourceCounts};

/// A step's history is only compared, where a sink's is also drawn.
const STEP_STRETCHES: usize = 32;
const SINK_STRETCHES: usize = 128;

fn modelled(step: &Step) -> Option<Modelled> {
    let report = step.dma()?;
    let slowest = report.timings().into_iter().max_by_key(|timing| timing.total())?;
    let [setup_ns, execution_ns, teardown_ns] = slowest.nanoseconds();
    Some(Modelled {
        setup_ns,
        execution_ns,
        teardown_ns,
        dma_warnings: report.warnings().iter().map(ToString::to_string).collect(),
    })
}

impl Profiler {
    fn step(&self, tally: &Tally, index: usize) -> StepProfile {
        let (step, context) = (&self.plan.steps()[index], &self.contexts[index]);
        let ProgramStatistics { setup, execution, teardown } =
            context.executables().first().and_then(|name| context.executable(name)).unwrap_or_default();
        let crosses_bus = matches!(step.lane, Lane::Upload | Lane::Download);
        let routine = step.kernel.as_ref().and_then(|bound| bound.routine.as_deref());
        let can_move = |routine: &Routine, engine| engine != step.lane.engine() && routine.runs_on(engine);
        StepProfile {
            lane: step.lane,
            branch: step.branch,
            camera: step.camera,
            section: step.section,
            stages: step.stages().map(String::from).collect(),
            owners: step.group.iter().flat_map(|group| &group.owners).cloned().collect(),
            runner: step.runner(),
            is_bound_to_engine: routine.is_some_and(|routine| !EngineKind::ALL.iter().any(|&it| can_move(routine, it))),
            primes: step.primes,
            is_copy: step.is_copy(),
            cut: step.group.as_ref().map(|group| group.cut.to_string()),
            inputs: step.origins.iter().flat_map(|&origin| self.plan.writers(origin)).collect(),
            picture: self.plan.buffers()[step.output].layout.to_string(),
            bytes_moved: (step.bytes_written + if crosses_bus { 0 } else { step.bytes_read }) as u64,
            phases: ProgramStatistics {
                setup: setup.brief(),
                execution: execution.condensed(STEP_STRETCHES),
                teardown: teardown.brief(),
            },
            wait: tally.steps[index].wait.statistics().brief(),
            modelled: modelled(step),
            occupancy: None,
        }
    }

    fn streams(&self, tally: &Tally) -> Vec<StreamProfile> {
        let stream = |(track, context): &(Track, crate::record::ProfilingContext)| {
            let steps = self.plan.steps().iter().zip(&tally.steps).filter(|(step, _)| step.track() == *track);
            let BatchStatistics { execution, overhead, total } = context.batches();
            StreamProfile {
                lane: track.lane,
                branch: track.branch,
                camera: track.camera,
                section: track.section,
                engine: String::new(),
                busy_ns: steps.map(|(_, step)| step.busy).sum(),
                batches: BatchStatistics {
                    execution: execution.brief(),
                    overhead: overhead.brief(),
                    total: total.brief(),
                },
                ceiling: None,
            }
        };
        self.lanes.iter().map(stream).collect()
    }

    /// All that the plan and the times say. What only the engines know is left for the session.
    pub(crate) fn profile(&self, profiling: Profiling, counts: &Counts) -> Profile {
        let (plan, tally) = (&self.plan, lock(&self.tally));
        let [origin, end] = tally.extent.unwrap_or_default();
        let sources = plan.sources().iter().zip(&tally.sources).zip(&counts.sources).map(|((port, source), counts)| {
            SourceProfile {
                route: plan.route(port.origin),
                name: port.name.clone(),
                picture: plan.buffers()[port.buffer].layout.to_string(),
                is_live: port.stamping.is_monotonic,
                captured: counts.captured,
                fill: source.fill.statistics().brief(),
                wait: source.wait.statistics().brief(),
            }
        });
        let sinks = plan.sinks().iter().zip(&tally.sinks).enumerate().map(|(index, (port, sink))| {
            let dropped = counts.dropped(Place::Source(port.clock)).saturating_add(counts.dropped(Place::Sink(index)));
            SinkProfile {
                route: plan.route(crate::plan::Place::Sink(index)),
                name: port.name.clone(),
                input: port.origin,
                delivered: sink.delivered,
                dropped,
                skipped: counts.skipped[index],
                failed: sink.failed,
                in_flight: counts.sources[port.clock]
                    .captured
                    .saturating_sub(dropped)
                    .saturating_sub(sink.delivered + sink.failed + counts.skipped[index]),
                latency: sink.latency.statistics().condensed(SINK_STRETCHES),
                wait: sink.wait.statistics().brief(),
                hold: sink.hold.statistics().brief(),
                interval: sink.interval.statistics().condensed(STEP_STRETCHES),
            }
        });
        let copied = plan.sources().iter().zip(&counts.sources).filter(|(_, counts)| counts.copied > 0);
        let unplanned = |(port, counts): (&Port, &SourceCounts)| {
            format!(
                "{} frame(s) of source {:?} were first copied, as its steps cannot read them in place",
                counts.copied, port.name
            )
        };
        let pool = |buffer: &Buffer| Pool {
            name: buffer.name.clone(),
            picture: buffer.layout.to_string(),
            memory: buffer.memory.to_string(),
            surfaces: buffer.count,
            bytes: buffer.bytes() as u64,
        };
        let network = |step: &Step| {
            let Buffer { name, memory, .. } = &plan.buffers()[step.output];
            let picture = format!("the network, on {}", step.runner()?);
            Some(Pool {
                name: name.clone(),
                picture,
                memory: memory.to_string(),
                surfaces: 0,
                bytes: step.table_bytes as u64,
            })
        };
        Profile {
            title: String::new(),
            release: env!("CARGO_PKG_VERSION").into(),
            profiling,
            elapsed_ns: end - origin,
            notes: plan.warnings().iter().cloned().chain(copied.map(unplanned)).collect(),
            sources: sources.collect(),
            steps: (0..plan.steps().len()).map(|index| self.step(&tally, index)).collect(),
            sinks: sinks.collect(),
            streams: self.streams(&tally),
            drops: counts
                .drops
                .iter()
                .map(|&(edge, cause, count)| Drops { edge, cause: cause.to_string(), count })
                .collect(),
            memory: MemoryProfile {
                planned_bytes: plan.peak_bytes() as u64,
                peak_resident_bytes: None,
                pools: plan.buffers().iter().map(pool).chain(plan.steps().iter().filter_map(network)).collect(),
            },
            budgets: Vec::new(),
            timeline: tally.timeline.frames(origin),
            telemetry: None,
            simulation: None,
            host: None,
            links: Vec::new(),
        }
    }
}
