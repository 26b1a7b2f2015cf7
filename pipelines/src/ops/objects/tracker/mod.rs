//! The `track-objects` stage.

mod assignment;
mod kalman;
mod tracks;

use planeflow::EngineKind;
use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Absent, Lowering, Operation, Picture, StageError};
use planeflow::routine::{Routine, Tile};
use schemars::JsonSchema;
use serde::Deserialize;
use tracks::{Settings, Track, Tracks};

use crate::ops::items::{box_columns, boxes_in, extended, is_box, overflow};
use crate::ops::within;

/// The further output that has every place where an object may be.
pub(in crate::ops) const ALL: &str = "all";
const USUAL_MEMORY: f32 = 2.0;

/// Follows boxes from frame to frame, by their timestamps, and lists them as `objects`. Beside a box's columns, each has
/// an `id` that is never used again, its velocity `vx` and `vy` in pixels a second, its `age_s`, and the `unseen_s` for
/// which the detector has missed it. It runs on every frame, and moves the objects on where the detector does not.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct TrackObjects {
    /// The score that a box needs to start an object. A weaker one can only carry one on. 0.4 by default.
    #[schemars(extend("live" = true))]
    pub threshold: f32,
    /// For how many seconds an object that the detector misses can come back with its `id`. 2 by default.
    #[schemars(extend("live" = true))]
    pub memory_s: f32,
    /// For how many of those it is still listed, where it is thought to be. 0.2 by default.
    #[schemars(extend("live" = true))]
    pub coast_s: f32,
    /// The most objects. New ones that find no room are counted as overflow. 500 by default.
    pub capacity: usize,
}

impl Default for TrackObjects {
    fn default() -> Self {
        Self { threshold: 0.4, memory_s: USUAL_MEMORY, coast_s: 0.2, capacity: 500 }
    }
}

/// A note on a list of objects.
#[derive(Clone, Deserialize, serde::Serialize)]
pub(in crate::ops) struct Memory(f32);

/// For how many seconds an `id` of `list` may be away and come back.
pub(in crate::ops) fn memory_of(list: &List) -> f32 {
    list.notes().map_or(USUAL_MEMORY, |&Memory(seconds)| seconds)
}

struct Tracker {
    settings: Settings,
    boxes: List,
    /// The cell of each point's x, in columns such as `keypoints`.
    points: Vec<usize>,
}

impl Tracker {
    /// The part of its box that is in the picture, unless there is none.
    fn visible(&self, track: &Track) -> Option<[f32; 4]> {
        let [left, top, right, bottom] = track.estimate.edges();
        let [width, height] = self.settings.picture;
        Some([left.max(0.0), top.max(0.0), right.min(width), bottom.min(height)]).filter(|&edges| is_box(edges))
    }

    fn list_objects(&self, tracks: &Tracks, list: &mut ListWriter) {
        let clock = tracks.clock();
        for (track, cells) in tracks.all().filter(|(track, _)| track.is_listed(clock, self.settings.coast)) {
            let Some((edges, row)) = self.visible(track).and_then(|edges| Some((edges, list.next_row()?))) else {
                continue;
            };
            let (own, added) = row.split_at_mut(cells.len());
            own.copy_from_slice(cells);
            own[..4].copy_from_slice(&edges);
            own[5] = track.class;
            for (&x, axis) in self.points.iter().flat_map(|x| [(x, 0), (x, 1)]) {
                own[x + axis] += track.estimate.center[axis] - track.seen_at[axis];
            }
            let [vx, vy] = track.estimate.velocity;
            Column::Serial.write(track.id.into(), added);
            added[2..6].copy_from_slice(&[vx, vy, clock.since(track.first_seen), clock.since(track.last_seen)]);
        }
    }

    fn run(&self, tile: &mut Tile) {
        let input = tile.input(0);
        let mut tracks = Tracks::new(self.settings, tile.state());
        tracks.advance(tile.stamp());
        let mut left_out = overflow(input);
        if !tile.is_absent(0) {
            left_out +=
                tracks.observe(self.boxes.items_of(input).len(), |index| input.row(0, index + 1), tile.scratch());
        }
        let mut objects = ListWriter::new(tile);
        self.list_objects(&tracks, &mut objects);
        objects.add_overflow(left_out);
        drop(objects);

        let mut beside = tile.beside(0);
        let mut all = ListWriter::new(&mut beside);
        self.boxes.items_of(input).for_each(|item| all.push_cells(&item.cells()[..6]));
        for (track, cells) in tracks.all().filter(|(track, _)| track.last_seen != tracks.clock().now) {
            if let Some([left, top, right, bottom]) = self.visible(track) {
                all.push_cells(&[left, top, right, bottom, cells[4], track.class]);
            }
        }
        all.add_overflow(left_out);
    }
}

fn point_cells(list: &List) -> Vec<usize> {
    let of_column = |(name, _): &(&str, Column)| match list.column(name)? {
        (&Column::Points { count, numbers: numbers @ 2.. }, first) => Some((first..).step_by(numbers).take(count)),
        _ => None,
    };
    list.columns().iter().filter_map(of_column).flatten().collect()
}

impl Operation for TrackObjects {
    fn name(&self) -> &'static str {
        "track-objects"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn when_absent(&self, _: usize) -> Option<Absent> {
        Some(Absent::Empty)
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let boxes = boxes_in(&inputs[0])?;
        let spec = &inputs[0].spec;
        let added = [("id", Column::Serial)]
            .into_iter()
            .chain(["vx", "vy", "age_s", "unseen_s"].map(|name| (name, Column::F32)));
        let (columns, width) = extended(boxes, &added.collect::<Vec<_>>())?;
        let objects = List::new("objects", columns, self.capacity)?.with_notes(Memory(self.memory_s));
        let most = (boxes.capacity() + self.capacity).min(List::MAX_CAPACITY);
        let all = List::new("boxes", box_columns(boxes.columns()[5].1.clone()), most)?;
        let settings = Settings {
            threshold: within("threshold", self.threshold, 0.0..=1.0)?,
            memory: within("memory_s", self.memory_s, 0.0..=3600.0)?,
            coast: within("coast_s", self.coast_s, 0.0..=3600.0)?,
            capacity: self.capacity,
            width,
            picture: [spec.source_size().width as f32, spec.source_size().height as f32],
        };
        let tracker = Tracker { settings, boxes: boxes.clone(), points: point_cells(boxes) };
        let routine = Routine::new("track-objects").undivided().with_state(Tracks::state_bytes(settings));
        let routine = routine.with_scratch(Tracks::scratch_bytes(settings, boxes.capacity()));
        let routine =
            routine.with_effort(EngineKind::Cpu, 1000 * self.capacity, 0).on_cpu(move |tile| tracker.run(tile));
        Ok(lowering.routine_with(routine, &[&inputs[0]], objects.spec(spec), &[(ALL, all.spec(spec))])?.0)
    }
}
