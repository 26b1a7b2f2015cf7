//! The `[[sink]]` table.

use std::path::PathBuf;
use std::time::Duration;

use planeflow::{FrameSpec, Policy};

use super::Entry;
use crate::io::zenoh::Network;
use crate::io::{BrokerKeys, ClipLength, Expected, LinkKeys, Rotation, Uri};
use crate::ops::Files;
use crate::table::Table;
use crate::tables::SinkKeys;
use crate::{Error, keys};

const DEFAULT_DEADLINE: Duration = Duration::from_millis(20);
const USUAL_CLIP: ClipLength = ClipLength { before: Duration::from_secs(2), after: Duration::from_secs(2) };

#[derive(Clone)]
pub(crate) struct Sink {
    pub(crate) uri: Uri,
    pub(crate) batch: Option<Batch>,
    pub(crate) rotation: Rotation,
    pub(super) clip: Option<ClipLength>,
    broker: BrokerKeys,
    pub(super) link: LinkKeys,
    pub(super) zero_copy: bool,
    pub(super) policy: Option<Policy>,
    pub(super) depth: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct Batch {
    pub(crate) deadline: Duration,
    pub(crate) slots: Option<PathBuf>,
}

impl Sink {
    /// Of the frames that another host takes on `key`.
    pub(super) fn linked(key: String, link: LinkKeys) -> Self {
        Self {
            uri: Uri::Zenoh(key),
            batch: None,
            rotation: Rotation::default(),
            clip: None,
            broker: BrokerKeys::default(),
            zero_copy: true,
            policy: (link.blocks == Some(true)).then_some(Policy::Block),
            depth: None,
            link,
        }
    }

    /// Whether it is a worker's, which may be given no frame.
    pub(crate) fn is_of_worker(&self) -> bool {
        self.link.role.is_worker()
    }
}

impl SinkKeys {
    /// `None` if no key speaks of clips.
    fn clip(&self) -> Result<Option<ClipLength>, Error> {
        let time = |key, seconds: Option<f64>, usual| match seconds {
            Some(seconds @ 0.0..=86_400.0) => Ok(Duration::from_secs_f64(seconds)),
            Some(seconds) => {
                Err(Error::new(format!("`{key}` cannot be {seconds}"), "give 0 to 86400 seconds").at_key(key))
            }
            None => Ok(usual),
        };
        let before = time("before_s", self.before_s, USUAL_CLIP.before)?;
        let after = time("after_s", self.after_s, USUAL_CLIP.after)?;
        Ok(self.before_s.or(self.after_s).map(|_| ClipLength { before, after }))
    }

    fn broker(&self, files: &Files) -> Result<BrokerKeys, Error> {
        if self.cert_file.is_some() != self.key_file.is_some() {
            return Err(Error::new("`cert_file` and `key_file` go together", "give both, or neither"));
        }
        Ok(BrokerKeys {
            backlog: self.backlog.map(usize::from),
            ca_file: self.ca_file.as_ref().map(|path| files.folder.join(path)),
            client_files: self
                .cert_file
                .as_ref()
                .zip(self.key_file.as_ref())
                .map(|(one, other)| [one, other].map(|path| files.folder.join(path))),
        })
    }

    fn rotation(&self) -> Result<Rotation, Error> {
        let bytes = |key, text: &Option<String>| text.as_deref().map(|text| keys::bytes(key, text)).transpose();
        let time = self.rotate_s.map(|seconds| {
            let refusal =
                || Error::new(format!("`rotate_s` cannot be {seconds}"), "give seconds above 0").at_key("rotate_s");
            Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero()).ok_or_else(refusal)
        });
        Ok(Rotation {
            bytes: bytes("rotate_bytes", &self.rotate_bytes)?,
            time: time.transpose()?,
            keep_files: self.keep_files,
            keep_bytes: bytes("keep_bytes", &self.keep_bytes)?,
        })
    }
}

pub(super) fn read(table: &Table, files: &mut Files) -> Result<Entry<Sink>, Error> {
    let keys: SinkKeys = table.parse()?;
    let rotation = keys.rotation()?;
    let clip = keys.clip()?;
    let broker = keys.broker(files)?;
    let certificates = [&keys.ca_file, &keys.cert_file, &keys.key_file];
    let link = LinkKeys {
        network: Network::new([&keys.listen, &keys.connect], certificates, keys.insecure, &files.folder),
        blocks: keys.queue.map(|queue| Policy::from(queue) == Policy::Block),
        depth: keys.queue_depth,
        qos: keys.qos,
        compression: keys.compression,
        frame_id: keys.frame_id.clone(),
        avoids_shared_memory: keys.zero_copy == Some(false),
        ..LinkKeys::default()
    };
    let SinkKeys { uri, name, input, inputs, when, deadline_ms, slots, queue, queue_depth, .. } = keys;
    if input.is_some() && inputs.is_some() {
        return Err(Error::new("both `input` and `inputs` are given", "keep one of them").at_key("input"));
    } else if inputs.as_ref().is_some_and(Vec::is_empty) {
        return Err(Error::new("`inputs` is empty", "name each slot's stage or source").at_key("inputs"));
    } else if inputs.is_some() && when.is_some() {
        return Err(Error::new("a batch has no `when`", "give that to the stages of its slots").at_key("when"));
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
        clip,
        broker,
        link,
        zero_copy: keys.zero_copy.unwrap_or(true),
        policy: queue.map(Into::into),
        depth: queue_depth,
    };
    let mut entry = Entry::new(table, name, "sink", inputs.or(input.map(|input| vec![input])), sink);
    entry.when = when;
    entry.host = keys.host;
    Ok(entry)
}

impl Entry<Sink> {
    /// Whether it takes every frame and a cue for each, and cuts clips of them.
    pub(crate) fn cuts_clips(&self) -> bool {
        self.when.is_some() && self.value.uri.is_clips()
    }

    /// What its writer is to expect, as far as its own keys say.
    pub(crate) fn expected(&self, spec: &FrameSpec, rate: [u32; 2]) -> Expected {
        Expected {
            is_cued: self.when.is_some(),
            clip: self.cuts_clips().then(|| self.value.clip.unwrap_or(USUAL_CLIP)),
            broker: self.value.broker.clone(),
            link: self.value.link.clone(),
            is_for_hardware: crate::io::hardware_use(&self.value.uri, spec).is_some(),
            ..Expected::new(spec, rate)
        }
    }

    /// What its sinks are called in the graph: a batch has one for each slot, and clips have a second for their cues.
    pub(crate) fn node_names(&self) -> Vec<String> {
        if self.cuts_clips() {
            return vec![self.name.clone(), format!("{}[cue]", self.name)];
        }
        let slots = || (0..self.inputs().len()).map(|slot| format!("{}[{slot}]", self.name)).collect();
        if self.value.batch.is_some() { slots() } else { vec![self.name.clone()] }
    }
}
