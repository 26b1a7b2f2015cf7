//! Loops over cells of 1 to 4 bytes, by NEON's structured loads and stores. Each returns how many cells it has written.

use std::arch::aarch64::*;

const CELLS: usize = 16;

/// The bytes of 16 cells.
type Block<const CELL: usize> = [[u8; CELL]; CELLS];

fn blocks<const CELL: usize>(cells: &[[u8; CELL]]) -> &[Block<CELL>] {
    cells.as_chunks().0
}

/// A register for each lane. One that the cells lack is the first again.
#[inline]
#[target_feature(enable = "neon")]
fn load<const CELL: usize>(block: &Block<CELL>) -> [uint8x16_t; 4] {
    let start = block.as_ptr().cast();
    // SAFETY: each reads the block's bytes.
    unsafe {
        match CELL {
            1 => [vld1q_u8(start); 4],
            2 => {
                let uint8x16x2_t(a, b) = vld2q_u8(start);
                [a, b, a, a]
            }
            3 => {
                let uint8x16x3_t(a, b, c) = vld3q_u8(start);
                [a, b, c, a]
            }
            _ => {
                let uint8x16x4_t(a, b, c, d) = vld4q_u8(start);
                [a, b, c, d]
            }
        }
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn store<const CELL: usize>([a, b, c, d]: [uint8x16_t; 4], block: &mut Block<CELL>) {
    let start = block.as_mut_ptr().cast();
    // SAFETY: each writes the block's bytes.
    unsafe {
        match CELL {
            1 => vst1q_u8(start, a),
            2 => vst2q_u8(start, uint8x16x2_t(a, b)),
            3 => vst3q_u8(start, uint8x16x3_t(a, b, c)),
            _ => vst4q_u8(start, uint8x16x4_t(a, b, c, d)),
        }
    }
}

#[target_feature(enable = "neon")]
pub(super) fn halve<const CELL: usize>([upper, lower]: [&[u8]; 2], output: &mut [u8]) -> usize {
    let upper = blocks::<CELL>(upper.as_chunks().0).as_chunks::<2>().0;
    let lower = blocks::<CELL>(lower.as_chunks().0).as_chunks::<2>().0;
    let all = output.as_chunks_mut::<CELL>().0.as_chunks_mut().0.iter_mut().zip(upper).zip(lower);
    let count = all.len();
    for ((output, upper), lower) in all {
        let [left, right] = [[load(&upper[0]), load(&lower[0])], [load(&upper[1]), load(&lower[1])]];
        let mut means = left[0];
        for (lane, mean) in means[..CELL].iter_mut().enumerate() {
            let first = vpadalq_u8(vpaddlq_u8(left[0][lane]), left[1][lane]);
            let second = vpadalq_u8(vpaddlq_u8(right[0][lane]), right[1][lane]);
            *mean = vrshrn_high_n_u16::<2>(vrshrn_n_u16::<2>(first), second);
        }
        store(means, output);
    }
    count * CELLS
}

/// It writes all cells, if there are 16 or more.
#[target_feature(enable = "neon")]
pub(super) fn reverse<const CELL: usize>(line: &[u8], output: &mut [u8]) -> usize {
    let line = line.as_chunks::<CELL>().0;
    let output = output.as_chunks_mut::<CELL>().0;
    let order: [u8; CELLS] = std::array::from_fn(|at| (CELLS - 1 - at) as u8);
    // Hidden, or the compiler takes two instructions for it.
    let order = load(std::hint::black_box(&order.map(|at| [at])))[0];
    let turn = |from: &Block<CELL>, to: &mut Block<CELL>| {
        let mut lanes = load(from);
        for lane in &mut lanes[..CELL] {
            *lane = vqtbl1q_u8(*lane, order);
        }
        store(lanes, to);
    };
    for (to, from) in output.as_chunks_mut().0.iter_mut().zip(line.as_rchunks().1.iter().rev()) {
        turn(from, to);
    }
    let Some((from, to)) = line.first_chunk().zip(output.last_chunk_mut()) else { return 0 };
    turn(from, to);
    line.len()
}

#[target_feature(enable = "neon")]
fn recolor<const FROM: usize, const TO: usize, const SWAPS: bool>(source: &[u8], row: &mut [u8], alpha: u8) -> usize {
    let all = row.as_chunks_mut::<TO>().0.as_chunks_mut().0.iter_mut().zip(blocks::<FROM>(source.as_chunks().0));
    let count = all.len();
    for (to, from) in all {
        let [first, green, third, own_alpha] = load(from);
        let alpha = if FROM == 4 { own_alpha } else { vdupq_n_u8(alpha) };
        store(if SWAPS { [third, green, first, alpha] } else { [first, green, third, alpha] }, to);
    }
    count * CELLS
}

/// It takes the conversions between grey, RGB and BGR, with alpha or without.
#[target_feature(enable = "neon")]
pub(super) fn shuffle(from: usize, sources: &[Option<usize>], alpha: u8, source: &[u8], row: &mut [u8]) -> usize {
    let recolor = match (from, sources) {
        (1, [Some(0), Some(0), Some(0)]) => recolor::<1, 3, false>,
        (1, [Some(0), Some(0), Some(0), None]) => recolor::<1, 4, false>,
        (3, [Some(2), Some(1), Some(0)]) => recolor::<3, 3, true>,
        (3, [Some(0), Some(1), Some(2), None]) => recolor::<3, 4, false>,
        (3, [Some(2), Some(1), Some(0), None]) => recolor::<3, 4, true>,
        (4, [Some(0), Some(1), Some(2)]) => recolor::<4, 3, false>,
        (4, [Some(2), Some(1), Some(0)]) => recolor::<4, 3, true>,
        (4, [Some(2), Some(1), Some(0), Some(3)]) => recolor::<4, 4, true>,
        _ => return 0,
    };
    recolor(source, row, alpha)
}
