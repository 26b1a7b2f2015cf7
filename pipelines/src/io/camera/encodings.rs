//! A camera's frames that no format of ours holds as they are.

use planeflow::surface::{Format, Layout, Surface};
use planeflow_board::v4l2::Encoding;

use crate::io::picture::Page;

/// `None` for a picture that is damaged, or of another size.
pub(super) fn decode(jpeg: &[u8], layout: &Layout) -> Option<Surface> {
    let page = Page::of_bytes(jpeg.into()).ok().filter(|page| page.size == layout.size())?;
    let pixels = (page.decode)().ok()?;
    let rgb = if page.format == Format::Gray8 { pixels.iter().flat_map(|&gray| [gray; 3]).collect() } else { pixels };
    Surface::wrap(rgb, layout.clone()).ok()
}

/// Another order of 4:2:2, whose rows are `pitch` apart, as packed YUYV. `None` if there are too few bytes.
pub(super) fn to_yuyv(encoding: Encoding, bytes: &[u8], pitch: usize, layout: &Layout) -> Option<Surface> {
    let plane = &layout.planes()[0];
    let mut yuyv = vec![0; layout.bytes()];
    for (y, row) in yuyv.chunks_mut(plane.pitch()).enumerate() {
        let pairs = row.as_chunks_mut::<4>().0;
        let stored = |y: usize, length: usize| bytes.get(y * pitch..)?.get(..length);
        if encoding == Encoding::Nv16 {
            let luma = stored(y, 2 * pairs.len())?.as_chunks::<2>().0;
            let chroma = stored(plane.rows() + y, 2 * pairs.len())?.as_chunks::<2>().0;
            for (pair, (&[left, right], &[u, v])) in pairs.iter_mut().zip(luma.iter().zip(chroma)) {
                *pair = [left, u, right, v];
            }
        } else {
            let order = if encoding == Encoding::Yvyu { [0, 3, 2, 1] } else { [1, 2, 3, 0] };
            let others = stored(y, 4 * pairs.len())?.as_chunks::<4>().0;
            pairs.iter_mut().zip(others).for_each(|(pair, other)| *pair = order.map(|at| other[at]));
        }
    }
    Surface::wrap(yuyv, layout.clone()).ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use planeflow::Size;

    use super::*;

    #[test]
    fn other_orders_of_four_two_two_become_yuyv() {
        let layout = Layout::packed(Format::Yuyv, Size::new(2, 2)).unwrap();
        let stored: [(Encoding, &[u8], usize); 3] =
            [(Encoding::Yvyu, b"avbu-cVdU", 5), (Encoding::Vyuy, b"vaubVcUd", 4), (Encoding::Nv16, b"ab-cd-uv-UV", 3)];
        for (encoding, bytes, pitch) in stored {
            let surface = to_yuyv(encoding, bytes, pitch, &layout).unwrap();
            assert_eq!(*surface.read(Duration::ZERO).unwrap(), *b"aubvcUdV");
            assert!(to_yuyv(encoding, &bytes[1..], pitch, &layout).is_none());
        }
    }

    #[test]
    fn a_jpeg_frame_is_decoded_unless_it_is_cut_or_of_another_size() {
        let (mut jpeg, layout) =
            (std::io::Cursor::new(Vec::new()), |width| Layout::packed(Format::Rgb8, Size::new(width, 8)).unwrap());
        image::RgbImage::from_pixel(16, 8, image::Rgb([200, 100, 50]))
            .write_to(&mut jpeg, image::ImageFormat::Jpeg)
            .unwrap();
        let jpeg = jpeg.into_inner();
        let surface = decode(&[&jpeg[..], &[0, 0xFF, 7, 0xD9, 0]].concat(), &layout(16)).unwrap();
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
