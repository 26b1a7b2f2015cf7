//! What a bag holds, and which of it a source means.

use super::messages::{CAMERA_INFO, COMPRESSED_IMAGE, FFMPEG_PACKET, FOXGLOVE_VIDEO, IMAGE};
use super::storage::Channel;
use crate::Error;

const MOST_LISTED: usize = 24;

/// A recording's topic for one `part` of a source.
pub(super) fn topic_of(source: &str, part: &str) -> String {
    format!("/{source}/{part}")
}

/// The topic of that name next to `topic`.
pub(super) fn beside(topic: &str, name: &str) -> String {
    topic.rsplit_once('/').map_or(name.into(), |(space, _)| format!("{space}/{name}"))
}

/// Where ROS keeps the camera of `images`. A transport such as `compressed` lies one level below it.
pub(in crate::io) fn info_topic(images: &str) -> String {
    let above = ["/compressed", "/compressedDepth"].iter().find_map(|transport| images.strip_suffix(transport));
    beside(above.unwrap_or(images), "camera_info")
}

impl Channel {
    fn holds_images(&self) -> bool {
        self.serialization.is_some()
            && [IMAGE, COMPRESSED_IMAGE, FOXGLOVE_VIDEO, FFMPEG_PACKET].contains(&&*self.schema)
    }
}

pub(super) struct Topics {
    pub(super) channels: Vec<Channel>,
}

fn listed(names: impl Iterator<Item = String>) -> String {
    let mut names: Vec<String> = names.collect();
    names.sort();
    names.dedup();
    let more = if names.len() > MOST_LISTED { " and more" } else { "" };
    names.truncate(MOST_LISTED);
    if names.is_empty() { "nothing".into() } else { names.join(", ") + more }
}

impl Topics {
    pub(super) fn on<'a>(&'a self, topic: &str) -> impl Iterator<Item = &'a Channel> {
        self.channels.iter().filter(move |channel| channel.topic == topic)
    }

    /// The image topic that is `wanted`, or else the one of the source's name, or else the only one.
    pub(super) fn choose(&self, wanted: Option<&str>, source: &str) -> Result<String, Error> {
        let images = || self.channels.iter().filter(|channel| channel.holds_images());
        let only = |topics: Vec<&Channel>| {
            topics
                .first()
                .filter(|first| topics.iter().all(|other| other.topic == first.topic))
                .map(|c| c.topic.clone())
        };
        let named = |name: &str| {
            let name = name.trim_matches('/');
            let rest = |channel: &Channel| channel.topic.trim_start_matches('/').strip_prefix(name).map(String::from);
            let is_inside = |channel: &&Channel| rest(channel).is_some_and(|rest| rest.starts_with('/'));
            only(images().filter(|channel| rest(channel).is_some_and(|rest| rest.is_empty())).collect())
                .or_else(|| only(images().filter(is_inside).collect()))
        };
        let chosen = match wanted {
            Some(wanted) => named(wanted),
            None => named(source).or_else(|| only(images().collect())),
        };
        chosen.ok_or_else(|| {
            if images().next().is_none() {
                let held =
                    listed(self.channels.iter().map(|channel| format!("{:?} ({:?})", channel.topic, channel.schema)));
                let help = format!("ROS's `{IMAGE}` and `{COMPRESSED_IMAGE}` are read, but not in Protobuf or JSON");
                return Error::new(format!("it has no images to read, and holds {held}"), help);
            }
            let message = wanted.map_or("it has several image topics".into(), |wanted| {
                format!("{wanted:?} is not one of its image topics")
            });
            let topics = listed(images().map(|channel| format!("{:?}", channel.topic)));
            Error::new(message, format!("set `topic`, or write FILE#TOPIC, with one of {topics}"))
        })
    }

    /// The topic of the camera that took `images`. A transport such as `compressed` lies one level below it.
    pub(super) fn camera_of(&self, images: &str) -> Option<String> {
        let is_transport = self.on(images).any(|channel| channel.schema != IMAGE);
        let above = images.rsplit_once('/').filter(|_| is_transport).map(|(above, _)| above);
        let is_info = |channel: &Channel| {
            channel.serialization.is_some() && channel.schema == CAMERA_INFO && channel.messages != Some(0)
        };
        [images]
            .into_iter()
            .chain(above)
            .map(|topic| beside(topic, "camera_info"))
            .find(|topic| self.on(topic).any(is_info))
    }
}
