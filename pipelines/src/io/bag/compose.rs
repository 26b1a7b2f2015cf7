//! A frame as ROS messages, for a topic or for a bag.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use planeflow::surface::{Element, Format};
use planeflow::{FrameSpec, Meaning, Stamp};
use serde_bytes::Bytes;

use super::detections::{detections, transforms};
use super::encoding;
use super::messages::{
    COMPRESSED_IMAGE, CameraInfo, DETECTIONS, Header, IMAGE, POINT_CLOUD, STRING, TRANSFORMS, encode,
};
use crate::calibration::Calibrated;
use crate::io::link::time_of_day;
use crate::io::{Expected, FRAME_DEADLINE, Outgoing, cloud, lists, picture, planar};
use crate::lock::lock;
use crate::ops::{POSE, holds_boxes, holds_tags};
use crate::tables::Compression;
use crate::{Error, List};

/// `PointField`'s number for it.
const FLOAT32: u8 = 7;
/// What comes before the PNG of `compressedDepth`. Millimetres need none of it.
const DEPTH_HEADER: [u8; 12] = [0; 12];

/// The time of day of a monotonic stamp. One frame gets the same from every sink, as ROS's synchronisers need.
pub(in crate::io) fn as_time_of_day(monotonic: Duration) -> Duration {
    /// The two clocks are slewed alike, so a larger change is a step.
    const STEP: Duration = Duration::from_millis(100);
    static OFFSET: Mutex<Duration> = Mutex::new(Duration::ZERO);
    let mut offset = lock(&OFFSET);
    let now = time_of_day().saturating_sub(Stamp::monotonic_now());
    if now.abs_diff(*offset) > STEP {
        *offset = now;
    }
    monotonic + *offset
}

/// The type of message that holds frames of `spec`, on a topic that `is_tf` or on any other.
fn schema(spec: &FrameSpec, is_tf: bool, compression: Option<Compression>) -> Result<&'static str, Error> {
    let is_compressed = matches!(compression, Some(Compression::Jpeg | Compression::Png));
    let refuse = |help| Err(Error::new(format!("no ROS message holds {spec}"), help).at_key("uri"));
    let schema = match (spec.content_as::<List>(), spec.format) {
        (Some(list), _) if is_tf && holds_tags(list) && list.column(POSE[0]).is_some() => TRANSFORMS,
        _ if is_tf => {
            let help = "give it an `apriltags` stage that has a `tag_size`, or choose another topic";
            return Err(Error::new(format!("a `tf` topic takes poses, and {spec} has none"), help).at_key("uri"));
        }
        (Some(list), _) if holds_boxes(list) || holds_tags(list) => DETECTIONS,
        (Some(_), _) => STRING,
        _ if spec.content().is_some() => return refuse("put `boxes`, `top-k`, `segments` or `dense` after it"),
        _ if cloud::holds_points(spec) => POINT_CLOUD,
        (_, Format::Tensor(_) | Format::F16) => return refuse("publish the picture before its `tensor` stage"),
        (_, format) if format.packing().is_some() => return refuse("put a stage such as `levels` before the sink"),
        _ if is_compressed => return picture::check_format(file_name(compression), spec).map(|()| COMPRESSED_IMAGE),
        _ => IMAGE,
    };
    let uncompressible = || Error::new(format!("{spec} is no picture"), "remove `compression`").at_key("compression");
    if is_compressed { Err(uncompressible()) } else { Ok(schema) }
}

fn file_name(compression: Option<Compression>) -> &'static Path {
    Path::new(if compression == Some(Compression::Jpeg) { "a CompressedImage.jpeg" } else { "a CompressedImage.png" })
}

fn encoding_of(spec: &FrameSpec) -> String {
    let is_depth = spec.tags.meaning == Some(Meaning::Depth) && spec.format == Format::Gray16;
    if is_depth { "16UC1".into() } else { encoding::name(spec.format) }
}

pub(in crate::io) struct Composer {
    pub(in crate::io) schema: &'static str,
    compression: Option<Compression>,
    frame_id: Option<String>,
    source: String,
    lines: lists::Composer,
    /// These are kept for their memory.
    message: Vec<u8>,
    info: Vec<u8>,
    packed: Vec<u8>,
}

impl Composer {
    pub(in crate::io) fn new(topic: &str, expected: &Expected) -> Result<Self, Error> {
        Ok(Self {
            schema: schema(&expected.spec, topic.rsplit(['/', '#']).next() == Some("tf"), expected.link.compression)?,
            compression: expected.link.compression,
            frame_id: expected.link.frame_id.clone(),
            source: expected.source.clone(),
            lines: lists::Composer::new(&topic, expected.files.clone()),
            message: Vec::new(),
            info: Vec::new(),
            packed: Vec::new(),
        })
    }

    pub(in crate::io) fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        if schema(spec, self.schema == TRANSFORMS, self.compression)? == self.schema {
            return Ok(());
        }
        Err(Error::new(format!("a topic of {} cannot go on with {spec}", self.schema), "start again"))
    }

    pub(in crate::io) fn has_camera(&self, spec: &FrameSpec) -> bool {
        spec.camera.is_some() && [IMAGE, COMPRESSED_IMAGE].contains(&self.schema)
    }

    /// The samples go straight into the message, whose memory is not cleared first.
    fn image(&mut self, header: &Header, Outgoing { surface, spec, .. }: Outgoing) -> Result<(), Error> {
        let layout = surface.layout();
        let step = layout.planes()[0].row_bytes() as u32;
        let fields = (header, spec.size.height, spec.size.width, encoding_of(spec), 0_u8, step);
        encode(&(fields, layout.sample_bytes() as u32), &mut self.packed)?;
        self.message.resize(self.packed.len() + layout.sample_bytes(), 0);
        let (start, samples) = self.message.split_at_mut(self.packed.len());
        start.copy_from_slice(&self.packed);
        planar::pack_into(surface, samples)
    }

    fn compressed(&mut self, header: &Header, Outgoing { surface, spec, .. }: Outgoing) -> Result<(), Error> {
        planar::pack(surface, &mut self.packed)?;
        let mut file = picture::encode(file_name(self.compression), spec, &mut self.packed)?;
        let codec = if self.compression == Some(Compression::Jpeg) { "jpeg" } else { "png" };
        // As `image_transport` names them: by the order in which OpenCV will decode the channels.
        let decoded = match (spec.format.components().count(), spec.format.element()) {
            (1, _) => encoding_of(spec),
            (3, Element::U8) => "bgr8".into(),
            (3, _) => "bgr16".into(),
            (_, Element::U8) => "bgra8".into(),
            _ => "bgra16".into(),
        };
        let mut format = format!("{}; {codec} compressed {decoded}", encoding_of(spec));
        if spec.tags.meaning == Some(Meaning::Depth) {
            format = "16UC1; compressedDepth png".into();
            file.splice(..0, DEPTH_HEADER);
        }
        encode(&(header, format, Bytes::new(&file)), &mut self.message)
    }

    fn cloud(&mut self, header: &Header, Outgoing { surface, spec, .. }: Outgoing) -> Result<(), Error> {
        let is_dense = spec.tags.meaning == Some(Meaning::Voxels);
        let numbers = spec.format.components().count() as u32;
        planar::pack(surface, &mut self.packed)?;
        let count = cloud::as_records(spec, &mut self.packed, is_dense) as u32;
        let (height, width) = if is_dense { (1, count) } else { (spec.size.height, spec.size.width) };
        let fields = ["x", "y", "z", "rgb"].into_iter().zip(0..numbers);
        let fields: Vec<_> = fields.map(|(name, place)| (name, 4 * place, FLOAT32, 1_u32)).collect();
        let steps = [4 * numbers, 4 * numbers * width];
        encode(&(header, height, width, fields, false, steps, Bytes::new(&self.packed), is_dense), &mut self.message)
    }

    fn list(&mut self, header: &Header, frame: Outgoing, list: &List) -> Result<(), Error> {
        // This also warns of overflow.
        let (line, _) = self.lines.line(frame, None)?;
        if self.schema == STRING {
            return encode(&String::from_utf8_lossy(line), &mut self.message);
        }
        let bytes = frame.surface.read(FRAME_DEADLINE)?;
        let cells = bytemuck::cast_slice(&bytes[..frame.surface.layout().sample_bytes()]);
        if self.schema == TRANSFORMS {
            return encode(&transforms(header, list, cells), &mut self.message);
        }
        encode(&(header, detections(header, list, cells)), &mut self.message)
    }

    /// The frame's message, and the `CameraInfo` of a picture that has a camera.
    pub(in crate::io) fn compose(&mut self, frame: Outgoing, time: Duration) -> Result<(&[u8], Option<&[u8]>), Error> {
        let header = Header::new(time, self.frame_id.as_deref().or(frame.stamp.frame_id).unwrap_or(&self.source));
        match (frame.spec.content_as::<List>(), self.schema) {
            (Some(list), _) => self.list(&header, frame, list)?,
            (_, POINT_CLOUD) => self.cloud(&header, frame)?,
            (_, COMPRESSED_IMAGE) => self.compressed(&header, frame)?,
            _ => self.image(&header, frame)?,
        }
        let camera = frame.spec.camera.as_ref().filter(|_| self.has_camera(frame.spec));
        let Some(camera) = camera else { return Ok((&self.message, None)) };
        let calibrated = Calibrated { camera: camera.with_size(frame.spec.size), rotation: camera.rotation() };
        encode(&CameraInfo::new(header, &calibrated), &mut self.info)?;
        Ok((&self.message, Some(&self.info)))
    }
}
