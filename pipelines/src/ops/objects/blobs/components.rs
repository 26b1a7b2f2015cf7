//! Connected components, from the runs of one row and the row above. Their memory depends only on the width.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use crate::ops::items::{room, take};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Blob {
    /// The last two are past its pixels.
    pub(super) edges: [u32; 4],
    pub(super) area: u32,
    /// Its first pixel, counted row by row.
    first: u32,
    /// The blob that it has been joined to, or its own number. Then its number in the next row.
    parent: u32,
    next: u32,
}

impl Blob {
    fn absorb(&mut self, other: &Self) {
        let [own, theirs] = [self.edges, other.edges];
        self.edges = [own[0].min(theirs[0]), own[1].min(theirs[1]), own[2].max(theirs[2]), own[3].max(theirs[3])];
        self.area += other.area;
        self.first = self.first.min(other.first);
    }

    fn rank(&self) -> u64 {
        u64::from(!self.area) << 32 | u64::from(self.first)
    }
}

/// The largest so far.
struct Largest<'a> {
    /// Twice as many as are wanted.
    blobs: &'a mut [Blob],
    held: usize,
    offered: usize,
}

impl Largest<'_> {
    fn offer(&mut self, blob: Blob) {
        if self.held == self.blobs.len() {
            self.held /= 2;
            self.blobs.select_nth_unstable_by_key(self.held, Blob::rank);
        }
        self.blobs[self.held] = blob;
        self.held += 1;
        self.offered += 1;
    }
}

/// Where each run of a row starts and ends, and then its blob.
struct Runs<'a> {
    edges: &'a mut [u32],
    blobs: &'a mut [u32],
    count: usize,
}

impl Runs<'_> {
    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, row: &[u8]) {
        let (pieces, rest) = row.as_chunks::<32>();
        let mut last = [0; 32];
        last[..rest.len()].copy_from_slice(rest);
        let mut found = 0;
        let mut before = 0;
        for index in 0..=pieces.len() {
            let piece = pieces.get(index).unwrap_or(&last);
            let marks = !(u8x32::from_slice(simd, piece).simd_eq(0).to_bitmask() as u32);
            let mut changes = marks ^ (marks << 1 | before);
            before = marks >> 31;
            while changes != 0 {
                self.edges[found] = 32 * index as u32 + changes.trailing_zeros();
                found += 1;
                changes &= changes - 1;
            }
        }
        self.count = found / 2;
        // A run past the end stops every search.
        self.edges[found..found + 2].fill(NONE / 2);
    }
}

fn root(blobs: &mut [Blob], mut number: u32) -> u32 {
    while blobs[number as usize].parent != number {
        let above = blobs[blobs[number as usize].parent as usize].parent;
        blobs[number as usize].parent = above;
        number = above;
    }
    number
}

#[derive(Clone, Copy)]
pub(super) struct Search {
    pub(super) width: usize,
    /// 1 if pixels that touch at a corner are connected, else 0.
    pub(super) reach: u32,
    pub(super) areas: [u32; 2],
    pub(super) capacity: usize,
}

impl Search {
    fn most_runs(&self) -> usize {
        self.width / 2 + 2
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        let runs = self.most_runs();
        2 * (room::<u32>(2 * runs) + room::<u32>(runs) + room::<Blob>(2 * runs)) + room::<Blob>(2 * self.capacity)
    }

    /// Gives each run of row `y` a blob. The first `count` are those of the row above.
    #[inline(always)]
    fn join(&self, y: u32, runs: &mut Runs, above: &Runs, blobs: &mut [Blob], mut count: usize) {
        let above_edges = above.edges.as_chunks::<2>().0;
        let mut first = 0;
        for (&[start, end], own) in runs.edges.as_chunks().0.iter().zip(&mut runs.blobs[..runs.count]) {
            while above_edges[first][1] + self.reach <= start {
                first += 1;
            }
            let place = y * self.width as u32 + start;
            let run = Blob {
                edges: [start, y, end, y + 1],
                area: end - start,
                first: place,
                parent: count as u32,
                next: NONE,
            };
            if above_edges[first][0] >= end + self.reach {
                blobs[count] = run;
                *own = run.parent;
                count += 1;
                continue;
            }
            *own = root(blobs, above.blobs[first]);
            blobs[*own as usize].absorb(&run);
            while above_edges[first + 1][0] < end + self.reach {
                first += 1;
                let other = root(blobs, above.blobs[first]);
                if other != *own {
                    blobs[other as usize].parent = *own;
                    let other = blobs[other as usize];
                    blobs[*own as usize].absorb(&other);
                }
            }
        }
    }

    /// The largest blobs of the `height` rows, largest first, and how many more there are.
    #[inline(always)]
    pub(super) fn run<'a, 'r, S: Simd>(
        &self,
        simd: S,
        height: usize,
        row: impl Fn(usize) -> &'r [u8],
        mut scratch: &'a mut [u8],
    ) -> (&'a [Blob], usize) {
        let most = self.most_runs();
        let [mut runs, mut above] =
            [(); 2].map(|()| Runs { edges: take(&mut scratch, 2 * most), blobs: take(&mut scratch, most), count: 0 });
        let [mut blobs, mut carried]: [&mut [Blob]; 2] = [(); 2].map(|()| take(&mut scratch, 2 * most));
        let mut largest = Largest { blobs: take(&mut scratch, 2 * self.capacity), held: 0, offered: 0 };
        let mut count = 0;
        above.find(simd, &[]);
        for y in 0..=height {
            runs.find(simd, if y < height { row(y) } else { &[] });
            let earlier = count;
            self.join(y as u32, &mut runs, &above, blobs, count);
            count = 0;
            for own in &mut runs.blobs[..runs.count] {
                let blob = &mut blobs[root(blobs, *own) as usize];
                if blob.next == NONE {
                    carried[count] = Blob { parent: count as u32, ..*blob };
                    blob.next = count as u32;
                    count += 1;
                }
                *own = blob.next;
            }
            for (number, blob) in (0..).zip(&blobs[..earlier]) {
                if blob.parent == number && blob.next == NONE && (self.areas[0]..=self.areas[1]).contains(&blob.area) {
                    largest.offer(*blob);
                }
            }
            std::mem::swap(&mut runs, &mut above);
            std::mem::swap(&mut blobs, &mut carried);
        }
        let Largest { blobs, held, offered } = largest;
        blobs[..held].sort_unstable_by_key(Blob::rank);
        let kept = held.min(self.capacity);
        (&blobs[..kept], offered - kept)
    }
}
