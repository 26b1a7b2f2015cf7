//! Lines and zones: how they are written and checked, and where a point lies to them.

use planeflow::Size;
use planeflow::primitive::StageError;
use schemars::JsonSchema;
use serde::Deserialize;

const MOST_POINTS: usize = 256;
const FARTHEST: f64 = 1e6;

pub(super) type Point = [f32; 2];

/// The point of a box that must cross a line or lie in a zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Anchor {
    /// Its middle.
    #[default]
    Center,
    /// The middle of its lower edge, where it meets the floor.
    Bottom,
}

impl Anchor {
    /// How far down the box it is.
    pub(super) fn share(self) -> f32 {
        if self == Self::Bottom { 1.0 } else { 0.5 }
    }
}

/// The point that is `share` of the way down the middle of a box. It stays off the lower edge of the picture, which a
/// zone is likely to share.
pub(super) fn anchor([left, top, right, bottom]: [f32; 4], share: f32) -> Point {
    [(left + right) * 0.5, (top + (bottom - top) * share).min(bottom - 0.01)]
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a number of pixels, or a share of the picture such as \"80%\"")]
enum Coordinate {
    Pixels(f64),
    Share(String),
}

/// Points in the source's picture. A coordinate is a number of pixels, or a share of the picture such as "80%".
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Outline(#[schemars(with = "Vec<[Coordinate; 2]>")] Vec<Vec<Coordinate>>);

/// From pixels.
impl<Points: IntoIterator<Item = [f64; 2]>> From<Points> for Outline {
    fn from(points: Points) -> Self {
        Self(points.into_iter().map(|point| point.map(Coordinate::Pixels).into()).collect())
    }
}

/// Twice the area of the triangle. It is positive if `point` is to the right of one who walks from `start` to `end`.
pub(super) fn turn(start: Point, end: Point, point: Point) -> f32 {
    (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])
}

/// Whether the way between two points passes between the `ends` of a line, or through one.
pub(super) fn passes_between([from, to]: [Point; 2], ends: [Point; 2]) -> bool {
    turn(from, to, ends[0]) * turn(from, to, ends[1]) <= 0.0
}

fn cross(one: [Point; 2], other: [Point; 2]) -> bool {
    let parts =
        |[start, end]: [Point; 2], ends: [Point; 2]| turn(start, end, ends[0]) * turn(start, end, ends[1]) < 0.0;
    parts(one, other) && parts(other, one)
}

pub(super) fn sides(corners: &[Point]) -> impl Iterator<Item = [Point; 2]> + Clone {
    (0..corners.len()).map(|at| [corners[at], corners[(at + 1) % corners.len()]])
}

pub(super) fn contains(corners: &[Point], point: Point) -> bool {
    let is_passed = |&[start, end]: &[Point; 2]| {
        (start[1] > point[1]) != (end[1] > point[1]) && turn(start, end, point) * (end[1] - start[1]) > 0.0
    };
    sides(corners).filter(is_passed).count() % 2 == 1
}

/// The way from the nearest point on the sides of a zone to `point`.
pub(super) fn way_from(corners: &[Point], point: Point) -> Point {
    let dot = |a: Point, b: Point| a[0] * b[0] + a[1] * b[1];
    let way = |[start, end]: [Point; 2]| {
        let [along, across] = [end, point].map(|to| [to[0] - start[0], to[1] - start[1]]);
        let share = (dot(across, along) / dot(along, along)).clamp(0.0, 1.0);
        [across[0] - along[0] * share, across[1] - along[1] * share]
    };
    sides(corners).map(way).min_by(|&a, &b| dot(a, a).total_cmp(&dot(b, b))).unwrap_or_default()
}

impl Outline {
    /// `what` names it in messages.
    fn points(&self, what: &str, size: Size) -> Result<Vec<Point>, StageError> {
        let refuse = |problem: &str, help: &str| StageError::new(format!("{what} {problem}"), help);
        let pixels = |(coordinate, side): (&Coordinate, u32)| {
            let pixels = match coordinate {
                Coordinate::Pixels(pixels) => *pixels,
                Coordinate::Share(text) => {
                    text.strip_suffix('%')?.trim().parse::<f64>().ok()? * f64::from(side) / 100.0
                }
            };
            (pixels.abs() <= FARTHEST).then_some(pixels as f32)
        };
        let point = |pair: &Vec<Coordinate>| {
            let [x, y] = &pair[..] else { return None };
            Some([pixels((x, size.width))?, pixels((y, size.height))?])
        };
        let help = r#"write each as [x, y], in pixels or in shares of the picture such as "80%""#;
        let points = self.0.iter().map(point).collect::<Option<Vec<Point>>>();
        let points = points.ok_or_else(|| refuse("has a point that is none", help))?;
        let all = |is: &dyn Fn(&Point) -> bool| !points.is_empty() && points.iter().all(is);
        let [width, height] = [size.width, size.height].map(|side| side as f32);
        if points.len() == 2 && points[0] == points[1] {
            return Err(refuse("has no length", "give points that differ"));
        } else if all(&|&[x, _]| x <= 0.0)
            || all(&|&[_, y]| y <= 0.0)
            || all(&|&[x, _]| x >= width)
            || all(&|&[_, y]| y >= height)
        {
            return Err(refuse(&format!("lies outside the source's picture, which is {size}"), help));
        } else if all(&|point| point.iter().all(|at| at.abs() <= 1.0)) {
            return Err(refuse("lies within one pixel", help));
        }
        Ok(points)
    }

    pub(super) fn line(&self, what: &str, size: Size) -> Result<Vec<Point>, StageError> {
        if self.0.len() != 2 {
            let help = "give its two ends, as in [[100, 0], [100, 400]]; a bent one needs a line for each part";
            return Err(StageError::new(format!("{what} has {} point(s)", self.0.len()), help));
        }
        self.points(what, size)
    }

    pub(super) fn zone(&self, what: &str, size: Size) -> Result<Vec<Point>, StageError> {
        let mut corners = self.points(what, size)?;
        corners.dedup();
        // Many tools end a polygon with its first point.
        if corners.len() > 1 && corners.first() == corners.last() {
            corners.pop();
        }
        if !(3..=MOST_POINTS).contains(&corners.len()) {
            let help = format!("give 3 to {MOST_POINTS}, in order around it; a rectangle needs all four");
            return Err(StageError::new(format!("{what} has {} corner(s)", corners.len()), help));
        }
        let crossing = sides(&corners).find_map(|one| Some([one, sides(&corners).find(|&other| cross(one, other))?]));
        let is_pinched = |at: &usize| corners[..*at].contains(&corners[*at]);
        let help = "list its corners in order around it, each once";
        if let Some([one, other]) = crossing {
            return Err(StageError::new(
                format!("{what} crosses itself, where side {one:?} meets side {other:?}"),
                help,
            ));
        } else if let Some(at) = (0..corners.len()).find(is_pinched) {
            return Err(StageError::new(format!("{what} crosses itself, at {:?}", corners[at]), help));
        } else if sides(&corners).map(|[start, end]| turn(corners[0], start, end)).sum::<f32>() == 0.0 {
            return Err(StageError::new(format!("{what} has no area"), "give corners that do not lie on one line"));
        }
        Ok(corners)
    }
}
