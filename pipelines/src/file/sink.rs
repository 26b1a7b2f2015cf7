//! The `[[sink]]` table.

use std::path::PathBuf;
use std::time::Duration;

use planeflow::Policy;

use super::Entry;
use crate::io::{Rotation, Uri};
use crate::ops::Files;
use crate::table::Table;
use crate::tables::SinkKeys;
use crate::{Error, keys};

const DEFAULT_DEADLINE: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub(crate) struct Sink {
    pub(crate) uri: Uri,
    pub(crate) batch: Option<Batch>,
    pub(crate) rotation: Rotation,
    pub(super) policy: Option<Policy>,
    pub(super) depth: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct Batch {
    pub(crate) deadline: Duration,
    pub(crate) slots: Option<PathBuf>,
}

impl SinkKeys {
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
    let keys: SinkKeys = table.parse()?;
    let rotation = keys.rotation()?;
    let SinkKeys { uri, name, input, inputs, deadline_ms, slots, queue, queue_depth, .. } = keys;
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
