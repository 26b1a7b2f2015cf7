//! Joins what a session and its streams report into whole frames, and sums those up.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::timeline::Timeline;
use super::{FrameTrace, Span};
use crate::clock::now;
use crate::plan::{Place, Plan, Track};
use crate::record::{BatchRecord, Observer, ProfilingContext, Series};
use crate::stream::MOST_UNREAD;
use crate::sync::lock;

mod receipt;
mod summarize;

pub(crate) use receipt::Receipt;

/// A frame's way into a source.
#[derive(Clone, Copy, Default)]
pub(crate) struct Capture {
    /// When its surface was lent, if it was.
    pub(crate) lent: Option<u64>,
    pub(crate) pushed: u64,
    /// How long before that the camera took it, if that is known.
    pub(crate) age: u64,
    pub(crate) sequence: u64,
}

/// What is known of a frame at one place.
#[derive(Clone, Copy, PartialEq)]
enum Heard {
    Nothing,
    /// A sink has let go of it, and its step has not been heard from.
    Released,
    Done,
    Failed,
    /// A sink never took it.
    Dropped,
    /// A step was left out, or a sink's gate was shut.
    Skipped,
}

/// A frame that has started, and whose steps or sinks have not all been heard from.
#[derive(Default)]
struct Open {
    /// A sink's span starts when it was pulled, until that sink is summed up.
    trace: FrameTrace,
    /// For each span.
    heard: Vec<Heard>,
    /// For each source's span.
    ages: Vec<u64>,
    unheard: usize,
    /// Whether sinks wanted it, and it was admitted to none.
    is_refused: bool,
}

impl Open {
    fn find(&self, place: Place) -> Option<usize> {
        self.trace.spans.binary_search_by_key(&place, |span| span.place).ok()
    }

    fn end_of(&self, place: Place) -> u64 {
        self.find(place).map_or(0, |at| self.trace.spans[at].end_ns)
    }

    fn note(&mut self, place: Place, heard: Heard, times: Option<[u64; 2]>) {
        let Some(at) = self.find(place) else { return };
        let span = &mut self.trace.spans[at];
        (self.heard[at], [span.start_ns, span.end_ns]) = (heard, times.unwrap_or([span.start_ns, span.end_ns]));
    }

    fn first_sink(&self) -> usize {
        self.trace.spans.partition_point(|span| span.place < Place::Sink(0))
    }
}

/// How a source's started frames have ended, over all their sinks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fates {
    /// A sink took it, and none found it failed.
    pub(crate) delivered: u64,
    /// No sink took it, though one wanted it.
    pub(crate) dropped: u64,
    /// No sink wanted it.
    pub(crate) skipped: u64,
    pub(crate) failed: u64,
}

#[derive(Default)]
struct SourceTally {
    fates: Fates,
    fill: Series,
    wait: Series,
}

#[derive(Default)]
struct StepTally {
    busy: u64,
    wait: Series,
}

#[derive(Default)]
struct SinkTally {
    delivered: u64,
    failed: u64,
    last_delivery: Option<u64>,
    latency: Series,
    wait: Series,
    hold: Series,
    interval: Series,
}

struct Tally {
    started: u64,
    /// By number.
    open: VecDeque<Open>,
    spare: Vec<Open>,
    /// The earliest and the latest time in any ended frame.
    extent: Option<[u64; 2]>,
    sources: Vec<SourceTally>,
    steps: Vec<StepTally>,
    sinks: Vec<SinkTally>,
    timeline: Timeline,
}

fn defaults<T: Default>(count: usize) -> Vec<T> {
    std::iter::repeat_with(T::default).take(count).collect()
}

impl Tally {
    fn new(plan: &Plan) -> Self {
        let spans = plan.sources().len() + plan.steps().len() + plan.sinks().len();
        let open = || Open {
            trace: FrameTrace { spans: Vec::with_capacity(spans), ..Default::default() },
            heard: Vec::with_capacity(spans),
            ages: Vec::with_capacity(plan.sources().len()),
            ..Default::default()
        };
        // A device's times arrive late.
        let frames = 2 * plan.frames_in_flight + MOST_UNREAD + 2;
        Self {
            started: 0,
            open: VecDeque::with_capacity(frames),
            spare: std::iter::repeat_with(open).take(frames).collect(),
            extent: None,
            sources: defaults(plan.sources().len()),
            steps: defaults(plan.steps().len()),
            sinks: defaults(plan.sinks().len()),
            timeline: Timeline::new(spans),
        }
    }

    /// Lets `hear` change frame `number`, and sums the frame up if that was the last that it waited for.
    fn hear(&mut self, plan: &Plan, number: u64, hear: impl FnOnce(&mut Open)) {
        let Ok(index) = self.open.binary_search_by_key(&number, |open| open.trace.number) else { return };
        hear(&mut self.open[index]);
        self.open[index].unheard -= 1;
        self.sum_up_sinks(plan, index);
        if let Some(mut open) = (self.open[index].unheard == 0).then(|| self.open.remove(index)).flatten() {
            self.sum_up(plan, &mut open);
            self.spare.push(open);
        }
    }

    /// A sink does not wait for a frame's other sinks, which would put its frames out of order.
    fn sum_up_sinks(&mut self, plan: &Plan, open: usize) {
        let frame = &mut self.open[open];
        for at in frame.first_sink()..frame.heard.len() {
            let Span { place: place @ Place::Sink(index), start_ns: start, end_ns: end } = frame.trace.spans[at] else {
                continue;
            };
            let (port, sink) = (&plan.sinks()[index], &mut self.sinks[index]);
            let origin = frame.find(port.origin).map_or(Heard::Done, |origin| frame.heard[origin]);
            if frame.heard[at] != Heard::Released || origin == Heard::Nothing {
                continue;
            }
            frame.heard[at] = origin;
            if origin == Heard::Failed {
                sink.failed += 1;
                continue;
            }
            let ready = frame.end_of(port.origin);
            let delivered = start.max(ready);
            let clock = frame.trace.spans.partition_point(|span| span.place < Place::Source(port.clock));
            let latency = delivered.saturating_sub(frame.trace.spans[clock].end_ns) + frame.ages[clock];
            sink.delivered += 1;
            sink.latency.add(latency);
            sink.wait.add(delivered - ready);
            sink.hold.add(end.saturating_sub(delivered));
            if let Some(last) = sink.last_delivery.replace(delivered) {
                sink.interval.add(delivered.saturating_sub(last));
            }
            frame.trace.spans[at] = Span { place, start_ns: delivered, end_ns: end.max(delivered) };
            frame.trace.latency_ns = frame.trace.latency_ns.max(latency);
        }
    }

    fn sum_up(&mut self, plan: &Plan, frame: &mut Open) {
        let (started, sinks) = (frame.trace.started_ns, &frame.heard[frame.first_sink()..]);
        for (at, &Span { place, start_ns: start, end_ns: end }) in frame.trace.spans.iter().enumerate() {
            match place {
                _ if frame.heard[at] != Heard::Done => continue,
                Place::Source(index) => {
                    let SourceTally { fates, wait, .. } = &mut self.sources[index];
                    wait.add(started.saturating_sub(end) + frame.ages[at]);
                    *match () {
                        () if sinks.contains(&Heard::Failed) => &mut fates.failed,
                        () if sinks.contains(&Heard::Done) => &mut fates.delivered,
                        () if frame.is_refused || sinks.contains(&Heard::Dropped) => &mut fates.dropped,
                        () => &mut fates.skipped,
                    } += 1;
                }
                Place::Step(index) => {
                    let origins = plan.steps()[index].origins.iter();
                    let ready = origins.fold(started, |ready, &input| ready.max(frame.end_of(input)));
                    self.steps[index].wait.add(start.saturating_sub(ready));
                    self.steps[index].busy += end - start;
                }
                Place::Sink(_) => {}
            }
            let [first, last] = self.extent.get_or_insert([start, end]);
            (*first, *last) = (start.min(*first), end.max(*last));
        }
        if !frame.heard.contains(&Heard::Failed) {
            let mut heard = frame.heard.iter();
            frame.trace.spans.retain(|_| heard.next() == Some(&Heard::Done));
            self.timeline.add(&frame.trace);
        }
    }
}

/// What a profiled session, its streams and its frames report to.
pub(crate) struct Profiler {
    plan: Plan,
    /// For each step.
    pub(crate) contexts: Vec<ProfilingContext>,
    lanes: Vec<(Track, ProfilingContext)>,
    tally: Mutex<Tally>,
    /// A simulation's time, in place of the host's.
    clock: Option<Arc<AtomicU64>>,
}

impl Profiler {
    pub(crate) fn new(plan: &Plan) -> Self {
        let lanes = plan.tracks().into_iter().map(|lane| (lane, ProfilingContext::new())).collect();
        let (contexts, tally) = (defaults(plan.steps().len()), Mutex::new(Tally::new(plan)));
        Self { plan: plan.clone(), contexts, lanes, tally, clock: None }
    }

    pub(crate) fn on_clock(self, clock: Arc<AtomicU64>) -> Self {
        Self { clock: Some(clock), ..self }
    }

    pub(crate) fn now(&self) -> u64 {
        self.clock.as_ref().map_or_else(now, |clock| clock.load(Ordering::Relaxed))
    }

    pub(crate) fn fates(&self, source: usize) -> Fates {
        lock(&self.tally).sources[source].fates
    }

    pub(crate) fn captured(&self, source: usize, capture: Capture) {
        let source = &mut lock(&self.tally).sources[source];
        capture.lent.into_iter().for_each(|lent| source.fill.add(capture.pushed.saturating_sub(lent)));
    }

    /// Opens a frame, and returns its number. Each of its `batches` and its sinks must then be heard from.
    pub(crate) fn start(
        &self,
        time: u64,
        sources: impl Iterator<Item = (usize, Capture)>,
        steps_then_sinks: impl Iterator<Item = Place>,
        batches: usize,
        is_refused: bool,
    ) -> u64 {
        let mut tally = lock(&self.tally);
        tally.started += 1;
        let mut open = tally.spare.pop().unwrap_or_default();
        let trace = &mut open.trace;
        trace.spans.clear();
        open.ages.clear();
        for (index, Capture { lent, pushed, age, sequence }) in sources {
            open.ages.push(age);
            trace.sequence = if trace.spans.is_empty() { sequence } else { trace.sequence };
            trace.spans.push(Span { place: Place::Source(index), start_ns: lent.unwrap_or(pushed), end_ns: pushed });
        }
        trace.spans.extend(steps_then_sinks.map(|place| Span { place, start_ns: time, end_ns: time }));
        (trace.number, trace.started_ns, trace.latency_ns) = (tally.started, time, 0);
        let sinks = trace.spans.iter().filter(|span| matches!(span.place, Place::Sink(_))).count();
        let first_heard = |span: &Span| if let Place::Source(_) = span.place { Heard::Done } else { Heard::Nothing };
        open.is_refused = is_refused;
        open.heard.clear();
        open.heard.extend(trace.spans.iter().map(first_heard));
        // The start is heard too, which ends a frame that every branch has turned away.
        open.unheard = batches + sinks + 1;
        tally.open.push_back(open);
        let number = tally.started;
        tally.hear(&self.plan, number, |_| {});
        number
    }

    /// A frame's `steps`, which are so many `batches`, will not run.
    pub(crate) fn leave_out(&self, frame: u64, steps: std::ops::Range<usize>, batches: usize) {
        lock(&self.tally).hear(&self.plan, frame, |open| {
            steps.for_each(|step| open.note(Place::Step(step), Heard::Skipped, None));
            open.unheard -= batches - 1;
        });
    }

    /// A sink is done with a frame, which it may have `held` from one time to another.
    fn release(&self, frame: u64, sink: usize, heard: Heard, held: Option<[u64; 2]>) {
        lock(&self.tally).hear(&self.plan, frame, |open| open.note(Place::Sink(sink), heard, held));
    }
}

impl Observer for Profiler {
    fn observe(&self, batch: &BatchRecord) {
        let (frame, first) = (batch.ticket.frame, batch.ticket.first_step);
        if frame == 0 {
            return;
        }
        if !batch.has_failed {
            let lane = self.lanes.iter().find(|(lane, _)| *lane == self.plan.steps()[first].track());
            lane.into_iter().for_each(|(_, context)| context.record_batch(batch));
            let mut free = batch.started;
            for (program, context) in batch.programs.iter().zip(&self.contexts[first..]) {
                context.record(std::slice::from_ref(program), program.span[1].saturating_sub(free));
                free = program.span[1];
            }
        }
        lock(&self.tally).hear(&self.plan, frame, |open| {
            let (steps, heard) =
                (&self.plan.steps()[first..], if batch.has_failed { Heard::Failed } else { Heard::Done });
            let length = steps.iter().take_while(|step| steps[0].is_batched_with(step));
            for step in 0..length.count() {
                open.note(Place::Step(first + step), heard, batch.programs.get(step).map(|program| program.span));
            }
        });
    }
}

#[cfg(test)]
mod tests;
