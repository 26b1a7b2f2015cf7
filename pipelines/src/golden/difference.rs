//! Where two pictures of one format and size differ, in words and as a picture.

use std::fmt;

use image::{Rgb, RgbImage};
use planeflow::Size;
use planeflow::surface::Element;

use super::samples::Samples;

/// Smaller pictures are magnified to at least this side, since viewers blur them.
const PANEL_SIDE: u32 = 384;
/// Cells along the longer side. One with a difference is tinted, so that a lone pixel shows in a shrunken picture.
const CELLS: u32 = 48;
const GAP: u32 = 8;
const DIFFERING: [u8; 3] = [255, 0, 0];
const NEAR_A_DIFFERENCE: [u8; 3] = [255, 230, 90];

pub(super) struct Difference<'a> {
    expected: &'a Samples,
    actual: &'a Samples,
    count: usize,
    largest: f32,
    /// The component and the pixel.
    first: (usize, [u32; 2]),
}

impl<'a> Difference<'a> {
    pub(super) fn between(expected: &'a Samples, actual: &'a Samples) -> Option<Self> {
        if expected.packed() == actual.packed() {
            return None;
        }
        let components = expected.components();
        let places = expected.pixels().flat_map(|pixel| (0..components.len()).map(move |component| (component, pixel)));
        let mut differing = places.filter(|&(component, [x, y])| {
            // A sample that pixels share counts once.
            let [across, down] = components[component].shared_by;
            x % across == 0 && y % down == 0 && expected.bits(component, [x, y]) != actual.bits(component, [x, y])
        });
        let distance = |(component, pixel)| (expected.value(component, pixel) - actual.value(component, pixel)).abs();
        let first = differing.next()?;
        // In the total order a NaN is the largest, and so is not lost.
        let (count, largest) = differing.fold((1, distance(first)), |(count, largest), place| {
            (count + 1, std::cmp::max_by(largest, distance(place), f32::total_cmp))
        });
        Some(Self { expected, actual, count, largest, first })
    }

    fn is_at(&self, pixel: [u32; 2]) -> bool {
        let differs = |component| self.expected.bits(component, pixel) != self.actual.bits(component, pixel);
        (0..self.expected.components().len()).any(differs)
    }

    /// The values to show as black and white. Wide samples seldom fill their type's range.
    fn shown_range(&self) -> [f32; 2] {
        if self.expected.layout().format().element() == Element::U8 {
            return [0.0, 255.0];
        }
        // A wild value in the output would turn the rest black, and an opaque alpha would dim it.
        let colors = self.expected.components().len().min(3);
        let values = self.expected.pixels().flat_map(|pixel| (0..colors).map(move |at| self.expected.value(at, pixel)));
        let finite = values.filter(|value| value.is_finite());
        match finite.fold([f32::MAX, f32::MIN], |[least, most], value| [least.min(value), most.max(value)]) {
            [least, most] if least < most => [least, most],
            [flat, _] => [flat - 1.0, flat + 1.0],
        }
    }

    /// The expected picture, the actual one, and the differing pixels over a dim copy, side by side.
    pub(super) fn picture(&self) -> RgbImage {
        let (Size { width, height }, range) = (self.expected.layout().size(), self.shown_range());
        let (zoom, cell) = (PANEL_SIDE.div_ceil(width.max(height)), width.max(height).div_ceil(CELLS));
        let cell_of = |[x, y]: [u32; 2]| (y / cell * CELLS + x / cell) as usize;
        let mut is_tinted = [false; (CELLS * CELLS) as usize];
        self.expected.pixels().filter(|&pixel| self.is_at(pixel)).for_each(|pixel| is_tinted[cell_of(pixel)] = true);

        let stride = width * zoom + GAP;
        RgbImage::from_fn(3 * stride - GAP, height * zoom, |x, y| {
            let pixel = [x % stride / zoom, y / zoom];
            Rgb(match x / stride {
                _ if pixel[0] >= width => [255; 3],
                0 => color(self.expected, pixel, range),
                1 => color(self.actual, pixel, range),
                _ if self.is_at(pixel) => DIFFERING,
                _ if is_tinted[cell_of(pixel)] => NEAR_A_DIFFERENCE,
                _ => [color(self.expected, pixel, range)[1] / 3; 3],
            })
        })
    }
}

/// Good enough to recognise the scene: a surface does not know its YUV matrix, so this takes limited-range BT.601.
fn color(samples: &Samples, pixel: [u32; 2], [black, white]: [f32; 2]) -> [u8; 3] {
    let last = samples.components().len() - 1;
    let levels = [0, 1, 2].map(|at| (samples.value(last.min(at), pixel) - black) / (white - black) * 255.0);
    let (y, u, v) = (1.164 * (levels[0] - 16.0), levels[1] - 128.0, levels[2] - 128.0);
    let is_yuv = samples.layout().format().is_yuv();
    let rgb = if is_yuv { [y + 1.596 * v, y - 0.392 * u - 0.813 * v, y + 2.017 * u] } else { levels };
    rgb.map(|level| level.round() as u8)
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { expected, actual, count, largest, first: (component, pixel @ [x, y]) } = *self;
        let sizes = expected.components().iter().map(|component| component.size(expected.layout().size()));
        let total: usize = sizes.map(|size| size.width as usize * size.height as usize).sum();
        write!(f, "{count} of {total} samples differ, by at most {largest}, first at x {x}, y {y}")?;
        expected.component_name(component).iter().try_for_each(|name| write!(f, " in {name}"))?;
        write!(f, ", which is {} and was {}", actual.value(component, pixel), expected.value(component, pixel))
    }
}
