//! From a line for each component to a plane's row.

use bytemuck::{Pod, bytes_of, cast_slice};
use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use super::{Row, Shape, Task, Transfer};
use crate::engine::simd::isa::{Isa, Token, with_simd};
use crate::engine::simd::operands::Operands;
use crate::engine::simd::streaming;
use crate::surface::rows::RowsMut;
use crate::surface::{Component, Layout, MAX_PLANES};

struct Store {
    shape: Shape,
    plane: usize,
    sample_bytes: usize,
    /// With its width, for each input.
    components: Vec<(Component, usize)>,
}

pub(in crate::engine::simd) fn store(layout: &Layout, plane: usize) -> Box<dyn Task> {
    let components = layout.format().components().filter(|component| component.plane == plane);
    let stored = layout.planes()[plane];
    Box::new(Store {
        shape: Shape { rows: stored.rows, lanes: 0, bytes: 0, spare: stored.row_bytes },
        plane,
        sample_bytes: layout.format().element().bytes(),
        components: components.map(|component| (component, component.size(layout.size()).width as usize)).collect(),
    })
}

#[inline(always)]
fn merge<T: Pod, const N: usize>(lines: &[&[u8]], row: &mut [u8]) {
    let width = row.len() / (N * size_of::<T>());
    let lines: [&[T]; N] = std::array::from_fn(|lane| &cast_slice(lines[lane])[..width]);
    for x in 0..width {
        for (lane, line) in lines.iter().enumerate() {
            let at = (x * N + lane) * size_of::<T>();
            // SAFETY: both hold `width` samples of each lane. Checks here would keep the loop scalar.
            unsafe { row.get_unchecked_mut(at..at + size_of::<T>()).copy_from_slice(bytes_of(line.get_unchecked(x))) };
        }
    }
}

#[inline(always)]
fn merge_lanes<T: Pod>(lines: &[&[u8]], row: &mut [u8]) {
    match lines.len() {
        2 => merge::<T, 2>(lines, row),
        3 => merge::<T, 3>(lines, row),
        _ => merge::<T, 4>(lines, row),
    }
}

/// Fills `row` with a sample from each of `lines` in turn.
pub(super) fn interleave(isa: Token, lines: &[&[u8]], sample_bytes: usize, row: &mut [u8]) {
    match (lines, sample_bytes) {
        ([line], _) => row.copy_from_slice(&line[..row.len()]),
        (_, 1) => with_simd!(isa, simd => merge_lanes::<u8>(lines, row)),
        (_, 2) => with_simd!(isa, simd => merge_lanes::<u16>(lines, row)),
        _ => with_simd!(isa, simd => merge_lanes::<u32>(lines, row)),
    }
}

/// Lets `fill` write row `y` of the output, which is the row that the task was asked for, and tells it whether to stream.
#[inline(always)]
pub(super) fn fill_row(
    operands: &Operands,
    plane: usize,
    y: usize,
    spare: &mut [u8],
    fill: impl FnOnce(&mut [u8], bool),
) {
    let plane = operands.output.planes[plane];
    // SAFETY: the schedule gives each row of the output to one band.
    let mut rows = unsafe { RowsMut::band(operands.output.start, plane, y..y + 1) };
    rows.write(y, spare, |row| {
        let streams = streaming::suits(&plane, row);
        fill(row, streams);
    });
}

/// Streams three lines of bytes in turn. Each is shuffled so that every byte lies where one of three parts of the
/// result needs it.
#[inline(always)]
fn stream_triples<S: Simd>(simd: S, lines: &[&[u8]], row: &mut [u8]) {
    let part_of = |lane: usize, at: usize| (lane + 48 - at % 16) % 3;
    let (mut picks, mut masks) = ([u8x32::splat(simd, 0); 3], [u8x32::splat(simd, 0); 3]);
    for lane in 0..3 {
        picks[lane] = u8x32::from_fn(simd, |at| ((16 * part_of(lane, at) + at % 16) / 3) as u8);
        masks[lane] = u8x32::from_fn(simd, |at| u8::from(at % 16 % 3 == lane));
    }
    let masks = [masks[0].simd_eq(1), masks[1].simd_eq(1), masks[2].simd_eq(1)];
    let (triples, rest) = row.as_chunks_mut::<96>();
    let samples = lines[0].as_chunks().0.iter().zip(lines[1].as_chunks().0).zip(lines[2].as_chunks().0);
    for (triples, ((a, b), c)) in triples.iter_mut().zip(samples) {
        let a = u8x32::load_array_ref(simd, a).swizzle_dyn_within_blocks(picks[0]);
        let b = u8x32::load_array_ref(simd, b).swizzle_dyn_within_blocks(picks[1]);
        let c = u8x32::load_array_ref(simd, c).swizzle_dyn_within_blocks(picks[2]);
        let first = masks[0].select(a, masks[1].select(b, c)).split();
        let second = masks[2].select(a, masks[0].select(b, c)).split();
        let third = masks[1].select(a, masks[2].select(b, c)).split();
        for (at, vector) in
            [(0, first.0.combine(second.0)), (32, third.0.combine(first.1)), (64, second.1.combine(third.1))]
        {
            // SAFETY: a row that streams starts on a line.
            unsafe { streaming::put(vector, triples[at..].as_mut_ptr(), true) };
        }
    }
    merge::<u8, 3>(&[0, 1, 2].map(|lane| &lines[lane][32 * triples.len()..]), rest);
}

impl Task for Store {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads_in_place(&self, _input: usize) -> bool {
        true
    }

    fn transfer(&self) -> Option<Transfer> {
        Some(Transfer { input: None, plane: self.plane, bytes: self.shape.spare })
    }

    fn run(&self, Row { isa, y, inputs, earlier, spare, operands, .. }: &mut Row) {
        let line =
            |index: usize| &inputs[index].line(*y, earlier, operands)[..self.components[index].1 * self.sample_bytes];
        let lanes = self.components.len();
        fill_row(operands, self.plane, *y, spare, |row, streams| {
            if self.components.iter().all(|(component, _)| component.lanes == lanes) {
                let mut lines = [&[][..]; MAX_PLANES];
                (0..lanes).for_each(|index| lines[self.components[index].0.lane] = line(index));
                return match (lanes, self.sample_bytes) {
                    (1, _) if streaming::pays(&operands.output.planes[self.plane]) => {
                        streaming::copy(*isa, lines[0], row)
                    }
                    (3, 1) if streams && isa.isa() == Isa::Avx2 => {
                        with_simd!(*isa, simd => stream_triples(simd, &lines, row))
                    }
                    _ => interleave(*isa, &lines[..lanes], self.sample_bytes, row),
                };
            }
            // Packed 4:2:2. An odd width leaves the last pair's second luma, which is then zero.
            row.last_chunk_mut::<4>().into_iter().for_each(|pair| pair.fill(0));
            for (index, (component, _)) in self.components.iter().enumerate() {
                let slots = row[component.lane..].iter_mut().step_by(component.lanes);
                slots.zip(line(index)).for_each(|(slot, &sample)| *slot = sample);
            }
        });
    }
}
