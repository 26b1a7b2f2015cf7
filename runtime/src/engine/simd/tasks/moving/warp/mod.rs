//! Warps: one task keeps a window of the source, and the next reads it, a chunk of each row of a strip in turn.

mod places;
mod runs;
mod sparse;
mod taps;
mod window;

use std::ops::Range;

use bytemuck::Zeroable;
use places::{Formula, Places, View};
use runs::Runs;
pub(in crate::engine::simd) use sparse::Sparse;
use taps::Chunk;
use window::Window;

use super::ends::{CACHE_LINE, Ends};
use super::strips::Strips;
use crate::engine::simd::arch::Arch;
use crate::engine::simd::ring::CHUNK;
use crate::engine::simd::tasks::{Blob, Input, Row, Shape, Span, Task};
use crate::isa::with_simd;
use crate::primitive::{Node, OUTSIDE, Program, Warp};
use crate::surface::Element;
use crate::surface::rows::prefetch;

/// If one row reads more of the source's rows than this, their cache lines are gone before the next row wants them.
const MOST_ROWS_CROSSED: usize = 128;
const STRIP_ROWS: usize = 16;
/// How far ahead a map is fetched. It is larger than the picture, and so comes from memory.
const CHUNKS_AHEAD: usize = 6;

enum Points {
    Computed(Formula),
    /// Row by row, until [`Task::bind`] maps them.
    Listed(Vec<[i32; 2]>),
    /// In the order of their use.
    Mapped(Span<Places>),
}

struct Gather {
    strips: Strips,
    element: Element,
    /// Of the window.
    cell: usize,
    /// Where each lane lies in a cell, unless cells are only copied.
    blended_lanes: Option<Vec<usize>>,
    /// The window's rows that each strip reads.
    rows: Vec<Range<usize>>,
    points: Points,
}

/// The first and last row of the window that holds a top-left tap of `points`.
fn tops(points: impl Iterator<Item = [i32; 2]>) -> Option<[usize; 2]> {
    points.filter(|&point| point != OUTSIDE).map(|[_, y]| [((y >> 8) + 1) as usize; 2]).reduce(spanning)
}

fn spanning(a: [usize; 2], b: [usize; 2]) -> [usize; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

/// The window's rows for points whose taps start in `tops` and fill `depth` rows.
fn rows_read(tops: Option<[usize; 2]>, depth: usize) -> Range<usize> {
    let [first, last] = tops.unwrap_or_default();
    first..last + depth
}

/// A gentle affine warp is faster through a map too, if it `may_map`.
pub(super) fn tasks(
    warp: &Warp,
    program: &Program,
    node: &Node,
    ends: Ends,
    may_map: bool,
    maps: &mut Blob,
) -> Vec<Box<dyn Task>> {
    let may_run = !warp.is_nearest() && node.element == Element::U8 && (may_map || warp.slopes().is_none());
    let listed = match may_run.then(|| Runs::new(warp.points(), node)) {
        Some(Ok(runs)) => return vec![Box::new(Window::for_runs(node, ends)), Box::new(runs)],
        Some(Err(points)) => Some(points),
        None => None,
    };
    let points = Formula::of(warp, maps)
        .map_or_else(|| Points::Listed(listed.unwrap_or_else(|| warp.points())), Points::Computed);
    let (window, blended_lanes, ends) = if warp.is_nearest() {
        (Window::for_nearest(ends), None, ends)
    } else {
        let (window, lanes) = Window::for_bilinear(program, node, ends);
        let target = ends.target.filter(|_| node.lanes == 1);
        (window, Some(lanes), Ends { target, lanes: node.lanes, cell: node.element.bytes(), ..ends })
    };
    let tops: Vec<_> = match &points {
        Points::Listed(points) => points.chunks(warp.columns.len()).map(|row| tops(row.iter().copied())).collect(),
        _ => (0..warp.rows.len()).map(|y| tops(warp.row(y))).collect(),
    };
    let is_steep = tops.iter().flatten().any(|[first, last]| last - first > MOST_ROWS_CROSSED);
    let strips = Strips::new(ends, if is_steep { STRIP_ROWS } else { 1 });
    let rows_of = |strip| rows_read(tops[strips.rows(strip)].iter().flatten().copied().reduce(spanning), window.depth);
    let rows = (0..strips.computed().rows).map(rows_of).collect();
    let gather = Gather { strips, element: node.element, cell: window.cell(), blended_lanes, rows, points };
    [Box::new(window) as Box<dyn Task>, Box::new(gather)].into_iter().chain(strips.task()).collect()
}

impl Gather {
    /// Calls `read` for each chunk of each row of the strip that is not wholly outside.
    #[inline(always)]
    fn strip<S: Arch>(&self, simd: S, row: &mut Row, read: impl Fn(Chunk)) {
        let (Ends { to, lanes, cell, .. }, rows, maps) = (self.strips.ends, self.strips.rows(row.y), row.operands.maps);
        let (source, chunks) = (row.inputs[0].ring, (to.width as usize).div_ceil(CHUNK));
        let (window, view) =
            (&row.earlier[source.start..][..source.bytes()], View::new(&source, self.cell, &self.rows[row.y]));
        let (lines, output_line) = (&mut row.own[row.ring.offset(row.y, 0)..], row.ring.line);
        let mut computed = Places::zeroed();
        for chunk in 0..chunks {
            for (index, y) in rows.clone().enumerate() {
                let output = &mut lines[index * lanes * output_line + chunk * CHUNK * cell..];
                let places = match &self.points {
                    Points::Mapped(map) => {
                        let places = &map.of(maps)[rows.start * chunks + chunk * rows.len() + index];
                        let later = std::ptr::from_ref(places).wrapping_add(CHUNKS_AHEAD).cast::<u8>();
                        (0..size_of::<Places>()).step_by(CACHE_LINE).for_each(|at| prefetch(later.wrapping_add(at)));
                        places
                    }
                    Points::Computed(formula) if formula.locate(simd, maps, [chunk, y], &view, &mut computed) => {
                        &computed
                    }
                    _ => {
                        (0..lanes).for_each(|lane| output[lane * output_line..][..CHUNK * cell].fill(0));
                        continue;
                    }
                };
                read(Chunk { places, window, window_line: source.line, output, output_line });
            }
        }
    }
}

impl Task for Gather {
    fn shape(&self) -> Shape {
        self.strips.computed()
    }

    fn reads(&self, strip: usize, visit: &mut dyn FnMut(usize)) {
        self.rows[strip].clone().for_each(visit);
    }

    fn bind(&mut self, inputs: &[Input], maps: &mut Blob) {
        let Points::Listed(points) = &self.points else { return };
        let (width, mut map) = (self.strips.ends.to.width as usize, Vec::new());
        for (strip, rows) in self.rows.iter().enumerate() {
            let view = View::new(&inputs[0].ring, self.cell, rows);
            for x in (0..width).step_by(CHUNK) {
                map.extend(self.strips.rows(strip).map(|y| view.places(&points[y * width..][x..width])));
            }
        }
        self.points = Points::Mapped(maps.add(&map));
    }

    fn run(&self, row: &mut Row) {
        macro_rules! compiled {
            ($simd:ident, $chunk:ident => $read:expr) => {
                // SAFETY: the strip's places are made for its window.
                with_simd!(row.isa, $simd => self.strip($simd, row, #[inline(always)] |$chunk| unsafe { $read }))
            };
        }
        let Ends { lanes, cell, .. } = self.strips.ends;
        match (self.blended_lanes.as_deref(), self.element, cell) {
            (None, _, 1) => compiled!(simd, chunk => chunk.nearest::<1>(lanes, 1)),
            (None, _, 3) => compiled!(simd, chunk => chunk.nearest::<4>(lanes, 3)),
            (None, _, ..=4) => compiled!(simd, chunk => chunk.nearest::<4>(lanes, cell)),
            (None, ..) => compiled!(simd, chunk => chunk.nearest::<16>(lanes, cell)),
            (Some(lanes @ [_]), Element::U8, _) => compiled!(simd, chunk => chunk.bytes::<_, 1>(simd, lanes)),
            (Some(lanes @ [_, _]), Element::U8, _) => compiled!(simd, chunk => chunk.bytes::<_, 2>(simd, lanes)),
            (Some(lanes @ [_, _, _]), Element::U8, _) => compiled!(simd, chunk => chunk.bytes::<_, 3>(simd, lanes)),
            (Some(lanes), Element::U8, _) => compiled!(simd, chunk => chunk.bytes::<_, 4>(simd, lanes)),
            (Some(lanes), element, _) => {
                with_simd!(row.isa, simd => self.strip(simd, row, |it| it.words(element, lanes)))
            }
        }
    }
}
