//! Quarter turns: warps whose rows are columns of the source. Square blocks are transposed in registers.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x8, u32x4};

use super::ends::{CACHE_LINE, Ends, copy_part};
use super::strips::Strips;
use crate::engine::simd::arch::Arch;
use crate::engine::simd::tasks::{Row, Shape, Task};
use crate::isa::with_simd;
use crate::primitive::Warp;
use crate::surface::rows::prefetch;

const VECTOR: usize = 16;
/// A strip's rows. It then takes whole cache lines from each row of the source, one for each byte of a cell.
const STRIP_ROWS: usize = CACHE_LINE;
const LARGEST_CELL: usize = 4;

struct Turn {
    strips: Strips,
    /// The source's column for each row, and its row for each column.
    columns: Vec<usize>,
    rows: Vec<usize>,
}

pub(super) fn tasks(warp: &Warp, ends: Ends) -> Option<Vec<Box<dyn Task>>> {
    let turn = warp.as_quarter_turn().filter(|_| ends.cell <= LARGEST_CELL)?;
    let strips = Strips::new(ends, STRIP_ROWS);
    let columns = (0..ends.to.height as usize).map(|y| turn.column_of(y)).collect();
    let rows = (0..ends.to.width as usize).map(|x| turn.row_of(x)).collect();
    Some([Box::new(Turn { strips, columns, rows }) as _].into_iter().chain(strips.task()).collect())
}

/// Between cells of three bytes and of four.
const WIDENED: [u8; VECTOR] = [0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11];
const NARROWED: [u8; VECTOR] = [0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0];

/// Of a block of `N` rows and columns. Each round interleaves its upper half with its lower.
#[inline(always)]
fn transposed<S: Arch, const N: usize>(mut block: [u8x16<S>; N]) -> [u8x16<S>; N] {
    macro_rules! zipped {
        ($lanes:ident, $a:expr, $b:expr) => {{
            let (a, b): ($lanes<S>, $lanes<S>) = ($a.bitcast(), $b.bitcast());
            [a.zip_low(b).bitcast(), a.zip_high(b).bitcast()]
        }};
    }
    for _ in 0..N.ilog2() {
        let before = block;
        for row in 0..N / 2 {
            [block[2 * row], block[2 * row + 1]] = match N {
                16 => zipped!(u8x16, before[row], before[row + N / 2]),
                8 => zipped!(u16x8, before[row], before[row + N / 2]),
                _ => zipped!(u32x4, before[row], before[row + N / 2]),
            };
        }
    }
    block
}

impl Turn {
    /// Blocks have `N` cells a side.
    #[inline(always)]
    fn strip<S: Arch, const CELL: usize, const N: usize>(&self, simd: S, row: &mut Row, lane: usize) {
        let (ends, rows) = (&self.strips.ends, self.strips.rows(row.y));
        let source = ends.open(row.operands, row.inputs, row.earlier);
        let [first, last] = [rows.start, rows.end - 1].map(|y| self.columns[y]);
        let (start, blocks) = (first.min(last) * CELL, rows.len().div_ceil(N));
        let loaded = (blocks - 1) * N * CELL + VECTOR;
        let is_in_place = !source.is_tiled() && start + loaded <= ends.source_bytes();
        // To what the next strip takes from the same row.
        let ahead = (STRIP_ROWS * CELL) as isize * if first <= last { 1 } else { -1 };
        let (lines, line) = (&mut row.own[row.ring.offset(row.y, lane)..], ends.lanes * row.ring.line);
        // Where the first of the source's columns goes, and the way to the next.
        let (top, step) = if first <= last { (0, line as isize) } else { ((rows.len() - 1) * line, -(line as isize)) };
        assert!((rows.len() - 1) * line + ends.target_bytes() + VECTOR <= lines.len());
        let mut copies = [[0; STRIP_ROWS * LARGEST_CELL + VECTOR]; N];
        for x in (0..ends.to.width as usize).step_by(N) {
            let mut parts: [&[u8]; N] = [&[]; N];
            let row_of = |index: usize| self.rows[(x + index).min(self.rows.len() - 1)];
            if is_in_place {
                for (index, part) in parts.iter_mut().enumerate() {
                    *part = &source.in_place(row_of(index), lane)[start..][..loaded];
                    for line in 0..CELL {
                        prefetch(part.as_ptr().wrapping_offset(ahead + (line * CACHE_LINE) as isize));
                    }
                }
            } else {
                for (index, (part, copy)) in parts.iter_mut().zip(&mut copies).enumerate() {
                    let needed = &mut copy[..rows.len() * CELL];
                    match ends.source {
                        Some(plane) => copy_part(plane, row.operands, row_of(index), start, needed),
                        None => needed.copy_from_slice(&source.in_place(row_of(index), lane)[start..][..needed.len()]),
                    }
                    *part = &copy[..loaded];
                }
            }
            for index in 0..blocks {
                let mut block = [u8x16::splat(simd, 0); N];
                for (cells, part) in block.iter_mut().zip(&parts) {
                    // SAFETY: every part is `loaded` bytes long. Checks here would cost as much as the shuffles.
                    *cells = u8x16::load_array_ref(simd, unsafe { &*part.as_ptr().add(index * N * CELL).cast() });
                    if CELL == 3 {
                        *cells = cells.swizzle_dyn(u8x16::load_array(simd, WIDENED));
                    }
                }
                let block = transposed(block);
                for (column, &cells) in block.iter().enumerate() {
                    let cells = if CELL == 3 { cells.swizzle_dyn(u8x16::load_array(simd, NARROWED)) } else { cells };
                    if index * N + column < rows.len() {
                        let at = top.wrapping_add_signed((index * N + column) as isize * step) + x * CELL;
                        // SAFETY: that is a line of the strip, whose margin takes what a block has too many.
                        cells.store_array(unsafe { &mut *lines.as_mut_ptr().add(at).cast() });
                    }
                }
            }
        }
    }
}

impl Task for Turn {
    fn shape(&self) -> Shape {
        self.strips.computed()
    }

    fn reads(&self, _strip: usize, visit: &mut dyn FnMut(usize)) {
        self.strips.ends.reads(self.rows.iter().copied(), visit);
    }

    fn run(&self, row: &mut Row) {
        for lane in 0..self.strips.ends.lanes {
            match self.strips.ends.cell {
                1 => with_simd!(row.isa, simd => self.strip::<_, 1, 16>(simd, row, lane)),
                2 => with_simd!(row.isa, simd => self.strip::<_, 2, 8>(simd, row, lane)),
                3 => with_simd!(row.isa, simd => self.strip::<_, 3, 4>(simd, row, lane)),
                _ => with_simd!(row.isa, simd => self.strip::<_, 4, 4>(simd, row, lane)),
            }
        }
    }
}
