//! From an image message to a picture and its packed rows.

use planeflow::surface::{Format, Layout, Tiling};
use planeflow::{ColorMatrix, Meaning, Size};

use super::messages::{self, Image, Packet};
use super::storage::Message;
use super::{depth, encoding, notes};
use crate::Error;
use crate::io::converter::Converter;
use crate::io::picture::Page;
use crate::io::{Declared, Description, check_limits};

pub(in crate::io) struct Decoded {
    pub(in crate::io) picture: Description,
    pub(in crate::io) pixels: Vec<u8>,
}

/// `format` may say that grey is a mosaic, or how many of a mosaic's bits are used.
fn declared_format(found: Format, declared: &Declared) -> Result<Format, Error> {
    let storage = |format: Format| (format.components().count(), format.element(), format.packing());
    match declared.format {
        None => Ok(found),
        // A Jetson's camera has a shift that its table need not state.
        Some(format) if format.to_string() == found.to_string() && declared.camera.shift.is_none() => Ok(found),
        Some(format @ Format::Bayer(_)) if storage(found) == storage(format) => Ok(format),
        Some(format) => {
            let help = "remove `format`; a `convert` stage changes a picture's format";
            Err(Error::new(format!("it holds {found}, which cannot be read as {format}"), help).at_key("format"))
        }
    }
}

fn packed_rows(image: &Image, packed: &Layout, is_padded: bool, mut pixels: Vec<u8>) -> Result<Vec<u8>, Error> {
    let stored = if is_padded { packed.clone().with_pitch(image.step as usize).ok() } else { Some(packed.clone()) };
    // The last row may lack its padding.
    let is_held = |stored: &Layout| {
        stored.planes().iter().all(|plane| plane.address(plane.row_bytes() - 1, plane.rows() - 1) < image.data.len())
    };
    let stored = stored.filter(is_held).ok_or_else(|| {
        let bytes = image.data.len();
        let step = image.step;
        Error::new(
            format!("an image's {bytes} bytes with a step of {step} do not hold {packed}"),
            "correct the program that published it",
        )
    })?;
    pixels.clear();
    for plane in stored.planes() {
        (0..plane.rows()).for_each(|y| pixels.extend(&image.data[plane.address(0, y)..][..plane.row_bytes()]));
    }
    let sample_bytes = packed.format().element().bytes();
    if image.is_bigendian != 0 && sample_bytes > 1 && packed.format().packing().is_none() {
        pixels.chunks_exact_mut(sample_bytes).for_each(<[u8]>::reverse);
    }
    if encoding::is_deep_blue_first(&image.encoding) {
        for pixel in pixels.chunks_exact_mut(2 * packed.format().components().count()) {
            pixel.swap(0, 4);
            pixel.swap(1, 5);
        }
    }
    Ok(pixels)
}

/// ROS takes all YUV for BT.601, as OpenCV does. REP 118 has the two encodings of depth.
fn as_ros_means(image: &Image, layout: Layout) -> Description {
    let mut picture = Description::new(layout);
    picture.color = picture.layout.format().is_yuv().then_some(ColorMatrix::Bt601);
    picture.tags.meaning = is_depth(&image.encoding, picture.layout.format()).then_some(Meaning::Depth);
    picture
}

fn is_depth(encoding: &str, format: Format) -> bool {
    [("16UC1", Format::Gray16), ("32FC1", Format::F32)]
        .iter()
        .any(|&(name, own)| encoding.starts_with(name) && own == format)
}

/// The picture of an image whose samples can be read where they lie, and how they lie.
pub(in crate::io) fn in_place(image: &Image, declared: &Declared) -> Option<(Description, Layout)> {
    let size = Size::new(image.width, image.height).checked().ok()?;
    let format = encoding::format(&image.encoding).ok()?;
    let packed = Layout::packed(format, size).ok()?;
    let stored = packed.clone().with_pitch(image.step as usize).ok()?;
    let is_as_declared = declared.size.is_none_or(|own| own == size)
        && declared.format.is_none_or(|own| own == format)
        && declared.layout(format, size).is_ok_and(|own| own == packed);
    let is_plain = image.is_bigendian == 0 && !encoding::is_deep_blue_first(&image.encoding);
    let is_aligned = (image.step as usize).is_multiple_of(format.element().bytes());
    (is_as_declared && is_plain && is_aligned && stored.extent() <= image.data.len())
        .then(|| (as_ros_means(image, packed), stored))
}

/// `spare` is memory for the pixels.
pub(in crate::io) fn raw(message: &Message, declared: &Declared, spare: Vec<u8>) -> Result<Decoded, Error> {
    let note: Option<notes::Picture> = notes::read(&message.channel.metadata)?;
    let image: Image = messages::decode(message)?;
    let recorded = note.map(|note| note.described()).transpose()?;
    let size = Size::new(image.width, image.height);
    check_limits(size, format_args!("an image"))?;
    let listed = recorded.as_ref().and_then(|own| own.list.as_ref());
    declared.check_size(listed.map_or(size, |listed| listed.size), format_args!("an image"))?;
    let found = recorded.as_ref().map_or_else(|| encoding::format(&image.encoding), |own| Ok(own.layout.format()))?;
    let format = declared_format(found, declared)?;
    let packed = Layout::packed(format, size)?;
    let pixels = packed_rows(&image, &packed, recorded.is_none(), spare)?;
    let states_layout =
        declared.tiling != Tiling::PitchLinear || !declared.pitch.is_empty() || declared.offsets.is_some();
    let picture = match recorded {
        Some(own) if !states_layout && own.layout.same_picture(&packed) => own,
        Some(own) => Description { layout: declared.layout(format, size)?, ..own },
        None => as_ros_means(&image, declared.layout(format, size)?),
    };
    Ok(Decoded { picture, pixels })
}

/// It is not turned by any tag, since a calibration is of the sensor's rows.
pub(in crate::io) fn compressed(
    message: &Message,
    declared: &Declared,
    converter: &mut Option<Converter>,
) -> Result<Decoded, Error> {
    let Packet { format: kind, data } = messages::packet(message)?;
    // As in "bayer_rggb8; png compressed". Only a mosaic is more than the picture says of itself.
    let original = kind.split(';').next().and_then(|name| encoding::format(name).ok());
    let format = declared.format.or(original.filter(|format| matches!(format, Format::Bayer(_))));
    let declared = Declared { format, ..declared.clone() };
    let origin = format_args!("an image");
    let about = |error: Error| error.about(format_args!("a picture of {kind:?}"));
    let page = if kind.contains("compressedDepth") { depth::page(&data, &kind) } else { Page::of_bytes(data.into()) };
    let (stored, page) = page.map_err(about)?.describe(&declared, &origin)?;
    let converter = Converter::update(converter, stored, &declared, &origin)?;
    let pixels = converter.convert(&(page.decode)().map_err(about)?)?.into();
    let mut picture = converter.picture.clone();
    picture.tags.meaning = is_depth(&kind, picture.layout.format()).then_some(Meaning::Depth);
    Ok(Decoded { picture, pixels })
}
