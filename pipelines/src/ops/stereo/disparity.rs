use planeflow::primitive::{Border, Lowering, Operation, Picture, Rank, StageError};
use planeflow::surface::{Element, Format, Tensor};
use planeflow::{Camera, Parallax};
use schemars::JsonSchema;
use serde::Deserialize;

use super::matching::{self, MAX_PENALTY, MAX_RANGE, MAX_SHIFT, PARTS, Search};
use super::speckles;
use crate::ops::{Convert, Statistics, white, within, wrong_format};

/// With fewer, a winner may have no rival.
const MIN_RANGE: usize = 4;

/// Matches a rectified pair, `inputs = [left, right]`, by semi-global matching on a census cost. Gives `f32`: how many
/// pixels further left each of the left picture's is in the right, or NaN where that is unknown.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Disparity {
    /// How many disparities are tried, from 4 to 256.
    pub range: usize,
    /// The first of them, from -1024 to 1024. 0 by default.
    #[serde(default)]
    pub minimum: i32,
    /// What a step of one disparity between neighbours costs, and a larger jump, where the worst match costs 24. Higher
    /// is smoother. From 1 to 100, and [12, 60] by default.
    #[serde(default = "penalties")]
    pub penalties: [u32; 2],
    /// A match with less confidence is unknown. From 0 to 1, and 0.05 by default.
    #[serde(default = "min_confidence")]
    pub min_confidence: f64,
    /// By how many pixels the left-right check lets the two views disagree. 1 by default; `range` turns it off.
    #[serde(default = "tolerance")]
    pub tolerance: u32,
    /// Gives two channels for `split` to take: the disparity, and its confidence from 0 to 1. False by default.
    #[serde(default)]
    pub confidence: bool,
    /// Patches of up to this many pixels that lie apart from all around them are unknown. Try 100; 0 by default.
    #[serde(default)]
    pub speckle_area: u32,
    /// Neighbours whose disparities are within this many pixels are of one patch. 1 by default.
    #[serde(default = "speckle_tolerance")]
    pub speckle_tolerance: f64,
}

fn speckle_tolerance() -> f64 {
    1.0
}

fn penalties() -> [u32; 2] {
    [12, 60]
}

fn min_confidence() -> f64 {
    0.05
}

fn tolerance() -> u32 {
    1
}

impl Disparity {
    /// Tries the disparities from 0 to `range - 1`.
    pub fn new(range: usize) -> Self {
        let (penalties, min_confidence, tolerance) = (penalties(), min_confidence(), tolerance());
        Self {
            range,
            minimum: 0,
            penalties,
            min_confidence,
            tolerance,
            confidence: false,
            speckle_area: 0,
            speckle_tolerance: speckle_tolerance(),
        }
    }

    fn check(&self) -> Result<(), StageError> {
        let Self { range, minimum, penalties: penalties @ [step, jump], min_confidence, .. } = *self;
        let (key, value, help) = if !(MIN_RANGE..=MAX_RANGE).contains(&range) {
            let further = "for nearer things, raise `minimum` or `resize` both pictures";
            ("range", range.to_string(), format!("use {MIN_RANGE} to {MAX_RANGE}; {further}"))
        } else if minimum.unsigned_abs() as usize > MAX_SHIFT {
            ("minimum", minimum.to_string(), format!("use -{MAX_SHIFT} to {MAX_SHIFT}"))
        } else if !(1..=jump).contains(&step) || jump > u32::from(MAX_PENALTY) {
            ("penalties", format!("{penalties:?}"), format!("use 1 to {MAX_PENALTY}, the lesser first"))
        } else if !(0.0..=1.0).contains(&min_confidence) {
            ("min_confidence", min_confidence.to_string(), "use 0 to 1".into())
        } else {
            return Ok(());
        };
        Err(StageError::new(format!("`{key}` is {value}"), help).at(key))
    }
}

fn gray(input: &Picture, lowering: &mut Lowering) -> Result<Picture, StageError> {
    let format = input.spec.format;
    if white(format).is_none() || matches!(format, Format::Bayer(_)) {
        return Err(wrong_format(input, "unsigned grey, RGB or YUV", Format::Gray8));
    } else if format.is_yuv() {
        // A census compares levels, so their range does not matter.
        return Ok(Picture::new(input.spec.with_format(Format::Gray8), input.channels[..1].into()));
    } else if format.element() == Element::U16 && input.spec.tags.levels.is_none() {
        return top_byte(&Convert::new(Format::Gray16).lower(std::slice::from_ref(input), lowering)?, lowering);
    }
    Convert::new(Format::Gray8).lower(std::slice::from_ref(input), lowering)
}

/// The top 8 of the bits that this frame uses. Cameras put 10 or 12 bits in a word, and do not say so.
fn top_byte(deep: &Picture, lowering: &mut Lowering) -> Result<Picture, StageError> {
    const MAXIMUM_COLUMN: i32 = 1;
    let statistics = Statistics::default().lower(std::slice::from_ref(deep), lowering)?.channels[0];
    let channels = lowering.formula(Element::U8, |f| {
        let largest = f.fetch(statistics, MAXIMUM_COLUMN, 0);
        let whites = (8..16).rev().map(|bits| ((1 << bits) - 1) as f32);
        let gain = whites.fold(f.constant(1.0f32 / 257.0), |gain, white| largest.le(white).select(255.0 / white, gain));
        vec![(f.read(deep.channels[0]) * gain).round(0, 255)]
    })?;
    Ok(Picture::new(deep.spec.with_format(Format::Gray8), channels))
}

/// The scale of the disparities between two cameras. Refuses those that cannot be a left and a right.
fn parallax(left: &Camera, right: &Camera, lowering: &mut Lowering) -> Result<Parallax, StageError> {
    let [across, down] = [0, 1].map(|axis| right.position()[axis] - left.position()[axis]);
    if down.abs() > across.abs() {
        let help = "`rotate` both by a quarter turn, so that the first is on the left";
        return Err(
            StageError::new("its cameras are one above the other, and it searches along rows", help).at("inputs")
        );
    } else if across < 0.0 {
        let message =
            format!("its inputs are swapped: the second camera lies {:.3} m to the left of the first", -across);
        return Err(StageError::new(message, "write `inputs = [left, right]`").at("inputs"));
    }
    let [own, other] = [left, right].map(|camera| camera.corrected().intrinsics());
    let gaps = [own.focal[0] - other.focal[0], own.focal[1] - other.focal[1], own.center[1] - other.center[1]];
    if gaps.iter().any(|gap| gap.abs() > 0.5) || [left, right].iter().any(|&camera| *camera != camera.corrected()) {
        lowering.warn("by their calibrations, its inputs are not rectified; put a `stereo-rectify` stage before each");
    }
    Ok(Parallax {
        focal: own.focal[0],
        baseline: (across > 0.0).then_some(across),
        offset: other.center[0] - own.center[0],
    })
}

impl Operation for Disparity {
    fn name(&self) -> &'static str {
        "disparity"
    }

    fn inputs(&self) -> usize {
        2
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        self.check()?;
        let (mut spec, other) = (inputs[0].spec.clone(), &inputs[1].spec);
        if spec.size != other.size {
            let message =
                format!("the pair's sizes differ: the left picture is {}, and the right {}", spec.size, other.size);
            let help = "run both cameras in the same mode, or `resize` or `crop` one to the other's size";
            return Err(StageError::new(message, help).at("inputs"));
        }
        if let Some(left) = spec.camera.take() {
            let parallax = parallax(&left, other.camera.as_ref().unwrap_or(&left), lowering)?;
            spec.camera = Some(left.with_parallax(Some(parallax)));
        }
        let (found, format) = match Tensor::new(Element::F32, 2, true).filter(|_| self.confidence) {
            Some(both) => (Format::Rgb16, Format::Tensor(both)),
            None => (Format::Gray16, Format::F32),
        };
        let search = Search {
            width: spec.size.width as usize,
            height: spec.size.height as usize,
            minimum: self.minimum,
            range: self.range,
            penalties: self.penalties.map(|penalty| penalty as u8),
            least_confidence: ((self.min_confidence * 255.0).ceil() as u8).max(1),
            tolerance: self.tolerance.try_into().unwrap_or(u8::MAX),
            samples: found.components().count(),
        };
        let (left, right) = (gray(&inputs[0], lowering)?, gray(&inputs[1], lowering)?);
        let found = lowering.routine(matching::routine(search), &[&left, &right], spec.with_format(found))?;
        // Both samples are 0 just where a match is unknown, and so are their medians.
        let median = Rank::median([3, 3], Border::Replicate)?;
        let mut found = lowering.rank(&found.channels[..format.components().count()], median)?;
        if self.speckle_area > 0 {
            let step = within("speckle_tolerance", self.speckle_tolerance, 0.0..=MAX_RANGE as f64)? * f64::from(PARTS);
            let codes = Picture::new(spec.with_format(Format::Gray16), found[..1].into());
            let routine = speckles::routine(spec.size, self.speckle_area, step as u16);
            found[0] = lowering.routine(routine, &[&codes], codes.spec.clone())?.channels[0];
        }
        let channels = lowering.formula(Element::F32, |f| {
            let code = f.read(found[0]);
            let disparity = (code + (self.minimum * PARTS - 1)).float() * (1.0 / PARTS as f32);
            let confidence = found.get(1).map(|&confidence| code.eq(0).select(0, f.read(confidence)).float() / 255.0);
            [code.eq(0).select(f32::NAN, disparity)].into_iter().chain(confidence).collect()
        })?;
        Ok(Picture::new(spec.with_format(format), channels))
    }
}
