//! PGM and PPM, with the samples that the file has.

use std::io::{Cursor, Read};

use image::ImageFormat;
use image::codecs::pnm::{ArbitraryHeader, GraymapHeader, PixmapHeader, PnmDecoder, PnmHeader, SampleEncoding};

use super::page::{Page, undecodable};
use crate::Error;

/// `header` with the largest white of its depth, unless it has no white to change.
fn with_white(header: &PnmHeader, white: u32) -> Option<PnmHeader> {
    let gray = header.as_graymap().map(|&own| GraymapHeader { maxwhite: white, ..own }.into());
    let color = header.as_pixmap().map(|&own| PixmapHeader { maxval: white, ..own }.into());
    let other = header.as_arbitrary().filter(|own| own.maxval > 1);
    gray.or(color).or(other.map(|own| ArbitraryHeader { maxval: white, ..own.clone() }.into()))
}

/// The decoder would stretch the samples, so it is given a header by which they need none.
pub(super) fn page(file: Vec<u8>) -> Result<Page, Error> {
    let (mut samples, header) = PnmDecoder::new(Cursor::new(&file)).map_err(undecodable)?.into_inner();
    let white = header.maximal_sample();
    let largest = if white > 255 { 65535 } else { 255 };
    let Some(full) = with_white(&header, largest) else { return Page::by_image(file, ImageFormat::Pnm) };
    let mut plain = Vec::new();
    full.write(&mut plain).map_err(undecodable)?;
    let start = plain.len();
    samples.read_to_end(&mut plain).map_err(undecodable)?;

    let channels = header.as_arbitrary().map_or(if header.as_pixmap().is_some() { 3 } else { 1 }, |own| own.depth);
    let factors = [header.width(), header.height(), channels, if white > 255 { 2 } else { 1 }];
    let bytes = factors.iter().fold(1usize, |bytes, &factor| bytes.saturating_mul(factor as usize));
    let has_another = match header.subtype().sample_encoding() {
        SampleEncoding::Binary => {
            plain[start..].get(bytes..).is_some_and(|rest| rest.trim_ascii_start().starts_with(b"P"))
        }
        SampleEncoding::Ascii => plain[start..].split(|&byte| byte == b'\n').any(|line| line.starts_with(b"P")),
    };
    if has_another {
        let help = "part them with `ffmpeg -f image2pipe -i FILE frames/%06d.png`, and name that folder";
        return Err(Error::new("it holds several PNM pictures", help));
    }
    let page = Page::by_image(plain, ImageFormat::Pnm)?;
    Ok(Page { levels: (white != largest).then_some([0, white as u16]), ..page })
}
