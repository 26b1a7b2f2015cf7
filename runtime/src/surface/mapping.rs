//! The host's access to a surface.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::time::Duration;

use super::rows::{Rows, RowsMut, copy_rows};
use super::{Plane, Surface};
use crate::WaitError;
use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::sync::Deadline;

/// Why the host cannot have a surface's bytes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum AccessError {
    /// Work on the surface is still in flight, or the work that wrote it failed.
    Wait(#[from] WaitError),
    OnDevice,
    ReadOnly,
    Guarded,
    NoSuchPlane {
        plane: usize,
        planes: usize,
    },
    Length {
        needed: usize,
        bytes: usize,
    },
}

impl Explain for AccessError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Wait(error) => error.explain(),
            Self::OnDevice => explanation!(
                Invalid,
                "the surface is in device memory",
                "copy it to a host surface on a GPU stream first"
            ),
            Self::ReadOnly => {
                explanation!(Invalid, "the surface is read-only", "copy it to one of your own to change it")
            }
            Self::Guarded => {
                explanation!(Invalid, "the host already holds a guard on the surface", "drop that guard first")
            }
            Self::NoSuchPlane { plane, planes } => {
                explanation!(Invalid, "there is no plane {plane}: the surface has {planes}, counted from 0")
            }
            Self::Length { needed, bytes } => {
                explanation!(Invalid, "the plane's packed rows take {needed} bytes, but the slice holds {bytes}")
            }
        }
    }
}

display_explanation!(AccessError);

/// A surface's whole memory, to read. [`Plane::address`] finds a sample in it.
pub struct ReadGuard<'a> {
    surface: &'a Surface,
    bytes: NonNull<[u8]>,
}

/// A surface's whole memory, to write. [`Plane::address`] finds a sample in it.
pub struct WriteGuard<'a> {
    surface: &'a Surface,
    bytes: NonNull<[u8]>,
}

impl Surface {
    /// Waits for the work that writes the surface. Streams refuse to write it while the guard lives.
    pub fn read(&self, timeout: Duration) -> Result<ReadGuard<'_>, AccessError> {
        Ok(ReadGuard { surface: self, bytes: self.claim(false, timeout)? })
    }

    /// Waits for all work on the surface. Streams refuse to use it while the guard lives.
    pub fn write(&self, timeout: Duration) -> Result<WriteGuard<'_>, AccessError> {
        Ok(WriteGuard { surface: self, bytes: self.claim(true, timeout)? })
    }

    fn claim(&self, writes: bool, timeout: Duration) -> Result<NonNull<[u8]>, AccessError> {
        let start = self.host_address().ok_or(AccessError::OnDevice)?;
        if writes && !self.writable {
            return Err(AccessError::ReadOnly);
        }
        let mut hazards = self.buffer.settled(writes, Deadline::after(timeout)).ok_or(WaitError::TimedOut(timeout))?;
        if hazards.host_blocks(writes) {
            return Err(AccessError::Guarded);
        }
        if writes {
            // New contents replace whatever a failed writer left.
            hazards.writer = None;
            hazards.host_writer = true;
        } else if let Some(failure) = hazards.writer.as_ref().and_then(|writer| writer.failure()) {
            return Err(WaitError::Failed(failure).into());
        } else {
            hazards.host_readers += 1;
        }
        Ok(NonNull::slice_from_raw_parts(start, self.buffer.block.bytes()))
    }

    fn plane_holding(&self, plane: usize, bytes: usize) -> Result<&Plane, AccessError> {
        let planes = self.layout.planes();
        let plane = planes.get(plane).ok_or(AccessError::NoSuchPlane { plane, planes: planes.len() })?;
        let needed = plane.row_bytes * plane.rows;
        if bytes == needed { Ok(plane) } else { Err(AccessError::Length { needed, bytes }) }
    }
}

impl ReadGuard<'_> {
    /// Copies a plane, in either tiling, to packed rows.
    pub fn copy_from_plane(&self, plane: usize, packed: &mut [u8]) -> Result<(), AccessError> {
        let plane = self.surface.plane_holding(plane, packed.len())?;
        copy_rows(&Rows::new(self, *plane), &mut RowsMut::new(packed, plane.packed()));
        Ok(())
    }

    /// Replaces `packed` with every plane's rows, back to back and without padding.
    pub fn copy_packed(&self, packed: &mut Vec<u8>) {
        packed.resize(self.surface.layout.sample_bytes(), 0);
        let mut offset = 0;
        for plane in self.surface.layout.planes() {
            copy_rows(&Rows::new(self, *plane), &mut RowsMut::new(packed, Plane { offset, ..plane.packed() }));
            offset += plane.row_bytes * plane.rows;
        }
    }
}

impl WriteGuard<'_> {
    /// Copies packed rows into a plane, in either tiling.
    pub fn copy_to_plane(&mut self, plane: usize, packed: &[u8]) -> Result<(), AccessError> {
        let plane = *self.surface.plane_holding(plane, packed.len())?;
        copy_rows(&Rows::new(packed, plane.packed()), &mut RowsMut::new(self, plane));
        Ok(())
    }
}

impl Deref for ReadGuard<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `claim` keeps writers away until the guard is dropped.
        unsafe { self.bytes.as_ref() }
    }
}

impl Deref for WriteGuard<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `claim` keeps every other access away until the guard is dropped.
        unsafe { self.bytes.as_ref() }
    }
}

impl DerefMut for WriteGuard<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`.
        unsafe { self.bytes.as_mut() }
    }
}

impl Drop for ReadGuard<'_> {
    fn drop(&mut self) {
        self.surface.buffer.hazards().host_readers -= 1;
    }
}

impl Drop for WriteGuard<'_> {
    fn drop(&mut self) {
        self.surface.buffer.hazards().host_writer = false;
    }
}
