//! The tracks of one stage, from their first box until they are forgotten.

use bytemuck::{Pod, Zeroable};
use planeflow::Stamp;

use super::assignment::Assignment;
use super::kalman::{Estimate, Noise, Sighting};
use crate::ops::items::{edges, is_box, room, take};
use crate::ops::objects::clock::Clock;

/// A box that would cost a track more than this is better taken for a new object. Costs are logarithms of chances.
const MOST_COST: f32 = 1.5;
/// What is added for a track that was missed, beside 1 for each second; that has no `id` yet; and of another class.
const LOST_COST: f32 = 0.5;
const UNPROVEN_COST: f32 = 1.0;
const OTHER_CLASS_COST: f32 = 5.0;
/// The sum of squared scores at which a track gets an `id`. No one box has that much.
const PROOF: f32 = 1.05;
/// The variances that are added to a box's, where a hidden object lies wholly within it.
const CROWDED_DOUBT: f32 = 12.0;
/// A box is of several hidden objects if it holds this share of each, and they span this share of it.
const MERGED: f32 = 0.7;
/// A track's class changes once other classes have outscored it by this much.
const MOST_VOTES: f32 = 8.0;
/// After this many sightings a track's velocity is known, and it is listed where the detector misses it.
const SETTLED: u32 = 5;

#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) threshold: f32,
    pub(super) memory: f32,
    pub(super) coast: f32,
    pub(super) capacity: usize,
    /// The cells of a box.
    pub(super) width: usize,
    pub(super) picture: [f32; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Track {
    /// 0 until it is believed in.
    pub(super) id: u64,
    pub(super) first_seen: u64,
    pub(super) last_seen: u64,
    /// When the detector first missed it since then, or 0.
    missed: u64,
    pub(super) estimate: Estimate,
    /// Where its centre was thought to be when it was last seen.
    pub(super) seen_at: [f32; 2],
    pub(super) class: f32,
    votes: f32,
    evidence: f32,
    sightings: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    clock: Clock,
    noise: Noise,
    last_id: u64,
    count: u32,
    has_had_boxes: u32,
}

pub(super) struct Tracks<'a> {
    settings: Settings,
    header: &'a mut Header,
    tracks: &'a mut [Track],
    /// Each one's last box.
    boxes: &'a mut [f32],
}

/// A box's score, within bounds that suit a logarithm.
fn score(cells: &[f32]) -> f32 {
    if cells[4] > 0.01 { cells[4].min(1.0) } else { 0.01 }
}

/// Whether a box is two or more `hidden` objects seen as one, and so is no new object.
fn is_merger(edges: [f32; 4], hidden: &[Estimate]) -> bool {
    let mut inside = hidden.iter().filter(|object| object.share_in(edges) >= MERGED).map(Estimate::edges);
    let both = |a: [f32; 4], b: [f32; 4]| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])];
    let Some(first_two) = inside.next().zip(inside.next()).map(|(a, b)| both(a, b)) else { return false };
    Estimate::new(Sighting::new(edges)).share_in(inside.fold(first_two, both)) >= MERGED
}

impl Track {
    /// What counts against it taking any box.
    fn handicap(&self, clock: &Clock) -> f32 {
        let of_loss = if self.missed == 0 { 0.0 } else { LOST_COST + clock.since(self.missed) };
        let of_doubt = if self.id == 0 { UNPROVEN_COST } else { 0.0 };
        of_loss + of_doubt - MOST_COST
    }

    /// A young track's errors are those of its unknown velocity, and not the scene's.
    fn noise(&self, scene: Noise) -> Noise {
        if self.sightings >= SETTLED { scene } else { Noise::USUAL }
    }

    fn see(&mut self, cells: &[f32], now: u64) {
        let score = score(cells);
        self.votes = (self.votes + if cells[5] == self.class { score } else { -score }).min(MOST_VOTES);
        if self.votes < 0.0 {
            self.class = cells[5];
            self.votes = -self.votes;
        }
        self.last_seen = now;
        self.missed = 0;
        self.seen_at = self.estimate.center;
        self.evidence += score * score;
        self.sightings = self.sightings.saturating_add(1);
    }

    /// Three sightings do where the detector is slow, since more would take too long.
    fn is_proven(&self, clock: &Clock) -> bool {
        self.evidence >= PROOF || self.sightings >= 3 && clock.since(self.first_seen) >= 0.3
    }

    pub(super) fn is_listed(&self, clock: &Clock, coast: f32) -> bool {
        self.id != 0 && (self.missed == 0 || self.sightings >= SETTLED && clock.since(self.missed) < coast)
    }

    fn is_over(&self, clock: &Clock, Settings { memory, picture, .. }: &Settings) -> bool {
        let is_inside = [0, 1].iter().all(|&axis| (0.0..=picture[axis]).contains(&self.estimate.center[axis]));
        let is_lost = clock.since(self.last_seen) > *memory && self.missed != clock.now;
        self.missed != 0 && (is_lost || !is_inside || self.id == 0 && self.evidence <= 0.0)
    }
}

impl<'a> Tracks<'a> {
    pub(super) fn state_bytes(Settings { capacity, width, .. }: Settings) -> usize {
        room::<Header>(1) + room::<Track>(capacity) + room::<f32>(capacity * width)
    }

    pub(super) fn scratch_bytes(settings: Settings, boxes: usize) -> usize {
        Assignment::scratch_bytes(boxes, settings.capacity)
            + room::<[f32; 3]>(settings.capacity)
            + room::<Estimate>(settings.capacity)
    }

    pub(super) fn new(settings: Settings, mut state: &'a mut [u8]) -> Self {
        let header = &mut take(&mut state, 1)[0];
        let tracks = take(&mut state, settings.capacity);
        Self { settings, header, tracks, boxes: take(&mut state, settings.capacity * settings.width) }
    }

    pub(super) fn clock(&self) -> &Clock {
        &self.header.clock
    }

    /// Each, with the cells of its last box.
    pub(super) fn all(&self) -> impl Iterator<Item = (&Track, &[f32])> {
        self.tracks[..self.header.count as usize].iter().zip(self.boxes.chunks_exact(self.settings.width))
    }

    fn keep(&mut self, is_kept: impl Fn(usize, &Track) -> bool) {
        let width = self.settings.width;
        let mut kept = 0;
        for index in 0..self.header.count as usize {
            if is_kept(index, &self.tracks[index]) {
                if kept < index {
                    self.tracks[kept] = self.tracks[index];
                    self.boxes.copy_within(index * width..(index + 1) * width, kept * width);
                }
                kept += 1;
            }
        }
        self.header.count = kept as u32;
    }

    /// Moves them all on to the frame of `stamp`.
    pub(super) fn advance(&mut self, stamp: Stamp) {
        let settings = self.settings;
        let step = self.header.clock.advance(stamp);
        let clock = self.header.clock;
        for track in &mut self.tracks[..self.header.count as usize] {
            // Behind a gate that stays shut, an object is to stay too.
            let time_left = settings.memory.max(1.0) - (clock.since(track.last_seen) - step);
            track.estimate.predict(step.min(time_left).max(0.0));
        }
        self.keep(|_, track| !clock.has_leapt(settings.memory) && !track.is_over(&clock, &settings));
    }

    fn pair<'s, 'b>(
        &self,
        boxes: impl ExactSizeIterator<Item = &'b [f32]>,
        mut scratch: &'s mut [u8],
    ) -> Assignment<'s> {
        let Header { clock, count, noise, .. } = &*self.header;
        let tracks = &self.tracks[..*count as usize];
        let mut assignment = Assignment::new(&mut scratch, boxes.len(), tracks.len());
        let circles: &mut [[f32; 3]] = take(&mut scratch, tracks.len());
        for (circle, track) in circles.iter_mut().zip(tracks) {
            let [x, y] = track.estimate.center;
            *circle = [x, y, track.estimate.squared_reach(-track.handicap(clock), track.noise(*noise))];
        }
        for (index, cells) in boxes.enumerate().filter(|(_, cells)| is_box(edges(cells))) {
            let seen = Sighting::new(edges(cells));
            let of_score = -2.0 * libm::logf(score(cells));
            let is_near = |&(_, &[x, y, reach]): &(usize, &[f32; 3])| {
                (seen.center[0] - x) * (seen.center[0] - x) + (seen.center[1] - y) * (seen.center[1] - y) < reach
            };
            for (number, _) in circles.iter().enumerate().filter(is_near) {
                let track = &tracks[number];
                let of_class = if cells[5] == track.class { 0.0 } else { OTHER_CLASS_COST };
                let cost = track.estimate.cost(seen, track.noise(*noise)) + track.handicap(clock) + of_score + of_class;
                assignment.offer(index, number, cost);
            }
        }
        assignment.solve();
        assignment
    }

    /// Makes room for a track, by forgetting the one that has been missed for longest. False if all are in sight.
    fn make_room(&mut self) -> bool {
        if (self.header.count as usize) < self.settings.capacity {
            return true;
        }
        let missed = self.tracks.iter().enumerate().filter(|(_, track)| track.missed != 0);
        let Some((oldest, _)) = missed.min_by_key(|(_, track)| track.last_seen) else { return false };
        self.keep(|index, _| index != oldest);
        true
    }

    /// Gives the tracks their boxes, and returns the settled ones that have none. `hidden` has room for each track.
    fn update<'b, 'h>(
        &mut self,
        assignment: &Assignment,
        cells: impl Fn(usize) -> &'b [f32],
        hidden: &'h mut [Estimate],
    ) -> &'h [Estimate] {
        let Header { clock, noise, count, .. } = self.header;
        let width = self.settings.width;
        let tracks = &mut self.tracks[..*count as usize];
        let mut hidden_count = 0;
        for (_, track) in tracks.iter_mut().enumerate().filter(|&(number, _)| assignment.box_of(number).is_none()) {
            track.missed = if track.missed == 0 { clock.now } else { track.missed };
            track.evidence -= 0.5;
            hidden[hidden_count] = track.estimate;
            hidden_count += usize::from(track.sightings >= SETTLED);
        }
        for (number, track) in tracks.iter_mut().enumerate() {
            let Some(cells) = assignment.box_of(number).map(&cells) else { continue };
            let seen = Sighting::new(edges(cells));
            if track.sightings >= SETTLED && track.missed == 0 {
                noise.learn(track.estimate.misses(seen));
            }
            // A box that holds a hidden object too is a poor measure of either.
            let crowding = hidden[..hidden_count].iter().map(|other| other.share_in(edges(cells))).fold(0.0, f32::max);
            track.estimate.update(seen, CROWDED_DOUBT * crowding);
            track.see(cells, clock.now);
            self.boxes[number * width..][..width].copy_from_slice(&cells[..width]);
        }
        &hidden[..hidden_count]
    }

    /// False if there is no room for it.
    fn start(&mut self, cells: &[f32]) -> bool {
        if !self.make_room() {
            return false;
        }
        let Header { clock, count, .. } = self.header;
        let number = *count as usize;
        let width = self.settings.width;
        let estimate = Estimate::new(Sighting::new(edges(cells)));
        self.tracks[number] = Track { first_seen: clock.now, estimate, class: cells[5], ..Track::zeroed() };
        self.tracks[number].see(cells, clock.now);
        self.boxes[number * width..][..width].copy_from_slice(&cells[..width]);
        *count += 1;
        true
    }

    /// Takes a frame's `count` boxes, and returns how many found no room.
    pub(super) fn observe<'b>(
        &mut self,
        count: usize,
        cells: impl Fn(usize) -> &'b [f32],
        mut scratch: &mut [u8],
    ) -> usize {
        let settings = self.settings;
        let clock = self.header.clock;
        let is_start = std::mem::replace(&mut self.header.has_had_boxes, 1) == 0;
        if is_start {
            self.header.noise = Noise::USUAL;
        }
        let hidden = take(&mut scratch, settings.capacity);
        let assignment = self.pair((0..count).map(&cells), scratch);
        let hidden = self.update(&assignment, &cells, hidden);
        self.keep(|_, track| !track.is_over(&clock, &settings));
        let unpaired = (0..count).filter(|&index| !assignment.is_paired(index)).map(&cells);
        let new = unpaired.filter(|cells| cells[4] >= settings.threshold && is_box(edges(cells)));
        let overflow = new.filter(|cells| !is_merger(edges(cells), hidden) && !self.start(cells)).count();
        // What is there from the start has had no time to prove itself.
        for track in &mut self.tracks[..self.header.count as usize] {
            if track.id == 0 && track.missed == 0 && (is_start || track.is_proven(&clock)) {
                self.header.last_id += 1;
                track.id = self.header.last_id;
            }
        }
        overflow
    }
}
