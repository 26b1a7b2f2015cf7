//! Gives every stored picture a buffer, and inserts the copies that bring it to its readers.

use std::collections::HashMap;

use super::fuse::Fused;
use super::{Buffer, GpuMemory, Lane, Place, Port, Step};
use crate::EngineKind;
use crate::engine::{cuda, pva};
use crate::graph::{Graph, NodeId, Role};
use crate::hal::Bound;
use crate::memory::MemoryKind;
use crate::primitive::{Computation, Primitive, Program};
use crate::routine::Routine;
use crate::surface::{Layout, Tiling};

#[derive(Clone, Default)]
pub(super) struct Routes {
    pub(super) buffers: Vec<Buffer>,
    /// Flow by flow, and in each the trunk before the branches.
    pub(super) steps: Vec<Step>,
    pub(super) sources: Vec<Port>,
    pub(super) sinks: Vec<Port>,
    /// The sinks that each branch serves. The first are one for each sink, and may have no steps.
    pub(super) branches: Vec<Vec<usize>>,
}

impl Routes {
    /// Notes what writes each step's and sink's input, while every buffer still has one writer.
    fn link(&mut self) {
        let mut writers = vec![Place::Source(0); self.buffers.len()];
        self.sources.iter().for_each(|source| writers[source.buffer] = source.origin);
        self.steps.iter().enumerate().for_each(|(index, step)| writers[step.output] = Place::Step(index));
        self.steps.iter_mut().for_each(|step| step.origins = step.inputs.iter().map(|&input| writers[input]).collect());
        self.sinks.iter_mut().for_each(|sink| sink.origin = writers[sink.buffer]);
    }
}

/// Stages that the PVA cannot run as one group, and why.
pub(super) type Unfit = (Vec<NodeId>, pva::CompileError);

struct Router<'a> {
    graph: &'a Graph,
    gpu_memory: GpuMemory,
    machine: &'a pva::Machine,
    unfit: Vec<Unfit>,
    flows: Vec<usize>,
    routes: Routes,
    /// Where each stored node is first written.
    homes: HashMap<NodeId, usize>,
    /// Its copy across the bus, if it has one.
    copies: HashMap<NodeId, usize>,
}

/// For each node, the earliest node that it is connected to.
fn flows(graph: &Graph, readers: &[Vec<NodeId>]) -> Vec<usize> {
    let mut flows = vec![usize::MAX; graph.nodes.len()];
    for first in graph.ids() {
        let mut pending = vec![first];
        while let Some(id) = pending.pop() {
            if flows[id.0] == usize::MAX {
                flows[id.0] = first.0;
                pending.extend(graph.node(id).inputs.iter().chain(&readers[id.0]));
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
        self.routes.buffers.push(Buffer { name, layout, memory, count: 1, node, is_lent: false, padding: None });
        self.routes.buffers.len() - 1
    }

    fn step(&mut self, lane: Lane, inputs: Vec<usize>, output: usize) -> &mut Step {
        let buffers = &self.routes.buffers;
        let (bytes_read, bytes_written) = (
            inputs.iter().map(|&input| buffers[input].layout.sample_bytes()).sum(),
            buffers[output].layout.sample_bytes(),
        );
        let (flow, index) = (self.flows[buffers[output].node.0], self.routes.steps.len());
        let step = Step {
            lane,
            group: None,
            inputs,
            output,
            recalls: None,
            bytes_read,
            bytes_written,
            table_bytes: 0,
            kernel: None,
            dma: None,
            last: None,
            branch: None,
            origins: Vec::new(),
            flow,
        };
        self.routes.steps.push(step);
        &mut self.routes.steps[index]
    }

    /// A buffer of `node`'s frames that `engine` can reach.
    fn reachable(&mut self, node: NodeId, engine: EngineKind) -> usize {
        let home = self.homes[&node];
        let Buffer { memory, layout, .. } = &mut self.routes.buffers[home];
        let (lane, layout, target) = match (engine, *memory) {
            (_, MemoryKind::Mapped) | (EngineKind::Gpu, MemoryKind::Device) => return home,
            (EngineKind::Cpu | EngineKind::Pva, MemoryKind::Host | MemoryKind::Pinned) => return home,
            _ if self.gpu_memory == GpuMemory::Shared => {
                *memory = MemoryKind::Mapped;
                return home;
            }
            (EngineKind::Cpu | EngineKind::Pva, _) => (Lane::Download, layout.clone(), MemoryKind::Pinned),
            (EngineKind::Gpu, _) => {
                *memory = MemoryKind::Pinned;
                (Lane::Upload, layout.aligned(cuda::ROW_ALIGNMENT), MemoryKind::Device)
            }
        };
        self.copies.get(&node).copied().unwrap_or_else(|| {
            let copy = self.buffer(node, layout, target);
            self.step(lane, vec![home], copy);
            self.copies.insert(node, copy);
            copy
        })
    }

    /// A host buffer of `node`'s frames in a layout that descriptors can address.
    fn addressable(&mut self, node: NodeId) -> usize {
        let on_host = self.reachable(node, EngineKind::Cpu);
        let layout = &self.routes.buffers[on_host].layout;
        if pva::can_address(layout) {
            return on_host;
        }
        let packed = self.buffer(node, layout.resized(layout.size()), MemoryKind::Host);
        self.step(Lane::Compute(EngineKind::Cpu), vec![on_host], packed);
        packed
    }

    /// A buffer of `node`'s frames in rows that a routine on `engine` can read.
    fn plain(&mut self, node: NodeId, engine: EngineKind) -> usize {
        let reached = self.reachable(node, engine);
        let layout = &self.routes.buffers[reached].layout;
        if Routine::can_read(engine, layout) {
            return reached;
        }
        let rows = Layout::new(layout.format(), layout.size(), Tiling::PitchLinear).unwrap_or_else(|_| layout.clone());
        let copy = self.buffer(node, rows.aligned(cuda::ROW_ALIGNMENT), memory_of(engine));
        self.step(Lane::Compute(engine), vec![reached], copy);
        copy
    }

    /// A packed buffer of `node`'s frames, on the host unless `may_stay` on the GPU.
    fn packed(&mut self, node: NodeId, may_stay: bool) -> usize {
        let reached = if may_stay { self.homes[&node] } else { self.reachable(node, EngineKind::Cpu) };
        let Buffer { layout, memory, .. } = &self.routes.buffers[reached];
        let engine = if *memory == MemoryKind::Device { EngineKind::Gpu } else { EngineKind::Cpu };
        let Some(packed) = Layout::packed(layout.format(), layout.size()).ok().filter(|packed| packed != layout) else {
            return reached;
        };
        let copy = self.buffer(node, packed, memory_of(engine));
        self.step(Lane::Compute(engine), vec![reached], copy);
        copy
    }

    /// Tells each recall where its kept picture lies. That may be written later in the frame, so this comes last.
    fn close_loops(&mut self) {
        for index in 0..self.routes.steps.len() {
            let Step { output, lane, ref group, .. } = self.routes.steps[index];
            if let Some(kept) = group.as_ref().and(self.graph.kept(self.routes.buffers[output].node)) {
                self.routes.steps[index].recalls = Some(self.reachable(kept, lane.engine()));
            }
        }
    }

    /// Derives the last step's programs, or notes that it has none.
    fn derive(&mut self) {
        let Some(step) = self.routes.steps.last_mut().filter(|step| step.lane == Lane::Compute(EngineKind::Pva)) else {
            return;
        };
        let [from, to] = [step.inputs[0], step.output].map(|buffer| &self.routes.buffers[buffer].layout);
        let derived = step.kernel.as_ref().map_or_else(
            || pva::Derived::copy(self.machine, from, to),
            |bound| pva::Derived::kernel(self.machine, bound),
        );
        match derived {
            Ok(derived) => {
                step.dma = Some(derived.report());
                if let Some(bound) = &mut step.kernel {
                    bound.prepared = Some(std::sync::Arc::new(derived));
                }
            }
            Err(reason) => {
                let stages =
                    step.group.iter().flat_map(|group| &group.stages).filter_map(|(name, _)| self.graph.find(name));
                self.unfit.push((stages.collect(), reason));
            }
        }
    }

    fn group(&mut self, Fused { group, engine, last, inputs, mut program }: Fused, is_seen: bool) {
        let work = self.graph.node(last).work();
        let reach = |input| match work {
            Some(Computation::Routine(routine)) => match &routine.delegate {
                Some(delegate) => self.packed(input, delegate.reads_device_memory()),
                None => self.plain(input, engine),
            },
            _ if engine == EngineKind::Pva => self.addressable(input),
            _ => self.reachable(input, engine),
        };
        let inputs: Vec<usize> = inputs.into_iter().map(reach).collect();
        let layouts: Vec<Layout> = inputs.iter().map(|&input| self.routes.buffers[input].layout.clone()).collect();
        let layout = &self.graph.node(last).layout;
        // Only to sinks and delegates is a layout promised.
        let layout =
            if engine == EngineKind::Gpu && !is_seen { layout.aligned(cuda::ROW_ALIGNMENT) } else { layout.clone() };
        let output = self.buffer(last, layout.clone(), memory_of(engine));
        self.homes.insert(last, output);
        if let Some(Computation::Routine(routine)) = work {
            let step = self.step(Lane::Compute(engine), inputs, output);
            (step.group, step.last, step.table_bytes) = (Some(group), Some(last), routine.bytes(engine));
            step.kernel = Some(Bound { routine: Some(routine.clone()), ..Bound::new(program, layouts, layout) });
            return;
        }
        let is_recall = matches!(work, Some(Computation::Recall { .. }));
        if let Some(input) = if is_recall { Some(0) } else { program.copied_input(layout.format()) } {
            self.step(Lane::Compute(engine), vec![inputs[input]], output).group = Some(group);
            return;
        }
        program.thin(engine.fusion_limits().computes_whole_rows);
        let whole = program.clone();
        let stripped = program.strip_padding().and_then(|padding| Some((layout.view(padding.inner).ok()?, padding)));
        // Descriptors cannot start a block-linear tile wherever the picture inside the padding does.
        let (program, written) = match stripped.filter(|(view, _)| engine != EngineKind::Pva || pva::can_address(view))
        {
            Some((view, padding)) => {
                self.routes.buffers[output].padding = Some(padding);
                (program, view)
            }
            None => (whole, layout),
        };
        let step = self.step(Lane::Compute(engine), inputs, output);
        (step.group, step.bytes_written, step.table_bytes) =
            (Some(group), written.sample_bytes(), table_bytes(&program));
        step.last = Some(last);
        // The PVA fetches whole tiles.
        step.bytes_read = if engine == EngineKind::Pva { step.bytes_read } else { program.bytes_read(&layouts) };
        step.kernel = Some(Bound::new(program, layouts, written));
    }

    fn port(&mut self, node: NodeId, buffer: usize) -> Port {
        self.routes.buffers[buffer].is_lent = true;
        let origin = self.graph.sources_of(node)[0];
        let clock = self.routes.sources.iter().take_while(|source| source.node != origin).count();
        let crate::graph::GraphNode { name, spec, queue, stamping, .. } = self.graph.node(node);
        Port {
            node,
            name: name.clone(),
            buffer,
            origin: Place::Source(clock),
            queue: *queue,
            depth: 0,
            stamping: *stamping,
            flow: self.flows[node.0],
            clock,
            spec: spec.clone(),
        }
    }

    fn sink(&mut self, id: NodeId) {
        let (sink, input) = (self.graph.node(id), self.graph.node(id).inputs[0]);
        let mut buffer = if sink.stays_on_engine { self.homes[&input] } else { self.reachable(input, EngineKind::Cpu) };
        if matches!(self.graph.node(input).role, Role::Source) {
            // The copy packs the rows, and lets the source's surface go back to it.
            let memory = self.routes.buffers[buffer].memory;
            let engine = if memory == MemoryKind::Device { EngineKind::Gpu } else { EngineKind::Cpu };
            let packed = self.buffer(id, sink.layout.clone(), memory_of(engine));
            self.step(Lane::Compute(engine), vec![buffer], packed);
            buffer = packed;
        }
        let port = self.port(id, buffer);
        self.routes.sinks.push(port);
    }
}

fn memory_of(engine: EngineKind) -> MemoryKind {
    if engine == EngineKind::Gpu { MemoryKind::Device } else { MemoryKind::Host }
}

pub(super) fn route(
    graph: &Graph,
    groups: Vec<Fused>,
    readers: &[Vec<NodeId>],
    gpu_memory: GpuMemory,
    machine: &pva::Machine,
) -> (Routes, Vec<Unfit>) {
    let (homes, copies, routes, unfit) = Default::default();
    let mut router = Router { graph, gpu_memory, machine, unfit, flows: flows(graph, readers), routes, homes, copies };
    for id in graph.sources() {
        let source = graph.node(id);
        let reader = groups.iter().find(|group| source.stays_on_engine && group.inputs.contains(&id));
        let buffer =
            router.buffer(id, source.layout.clone(), reader.map_or(MemoryKind::Host, |group| memory_of(group.engine)));
        router.homes.insert(id, buffer);
        let port = router.port(id, buffer);
        router.routes.sources.push(port);
    }
    for group in groups {
        let is_seen = readers[group.last.0].iter().any(|&reader| match &graph.node(reader).role {
            Role::Stage { work: Computation::Routine(routine), .. } => routine.delegate.is_some(),
            role => matches!(role, Role::Sink),
        });
        router.group(group, is_seen);
        router.derive();
    }
    router.close_loops();
    graph.sinks().for_each(|id| router.sink(id));
    super::branches::assign(&mut router.routes);
    router.routes.link();
    (router.routes, router.unfit)
}
