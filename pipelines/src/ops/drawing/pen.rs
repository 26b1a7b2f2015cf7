//! Makes shapes of what lies in a source's picture. What is drawn first lies on top.

use bytemuck::Zeroable;
use planeflow::FrameSpec;
use planeflow::routine::Tile;

use super::font;
use super::shape::{FILL, LETTERS, LINE, Shape};
use crate::ops::Affine;
use crate::ops::network::places::{bounds, from_source};

/// A sample of each of a picture's components.
pub(super) type Color = [u8; 3];
pub(super) type Pixel = [i32; 2];

/// The letters of one shape, and the most of a caption.
const LETTERS_EACH: usize = 16;
pub(super) const MOST_LETTERS: usize = 64;
/// The shapes of a caption.
pub(super) const CAPTION: usize = 1 + MOST_LETTERS / LETTERS_EACH;

/// As `picture` holds that red, green and blue.
pub(super) fn color_in(picture: &FrameSpec, rgb: [u8; 3]) -> Color {
    let yuv = || Affine::rgb_to_yuv(picture).apply(&rgb.map(f64::from)).map(|sample| sample.round() as u8);
    if picture.format.is_yuv() { yuv() } else { rgb }
}

/// Takes the places of a list into a picture.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) list: &'a FrameSpec,
    pub(super) picture: &'a FrameSpec,
}

impl View<'_> {
    fn place(&self, point: [f64; 2]) -> Option<[f64; 2]> {
        from_source(self.picture.size, |at| self.picture.to_source(at), self.list.to_source(point))
    }

    /// The pixel under a point, unless that is far outside.
    pub(super) fn pixel(&self, point: [f32; 2]) -> Option<Pixel> {
        let is_near = |point: &[f64; 2]| point.iter().all(|at| at.abs() < f64::from(4 * planeflow::MAX_SIDE));
        // Newton's method may end just short of a whole number.
        self.place(point.map(f64::from)).filter(is_near).map(|point| point.map(|at| (at + 1e-6).floor() as i32))
    }

    /// The part of the picture that holds a box, unless it shows none of that.
    pub(super) fn around(&self, edges: [f32; 4]) -> Option<[f64; 4]> {
        bounds(edges.map(f64::from), self.picture.size, |at| self.place(at))
    }
}

pub(super) struct Pen<'a> {
    shapes: &'a mut [Shape],
    size: [i32; 2],
    /// The side of a dot, so that lines and letters suit the picture's size.
    pub(super) scale: i32,
    black: Color,
}

impl<'a> Pen<'a> {
    pub(super) fn new(tile: &'a mut Tile, picture: &FrameSpec, scale: i32, black: Color) -> Self {
        let shapes: &mut [Shape] = tile.packed_mut().expect("rows of shapes have no padding");
        shapes[0] = Shape::zeroed();
        Self { shapes, size: [picture.size.width, picture.size.height].map(|side| side as i32), scale, black }
    }

    /// Adds what the picture shows of a shape, if there is room.
    pub(super) fn add(&mut self, kind: u8, edges: [i32; 4], color: Color, size: i32, data: [i32; 4]) {
        let bounds = [0, 1, 2, 3].map(|at| edges[at].clamp(0, self.size[at % 2]) as i16);
        let next = self.shapes[0].size as usize + 1;
        if bounds[0] < bounds[2] && bounds[1] < bounds[3] && next < self.shapes.len() {
            self.shapes[next] = Shape { bounds, color, kind, size, data };
            self.shapes[0].size += 1;
        }
    }

    pub(super) fn fill(&mut self, edges: [i32; 4], color: Color) {
        self.add(FILL, edges, color, 0, [0; 4]);
    }

    pub(super) fn frame(&mut self, [left, top, right, bottom]: [i32; 4], color: Color) {
        let line = 2 * self.scale;
        self.fill([left, top, right, top + line], color);
        self.fill([left, bottom - line, right, bottom], color);
        self.fill([left, top, left + line, bottom], color);
        self.fill([right - line, top, right, bottom], color);
    }

    /// With a square brush of `side` pixels.
    pub(super) fn line(&mut self, mut ends: [Pixel; 2], side: i32, color: Color) {
        ends.sort_unstable_by_key(|&[_, y]| y);
        let [[x0, y0], [x1, y1]] = ends;
        let before = side / 2;
        let edges = [x0.min(x1) - before, y0 - before, x0.max(x1) - before + side, y1 - before + side];
        self.add(LINE, edges, color, side, [x0, y0, x1, y1]);
    }

    pub(super) fn caption_height(&self) -> i32 {
        (font::HEIGHT + 2) * self.scale
    }

    /// Black letters on `color`, as near to `corner` as the picture allows. One that is not in Latin-1 shows as `?`.
    pub(super) fn caption(&mut self, text: &str, corner: Pixel, color: Color) {
        let letters = text.chars().map(|letter| u8::try_from(letter).unwrap_or(b'?'));
        let letters: heapless::Vec<u8, MOST_LETTERS> = letters.take(MOST_LETTERS).collect();
        let scale = self.scale;
        let size = [(letters.len() as i32 * font::WIDTH + 4) * scale, self.caption_height()];
        let [left, top] = [0, 1].map(|axis| corner[axis].min(self.size[axis] - size[axis]).max(0));
        let mut start = left + 2 * scale;
        for some in letters.chunks(LETTERS_EACH) {
            let mut data = [0; 4];
            bytemuck::cast_slice_mut(&mut data)[..some.len()].copy_from_slice(some);
            let end = start + some.len() as i32 * font::WIDTH * scale;
            self.add(LETTERS, [start, top + scale, end, top + (1 + font::HEIGHT) * scale], self.black, scale, data);
            start = end;
        }
        self.fill([left, top, left + size[0], top + size[1]], color);
    }
}
