//! Filters of 3x3 bytes in one pass over the rows where they lie in a surface, which memory can keep pace with.
//!
//! Such rows have no border, so the pixels at both ends are computed again, one at a time.

use super::{Row, Window};
use crate::isa::Token;
use crate::surface::Element;

pub(super) trait Nine {
    /// Fills `output` from three lines that start a pixel before it and end a pixel after it.
    fn of_lines(&self, isa: Token, lines: [&[u8]; 3], step: usize, output: &mut [u8]);

    /// One sample, from the three columns of its window.
    fn of_columns(&self, columns: [[u8; 3]; 3]) -> i32;
}

/// Computes the row if its input is read in place, and says whether it did.
#[inline]
pub(super) fn run(
    filter: &impl Nine,
    window: &Window,
    Row { isa, y, inputs, ring, own, operands, .. }: &mut Row,
) -> bool {
    let (Some(plane), Some([left, right])) = (inputs[0].in_place, window.beside) else { return false };
    if *y < 2 || *y + 2 >= window.rows || inputs.len() > 1 {
        return false;
    }
    let (Some(top), Some(middle), Some(bottom)) =
        (plane.row(operands, *y - 1), plane.row(operands, *y), plane.row(operands, *y + 1))
    else {
        return false;
    };
    let (step, length) = (window.surround.step, window.samples);
    // SAFETY: the plane has rows above and below these, and nothing writes it.
    let line = |row: std::ptr::NonNull<[u8]>| unsafe {
        std::slice::from_raw_parts(row.cast::<u8>().as_ptr().sub(step), length + 2 * step)
    };
    let (lines, output) = ([line(top), line(middle), line(bottom)], window.result(own, ring, *y, 0));
    filter.of_lines(*isa, lines, step, output);

    let column = |x: Option<usize>| x.map_or([0; 3], |x| [lines[0][x + step], lines[1][x + step], lines[2][x + step]]);
    for lane in 0..step {
        let (last, outside) =
            (length - step + lane, |pixel: Option<usize>| column(pixel.map(|pixel| pixel * step + lane)));
        let first_columns = [outside(left), column(Some(lane)), column(Some(lane + step))];
        let last_columns = [column(Some(last - step)), column(Some(last)), outside(right)];
        for (x, sample) in [(lane, filter.of_columns(first_columns)), (last, filter.of_columns(last_columns))] {
            match window.output {
                Element::U8 => output[x] = sample as u8,
                _ => output[2 * x..2 * x + 2].copy_from_slice(&(sample as u16).to_le_bytes()),
            }
        }
    }
    true
}
