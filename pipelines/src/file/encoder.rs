//! A sink whose last kernel writes into a hardware encoder's buffers.

use std::sync::Arc;

use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Layout;
use planeflow::{FrameSpec, Graph, GraphError, NodeId, Route};

use super::Sink;
use crate::io::{self, EncoderInput};

/// Stores its input as those buffers lie.
struct InLayout(Layout);

impl Operation for InLayout {
    fn name(&self) -> &'static str {
        "layout"
    }

    fn lower(&self, inputs: &[Picture], _: &mut Lowering) -> Result<Picture, StageError> {
        Ok(inputs[0].clone())
    }

    fn layout(&self, _: &FrameSpec) -> Result<Layout, StageError> {
        Ok(self.0.clone())
    }
}

impl Sink {
    /// The buffers that its frames of `spec` are made in, if there are such.
    pub(crate) fn encoder_input(&self, spec: &FrameSpec, may_use_gpu: bool) -> Option<Arc<EncoderInput>> {
        let is_wanted = may_use_gpu && self.batch.is_none() && self.zero_copy;
        io::hardware_use(&self.uri, spec).filter(|_| is_wanted)?.input(&self.uri, spec)
    }
}

/// Adds the sink called `name`, for frames that it can hold.
pub(super) fn add_sink(
    graph: &mut Graph,
    name: &str,
    sink: &Sink,
    input: NodeId,
    may_use_gpu: bool,
) -> Result<NodeId, GraphError> {
    let Some(spec) = graph.spec(input).filter(|spec| io::hardware_use(&sink.uri, spec).is_some()) else {
        return graph.sink(name, input);
    };
    let Some(buffers) = sink.encoder_input(spec, may_use_gpu) else {
        let node = graph.sink(name, input)?;
        graph.set_route(node, Route::new("into NVMM, by its converter", 2));
        return Ok(node);
    };
    let laid_out = graph.stage(&format!("{name}/layout"), &InLayout(buffers.layout.clone()), &[input])?;
    let node = graph.sink(name, laid_out)?;
    graph.keep_on_engine(node);
    graph.set_route(node, buffers.route.clone());
    Ok(node)
}
