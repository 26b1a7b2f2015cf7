//! A frame's samples, as they go to another machine.

use std::borrow::Cow;

use planeflow::surface::{Format, Layout};
use planeflow::{FrameSpec, Size};

use super::wire::{Body, malformed};
use crate::Error;
use crate::io::picture::{Page, quick_jpeg};
use crate::io::{Description, planar};
use crate::tables::Compression;

const JPEG_QUALITY: f32 = 90.0;

pub(super) fn check(compression: Option<Compression>, spec: &FrameSpec) -> Result<(), Error> {
    let takes_jpeg = spec.format.is_yuv() || [Format::Gray8, Format::Rgb8, Format::Bgr8].contains(&spec.format);
    match compression {
        Some(Compression::Png) => {
            Err(Error::new("a key's frames cannot be \"png\"", "use \"zstd\", which loses nothing"))
        }
        Some(Compression::Jpeg) if !takes_jpeg => Err(Error::new(format!("JPEG cannot hold {spec}"), "use \"zstd\"")),
        _ => Ok(()),
    }
    .map_err(|error| error.at_key("compression"))
}

/// The pictures that a frame is, to JPEG: itself, or each of Y, U and V as grey.
fn parts(layout: &Layout) -> Vec<(Format, Size)> {
    match layout.format() {
        Format::Bgr8 => vec![(Format::Rgb8, layout.size())],
        yuv if yuv.is_yuv() => {
            yuv.components().map(|component| (Format::Gray8, component.size(layout.size()))).collect()
        }
        format => vec![(format, layout.size())],
    }
}

pub(super) fn compress<'a>(
    samples: &'a [u8],
    layout: &Layout,
    compression: Option<Compression>,
) -> Result<(Body, Cow<'a, [u8]>), Error> {
    match compression {
        None | Some(Compression::Png) => Ok((Body::Plain, samples.into())),
        Some(Compression::Zstd) => Ok((Body::Zstd, zstd::bulk::compress(samples, 1).map_err(Error::internal)?.into())),
        Some(Compression::Jpeg) => {
            let mut components = vec![Vec::new(); 3];
            if layout.format().is_yuv() {
                planar::separate(layout, samples, &mut components);
            }
            let mut body = Vec::new();
            for ((_, size), component) in parts(layout).into_iter().zip(&components) {
                let jpeg = quick_jpeg(if component.is_empty() { samples } else { component }, size, JPEG_QUALITY)?;
                body.extend((jpeg.len() as u32).to_le_bytes());
                body.extend(jpeg);
            }
            Ok((Body::Jpeg, body.into()))
        }
    }
}

fn from_jpeg(mut body: &[u8], layout: &Layout) -> Result<Vec<u8>, Error> {
    let mut components = Vec::new();
    for part in parts(layout) {
        let length = body.split_off(..4).map(|length| bytemuck::pod_read_unaligned::<u32>(length) as usize);
        let jpeg = length.and_then(|length| body.split_off(..length)).filter(|jpeg| jpeg.starts_with(&[0xFF, 0xD8]));
        let page = Page::of_bytes(jpeg.ok_or_else(|| malformed("it lacks a JPEG"))?.into())?;
        if (page.format, page.size) != part {
            return Err(malformed("its JPEG is not as was announced"));
        }
        components.push((page.decode)()?);
    }
    let mut planes = Vec::new();
    if layout.format().is_yuv() {
        planar::interleave(layout, &components, &mut planes);
        components = planes;
    }
    Ok(components.concat())
}

/// The samples of a frame that is not in shared memory.
pub(super) fn expand(kind: &Body, body: &[u8], layout: &Layout) -> Result<Vec<u8>, Error> {
    match kind {
        Body::Plain | Body::Shared(_) => Ok(body.into()),
        Body::Zstd => zstd::bulk::decompress(body, layout.bytes()).map_err(malformed),
        Body::Jpeg => from_jpeg(body, layout),
    }
}

/// Kernels trust a frame's length, and a list's count.
pub(super) fn check_samples(samples: &[u8], picture: &Description) -> Result<(), Error> {
    if samples.len() != picture.layout.bytes() {
        return Err(malformed(format_args!("{} bytes are no frame of {}", samples.len(), picture.layout)));
    }
    let Some(listed) = &picture.list else { return Ok(()) };
    let [count, _, fault]: [f32; 3] = bytemuck::pod_read_unaligned(&samples[..12]);
    let is_sound = (0.0..=listed.list.capacity() as f32).contains(&count) && fault == 0.0;
    is_sound.then_some(()).ok_or_else(|| malformed("its list has an impossible count"))
}
