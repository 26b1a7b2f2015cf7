//! The mean of each 2x2 cell of bytes, which is what both passes of a resample to half the size come to.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u16x16};

use super::ends::Ends;
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::store;
use crate::engine::simd::tasks::{Row, Shape, Task};
use crate::isa::with_simd;
use crate::primitive::{Axis, Node, Resample, WEIGHT_BITS};
use crate::surface::Element;

pub(super) fn suits(resample: &Resample, node: &Node) -> bool {
    let halves = |axis: &Axis| {
        let is_even = axis.weights.iter().all(|&weight| weight == 1 << (WEIGHT_BITS - 1));
        axis.taps == 2 && is_even && (0..).step_by(2).zip(&axis.starts).all(|(even, &start)| start == even)
    };
    node.element == Element::U8 && halves(&resample.across) && halves(&resample.down)
}

pub(super) struct Halve(pub(super) Ends);

/// The sums of each lane of neighbouring cells, from the start of `line` and from `step` bytes on.
#[inline(always)]
fn pair_sums<S: Arch, const CELL: usize>(simd: S, line: &[u8], step: usize) -> u16x16<S> {
    let bytes = u8x16::from_slice(simd, &line[..16]).combine(u8x16::from_slice(simd, &line[step..][..16]));
    let paired = const { places(CELL, true) };
    let bytes = if CELL == 1 { bytes } else { bytes.swizzle_dyn_within_blocks(u8x32::load_array(simd, paired)) };
    simd.add_neighbours(bytes, u8x32::splat(simd, 1)).cast_unsigned()
}

/// The shuffle that puts each byte beside the same lane of the next cell, or the one that closes the gaps in the means.
const fn places(cell: usize, is_pairing: bool) -> [u8; 32] {
    let (mut places, mut byte, means) = ([0; 32], 0, 8 / cell * cell);
    while byte < 32 {
        let (at, sum) = (byte % 16, byte % 16 / 2);
        let place =
            if is_pairing { (sum / cell * 2 + at % 2) * cell + sum % cell } else { at / means * 8 + at % means };
        places[byte] = place as u8 % 16;
        byte += 1;
    }
    places
}

#[inline(always)]
fn halve<S: Arch, const CELL: usize>(simd: S, [upper, lower]: [&[u8]; 2], output: &mut [u8]) {
    // The bytes of a vector that are whole pairs of cells.
    let step = 16 / (2 * CELL) * 2 * CELL;
    let mut done = CELL * simd.halve_cells::<CELL>([upper, lower], output);
    while done + step + 16 <= output.len() && 2 * done + 3 * step + 16 <= upper.len() {
        let (upper, lower) = (&upper[2 * done..][..3 * step + 16], &lower[2 * done..][..3 * step + 16]);
        let mut sums = [u16x16::splat(simd, 2); 2];
        for (sum, at) in sums.iter_mut().zip([0, 2 * step]) {
            *sum += pair_sums::<S, CELL>(simd, &upper[at..], step) + pair_sums::<S, CELL>(simd, &lower[at..], step);
        }
        let (mut means, output) = ([0; 32], &mut output[done..][..step + 16]);
        store([(sums[0] >> 2).bitcast(), (sums[1] >> 2).bitcast()], &mut means, Element::U8);
        if step == 16 {
            output.copy_from_slice(&means);
        } else {
            let closing = u8x32::load_array(simd, const { places(CELL, false) });
            let (low, high) = u8x32::load_array(simd, means).swizzle_dyn_within_blocks(closing).split();
            low.store_slice(&mut output[..16]);
            high.store_slice(&mut output[step..]);
        }
        done += 2 * step;
    }
    for (byte, mean) in output.iter_mut().enumerate().skip(done) {
        let at = byte + byte / CELL * CELL;
        let taps = [upper[at], upper[at + CELL], lower[at], lower[at + CELL]];
        *mean = ((taps.into_iter().map(u16::from).sum::<u16>() + 2) >> 2) as u8;
    }
}

impl Task for Halve {
    fn shape(&self) -> Shape {
        self.0.shape(2)
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.0.reads(2 * row..2 * row + 2, visit);
    }

    fn run(&self, Row { isa, y, inputs, earlier, ring, own, spare, operands, .. }: &mut Row) {
        let (ends, source) = (&self.0, self.0.open(operands, inputs, earlier));
        let (for_target, for_source) = spare.split_at_mut(ends.target_bytes());
        let (for_upper, for_lower) = for_source.split_at_mut(ends.source_bytes());
        for lane in 0..ends.lanes {
            let lines = [source.line(2 * *y, lane, for_upper), source.line(2 * *y + 1, lane, for_lower)];
            ends.write((operands, ring, own), [*y, lane], for_target, |output| match ends.cell {
                1 => with_simd!(*isa, simd => halve::<_, 1>(simd, lines, output)),
                2 => with_simd!(*isa, simd => halve::<_, 2>(simd, lines, output)),
                3 => with_simd!(*isa, simd => halve::<_, 3>(simd, lines, output)),
                _ => with_simd!(*isa, simd => halve::<_, 4>(simd, lines, output)),
            });
        }
    }
}
