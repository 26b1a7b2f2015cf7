//! Points and boxes on their way between a picture and its source. Here (0, 0) is the top-left pixel's outer corner.

use planeflow::Size;

/// The smallest box inside `size` that holds a box's outline after `map`, unless that is empty.
pub(in crate::ops) fn bounds(
    edges: [f64; 4],
    size: Size,
    map: impl Fn([f64; 2]) -> Option<[f64; 2]>,
) -> Option<[f64; 4]> {
    let [left, top, right, bottom] = edges;
    // A lens bends the sides, so their middles count too.
    let outline = [left, left.midpoint(right), right].map(|x| [top, top.midpoint(bottom), bottom].map(|y| [x, y]));
    let widen =
        |[left, top, right, bottom]: [f64; 4], [x, y]: [f64; 2]| [left.min(x), top.min(y), right.max(x), bottom.max(y)];
    let mapped = outline.into_iter().flatten().filter_map(map).fold([f64::MAX, f64::MAX, f64::MIN, f64::MIN], widen);
    let inside =
        [mapped[0].max(0.0), mapped[1].max(0.0), mapped[2].min(size.width.into()), mapped[3].min(size.height.into())];
    (left < right && top < bottom && inside[0] < inside[2] && inside[1] < inside[3]).then_some(inside)
}

/// The point of a picture of `size` that shows `target` of its source, by Newton's method. One step undoes any affine map.
pub(in crate::ops) fn from_source(
    size: Size,
    to_source: impl Fn([f64; 2]) -> [f64; 2],
    target: [f64; 2],
) -> Option<[f64; 2]> {
    const STEPS: usize = 12;
    const TOLERANCE: f64 = 0.01;
    let [mut x, mut y] = [size.width, size.height].map(|side| f64::from(side) / 2.0);
    for _ in 0..STEPS {
        let here = to_source([x, y]);
        let [miss, across, down] = [target, to_source([x + 1.0, y]), to_source([x, y + 1.0])]
            .map(|point| [point[0] - here[0], point[1] - here[1]]);
        if miss[0] * miss[0] + miss[1] * miss[1] < TOLERANCE * TOLERANCE {
            return Some([x, y]);
        }
        let determinant = across[0] * down[1] - across[1] * down[0];
        x += (miss[0] * down[1] - miss[1] * down[0]) / determinant;
        y += (across[0] * miss[1] - across[1] * miss[0]) / determinant;
    }
    None
}

/// As a list holds it. Engines differ in the sign of a zero and in the bits of a NaN, and lists must not.
pub(in crate::ops) fn cell(number: f64) -> f32 {
    if number.is_nan() { f32::NAN } else { number as f32 + 0.0 }
}
