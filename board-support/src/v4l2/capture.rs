//! A streaming camera, and the driver's buffers on loan.

use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytemuck::Zeroable;
use memmap2::MmapOptions;
use planeflow::memory::{Allocator, Block, MemoryKind};
use planeflow::surface::Layout;

use super::memory::{Lent, Memory, UNWRITTEN};
use super::{CameraError, Device, sys, tegra};

const BUFFERS: u32 = 8;

struct Stream {
    buffers: Vec<Memory>,
    /// Whose they are, as V4L2 says it.
    owner: u32,
    /// The buffers that the driver has.
    queued: AtomicUsize,
    device: Arc<Device>,
}

impl Stream {
    /// A call on a buffer, which has one plane whichever interface the driver has.
    fn on_buffer(&self, call: &sys::Call<sys::Buffer>, index: u32) -> io::Result<(sys::Buffer, sys::Plane)> {
        let kind = self.device.kind;
        let (place, length) = self.buffers.get(index as usize).and_then(Memory::place).unwrap_or_default();
        let mut plane = sys::Plane { offset: place, length, ..Zeroable::zeroed() };
        let mut buffer = sys::Buffer { index, kind, memory: self.owner, place, length, ..Zeroable::zeroed() };
        if kind == sys::CAPTURE_MULTIPLANAR {
            buffer.place = (&raw mut plane).expose_provenance() as u64;
            buffer.length = 1;
        }
        let buffer = call.on(&self.device.file, buffer)?;
        if kind == sys::CAPTURE {
            plane = sys::Plane { used: buffer.used, length: buffer.length, offset: buffer.place, ..plane };
        }
        Ok((buffer, plane))
    }

    fn start(&mut self, allocator: Option<&Arc<dyn Allocator>>) -> io::Result<()> {
        for index in 0..self.device.request_buffers(self.owner, BUFFERS)? {
            let (_, plane) = self.on_buffer(&sys::QUERY_BUFFER, index)?;
            let bytes = plane.length as usize;
            self.buffers.push(match allocator {
                Some(allocator) => Memory::Ours(Lent::new(allocator, bytes).map_err(io::Error::other)?),
                // Only the low word of the union is the offset.
                None => Memory::Driver(
                    MmapOptions::new().offset((plane.offset as u32).into()).len(bytes).map_raw(&self.device.file)?,
                ),
            });
            self.on_buffer(&sys::QUEUE_BUFFER, index)?;
            *self.queued.get_mut() += 1;
        }
        sys::STREAM_ON.on(&self.device.file, self.device.kind).map(drop)
    }
}

impl Device {
    /// Returns how many there are. Asking for none takes them all back.
    fn request_buffers(&self, memory: u32, count: u32) -> io::Result<u32> {
        let request = sys::BufferRequest { count, kind: self.kind, memory, reserved: [0; 2] };
        sys::REQUEST_BUFFERS.on(&self.file, request).map(|granted| granted.count)
    }

    /// Whether the driver says that it can capture into our memory. It may still refuse some.
    pub fn takes_our_memory(&self) -> bool {
        self.request_buffers(sys::MEMORY_OURS, 0).is_ok()
    }

    /// Starts streaming in the format that was last negotiated, into memory from `allocator` or else the driver's own.
    pub fn capture(self: &Arc<Self>, allocator: Option<&Arc<dyn Allocator>>) -> Result<Capture, CameraError> {
        let owner = if allocator.is_some() { sys::MEMORY_OURS } else { sys::MEMORY_MAPPED };
        let mut stream = Stream { buffers: Vec::new(), owner, queued: 0.into(), device: self.clone() };
        let started = stream.start(allocator);
        let clock = self.is_tegra().then(tegra::Clock::new).flatten();
        // Dropping it stops the driver before the memory goes.
        let mut capture = Capture { stream: stream.into(), last: None, clock, period: None };
        capture.follow_rate();
        started.map(|()| capture).map_err(self.failed("stream from"))
    }
}

/// A streaming camera. It stops when it is dropped, and is free for others once its frames are dropped too.
pub struct Capture {
    stream: Arc<Stream>,
    /// The driver's latest sequence number, ours for it, and its timestamp.
    last: Option<(u32, u64, Duration)>,
    clock: Option<tegra::Clock>,
    /// Of a driver that counts its buffers and not the exposures, so that only time shows a loss.
    period: Option<Duration>,
}

/// A frame in its buffer, which goes back to the driver when this is dropped.
pub struct Captured {
    stream: Arc<Stream>,
    /// Its buffer's number.
    pub index: u32,
    bytes: std::ops::Range<usize>,
    /// From 0. It follows the driver's count, gaps included, and does not wrap.
    pub sequence: u64,
    /// The driver's, which should be on the monotonic clock.
    pub timestamp: Duration,
    /// Whether the driver says that the pixels may be wrong.
    pub is_damaged: bool,
    /// Whether the driver is so short of buffers that keeping this one would lose frames.
    pub is_scarce: bool,
}

/// The distance between two of a driver's numbers, through a wrap. One that stands still or falls is taken as the next.
fn advance(from: u32, to: u32) -> u64 {
    (to.wrapping_sub(from) as i32).max(1) as u64
}

impl Capture {
    /// Whether it fills our memory.
    pub fn is_in_our_memory(&self) -> bool {
        self.stream.owner == sys::MEMORY_OURS
    }

    /// Call it after a change of the camera's rate.
    pub fn follow_rate(&mut self) {
        self.period = self.stream.device.sensor_rate().map(|fps| Duration::from_secs_f64(fps.recip()));
    }

    /// The next frame, or `None` if there is none within `timeout`.
    pub fn next_frame(&mut self, timeout: Duration) -> Result<Option<Captured>, CameraError> {
        let Stream { buffers, queued, device, .. } = &*self.stream;
        let mut waited = libc::pollfd { fd: device.file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: one descriptor, which is open. A failure shows in the call below.
        unsafe { libc::poll(&mut waited, 1, timeout.as_millis().min(i32::MAX as u128) as i32) };
        let (buffer, plane) = match self.stream.on_buffer(&sys::DEQUEUE_BUFFER, u32::MAX) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            outcome => outcome.map_err(device.failed("read"))?,
        };
        let [seconds, microseconds] = buffer.time.map(|part| part.max(0) as u64);
        let stamp = Duration::from_secs(seconds).saturating_add(Duration::from_micros(microseconds));
        let sequence = self.last.map_or(0, |(theirs, ours, then)| {
            let periods = self
                .period
                .filter(|_| !then.is_zero())
                .map(|period| stamp.saturating_sub(then).div_duration_f64(period));
            ours + advance(theirs, buffer.sequence).max(periods.unwrap_or(0.0).round() as u64)
        });
        self.last = Some((buffer.sequence, sequence, stamp));
        let end =
            buffers.get(buffer.index as usize).map_or(0, |memory| memory.block().0.bytes().min(plane.used as usize));
        Ok(Some(Captured {
            stream: self.stream.clone(),
            index: buffer.index,
            bytes: end.min(plane.data_offset as usize)..end,
            sequence,
            timestamp: self.clock.as_ref().map_or(stamp, |clock| clock.monotonic(stamp)),
            is_damaged: buffer.flags & sys::BUFFER_DAMAGED != 0,
            is_scarce: queued.fetch_sub(1, Ordering::AcqRel) <= 2,
        }))
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        // A camera that is gone has stopped anyway.
        let _ = sys::STREAM_OFF.on(&self.stream.device.file, self.stream.device.kind);
        if self.is_in_our_memory() {
            let _ = self.stream.device.request_buffers(sys::MEMORY_OURS, 0);
        }
    }
}

impl Captured {
    /// Its whole buffer and the kind of that memory, if the frame starts there. It is valid while this is alive.
    pub fn block(&self) -> Option<(Block, MemoryKind)> {
        self.stream.buffers.get(self.index as usize).filter(|_| self.bytes.start == 0).map(Memory::block)
    }

    /// Whether a row of `layout` is as it was before the driver first had this buffer of ours.
    pub fn has_unwritten_row(&self, layout: &Layout) -> bool {
        let mut starts = layout.planes().iter().flat_map(|plane| (0..plane.rows()).map(|y| plane.address(0, y)));
        starts.any(|start| {
            let at = (self.bytes.start + start).next_multiple_of(UNWRITTEN.len()) - self.bytes.start;
            let is_in_row = at + UNWRITTEN.len() <= start + layout.planes()[0].row_bytes() / 2;
            is_in_row && self.as_ref().get(at..).is_some_and(|row| row.starts_with(&UNWRITTEN))
        })
    }
}

impl AsRef<[u8]> for Captured {
    fn as_ref(&self) -> &[u8] {
        let memory = self.stream.buffers.get(self.index as usize);
        let Some(start) = memory.and_then(|memory| memory.block().0.host()) else { return &[] };
        // SAFETY: the range is inside the memory, and the driver leaves a buffer alone until it is queued again.
        unsafe { std::slice::from_raw_parts(start.as_ptr().add(self.bytes.start), self.bytes.len()) }
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        // If the camera is gone, the next read says so.
        if self.stream.on_buffer(&sys::QUEUE_BUFFER, self.index).is_ok() {
            self.stream.queued.fetch_add(1, Ordering::AcqRel);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sequence_numbers_advance_through_a_wrap_and_never_fall() {
        let steps = [(4, 5), (4, 9), (u32::MAX, 0), (u32::MAX - 1, 2), (7, 7), (900, 0)];
        assert_eq!(steps.map(|(from, to)| super::advance(from, to)), [1, 5, 1, 4, 1, 1]);
    }
}
