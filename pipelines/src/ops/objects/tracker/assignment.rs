//! The pairing of boxes with tracks that costs least, by shortest augmenting paths over each box's few candidates.

use bytemuck::{Pod, Zeroable};

use crate::ops::items::{room, take};

const MOST_CANDIDATES: usize = 8;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Edge {
    column: u32,
    cost: f32,
}

/// A box. Its first edge leads to a column of its own, which stands for no track and costs nothing.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    edges: [Edge; 1 + MOST_CANDIDATES],
    count: u32,
    paired: Edge,
}

/// A track, or a box's lack of one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Column {
    row: u32,
    potential: f32,
    /// In the search that is under way: how far it is, and the row and the cost that lead to it.
    distance: f32,
    from: u32,
    cost: f32,
}

pub(super) struct Assignment<'a> {
    rows: &'a mut [Row],
    columns: &'a mut [Column],
    /// The columns that a search has reached. Those that it is done with come first.
    reached: &'a mut [u32],
    tracks: usize,
}

impl<'a> Assignment<'a> {
    pub(super) fn scratch_bytes(boxes: usize, tracks: usize) -> usize {
        room::<Row>(boxes) + room::<Column>(boxes + tracks) + room::<u32>(boxes + tracks)
    }

    pub(super) fn new(scratch: &mut &'a mut [u8], boxes: usize, tracks: usize) -> Self {
        let rows: &mut [Row] = take(scratch, boxes);
        for (column, row) in (tracks as u32..).zip(&mut *rows) {
            row.edges[0] = Edge { column, cost: 0.0 };
            row.count = 1;
        }
        let columns = take(scratch, boxes + tracks);
        columns.fill(Column { row: NONE, distance: f32::INFINITY, ..Column::zeroed() });
        Self { rows, columns, reached: take(scratch, boxes + tracks), tracks }
    }

    /// Lets a box take a track, if that costs less than nothing and is among its best.
    pub(super) fn offer(&mut self, index: usize, track: usize, cost: f32) {
        let row = &mut self.rows[index];
        let edge = Edge { column: track as u32, cost };
        if cost < 0.0 && (row.count as usize) < row.edges.len() {
            row.edges[row.count as usize] = edge;
            row.count += 1;
        } else if cost < 0.0
            && let Some(worst) = row.edges[1..].iter_mut().max_by(|a, b| a.cost.total_cmp(&b.cost))
            && cost < worst.cost
        {
            *worst = edge;
        }
    }

    pub(super) fn solve(&mut self) {
        (0..self.rows.len() as u32).for_each(|row| self.add(row));
    }

    /// Pairs `first`, and moves earlier rows to other columns where that costs less.
    fn add(&mut self, first: u32) {
        let Self { rows, columns, reached, .. } = self;
        let mut count = 0;
        let mut done = 0;
        let mut row = first;
        let mut base = 0.0;
        let mut column = loop {
            for &Edge { column: number, cost } in &rows[row as usize].edges[..rows[row as usize].count as usize] {
                let column = &mut columns[number as usize];
                let distance = base + cost - column.potential;
                if column.distance == f32::INFINITY {
                    reached[count] = number;
                    count += 1;
                }
                // Rounding must not reopen a column, which could close a circle.
                if distance < column.distance && !reached[..done].contains(&number) {
                    *column = Column { distance, from: row, cost, ..*column };
                }
            }
            let distance = |at: usize| columns[reached[at] as usize].distance;
            let nearest = (done..count).min_by(|&a, &b| distance(a).total_cmp(&distance(b)));
            reached.swap(done, nearest.expect("the first row's own column is free"));
            let nearest = columns[reached[done] as usize];
            if nearest.row == NONE {
                break reached[done];
            }
            done += 1;
            row = nearest.row;
            base = nearest.distance - (rows[row as usize].paired.cost - nearest.potential);
        };
        let total = columns[column as usize].distance;
        for (at, &number) in reached[..count].iter().enumerate() {
            let column = &mut columns[number as usize];
            column.potential += if at < done { column.distance - total } else { 0.0 };
            column.distance = f32::INFINITY;
        }
        loop {
            let Column { from, cost, .. } = columns[column as usize];
            columns[column as usize].row = from;
            column = std::mem::replace(&mut rows[from as usize].paired, Edge { column, cost }).column;
            if from == first {
                break;
            }
        }
    }

    pub(super) fn box_of(&self, track: usize) -> Option<usize> {
        Some(self.columns[track].row).filter(|&row| row != NONE).map(|row| row as usize)
    }

    pub(super) fn is_paired(&self, index: usize) -> bool {
        (self.rows[index].paired.column as usize) < self.tracks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn least(costs: &[Vec<f32>], taken: u32) -> f32 {
        let Some((own, rest)) = costs.split_first() else { return 0.0 };
        let free = (0..own.len()).filter(|track| taken >> track & 1 == 0);
        free.map(|track| own[track] + least(rest, taken | 1 << track)).fold(least(rest, taken), f32::min)
    }

    #[test]
    fn no_pairing_costs_less() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..2000 {
            let [boxes, tracks] = [0; 2].map(|_| random.usize(..7));
            let costs: Vec<Vec<f32>> =
                (0..boxes).map(|_| (0..tracks).map(|_| random.i8(-9..6).into()).collect()).collect();
            let mut words = vec![0_u64; Assignment::scratch_bytes(boxes, tracks) / 8];
            let mut assignment = Assignment::new(&mut bytemuck::cast_slice_mut(&mut words), boxes, tracks);
            for (index, own) in costs.iter().enumerate() {
                own.iter().enumerate().for_each(|(track, &cost)| assignment.offer(index, track, cost));
            }
            assignment.solve();
            let found: f32 = (0..tracks).filter_map(|track| Some(costs[assignment.box_of(track)?][track])).sum();
            assert_eq!(found, least(&costs, 0), "{costs:?}");
        }
    }
}
