//! The frames that viewers have asked for. They are copies, and only the last few are kept.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use planeflow::{FrameSpec, Size};
use planeflow_pipelines::ops::picture_of_flow;
use planeflow_pipelines::watch::{self, Snapshot};
use planeflow_pipelines::{Control, Error, ErrorKind};
use serde_json::json;

use super::api::{json, lock, number};
use super::samples::Samples;
use super::shading::{Kind, Shading};
use crate::http::{Request, Response};

const MOST_KEPT: usize = 24;
const MOST_KEPT_BYTES: usize = 96 << 20;
const MOST_LISTS: usize = 8;
/// That wait for a frame, each with memory for it.
const MOST_WAITING: usize = 8;
const PATIENCE: Duration = Duration::from_secs(2);
/// Between two copies, for all viewers together. It bounds what the run's own streams do for them.
const SPACING: Duration = Duration::from_millis(25);

struct Kept {
    id: u64,
    snapshot: Snapshot,
    shading: Shading,
}

#[derive(Default)]
pub(super) struct Snapshots {
    /// The last to be used is first.
    kept: Mutex<VecDeque<Arc<Kept>>>,
    taken: AtomicU64,
    waiting: AtomicUsize,
    last_start: Mutex<Option<Instant>>,
    /// Held while a picture is made, so that viewers take one core at most.
    rendering: Mutex<()>,
}

/// The matrix from the picture's coordinates to its source's, in SVG's order, unless it has been warped.
fn to_source(spec: &FrameSpec) -> Option<[f64; 6]> {
    let [width, height] = [spec.size.width, spec.size.height].map(f64::from);
    let [origin, right, down] = [[0.0, 0.0], [width, 0.0], [0.0, height]].map(|corner| spec.to_source(corner));
    let [a, b] = [0, 1].map(|axis| (right[axis] - origin[axis]) / width);
    let [c, d] = [0, 1].map(|axis| (down[axis] - origin[axis]) / height);
    let is_straight = |[x, y]: [f64; 2]| {
        let found = spec.to_source([x, y]);
        (found[0] - a * x - c * y - origin[0]).hypot(found[1] - b * x - d * y - origin[1]) < 0.5
    };
    let checks = [[width, height], [width / 2.0, height / 2.0], [width / 4.0, height / 3.0]];
    (spec.content().is_none() && checks.into_iter().all(is_straight)).then_some([a, b, c, d, origin[0], origin[1]])
}

impl Snapshots {
    fn peek(&self, control: &Control, name: &str, lists: &[String]) -> Result<Snapshot, Error> {
        let mut last_start = lock(&self.last_start);
        std::thread::sleep(last_start.map_or(Duration::ZERO, |last| SPACING.saturating_sub(last.elapsed())));
        *last_start = Some(Instant::now());
        drop(last_start);
        let busy = || Error::new("too many snapshots are being taken", "try again").with_kind(ErrorKind::Unavailable);
        let has_room = self.waiting.fetch_add(1, Ordering::AcqRel) < MOST_WAITING;
        let taken = if has_room { watch::snapshot(control, name, lists, PATIENCE) } else { Err(busy()) };
        self.waiting.fetch_sub(1, Ordering::AcqRel);
        taken
    }

    pub(super) fn take(&self, control: &Control, request: &Request) -> Result<Response, Error> {
        let name =
            request.values("of").next().ok_or_else(|| Error::new("it lacks `of`", "name a source or a stage"))?;
        let snapshot =
            self.peek(control, name, &request.values("list").take(MOST_LISTS).cloned().collect::<Vec<_>>())?;
        let Snapshot { spec, stamp, lists, gains, surface } = &snapshot;
        let is_labels = watch::view(control)
            .is_some_and(|view| view.tables.iter().any(|table| table.name == *name && table.op == "segments"));
        let shading = Shading::new(spec, &Samples::new(surface, spec)?, is_labels);
        let id = self.taken.fetch_add(1, Ordering::Relaxed);
        let picture = picture_of_flow(spec).unwrap_or(spec);
        let [size, source_size] = [picture.size, spec.source_size()].map(|size| [size.width, size.height]);
        let described = json!({
            "id": id, "gives": spec.to_string(), "kind": Kind::of(spec), "size": size, "source_size": source_size,
            "sequence": stamp.sequence, "timestamp_ns": stamp.timestamp.as_nanos() as u64, "range": shading.range,
            "to_source": to_source(picture), "gains": gains, "lists": serde_json::Map::from_iter(lists.iter().cloned()),
        });
        let mut kept = lock(&self.kept);
        kept.push_front(Arc::new(Kept { id, snapshot, shading }));
        let bytes =
            |kept: &VecDeque<Arc<Kept>>| kept.iter().map(|own| own.snapshot.surface.layout().bytes()).sum::<usize>();
        while kept.len() > MOST_KEPT || kept.len() > 2 && bytes(&kept) > MOST_KEPT_BYTES {
            kept.pop_back();
        }
        Ok(json(200, described))
    }

    pub(super) fn part(&self, id: &str, part: &str, request: &Request) -> Result<Response, Error> {
        let mut kept = lock(&self.kept);
        let own = kept.iter().position(|own| own.id.to_string() == id).and_then(|index| kept.remove(index));
        let own = own.ok_or_else(|| {
            Error::new("that snapshot is no longer kept", "take another").with_kind(ErrorKind::Closed)
        })?;
        kept.push_front(own.clone());
        drop(kept);
        let Kept { snapshot: Snapshot { surface, spec, .. }, shading, .. } = &*own;
        let samples = Samples::new(surface, spec)?;
        let whole = samples.size;
        match part {
            "picture.jpg" | "picture.png" => {
                let width = number(request, "width")?.unwrap_or(whole.width).clamp(1, whole.width);
                let size = Size::new(width, (whole.height * width).div_ceil(whole.width));
                let is_png = part == "picture.png";
                let _rendering = lock(&self.rendering);
                let file = watch::encode(shading.render(spec, &samples, size), size, is_png)?;
                Ok(Response::new(200, if is_png { "image/png" } else { "image/jpeg" }, file))
            }
            "pixel" => {
                let place = number(request, "x")?
                    .zip(number(request, "y")?)
                    .filter(|&(x, y)| x < whole.width && y < whole.height);
                let (x, y) = place
                    .ok_or_else(|| Error::new("that is no pixel of it", format!("give `x` and `y` within {whole}")))?;
                let values: Vec<f32> = (0..samples.channels()).map(|channel| samples.get(channel, x, y)).collect();
                Ok(json(200, json!({ "values": values })))
            }
            "histogram" => {
                Ok(json(200, json!({ "range": shading.range, "counts": shading.histogram(spec, &samples) })))
            }
            _ => Err(Error::new("a snapshot has no such part", "ask for picture.jpg, picture.png, pixel or histogram")),
        }
    }
}
