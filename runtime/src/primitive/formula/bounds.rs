//! Interval arithmetic, by which overflow is refused and engines choose narrow lanes.

use super::Binary;

/// The least and greatest result, which need not fit 32 bits.
pub(super) fn of_binary(how: Binary, a: (i32, i32), b: (i32, i32)) -> (i64, i64) {
    let [a, b] = [a, b].map(|(low, high)| (i64::from(low), i64::from(high)));
    let hull = |ends: &[i64]| ends.iter().fold((i64::MAX, i64::MIN), |(low, high), &end| (low.min(end), high.max(end)));
    let truth = |always: bool, sometimes: bool| (always.into(), sometimes.into());
    match how {
        Binary::Add => (a.0 + b.0, a.1 + b.1),
        Binary::Sub => (a.0 - b.1, a.1 - b.0),
        Binary::Mul => hull(&[a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1]),
        Binary::Div => {
            let divisors = [b.0, -1, 0, 1, b.1].into_iter().filter(|divisor| (b.0..=b.1).contains(divisor));
            let quotients = divisors.flat_map(|divisor| [a.0, a.1].map(|end| end.checked_div(divisor).unwrap_or(0)));
            hull(&quotients.collect::<Vec<_>>())
        }
        Binary::Min => (a.0.min(b.0), a.1.min(b.1)),
        Binary::Max => (a.0.max(b.0), a.1.max(b.1)),
        Binary::And if a.0 >= 0 && b.0 >= 0 => (0, a.1.min(b.1)),
        Binary::And if a.0 >= 0 => (0, a.1),
        Binary::And if b.0 >= 0 => (0, b.1),
        Binary::And | Binary::Or | Binary::Xor => {
            let magnitude = [!a.0, a.1, !b.0, b.1].into_iter().fold(0, i64::max);
            let ones = (magnitude as u64 + 1).next_power_of_two() as i64 - 1;
            (if a.0.min(b.0) < 0 { !ones } else { 0 }, ones)
        }
        Binary::ShiftRight => (a.0 >> b.0, a.1 >> b.0),
        Binary::Less => truth(a.1 < b.0, a.0 < b.1),
        Binary::AtMost => truth(a.1 <= b.0, a.0 <= b.1),
        Binary::Equal => truth(a.0 == b.1 && a.1 == b.0, a.0 <= b.1 && b.0 <= a.1),
    }
}

pub(super) fn of_abs((low, high): (i32, i32)) -> (i64, i64) {
    let (low, high) = (i64::from(low), i64::from(high));
    (low.max(-high).max(0), high.max(-low))
}
