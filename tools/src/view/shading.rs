//! How each kind of frame is shown.

use planeflow::payload::Payload;
use planeflow::surface::{Element, Format};
use planeflow::{ColorRange, FrameSpec, Meaning, Size};
use planeflow_pipelines::ops::{color_of_move, picture_of_flow};
use serde::Serialize;

use super::samples::Samples;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    Picture,
    Mosaic,
    Depth,
    Points,
    Flow,
    /// Floats or signed numbers, which span whatever they span.
    Tensor,
    List,
}

impl Kind {
    pub(super) fn of(spec: &FrameSpec) -> Self {
        match (spec.payload(), spec.tags.meaning, spec.format) {
            (Payload::List(_), ..) => Self::List,
            _ if picture_of_flow(spec).is_some() => Self::Flow,
            (_, Some(Meaning::Depth), _) => Self::Depth,
            (_, Some(Meaning::Points | Meaning::Voxels), Format::Tensor(_)) if spec.format.components().count() > 2 => {
                Self::Points
            }
            (.., Format::Bayer(_)) => Self::Mosaic,
            (.., format) if [Element::U8, Element::U16].contains(&format.element()) => Self::Picture,
            _ => Self::Tensor,
        }
    }
}

pub(super) struct Shading {
    kind: Kind,
    /// The values at the two ends of its scale.
    pub(super) range: [f32; 2],
    /// From that scale, in 1024 steps, to a colour.
    palette: Vec<[u8; 3]>,
}

impl Shading {
    /// `is_labels` if its stage gives the numbers of classes.
    pub(super) fn new(spec: &FrameSpec, samples: &Samples, is_labels: bool) -> Self {
        let kind = Kind::of(spec);
        let channels = if kind == Kind::Points { 2..3 } else { 0..samples.channels().min(3) };
        let values = samples.grid().flat_map(|(x, y)| channels.clone().map(move |channel| samples.get(channel, x, y)));
        let range = match (kind, spec.format) {
            (Kind::Mosaic, Format::Bayer(mosaic)) => spec.tags.levels.unwrap_or([0, mosaic.white()]).map(f32::from),
            (Kind::Flow, _) => {
                let fastest = values.fold(1_f32, |fastest, value| fastest.max(value.abs()));
                [-fastest, fastest]
            }
            (Kind::Picture, _) if is_labels => [0.0, 1023.0],
            (Kind::Picture, format) => spec
                .tags
                .levels
                .unwrap_or([0, if format.element() == Element::U8 { 255 } else { 65535 }])
                .map(f32::from),
            _ => {
                let mut known: Vec<f32> =
                    values.filter(|&value| value.is_finite() && (kind != Kind::Depth || value > 0.0)).collect();
                known.sort_unstable_by(f32::total_cmp);
                // A few far points would leave no colours for the rest.
                let outliers = if kind == Kind::Tensor { 0 } else { known.len() / 50 };
                [known.get(outliers), known.iter().rev().nth(outliers)].map(|end| end.copied().unwrap_or(0.0))
            }
        };
        let is_linear_light = kind == Kind::Mosaic || kind == Kind::Picture && spec.format.element() == Element::U16;
        let color = |step: usize| {
            let share = step as f64 / 1023.0;
            match kind {
                Kind::Picture if is_labels && step > 0 => colorous::CATEGORY10[(step - 1) % 10].into_array(),
                Kind::Depth | Kind::Points => colorous::TURBO.eval_continuous(1.0 - share).into_array(),
                Kind::Tensor if channels.len() < 3 => colorous::VIRIDIS.eval_continuous(share).into_array(),
                _ => [(255.0 * if is_linear_light { share.powf(1.0 / 2.2) } else { share }).round() as u8; 3],
            }
        };
        Self { kind, range, palette: (0..1024).map(color).collect() }
    }

    #[inline]
    fn shade(&self, value: f32) -> [u8; 3] {
        let step = (value - self.range[0]) * (1023.0 / (self.range[1] - self.range[0]).max(f32::MIN_POSITIVE));
        let is_unknown = value.is_nan() || self.kind == Kind::Depth && value == 0.0;
        if is_unknown { [0; 3] } else { self.palette[((step + 0.5) as usize).min(1023)] }
    }

    /// Packed RGB of `size`, from the nearest pixels.
    pub(super) fn render(&self, spec: &FrameSpec, samples: &Samples, size: Size) -> Vec<u8> {
        let whole = samples.size;
        let nearest =
            |count: u32, of: u32| -> Vec<u32> { (0..count).map(|at| (2 * at + 1) * of / (2 * count)).collect() };
        let [red, green, blue] = spec.color.luma_weights().map(|weight| weight as f32);
        let (black, gains) =
            if spec.range == ColorRange::Full { (0.0, [1.0; 2]) } else { (16.0, [255.0 / 219.0, 255.0 / 224.0]) };
        let is_yuv = spec.format.is_yuv();
        let pixel = |x: u32, y: u32| match spec.format {
            _ if is_yuv => {
                let luma = (samples.get(0, x, y) - black) * gains[0];
                let [u, v] = [1, 2].map(|channel| (samples.get(channel, x, y) - 128.0) * gains[1]);
                let [r, b] = [luma + 2.0 * (1.0 - red) * v, luma + 2.0 * (1.0 - blue) * u];
                [r, (luma - red * r - blue * b) / green, b].map(|value| (value + 0.5) as u8)
            }
            // Each square of four gives one colour.
            Format::Bayer(mosaic) => {
                let mut color = [0; 3];
                for site in 0..4 {
                    let [x, y] = [(x & !1 | site & 1).min(whole.width - 1), (y & !1 | site >> 1).min(whole.height - 1)];
                    color[mosaic.order().color_at(x, y)] = self.shade(samples.get(0, x, y))[0];
                }
                color
            }
            _ if self.kind == Kind::Flow => color_of_move([0, 1].map(|axis| samples.get(axis, x, y)), self.range[1]),
            _ if self.kind == Kind::Points => self.shade(samples.get(2, x, y)),
            _ if samples.channels() < 3 => self.shade(samples.get(0, x, y)),
            _ => [0, 1, 2].map(|channel| self.shade(samples.get(channel, x, y))[0]),
        };
        let columns = nearest(size.width, whole.width);
        let mut pixels = Vec::with_capacity(3 * size.area() as usize);
        for y in nearest(size.height, whole.height) {
            columns.iter().for_each(|&x| pixels.extend(pixel(x, y)));
        }
        pixels
    }

    /// For each channel, or each colour of a mosaic: how many pixels of a grid lie in each of 64 parts of the range.
    pub(super) fn histogram(&self, spec: &FrameSpec, samples: &Samples) -> Vec<Vec<u32>> {
        let mosaic = if let Format::Bayer(mosaic) = spec.format { Some(mosaic) } else { None };
        let mut counts = vec![vec![0; 64]; mosaic.map_or(samples.channels().min(3), |_| 3)];
        for (x, y) in samples.grid() {
            for channel in 0..samples.channels().min(3) {
                let share = (samples.get(channel, x, y) - self.range[0])
                    / (self.range[1] - self.range[0]).max(f32::MIN_POSITIVE);
                let own = mosaic.map_or(channel, |mosaic| mosaic.order().color_at(x, y));
                counts[own][((share * 64.0) as usize).min(63)] += u32::from(!share.is_nan());
            }
        }
        counts
    }
}
