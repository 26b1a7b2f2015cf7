//! A streaming camera, and the driver's buffers on loan.

use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytemuck::Zeroable;
use memmap2::{MmapOptions, MmapRaw};

use super::{CameraError, Device, sys};

const BUFFERS: u32 = 8;

struct Stream {
    buffers: Vec<MmapRaw>,
    /// The buffers that the driver has.
    queued: AtomicUsize,
    device: Device,
}

impl Device {
    /// A call on a buffer, which has one plane whichever interface the driver has.
    fn on_buffer(&self, call: &sys::Call<sys::Buffer>, index: u32) -> io::Result<(sys::Buffer, sys::Plane)> {
        let mut plane = sys::Plane::zeroed();
        let mut buffer = sys::Buffer { index, kind: self.kind, memory: sys::MEMORY_MAPPED, ..Zeroable::zeroed() };
        if self.kind == sys::CAPTURE_MULTIPLANAR {
            (buffer.place, buffer.length) = ((&raw mut plane).expose_provenance() as u64, 1);
        }
        let buffer = call.on(&self.file, buffer)?;
        if self.kind == sys::CAPTURE {
            plane = sys::Plane { used: buffer.used, length: buffer.length, offset: buffer.place, ..plane };
        }
        Ok((buffer, plane))
    }

    /// Starts streaming, in the format that was last negotiated.
    pub fn capture(self) -> Result<Capture, CameraError> {
        let start = || {
            let request =
                sys::BufferRequest { count: BUFFERS, kind: self.kind, memory: sys::MEMORY_MAPPED, reserved: [0; 2] };
            let map = |index| {
                let (_, plane) = self.on_buffer(&sys::QUERY_BUFFER, index)?;
                // Only the low word of the union is the offset.
                let memory = MmapOptions::new()
                    .offset((plane.offset as u32).into())
                    .len(plane.length as usize)
                    .map_raw(&self.file)?;
                self.on_buffer(&sys::QUEUE_BUFFER, index).map(|_| memory)
            };
            let buffers: Vec<MmapRaw> =
                (0..sys::REQUEST_BUFFERS.on(&self.file, request)?.count).map(map).collect::<io::Result<_>>()?;
            sys::STREAM_ON.on(&self.file, self.kind).map(|_| buffers)
        };
        let buffers = start().map_err(self.failed("stream from"))?;
        Ok(Capture { stream: Arc::new(Stream { queued: buffers.len().into(), buffers, device: self }), last: None })
    }
}

/// A streaming camera. It stops when it is dropped, and is free for others once its frames are dropped too.
pub struct Capture {
    stream: Arc<Stream>,
    /// The driver's latest sequence number, and ours for it.
    last: Option<(u32, u64)>,
}

/// A frame in the driver's own buffer, which goes back to the driver when this is dropped.
pub struct Captured {
    stream: Arc<Stream>,
    index: u32,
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
    /// Its camera, whose controls can be set while it streams.
    pub fn device(&self) -> &Device {
        &self.stream.device
    }

    /// The next frame, or `None` if there is none within `timeout`.
    pub fn next_frame(&mut self, timeout: Duration) -> Result<Option<Captured>, CameraError> {
        let Stream { buffers, queued, device } = &*self.stream;
        let mut waited = libc::pollfd { fd: device.file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: one descriptor, which is open. A failure shows in the call below.
        unsafe { libc::poll(&mut waited, 1, timeout.as_millis().min(i32::MAX as u128) as i32) };
        let (buffer, plane) = match device.on_buffer(&sys::DEQUEUE_BUFFER, 0) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            outcome => outcome.map_err(device.failed("read"))?,
        };
        let sequence = self.last.map_or(0, |(theirs, ours)| ours + advance(theirs, buffer.sequence));
        self.last = Some((buffer.sequence, sequence));
        let end = buffers.get(buffer.index as usize).map_or(0, |memory| memory.len().min(plane.used as usize));
        let [seconds, microseconds] = buffer.time.map(|part| part.max(0) as u64);
        Ok(Some(Captured {
            stream: self.stream.clone(),
            index: buffer.index,
            bytes: end.min(plane.data_offset as usize)..end,
            sequence,
            timestamp: Duration::from_secs(seconds).saturating_add(Duration::from_micros(microseconds)),
            is_damaged: buffer.flags & sys::BUFFER_DAMAGED != 0,
            is_scarce: queued.fetch_sub(1, Ordering::AcqRel) <= 2,
        }))
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        // A camera that is gone has stopped anyway.
        let _ = sys::STREAM_OFF.on(&self.stream.device.file, self.stream.device.kind);
    }
}

impl AsRef<[u8]> for Captured {
    fn as_ref(&self) -> &[u8] {
        let Some(memory) = self.stream.buffers.get(self.index as usize) else { return &[] };
        // SAFETY: the range is inside the mapping, and the driver leaves a buffer alone until it is queued again.
        unsafe { std::slice::from_raw_parts(memory.as_ptr().add(self.bytes.start), self.bytes.len()) }
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        // If the camera is gone, the next read says so.
        if self.stream.device.on_buffer(&sys::QUEUE_BUFFER, self.index).is_ok() {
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
