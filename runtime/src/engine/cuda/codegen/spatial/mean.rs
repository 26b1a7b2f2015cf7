//! Means, by sums that neighbouring pixels share.

use super::Site;
use crate::engine::cuda::codegen::emitter::Value;
use crate::engine::cuda::codegen::evaluate::Evaluator;
use crate::primitive::Mean;
use crate::surface::Element;

impl Evaluator<'_> {
    pub(super) fn mean(&mut self, site: Site, mean: &Mean) -> Vec<Value> {
        let is_float = self.bound.program.feeder(site.node).element == Element::F32;
        let whole =
            |value: &Value| if is_float { format!("(int)as_float({})", value.name) } else { value.name.clone() };
        let sums = if site.unrolls(127) {
            let reaches = vec![mean.neighbourhood.radius[0]; mean.neighbourhood.sides()[1]];
            self.reduced(site, &reaches, |value| whole(&value), |a, b| format!("{a} + {b}"))
        } else {
            let sums: Vec<String> = (0..site.node.lanes).map(|_| self.emitter.variable(0)).collect();
            self.for_each_neighbour(site, |emitter, _, values| {
                sums.iter().zip(values).for_each(|(sum, value)| emitter.line(format!("{sum} += {};", whole(value))));
            });
            sums
        };
        let (divisor, output) = (u64::from(mean.divisor), site.node.element);
        // Where a product of 32 bits divides exactly, the result is its top byte.
        let factor = (1u64 << 24).div_ceil(divisor);
        let is_exact =
            output == Element::U8 && (factor * divisor - (1 << 24)) * u64::from(mean.greatest_sum()) < 1 << 24;
        let divided = |sum: &String| match output {
            Element::F32 => self.emitter.value(format!("as_bits((float){sum})"), output),
            _ if is_exact => {
                let product = self.emitter.int(format!("(u32){sum} * {factor}u + {}u", divisor / 2 * factor));
                self.emitter.byte(&product, 3)
            }
            _ => self.emitter.value(format!("(u32)({sum} + {}) / {divisor}u", divisor / 2), output),
        };
        sums.iter().map(divided).collect()
    }
}
