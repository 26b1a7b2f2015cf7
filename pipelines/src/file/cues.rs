//! The stages that a sink's `when` adds to a graph.

use planeflow::primitive::{Absent, Axis, Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use planeflow::{FrameSpec, Graph, GraphError, NodeId, Size, StageOptions};

/// Gives its input as it is.
struct Same;

impl Operation for Same {
    fn name(&self) -> &'static str {
        "when"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], _: &mut Lowering) -> Result<Picture, StageError> {
        Ok(inputs[0].clone())
    }
}

/// Gives one byte of 255.
struct Pulse;

impl Operation for Pulse {
    fn name(&self) -> &'static str {
        "cue"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Size { width, height } = inputs[0].spec.size;
        let pixel = lowering.resample(&inputs[0].channels[..1], Axis::picks(width, [0])?, Axis::picks(height, [0])?)?;
        let byte = lowering.formula(Element::U8, |formula| vec![formula.read(pixel[0]).max(255)])?;
        Ok(Picture::new(FrameSpec::new(Format::Gray8, Size::new(1, 1)), byte))
    }
}

fn behind(gate: NodeId) -> StageOptions {
    let mut options = StageOptions::default();
    options.when = Some(gate);
    options
}

/// The frames of `input` in which `gate` is open.
pub(super) fn gated(graph: &mut Graph, sink: &str, input: NodeId, gate: NodeId) -> Result<NodeId, GraphError> {
    graph.stage_with(&format!("{sink}/when"), &Same, &[input], behind(gate))
}

/// For each frame, a byte that is 0 unless `gate` is open.
pub(super) fn cues(graph: &mut Graph, sink: &str, picture: NodeId, gate: NodeId) -> Result<NodeId, GraphError> {
    let pulse = graph.stage_with(&format!("{sink}/when"), &Pulse, &[picture], behind(gate))?;
    let mut options = StageOptions::default();
    options.absent = Some(Absent::Empty);
    graph.stage_with(&format!("{sink}/cue"), &Same, &[pulse], options)
}
