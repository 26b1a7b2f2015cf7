//! What every node does beside its topics: parameters, diagnostics and simulated time.

use std::sync::Arc;
use std::time::Duration;

use planeflow::Stamp;
use serde::Serialize;
use serde_json::Value;

use super::node::Node;
use super::parameters::{Described, Parameters, SERVICES, Service};
use super::topic::{Buffer, Profile, Publisher, Subscription, WaitSet};
use super::value::ParameterValue;
use crate::Error;
use crate::io::bag::messages::{self, Header};
use crate::io::bag::{Channel, Message};

const CLOCK: &str = "rosgraph_msgs/msg/Clock";

/// `diagnostic_msgs/DiagnosticStatus`.
#[derive(Serialize)]
pub(crate) struct Diagnosis {
    /// 0 is good, 1 a warning, and 2 an error.
    pub(crate) level: u8,
    pub(crate) name: String,
    pub(crate) message: String,
    pub(crate) hardware_id: String,
    pub(crate) values: Vec<(&'static str, String)>,
}

pub(crate) struct Attendant {
    node: Arc<Node>,
    waits: WaitSet,
    services: Vec<Service>,
    clock: Option<Subscription>,
    events: Publisher,
    diagnostics: Option<Publisher>,
    /// As the last event left them.
    known: Option<Vec<(String, Value)>>,
}

/// The run's parameters, and ROS's own.
struct WithSimTime<'a>(&'a dyn Parameters, bool);

impl Parameters for WithSimTime<'_> {
    fn all(&self) -> Vec<Described> {
        let description = "Whether cameras are stamped by /clock. It is set at the start.".into();
        let own = Described { name: "use_sim_time".into(), value: self.1.into(), description, is_read_only: true };
        self.0.all().into_iter().chain([own]).collect()
    }

    fn set(&self, values: &[(String, Value)]) -> Result<(), Error> {
        self.0.set(values)
    }
}

impl Attendant {
    pub(crate) fn new(node: &Arc<Node>) -> Result<Self, Error> {
        let clock = node.uses_sim_time().then(|| Subscription::new(node, "/clock", CLOCK, Profile::SENSOR_DATA));
        let diagnostics =
            Publisher::new(node, "/diagnostics", "diagnostic_msgs/msg/DiagnosticArray", Profile::RELIABLE);
        Ok(Self {
            node: node.clone(),
            waits: WaitSet::new(node, SERVICES.len())?,
            services: SERVICES.into_iter().map(|service| Service::new(node, service)).collect::<Result<_, _>>()?,
            clock: clock.transpose()?,
            events: Publisher::new(node, "/parameter_events", "rcl_interfaces/msg/ParameterEvent", Profile::RELIABLE)?,
            diagnostics: diagnostics.inspect_err(|error| log::warn!("there are no diagnostics: {error}")).ok(),
            known: None,
        })
    }

    fn now(&self) -> Duration {
        self.node.time_of(Stamp::monotonic_now())
    }

    fn publish(publisher: &Publisher, message: impl Serialize) -> Result<(), Error> {
        let mut bytes = Vec::new();
        messages::encode(&message, &mut bytes)?;
        publisher.publish(&bytes)
    }

    /// Answers what comes within `timeout`.
    pub(crate) fn attend(&mut self, parameters: &dyn Parameters, timeout: Duration) -> Result<(), Error> {
        self.waits.wait(self.clock.as_ref(), self.services.iter().map(|service| &*service.handle), timeout);
        let mut buffer = Buffer::new(self.node.library);
        while self.clock.as_ref().and_then(|clock| clock.take(&mut buffer)).is_some() {
            let channel = Channel::new("/clock", CLOCK, "cdr", None);
            let (seconds, nanoseconds): (u32, u32) = messages::decode(&Message::logged(&channel, 0, buffer.bytes()))?;
            self.node.set_sim_time(Duration::new(seconds.into(), nanoseconds));
        }
        let parameters = WithSimTime(parameters, self.node.uses_sim_time());
        self.services.iter_mut().try_for_each(|service| service.serve(&parameters))
    }

    /// Tells of the parameters that have changed since it was last called, in whatever way.
    pub(crate) fn tell_of_changes(&mut self, parameters: &dyn Parameters) -> Result<(), Error> {
        let all: Vec<_> = parameters.all().into_iter().map(|parameter| (parameter.name, parameter.value)).collect();
        let known = self.known.replace(all.clone());
        let changed = all.iter().filter(|parameter| known.as_ref().is_some_and(|known| !known.contains(parameter)));
        let changed: Vec<_> = changed.map(|(name, value)| (name, ParameterValue::new(value))).collect();
        if changed.is_empty() {
            return Ok(());
        }
        let now = self.now();
        // Around them lie the lists of new and of deleted ones, which are empty.
        Self::publish(&self.events, (now.as_secs() as i32, now.subsec_nanos(), &self.node.name, 0_u32, changed, 0_u32))
    }

    pub(crate) fn diagnose(&self, found: &[Diagnosis]) -> Result<(), Error> {
        self.diagnostics.iter().try_for_each(|publisher| Self::publish(publisher, (Header::new(self.now(), ""), found)))
    }
}
