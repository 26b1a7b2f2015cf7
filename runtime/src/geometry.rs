//! Sizes and regions, in pixels.

use std::fmt;

use crate::error::{Explain, Explanation, display_explanation, explanation};

/// The longest side that a picture may have, in pixels.
pub const MAX_SIDE: u32 = 16384;

/// A width and a height.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize, serde::Serialize)]
pub struct Size {
    /// Columns.
    pub width: u32,
    /// Rows.
    pub height: u32,
}

impl Size {
    /// A size of `width` columns and `height` rows.
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    /// The number of pixels.
    pub const fn area(self) -> u64 {
        self.width as u64 * self.height as u64
    }

    /// Refuses an empty size, or one with a side past [`MAX_SIDE`].
    pub fn checked(self) -> Result<Self, SizeError> {
        let allowed = 1..=MAX_SIDE;
        if allowed.contains(&self.width) && allowed.contains(&self.height) { Ok(self) } else { Err(SizeError(self)) }
    }
}

impl From<[u32; 2]> for Size {
    fn from([width, height]: [u32; 2]) -> Self {
        Self { width, height }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// A size outside the limits.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct SizeError(Size);

impl Explain for SizeError {
    fn explain(&self) -> Explanation {
        let Self(size) = self;
        explanation!(Limit, "{size} is outside the limits", "keep each side from 1 to {MAX_SIDE} pixels")
    }
}

display_explanation!(SizeError);

/// A region of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rect {
    /// The first column.
    pub x: u32,
    /// The first row.
    pub y: u32,
    /// The extent from there.
    pub size: Size,
}

impl Rect {
    /// The region of `size` whose top-left pixel is (`x`, `y`).
    pub const fn new(x: u32, y: u32, size: Size) -> Self {
        Self { x, y, size }
    }

    pub(crate) fn fits(self, outer: Size) -> bool {
        let fits = |start: u32, length: u32, limit| start.checked_add(length).is_some_and(|end| end <= limit);
        self.size.area() > 0
            && fits(self.x, self.size.width, outer.width)
            && fits(self.y, self.size.height, outer.height)
    }
}

impl fmt::Display for Rect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at ({}, {})", self.size, self.x, self.y)
    }
}
