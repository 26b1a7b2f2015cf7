//! Chooses each step's lane and instruction. Every step gets one, and those that fusing left unread are dropped after.

use super::code::{Block, Code, Instruction, Kernel, Lane, Place, allot_registers, number_places, repeated};
use crate::primitive::formula::{Binary, Expression, Range, Term, Unary};
use crate::surface::Element;

struct Compiler<'a> {
    expression: &'a Expression,
    instructions: Vec<Instruction>,
    uniforms: Vec<(usize, usize)>,
    is_uniform: Vec<bool>,
    constants: Vec<Block>,
    /// The bits of each step that is the same everywhere.
    values: Vec<Option<u32>>,
    /// For each step, the sample sizes that it is held in, the exact one first. Narrower ones may lack its top bits.
    held: Vec<Vec<(usize, Place)>>,
    readers: Vec<usize>,
}

/// The bytes of a line's or a table's entries.
pub(super) fn entry_bytes(expression: &Expression, is_wanted: impl Fn(Term) -> bool) -> usize {
    let steps = expression.steps.iter().filter(|step| is_wanted(step.term));
    steps.map(|step| Lane::of(step.range, 1).bytes()).max().unwrap_or(4)
}

pub(super) fn table_bytes(expression: &Expression, wanted: usize) -> usize {
    entry_bytes(expression, |term| matches!(term, Term::Lookup { table, .. } if table == wanted))
}

pub(super) fn compile(expression: &Expression, inputs: &[Element], output: Element) -> Code {
    let steps = &expression.steps;
    let mut compiler = Compiler {
        expression,
        instructions: Vec::new(),
        uniforms: Vec::new(),
        is_uniform: Vec::new(),
        constants: Vec::new(),
        values: Vec::new(),
        held: vec![Vec::new(); steps.len()],
        readers: vec![0; steps.len()],
    };
    let read = steps.iter().flat_map(|step| step.term.operands()).chain(expression.results.iter().copied());
    read.for_each(|step| compiler.readers[step] += 1);
    for (index, step) in steps.iter().enumerate() {
        let is_uniform = match step.term {
            Term::Read { .. } => false,
            Term::Along(line) => expression.lines[line].0 == 1,
            term => term.operands().iter().all(|&operand| compiler.is_uniform[operand]),
        };
        compiler.is_uniform.push(is_uniform);
        let is_constant =
            !matches!(step.term, Term::Read { .. } | Term::Along(_) | Term::Lookup { .. } | Term::Fetch { .. })
                && step.term.operands().iter().all(|&operand| compiler.values[operand].is_some());
        let value = is_constant.then(|| step.term.compute(steps, |operand| compiler.values[operand].unwrap_or(0)));
        compiler.values.push(value);
        if !is_uniform {
            let held = compiler.step(index, inputs);
            compiler.held[index].push(held);
        }
    }
    for (lane, &result) in expression.results.iter().enumerate() {
        let place = compiler.sized(result, output.bytes());
        let source = match place {
            Place::Register(source) if output != Element::F32 && compiler.instructions[source].result == place => {
                source
            }
            _ => {
                compiler.emit(Kernel::Copy, Lane::of(output.range(), output.bytes()), &[place], output.bytes());
                compiler.instructions.len() - 1
            }
        };
        compiler.instructions[source].result = Place::Output(lane);
    }
    let Compiler { mut instructions, uniforms, is_uniform, constants, values, .. } = compiler;
    let register_bytes = allot_registers(&mut instructions);
    Code {
        places: number_places(&mut instructions),
        instructions,
        row_steps: (0..steps.len()).filter(|&step| is_uniform[step] && values[step].is_none()).collect(),
        values: values.into_iter().map(Option::unwrap_or_default).collect(),
        constants,
        uniforms,
        register_bytes,
    }
}

impl Compiler<'_> {
    fn range(&self, step: usize) -> Range {
        self.expression.steps[step].range
    }

    fn emit(&mut self, kernel: Kernel, lane: Lane, operands: &[Place], bytes: usize) -> (usize, Place) {
        let (operands, result) = (operands.iter().copied().collect(), Place::Register(self.instructions.len()));
        self.instructions.push(Instruction { kernel, lane, operands, result, bytes, slots: [0; 5] });
        (bytes, result)
    }

    /// Runs `kernel` on steps in `lane`, for a result of the same size.
    fn apply(&mut self, kernel: Kernel, lane: Lane, steps: &[usize]) -> (usize, Place) {
        let operands: Vec<Place> = steps.iter().map(|&step| self.sized(step, lane.bytes())).collect();
        self.emit(kernel, lane, &operands, lane.bytes())
    }

    /// A step in samples of `bytes`.
    fn sized(&mut self, step: usize, bytes: usize) -> Place {
        if let Some(&(_, place)) = self.held[step].iter().find(|held| held.0 == bytes) {
            return place;
        }
        let place = if let Some(bits) = self.values[step] {
            self.constants.push(Block([repeated(bits, bytes); 16]));
            Place::Constant(self.constants.len() - 1)
        } else if self.is_uniform[step] {
            self.uniforms.push((step, bytes));
            Place::Uniform(self.uniforms.len() - 1)
        } else if let Some((source, kernel, lane)) = self.wider_shift(step, bytes) {
            self.apply(kernel, lane, &[source]).1
        } else {
            let target =
                Lane::INTEGERS.into_iter().filter(|lane| lane.bytes() == bytes && lane.holds(self.range(step)));
            let fitting = target.clone().next().filter(|_| self.held[step][0].0 > bytes);
            let mut clamps = target.filter_map(|lane| Some((lane, self.expression.unclamped(step, lane.range()?))));
            let (kernel, source) = match clamps.find(|&(_, source)| source != step && self.held[source][0].0 > bytes) {
                Some((lane, source)) => (Kernel::Saturate(lane), source),
                None => (fitting.map_or(Kernel::Resize, Kernel::Narrow), step),
            };
            let (from, place) = self.held[source][0];
            self.emit(kernel, Lane::of(self.range(source), from), &[place], bytes).1
        };
        self.held[step].push((bytes, place));
        place
    }

    /// A shift of a byte is done again in `bytes` if others read that byte, as they probably want it widened too.
    fn wider_shift(&self, step: usize, bytes: usize) -> Option<(usize, Kernel, Lane)> {
        let Term::Binary(Binary::ShiftRight, [source, by]) = self.expression.steps[step].term else { return None };
        let pays = self.held[step][0].0 == 1 && self.readers[source] > 1;
        pays.then_some((
            source,
            Kernel::ShiftRight(self.expression.constant(by)? as u32),
            Lane::of(self.range(source), bytes),
        ))
    }

    /// The lane that costs least for `operands`, among those that hold all of `exact`.
    fn lane(&self, exact: &[usize], operands: &[usize], least_bytes: usize) -> Lane {
        let conversion = |step: usize, bytes: usize| match &self.held[step][..] {
            held if self.is_uniform[step] || held.iter().any(|held| held.0 == bytes) => 0,
            held => held[0].0.max(bytes),
        };
        let cost =
            |lane: &Lane| lane.bytes() + operands.iter().map(|&step| conversion(step, lane.bytes())).sum::<usize>();
        let suits = |lane: &Lane| lane.bytes() >= least_bytes && exact.iter().all(|&step| lane.holds(self.range(step)));
        Lane::INTEGERS.into_iter().filter(suits).min_by_key(cost).unwrap_or(Lane::F32)
    }

    /// The operands of `step`, if it is `how` of them, varies along the row, and has no other reader.
    fn absorbed(&self, step: usize, how: Binary) -> Option<[usize; 2]> {
        match self.expression.steps[step].term {
            Term::Binary(its, operands) if its == how && self.readers[step] == 1 && !self.is_uniform[step] => {
                Some(operands)
            }
            _ => None,
        }
    }

    /// An unsigned lane that holds all of `steps`.
    fn unsigned(&self, steps: &[usize]) -> Option<Lane> {
        [Lane::U8, Lane::U16].into_iter().find(|lane| steps.iter().all(|&step| lane.holds(self.range(step))))
    }

    /// The operands of a step that is `a <= b ? c : 0`.
    fn gated(&self, step: usize) -> Option<[usize; 3]> {
        let Term::Select([condition, c, zero]) = self.expression.steps[step].term else { return None };
        let [a, b] = self.absorbed(condition, Binary::AtMost)?;
        (self.expression.constant(zero) == Some(0)).then_some([a, b, c])
    }

    fn between(&self, step: usize) -> Option<(Kernel, Lane, Vec<usize>)> {
        let [low, value, inner] = self.gated(step)?;
        let [_, high, kept] = self.gated(inner).filter(|operands| operands[0] == value)?;
        let operands = [low, value, high, kept];
        Some((Kernel::Between, self.unsigned(&operands)?, operands.to_vec()))
    }

    /// One instruction for a step and the one before, where there is such.
    fn fused(&self, index: usize) -> Option<(Kernel, Lane, Vec<usize>)> {
        let on_unsigned = |kernel, step, how| {
            let operands = self.absorbed(step, how)?;
            Some((kernel, self.unsigned(&operands)?, operands.to_vec()))
        };
        match self.expression.steps[index].term {
            Term::Unary(Unary::Abs, a) => on_unsigned(Kernel::AbsDiff, a, Binary::Sub),
            Term::Binary(Binary::Max, [a, b]) if self.expression.constant(b) == Some(0) => {
                on_unsigned(Kernel::SubSaturated, a, Binary::Sub)
            }
            Term::Binary(Binary::Min, [a, b]) => on_unsigned(Kernel::AddSaturated, a, Binary::Add)
                .filter(|(_, lane, _)| lane.range().map(|(_, top)| top) == self.expression.constant(b)),
            Term::Binary(Binary::ShiftRight, [a, b]) => {
                let shift = u32::try_from(self.expression.constant(b)? - 16).ok()?;
                on_unsigned(Kernel::MulHigh(shift), a, Binary::Mul).filter(|(_, lane, _)| *lane == Lane::U16)
            }
            Term::Binary(Binary::Add, [a, b]) => {
                // The later product, so that a running sum frees each one's operands at once.
                let product = |(product, addend)| Some((self.absorbed(product, Binary::Mul)?, addend));
                let ([a, b], c) = [(a.max(b), a.min(b)), (a.min(b), a.max(b))].into_iter().find_map(product)?;
                Some((Kernel::MulAdd, self.lane(&[index], &[a, b, c], 2), vec![a, b, c]))
            }
            Term::Select([condition, c, d]) => {
                if let Some(between) = self.between(index) {
                    return Some(between);
                }
                let Term::Binary(how, [a, b]) = self.expression.steps[condition].term else { return None };
                let (compared, chosen) = (self.lane(&[a, b], &[a, b], 1), self.lane(&[index], &[c, d], 1));
                let pays = how.compares() && !self.is_uniform[condition] && compared.bytes() == chosen.bytes();
                pays.then(|| (Kernel::Choose(how), compared, vec![a, b, c, d]))
            }
            _ => None,
        }
    }

    fn step(&mut self, index: usize, inputs: &[Element]) -> (usize, Place) {
        if let Some((kernel, lane, operands)) = self.fused(index) {
            return self.apply(kernel, lane, &operands);
        }
        let term = self.expression.steps[index].term;
        match term {
            Term::Read { input, offset } => (inputs[input].bytes(), Place::Read { input, offset }),
            Term::Along(line) => (entry_bytes(self.expression, |other| other == term), Place::Columns(line)),
            Term::Lookup { table, index } => {
                self.look_up(index, Place::Table(table), table_bytes(self.expression, table))
            }
            Term::Fetch { input, at: [x, y] } if self.is_uniform[y] => {
                self.look_up(x, Place::Fetched { input, row: Some(y) }, inputs[input].bytes())
            }
            Term::Fetch { input, at: [x, y] } => {
                let operands = [self.sized(x, 2), self.sized(y, 2), Place::Fetched { input, row: None }];
                self.emit(Kernel::Fetch, Lane::U16, &operands, inputs[input].bytes())
            }
            Term::Unary(Unary::Abs, a) => self.apply(Kernel::Unary(Unary::Abs), self.lane(&[a, index], &[a], 2), &[a]),
            Term::Unary(how, a) => self.apply(Kernel::Unary(how), Lane::F32, &[a]),
            Term::Binary(how, operands) => self.binary(index, how, operands),
            Term::Select(operands @ [condition, ..]) => {
                let least_bytes = Lane::of(self.range(condition), 1).bytes();
                let lane = Lane::of(self.range(index), self.lane(&[index], &operands, least_bytes).bytes());
                self.apply(Kernel::Select, lane, &operands)
            }
            Term::Constant(_) | Term::Parameter { .. } => unreachable!("constants are uniform"),
        }
    }

    fn look_up(&mut self, index: usize, table: Place, bytes: usize) -> (usize, Place) {
        let entries = self.range(index).map_or(0, |(_, high)| high as usize + 1);
        let lane = if entries <= 256 && (bytes == 1 || self.held[index][0].0 == 1) { Lane::U8 } else { Lane::U16 };
        let operands = [self.sized(index, lane.bytes()), table];
        self.emit(Kernel::Lookup(entries), lane, &operands, bytes)
    }

    fn binary(&mut self, index: usize, how: Binary, operands @ [a, b]: [usize; 2]) -> (usize, Place) {
        let is_small = |step| self.range(step).is_some_and(|(low, high)| low > -1 << 23 && high < 1 << 23);
        let (kernel, lane) = match how {
            _ if self.range(a).is_none() => (Kernel::Binary(how), Lane::F32),
            // These give the right low bits from their operands' low bits.
            Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or | Binary::Xor => {
                (Kernel::Binary(how), self.lane(&[index], &operands, 1))
            }
            Binary::Div if is_small(a) && is_small(b) => (Kernel::SmallDiv, self.lane(&[a, b, index], &operands, 2)),
            Binary::Div => (Kernel::Binary(how), Lane::I32),
            Binary::ShiftRight => {
                let (lane, shift) = (self.lane(&[a], &[a], 1), self.expression.constant(b).unwrap_or(0) as u32);
                return self.apply(Kernel::ShiftRight(shift.min(8 * lane.bytes() as u32 - 1)), lane, &[a]);
            }
            _ => (Kernel::Binary(how), self.lane(&operands, &operands, 1)),
        };
        self.apply(kernel, lane, &operands)
    }
}
