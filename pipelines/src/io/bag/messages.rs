//! The ROS messages, their definitions, and their bytes.

use std::borrow::Cow;
use std::time::Duration;

use byteorder::{BigEndian, LittleEndian};
use planeflow::{Distortion, Intrinsics, Stamp};
use serde::{Deserialize, Serialize};

use super::storage::Message;
use crate::Error;
use crate::calibration::Calibrated;
use crate::names::intern_foreign;

pub(in crate::io) const IMAGE: &str = "sensor_msgs/msg/Image";
pub(in crate::io) const COMPRESSED_IMAGE: &str = "sensor_msgs/msg/CompressedImage";
pub(in crate::io) const FOXGLOVE_VIDEO: &str = "foxglove_msgs/msg/CompressedVideo";
pub(in crate::io) const FFMPEG_PACKET: &str = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket";
pub(in crate::io) const CAMERA_INFO: &str = "sensor_msgs/msg/CameraInfo";
pub(in crate::io) const STRING: &str = "std_msgs/msg/String";
pub(in crate::io) const POINT_CLOUD: &str = "sensor_msgs/msg/PointCloud2";
pub(in crate::io) const DETECTIONS: &str = "vision_msgs/msg/Detection2DArray";
pub(in crate::io) const TRANSFORMS: &str = "tf2_msgs/msg/TFMessage";

#[derive(Clone, Deserialize, Serialize)]
pub(in crate::io) struct Header {
    sec: i32,
    nanosec: u32,
    frame_id: String,
}

impl Header {
    pub(in crate::io) fn new(time: Duration, frame_id: &str) -> Self {
        let sec = time.as_secs().try_into().unwrap_or(i32::MAX);
        Self { sec, nanosec: time.subsec_nanos(), frame_id: frame_id.into() }
    }

    pub(in crate::io) fn stamp(&self, sequence: u64) -> Stamp {
        let mut stamp = Stamp::new(sequence, self.time().unwrap_or_default());
        stamp.frame_id = intern_foreign(&self.frame_id);
        stamp
    }

    /// `None` if its publisher left it unset.
    fn time(&self) -> Option<Duration> {
        Some(Duration::new(self.sec.try_into().ok()?, self.nanosec)).filter(|time| !time.is_zero())
    }
}

#[derive(Deserialize, Serialize)]
pub(in crate::io) struct Image<'a> {
    pub(in crate::io) header: Header,
    pub(in crate::io) height: u32,
    pub(in crate::io) width: u32,
    pub(in crate::io) encoding: String,
    pub(in crate::io) is_bigendian: u8,
    pub(in crate::io) step: u32,
    #[serde(with = "serde_bytes", borrow)]
    pub(in crate::io) data: Cow<'a, [u8]>,
}

#[derive(Deserialize)]
struct Bytes<'a>(#[serde(with = "serde_bytes", borrow)] Cow<'a, [u8]>);

/// A compressed picture, or a piece of a video.
pub(in crate::io) struct Packet<'a> {
    pub(in crate::io) format: String,
    pub(in crate::io) data: Cow<'a, [u8]>,
}

pub(in crate::io) fn packet<'a>(message: &Message<'a>) -> Result<Packet<'a>, Error> {
    let (format, Bytes(data)) = match message.channel.schema.as_str() {
        FOXGLOVE_VIDEO => decode::<(Header, Bytes, String)>(message).map(|(_, data, format)| (format, data))?,
        // Between them lie the size, the packet's own time, its flags and its byte order.
        FFMPEG_PACKET => {
            decode::<(Header, [i32; 2], String, u64, [u8; 2], Bytes)>(message).map(|all| (all.2, all.5))?
        }
        _ => decode::<(Header, String, Bytes)>(message).map(|(_, format, data)| (format, data))?,
    };
    Ok(Packet { format, data })
}

/// When its picture was taken, or if it does not say, when it was recorded.
pub(in crate::io) fn time(message: &Message) -> Result<Duration, Error> {
    Ok(decode::<Header>(message)?.time().unwrap_or(Duration::from_nanos(message.log_time)))
}

#[derive(Default, Deserialize, Serialize)]
struct Region {
    x_offset: u32,
    y_offset: u32,
    height: u32,
    width: u32,
    do_rectify: bool,
}

#[derive(Deserialize, Serialize)]
pub(in crate::io) struct CameraInfo {
    header: Header,
    height: u32,
    width: u32,
    distortion_model: String,
    d: Vec<f64>,
    k: [[f64; 3]; 3],
    r: [[f64; 3]; 3],
    p: [[f64; 4]; 3],
    binning_x: u32,
    binning_y: u32,
    roi: Region,
}

impl CameraInfo {
    pub(in crate::io) fn new(header: Header, Calibrated { camera, rotation }: &Calibrated) -> Self {
        let (model, coefficients) = match &camera.distortion() {
            Distortion::RadialTangential(all) if all[5..] == [0.0; 3] => ("plumb_bob", all[..5].to_vec()),
            Distortion::RadialTangential(all) => ("rational_polynomial", all.to_vec()),
            Distortion::PrismAndTilt(all) => ("rational_polynomial", all.to_vec()),
            Distortion::Fisheye(all) => ("equidistant", all.to_vec()),
            _ => ("unknown", Vec::new()),
        };
        let matrix =
            |Intrinsics { focal, center }| [[focal[0], 0.0, center[0]], [0.0, focal[1], center[1]], [0.0, 0.0, 1.0]];
        let (width, height) = camera.size().map_or((0, 0), |size| (size.width, size.height));
        let ideal = camera.corrected().intrinsics();
        let [x, y] = camera.position();
        let shifts = [0.0 - ideal.focal[0] * x, 0.0 - ideal.focal[1] * y, 0.0];
        Self {
            header,
            height,
            width,
            distortion_model: model.into(),
            d: coefficients,
            k: matrix(camera.intrinsics()),
            r: *rotation,
            p: [0, 1, 2].map(|row| [matrix(ideal)[row][0], matrix(ideal)[row][1], matrix(ideal)[row][2], shifts[row]]),
            binning_x: 0,
            binning_y: 0,
            roi: Region::default(),
        }
    }

    /// It reads as the message's YAML does, which is one of the calibration files.
    pub(in crate::io) fn camera(&self) -> Result<Calibrated, Error> {
        Calibrated::of_document(&serde_json::to_value(self).map_err(Error::internal)?)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::io) enum Serialization {
    Cdr,
    Ros1,
}

impl Serialization {
    pub(in crate::io) fn named(name: &str) -> Option<Self> {
        [("cdr", Self::Cdr), ("ros1", Self::Ros1)].into_iter().find(|&(known, _)| known == name).map(|(_, found)| found)
    }
}

/// The start of `message`, as far as `T` goes.
pub(in crate::io) fn decode<'a, T: Deserialize<'a>>(message: &Message<'a>) -> Result<T, Error> {
    let help = "it is damaged, or is not the ROS message that its schema names";
    let undecodable = |error: &dyn std::fmt::Display| Error::new(format!("cannot decode a message: {error}"), help);
    let decoded = match (message.channel.serialization, message.data) {
        // Its header has a count first, and the rest is as in ROS 2.
        (Some(Serialization::Ros1), all) => {
            let body = &all[if message.channel.schema == FOXGLOVE_VIDEO { 0 } else { all.len().min(4) }..];
            let mut reader = roslibrust_serde_rosmsg::de::Deserializer::new(body, body.len() as u32);
            return T::deserialize(&mut reader).map_err(|error| undecodable(&error));
        }
        (_, [0, 0, _, _, body @ ..]) => cdr_encoding::from_bytes::<T, BigEndian>(body),
        (_, [0, 1, _, _, body @ ..]) => cdr_encoding::from_bytes::<T, LittleEndian>(body),
        _ => return Err(Error::new("a message is not in plain CDR", help)),
    };
    decoded.map(|(decoded, _)| decoded).map_err(|error| undecodable(&error))
}

/// Replaces `bytes` with `message`.
pub(in crate::io) fn encode(message: &impl Serialize, bytes: &mut Vec<u8>) -> Result<(), Error> {
    bytes.clear();
    bytes.extend([0, 1, 0, 0]);
    cdr_encoding::to_writer::<_, LittleEndian, _>(bytes, message).map_err(Error::internal)
}
