//! One level of the pyramid: its grid of patches, and reading its pictures between their pixels.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use planeflow::routine::Input;
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};

use crate::ops::simd::load;

/// The side of a patch.
pub(super) const PATCH: usize = 8;
/// From one patch to the next, so that four cover each pixel.
pub(super) const STRIDE: usize = PATCH / 2;

#[derive(Clone, Copy)]
pub(super) struct Level {
    pub(super) width: usize,
    pub(super) height: usize,
}

impl Level {
    pub(super) fn of(size: Size) -> Self {
        Self { width: size.width as usize, height: size.height as usize }
    }

    /// How many lie across and down.
    pub(super) fn patches(self) -> [usize; 2] {
        [self.width, self.height].map(|side| (side.div_ceil(STRIDE) - 1).max(1))
    }

    /// Of each patch's move, x and y in turn.
    pub(super) fn patches_spec(self) -> FrameSpec {
        let [across, down] = self.patches();
        FrameSpec::new(Format::F32, Size::new(2 * across as u32, down as u32))
    }

    /// Of so many `parts` side by side: the moves in x, those in y, and perhaps the frame as they pull it back.
    pub(super) fn field_spec(self, parts: usize) -> FrameSpec {
        FrameSpec::new(Format::F32, Size::new((parts * self.width) as u32, self.height as u32))
    }

    /// The start of a kernel's source.
    pub(super) fn cuda(self) -> String {
        let Self { width, height } = self;
        let [across, down] = self.patches();
        format!(
            "const int WIDTH = {width}, HEIGHT = {height}, ACROSS = {across}, DOWN = {down}, PATCH = {PATCH}, STRIDE = {STRIDE};\n{}",
            include_str!("level.cuh")
        )
    }
}

/// The pixel before a place, and how far the place is past it. No place is far outside a `side`.
#[inline(always)]
pub(super) fn split(place: f32, side: usize) -> (i32, f32) {
    let reach = 2.0 * PATCH as f32;
    let place = if place > -reach { place } else { -reach };
    let place = if place < side as f32 { place } else { side as f32 };
    // SAFETY: it is a number within those bounds.
    let whole = unsafe { (place + reach).to_int_unchecked::<i32>() } - 2 * PATCH as i32;
    (whole, place - whole as f32)
}

/// A level's picture, whose edges repeat outside it.
#[derive(Clone, Copy)]
pub(super) struct Image<'a> {
    samples: &'a [f32],
    pitch: usize,
    level: Level,
}

impl<'a> Image<'a> {
    pub(super) fn new(input: Input<'a>, level: Level) -> Self {
        let (bytes, pitch) = input.plane(0);
        Self { samples: bytemuck::cast_slice(bytes), pitch: pitch / size_of::<f32>(), level }
    }

    #[inline(always)]
    fn row(&self, y: i32) -> &'a [f32] {
        &self.samples[y.clamp(0, self.level.height as i32 - 1) as usize * self.pitch..]
    }

    #[inline(always)]
    pub(super) fn pixel(&self, x: i32, y: i32) -> f32 {
        self.row(y)[x.clamp(0, self.level.width as i32 - 1) as usize]
    }

    /// The pixels from `x` on.
    #[inline(always)]
    pub(super) fn eight<S: Simd>(&self, simd: S, x: i32, y: i32) -> f32x8<S> {
        if x >= 0 && x as usize + PATCH <= self.level.width {
            return load(simd, self.row(y), x as usize);
        }
        let mut pixels = [0.0; PATCH];
        for (at, pixel) in pixels.iter_mut().enumerate() {
            *pixel = self.pixel(x + at as i32, y);
        }
        load(simd, &pixels, 0)
    }

    /// `ROWS` rows, from row `first` on, of the patch whose corner is at `place`.
    #[inline(always)]
    pub(super) fn patch<S: Simd, const ROWS: usize>(&self, simd: S, place: [f32; 2], first: usize) -> [f32x8<S>; ROWS] {
        let (x, across) = split(place[0], self.level.width);
        let (y, down) = split(place[1], self.level.height);
        let y = y + first as i32;
        let is_inside =
            x >= 0 && y >= 0 && x as usize + PATCH < self.level.width && y as usize + ROWS < self.level.height;
        let mut rows = [f32x8::splat(simd, 0.0); ROWS];
        let mut above = rows[0];
        if is_inside {
            let corner = y as usize * self.pitch + x as usize;
            for row in 0..ROWS + 1 {
                let pixels = &self.samples[corner + row * self.pitch..][..PATCH + 1];
                let left = load(simd, pixels, 0);
                let below = left + (load(simd, pixels, 1) - left) * across;
                rows[row.max(1) - 1] = above + (below - above) * down;
                above = below;
            }
            return rows;
        }
        for row in 0..ROWS + 1 {
            let left = self.eight(simd, x, y + row as i32);
            let below = left + (self.eight(simd, x + 1, y + row as i32) - left) * across;
            rows[row.max(1) - 1] = above + (below - above) * down;
            above = below;
        }
        rows
    }

    #[inline(always)]
    pub(super) fn between(&self, place: [f32; 2]) -> f32 {
        let (x, across) = split(place[0], self.level.width);
        let (y, down) = split(place[1], self.level.height);
        let [a, b, c, d] = if (x as usize) < self.level.width - 1 && (y as usize) < self.level.height - 1 {
            let pixels = &self.samples[y as usize * self.pitch + x as usize..][..self.pitch + 2];
            [pixels[0], pixels[1], pixels[self.pitch], pixels[self.pitch + 1]]
        } else {
            [self.pixel(x, y), self.pixel(x + 1, y), self.pixel(x, y + 1), self.pixel(x + 1, y + 1)]
        };
        let above = a + (b - a) * across;
        above + (c + (d - c) * across - above) * down
    }
}
