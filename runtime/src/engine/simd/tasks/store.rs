//! From a line for each component to a plane's row.

use bytemuck::{Pod, bytes_of, cast_slice};

use super::{Row, Shape, Task, Transfer};
use crate::engine::simd::isa::{Token, with_simd};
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
        // SAFETY: the schedule gives each row of the output to one band.
        let mut rows = unsafe { RowsMut::band(operands.output.start, operands.output.planes[self.plane], *y..*y + 1) };
        rows.write(*y, spare, |row| {
            if self.components.iter().all(|(component, _)| component.lanes == lanes) {
                let mut lines = [&[][..]; MAX_PLANES];
                (0..lanes).for_each(|index| lines[self.components[index].0.lane] = line(index));
                return interleave(*isa, &lines[..lanes], self.sample_bytes, row);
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
