//! What an ONNX file states, read without ONNX Runtime.

mod element;
mod files;
mod flow;
mod proto;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

pub(super) use element::Element;
use files::ModelFiles;
pub(super) use flow::Ending;
use flow::Flow;
use planeflow::primitive::StageError;
use prost::Message;
use serde::de::DeserializeOwned;

/// The length of one axis.
#[derive(Clone, Debug, PartialEq, serde::Deserialize, serde::Serialize)]
pub(super) enum Side {
    Fixed(usize),
    /// With the name that the file gives it, which may be empty.
    Open(String),
}

impl Side {
    pub(super) fn fixed(&self) -> Option<usize> {
        if let Self::Fixed(side) = *self { Some(side) } else { None }
    }
}

/// An input or an output.
#[derive(serde::Deserialize, serde::Serialize)]
pub(super) struct Port {
    pub(super) name: String,
    /// `None` unless it is a tensor of numbers.
    pub(super) element: Option<Element>,
    /// A file need not state them.
    pub(super) sides: Option<Vec<Side>>,
    pub(super) ending: Ending,
    pub(super) may_vary: bool,
}

impl Port {
    fn of(value: &proto::ValueInfo, flow: &Flow) -> Self {
        let tensor = value.kind.as_ref().and_then(|kind| kind.tensor.as_ref());
        let side = |side: &proto::Dimension| match usize::try_from(side.value) {
            Ok(length @ 1..) => Side::Fixed(length),
            _ => Side::Open(side.name.clone()),
        };
        Self {
            name: value.name.clone(),
            element: tensor.and_then(|tensor| Element::numbered(tensor.element)),
            sides: tensor.and_then(|tensor| tensor.shape.as_ref()).map(|shape| shape.sides.iter().map(side).collect()),
            ending: flow.ending(&value.name),
            may_vary: flow.may_vary(&value.name),
        }
    }

    /// Its sides, or none if they are not stated.
    pub(super) fn sides(&self) -> &[Side] {
        self.sides.as_deref().unwrap_or_default()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |side: &Side| side.fixed().map_or("any".into(), |side| side.to_string());
        match self.element {
            Some(element) => write!(f, "{element} [{}]", self.sides().iter().map(show).collect::<Vec<_>>().join(", ")),
            None => f.write_str("no tensor of numbers"),
        }
    }
}

#[derive(serde::Deserialize, serde::Serialize)]
pub(super) struct ModelFile {
    pub(super) path: PathBuf,
    #[serde(skip)]
    pub(super) files: ModelFiles,
    /// The program that wrote it.
    pub(super) producer: String,
    /// Those that have no value in the file.
    pub(super) inputs: Vec<Port>,
    pub(super) outputs: Vec<Port>,
    metadata: BTreeMap<String, String>,
}

impl ModelFile {
    /// A file that is in use and unchanged is not read again.
    pub(super) fn open(path: &Path) -> Result<Arc<Self>, StageError> {
        static OPEN: Mutex<Vec<Weak<ModelFile>>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|file| file.strong_count() > 0);
        let is_same = |file: &Arc<Self>| file.path == path && file.files.are_unchanged();
        if let Some(file) = open.iter().filter_map(Weak::upgrade).find(is_same) {
            return Ok(file);
        }
        let file = Arc::new(Self::read(path)?);
        open.push(Arc::downgrade(&file));
        Ok(file)
    }

    fn read(path: &Path) -> Result<Self, StageError> {
        let (mut files, bytes) = ModelFiles::read(path)?;
        let model = proto::Model::decode(&bytes[..]).unwrap_or_default();
        let graph = model.graph.filter(|graph| !graph.outputs.is_empty()).ok_or_else(|| {
            StageError::new(
                format!("{path:?} holds no model"),
                "check that it is a whole ONNX file, or export it again",
            )
            .at("model")
        })?;
        files.add(graph.external_names());
        let weights: HashSet<&str> = graph.initializers.iter().map(|tensor| tensor.name.as_str()).collect();
        let inputs = || graph.inputs.iter().filter(|input| !weights.contains(input.name.as_str()));
        let flow = Flow::of(&graph, inputs().map(|input| input.name.as_str()));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Self {
            path: path.into(),
            files,
            producer: text(&model.producer),
            inputs: inputs().map(|input| Port::of(input, &flow)).collect(),
            outputs: graph.outputs.iter().map(|output| Port::of(output, &flow)).collect(),
            metadata: model.metadata.iter().map(|entry| (text(&entry.key), text(&entry.value))).collect(),
        })
    }

    pub(super) fn note(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    /// A note that is a number, a list or a dictionary. Python prints those as YAML reads them.
    pub(super) fn stated<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_saphyr::from_str(self.note(key)?).ok()
    }

    /// Whether Ultralytics exported it from one of its RT-DETRs.
    pub(super) fn is_rt_detr(&self) -> bool {
        let notes = ["description", "head"].into_iter().filter_map(|key| self.note(key));
        notes.map(|note| note.to_lowercase().replace('-', "")).any(|note| note.contains("rtdetr"))
    }
}
