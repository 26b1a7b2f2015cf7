//! Numbered videos, each from some time before a cue until some time after the last.
//!
//! The latest frames wait in memory, so that nothing is encoded while nothing happens.

use std::collections::VecDeque;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded};
use planeflow::surface::{Layout, Surface};
use planeflow::{FrameSpec, Stamp};

use super::sink::{Encoding, Timeline};
use crate::io::numbered::{Names, Numbered};
use crate::io::output::{Destination, parent};
use crate::io::{Earlier, Expected, Media, Outgoing, Place, Progress, Staged, Writer, planar, same_picture};
use crate::{Error, ErrorKind};

/// The most memory for frames that wait.
const MOST_BYTES: f64 = (2_u64 << 30) as f64;
/// How far the encoder may fall behind, beyond the frames from before the cue.
const SLACK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(crate) struct ClipLength {
    pub(crate) before: Duration,
    pub(crate) after: Duration,
}

#[expect(clippy::large_enum_variant, reason = "nearly all are frames, and a box would be allocated for each")]
enum Order {
    /// A frame of the clip whose first cue had that sequence number.
    Frame(u64, Surface, Stamp),
    EndClip,
    /// Without it, the run has failed, and only a capture keeps what it has.
    Finish,
}

struct Encoder {
    numbered: Numbered,
    destination: Destination,
    expected: Expected,
    progress: Progress,
    writer: Option<Box<dyn Writer>>,
}

impl Encoder {
    fn open(&mut self, sequence: u64) -> Result<Box<dyn Writer>, Error> {
        let is_capture = self.destination.is_capture;
        let [waiting, named] = self.numbered.begin(sequence);
        let path = if is_capture { named } else { waiting };
        let destination = Destination::new(&Place::File(path.clone()), is_capture)?;
        super::create(&Media::File(path), Some(&destination), &self.expected)
    }

    fn close(&mut self) -> Result<(), Error> {
        let Some(writer) = self.writer.take() else { return Ok(()) };
        writer.finish()?.publish(Earlier::Keep)?;
        self.progress.change(|delivery| delivery.sent += 1);
        self.numbered.end().map_err(|error| self.destination.failed(error))
    }

    fn run(mut self, orders: Receiver<Order>) -> Result<Staged, Error> {
        for order in orders {
            match order {
                Order::Frame(sequence, surface, stamp) => {
                    let writer = self.writer.take().map_or_else(|| self.open(sequence), Ok)?;
                    self.writer.insert(writer).write(Outgoing {
                        surface: &surface,
                        spec: &self.expected.spec,
                        stamp,
                    })?;
                }
                Order::EndClip => self.close()?,
                Order::Finish => return self.close().and_then(|()| self.numbered.finish()),
            }
        }
        Ok(Staged::done())
    }
}

/// On the timeline of all the sink's frames.
struct Clip {
    sequence: u64,
    start: Duration,
    end: Duration,
}

struct ClipWriter {
    destination: Destination,
    spec: FrameSpec,
    length: ClipLength,
    timeline: Timeline,
    /// The latest frames with their times, and the most that there may be.
    latest: VecDeque<(Duration, Surface, Stamp)>,
    most: usize,
    is_cued: bool,
    clip: Option<Clip>,
    orders: Option<Sender<Order>>,
    thread: Option<JoinHandle<Result<Staged, Error>>>,
    progress: Progress,
}

pub(in crate::io) fn create(destination: &Destination, expected: &Expected) -> Result<Box<dyn Writer>, Error> {
    let path = destination.place.path();
    let (Some(names), Some(length)) = (Names::of(path), expected.clip) else {
        let help = "remove it, or give `when` for a clip of each event; `rotate_s` starts new files";
        return Err(Error::new(format!("{path:?} has a number, but holds all frames"), help));
    };
    Encoding::of(path)?;
    let timeline = Timeline::new(expected);
    // Frames may come a little faster than their source says.
    let frames = |time: Duration| (1.25 * time.as_secs_f64() / timeline.period.as_secs_f64()).ceil() + 1.0;
    let bytes =
        frames(length.before + SLACK) * Layout::packed(expected.spec.format, expected.spec.size)?.bytes() as f64;
    if bytes > MOST_BYTES {
        let message =
            format!("the frames from before an event would take {:.1} GB, past the limit of 2 GiB", bytes / 1e9);
        return Err(Error::new(message, "lower `before_s`, or `resize` the picture").with_kind(ErrorKind::Limit));
    }
    let numbered =
        Numbered::create(names, destination, true).map_err(|error| Error::io("write in", parent(path), &error))?;
    let progress = Progress::default();
    progress.change(|delivery| {
        delivery.unit = "clip";
        delivery.is_up = true;
    });
    let expected = Expected { frames: None, ..expected.clone() };
    let spec = expected.spec.clone();
    let mut encoder =
        Encoder { numbered, destination: destination.clone(), expected, progress: progress.clone(), writer: None };
    // An encoder that is missing must show now, and not at the first event.
    drop(encoder.open(0)?);
    let (orders, taken) = bounded(frames(length.before + SLACK) as usize);
    let thread = std::thread::Builder::new().name("clips".into()).spawn(move || encoder.run(taken));
    Ok(Box::new(ClipWriter {
        destination: destination.clone(),
        spec,
        length,
        most: frames(length.before) as usize,
        timeline,
        latest: VecDeque::new(),
        is_cued: false,
        clip: None,
        orders: Some(orders),
        thread: Some(thread.map_err(Error::no_thread)?),
        progress,
    }))
}

impl ClipWriter {
    fn join(&mut self) -> Result<Staged, Error> {
        self.orders = None;
        self.thread.take().and_then(|thread| thread.join().ok()).unwrap_or_else(|| Err(Error::panicked("the encoder")))
    }

    /// A capture gives a frame up, where a run over files waits.
    fn send(&mut self, order: Order) -> Result<(), Error> {
        let Some(orders) = &self.orders else { return Ok(()) };
        if matches!(order, Order::Frame(..)) && self.destination.is_capture && orders.is_full() {
            if let Some(lost) = self.progress.lose(1) {
                log::warn!(
                    "the clips of {} lack {lost} frame(s), as the encoder is too slow; `resize` the picture",
                    self.destination.place
                );
            }
            return Ok(());
        }
        orders.send(order).or_else(|_| self.join().map(drop))
    }
}

impl Drop for ClipWriter {
    fn drop(&mut self) {
        // Its hidden folder must be gone before the process is.
        drop(self.join());
    }
}

impl Writer for ClipWriter {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(&self.destination.place, (self.spec.format, self.spec.size), spec)
    }

    fn cue(&mut self) {
        self.is_cued = true;
    }

    fn write(&mut self, Outgoing { surface, spec, stamp }: Outgoing) -> Result<(), Error> {
        let now = self.timeline.place(stamp.timestamp);
        let is_cued = std::mem::take(&mut self.is_cued);
        let longest = self.destination.rotation.time.unwrap_or(Duration::MAX);
        let ended = self.clip.take_if(|clip| now > clip.end && !is_cued || now - clip.start >= longest);
        if let Some(ended) = ended {
            self.send(Order::EndClip)?;
            self.clip = (now <= ended.end || is_cued).then_some(Clip { sequence: stamp.sequence, start: now, ..ended });
        }
        while self.latest.len() > self.most
            || self.latest.front().is_some_and(|(time, ..)| now - *time > self.length.before)
        {
            self.latest.pop_front();
        }
        if is_cued && self.clip.is_none() {
            self.clip = Some(Clip { sequence: stamp.sequence, start: now, end: now });
            for (_, earlier, earlier_stamp) in self.latest.clone() {
                self.send(Order::Frame(stamp.sequence, earlier, earlier_stamp))?;
            }
        }
        let mut packed = Vec::new();
        planar::pack(surface, &mut packed)?;
        let layout = Layout::packed(spec.format, spec.size)?;
        packed.resize(layout.bytes(), 0);
        let own = Surface::wrap(packed, layout)?;
        self.latest.push_back((now, own.clone(), stamp));
        let Some(clip) = &mut self.clip else { return Ok(()) };
        if is_cued {
            clip.end = now + self.length.after;
        }
        let sequence = clip.sequence;
        self.send(Order::Frame(sequence, own, stamp))
    }

    fn progress(&self) -> Option<Progress> {
        Some(self.progress.clone())
    }

    fn finish(mut self: Box<Self>) -> Result<Staged, Error> {
        self.send(Order::Finish)?;
        self.join()
    }
}
