//! A formula as engines see it, and the meaning of its steps.

use std::ops;
use std::sync::Arc;

use crate::primitive::scalar::canonical;
use crate::primitive::{Border, Neighbourhood, Work};

/// The bounds of an integer, or `None` for a float.
pub type Range = Option<(i32, i32)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Unary {
    Abs,
    Sqrt,
    ToFloat,
    /// A float, clamped to these bounds and rounded to the nearest even integer. A NaN gives the lower.
    Round(i32, i32),
}

/// Both operands are integers, or both are floats. Comparisons give the integer 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Integers round towards zero, and give 0 for a divisor of 0.
    Div,
    /// `a < b ? a : b`.
    Min,
    /// `a > b ? a : b`.
    Max,
    And,
    Or,
    Xor,
    /// By a constant from 1 to 31.
    ShiftRight,
    Less,
    AtMost,
    Equal,
}

/// Operands are earlier steps, and inputs are the node's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Term {
    Constant(u32),
    /// A constant that may change between frames. Its number keeps it apart from another of the same value.
    Parameter {
        number: usize,
        bits: u32,
    },
    Read {
        input: usize,
        offset: [i32; 2],
    },
    /// The pixel's entry of one of the lines.
    Along(usize),
    /// The index lies inside the table.
    Lookup {
        table: usize,
        index: usize,
    },
    /// The coordinates lie inside the input.
    Fetch {
        input: usize,
        at: [usize; 2],
    },
    Unary(Unary, usize),
    Binary(Binary, [usize; 2]),
    /// The second where the first, an integer, is not 0, else the third.
    Select([usize; 3]),
}

impl Term {
    pub(crate) fn operands_mut(&mut self) -> &mut [usize] {
        match self {
            Self::Constant(_) | Self::Parameter { .. } | Self::Read { .. } | Self::Along(_) => &mut [],
            Self::Lookup { index: operand, .. } | Self::Unary(_, operand) => std::slice::from_mut(operand),
            Self::Fetch { at: operands, .. } | Self::Binary(_, operands) => operands,
            Self::Select(operands) => operands,
        }
    }

    pub(crate) fn operands(mut self) -> heapless::Vec<usize, 3> {
        self.operands_mut().iter().copied().collect()
    }

    /// The bits of an arithmetic term, from those of its operands among `steps`.
    pub(crate) fn compute(self, steps: &[Step], bits: impl Fn(usize) -> u32) -> u32 {
        let (integer, float) = (|step| bits(step) as i32, |step| f32::from_bits(bits(step)));
        match self {
            Self::Constant(bits) | Self::Parameter { bits, .. } => bits,
            Self::Unary(Unary::Abs, a) if steps[a].range.is_some() => integer(a).unsigned_abs(),
            Self::Unary(Unary::Abs, a) => float(a).abs().to_bits(),
            Self::Unary(Unary::Sqrt, a) => float(a).sqrt().to_bits(),
            Self::Unary(Unary::ToFloat, a) => (integer(a) as f32).to_bits(),
            Self::Unary(Unary::Round(low, _), a) if float(a).is_nan() => low as u32,
            Self::Unary(Unary::Round(low, high), a) => (float(a).round_ties_even() as i32).clamp(low, high) as u32,
            Self::Binary(how, [a, b]) if steps[a].range.is_some() => how.of_integers(integer(a), integer(b)) as u32,
            Self::Binary(how, [a, b]) => how.of_floats(float(a), float(b)),
            Self::Select([condition, a, b]) => bits(if bits(condition) != 0 { a } else { b }),
            _ => unreachable!("the other terms read memory"),
        }
    }
}

impl Binary {
    pub(crate) fn compares(self) -> bool {
        matches!(self, Self::Less | Self::AtMost | Self::Equal)
    }

    fn of_integers(self, a: i32, b: i32) -> i32 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a.checked_div(b).unwrap_or(0),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftRight => a >> b,
            Self::Less => (a < b).into(),
            Self::AtMost => (a <= b).into(),
            Self::Equal => (a == b).into(),
        }
    }

    fn of_floats(self, a: f32, b: f32) -> u32 {
        let result = match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min if a < b => a,
            Self::Max if a > b => a,
            Self::Min | Self::Max => b,
            Self::Less => return (a < b).into(),
            Self::AtMost => return (a <= b).into(),
            Self::Equal => return (a == b).into(),
            Self::And | Self::Or | Self::Xor | Self::ShiftRight => unreachable!("floats have no bitwise steps"),
        };
        result.to_bits()
    }
}

/// One value of a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Step {
    pub term: Term,
    /// It holds for any samples of the inputs' elements.
    pub range: Range,
}

/// The node's inputs are those read at neighbours, then those read only at the pixel, then those fetched from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Expression {
    pub steps: Arc<[Step]>,
    /// The step of each lane, which fits the node's element.
    pub results: Vec<usize>,
    pub tables: Vec<Arc<Vec<u32>>>,
    /// An axis, and an entry for each pixel along it.
    pub lines: Vec<(usize, Vec<u32>)>,
    /// The inputs that are read only at the pixel.
    pub aligned: ops::Range<usize>,
    pub radius: [usize; 2],
    pub border: Border,
    pub is_placeless: bool,
}

impl Expression {
    /// The bits of step `index` at `pixel`, where `values` has its operands'. `sample` gives an input's sample at
    /// coordinates that only the border rule can bring inside.
    pub(crate) fn evaluate(
        &self,
        index: usize,
        values: &[u32],
        pixel: [usize; 2],
        sample: impl Fn(usize, [isize; 2]) -> u32,
    ) -> u32 {
        match self.steps[index].term {
            Term::Read { input, offset } => sample(input, [0, 1].map(|at| pixel[at] as isize + offset[at] as isize)),
            Term::Along(line) => self.lines[line].1[pixel[self.lines[line].0]],
            Term::Lookup { table, index } => self.tables[table][values[index] as usize],
            Term::Fetch { input, at } => sample(input, at.map(|step| values[step] as isize)),
            term => term.compute(&self.steps, |step| values[step]),
        }
    }

    /// The bits of one lane at `pixel`. `values` is room for the steps'.
    pub(crate) fn result(
        &self,
        lane: usize,
        values: &mut Vec<u32>,
        pixel: [usize; 2],
        sample: impl Fn(usize, [isize; 2]) -> u32,
    ) -> u32 {
        let last = self.results[lane];
        values.clear();
        (0..=last).for_each(|step| values.push(self.evaluate(step, values, pixel, &sample)));
        if self.steps[last].range.is_some() { values[last] } else { canonical(f32::from_bits(values[last])) }
    }

    /// The step whose saturation to `(low, high)` is `step`, which lies in that range.
    pub(crate) fn unclamped(&self, mut step: usize, (low, high): (i32, i32)) -> usize {
        loop {
            step = match self.steps[step].term {
                Term::Binary(Binary::Max, [a, b]) if self.constant(b) == Some(low) => a,
                Term::Binary(Binary::Min, [a, b]) if self.constant(b) == Some(high) => a,
                _ => return step,
            };
        }
    }

    /// The value of an integer constant.
    pub(crate) fn constant(&self, step: usize) -> Option<i32> {
        self.steps[step].range.and_then(|(low, high)| (low == high).then_some(low))
    }

    /// The same function of the pixels from the first to before the second, on each axis.
    pub(crate) fn within(&self, extent: [[u32; 2]; 2]) -> Self {
        let part = |(axis, line): &(usize, Vec<u32>)| {
            (*axis, line[extent[*axis][0] as usize..extent[*axis][1] as usize].to_vec())
        };
        Self { lines: self.lines.iter().map(part).collect(), ..self.clone() }
    }

    pub(crate) fn neighbourhood(&self) -> Option<Neighbourhood> {
        (self.aligned.start > 0).then_some(Neighbourhood { radius: self.radius, border: self.border })
    }

    /// One lane's share.
    pub(crate) fn work(&self) -> Work {
        let count = |counts: fn(&Term) -> bool| self.steps.iter().filter(|step| counts(&step.term)).count();
        let arithmetic = count(|term| matches!(term, Term::Unary(..) | Term::Binary(..) | Term::Select(_)));
        let lookups = count(|term| matches!(term, Term::Lookup { .. } | Term::Fetch { .. }));
        let [arithmetic, lookups] = [arithmetic.max(1), lookups].map(|steps| steps.div_ceil(self.results.len()));
        Work { arithmetic, lookups, multiply_adds: arithmetic }
    }
}
