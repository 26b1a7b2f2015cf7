//! The letters of Latin-1, as bits.

use std::convert::Infallible;
use std::sync::LazyLock;

use embedded_graphics::mono_font::{MonoTextStyle, iso_8859_1::FONT_7X13_BOLD};
use embedded_graphics::pixelcolor::BinaryColor;
use embedded_graphics::prelude::*;
use embedded_graphics::text::{Baseline, Text};

/// Of a letter, in dots.
pub(super) const WIDTH: i32 = 7;
pub(super) const HEIGHT: i32 = 13;

/// A byte for each row, with the left dot in its lowest bit.
struct Glyph([u8; 16]);

impl OriginDimensions for Glyph {
    fn size(&self) -> Size {
        FONT_7X13_BOLD.character_size
    }
}

impl DrawTarget for Glyph {
    type Color = BinaryColor;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<BinaryColor>>>(&mut self, dots: I) -> Result<(), Infallible> {
        dots.into_iter().for_each(|Pixel(dot, _)| self.0[dot.y as usize] |= 1 << dot.x);
        Ok(())
    }
}

/// By their codes. Control codes show as `?`.
pub(super) static GLYPHS: LazyLock<[[u8; 16]; 256]> = LazyLock::new(|| {
    std::array::from_fn(|code| {
        let letter = Some(char::from(code as u8)).filter(|letter| !letter.is_control()).unwrap_or('?');
        let style = MonoTextStyle::new(&FONT_7X13_BOLD, BinaryColor::On);
        let mut glyph = Glyph([0; 16]);
        let Ok(_) = Text::with_baseline(&letter.to_string(), Point::zero(), style, Baseline::Top).draw(&mut glyph);
        glyph.0
    })
});
