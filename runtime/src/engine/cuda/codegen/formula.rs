//! Formulas, a line for each step. Floats are of type `float` between the reads and the results.

use super::coord::Coord;
use super::emitter::Value;
use super::evaluate::{At, Evaluator};
use super::tiling::Window;
use crate::primitive::Node;
use crate::primitive::formula::{Binary, Expression, Range, Term, Unary};
use crate::surface::Element;

/// The narrowest type that holds `range`, and `entries` in it.
fn narrowest(entries: &[u32], range: Range) -> (&'static str, Vec<u8>) {
    let (kind, bytes) = match range {
        Some((0.., ..=255)) => ("u8", 1),
        Some((0.., ..=65535)) => ("u16", 2),
        Some((-32768.., ..=32767)) => ("short", 2),
        _ => ("int", 4),
    };
    (kind, entries.iter().flat_map(|entry| entry.to_le_bytes().into_iter().take(bytes)).collect())
}

fn unary(how: Unary, a: &str, is_float: bool) -> String {
    match how {
        Unary::Abs if is_float => format!("fabsf({a})"),
        Unary::Abs => format!("abs({a})"),
        Unary::Sqrt => format!("__fsqrt_rn({a})"),
        Unary::ToFloat => format!("__int2float_rn({a})"),
        // The lower bound also takes the place of a NaN.
        Unary::Round(low, high) => format!("__float2int_rn(fminf(fmaxf({a}, {low}.0f), {high}.0f))"),
    }
}

fn binary(how: Binary, [a, b]: [&str; 2], is_float: bool) -> String {
    let sign = match (how, is_float) {
        (Binary::Add, true) => return format!("__fadd_rn({a}, {b})"),
        (Binary::Sub, true) => return format!("__fsub_rn({a}, {b})"),
        (Binary::Mul, true) => return format!("__fmul_rn({a}, {b})"),
        (Binary::Div, true) => return format!("__fdiv_rn({a}, {b})"),
        (Binary::Min, true) => return format!("{a} < {b} ? {a} : {b}"),
        (Binary::Max, true) => return format!("{a} > {b} ? {a} : {b}"),
        (Binary::Div, _) => return format!("{b} == 0 ? 0 : {a} / {b}"),
        (Binary::Min, _) => return format!("min({a}, {b})"),
        (Binary::Max, _) => return format!("max({a}, {b})"),
        (Binary::Add, _) => "+",
        (Binary::Sub, _) => "-",
        (Binary::Mul, _) => "*",
        (Binary::And, _) => "&",
        (Binary::Or, _) => "|",
        (Binary::Xor, _) => "^",
        (Binary::ShiftRight, _) => ">>",
        (Binary::Less, _) => "<",
        (Binary::AtMost, _) => "<=",
        (Binary::Equal, _) => "==",
    };
    format!("{a} {sign} {b}")
}

/// Of integers within 2^20. Moved half a step from zero, the dividend gives a quotient that lies further from any
/// integer than the fast division errs.
fn small_quotient(a: &str, b: &str) -> String {
    format!("{b} == 0 ? 0 : (int)__fdividef((float){a} + copysignf(0.5f, (float){a}), (float){b})")
}

impl Evaluator<'_> {
    pub(super) fn formula(
        &mut self,
        node: &Node,
        expression: &Expression,
        window: Option<&Window>,
        (at, in_patch): (At, bool),
    ) -> Vec<Value> {
        let mut names: Vec<String> = Vec::new();
        for step in expression.steps.iter() {
            let is_float = |step: usize| expression.steps[step].range.is_none();
            let is_small = |step: usize| matches!(expression.steps[step].range, Some((-0xf_ffff.., ..=0xf_ffff)));
            let source = match step.term {
                Term::Unary(how, a) => unary(how, &names[a], is_float(a)),
                Term::Binary(Binary::Div, [a, b]) if is_small(a) && is_small(b) && expression.constant(b).is_none() => {
                    small_quotient(&names[a], &names[b])
                }
                Term::Binary(how, [a, b]) => binary(how, [&names[a], &names[b]], is_float(a)),
                Term::Select([condition, a, b]) => format!("{} ? {} : {}", names[condition], names[a], names[b]),
                _ => {
                    let bits = match step.term {
                        Term::Read { input, offset } if input < expression.aligned.start => {
                            self.neighbour(node, window, at, offset.map(|side| side as isize)).swap_remove(input).name
                        }
                        Term::Read { input, .. } => {
                            self.channels(&node.inputs[input..=input], at, in_patch).remove(0).name
                        }
                        Term::Parameter { bits, .. } => {
                            let pointer = self.tables.once(step, "int", || vec![bits]);
                            self.emitter.int(format!("__ldg({pointer})"))
                        }
                        term => self.loaded(node, expression, (term, step.range), at, &names),
                    };
                    if step.range.is_some() {
                        names.push(bits);
                        continue;
                    }
                    format!("__int_as_float({bits})")
                }
            };
            names.push(self.emitter.typed(if step.range.is_some() { "int" } else { "float" }, source));
        }
        let result = |&step: &usize| match node.element.range() {
            None => self.emitter.value(format!("canonical(__float_as_int({}))", names[step]), Element::F32),
            Some(bounds) => {
                let step = expression.unclamped(step, bounds);
                let (low, high) = expression.steps[step].range.unwrap_or(bounds);
                self.emitter.saturated(&names[step], (low.into(), high.into()), 0, node.element)
            }
        };
        expression.results.iter().map(result).collect()
    }

    /// The bits of a term that comes from a constant or a fetched picture.
    fn loaded(
        &mut self,
        node: &Node,
        expression: &Expression,
        (term, range): (Term, Range),
        at: At,
        names: &[String],
    ) -> String {
        let (entries, index) = match term {
            Term::Constant(bits) => return format!("((int){bits}u)"),
            Term::Fetch { input, at } => {
                let [x, y] =
                    at.map(|step| Coord::new(names[step].clone(), expression.steps[step].range.unwrap_or_default()));
                return self.channels(&node.inputs[input..=input], [&x, &y], false).remove(0).name;
            }
            Term::Lookup { table, index } => (&*expression.tables[table], names[index].clone()),
            Term::Along(line) => {
                let (axis, entries) = &expression.lines[line];
                let index = at[*axis].clamped(self.emitter, entries.len() as u32).to_string();
                if entries.iter().copied().eq(0..entries.len() as u32) {
                    return index;
                }
                (entries, index)
            }
            _ => unreachable!("the other terms are computed or read"),
        };
        let kind = narrowest(&[], range).0;
        let pointer = self.tables.once(entries, kind, || narrowest(entries, range).1);
        self.emitter.int(format!("__ldg({pointer} + {index})"))
    }
}
