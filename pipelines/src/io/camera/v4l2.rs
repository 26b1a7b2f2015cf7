//! A V4L2 camera as a source.

use std::path::Path;
use std::time::Duration;

use planeflow::Stamp;
use planeflow::surface::{Format, Layout, Surface};
use planeflow_board::Identity;
use planeflow_board::v4l2::{Capture, Captured, Device, Encoding, Request};

use super::{Camera, Shot};
use crate::Error;
use crate::io::picture::Page;
use crate::io::{Declared, Described};

struct V4l2 {
    picture: Described,
    is_mjpeg: bool,
    /// Streaming starts with the first read, so that planning and compiling lose no frames.
    idle: Option<Device>,
    capture: Option<Capture>,
}

fn with_shift(format: Format, shift: u32) -> Result<Format, Error> {
    let Format::Bayer(mosaic) = format else { return Ok(format) };
    mosaic.with_shift(shift).map(Format::Bayer).map_err(Error::from)
}

/// Where this Jetson's capture engine puts a raw value in its word.
fn tegra_shift(format: Format) -> u32 {
    let (Format::Bayer(mosaic), None) = (format, format.packing()) else { return 0 };
    let shift = Identity::read(Path::new("/")).and_then(|identity| identity.board?.bayer_shift(mosaic.bits()));
    if shift.is_none() && !mosaic.bits().is_multiple_of(8) {
        log::warn!(
            "how this board aligns raw samples is not known; set `shift` if the picture is too bright or too dark"
        );
    }
    shift.unwrap_or(0)
}

pub(super) fn open(path: &Path, declared: &Declared) -> Result<Box<dyn Camera>, Error> {
    let device = Device::open(path)?;
    let mut request = Request::default();
    let raw = declared.format.map(|format| with_shift(format, 0)).transpose()?.map(Encoding::Raw);
    request.encoding = if declared.camera.is_mjpeg { Some(Encoding::Mjpeg) } else { raw };
    (request.size, request.fps) = (declared.size, declared.fps);
    let agreed = device.negotiate(&request)?;
    for (name, &value) in &declared.camera.controls {
        device.set_control(name, value).map_err(|error| Error::from(error).at_key("controls"))?;
    }
    let layout = match &agreed.layout {
        Some(layout) => {
            let shift =
                declared.camera.shift.unwrap_or(if device.is_tegra() { tegra_shift(layout.format()) } else { 0 });
            let packed = Layout::packed(with_shift(layout.format(), shift)?, layout.size());
            packed.and_then(|packed| packed.with_pitch(layout.planes()[0].pitch()))
        }
        None => Layout::packed(Format::Rgb8, agreed.size),
    };
    let mut picture = Described::new(layout?).live();
    picture.rate = agreed.rate.unwrap_or(picture.rate);
    picture.color = Some(agreed.color.0);
    picture.range = Some(agreed.color.1);
    Ok(Box::new(V4l2 { picture, is_mjpeg: agreed.encoding == Encoding::Mjpeg, idle: Some(device), capture: None }))
}

/// `None` for a picture that is damaged, or of another size.
fn decode(jpeg: &[u8], layout: &Layout) -> Option<Surface> {
    let page = Page::of_bytes(jpeg.into()).ok().filter(|page| page.size == layout.size())?;
    let pixels = (page.decode)().ok()?;
    let rgb = if page.format == Format::Gray8 { pixels.iter().flat_map(|&gray| [gray; 3]).collect() } else { pixels };
    Surface::wrap(rgb, layout.clone()).ok()
}

impl V4l2 {
    /// `None` for a frame that is too short.
    fn surface(&self, frame: Captured) -> Option<Surface> {
        let layout = &self.picture.layout;
        match frame {
            _ if self.is_mjpeg => decode(frame.as_ref(), layout),
            Captured { is_scarce: true, .. } => Surface::wrap(frame.as_ref().to_vec(), layout.clone()).ok(),
            _ => Surface::wrap_read_only(frame, layout.clone()).ok(),
        }
    }
}

impl Camera for V4l2 {
    fn picture(&self) -> &Described {
        &self.picture
    }

    fn next(&mut self, timeout: Duration) -> Result<Shot, Error> {
        if let Some(device) = self.idle.take() {
            self.capture = Some(device.capture()?);
        }
        let frame = self.capture.as_mut().map(|capture| capture.next_frame(timeout)).transpose()?;
        let shot = frame.flatten().filter(|frame| !frame.is_damaged).and_then(|frame| {
            let stamp = Stamp::new(frame.sequence, frame.timestamp);
            self.surface(frame).map(|surface| Shot::Frame(surface, stamp))
        });
        Ok(shot.unwrap_or(Shot::Nothing))
    }
}

#[cfg(test)]
mod tests {
    use planeflow::Size;

    use super::*;

    #[test]
    fn a_jpeg_frame_is_decoded_unless_it_is_cut_or_of_another_size() {
        let (mut jpeg, layout) =
            (std::io::Cursor::new(Vec::new()), |width| Layout::packed(Format::Rgb8, Size::new(width, 8)).unwrap());
        image::RgbImage::from_pixel(16, 8, image::Rgb([200, 100, 50]))
            .write_to(&mut jpeg, image::ImageFormat::Jpeg)
            .unwrap();
        let jpeg = jpeg.into_inner();
        let surface = decode(&[&jpeg[..], &[0; 9]].concat(), &layout(16)).unwrap();
        assert!(
            surface
                .read(Duration::ZERO)
                .unwrap()
                .iter()
                .zip([200, 100, 50].repeat(128))
                .all(|(found, expected)| found.abs_diff(expected) <= 2)
        );
        assert!(
            [decode(&jpeg[..jpeg.len() - 9], &layout(16)), decode(&jpeg, &layout(8)), decode(&[], &layout(16))]
                .iter()
                .all(Option::is_none)
        );
    }
}
