//! Changing the tones of grey, or of YUV's luma alone.

use planeflow::ColorRange;
use planeflow::primitive::{Channel, Lowering, Picture, StageError};
use planeflow::surface::{Element, Format};

use crate::ops::wrong_format;

/// `input` with its brightness replaced by what `change` makes of it. That spans 0 to 255, whatever the input's range.
pub(super) fn with_luma(
    input: &Picture,
    lowering: &mut Lowering,
    change: impl FnOnce(&Picture, &mut Lowering) -> Result<Channel, StageError>,
) -> Result<Picture, StageError> {
    let Picture { spec, channels, .. } = input;
    if spec.format != Format::Gray8 && !spec.format.is_yuv() {
        let instead = if spec.format.is_rgb() { Format::Nv12 } else { Format::Gray8 };
        return Err(wrong_format(input, "gray8 or YUV", instead));
    }
    let mut luma = change(&Picture::new(spec.with_format(Format::Gray8), channels[..1].into()), lowering)?;
    if spec.format.is_yuv() && spec.range == ColorRange::Limited {
        luma = lowering.matrix(&[luma], &[vec![219.0 / 255.0]], &[16.0], Element::U8)?[0];
    }
    Ok(Picture::new(spec.spanning(spec.format), [&[luma], &channels[1..]].concat()))
}
