//! Where each object has lately been.

use bytemuck::{Pod, Zeroable};
use planeflow::Stamp;

use crate::ops::items::{room, take};
use crate::ops::objects::clock::Clock;

/// The most points of a trail.
pub(super) const POINTS: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Trail {
    /// The number of the object's list, and its `id`.
    key: [u64; 2],
    /// When the last point was added.
    time: u64,
    count: u64,
    /// The newest first.
    points: [[f32; 2]; POINTS],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    clock: Clock,
    count: u64,
}

pub(super) struct Trails<'a> {
    header: &'a mut Header,
    trails: &'a mut [Trail],
    seconds: f32,
}

impl<'a> Trails<'a> {
    pub(super) fn state_bytes(objects: usize) -> usize {
        room::<Header>(1) + room::<Trail>(objects)
    }

    /// Trails that are `seconds` long.
    pub(super) fn open(mut state: &'a mut [u8], stamp: Stamp, seconds: f32) -> Self {
        let header: &mut Header = &mut take(&mut state, 1)[0];
        let trails: &mut [Trail] = bytemuck::cast_slice_mut(state);
        header.clock.advance(stamp);
        for index in (0..header.count as usize).rev() {
            if header.clock.since(trails[index].time) > seconds {
                header.count -= 1;
                trails[index] = trails[header.count as usize];
            }
        }
        Self { header, trails, seconds }
    }

    /// Notes that an object is at `point`, and returns where it was, the latest first.
    pub(super) fn extend(&mut self, key: [u64; 2], point: [f32; 2]) -> &[[f32; 2]] {
        let Header { clock, count } = self.header;
        let index = self.trails[..*count as usize].iter().position(|trail| trail.key == key).unwrap_or(*count as usize);
        let Some(trail) = self.trails.get_mut(index) else { return &[] };
        if index == *count as usize {
            *trail = Trail { key, ..Trail::zeroed() };
            *count += 1;
        }
        if trail.count == 0 || clock.since(trail.time) >= self.seconds / POINTS as f32 {
            trail.points.rotate_right(1);
            trail.points[0] = point;
            trail.count = (trail.count + 1).min(POINTS as u64);
            trail.time = clock.now;
        }
        &trail.points[..trail.count as usize]
    }
}
