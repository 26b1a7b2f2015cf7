//! Adds a row's samples to its thread's sums.

use super::{Row, Shape, Task};
use crate::isa::with_simd;
use crate::primitive::{Means, phase};
use crate::surface::Element;

pub(super) struct MeansTask {
    pub(super) means: Means,
    pub(super) element: Element,
    /// Its place among the program's means.
    pub(super) place: usize,
}

/// The sums of the even and of the odd samples, each of `BYTES`. A row of the largest picture fits.
#[inline(always)]
fn sums<const BYTES: usize, const PAIR: usize>(row: &[u8]) -> [u32; 2] {
    let word = |bytes: &[u8]| {
        let mut word = [0; 4];
        word[..bytes.len()].copy_from_slice(bytes);
        u32::from_le_bytes(word)
    };
    let (pairs, last) = row.as_chunks::<PAIR>();
    let mut all = word(last);
    let mut odd = 0u32;
    for pair in pairs {
        all = all.wrapping_add(word(pair));
        odd = odd.wrapping_add(word(pair) >> (8 * BYTES));
    }
    [all.wrapping_sub(odd << (8 * BYTES)), odd]
}

impl Task for MeansTask {
    fn shape(&self) -> Shape {
        Shape { rows: self.means.size.height as usize, lanes: 0, bytes: 0, spare: 0 }
    }

    fn reads_in_place(&self, _input: usize) -> bool {
        true
    }

    fn run(&self, Row { isa, y, inputs, earlier, operands, .. }: &mut Row) {
        for (input, rows) in inputs.iter().zip(&self.means.rows) {
            let line = &input.line(*y, earlier, operands)[..self.means.size.width as usize * self.element.bytes()];
            let by_column = match self.element {
                Element::U8 => with_simd!(*isa, _simd => sums::<1, 2>(line)),
                _ => with_simd!(*isa, _simd => sums::<2, 4>(line)),
            };
            for (x, sum) in by_column.into_iter().enumerate() {
                operands.sums[self.place][rows[phase(x, *y)]].update(|total| total + u64::from(sum));
            }
        }
    }
}
