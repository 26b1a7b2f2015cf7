use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ort::value::TensorElementType;
use planeflow::Failure;
use planeflow::payload::{DataType, TensorSpec, Tensors};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Delegate, Packed, Routine};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use super::model::{Call, Model, Port, Setup, cause};
use super::stack::{MOST_SLOTS, stack};
use crate::error::suggest;
use crate::ops::catalog::Built;
use crate::ops::{Files, within};

/// What ONNX Runtime runs a model on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Provider {
    /// Its own threads.
    #[default]
    Cpu,
    /// The GPU, with cuDNN.
    Cuda,
    /// The GPU, with TensorRT for what that supports and CUDA for the rest.
    Tensorrt,
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["CPU", "CUDA", "TensorRT"][*self as usize])
    }
}

/// Runs an ONNX model on a tensor, or on an 8-bit grey or RGB picture. Up to 16 `inputs` of one size are a batch. It
/// gives the model's outputs as floats, for `top-k`, `boxes` or a .npy file.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct Infer {
    /// The ONNX file. The model must have one input.
    pub model: PathBuf,
    /// "cpu" by default. One that is missing is an error. The others read a GPU's tensor where it lies.
    #[serde(default)]
    pub provider: Provider,
    /// The names of the outputs to keep. By default all.
    #[serde(default)]
    pub outputs: Vec<String>,
    /// How many threads ONNX Runtime has, up to 256. By default one for each core.
    pub threads: Option<usize>,
    /// Whether TensorRT may compute in half precision. False by default.
    #[serde(default)]
    pub fp16: bool,
    #[serde(skip)]
    held: Held,
}

/// Keeps a stage's models open between one plan and the next.
#[derive(Clone, Default)]
struct Held(Arc<Mutex<Vec<Arc<Model>>>>);

impl Held {
    fn open(&self, setup: Setup) -> Result<Arc<Model>, StageError> {
        let (model, mut held) = (Model::open(setup)?, self.0.lock().unwrap_or_else(PoisonError::into_inner));
        held.retain(|other| other.setup.provider != model.setup.provider);
        held.push(model.clone());
        Ok(model)
    }
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Infer {
    /// Runs `model` on the CPU.
    pub fn new(model: impl Into<PathBuf>) -> Self {
        let (provider, outputs, threads, fp16, held) = Default::default();
        Self { model: model.into(), provider, outputs, threads, fp16, held }
    }

    pub(super) fn located(self, files: &mut Files) -> Built {
        Ok(Box::new(Self { model: files.input(&self.model), ..self }))
    }

    fn setup(&self) -> Result<Setup, StageError> {
        within("threads", self.threads.unwrap_or(1), 1..=256)?;
        if self.fp16 && self.provider != Provider::Tensorrt {
            let help = "remove it, or export the model in half precision and give `tensor` that `dtype`";
            return Err(StageError::new("only TensorRT takes `fp16`", help).at("fp16"));
        }
        Ok(Setup { path: self.model.clone(), provider: self.provider, threads: self.threads, fp16: self.fp16 })
    }

    fn output_names(&self, model: &Model) -> Result<Vec<String>, StageError> {
        use TensorElementType::{Float16, Float32, Int32, Int64, Uint8};
        let all = || model.outputs.iter().map(|port| port.name.as_str());
        let names: Vec<String> =
            if self.outputs.is_empty() { all().map(Into::into).collect() } else { self.outputs.clone() };
        for (index, name) in names.iter().enumerate() {
            let (problem, help) = match model.outputs.iter().find(|port| port.name == *name) {
                None => ("is not the model's", suggest(name, all())),
                Some(_) if names[..index].contains(name) => ("is named twice", "remove one".into()),
                Some(Port { element: Some(Float32 | Float16 | Int64 | Int32 | Uint8), .. }) => continue,
                Some(_) => ("is no tensor of f32, f16, i64, i32 or u8", "name the others in `outputs`".into()),
            };
            return Err(StageError::new(format!("the output {name:?} {problem}"), help).at("outputs"));
        }
        Ok(names)
    }
}

/// The shape of a batch of `inputs`.
fn batch_shape(inputs: &[Picture]) -> Result<Vec<usize>, StageError> {
    let spec = &inputs[0].spec;
    if let Some(odd) = inputs.iter().find(|other| (other.spec.format, other.spec.size) != (spec.format, spec.size)) {
        let [first, odd] = [spec, &odd.spec].map(ToString::to_string);
        let help = "`letterbox` them to one size, and give each the same `tensor`";
        return Err(StageError::new(format!("the slots of its batch differ: {first} and {odd}"), help).at("inputs"));
    }
    let (channels, height, width) = (inputs[0].channels.len(), spec.size.height as usize, spec.size.width as usize);
    match spec.format {
        Format::Tensor(tensor) if tensor.is_planar() => Ok(vec![inputs.len(), channels, height, width]),
        Format::Tensor(_) | Format::Gray8 | Format::Rgb8 | Format::Bgr8 => {
            Ok(vec![inputs.len(), height, width, channels])
        }
        other => {
            let message = format!("it takes a tensor, or 8-bit grey or RGB, but its input is {other}");
            Err(StageError::new(message, "put a `tensor` stage before it").at("op"))
        }
    }
}

fn show(sides: &[i64]) -> String {
    let sides: Vec<String> = sides.iter().map(|&side| if side < 0 { "any".into() } else { side.to_string() }).collect();
    format!("[{}]", sides.join(", "))
}

/// Refuses a model that does not take `call`'s tensor, and says which stage to change.
fn check_input(model: &Model, call: &Call) -> Result<(), StageError> {
    let [Port { name, element, sides }] = &model.inputs[..] else {
        let names: Vec<&str> = model.inputs.iter().map(|port| port.name.as_str()).collect();
        let help = "export it with the picture as its only input";
        return Err(StageError::new(format!("the model has the inputs {names:?}"), help).at("model"));
    };
    let given = match call.element {
        Element::U8 => TensorElementType::Uint8,
        Element::F16 => TensorElementType::Float16,
        _ => TensorElementType::Float32,
    };
    let fits = |axis: usize, side: usize| sides[axis] < 0 || sides[axis] == side as i64;
    let help = match (element, &call.shape[..]) {
        (Some(TensorElementType::Uint8), _) if *element != Some(given) => {
            "give it `rgb8` or `gray8`, with no `tensor` stage".into()
        }
        (Some(wanted @ (TensorElementType::Float16 | TensorElementType::Float32)), _) if *wanted != given => {
            format!("put a `tensor` stage with `dtype = \"{wanted}\"` before it")
        }
        _ if *element != Some(given) => "export it with an input of f32, f16 or u8".into(),
        // A file need not state a shape.
        _ if sides.is_empty() => return Ok(()),
        _ if sides.len() != 4 => "export it with an input of four axes, of which the batch's is the first".into(),
        _ if (0..4).all(|axis| fits(axis, call.shape[axis])) => return Ok(()),
        (_, &[slots, ..]) if !fits(0, slots) => {
            format!("name {} in `inputs`, or export it for a batch of {slots}", sides[0])
        }
        (_, &[_, channels @ (1 | 3), ..]) if fits(1, channels) => {
            format!("`resize` or `letterbox` the picture to {}", show(&[sides[3], sides[2]]))
        }
        (_, &[.., channels @ (1 | 3)]) if fits(3, channels) => {
            format!("`resize` or `letterbox` the picture to {}", show(&[sides[2], sides[1]]))
        }
        _ => "change the `tensor` stage's `layout`, or `convert` the picture between grey and RGB".into(),
    };
    let wanted = element.map_or("no tensor".into(), |element| format!("{element} {}", show(sides)));
    let message = format!("the model's input {name:?} is {wanted}, but it is given {given} {:?}", call.shape);
    Err(StageError::new(message, help).at("model"))
}

/// As the file states them if it does in full, which saves a board a slow run on its CPU.
fn output_arrays(model: &Model, call: &Call) -> Result<Vec<TensorSpec>, StageError> {
    let stated = |name: &String| {
        let sides = &model.outputs.iter().find(|port| port.name == *name).filter(|port| !port.sides.is_empty())?.sides;
        let shape: Vec<usize> = sides.iter().map(|&side| side.try_into().ok()).collect::<Option<_>>()?;
        Some(TensorSpec::new(name, DataType::F32, shape))
    };
    let arrays = call.outputs.iter().map(stated).collect::<Option<Vec<_>>>().map_or_else(|| model.trial(call), Ok)?;
    match arrays.iter().find(|array| array.values() == 0 || array.shape.len() > 6) {
        Some(array) if array.values() == 0 => Err(varies(array)),
        Some(array) => Err(StageError::new(format!("the output {array} has over 6 axes"), "leave it out of `outputs`")),
        None => Ok(arrays),
    }
}

fn varies(array: &TensorSpec) -> StageError {
    let help = "export the model without its own NMS, and use the `boxes` and `nms` stages";
    StageError::new(format!("the size of the output {:?} depends on the picture", array.name), help).at("model")
}

struct Network {
    setup: Setup,
    call: Call,
    arrays: Vec<TensorSpec>,
    held: Held,
    model: OnceLock<Arc<Model>>,
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Setup { path, provider, threads, fp16 } = &self.setup;
        // A board's timings must be found on a laptop, where the file lies elsewhere.
        let file = (path.file_name(), path.metadata().map(|about| about.len()).ok());
        (file, provider, threads, fp16, &self.call).fmt(f)
    }
}

impl Delegate for Network {
    fn reads_device_memory(&self) -> bool {
        self.setup.provider != Provider::Cpu
    }

    fn prepare(&self) -> Result<(), StageError> {
        let model = self.held.open(self.setup.clone())?;
        // The first run picks algorithms or builds an engine, which no frame should wait for.
        model.trial(&self.call)?;
        self.model.get_or_init(|| model);
        Ok(())
    }

    fn run(&self, input: Packed, output: &mut [u8]) -> Result<(), Failure> {
        let model = self.model.get().ok_or_else(|| Failure::new("the model was not prepared"))?;
        match model.run(&self.call, input, &self.arrays, bytemuck::cast_slice_mut(output)) {
            Ok(odd) => odd.map_or(Ok(()), |array| Err(Failure::caused_by(varies(array)))),
            Err(error) => Err(Failure::new(format_args!("the model {:?} failed: {}", self.setup.path, cause(error)))),
        }
    }
}

impl Operation for Infer {
    fn name(&self) -> &'static str {
        "infer"
    }

    fn most_inputs(&self) -> usize {
        MOST_SLOTS
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (setup, shape) = (self.setup()?, batch_shape(inputs)?);
        // Plans are also made on laptops, which lack the board's provider.
        let on_cpu = Setup { provider: Provider::Cpu, fp16: false, ..setup.clone() };
        let model = self.held.open(on_cpu)?;
        let call = Call { element: inputs[0].spec.format.element(), shape, outputs: self.output_names(&model)? };
        check_input(&model, &call)?;
        let arrays = output_arrays(&model, &call)?;
        let slots = inputs.iter().map(|input| input.spec.clone()).collect();
        let spec = Tensors::new(arrays.clone(), slots).map_err(|error| error.at("outputs"))?.spec();
        let network = Network { setup, call, arrays, held: self.held.clone(), model: OnceLock::new() };
        let batch = stack(inputs, lowering)?;
        lowering.routine(Routine::delegated("infer", network), &[&batch], spec)
    }
}
