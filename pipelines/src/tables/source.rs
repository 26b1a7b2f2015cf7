//! The keys of a `[[source]]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use planeflow::Size;
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Endpoints, Qos};
use crate::calibration::CalibrationFit;
use crate::keys;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PairBy {
    Time,
    Order,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Scene {
    #[default]
    Chart,
    Walkers,
    Tags,
}

/// Where frames come from.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct SourceKeys {
    /// A picture, a folder of pictures, a bag, a `.y4m`, `.npy`, video or headerless file, a `.jsonl` of lists, `-`, `pattern:`, `v4l2:DEVICE`, `rtsp://ADDRESS`, `gst:DESCRIPTION`, `ros2:TOPIC`, `zenoh:KEY`, `app:` or `none:`. `${NAME}` is taken from the environment.
    pub(crate) uri: String,
    /// What other tables and `--input` call it. By default "source", numbered if that is taken.
    pub(crate) name: Option<String>,
    /// The pixel format, such as "nv12", "bayer-rggb10", or MIPI-packed "bayer-rggb10p". Headerless input needs it; pictures and video are converted to it, as by `convert`.
    #[serde(default, deserialize_with = "keys::some_parsed")]
    #[schemars(with = "Option<String>")]
    pub(crate) format: Option<Format>,
    /// Width and height. Headerless input needs it, and lists need that of their pictures.
    #[serde(default, deserialize_with = "keys::some_size")]
    #[schemars(with = "Option<[u32; 2]>")]
    pub(crate) size: Option<Size>,
    /// Bytes from one row to the next, for all planes or for each. With one value, I420's chroma has half.
    #[serde(default, deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<usize>")]
    pub(crate) pitch: Vec<usize>,
    /// The byte of a frame at which each plane starts. By default they follow each other.
    pub(crate) offsets: Option<Vec<usize>>,
    /// Bytes from one headerless frame to the next, where padding follows the last plane.
    pub(crate) frame_bytes: Option<usize>,
    /// Pitch-linear by default.
    #[serde(default)]
    pub(crate) layout: keys::TilingKey,
    /// GOBs (8 rows each) in a block: 1, 2, 4, 8, 16 or 32. Block-linear needs it.
    pub(crate) block_height: Option<u32>,
    /// The order of the bytes inside a GOB: "tegra", as on TX2 and by default, or "turing", as on Orin's GPU.
    pub(crate) gob: Option<keys::GobKey>,
    /// How far a Bayer value lies from bit 0 of its word. 0 by default, but for a Jetson's own cameras.
    pub(crate) shift: Option<u32>,
    /// The YUV matrix. By default what a camera or a video says, else BT.709 for HD and BT.601 below.
    pub(crate) color: Option<keys::ColorKey>,
    /// The YUV range. By default what the camera or the file says, else limited.
    pub(crate) range: Option<keys::RangeKey>,
    /// A calibration file, or `FILE#CAMERA`, whose camera the frames then carry. By default a bag's `CameraInfo`.
    pub(crate) calibration: Option<PathBuf>,
    /// By default the frames must have the calibration's size. "scale" takes them for a rescaled picture, and `[x, y, width, height]` for that part of the calibrated one.
    #[serde(default)]
    pub(crate) calibration_fit: CalibrationFit,
    /// The most frames to read, unless `--frames` says otherwise. By default all. A `pattern:` with no `fps` and no `loop` gives 100, or 450 of "walkers".
    pub(crate) frames: Option<std::num::NonZeroU64>,
    /// Starts a file again whenever it ends. Its sequence numbers and its times go on rising.
    #[serde(default, rename = "loop")]
    pub(crate) loops: bool,
    /// The rate to ask a camera for. A file or `pattern:` is given out at this rate. A file then waits for slow stages, and `pattern:` drops frames as a camera does.
    pub(crate) fps: Option<f64>,
    /// What a full queue does. By default "keep-latest" for a camera or a `pattern:` with `fps`, else "block".
    pub(crate) queue: Option<keys::PolicyKey>,
    /// The frames that its queue holds, from 1 to 64.
    pub(crate) queue_depth: Option<usize>,
    /// How its frames are paired with those of the sources that it meets. By default by time if all have times on one kind of clock.
    pub(crate) pair_by: Option<PairBy>,
    /// Pairs by time, within this much. By default within half of the shortest frame period.
    pub(crate) sync_tolerance_ms: Option<f64>,
    /// A camera that gives no good frame for this long is lost. 2000 by default; a topic or a key is waited for without end.
    pub(crate) silence_ms: Option<f64>,
    /// Whether a lost camera is opened again until it is back. With `format` and `size`, it may also be missing at the start. By default the run fails.
    #[serde(default)]
    pub(crate) reconnect: bool,
    /// Asks a V4L2 camera for MJPEG, which is decoded to "rgb8".
    #[serde(default)]
    pub(crate) mjpeg: bool,
    /// A V4L2 camera's controls, such as `{ gain = 16 }`. `planeflow cameras` lists them.
    #[serde(default)]
    pub(crate) controls: BTreeMap<String, i64>,
    /// How many frames a V4L2 camera's sensor takes to apply a gain or an exposure: 0 to 30, and 3 by default.
    pub(crate) sensor_lag: Option<u8>,
    /// Whether a camera's or a decoder's frames are read where it left them. By default they are on a GPU, and from a Jetson's sensors. False always copies them, and keeps a `zenoh:` source from sharing memory.
    pub(crate) zero_copy: Option<bool>,
    /// What `pattern:` shows: a chart that scrolls, by default, figures that walk through a hall, or AprilTags that scroll.
    #[serde(default)]
    pub(crate) scene: Scene,
    /// The images of a bag, unless `uri` is `FILE#TOPIC`. By default those under the source's name, or the only ones.
    pub(crate) topic: Option<String>,
    /// Whether a recording's parameter changes are applied, in place of this file's parameters. True by default.
    pub(crate) replay_changes: Option<bool>,
    /// How a `ros2:` topic is subscribed to. By default "sensor-data", or "reliable" with `queue = "block"`.
    pub(crate) qos: Option<Qos>,
    /// Where a `zenoh:` end listens, such as "tcp/127.0.0.1:7447", "tls/HOST:PORT" or "unixsock-stream/PATH".
    pub(crate) listen: Option<Endpoints>,
    /// Where it finds the other end, or a Zenoh router. It keeps trying.
    pub(crate) connect: Option<Endpoints>,
    /// Lets it use "tcp/" beyond loopback, where anyone who can reach it can read and send frames.
    #[serde(default)]
    pub(crate) insecure: bool,
    /// The PEM certificate of the authority that signed the other end's, for "tls/".
    pub(crate) ca_file: Option<PathBuf>,
    /// Its own PEM certificate.
    pub(crate) cert_file: Option<PathBuf>,
    /// That certificate's key.
    pub(crate) key_file: Option<PathBuf>,
    /// The `[[host]]` that reads it. By default the first.
    pub(crate) host: Option<String>,
}
