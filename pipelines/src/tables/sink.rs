//! The keys of a `[[sink]]`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::keys;

/// Where frames go.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct SinkKeys {
    /// A `.npy`, `.jsonl`, `.y4m`, video, picture or headerless file, numbered pictures such as `out/%04d.png`, a folder, `-`, `gst:DESCRIPTION`, `app:` or `null:`.
    pub(crate) uri: String,
    /// What `--output` calls it. By default "sink", numbered if that is taken.
    pub(crate) name: Option<String>,
    /// What it reads. By default the source or stage above it.
    pub(crate) input: Option<String>,
    /// Several of one format and size, whose frames it takes as the slots of a batch.
    pub(crate) inputs: Option<Vec<String>>,
    /// How long a batch of live frames waits for its late slots. 20 by default; files are always waited for.
    pub(crate) deadline_ms: Option<f64>,
    /// A JSON Lines file that names each slot's camera and frame. By default beside a batch's `.npy`.
    pub(crate) slots: Option<PathBuf>,
    /// What a full queue does. It blocks, unless a camera also feeds another sink or this is a batch of cameras: then "keep-latest".
    pub(crate) queue: Option<keys::PolicyKey>,
    /// The frames that its queue holds, from 1 to 64.
    pub(crate) queue_depth: Option<usize>,
    /// Starts a new file once this one has so many bytes, such as "500MB". The full one is kept under a name with its time.
    pub(crate) rotate_size: Option<String>,
    /// Starts a new file after so many seconds.
    pub(crate) rotate_s: Option<f64>,
    /// The most earlier files or numbered pictures that a capture keeps. It deletes the oldest. By default it keeps all.
    pub(crate) keep_files: Option<u64>,
    /// Likewise, the most bytes that they may have together, such as "20GB".
    pub(crate) keep_size: Option<String>,
}
