//! A topic, as a sink.

use std::sync::Arc;
use std::time::{Duration, Instant};

use planeflow::{Frame, FrameSpec};

use super::node::Node;
use super::topic::{Profile, Publisher};
use crate::Error;
use crate::endpoint::Sink;
use crate::io::bag::compose::Composer;
use crate::io::bag::info_topic;
use crate::io::bag::messages::CAMERA_INFO;
use crate::io::link::Reminder;
use crate::io::{Clock, Expected};
use crate::lock::lock;
use crate::tables::{Compression, Qos};

/// How many messages the middleware keeps for a sink that is to lose none.
const BLOCKING_DEPTH: usize = 32;
/// How long the last messages of any other get to arrive.
const LINGER: Duration = Duration::from_millis(500);

struct Topic {
    node: Arc<Node>,
    name: String,
    topic: String,
    publisher: Publisher,
    /// Once there is a camera to tell of.
    info: Option<Publisher>,
    profile: Profile,
    composer: Composer,
    is_monotonic: bool,
    blocks: bool,
    unconfirmed: usize,
    waiting: Reminder,
    has_told_of_mismatch: bool,
    ended: Option<Instant>,
}

pub(in crate::io) fn open(written: &str, name: &str, expected: &Expected) -> Result<Box<dyn Sink>, Error> {
    let keys = &expected.link;
    if keys.compression == Some(Compression::Zstd) {
        return Err(Error::new("a topic cannot be \"zstd\"", "use \"jpeg\" or \"png\"").at_key("compression"));
    }
    let composer = Composer::new(written, expected)?;
    let node = Node::open(&[])?;
    let blocks = keys.blocks == Some(true);
    let usual = if keys.qos == Some(Qos::SensorData) { Profile::SENSOR_DATA } else { Profile::RELIABLE };
    let profile =
        Profile { depth: keys.depth.unwrap_or(0).max(if blocks { BLOCKING_DEPTH } else { usual.depth }), ..usual };
    let mut sink = Topic {
        name: name.into(),
        topic: node.resolve(written)?,
        publisher: Publisher::new(&node, written, composer.schema, profile)?,
        info: None,
        node,
        profile,
        composer,
        is_monotonic: expected.clock == Some(Clock::Monotonic),
        blocks,
        unconfirmed: 0,
        waiting: Reminder::new(),
        has_told_of_mismatch: false,
        ended: None,
    };
    sink.advertise_camera(&expected.spec)?;
    Ok(Box::new(sink))
}

impl Topic {
    fn advertise_camera(&mut self, spec: &FrameSpec) -> Result<(), Error> {
        if self.info.is_some() || !self.composer.has_camera(spec) {
            return Ok(());
        }
        let mut topic = info_topic(&self.topic);
        // Two cameras on one topic would mislead all who read it.
        if !lock(&self.node.info_topics).insert(self.node.resolve(&topic)?) {
            let own = format!("{}/camera_info", self.topic);
            log::warn!("sink {:?} publishes its camera on {own:?}, as {topic:?} is another's", self.name);
            topic = own;
        }
        self.info = Some(Publisher::new(&self.node, &topic, CAMERA_INFO, self.profile)?);
        Ok(())
    }

    fn tell_of_mismatch(&mut self) {
        if let Some(policy) = (!self.has_told_of_mismatch).then(|| self.publisher.mismatch()).flatten() {
            self.has_told_of_mismatch = true;
            let cure = if policy == "reliability" { "set `qos = \"reliable\"`" } else { "change the subscriber's" };
            log::warn!("a subscriber of {:?} gets nothing, as its QoS differs in {policy}; {cure}", self.topic);
        }
    }
}

impl Sink for Topic {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        self.composer.accepts(spec)
    }

    fn has_room(&mut self, timeout: Duration) -> bool {
        self.tell_of_mismatch();
        if !self.blocks {
            return true;
        } else if !self.publisher.has_subscriber() {
            if self.waiting.is_due() {
                log::warn!("sink {:?} is waiting for a subscriber of {:?}", self.name, self.topic);
            }
            std::thread::sleep(timeout);
            return false;
        } else if self.unconfirmed >= self.profile.depth && self.publisher.is_confirmed(timeout) {
            self.unconfirmed = 0;
        }
        self.unconfirmed < self.profile.depth
    }

    fn write(&mut self, frame: Frame) -> Result<(), Error> {
        self.advertise_camera(frame.spec())?;
        let stamp = frame.stamp().timestamp;
        let time = if self.is_monotonic { self.node.time_of(stamp) } else { stamp };
        let (message, info) = self.composer.compose((&frame).into(), time)?;
        drop(frame);
        self.info.as_ref().zip(info).map_or(Ok(()), |(publisher, info)| publisher.publish(info))?;
        self.unconfirmed += usize::from(self.blocks);
        self.publisher.publish(message)
    }

    fn has_delivered(&mut self, timeout: Duration) -> bool {
        let has_lingered = self.ended.get_or_insert_with(Instant::now).elapsed() > LINGER;
        self.publisher.is_confirmed(timeout) || has_lingered && !self.blocks
    }
}
