//! Formulas, as instructions that each take a stretch of a row, which is short enough to stay in cache.

mod code;
mod compile;
mod fetch;
mod kernels;
mod native;

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use code::{Code, Place, repeated};
use kernels::{BLOCK, Stream};

use super::surround::Surround;
use super::{Blob, Row, Shape, Span, Task};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::ring::{CHUNK, MARGIN, padded_bytes};
use crate::isa::{Isa, with_simd};
use crate::primitive::formula::{Expression, Term};
use crate::primitive::{Border, Node, Program};
use crate::surface::Element;

/// What all registers may take of the first-level cache.
const REGISTER_BYTES: usize = 20 << 10;

pub(super) struct FormulaTask {
    shape: Shape,
    expression: Arc<Expression>,
    code: Code,
    /// Those of its instructions that have machine code.
    runs: Vec<native::Run>,
    inputs: Vec<Element>,
    output_bytes: usize,
    /// Whether any value must be worked out before each row.
    has_uniforms: bool,
    surround: Option<Surround>,
    /// Padded to whole chunks, as is the stretch that the instructions take at a time.
    width: usize,
    stretch: usize,
    tables: Vec<Span<u8>>,
    /// With the bytes of an entry.
    lines: Vec<(Span<u8>, usize)>,
    /// Where the uniforms, the steps' values, a line of zeros and the located places lie in the spare memory, after the registers.
    spare: [usize; 4],
}

/// A place's start in this row, and the bytes by which each pixel along the row moves that.
type Located = (Stream, usize);

/// Where a row's rings and spare memory start.
struct Places<'a> {
    row: &'a Row<'a>,
    earlier: *const u8,
    spare: *mut u8,
    own: *mut u8,
    values: &'a [u32],
}

fn packed(entries: impl Iterator<Item = u32>, bytes: usize) -> Vec<u8> {
    entries.flat_map(|entry| entry.to_le_bytes().into_iter().take(bytes)).collect()
}

fn sample(bytes: &[u8], element: Element) -> u32 {
    match element {
        Element::U8 => bytes[0].into(),
        Element::U16 | Element::F16 => u16::from_le_bytes([bytes[0], bytes[1]]).into(),
        Element::I16 => i16::from_le_bytes([bytes[0], bytes[1]]) as u32,
        Element::F32 => bytemuck::pod_read_unaligned(&bytes[..4]),
    }
}

impl FormulaTask {
    pub(super) fn new(
        expression: &Arc<Expression>,
        program: &Program,
        node: &Node,
        lookups: &mut Blob,
        maps: &mut Blob,
    ) -> Self {
        let inputs: Vec<Element> = node.inputs.iter().map(|input| program.nodes[input.node].element).collect();
        let code = compile::compile(expression, &inputs, node.element);
        let width = padded_bytes(node.size.width as usize, 1);
        let stretches = (width * code.register_bytes).div_ceil(REGISTER_BYTES).max(1);
        let stretch = width.div_ceil(stretches).next_multiple_of(CHUNK);
        let table = |(index, entries): (usize, &Arc<Vec<u32>>)| {
            let bytes = compile::table_bytes(expression, index);
            lookups.shared(entries, || packed(entries.iter().copied(), bytes))
        };
        let line = |(index, (axis, entries)): (usize, &(usize, Vec<u32>))| {
            let bytes = compile::entry_bytes(expression, |term| term == Term::Along(index));
            let padded = entries.iter().copied().cycle().take(if *axis == 0 { width } else { 0 });
            (maps.add(&packed(padded, bytes)), bytes)
        };
        let uniforms = stretch * code.register_bytes;
        let values = uniforms + code.uniforms.len() * BLOCK;
        let zeros = values + size_of::<u32>() * expression.steps.len().next_multiple_of(16);
        let needs_zeros = expression.radius[1] > 0 && expression.border == Border::Zero;
        let located = zeros + if needs_zeros { width * inputs[0].bytes() + 2 * MARGIN } else { 0 };
        let spare = located + code.places.len() * size_of::<Located>();
        Self {
            shape: Shape { spare, ..Shape::of(node) },
            surround: node.primitive.neighbourhood().map(|around| Surround::new(around, node)),
            tables: expression.tables.iter().enumerate().map(table).collect(),
            lines: expression.lines.iter().enumerate().map(line).collect(),
            spare: [uniforms, values, zeros, located],
            expression: expression.clone(),
            has_uniforms: !code.row_steps.is_empty() || inputs.len() > expression.aligned.end,
            code,
            runs: Vec::new(),
            inputs,
            output_bytes: node.element.bytes(),
            width,
            stretch,
        }
    }

    /// Computes what is the same all along the row, and spreads what the instructions read over a block.
    fn prepare_uniforms(&self, Row { y, inputs, earlier, spare, .. }: &mut Row) {
        let [uniforms, values, zeros, _] = self.spare;
        let (blocks, values) = spare[uniforms..zeros].split_at_mut(values - uniforms);
        let (blocks, values) = (cast_slice_mut::<u8, [u32; BLOCK / 4]>(blocks), cast_slice_mut::<u8, u32>(values));
        let fetch = |input: usize, [x, y]: [isize; 2]| {
            let element = self.inputs[input];
            sample(&earlier[inputs[input].at(y as usize) + x as usize * element.bytes()..], element)
        };
        values[..self.code.values.len()].copy_from_slice(&self.code.values);
        for &step in &self.code.row_steps {
            values[step] = self.expression.evaluate(step, values, [0, *y], fetch);
        }
        for (block, &(step, bytes)) in blocks.iter_mut().zip(&self.code.uniforms) {
            block.fill(repeated(values[step], bytes));
        }
    }

    fn prepare_borders(&self, surround: &Surround, Row { y, inputs, earlier, spare, .. }: &mut Row) {
        for row in surround.rows(*y) {
            let Some(row) = row else {
                spare[self.spare[2]..self.spare[3]].fill(0);
                continue;
            };
            for input in &inputs[..self.expression.aligned.start] {
                surround.extend(earlier, input.at(row), self.inputs[0].bytes());
            }
        }
    }

    #[inline(always)]
    fn locate(&self, place: Place, places: &Places) -> Located {
        let Row { y, inputs, earlier, ring, operands, .. } = places.row;
        let (start, bytes) = match place {
            Place::Register(before) => (places.spare.wrapping_add(before * self.stretch).cast_const(), 0),
            Place::Constant(index) => {
                return (Stream { start: self.code.constants[index].0.as_ptr().cast(), step: 0 }, 0);
            }
            Place::Uniform(index) => {
                return (Stream { start: places.spare.wrapping_add(self.spare[0] + index * BLOCK), step: 0 }, 0);
            }
            Place::Read { input, .. } if self.expression.aligned.contains(&input) => {
                (inputs[input].line(*y, earlier, operands).as_ptr(), self.inputs[input].bytes())
            }
            Place::Read { input, offset: [dx, dy] } => {
                let row = self.surround.as_ref().and_then(|surround| surround.row(*y, dy as isize));
                let zeros = places.spare.wrapping_add(self.spare[2] + MARGIN).cast_const();
                let line = row.map_or(zeros, |row| places.earlier.wrapping_add(inputs[input].at(row)));
                let bytes = self.inputs[input].bytes();
                (line.wrapping_offset(dx as isize * bytes as isize), bytes)
            }
            Place::Columns(line) => (self.lines[line].0.of(operands.maps).as_ptr(), self.lines[line].1),
            Place::Table(table) => (self.tables[table].of(operands.lookups).as_ptr(), 0),
            Place::Fetched { input, row } => {
                let start = inputs[input].at(row.map_or(0, |step| places.values[step] as usize));
                let ring = inputs[input].ring;
                return (Stream { start: places.earlier.wrapping_add(start), step: ring.lanes * ring.line }, 0);
            }
            Place::Output(lane) => (places.own.wrapping_add(ring.offset(*y, lane)).cast_const(), self.output_bytes),
        };
        (Stream { start, step: BLOCK }, bytes)
    }

    #[inline(always)]
    fn compute<S: Arch>(&self, simd: S, located: &[Located], width: usize, streams: bool) {
        let stretch = if self.code.register_bytes == 0 { width.max(1) } else { self.stretch };
        for x in (0..width).step_by(stretch) {
            let place = |slot: usize| {
                // SAFETY: slots are numbers of places, all of which are located.
                let (Stream { start, step }, bytes) = unsafe { *located.get_unchecked(slot) };
                Stream { start: start.wrapping_add(x * bytes), step }
            };
            let mut runs = self.runs.iter().peekable();
            let mut next = 0;
            while let Some(instruction) = self.code.instructions.get(next) {
                if let Some(run) = runs.next_if(|run| run.instructions.start == next) {
                    // SAFETY: as below, and the runs were made for this processor.
                    unsafe { run.call(|slot| place(slot).start, stretch.min(width - x), streams) };
                    next = run.instructions.end;
                    continue;
                }
                next += 1;
                let stream = |slot: usize| place(instruction.slots[slot]);
                // SAFETY: lines are padded to whole chunks and have margins for neighbours, and registers hold a
                // stretch. Indices keep their bounds whatever the padding holds, since those hold for any samples.
                unsafe {
                    kernels::run(
                        simd,
                        instruction,
                        |operand| stream(operand + 1),
                        (stream(0).start.cast_mut(), streams && matches!(instruction.result, Place::Output(_))),
                        stretch.min(width - x),
                    )
                };
            }
        }
    }
}

impl Task for FormulaTask {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn assemble(&mut self, isa: Isa) {
        self.runs = native::runs(&self.code, isa);
    }

    fn reads_in_place(&self, input: usize) -> bool {
        self.expression.aligned.contains(&input)
    }

    fn writes_in_place(&self) -> bool {
        true
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        match &self.surround {
            Some(surround) => surround.rows(row).flatten().for_each(visit),
            None => visit(row),
        }
    }

    fn run(&self, row: &mut Row) {
        if self.has_uniforms {
            self.prepare_uniforms(row);
        }
        self.surround.iter().for_each(|surround| self.prepare_borders(surround, row));
        let (earlier, spare, own) =
            (row.earlier.as_ptr(), row.spare[..self.shape.spare].as_mut_ptr(), row.own.as_mut_ptr());
        // SAFETY: they lie in the spare memory, where no instruction writes.
        let values =
            unsafe { std::slice::from_raw_parts(spare.add(self.spare[1]).cast(), self.expression.steps.len()) };
        let places = Places { row, earlier, spare, own, values };
        if let Some(run) = self.runs.first().filter(|run| run.instructions.len() == self.code.instructions.len()) {
            let start = |slot: usize| self.locate(self.code.places[slot], &places).0.start;
            // SAFETY: as in `compute`. A lone run keeps nothing in the registers' memory.
            return unsafe { run.call(start, row.count * self.width, row.streams) };
        }
        let located = spare.wrapping_add(self.spare[3]).cast::<Located>();
        // SAFETY: the spare memory has room for each, on a cache line, where no instruction writes.
        let located = unsafe {
            self.code
                .places
                .iter()
                .enumerate()
                .for_each(|(slot, &place)| located.add(slot).write(self.locate(place, &places)));
            std::slice::from_raw_parts(located, self.code.places.len())
        };
        with_simd!(row.isa, simd => self.compute(simd, located, row.count * self.width, row.streams));
    }
}
