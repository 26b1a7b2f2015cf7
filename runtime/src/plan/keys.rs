//! What the measurements of a plan and of its steps depend on.

use std::fmt;

use super::{GpuMemory, Plan, PlanOptions};
use crate::graph::{Graph, GraphNode};
use crate::timings::{Goal, Key};
use crate::{CpuOptions, EngineKind};

impl Key {
    /// Of step number `step`, unless that is a copy: its primitives with their weights, its layouts and its memories.
    pub fn of_kernel(plan: &Plan, step: usize, cpu: &CpuOptions) -> Option<Self> {
        let step = plan.steps().get(step)?;
        let bound = step.kernel.as_ref()?;
        let on_device = step.lane.engine() == EngineKind::DEVICE;
        let memories = step.inputs.iter().chain([&step.output]).map(|&buffer| plan.buffers()[buffer].memory);
        // To the CPU, all memory that it reaches is alike.
        let setting = (on_device.then(|| memories.collect::<Vec<_>>()), (!on_device).then_some(cpu));
        Some(Self::of((step.lane, setting, &bound.program, &bound.routine, &bound.inputs, &bound.output)))
    }

    /// Of the time that step number `step` takes, in the shape that it has. Copies have one too.
    pub fn of_cost(plan: &Plan, step: usize, cpu: &CpuOptions) -> Option<Self> {
        let kernel = Self::of_kernel(plan, step, cpu);
        let step = plan.steps().get(step)?;
        let ends = [step.inputs[0], step.output].map(|buffer| &plan.buffers()[buffer]);
        let threads = (step.lane.engine() == EngineKind::HOST).then_some(cpu);
        let copy = step.is_copy().then(|| (ends.map(|buffer| (&buffer.layout, buffer.memory)), threads));
        Some(Self::of(("cost", step.lane, kernel, step.shape(), copy)))
    }

    /// Of a whole graph, whatever its nodes are called. `engine` and `memory` are what the planner found.
    pub(crate) fn of_plan(
        graph: &Graph,
        options: &PlanOptions,
        (engine, memory): (EngineKind, GpuMemory),
        cpu: &CpuOptions,
        goal: Goal,
    ) -> Self {
        fn content(node: &GraphNode) -> impl fmt::Debug {
            (node.role.name(), node.work(), &node.inputs, &node.layout, node.engine, node.stays_on_engine)
        }
        let nodes: Vec<_> = graph.nodes.iter().map(content).collect();
        Self::of((nodes, options.engine.is_none(), options.fuse, options.frames_in_flight, engine, memory, cpu, goal))
    }
}
