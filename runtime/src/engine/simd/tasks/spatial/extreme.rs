//! Minima and maxima: down the longest rows first, then across in steps that triple, taking in shorter rows on the way.

use super::vectors::{Integers, read, with_integers, write};
use super::{LineFilter, Row, Shape, Window};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::look_ahead;
use crate::isa::Token;
use crate::primitive::{Order, Rank};

/// The extreme of the last pass's result at some offsets, and of some rows of the input.
struct Pass {
    shifts: Vec<isize>,
    rows: Vec<isize>,
    /// How far later passes read beside the picture.
    reach: usize,
}

pub(super) struct Extreme {
    is_greatest: bool,
    /// The first pass can then read the input itself.
    is_one_row: bool,
    /// The longest rows.
    first: Vec<isize>,
    passes: Vec<Pass>,
}

/// Rows of the result that share work.
const BLOCK: isize = 4;

type Lines<'a> = heapless::Vec<&'a [u8], { Rank::MAX_SIDE + 7 }>;

impl Extreme {
    pub(super) fn new(rank: &Rank) -> Self {
        let [mut reach, down] = rank.neighbourhood.radius;
        let rows_of = |reach: usize| -> Vec<isize> {
            (-(down as isize)..).zip(&rank.reaches).filter(|&(_, &own)| own == reach).map(|(dy, _)| dy).collect()
        };
        let (first, mut passes, mut covered) = (rows_of(reach), Vec::new(), 0);
        while reach > 0 {
            let left = reach - rank.reaches.iter().copied().filter(|&other| other < reach).max().unwrap_or(0);
            let by = match (covered, left) {
                (0, 3) => 3,
                (0, _) => left.min(2),
                _ => left.min(2 * covered + 1),
            };
            let shifts = match by as isize {
                by if covered == 0 => (-by..=by).collect(),
                by if by <= covered as isize => vec![-by, by],
                by => vec![-by, 0, by],
            };
            (reach, covered) = (reach - by, if by == left { 0 } else { covered + by });
            passes.push(Pass { shifts, rows: rows_of(reach), reach });
        }
        Self { is_greatest: rank.order == Order::Greatest, is_one_row: down == 0 && !passes.is_empty(), first, passes }
    }

    fn is_tall_column(&self, window: &Window) -> bool {
        self.passes.is_empty() && window.radius > BLOCK
    }

    /// The windows of a block of rows mostly overlap, and that part is done only for the first of them.
    fn column(&self, window: &Window, Row { isa, y, follows, inputs, earlier, ring, own, operands, .. }: &mut Row) {
        let (radius, place) = (window.radius, *y as isize % BLOCK);
        let shared = BLOCK - 1 - place - radius..radius + 1 - place;
        for (lane, input) in inputs.iter().enumerate() {
            let places = [ring.offset(0, inputs.len() + lane), ring.offset(*y, lane)];
            let [common, result] =
                own.get_disjoint_mut(places.map(|at| at..at + window.bytes())).expect("lanes lie apart");
            let row = |dy: isize| window.row(earlier, operands, input, *y, dy);
            let mut lines = Lines::new();
            if place == 0 || !*follows {
                lines.extend(shared.clone().map(row));
                self.pick(*isa, window, &lines, common);
                lines.clear();
            }
            lines.extend([&*common]);
            lines.extend((-radius..shared.start).chain(shared.end..radius + 1).map(row));
            self.pick(*isa, window, &lines, result);
        }
    }

    fn pick(&self, isa: Token, window: &Window, lines: &[&[u8]], output: &mut [u8]) {
        match self.is_greatest {
            true => with_integers!(isa, window.input, greatest(lines, output)),
            false => with_integers!(isa, window.input, least(lines, output)),
        }
    }
}

#[inline(always)]
fn least<S: Arch, V: Integers<S>>(simd: S, lines: &[&[u8]], output: &mut [u8]) {
    unrolled::<S, V, false>(simd, lines, output);
}

#[inline(always)]
fn greatest<S: Arch, V: Integers<S>>(simd: S, lines: &[&[u8]], output: &mut [u8]) {
    unrolled::<S, V, true>(simd, lines, output);
}

/// The usual counts of lines get a loop of their own, which keeps their addresses in registers.
#[inline(always)]
fn unrolled<S: Arch, V: Integers<S>, const GREATEST: bool>(simd: S, lines: &[&[u8]], output: &mut [u8]) {
    let n = output.len();
    match *lines {
        [a, b] => fold::<S, V, GREATEST, 2>(simd, &[&a[..n], &b[..n]], output, 0),
        [a, b, c] => fold::<S, V, GREATEST, 2>(simd, &[&a[..n], &b[..n], &c[..n]], output, 0),
        [a, b, c, d] => fold::<S, V, GREATEST, 2>(simd, &[&a[..n], &b[..n], &c[..n], &d[..n]], output, 0),
        [a, b, c, d, e] => fold::<S, V, GREATEST, 2>(simd, &[&a[..n], &b[..n], &c[..n], &d[..n], &e[..n]], output, 0),
        _ => {
            fold::<S, V, GREATEST, 8>(simd, lines, output, 0);
            fold::<S, V, GREATEST, 2>(simd, lines, output, n - n % 256);
        }
    }
}

/// Fills `output` from byte `at` on, as far as groups of `N` vectors go.
#[inline(always)]
fn fold<S: Arch, V: Integers<S>, const GREATEST: bool, const N: usize>(
    simd: S,
    lines: &[&[u8]],
    output: &mut [u8],
    mut at: usize,
) {
    while at + 32 * N <= output.len() {
        for line in 0..N / 2 {
            look_ahead(lines[lines.len() - 1], at + 64 * line);
            look_ahead(output, at + 64 * line);
        }
        let first = &lines[0][at..at + 32 * N];
        let mut extremes = [read::<S, V>(simd, first, 0); N];
        for (index, extreme) in extremes.iter_mut().enumerate() {
            *extreme = read(simd, first, 32 * index);
        }
        for line in &lines[1..] {
            let line = &line[at..at + 32 * N];
            for (index, extreme) in extremes.iter_mut().enumerate() {
                let other: V = read(simd, line, 32 * index);
                *extreme = if GREATEST { extreme.max(other) } else { extreme.min(other) };
            }
        }
        let output = &mut output[at..at + 32 * N];
        for (index, extreme) in extremes.into_iter().enumerate() {
            write(extreme, output, 32 * index);
        }
        at += 32 * N;
    }
}

impl LineFilter for Extreme {
    fn shape(&self, window: &Window, plain: Shape) -> Shape {
        // The further lanes keep what a block's rows share.
        let lanes = if self.is_tall_column(window) { 2 * plain.lanes } else { plain.lanes };
        Shape { lanes, spare: 2 * window.line_bytes(), ..plain }
    }

    fn starts_down(&self) -> bool {
        !self.is_one_row && self.passes.iter().all(|pass| pass.reach == 0 || pass.rows.is_empty())
    }

    fn run(&self, window: &Window, row: &mut Row) {
        if self.is_tall_column(window) {
            return self.column(window, row);
        }
        let Row { isa, y, inputs, earlier, ring, own, spare, operands, .. } = row;
        let (y, margin, bytes) = (*y, window.margin, window.bytes());
        for (lane, input) in inputs.iter().enumerate() {
            if !self.starts_down() {
                window.extend(earlier, input, y);
            }
            let line = |dy: isize| window.line(earlier, input, y, dy);
            let row = |dy: isize| window.row(earlier, operands, input, y, dy);
            let result = window.result(own, ring, y, lane);
            let (mut last, mut next) = spare.split_at_mut(window.line_bytes());
            if !self.is_one_row {
                let mut lines = Lines::new();
                lines.extend(self.first.iter().map(|&dy| row(dy)));
                if self.passes.is_empty() {
                    self.pick(*isa, window, &lines, result);
                    continue;
                }
                self.pick(*isa, window, &lines, &mut last[margin..][..bytes]);
                window.extend_line(last);
            }
            for (index, pass) in self.passes.iter().enumerate() {
                let beside = (window.place(pass.reach as isize) - margin).next_multiple_of(32);
                let source = if self.is_one_row && index == 0 { line(0) } else { &*last };
                let mut lines = Lines::new();
                lines.extend(pass.shifts.iter().map(|&dx| &source[window.place(dx) - beside..]));
                lines.extend(
                    pass.rows.iter().map(|&dy| if beside == 0 { row(dy) } else { &line(dy)[margin - beside..] }),
                );
                let output =
                    if beside == 0 { &mut *result } else { &mut next[margin - beside..margin + bytes + beside] };
                self.pick(*isa, window, &lines, output);
                drop(lines);
                std::mem::swap(&mut last, &mut next);
            }
        }
    }
}
