//! The `CameraInfo` beside a topic of images.

use std::sync::Arc;

use super::node::Node;
use super::topic::{Buffer, Profile, Subscription};
use crate::Error;
use crate::calibration::Calibrated;
use crate::io::bag::messages::{self, CAMERA_INFO, CameraInfo};
use crate::io::bag::{Channel, Message, info_topic};
use crate::lock::lock;

pub(super) struct Calibration {
    node: Arc<Node>,
    topic: String,
    subscriptions: Vec<Subscription>,
    buffer: Buffer,
    pub(super) camera: Option<Calibrated>,
    pub(super) has_come: bool,
}

impl Calibration {
    /// `images` is a full name.
    pub(super) fn new(node: &Arc<Node>, images: &str) -> Result<Self, Error> {
        let beside = info_topic(images);
        let subscriptions = vec![Subscription::new(node, &beside, CAMERA_INFO, Profile::SENSOR_DATA)?];
        let topic = node.resolve(&beside)?;
        lock(&node.info_topics).insert(topic.clone());
        let buffer = Buffer::new(node.library);
        Ok(Self { node: node.clone(), topic, subscriptions, buffer, camera: None, has_come: false })
    }

    pub(super) fn is_published(&self) -> bool {
        self.node.has_publisher(&self.topic)
    }

    /// Some drivers publish it once. Asking for that from the start would make all others warn of our QoS.
    pub(super) fn ask_for_latched(&mut self) -> Result<(), Error> {
        if self.subscriptions.len() == 1 {
            let latched = Profile { is_latched: true, ..Profile::RELIABLE };
            self.subscriptions.push(Subscription::new(&self.node, &self.topic, CAMERA_INFO, latched)?);
        }
        Ok(())
    }

    pub(super) fn update(&mut self) {
        for subscription in &self.subscriptions {
            while subscription.take(&mut self.buffer).is_some() {
                let channel = Channel::new(&self.topic, CAMERA_INFO, "cdr", None);
                let info = messages::decode::<CameraInfo>(&Message::logged(&channel, 0, self.buffer.bytes()));
                match info.and_then(|info| info.camera()) {
                    Ok(camera) => self.camera = Some(camera),
                    // A pipeline that corrects no lens must still run.
                    Err(error) if !self.has_come => log::warn!("{:?} is passed over: {error}", self.topic),
                    Err(_) => {}
                }
                self.has_come = true;
            }
        }
    }
}
