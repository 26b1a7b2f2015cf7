//! The kernel's V4L2 structures, as 64-bit Linux lays them out.
//!
//! The crates for this need libclang to build, or hide the multi-planar interface and the frames' sequence numbers.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use bytemuck::{Pod, Zeroable};

pub(super) const CAPTURE: u32 = 1;
pub(super) const CAPTURE_MULTIPLANAR: u32 = 9;
pub(super) const MEMORY_MAPPED: u32 = 1;
pub(super) const MEMORY_OURS: u32 = 2;
pub(super) const CAN_CAPTURE: u32 = 0x1;
pub(super) const CAN_CAPTURE_MULTIPLANAR: u32 = 0x1000;
pub(super) const CAN_STREAM: u32 = 0x0400_0000;
pub(super) const PROGRESSIVE: u32 = 1;
pub(super) const DISCRETE: u32 = 1;
pub(super) const BUFFER_DAMAGED: u32 = 0x40;
pub(super) const NEXT_CONTROL: u32 = 0x8000_0000;

macro_rules! structs {
    ($($name:ident, $bytes:literal { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        pub(super) struct $name { $(pub(super) $field: $type),* }
        const _: () = assert!(size_of::<$name>() == $bytes);
    )*};
}

structs! {
    Capability, 104 { driver: [u8; 16], card: [u8; 32], bus: [u8; 32], version: u32, all: u32, own: u32, reserved: [u32; 3] }
    FormatEntry, 64 { index: u32, kind: u32, flags: u32, description: [u8; 32], code: u32, reserved: [u32; 4] }
    // `words` is the single-planar or the multi-planar format, by `kind`.
    Format, 208 { kind: u32, padding: u32, words: [u32; 50] }
    SizeEntry, 44 { index: u32, code: u32, kind: u32, sizes: [u32; 6], reserved: [u32; 2] }
    IntervalEntry, 52 { index: u32, code: u32, size: [u32; 2], kind: u32, fractions: [u32; 6], reserved: [u32; 2] }
    Parameters, 204 { kind: u32, capability: u32, mode: u32, interval: [u32; 2], rest: [u32; 46] }
    BufferRequest, 20 { count: u32, kind: u32, memory: u32, reserved: [u32; 2] }
    // `place` is the offset to map, the address of our memory, or that of the planes.
    Buffer, 88 {
        index: u32, kind: u32, used: u32, flags: u32, field: u32, padding: u32, time: [i64; 2], timecode: [u32; 4],
        sequence: u32, memory: u32, place: u64, length: u32, reserved: [u32; 3]
    }
    Plane, 64 { used: u32, length: u32, offset: u64, data_offset: u32, reserved: [u32; 11] }
    ControlEntry, 232 {
        id: u32, kind: u32, name: [u8; 32], least: i64, most: i64, step: u64, default: i64, flags: u32, rest: [u32; 39]
    }
    ControlValue, 20 { id: u32, size: u32, reserved: u32, value: [u32; 2] }
    ControlList, 32 { which: u32, count: u32, reserved: [u32; 4], values: u64 }
}

/// A call whose argument is a `T`.
pub(super) struct Call<T>(u32, std::marker::PhantomData<T>);

const fn call<T>(reads: bool, writes: bool, number: u32) -> Call<T> {
    Call(
        (reads as u32) << 31 | (writes as u32) << 30 | (size_of::<T>() as u32) << 16 | (b'V' as u32) << 8 | number,
        std::marker::PhantomData,
    )
}

pub(super) const QUERY_CAPABILITY: Call<Capability> = call(true, false, 0);
pub(super) const LIST_FORMAT: Call<FormatEntry> = call(true, true, 2);
pub(super) const GET_FORMAT: Call<Format> = call(true, true, 4);
pub(super) const SET_FORMAT: Call<Format> = call(true, true, 5);
pub(super) const REQUEST_BUFFERS: Call<BufferRequest> = call(true, true, 8);
pub(super) const QUERY_BUFFER: Call<Buffer> = call(true, true, 9);
pub(super) const QUEUE_BUFFER: Call<Buffer> = call(true, true, 15);
pub(super) const DEQUEUE_BUFFER: Call<Buffer> = call(true, true, 17);
pub(super) const STREAM_ON: Call<u32> = call(false, true, 18);
pub(super) const STREAM_OFF: Call<u32> = call(false, true, 19);
pub(super) const GET_PARAMETERS: Call<Parameters> = call(true, true, 21);
pub(super) const SET_PARAMETERS: Call<Parameters> = call(true, true, 22);
pub(super) const GET_CONTROLS: Call<ControlList> = call(true, true, 71);
pub(super) const SET_CONTROLS: Call<ControlList> = call(true, true, 72);
pub(super) const LIST_SIZE: Call<SizeEntry> = call(true, true, 74);
pub(super) const LIST_INTERVAL: Call<IntervalEntry> = call(true, true, 75);
pub(super) const QUERY_CONTROL: Call<ControlEntry> = call(true, true, 103);

impl<T: Pod> Call<T> {
    /// Returns the argument as the driver left it. Any address in it must be of memory that outlives the call.
    pub(super) fn on(&self, file: &File, mut argument: T) -> io::Result<T> {
        loop {
            // SAFETY: the request's number holds the argument's size, and every bit pattern is a `T`.
            if unsafe { libc::ioctl(file.as_raw_fd(), self.0 as _, &raw mut argument) } == 0 {
                return Ok(argument);
            }
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    std::ffi::CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into()
}
