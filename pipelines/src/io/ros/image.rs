//! From a topic's message to a frame.

use planeflow::Stamp;
use planeflow::surface::{Layout, Surface};

use crate::Error;
use crate::io::bag::frames::{self, Decoded};
use crate::io::bag::messages::{self, Header, IMAGE, Image};
use crate::io::bag::{Channel, Message};
use crate::io::converter::Converter;
use crate::io::{Declared, Description, planar};

/// Where a frame's samples are.
pub(super) enum Samples {
    /// In its message, from this byte on.
    InPlace(usize, Layout),
    Copied(Surface),
}

pub(super) struct Decoder {
    channel: Channel,
    declared: Declared,
    converter: Option<Converter>,
}

impl Decoder {
    pub(super) fn new(schema: &str, declared: &Declared) -> Self {
        Self { channel: Channel::new("", schema, "cdr", None), declared: declared.clone(), converter: None }
    }

    pub(super) fn decode(&mut self, bytes: &[u8], sequence: u64) -> Result<(Description, Samples, Stamp), Error> {
        let message = Message::logged(&self.channel, 0, bytes);
        let stamp = messages::decode::<Header>(&message)?.stamp(sequence);
        let Decoded { picture, pixels } = if self.channel.schema == IMAGE {
            let image: Image = messages::decode(&message)?;
            let start = bytes
                .as_ptr_range()
                .contains(&image.data.as_ptr())
                .then(|| image.data.as_ptr().addr() - bytes.as_ptr().addr());
            if let Some((start, (picture, stored))) = start.zip(frames::in_place(&image, &self.declared)) {
                return Ok((picture, Samples::InPlace(start, stored), stamp));
            }
            frames::raw(&message, &self.declared, Vec::new())?
        } else {
            frames::compressed(&message, &self.declared, &mut self.converter)?
        };
        let surface = Surface::new(picture.layout.clone())?;
        planar::unpack(&pixels, &surface)?;
        Ok((picture, Samples::Copied(surface), stamp))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use planeflow::Size;
    use serde_bytes::Bytes;

    use super::*;
    use crate::io::bag::messages::{CAMERA_INFO, COMPRESSED_IMAGE, CameraInfo};
    use crate::io::link::mutated;
    use crate::io::picture::quick_jpeg;

    fn encoded(message: &impl serde::Serialize) -> Vec<u8> {
        let mut bytes = Vec::new();
        messages::encode(message, &mut bytes).unwrap();
        bytes
    }

    #[test]
    fn a_damaged_message_is_refused_or_gives_a_frame_within_its_bytes() {
        let header = Header::new(Duration::from_secs(7), "eye");
        let image =
            |encoding: &str, step: u32| encoded(&(&header, 4_u32, 6_u32, encoding, 0_u8, step, Bytes::new(&[9; 160])));
        let jpeg = quick_jpeg(&[9; 24], Size::new(6, 4), 80.0).unwrap();
        let seeds = [
            (IMAGE, image("rgb8", 20)),
            (IMAGE, image("nv12", 8)),
            (IMAGE, image("bgr16", 36)),
            (IMAGE, image("32FC1", 24)),
            (COMPRESSED_IMAGE, encoded(&(&header, "jpeg", Bytes::new(&jpeg)))),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for (schema, seed) in seeds {
            let declared = Declared { size: (schema != IMAGE).then(|| Size::new(6, 4)), ..Declared::default() };
            let mut decoder = Decoder::new(schema, &declared);
            assert_eq!(decoder.decode(&seed, 0).ok().unwrap().2.frame_id, Some("eye"));
            let mut refused = 0;
            for _ in 0..3000 {
                let bytes = mutated(&seed, &mut random);
                match decoder.decode(&bytes, 0) {
                    Ok((_, Samples::InPlace(start, layout), _)) => assert!(start + layout.extent() <= bytes.len()),
                    Ok(_) => {}
                    Err(_) => refused += 1,
                }
            }
            assert!((100..3000).contains(&refused), "{refused}");
        }
    }

    #[test]
    fn a_damaged_camera_is_refused_or_is_finite() {
        let matrix = [[500.0, 0.0, 3.0], [0.0, 500.0, 2.0], [0.0, 0.0, 1.0_f64]];
        let identity = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0_f64]];
        let projection = matrix.map(|[a, b, c]| [a, b, c, 0.0]);
        let header = Header::new(Duration::ZERO, "eye");
        let seed = encoded(&(
            header,
            [4_u32, 6],
            "plumb_bob",
            vec![0.1_f64; 5],
            matrix,
            identity,
            projection,
            [0_u32; 6],
            false,
        ));
        let channel = Channel::new("", CAMERA_INFO, "cdr", None);
        let camera = |bytes: &[u8]| messages::decode::<CameraInfo>(&Message::logged(&channel, 0, bytes))?.camera();
        assert!(camera(&seed).is_ok());
        let mut random = fastrand::Rng::with_seed(2);
        for found in (0..3000).filter_map(|_| camera(&mutated(&seed, &mut random)).ok()) {
            assert!(found.camera.intrinsics().focal.iter().all(|focal| focal.is_finite()));
        }
    }
}
