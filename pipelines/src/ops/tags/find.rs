//! The pass that lists the tags among the dark patches.

use fearless_simd::prelude::*;
use planeflow::Size;
use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::StageError;
use planeflow::routine::{Launch, Routine, Tile};

use super::dark::WORD;
use super::decode::{self, Rigor};
use super::family::Codes;
use super::outline::{self, Pixel};
use super::quad::{self, Fit, Gray, Quad};
use super::walks::{self, Walks};
use crate::ops::simd::{TOTAL, with_simd};

/// A tag's edges are fitted until no corner moves by this many pixels. A blurred one takes several fits.
const SETTLED: f32 = 0.03;
const MOST_FITS: usize = 10;
const THREADS: u32 = 64;
/// Those that share the outlines.
const READING_BLOCKS: u32 = 1024;
/// The bytes of the workspace before the codes: two parameters, and four counters.
const HEADER: usize = 24;
pub(super) const CORNERS: (&str, Column) = ("corners", Column::Points { count: 4, numbers: 2 });

pub(super) struct Finder {
    pub(super) size: Size,
    pub(super) codes: Codes,
    pub(super) rigor: Rigor,
    pub(super) max_errors: u32,
    pub(super) min_margin: f32,
}

impl Finder {
    /// The corners run anticlockwise from the tag's bottom left one, and count from the middle of the first pixel.
    pub(super) fn list(capacity: usize) -> Result<List, StageError> {
        List::new(
            "tags",
            [("id", Column::Whole), ("margin", Column::F32), ("errors", Column::Whole), CORNERS],
            capacity,
        )
    }

    fn sides(&self) -> [usize; 2] {
        [self.size.width as usize, self.size.height as usize]
    }

    #[inline(always)]
    fn item<S: Simd>(&self, gray: &Gray<S>, outline: &[Pixel]) -> Option<[f32; 11]> {
        let fit = Fit { cells: (self.codes.side + 2) as f32, rounds: 1, shift: 0.5 };
        let mut quad = Quad(outline::corners(outline)?.map(|pixel| pixel.map(f32::from))).fitted(gray, fit)?;
        let reading = decode::read(gray, &quad, &self.codes, self.rigor, self.max_errors)
            .filter(|it| it.margin >= self.min_margin)?;
        for _ in 0..MOST_FITS {
            let last = quad;
            quad = quad.fitted(gray, Fit { rounds: 4, shift: 0.0, ..fit }).unwrap_or(quad);
            if quad.0.as_flattened().iter().zip(last.0.as_flattened()).all(|(a, b)| (a - b).abs() < SETTLED) {
                break;
            }
        }
        let [a, b, c, d] = [3, 2, 1, 0].map(|corner| quad.0[(corner + reading.turns) % 4]);
        Some([reading.id as f32, reading.margin, reading.errors as f32, a[0], a[1], b[0], b[1], c[0], c[1], d[0], d[1]])
    }

    #[inline(always)]
    fn find<S: Simd>(&self, simd: S, tile: &mut Tile) {
        let gray = Gray { simd, plane: tile.input(0).plane(0), size: self.sides() };
        let mut walks = Walks::new(simd, tile.input(1), self.sides(), tile.scratch());
        let mut tags = ListWriter::new(tile);
        walks.each_outline(
            #[inline(always)]
            |outline| {
                if let Some(item) = self.item(&gray, outline) {
                    tags.push_cells(&item);
                }
            },
        );
    }

    /// Reads a picture's first plane, and its dark pixels.
    pub(super) fn routine(self) -> Routine {
        let Size { width, height } = self.size;
        let [outlines, pixels] = walks::most_outlines(self.size.area() as usize);
        // No two lie side by side. An even number keeps what follows them aligned.
        let starts = (width.div_ceil(2) * height).next_multiple_of(2) as usize;
        let mut table = [self.max_errors.to_le_bytes(), self.min_margin.to_le_bytes()].concat();
        table.resize(HEADER, 0);
        table.extend(bytemuck::cast_slice(&self.codes.turned));
        let source = format!(
            "#define INLINE static __device__ __forceinline__\n\
             const u32 ALL = ~0u;\n\
             const int WIDTH = {width}, HEIGHT = {height}, SIDE = {}, CODES = {}, OUTLINES = {outlines};\n\
             const int STARTS = {starts}, MOST_FITS = {MOST_FITS};\n\
             const float SETTLED = {SETTLED:e}f;\n{TOTAL}{}{}",
            self.codes.side,
            self.codes.turned.as_flattened().len(),
            [walks::cuda(), quad::cuda(), outline::cuda(), decode::cuda(self.rigor)].concat(),
            include_str!("find.cuh")
        );
        let blocks = (width.div_ceil(WORD as u32) * height).div_ceil(THREADS);
        let lists = 2 * outlines * size_of::<[u32; 2]>() + starts * size_of::<i32>();
        let launches = [
            Launch::new("start", [blocks, 1], THREADS),
            Launch::new("walk", [2 * blocks, 1], THREADS),
            Launch::new("read", [READING_BLOCKS, 1], THREADS),
            Launch::new("list", [1, 1], 256),
        ];
        let routine = Routine::new("tags")
            .undivided()
            .with_scratch(walks::scratch_bytes(self.sides()))
            .with_table(&table)
            .with_workspace(table.len() + lists + pixels * size_of::<Pixel>())
            .on_cpu(move |tile| with_simd!(tile.isa(), simd => self.find(simd, tile)));
        // SAFETY: the workspace has room for the most starts and outlines that a picture can have, and no more rows are written than the list has.
        unsafe { routine.on_gpu(source, launches) }
    }
}
