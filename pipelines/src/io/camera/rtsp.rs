//! An RTSP camera, through FFmpeg.

use std::time::{Duration, Instant};

use planeflow::Stamp;
use planeflow::surface::Surface;

use crate::Error;
use crate::endpoint::{Next, Source};
use crate::io::address::Address;
use crate::io::ffmpeg::{Decoded, Decoder, Input};
use crate::io::video::Unpacker;
use crate::io::{Declared, Description};

/// The longest that the frames from before the run are passed over for.
const CATCHING_UP: Duration = Duration::from_secs(3);
/// How often the stream's clock is set against ours, and the least difference that moves it.
const WINDOW: Duration = Duration::from_secs(10);
const LEAST_DRIFT: Duration = Duration::from_millis(4);

/// Puts a stream's times on the monotonic clock. Frames keep their distances, but for the two clocks' drift.
#[derive(Default)]
struct Anchor {
    /// What is added, in nanoseconds.
    offset: Option<i128>,
    window_start: Duration,
    /// The least that would have put a frame of this window at its arrival.
    least: Option<i128>,
    last: Duration,
}

impl Anchor {
    fn stamp(&mut self, time: Duration, arrival: Duration) -> Duration {
        let own = arrival.as_nanos() as i128 - time.as_nanos() as i128;
        let least = self.least.map_or(own, |least| least.min(own));
        self.least = Some(least);
        let mut offset = self.offset.unwrap_or(own);
        let is_window_over = arrival >= self.window_start + WINDOW;
        let distance = Duration::from_nanos(offset.abs_diff(if is_window_over { least } else { own }) as u64);
        // A frame that is early by much shows a leap, as when a camera sets its clock.
        if is_window_over && distance > LEAST_DRIFT || own < offset && distance > Duration::from_millis(200) {
            offset = least;
        }
        if is_window_over {
            self.window_start = arrival;
            self.least = None;
        }
        self.offset = Some(offset);
        self.last = self.last.max(Duration::from_nanos((time.as_nanos() as i128 + offset).max(0) as u64));
        self.last
    }
}

struct Rtsp {
    decoder: Decoder,
    address: Address,
    unpacker: Unpacker,
    picture: Description,
    anchor: Anchor,
    frames: u64,
}

pub(super) fn open(address: &Address, declared: &Declared) -> Result<Box<dyn Source>, Error> {
    let mut decoder = Decoder::start(Input::Rtsp(address))?;
    let first = decoder.next()?.ok_or_else(|| hung_up(address))?;
    let (unpacker, picture) = first.unpacker(declared, address)?;
    let picture = Description { rate: picture.rate, ..unpacker.packed_picture()? }.live();
    Ok(Box::new(Rtsp { decoder, address: address.clone(), unpacker, picture, anchor: Anchor::default(), frames: 0 }))
}

fn hung_up(address: &Address) -> Error {
    Error::new(format!("{address} ended its stream"), "check the server")
}

impl Rtsp {
    /// Passes over the frames that piled up while the stream was probed and the run was planned.
    fn catch_up(&mut self, mut frame: Decoded) -> Result<Decoded, Error> {
        let [frames, seconds] = self.picture.rate;
        let half_period = Duration::from_secs(seconds.into()) / frames / 2;
        let start = Instant::now();
        while start.elapsed() < CATCHING_UP
            && let Some(Some(newer)) = self.decoder.poll(half_period.min(Duration::from_millis(50)))?
        {
            frame = newer;
        }
        Ok(frame)
    }
}

impl Source for Rtsp {
    fn describe(&self) -> &Description {
        &self.picture
    }

    fn next(&mut self, timeout: Duration) -> Result<Next, Error> {
        let Some(frame) = self.decoder.poll(timeout)? else { return Ok(Next::Nothing) };
        let mut frame = frame.ok_or_else(|| hung_up(&self.address))?;
        if self.frames == 0 {
            frame = self.catch_up(frame)?;
        }
        let timestamp = frame.time.map_or(frame.arrival, |time| self.anchor.stamp(time, frame.arrival));
        let pixels = self.unpacker.unpack(&frame.planes)?.to_vec();
        let surface = Surface::wrap(pixels, self.picture.layout.clone())?;
        self.frames += 1;
        Ok(Next::Frame(surface, Stamp::new(self.frames - 1, timestamp)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_keep_their_gaps_through_jitter_and_follow_a_drifting_clock() {
        let period = Duration::from_millis(40);
        for drift in [0.0, 1e-4, -1e-4] {
            let mut anchor = Anchor::default();
            let mut uneven = 0;
            let mut last = Duration::ZERO;
            for frame in 0..90_000 {
                let taken = Duration::from_secs(500) + (period * frame).mul_f64(1.0 + drift);
                let stamp = anchor.stamp(period * frame, taken + Duration::from_millis((frame * 7 % 30).into()));
                assert!(stamp.abs_diff(taken) < Duration::from_millis(7), "{drift} at {frame}");
                uneven += u32::from(frame > 0 && stamp != last + period);
                last = stamp;
            }
            assert!(if drift == 0.0 { uneven == 0 } else { uneven < 100 }, "{drift}: {uneven}");
        }
    }
}
