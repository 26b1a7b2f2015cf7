//! How the items of one list are drawn.

use std::fmt::Write;

use planeflow::FrameSpec;
use planeflow::payload::{Column, Item, List};
use planeflow::routine::Input;

use super::pen::{CAPTION, Color, MOST_LETTERS, Pen, Pixel, View, color_in};
use super::shape::TINT;
use super::trails::{POINTS, Trails};
use crate::ops::holds_tags;
use crate::ops::items::{IdColumn, edges, holds_boxes};
use crate::ops::objects::Tally;

/// Light enough to carry black letters.
const PALETTE: [[u8; 3]; 8] = [
    [80, 255, 100],
    [255, 210, 40],
    [70, 210, 255],
    [255, 120, 220],
    [255, 140, 60],
    [190, 160, 255],
    [255, 110, 110],
    [130, 255, 230],
];
/// A mask is tinted in at most twice this many steps each way, and in about twice as many runs.
const MASK_STEPS: i32 = 128;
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

/// What does not fit is left out.
type Text = heapless::String<{ 4 * MOST_LETTERS }>;

fn caption(list: &List, item: &Item) -> Text {
    let mut text = Text::new();
    let _ = match item.label() {
        Some(label) => write!(text, "{label:.40}"),
        None => write!(text, "{}", item.get("class").unwrap_or_default()),
    };
    let _ = match item.get("id") {
        Some(id) => write!(text, " #{id}"),
        None => write!(text, " {:.2}", item.get("score").unwrap_or_default()),
    };
    let words = list.columns().iter().filter(|(_, column)| matches!(column, Column::Word(_)));
    words.filter_map(|(name, _)| item.word(name)).for_each(|word| _ = write!(text, " {word:.40}"));
    text
}

pub(super) struct Layer {
    /// Its place among the stage's lists.
    number: u64,
    list: List,
    id: Option<IdColumn>,
    /// What the list's places are in.
    origin: FrameSpec,
    picture: FrameSpec,
    palette: [Color; PALETTE.len()],
    white: Color,
}

impl Layer {
    pub(super) fn new(number: usize, list: &List, origin: &FrameSpec, picture: &FrameSpec) -> Self {
        Self {
            number: number as u64,
            list: list.clone(),
            id: IdColumn::of(list),
            origin: origin.clone(),
            picture: picture.clone(),
            palette: PALETTE.map(|rgb| color_in(picture, rgb)),
            white: color_in(picture, [255; 3]),
        }
    }

    /// The most objects that leave a trail.
    pub(super) fn trails(&self) -> usize {
        if self.id.is_some() && holds_boxes(&self.list) { self.list.capacity() } else { 0 }
    }

    /// Room for the shapes of a full list.
    pub(super) fn shapes(&self) -> usize {
        if self.list.notes::<Tally>().is_some() {
            // It does not depend on the places, which can change during a run.
            return 2048 + self.list.capacity() * 16;
        }
        let of_column = |(_, column): &(&str, Column)| match *column {
            Column::Points { count, .. } => count + LIMBS.len(),
            Column::Mask { .. } => 2 * MASK_STEPS as usize,
            _ => 0,
        };
        let each = if self.list.column("class").is_some() || holds_tags(&self.list) { 4 + CAPTION } else { 2 };
        self.list.capacity() * (each + self.list.columns().iter().map(of_column).sum::<usize>())
            + self.trails() * POINTS
    }

    fn view(&self) -> View<'_> {
        View { list: &self.origin, picture: &self.picture }
    }

    fn color(&self, item: &Item) -> Color {
        self.palette[item.get("id").or(item.get("class")).unwrap_or(0.0) as usize % PALETTE.len()]
    }

    fn pixel(&self, point: &[f32]) -> Option<Pixel> {
        self.view().pixel(*point.first_chunk()?)
    }

    fn draw_line(&self, pen: &mut Pen, [start, end]: [&[f32]; 2], color: Color) -> Option<()> {
        pen.line([self.pixel(start)?, self.pixel(end)?], 2 * pen.scale, color);
        Some(())
    }

    fn draw_keypoints(&self, pen: &mut Pen, item: &Item) -> Option<()> {
        let points = item.points("keypoints")?;
        let is_seen = |point: &&[f32]| point.get(2).is_none_or(|&score| score > LEAST_SEEN);
        for pixel in points.clone().filter(is_seen).filter_map(|point| self.pixel(point)) {
            pen.line([pixel; 2], 4 * pen.scale + 1, self.white);
        }
        for limb in LIMBS.iter().filter(|_| points.len() == 17) {
            if let [Some(start), Some(end)] = limb.map(|joint| points.clone().nth(joint).filter(is_seen)) {
                self.draw_line(pen, [start, end], self.color(item));
            }
        }
        Some(())
    }

    /// Tints what the item covers of its box, which the picture has at those edges. Rows that are alike share their runs.
    fn draw_mask(&self, pen: &mut Pen, item: &Item, [left, top, right, bottom]: [i32; 4]) -> Option<()> {
        let mask = item.mask("mask")?;
        let edges = edges(item.cells()).map(f64::from);
        let [across, down] = [right - left, bottom - top].map(|side| (side / MASK_STEPS).max(1));
        let covers = |pixel: [i32; 2]| {
            let place =
                self.picture.to_source([0, 1].map(|axis| f64::from(2 * pixel[axis] + [across, down][axis]) / 2.0));
            let shares = [0, 1].map(|axis| (place[axis] - edges[axis]) / (edges[axis + 2] - edges[axis]));
            let [column, row] = shares.map(|share| (share * mask.side() as f64) as usize);
            shares.iter().all(|&share| share >= 0.0) && mask.covers(column, row)
        };
        let mut above = (top, heapless::Vec::<bool, { 2 * MASK_STEPS as usize }>::new());
        for y in (top..bottom).step_by(down as usize).chain([bottom]) {
            let row = (left..right).step_by(across as usize).filter(|_| y < bottom).map(|x| covers([x, y])).collect();
            if row != above.1 {
                let (first, cells) = std::mem::replace(&mut above, (y, row));
                let mut x = left;
                for run in cells.chunk_by(|a, b| a == b) {
                    let end = (x + across * run.len() as i32).min(right);
                    if run[0] {
                        pen.add(TINT, [x, first, end, y], self.color(item), 0, [0; 4]);
                    }
                    x = end;
                }
            }
        }
        Some(())
    }

    fn draw_box(&self, pen: &mut Pen, item: &Item, trails: Option<&mut Trails>) -> Option<()> {
        let edges @ [x0, y0, x1, y1] = edges(item.cells());
        let color = self.color(item);
        let middle = [x0.midpoint(x1), y0.midpoint(y1)];
        let trail = trails
            .zip(self.id.as_ref())
            .map(|(trails, id)| trails.extend([self.number, id.read(item.cells())], middle));
        let around @ [left, top, ..] = self.view().around(edges)?.map(|edge| edge.round() as i32);
        pen.caption(&caption(&self.list, item), [left, top - pen.caption_height()], color);
        self.draw_keypoints(pen, item);
        match item.points("corners") {
            Some(corners) => corners
                .clone()
                .zip(corners.cycle().skip(1))
                .for_each(|ends| _ = self.draw_line(pen, ends.into(), color)),
            None => pen.frame(around, color),
        }
        let trail = trail.unwrap_or_default();
        for (start, end) in [&middle].into_iter().chain(trail).zip(trail).filter(|(start, end)| start != end) {
            self.draw_line(pen, [start, end], color);
        }
        self.draw_mask(pen, item, around)
    }

    /// Its bottom edge is white, to show which way up it is.
    fn draw_tag(&self, pen: &mut Pen, item: &Item) -> Option<()> {
        let corners = item.points("corners")?;
        let [x, y] = corners.clone().filter_map(|corner| self.pixel(corner)).min_by_key(|&[x, y]| (y, x))?;
        let mut text = Text::new();
        let _ = write!(text, "#{}", item.get("id")?);
        let _ = item.get("tz").map(|depth| write!(text, " {depth:.2} m"));
        pen.caption(&text, [x, y - pen.caption_height()], self.color(item));
        for (index, ends) in corners.clone().zip(corners.cycle().skip(1)).enumerate() {
            self.draw_line(pen, ends.into(), if index == 0 { self.white } else { self.color(item) });
        }
        Some(())
    }

    /// A point's whole numbers are the middles of pixels.
    fn draw_point(&self, pen: &mut Pen, item: &Item) -> Option<()> {
        let [x, y] = [item.get("x")?, item.get("y")?].map(|at| at as f32 + 0.5);
        let head = self.pixel(&[x, y])?;
        pen.line([head; 2], 2 * pen.scale + 1, self.color(item));
        let tail = self.pixel(&[x - item.get("dx")? as f32, y - item.get("dy")? as f32])?;
        pen.line([tail, head], pen.scale, self.color(item));
        Some(())
    }

    /// Each line and zone, with its totals at its highest point.
    fn draw_totals(&self, pen: &mut Pen, tally: &Tally, input: Input) {
        let mut totals = self.list.items_of(input);
        for place in tally.places.iter() {
            let mut text = Text::new();
            let _ = write!(text, "{:.24}:", place.name);
            for (total, comma) in totals.by_ref().take(2).zip(["", ","]) {
                let _ = write!(
                    text,
                    "{comma} {} {}",
                    total.get("total").unwrap_or_default(),
                    total.word("direction").unwrap_or_default()
                );
            }
            if let Some([x, y]) = place.points.iter().filter_map(|point| self.pixel(point)).min_by_key(|&[x, y]| (y, x))
            {
                pen.caption(&text, [x, y - pen.caption_height()], self.white);
            }
            let sides = place.points.iter().zip(place.points.iter().cycle().skip(1));
            for (start, end) in sides.take(if place.is_line() { 1 } else { usize::MAX }) {
                self.draw_line(pen, [start, end], self.palette[6]);
            }
        }
    }

    pub(super) fn draw(&self, pen: &mut Pen, input: Input, mut trails: Option<&mut Trails>) {
        if let Some(tally) = self.list.notes() {
            return self.draw_totals(pen, tally, input);
        }
        let are_boxes = holds_boxes(&self.list);
        for (index, item) in self.list.items_of(input).enumerate() {
            if are_boxes {
                self.draw_box(pen, &item, trails.as_deref_mut());
            } else if holds_tags(&self.list) {
                self.draw_tag(pen, &item);
            } else if self.list.name() == "classes" {
                pen.caption(
                    &caption(&self.list, &item),
                    [0, index as i32 * pen.caption_height()],
                    self.palette[index.min(1)],
                );
            } else {
                self.draw_point(pen, &item);
            }
        }
    }
}
