//! From a line for each component to a plane's row.

use bytemuck::{Pod, bytes_of, cast_slice};
use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use super::{Row, Shape, Task, Transfer};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::operands::Operands;
use crate::engine::simd::streaming;
use crate::isa::{Isa, Token, with_simd};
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
        let streams = streaming::suits(operands, row.as_ptr());
        fill(row, streams);
    });
}

#[inline(always)]
fn stream_triples<S: Arch>(simd: S, lines: &[&[u8]], row: &mut [u8]) {
    let (whole, rest) = row.as_chunks_mut::<96>();
    let samples = lines[0].as_chunks().0.iter().zip(lines[1].as_chunks().0).zip(lines[2].as_chunks().0);
    let (count, mut blocks) = (whole.len(), streaming::Blocks::new(simd, whole, true));
    for ((a, b), c) in samples.take(count) {
        blocks.push(simd.triples([
            u8x32::load_array_ref(simd, a),
            u8x32::load_array_ref(simd, b),
            u8x32::load_array_ref(simd, c),
        ]));
    }
    let done = blocks.finish();
    if !rest.is_empty() {
        merge::<u8, 3>(&[0, 1, 2].map(|lane| &lines[lane][32 * done..]), rest);
    }
}

#[inline(always)]
fn stream_pairs<S: Arch>(simd: S, lines: &[&[u8]], row: &mut [u8]) {
    let (whole, rest) = row.as_chunks_mut::<64>();
    for ((line, a), b) in whole.iter_mut().zip(lines[0].as_chunks().0).zip(lines[1].as_chunks().0) {
        let (low, high) = u8x32::load_array_ref(simd, a).interleave(u8x32::load_array_ref(simd, b));
        // SAFETY: a row that streams starts on a line.
        unsafe { streaming::put_line(low.combine(high), line.as_mut_ptr(), true) };
    }
    merge::<u8, 2>(&[0, 1].map(|lane| &lines[lane][32 * whole.len()..]), rest);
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
                    (1, _) if operands.streams => streaming::copy(*isa, lines[0], row),
                    (2, 1) if streams => with_simd!(*isa, simd => stream_pairs(simd, &lines, row)),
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
