//! Boxes as `vision_msgs` has had them since Humble.

use planeflow::payload::Field;
use serde::Serialize;

use super::messages::Header;
use crate::ops::EDGES;
use crate::{Item, List};

#[derive(Serialize)]
struct Hypothesis {
    class_id: String,
    score: f64,
    position: [f64; 3],
    orientation: [f64; 4],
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

pub(super) fn detections<'a>(header: &'a Header, list: &List, cells: &[f32]) -> Vec<Detection<'a>> {
    let detection = |item: Item| {
        let [left, top, right, bottom] = EDGES.map(|edge| item.get(edge).unwrap_or_default());
        let hypothesis = Hypothesis {
            class_id: item.label().map_or_else(|| whole(&item, "class"), String::from),
            score: item.get("score").unwrap_or(1.0),
            position: [0.0; 3],
            orientation: [0.0, 0.0, 0.0, 1.0],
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
