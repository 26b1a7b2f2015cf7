//! Primitives of one sample in and one out, as plain loops that the compiler vectorises.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x16, i32x16, u8x64};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::{Blob, Input, Row, Shape, Span, Task, lookup};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::{load_signed, signing_offset};
use crate::engine::simd::streaming::put_line;
use crate::isa::with_simd;
use crate::primitive::scalar::{HALF_NAN, canonical};
use crate::primitive::{Combine, Node, Primitive};
use crate::surface::Element::{self, F16, F32, U8, U16};

pub(super) struct Point {
    shape: Shape,
    primitive: Primitive,
    input: Element,
    output: Element,
    /// A table's.
    entries: Span<u8>,
}

#[inline(always)]
fn map<A: Pod, B: Pod>(input: &[u8], output: &mut [u8], function: impl Fn(A) -> B) {
    cast_slice_mut(output).iter_mut().zip(cast_slice(input)).for_each(|(result, &sample)| *result = function(sample));
}

#[inline(always)]
fn zip<T: Pod>([a, b]: [&[u8]; 2], output: &mut [u8], function: impl Fn(T, T) -> T) {
    let pairs = cast_slice(a).iter().zip(cast_slice(b));
    cast_slice_mut(output).iter_mut().zip(pairs).for_each(|(result, (&a, &b))| *result = function(a, b));
}

#[inline(always)]
fn scale<S: Arch, T: Pod + Into<i32>>(
    simd: S,
    [factor, offset]: [f32; 2],
    input: &[u8],
    output: &mut [u8],
    streams: bool,
) {
    if !streams {
        return map(input, output, |sample: T| sample.into() as f32 * factor + offset);
    }
    for (line, samples) in output.as_chunks_mut::<64>().0.iter_mut().zip(cast_slice::<u8, T>(input).as_chunks::<16>().0)
    {
        let floats: f32x16<S> = i32x16::load_array(simd, samples.map(T::into)).to_float();
        // SAFETY: a row that streams starts on a line.
        unsafe { put_line((floats * factor + offset).to_bytes(), line.as_mut_ptr(), true) };
    }
}

#[inline(always)]
fn hypot(a: f32, b: f32, top: f32) -> i32 {
    // SAFETY: the value is from 0 to `top`. A checked cast would keep the loop scalar.
    unsafe { ((a * a + b * b).sqrt() + 0.5).min(top).to_int_unchecked() }
}

#[inline(always)]
fn mask(is_set: bool) -> u8 {
    u8::from(is_set).wrapping_neg()
}

impl Point {
    pub(super) fn new(feeder: &Node, node: &Node, lookups: &mut Blob) -> Self {
        let entries = match &node.primitive {
            // As bytes they take half the cache.
            Primitive::Table(table) if node.element == U8 => {
                lookups.shared(table, || table.entries.iter().map(|&entry| entry as u8).collect())
            }
            Primitive::Table(table) => lookups.shared(table, || cast_slice(&table.entries).to_vec()),
            _ => Span::default(),
        };
        let (input, output) = (feeder.element, node.element);
        Self { shape: Shape::of(node), primitive: node.primitive.clone(), input, output, entries }
    }

    #[inline(always)]
    fn threshold<S: Arch>(&self, simd: S, level: f32, input: &[u8], output: &mut [u8]) {
        let floor = level.floor() as i32;
        match self.input {
            F16 | F32 => map(input, output, |sample: f32| mask(sample > level)),
            _ if self.input.range().is_some_and(|(low, _)| floor < low) => output.fill(255),
            // The compiler would narrow these half a vector at a time.
            _ => {
                let level = i16x16::splat(simd, (floor - signing_offset(self.input)).min(32767) as i16);
                for (output, input) in output.as_chunks_mut::<32>().0.iter_mut().zip(input.as_chunks::<64>().0) {
                    let [low, high] = load_signed(simd, input, self.input);
                    let masks = low.simd_gt(level).to_vector().saturating_narrow(high.simd_gt(level).to_vector());
                    masks.to_bytes().store_array(output);
                }
            }
        }
    }

    #[inline(always)]
    fn compute<S: Arch>(&self, simd: S, inputs: [&[u8]; 2], output: &mut [u8], entries: &[u8], streams: bool) {
        let input = inputs[0];
        // Lines of bytes, which take no longer to compute than to load.
        macro_rules! bytes {
            (|$a:ident, $b:pat_param| $body:expr) => {
                for ((line, a), b) in
                    output.as_chunks_mut::<64>().0.iter_mut().zip(input.as_chunks().0).zip(inputs[1].as_chunks().0)
                {
                    let ($a, $b) = (u8x64::load_array_ref(simd, a), u8x64::load_array_ref(simd, b));
                    // SAFETY: a row that streams starts on a line.
                    unsafe { put_line($body, line.as_mut_ptr(), streams) };
                }
            };
        }
        match (&self.primitive, self.input) {
            (&Primitive::Threshold(level @ 0.0..), U8) => {
                let floor = level as u8;
                bytes!(|a, _| a.simd_gt(floor).to_vector().to_bytes());
            }
            (Primitive::Table(table), _) => {
                let (bytes, table) =
                    ([self.input, self.output].map(Element::bytes), (entries.as_ptr(), table.entries.len()));
                // SAFETY: lines are whole chunks, and a table has an entry for every input.
                unsafe {
                    lookup::by_index(
                        simd,
                        bytes,
                        input.as_ptr(),
                        table,
                        (output.as_mut_ptr(), streams),
                        input.len() / bytes[0],
                    )
                };
            }
            (&Primitive::Threshold(level), _) => self.threshold(simd, level, input, output),
            (&Primitive::Scale(by), U8) => scale::<S, u8>(simd, by, input, output, streams),
            (&Primitive::Scale(by), U16) => scale::<S, u16>(simd, by, input, output, streams),
            (&Primitive::Scale(by), _) => scale::<S, i16>(simd, by, input, output, streams),
            (Primitive::Cast, F16) => {
                cast_slice::<u8, f16>(input).convert_to_f32_slice(cast_slice_mut(output));
                cast_slice_mut::<u8, u32>(output).iter_mut().for_each(|bits| *bits = canonical(f32::from_bits(*bits)));
            }
            (Primitive::Cast, _) => {
                cast_slice_mut::<u8, f16>(output).convert_from_f32_slice(cast_slice(input));
                let settle = |bits: &mut u16| *bits = if f16::from_bits(*bits).is_nan() { HALF_NAN } else { *bits };
                cast_slice_mut(output).iter_mut().for_each(settle);
            }
            (Primitive::Combine(Combine::Add), U8) => bytes!(|a, b| a.saturating_add(b)),
            (Primitive::Combine(Combine::Add), _) => zip(inputs, output, u16::saturating_add),
            (Primitive::Combine(Combine::AbsDiff), U8) => bytes!(|a, b| a.max(b) - a.min(b)),
            (Primitive::Combine(Combine::AbsDiff), _) => zip(inputs, output, u16::abs_diff),
            (Primitive::Combine(Combine::Hypot), U8) => {
                zip(inputs, output, |a: u8, b| hypot(a.into(), b.into(), 255.0) as u8);
            }
            (Primitive::Combine(Combine::Hypot), _) => {
                zip(inputs, output, |a: u16, b| hypot(a.into(), b.into(), 65535.0) as u16);
            }
            _ => unreachable!("the other primitives have tasks of their own"),
        }
    }
}

impl Task for Point {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads_in_place(&self, _input: usize) -> bool {
        true
    }

    fn writes_in_place(&self) -> bool {
        true
    }

    fn run(&self, Row { isa, y, count, inputs, earlier, ring, own, streams, operands, .. }: &mut Row) {
        let input_bytes = *count * self.shape.bytes / self.output.bytes() * self.input.bytes();
        let line = |input: &Input| &input.line(*y, earlier, operands)[..input_bytes];
        let first = line(&inputs[0]);
        let inputs = [first, inputs.get(1).map_or(first, line)];
        let output = &mut own[ring.offset(*y, 0)..][..*count * self.shape.bytes];
        with_simd!(*isa, simd => self.compute(simd, inputs, output, self.entries.of(operands.lookups), *streams));
    }
}
