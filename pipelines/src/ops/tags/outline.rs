//! The four corners of a dark patch's outline, if that might be a tag's border.

/// The least area between a tag's corner pixels, in pixels.
const LEAST_AREA: i32 = 30;

pub(super) type Pixel = [i16; 2];

/// Twice the area of that triangle, if it runs clockwise.
#[inline(always)]
fn cross(a: Pixel, b: Pixel, c: Pixel) -> i32 {
    let side = |to: Pixel, axis: usize| i32::from(to[axis] - a[axis]);
    side(b, 0) * side(c, 1) - side(b, 1) * side(c, 0)
}

/// The greatest measure, and the first pixel that has it.
#[inline(always)]
fn farthest(outline: &[Pixel], measure: impl Fn(Pixel) -> i32) -> (i32, Pixel) {
    let most = outline.iter().fold(i32::MIN, |most, &pixel| most.max(measure(pixel)));
    (most, outline.iter().copied().find(|&pixel| measure(pixel) == most).unwrap_or_default())
}

/// Clockwise. Two corners are those farthest apart, and each of the others adds the most area.
#[inline(always)]
pub(super) fn corners(outline: &[Pixel]) -> Option<[Pixel; 4]> {
    let from = |from: Pixel| move |to: Pixel| i32::from(to[0] - from[0]).pow(2) + i32::from(to[1] - from[1]).pow(2);
    let first = farthest(outline, from(outline[0])).1;
    let second = farthest(outline, from(first)).1;
    let (triangle, c) = farthest(outline, |pixel| cross(first, second, pixel).abs());
    let [a, b] = if cross(first, second, c) > 0 { [first, second] } else { [second, first] };
    let (added, d) = farthest(outline, |pixel| cross(b, a, pixel).max(cross(c, b, pixel)).max(cross(a, c, pixel)));
    let quad = match added {
        _ if added == cross(b, a, d) => [a, d, b, c],
        _ if added == cross(c, b, d) => [a, b, d, c],
        _ => [a, b, c, d],
    };
    (triangle + added >= 2 * LEAST_AREA && added >= triangle / 4).then_some(quad)
}

/// Source that defines `corners`.
pub(super) fn cuda() -> String {
    format!("const int LEAST_AREA = {LEAST_AREA};\n{}", include_str!("outline.cuh"))
}
