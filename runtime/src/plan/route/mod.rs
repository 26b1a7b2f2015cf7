//! Gives every stored picture a buffer, and inserts the copies that bring it to its readers.

mod batch;
mod reach;
mod sinks;
mod state;

use std::collections::HashMap;

use super::group::Fused;
use super::place::Placement;
use super::{Buffer, Cut, Lane, Place, Port, Step};
use crate::EngineKind;
use crate::error::Explanation;
use crate::graph::{Graph, NodeId, Role};
use crate::hal::{Bound, Task};
use crate::memory::MemoryKind;
use crate::primitive::{Computation, Padding, Primitive, Program};
use crate::routine::DEVICE_ROW_ALIGNMENT;
use crate::surface::Layout;

#[derive(Clone, Default)]
pub(super) struct Routes {
    pub(super) buffers: Vec<Buffer>,
    /// Flow by flow, and in each the trunk before the branches.
    pub(super) steps: Vec<Step>,
    pub(super) sources: Vec<Port>,
    pub(super) sinks: Vec<Port>,
    /// The sinks that each branch serves. The first are one for each sink, and may have no steps.
    pub(super) branches: Vec<Vec<usize>>,
    /// The frames that run at once in a trunk or a branch, where some may be dropped.
    pub(super) most_running: usize,
}

impl Routes {
    /// Notes what writes each step's and sink's input, while every buffer still holds one node's frames. For a batch, that is
    /// its last slot's step.
    fn link(&mut self) {
        let mut writers = vec![Place::Source(0); self.buffers.len()];
        self.sources.iter().for_each(|source| writers[source.buffer] = source.origin);
        for (index, step) in self.steps.iter().enumerate() {
            step.outputs().for_each(|output| writers[output] = Place::Step(index));
        }
        self.steps.iter_mut().for_each(|step| step.origins = step.inputs.iter().map(|&input| writers[input]).collect());
        self.sinks.iter_mut().for_each(|sink| sink.origin = writers[sink.buffer]);
        let reads: Vec<(usize, Lane)> =
            self.steps.iter().flat_map(|step| step.inputs.iter().map(|&input| (input, step.lane))).collect();
        for Step { kernel, output, lane, .. } in &mut self.steps {
            let is_inner = reads.contains(&(*output, *lane)) && !self.buffers[*output].is_lent;
            kernel.iter_mut().for_each(|bound| bound.is_inner = is_inner);
        }
    }
}

/// Stages that their engine cannot run as one group, and why.
pub(super) type Unfit = (Vec<NodeId>, Explanation);

struct Router<'a> {
    graph: &'a Graph,
    placement: &'a Placement,
    unfit: Vec<Unfit>,
    flows: Vec<usize>,
    routes: Routes,
    /// The groups of a first frame that have no step yet, by their last pass.
    first_groups: HashMap<NodeId, Fused>,
    /// Where each stored node is first written.
    homes: HashMap<NodeId, usize>,
    /// Its copy across the bus, if it has one.
    copies: HashMap<NodeId, usize>,
    /// Where the host finds each gate's verdict.
    verdicts: HashMap<NodeId, usize>,
}

/// For each node, the earliest node that it is connected to.
fn flows(graph: &Graph, readers: &[Vec<NodeId>]) -> Vec<usize> {
    let mut flows = vec![usize::MAX; graph.nodes.len()];
    for first in graph.ids() {
        let mut pending = vec![first];
        while let Some(id) = pending.pop() {
            if flows[id.0] == usize::MAX {
                flows[id.0] = first.0;
                pending.extend(graph.node(id).inputs.iter().chain(&graph.node(id).rate.gates).chain(&readers[id.0]));
            }
        }
    }
    flows
}

/// An upper bound for any engine's encoding.
fn table_bytes(program: &Program) -> usize {
    let mut tables = Vec::new();
    let bytes = |node: &crate::primitive::Node| match &node.primitive {
        Primitive::Table(table) if !tables.contains(&std::sync::Arc::as_ptr(table)) => {
            tables.push(std::sync::Arc::as_ptr(table));
            6 * table.entries.len()
        }
        Primitive::Resample(resample) => {
            [&resample.across, &resample.down].map(|axis| axis.len() * (12 + 4 * axis.taps)).iter().sum()
        }
        Primitive::Gather(_) => 8 * node.size.width.next_multiple_of(64) as usize * node.size.height as usize,
        _ => 0,
    };
    program.nodes.iter().map(bytes).sum()
}

impl Router<'_> {
    fn buffer(&mut self, node: NodeId, layout: Layout, memory: MemoryKind) -> usize {
        let name = self.graph.node(node).name.clone();
        self.routes.buffers.push(Buffer {
            name,
            layout,
            memory,
            count: 1,
            node,
            is_lent: false,
            has_blank: false,
            swapped_for: None,
            padding: None,
            slots: Vec::new(),
        });
        self.routes.buffers.len() - 1
    }

    fn step(&mut self, lane: Lane, inputs: Vec<usize>, output: usize) -> &mut Step {
        let buffers = &self.routes.buffers;
        let bytes_read = inputs.iter().map(|&input| buffers[input].layout.sample_bytes()).sum();
        let bytes_written = buffers[output].layout.sample_bytes();
        let node = buffers[output].node;
        let index = self.routes.steps.len();
        let step = Step {
            lane,
            group: None,
            stand_ins: vec![None; inputs.len()],
            inputs,
            output,
            slot: None,
            section: 0,
            beside: Vec::new(),
            gates: Vec::new(),
            recalls: None,
            primes: false,
            bytes_read,
            bytes_written,
            table_bytes: 0,
            kernel: None,
            prepared: None,
            last: None,
            branch: None,
            origins: Vec::new(),
            revisions: Vec::new(),
            rate: self.graph.node(node).rate.clone(),
            is_elsewhere: self.placement.is_elsewhere,
            flow: self.flows[node.0],
            clock: self.clock(node),
            camera: None,
            region: 0,
        };
        self.routes.steps.push(step);
        &mut self.routes.steps[index]
    }

    /// Asks the last step's engine whether it can run that step, and notes it if not.
    fn prepare(&mut self) {
        let Some(step) = self.routes.steps.last_mut() else { return };
        let ends = [step.inputs[0], step.output].map(|buffer| &self.routes.buffers[buffer].layout);
        let task = step.kernel.as_ref().map_or(Task::Copy(ends), Task::Kernel);
        match self.placement.target(step.lane.engine()).prepare(task) {
            Ok(prepared) => {
                if let Some(bound) = &mut step.kernel {
                    bound.prepared.clone_from(&prepared);
                }
                step.prepared = prepared;
            }
            Err(reason) => self.unfit.push((step.stages().filter_map(|name| self.graph.find(name)).collect(), reason)),
        }
    }

    /// The buffer that `engine` writes `node`'s frames to.
    fn home(&mut self, node: NodeId, engine: EngineKind, readers: &[Vec<NodeId>]) -> usize {
        // Only to sinks and delegates is a layout promised.
        let is_promised = readers[node.0].iter().any(|&reader| match &self.graph.node(reader).role {
            Role::Stage { work: Computation::Routine(routine), .. } => routine.delegate.is_some(),
            role => matches!(role, Role::Sink),
        });
        let needs = self.placement.needs(engine);
        let layout = &self.graph.node(node).layout;
        let is_aligned = needs.device.is_some() && !is_promised;
        let layout = if is_aligned { layout.aligned(DEVICE_ROW_ALIGNMENT) } else { layout.clone() };
        let home = self.buffer(node, layout, needs.memory());
        self.homes.insert(node, home);
        // Any copy is of what primed it.
        self.copies.remove(&node);
        home
    }

    fn group(&mut self, fused: Fused, readers: &[Vec<NodeId>]) {
        let Fused { engine, last, .. } = fused;
        let work = self.graph.node(last).work();
        let reach = |&input: &NodeId| match work {
            Some(Computation::Routine(routine)) => match &routine.delegate {
                Some(delegate) => self.packed(input, engine, delegate.reads_device_memory()),
                None => self.plain(input, engine),
            },
            _ => self.addressable(input, engine),
        };
        let inputs: Vec<usize> = fused.inputs.iter().map(reach).collect();
        let stand_ins: Vec<_> = fused.inputs.iter().map(|&input| fused.stand_in(input)).collect();
        let further = self.graph.beside(last).chain(fused.beside.iter().copied());
        let beside: Vec<usize> = further.map(|node| self.home(node, engine, readers)).collect();
        let output = self.home(last, engine, readers);
        let layout = self.routes.buffers[output].layout.clone();
        if let Some(Computation::Routine(routine)) = work {
            let layouts = self.layouts(inputs.iter().chain(&beside));
            let table_bytes = self.placement.memory_of(routine, engine);
            let step = self.step(Lane::Compute(engine), inputs, output);
            let results = &layouts[step.inputs.len()..layouts.len() - usize::from(routine.state_bytes > 0)];
            step.bytes_read += routine.moved_state_bytes();
            step.bytes_written += routine.moved_state_bytes() + results.iter().map(Layout::sample_bytes).sum::<usize>();
            step.group = Some(fused.group);
            step.last = Some(last);
            step.table_bytes = table_bytes;
            step.kernel = Some(Bound { routine: Some(routine.clone()), ..Bound::new(fused.program, layouts, layout) });
            step.beside = beside;
            step.stand_ins = stand_ins;
            step.revisions = fused.revisions;
            return;
        }
        let is_recall = matches!(work, Some(Computation::Recall { .. }));
        if let Some(input) = if is_recall { Some(0) } else { fused.program.copied_input(layout.format()) } {
            let step = self.step(Lane::Compute(engine), vec![inputs[input]], output);
            step.group = Some(fused.group);
            step.stand_ins = vec![stand_ins[input]];
            return;
        }
        self.routes.buffers[output].padding = self.kernel(fused, inputs, beside, output, layout);
    }

    fn layouts<'a>(&self, buffers: impl IntoIterator<Item = &'a usize>) -> Vec<Layout> {
        buffers.into_iter().map(|&buffer| self.routes.buffers[buffer].layout.clone()).collect()
    }

    /// Adds the step of a group of primitives that writes a picture of `layout`, and returns the padding that it leaves.
    fn kernel(
        &mut self,
        fused: Fused,
        inputs: Vec<usize>,
        beside: Vec<usize>,
        output: usize,
        layout: Layout,
    ) -> Option<Padding> {
        let stand_ins = fused.inputs.iter().map(|&input| fused.stand_in(input)).collect();
        let Fused { group, engine, last, revisions, mut program, .. } = fused;
        let target = self.placement.target(engine);
        let reads_every_row = self.placement.needs(engine).reads_every_row;
        let layouts = self.layouts(inputs.iter().chain(&beside));
        let (read, columns) = layouts.split_at(inputs.len());
        program.count_mask_medians();
        program.thin(target.limits().computes_whole_rows);
        let whole = program.clone();
        let stripped = program.strip_padding().and_then(|padding| Some((layout.view(padding.inner).ok()?, padding)));
        let stripped = stripped.filter(|_| !self.rewrites_padding(last, engine, &layout));
        // An engine may not be able to start a block-linear tile wherever the picture inside the padding does.
        let (program, written, padding) = match stripped.filter(|(view, _)| target.can_address(view)) {
            Some((view, padding)) => (program, view, Some(padding)),
            None => (whole, layout, None),
        };
        let step = self.step(Lane::Compute(engine), inputs, output);
        step.group = Some(group);
        step.bytes_written = written.sample_bytes() + columns.iter().map(Layout::sample_bytes).sum::<usize>();
        step.beside = beside;
        step.table_bytes = table_bytes(&program);
        step.stand_ins = stand_ins;
        step.revisions = revisions;
        step.last = Some(last);
        step.bytes_read = if reads_every_row { step.bytes_read } else { program.bytes_read(read) };
        step.kernel = Some(Bound::new(program, layouts, written));
        padding
    }

    /// The place of the source whose stamps `node`'s frames carry.
    fn clock(&self, node: NodeId) -> usize {
        let origin = self.graph.sources_of(node)[0];
        self.routes.sources.iter().take_while(|source| source.node != origin).count()
    }

    fn port(&mut self, node: NodeId, buffer: usize) -> Port {
        self.routes.buffers[buffer].is_lent = true;
        let clock = self.clock(node);
        let crate::graph::GraphNode { name, spec, queue, stamping, rate, is_given_away, .. } = self.graph.node(node);
        Port {
            node,
            name: name.clone(),
            buffer,
            origin: Place::Source(clock),
            queue: *queue,
            depth: 0,
            period: rate.period,
            stamping: *stamping,
            flow: self.flows[node.0],
            clock,
            spec: spec.clone(),
            is_given_away: *is_given_away,
            route: self.graph.node(node).route.clone(),
        }
    }
}

/// Of the `first` frame's groups, only those get steps that its recalls need and the others do not store.
pub(super) fn route(
    graph: &Graph,
    [first, groups]: [Vec<Fused>; 2],
    readers: &[Vec<NodeId>],
    placement: &Placement,
) -> (Routes, Vec<Unfit>) {
    let mut router = Router {
        graph,
        placement,
        unfit: Vec::new(),
        flows: flows(graph, readers),
        routes: Routes::default(),
        first_groups: first.into_iter().map(|group| (group.last, group)).collect(),
        homes: HashMap::new(),
        copies: HashMap::new(),
        verdicts: HashMap::new(),
    };
    for id in graph.sources() {
        let source = graph.node(id);
        let reader = groups.iter().find(|group| source.stays_on_engine && group.inputs.contains(&id));
        let buffer = router.buffer(
            id,
            source.layout.clone(),
            reader.map_or(MemoryKind::Host, |group| placement.needs(group.engine).memory()),
        );
        router.homes.insert(id, buffer);
        let port = router.port(id, buffer);
        router.routes.sources.push(port);
    }
    let batches: Vec<&Fused> = groups.iter().filter(|group| group.group.cut == Cut::Slot).collect();
    let writes_slot = |part: &Fused| batches.iter().any(|batch| batch::writes_slot(graph, part, batch));
    let in_slots: Vec<NodeId> = groups.iter().filter(|part| writes_slot(part)).map(|part| part.last).collect();
    let mut waiting = Vec::new();
    for group in groups {
        let last = group.last;
        for &input in group.inputs.iter().filter(|&&input| graph.is_recall(input)) {
            router.prime(input, readers);
        }
        if in_slots.contains(&last) {
            waiting.push(group);
        } else if let Some(Computation::Join(origins)) = graph.node(last).work() {
            let kernels = waiting.extract_if(.., |part| group.inputs.contains(&part.last)).collect();
            router.batch(group, origins, kernels, readers);
        } else if !router.keep_in_place(&group, readers) {
            router.group(group, readers);
            router.prepare();
        }
        if graph.gate_of(last).is_some() {
            let verdict = router.reachable(last, EngineKind::HOST);
            router.verdicts.insert(last, verdict);
        }
    }
    graph.ids().filter(|&id| graph.is_recall(id)).for_each(|recall| router.prime(recall, readers));
    router.close_loops();
    graph.sinks().for_each(|id| router.sink(id));
    super::rates::slow_down(&mut router.routes, &router.verdicts);
    super::sections::assign(&mut router.routes);
    super::branches::assign(&mut router.routes);
    super::rates::divide(&mut router.routes);
    super::priming::mark(&mut router.routes);
    router.routes.link();
    (router.routes, router.unfit)
}
