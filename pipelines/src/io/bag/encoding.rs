//! ROS's names for pixel formats.

use planeflow::surface::{Element, Format, Tensor};

use crate::Error;
use crate::error::suggest;

/// A format is written under its first name. ROS has none for I420 and half floats, so those two are ours.
const NAMES: [(&str, Format); 24] = [
    ("mono8", Format::Gray8),
    ("mono16", Format::Gray16),
    ("rgb8", Format::Rgb8),
    ("bgr8", Format::Bgr8),
    ("rgba8", Format::Rgba8),
    ("bgra8", Format::Bgra8),
    ("rgb16", Format::Rgb16),
    ("rgba16", Format::Rgba16),
    ("bgr16", Format::Rgb16),
    ("bgra16", Format::Rgba16),
    ("yuv422", Format::Uyvy),
    ("uyvy", Format::Uyvy),
    ("yuv422_yuy2", Format::Yuyv),
    ("yuyv", Format::Yuyv),
    ("nv12", Format::Nv12),
    ("nv21", Format::Nv21),
    ("i420", Format::I420),
    ("8UC1", Format::Gray8),
    ("8UC3", Format::Bgr8),
    ("8UC4", Format::Bgra8),
    ("16UC1", Format::Gray16),
    ("16SC1", Format::S16),
    ("16FC1", Format::F16),
    ("32FC1", Format::F32),
];

pub(in crate::io) fn name(format: Format) -> String {
    match (format, NAMES.iter().find(|(_, named)| *named == format)) {
        (_, Some((name, _))) => (*name).into(),
        // ROS has no packed mosaics. This name cannot be taken for one of its own.
        _ if format.packing().is_some() => format.to_string().replace('-', "_"),
        // ROS names a mosaic by its words, however few of their bits are used.
        (Format::Bayer(mosaic), _) => {
            format!("bayer_{:?}{}", mosaic.order(), 8 * format.element().bytes()).to_lowercase()
        }
        _ => format.to_string(),
    }
}

pub(in crate::io) fn format(name: &str) -> Result<Format, Error> {
    let named = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, format)| format);
    named.or_else(|| format!("bayer-{}", name.strip_prefix("bayer_")?).parse().ok()).ok_or_else(|| {
        let known = suggest("", NAMES.map(|(name, _)| name));
        Error::new(format!("the encoding {name:?} is not supported"), format!("republish it: {known} or `bayer_*`"))
    })
}

/// Whether its pixels must be turned round to be its [`format()`]'s.
pub(in crate::io) fn is_deep_blue_first(name: &str) -> bool {
    ["bgr16", "bgra16"].iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// No file names a tensor's format, so those are not among the ones that parse.
pub(in crate::io) fn format_named(name: &str) -> Result<Format, Error> {
    let shapes = (1..=4).flat_map(|channels| [false, true].map(|is_planar| (channels, is_planar)));
    let tensors = shapes.flat_map(|(channels, is_planar)| {
        [Element::F16, Element::F32].map(|own| Tensor::new(own, channels, is_planar))
    });
    let tensor = tensors.flatten().map(Format::Tensor).find(|format| format.to_string() == name);
    tensor.map_or_else(|| Ok(name.parse()?), Ok)
}
