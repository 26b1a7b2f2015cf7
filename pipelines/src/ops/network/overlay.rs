use std::fmt::Write;

use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::{Point, PointsIter, RgbColor, Size};
use embedded_graphics::primitives::{Line, Rectangle};
use planeflow::FrameSpec;
use planeflow::primitive::{Absent, Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::boxes::EDGES;
use super::canvas::Canvas;
use super::places::{bounds, from_source};
use crate::ops::{Convert, within};
use crate::{Item, List};

/// Draws a list of boxes with their masks and keypoints, or of classes, corners or tracks on a picture, and gives
/// `rgb8`. Its `inputs` are the picture and the list, which may be of different sizes, crops or warps of one source.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct Overlay {
    /// The size of lines and letters, from 1 to 16. By default 1 for each 540 rows.
    pub scale: Option<u32>,
}

/// Light enough to carry black letters.
const PALETTE: [Rgb888; 8] = [
    Rgb888::new(80, 255, 100),
    Rgb888::new(255, 210, 40),
    Rgb888::new(70, 210, 255),
    Rgb888::new(255, 120, 220),
    Rgb888::new(255, 140, 60),
    Rgb888::new(190, 160, 255),
    Rgb888::new(255, 110, 110),
    Rgb888::new(130, 255, 230),
];

/// A keypoint that scores less is left out.
const LEAST_SEEN: f32 = 0.5;
/// Between COCO's 17 keypoints: the head, the arms, the trunk and the legs.
#[rustfmt::skip]
const LIMBS: [[usize; 2]; 16] = [
    [0, 1], [0, 2], [1, 3], [2, 4],
    [5, 7], [7, 9], [6, 8], [8, 10],
    [5, 6], [5, 11], [6, 12], [11, 12],
    [11, 13], [13, 15], [12, 14], [14, 16],
];

fn color(item: &Item) -> Rgb888 {
    PALETTE[item.get("id").or(item.get("class")).unwrap_or(0.0) as usize % PALETTE.len()]
}

fn caption(item: &Item) -> heapless::String<200> {
    let (mut text, score) = (heapless::String::new(), item.get("score").unwrap_or_default());
    // What does not fit is left out.
    let _ = match item.label() {
        Some(label) => write!(text, "{label:.40} {score:.2}"),
        None => write!(text, "{} {score:.2}", item.get("class").unwrap_or_default()),
    };
    text
}

struct Painter {
    list: List,
    /// What the list's places are in.
    origin: FrameSpec,
    picture: FrameSpec,
}

impl Painter {
    fn place(&self, point: [f64; 2]) -> Option<[f64; 2]> {
        from_source(self.picture.size, |at| self.picture.to_source(at), self.origin.to_source(point))
    }

    /// The pixel under a point whose whole numbers are pixel centres, unless that is far outside.
    fn pixel(&self, x: f64, y: f64) -> Option<Point> {
        let is_near = |point: &[f64; 2]| point.iter().all(|at| at.abs() < f64::from(2 * planeflow::MAX_SIDE));
        self.place([x + 0.5, y + 0.5]).filter(is_near).map(|[x, y]| Point::new(x.floor() as i32, y.floor() as i32))
    }

    /// Between two places of the list.
    fn draw_line(&self, canvas: &mut Canvas, ends: [&[f32]; 2], color: Rgb888) -> Option<()> {
        let [start, end] = ends.map(|end| self.pixel(f64::from(end[0]) - 0.5, f64::from(end[1]) - 0.5));
        for point in Line::new(start?, end?).points() {
            canvas.fill(Rectangle::with_center(point, Size::new_equal(2 * canvas.scale)), color);
        }
        Some(())
    }

    fn draw_keypoints(&self, canvas: &mut Canvas, item: &Item) -> Option<()> {
        let points = item.points("keypoints").filter(|points| points.clone().all(|point| point.len() >= 2))?;
        let is_seen = |point: &&[f32]| point.get(2).is_none_or(|&score| score > LEAST_SEEN);
        for limb in LIMBS.iter().filter(|_| points.len() == 17) {
            if let [Some(start), Some(end)] = limb.map(|joint| points.clone().nth(joint).filter(is_seen)) {
                self.draw_line(canvas, [start, end], color(item));
            }
        }
        let seen = points.filter(is_seen).filter_map(|it| self.pixel(f64::from(it[0]) - 0.5, f64::from(it[1]) - 0.5));
        for point in seen {
            canvas.fill(Rectangle::with_center(point, Size::new_equal(4 * canvas.scale + 1)), Rgb888::WHITE);
        }
        Some(())
    }

    /// Tints the pixels of this tile that the item covers. `around` holds its box in the picture.
    fn draw_mask(&self, canvas: &mut Canvas, item: &Item, around: [i32; 4]) -> Option<()> {
        let mask = item.mask("mask")?;
        let edges = EDGES.map(|edge| item.get(edge).unwrap_or_default());
        let [left, top, right, bottom] = around.map(|edge| edge as usize);
        let tint = color(item);
        let rows = canvas.tile.rows();
        for y in top.max(rows.start)..bottom.min(rows.end) {
            for (x, pixel) in (left..).zip(&mut canvas.tile.row_mut::<[u8; 3]>(0, y)[left..right]) {
                let place = self.picture.to_source([x, y].map(|at| at as f64 + 0.5));
                let shares = [0, 1].map(|axis| (place[axis] - edges[axis]) / (edges[axis + 2] - edges[axis]));
                let [column, row] = shares.map(|share| (share * mask.side() as f64) as usize);
                if shares.iter().all(|&share| share >= 0.0) && mask.covers(column, row) {
                    *pixel = [pixel[0].midpoint(tint.r()), pixel[1].midpoint(tint.g()), pixel[2].midpoint(tint.b())];
                }
            }
        }
        Some(())
    }

    fn draw_box(&self, canvas: &mut Canvas, item: &Item) -> Option<()> {
        let edges =
            bounds(EDGES.map(|edge| item.get(edge).unwrap_or_default()), self.picture.size, |at| self.place(at))?;
        let around @ [left, top, right, bottom] = edges.map(|edge| edge.round() as i32);
        let line = 2 * canvas.scale as i32;
        self.draw_mask(canvas, item, around);
        if let Some(corners) = item.points("corners").filter(|corners| corners.clone().all(|it| it.len() >= 2)) {
            for (start, end) in corners.clone().zip(corners.cycle().skip(1)) {
                self.draw_line(canvas, [start, end], color(item));
            }
        } else {
            for [left, top, right, bottom] in [
                [left, top, right, top + line],
                [left, bottom - line, right, bottom],
                [left, top, left + line, bottom],
                [right - line, top, right, bottom],
            ] {
                let size = Size::new((right - left) as u32, (bottom - top) as u32);
                canvas.fill(Rectangle::new(Point::new(left, top), size), color(item));
            }
        }
        self.draw_keypoints(canvas, item);
        let text = caption(item);
        let size = canvas.caption_size(&text);
        let corner = Point::new(left.min(self.picture.size.width as i32 - size.width as i32), top - size.height as i32);
        canvas.caption(&text, corner.component_max(Point::zero()), color(item));
        Some(())
    }

    fn draw_point(&self, canvas: &mut Canvas, item: &Item) -> Option<()> {
        let (x, y) = (item.get("x")?, item.get("y")?);
        let (head, scale) = (self.pixel(x, y)?, canvas.scale);
        canvas.fill(Rectangle::with_center(head, Size::new_equal(2 * scale + 1)), color(item));
        for point in Line::new(self.pixel(x - item.get("dx")?, y - item.get("dy")?)?, head).points() {
            canvas.fill(Rectangle::with_center(point, Size::new_equal(scale)), color(item));
        }
        Some(())
    }

    fn paint(&self, canvas: &mut Canvas) {
        let line = (Canvas::LINE_HEIGHT * canvas.scale) as i32;
        // The best is drawn last, and so lies on top.
        for (index, item) in self.list.items_of(canvas.tile.input(1)).enumerate().rev() {
            match self.list.name() {
                "boxes" => _ = self.draw_box(canvas, &item),
                "classes" => canvas.caption(&caption(&item), Point::new(0, index as i32 * line), PALETTE[index.min(1)]),
                _ => _ = self.draw_point(canvas, &item),
            }
        }
    }
}

impl Operation for Overlay {
    fn name(&self) -> &'static str {
        "overlay"
    }

    fn inputs(&self) -> usize {
        2
    }

    fn takes_content(&self, input: usize) -> bool {
        input == 1
    }

    /// The last list stays on the picture until there is a new one.
    fn when_absent(&self, input: usize) -> Option<Absent> {
        Some(if input == 1 { Absent::Hold } else { Absent::Skip })
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (origin, size) = (&inputs[1].spec, inputs[0].spec.size);
        let list = origin.content_as::<List>().ok_or_else(|| {
            let message = format!("its second input is {origin}");
            StageError::new(message, "name the picture in `inputs`, and then a stage that gives a list").at("inputs")
        })?;
        let scale = within("scale", self.scale.unwrap_or((size.height / 540).clamp(1, 16)), 1..=16)?;
        let picture = match inputs[0].spec.format {
            Format::Rgb8 => inputs[0].clone(),
            _ => Convert::new(Format::Rgb8).lower(&inputs[..1], lowering)?,
        };
        let painter = Painter { list: list.clone(), origin: origin.clone(), picture: picture.spec.clone() };
        let routine = Routine::new("overlay").on_cpu(move |tile| {
            for y in tile.rows() {
                let from = tile.input(0).row::<u8>(0, y);
                tile.row_mut(0, y).copy_from_slice(from);
            }
            painter.paint(&mut Canvas { tile, scale, origin: Point::zero() });
        });
        lowering.routine(routine, &[&picture, &inputs[1]], picture.spec.clone())
    }
}
