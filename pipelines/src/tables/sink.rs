//! The keys of a `[[sink]]`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Compression, Endpoints, Qos};
use crate::keys;

/// Where frames go.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct SinkKeys {
    /// A `.npy`, `.jsonl`, `.y4m`, `.ply`, `.pcd`, video, picture or headerless file, numbered pictures such as `out/%04d.png`, clips such as `out/%06d.mp4`, a folder, `-`, `mqtt://HOST/TOPIC`, `mqtts://HOST/TOPIC`, `gst:DESCRIPTION`, `ros2:TOPIC`, `BAG.mcap#TOPIC`, `zenoh:KEY`, `app:` or `null:`.
    pub(crate) uri: String,
    /// What `--output` calls it. By default "sink", numbered if that is taken.
    pub(crate) name: Option<String>,
    /// What it reads. By default the source or stage above it.
    pub(crate) input: Option<String>,
    /// Several of one format and size, whose frames it takes as the slots of a batch.
    pub(crate) inputs: Option<Vec<String>>,
    /// Takes only the frames in which that stage gives a list with an item, or anything else that is not all zeros. Numbered files are then named by their frames.
    pub(crate) when: Option<String>,
    /// The seconds that a clip starts before such a frame. 2 by default.
    pub(crate) before_s: Option<f64>,
    /// The seconds that it goes on after the last. 2 by default.
    pub(crate) after_s: Option<f64>,
    /// How long a batch of live frames waits for its late slots. 20 by default; files are always waited for.
    pub(crate) deadline_ms: Option<f64>,
    /// A JSON Lines file that names each slot's camera and frame. By default beside a batch's `.npy`.
    pub(crate) slots: Option<PathBuf>,
    /// What a full queue does. It blocks, unless a camera also feeds another sink or this is a batch of cameras: then "keep-latest". Events are never dropped by default.
    pub(crate) queue: Option<keys::PolicyKey>,
    /// The frames that its queue holds, from 1 to 64.
    pub(crate) queue_depth: Option<usize>,
    /// Starts a new file once this one has so many bytes, such as "500MB". The full one is kept under a name with its time.
    pub(crate) rotate_bytes: Option<String>,
    /// Starts a new file after so many seconds.
    pub(crate) rotate_s: Option<f64>,
    /// The most earlier files, numbered pictures or clips that a capture keeps. It deletes the oldest. By default it keeps all.
    pub(crate) keep_files: Option<u64>,
    /// Likewise, the most bytes that they may have together, such as "20GB".
    pub(crate) keep_bytes: Option<String>,
    /// The most messages that wait while an MQTT broker is away. 10,000 by default.
    pub(crate) backlog: Option<std::num::NonZeroUsize>,
    /// The PEM certificate of the authority that signed a "tls/" receiver's, or an `mqtts://` broker's. For a broker, by default the system's authorities.
    pub(crate) ca_file: Option<PathBuf>,
    /// A PEM certificate to show that receiver or broker.
    pub(crate) cert_file: Option<PathBuf>,
    /// That certificate's key.
    pub(crate) key_file: Option<PathBuf>,
    /// Whether the GPU writes straight into a hardware encoder's buffers, and whether a `zenoh:` sink shares memory on one machine. True by default.
    pub(crate) zero_copy: Option<bool>,
    /// "jpeg" or "png" makes a topic's pictures `CompressedImage`s. "zstd" compresses a bag. A `zenoh:` sink takes "zstd" or "jpeg", for other machines.
    pub(crate) compression: Option<Compression>,
    /// The `frame_id` of its ROS messages. By default that which came with the frame, or else the source's name.
    pub(crate) frame_id: Option<String>,
    /// How a `ros2:` topic is published. By default "reliable", which suits every subscriber.
    pub(crate) qos: Option<Qos>,
    /// Where a `zenoh:` end listens, such as "tcp/127.0.0.1:7447", "tls/HOST:PORT" or "unixsock-stream/PATH".
    pub(crate) listen: Option<Endpoints>,
    /// Where it finds the other end, or a Zenoh router. It keeps trying.
    pub(crate) connect: Option<Endpoints>,
    /// Lets it use "tcp/" beyond loopback, where anyone who can reach it can read and send frames.
    #[serde(default)]
    pub(crate) insecure: bool,
    /// The `[[host]]` that writes it. By default that of its input.
    pub(crate) host: Option<String>,
}
