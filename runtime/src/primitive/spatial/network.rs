//! Medians by fixed sequences of comparisons, which engines run on whatever they hold samples in.
//!
//! `order` gives the lesser and the greater of two. Compilers drop the halves that go unused.

/// The pairs that sort three and five values.
const SORTS: [&[[usize; 2]]; 2] =
    [&[[0, 1], [1, 2], [0, 1]], &[[0, 1], [3, 4], [2, 4], [2, 3], [1, 4], [0, 3], [0, 2], [1, 3], [1, 2]]];

/// Three or five values, the least first.
#[inline(always)]
pub(crate) fn sorted<T: Clone, const N: usize>(mut values: [T; N], order: &mut impl FnMut(T, T) -> [T; 2]) -> [T; N] {
    // Written out, since a loop that stayed a loop would keep the values in memory.
    macro_rules! steps {
        ($($step:literal)*) => {$(
            if let Some(&[low, high]) = SORTS[N / 4].get($step) {
                [values[low], values[high]] = order(values[low].clone(), values[high].clone());
            }
        )*};
    }
    steps!(0 1 2 3 4 5 6 7 8);
    values
}

/// The median of nine, where `ranks[r]` holds place `r` of each of three sorted columns.
#[inline(always)]
pub(crate) fn median_of_9<T: Clone>(ranks: [[T; 3]; 3], order: &mut impl FnMut(T, T) -> [T; 2]) -> T {
    let [low, middle, high] = ranks;
    let ([_, _, low], [_, middle, _], [high, _, _]) = (sorted(low, order), sorted(middle, order), sorted(high, order));
    let [_, median, _] = sorted([low, middle, high], order);
    median
}

/// As [`median_of_9`], for five columns. With rows sorted too, the median lies on the three middle diagonals.
#[inline(always)]
pub(crate) fn median_of_25<T: Clone>(ranks: [[T; 5]; 5], order: &mut impl FnMut(T, T) -> [T; 2]) -> T {
    let [a, b, c, d, e] = ranks;
    let [_, _, _, a3, a4] = sorted(a, order);
    let [_, _, b2, b3, b4] = sorted(b, order);
    let [_, c1, c2, c3, _] = sorted(c, order);
    let [d0, d1, d2, _, _] = sorted(d, order);
    let [e0, e1, _, _, _] = sorted(e, order);
    let ([_, first], [_, second]) = (order(a3, b2), order(c1, d0));
    let [_, below] = order(first, second);
    let ([first, _], [second, _]) = (order(b4, c3), order(d2, e1));
    let [above, _] = order(first, second);
    let [_, _, between, _, _] = sorted([a4, b3, c2, d1, e0], order);
    let [_, median, _] = sorted([below, between, above], order);
    median
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A network that is right for zeros and ones is right for all values.
    #[test]
    fn the_networks_are_right_for_every_input() {
        let order = &mut |a: bool, b: bool| [a & b, a | b];
        for bits in 0..32 {
            assert!(sorted::<_, 5>(std::array::from_fn(|place| bits >> place & 1 == 1), order).is_sorted());
        }
        for case in 0..6usize.pow(5) {
            let zeros: [usize; 5] = std::array::from_fn(|column| case / 6usize.pow(column as u32) % 6);
            let ranks = std::array::from_fn(|rank| zeros.map(|zeros| rank >= zeros));
            assert_eq!(median_of_25(ranks, order), zeros.iter().sum::<usize>() <= 12, "{zeros:?}");
        }
    }
}
