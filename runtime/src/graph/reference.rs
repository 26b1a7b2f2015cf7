//! A graph's result by the scalar primitives, with no planner and no engine.

use super::{Graph, Role};
use crate::SessionError;
use crate::primitive::scalar;
use crate::surface::Surface;
use crate::surface::rows::{Rows, RowsMut, copy_rows};
use crate::sync::PATIENCE;

impl Graph {
    /// Computes one frame slowly and plainly, stage by stage. Every engine must give these bytes.
    ///
    /// `inputs` are host surfaces in the order of [`sources`](Self::sources), and the results are in that of
    /// [`sinks`](Self::sinks).
    pub fn evaluate(&self, inputs: &[Surface]) -> Result<Vec<Surface>, SessionError> {
        let (mut inputs, mut results) = (inputs.iter(), Vec::<Surface>::new());
        for node in &self.nodes {
            let program = match &node.role {
                Role::Source => {
                    let input = inputs.next().ok_or_else(|| SessionError::MissingInput(node.name.clone()))?;
                    SessionError::check_picture(&node.name, &node.layout, input)?;
                    results.push(input.clone());
                    continue;
                }
                Role::Stage { program, .. } => Some(program),
                Role::Sink => None,
            };
            let read: Vec<&Surface> = node.inputs.iter().map(|input| &results[input.0]).collect();
            let guards = read.iter().map(|surface| surface.read(PATIENCE)).collect::<Result<Vec<_>, _>>()?;
            let result = Surface::new(node.layout.clone())?;
            let mut memory = result.write(PATIENCE)?;
            let copied = program.map_or(Some(0), |program| program.copied_input(node.spec.format));
            if let Some(input) = copied {
                for (&from, &to) in read[input].layout().planes().iter().zip(node.layout.planes()) {
                    copy_rows(&Rows::new(&guards[input], from), &mut RowsMut::new(&mut memory, to));
                }
            } else if let Some(program) = program {
                let inputs: Vec<_> =
                    guards.iter().zip(&read).map(|(bytes, surface)| (&**bytes, surface.layout())).collect();
                scalar::run(program, &inputs, &mut memory, &node.layout);
            }
            drop((guards, memory));
            results.push(result);
        }
        Ok(self.sinks().map(|sink| results[sink.0].clone()).collect())
    }
}
