//! The meaning of every primitive, one sample at a time. The engines are tested against this.
//!
//! A sample is held as 32 bits: an `i32` for integers, else the float's own bits.

use half::f16;

use super::{Combine, Neighbourhood, Node, Primitive, Program, Resample, phase};
use crate::Size;
use crate::surface::{Element, Layout, Plane};

/// Engines disagree on which NaN an operation gives, so every result is made this one.
pub(crate) const NAN: u32 = 0x7fc0_0000;
pub(crate) const HALF_NAN: u16 = 0x7e00;

#[inline(always)]
pub(crate) fn canonical(value: f32) -> u32 {
    if value.is_nan() { NAN } else { value.to_bits() }
}

pub(super) fn saturate(value: i64, element: Element) -> u32 {
    let (low, high) = element.range().unwrap_or_default();
    value.clamp(low.into(), high.into()) as u32
}

pub(super) fn integer(sample: u32) -> i64 {
    (sample as i32).into()
}

fn float(sample: u32, element: Element) -> f32 {
    match element {
        Element::F32 => f32::from_bits(sample),
        Element::F16 => f16::from_bits(sample as u16).to_f32(),
        _ => integer(sample) as f32,
    }
}

/// The sample nearest to `value`.
pub(crate) fn encode(value: f64, element: Element) -> u32 {
    match element {
        Element::F32 => canonical(value as f32),
        Element::F16 if value.is_nan() => HALF_NAN.into(),
        Element::F16 => f16::from_f32(value as f32).to_bits().into(),
        _ => saturate((value + 0.5).floor() as i64, element),
    }
}

/// Adds in the given order. A zero weight is skipped, so that it does not turn an infinity into a NaN.
pub(super) fn float_sum(terms: impl Iterator<Item = (f32, u32)>) -> f32 {
    terms.filter(|&(weight, _)| weight != 0.0).fold(0.0, |sum, (weight, sample)| sum + weight * f32::from_bits(sample))
}

pub(super) fn rounded_sum(terms: impl Iterator<Item = (i64, u32)>, shift: u32) -> i64 {
    (terms.map(|(weight, sample)| weight * integer(sample)).sum::<i64>() + (1 << shift >> 1)) >> shift
}

/// One lane of a primitive that reads one pixel.
pub(crate) fn point(program: &Program, node: &Node, lane: usize, inputs: &[u32], phase: usize) -> u32 {
    let first = float(inputs[0], program.feeder(node).element);
    match &node.primitive {
        Primitive::Matrix(matrix) => {
            let products =
                matrix.weights[lane].iter().zip(inputs).map(|(&weight, &input)| i64::from(weight) * integer(input));
            saturate((products.sum::<i64>() + i64::from(matrix.biases[lane])) >> matrix.shift, node.element)
        }
        Primitive::Gain(gain) => {
            let product = u64::from(inputs[0].saturating_sub(gain.black.into())) * gain.multipliers[phase];
            saturate(((product + (1 << 31)) >> 32) as i64, node.element)
        }
        Primitive::Table(table) => table.entries[inputs[0] as usize].into(),
        Primitive::Threshold(level) => 255 * u32::from(first > *level),
        Primitive::Scale([factor, offset]) => (first * factor + offset).to_bits(),
        Primitive::Cast => encode(first.into(), node.element),
        Primitive::Formula(expression) => expression.result(lane, &mut Vec::new(), [0; 2], |input, _| inputs[input]),
        Primitive::Combine(how) => {
            let (a, b) = (inputs[0], inputs[1]);
            let value = match how {
                Combine::Add => a + b,
                Combine::AbsDiff => a.abs_diff(b),
                Combine::Hypot => ((first * first + b as f32 * b as f32).sqrt() + 0.5) as u32,
            };
            saturate(value.into(), node.element)
        }
        _ => unreachable!("only primitives that read one pixel come here"),
    }
}

/// One lane of a node.
pub(super) struct Samples {
    pub(super) size: Size,
    values: Vec<u32>,
}

impl Samples {
    pub(super) fn of(size: Size, mut sample: impl FnMut(usize, usize) -> u32) -> Self {
        let width = size.width as usize;
        Self { size, values: (0..size.area() as usize).map(|index| sample(index % width, index / width)).collect() }
    }

    pub(super) fn at(&self, x: usize, y: usize) -> u32 {
        self.values[y * self.size.width as usize + x]
    }

    pub(super) fn get(&self, x: i32, y: i32) -> Option<u32> {
        ((x as u32) < self.size.width && (y as u32) < self.size.height).then(|| self.at(x as usize, y as usize))
    }
}

fn resampled(resample: &Resample, input: &Samples, node: &Node) -> Samples {
    let Resample { across, down } = resample;
    if resample.is_pick() {
        return Samples::of(node.size, |x, y| input.at(across.starts[x] as usize, down.starts[y] as usize));
    }
    let blend = |taps: &mut dyn Iterator<Item = (i16, u32)>, shift, element| match element {
        Element::F32 => canonical(float_sum(taps.map(|(weight, sample)| (Resample::float_weight(weight), sample)))),
        _ => saturate(rounded_sum(taps.map(|(weight, sample)| (weight.into(), sample)), shift), element),
    };
    let [first, second] = Resample::shifts(node.element);
    let rows = Samples::of(Size::new(input.size.width, node.size.height), |x, y| {
        blend(&mut down.run(y).map(|(row, weight)| (weight, input.at(x, row))), first, Resample::between(node.element))
    });
    Samples::of(node.size, |x, y| {
        blend(&mut across.run(x).map(|(column, weight)| (weight, rows.at(column, y))), second, node.element)
    })
}

/// The addresses of a sample's bytes.
fn addresses(plane: &Plane, element: Element, index: usize, y: usize) -> impl Iterator<Item = usize> {
    (0..element.bytes()).map(move |byte| plane.address(index * element.bytes() + byte, y))
}

fn load_at(memory: &[u8], layout: &Layout, plane: usize, index: usize, y: usize) -> u32 {
    if let Some(packing) = layout.format().packing() {
        return packing.read(index, |byte| memory[layout.planes()[plane].address(byte, y)]).into();
    }
    let element = layout.format().element();
    let bytes = addresses(&layout.planes()[plane], element, index, y).zip([0, 8, 16, 24]);
    let word: u32 = bytes.map(|(address, shift)| u32::from(memory[address]) << shift).sum();
    match layout.format().padded_mosaic() {
        Some(mosaic) => (word >> mosaic.shift()).min(mosaic.white().into()),
        None if element == Element::I16 => word as i16 as u32,
        None => word,
    }
}

/// Writes `sample(component, x, y)` to every sample of a surface.
pub(crate) fn store(memory: &mut [u8], layout: &Layout, sample: impl Fn(usize, usize, usize) -> u32) {
    for (index, component) in layout.format().components().enumerate() {
        let (size, plane) = (component.size(layout.size()), &layout.planes()[component.plane]);
        for (y, x) in (0..size.height as usize).flat_map(|y| (0..size.width as usize).map(move |x| (y, x))) {
            let addresses = addresses(plane, layout.format().element(), x * component.lanes + component.lane, y);
            addresses.zip(sample(index, x, y).to_le_bytes()).for_each(|(address, byte)| memory[address] = byte);
        }
    }
}

/// Runs a whole program, each node over its whole picture.
pub(crate) fn run(program: &Program, inputs: &[(&[u8], &Layout)], output: &mut [u8], layout: &Layout) {
    let mut nodes: Vec<Vec<Samples>> = Vec::new();
    for node in &program.nodes {
        let read: Vec<&Samples> = node.inputs.iter().map(|input| &nodes[input.node][input.lane]).collect();
        let lane = |lane: usize| match &node.primitive {
            &Primitive::Load { input, plane } => {
                let (memory, layout) = inputs[input];
                Samples::of(node.size, |x, y| load_at(memory, layout, plane, x * node.lanes + lane, y))
            }
            Primitive::Spatial(spatial) => spatial.samples(node, &read, lane),
            Primitive::Formula(expression) => {
                let around = Neighbourhood { radius: expression.radius, border: expression.border };
                let (sample, mut values) = (|input: usize, at| around.read(read[input], [0; 2], at), Vec::new());
                Samples::of(node.size, |x, y| expression.result(lane, &mut values, [x, y], sample))
            }
            Primitive::Resample(resample) => resampled(resample, read[lane], node),
            Primitive::Means(means) => means.samples(&read, node.size),
            Primitive::Gather(warp) => warp.samples(read[lane], node.element),
            Primitive::Pad { inner, fill } => Samples::of(node.size, |x, y| {
                read[lane].get(x as i32 - inner.x as i32, y as i32 - inner.y as i32).unwrap_or(fill[lane])
            }),
            _ => Samples::of(node.size, |x, y| {
                let pixel: heapless::Vec<u32, 4> = read.iter().map(|input| input.at(x, y)).collect();
                point(program, node, lane, &pixel, phase(x, y))
            }),
        };
        let lanes = (0..node.lanes).map(lane).collect();
        nodes.push(lanes);
    }
    store(output, layout, |component, x, y| {
        let channel = program.outputs[component];
        nodes[channel.node][channel.lane].at(x, y)
    });
}
