//! Means: a running sum down the picture, and sums of short sums across it.

use bytemuck::{cast_slice_mut, pod_read_unaligned};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i16x16, i32x8, u8x32, u16x16, u32x8};

use super::vectors::{load_floats, load_wide, store_floats, store_wide};
use super::{LineFilter, Row, Shape, Window};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::{load, store};
use crate::engine::simd::ring::{CHUNK, MARGIN};
use crate::isa::{Token, with_simd};
use crate::primitive::Mean;
use crate::surface::Element::{self, F32, U8, U16};

/// The rounded total of some lines over a divisor.
#[derive(Clone, Copy)]
struct Total {
    input: Element,
    output: Element,
    divisor: u32,
    /// With the rounding.
    greatest: u32,
}

impl Total {
    /// A factor and a shift that divide every total exactly, if 16 bits do for it all.
    fn reciprocal(&self) -> Option<(u16, u32)> {
        let (divisor, shift) = (u64::from(self.divisor), self.divisor.ilog2());
        let one = 1u64 << (16 + shift);
        let is_exact = (one.next_multiple_of(divisor) - one) * u64::from(self.greatest) < one;
        let factor = if divisor == 1 { Some(0) } else { u16::try_from(one.div_ceil(divisor)).ok() };
        factor.filter(|_| is_exact && self.greatest <= 65535 && self.input != F32).map(|factor| (factor, shift))
    }

    fn run(self, isa: Token, lines: &[&[u8]], result: &mut [u8]) {
        macro_rules! compiled {
            ($input:expr, $output:expr, $method:ident($($argument:expr)?)) => {
                with_simd!(isa, simd => Self { input: $input, output: $output, ..self }.$method(simd, lines, result $(, $argument)?))
            };
        }
        match (self.input, self.output, self.reciprocal()) {
            (U8, U8, Some(reciprocal)) => compiled!(U8, U8, narrow(reciprocal)),
            (U8, U16, Some(reciprocal)) => compiled!(U8, U16, narrow(reciprocal)),
            (U16, U8, Some(reciprocal)) => compiled!(U16, U8, narrow(reciprocal)),
            (U16, U16, Some(reciprocal)) => compiled!(U16, U16, narrow(reciprocal)),
            (U16, U8, None) => compiled!(U16, U8, to_bytes()),
            (F32, ..) => compiled!(F32, self.output, wide()),
            _ => compiled!(self.input, self.output, wide()),
        }
    }

    #[inline(always)]
    fn narrow<S: Arch>(self, simd: S, lines: &[&[u8]], result: &mut [u8], reciprocal: (u16, u32)) {
        match *lines {
            [a, b, c] => self.in_16_bits(simd, &[a, b, c], result, reciprocal),
            [a, b, c, d, e] => self.in_16_bits(simd, &[a, b, c, d, e], result, reciprocal),
            _ => self.in_16_bits(simd, lines, result, reciprocal),
        }
    }

    #[inline(always)]
    fn in_16_bits<S: Arch>(self, simd: S, lines: &[&[u8]], result: &mut [u8], (factor, shift): (u16, u32)) {
        // The compiler widens the multiplication if it sees that all lanes have one factor.
        let factor = std::hint::black_box(u16x16::splat(simd, factor));
        let [from, to] = [self.input, self.output].map(|element| 32 * element.bytes());
        for (chunk, result) in result.chunks_exact_mut(2 * to).enumerate() {
            let mut sums = [i16x16::splat(simd, (self.divisor / 2) as i16); 4];
            for line in lines {
                let line = &line[2 * from * chunk..2 * from * (chunk + 1)];
                let ([a, b], [c, d]) = (load(simd, line, self.input), load(simd, &line[from..], self.input));
                sums = [sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d];
            }
            if self.divisor > 1 {
                for sum in &mut sums {
                    *sum = (simd.mul_high(sum.bitcast(), factor) >> (shift & 15)).bitcast();
                }
            }
            store([sums[0], sums[1]], result, self.output);
            store([sums[2], sums[3]], &mut result[to..], self.output);
        }
    }

    /// Each pair of samples is added as one word, and the odd ones apart too, which takes no shuffle.
    #[inline(always)]
    fn to_bytes<S: Arch>(self, simd: S, lines: &[&[u8]], result: &mut [u8]) {
        let reciprocal = 1.0 / self.divisor as f32;
        // Half a step keeps a quotient below 256 further from any integer than floats err, for all windows.
        let start = (self.divisor / 2) as f32 + 0.5;
        for (chunk, result) in result.as_chunks_mut::<64>().0.iter_mut().enumerate() {
            let mut sums = [[u32x8::splat(simd, 0); 2]; 4];
            for line in lines {
                let line = &line[128 * chunk..128 * (chunk + 1)];
                for ([both, odd], bytes) in sums.iter_mut().zip(line.as_chunks::<32>().0) {
                    let pairs: u32x8<S> = u8x32::load_array_ref(simd, bytes).bitcast();
                    *both += pairs;
                    *odd += pairs >> 16;
                }
            }
            let mut means = [i16x16::splat(simd, 0); 4];
            for (means, [both, odd]) in means.iter_mut().zip(sums) {
                let even: i32x8<S> =
                    (((both - (odd << 16)).cast_signed().to_float::<f32x8<S>>() + start) * reciprocal).to_int();
                let odd: i32x8<S> = ((odd.cast_signed().to_float::<f32x8<S>>() + start) * reciprocal).to_int();
                *means = (even | odd << 16).bitcast();
            }
            store([means[0], means[1]], result, U8);
            store([means[2], means[3]], &mut result[32..], U8);
        }
    }

    #[inline(always)]
    fn wide<S: Arch>(self, simd: S, lines: &[&[u8]], result: &mut [u8]) {
        let reciprocal = 1.0 / self.divisor as f32;
        for (chunk, result) in result.chunks_exact_mut(32 * self.output.bytes()).enumerate() {
            let mut sums = [i32x8::splat(simd, self.divisor as i32 / 2); 4];
            for line in lines {
                let line = &line[32 * self.input.bytes() * chunk..];
                let [a, b, c, d] = if self.input == F32 {
                    let [a, b, c, d] = load_floats(simd, line, F32);
                    [a.to_int(), b.to_int(), c.to_int(), d.to_int()]
                } else {
                    load_wide(simd, line, self.input)
                };
                sums = [sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d];
            }
            if self.output == F32 {
                let [a, b, c, d] = sums;
                store_floats(simd, [a.to_float(), b.to_float(), c.to_float(), d.to_float()], result, F32);
                continue;
            }
            for sum in &mut sums {
                // The estimate is right or one too many, which the remainder's sign tells.
                let estimate: i32x8<S> = (sum.to_float::<f32x8<S>>() * reciprocal + 0.5).to_int();
                *sum = estimate + ((*sum - estimate * self.divisor as i32) >> 31);
            }
            store_wide(sums, result, self.output);
        }
    }
}

/// Adds the samples of one line to the sums of columns, and takes off those of another.
#[inline(always)]
fn slide(input: Element, sums: &mut [u8], entering: &[u8], leaving: &[u8]) {
    if input == U8 {
        for ((sum, &new), &old) in cast_slice_mut::<u8, u16>(sums).iter_mut().zip(entering).zip(leaving) {
            *sum = sum.wrapping_add(new.into()).wrapping_sub(old.into());
        }
        return;
    }
    let words = |line| <[u8]>::as_chunks::<2>(line).0.iter().map(|word| i32::from(pod_read_unaligned::<u16>(word)));
    for ((sum, new), old) in cast_slice_mut::<u8, f32>(sums).iter_mut().zip(words(entering)).zip(words(leaving)) {
        *sum += (new - old) as f32;
    }
}

impl Mean {
    /// How many neighbours to add beforehand, so that the rest adds a few such sums. They must fit the input's element.
    fn group(&self, input: Element) -> usize {
        let ([width, height], most) =
            (self.neighbourhood.sides(), input.range().map_or(1 << 24, |(_, high)| high as u32));
        // Sums that outgrow 16 bits take about three times the work.
        let dearness = if self.greatest_sum() > 65535 && input == U16 { 3 } else { 1 };
        let work = |&group: &usize| group + dearness * (width / group + width % group);
        let groups = 1..=width.min((most / self.peak) as usize);
        groups.filter(|_| height == 1 && width > 9).min_by_key(work).unwrap_or(1)
    }
}

impl LineFilter for Mean {
    fn shape(&self, window: &Window, plain: Shape) -> Shape {
        Shape { spare: 2 * window.line_bytes(), ..plain }
    }

    fn starts_down(&self) -> bool {
        self.neighbourhood.radius[0] == 0 || self.neighbourhood.radius[1] > 0 && self.peak == 255
    }

    fn slides(&self) -> bool {
        self.divisor == 1 && self.neighbourhood.radius[1] > 0
    }

    fn run(&self, window: &Window, Row { isa, y, follows, inputs, earlier, ring, own, spare, operands, .. }: &mut Row) {
        let total =
            Total { input: window.input, output: window.output, divisor: self.divisor, greatest: self.greatest_sum() };
        let (y, reach, group) = (*y, self.neighbourhood.radius[0] as isize, self.group(window.input));
        for (lane, input) in inputs.iter().enumerate() {
            if self.slides() && *follows {
                if ring.rows > 1 {
                    let above = ring.offset(y - 1, lane);
                    own.copy_within(above..above + window.samples * window.output.bytes(), ring.offset(y, lane));
                }
                let [new, old] =
                    [window.radius, -window.radius - 1].map(|dy| window.row(earlier, operands, input, y, dy));
                let sums = window.result(own, ring, y, lane);
                with_simd!(*isa, simd => slide(window.input, sums, new, old));
                continue;
            }
            let mut lines = heapless::Vec::<&[u8], 127>::new();
            if self.starts_down() {
                lines.extend((-window.radius..window.radius + 1).map(|dy| window.row(earlier, operands, input, y, dy)));
                let mut total = total;
                if reach > 0 {
                    let columns = Total { output: U16, divisor: 1, ..total };
                    columns.run(*isa, &lines, &mut spare[MARGIN..][..2 * window.samples]);
                    window.surround.extend(spare, MARGIN, 2);
                    lines.clear();
                    let step = 2 * window.surround.step as isize;
                    lines.extend((-reach..reach + 1).map(|dx| &spare[MARGIN.wrapping_add_signed(dx * step)..]));
                    total.input = U16;
                }
                total.run(*isa, &lines, window.result(own, ring, y, lane));
                continue;
            }
            window.extend(earlier, input, y);
            let mut first = -reach;
            if group > 1 {
                let line = window.line(earlier, input, y, 0);
                // Each sum lies where its first sample does.
                let (start, length) = (
                    window.place(-reach),
                    (window.samples + 2 * window.surround.reach()).next_multiple_of(CHUNK) * window.input.bytes(),
                );
                let partial = Total { output: window.input, divisor: 1, greatest: self.peak * group as u32, ..total };
                lines.extend((0..group as isize).map(|dx| &line[window.place(dx - reach)..]));
                partial.run(*isa, &lines, &mut spare[start..][..length]);
                lines.clear();
            }
            while group > 1 && first + group as isize <= reach + 1 {
                lines.extend([&spare[window.place(first)..]]);
                first += group as isize;
            }
            window
                .lines(earlier, input, y)
                .for_each(|line| lines.extend((first..=reach).map(|dx| &line[window.place(dx)..])));
            total.run(*isa, &lines, window.result(own, ring, y, lane));
        }
    }
}
