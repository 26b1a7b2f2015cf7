//! A tile of an RGB picture, to draw on.

use std::convert::Infallible;

use embedded_graphics::mono_font::{MonoTextStyle, iso_8859_1::FONT_7X13_BOLD};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::Rectangle;
use embedded_graphics::text::{Baseline, Text};
use planeflow::routine::Tile;

/// Its dots are squares of `scale` pixels, so that lines and letters suit the picture's size.
pub(super) struct Canvas<'a, 'b> {
    pub(super) tile: &'a mut Tile<'b>,
    pub(super) scale: u32,
    /// The pixel of dot (0, 0).
    pub(super) origin: Point,
}

impl Canvas<'_, '_> {
    pub(super) const LINE_HEIGHT: u32 = FONT_7X13_BOLD.character_size.height + 2;

    /// Fills the pixels of `area` that are this tile's.
    pub(super) fn fill(&mut self, area: Rectangle, color: Rgb888) {
        let (rows, end) = (self.tile.rows(), area.top_left + area.size);
        for y in (area.top_left.y.max(0) as usize).max(rows.start)..(end.y.max(0) as usize).min(rows.end) {
            let row = self.tile.row_mut::<[u8; 3]>(0, y);
            let [left, right] = [area.top_left.x, end.x].map(|x| (x.max(0) as usize).min(row.len()));
            row[left..right].fill([color.r(), color.g(), color.b()]);
        }
    }

    /// The pixels that `caption` would cover.
    pub(super) fn caption_size(&self, text: &str) -> Size {
        Size::new(text.chars().count() as u32 * FONT_7X13_BOLD.character_size.width + 4, Self::LINE_HEIGHT) * self.scale
    }

    /// Black letters on `color`. One that is not in Latin-1 shows as `?`.
    pub(super) fn caption(&mut self, text: &str, corner: Point, color: Rgb888) {
        self.fill(Rectangle::new(corner, self.caption_size(text)), color);
        self.origin = corner;
        let style = MonoTextStyle::new(&FONT_7X13_BOLD, Rgb888::BLACK);
        let Ok(_) = Text::with_baseline(text, Point::new(2, 1), style, Baseline::Top).draw(self);
    }
}

impl Dimensions for Canvas<'_, '_> {
    fn bounding_box(&self) -> Rectangle {
        Rectangle::new(Point::zero(), Size::new_equal(planeflow::MAX_SIDE))
    }
}

impl DrawTarget for Canvas<'_, '_> {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(&mut self, dots: I) -> Result<(), Infallible> {
        for Pixel(dot, color) in dots {
            self.fill(Rectangle::new(self.origin + dot * self.scale as i32, Size::new_equal(self.scale)), color);
        }
        Ok(())
    }
}
