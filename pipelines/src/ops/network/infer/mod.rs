//! The `infer` stage.

mod batches;
mod call;
mod census;
mod constants;
mod exit;
mod floats;
mod inputs;
mod library;
mod model;
mod network;
mod outputs;
mod preparation;
mod provider;
mod session;

pub use library::PYTHON_PATH;
use std::collections::BTreeMap;
use std::path::PathBuf;

pub use constants::Constant;
use inputs::Inputs;
use model::Usage;
use network::{Held, OnnxNetwork};
use planeflow::payload::List;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
pub(super) use preparation::{has_channels_first, picture_sides, stated_size};
use provider::{Compiling, Setup};
pub use provider::{OnnxRuntime, Provider};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arrays::Notes;
use super::onnx::ModelFile;
use crate::ops::catalog::Built;
use crate::ops::{Files, within};

const MOST_INPUTS: usize = 64;

/// Runs an ONNX model on a tensor, or on a picture if the model takes bytes or is Ultralytics'. Up to 64 `inputs` are
/// the model's own inputs in order, for each picture of a batch in turn. It also takes the batch of `crops`. It gives the
/// model's outputs as floats, for `attach`, `boxes`, `top-k`, `segments`, `dense` or a .npy file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Infer {
    /// The ONNX file.
    pub model: PathBuf,
    /// "auto" by default: on the GPU engine the best that is there, and else "cpu". One that is named and missing is an
    /// error.
    #[serde(default)]
    pub provider: Provider,
    /// The values of the model's inputs that never change, by name: a number or a list for each.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub constants: BTreeMap<String, Constant>,
    /// The names of the outputs to keep. By default all.
    #[serde(default)]
    pub outputs: Vec<String>,
    /// The most items of one picture in an output whose size varies. More are an error. 1000 by default.
    pub capacity: Option<usize>,
    /// How many threads ONNX Runtime has, up to 256. By default one for each core.
    pub threads: Option<usize>,
    /// Whether TensorRT may compute in half precision. False by default.
    #[serde(default)]
    pub fp16: bool,
    /// Whether TensorRT may compute in 8-bit integers. The model must be quantised, or have an `int8_table`. False by
    /// default.
    #[serde(default)]
    pub int8: bool,
    /// A calibration table for `int8`, from TensorRT or from ONNX Runtime's quantiser.
    pub int8_table: Option<PathBuf>,
    /// The DLA core, 0 or 1, that TensorRT is to use where it can. It needs `fp16` or `int8`.
    pub dla: Option<u32>,
    #[serde(skip)]
    held: Held,
}

impl Infer {
    /// Runs `model` on the best provider that is there.
    pub fn new(model: impl Into<PathBuf>) -> Self {
        Self { model: model.into(), ..Self::default() }
    }

    pub(super) fn located(self, files: &mut Files) -> Built {
        let model = files.input(&self.model);
        let int8_table = self.int8_table.as_ref().map(|path| files.input(path));
        Ok(Box::new(Self { model, int8_table, ..self }))
    }

    fn setup(&self) -> Result<Setup, StageError> {
        let Self { provider, threads, fp16, int8, dla, .. } = *self;
        within("threads", threads.unwrap_or(1), 1..=256)?;
        within("dla", dla.unwrap_or(0), 0..=1)?;
        let refuse = |key, message: &str, help| Err(StageError::new(message, help).at(key));
        let key = [("fp16", fp16), ("int8", int8), ("dla", dla.is_some())].into_iter().find(|&(_, is_set)| is_set);
        let provider = match (key, provider) {
            _ if self.int8_table.is_some() && !int8 => {
                return refuse("int8_table", "only `int8` takes an `int8_table`", "set `int8 = true`, or remove it");
            }
            (Some(("dla", _)), _) => return refuse("dla", "the DLA has no single precision", "set `fp16` or `int8`"),
            (Some((key, _)), Provider::Cpu | Provider::Cuda) => {
                let help = "remove it, or export the model in that precision";
                return refuse(key, &format!("only TensorRT takes `{key}`"), help);
            }
            (Some(_), _) => Provider::Tensorrt,
            (None, provider) => provider,
        };
        Ok(Setup { provider, threads, compiling: Compiling { fp16, int8, int8_table: self.int8_table.clone(), dla } })
    }
}

impl Operation for Infer {
    fn name(&self) -> &'static str {
        "infer"
    }

    fn most_inputs(&self) -> usize {
        MOST_INPUTS
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, pictures: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let setup = self.setup()?;
        within("capacity", self.capacity.unwrap_or(1), 1..=List::MAX_CAPACITY)?;
        let file = ModelFile::open(&self.model)?;
        let ports = outputs::chosen(&file, &self.outputs)?;
        let inputs = Inputs::new(pictures, &self.constants, &file, lowering)?;
        let feed = &inputs.feed;
        let usage = Usage { setup, feed: feed.clone(), outputs: ports.iter().map(|port| port.name.clone()).collect() };
        let arrays = outputs::arrays(&file, &ports, feed, self.capacity, || self.held.trial(&file, &usage))?;
        let target_size = self.constants.get(constants::TARGET_SIZE).map(Constant::numbers);
        let notes = Notes {
            file: file.clone(),
            target_size: target_size
                .and_then(|numbers| Some([*numbers.first()?, *numbers.get(1).or(numbers.first())?])),
        };
        let network =
            Routine::network("model", OnnxNetwork::new(file.clone(), usage, arrays.clone(), self.held.clone()));
        let batch = inputs.joined(lowering)?;
        floats::lower(network, &batch, (feed, &arrays), (inputs.slots(), notes), lowering)
    }
}
