//! The `match` stage.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32};
use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Input, Launch, Routine, Tile};
use schemars::JsonSchema;
use serde::Deserialize;

use super::orb::{DESCRIPTOR, DESCRIPTOR_BYTES};
use crate::ops::items::{room, take};
use crate::ops::simd::with_simd;
use crate::ops::within;

const NIBBLES: usize = 2 * DESCRIPTOR_BYTES;
/// The vectors of descriptors that are compared at once, which share each table's load.
const VECTORS: usize = 4;
const GROUP: usize = 32 * VECTORS;
/// Distances end here, so that they fit a byte. No match has it.
const FAR: u8 = u8::MAX;
const THREADS: [u32; 2] = [256, 1024];

/// For each nibble, the bits in which each other one differs from it.
const DIFFERENCES: [[u8; 16]; 16] = {
    let mut table = [[0; 16]; 16];
    let mut both = 0_usize;
    while both < 256 {
        table[both / 16][both % 16] = ((both / 16) ^ (both % 16)).count_ones() as u8;
        both += 1;
    }
    table
};

/// Pairs the points of two `orb` lists whose descriptors are each other's nearest. With one input, the other list is the
/// last frame's. A match has the `x` and `y` of its point in the first list, its move `dx` and `dy` from the other, their
/// `distance` in bits, and their places in the lists, `index` and `other`. `homography` fits a matrix to the matches.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[serde(default)]
#[non_exhaustive]
pub struct Match {
    /// The most bits in which a match's descriptors differ, up to 254. 96 by default.
    #[schemars(extend("live" = true))]
    pub max_distance: u32,
}

impl Default for Match {
    fn default() -> Self {
        Self { max_distance: 96 }
    }
}

/// Where the columns of a list of features lie.
#[derive(Clone, Copy)]
struct Features {
    capacity: usize,
    x: usize,
    y: usize,
    descriptor: usize,
}

impl Features {
    fn of(input: &Picture) -> Result<Self, StageError> {
        let found = input.spec.content_as::<List>().and_then(|list| {
            let cell =
                |(name, kind): (&str, Column)| list.column(name).filter(|(own, _)| **own == kind).map(|(_, cell)| cell);
            let [x, y] = ["x", "y"].map(|name| cell((name, Column::F32)));
            Some(Self { capacity: list.capacity(), x: x?, y: y?, descriptor: cell(DESCRIPTOR)? })
        });
        found.ok_or_else(|| {
            let message = format!("it takes points with descriptors, but its input is {}", input.spec);
            StageError::new(message, "put an `orb` stage before it").at("op")
        })
    }

    fn count(self, list: Input) -> usize {
        (list.row::<f32>(0, 0)[0] as usize).min(self.capacity)
    }

    #[inline(always)]
    fn descriptor<'a>(self, list: Input<'a>, index: usize) -> &'a [u8] {
        &list.row(0, index + 1)[4 * self.descriptor..][..DESCRIPTOR_BYTES]
    }

    fn place(self, list: Input, index: usize) -> [f32; 2] {
        [self.x, self.y].map(|cell| list.row(0, index + 1)[cell])
    }
}

/// Some descriptors of the other list, nibble by nibble, so that a shuffle looks up 32 differences.
#[repr(C, align(64))]
struct Group {
    nibbles: [[[u8; 32]; VECTORS]; NIBBLES],
    /// `FAR` for those past the list's end.
    absent: [[u8; 32]; VECTORS],
    nearest: [[u8; 32]; VECTORS],
}

/// A distance, and which of the other list's has it. Of equals, the first is the nearest.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Nearest {
    distance: u16,
    index: u16,
}

#[inline(always)]
fn find_nearest<S: Simd>(simd: S, lists: [(Features, Input); 2], [own, others]: [&mut [Nearest]; 2]) {
    let far = Nearest { distance: FAR.into(), index: 0 };
    own.fill(far);
    others.fill(far);
    for (start, others) in (0..).step_by(GROUP).zip(others.chunks_mut(GROUP)) {
        let mut group = Group { nibbles: [[[0; _]; _]; _], absent: [[FAR; _]; _], nearest: [[FAR; _]; _] };
        group.absent.as_flattened_mut()[..others.len()].fill(0);
        for at in 0..others.len() {
            for (nibbles, byte) in
                group.nibbles.as_chunks_mut::<2>().0.iter_mut().zip(lists[1].0.descriptor(lists[1].1, start + at))
            {
                nibbles[0].as_flattened_mut()[at] = byte & 15;
                nibbles[1].as_flattened_mut()[at] = byte >> 4;
            }
        }
        for (index, own) in own.iter_mut().enumerate() {
            let mut distances = [u8x32::splat(simd, 0); VECTORS];
            for (nibbles, byte) in group.nibbles.as_chunks::<2>().0.iter().zip(lists[0].0.descriptor(lists[0].1, index))
            {
                for (nibbles, nibble) in nibbles.iter().zip([byte & 15, byte >> 4]) {
                    let table = u8x32::block_splat(u8x16::load_array(simd, DIFFERENCES[usize::from(nibble)]));
                    for (distances, nibbles) in distances.iter_mut().zip(nibbles) {
                        *distances = distances
                            .saturating_add(table.swizzle_dyn_within_blocks(u8x32::load_array(simd, *nibbles)));
                    }
                }
            }
            for (vector, distances) in distances.into_iter().enumerate() {
                let distances = distances | u8x32::load_array(simd, group.absent[vector]);
                let nearest = u8x32::load_array(simd, group.nearest[vector]);
                group.nearest[vector] = nearest.min(distances).to_array();
                let mut nearer = distances.simd_lt(nearest).to_bitmask();
                while nearer != 0 {
                    others[32 * vector + nearer.trailing_zeros() as usize].index = index as u16;
                    nearer &= nearer - 1;
                }
                if distances.simd_lt(own.distance as u8).any_true() {
                    let least = distances.reduce_min();
                    let lane = distances.simd_eq(least).to_bitmask().trailing_zeros() as usize;
                    *own = Nearest { distance: least.into(), index: (start + 32 * vector + lane) as u16 };
                }
            }
        }
    }
}

fn pair(tile: &mut Tile, features: [Features; 2], max_distance: u32) {
    let lists = [0, 1].map(|side| (features[side], tile.input(side)));
    let mut scratch = tile.scratch();
    let [own, others] = lists.map(|(features, list)| take::<Nearest>(&mut scratch, features.count(list)));
    with_simd!(tile.isa(), simd => find_nearest(simd, lists, [own, others]));
    let mut matches = ListWriter::new(tile);
    for (index, nearest) in own.iter().enumerate().filter(|(_, it)| u32::from(it.distance) <= max_distance) {
        let other = usize::from(nearest.index);
        if usize::from(others[other].index) == index {
            let [x, y] = features[0].place(lists[0].1, index);
            let from = features[1].place(lists[1].1, other);
            matches.push_cells(&[x, y, x - from[0], y - from[1], nearest.distance.into(), index as f32, other as f32]);
        }
    }
}

impl Operation for Match {
    fn name(&self) -> &'static str {
        "match"
    }

    fn most_inputs(&self) -> usize {
        2
    }

    fn takes_content(&self, _input: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let max_distance = within("max_distance", self.max_distance, 0..=u32::from(FAR) - 1)?;
        let features = [Features::of(&inputs[0])?, Features::of(&inputs[inputs.len() - 1])?];
        let other = match inputs.get(1) {
            Some(other) => other.clone(),
            None => {
                let last = lowering.recall(&inputs[0])?;
                lowering.keep(&last, &inputs[0])?;
                last
            }
        };
        let capacities = features.map(|features| features.capacity);
        let floats = ["x", "y", "dx", "dy"].map(|name| (name, Column::F32));
        let wholes = ["distance", "index", "other"].map(|name| (name, Column::Whole));
        let list = List::new("matches", [&floats[..], &wholes].concat(), capacities[0].min(capacities[1]))?;
        let layout =
            |Features { capacity, x, y, descriptor }: Features| format!("{{{capacity}, {x}, {y}, {descriptor}}}");
        let source =
            format!("#define FEATURES {{{}}}\n{}", features.map(layout).join(", "), include_str!("matching.cuh"));
        let bytes = capacities.map(room::<Nearest>).iter().sum();
        let routine = Routine::new("match")
            .undivided()
            .with_scratch(bytes)
            .with_table(&max_distance.to_le_bytes())
            .with_workspace(bytes + size_of::<u32>())
            .on_cpu(move |tile| pair(tile, features, max_distance));
        let points = capacities[0].max(capacities[1]) as u32;
        let launches = [
            Launch::new("nearest", [points.div_ceil(THREADS[0] / 32), 2], THREADS[0]),
            Launch::new("pair", [1, 1], THREADS[1]),
        ];
        // SAFETY: they write a word of the workspace for each point. No more can be paired than the shorter list has.
        let routine = unsafe { routine.on_gpu(source, launches) };
        lowering.routine(routine, &[&inputs[0], &other], list.spec(&inputs[0].spec))
    }
}
