//! What a `count` stage remembers: each place's totals, and each object's visits.

use bytemuck::{Pod, Zeroable};
use planeflow::Stamp;

use super::place::{Event, Place, Position, Visit};
use crate::ops::items::{room, take};
use crate::ops::objects::clock::Clock;

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) accounts: usize,
    pub(super) objects: usize,
    /// The cells of an object.
    pub(super) width: usize,
}

/// A place's totals. They go by its name, so that they outlast a change of the places during a run.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Account {
    name_hash: u64,
    shape_hash: u64,
    totals: [u64; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Object {
    id: u64,
    last_listed: u64,
    /// Where it was last judged.
    position: Position,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    clock: Clock,
    count: u64,
}

/// An event, with the number of its place, that place's total after it, and its object's cells.
pub(super) type Report<'r> = &'r mut dyn FnMut(Event, usize, u64, &[f32]);

pub(super) struct Ledger<'a> {
    places: &'a [Place],
    /// Each place's number among the accounts.
    numbers: &'a mut [usize],
    sizes: Sizes,
    header: &'a mut Header,
    accounts: &'a mut [Account],
    objects: &'a mut [Object],
    /// For each object, its cells as last listed, and a visit for each account.
    cells: &'a mut [f32],
    visits: &'a mut [Visit],
}

impl<'a> Ledger<'a> {
    pub(super) fn state_bytes(Sizes { accounts, objects, width }: Sizes) -> usize {
        let of_objects = room::<Object>(objects) + room::<f32>(objects * width) + room::<Visit>(objects * accounts);
        room::<Header>(1) + room::<Account>(accounts) + room::<usize>(accounts) + of_objects
    }

    pub(super) fn open(places: &'a [Place], sizes: Sizes, mut state: &'a mut [u8], stamp: Stamp) -> Self {
        let mut ledger = Self {
            places,
            sizes,
            header: &mut take(&mut state, 1)[0],
            accounts: take(&mut state, sizes.accounts),
            numbers: take(&mut state, sizes.accounts),
            objects: take(&mut state, sizes.objects),
            cells: take(&mut state, sizes.objects * sizes.width),
            visits: take(&mut state, sizes.objects * sizes.accounts),
        };
        ledger.header.clock.advance(stamp);
        (0..places.len()).for_each(|index| ledger.find_account(index));
        ledger
    }

    fn find_account(&mut self, index: usize) {
        let place = &self.places[index];
        let is_own = |account: &Account| account.name_hash == place.name_hash;
        if !is_own(&self.accounts[self.numbers[index]]) {
            let is_free = |account: &Account| self.places.iter().all(|other| other.name_hash != account.name_hash);
            let found = self.accounts.iter().position(is_own).or_else(|| self.accounts.iter().position(is_free));
            self.numbers[index] = found.expect("there is an account for each place");
        }
        let account = &mut self.accounts[self.numbers[index]];
        // A line that is moved over an object has not been crossed.
        if !is_own(account) || place.is_line() && account.shape_hash != place.shape_hash {
            let totals = if is_own(account) { account.totals } else { [0; 2] };
            *account = Account { name_hash: place.name_hash, shape_hash: place.shape_hash, totals };
            let visits = self.visits.chunks_exact_mut(self.sizes.accounts).take(self.header.count as usize);
            visits.for_each(|visits| visits[self.numbers[index]] = Visit::zeroed());
        }
    }

    pub(super) fn totals(&self, index: usize) -> [u64; 2] {
        self.accounts[self.numbers[index]].totals
    }

    /// Asks `judge` about an object's visit to each place.
    fn visit(&mut self, object: usize, report: Report, judge: impl Fn(&Place, &mut Visit) -> Option<Event>) {
        let Sizes { accounts, width, .. } = self.sizes;
        for (index, (place, &number)) in self.places.iter().zip(&*self.numbers).enumerate() {
            if let Some(event) = judge(place, &mut self.visits[object * accounts + number]) {
                let total = &mut self.accounts[number].totals[usize::from(event.is_back)];
                *total += 1;
                report(event, index, *total, &self.cells[object * width..][..width]);
            }
        }
    }

    fn judge(&mut self, object: usize, to: Position, report: Report) {
        let from = std::mem::replace(&mut self.objects[object].position, to).point;
        let now = self.objects[object].last_listed;
        self.visit(object, report, |place, visit| place.judge(visit, from, to, now));
    }

    fn forget(&mut self, object: usize, report: Report) {
        self.visit(object, report, |_, visit| visit.leave());
        let Sizes { accounts, width, .. } = self.sizes;
        self.header.count -= 1;
        let last = self.header.count as usize;
        self.objects[object] = self.objects[last];
        self.cells.copy_within(last * width..(last + 1) * width, object * width);
        self.visits.copy_within(last * accounts..(last + 1) * accounts, object * accounts);
    }

    /// Notes an object of this frame, and judges it at `position`, unless it was not seen there.
    pub(super) fn note(&mut self, id: u64, cells: &[f32], position: Option<Position>, report: Report) {
        let Sizes { accounts, objects, width } = self.sizes;
        let known = self.objects[..self.header.count as usize].iter().position(|object| object.id == id);
        let object = known.unwrap_or_else(|| {
            if self.header.count as usize == objects {
                self.forget((0..objects).min_by_key(|&at| self.objects[at].last_listed).unwrap_or(0), report);
            }
            let object = self.header.count as usize;
            self.header.count += 1;
            self.objects[object] =
                Object { id, position: Position { point: [f32::NAN; 2], margin: [0.0; 2] }, last_listed: 0 };
            self.visits[object * accounts..][..accounts].fill(Visit::zeroed());
            object
        });
        self.objects[object].last_listed = self.header.clock.now;
        self.cells[object * width..][..width].copy_from_slice(&cells[..width]);
        if let Some(position) = position {
            self.judge(object, position, report);
        }
    }

    /// Forgets the objects that have been away for over `memory` seconds. Each is first judged where `last_position`
    /// makes it out to have gone, or else where it was last seen.
    pub(super) fn expire(&mut self, memory: f32, last_position: impl Fn(&[f32]) -> Option<Position>, report: Report) {
        for object in (0..self.header.count as usize).rev() {
            if self.header.clock.since(self.objects[object].last_listed) > memory {
                let Object { position, .. } = self.objects[object];
                let position = last_position(&self.cells[object * self.sizes.width..]).unwrap_or(position);
                // It cannot come back any more, so it need not get twice as far.
                self.judge(object, Position { margin: position.margin.map(|side| side / 2.0), ..position }, report);
                self.forget(object, report);
            }
        }
    }
}
