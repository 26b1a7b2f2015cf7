//! A camera that is watched for silence, opened again when it is lost, and changed on request.

use std::path::Path;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, unbounded};
use planeflow::surface::Surface;
use planeflow::{BackOff, NodeId, Session, Stamp};

use super::control::Reply;
use super::shared::{POLL, Shared, lock};
use crate::endpoint::{LinkCounts, Metering, Next, Preparation, Source};
use crate::file::{self, Watch};
use crate::io::camera::opener;
use crate::io::{Declared, Description, Media, Uri};
use crate::{Error, ErrorKind};

/// The wait before an attempt doubles from the first of these to the second.
pub(crate) const BACK_OFF: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];
/// A sensor takes longer over its first frame, and an RTSP source waits for a key frame.
const FIRST_FRAME_GRACE: Duration = Duration::from_secs(3);

/// What a camera's thread can be asked to do, between two frames.
pub(super) enum Command {
    Control(String, i64),
    Expose(Metering),
    /// Takes the camera of this URI, or none.
    Replace(Option<String>),
}

/// The way to that thread.
pub(super) type Commands = Sender<(Command, Reply)>;

/// Since when a camera has been lost, and what has been tried.
struct Outage {
    since: Instant,
    attempts: u32,
    back_off: BackOff,
    next_attempt: Instant,
}

pub(super) struct Connection {
    uri: Uri,
    declared: Declared,
    camera: Option<Box<dyn Source>>,
    pub(super) picture: Description,
    watch: Watch,
    /// Why it was not there at the start, until that has been said.
    absence: Option<Error>,
    outage: Option<Outage>,
    pub(super) commands: (Commands, Receiver<(Command, Reply)>),
    /// What this camera's sequence numbers are raised by, once it has given one, and the next of ours.
    base: Option<i128>,
    next_sequence: u64,
    last_heard: Option<Instant>,
    pub(super) is_metered: bool,
    /// Whether this camera has been told of the run.
    is_prepared: bool,
    /// Whether `picture` is no longer what the session was planned for.
    pub(super) has_changed: bool,
}

fn open(uri: &Uri, declared: &Declared) -> Result<Box<dyn Source>, Error> {
    let no_camera =
        || Error::new(format!("{uri} is no camera"), "give `v4l2:`, `rtsp://`, `gst:` or a registered scheme");
    opener(uri, declared).filter(|_| uri.is_camera()).ok_or_else(no_camera)?()
}

/// Whether a camera that could not be opened may only be away, and not wrongly described.
fn may_come(uri: &Uri, error: &Error) -> bool {
    error.key().is_none() && (error.kind() != ErrorKind::Invalid || matches!(uri, Uri::Media(Media::Rtsp(_))))
}

impl Connection {
    /// `opened` is how the first attempt went, unless the source has no camera yet.
    pub(super) fn new(source: &file::Source, opened: Option<Result<Box<dyn Source>, Error>>) -> Result<Self, Error> {
        let (camera, absence) = match opened {
            None => (None, None),
            Some(Ok(camera)) => (Some(camera), None),
            Some(Err(error)) if !source.watch.reconnects || source.uri.is_link() || !may_come(&source.uri, &error) => {
                return Err(error);
            }
            Some(Err(error)) if source.as_declared().is_ok() => (None, Some(error)),
            Some(Err(error)) => return Err(error.noting(" (given its `format` and `size`, the run would wait for it)")),
        };
        let picture = match &camera {
            Some(camera) => camera.describe().clone(),
            None => source.as_declared()?.live(),
        };
        Ok(Self {
            uri: source.uri.clone(),
            declared: source.declared.clone(),
            camera,
            picture,
            watch: source.watch,
            absence,
            outage: None,
            commands: unbounded(),
            base: None,
            next_sequence: 0,
            last_heard: None,
            is_metered: false,
            is_prepared: false,
            has_changed: false,
        })
    }

    /// Opens a camera whose frames the plan can take.
    fn reopen(&self, uri: &Uri) -> Result<Box<dyn Source>, Error> {
        let camera = open(uri, &self.declared)?;
        let found = camera.describe();
        if !found.layout.same_picture(&self.picture.layout) {
            let message = format!("it now gives {}, and the run was planned for {}", found.layout, self.picture.layout);
            return Err(Error::new(message, "set `format` and `size`, or start again"));
        }
        let [found, planned] = [found, &self.picture].map(|picture| self.declared.spec(picture));
        if found.format.is_yuv() && (found.color, found.range) != (planned.color, planned.range) {
            let [found, planned] = [found, planned].map(|spec| format!("{:?} in {:?} range", spec.color, spec.range));
            let message = format!("its colours are {found}, and the run was planned for {planned}");
            return Err(Error::new(message, "set `color` and `range`, or start again"));
        }
        Ok(camera)
    }

    fn hold(&mut self, camera: Option<Box<dyn Source>>) {
        self.camera = camera;
        self.base = None;
        self.is_prepared = false;
        self.last_heard = None;
    }

    fn obey(&mut self, command: Command) -> Result<(), Error> {
        match command {
            Command::Control(name, value) => {
                let down = || Error::new("the source has no camera now", "set it once that is there");
                self.camera.as_mut().ok_or_else(|| down().with_kind(ErrorKind::Unavailable))?.control(&name, value)?;
                self.declared.camera.controls.insert(name, value);
            }
            Command::Expose(metering) => {
                if let Some(Err(error)) = self.camera.as_mut().map(|camera| camera.expose(metering)) {
                    log::debug!("the sensor keeps its exposure: {error}");
                }
            }
            Command::Replace(_) if !self.picture.is_live => {
                return Err(Error::new(format!("{} is no camera", self.uri), "give the source `uri = \"none:\"`"));
            }
            Command::Replace(written) => {
                let uri = written.map_or(Ok(Uri::Vacant), |written| Uri::parse_source(&written, Path::new("")))?;
                // A device can be opened only once at a time.
                if uri == self.uri && self.camera.is_some() {
                    return Ok(());
                }
                let camera = (uri != Uri::Vacant).then(|| self.reopen(&uri)).transpose()?;
                self.hold(camera);
                self.uri = uri;
                self.outage = None;
            }
        }
        Ok(())
    }

    /// Asks the camera once, after opening it if it is lost and an attempt is due.
    fn ask(&mut self, session: &Session, node: NodeId) -> Result<Next, Error> {
        if let Some(error) = self.absence.take() {
            return Err(error);
        } else if self.camera.is_none()
            && self.outage.as_ref().is_some_and(|outage| outage.next_attempt <= Instant::now())
        {
            let camera = self.reopen(&self.uri)?;
            self.hold(Some(camera));
        }
        let Some(camera) = &mut self.camera else { return Ok(Next::Nothing) };
        if !std::mem::replace(&mut self.is_prepared, true) {
            camera.prepare(&Preparation { allocator: session.allocator_of(node)?, is_metered: self.is_metered })?;
        }
        let since = *self.last_heard.get_or_insert_with(Instant::now);
        let patience =
            self.watch.silence(&self.uri) + if self.base.is_none() { FIRST_FRAME_GRACE } else { Duration::ZERO };
        match camera.next(POLL)? {
            Next::Frame(surface, mut stamp) => {
                // An outage is an event of its own, and nobody knows how many frames it cost.
                let first = if self.picture.is_live && self.picture.remote.is_none() {
                    self.next_sequence
                } else {
                    stamp.sequence
                };
                let base = *self.base.get_or_insert(i128::from(first) - i128::from(stamp.sequence));
                stamp.sequence = (base + i128::from(stamp.sequence)) as u64;
                self.next_sequence = stamp.sequence.saturating_add(1);
                self.last_heard = None;
                Ok(Next::Frame(surface, stamp))
            }
            Next::Nothing if self.picture.is_live && since.elapsed() > patience => Err(Error::new(
                format!("it gave no good frame for {patience:?}"),
                "check its cable, or raise `silence_ms`",
            )),
            // A camera's element may end its stream in place of failing.
            Next::End if self.picture.is_live && self.watch.reconnects && matches!(self.uri, Uri::Media(_)) => {
                Err(Error::new("it ended its stream", "check the camera"))
            }
            other => Ok(other),
        }
    }

    /// Notes that the camera has failed, and returns the error if that ends the run.
    fn lose(&mut self, error: Error, shared: &Shared, index: usize) -> Result<(), Error> {
        self.hold(None);
        let now = Instant::now();
        let name = lock(&shared.sources)[index].name.clone();
        let outage = self.outage.get_or_insert_with(|| {
            lock(&shared.sources)[index].outages += 1;
            Outage { since: now, attempts: 0, back_off: BackOff::new(BACK_OFF), next_attempt: now }
        });
        lock(&shared.sources)[index].is_up = false;
        let attempts = outage.attempts;
        if !self.picture.is_live || error.key().is_some() && self.next_sequence == 0 {
            return Err(error);
        } else if !self.watch.reconnects {
            let message = format!("source {name:?} was lost: {}", error.message());
            let lost = Error::new(message, "set `reconnect = true` to wait for it");
            return Err(lost.with_kind(ErrorKind::Unavailable).caused_by(error));
        } else if attempts == 0 && self.next_sequence == 0 {
            log::warn!("source {name:?} is not there yet, and is being waited for: {}", error.message());
        } else if attempts == 0 {
            log::warn!("source {name:?} was lost, and is being reconnected: {}", error.message());
        } else if attempts >= 8 && attempts.is_power_of_two() {
            log::warn!("source {name:?} is still down after {attempts} attempts: {}", error.message());
        }
        outage.attempts = attempts.saturating_add(1);
        outage.next_attempt = now + outage.back_off.wait();
        Ok(())
    }

    /// The next frame of source number `index`, however many attempts that takes. `None` at the end, or if the run is
    /// stopping.
    pub(super) fn next(
        &mut self,
        shared: &Shared,
        index: usize,
        node: NodeId,
    ) -> Result<Option<(Surface, Stamp)>, Error> {
        while !shared.is_stopping() {
            let idle = if self.camera.is_none() && self.absence.is_none() { POLL } else { Duration::ZERO };
            let first = if idle.is_zero() { None } else { self.commands.1.recv_timeout(idle).ok() };
            let commands: Vec<_> = first.into_iter().chain(self.commands.1.try_iter()).collect();
            for (command, reply) in commands {
                let outcome = self.obey(command);
                lock(&shared.sources)[index].is_up = self.camera.is_some() && self.outage.is_none();
                drop(reply.send(outcome.map(|()| shared.session.generation())));
            }
            match self.ask(&shared.session, node) {
                Ok(Next::Frame(surface, stamp)) => {
                    if let Some(outage) = self.outage.take() {
                        let status = &mut lock(&shared.sources)[index];
                        status.is_up = true;
                        log::warn!(
                            "source {:?} is back after {:.1} s",
                            status.name,
                            outage.since.elapsed().as_secs_f64()
                        );
                    }
                    return Ok(Some((surface, stamp)));
                }
                Ok(Next::End) => break,
                Ok(Next::Nothing) if self.follow_change(lock(&shared.sources).len() == 1)? => break,
                Ok(Next::Nothing) => {}
                Err(error) => self.lose(error, shared, index)?,
            }
        }
        Ok(None)
    }

    /// Whether another process now sends other frames, for which the run must plan anew.
    fn follow_change(&mut self, is_alone: bool) -> Result<bool, Error> {
        let found = self.camera.as_ref().map(|camera| camera.describe());
        let Some(found) = found.filter(|found| self.uri.is_link() && **found != self.picture) else { return Ok(false) };
        let is_only_camera = Description { camera: self.picture.camera.clone(), ..found.clone() } == self.picture;
        if !is_alone && is_only_camera && self.picture.camera.is_none() {
            log::warn!("the camera of {} came after the start, and is not used", self.uri);
        } else if !is_alone {
            let message =
                format!("{} now gives {} or another camera, and the run has several sources", self.uri, found.layout);
            return Err(Error::new(message, "start again"));
        }
        self.picture = found.clone();
        self.has_changed = is_alone;
        Ok(is_alone)
    }

    pub(super) fn link(&self) -> Option<LinkCounts> {
        self.camera.as_ref()?.link()
    }

    pub(super) fn has_camera(&self) -> bool {
        self.camera.is_some()
    }

    /// Lets those who wait for an answer know that none will come.
    pub(super) fn hang_up(&mut self) {
        let (_, commands) = std::mem::replace(&mut self.commands, unbounded());
        commands.try_iter().for_each(drop);
    }
}
