//! A V4L2 camera as a source.

use std::path::Path;
use std::time::Duration;

use planeflow::surface::{Format, Layout, Surface};
use planeflow::{SensorSettings, Stamp};
use planeflow_board::Identity;
use planeflow_board::v4l2::{Capture, Captured, Device, Encoding, Request};

use crate::Error;
use crate::endpoint::{Next, Source};
use crate::io::picture::Page;
use crate::io::{Declared, Description};

struct V4l2 {
    picture: Description,
    is_mjpeg: bool,
    sensor: SensorSettings,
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

pub(super) fn open(path: &Path, declared: &Declared) -> Result<Box<dyn Source>, Error> {
    let device = Device::open(path)?;
    let mut request = Request::default();
    let raw = declared.format.map(|format| with_shift(format, 0)).transpose()?.map(Encoding::Raw);
    request.encoding = if declared.camera.is_mjpeg { Some(Encoding::Mjpeg) } else { raw };
    (request.size, request.fps) = (declared.size, declared.fps);
    let agreed = device.negotiate(&request)?;

    let layout = match &agreed.layout {
        Some(layout) => {
            let shift =
                declared.camera.shift.unwrap_or(if device.is_tegra() { tegra_shift(layout.format()) } else { 0 });
            let packed = Layout::packed(with_shift(layout.format(), shift)?, layout.size());
            packed.and_then(|packed| packed.with_pitch(layout.planes()[0].pitch()))
        }
        None => Layout::packed(Format::Rgb8, agreed.size),
    };
    let mut picture = Description::new(layout?).live();
    picture.rate = agreed.rate.unwrap_or(picture.rate);
    picture.color = Some(agreed.color.0);
    picture.range = Some(agreed.color.1);
    let is_mjpeg = agreed.encoding == Encoding::Mjpeg;
    let mut camera = V4l2 { picture, is_mjpeg, sensor: SensorSettings::default(), idle: Some(device), capture: None };
    for (name, &value) in &declared.camera.controls {
        camera.control(name, value).map_err(|error| error.at_key("controls"))?;
    }
    Ok(Box::new(camera))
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

impl Source for V4l2 {
    fn describe(&self) -> &Description {
        &self.picture
    }

    fn next(&mut self, timeout: Duration) -> Result<Next, Error> {
        if let Some(device) = self.idle.take() {
            self.capture = Some(device.capture()?);
        }
        let frame = self.capture.as_mut().map(|capture| capture.next_frame(timeout)).transpose()?;
        let shot = frame.flatten().filter(|frame| !frame.is_damaged).and_then(|frame| {
            let mut stamp = Stamp::new(frame.sequence, frame.timestamp);
            stamp.sensor = self.sensor;
            self.surface(frame).map(|surface| Next::Frame(surface, stamp))
        });
        Ok(shot.unwrap_or(Next::Nothing))
    }

    fn control(&mut self, name: &str, value: i64) -> Result<(), Error> {
        let device = self.idle.as_ref().or(self.capture.as_ref().map(Capture::device));
        device.ok_or_else(|| Error::internal("a camera has no device"))?.set_control(name, value)?;
        match name {
            "exposure" | "exposure_time_absolute" => self.sensor.exposure = Some(value),
            "gain" | "analogue_gain" => self.sensor.gain = Some(value),
            _ => {}
        }
        Ok(())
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
