use planeflow::primitive::{Axis, Channel, Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Size};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::keys;
use crate::ops::{Affine, not_mosaic, white};

/// Changes the pixel format: among grey, RGB and YUV, and between depths. 8 and 16 unsigned bits scale so that white
/// stays white. To and from `s16` and the floats, values stay as they are, rounded (halves to even) and saturated.
/// Chroma is repeated when it grows and averaged when it shrinks.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Convert {
    /// The format to give.
    #[serde(deserialize_with = "keys::parsed")]
    #[schemars(with = "String")]
    pub format: Format,
    /// The matrix of a YUV result. By default the source's, or if that has none, `bt709` for HD and else `bt601`.
    #[serde(default, deserialize_with = "spelt::<_, keys::ColorKey, _>")]
    #[schemars(with = "Option<keys::ColorKey>")]
    pub color: Option<ColorMatrix>,
    /// The range of a YUV result. By default the source's.
    #[serde(default, deserialize_with = "spelt::<_, keys::RangeKey, _>")]
    #[schemars(with = "Option<keys::RangeKey>")]
    pub range: Option<ColorRange>,
}

fn spelt<'de, D: Deserializer<'de>, Key: Deserialize<'de> + Into<T>, T>(key: D) -> Result<Option<T>, D::Error> {
    Key::deserialize(key).map(|key| Some(key.into()))
}

impl Convert {
    /// Converts to `format`.
    pub fn new(format: Format) -> Self {
        Self { format, color: None, range: None }
    }
}

/// An axis of `pixels` from samples shared by `from` pixels each to samples shared by `to`.
fn chroma_axis(pixels: u32, from: u32, to: u32) -> Result<Axis, StageError> {
    let run = |output: u32| {
        let (first, last) = (output * to / from, ((output + 1) * to - 1).min(pixels - 1) / from);
        (first, vec![1.0; (last - first + 1) as usize])
    };
    Axis::weighted(pixels.div_ceil(from), (0..pixels.div_ceil(to)).map(run))
}

/// `channels` at the resolution of the chroma of `from`, resampled to that of `to`. An RGB format stands for full resolution.
fn rechroma(
    lowering: &mut Lowering,
    channels: &[Channel],
    size: Size,
    from: Format,
    to: Format,
) -> Result<Vec<Channel>, StageError> {
    let [from, to] = [from, to].map(|format| format.components().last().map_or([1, 1], |chroma| chroma.shared_by));
    let (across, down) = (chroma_axis(size.width, from[0], to[0])?, chroma_axis(size.height, from[1], to[1])?);
    lowering.resample(channels, across, down)
}

/// The Y, U and V of `input`, with chroma at every pixel.
fn full_yuv(input: &Picture, lowering: &mut Lowering) -> Result<Vec<Channel>, StageError> {
    let (luma, chroma) = input.channels.split_at(1);
    Ok([luma, &rechroma(lowering, chroma, input.spec.size, input.spec.format, Format::Rgb8)?].concat())
}

fn between_yuvs(input: &Picture, to: &FrameSpec, lowering: &mut Lowering) -> Result<Vec<Channel>, StageError> {
    let (from, (mut luma, mut chroma)) = (&input.spec, (input.channels[..1].to_vec(), input.channels[1..].to_vec()));
    if (from.color, from.range) != (to.color, to.range) {
        let Affine { rows, offsets } = Affine::yuv_to_rgb(from).then(&Affine::rgb_to_yuv(to));
        let full = full_yuv(input, lowering)?;
        luma = lowering.matrix(&full, &rows[..1], &offsets[..1], Element::U8)?;
        // Grey stays grey, so the new chroma does not depend on luma.
        chroma = lowering.matrix(&chroma, &[1, 2].map(|row| rows[row][1..].to_vec()), &offsets[1..], Element::U8)?;
    }
    Ok([luma, rechroma(lowering, &chroma, from.size, from.format, to.format)?].concat())
}

fn rgb_to_yuv(rgb: &[Channel], to: &FrameSpec, lowering: &mut Lowering) -> Result<Vec<Channel>, StageError> {
    let Affine { rows, offsets } = Affine::rgb_to_yuv(to);
    let luma = lowering.matrix(rgb, &rows[..1], &offsets[..1], Element::U8)?;
    let averaged = rechroma(lowering, rgb, to.size, Format::Rgb8, to.format)?;
    Ok([luma, lowering.matrix(&averaged, &rows[1..], &offsets[1..], Element::U8)?].concat())
}

fn to_element(lowering: &mut Lowering, channel: Channel, to: Element) -> Result<Channel, StageError> {
    match (lowering.describe(&[channel])?.1, to) {
        (from, _) if from == to => Ok(channel),
        (Element::U8, Element::U16) => lowering.gain(channel, 0, [257.0; 4], to),
        (Element::U16, Element::U8) => lowering.gain(channel, 0, [1.0 / 257.0; 4], to),
        (Element::F16 | Element::F32, Element::F16 | Element::F32) => lowering.cast(channel, to),
        (_, Element::F16 | Element::F32) => lowering.scale(channel, 1.0, 0.0, to),
        _ => Ok(lowering.formula(to, |pixel| vec![pixel.read(channel)])?[0]),
    }
}

/// `input` with the black and white that its file states at the ends of the range, unless `to` can keep its samples.
fn stretched(input: &Picture, to: Format, lowering: &mut Lowering) -> Result<Picture, StageError> {
    let Picture { spec, channels, .. } = input;
    let keeps_samples = match to.element() {
        Element::U8 => false,
        Element::U16 => spec.format.element() == Element::U16,
        _ => true,
    };
    let Some([black, top]) = spec.tags.levels.filter(|_| !keeps_samples) else { return Ok(input.clone()) };
    let gain = f64::from(white(spec.format).unwrap_or(top)) / f64::from(top.saturating_sub(black));
    let channels = channels.iter().map(|&channel| lowering.gain(channel, black, [gain; 4], spec.format.element()));
    Ok(Picture::new(spec.spanning(spec.format), channels.collect::<Result<_, _>>()?))
}

impl Convert {
    fn output(&self, input: &FrameSpec) -> Result<FrameSpec, StageError> {
        let stated = [("color", self.color.is_some()), ("range", self.range.is_some())];
        if let Some((key, _)) = stated.into_iter().find(|&(_, is_set)| is_set && !self.format.is_yuv()) {
            let message = format!("`{key}` is for a YUV result, and {} is not one", self.format);
            return Err(StageError::new(message, "to say what the input is, set it on the source").at(key));
        }
        let mut spec = input.with_format(self.format);
        if self.format.is_yuv() {
            let inherited = if input.is_color_open { ColorMatrix::usual_for(input.size) } else { input.color };
            spec.color = self.color.unwrap_or(inherited);
            spec.range = self.range.unwrap_or(input.range);
            spec.is_color_open = false;
        } else if self.format.element() == Element::U16 && input.format.element() == Element::U16 {
            spec.tags.levels = input.tags.levels;
        }
        Ok(spec)
    }

    /// One grey channel or three colours, as the output needs, in the input's element.
    fn colors(&self, input: &Picture, lowering: &mut Lowering) -> Result<Vec<Channel>, StageError> {
        let (Picture { spec, channels, .. }, wants_gray) = (input, self.format.is_gray());
        if spec.format.is_yuv() {
            let Affine { rows, offsets } = Affine::yuv_to_rgb(spec);
            if wants_gray {
                return lowering.matrix(
                    &channels[..1],
                    &[vec![rows[0][0]]],
                    &[offsets[0] + 128.0 * rows[0][2]],
                    Element::U8,
                );
            }
            let full = full_yuv(input, lowering)?;
            return lowering.matrix(&full, &rows, &offsets, Element::U8);
        }
        match (spec.format.is_gray(), wants_gray) {
            (false, true) => {
                lowering.matrix(&channels[..3], &[spec.color.luma_weights().into()], &[0.0], spec.format.element())
            }
            (false, false) => Ok(channels[..3].to_vec()),
            (true, _) => Ok(vec![channels[0]; if wants_gray { 1 } else { 3 }]),
        }
    }
}

impl Operation for Convert {
    fn name(&self) -> &'static str {
        "convert"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let to = self.format;
        let input = &stretched(&inputs[0], to, lowering)?;
        let (from, spec) = (input.spec.format, self.output(&input.spec)?);
        if from.is_yuv() && to.is_yuv() {
            let channels = between_yuvs(input, &spec, lowering)?;
            return Ok(Picture::new(spec, channels));
        } else if from == to {
            return Ok(input.clone());
        }
        not_mosaic(input)?;
        let is_plain = |format: Format| format.is_gray() || format.is_rgb() || format.is_yuv();
        if !is_plain(from) || !is_plain(to) {
            let help = match from {
                Format::Tensor(_) => {
                    "move it before the `tensor` stage, or take a channel with `split`; give a source's colours as bytes, not floats"
                }
                _ => "give a grey, RGB or YUV format; only a sensor makes a mosaic",
            };
            return Err(StageError::new(format!("{from} cannot be converted to {to}"), help).at("format"));
        }
        let mut channels = self.colors(input, lowering)?;
        if to.components().count() == 4 {
            let (first, opaque) = (channels[0], i32::from(white(to).unwrap_or_default()));
            channels.extend(match input.channels.get(3) {
                Some(&alpha) => vec![alpha],
                None => lowering.formula(to.element(), |pixel| vec![pixel.read(first).round(opaque, opaque)])?,
            });
        }
        let converted = channels.into_iter().map(|channel| to_element(lowering, channel, to.element()));
        let channels: Vec<Channel> = converted.collect::<Result<_, _>>()?;
        let channels = if to.is_yuv() { rgb_to_yuv(&channels, &spec, lowering)? } else { channels };
        Ok(Picture::new(spec, channels))
    }
}
