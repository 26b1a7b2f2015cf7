//! One line or zone, and what it makes of an object's moves.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::{Pod, Zeroable};

use crate::ops::objects::clock::seconds;
use crate::ops::objects::outline::{Point, contains, passes_between, turn, way_from};

pub(super) const KINDS: [&str; 3] = ["cross", "enter", "exit"];
/// A line's, by whether it is upright or lies flat, and then a zone's.
pub(super) const DIRECTIONS: [&str; 6] = ["right", "left", "down", "up", "in", "out"];

/// A line, if it has two points, or else a zone.
#[derive(Clone, serde::Deserialize, serde::Serialize)]
pub(crate) struct Place {
    pub(crate) name: String,
    /// A line's are in the order that puts what has crossed it to the right, or down, on its positive side.
    pub(crate) points: Vec<Point>,
    /// They are never 0.
    pub(super) name_hash: u64,
    pub(super) shape_hash: u64,
}

/// Where an object is.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Position {
    pub(super) point: Point,
    /// How far across and down from a line that point must be, to be clear of it.
    pub(super) margin: [f32; 2],
}

/// For how many nanoseconds an object must stay past its margin, unless it gets twice as far.
const SETTLING: u64 = 400_000_000;

/// What a place remembers of one object. It is all zeros for one that is new, or is outside a zone.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Visit {
    /// When it entered a zone, and when it was last inside.
    entered: u64,
    last_inside: u64,
    /// Since when it has been past its margin, beyond a line or out of a zone, or 0.
    past: u64,
    /// The side of a line that it was last clear on, as 1 or -1.
    side: i32,
    /// Since then, how much more often it has passed between the line's ends forward than back.
    passes: i32,
}

pub(super) struct Event {
    /// Whether it is of the place's second direction: left, up or out.
    pub(super) is_back: bool,
    /// The seconds in a zone.
    pub(super) dwell: f32,
}

impl Visit {
    /// Whether the object is now clear of a line, from which that `way` leads straight to it.
    fn is_clear(&mut self, [x, y]: Point, margin: [f32; 2], now: u64) -> bool {
        let distance = x * x + y * y;
        let margin = x.abs() * margin[0] + y.abs() * margin[1];
        self.past = if distance <= margin {
            0
        } else if self.past == 0 {
            now
        } else {
            self.past
        };
        distance > 2.0 * margin || self.past != 0 && now - self.past >= SETTLING
    }

    /// Ends it, if it is in a zone.
    pub(super) fn leave(&mut self) -> Option<Event> {
        let Self { entered, last_inside, .. } = std::mem::replace(self, Self::zeroed());
        (entered != 0).then(|| Event { is_back: true, dwell: seconds(last_inside - entered) })
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish() | 1
}

fn lies_flat(ends: &[Point]) -> bool {
    (ends[1][0] - ends[0][0]).abs() > (ends[1][1] - ends[0][1]).abs()
}

impl Place {
    pub(super) fn new(name: &str, mut points: Vec<Point>) -> Self {
        if let &[start, end] = &points[..]
            && if lies_flat(&points) { end[0] < start[0] } else { end[1] > start[1] }
        {
            points.reverse();
        }
        let shape_hash = hash(bytemuck::cast_slice::<_, u32>(&points));
        Self { name: name.into(), name_hash: hash((name, points.len() == 2)), shape_hash, points }
    }

    pub(crate) fn is_line(&self) -> bool {
        self.points.len() == 2
    }

    /// Its place in [`DIRECTIONS`].
    pub(super) fn direction(&self, is_back: bool) -> usize {
        2 * if self.is_line() { usize::from(lies_flat(&self.points)) } else { 2 } + usize::from(is_back)
    }

    /// Its place in [`KINDS`].
    pub(super) fn kind(&self, is_back: bool) -> usize {
        if self.is_line() { 0 } else { 1 + usize::from(is_back) }
    }

    /// An object has crossed once it is clear on the other side, if it got there between the line's ends.
    fn judge_line(&self, visit: &mut Visit, from: Point, to: Position, now: u64) -> Option<Event> {
        let ends @ [start, end] = [self.points[0], self.points[1]];
        let side_of = |point| if turn(start, end, point) >= 0.0 { 1 } else { -1 };
        let side = side_of(to.point);
        if visit.side == 0 {
            visit.side = side;
        } else if side != side_of(from) {
            visit.past = 0;
            visit.passes += if passes_between([from, to.point], ends) { side } else { 0 };
        }
        let normal = [start[1] - end[1], end[0] - start[0]];
        let share = turn(start, end, to.point) / (normal[0] * normal[0] + normal[1] * normal[1]);
        if !visit.is_clear(normal.map(|part| part * share), to.margin, now) {
            return None;
        }
        let before = std::mem::replace(visit, Visit { side, ..Visit::zeroed() });
        (before.side != side && before.passes * side > 0).then_some(Event { is_back: side < 0, dwell: f32::NAN })
    }

    /// An object enters as soon as it is inside, since a zone may be narrow. It has left once it is clear of the zone.
    fn judge_zone(&self, visit: &mut Visit, to: Position, now: u64) -> Option<Event> {
        if contains(&self.points, to.point) {
            visit.last_inside = now;
            visit.past = 0;
            if visit.entered == 0 {
                visit.entered = now;
                return Some(Event { is_back: false, dwell: 0.0 });
            }
        } else if visit.entered != 0 && visit.is_clear(way_from(&self.points, to.point), to.margin, now) {
            return visit.leave();
        }
        None
    }

    pub(super) fn judge(&self, visit: &mut Visit, from: Point, to: Position, now: u64) -> Option<Event> {
        if self.is_line() { self.judge_line(visit, from, to, now) } else { self.judge_zone(visit, to, now) }
    }
}
