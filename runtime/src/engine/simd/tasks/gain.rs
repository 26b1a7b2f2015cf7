//! A 48-bit multiplier in 16-bit lanes.

use fearless_simd::prelude::*;
use fearless_simd::u16x16;

use super::{Row, Shape, Task};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::{alternate, load, store};
use crate::isa::with_simd;
use crate::primitive::{Gain, Node, phase};
use crate::surface::Element;

pub(super) struct GainTask {
    shape: Shape,
    input: Element,
    output: Element,
    black: u16,
    top: u16,
    /// For each phase: the multiplier's three parts from the lowest, and the greatest input that does not saturate.
    phases: [[u16; 4]; 4],
}

impl GainTask {
    pub(super) fn new(gain: &Gain, feeder: &Node, node: &Node) -> Self {
        let top = if node.element == Element::U8 { 255 } else { u16::MAX };
        let phases = gain.multipliers.map(|multiplier| {
            let last = ((u64::from(top) << 32) + (1 << 31) - 1) / multiplier.max(1);
            [multiplier as u16, (multiplier >> 16) as u16, (multiplier >> 32) as u16, last.min(65535) as u16]
        });
        Self { shape: Shape::of(node), input: feeder.element, output: node.element, black: gain.black, top, phases }
    }

    #[inline(always)]
    fn compute<S: Arch>(&self, simd: S, y: usize, input: &[u8], output: &mut [u8]) {
        let (even, odd) = (self.phases[phase(0, y)], self.phases[phase(1, y)]);
        let mut parts = [u16x16::splat(simd, 0); 4];
        for (index, part) in parts.iter_mut().enumerate() {
            *part = alternate(simd, even[index] as i16, odd[index] as i16).bitcast();
        }
        let [low, middle, high, last] = parts;
        let (black, top) = (u16x16::splat(simd, self.black), u16x16::splat(simd, self.top));
        let inputs = input.chunks_exact(32 * self.input.bytes());
        for (output, input) in output.chunks_exact_mut(32 * self.output.bytes()).zip(inputs) {
            let mut samples = load(simd, input, self.input);
            for sample in &mut samples {
                let x = sample.cast_unsigned().saturating_sub(black);
                let product = x * high + simd.mul_long_fraction(x, [low, middle]);
                *sample = x.simd_gt(last).select(top, product).cast_signed();
            }
            store(samples, output, self.output);
        }
    }
}

impl Task for GainTask {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads_in_place(&self, _input: usize) -> bool {
        true
    }

    fn writes_in_place(&self) -> bool {
        true
    }

    fn run(&self, Row { isa, y, count, inputs, earlier, ring, own, operands, .. }: &mut Row) {
        let output = &mut own[ring.offset(*y, 0)..][..*count * self.shape.bytes];
        with_simd!(*isa, simd => self.compute(simd, *y, inputs[0].line(*y, earlier, operands), output));
    }
}
