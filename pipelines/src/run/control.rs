//! Steering and watching a run from another thread.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded};
use planeflow::Counts;
use planeflow::profile::{Link, Profile};

use super::results::Results;
use super::shared::{Shared, lock};
use crate::error::suggest;
use crate::keys::toml_text;
use crate::ops::Total;
use crate::{Delivery, Error, ErrorKind, Parameter, Pipeline};

/// One source's connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceStatus {
    /// Its name.
    pub name: String,
    /// False while it is being reconnected, or has no camera.
    pub is_up: bool,
    /// How often it was lost.
    pub outages: u64,
}

/// How a run stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// In the order of `counts`.
    pub sources: Vec<SourceStatus>,
    /// The sinks' names, likewise. A batch has one for each slot.
    pub sinks: Vec<String>,
    /// What has become of the frames.
    pub counts: Counts,
    /// Of its `count` stages, as of a twentieth of a second ago.
    pub totals: Vec<Total>,
    /// Likewise, of its MQTT sinks and its clips.
    pub deliveries: Vec<Delivery>,
    /// Likewise, of its ROS topics and Zenoh keys.
    pub links: Vec<Link>,
    /// If the run is profiled.
    pub profile: Option<Profile>,
}

/// What the run's own thread is asked to do.
#[derive(Debug)]
pub(super) enum Order {
    Update(String),
    /// A table's name and a key, joined by a dot, and the value.
    Set(String, String),
    /// Keys of stages, each as `NAME.KEY=VALUE`.
    SetTogether(Vec<String>),
    /// A source's name, and the URI of its camera or `None` to remove that.
    Camera(String, Option<String>),
}

/// The outcome of a change, once the run has got to it.
#[derive(Debug)]
pub struct Answer(Receiver<Result<u64, Error>>);

/// Where that goes. Nobody may be listening.
pub(super) type Reply = Sender<Result<u64, Error>>;

impl Answer {
    /// Waits until the change is made or refused. It gives the [generation](planeflow::Frame::generation) of the frames
    /// that start from then on.
    pub fn wait(self) -> Result<u64, Error> {
        let ended =
            || Error::new("the run ended before it got to the change", "start it again").with_kind(ErrorKind::Closed);
        self.0.recv().unwrap_or_else(|_| Err(ended()))
    }
}

#[derive(Debug)]
struct Inner {
    is_stopped: AtomicBool,
    /// `None` once the run has ended.
    orders: Mutex<Option<VecDeque<(Order, Reply)>>>,
    alarm: (Sender<()>, Receiver<()>),
    running: Mutex<Weak<Shared>>,
    profile: Mutex<Option<Profile>>,
    totals: Mutex<Vec<Total>>,
    parameters: Mutex<Vec<Parameter>>,
}

impl Default for Inner {
    fn default() -> Self {
        Self {
            is_stopped: AtomicBool::new(false),
            orders: Mutex::new(Some(VecDeque::new())),
            alarm: bounded(1),
            running: Mutex::default(),
            profile: Mutex::default(),
            totals: Mutex::default(),
            parameters: Mutex::default(),
        }
    }
}

/// A handle on a run. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Control(Arc<Inner>);

impl Control {
    /// Ends the run within a second. Frames that have started are written, and the outputs are made whole.
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Release);
        self.wake();
    }

    /// Whether [`stop`](Self::stop) has been called.
    pub fn is_stopped(&self) -> bool {
        self.0.is_stopped.load(Ordering::Acquire)
    }

    /// Gives the stages the parameters that they have in `text`, a new version of the pipeline's file, and loses no
    /// frame. If it is wrong, or changes more than parameters, that is logged and answered, and nothing changes.
    pub fn update(&self, text: String) -> Answer {
        self.order(Order::Update(text))
    }

    /// Sets one key of a stage, as in `set("threshold.above", 40)`, or one control of a camera. The value is written as
    /// in the file. A key that is live needs no compiler.
    pub fn set(&self, key: &str, value: impl Display) -> Answer {
        self.order(Order::Set(key.into(), value.to_string()))
    }

    /// The keys of its stages that can be live, as they are now.
    pub fn parameters(&self) -> Vec<Parameter> {
        lock(&self.0.parameters).clone()
    }

    /// Gives some of those new values from the same frame on, and waits until that is done. It sets no other key.
    pub fn set_parameters(&self, values: &[(String, serde_json::Value)]) -> Result<u64, Error> {
        let known = self.parameters();
        let setting = |(name, value): &(String, serde_json::Value)| {
            let unknown =
                || Error::new(format!("{name:?} is no parameter"), suggest(name, known.iter().map(|own| &*own.name)));
            let parameter = known.iter().find(|own| own.name == *name).ok_or_else(unknown)?;
            // A client that has no type for a list of lists sends its text.
            let text = value.as_str().filter(|text| !parameter.value.is_string() && text.starts_with(['[', '{']));
            Ok(format!("{name}={}", text.map_or_else(|| toml_text(value), String::from)))
        };
        let settings = values.iter().map(setting).collect::<Result<_, Error>>()?;
        if lock(&self.0.running).strong_count() == 0 {
            let early = Error::new("no frames are flowing", "set it once they are, or at the start");
            return Err(early.with_kind(ErrorKind::Unavailable));
        }
        self.order(Order::SetTogether(settings)).wait()
    }

    pub(super) fn show_parameters(&self, pipeline: &Pipeline) {
        *lock(&self.0.parameters) = pipeline.parameters();
    }

    /// Gives the source called `name` the camera at `uri`, in place of any that it has. The other sources go on. The
    /// camera must have the source's format and size; a source whose `uri` is `none:` is a place for one.
    pub fn add_camera(&self, name: &str, uri: &str) -> Answer {
        self.order(Order::Camera(name.into(), Some(uri.into())))
    }

    /// Closes the camera of the source called `name`. Its stages and sinks stay, and wait for another.
    pub fn remove_camera(&self, name: &str) -> Answer {
        self.order(Order::Camera(name.into(), None))
    }

    fn order(&self, order: Order) -> Answer {
        let (reply, answer) = bounded(1);
        if let Some(orders) = &mut *lock(&self.0.orders) {
            orders.push_back((order, reply));
        }
        self.wake();
        Answer(answer)
    }

    /// `None` unless frames are flowing.
    pub fn status(&self) -> Option<Status> {
        let shared = lock(&self.0.running).upgrade()?;
        let sources = lock(&shared.sources).clone();
        let counts = shared.session.counts();
        let Results { totals, deliveries, links } = lock(&shared.results).clone();
        let mut profile = shared.session.profile(Duration::ZERO).ok();
        profile.iter_mut().for_each(|profile| profile.links.clone_from(&links));
        Some(Status { sources, sinks: shared.sinks.clone(), counts, totals, deliveries, links, profile })
    }

    /// The profile of the run that has ended, even if it failed. There is one if that was asked for, or if the file
    /// has budgets, whose verdicts it then holds.
    pub fn profile(&self) -> Option<Profile> {
        lock(&self.0.profile).clone()
    }

    /// Has the run's own thread look at once for things to do.
    pub(super) fn wake(&self) {
        // One that is pending does as well.
        let _ = self.0.alarm.0.try_send(());
    }

    pub(super) fn alarm(&self) -> &Receiver<()> {
        &self.0.alarm.1
    }

    pub(super) fn take_order(&self) -> Option<(Order, Reply)> {
        lock(&self.0.orders).as_mut()?.pop_front()
    }

    /// Orders are taken until what is returned is dropped.
    pub(super) fn take_orders(&self) -> impl Drop {
        struct Taking<'a>(&'a Inner);
        impl Drop for Taking<'_> {
            fn drop(&mut self) {
                *lock(&self.0.orders) = None;
            }
        }
        lock(&self.0.orders).get_or_insert_default();
        Taking(&self.0)
    }

    pub(super) fn running(&self) -> Option<Arc<Shared>> {
        lock(&self.0.running).upgrade()
    }

    pub(super) fn attach(&self, shared: &Arc<Shared>) {
        *lock(&self.0.running) = Arc::downgrade(shared);
    }

    /// Those of the run that goes on, or that has ended in any way.
    pub(crate) fn totals(&self) -> Vec<Total> {
        let running = lock(&self.0.running).upgrade();
        running.map_or_else(|| lock(&self.0.totals).clone(), |shared| lock(&shared.results).totals.clone())
    }

    pub(super) fn leave(&self, profile: Option<Profile>, totals: &[Total]) {
        *lock(&self.0.totals) = totals.into();
        *lock(&self.0.profile) = profile;
    }
}
