//! A formula while it is being written. Equal steps are shared, and those that change nothing are left out.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Binary, Range, Step, Term, Unary, bounds};
use crate::Size;
use crate::primitive::{Border, Channel, StageError};

const MAX_STEPS: usize = 8192;
/// Engines round by adding a number so large that the sum has no fraction bits, which is right up to this.
const LARGEST_ROUNDED: i32 = 1 << 22;

#[derive(Default)]
pub(super) struct Steps {
    pub(super) list: Vec<Step>,
    known: HashMap<Step, usize>,
    pub(super) inputs: Vec<Channel>,
    pub(super) tables: Vec<Arc<Vec<u32>>>,
    pub(super) lines: Vec<(usize, Vec<u32>)>,
    pub(super) border: Option<Border>,
    /// Its input and size.
    pub(super) first_read: Option<(usize, Size)>,
    /// The first.
    pub(super) error: Option<StageError>,
}

/// The place of `item` in `items`, to which it is added if it is new.
pub(super) fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

pub(super) fn misuse(need: impl Into<String>) -> StageError {
    StageError::new("the formula primitive was misused", format!("it needs {}", need.into()))
}

impl Steps {
    /// Notes the error, and returns a step to go on with.
    pub(super) fn refuse(&mut self, need: impl Into<String>) -> usize {
        self.error.get_or_insert_with(|| misuse(need));
        self.integer(0)
    }

    pub(super) fn input(&mut self, channel: Channel) -> usize {
        intern(&mut self.inputs, channel)
    }

    pub(super) fn table(&mut self, entries: Vec<u32>) -> usize {
        intern(&mut self.tables, Arc::new(entries))
    }

    pub(super) fn line(&mut self, axis: usize, entries: Vec<u32>) -> usize {
        intern(&mut self.lines, (axis, entries))
    }

    pub(super) fn integer(&mut self, number: i32) -> usize {
        self.push(Term::Constant(number as u32), Some((number, number)))
    }

    fn bits(&self, step: usize) -> Option<u32> {
        if let Term::Constant(bits) = self.list[step].term { Some(bits) } else { None }
    }

    pub(super) fn push(&mut self, term: Term, range: Range) -> usize {
        let folds = matches!(term, Term::Unary(..) | Term::Binary(..))
            && term.operands().iter().all(|&operand| self.bits(operand).is_some());
        let bits = match range {
            _ if folds => Some(term.compute(&self.list, |operand| self.bits(operand).unwrap_or(0))),
            Some((low, high)) if low == high => Some(low as u32),
            _ => None,
        };
        let constant = |bits| Step { term: Term::Constant(bits), range: range.map(|_| (bits as i32, bits as i32)) };
        let step = bits.map_or(Step { term, range }, constant);
        if self.list.len() == MAX_STEPS {
            self.error.get_or_insert_with(|| misuse(format!("fewer than {MAX_STEPS} steps")));
        }
        *self.known.entry(step).or_insert_with(|| {
            self.list.push(step);
            self.list.len() - 1
        })
    }

    fn push_integer(&mut self, term: Term, (low, high): (i64, i64)) -> usize {
        if let (Ok(low), Ok(high)) = (i32::try_from(low), i32::try_from(high)) {
            return self.push(term, Some((low, high)));
        }
        self.error.get_or_insert_with(|| {
            let message = format!("a step of the formula could be from {low} to {high}, which overflows 32 bits");
            StageError::new(message, "shift or clamp its operands first, or compute it in floats")
        });
        self.integer(0)
    }

    pub(super) fn unary(&mut self, how: Unary, a: usize) -> usize {
        let term = Term::Unary(how, a);
        match (how, self.list[a].range) {
            (Unary::Abs, Some((0.., _))) | (Unary::ToFloat, None) => a,
            (Unary::Abs, Some(range)) => self.push_integer(term, bounds::of_abs(range)),
            (Unary::Round(low, high), _) if low > high || low < -LARGEST_ROUNDED || high > LARGEST_ROUNDED => {
                self.refuse(format!("to round between ordered bounds from -{LARGEST_ROUNDED} to {LARGEST_ROUNDED}"))
            }
            (Unary::Round(low, high), None) => self.push(term, Some((low, high))),
            (Unary::Round(low, high), Some(_)) => {
                let [low, high] = [low, high].map(|bound| self.integer(bound));
                let raised = self.binary(Binary::Max, a, low);
                self.binary(Binary::Min, raised, high)
            }
            (Unary::Sqrt, Some(_)) => {
                let float = self.unary(Unary::ToFloat, a);
                self.unary(how, float)
            }
            (Unary::Abs | Unary::Sqrt | Unary::ToFloat, _) => self.push(term, None),
        }
    }

    pub(super) fn binary(&mut self, how: Binary, a: usize, b: usize) -> usize {
        use Binary::{Add, And, Div, Equal, Max, Min, Mul, Or, ShiftRight, Sub, Xor};
        let (Some(first), Some(second)) = (self.list[a].range, self.list[b].range) else {
            if matches!(how, And | Or | Xor | ShiftRight) {
                return self.refuse("integers for bitwise steps");
            }
            let operands = [a, b].map(|operand| self.unary(Unary::ToFloat, operand));
            return self.push(Term::Binary(how, operands), how.compares().then_some((0, 1)));
        };
        let commutes = matches!(how, Add | Mul | Min | Max | And | Or | Xor | Equal);
        match (how, second) {
            // Engines look for constants on the right.
            _ if commutes && self.bits(a).is_some() && self.bits(b).is_none() => self.binary(how, b, a),
            (Add | Sub | Or | Xor | ShiftRight, (0, 0)) | (Mul | Div, (1, 1)) => a,
            (Min, _) if first.1 <= second.0 => a,
            (Max, _) if first.0 >= second.1 => a,
            (Div, (divisor @ 2.., high)) if divisor == high && divisor.count_ones() == 1 && first.0 >= 0 => {
                let shift = self.integer(divisor.ilog2() as i32);
                self.binary(ShiftRight, a, shift)
            }
            _ => self.push_integer(Term::Binary(how, [a, b]), bounds::of_binary(how, first, second)),
        }
    }

    pub(super) fn select(&mut self, condition: usize, a: usize, b: usize) -> usize {
        let range = self.list[a].range.zip(self.list[b].range).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        let [a, b] = [a, b].map(|step| if range.is_some() { step } else { self.unary(Unary::ToFloat, step) });
        match self.list[condition].range {
            None => self.refuse("an integer to select by"),
            Some((0, 0)) => b,
            Some((low, high)) if a == b || low > 0 || high < 0 => a,
            Some(_) => self.push(Term::Select([condition, a, b]), range),
        }
    }
}
