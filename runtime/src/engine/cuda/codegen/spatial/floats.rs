//! The filters that add floats: convolutions and the bilateral filter.

use super::Site;
use crate::engine::cuda::codegen::emitter::{Emitter, Value};
use crate::engine::cuda::codegen::evaluate::Evaluator;
use crate::primitive::{Bilateral, Convolution};
use crate::surface::Element;

fn bits(value: f32) -> i32 {
    value.to_bits() as i32
}

/// The sample for a float result.
fn rounded(emitter: &mut Emitter, value: &str, element: Element) -> Value {
    let expression = match element.range() {
        Some((low, high)) => format!("to_integer({value}, {low}, {high})"),
        None => format!("canonical({value})"),
    };
    emitter.value(expression, element)
}

/// Adds a neighbour to a bilateral filter's `sums`, of which the first totals the weights.
fn weigh(emitter: &mut Emitter, sums: &[String], pixels: [&[Value]; 2], exponent: &str) {
    let pairs = || pixels[0].iter().zip(pixels[1]).map(|(near, centre)| [&near.name, &centre.name]);
    // Two pixels of a patch weigh the same to each other, and share the work if it is spelt the same.
    let gaps: Vec<String> = pairs().map(|[a, b]| format!("gap({}, {})", a.min(b), a.max(b))).collect();
    let distance = emitter.int(gaps.into_iter().reduce(|a, b| format!("add_floats({a}, {b})")).unwrap_or_default());
    let power = format!("subtract_floats({exponent}, multiply_floats({distance}, {distance}))");
    let weight = emitter.int(format!("bilateral_weight({power}, {})", bits(Bilateral::LEAST_POWER)));
    emitter.line(format!("{0} = add_floats({0}, {weight});", sums[0]));
    for (sum, [near, centre]) in sums[1..].iter().zip(pairs()) {
        emitter.line(format!("{sum} = add_product({sum}, {weight}, subtract_floats({near}, {centre}));"));
    }
}

impl Evaluator<'_> {
    pub(super) fn convolution(&mut self, site: Site, convolution: &Convolution) -> Vec<Value> {
        let is_float = self.bound.program.feeder(site.node).element == Element::F32;
        let sums: Vec<String> = (0..site.node.lanes).map(|_| self.emitter.variable(0)).collect();
        let add = |emitter: &mut Emitter, weight: &str, values: &[Value]| {
            for (sum, Value { name, .. }) in sums.iter().zip(values) {
                let sample = if is_float { name.clone() } else { emitter.int(format!("small_to_float({name})")) };
                emitter.line(format!("if ({weight} << 1) {sum} = add_product({sum}, {weight}, {sample});"));
            }
        };
        if site.unrolls(81) {
            for (offset, weight) in convolution.taps() {
                let values = self.near(site, offset);
                add(self.emitter, &format!("{}u", weight.to_bits()), &values);
            }
        } else {
            let weights = self.tables.once(convolution, "u32", || convolution.weights.to_vec());
            let width = convolution.neighbourhood.sides()[0];
            self.for_each_neighbour(site, |emitter, [column, row], values| {
                let weight = emitter.typed("u32", format!("__ldg({weights} + {row} * {width} + {column})"));
                add(emitter, &weight, values);
            });
        }
        sums.iter().map(|sum| rounded(self.emitter, sum, site.node.element)).collect()
    }

    pub(super) fn bilateral(&mut self, site: Site, bilateral: &Bilateral) -> Vec<Value> {
        let centre = self.near(site, [0; 2]);
        let starts = std::iter::once(Bilateral::CENTRE).chain(centre.iter().map(|_| 0.0));
        let sums: Vec<String> = starts.map(|start| self.emitter.variable(bits(start))).collect();
        if site.unrolls(81) {
            for &(offset, exponent) in bilateral.taps.iter() {
                let near = self.near(site, offset);
                weigh(self.emitter, &sums, [&near, &centre], &bits(exponent).to_string());
            }
        } else {
            // Every exponent is positive, so 0 marks what is not a tap.
            let of =
                |offset| bilateral.taps.iter().find(|(tap, _)| *tap == offset).map_or(0.0, |&(_, exponent)| exponent);
            let exponents = self.tables.once(bilateral, "int", || bilateral.neighbourhood.offsets().map(of).collect());
            let width = bilateral.neighbourhood.sides()[0];
            self.for_each_neighbour(site, |emitter, [column, row], near| {
                let exponent = emitter.int(format!("__ldg({exponents} + {row} * {width} + {column})"));
                let scope = emitter.open(format!("if ({exponent})"));
                weigh(emitter, &sums, [near, &centre], &exponent);
                emitter.close(scope);
            });
        }
        let mean = |(sum, centre): (&String, &Value)| {
            let mean = format!("add_floats({}, divide_floats({sum}, {}))", centre.name, sums[0]);
            rounded(self.emitter, &format!("multiply_floats({mean}, {})", bits(bilateral.unit)), site.node.element)
        };
        sums[1..].iter().zip(&centre).map(mean).collect()
    }
}
