//! Where profiling streams record.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::{BatchRecord, Observer, ProgramRecord, Series, Statistics};
use crate::hal::{Label, ProgramId, Timing};
use crate::sync::lock;

/// Programs, and executables, that a context tells apart.
const MOST_NAMES: usize = 256;

/// The times of batches that ran at least one program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BatchStatistics {
    /// The time in which one of its programs was executing.
    pub execution: Statistics,
    /// The rest of the total: waking the stream, waiting for other streams, setup and teardown.
    pub overhead: Statistics,
    /// From when it had been submitted and the batch before it had ended, to its own end.
    pub total: Statistics,
}

/// The phases of kernels, copies or calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProgramStatistics {
    /// Getting the engine's threads and waking them. On the GPU, the host's time in the driver to issue the work.
    pub setup: Statistics,
    /// The work. On the GPU it is the time between two events, which includes the launch.
    pub execution: Statistics,
    /// Waking the stream again. On the GPU, the host's time to mark the end.
    pub teardown: Statistics,
}

/// Three times that are recorded together.
#[derive(Default)]
struct Triple([Series; 3]);

impl Triple {
    fn add(&mut self, times: [u64; 3]) {
        self.0.iter_mut().zip(times).for_each(|(series, time)| series.add(time));
    }

    fn of_programs(&self) -> ProgramStatistics {
        let [setup, execution, teardown] = self.0.each_ref().map(Series::statistics);
        ProgramStatistics { setup, execution, teardown }
    }
}

#[derive(Default)]
struct Records {
    batches: Option<Triple>,
    programs: HashMap<ProgramId, Triple>,
    executables: HashMap<Arc<str>, Triple>,
    has_overflowed: bool,
}

impl Records {
    fn batch(&mut self, execution: u64, total: u64) {
        self.batches.get_or_insert_default().add([execution, total.saturating_sub(execution), total.max(execution)]);
    }

    fn program(&mut self, label: &Label, phases: [u64; 3]) {
        fn add<K: Eq + Hash + Clone>(records: &mut HashMap<K, Triple>, key: &K, phases: [u64; 3]) -> bool {
            if let Some(known) = records.get_mut(key) {
                known.add(phases);
            } else if records.len() < MOST_NAMES {
                records.entry(key.clone()).or_default().add(phases);
            } else {
                return false;
            }
            true
        }
        let fits =
            add(&mut self.programs, &label.program, phases) & add(&mut self.executables, &label.executable, phases);
        if !fits && !std::mem::replace(&mut self.has_overflowed, true) {
            log::warn!("a profiling context tells only {MOST_NAMES} programs apart; reset it, or use several");
        }
    }
}

/// The statistics of whatever streams record into it. Clones share them, and its memory does not grow with the run.
///
/// It holds measured times only: for the PVA engine, the host's time to run the model. The model's own times are in
/// [`modelled`](Self::modelled). Failed batches are left out.
#[derive(Clone, Default)]
pub struct ProfilingContext {
    /// The measured, then the modelled.
    records: Arc<Mutex<[Records; 2]>>,
    is_modelled: bool,
}

impl ProfilingContext {
    /// An empty context.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same context, read for the times that the PVA's model gives.
    pub fn modelled(&self) -> Self {
        Self { records: self.records.clone(), is_modelled: true }
    }

    fn read<T>(&self, read: impl FnOnce(&Records) -> T) -> T {
        read(&lock(&self.records)[usize::from(self.is_modelled)])
    }

    /// Of all batches.
    pub fn batches(&self) -> BatchStatistics {
        let statistics =
            self.read(|records| records.batches.as_ref().map(|times| times.0.each_ref().map(Series::statistics)));
        let [execution, overhead, total] = statistics.unwrap_or_default();
        BatchStatistics { execution, overhead, total }
    }

    /// Of one program, if it has run and was among the first 256.
    pub fn program(&self, program: ProgramId) -> Option<ProgramStatistics> {
        self.read(|records| records.programs.get(&program).map(Triple::of_programs))
    }

    /// Of all programs of an executable: an operation's name, a PVA executable's, "copy" or "call".
    pub fn executable(&self, name: &str) -> Option<ProgramStatistics> {
        self.read(|records| records.executables.get(name).map(Triple::of_programs))
    }

    /// The executables that have run, by name.
    pub fn executables(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.read(|records| records.executables.keys().map(|name| name.to_string()).collect());
        names.sort();
        names
    }

    /// Forgets everything so far, measured and modelled.
    pub fn reset(&self) {
        *lock(&self.records) = Default::default();
    }

    /// Records a batch of `programs` that ran one after another and took `total` nanoseconds.
    pub(crate) fn record(&self, programs: &[ProgramRecord], total: u64) {
        let [measured, modelled] = &mut *lock(&self.records);
        let mut model = None;
        for program in programs {
            measured.program(&program.label, [program.setup, program.execution, program.teardown]);
            if let Some(phases) = program.modelled.map(Timing::nanoseconds) {
                modelled.program(&program.label, phases);
                let [execution, total] = model.get_or_insert([0; 2]);
                *execution += phases[1];
                *total += phases.iter().sum::<u64>();
            }
        }
        measured.batch(programs.iter().map(|program| program.execution).sum(), total);
        model.into_iter().for_each(|[execution, total]| modelled.batch(execution, total));
    }

    /// Records a batch's times, and not its programs'.
    pub(crate) fn record_batch(&self, batch: &BatchRecord) {
        lock(&self.records)[0]
            .batch(batch.programs.iter().map(|program| program.execution).sum(), batch.ended - batch.started);
    }

    /// Records a batch of PVA programs that may overlap, each with its start on the modelled clock.
    pub(crate) fn record_modelled(&self, mut runs: Vec<(Label, u64, Timing)>) {
        runs.sort_by_key(|(_, start, timing)| start + timing.nanoseconds()[0]);
        let Some(first) = runs.iter().map(|&(_, start, _)| start).min() else { return };
        let modelled = &mut lock(&self.records)[1];
        // Time in which two VPUs execute counts once.
        let mut executing = 0;
        let mut counted_to = first;
        let mut last = first;
        for (label, start, timing) in runs {
            let phases @ [setup, execution, teardown] = timing.nanoseconds();
            let end = start + setup + execution;
            executing += end.saturating_sub(counted_to.max(start + setup));
            counted_to = counted_to.max(end);
            last = last.max(end + teardown);
            modelled.program(&label, phases);
        }
        modelled.batch(executing, last - first);
    }
}

impl Observer for ProfilingContext {
    fn observe(&self, batch: &BatchRecord) {
        if !batch.has_failed && !batch.programs.is_empty() {
            self.record(&batch.programs, batch.ended - batch.started);
        }
    }
}
