//! A graph's results by the scalar primitives, with no planner and no engine.

use std::sync::Arc;

use crate::frame::Occasion;
use crate::graph::{Graph, GraphNode, NodeId, Role, is_open};
use crate::isa::Token;
use crate::primitive::{Absent, Computation, Program, scalar};
use crate::routine::{DelegateCode, HostCode, Routine};
use crate::surface::rows::{Rows, RowsMut, copy_rows};
use crate::surface::{Layout, Surface};
use crate::sync::PATIENCE;
use crate::{EngineError, SessionError, Stamp};

/// Computes a graph's frames slowly and plainly, stage by stage. Every engine must give these bytes.
pub struct Reference<'a> {
    graph: &'a Graph,
    /// Each node's last result, and whether that is of the last frame.
    latest: Vec<Option<Surface>>,
    has_frame: Vec<bool>,
    frames: u64,
}

/// The surfaces are new and packed, and nothing else has them.
fn run_routine(
    routine: &Arc<Routine>,
    inputs: &[Surface],
    output: &Surface,
    occasion: Occasion,
) -> Result<(), EngineError> {
    if let Some(delegate) = &routine.delegate {
        // SAFETY: the surfaces are packed, and ours alone.
        return Ok(unsafe { DelegateCode::new(delegate)?.run(&inputs[0], output) }?);
    }
    let layouts: Vec<Layout> = inputs.iter().map(|input| input.layout().clone()).collect();
    let code = HostCode::new(routine, &layouts, output.layout(), Token::best(), 1);
    let code = code.ok_or(EngineError::lacks_routine(routine))?;
    // SAFETY: as above.
    unsafe { code.check(inputs) }?;
    for phase in (0..2).filter(|&phase| code.phases()[phase] > 0) {
        // SAFETY: as above.
        unsafe { code.run([phase, 0], inputs, output, &occasion) };
    }
    Ok(())
}

fn copied(from: &Surface, layout: &Layout) -> Result<Surface, SessionError> {
    let result = Surface::new(layout.clone())?;
    let bytes = from.read(PATIENCE)?;
    let mut memory = result.write(PATIENCE)?;
    for (&from, &to) in from.layout().planes().iter().zip(layout.planes()) {
        copy_rows(&Rows::new(&bytes, from), &mut RowsMut::new(&mut memory, to));
    }
    drop(memory);
    Ok(result)
}

fn computed(program: &Program, inputs: &[&Surface], layout: &Layout) -> Result<Surface, SessionError> {
    if let Some(input) = program.copied_input(layout.format()) {
        return copied(inputs[input], layout);
    }
    let guards = inputs.iter().map(|surface| surface.read(PATIENCE)).collect::<Result<Vec<_>, _>>()?;
    let inputs: Vec<_> = guards.iter().zip(inputs).map(|(bytes, surface)| (&**bytes, surface.layout())).collect();
    let result = Surface::new(layout.clone())?;
    scalar::run(program, &inputs, &mut result.write(PATIENCE)?, layout);
    Ok(result)
}

fn joined(parts: &[&Surface], origins: &[usize], layout: &Layout) -> Result<Surface, SessionError> {
    let result = Surface::new(layout.clone())?;
    for (part, &origin) in parts.iter().zip(origins) {
        let packed = part.layout().packed_alike();
        let samples = copied(part, &packed)?;
        let bytes = packed.sample_bytes();
        result.write(PATIENCE)?[origin..][..bytes].copy_from_slice(&samples.read(PATIENCE)?[..bytes]);
    }
    Ok(result)
}

/// A surface for each of `outputs`, of which the routine's first is the last. `state` is what the frame before left.
fn routine_results(
    routine: &Arc<Routine>,
    inputs: &[&Surface],
    outputs: &[&Layout],
    state: Option<&Surface>,
    occasion: Occasion,
) -> Result<Vec<Surface>, SessionError> {
    let mut operands = Vec::new();
    for input in inputs {
        operands.push(copied(input, &input.layout().packed_alike())?);
    }
    for &layout in outputs {
        operands.push(Surface::new(layout.clone())?);
    }
    let last = operands.len() - 1;
    if let Some(state) = state {
        operands[last - 1] = copied(state, state.layout())?;
    }
    run_routine(routine, &operands[..last], &operands[last], occasion)?;
    Ok(operands.split_off(inputs.len()))
}

impl Reference<'_> {
    /// The next frame. `inputs` are host surfaces in the order of [`Graph::sources`], and the results are in that of
    /// [`Graph::sinks`]. A routine needs a function for the CPU.
    ///
    /// A sink that [skips](Self::has_frame) the frame gives its last result again, or zeros before its first.
    pub fn evaluate(&mut self, inputs: &[Surface]) -> Result<Vec<Surface>, SessionError> {
        self.evaluate_at(inputs, Stamp::default())
    }

    /// As [`evaluate`](Self::evaluate), for stages that go by the time. Every source's frame has `stamp`.
    pub fn evaluate_at(&mut self, inputs: &[Surface], stamp: Stamp) -> Result<Vec<Surface>, SessionError> {
        let graph = self.graph;
        let mut inputs = inputs.iter();
        let mut latest = self.latest.clone();
        let mut has_frame = vec![false; graph.nodes.len()];
        for (id, GraphNode { name, role, inputs: read, stand_ins, layout, rate, .. }) in graph.ids().zip(&graph.nodes) {
            let is_open = |gate: &NodeId| has_frame[gate.0] && latest[gate.0].as_ref().is_some_and(is_open);
            has_frame[id.0] = self.frames.is_multiple_of(rate.period) && rate.gates.iter().all(is_open);
            if !has_frame[id.0] {
                continue;
            }
            let input = |(&input, stand_in): (&NodeId, &Option<Absent>)| {
                let is_empty = !has_frame[input.0] && *stand_in == Some(Absent::Empty);
                self.or_zeros(input, latest[input.0].as_ref().filter(|_| !is_empty))
            };
            let is_absent = |(input, stand_in): (&NodeId, &Option<Absent>)| stand_in.is_some() && !has_frame[input.0];
            let occasion = Occasion::new(stamp, read.iter().zip(stand_ins).map(is_absent));
            let read = read.iter().zip(stand_ins).map(input).collect::<Result<Vec<_>, _>>()?;
            let read: Vec<&Surface> = read.iter().collect();
            latest[id.0] = Some(match role {
                Role::Source => {
                    let input = inputs.next().ok_or_else(|| SessionError::MissingInput(name.clone()))?;
                    SessionError::check_picture(name, layout, input)?;
                    input.clone()
                }
                Role::Sink => copied(read[0], layout)?,
                Role::Stage { work: Computation::Beside, .. } => continue,
                Role::Stage { work: Computation::Program(program), .. } => computed(program, &read, layout)?,
                Role::Stage { work: Computation::Join(origins), .. } => joined(&read, origins, layout)?,
                Role::Stage { work: Computation::Recall { .. }, .. } => {
                    let kept = graph.kept(id).and_then(|kept| self.latest[kept.0].as_ref());
                    copied(kept.unwrap_or(read[0]), layout)?
                }
                Role::Stage { work: Computation::Routine(routine), .. } => {
                    let layouts: Vec<&Layout> = graph.beside(id).chain([id]).map(|id| &graph.node(id).layout).collect();
                    let state = graph.state(id).and_then(|state| self.latest[state.0].as_ref());
                    let mut results = routine_results(routine, &read, &layouts, state, occasion)?;
                    let first = results.remove(routine.beside);
                    for (beside, result) in graph.beside(id).zip(results) {
                        latest[beside.0] = Some(result);
                    }
                    first
                }
            });
        }
        self.latest = latest;
        self.has_frame = has_frame;
        self.frames += 1;
        graph.sinks().map(|sink| self.or_zeros(sink, self.latest[sink.0].as_ref())).collect()
    }

    fn or_zeros(&self, node: NodeId, surface: Option<&Surface>) -> Result<Surface, SessionError> {
        Ok(surface.cloned().map_or_else(|| Surface::new(self.graph.node(node).layout.clone()), Ok)?)
    }

    /// Whether `node` had a result in the last frame. One with a rate of its own skips some.
    pub fn has_frame(&self, node: NodeId) -> bool {
        self.has_frame.get(node.0) == Some(&true)
    }
}

impl Graph {
    /// What judges the engines, before its first frame.
    pub fn reference(&self) -> Reference<'_> {
        Reference { graph: self, latest: vec![None; self.nodes.len()], has_frame: Vec::new(), frames: 0 }
    }
}
