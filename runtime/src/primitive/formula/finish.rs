//! From a written formula to a node.

use std::cell::RefCell;
use std::sync::Arc;

use super::steps::{Steps, intern, misuse};
use super::{Expression, Formula, Step, Term, Value};
use crate::primitive::{Border, Channel, Lowering, Node, Primitive, StageError};
use crate::surface::{Element, MAX_PLANES};

impl Lowering {
    /// One to four channels of `output`, each a [`Value`] that `results` computes for a pixel.
    ///
    /// Results are saturated to an integer element, floats after [`Value::round`]. A formula in which an integer
    /// could overflow, for any samples, is refused.
    ///
    /// ```
    /// # use planeflow::primitive::{Channel, Lowering, StageError};
    /// # use planeflow::surface::Element;
    /// fn dim_highlights(gray: Channel, lowering: &mut Lowering) -> Result<Vec<Channel>, StageError> {
    ///     lowering.formula(Element::U8, |pixel| {
    ///         let value = pixel.read(gray);
    ///         vec![value.gt(200).select((value + 200) >> 1, value)]
    ///     })
    /// }
    /// ```
    pub fn formula(
        &mut self,
        output: Element,
        results: impl for<'f> FnOnce(&'f Formula<'f>) -> Vec<Value<'f>>,
    ) -> Result<Vec<Channel>, StageError> {
        let formula = Formula { lowering: self, steps: RefCell::default() };
        let fitted =
            |value: Value| output.range().map_or_else(|| value.float(), |(low, high)| value.round(low, high)).step;
        let results = results(&formula).into_iter().map(fitted).collect();
        let steps = formula.steps.take();
        self.push_formula(steps, results, output)
    }

    fn push_formula(&mut self, steps: Steps, results: Vec<usize>, output: Element) -> Result<Vec<Channel>, StageError> {
        steps.error.clone().map_or(Ok(()), Err)?;
        let (first, size) = steps.first_read.ok_or_else(|| misuse("to read a channel, which gives its size"))?;
        if !(1..=MAX_PLANES).contains(&results.len()) {
            return Err(misuse("1 to 4 results"));
        }
        if steps.lines.iter().any(|(axis, line)| line.len() != [size.width, size.height][*axis] as usize) {
            return Err(misuse("an entry for each column or row"));
        }
        let (expression, inputs) = pruned(&steps, &results, first);
        if expression.aligned.start > 0 && self.describe(&inputs[..expression.aligned.start]).is_err() {
            return Err(misuse("to read the neighbours of at most 4 channels, of one element"));
        }
        if inputs.len() > Expression::MAX_INPUTS {
            return Err(misuse(format!("at most {} channels", Expression::MAX_INPUTS)));
        }
        let inputs =
            inputs.iter().map(|&input| Ok(self.cast_from_half(&[input])?[0])).collect::<Result<_, StageError>>()?;
        let element = if output == Element::F16 { Element::F32 } else { output };
        let is_live = expression.steps.iter().any(|step| matches!(step.term, Term::Parameter { .. }));
        let primitive = Primitive::Formula(Arc::new(expression));
        let channels = self.program.push(Node { primitive, inputs, size, element, lanes: results.len(), is_live });
        self.cast_all(&channels, output)
    }
}

impl Expression {
    pub(crate) const MAX_INPUTS: usize = 20;
}

/// What `results` need of `written`, with the inputs that it reads. Input `first` stands in if there are none.
fn pruned(written: &Steps, results: &[usize], first: usize) -> (Expression, Vec<Channel>) {
    let mut is_needed = vec![false; written.list.len()];
    results.iter().for_each(|&result| is_needed[result] = true);
    for (index, step) in written.list.iter().enumerate().rev() {
        if is_needed[index] {
            step.term.operands().into_iter().for_each(|operand| is_needed[operand] = true);
        }
    }
    let needed = || written.list.iter().copied().enumerate().filter(|&(index, _)| is_needed[index]);
    let reads = || {
        needed().filter_map(|(_, step)| match step.term {
            Term::Read { input, offset } => Some((input, offset)),
            _ => None,
        })
    };
    let (mut read, mut fetched, mut tables, mut lines) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    reads().filter(|&(_, offset)| offset != [0, 0]).for_each(|(input, _)| _ = intern(&mut read, input));
    let near = read.len();
    reads().for_each(|(input, _)| _ = intern(&mut read, input));
    read.extend(read.is_empty().then_some(first));

    let (mut steps, mut places) = (Vec::new(), vec![0; written.list.len()]);
    for (index, Step { mut term, range }) in needed() {
        term.operands_mut().iter_mut().for_each(|operand| *operand = places[*operand]);
        match &mut term {
            Term::Read { input, .. } => *input = intern(&mut read, *input),
            Term::Fetch { input, .. } => *input = read.len() + intern(&mut fetched, *input),
            Term::Lookup { table, .. } => *table = intern(&mut tables, *table),
            Term::Along(line) => *line = intern(&mut lines, *line),
            _ => {}
        }
        places[index] = steps.len();
        steps.push(Step { term, range });
    }
    let reach = |axis: usize| reads().map(|(_, offset)| offset[axis].unsigned_abs() as usize).max().unwrap_or(0);
    let expression = Expression {
        steps: steps.into(),
        results: results.iter().map(|&result| places[result]).collect(),
        tables: tables.iter().map(|&table| written.tables[table].clone()).collect(),
        lines: lines.iter().map(|&line| written.lines[line].clone()).collect(),
        aligned: near..read.len(),
        radius: [0, 1].map(reach),
        border: written.border.unwrap_or(Border::Replicate),
        is_placeless: near == 0 && fetched.is_empty() && lines.is_empty(),
    };
    (expression, read.iter().chain(&fetched).map(|&input| written.inputs[input]).collect())
}
