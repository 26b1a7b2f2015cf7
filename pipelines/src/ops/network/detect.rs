use std::path::PathBuf;

use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::infer::{has_channels_first, picture_sides, stated_size};
use super::onnx::{Element, ModelFile, Port, Side};
use super::{BoxLayout, Boxes, Infer, Labels, Nms, Provider};
use crate::keys;
use crate::ops::catalog::Built;
use crate::ops::{
    ChannelOrder, ClassName, Convert, Files, Filter, Fit, Letterbox, Resize, TensorLayout, TensorType, ToTensor,
};

const IMAGENET: [[f64; 3]; 2] = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]];
/// The grey that YOLOs are padded with.
const PADDING: f64 = 114.0;

/// Lists the `boxes` that a detector finds in a picture. It does the work of `tensor`, `infer`, `boxes`, `nms` and
/// `filter`, and prepares the picture as the model's family expects.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Detect {
    /// The ONNX file.
    pub model: Option<PathBuf>,
    /// The stage whose list stands in for its own while it has no `model`. With one, that stage runs only if others read it.
    pub otherwise: Option<String>,
    /// The classes to keep, by name or number. By default all.
    #[schemars(extend("live" = true))]
    pub classes: Vec<ClassName>,
    /// The score that a box must pass. By default 0.5 for DETR, and else 0.25.
    #[schemars(extend("live" = true))]
    pub threshold: Option<f32>,
    /// The overlap above which the worse of two boxes goes, as in `nms`. 0.5 by default.
    #[schemars(extend("live" = true))]
    pub iou: Option<f32>,
    /// The classes' names, or a file of them. By default those that the model states, or those of a `.txt` file of its name.
    pub labels: Labels,
    /// The model's family, as in `boxes`. By default as its file states, or "detr" for outputs named as DETR's are.
    pub layout: BoxLayout,
    /// The size of the model's input, if its file does not say.
    #[serde(deserialize_with = "keys::some_size")]
    #[schemars(with = "Option<[u32; 2]>")]
    pub size: Option<Size>,
    /// How the picture gets that size. By default a YOLO's is letterboxed, and others' are stretched.
    pub fit: Option<Fit>,
    /// As in `tensor`, if the model was not trained as its family usually is.
    #[serde(deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    pub mean: Vec<f64>,
    /// Likewise.
    #[serde(deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    pub std: Vec<f64>,
    /// Likewise.
    pub order: Option<ChannelOrder>,
    /// As in `infer`.
    pub outputs: Vec<String>,
    /// As in `infer`.
    pub provider: Provider,
    /// As in `infer`.
    pub fp16: bool,
    #[serde(skip)]
    infer: Infer,
}

/// The family whose outputs those of `file` are named and shaped as, if that is plain. `boxes` checks it further.
fn family(file: &ModelFile) -> BoxLayout {
    let has = |name: &str| file.outputs.iter().any(|port| port.name == name);
    match &file.outputs[..] {
        _ if file.note("task").is_some() => BoxLayout::Auto,
        _ if file.inputs.iter().any(|port| port.name == "orig_target_sizes") => BoxLayout::RtDetr,
        _ if has("dets") && has("labels") => BoxLayout::RfDetr,
        // Its descendants have 300 queries, and other scores.
        [logits, ..] if logits.name.ends_with("logits") && logits.sides().get(1) != Some(&Side::Fixed(300)) => {
            BoxLayout::Detr
        }
        [all] if matches!(all.sides(), [_, Side::Fixed(numbers), Side::Fixed(boxes)] if numbers < boxes) => {
            BoxLayout::Yolo
        }
        _ => BoxLayout::Auto,
    }
}

impl Detect {
    /// Runs `model` on the best provider that is there.
    pub fn new(model: impl Into<PathBuf>) -> Self {
        Self { model: Some(model.into()), ..Self::default() }
    }

    pub(super) fn located(mut self, files: &mut Files) -> Built {
        self.model = self.model.map(|path| files.input(&path));
        self.labels.locate(files);
        Ok(Box::new(self))
    }

    fn tensor(&self, layout: BoxLayout, port: &Port) -> Result<ToTensor, StageError> {
        use BoxLayout::*;
        let usual = match layout {
            Detr | DetrSigmoid | RfDetr => ToTensor::normalized(IMAGENET[0], IMAGENET[1]),
            Yolox => ToTensor { std: vec![1.0 / 255.0], order: Some(ChannelOrder::Bgr), ..ToTensor::new() },
            Auto | Ssd if self.mean.is_empty() && self.std.is_empty() => {
                let help = "give its family as `layout`, or its `mean` and `std`, as 0 and 1 for values from 0 to 1";
                return Err(StageError::new("the model's file does not say what values it takes", help).at("model"));
            }
            _ => ToTensor::new(),
        };
        let or = |given: &Vec<f64>, usual: Vec<f64>| if given.is_empty() { usual } else { given.clone() };
        Ok(ToTensor {
            mean: or(&self.mean, usual.mean),
            std: or(&self.std, usual.std),
            order: self.order.or(usual.order),
            dtype: if port.element == Some(Element::F16) { TensorType::F16 } else { TensorType::F32 },
            layout: if has_channels_first(port) { TensorLayout::Chw } else { TensorLayout::Hwc },
        })
    }

    fn prepare(
        &self,
        input: &Picture,
        file: &ModelFile,
        layout: BoxLayout,
        lowering: &mut Lowering,
    ) -> Result<Picture, StageError> {
        use BoxLayout::*;
        let Some((port, sides)) = file.inputs.iter().find_map(|port| Some((port, picture_sides(port)?))) else {
            return Err(StageError::new("the model takes no picture", "run it with `infer`").at("model"));
        };
        let stated = stated_size(port, file);
        let [channels, height, width] = if has_channels_first(port) { sides } else { [sides[2], sides[0], sides[1]] };
        let fixed = width.zip(height).map(|(width, height)| Size::new(width as u32, height as u32));
        let unsized_model = || StageError::new("the model takes any size", "give the one to use as `size`").at("model");
        let size = self.size.or(stated).or(fixed).ok_or_else(unsized_model)?;
        let family = match layout {
            Auto if stated.is_some() => {
                if file.is_rt_detr() {
                    RtDetr
                } else {
                    Yolo
                }
            }
            layout => layout,
        };
        let format = if channels == Some(1) { Format::Gray8 } else { Format::Rgb8 };
        let picture = [Convert::new(format).lower(std::slice::from_ref(input), lowering)?];
        let is_stretched = matches!(family, Auto | Detr | DetrSigmoid | RtDetr | RfDetr | Ssd);
        let picture = match self.fit.unwrap_or(if is_stretched { Fit::Stretch } else { Fit::Letterbox }) {
            Fit::Stretch => Resize::new(size).lower(&picture, lowering)?,
            Fit::Letterbox => Letterbox { fill: vec![PADDING], ..Letterbox::new(size) }.lower(&picture, lowering)?,
        };
        if port.element == Some(Element::U8) {
            Ok(picture)
        } else {
            self.tensor(family, port)?.lower(&[picture], lowering)
        }
    }

    fn labels(&self, file: &ModelFile) -> Labels {
        let beside = file.path.with_extension("txt");
        let is_open = matches!(&self.labels, Labels::Names(names) if names.is_empty()) && file.note("names").is_none();
        if is_open && beside.is_file() { Labels::File(beside) } else { self.labels.clone() }
    }
}

impl Operation for Detect {
    fn name(&self) -> &'static str {
        "detect"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let no_model =
            || StageError::new("it has no `model`", "give it an ONNX file, or a stage to stand in as `otherwise`");
        let model = self.model.as_ref().ok_or_else(no_model)?;
        let file = ModelFile::open(model)?;
        let layout = if self.layout == BoxLayout::Auto { family(&file) } else { self.layout };
        let picture = self.prepare(&inputs[0], &file, layout, lowering)?;
        let mut infer = self.infer.clone();
        infer.model = model.clone();
        infer.outputs.clone_from(&self.outputs);
        infer.provider = self.provider;
        infer.fp16 = self.fp16;
        let outputs = infer.lower(&[picture], lowering)?;
        let threshold = self.threshold.unwrap_or(if layout == BoxLayout::Detr { 0.5 } else { 0.25 });
        let boxes =
            Boxes { threshold, labels: self.labels(&file), ..Boxes::new(layout) }.lower(&[outputs], lowering)?;
        let mut filter = Filter::default();
        filter.classes.clone_from(&self.classes);
        let boxes = if self.classes.is_empty() { boxes } else { filter.lower(&[boxes], lowering)? };
        let usual = Nms::default();
        Nms { iou: self.iou.unwrap_or(usual.iou), ..usual }.lower(&[boxes], lowering)
    }
}
