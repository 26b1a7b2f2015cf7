//! Where a task that moves pixels reads and writes: rings, or the surfaces themselves.
//!
//! Moving a pixel costs about as much as loading or storing it. So where it can, such a task takes the place of the
//! load and the store, and treats a pixel's interleaved lanes as one cell.

use crate::Size;
use crate::engine::simd::lookahead::Transfer;
use crate::engine::simd::operands::Operands;
use crate::engine::simd::ring::{MARGIN, Ring, padded_bytes};
use crate::engine::simd::tasks::{Input, Shape};
use crate::primitive::{Channel, Primitive, Program};
use crate::surface::Layout;
use crate::surface::rows::{Rows, RowsMut};

pub(super) const CACHE_LINE: usize = 64;

/// An input's plane.
#[derive(Clone, Copy)]
pub(super) struct Source {
    input: usize,
    plane: usize,
}

impl Source {
    /// The plane whose lanes are `channels`, in any order, if a load would only copy them.
    pub(super) fn of(program: &Program, channels: &[Channel]) -> Option<Self> {
        let (node, load) = (channels[0].node, &program.nodes[channels[0].node]);
        let Primitive::Load { input, plane } = load.primitive else { return None };
        let has_all = (0..load.lanes).all(|lane| channels.contains(&Channel { node, lane }));
        let format = program.inputs[input].0;
        let is_plain = format.padded_mosaic().is_none() && format.packing().is_none();
        (has_all && channels.len() == load.lanes && is_plain).then_some(Self { input, plane })
    }
}

/// The output's plane that is all that reads node `index`, if it keeps each lane where the node's `inputs` have it.
fn target(program: &Program, index: usize, inputs: &[Channel], output: &Layout) -> Option<usize> {
    let parts = output.format().components().zip(&program.outputs);
    let ours: Vec<_> = parts.filter(|(_, channel)| channel.node == index).collect();
    let plane = ours.first()?.0.plane;
    let is_in_place = ours.iter().all(|(part, channel)| {
        (part.plane, part.lanes) == (plane, inputs.len()) && (part.lanes == 1 || part.lane == inputs[channel.lane].lane)
    });
    let is_read = program.nodes.iter().flat_map(|node| &node.inputs).any(|input| input.node == index);
    (is_in_place && ours.len() == inputs.len() && !is_read).then_some(plane)
}

#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub(super) source: Option<Source>,
    /// The output's plane.
    pub(super) target: Option<usize>,
    /// The lines of a row.
    pub(super) lanes: usize,
    /// The bytes of a pixel in a line.
    pub(super) cell: usize,
    pub(super) from: Size,
    pub(super) to: Size,
}

impl Ends {
    /// Of node `index`. A load counts as its own input.
    pub(super) fn of(program: &Program, index: usize, output: &Layout) -> Self {
        let node = &program.nodes[index];
        let own: Vec<Channel> = (0..node.lanes).map(|lane| Channel { node: index, lane }).collect();
        let inputs = if node.inputs.is_empty() { &own } else { &node.inputs };
        let (source, target) = (Source::of(program, inputs), target(program, index, inputs, output));
        let (from, cell) = (program.nodes[inputs[0].node].size, node.element.bytes());
        let direct = Self { source, target, lanes: 1, cell: node.lanes * cell, from, to: node.size };
        if node.lanes == 1 || direct.is_direct() {
            return direct;
        }
        Self { source: None, target: None, lanes: node.lanes, cell, ..direct }
    }

    pub(super) fn is_direct(&self) -> bool {
        self.source.is_some() && self.target.is_some()
    }

    pub(super) fn source_bytes(&self) -> usize {
        self.from.width as usize * self.cell
    }

    pub(super) fn target_bytes(&self) -> usize {
        self.to.width as usize * self.cell
    }

    /// Of the task that writes the rows. Its spare memory holds a tiled row of the target, then `lines` of the source.
    pub(super) fn shape(&self, lines: usize) -> Shape {
        Shape {
            rows: self.to.height as usize,
            lanes: if self.target.is_some() { 0 } else { self.lanes },
            bytes: padded_bytes(self.to.width as usize, self.cell),
            spare: self.target_bytes() + lines * self.source_bytes() + MARGIN,
        }
    }

    /// Passes `rows` of the source on to `visit`, unless they are a surface's, which need no task.
    pub(super) fn reads(&self, rows: impl Iterator<Item = usize>, visit: &mut dyn FnMut(usize)) {
        if self.source.is_none() {
            rows.for_each(visit);
        }
    }

    pub(super) fn loads(&self) -> Option<Transfer> {
        self.source.map(|Source { input, plane }| Transfer { input: Some(input), plane, bytes: self.source_bytes() })
    }

    #[inline]
    pub(super) fn open<'a>(&self, operands: &Operands<'a>, inputs: &'a [Input], earlier: &'a [u8]) -> Lines<'a> {
        match self.source {
            // SAFETY: whoever runs the code promises that nothing writes the inputs.
            Some(Source { input, plane }) => Lines::Plane(unsafe { operands.inputs[input].rows(plane) }),
            None => Lines::Rings { inputs, earlier, bytes: self.source_bytes() },
        }
    }

    /// Lets `fill` write a line of row `y`, which must be the task's current one.
    #[inline(always)]
    pub(super) fn write(
        &self,
        (operands, ring, own): (&Operands, &Ring, &mut [u8]),
        [y, lane]: [usize; 2],
        spare: &mut [u8],
        fill: impl FnOnce(&mut [u8]),
    ) {
        let Some(plane) = self.target else { return fill(&mut own[ring.offset(y, lane)..][..self.target_bytes()]) };
        // SAFETY: the schedule gives each row of the output to one band.
        unsafe { RowsMut::band(operands.output.start, operands.output.planes[plane], y..y + 1) }.write(y, spare, fill);
    }
}

/// A source, while a task runs.
pub(super) enum Lines<'a> {
    Plane(Rows<'a>),
    Rings { inputs: &'a [Input], earlier: &'a [u8], bytes: usize },
}

impl Lines<'_> {
    pub(super) fn is_tiled(&self) -> bool {
        matches!(self, Self::Plane(rows) if rows.plane.is_tiled())
    }

    /// With no padding, from a source that is not tiled.
    #[inline(always)]
    pub(super) fn in_place(&self, y: usize, lane: usize) -> &[u8] {
        match self {
            Self::Plane(rows) => rows.row(y, &mut []),
            Self::Rings { inputs, earlier, bytes } => &earlier[inputs[lane].at(y)..][..*bytes],
        }
    }

    /// The bytes from row `from` of a surface to row `to`, or 0 if there is no such one distance.
    #[inline]
    pub(super) fn distance(&self, from: usize, to: usize) -> isize {
        match self {
            Self::Plane(rows) if !self.is_tiled() => (to as isize - from as isize) * rows.plane.pitch as isize,
            _ => 0,
        }
    }

    /// With no padding. A tiled row is gathered in `spare`.
    #[inline]
    pub(super) fn line<'b>(&'b self, y: usize, lane: usize, spare: &'b mut [u8]) -> &'b [u8] {
        match self {
            Self::Plane(rows) => rows.row(y, spare),
            Self::Rings { .. } => self.in_place(y, lane),
        }
    }
}

/// Fills `part` from byte `start` of row `y` of an input's plane, whatever its tiling.
pub(super) fn copy_part(source: Source, operands: &Operands, y: usize, start: usize, part: &mut [u8]) {
    let mut operand = operands.inputs[source.input];
    let view = [operand.planes[source.plane].view([start, y], part.len(), 1)];
    operand.planes = &view;
    // SAFETY: the view lies inside the plane, and whoever runs the code promises that nothing writes the inputs.
    unsafe { operand.rows(0) }.copy_row(0, part);
}
