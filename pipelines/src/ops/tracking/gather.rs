//! Makes a frame's list: the tracks that go on, and then the strongest corners that there is room for.
//!
//! Whether one point crowds another out never depends on what becomes of the first, so all are judged at once.

use planeflow::FrameSpec;
use planeflow::payload::{Column, List};
use planeflow::primitive::StageError;
use planeflow::routine::{Input, Launch, Routine, Tile};

use super::follow::Moves;
use super::grid::{Best, Grid};
use super::lens::Lens;

/// The first cells of a row's columns. A list of corners ends before `ID`, and any undistorted place comes last.
pub(super) const X: usize = 0;
const SCORE: usize = 2;
const ID: usize = 3;
const AGE: usize = 5;
pub(super) const DX: usize = 6;
const ERROR: usize = 8;
/// Row 0 has the next id where the others have their own.
const SERIAL_BITS: u32 = 24;

const THREADS: u32 = 1024;
const SIFT_THREADS: usize = 128;

/// For a kernel's source.
pub(super) fn columns_cuda() -> String {
    format!("const int X = {X}, SCORE = {SCORE}, ID = {ID}, AGE = {AGE}, DX = {DX}, ERROR = {ERROR};\n")
}

/// Reads each cell's [`Best`], and for tracks their [`Moves`] and the last frame's list.
#[derive(Clone, Copy)]
pub(super) struct Gather {
    pub(super) grid: Grid,
    pub(super) min_distance: f32,
    pub(super) capacity: usize,
    pub(super) moves: Option<Moves>,
    pub(super) lens: Option<Lens>,
}

/// The tracks that were found, chained by cell. Links are a track's number plus one.
struct Chains<'a> {
    grid: Grid,
    first: &'a mut [u32],
    next: &'a mut [u32],
    points: &'a mut [[f32; 2]],
}

fn is_near(a: [f32; 2], b: [f32; 2], distance: f32) -> bool {
    (a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1]) < distance * distance
}

impl Chains<'_> {
    fn add(&mut self, track: usize, point: [f32; 2]) {
        let [x, y] = self.grid.cell_of(point);
        self.next[track] = std::mem::replace(&mut self.first[y * self.grid.cells()[0] + x], track as u32 + 1);
        self.points[track] = point;
    }

    fn has_near(&self, point: [f32; 2], distance: f32) -> bool {
        let (track, across) = (|link: u32| (link as usize).checked_sub(1), self.grid.cells()[0]);
        self.grid.around(point).any(|[x, y]| {
            let mut chain = std::iter::successors(track(self.first[y * across + x]), |&last| track(self.next[last]));
            chain.any(|other| is_near(self.points[other], point, distance))
        })
    }
}

fn read_serial(cells: &[f32]) -> u64 {
    cells[ID] as u64 | (cells[ID + 1] as u64) << SERIAL_BITS
}

fn write_serial(cells: &mut [f32], serial: u64) {
    (cells[ID], cells[ID + 1]) = ((serial % (1 << SERIAL_BITS)) as f32, (serial >> SERIAL_BITS) as f32);
}

impl Gather {
    /// What it gives for `picture`.
    pub(super) fn spec(&self, picture: &FrameSpec) -> Result<FrameSpec, StageError> {
        let number = |name| (name, Column::F32);
        let mut columns = Vec::from(["x", "y", "score"].map(number));
        if self.moves.is_some() {
            columns.extend([
                ("id", Column::Serial),
                ("age", Column::Whole),
                number("dx"),
                number("dy"),
                number("error"),
            ]);
        }
        columns.extend(self.lens.iter().flat_map(|_| ["undistorted_x", "undistorted_y"].map(number)));
        let name = if self.moves.is_some() { "tracks" } else { "corners" };
        Ok(List::new(name, columns, self.capacity)?.spec(picture))
    }

    fn undistorted_column(&self) -> usize {
        if self.moves.is_some() { ERROR + 1 } else { ID }
    }

    fn place(&self, cells: &mut [f32], point: [f32; 2]) {
        cells[X..X + 2].copy_from_slice(&point);
        if let Some(lens) = &self.lens {
            cells[self.undistorted_column()..][..2].copy_from_slice(&lens.undistort(point));
        }
    }

    /// Lists the tracks that were found, but for those that ran into an older one. Returns how many.
    fn carry_on(&self, moves: Moves, chains: &mut Chains, tile: &mut Tile) -> usize {
        let (found, before, mut count) = (tile.input(1), tile.input(2), 0);
        chains.first.fill(0);
        for (track, point) in moves.found(found) {
            if !chains.has_near(point, 0.5 * self.min_distance) {
                count += 1;
                let (old, new) = (before.row::<f32>(0, track + 1), tile.row_mut(0, count));
                new.copy_from_slice(old);
                (new[DX], new[DX + 1]) = (point[0] - old[X], point[1] - old[X + 1]);
                (new[AGE], new[ERROR]) = (old[AGE] + 1.0, Moves::of(found, track)[2]);
                self.place(new, point);
            }
            chains.add(track, point);
        }
        count
    }

    /// Collects the corners that keep their distance from tracks and from stronger corners. Returns how many.
    fn sift(&self, bests: Input, chains: &Chains, corners: &mut [Best]) -> usize {
        let ((bytes, pitch), mut count) = (bests.plane(0), 0);
        let bests: &[u32] = bytemuck::cast_slice(bytes);
        let at = |[x, y]: [usize; 2]| {
            *bytemuck::from_bytes::<Best>(bytemuck::cast_slice(&bests[y * pitch / 4 + 2 * x..][..2]))
        };
        let [across, down] = self.grid.cells();
        for best in (0..down).flat_map(|y| (0..across).map(move |x| at([x, y]))).filter(|best| best.score > 0) {
            let point = best.point();
            let crowds = |other: Best| (other > best) & is_near(other.point(), point, self.min_distance);
            let is_outdone = self.grid.around(point).fold(false, |so_far, cell| so_far | crowds(at(cell)));
            if !(is_outdone || self.moves.is_some() && chains.has_near(point, self.min_distance)) {
                corners[count] = best;
                count += 1;
            }
        }
        count
    }

    fn run(&self, tile: &mut Tile) {
        let (grid, cells) = (self.grid, self.grid.count());
        let (corners, rest) = bytemuck::cast_slice_mut::<u8, u32>(tile.scratch()).split_at_mut(2 * cells);
        let (first, rest) = rest.split_at_mut(cells);
        let (next, points) = rest.split_at_mut(self.capacity);
        let mut chains = Chains { grid, first, next, points: bytemuck::cast_slice_mut(points) };
        tile.rows().for_each(|row| tile.row_mut(0, row).fill(0f32));
        let mut count = self.moves.map_or(0, |moves| self.carry_on(moves, &mut chains, tile));
        let corners = bytemuck::cast_slice_mut(corners);
        let offered = self.sift(tile.input(0), &chains, corners);
        let overflow = offered.saturating_sub(self.capacity - count);

        // The chains are done with. Of the corners as strong as the strongest that does not fit, the first ones do.
        let (scores, mut bar, mut equals) = (&mut chains.first[..offered], 0, 0);
        if overflow > 0 {
            scores.iter_mut().zip(&*corners).for_each(|(score, best)| *score = best.score);
            let (_, last, fitting) = scores.select_nth_unstable(overflow - 1);
            (bar, equals) = (*last, fitting.iter().filter(|&score| score == last).count());
        }
        let mut next_id = self.moves.map(|_| read_serial(tile.input(2).row(0, 0)));
        for best in &corners[..offered] {
            if best.score > bar || best.score == bar && equals > 0 {
                (count, equals) = (count + 1, equals - usize::from(best.score == bar));
                let new = tile.row_mut(0, count);
                self.place(new, best.point());
                new[SCORE] = f32::from_bits(best.score);
                next_id = next_id.inspect(|&id| write_serial(new, id)).map(|id| id + 1);
            }
        }
        let head = tile.row_mut(0, 0);
        (head[0], head[1]) = (count as f32, overflow as f32);
        next_id.into_iter().for_each(|id| write_serial(head, id));
    }

    pub(super) fn routine(self) -> Routine {
        let Self { grid, min_distance, capacity, moves, lens } = self;
        let source = format!(
            "{}{}{}{}const int THREADS = {THREADS}, SIFT_THREADS = {SIFT_THREADS}, CAPACITY = {capacity};\n\
             const int UNDISTORTED = {}, SERIAL_BITS = {SERIAL_BITS};\nconst float MIN_DISTANCE = {min_distance:e}f;\n{}",
            grid.cuda(),
            Moves::cuda(moves),
            columns_cuda(),
            lens.as_ref().map_or_else(String::new, Lens::cuda),
            self.undistorted_column(),
            include_str!("gather.cuh"),
        );
        let over =
            |entry, items: usize| Launch::new(entry, [items.div_ceil(SIFT_THREADS) as u32, 1], SIFT_THREADS as u32);
        let launches = moves.map(|_| over("chain", capacity)).into_iter().chain([
            over("sift", grid.count() + moves.map_or(0, |_| capacity)),
            Launch::new("choose", [1, 1], THREADS),
            over("list", capacity),
        ]);
        let words = 3 * grid.count() + 3 * capacity;
        let routine = Routine::new("list").on_cpu(move |tile| self.run(tile)).undivided();
        let routine = routine.with_scratch(4 * words).with_workspace(4 * (words + 2));
        // SAFETY: the kernels write their `Workspace`, which is no larger, and the list's rows.
        unsafe { routine.on_gpu(source, Vec::from_iter(launches)) }
    }
}
