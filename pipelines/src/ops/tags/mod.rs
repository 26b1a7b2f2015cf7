//! The `apriltags` stage: dark pixels, the quadrangles among them, their codes, and their poses.

mod dark;
mod decode;
mod family;
mod find;
mod outline;
mod pose;
mod quad;
mod walks;

use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use planeflow::{Camera, FrameSpec, Intrinsics, MAX_SIDE};
use schemars::JsonSchema;
use serde::Deserialize;

use decode::Rigor;
pub(crate) use family::Codes;
pub use family::TagFamily;
use find::{CORNERS, Finder};
use pose::Pose;

use super::catalog::{Entry, plain};
use super::items::overflow;
use super::tracking::{Lens, brightness};
use super::within;

pub(super) const CATALOG: &[Entry] = &[plain::<AprilTags>("apriltags")];

/// The columns of a pose: a position in metres, and a quaternion.
pub(crate) const POSE: [&str; 7] = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"];

/// Whether its items are tags, whatever else they have.
pub(crate) fn holds_tags(list: &List) -> bool {
    list.name() == "tags"
        && list.column("id").is_some()
        && list.column(CORNERS.0).is_some_and(|(kind, _)| *kind == CORNERS.1)
}

/// Lists the AprilTags or ArUco markers in `gray8` or YUV: each one's `family`, `id`, middle `x` and `y`, `corners`,
/// `margin` and mended `errors`. With a `tag_size`, each also has its pose before the camera: `tx`, `ty` and `tz` in metres,
/// the quaternion `qx`, `qy`, `qz` and `qw`, and the `miss` in pixels between that pose's corners and those seen.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[serde(default)]
#[non_exhaustive]
pub struct AprilTags {
    /// The tags to look for. 36h11 by default.
    pub family: TagFamily,
    /// The side of a tag's black square, in metres. It needs a source with a `calibration`.
    #[schemars(extend("live" = true))]
    pub tag_size: Option<f64>,
    /// The most wrong bits that are mended. By default up to 2, and fewer where other squares would pass for tags.
    #[schemars(extend("live" = true))]
    pub max_errors: Option<u32>,
    /// A tag's least `margin`, which is how far its bits are from being misread, in grey levels. 0 by default.
    #[schemars(extend("live" = true))]
    pub min_margin: f64,
    /// No edge is looked for where the grey levels span less than this. Lower it for dim pictures. 15 by default.
    #[schemars(extend("live" = true))]
    pub min_contrast: u8,
    /// The most tags. Those further down the picture are counted as overflow. 256 by default.
    pub capacity: usize,
}

impl Default for AprilTags {
    fn default() -> Self {
        Self {
            family: TagFamily::Tag36h11,
            tag_size: None,
            max_errors: None,
            min_margin: 0.0,
            min_contrast: 15,
            capacity: 256,
        }
    }
}

/// What a tag's pose is found with.
struct Survey {
    lens: Lens,
    /// Of the corrected picture.
    intrinsics: Intrinsics,
    /// From the camera's axes to those of the corrected picture.
    rotation: [[f64; 3]; 3],
    tag_size: f64,
}

impl Survey {
    fn new(camera: Option<&Camera>, tag_size: f64) -> Result<Self, StageError> {
        let missing = || {
            StageError::new("a pose needs a camera, but its input has none", "give the source a `calibration`")
                .at("tag_size")
        };
        let unusable =
            || StageError::new("it cannot undo this camera's distortion", "put `undistort` before it").at("op");
        let camera = camera.ok_or_else(missing)?;
        Ok(Self {
            lens: Lens::of(camera).ok_or_else(unusable)?,
            intrinsics: camera.corrected().intrinsics(),
            rotation: camera.rotation(),
            tag_size: within("tag_size", tag_size, 1e-4..=100.0)?,
        })
    }

    /// The cells of [`POSE`], and the miss. They are not numbers if the lens gives a corner no ray.
    fn cells(&self, corners: [[f32; 2]; 4]) -> [f32; 8] {
        let Intrinsics { focal, center } = self.intrinsics;
        let ray = |pixel: [f32; 2]| [0, 1].map(|axis| ((f64::from(pixel[axis]) - center[axis]) / focal[axis]) as f32);
        let (pose, miss) = Pose::of(corners.map(|corner| ray(self.lens.undistort(corner))));
        let pose = pose.before(self.rotation);
        let [tx, ty, tz] = pose.position.map(|sides| sides * self.tag_size);
        let [qx, qy, qz, qw] = pose.quaternion();
        [tx, ty, tz, qx, qy, qz, qw, miss * focal[0].abs()]
            .map(|cell| if miss.is_finite() { cell as f32 } else { f32::NAN })
    }
}

/// Takes the corners of the `found` list to the source's pixels, and adds each tag's middle and pose.
fn placing(found: List, picture: FrameSpec, survey: Option<Survey>) -> Routine {
    Routine::new("place").undivided().on_cpu(move |tile| {
        let input = tile.input(0);
        let mut tags = ListWriter::new(tile);
        tags.add_overflow(overflow(input));
        for item in found.items_of(input) {
            let (reading, rest) = item.cells().split_at(3);
            let corners: [[f32; 2]; 4] = std::array::from_fn(|corner| [rest[2 * corner], rest[2 * corner + 1]]);
            let middle = quad::Quad(corners).homography().map(|row| (row[0] + row[1]) / 2.0 + row[2]);
            let in_source =
                |point: [f32; 2]| picture.to_source(point.map(|at| f64::from(at) + 0.5)).map(|at| at as f32);
            let [x, y] = in_source([middle[0] / middle[2], middle[1] / middle[2]]);
            let Some(cells) = tags.next_row() else { break };
            cells[..6].copy_from_slice(&[0.0, reading[0], x, y, reading[1], reading[2]]);
            cells[6..14].copy_from_slice(corners.map(in_source).as_flattened());
            if let Some(survey) = &survey {
                cells[14..22].copy_from_slice(&survey.cells(corners));
            }
        }
    })
}

impl AprilTags {
    fn finder(&self, picture: &FrameSpec) -> Result<Finder, StageError> {
        let size = picture.size;
        if size.width.min(size.height) < 2 || size.height > MAX_SIDE - 2 {
            let help = format!("give it at least 2 by 2 pixels, and at most {} rows", MAX_SIDE - 2);
            return Err(StageError::new(format!("it cannot search {size}"), help).at("op"));
        }
        let codes = Codes::of(self.family);
        let mendable = codes.mendable();
        let max_errors = self.max_errors.unwrap_or(mendable.min(codes.safely_mendable()));
        Ok(Finder {
            size,
            rigor: Rigor::of(&codes),
            codes,
            max_errors: within("max_errors", max_errors, 0..=mendable)?,
            min_margin: within("min_margin", self.min_margin, 0.0..=255.0)? as f32,
        })
    }

    fn list(&self) -> Result<List, StageError> {
        let floats = |names: &'static [&'static str]| names.iter().map(|&name| (name, Column::F32));
        let mut columns = vec![("family", Column::Word([self.family.name().into()].into())), ("id", Column::Whole)];
        columns.extend(floats(&["x", "y", "margin"]).chain([("errors", Column::Whole), CORNERS]));
        if self.tag_size.is_some() {
            columns.extend(floats(&POSE).chain(floats(&["miss"])));
        }
        List::new("tags", columns, self.capacity)
    }
}

impl Operation for AprilTags {
    fn name(&self) -> &'static str {
        "apriltags"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let spec = &inputs[0].spec;
        let picture = brightness(&inputs[0])?;
        let survey = self.tag_size.map(|side| Survey::new(spec.camera.as_ref(), side)).transpose()?;
        let finder = self.finder(spec)?;
        let list = Finder::list(self.capacity)?;
        let min_contrast = within("min_contrast", self.min_contrast, 1..=255)?;
        let dark = lowering.routine(dark::routine(spec.size, min_contrast), &[&picture], dark::spec(spec.size))?;
        let found = lowering.routine(finder.routine(), &[&picture, &dark], list.spec(spec))?;
        let source = FrameSpec::new(spec.format, spec.source_size());
        lowering.routine(placing(list, spec.clone(), survey), &[&found], self.list()?.spec(&source))
    }
}
