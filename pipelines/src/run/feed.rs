//! One source's thread.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use planeflow::surface::Surface;
use planeflow::{FrameSpec, NodeId, Observer, SessionError, Stamp};

use super::connection::{Commands, Connection};
use super::depth::DepthCheck;
use super::laps::Laps;
use super::record::Recorder;
use super::replay::Replay;
use super::shared::{Shared, lock};
use crate::Error;
use crate::endpoint;
use crate::file::Source;
use crate::io::{self, Description, Reader, Uri};

const PATTERN_FRAMES: u64 = 100;
/// How far a file may fall behind its `fps` before that is said.
const MOST_BEHIND: Duration = Duration::from_secs(1);

enum Input {
    Files(Box<dyn Reader>),
    Camera(Box<Connection>),
}

pub(super) struct Feed {
    input: Input,
    uri: Uri,
    limit: Option<u64>,
    /// The rate at which a file is given out.
    pace: Option<f64>,
    pub(super) is_live: bool,
    pub(super) cannot_wait: bool,
    done: u64,
    /// It stopped before a frame of another size or format.
    has_changed: bool,
    /// It had frames left when a source that it is paired with ended.
    pub(super) has_unpaired: bool,
    is_behind: bool,
    laps: Option<Laps>,
    /// Unless the run only copies frames.
    pub(super) depth: Option<DepthCheck>,
}

/// What a run records, and the changes that it replays.
pub(super) struct Journal {
    pub(super) recorder: Option<Recorder>,
    pub(super) replay: Option<Replay>,
    /// A place for a recording of a few seconds, if the run is watched.
    pub(super) excerpt: Option<Excerpt>,
}

pub(super) type Excerpt = Arc<Mutex<Option<Arc<Recorder>>>>;

impl Journal {
    pub(super) fn excerpt(&self) -> Option<Arc<Recorder>> {
        lock(self.excerpt.as_ref()?).clone()
    }

    /// `None` if it has no use for events.
    pub(super) fn observer(self: &Arc<Self>) -> Option<Observer> {
        let journal = self.clone();
        let hear = move |event| {
            journal.recorder.iter().for_each(|recorder| recorder.hear(event));
            journal.excerpt().iter().for_each(|recorder| recorder.hear(event));
            journal.replay.iter().for_each(|replay| replay.hear(event));
        };
        (self.recorder.is_some() || self.replay.is_some() || self.excerpt.is_some()).then(|| Arc::new(hear) as _)
    }
}

/// Which source of which session a feed is running for. Paced sources count from one `start`, on both clocks.
pub(super) struct Port<'a> {
    pub(super) shared: &'a Shared,
    pub(super) journal: &'a Journal,
    pub(super) index: usize,
    pub(super) node: NodeId,
    pub(super) spec: FrameSpec,
    pub(super) start: (Instant, Duration),
}

impl Feed {
    /// `pushed` has the frames of an `app:` source.
    pub(super) fn open(
        source: &Source,
        frames: Option<u64>,
        is_redirected: bool,
        pushed: Option<Box<dyn endpoint::Source>>,
    ) -> Result<Self, Error> {
        let input = match io::camera::opener(&source.uri, &source.declared) {
            Some(mut open) => {
                let opened = pushed.map(Ok).or_else(|| (source.uri != Uri::Vacant).then(&mut open));
                Input::Camera(Connection::new(source, opened).map_err(|error| error.at_key("uri"))?.into())
            }
            None => Input::Files(io::open(&source.uri, &source.declared)?),
        };
        let is_finite_pattern = source.uri == Uri::Pattern && source.declared.fps.is_none() && !source.loops;
        let limit = frames.or(source.frames).or(is_finite_pattern.then_some(PATTERN_FRAMES));
        let mut feed = Self {
            input,
            uri: source.uri.clone(),
            limit,
            pace: None,
            is_live: false,
            cannot_wait: false,
            done: 0,
            has_changed: false,
            has_unpaired: false,
            is_behind: false,
            laps: (source.loops && !source.uri.is_fleeting()).then(|| Laps::new(source)),
            depth: None,
        };
        // When a recording takes a camera's place, `fps` was meant for the camera.
        let is_unpaced = feed.picture().is_live || feed.picture().is_replay() && is_redirected;
        feed.pace = source.declared.fps.filter(|_| !is_unpaced);
        feed.is_live = source.is_live(feed.picture());
        feed.cannot_wait = source.cannot_wait(feed.picture());
        Ok(feed)
    }

    pub(super) fn picture(&self) -> &Description {
        match &self.input {
            Input::Files(reader) => reader.picture(),
            Input::Camera(connection) => &connection.picture,
        }
    }

    /// The way to its thread, if it has a camera or a place for one.
    pub(super) fn commands(&self) -> Option<Commands> {
        if let Input::Camera(connection) = &self.input { Some(connection.commands.0.clone()) } else { None }
    }

    /// Whether its pictures may change, so that the run takes another session.
    pub(super) fn may_change(&self) -> bool {
        self.uri.is_link() || matches!(self.uri, Uri::Pictures(_) | Uri::Bag(..))
    }

    pub(super) fn is_up(&self) -> bool {
        if let Input::Camera(connection) = &self.input { connection.has_camera() } else { true }
    }

    /// Frames in so many seconds.
    pub(super) fn rate(&self) -> [u32; 2] {
        self.picture().rate_at(self.pace)
    }

    /// How many frames it will give, if that is known.
    pub(super) fn expected(&self) -> Option<u64> {
        match &self.input {
            Input::Files(reader) if self.uri != Uri::Pattern && self.laps.is_none() => {
                reader.frames().map(|available| available.min(self.limit.unwrap_or(u64::MAX)))
            }
            _ => self.limit,
        }
    }

    /// False if `fps` gives its frames out at other times than their own.
    pub(super) fn is_timed_by_stamps(&self) -> bool {
        self.pace.is_none() || self.picture().clock.is_none() && !self.picture().is_replay()
    }

    pub(super) fn files(&self) -> Arc<[PathBuf]> {
        match &self.input {
            Input::Files(reader) => reader.files(),
            Input::Camera(_) => self.picture().remote.as_ref().map(|remote| remote.files.clone()).unwrap_or_default(),
        }
    }

    pub(super) fn link(&self) -> Option<endpoint::LinkCounts> {
        if let Input::Camera(connection) = &self.input { connection.link() } else { None }
    }

    /// How many frames it did not get to, if that is known.
    pub(super) fn unread(&self) -> Option<u64> {
        self.expected().map(|frames| frames.saturating_sub(self.done))
    }

    /// Where the frame is that it stopped before.
    pub(super) fn changed_at(&self) -> Option<String> {
        match &self.input {
            _ if !self.has_changed => None,
            Input::Files(reader) => reader.origin().map(|path| format!("{path:?}")),
            Input::Camera(_) => Some(self.uri.to_string()),
        }
    }

    pub(super) fn prepare(&mut self, spec: &FrameSpec) {
        if let Input::Files(reader) = &mut self.input {
            reader.prepare(spec);
        }
    }

    /// Says that a stage will set its sensor's exposure. A file in a camera's place is left as it was taken.
    pub(super) fn meter(&mut self) -> Result<(), Error> {
        let Input::Camera(connection) = &mut self.input else { return Ok(()) };
        if std::mem::replace(&mut connection.is_metered, true) {
            return Err(Error::new("two `exposure` stages set this camera's sensor", "remove `sensor` from one"));
        } else if connection.picture.is_live && matches!(self.uri, Uri::Media(_)) {
            return Err(Error::new(
                format!("the sensor of {} cannot be set", self.uri),
                "use a `v4l2:` camera, or remove `sensor` from the `exposure` stage",
            ));
        }
        Ok(())
    }

    pub(super) fn run(&mut self, port: &Port) {
        let set_ended =
            |has_ended| port.journal.replay.iter().for_each(|replay| replay.set_ended(port.index, has_ended));
        set_ended(false);
        port.shared.report(self.push_all(port));
        set_ended(true);
        if let Input::Camera(connection) = &mut self.input {
            connection.hang_up();
            self.has_changed = std::mem::take(&mut connection.has_changed);
        }
        port.shared.will_replan.fetch_or(self.has_changed, Ordering::Release);
        port.shared.report(port.shared.session.close(port.node).map_err(Error::from));
    }

    fn push_all(&mut self, port: &Port) -> Result<(), Error> {
        let planned = self.picture().clone();
        let first = self.done;
        let shared = port.shared;
        self.has_changed = false;
        while self.limit.is_none_or(|limit| self.done < limit) {
            let due = self.pace.map(|fps| Duration::from_secs_f64((self.done - first) as f64 / fps));
            if !due.map_or(!shared.is_stopping(), |due| shared.sleep_until(port.start.0 + due)) {
                break;
            }
            let Some((surface, mut stamp)) = self.next(port, &planned)? else {
                let has_ended = !(self.has_changed || self.has_unpaired || shared.is_stopping());
                let Some(laps) = self.laps.as_mut().filter(|_| has_ended) else { break };
                if !laps.begin() {
                    break;
                }
                self.input = Self::open(&laps.source, None, false, None)?.input;
                continue;
            };
            stamp = self.laps.as_mut().map_or(stamp, |laps| laps.follow(stamp, planned.rate));
            if let Some(due) = due {
                self.check_pace(port.start.0 + due);
                if self.is_timed_by_stamps() {
                    stamp.timestamp = port.start.1 + due;
                }
            }
            self.depth.as_mut().map_or(Ok(()), |depth| depth.check(&surface))?;
            if shared.takes_one_frame && !self.cannot_wait {
                let room = shared.patiently(|timeout| shared.session.wait_for_room(port.node, timeout));
                let Some(()) = self.unless_ended(shared, room)? else { break };
            }
            let push = || shared.patiently(|timeout| shared.session.push(port.node, &surface, stamp, timeout));
            // A frame that lies on the GPU must not fail the run for the sake of an excerpt.
            let push = || match port.journal.excerpt().filter(|_| surface.host_address().is_some()) {
                Some(recorder) => recorder.around(shared, port.index, (&surface, stamp), push),
                None => Ok(push()),
            };
            let pushed = match &port.journal.recorder {
                Some(recorder) => recorder.around(shared, port.index, (&surface, stamp), push)??,
                None => push()?,
            };
            let Some(()) = self.unless_ended(shared, pushed)? else { break };
            self.done += 1;
        }
        Ok(())
    }

    fn next(&mut self, port: &Port, planned: &Description) -> Result<Option<(Surface, Stamp)>, Error> {
        let reader = match &mut self.input {
            Input::Camera(connection) => return connection.next(port.shared, port.index, port.node),
            Input::Files(reader) => reader,
        };
        // Looking ahead may decode a picture, which a profile must count as filling this surface.
        let acquired = port.shared.patiently(|timeout| port.shared.session.acquire(port.node, timeout));
        if port.shared.is_stopping() || !reader.has_next()? {
            return Ok(None);
        } else if reader.picture() != planned {
            self.has_changed = true;
            return Ok(None);
        }
        let Some(Ok(surface)) = acquired else { return self.unless_ended(port.shared, acquired).map(|_| None) };
        for change in reader.take_changes() {
            if let Some(replay) = &port.journal.replay {
                replay.await_change(port.shared, port.index, change);
            }
        }
        let stamp = reader.stamp();
        reader.read(&surface, &port.spec)?;
        let [frames, seconds] = planned.rate;
        let nanoseconds = u128::from(self.done) * u128::from(seconds) * 1_000_000_000 / u128::from(frames);
        Ok(Some((surface, stamp.unwrap_or(Stamp::new(self.done, Duration::from_nanos(nanoseconds as u64))))))
    }

    /// `None` if the run is stopping, or a partner has ended.
    fn unless_ended<T>(
        &mut self,
        shared: &Shared,
        outcome: Option<Result<T, SessionError>>,
    ) -> Result<Option<T>, Error> {
        if let Some(Err(SessionError::Closed(_))) = outcome {
            self.has_unpaired = !shared.is_stopping();
            return Ok(None);
        }
        outcome.transpose().map_err(Error::from)
    }

    fn check_pace(&mut self, due: Instant) {
        if !self.cannot_wait && due.elapsed() > MOST_BEHIND && !std::mem::replace(&mut self.is_behind, true) {
            log::warn!("{} is behind its `fps`, since it waits for the stages and sinks; it drops no frames", self.uri);
        }
    }
}
