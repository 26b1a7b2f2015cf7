//! The `[[sink]]` table.

use std::path::PathBuf;
use std::time::Duration;

use planeflow::Policy;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Entry, Table};
use crate::io::{Rotation, Uri};
use crate::ops::Files;
use crate::{Error, keys};

const DEFAULT_DEADLINE: Duration = Duration::from_millis(20);

/// Where frames go.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Keys {
    /// A `.npy`, `.jsonl`, `.y4m`, video, picture or headerless file, numbered pictures such as `out/%04d.png`, a folder, `-`, `gst:DESCRIPTION` or `null:`.
    uri: String,
    /// What `--output` calls it. By default "sink", numbered if that is taken.
    name: Option<String>,
    /// What it reads. By default the source or stage above it.
    input: Option<String>,
    /// Several of one format and size, whose frames it takes as the slots of a batch.
    inputs: Option<Vec<String>>,
    /// How long a batch of live frames waits for its late slots. 20 by default; files are always waited for.
    deadline_ms: Option<f64>,
    /// A JSON Lines file that names each slot's camera and frame. By default beside a batch's `.npy`.
    slots: Option<PathBuf>,
    /// What a full queue does. It blocks, unless a camera also feeds another sink or this is a batch of cameras: then "keep-latest".
    queue: Option<keys::PolicyKey>,
    /// The frames that its queue holds, from 1 to 64.
    queue_depth: Option<usize>,
    /// Starts a new file once this one has so many bytes, such as "500MB". The full one is kept under a name with its time.
    rotate_size: Option<String>,
    /// Starts a new file after so many seconds.
    rotate_s: Option<f64>,
    /// The most earlier files or numbered pictures that a capture keeps. It deletes the oldest. By default it keeps all.
    keep_files: Option<u64>,
    /// Likewise, the most bytes that they may have together, such as "20GB".
    keep_size: Option<String>,
}

pub(crate) struct Sink {
    pub(crate) uri: Uri,
    pub(crate) batch: Option<Batch>,
    pub(crate) rotation: Rotation,
    pub(super) policy: Option<Policy>,
    pub(super) depth: Option<usize>,
}

pub(crate) struct Batch {
    pub(crate) deadline: Duration,
    pub(crate) slots: Option<PathBuf>,
}

impl Keys {
    fn rotation(&self) -> Result<Rotation, Error> {
        let bytes = |key, text: &Option<String>| text.as_deref().map(|text| keys::bytes(key, text)).transpose();
        let time = self.rotate_s.map(|seconds| {
            let refusal =
                || Error::new(format!("`rotate_s` cannot be {seconds}"), "give seconds above 0").at_key("rotate_s");
            Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero()).ok_or_else(refusal)
        });
        Ok(Rotation {
            bytes: bytes("rotate_size", &self.rotate_size)?,
            time: time.transpose()?,
            keep_files: self.keep_files,
            keep_bytes: bytes("keep_size", &self.keep_size)?,
        })
    }
}

pub(super) fn read(table: &Table, files: &mut Files) -> Result<Entry<Sink>, Error> {
    let keys: Keys = table.parse()?;
    let rotation = keys.rotation()?;
    let Keys { uri, name, input, inputs, deadline_ms, slots, queue, queue_depth, .. } = keys;
    if input.is_some() && inputs.is_some() {
        return Err(Error::new("both `input` and `inputs` are given", "keep one of them").at_key("input"));
    } else if inputs.as_ref().is_some_and(Vec::is_empty) {
        return Err(Error::new("`inputs` is empty", "name each slot's stage or source").at_key("inputs"));
    } else if inputs.is_none() && (deadline_ms.is_some() || slots.is_some()) {
        return Err(Error::new(
            "`deadline_ms` and `slots` are for a batch",
            "name its slots in `inputs`, or remove them",
        ));
    }
    let deadline =
        deadline_ms.map(|time| keys::milliseconds("deadline_ms", time)).transpose()?.unwrap_or(DEFAULT_DEADLINE);
    let batch = inputs.is_some().then(|| Batch { deadline, slots: slots.map(|path| files.folder.join(path)) });
    let sink = Sink {
        uri: Uri::parse(&uri, &files.folder)?,
        batch,
        rotation,
        policy: queue.map(Into::into),
        depth: queue_depth,
    };
    Ok(Entry::new(table, name, "sink", inputs.or(input.map(|input| vec![input])), sink))
}

impl Entry<Sink> {
    /// What its sinks are called in the graph: a batch has one for each slot.
    pub(crate) fn node_names(&self) -> Vec<String> {
        let slots = || (0..self.inputs().len()).map(|slot| format!("{}[{slot}]", self.name)).collect();
        if self.value.batch.is_some() { slots() } else { vec![self.name.clone()] }
    }
}
