//! The code for a channel at a coordinate, written on demand.

use std::collections::HashMap;

use super::access::{Cells, load};
use super::coord::Coord;
use super::emitter::{Emitter, Tables, Value};
use super::tiling::{Phase, Tiler, Window};
use crate::hal::Bound;
use crate::primitive::{Channel, Combine, Gain, Matrix, Node, Primitive, Spatial, Table, phase};
use crate::surface::Element;

pub(super) type At<'a> = [&'a Coord; 2];

/// Writes the code of one patch. Any coordinate is safe to ask for, though only those inside mean anything.
pub(super) struct Evaluator<'a> {
    pub(super) bound: &'a Bound,
    pub(super) tiler: &'a Tiler<'a>,
    pub(super) phase: &'a Phase,
    pub(super) emitter: &'a mut Emitter,
    pub(super) tables: &'a mut Tables,
    pub(super) known: HashMap<(usize, [Coord; 2], bool), Vec<Value>>,
    /// For each warp that reads a window through a map, the entries of the patch's pixels, row by row.
    pub(super) maps: HashMap<usize, Vec<String>>,
}

/// The choice among four options by the Bayer phase of a pixel.
pub(super) fn by_phase(
    emitter: &mut Emitter,
    [x, y]: At,
    mut option: impl FnMut(&mut Emitter, [usize; 2]) -> String,
) -> String {
    y.by_parity(emitter, |emitter, row| x.by_parity(emitter, |emitter, column| option(emitter, [column, row])))
}

impl<'a> Evaluator<'a> {
    /// `in_patch` says that `at` is one of the patch's own pixels, for which the phase's windows were filled.
    pub(super) fn channels(&mut self, channels: &[Channel], at: At, in_patch: bool) -> Vec<Value> {
        let phase = self.phase;
        let program = &self.bound.program;
        let value = |&channel: &Channel| {
            let is_reused = in_patch && phase.reused.contains(&channel.node);
            match is_reused.then(|| phase.holder(program, channel)).flatten() {
                Some((window, lane)) => Cells::Window(window).sample(self.emitter, at, lane, window.element),
                None => self.node(channel.node, at, in_patch).swap_remove(channel.lane),
            }
        };
        channels.iter().map(value).collect()
    }

    /// What a stencil, resize or warp reads at `at`: from its window if it has one.
    pub(super) fn tap(&mut self, node: &Node, window: Option<&Window>, at: At) -> Vec<Value> {
        let tapped = node.tapped_and_aligned().0;
        let Some(window) = window else { return self.channels(tapped, at, false) };
        (0..tapped.len()).map(|lane| Cells::Window(window).sample(self.emitter, at, lane, window.element)).collect()
    }

    /// Whether `node` gives the same if left and right, or up and down, change places.
    fn is_alike_both_ways(&self, node: &Node) -> bool {
        match &node.primitive {
            // Floats are added in a fixed order.
            Primitive::Spatial(Spatial::Stencil(it)) => it.is_symmetric() && node.element.range().is_some(),
            Primitive::Matrix(_) | Primitive::Gain(_) | Primitive::Table(_) => true,
            _ => false,
        }
    }

    fn node(&mut self, index: usize, at: At, in_patch: bool) -> Vec<Value> {
        let key = (index, at.map(Coord::clone), in_patch);
        if let Some(values) = self.known.get(&key) {
            return values.clone();
        }
        let node: &'a Node = &self.bound.program.nodes[index];
        if at.iter().any(|at| at.direction.is_some()) && !self.is_alike_both_ways(node) {
            let [x, y] = at.map(|at| at.undirected(self.emitter));
            return self.node(index, [&x, &y], in_patch);
        }
        let window = self.phase.windows.iter().find(|window| in_patch && window.reader == index);
        let values = match &node.primitive {
            &Primitive::Load { input, plane } => {
                load(self.emitter, &self.bound.inputs[input], [input, plane], node.lanes, at)
            }
            Primitive::Formula(expression) => self.formula(node, expression, window, (at, in_patch)),
            Primitive::Spatial(spatial) => self.spatial(node, spatial, window, at),
            Primitive::Resample(resample) => self.resample(node, resample, window, at),
            Primitive::Gather(_) => self.gather(index, window, at),
            Primitive::Pad { inner, fill } => {
                let [x, y] = [at[0].plus(-(inner.x as i32)), at[1].plus(-(inner.y as i32))];
                let inside = format!("{} && {}", x.inside(inner.size.width), y.inside(inner.size.height));
                let values = self.tap(node, None, [&x, &y]);
                let padded = values
                    .iter()
                    .zip(fill)
                    .map(|(value, &fill)| format!("{inside} ? {} : {}", value.name, fill as i32));
                padded.map(|padded| self.emitter.value(padded, node.element)).collect()
            }
            _ if node.is_live => {
                let inputs = self.channels(&node.inputs, at, in_patch);
                self.live_point(node, &inputs, at)
            }
            _ => in_patch.then(|| self.gradient(node, at)).flatten().map(|value| vec![value]).unwrap_or_else(|| {
                let inputs = self.channels(&node.inputs, at, in_patch);
                self.point(node, &inputs, at)
            }),
        };
        self.known.insert(key, values.clone());
        values
    }

    fn point(&mut self, node: &Node, inputs: &[Value], at: At) -> Vec<Value> {
        let (first, is_float) = (&inputs[0].name, self.bound.program.feeder(node).element.range().is_none());
        let expression = match &node.primitive {
            Primitive::Matrix(matrix) => {
                return (0..node.lanes).map(|row| self.matrix(matrix, row, inputs, node)).collect();
            }
            Primitive::Combine(how) => return vec![self.combine(*how, &inputs[0], &inputs[1], node.element)],
            Primitive::Gain(gain) => self.gain(gain, first, node.element, at),
            Primitive::Table(table) => return vec![self.table(table, first, node.element)],
            Primitive::Threshold(level) if is_float => {
                format!("__int_as_float({first}) > __int_as_float({}) ? 255 : 0", level.to_bits() as i32)
            }
            Primitive::Threshold(level) => {
                // The difference is small, so its top byte is all sign.
                let difference = self.emitter.int(format!("{} - {first}", level.floor().clamp(-1e6, 1e6) as i32));
                return vec![self.emitter.byte(&difference, 3)];
            }
            Primitive::Scale([factor, offset]) => {
                format!("scale({first}, {}, {})", factor.to_bits() as i32, offset.to_bits() as i32)
            }
            Primitive::Cast if node.element == Element::F16 => format!("to_half({first})"),
            Primitive::Cast => format!("from_half({first})"),
            _ => unreachable!("only primitives that read one pixel come here"),
        };
        vec![self.emitter.value(expression, node.element)]
    }

    fn matrix(&mut self, matrix: &Matrix, row: usize, inputs: &[Value], node: &Node) -> Value {
        let bias = matrix.biases[row];
        let (mut sum, mut range) = (bias.to_string(), (i64::from(bias), i64::from(bias)));
        // Last input first, so that pixels which share their chroma share that part of the sum.
        for (input, &weight) in inputs.iter().zip(&matrix.weights[row]).rev().filter(|(_, weight)| **weight != 0) {
            sum = self.emitter.int(format!("{sum} + {weight} * {}", input.name));
            let ends = [input.range.0, input.range.1].map(|end| end * i64::from(weight));
            range = (range.0 + ends[0].min(ends[1]), range.1 + ends[0].max(ends[1]));
        }
        let sum = self.emitter.int(sum);
        self.emitter.saturated(&sum, range, matrix.shift, node.element)
    }

    fn gain(&mut self, gain: &Gain, sample: &str, output: Element, at: At) -> String {
        let [fraction, whole] = [0, 32].map(|shift| {
            by_phase(self.emitter, at, |_, [x, y]| ((gain.multipliers[phase(x, y)] >> shift) as i32).to_string())
        });
        format!("gain({sample}, {}, {fraction}, {whole}, {})", gain.black, output.range().unwrap_or_default().1)
    }

    fn table(&mut self, table: &Table, index: &str, output: Element) -> Value {
        let expression = match &table.coarse {
            Some(coarse) => {
                let entries = self.tables.once(table, "u16", || coarse.clone());
                let scaled = self.emitter.int(format!("(__ldg({entries} + ({index} >> 4)) + {index}) << 4"));
                let byte = self.emitter.byte(&scaled, 1);
                return if output == Element::U8 { byte } else { Value::new(byte.name, output) };
            }
            None if output == Element::U8 => {
                let bytes = || table.entries.iter().map(|&entry| entry as u8).collect();
                format!("__ldg({} + {index})", self.tables.once(table, "u8", bytes))
            }
            None => format!("__ldg({} + {index})", self.tables.once(table, "u16", || table.entries.clone())),
        };
        self.emitter.value(expression, output)
    }

    fn combine(&mut self, how: Combine, a: &Value, b: &Value, element: Element) -> Value {
        let (expression, high) = match how {
            Combine::Add => (format!("{} + {}", a.name, b.name), a.range.1 + b.range.1),
            Combine::AbsDiff => (format!("abs({} - {})", a.name, b.name), a.range.1.max(b.range.1)),
            Combine::Hypot => (format!("hypotenuse({}, {})", a.name, b.name), a.range.1 + b.range.1),
        };
        let result = self.emitter.int(expression);
        self.emitter.saturated(&result, (0, high), 0, element)
    }
}
