//! Lists as messages to an MQTT broker.

mod broker;
mod link;

use std::sync::Arc;
use std::time::Duration;

use broker::Broker;
pub(crate) use broker::BrokerKeys;
use chrono::{SecondsFormat, Utc};
use link::{Link, Message};
use planeflow::FrameSpec;

use super::address::Address;
use super::{Composer, Expected, Outgoing, Progress, Staged, Writer};
use crate::{Error, ErrorKind, List};

/// How long a broker may confirm nothing before it is given up: by a run over files, and at the end of a capture.
const PATIENCE: Duration = Duration::from_secs(10);
const PARTING: Duration = Duration::from_millis(700);

struct MqttWriter {
    link: Arc<Link>,
    composer: Composer,
    are_events: bool,
    is_capture: bool,
}

pub(super) fn create(address: &Address, expected: &Expected, is_capture: bool) -> Result<Box<dyn Writer>, Error> {
    let are_events = expected.spec.content_as().is_some_and(|list: &List| list.name() == "events");
    let link = Link::start(Broker::new(address, &expected.broker)?, if are_events { "event" } else { "list" })?;
    Ok(Box::new(MqttWriter { link, composer: Composer::new(address, expected.files.clone()), are_events, is_capture }))
}

impl MqttWriter {
    fn unreachable(&self) -> Error {
        let help = "check that it runs at that address and port, and run the files again";
        Error::new(self.link.trouble(), help).with_kind(ErrorKind::Io)
    }
}

impl Drop for MqttWriter {
    fn drop(&mut self) {
        self.link.close();
    }
}

impl Writer for MqttWriter {
    fn accepts(&self, _: &FrameSpec) -> Result<(), Error> {
        Ok(())
    }

    fn write(&mut self, frame: Outgoing) -> Result<(), Error> {
        self.link.check()?;
        // A camera's own clock means nothing elsewhere, and the message may be hours on its way.
        let time = self.is_capture.then(|| Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true));
        let (line, items) = self.composer.line(frame, time.as_deref())?;
        if self.are_events && items == 0 {
            return Ok(());
        }
        self.link.queue(
            Message { payload: line.clone(), count: if self.are_events { items as u64 } else { 1 } },
            self.is_capture,
        );
        if self.is_capture || self.link.await_room(PATIENCE) {
            return Ok(());
        }
        self.link.check().and(Err(self.unreachable()))
    }

    fn progress(&self) -> Option<Progress> {
        Some(self.link.progress.clone())
    }

    fn may_block(&self) -> bool {
        !self.is_capture
    }

    /// The other outputs are not to share its failure, so that shows only when it is published.
    fn finish(self: Box<Self>) -> Result<Staged, Error> {
        let is_whole = self.link.drain(if self.is_capture { PARTING } else { PATIENCE });
        let mut outcome = self.link.check();
        if !is_whole && outcome.is_ok() {
            if self.is_capture {
                log::warn!("{}", self.link.trouble());
            } else {
                outcome = Err(self.unreachable());
            }
        }
        Ok(Staged::new(|_| outcome))
    }
}
