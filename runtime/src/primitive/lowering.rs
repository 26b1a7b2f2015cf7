//! The primitives, as an operation sees them.

use std::sync::Arc;

use super::{Axis, Channel, Combine, Gain, Matrix, Node, Primitive, Program, Resample, StageError, Table, scalar};
use crate::surface::{Element, MAX_PLANES};
use crate::{Rect, Size};

pub(super) const UNSIGNED: &[Element] = &[Element::U8, Element::U16];
pub(super) const INTEGERS: &[Element] = &[Element::U8, Element::U16, Element::I16];

/// Collects the primitives of one operation.
///
/// Integer results round halves up and saturate. Channels given together must agree in size and element, and a
/// primitive reads and gives at most four.
///
/// In a [live](crate::StageOptions::is_live) stage, the numbers of `matrix`, `gain`, `table`, `threshold` and `scale`,
/// and a formula's [parameters](super::Formula::parameter), can change with no new code.
#[derive(Default)]
pub struct Lowering {
    pub(crate) program: Program,
    /// Those that have ended. Each is a further input of the program.
    pub(crate) passes: Vec<super::Pass>,
    pub(crate) warnings: Vec<String>,
    pub(crate) is_live: bool,
}

pub(super) fn require(condition: bool, primitive: &str, need: &str) -> Result<(), StageError> {
    let error = || StageError::new(format!("the {primitive} primitive was misused"), format!("it needs {need}"));
    if condition { Ok(()) } else { Err(error()) }
}

pub(super) fn checked(size: Size) -> Result<Size, StageError> {
    size.checked().map_err(|error| StageError::new("the output has an impossible size", error.to_string()))
}

impl Lowering {
    /// The size and element that `channels` share.
    pub fn describe(&self, channels: &[Channel]) -> Result<(Size, Element), StageError> {
        let node = |channel: &Channel| self.program.nodes.get(channel.node).filter(|node| channel.lane < node.lanes);
        let mut shapes = channels.iter().map(|channel| node(channel).map(|node| (node.size, node.element)));
        let first = shapes.next().flatten();
        let shared = first.filter(|_| channels.len() <= MAX_PLANES && shapes.all(|shape| shape == first));
        let help = "give 1 to 4 channels of this operation, of one size and element";
        shared.ok_or_else(|| StageError::new("a primitive's inputs do not go together", help))
    }

    /// Tells the user of something that is allowed but probably not meant.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.warnings.push(message.into());
    }

    pub(super) fn push(
        &mut self,
        primitive: Primitive,
        inputs: &[Channel],
        shape: (Size, Element),
        lanes: usize,
    ) -> Vec<Channel> {
        use Primitive::{Gain, Matrix, Scale, Table, Threshold};
        let is_live = self.is_live && matches!(primitive, Matrix(_) | Gain(_) | Table(_) | Threshold(_) | Scale(_));
        self.program.push(Node { primitive, inputs: inputs.to_vec(), size: shape.0, element: shape.1, lanes, is_live })
    }

    /// Channel `r` is `rows[r] . inputs + offsets[r]`, on integers, with weights up to 16 held to 16 bits.
    pub fn matrix(
        &mut self,
        inputs: &[Channel],
        rows: &[Vec<f64>],
        offsets: &[f64],
        output: Element,
    ) -> Result<Vec<Channel>, StageError> {
        let (size, element) = self.describe(inputs)?;
        require(INTEGERS.contains(&element) && INTEGERS.contains(&output), "matrix", "integers")?;
        let shaped = (1..=MAX_PLANES).contains(&rows.len()) && rows.iter().all(|row| row.len() == inputs.len());
        require(shaped && offsets.len() == rows.len(), "matrix", "1 to 4 rows, with an offset and a weight per input")?;
        let matrix = Matrix::new(rows, offsets, element).ok_or_else(|| {
            let help = format!("keep every weight between -{0} and {0}", Matrix::LARGEST_WEIGHT);
            StageError::new("the matrix has a weight that is too large, or not a number", help)
        })?;
        Ok(self.push(Primitive::Matrix(matrix), inputs, (size, output), rows.len()))
    }

    /// `(input - black) * gain`, on unsigned integers, with a gain for each pixel of a 2x2 cell, row by row.
    pub fn gain(
        &mut self,
        input: Channel,
        black: u16,
        gains: [f64; 4],
        output: Element,
    ) -> Result<Channel, StageError> {
        let (size, element) = self.describe(&[input])?;
        require(UNSIGNED.contains(&element) && UNSIGNED.contains(&output), "gain", "unsigned integers")?;
        let gain = Gain::new(black, gains)
            .ok_or_else(|| StageError::new("a gain is negative, or not a number", "give gains of 0 or more"))?;
        Ok(self.push(Primitive::Gain(gain), &[input], (size, output), 1)[0])
    }

    /// Replaces each unsigned sample with `entry` of it, which is asked once for every possible value.
    pub fn table(
        &mut self,
        inputs: &[Channel],
        output: Element,
        entry: impl Fn(u16) -> u16,
    ) -> Result<Vec<Channel>, StageError> {
        let (size, element) = self.describe(inputs)?;
        require(UNSIGNED.contains(&element) && UNSIGNED.contains(&output), "table", "unsigned integers")?;
        let top = |element| if element == Element::U8 { 255 } else { u16::MAX };
        let table = Arc::new(Table::new((0..=top(element)).map(|value| entry(value).min(top(output))).collect()));
        Ok(inputs
            .iter()
            .map(|&input| self.push(Primitive::Table(table.clone()), &[input], (size, output), 1)[0])
            .collect())
    }

    /// The byte 255 where `input` is above `level`, else 0.
    pub fn threshold(&mut self, input: Channel, level: f64) -> Result<Channel, StageError> {
        let input = self.cast_from_half(&[input])?;
        let (size, _) = self.describe(&input)?;
        require(!level.is_nan(), "threshold", "a number")?;
        // The greatest float that is not above the level decides every sample as the level would.
        let nearest = level as f32;
        let level = if f64::from(nearest) > level { nearest.next_down() } else { nearest };
        Ok(self.push(Primitive::Threshold(level), &input, (size, Element::U8), 1)[0])
    }

    /// `input * factor + offset`, from an integer to a float, rounded to single precision after each step.
    pub fn scale(&mut self, input: Channel, factor: f32, offset: f32, output: Element) -> Result<Channel, StageError> {
        let (size, element) = self.describe(&[input])?;
        require(INTEGERS.contains(&element) && output.range().is_none(), "scale", "an integer in and a float out")?;
        require(factor.is_finite() && offset.is_finite(), "scale", "a finite factor and offset")?;
        let scaled = self.push(Primitive::Scale([factor, offset]), &[input], (size, Element::F32), 1)[0];
        self.cast(scaled, output)
    }

    /// Converts between the floats, rounding to the nearest even.
    pub fn cast(&mut self, input: Channel, output: Element) -> Result<Channel, StageError> {
        let (size, element) = self.describe(&[input])?;
        if element == output {
            return Ok(input);
        }
        require(element.range().is_none() && output.range().is_none(), "cast", "floats")?;
        Ok(self.push(Primitive::Cast, &[input], (size, output), 1)[0])
    }

    /// Arithmetic on halves is done in single precision.
    pub(super) fn cast_from_half(&mut self, inputs: &[Channel]) -> Result<Vec<Channel>, StageError> {
        let (_, element) = self.describe(inputs)?;
        self.cast_all(inputs, if element == Element::F16 { Element::F32 } else { element })
    }

    pub(super) fn cast_all(&mut self, inputs: &[Channel], output: Element) -> Result<Vec<Channel>, StageError> {
        inputs.iter().map(|&input| self.cast(input, output)).collect()
    }

    /// Adds a primitive that weighs several pixels, whose result is of `output`.
    pub(super) fn blend(
        &mut self,
        primitive: Primitive,
        inputs: &[Channel],
        (size, output): (Size, Element),
        lanes: usize,
    ) -> Result<Vec<Channel>, StageError> {
        let inputs = self.cast_from_half(inputs)?;
        let element = if output == Element::F16 { Element::F32 } else { output };
        let blended = self.push(primitive, &inputs, (checked(size)?, element), lanes);
        self.cast_all(&blended, output)
    }

    /// A function of two unsigned channels.
    pub fn combine(&mut self, how: Combine, inputs: [Channel; 2]) -> Result<Channel, StageError> {
        let shape = self.describe(&inputs)?;
        require(UNSIGNED.contains(&shape.1), "combine", "unsigned integers")?;
        Ok(self.push(Primitive::Combine(how), &inputs, shape, 1)[0])
    }

    /// Resizes, crops or flips, by weights for each output column and row.
    pub fn resample(&mut self, inputs: &[Channel], across: Axis, down: Axis) -> Result<Vec<Channel>, StageError> {
        let (from, element) = self.describe(inputs)?;
        let matches = (across.from, down.from) == (from.width as usize, from.height as usize);
        require(matches, "resample", "axes that are as long as its input")?;
        let shape = (checked(Size::new(across.len() as u32, down.len() as u32))?, element);
        let resample = Arc::new(Resample { across, down });
        if resample.is_identity() {
            Ok(inputs.to_vec())
        } else if resample.is_pick() {
            Ok(self.push(Primitive::Resample(resample), inputs, shape, inputs.len()))
        } else {
            self.blend(Primitive::Resample(resample), inputs, shape, inputs.len())
        }
    }

    /// Places the inputs with their corner at `corner` on a canvas of `size`, which is `fill` elsewhere.
    pub fn pad(
        &mut self,
        inputs: &[Channel],
        size: Size,
        corner: [u32; 2],
        fill: &[f64],
    ) -> Result<Vec<Channel>, StageError> {
        let (from, element) = self.describe(inputs)?;
        let inner = Rect::new(corner[0], corner[1], from);
        require(inner.fits(checked(size)?) && fill.len() == inputs.len(), "pad", "room, and a fill for each input")?;
        if from == size {
            return Ok(inputs.to_vec());
        }
        let fill = fill.iter().map(|&value| scalar::encode(value, element)).collect();
        Ok(self.push(Primitive::Pad { inner, fill }, inputs, (size, element), inputs.len()))
    }
}
