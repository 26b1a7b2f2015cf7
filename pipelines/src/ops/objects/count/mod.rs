//! The `count` stage.

mod ledger;
mod place;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use ledger::{Ledger, Sizes};
use place::{DIRECTIONS, Event, KINDS, Place, Position};
use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Routine, Tile};
use planeflow::{EngineKind, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::memory_of;
use super::outline::{Anchor, Outline, anchor};
use crate::ops::items::{IdColumn, edges, extended, holds_boxes, is_box};
use crate::ops::within;

/// The further output that has the totals.
pub(crate) const TOTALS: &str = "totals";
/// An object that vanishes within this many seconds of the picture's edge is taken to have left by it.
const LEAVING: f32 = 0.5;
const MOST_PLACES: usize = 1024;
/// A run can add places up to this many, or up to the next power of two.
const LEAST_ACCOUNTS: usize = 32;

/// Counts the objects that cross its lines, or enter and leave its zones, and lists those `events`. Beside its object's
/// columns, each has its `kind`, the `name` of the line or zone, its `direction`, its `dwell_s` in a zone,
/// and the `total` so far of that name and direction. `NAME/totals` lists all the totals.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct Count {
    /// Each line's two ends, by name, as in `{ door = [[400, 0], [400, 720]] }`. They are in the source's pixels, or in
    /// shares of its picture such as "80%".
    #[schemars(extend("live" = true))]
    pub lines: BTreeMap<String, Outline>,
    /// Likewise, each zone's corners, in order around it.
    #[schemars(extend("live" = true))]
    pub zones: BTreeMap<String, Outline>,
    /// The point of a box that counts. Its centre by default.
    #[schemars(extend("live" = true))]
    pub anchor: Anchor,
    /// How far that point must get past a line, or out of a zone, as a share of the box's size. It must stay there for
    /// 0.4 s, or get twice as far. From 0 to 2, and 0.25 by default.
    #[schemars(extend("live" = true))]
    pub margin: f32,
    /// The most events in a frame. More are counted in the totals, and as overflow. 1000 by default.
    pub capacity: usize,
}

impl Default for Count {
    fn default() -> Self {
        Self { lines: BTreeMap::new(), zones: BTreeMap::new(), anchor: Anchor::Center, margin: 0.25, capacity: 1000 }
    }
}

/// How many events one line or zone has had in one direction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Total {
    /// The `count` stage's name.
    pub stage: String,
    /// The line's or the zone's.
    pub name: String,
    /// "right", "left", "down" or "up" for a line, and "in" or "out" for a zone.
    pub direction: &'static str,
    /// Since the run began.
    pub count: u64,
}

/// A note on a list of totals. It shows them to the host, whether or not a sink takes the list.
#[derive(Clone, Deserialize, serde::Serialize)]
pub(crate) struct Tally {
    pub(crate) places: Arc<[Place]>,
    /// For each place, once a frame has been counted.
    #[serde(skip)]
    latest: Arc<Mutex<Vec<[u64; 2]>>>,
}

impl Tally {
    /// Those of the last frame, or none before the first.
    pub(crate) fn totals(&self, stage: &str) -> Vec<Total> {
        let of_place = |(place, counts): (&Place, &[u64; 2])| {
            [false, true].map(|is_back| Total {
                stage: stage.into(),
                name: place.name.clone(),
                direction: DIRECTIONS[place.direction(is_back)],
                count: counts[usize::from(is_back)],
            })
        };
        self.places
            .iter()
            .zip(&*self.latest.lock().unwrap_or_else(PoisonError::into_inner))
            .flat_map(of_place)
            .collect()
    }
}

struct Counter {
    tally: Tally,
    objects: List,
    id: IdColumn,
    unseen_cell: Option<usize>,
    velocity_cell: Option<usize>,
    sizes: Sizes,
    anchor: f32,
    margin: f32,
    picture: Size,
}

impl Counter {
    fn position(&self, cells: &[f32]) -> Position {
        let edges @ [left, top, right, bottom] = edges(cells);
        // A box's lower edge gets no further than the picture's, and a line on the floor may be near that.
        let height = (bottom - top).min(if self.anchor == 1.0 { right - left } else { f32::MAX });
        Position { point: anchor(edges, self.anchor), margin: [right - left, height].map(|side| side * self.margin) }
    }

    /// A tracker's guess may overshoot a line, and so is not judged.
    fn is_seen(&self, cells: &[f32]) -> bool {
        self.unseen_cell.is_none_or(|cell| cells[cell] == 0.0)
    }

    /// Where an object that is gone must have been last, if it was on its way out of the picture.
    fn last_position(&self, cells: &[f32]) -> Option<Position> {
        let velocity = &cells[self.velocity_cell?..][..2];
        let sides = [self.picture.width, self.picture.height].map(|side| side as f32);
        let way_out = |axis: usize| {
            let room = if velocity[axis] > 0.0 { sides[axis] - cells[axis + 2] } else { cells[axis] };
            let speed = velocity[axis].abs();
            // One who stands at the edge has a velocity too, by noise.
            (speed > (cells[axis + 2] - cells[axis]) / 2.0).then(|| room / speed)
        };
        let time = way_out(0).into_iter().chain(way_out(1)).reduce(f32::min).filter(|&time| time <= LEAVING)?;
        Some(self.position(&[0, 1, 2, 3].map(|edge| cells[edge] + velocity[edge % 2] * time)))
    }

    fn run(&self, tile: &mut Tile) {
        let places = &self.tally.places;
        let input = tile.input(0);
        let mut ledger = Ledger::open(places, self.sizes, tile.state(), tile.stamp());
        let mut events = ListWriter::new(tile);
        let mut report = |Event { is_back, dwell }: Event, index: usize, total: u64, cells: &[f32]| {
            let Some(row) = events.next_row() else { return };
            let [kind, direction] = [places[index].kind(is_back), places[index].direction(is_back)];
            let (own, added) = row.split_at_mut(cells.len());
            own.copy_from_slice(cells);
            added[..4].copy_from_slice(&[kind as f32, index as f32, direction as f32, dwell]);
            Column::Serial.write(total.into(), &mut added[4..]);
        };
        for cells in self.objects.items_of(input).map(|item| item.cells()).filter(|cells| is_box(edges(cells))) {
            ledger.note(self.id.read(cells), cells, self.is_seen(cells).then(|| self.position(cells)), &mut report);
        }
        ledger.expire(memory_of(&self.objects), |cells| self.last_position(cells), &mut report);
        drop(events);

        let mut beside = tile.beside(0);
        let mut totals = ListWriter::new(&mut beside);
        for (index, is_back) in (0..places.len()).flat_map(|index| [(index, false), (index, true)]) {
            let mut row = [index as f32, places[index].direction(is_back) as f32, 0.0, 0.0];
            Column::Serial.write(ledger.totals(index)[usize::from(is_back)].into(), &mut row[2..]);
            totals.push_cells(&row);
        }
        let mut latest = self.tally.latest.lock().unwrap_or_else(PoisonError::into_inner);
        latest.clear();
        latest.extend((0..places.len()).map(|index| ledger.totals(index)));
    }
}

fn words(words: &[&str]) -> Column {
    Column::Word(words.iter().map(|&word| word.into()).collect())
}

impl Count {
    fn places(&self, size: Size) -> Result<Vec<Place>, StageError> {
        let count = self.lines.len() + self.zones.len();
        if !(1..=MOST_PLACES).contains(&count) {
            let help = format!("give 1 to {MOST_PLACES}, as in `lines = {{ door = [[400, 0], [400, 720]] }}`");
            return Err(StageError::new(format!("it has {count} lines and zones"), help).at("lines"));
        } else if let Some(name) = self.zones.keys().find(|name| self.lines.contains_key(*name)) {
            return Err(StageError::new(format!("a line and a zone are both named {name:?}"), "rename one").at("zones"));
        } else if self.lines.contains_key("") || self.zones.contains_key("") {
            return Err(StageError::new("a line or a zone has no name", "give it one").at("lines"));
        }
        let lines = self.lines.iter().map(|(name, ends)| (name, ends.line(&format!("line {name:?}"), size), "lines"));
        let zones = self.zones.iter().map(|(name, all)| (name, all.zone(&format!("zone {name:?}"), size), "zones"));
        lines
            .chain(zones)
            .map(|(name, points, key)| Ok(Place::new(name, points.map_err(|error| error.at(key))?)))
            .collect()
    }
}

impl Operation for Count {
    fn name(&self) -> &'static str {
        "count"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let spec = &inputs[0].spec;
        let places = self.places(spec.source_size())?;
        let objects = spec.content_as::<List>().filter(|list| holds_boxes(list));
        let (objects, id) = objects.and_then(|list| Some((list, IdColumn::of(list)?))).ok_or_else(|| {
            let message = format!("it takes boxes that have an `id`, but its input is {spec}");
            StageError::new(message, "put a `track-objects` stage before it").at("op")
        })?;
        let names = ("name", Column::Word(places.iter().map(|place| place.name.clone()).collect()));
        let direction = ("direction", words(&DIRECTIONS));
        let total = ("total", Column::Serial);
        let added =
            [("kind", words(&KINDS)), names.clone(), direction.clone(), ("dwell_s", Column::F32), total.clone()];
        let (columns, width) = extended(objects, &added)?;
        let events = List::new("events", columns, self.capacity)?;
        let accounts = places.len().next_power_of_two().max(LEAST_ACCOUNTS);
        let latest = Arc::new(Mutex::new(Vec::with_capacity(places.len())));
        let tally = Tally { places: places.into(), latest };
        let totals = List::new(TOTALS, [names, direction, total], 2 * accounts)?.with_notes(tally.clone());
        let sizes = Sizes { accounts, objects: 2 * objects.capacity(), width };
        let effort = 100 * tally.places.len() * objects.capacity();
        let cell_of = |name| objects.column(name).map(|(_, cell)| cell);
        let counter = Counter {
            tally,
            objects: objects.clone(),
            id,
            unseen_cell: cell_of("unseen_s"),
            velocity_cell: cell_of("vx").filter(|&cell| cell_of("vy") == Some(cell + 1)),
            sizes,
            anchor: self.anchor.share(),
            margin: within("margin", self.margin, 0.0..=2.0)?,
            picture: spec.source_size(),
        };
        let routine = Routine::new("count").undivided().with_state(Ledger::state_bytes(sizes));
        let routine = routine.with_effort(EngineKind::Cpu, effort, 0).on_cpu(move |tile| counter.run(tile));
        Ok(lowering.routine_with(routine, &[&inputs[0]], events.spec(spec), &[(TOTALS, totals.spec(spec))])?.0)
    }
}
