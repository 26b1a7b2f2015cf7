//! Where each family of detectors keeps what, among its outputs.

use super::head::{Extra, Form, Head, Scoring, Units, View};
use super::layout::{BoxLayout, CornerOrder, Task, fills_grids};
use crate::ops::network::arrays::{Outputs, Part};
use crate::ops::network::onnx::Ending;

/// The weights of a YOLO's mask, unless its outputs or its classes tell.
const USUAL_WEIGHTS: usize = 32;

/// A model's outputs, with all else that is known of it.
pub(super) struct Reader<'a> {
    pub(super) outputs: &'a Outputs<'a>,
    pub(super) task: Task,
    /// A pose's points, and the numbers of each.
    pub(super) keypoints: [usize; 2],
    /// How many classes the file names.
    pub(super) classes: Option<usize>,
    pub(super) order: Option<CornerOrder>,
}

/// `part` as a row for each box.
fn rows(part: &Part) -> View {
    View::new(part.first, part.len() / part.shape.first().unwrap_or(&1), 1)
}

/// The only one, or else the only one whose name has one of `words`.
fn pick<'a>(parts: impl Iterator<Item = &'a Part>, words: &[&str]) -> Option<&'a Part> {
    let mut parts: Vec<&Part> = parts.collect();
    if parts.len() > 1 {
        parts.retain(|part| part.is_called(words) && !part.is_called(&["raw", "multiclass", "enc", "init"]));
    }
    if let [only] = parts[..] { Some(only) } else { None }
}

/// Maps that are `part`'s last two axes.
fn with_maps(head: Head, part: &Part, extra: Extra, mask_level: f32) -> Head {
    let &[height, width] = part.shape.last_chunk().unwrap_or(&[1; 2]);
    let maps = View::new(part.first, width * height, 1);
    Head { maps, map_size: [width as u32, height as u32], extra, mask_level, ..head }
}

impl Reader<'_> {
    fn size(&self) -> [f64; 2] {
        let size = self.outputs.picture.size;
        [size.width, size.height].map(f64::from)
    }

    fn of_rank(&self, rank: usize) -> impl Iterator<Item = &Part> {
        self.outputs.own_parts().filter(move |part| part.shape.len() == rank)
    }

    /// The one table of a model that has everything in one, and its two sides.
    fn table(&self) -> Option<(&Part, [usize; 2])> {
        let tables: Vec<&Part> = self.of_rank(2).filter(|part| !part.is_shared).collect();
        let [table] = tables[..] else { return None };
        self.of_rank(1).all(|part| part.len() == 1).then_some((table, [table.shape[0], table.shape[1]]))
    }

    /// A segmenting YOLO's maps, which every mask is a sum of.
    pub(super) fn prototypes(outputs: &Outputs) -> Option<Part> {
        pick(outputs.own_parts().filter(|part| part.shape.len() == 3), &["proto"]).cloned()
    }

    pub(super) fn takes_target_size(&self) -> bool {
        self.outputs.file().is_some_and(|file| file.inputs.iter().any(|port| port.name == "orig_target_sizes"))
    }

    /// What Ultralytics' metadata says.
    pub(super) fn stated_layout(&self) -> Option<BoxLayout> {
        let file = self.outputs.file().filter(|file| file.note("task").is_some())?;
        let has_nms = file.note("args").is_some_and(|arguments| arguments.contains("'nms': True"));
        let layout = match () {
            () if file.is_rt_detr() => BoxLayout::RtDetr,
            () if has_nms || file.note("end2end") == Some("True") => BoxLayout::YoloEndToEnd,
            () => BoxLayout::Yolo,
        };
        self.head(layout).map(|_| layout)
    }

    /// `head`, with what its task adds at the end of each box's `numbers`. Returns how many are left for scores.
    fn with_task(&self, head: Head, numbers: usize, before: usize) -> Option<(Head, usize)> {
        let prototypes = Self::prototypes(self.outputs);
        let (extra, shape) = match self.task {
            Task::Detect => (Extra::None, [0; 2]),
            Task::Pose => (Extra::Keypoints, self.keypoints),
            Task::Obb => (Extra::Angle, [1; 2]),
            Task::Segment => {
                let scores = if head.scoring == Scoring::Given { Some(0) } else { self.classes };
                let left = scores.and_then(|scores| numbers.checked_sub(before + scores));
                (Extra::None, [prototypes.as_ref().map(|it| it.shape[0]).or(left).unwrap_or(USUAL_WEIGHTS), 1])
            }
        };
        let scores = numbers.checked_sub(before + shape[0] * shape[1])?;
        let extras = head.boxes.skipping(before + scores);
        let head = Head { extra, extras, extra_shape: shape.map(|side| side as u32), ..head };
        let prototypes = prototypes.filter(|_| self.task == Task::Segment);
        Some((prototypes.map_or(head, |part| with_maps(head, &part, Extra::Weights, 0.0)), scores))
    }

    /// A table of a box, perhaps the chance of any object, and each class's chance.
    fn dense(&self, mut head: Head, numbers: usize, has_objectness: bool) -> Option<Head> {
        let before = 4 + usize::from(has_objectness);
        head.scoring = Scoring::Best;
        head.scores = head.boxes.skipping(before);
        head.objectness = if has_objectness { head.boxes.skipping(4) } else { View::ABSENT };
        let (head, classes) = self.with_task(head, numbers, before)?;
        let is_fit = classes > 0 && self.classes.is_none_or(|named| named == classes);
        is_fit.then_some(Head { columns: classes as u32, ..head })
    }

    /// A table of a box, its score and its class.
    fn listed(&self, head: Head, numbers: usize) -> Option<Head> {
        let head = Head { scores: head.boxes.skipping(4), class: head.boxes.skipping(5), ..head };
        self.with_task(head, numbers, 6).filter(|&(_, left)| left == 0).map(|(head, _)| head)
    }

    /// A table of the whole batch's boxes, each after its slot, with the score and the class in those columns.
    fn flat(&self, [score, class]: [usize; 2]) -> Option<Head> {
        let [part @ Part { shape, .. }] = &self.outputs.parts[..] else { return None };
        let [count, 7] = shape[..] else { return None };
        let all = rows(part);
        let head = Head::new(self.size(), count, all.skipping(1), Form::Corners, Units::Pixels);
        let slot = if part.is_shared { self.outputs.slot as u32 } else { 0 };
        let head = Head { picture: all, slot, scores: all.skipping(score), class: all.skipping(class), ..head };
        (part.is_shared || self.outputs.slots() > 1).then_some(head)
    }

    /// A table of boxes and one of their classes' scores. If both have 4 columns and no telling name, scores are first.
    fn pair(&self, form: Form, units: Units) -> Option<(Head, &Part)> {
        let of_four = || self.of_rank(2).filter(|part| part.shape[1] == 4);
        let boxes = pick(of_four(), &["box", "dets"]).or(of_four().last())?;
        let others = self.of_rank(2).filter(|part| part.first != boxes.first && part.shape[0] == boxes.shape[0]);
        let scores = pick(others, &["logit", "score", "label"]).filter(|part| !part.is_whole && !part.is_shared)?;
        let head = Head::new(self.size(), boxes.shape[0], rows(boxes), form, units);
        Some((Head { scores: rows(scores), columns: scores.shape[1] as u32, scoring: Scoring::Best, ..head }, scores))
    }

    fn detr(&self, scoring: Scoring) -> Option<Head> {
        let (head, logits) = self.pair(Form::CentreAndSize, Units::Small)?;
        let head = match (logits.ending, scoring) {
            (Ending::Sigmoid, Scoring::Sigmoid) => head,
            (Ending::Softmax, Scoring::Softmax) => Head { columns: head.columns - 1, ..head },
            (Ending::Sigmoid | Ending::Softmax, _) => return None,
            _ => Head { scoring, ..head },
        };
        let masks = pick(self.of_rank(3).filter(|part| part.shape[0] == logits.shape[0]), &["mask"]);
        let head =
            masks.filter(|part| part.is_called(&["mask"])).map_or(head, |it| with_maps(head, it, Extra::Map, 0.0));
        (head.classes() != Some(0)).then_some(head)
    }

    fn corners(&self, boxes: &Part) -> Form {
        let is_tensorflows = self.outputs.file().is_some_and(|file| file.producer.starts_with("tf"));
        match self.order {
            Some(CornerOrder::Yx) => Form::SwappedCorners,
            None if is_tensorflows || boxes.is_called(&["detection_boxes", "tflite"]) => Form::SwappedCorners,
            _ => Form::Corners,
        }
    }

    /// Boxes, and for each a score and a class. Those two go by their names, else by their types, else in that order.
    fn apart(&self, units: Units) -> Option<Head> {
        let boxes = pick(self.of_rank(2).filter(|part| (4..=5).contains(&part.shape[1])), &["box", "dets"])?;
        let count = boxes.shape[0];
        let of_boxes = || self.outputs.own_parts().filter(|part| part.shape.first() == Some(&count));
        let lists = || of_boxes().filter(|part| part.len() == count && !part.is_called(&["num", "count"]));
        let whole = || pick(lists().filter(|part| part.is_whole), &[]);
        let class = pick(lists(), &["class", "label"]).or_else(whole).or(lists().nth(1))?;
        let scores = match boxes.shape[1] {
            5 => rows(boxes).skipping(4),
            _ => rows(pick(lists().filter(|part| part.first != class.first), &["score", "conf"])?),
        };
        let is_limit = |part: &&Part| part.len() == 1 && (count > 1 || part.is_called(&["num", "count"]));
        let limit = self.outputs.own_parts().find(is_limit).map_or(View::ABSENT, rows);
        let head = Head::new(self.size(), count, rows(boxes), self.corners(boxes), units);
        let head = Head { scores, class: rows(class), limit, ..head };
        let extra = |part: &Part| match part.shape[1..] {
            [1, _, _] => Some(with_maps(head, part, Extra::Map, 0.5)),
            [points, 3] => {
                Some(Head { extra: Extra::Keypoints, extras: rows(part), extra_shape: [points as u32, 3], ..head })
            }
            _ => None,
        };
        Some(of_boxes().find_map(extra).unwrap_or(head))
    }

    /// Corners, and each class's chance from `first_class` on.
    fn chances(&self, units: Units, first_class: u32) -> Option<Head> {
        let (head, scores) = self.pair(Form::Corners, units)?;
        let form = self.of_rank(2).find(|part| part.first != scores.first).map_or(Form::Corners, |it| self.corners(it));
        let is_fit = head.columns > first_class && !scores.is_called(&["logit", "label"]);
        is_fit.then_some(Head { first_class, form, ..head })
    }

    fn rt_detr(&self) -> Option<Head> {
        if let Some((table, [count, numbers])) = self.table() {
            let head = Head::new(self.size(), count, rows(table), Form::CentreAndSize, Units::Small);
            // Newer exports give a score and a class, which has the shape of two classes' scores.
            let listed = self.listed(head, numbers);
            let dense = self.dense(head, numbers, false);
            return if table.ending == Ending::Concat(3) { listed.or(dense) } else { dense.or(listed) };
        }
        let Some(head) = self.apart(Units::Pixels) else { return self.detr(Scoring::Sigmoid) };
        let target = self.outputs.notes().and_then(|notes| notes.target_size).unwrap_or(head.size);
        Some(Head { scale: [0, 1].map(|axis| head.size[axis] / target[axis]), ..head })
    }

    /// `None` unless the outputs have the shapes of `layout`.
    pub(super) fn head(&self, layout: BoxLayout) -> Option<Head> {
        let by_rows = |form, units| {
            let (table, [count, numbers]) = self.table()?;
            Some((Head::new(self.size(), count, rows(table), form, units), numbers))
        };
        // The two older YOLO layouts are each other's transpose, and both have more boxes than classes.
        let is_tall = |(head, numbers): &(Head, usize)| *numbers <= head.count as usize;
        match layout {
            BoxLayout::Auto => None,
            BoxLayout::Yolo => {
                let (table, [numbers, count]) = self.table()?;
                let view = View::new(table.first, 1, count);
                let is_wide = numbers <= count || self.classes.is_some() || fills_grids(count, self.size(), 1);
                self.dense(Head::new(self.size(), count, view, Form::CentreAndSize, Units::Pixels), numbers, false)
                    .filter(|_| is_wide)
            }
            BoxLayout::YoloV5 => {
                let (head, numbers) = by_rows(Form::CentreAndSize, Units::Pixels).filter(is_tall)?;
                self.dense(head, numbers, true)
            }
            BoxLayout::Yolox => {
                let (head, numbers) = by_rows(Form::Cells, Units::Small)?;
                self.dense(head, numbers, true).filter(|_| fills_grids(head.count as usize, head.size, 1))
            }
            BoxLayout::YoloEndToEnd => {
                let form = if self.task == Task::Obb { Form::CentreAndSize } else { Form::Corners };
                let (head, numbers) = by_rows(form, Units::Pixels)?;
                self.listed(head, numbers)
            }
            BoxLayout::YoloV7EndToEnd => self.flat([6, 5]),
            BoxLayout::YoloNas => {
                self.flat([5, 6]).or_else(|| self.apart(Units::Pixels)).or_else(|| self.chances(Units::Pixels, 0))
            }
            BoxLayout::Detr => self.detr(Scoring::Softmax),
            BoxLayout::DetrSigmoid | BoxLayout::RfDetr => self.detr(Scoring::Sigmoid),
            BoxLayout::RtDetr => self.rt_detr(),
            BoxLayout::Ssd => self.apart(Units::Either).or_else(|| self.chances(Units::Either, 1)),
        }
    }
}
