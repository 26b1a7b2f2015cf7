use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::alike;
use crate::ops::{not_mosaic, white, wrong_format};

/// What [`Bitwise`] does to each bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BitOperator {
    /// Set in both pictures.
    And,
    /// Set in either.
    Or,
    /// Set in just one.
    Xor,
    /// Clear in the only picture.
    Not,
}

/// Combines the bits of two unsigned pictures of one format and size, or inverts those of one. It joins masks.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Bitwise {
    /// `not` takes one input, and the others two.
    pub operator: BitOperator,
}

impl Bitwise {
    /// Applies `operator`.
    pub fn new(operator: BitOperator) -> Self {
        Self { operator }
    }
}

impl Operation for Bitwise {
    fn name(&self) -> &'static str {
        "bitwise"
    }

    fn inputs(&self) -> usize {
        if self.operator == BitOperator::Not { 1 } else { 2 }
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (first, format) = (&inputs[0], inputs[0].spec.format);
        not_mosaic(first)?;
        let white = white(format).ok_or_else(|| wrong_format(first, "unsigned pictures", Format::Gray16))?;
        let mut results = Vec::new();
        for pair in alike(first, &inputs[inputs.len() - 1])? {
            results.extend(lowering.formula(format.element(), |pixel| {
                let [a, b] = pair.map(|channel| pixel.read(channel));
                vec![match self.operator {
                    BitOperator::And => a & b,
                    BitOperator::Or => a | b,
                    BitOperator::Xor => a ^ b,
                    BitOperator::Not => a ^ i32::from(white),
                }]
            })?);
        }
        Ok(Picture::new(first.spec.clone(), results))
    }
}
