//! The primitives in SIMD, a row at a time.

mod formula;
mod gain;
mod load;
mod lookup;
mod matrix;
mod means;
mod moving;
mod pad;
mod point;
mod shuffle;
mod spatial;
mod store;
mod sum;
mod surround;
mod triple;

pub(super) use moving::{Sparse, moving};
pub(super) use shuffle::shuffle;
pub(super) use spatial::fused;
pub(super) use store::store;
pub(super) use triple::triple;

use super::in_place::InPlace;
use super::lookahead::Transfer;
use super::operands::{Blob, Operands, Span};
use super::ring::{Ring, padded_bytes};
use super::streaming;
use crate::isa::{Isa, Token};
use crate::primitive::{Node, Primitive, Program};
use crate::surface::Layout;

/// The memory that a task needs.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) rows: usize,
    pub(super) lanes: usize,
    /// Of one lane of a row, without margins.
    pub(super) bytes: usize,
    /// Bytes for its own use while it computes a row.
    pub(super) spare: usize,
}

impl Shape {
    fn of(node: &Node) -> Self {
        let bytes = padded_bytes(node.size.width as usize, node.element.bytes());
        Self { rows: node.size.height as usize, lanes: node.lanes, bytes, spare: 0 }
    }
}

/// One lane of an earlier task.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub(super) ring: Ring,
    pub(super) lane: usize,
    pub(super) in_place: Option<InPlace>,
}

impl Input {
    /// Where row `y`'s first sample lies in [`Row::earlier`].
    #[inline]
    fn at(&self, y: usize) -> usize {
        self.ring.start + self.ring.offset(y, self.lane)
    }

    /// Row `y` from its first sample on, for a task that [reads in place](Task::reads_in_place).
    #[inline]
    fn line<'a>(&self, y: usize, earlier: &'a [u8], operands: &'a Operands) -> &'a [u8] {
        match self.in_place.and_then(|plane| plane.row(operands, y)) {
            // SAFETY: whoever runs the code promises that the inputs are valid, and that nothing writes them.
            Some(row) => unsafe { row.as_ref() },
            None => &earlier[self.at(y)..],
        }
    }
}

/// All that a task may touch to compute row `y`.
pub(super) struct Row<'a> {
    pub(super) isa: Token,
    pub(super) y: usize,
    /// Rows from `y` on. A placeless task that works in place may get a band as one line, and one that
    /// [takes groups](Task::takes_groups) may get a group.
    pub(super) count: usize,
    /// Whether the last row that the task computed was `y - 1`, which its ring then still holds.
    pub(super) follows: bool,
    pub(super) inputs: &'a [Input],
    /// The earlier tasks' rings. Only their margins may be written.
    pub(super) earlier: &'a mut [u8],
    pub(super) ring: Ring,
    /// The task's own ring.
    pub(super) own: &'a mut [u8],
    /// Whether `own` is a row of the output that is best written past the caches.
    pub(super) streams: bool,
    /// Where a group's rows go, as far as this frame's surface lets them do without the ring.
    pub(super) output: Option<InPlace>,
    pub(super) spare: &'a mut [u8],
    /// Of whose output this thread alone writes the rows that it is asked to store.
    pub(super) operands: &'a Operands<'a>,
}

impl Row<'_> {
    /// Where each of `N` rows' line of `bytes` starts, and whether they are best written past the caches.
    fn results<const N: usize>(&mut self, lane: usize, bytes: usize) -> ([*mut u8; N], bool) {
        assert!(self.count == N && self.ring.offset(self.ring.rows - 1, lane) + bytes <= self.own.len());
        let (own, mut streams) = (self.own.as_mut_ptr(), true);
        if N == 1 {
            return ([own.wrapping_add(self.ring.offset(self.y, lane)); N], self.streams);
        }
        let start = |y: usize| {
            let line = self.output.and_then(|plane| plane.row(self.operands, y));
            streams &= line.is_some_and(|line| streaming::suits(self.operands, line.as_ptr().cast()));
            line.map_or(own.wrapping_add(self.ring.offset(y, lane)), |line| line.as_ptr().cast())
        };
        (std::array::from_fn(|index| self.y + index).map(start), streams)
    }
}

pub(super) trait Task: Send + Sync {
    fn shape(&self) -> Shape;

    /// Calls `visit` with each row of the inputs that `row` reads.
    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        visit(row);
    }

    /// How far it writes and reads beside the lines of its inputs, where that can exceed the usual margin.
    fn border_bytes(&self) -> usize {
        0
    }

    /// How many of the first slots of its ring it repeats after the last.
    fn repeated_rows(&self) -> usize {
        0
    }

    /// Whether it takes this input from [`Input::line`], and touches nothing beside the line.
    fn reads_in_place(&self, _input: usize) -> bool {
        false
    }

    /// Whether it touches nothing of its own ring but the current row's line, which may then be the output's row.
    fn writes_in_place(&self) -> bool {
        false
    }

    /// Whether it computes a [group](super::schedule::GROUP) of rows faster than one row after another.
    fn takes_groups(&self) -> bool {
        false
    }

    /// The plane that it loads or stores, a row at a time.
    fn transfer(&self) -> Option<Transfer> {
        None
    }

    /// Tells the task where its inputs will lie.
    fn bind(&mut self, _inputs: &[Input], _maps: &mut Blob) {}

    /// Lets the task make machine code, for the instruction set that it will be run with.
    fn assemble(&mut self, _isa: Isa) {}

    fn run(&self, row: &mut Row);
}

/// The task of any node that [`moving`] does not take. `step` is that of an interleaved program, and otherwise 1.
pub(super) fn for_node(
    program: &Program,
    index: usize,
    output: &Layout,
    step: usize,
    lookups: &mut Blob,
    maps: &mut Blob,
) -> Box<dyn Task> {
    let node = &program.nodes[index];
    if let Primitive::Load { input, plane } = node.primitive {
        return Box::new(load::Load::new(program.inputs[input].0, node, input, plane));
    }
    let feeder = program.feeder(node);
    match &node.primitive {
        Primitive::Matrix(matrix) => match matrix::DirectMatrix::new(matrix, program, index, output) {
            Some(task) => Box::new(task),
            None => Box::new(matrix::MatrixTask::new(matrix, feeder, node)),
        },
        Primitive::Gain(gain) => Box::new(gain::GainTask::new(gain, feeder, node)),
        Primitive::Formula(expression) => Box::new(formula::FormulaTask::new(expression, program, node, lookups, maps)),
        Primitive::Spatial(spatial) => spatial::task(spatial, feeder, node, step),
        Primitive::Means(means) => {
            let place = program.means().take_while(|&(other, _)| other != index).count();
            Box::new(means::MeansTask { means: means.clone(), element: feeder.element, place })
        }
        Primitive::Pad { inner, fill } => Box::new(pad::Pad::new(*inner, fill, node)),
        _ => Box::new(point::Point::new(feeder, node, lookups)),
    }
}

/// The lines of the first `N` lanes of row `y`, each `bytes` long.
#[inline(always)]
fn lines_mut<'a, const N: usize>(own: &'a mut [u8], ring: &Ring, y: usize, bytes: usize) -> [&'a mut [u8]; N] {
    let mut lines = own[ring.offset(y, 0)..].chunks_mut(ring.line);
    std::array::from_fn(|_| &mut lines.next().expect("the ring has a line for each lane")[..bytes])
}
