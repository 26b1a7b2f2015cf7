use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Labels;
use super::arrays::{Outputs, Part};
use super::best::{Best, Candidate};
use super::onnx::Ending;
use super::scores::{sigmoid, softmax};

/// What turns a model's numbers into scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Activation {
    /// None if the model ends in a Softmax or a Sigmoid, and else softmax.
    #[default]
    Auto,
    /// Shares of 1.
    Softmax,
    /// Each from 0 to 1 on its own.
    Sigmoid,
    /// They are scores already.
    None,
}

/// A classifier's one output.
pub(super) fn only_part(outputs: &Outputs) -> Result<Part, StageError> {
    let parts: Vec<_> = outputs.own_parts().filter(|part| !part.shape.is_empty()).collect();
    match parts[..] {
        [part] if part.shape.contains(&part.len()) && part.ending != Ending::ArgMax => Ok(part.clone()),
        _ => {
            let message = format!("it takes one output of [batch, classes], but its input is {outputs}");
            Err(StageError::new(message, "name a classifier's output in `infer`'s `outputs`").at("op"))
        }
    }
}

impl Activation {
    /// What is left to do to `part`.
    pub(super) fn settled(self, part: &Part) -> Result<Self, StageError> {
        Ok(match (self, part.ending) {
            (Activation::Auto, _) if part.is_whole => {
                let help = "export it with an output of floats, or set `activation = \"none\"` to list those numbers";
                return Err(StageError::new("the model gives whole numbers, whose scale is not known", help).at("op"));
            }
            (Activation::Auto | Activation::None, Ending::Softmax | Ending::Sigmoid) => Activation::None,
            (_, ending @ (Ending::Softmax | Ending::Sigmoid)) => {
                let message = format!("the model ends in its own {ending:?}, so its outputs are scores already");
                return Err(StageError::new(message, "remove `activation`").at("activation"));
            }
            (activation, _) => activation,
        })
    }

    /// The score of one of `values`.
    pub(super) fn among(self, values: &[f32]) -> impl Fn(f32) -> f32 {
        let share = softmax(values);
        move |value| match self {
            Self::Auto | Self::Softmax => share(value),
            Self::Sigmoid => sigmoid(value),
            Self::None => value,
        }
    }
}

/// Lists a classifier's best classes, best first, each with its `class` and `score`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct TopK {
    /// How many. 5 by default.
    pub k: usize,
    /// What makes scores of the model's output. By default softmax, unless the model ends in its own Softmax or Sigmoid.
    pub activation: Activation,
    /// The classes' names, or a file of them. By default those that the model states.
    pub labels: Labels,
    /// Which of a batch's inputs it is for, from 0.
    pub slot: Option<usize>,
}

impl Default for TopK {
    fn default() -> Self {
        Self { k: 5, activation: Activation::Auto, labels: Labels::default(), slot: None }
    }
}

impl Operation for TopK {
    fn name(&self) -> &'static str {
        "top-k"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let outputs = Outputs::of(&inputs[0], self.slot)?;
        let part = only_part(&outputs)?;
        let columns = [("class", self.labels.column(Some(part.len()), outputs.file())?), ("score", Column::F32)];
        let list = List::new("classes", columns, self.k).map_err(|error| error.at("k"))?;
        let activation = self.activation.settled(&part)?;
        let routine = Routine::new("top-k").undivided().with_scratch(Best::scratch_bytes(self.k)).on_cpu(move |tile| {
            let (values, mut best) = (part.of(tile.input(0)), Best::new(tile.scratch()));
            for (class, &score) in (0..).zip(values).filter(|(_, score)| !score.is_nan()) {
                best.offer(Candidate { score, index: 0, class });
            }
            let share = activation.among(values);
            let mut classes = ListWriter::new(tile);
            for &Candidate { score, class, .. } in best.finish().0 {
                classes.push_cells(&[class as f32, share(score)]);
            }
        });
        lowering.routine(routine, &[&inputs[0]], list.spec(outputs.picture))
    }
}
