//! Adding a stage's passes to a graph, and giving them other parameters.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::gate::Gate;
use super::{Graph, GraphError, GraphNode, NodeId, Rate, Role, StageOptions};
use crate::FrameSpec;
use crate::primitive::{Lowered, Operation, Pass, StageError};

/// A stage that is being lowered.
struct Stage<'a> {
    name: &'a str,
    operation: &'a dyn Operation,
    inputs: &'a [NodeId],
    options: StageOptions,
    /// The place of its first pass.
    first: usize,
    /// The frames that its gate lets through.
    gate: Rate,
}

impl Stage<'_> {
    fn passes(&self, read: &[&GraphNode]) -> Result<Vec<GraphNode>, StageError> {
        static REVISIONS: AtomicU64 = AtomicU64::new(0);
        let Self { name, operation, inputs, options, first, .. } = *self;
        let specs: Vec<&FrameSpec> = read.iter().map(|input| &*input.spec).collect();
        let Lowered { passes, warnings } = Lowered::new(operation, &specs, options.is_live)?;
        let rates: Vec<&Rate> = read.iter().map(|input| &input.rate).collect();
        let (rate, stand_ins) = Rate::of_stage(operation, &options, &rates, &self.gate)?;
        let revision = REVISIONS.fetch_add(1, Ordering::Relaxed);
        let labels: Vec<&str> = passes.iter().map(|pass| pass.label).collect();
        let node = |(index, Pass { label, work, inputs: numbers, spec, layout }): (usize, Pass)| {
            let is_last = index + 1 == labels.len();
            let name = match labels[..index].iter().filter(|&&earlier| earlier == label).count() {
                _ if is_last => name.into(),
                0 => format!("{name}/{label}"),
                repeats => format!("{name}/{label}-{}", repeats + 1),
            };
            let id =
                |&number: &usize| inputs.get(number).copied().unwrap_or_else(|| NodeId(first + number - inputs.len()));
            let warnings = if is_last { warnings.clone() } else { Vec::new() };
            let role = Role::Stage { operation: operation.name(), work, is_last, warnings, revision };
            GraphNode {
                rate: rate.clone(),
                stand_ins: numbers.iter().map(|&number| stand_ins.get(number).copied().flatten()).collect(),
                declared: is_last.then(|| (inputs.to_vec(), options)),
                ..GraphNode::new(name, role, numbers.iter().map(id).collect(), Arc::new(spec), layout)
            }
        };
        Ok(passes.into_iter().enumerate().map(node).collect())
    }
}

impl Graph {
    /// Adds a stage that applies `operation` to the pictures of `inputs`.
    ///
    /// If it takes several passes, plans and profiles call the earlier ones `name/pass`, `name/histogram` and the like.
    pub fn stage(&mut self, name: &str, operation: &dyn Operation, inputs: &[NodeId]) -> Result<NodeId, GraphError> {
        self.stage_with(name, operation, inputs, StageOptions::default())
    }

    /// As [`stage`](Self::stage), for one that has a rate of its own, joins rates, or is live.
    ///
    /// What reads it runs at its rate. So does what only it reads, unless that keeps state.
    pub fn stage_with(
        &mut self,
        name: &str,
        operation: &dyn Operation,
        inputs: &[NodeId],
        options: StageOptions,
    ) -> Result<NodeId, GraphError> {
        let preferred = |(index, &input): (usize, &NodeId)| {
            let wanted = format!("{}/{}", self.nodes.get(input.0)?.name, operation.prefers_output(index)?);
            self.outputs(input).find(|(name, _)| *name == wanted).map(|(_, output)| output)
        };
        let inputs: &Vec<NodeId> =
            &inputs.iter().enumerate().map(|input| preferred(input).unwrap_or(*input.1)).collect();
        let before = options.when.map(|_| self.clone());
        let added = self.gate(name, options.when).and_then(|gate| {
            let stage = Stage { name, operation, inputs, options, first: self.nodes.len(), gate };
            self.add("stage", name, inputs, |read| stage.passes(read))
        });
        if let Some(before) = before.filter(|_| added.is_err()) {
            *self = before;
        }
        added
    }

    /// The frames in which `judged` lets the stage called `name` run.
    fn gate(&mut self, name: &str, judged: Option<NodeId>) -> Result<Rate, GraphError> {
        let Some(judged) = judged else { return Ok(Rate::default()) };
        if !self.gates.contains_key(&judged) {
            let node = self.nodes.get(judged.0);
            let engine = node.and_then(|node| node.engine);
            let label = format!("{}/gate", node.map_or(name, |node| &node.name));
            let blame = |error: GraphError| GraphError { name: name.into(), cause: error.cause.at("when"), ..error };
            let pass = self.stage(&label, &Gate, &[judged]).map_err(blame)?;
            self.nodes[pass.0].engine = engine;
            self.gates.insert(judged, pass);
        }
        Ok(self.behind(self.gates[&judged]))
    }

    fn behind(&self, gate: NodeId) -> Rate {
        self.node(gate).rate.both(&Rate { period: 1, gates: vec![gate] })
    }

    /// Gives `stage` the parameters of `operation`, and lowers no other stage again. What reads it must not depend on
    /// them. [`Plan::revised`](crate::Plan::revised) then gives a plan for [`Session::update`](crate::Session::update).
    pub fn revise(&mut self, stage: NodeId, operation: &dyn Operation) -> Result<(), GraphError> {
        let node = self.nodes.get(stage.0);
        let name = node.map_or("", |node| &node.name);
        let blame = |cause| GraphError { role: "stage", name: name.into(), cause };
        let Some((inputs, options)) = node.and_then(|node| node.declared.as_ref()) else {
            return Err(blame(StageError::new("it is no stage of this graph", "name one that is")));
        };
        let places = self.passes(stage);
        let gate = options.when.map(|judged| self.behind(self.gates[&judged])).unwrap_or_default();
        let read: Vec<&GraphNode> = inputs.iter().map(|&input| self.node(input)).collect();
        let passes = Stage { name, operation, inputs, options: *options, first: places.start, gate }.passes(&read);
        let passes = passes.map_err(blame)?;
        let outline =
            |node: &GraphNode| (node.name.clone(), node.inputs.clone(), node.layout.clone(), node.rate.clone());
        if !passes.iter().map(outline).eq(self.nodes[places.clone()].iter().map(outline)) {
            let cause = StageError::new("it would have other passes, or another format or size", "start again with it");
            return Err(blame(cause));
        }
        for (node, new) in self.nodes[places].iter_mut().zip(passes) {
            node.role = new.role;
            node.spec = new.spec;
        }
        Ok(())
    }
}
