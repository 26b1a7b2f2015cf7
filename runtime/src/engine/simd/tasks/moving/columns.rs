//! The second pass of a resample of integers: each output blends a run of a line of 16-bit samples.

use std::collections::HashMap;

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x16, u8x32, u64x4};

use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::{quads, signing_offset, store};
use crate::engine::simd::ring::CHUNK;
use crate::engine::simd::tasks::{Blob, Span};
use crate::isa::{Token, with_simd};
use crate::primitive::{Axis, Resample, WEIGHT_BITS};
use crate::surface::Element;

const _: () = assert!(Resample::shifts(Element::U8)[1] == 20, "`round_to_bytes` takes that many");

/// The outputs whose sums fill a vector.
const GROUP: usize = 8;

/// How a group's taps reach their lanes.
#[derive(Clone, Copy, PartialEq)]
enum Spacing {
    /// Each output has the next two samples, as where a resize reads only some of the columns.
    Pairs,
    /// Four outputs start so close together that one load and a shuffle give two taps of each.
    Close,
    /// Each output loads four taps of its own.
    Apart,
}

impl Spacing {
    /// The loads that a group makes for one step.
    const fn loads(self) -> usize {
        match self {
            Self::Pairs => 0,
            Self::Close => 2,
            Self::Apart => GROUP,
        }
    }

    const fn taps_per_step(self) -> usize {
        if matches!(self, Self::Apart) { 4 } else { 2 }
    }
}

pub(super) struct Columns {
    spacing: Spacing,
    steps: usize,
    element: Element,
    /// For each group: the byte offset of each load, then where its pattern starts.
    groups: Span<u32>,
    /// A shuffle and a vector of weights for each step, or two of weights. Simple ratios have few, which stay in cache.
    patterns: Span<[i16; 16]>,
    /// One past the last byte of a line that is loaded.
    reach: usize,
}

/// The order in which outputs that are apart are loaded, so that adding neighbouring lanes sorts them.
const APART: [[usize; 4]; 2] = [[0, 1, 4, 5], [2, 3, 6, 7]];

fn least(starts: &[u32]) -> u32 {
    starts.iter().copied().min().unwrap_or(0)
}

/// The byte offsets and the pattern of a group of `outputs`.
fn group(axis: &Axis, outputs: &[usize], spacing: Spacing) -> (Vec<u32>, Vec<[i16; 16]>) {
    let starts: Vec<u32> = outputs.iter().map(|&output| axis.starts[output]).collect();
    let weight = |at: usize, tap: usize| if tap < axis.taps { axis.weights[outputs[at] * axis.taps + tap] } else { 0 };
    let steps = (0..axis.taps).step_by(spacing.taps_per_step());
    if spacing == Spacing::Pairs {
        return (Vec::new(), vec![std::array::from_fn(|lane| weight(lane / 2, lane % 2))]);
    } else if spacing == Spacing::Apart {
        let weights = |tap| APART.map(|order| std::array::from_fn(|lane| weight(order[lane / 4], tap + lane % 4)));
        return (starts.iter().map(|start| 2 * start).collect(), steps.flat_map(weights).collect());
    }
    let firsts: Vec<u32> = starts.chunks(4).map(least).collect();
    let places = quads(|at, tap| (2 * (starts[at] - firsts[at / 4]) as i16 + 2 * tap as i16) * 0x0101 + 0x0100);
    let weights = steps.map(|first| quads(|at, tap| weight(at, first + tap)));
    (firsts.iter().map(|first| 2 * first).collect(), [places].into_iter().chain(weights).collect())
}

impl Columns {
    pub(super) fn new(axis: &Axis, element: Element, maps: &mut Blob) -> Self {
        let is_close = axis.starts.chunks(4).all(|starts| starts.iter().all(|start| start - least(starts) <= 6));
        let are_pairs = axis.taps == 2 && axis.starts.iter().copied().eq((0..axis.from as u32).step_by(2));
        let spacing = match is_close {
            _ if are_pairs && element == Element::U8 => Spacing::Pairs,
            true => Spacing::Close,
            false => Spacing::Apart,
        };
        let outputs: Vec<usize> = (0..axis.len().next_multiple_of(CHUNK)).map(|at| at.min(axis.len() - 1)).collect();
        let (mut groups, mut patterns, mut known) = (Vec::new(), Vec::new(), HashMap::new());
        for (offsets, pattern) in outputs.chunks(GROUP).map(|outputs| group(axis, outputs, spacing)) {
            groups.extend(offsets);
            groups.push(*known.entry(pattern).or_insert_with_key(|pattern| {
                patterns.extend_from_slice(pattern);
                (patterns.len() - pattern.len()) as u32
            }));
        }
        let (steps, reach) = (axis.taps.div_ceil(spacing.taps_per_step()), 2 * axis.from + 16);
        Self { spacing, steps, element, groups: maps.add(&groups), patterns: maps.add(&patterns), reach }
    }

    /// Fills `output` with the outputs from `first` on, in whole blocks of 32. `line` goes on for 16 bytes past its
    /// samples.
    pub(super) fn run(&self, isa: Token, maps: &[u8], line: &[u8], first: usize, output: &mut [u8]) {
        let tables = (&self.groups.of(maps)[first / GROUP * (self.spacing.loads() + 1)..], self.patterns.of(maps));
        use {Element::U8, Spacing::*};
        // Each arm's constants are compiled into its loop.
        macro_rules! compiled {
            ($spacing:expr, $element:expr, $steps:expr) => {
                with_simd!(isa, simd => self.blend(simd, ($spacing, $element, $steps), tables, line, output))
            };
        }
        match (self.spacing, self.element, self.steps) {
            (Pairs, ..) => with_simd!(isa, simd => blend_pairs(simd, tables, &line[4 * first..], output)),
            (Close, U8, 1) => compiled!(Close, U8, 1),
            (Close, U8, 2) => compiled!(Close, U8, 2),
            (Close, U8, 3) => compiled!(Close, U8, 3),
            (Close, element, steps) => compiled!(Close, element, steps),
            (Apart, U8, 1) => compiled!(Apart, U8, 1),
            (Apart, element, steps) => compiled!(Apart, element, steps),
        }
    }

    #[inline(always)]
    fn blend<S: Arch>(
        &self,
        simd: S,
        (spacing, element, steps): (Spacing, Element, usize),
        (groups, patterns): (&[u32], &[[i16; 16]]),
        line: &[u8],
        output: &mut [u8],
    ) {
        assert!(self.reach <= line.len());
        let (shift, offset) = (Resample::shifts(element)[1], signing_offset(element));
        let sign = i16x16::splat(simd, offset as i16);
        let (entries, vectors) = (spacing.loads() + 1, if spacing == Spacing::Close { 1 + steps } else { 2 * steps });
        let groups = groups.chunks_exact(4 * entries);
        for (output, groups) in output.chunks_exact_mut(4 * GROUP * element.bytes()).zip(groups) {
            let mut sums = [i32x8::splat(simd, 0); 4];
            for (index, sum) in sums.iter_mut().enumerate() {
                let (offsets, first) = (&groups[index * entries..], groups[(index + 1) * entries - 1] as usize);
                // SAFETY: the group was made with this pattern, and `reach` covers its loads in every step.
                *sum = unsafe {
                    let pattern = patterns.get_unchecked(first..first + vectors);
                    match spacing {
                        Spacing::Close => close_sums(line.as_ptr(), offsets, pattern, sign),
                        _ => apart_sums(line.as_ptr(), offsets, pattern, sign),
                    }
                };
            }
            if element == Element::U8 {
                simd.round_to_bytes(sums).store_slice(output);
                continue;
            }
            for sum in &mut sums {
                *sum = (*sum + ((offset << WEIGHT_BITS) + (1 << shift >> 1))) >> shift;
            }
            let [a, b, c, d] = sums;
            store([simd.narrow_sums([a, b], element), simd.narrow_sums([c, d], element)], output, element);
        }
    }
}

/// What lies past the line's last whole block is only padding.
#[inline(always)]
fn blend_pairs<S: Arch>(simd: S, (groups, patterns): (&[u32], &[[i16; 16]]), line: &[u8], output: &mut [u8]) {
    let blocks = groups.as_chunks::<4>().0.iter().zip(line.as_chunks::<32>().0.as_chunks::<4>().0);
    for (output, (groups, pairs)) in output.as_chunks_mut::<32>().0.iter_mut().zip(blocks) {
        let mut sums = [i32x8::splat(simd, 0); 4];
        for (index, sum) in sums.iter_mut().enumerate() {
            // SAFETY: the group was made with this pattern.
            let weights = unsafe { patterns.get_unchecked(groups[index] as usize) };
            *sum =
                simd.dot(u8x32::load_array_ref(simd, &pairs[index]).bitcast(), i16x16::load_array_ref(simd, weights));
        }
        simd.round_to_bytes(sums).store_array(output);
    }
}

/// # Safety
///
/// There are 16 bytes at both `offsets` from `line`, and 4 more for each further step.
#[inline(always)]
unsafe fn close_sums<S: Arch>(line: *const u8, offsets: &[u32], pattern: &[[i16; 16]], sign: i16x16<S>) -> i32x8<S> {
    let simd = sign.simd;
    let (places, mut sums): (u8x32<S>, _) =
        (i16x16::load_array_ref(simd, &pattern[0]).bitcast(), i32x8::splat(simd, 0));
    for (step, weights) in pattern[1..].iter().enumerate() {
        // SAFETY: as the caller promises.
        let half = |half: usize| unsafe { &*line.add(offsets[half] as usize + 4 * step).cast::<[u8; 16]>() };
        let bytes = u8x16::load_array_ref(simd, half(0)).combine(u8x16::load_array_ref(simd, half(1)));
        let taps: i16x16<S> = bytes.swizzle_dyn_within_blocks(places).bitcast();
        let weights = i16x16::load_array_ref(simd, weights);
        sums = if step == 0 {
            simd.first_quads(taps ^ sign, weights)
        } else {
            simd.add_quads(sums, taps ^ sign, weights, [true; 2])
        };
    }
    sums
}

/// # Safety
///
/// There are 8 bytes for each step at all `offsets` from `line`.
#[inline(always)]
unsafe fn apart_sums<S: Arch>(line: *const u8, offsets: &[u32], pattern: &[[i16; 16]], sign: i16x16<S>) -> i32x8<S> {
    let simd = sign.simd;
    let mut sums = [i32x8::splat(simd, 0); 2];
    for (step, weights) in pattern.as_chunks::<2>().0.iter().enumerate() {
        // SAFETY: as the caller promises.
        let four = |at: usize| unsafe { line.add(offsets[at] as usize + 8 * step).cast::<u64>().read_unaligned() };
        for (half, [a, b, c, d]) in APART.into_iter().enumerate() {
            let taps: i16x16<S> = u64x4::load_array(simd, [four(a), four(b), four(c), four(d)]).bitcast();
            sums[half] += simd.dot(taps ^ sign, i16x16::load_array_ref(simd, &weights[half]));
        }
    }
    let [even, odd] = simd.unzip_halves(sums[0], sums[1]);
    even + odd
}
