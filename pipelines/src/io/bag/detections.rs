//! Boxes and tags as `vision_msgs` has had them since Humble, and tags as transforms.

use planeflow::payload::Field;
use serde::Serialize;

use super::messages::Header;
use crate::ops::{EDGES, POSE};
use crate::{Item, List};

#[derive(Serialize)]
struct Hypothesis {
    class_id: String,
    score: f64,
    /// A position, and then a quaternion.
    pose: [f64; 7],
    covariance: [[f64; 6]; 6],
}

#[derive(Serialize)]
pub(super) struct Detection<'a> {
    header: &'a Header,
    results: Vec<Hypothesis>,
    center: [f64; 2],
    theta: f64,
    size: [f64; 2],
    id: String,
}

fn whole(item: &Item, column: &str) -> String {
    match item.field(column) {
        Some(Field::Integer(number)) => number.to_string(),
        other => other.map(|field| field.float().to_string()).unwrap_or_default(),
    }
}

/// Its own, or else those around its corners.
fn edges(item: &Item) -> [f64; 4] {
    let around = |edge: usize| {
        let places = item.points("corners")?.filter_map(|corner| corner.get(edge % 2).copied());
        places.reduce(if edge < 2 { f32::min } else { f32::max }).map(f64::from)
    };
    std::array::from_fn(|edge| item.get(EDGES[edge]).or_else(|| around(edge)).unwrap_or_default())
}

fn pose(item: &Item) -> Option<[f64; 7]> {
    Some(POSE.map(|column| item.get(column).unwrap_or(f64::NAN)))
        .filter(|pose| pose.iter().all(|part| part.is_finite()))
}

/// As `apriltag_ros` names its frames, such as "tag36h11:7".
fn tag_name(item: &Item) -> Option<String> {
    let family = item.word("family")?;
    let prefix = if family.starts_with(|first: char| first.is_ascii_digit()) { "tag" } else { "" };
    Some(format!("{prefix}{family}:{}", whole(item, "id")))
}

/// A frame can be in only one place, so an id that is seen twice has none.
pub(super) fn transforms<'a>(header: &'a Header, list: &List, cells: &[f32]) -> Vec<(&'a Header, String, [f64; 7])> {
    let is_alone = |item: &Item| list.items(cells).filter(|other| other.field("id") == item.field("id")).count() == 1;
    list.items(cells).filter(is_alone).filter_map(|item| Some((header, tag_name(&item)?, pose(&item)?))).collect()
}

pub(super) fn detections<'a>(header: &'a Header, list: &List, cells: &[f32]) -> Vec<Detection<'a>> {
    let detection = |item: Item| {
        let [left, top, right, bottom] = edges(&item);
        let hypothesis = Hypothesis {
            class_id: tag_name(&item).or(item.label().map(String::from)).unwrap_or_else(|| whole(&item, "class")),
            score: item.get("score").unwrap_or(1.0),
            pose: pose(&item).unwrap_or([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]),
            covariance: [[0.0; 6]; 6],
        };
        Detection {
            header,
            results: vec![hypothesis],
            center: [(left + right) / 2.0, (top + bottom) / 2.0],
            theta: 0.0,
            size: [right - left, bottom - top],
            id: whole(&item, "id"),
        }
    };
    list.items(cells).map(detection).collect()
}
