//! A camera that is watched for silence, and opened again when it is lost.

use std::time::{Duration, Instant};

use planeflow::Stamp;
use planeflow::surface::Surface;

use super::shared::{POLL, Shared, lock};
use crate::file::Watch;
use crate::io::Described;
use crate::io::camera::{Camera, Opener, Shot};
use crate::{Error, ErrorKind};

/// The wait before an attempt doubles from the first of these to the second.
pub(crate) const BACK_OFF: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];
/// A sensor takes longer over its first frame, and an RTSP source waits for a key frame.
const FIRST_FRAME_GRACE: Duration = Duration::from_secs(3);

pub(super) struct Connection {
    opener: Opener,
    camera: Option<Box<dyn Camera>>,
    pub(super) picture: Described,
    watch: Watch,
    /// What this camera's sequence numbers are raised by, once it has given one, and the next of ours.
    base: Option<i128>,
    next_sequence: u64,
}

impl Connection {
    pub(super) fn open(mut opener: Opener, watch: Watch) -> Result<Self, Error> {
        let camera = opener()?;
        Ok(Self {
            opener,
            picture: camera.picture().clone(),
            camera: Some(camera),
            watch,
            base: None,
            next_sequence: 0,
        })
    }

    /// `None` at the end, or if the run is stopping.
    fn read(&mut self, shared: &Shared) -> Result<Option<(Surface, Stamp)>, Error> {
        let camera = match &mut self.camera {
            Some(camera) => camera,
            lost => lost.insert((self.opener)()?),
        };
        if !camera.picture().layout.same_picture(&self.picture.layout) {
            let message = format!("it now gives {}, and gave {}", camera.picture().layout, self.picture.layout);
            return Err(Error::new(message, "set `format` and `size`, or start again"));
        }
        let (start, patience) =
            (Instant::now(), self.watch.silence + if self.base.is_none() { FIRST_FRAME_GRACE } else { Duration::ZERO });
        while !shared.is_stopping() {
            match camera.next(POLL)? {
                Shot::Frame(surface, mut stamp) => {
                    // An outage is an event of its own, and nobody knows how many frames it cost.
                    let base = *self.base.get_or_insert(i128::from(self.next_sequence) - i128::from(stamp.sequence));
                    stamp.sequence = (base + i128::from(stamp.sequence)) as u64;
                    self.next_sequence = stamp.sequence + 1;
                    return Ok(Some((surface, stamp)));
                }
                Shot::End => break,
                Shot::Nothing if self.picture.is_live && start.elapsed() > patience => {
                    return Err(Error::new(
                        format!("it gave no good frame for {patience:?}"),
                        "check its cable, or raise `silence_ms`",
                    ));
                }
                Shot::Nothing => {}
            }
        }
        Ok(None)
    }

    /// The next frame of source number `index`, however many attempts that takes.
    pub(super) fn next(&mut self, shared: &Shared, index: usize) -> Result<Option<(Surface, Stamp)>, Error> {
        let (mut attempts, mut wait, mut lost) = (0u32, BACK_OFF[0], None::<Instant>);
        loop {
            let outcome = self.read(shared);
            let name = || lock(&shared.sources)[index].name.clone();
            let error = match outcome {
                Ok(frame) => {
                    if let Some(lost) = lost.filter(|_| frame.is_some()) {
                        lock(&shared.sources)[index].is_up = true;
                        log::warn!("source {:?} is back after {:.1} s", name(), lost.elapsed().as_secs_f64());
                    }
                    return Ok(frame);
                }
                Err(error) => error,
            };
            (self.camera, self.base) = (None, None);
            if lost.is_none() {
                let source = &mut lock(&shared.sources)[index];
                (lost, source.is_up, source.outages) = (Some(Instant::now()), false, source.outages + 1);
            }
            if !self.picture.is_live {
                return Err(error);
            } else if !self.watch.reconnects {
                return Err(Error::new(
                    format!("source {:?} was lost: {}", name(), error.message()),
                    "set `reconnect = true` to wait for it",
                )
                .with_kind(ErrorKind::Unavailable)
                .caused_by(error));
            } else if attempts == 0 {
                log::warn!("source {:?} was lost, and is being reconnected: {}", name(), error.message());
            } else if attempts >= 8 && attempts.is_power_of_two() {
                log::warn!("source {:?} is still down after {attempts} attempts: {}", name(), error.message());
            }
            if !shared.sleep_until(Instant::now() + wait) {
                return Ok(None);
            }
            (attempts, wait) = (attempts.saturating_add(1), BACK_OFF[1].min(2 * wait));
        }
    }
}

#[cfg(test)]
mod tests {
    use planeflow::surface::{Format, Layout};
    use planeflow::{CpuOptions, EngineKind, FrameSpec, Graph, Plan, PlanOptions, Session, Size};

    use super::*;

    /// Gives these sequence numbers, and then nothing.
    struct Scripted(Described, std::vec::IntoIter<u64>);

    impl Camera for Scripted {
        fn picture(&self) -> &Described {
            &self.0
        }

        fn next(&mut self, _: Duration) -> Result<Shot, Error> {
            let frame = |sequence| {
                Shot::Frame(Surface::new(self.0.layout.clone()).unwrap(), Stamp::new(sequence, Duration::ZERO))
            };
            Ok(self.1.next().map_or(Shot::Nothing, frame))
        }
    }

    /// Each attempt finds a camera of that width with those frames, or none for a width of 0.
    fn connect(reconnects: bool, attempts: Vec<(u32, Vec<u64>)>) -> (Connection, Shared) {
        let layout = |width| Layout::packed(Format::Gray8, Size::new(width, 2)).map_err(Error::from);
        let (mut graph, mut options, mut attempts) = (Graph::new(), PlanOptions::default(), attempts.into_iter());
        let source = graph.source("eye", FrameSpec::new(Format::Gray8, Size::new(2, 2)), layout(2).unwrap()).unwrap();
        graph.sink("out", source).unwrap();
        options.engine = Some(EngineKind::Cpu);
        let plan = Plan::new(&graph, &options).unwrap();
        let opener: Opener = Box::new(move || {
            let (width, frames) = attempts.next().unwrap();
            Ok(Box::new(Scripted(Described { is_live: true, ..Described::new(layout(width)?) }, frames.into_iter())))
        });
        let connection = Connection::open(opener, Watch { silence: Duration::from_millis(5), reconnects }).unwrap();
        (connection, Shared::new(Session::start(&plan, &CpuOptions::default()).unwrap(), &plan))
    }

    #[test]
    fn a_silent_camera_is_reopened_until_it_is_itself_and_its_numbers_go_on() {
        let (mut connection, shared) =
            connect(true, vec![(2, vec![7, 8, 10]), (0, vec![]), (4, vec![0]), (2, vec![0, 1])]);
        assert_eq!([0; 5].map(|_| connection.next(&shared, 0).unwrap().unwrap().1.sequence), [0, 1, 3, 4, 5]);
        let source = lock(&shared.sources)[0].clone();
        assert_eq!((source.is_up, source.outages), (true, 1));
    }

    #[test]
    fn with_no_policy_silence_is_an_error() {
        let (mut connection, shared) = connect(false, vec![(2, vec![0])]);
        assert!(connection.next(&shared, 0).unwrap().is_some());
        assert!(
            connection
                .next(&shared, 0)
                .unwrap_err()
                .to_string()
                .contains("\"eye\" was lost: it gave no good frame for 5ms")
        );
    }
}
