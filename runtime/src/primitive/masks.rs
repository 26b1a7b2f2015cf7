//! Medians of masks, which need only a count of the window's pixels, and no sorting.

use super::formula::{Binary, Expression, Term};
use super::{Channel, Filter, Node, Order, Primitive, Program, Spatial, Stencil};
use crate::surface::Element;

/// Sorting so few costs no more than counting them.
const MOST_SORTED: usize = 9;

/// For each step, whether it is 0 or 255, where `inputs` says that of the inputs.
fn mask_steps(expression: &Expression, inputs: &[bool]) -> Vec<bool> {
    let mut are_masks: Vec<bool> = Vec::new();
    for (index, step) in expression.steps.iter().enumerate() {
        are_masks.push(match step.term {
            Term::Read { input, .. } => inputs[input],
            Term::Select([_, a, b]) => are_masks[a] && are_masks[b],
            Term::Binary(Binary::And | Binary::Or | Binary::Xor | Binary::Min | Binary::Max, [a, b]) => {
                are_masks[a] && are_masks[b]
            }
            _ => matches!(expression.constant(index), Some(0 | 255)),
        });
    }
    are_masks
}

/// A blur that tells every count of a mask's pixels apart, and the level above which they are the greater part.
fn counter(node: &Node) -> Option<(Stencil, f32)> {
    let Primitive::Spatial(Spatial::Rank(rank)) = &node.primitive else { return None };
    let area = Some(rank.neighbourhood.area()).filter(|&area| rank.order == Order::Median && area > MOST_SORTED)?;
    let shift = area.next_power_of_two().ilog2();
    let level = |count: usize| (255 * count + (1 << shift >> 1)) >> shift;
    let stencil =
        Stencil::new(rank.neighbourhood.sides(), vec![Filter::new(vec![1; area])], shift, rank.neighbourhood.border);
    Some((stencil.ok()?, level(area / 2) as f32)).filter(|_| level(area / 2) < level(area / 2 + 1))
}

impl Program {
    pub(crate) fn count_mask_medians(&mut self) {
        let mut are_masks: Vec<bool> = Vec::new();
        for node in &self.nodes {
            let inputs: Vec<bool> = node.inputs.iter().map(|input| are_masks[input.node]).collect();
            let is_mask = match &node.primitive {
                Primitive::Threshold(_) => true,
                Primitive::Spatial(Spatial::Rank(_)) => !inputs.contains(&false),
                Primitive::Formula(expression) => {
                    let steps = mask_steps(expression, &inputs);
                    expression.results.iter().all(|&result| steps[result])
                }
                _ => false,
            };
            are_masks.push(is_mask && node.element == Element::U8);
        }
        self.rebuild(|program, index, node| {
            let (stencil, level) = counter(node).filter(|_| are_masks[index])?;
            let counts =
                program.push(Node { primitive: Primitive::Spatial(Spatial::Stencil(stencil)), ..node.clone() });
            let decide = |count: Channel| {
                program.push(Node {
                    primitive: Primitive::Threshold(level),
                    inputs: vec![count],
                    lanes: 1,
                    ..node.clone()
                })[0]
            };
            Some(counts.into_iter().map(decide).collect())
        });
    }
}
