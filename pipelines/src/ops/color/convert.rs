use planeflow::Size;
use planeflow::primitive::{Axis, Channel, Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::keys;
use crate::ops::{Affine, not_mosaic, white};

/// Changes the pixel format: among grey, RGB and YUV, and between depths.
///
/// YUV uses the source's `color` and `range`. Chroma is repeated when it grows and averaged when it shrinks. 8 and 16
/// unsigned bits scale so that white stays white; to `s16` and the floats, values stay as they are.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Convert {
    /// The format to give.
    #[serde(deserialize_with = "keys::parsed")]
    #[schemars(with = "String")]
    pub format: Format,
}

impl Convert {
    /// Converts to `format`.
    pub fn new(format: Format) -> Self {
        Self { format }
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

/// Y, U and V, with the chroma of `from` resampled to that of `to`. An RGB format stands for full resolution.
fn rechroma(
    lowering: &mut Lowering,
    yuv: &[Channel],
    size: Size,
    from: Format,
    to: Format,
) -> Result<Vec<Channel>, StageError> {
    let [from, to] = [from, to].map(|format| format.components().last().map_or([1, 1], |chroma| chroma.shared_by));
    let (across, down) = (chroma_axis(size.width, from[0], to[0])?, chroma_axis(size.height, from[1], to[1])?);
    Ok([&yuv[..1], &lowering.resample(&yuv[1..], across, down)?].concat())
}

fn to_element(lowering: &mut Lowering, channel: Channel, to: Element) -> Result<Channel, StageError> {
    match (lowering.describe(&[channel])?.1, to) {
        (from, _) if from == to => Ok(channel),
        (Element::U8, Element::U16) => lowering.gain(channel, 0, [257.0; 4], to),
        (Element::U16, Element::U8) => lowering.gain(channel, 0, [1.0 / 257.0; 4], to),
        (Element::F16 | Element::F32, _) => lowering.cast(channel, to),
        (_, Element::F16 | Element::F32) => lowering.scale(channel, 1.0, 0.0, to),
        _ => Ok(lowering.matrix(&[channel], &[vec![1.0]], &[0.0], to)?[0]),
    }
}

impl Convert {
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
            let full = rechroma(lowering, channels, spec.size, spec.format, Format::Rgb8)?;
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
        let (input, to) = (&inputs[0], self.format);
        let (from, spec) = (input.spec.format, input.spec.with_format(to));
        let is_plain = |format: Format| format.is_gray() || format.is_rgb() || format.is_yuv();
        if from == to {
            return Ok(input.clone());
        }
        not_mosaic(input)?;
        if !is_plain(from) || !is_plain(to) || from.element().range().is_none() && to.element().range().is_some() {
            let help = "`convert` goes among grey, RGB and YUV, and never from floats to integers";
            return Err(StageError::new(format!("{from} cannot be converted to {to}"), help).at("format"));
        } else if from.is_yuv() && to.is_yuv() {
            return Ok(Picture::new(spec, rechroma(lowering, &input.channels, input.spec.size, from, to)?));
        }
        let mut channels = self.colors(input, lowering)?;
        if to.components().count() == 4 {
            let opaque = [white(to).unwrap_or_default().into()];
            channels.extend(match input.channels.get(3) {
                Some(&alpha) => vec![alpha],
                None => lowering.matrix(&channels[..1], &[vec![0.0]], &opaque, to.element())?,
            });
        }
        let converted = channels.into_iter().map(|channel| to_element(lowering, channel, to.element()));
        let channels: Vec<Channel> = converted.collect::<Result<_, _>>()?;
        if !to.is_yuv() {
            return Ok(Picture::new(spec, channels));
        }
        let Affine { rows, offsets } = Affine::rgb_to_yuv(&spec);
        let full = lowering.matrix(&channels, &rows, &offsets, Element::U8)?;
        Ok(Picture::new(spec, rechroma(lowering, &full, input.spec.size, Format::Rgb8, to)?))
    }
}
