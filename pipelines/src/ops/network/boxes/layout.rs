//! The families of detectors, and telling from a model which it is of.

use std::fmt;

use planeflow::error::{ErrorKind, Explanation};
use planeflow::primitive::StageError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::families::Reader;
use super::head::{Form, Head, Scoring, Units, levels};

/// How a detector's outputs are laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BoxLayout {
    /// The one that the model's file states, or the only one that suits its outputs.
    #[default]
    Auto,
    /// YOLOv8 and YOLO11: `[batch, 4 + classes, boxes]`, with centres and sizes in pixels.
    Yolo,
    /// YOLOv5 and YOLOv7: `[batch, boxes, 5 + classes]`, with the chance of any object after each box.
    YoloV5,
    /// The same shape, with offsets from a grid and logarithms of sizes.
    Yolox,
    /// YOLOs that need no NMS, or have their own: `[batch, boxes, 6]`, with two corners, a score and a class.
    YoloEndToEnd,
    /// YOLOv7 with its own NMS: `[boxes, 7]`, with the slot, two corners, a class and a score.
    YoloV7EndToEnd,
    /// YOLO-NAS's exports: corners in pixels and scores apart, or `[boxes, 7]` with the score before the class.
    YoloNas,
    /// DETR: logits of `[batch, boxes, classes + 1]`, then centres and sizes from 0 to 1 of `[batch, boxes, 4]`.
    Detr,
    /// Deformable DETR: as DETR, but each class has its own score, and none stands for no object.
    DetrSigmoid,
    /// RT-DETR and D-FINE, as Ultralytics, Transformers or their authors export them.
    RtDetr,
    /// RF-DETR, which is laid out as Deformable DETR is.
    RfDetr,
    /// Corners, scores and classes as outputs of their own, as SSD, the R-CNNs and TensorRT's NMS give them.
    Ssd,
}

/// What a YOLO gives beside boxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Task {
    /// Nothing.
    Detect,
    /// A `mask`.
    Segment,
    /// `keypoints`.
    Pose,
    /// The `corners` of a turned box.
    Obb,
}

/// The order of a corner's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CornerOrder {
    /// As most models have it.
    Xy,
    /// As TensorFlow's have it.
    Yx,
}

/// As a pipeline file has it, in quotes.
impl fmt::Display for BoxLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde_json::json!(self).fmt(f)
    }
}

impl BoxLayout {
    const ALL: [Self; 11] = [
        Self::Yolo,
        Self::YoloV5,
        Self::Yolox,
        Self::YoloEndToEnd,
        Self::YoloV7EndToEnd,
        Self::Detr,
        Self::DetrSigmoid,
        Self::RtDetr,
        Self::RfDetr,
        Self::Ssd,
        Self::YoloNas,
    ];

    fn shapes(self) -> &'static str {
        match self {
            Self::Auto => "no shapes",
            Self::Yolo => "one output of [batch, 4 + classes, boxes]",
            Self::YoloV5 => "one output of [batch, boxes, 5 + classes]",
            Self::Yolox => "one output of [batch, boxes, 5 + classes], with a box for each cell of its grids",
            Self::YoloEndToEnd => "one output of [batch, boxes, 6]",
            Self::YoloV7EndToEnd => "one output of [boxes, 7]",
            Self::Detr | Self::DetrSigmoid | Self::RfDetr => {
                "logits of [batch, boxes, classes] and boxes of [batch, boxes, 4]"
            }
            Self::RtDetr => "one output of [batch, boxes, 4 + classes], or boxes of [batch, boxes, 4] and their scores",
            Self::Ssd | Self::YoloNas => "boxes of [batch, boxes, 4], and their scores",
        }
    }
}

/// Whether a YOLO for a picture of `size` has `count` boxes, with `anchors` in each cell.
pub(super) fn fills_grids(count: usize, size: [f64; 2], anchors: usize) -> bool {
    let cells: Vec<usize> = levels(size).map(|[.., all]| anchors * all as usize).collect();
    [&cells[..3], &cells[..]].iter().any(|cells| cells.iter().sum::<usize>() == count)
}

/// Whether real models of `layout` have the outputs that `head` was read from. Many more could have.
fn is_usual(layout: BoxLayout, head: &Head, reader: &Reader) -> bool {
    let is_dense = |anchors| fills_grids(head.count as usize, head.size, anchors);
    let has_name = |name: &str| reader.outputs.parts.iter().any(|part| part.name == name);
    let is_few = head.count <= 1000 && !is_dense(1) && !is_dense(3);
    let has_parts = reader.outputs.parts.len() > 1;
    match layout {
        BoxLayout::YoloV5 => !is_few,
        BoxLayout::YoloEndToEnd => !is_dense(1) && !is_dense(3),
        BoxLayout::Detr | BoxLayout::DetrSigmoid => is_few && !has_name("dets"),
        BoxLayout::RfDetr => has_name("dets"),
        BoxLayout::RtDetr if has_parts => reader.takes_target_size(),
        BoxLayout::RtDetr => is_few && head.columns != 2 && !reader.outputs.parts[0].is_shared,
        BoxLayout::Ssd => !reader.takes_target_size() && (head.scoring == Scoring::Given || !is_few),
        BoxLayout::YoloNas => !has_parts || head.scoring == Scoring::Best && is_dense(1),
        _ => true,
    }
}

/// Whether the number of boxes is another family's: a box for each place, or a few hundred queries.
fn is_miscounted(layout: BoxLayout, head: &Head) -> bool {
    let is_dense = [1, 3].iter().any(|&anchors| fills_grids(head.count as usize, head.size, anchors));
    let are_queries = [100, 300].contains(&head.count);
    match layout {
        // With one class, it has the shape of a list of found boxes.
        BoxLayout::YoloV5 => !is_dense && (are_queries || head.columns == 1 && head.count <= 1000),
        BoxLayout::Detr | BoxLayout::DetrSigmoid | BoxLayout::RtDetr | BoxLayout::RfDetr => is_dense && !are_queries,
        _ => false,
    }
}

fn either(layouts: &[BoxLayout]) -> String {
    layouts.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")
}

/// The layouts that the outputs have the shapes of: the usual ones, if there are any.
fn suitable(reader: &Reader) -> Vec<BoxLayout> {
    let heads = BoxLayout::ALL.into_iter().filter_map(|layout| Some((layout, reader.head(layout)?)));
    let (usual, others): (Vec<_>, Vec<_>) = heads.partition(|(layout, head)| is_usual(*layout, head, reader));
    if usual.is_empty() { others } else { usual }.into_iter().map(|(layout, _)| layout).collect()
}

/// Reads the outputs as `wanted`, unless the model says or shows otherwise.
pub(super) fn choose(wanted: BoxLayout, reader: &Reader) -> Result<Head, StageError> {
    let outputs = reader.outputs;
    let stated = reader.stated_layout();
    let suitable = stated.map_or_else(|| suitable(reader), |stated| vec![stated]);
    let refuse = |problem: String| {
        let error = match &suitable[..] {
            [] => StageError::new(problem, "name only a detector's outputs in `infer`'s `outputs`, and check `task`"),
            [only] => StageError::new(format!("{problem}, which is {only}"), "set `layout` to that, or remove it"),
            all => StageError::new(format!("{problem}, which is {}", either(all)), "set `layout` to the model's"),
        };
        Err(error.at("layout"))
    };
    let layout = match (wanted, &suitable[..]) {
        (BoxLayout::Auto, &[only]) => only,
        (BoxLayout::Auto, []) => return refuse(format!("no layout has {outputs}")),
        (BoxLayout::Auto, _) => return refuse(format!("it has no `layout`, and its input is {outputs}")),
        _ => wanted,
    };
    match reader.head(layout) {
        None => refuse(format!("{layout} has {}, but its input is {outputs}", layout.shapes())),
        Some(_) if stated.is_some_and(|stated| stated != layout) => {
            refuse(format!("{layout} is not the layout that the model's file states"))
        }
        Some(head) if is_miscounted(layout, &head) => {
            refuse(format!("{layout} would not have {} boxes, but its input is {outputs}", head.count))
        }
        Some(head) => Ok(head),
    }
}

/// What each [`Fault`](super::head::Fault) of `head` means.
pub(super) fn faults(head: &Head) -> [Explanation; 4] {
    let is_gridded = fills_grids(head.count as usize, head.size, 1);
    let units = match (head.units, head.form) {
        (_, Form::Cells) => r#"boxes are in pixels already, as "yolo-v5" has them"#,
        (Units::Small, _) => r#"boxes are in pixels, as "yolo-end-to-end", "yolo-v5" and "ssd" have them"#,
        _ if is_gridded && head.objectness.is_there() => r#"boxes are not in pixels, but as "yolox" has them"#,
        _ => r#"boxes are not in pixels, but as "rt-detr" or "ssd" has them"#,
    };
    let scoring = match head.scoring {
        Scoring::Softmax => r#"scores are not DETR's, but as "detr-sigmoid", "rf-detr" or "ssd" has them"#,
        _ => r#"scores are not each class's logit, but as "detr" or "ssd" has them"#,
    };
    let score = r#"scores are above 1, as if it had the `task` "segment", "pose" or "obb""#;
    let class = r#"classes are fractions, as if it were "yolo-v5", "rt-detr", "yolo-nas" or "yolo-v7-end-to-end""#;
    [units, scoring, score, class].map(|problem| {
        Explanation::new(ErrorKind::Invalid, format_args!("the model's {problem}"))
            .with_help("give the `boxes` stage the model's `layout` and `task`")
    })
}
