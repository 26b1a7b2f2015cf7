//! Gains that each frame's statistics set for the next frame, which white balance and exposure share.

use planeflow::primitive::{Formula, Lowering, Picture, StageError, Value};
use planeflow::surface::{Element, Format};

use crate::ops::{white, wrong_format};

pub(super) const SPEED: f64 = 0.25;
const LARGEST_GAIN: f64 = 256.0;

pub(super) struct Feedback {
    pub(super) speed: f64,
    pub(super) max_gain: f64,
}

fn white_of(picture: &Picture) -> Result<u16, StageError> {
    let format = picture.spec.format;
    let wrong = || wrong_format(picture, "a mosaic, RGB or unsigned grey", Format::Rgb8);
    white(format).filter(|_| !format.is_yuv()).ok_or_else(wrong)
}

impl Feedback {
    /// For each colour, what `wanted` makes of the means of red, green and blue in `measured` and of its own, as shares
    /// of white.
    pub(super) fn measure(
        &self,
        measured: &Picture,
        lowering: &mut Lowering,
        wanted: impl for<'f> Fn(&'f Formula, [Value<'f>; 3], Value<'f>) -> Value<'f>,
    ) -> Result<Picture, StageError> {
        let white = white_of(measured)?;
        if !(self.speed > 0.0 && self.speed <= 1.0) {
            let message = format!("`speed` cannot be {}", self.speed);
            return Err(StageError::new(message, "use more than 0, up to 1").at("speed"));
        } else if !(1.0..=LARGEST_GAIN).contains(&self.max_gain) {
            let message = format!("`max_gain` cannot be {}", self.max_gain);
            return Err(StageError::new(message, format!("use 1 to {LARGEST_GAIN}")).at("max_gain"));
        }

        let Picture { spec: small, channels: means, .. } = lowering.means(measured)?;
        let gains = lowering.formula(Element::F32, |f| {
            // Half a level stands in for black, which no gain could lift.
            let [own, red, green, blue] = [None, Some(0), Some(1), Some(2)].map(|color| {
                let mean = color.map_or(f.read(means[0]), |color| f.fetch(means[0], 0, color));
                mean.max(0.5) / f32::from(white)
            });
            vec![wanted(f, [red, green, blue], own)]
        })?;
        lowering.store(&Picture::new(small, gains))
    }

    /// `input` times the gains that were kept in the frame before, which `wanted` gives as for `measure`. No gain is
    /// under 1, which would turn clipped highlights grey or tint them.
    pub(super) fn apply(
        &self,
        [input, measured]: [&Picture; 2],
        lowering: &mut Lowering,
        wanted: impl for<'f> Fn(&'f Formula, [Value<'f>; 3], Value<'f>) -> Value<'f>,
    ) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = input;
        let white = white_of(input)?;
        let wanted = self.measure(measured, lowering, |f, means, own| {
            wanted(f, means, own).clamp(1.0, f.parameter(self.max_gain as f32, 1.0..=LARGEST_GAIN as f32))
        })?;
        let earlier = lowering.recall(&wanted)?;
        let next = lowering.formula(Element::F32, |f| {
            let [earlier, wanted] = [&earlier, &wanted].map(|gains| f.read(gains.channels[0]));
            vec![earlier + (wanted - earlier) * f.parameter(self.speed as f32, 0.0..=1.0)]
        })?;
        lowering.keep(&earlier, &Picture::new(wanted.spec.clone(), next))?;

        let mut scaled = lowering.formula(spec.format.element(), |f| {
            let gain = |color: usize| f.fetch(earlier.channels[0], 0, color as i32);
            let scale =
                |(color, &channel)| (f.read(channel) * at_pixel(f, spec.format, color, gain)).round(0, white.into());
            channels.iter().enumerate().take(3).map(scale).collect()
        })?;
        scaled.extend(channels.get(3));
        Ok(Picture::new(spec.with_format(crate::ops::computed(spec.format)), scaled))
    }
}

/// The `gain` of a channel's colour, which in a mosaic depends on the pixel.
fn at_pixel<'f>(f: &'f Formula, format: Format, channel: usize, gain: impl Fn(usize) -> Value<'f>) -> Value<'f> {
    let Format::Bayer(mosaic) = format else { return gain(channel) };
    let [even, odd] = [0, 1].map(|x| {
        let [upper, lower] = [0, 1].map(|y| gain(mosaic.order().color_at(x, y)));
        (f.y() & 1).select(lower, upper)
    });
    (f.x() & 1).select(odd, even)
}
