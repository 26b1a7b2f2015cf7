//! Making a model's input of a plain picture, where the file says how.

use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;

use crate::ops::network::onnx::{Element, ModelFile, Port, Side};
use crate::ops::{CenterCrop, Convert, Letterbox, Resize, ResizeMethod, TensorLayout, TensorType, ToTensor};

/// The grey that Ultralytics pads with.
const PADDING: f64 = 114.0;

/// The last three sides of a picture's input.
pub(in crate::ops::network) fn picture_sides(port: &Port) -> Option<[Option<usize>; 3]> {
    port.sides().last_chunk().map(|sides: &[Side; 3]| sides.each_ref().map(Side::fixed))
}

/// Where the file does not say, floats usually have them first and bytes last.
pub(in crate::ops::network) fn has_channels_first(port: &Port) -> bool {
    match picture_sides(port) {
        None | Some([_, _, Some(1 | 3)]) => false,
        Some([Some(channels), ..]) => matches!(channels, 1 | 3),
        Some([None, ..]) => port.element != Some(Element::U8),
    }
}

/// The size that an Ultralytics export states, which is also the mark of one.
pub(in crate::ops::network) fn stated_size(port: &Port, file: &ModelFile) -> Option<Size> {
    let [height, width]: [usize; 2] = file.note("task").and(file.stated("imgsz"))?;
    let [first, second, third] = picture_sides(port)?;
    let fixed = if has_channels_first(port) { [second, third] } else { [first, second] };
    let [height, width] = [fixed[0].unwrap_or(height), fixed[1].unwrap_or(width)].map(u32::try_from);
    Some(Size::new(width.ok()?, height.ok()?))
}

fn converted(input: &Picture, port: &Port, lowering: &mut Lowering) -> Result<Picture, StageError> {
    let channels = picture_sides(port).and_then(|sides| sides[if has_channels_first(port) { 0 } else { 2 }]);
    Convert::new(if channels == Some(1) { Format::Gray8 } else { Format::Rgb8 })
        .lower(std::slice::from_ref(input), lowering)
}

/// `input` as Ultralytics prepares it, if that made the model. A model of bytes gets YUV converted. A tensor, and all
/// else, stays as it is.
pub(super) fn prepare(
    input: &Picture,
    port: &Port,
    file: &ModelFile,
    lowering: &mut Lowering,
) -> Result<Picture, StageError> {
    let format = input.spec.format;
    let takes_bytes = port.element == Some(Element::U8);
    let size = match stated_size(port, file) {
        _ if matches!(format, Format::Tensor(_)) || input.spec.content().is_some() => return Ok(input.clone()),
        Some(size) => size,
        None if takes_bytes && !matches!(format, Format::Gray8 | Format::Rgb8 | Format::Bgr8) => {
            return converted(input, port, lowering);
        }
        None => return Ok(input.clone()),
    };
    let picture = [converted(input, port, lowering)?];
    let picture = if file.note("task") == Some("classify") {
        CenterCrop { method: ResizeMethod::Antialiased, ..CenterCrop::new(size) }.lower(&picture, lowering)?
    } else if file.is_rt_detr() {
        Resize::new(size).lower(&picture, lowering)?
    } else {
        Letterbox { fill: vec![PADDING], ..Letterbox::new(size) }.lower(&picture, lowering)?
    };
    if takes_bytes {
        return Ok(picture);
    }
    let dtype = if port.element == Some(Element::F16) { TensorType::F16 } else { TensorType::F32 };
    let layout = if has_channels_first(port) { TensorLayout::Chw } else { TensorLayout::Hwc };
    ToTensor { dtype, layout, ..ToTensor::new() }.lower(&[picture], lowering)
}
