//! A graph's results by the scalar primitives, with no planner and no engine.

use std::sync::Arc;

use crate::graph::{Graph, GraphNode, NodeId, Role};
use crate::isa::Token;
use crate::primitive::{Computation, Program, scalar};
use crate::routine::{DelegateCode, HostCode, Routine};
use crate::surface::rows::{Rows, RowsMut, copy_rows};
use crate::surface::{Layout, Surface};
use crate::sync::PATIENCE;
use crate::{EngineError, SessionError};

/// Computes a graph's frames slowly and plainly, stage by stage. Every engine must give these bytes.
pub struct Reference<'a> {
    graph: &'a Graph,
    /// Each node's picture in the last frame.
    earlier: Vec<Surface>,
}

/// The surfaces are new and packed, and nothing else has them.
fn run_routine(routine: &Arc<Routine>, inputs: &[Surface], output: &Surface) -> Result<(), EngineError> {
    if let Some(delegate) = &routine.delegate {
        // SAFETY: the surfaces are packed, and ours alone.
        return Ok(unsafe { DelegateCode::new(delegate)?.run(&inputs[0], output) }?);
    }
    let layouts: Vec<Layout> = inputs.iter().map(|input| input.layout().clone()).collect();
    let code = HostCode::new(routine, &layouts, output.layout(), Token::best(), 1);
    let code = code.ok_or(EngineError::lacks_routine(routine))?;
    for phase in (0..2).filter(|&phase| code.phases()[phase] > 0) {
        // SAFETY: as above.
        unsafe { code.run(phase, 0, inputs, output) };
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

impl Reference<'_> {
    /// The next frame. `inputs` are host surfaces in the order of [`Graph::sources`], and the results are in that of
    /// [`Graph::sinks`]. A routine needs a function for the CPU.
    pub fn evaluate(&mut self, inputs: &[Surface]) -> Result<Vec<Surface>, SessionError> {
        let mut inputs = inputs.iter();
        let mut results = Vec::<Surface>::new();
        for (index, GraphNode { name, role, inputs: read, layout, .. }) in self.graph.nodes.iter().enumerate() {
            let read: Vec<&Surface> = read.iter().map(|input| &results[input.0]).collect();
            results.push(match role {
                Role::Source => {
                    let input = inputs.next().ok_or_else(|| SessionError::MissingInput(name.clone()))?;
                    SessionError::check_picture(name, layout, input)?;
                    input.clone()
                }
                Role::Sink => copied(read[0], layout)?,
                Role::Stage { work: Computation::Program(program), .. } => computed(program, &read, layout)?,
                Role::Stage { work: Computation::Recall { .. }, .. } => {
                    let kept = self.graph.kept(NodeId(index)).and_then(|kept| self.earlier.get(kept.0));
                    copied(kept.unwrap_or(read[0]), layout)?
                }
                Role::Stage { work: Computation::Routine(routine), .. } => {
                    let packed = read.iter().map(|input| input.layout());
                    let layouts = packed.map(|layout| Layout::packed(layout.format(), layout.size()));
                    let layouts: Vec<Layout> = layouts.flatten().collect();
                    let read = read.iter().zip(&layouts).map(|(input, layout)| copied(input, layout));
                    let read = read.collect::<Result<Vec<_>, _>>()?;
                    let result = Surface::new(layout.clone())?;
                    run_routine(routine, &read, &result)?;
                    result
                }
            });
        }
        self.earlier = results;
        Ok(self.graph.sinks().map(|sink| self.earlier[sink.0].clone()).collect())
    }
}

impl Graph {
    /// What judges the engines, before its first frame.
    pub fn reference(&self) -> Reference<'_> {
        Reference { graph: self, earlier: Vec::new() }
    }
}
