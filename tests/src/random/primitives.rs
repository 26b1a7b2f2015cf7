//! A user's operation that drives one primitive with parameters that no built-in operation gives it.

use fastrand::Rng;
use planeflow::Size;
use planeflow::primitive::{Axis, Combine, Filter, Lowering, Operation, Picture, StageError, Stencil};
use planeflow::surface::{Element, Format};

use super::operations::{between, border};
use super::pick;

#[derive(Debug)]
pub(super) struct Bare {
    pub(super) seed: u64,
}

/// A format of `channels` channels of `element`.
fn format_of(element: Element, channels: usize) -> Option<Format> {
    let fits = |format: &Format| format.element() == element && format.components().count() == channels;
    Format::all().find(|format| (format.is_gray() || format.is_rgb()) && fits(format))
}

fn stencil(random: &mut Rng, filters: usize) -> Result<Stencil, StageError> {
    let window = [0; 2].map(|_| pick(random, &[1, 3, 3, 5, 5, 9, 15]));
    let (least, most) = pick(random, &[(0, 3), (-2, 2), (-8, 30), (-200, 200)]);
    let weights = |random: &mut Rng, count: usize| (0..count).map(|_| random.i16(least..=most)).collect::<Vec<_>>();
    let filter = |_| match random.u8(..4) {
        0 => Filter::by_phase([0; 4].map(|_| weights(random, window[0] * window[1]))),
        1 => Filter::new(weights(random, window[0] * window[1])),
        _ => Filter::separable(&weights(random, window[0]), &weights(random, window[1])),
    };
    let filters = (0..filters).map(filter).collect();
    let stencil = Stencil::new(window, filters, random.u32(..10), border(random))?;
    Ok(if random.bool() { stencil.absolute() } else { stencil })
}

/// Flips, crops, shuffles, or blends with negative weights.
fn axis(random: &mut Rng, from: u32) -> Result<Axis, StageError> {
    let (length, taps) = (random.u32(1..=from + 20), random.u32(1..=7).min(from));
    match random.u8(..4) {
        0 => Axis::picks(from, (0..from).rev()),
        1 => Axis::picks(from, random.u32(..from)..from),
        2 => Axis::picks(from, (0..length).map(|_| random.u32(..from))),
        _ => {
            let weight = |random: &mut Rng, tap| if tap == taps / 2 { 1.0 } else { between(random, -0.05, 0.3) };
            Axis::weighted(
                from,
                (0..length)
                    .map(|at| (at * (from - taps + 1) / length, (0..taps).map(|tap| weight(random, tap)).collect())),
            )
        }
    }
}

/// Any rotation and zoom, with a line of points that are not numbers.
fn warp(random: &mut Rng, from: Size, to: Size) -> impl Fn([f64; 2]) -> [f64; 2] + use<> {
    let (sine, cosine) = pick(random, &[0.0, 0.05, 0.8, std::f64::consts::FRAC_PI_2, 3.0]).sin_cos();
    let zoom = pick(random, &[0.3, 1.0, 1.0, 2.5, 9.0]);
    move |[x, y]| {
        let (dx, dy) = (zoom * (x - f64::from(to.width / 2)), zoom * (y - f64::from(to.height / 2)));
        let column = if x == 7.0 { f64::NAN } else { cosine * dx - sine * dy + f64::from(from.width / 2) };
        [column, sine * dx + cosine * dy + f64::from(from.height / 2)]
    }
}

impl Operation for Bare {
    fn name(&self) -> &'static str {
        "bare"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (random, Picture { spec, channels, .. }) = (&mut Rng::with_seed(self.seed), &inputs[0]);
        let (from, element) = lowering.describe(channels)?;
        let output =
            if element.range().is_some() { pick(random, &[Element::U8, Element::U16, Element::I16]) } else { element };
        let results =
            match random.u8(..10) {
                0..=2 => {
                    let filters = if channels.len() == 1 { pick(random, &[1, 1, 3]) } else { 1 };
                    lowering.stencil(channels, stencil(random, filters)?, output)?
                }
                3 | 4 => lowering.resample(channels, axis(random, from.width)?, axis(random, from.height)?)?,
                5 | 6 => {
                    let size = super::size(random);
                    lowering.gather(channels, size, warp(random, from, size))?
                }
                7 => {
                    let count = pick(random, &[1, 3, 4]);
                    let rows: Vec<Vec<f64>> =
                        (0..count).map(|_| channels.iter().map(|_| between(random, -4.0, 4.0)).collect()).collect();
                    lowering.matrix(channels, &rows, &[between(random, -300.0, 300.0); 4][..count], output)?
                }
                8 => lowering.table(channels, output, |value| value.wrapping_mul(40503) >> 4)?,
                _ => {
                    let gains = [0; 4].map(|_| pick(random, &[0.0, 0.004, 1.0, 3.7, 300.0, 1e9]));
                    let gained = lowering.gain(channels[0], random.u16(..200), gains, element)?;
                    vec![lowering.combine(
                        pick(random, &[Combine::Add, Combine::Hypot]),
                        [channels[channels.len() - 1], gained],
                    )?]
                }
            };
        let (size, element) = lowering.describe(&results)?;
        let format = format_of(element, results.len()).ok_or_else(|| StageError::new("no format fits", "try again"))?;
        Ok(Picture::new(spec.with_format(format).warped(size, None, |point| point), results))
    }
}
