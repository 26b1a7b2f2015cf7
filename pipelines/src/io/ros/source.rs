//! A topic of images, as a source.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use planeflow::Stamp;
use planeflow::surface::Surface;

use super::calibration::Calibration;
use super::image::{Decoder, Samples};
use super::node::Node;
use super::topic::{Buffer, Profile, Subscription, WaitSet};
use crate::Error;
use crate::endpoint::{LinkCounts, Next, Source};
use crate::error::suggest;
use crate::io::bag::messages::{COMPRESSED_IMAGE, IMAGE};
use crate::io::link::{self, Reminder};
use crate::io::{Clock, Declared, Description};
use crate::lock::lock;
use crate::tables::Qos;

const POLL: Duration = Duration::from_millis(20);
/// How long the first image waits for a `CameraInfo`: if nobody seems to publish one, and if somebody does.
const CAMERA_PATIENCE: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(3)];
const LATCHED_AFTER: Duration = Duration::from_millis(300);
/// What the middleware holds for a source that is to lose nothing.
const BLOCKING_DEPTH: usize = 64;
const MOST_MESSAGE_BYTES: usize = 1 << 30;

/// A message's samples. Its memory then takes a later message.
struct Lent {
    buffer: Option<Buffer>,
    start: usize,
    spares: Arc<Mutex<Vec<Buffer>>>,
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        self.buffer.as_ref().map_or(&[], |buffer| &buffer.bytes()[self.start..])
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        lock(&self.spares).extend(self.buffer.take());
    }
}

struct Images {
    node: Arc<Node>,
    topic: String,
    waits: WaitSet,
    subscription: Subscription,
    decoder: Decoder,
    spares: Arc<Mutex<Vec<Buffer>>>,
    counts: LinkCounts,
    /// The last message's numbers: its publisher's, and ours.
    last: Option<(u64, u64)>,
    silence: Reminder,
}

struct Topic {
    images: Images,
    calibration: Calibration,
    picture: Description,
    /// A frame that has been taken, and not yet given.
    held: Option<(Description, Surface, Stamp)>,
}

/// Why nobody publishes images on `topic`.
fn absence(node: &Node, topic: &str) -> String {
    let topics = node.topics();
    let holds_images = |types: &[String]| types.iter().any(|own| own == IMAGE || own == COMPRESSED_IMAGE);
    let others: Vec<&str> =
        topics.iter().filter(|(name, types)| name != topic && holds_images(types)).map(|(name, _)| &**name).collect();
    let help = if others.is_empty() { "check ROS_DOMAIN_ID and `--ros-args`".into() } else { suggest(topic, others) };
    format!("nobody publishes on {topic:?}; {help}")
}

/// The type of `topic`, once it has a publisher.
fn await_publisher(node: &Node, topic: &str, declared: &Declared, start: Instant) -> Result<&'static str, Error> {
    let mut reminder = Reminder::new();
    loop {
        if let Some((_, types)) = node.topics().iter().find(|(name, _)| name == topic && node.has_publisher(topic)) {
            let help = format!("a source reads `{IMAGE}` or `{COMPRESSED_IMAGE}`");
            let schema = [IMAGE, COMPRESSED_IMAGE].into_iter().find(|known| types.iter().any(|own| own == known));
            return schema.ok_or_else(|| Error::new(format!("{topic:?} is of {}", types.join(" and ")), help));
        }
        declared.link.keep_waiting(start, || absence(node, topic))?;
        if reminder.is_due() {
            log::warn!("source {:?} is waiting, as {}", declared.name, absence(node, topic));
        }
        std::thread::sleep(POLL);
    }
}

impl Images {
    fn trouble(&self) -> String {
        let topic = &self.topic;
        match self.subscription.mismatch() {
            _ if !self.node.has_publisher(topic) => absence(&self.node, topic),
            Some(policy) if self.subscription.publishers() == 0 => {
                format!("the QoS of the publisher of {topic:?} differs in {policy}; set `qos = \"sensor-data\"`")
            }
            _ => format!("{topic:?} is silent; if its images are large, give DDS the buffers of docs/ros.md"),
        }
    }

    /// Ours rises as the publisher's does, so that a message that the middleware lost is counted.
    fn sequence(&mut self, theirs: u64) -> u64 {
        let sequence = self.last.map_or(0, |(last, own)| {
            let step = theirs.checked_sub(last).filter(|step| (2..1 << 20).contains(step));
            own + step.filter(|_| self.subscription.publishers() == 1).unwrap_or(1)
        });
        self.last = Some((theirs, sequence));
        sequence
    }

    /// It fails only if the table's keys do not fit the first image.
    fn next(&mut self, timeout: Duration) -> Result<Option<(Description, Surface, Stamp)>, Error> {
        let buffer = lock(&self.spares).pop().unwrap_or_else(|| Buffer::new(self.node.library));
        let mut lent = Lent { buffer: None, start: 0, spares: self.spares.clone() };
        let buffer = lent.buffer.insert(buffer);
        let taken = self.subscription.take(buffer).or_else(|| {
            self.waits.wait(Some(&self.subscription), [], timeout);
            self.subscription.take(buffer)
        });
        let Some(theirs) = taken else {
            if self.silence.is_due() {
                log::warn!("source {:?} is waiting, as {}", lock(&self.counts).name, self.trouble());
            }
            return Ok(None);
        };
        self.silence = Reminder::new();
        let sequence = self.sequence(theirs);
        let decoded = match buffer.bytes() {
            bytes if bytes.len() > MOST_MESSAGE_BYTES => Err(Error::new("it is over 1 GiB", "send smaller images")),
            bytes => self.decoder.decode(bytes, sequence),
        };
        let (picture, samples, stamp) = match decoded {
            Ok(decoded) => decoded,
            Err(error) if error.key().is_some() && lock(&self.counts).frames == 0 => return Err(error),
            Err(error) => {
                link::refuse(&self.counts, &error);
                return Ok(None);
            }
        };
        let surface = match samples {
            Samples::Copied(surface) => surface,
            Samples::InPlace(start, layout) => {
                lent.start = start;
                Surface::wrap_read_only(lent, layout)?
            }
        };
        lock(&self.counts).frames += 1;
        Ok(Some((picture, surface, stamp)))
    }
}

pub(in crate::io) fn open(written: &str, declared: &Declared) -> Result<Box<dyn Source>, Error> {
    let start = Instant::now();
    let keys = &declared.link;
    let node = Node::open(&[])?;
    let topic = node.resolve(written)?;
    let mut calibration = Calibration::new(&node, &topic)?;
    let schema = await_publisher(&node, &topic, declared, start)?;
    let blocks = keys.blocks == Some(true);
    let profile = Profile {
        is_reliable: keys.qos.map_or(blocks, |qos| qos == Qos::Reliable),
        depth: keys.depth.unwrap_or(0).max(if blocks { BLOCKING_DEPTH } else { Profile::SENSOR_DATA.depth }),
        ..Profile::SENSOR_DATA
    };
    let mut images = Images {
        waits: WaitSet::new(&node, 0)?,
        subscription: Subscription::new(&node, written, schema, profile)?,
        decoder: Decoder::new(schema, declared),
        spares: Arc::default(),
        counts: link::counts(&declared.name, &topic, false),
        last: None,
        silence: Reminder::new(),
        topic,
        node,
    };
    let first = loop {
        if let Some(first) = images.next(POLL)? {
            break first;
        }
        keys.keep_waiting(start, || images.trouble())?;
    };
    let since = Instant::now();
    calibration.update();
    while !calibration.has_come && since.elapsed() < CAMERA_PATIENCE[usize::from(calibration.is_published())] {
        if since.elapsed() > LATCHED_AFTER {
            calibration.ask_for_latched()?;
        }
        std::thread::sleep(POLL / 4);
        calibration.update();
    }
    let mut source = Topic { images, calibration, picture: first.0.clone(), held: Some(first) };
    source.picture = source.described(source.picture.clone());
    Ok(Box::new(source))
}

impl Topic {
    fn described(&self, picture: Description) -> Description {
        Description { camera: self.calibration.camera.clone(), clock: Some(Clock::Recorded), is_live: true, ..picture }
    }
}

impl Source for Topic {
    fn describe(&self) -> &Description {
        &self.picture
    }

    fn next(&mut self, timeout: Duration) -> Result<Next, Error> {
        let frame = self.held.take().map_or_else(|| self.images.next(timeout), |frame| Ok(Some(frame)))?;
        let Some((picture, surface, stamp)) = frame else { return Ok(Next::Nothing) };
        self.calibration.update();
        let described = self.described(picture.clone());
        if described == self.picture {
            return Ok(Next::Frame(surface, stamp));
        }
        // The run plans anew before it takes this one.
        self.picture = described;
        self.held = Some((picture, surface, stamp));
        Ok(Next::Nothing)
    }

    fn link(&self) -> Option<LinkCounts> {
        Some(self.images.counts.clone())
    }
}
