//! Counting a model's work, from ONNX Runtime's profile of one run on the CPU. A file seldom states its layers' shapes.

use std::collections::BTreeMap;

use ort::session::builder::GraphOptimizationLevel;
use planeflow::Failure;
use planeflow::error::{ErrorKind, Explain, Explanation};
use planeflow::routine::Workload;
use serde::Deserialize;

use super::exit::InUse;
use super::library::cause;
use super::model::Usage;
use super::provider::Provider;
use super::session::Session;
use crate::ops::network::onnx::ModelFile;

/// They move no values.
const VIEWS: [&str; 6] = ["Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Shape"];
/// Parts of the names of operations that hide much arithmetic.
const OPAQUE: [&str; 5] = ["Attention", "LSTM", "GRU", "RNN", "EPContext"];

#[derive(Deserialize)]
struct Event {
    #[serde(default)]
    args: Node,
}

/// A tensor's shape, under the name of its type.
type Tensor = BTreeMap<String, Vec<f64>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    op_name: String,
    input_type_shape: Vec<Tensor>,
    output_type_shape: Vec<Tensor>,
}

fn shapes(tensors: &[Tensor]) -> Vec<&[f64]> {
    tensors.iter().flat_map(BTreeMap::values).map(Vec::as_slice).collect()
}

fn values(shape: &[f64]) -> f64 {
    shape.iter().product()
}

impl Node {
    /// Its multiply-adds and the values of its second operand, if it is a convolution or a matrix product.
    fn layer(&self) -> Option<[f64; 2]> {
        let name = self.op_name.as_str();
        let is_convolution = name.contains("Conv");
        // A quantised one has scales between its operands.
        let is_quantised = name.starts_with('Q');
        let mut operands = shapes(&self.input_type_shape).into_iter().filter(|shape| !is_quantised || shape.len() > 1);
        let [data, weights] = [operands.next()?, operands.next()?];
        let result = *shapes(&self.output_type_shape).first()?;
        let multiply_adds = match name {
            "ConvTranspose" => values(data) * values(weights.get(1..)?),
            _ if is_convolution => values(result) * values(weights.get(1..)?),
            "Einsum" => (values(data) * values(weights) * values(result)).sqrt(),
            _ if name.contains("Gemm") => values(data) * result.last()?,
            _ if name.contains("MatMul") => values(result) * data.last()?,
            _ => return None,
        };
        Some([multiply_adds, values(weights)])
    }
}

fn profile(file: &ModelFile, usage: &Usage) -> Result<Vec<Event>, Failure> {
    let _in_use = InUse::new();
    let folder = tempfile::tempdir().map_err(Failure::new)?;
    let builder = usage.setup.on(Provider::Cpu).builder(file, "", 0).map_err(Failure::caused_by)?;
    // Further optimising would leave layers that only this processor has, and packed weights have no shape.
    let configured = || -> ort::Result<_> {
        Ok(builder
            .with_optimization_level(GraphOptimizationLevel::Level1)?
            .with_config_entry("session.disable_prepacking", "1")?
            .with_profiling(folder.path().join("profile"))?)
    };
    let builder = configured().map_err(|error| Failure::new(cause(error)))?;
    let mut session = Session::new(builder, file, &usage.feed).map_err(Failure::caused_by)?;
    session.trial(&usage.feed, &usage.outputs)?;
    serde_json::from_slice(&std::fs::read(session.end_profiling()?).map_err(Failure::new)?).map_err(Failure::new)
}

/// Of all the runs of a frame.
pub(super) fn workload(file: &ModelFile, usage: &Usage) -> Result<Workload, Explanation> {
    let runs = usage.feed.runs();
    let mut workload = Workload::default();
    for Event { args: node } in profile(file, usage).map_err(|failure| failure.explain())? {
        let name = &node.op_name;
        if OPAQUE.iter().any(|part| name.contains(part)) {
            return Err(Explanation::new(ErrorKind::Invalid, format_args!("the work of its {name:?} is not known")));
        } else if name.is_empty() || VIEWS.contains(&name.as_str()) {
            continue;
        }
        let [read, written] = [&node.input_type_shape, &node.output_type_shape]
            .map(|tensors| shapes(tensors).into_iter().map(values).sum::<f64>());
        let layer = node.layer();
        let [multiply_adds, weights] = layer.unwrap_or_default();
        workload.layers += runs * usize::from(layer.is_some());
        workload.multiply_adds += runs as f64 * multiply_adds;
        workload.values += runs as f64 * (written + weights);
        // About twice as much again is kept for later layers, or lost between them.
        let bytes = 3 * (read - weights + written) as usize * size_of::<f32>();
        workload.working_bytes = workload.working_bytes.max(bytes);
    }
    Ok(workload)
}
