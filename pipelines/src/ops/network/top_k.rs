use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Labels;
use super::arrays::{floats_of, slot_of};
use super::best::{Best, Candidate};
use super::heads::{sigmoid, softmax};

/// What turns a model's numbers into scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Activation {
    /// Shares of 1.
    #[default]
    Softmax,
    /// Each from 0 to 1 on its own.
    Sigmoid,
    /// They are scores already.
    None,
}

/// Lists a classifier's best classes, best first, each with its `class` and `score`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct TopK {
    /// How many. 5 by default.
    pub k: usize,
    /// What makes scores of the model's output. Softmax by default.
    pub activation: Activation,
    /// The classes' names, or a text file with one on each line.
    pub labels: Labels,
    /// Which of a batch's inputs it is for, from 0.
    pub slot: Option<usize>,
}

impl Default for TopK {
    fn default() -> Self {
        Self { k: 5, activation: Activation::Softmax, labels: Labels::default(), slot: None }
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
        let arrays = floats_of(&inputs[0])?;
        let (picture, parts) = slot_of(arrays, self.slot)?;
        let part = match &parts[..] {
            [part] if part.shape.contains(&part.len()) => part.clone(),
            _ => {
                let message = format!("it takes one output of [batch, classes], but its input is {arrays}");
                return Err(StageError::new(message, "name a classifier's output in `infer`'s `outputs`").at("op"));
            }
        };
        let columns = [("class", self.labels.column(Some(part.len()))?), ("score", Column::F32)];
        let list = List::new("classes", columns, self.k).map_err(|error| error.at("k"))?;
        let activation = self.activation;
        let routine = Routine::new("top-k").undivided().with_scratch(Best::scratch_bytes(self.k)).on_cpu(move |tile| {
            let (values, mut best) = (part.of(tile.input(0)), Best::new(tile.scratch()));
            for (class, &score) in (0..).zip(values).filter(|(_, score)| !score.is_nan()) {
                best.offer(Candidate { score, index: 0, class });
            }
            let share = softmax(values);
            let mut classes = ListWriter::new(tile);
            for &Candidate { score, class, .. } in best.finish().0 {
                let score = match activation {
                    Activation::Softmax => share(score),
                    Activation::Sigmoid => sigmoid(score),
                    Activation::None => score,
                };
                classes.push_cells(&[class as f32, score]);
            }
        });
        lowering.routine(routine, &[&inputs[0]], list.spec(picture))
    }
}
