//! Where each family of detectors keeps its scores and its boxes.

use planeflow::Size;
use planeflow::routine::Input;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arrays::Part;
use super::best::{Best, Candidate};

/// How a detector's outputs are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BoxLayout {
    /// YOLOv8 and YOLO11: `[batch, 4 + classes, boxes]`, with centres and sizes in pixels.
    Yolo,
    /// YOLOv5 and YOLOv7: `[batch, boxes, 5 + classes]`, with the chance of any object after each box.
    YoloV5,
    /// YOLOs that need no NMS: `[batch, boxes, 6]`, with two corners, a score and a class.
    YoloEndToEnd,
    /// DETR: logits of `[batch, boxes, classes + 1]`, then centres and sizes from 0 to 1 of `[batch, boxes, 4]`.
    Detr,
    /// RT-DETR and Deformable DETR: as DETR, but each class has its own score, and none stands for no object.
    DetrSigmoid,
}

/// `libm`'s functions give the same bits on every processor.
pub(super) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + libm::expf(-logit))
}

/// What gives one of `logits` its share of 1.
pub(super) fn softmax(logits: &[f32]) -> impl Fn(f32) -> f32 + use<> {
    let most = logits.iter().copied().fold(f32::MIN, f32::max);
    let total: f32 = logits.iter().map(|logit| libm::expf(logit - most)).sum();
    move |logit| libm::expf(logit - most) / total
}

/// The first of the largest, with its index.
#[inline(always)]
fn largest(values: impl Iterator<Item = f32>) -> (u32, f32) {
    (0..).zip(values).fold((0, f32::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best })
}

/// A detector's outputs for one picture.
pub(super) struct Head {
    layout: BoxLayout,
    scores: Part,
    boxes: Part,
    size: Size,
}

impl BoxLayout {
    pub(super) fn shapes(self) -> &'static str {
        match self {
            Self::Yolo => "one output of [batch, 4 + classes, boxes]",
            Self::YoloV5 => "one output of [batch, boxes, 5 + classes]",
            Self::YoloEndToEnd => "one output of [batch, boxes, 6]",
            Self::Detr | Self::DetrSigmoid => "logits of [batch, boxes, classes] and boxes of [batch, boxes, 4]",
        }
    }
}

impl Head {
    /// `None` unless `parts` are of `layout`. The network saw a picture of `size`.
    pub(super) fn new(layout: BoxLayout, parts: &[Part], size: Size) -> Option<Self> {
        let shapes: Vec<&[usize]> = parts.iter().map(|part| &part.shape[..]).collect();
        let is_detr = matches!(layout, BoxLayout::Detr | BoxLayout::DetrSigmoid);
        // The two older YOLO layouts are each other's transpose, and both have more boxes than classes.
        let [scores, boxes] = match (layout, &shapes[..]) {
            (BoxLayout::Yolo, [[values, boxes]]) if (5..=*boxes).contains(values) => [0, 0],
            (BoxLayout::YoloV5, [[boxes, values]]) if (6..=*boxes).contains(values) => [0, 0],
            (BoxLayout::YoloEndToEnd, [[_, 6]]) => [0, 0],
            (_, [[count, _], [same, 4]]) if is_detr && count == same => [0, 1],
            (_, [[count, 4], [same, _]]) if is_detr && count == same => [1, 0],
            _ => return None,
        };
        let head = Self { layout, scores: parts[scores].clone(), boxes: parts[boxes].clone(), size };
        (head.classes() != Some(0)).then_some(head)
    }

    /// How many there are, if the shapes tell.
    pub(super) fn classes(&self) -> Option<usize> {
        match self.layout {
            BoxLayout::Yolo => Some(self.scores.shape[0] - 4),
            BoxLayout::YoloV5 => Some(self.scores.shape[1] - 5),
            BoxLayout::YoloEndToEnd => None,
            BoxLayout::Detr => Some(self.scores.shape[1] - 1),
            BoxLayout::DetrSigmoid => Some(self.scores.shape[1]),
        }
    }

    /// Offers each box that scores above `threshold`.
    #[inline(always)]
    pub(super) fn find(&self, input: Input, threshold: f32, best: &mut Best) {
        let (values, length) = (self.scores.of(input), self.scores.shape[1]);
        let mut offer = |index: usize, (class, score): (u32, f32)| {
            if score > threshold {
                best.offer(Candidate { score, index: index as u32, class });
            }
        };
        if self.layout == BoxLayout::Yolo {
            // Nearly all boxes are empty, so a run of them is passed over by its largest scores.
            const RUN: usize = 256;
            let classes = || values.chunks_exact(length).skip(4);
            for first in (0..length).step_by(RUN) {
                let mut most = [f32::NEG_INFINITY; RUN];
                for scores in classes() {
                    for (most, &score) in most.iter_mut().zip(&scores[first..]) {
                        *most = if score > *most { score } else { *most };
                    }
                }
                for (index, _) in (first..length).zip(most).filter(|&(_, most)| most > threshold) {
                    offer(index, largest(classes().map(|scores| scores[index])));
                }
            }
            return;
        }
        for (index, row) in values.chunks_exact(length).enumerate() {
            match self.layout {
                BoxLayout::YoloV5 if row[4] > threshold => {
                    offer(index, largest(row[5..].iter().map(|score| score * row[4])))
                }
                BoxLayout::YoloEndToEnd => offer(index, (row[5] as u32, row[4])),
                BoxLayout::Detr => {
                    let (class, logit) = largest(row[..length - 1].iter().copied());
                    offer(index, (class, softmax(row)(logit)));
                }
                BoxLayout::DetrSigmoid => {
                    (0..).zip(row).for_each(|(class, &logit)| offer(index, (class, sigmoid(logit))))
                }
                _ => {}
            }
        }
    }

    /// The left, top, right and bottom of a box, in the network's picture.
    pub(super) fn edges(&self, input: Input, index: usize) -> [f64; 4] {
        let (values, length) = (self.boxes.of(input), self.boxes.shape[1]);
        let at = |value| if self.layout == BoxLayout::Yolo { value * length + index } else { index * length + value };
        let [x, y, width, height] = [0, 1, 2, 3].map(|value| f64::from(values[at(value)]));
        let [across, down] = match self.layout {
            BoxLayout::YoloEndToEnd => return [x, y, width, height],
            BoxLayout::Yolo | BoxLayout::YoloV5 => [1.0; 2],
            BoxLayout::Detr | BoxLayout::DetrSigmoid => [self.size.width, self.size.height].map(f64::from),
        };
        [(x - width / 2.0) * across, (y - height / 2.0) * down, (x + width / 2.0) * across, (y + height / 2.0) * down]
    }
}
