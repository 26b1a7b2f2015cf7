//! Takes the times of a profiling stream's batches, without waiting for any of them.

use std::sync::Arc;

use super::collector::{Batch, Collector};
use crate::clock::now;
use crate::hal::{Executed, Label, Queue};
use crate::record::{Observer, ProgramRecord, Ticket};
use crate::{Engine, EngineError, Failure, Fence};

pub(super) struct Recorder {
    engine: Engine,
    observer: Arc<dyn Observer>,
    /// For an engine that runs behind its queue.
    collector: Option<Collector>,
    current: Batch,
    last_ended: u64,
    /// The programs of the longest batch so far.
    longest: usize,
}

impl Recorder {
    pub(super) fn new(engine: &Engine, observer: Arc<dyn Observer>) -> Result<Self, EngineError> {
        let collector = Collector::new(engine, &observer)?;
        Ok(Self { engine: engine.clone(), observer, collector, current: Batch::default(), last_ended: 0, longest: 0 })
    }

    pub(super) fn begin(&mut self, ticket: Ticket) {
        let Batch { record, events, .. } = &mut self.current;
        record.ticket = ticket;
        record.programs.clear();
        // Every batch grows to the longest in its next turn, and not at some later one that happens to need it.
        record.programs.reserve(self.longest);
        if self.collector.is_some() {
            let missing = events.len()..self.longest;
            events.extend(missing.filter_map(|_| self.engine.backend().new_event(true).ok()?));
        }
    }

    /// Runs one command of the batch.
    pub(super) fn program(
        &mut self,
        queue: &mut dyn Queue,
        label: &Label,
        execute: impl FnOnce(&mut dyn Queue) -> Result<Executed, Failure>,
    ) -> Result<(), Failure> {
        let (Batch { record, events, .. }, is_device) = (&mut self.current, self.collector.is_some());
        if is_device {
            if events.len() == record.programs.len() {
                events.extend(self.engine.backend().new_event(true).map_err(Failure::caused_by)?);
            }
            queue.mark(events.get(record.programs.len()).map(|event| &**event))?;
        }
        let taken = now();
        record
            .programs
            .last_mut()
            .filter(|_| is_device)
            .into_iter()
            .for_each(|last| last.teardown = taken - last.span[1]);
        let Executed { on_host, modelled } = execute(queue)?;
        queue.mark(None)?;
        let returned = now();
        let [started, ended] = on_host.unwrap_or([if is_device { returned } else { taken }, returned]);
        record.programs.push(ProgramRecord {
            label: label.clone(),
            span: [taken, returned],
            setup: started - taken,
            execution: ended - started,
            teardown: returned - ended,
            modelled,
        });
        Ok(())
    }

    /// Ends the batch, whose fence has just been marked.
    pub(super) fn end(&mut self, fence: &Fence, has_failed: bool) {
        let record = &mut self.current.record;
        record.ended = now();
        record.has_failed = has_failed;
        self.longest = self.longest.max(record.programs.len());
        if let Some(collector) = &self.collector {
            record.programs.last_mut().into_iter().for_each(|last| last.teardown = record.ended - last.span[1]);
            self.current.fence = Some(fence.clone());
            collector.exchange(&mut self.current);
        } else {
            record.follow(&mut self.last_ended);
            self.observer.observe(record);
        }
    }

    /// Reports the batches that have ended.
    pub(super) fn collect(&mut self) {
        self.collector.iter().for_each(Collector::collect);
    }
}
