//! Extremes, sums and sums of squares, in columns that the compiler turns into vectors.

use bytemuck::{Pod, Zeroable};

/// A channel's counters. All start at zero, so the minimum is kept as the most that a sample lies under 65535.
pub(super) const COUNTERS: usize = 5;
pub(super) const UNDER: usize = 0;
pub(super) const MOST: usize = 1;
pub(super) const SUM: usize = 2;
pub(super) const SQUARES: usize = 3;
pub(super) const COUNT: usize = 4;

/// A multiple of every pattern's lanes, and of a vector's.
const COLUMNS: usize = 96;
/// A column's sums hold this many samples.
const RUNS: usize = 256;

/// A sample, and the sums of twice its width.
pub(super) trait Sample: Pod + Ord + Into<u64> {
    type Sum: Pod + Into<u64>;
    const WHITE: Self;

    /// Adds it, its square, which may wrap, and the upper half of its square, which tells by how much.
    fn add_to(self, sums: [&mut Self::Sum; 3]);
}

macro_rules! samples {
    ($($sample:ty => $sum:ty),*) => {$(
        impl Sample for $sample {
            type Sum = $sum;
            const WHITE: Self = Self::MAX;

            #[inline(always)]
            fn add_to(self, [sum, wrapped, upper]: [&mut $sum; 3]) {
                let square = <$sum>::from(self).wrapping_mul(self.into());
                *sum = sum.wrapping_add(self.into());
                *wrapped = wrapped.wrapping_add(square);
                *upper = upper.wrapping_add(square >> Self::BITS);
            }
        }
    )*};
}

samples!(u8 => u16, u16 => u32);

#[repr(C, align(64))]
struct Columns<T: Sample> {
    least: [T; COLUMNS],
    most: [T; COLUMNS],
    sums: [T::Sum; COLUMNS],
    wrapped: [T::Sum; COLUMNS],
    upper: [T::Sum; COLUMNS],
}

impl<T: Sample> Columns<T> {
    #[inline(always)]
    fn add(&mut self, run: &[T]) {
        for (column, &sample) in run[..run.len().min(COLUMNS)].iter().enumerate() {
            (self.least[column], self.most[column]) = (self.least[column].min(sample), self.most[column].max(sample));
            sample.add_to([&mut self.sums[column], &mut self.wrapped[column], &mut self.upper[column]]);
        }
    }

    /// Moves the sums to wider ones, before they overflow.
    #[inline(always)]
    fn drain(&mut self, [sums, squares]: &mut [[u64; COLUMNS]; 2]) {
        let bits = 8 * size_of::<T>();
        for column in 0..COLUMNS {
            let upper = self.upper[column].into() << bits;
            sums[column] += self.sums[column].into();
            squares[column] +=
                upper + (self.wrapped[column].into().wrapping_sub(upper) & (u64::MAX >> (64 - 2 * bits)));
        }
        (self.sums, self.wrapped, self.upper) = Zeroable::zeroed();
    }
}

/// Adds `rows` of one length, whose samples take turns among `channels`, to those channels' counters.
#[inline(always)]
pub(super) fn add_rows<'a, T: Sample>(rows: impl Iterator<Item = &'a [T]>, channels: &[usize], counters: &mut [u64]) {
    let (most, sums, wrapped, upper) = Zeroable::zeroed();
    let mut columns = Columns { least: [T::WHITE; COLUMNS], most, sums, wrapped, upper };
    let (mut totals, mut room, mut count, mut length) = ([[0; COLUMNS]; 2], RUNS, 0, 0);
    for row in rows {
        for part in row.chunks(RUNS * COLUMNS) {
            let (runs, rest) = part.as_chunks::<COLUMNS>();
            if room < part.len().div_ceil(COLUMNS) {
                columns.drain(&mut totals);
                room = RUNS;
            }
            room -= part.len().div_ceil(COLUMNS);
            for run in runs {
                columns.add(run);
            }
            columns.add(rest);
        }
        (count, length) = (count + 1, row.len());
    }
    columns.drain(&mut totals);
    for (column, channel) in (0..length.min(COLUMNS)).zip(channels.iter().cycle()) {
        let own = &mut counters[channel * COUNTERS..];
        own[UNDER] = own[UNDER].max(65535 - columns.least[column].into());
        own[MOST] = own[MOST].max(columns.most[column].into());
        own[SUM] += totals[0][column];
        own[SQUARES] += totals[1][column];
        own[COUNT] += count * (length - column).div_ceil(COLUMNS) as u64;
    }
}
