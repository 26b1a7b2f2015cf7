//! Primitives of one pixel whose numbers lie in the kernel's tables, so that the source is the same for any of them.

use super::emitter::Value;
use super::evaluate::{At, Evaluator, by_phase};
use crate::primitive::{Node, Primitive, phase};
use crate::surface::Element;

impl Evaluator<'_> {
    /// The names of `words`, which are `node`'s, as the kernel loads them.
    fn loaded_words(&mut self, node: &Node, words: Vec<i32>) -> Vec<String> {
        let count = words.len();
        let pointer = self.tables.once(node, "int", || words);
        (0..count).map(|index| self.emitter.int(format!("__ldg({pointer} + {index})"))).collect()
    }

    pub(super) fn live_point(&mut self, node: &Node, inputs: &[Value], at: At) -> Vec<Value> {
        let first = &inputs[0].name;
        let (low, high) = node.element.range().unwrap_or_default();
        let expression = match &node.primitive {
            Primitive::Matrix(matrix) => {
                let rows = matrix.weights.iter().zip(&matrix.biases);
                let rows = rows.flat_map(|(weights, &bias)| weights.iter().map(|&weight| weight.into()).chain([bias]));
                let words = self.loaded_words(node, rows.chain([matrix.shift as i32]).collect());
                let shift = &words[words.len() - 1];
                let lane = |row: &[String]| {
                    let products =
                        row.iter().zip(inputs).map(|(weight, input)| format!("{weight} * {} + ", input.name));
                    let sum = products.collect::<String>() + &row[inputs.len()];
                    self.emitter.value(format!("clamp(({sum}) >> {shift}, {low}, {high})"), node.element)
                };
                return words.chunks_exact(inputs.len() + 1).map(lane).collect();
            }
            Primitive::Gain(gain) => {
                let halves = [0, 32].map(|shift| gain.multipliers.map(|multiplier| (multiplier >> shift) as i32));
                let words = self.loaded_words(node, [halves.as_flattened(), &[gain.black.into()]].concat());
                let [fraction, whole] =
                    [0, 4].map(|start| by_phase(self.emitter, at, |_, [x, y]| words[start + phase(x, y)].clone()));
                format!("gain({first}, {}, {fraction}, {whole}, {high})", words[8])
            }
            Primitive::Table(table) if node.element == Element::U8 => {
                let bytes = || table.entries.iter().map(|&entry| entry as u8).collect();
                format!("__ldg({} + {first})", self.tables.once(&**table, "u8", bytes))
            }
            Primitive::Table(table) => {
                format!("__ldg({} + {first})", self.tables.once(&**table, "u16", || table.entries.clone()))
            }
            Primitive::Threshold(level) if self.bound.program.feeder(node).element.range().is_none() => {
                let words = self.loaded_words(node, vec![level.to_bits() as i32]);
                format!("__int_as_float({first}) > __int_as_float({}) ? 255 : 0", words[0])
            }
            Primitive::Threshold(level) => {
                let words = self.loaded_words(node, vec![level.floor() as i32]);
                format!("{first} > {} ? 255 : 0", words[0])
            }
            Primitive::Scale(numbers) => {
                let words = self.loaded_words(node, numbers.map(|number| number.to_bits() as i32).into());
                format!("scale({first}, {}, {})", words[0], words[1])
            }
            _ => unreachable!("no other primitive is live"),
        };
        vec![self.emitter.value(expression, node.element)]
    }
}
