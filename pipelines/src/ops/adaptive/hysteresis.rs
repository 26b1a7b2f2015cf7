//! Canny's last step: weak edge pixels stay only if a chain of them touches a strong one.

use planeflow::Size;
use planeflow::routine::{Launch, Routine, Tile};

/// The marks in the input. Each is one bit, so that eight pixels are tested as one word.
pub(super) const WEAK: u8 = 1;
pub(super) const STRONG: u8 = 128;

const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);
const THREADS: u32 = 128;
/// What a warp settles.
const TILE: [u32; 2] = [48, 24];

/// The marks with a margin of zeros, and the pixels that have become strong but whose neighbours are not yet looked at.
struct Flood<'a> {
    marks: &'a mut [u8],
    pitch: usize,
    pending: &'a mut [u32],
}

impl Flood<'_> {
    #[inline(always)]
    fn word(&self, at: usize) -> u64 {
        bytemuck::pod_read_unaligned(&self.marks[at..at + 8])
    }

    #[inline(always)]
    fn around(&self, at: usize) -> [usize; 8] {
        let (above, below) = (at - self.pitch, at + self.pitch);
        [above - 1, above, above + 1, at - 1, at + 1, below - 1, below, below + 1]
    }

    /// Makes the weak pixel `start` strong, and all that are joined to it.
    #[inline(always)]
    fn spread(&mut self, start: usize) {
        let mut waiting = 1;
        (self.marks[start], self.pending[0]) = (STRONG, start as u32);
        while waiting > 0 {
            waiting -= 1;
            // Without branches, which would be guessed wrong at every pixel.
            for neighbour in self.around(self.pending[waiting] as usize) {
                let is_weak = self.marks[neighbour] & WEAK;
                self.marks[neighbour] += is_weak * (STRONG - WEAK);
                self.pending[waiting] = neighbour as u32;
                waiting += usize::from(is_weak);
            }
        }
    }

    /// Spreads from each weak pixel among the eight at `at` that touches a strong one.
    #[inline(always)]
    fn seed(&mut self, at: usize) {
        let strong = self.around(at).into_iter().fold(0, |marks, neighbour| marks | self.word(neighbour));
        let mut seeds = (strong >> 7) & self.word(at) & EACH_BYTE;
        while seeds != 0 {
            self.spread(at + seeds.trailing_zeros() as usize / 8);
            seeds &= self.word(at);
        }
    }
}

/// The pitch of the marks, and their bytes.
fn extent(size: Size) -> (usize, usize) {
    let pitch = (size.width as usize + 1).next_multiple_of(64);
    (pitch, pitch * (size.height as usize + 3))
}

#[inline(always)]
fn trace(size: Size, tile: &mut Tile) {
    let ((pitch, bytes), width, input) = (extent(size), size.width as usize, tile.input(0));
    let (marks, pending) = tile.scratch().split_at_mut(bytes);
    let (mut flood, start) =
        (Flood { marks, pitch, pending: bytemuck::cast_slice_mut(pending) }, |y| (y + 1) * pitch + 8);
    // The margins are never marked, so they stay as they were allocated.
    for y in tile.rows() {
        flood.marks[start(y)..][..width].copy_from_slice(input.row(0, y));
    }
    for first in (start(0)..start(size.height as usize)).step_by(64) {
        let words = flood.marks[first..first + 64].as_chunks::<8>().0.iter().map(|&word| u64::from_le_bytes(word));
        let mut with_weak = words.rev().fold(0u32, |bits, word| bits << 1 | u32::from(word & EACH_BYTE != 0));
        while with_weak != 0 {
            flood.seed(first + 8 * with_weak.trailing_zeros() as usize);
            with_weak &= with_weak - 1;
        }
    }
    for y in tile.rows() {
        let edges = tile.row_mut::<i8>(0, y).iter_mut().zip(&flood.marks[start(y)..]);
        edges.for_each(|(edge, &mark)| *edge = mark as i8 >> 7);
    }
}

/// From `gray8` marks of `size` to edges of 255.
pub(super) fn hysteresis(size: Size) -> Routine {
    let pixels = size.area() as usize;
    let tiles = size.width.div_ceil(TILE[0]) * size.height.div_ceil(TILE[1]);
    let launches = [("settle", 32), ("join", 128), ("decide", 32)]
        .map(|(entry, per_tile)| Launch::new(entry, [(tiles * per_tile).div_ceil(THREADS), 1], THREADS));
    let ([width, height], kernels) = (TILE, include_str!("hysteresis.cuh"));
    let source = format!("const int TILE_WIDTH = {width}, TILE_HEIGHT = {height}, PIXELS = {pixels};\n{kernels}");
    let routine = Routine::new("hysteresis")
        .on_cpu(
            #[inline(always)]
            move |tile| trace(size, tile),
        )
        .undivided()
        .with_scratch(extent(size).1 + size_of::<u32>() * (pixels + 1))
        .with_workspace(size_of::<u32>() * (2 * pixels + 3));
    // SAFETY: the kernels write their `Workspace`, which is that large, and the output's own bytes.
    unsafe { routine.on_gpu(source, launches) }
}
