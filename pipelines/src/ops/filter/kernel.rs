//! Linear filters with any weights, on whichever primitive is fastest among those that are precise enough.

use planeflow::FrameSpec;
use planeflow::primitive::{Border, Channel, Convolution, Filter, Lowering, Picture, StageError, Stencil};
use planeflow::surface::{Element, Format, Tensor};

use super::filtered;

/// How many levels a stencil's rounded weights may put a result off, at worst.
const TOLERANCE: f64 = 0.45;

/// Weights for a window with odd sides.
pub(super) enum Kernel {
    Rows(Vec<Vec<f64>>),
    Separable { across: Vec<f64>, down: Vec<f64> },
}

impl Kernel {
    fn window(&self) -> [usize; 2] {
        match self {
            Self::Rows(rows) => [rows[0].len(), rows.len()],
            Self::Separable { across, down } => [across.len(), down.len()],
        }
    }

    /// Row by row.
    fn weights(&self) -> Vec<f64> {
        match self {
            Self::Rows(rows) => rows.concat(),
            Self::Separable { across, down } => {
                down.iter().flat_map(|row| across.iter().map(move |it| row * it)).collect()
            }
        }
    }

    /// The coarsest stencil that is precise enough, since small weights run in narrow lanes.
    fn stencil(&self, input: Element, border: Border) -> Option<Stencil> {
        let (weights, (low, high)) = (self.weights(), input.range()?);
        let peak = f64::from(high.max(-low));
        (0..=15).find_map(|shift| {
            let one = f64::from(1 << shift);
            let rounded: Vec<i16> = weights.iter().map(|weight| (weight * one).round() as i16).collect();
            let error: f64 =
                weights.iter().zip(&rounded).map(|(weight, &near)| (weight - f64::from(near) / one).abs()).sum();
            // Sums of more than 16 bits take one pass over the whole window, which two passes of floats beat.
            let is_narrow = peak * rounded.iter().map(|&weight| f64::from(weight).abs()).sum::<f64>() < 65536.0;
            let is_fast = matches!(self, Self::Rows(_)) || is_narrow || weights.len() <= 9;
            let stencil = || Stencil::new(self.window(), vec![Filter::new(rounded)], shift, border).ok();
            (error * peak <= TOLERANCE && is_fast).then(stencil).flatten()
        })
    }

    fn on_channels(
        &self,
        lowering: &mut Lowering,
        channels: &[Channel],
        border: Border,
        output: Element,
    ) -> Result<Vec<Channel>, StageError> {
        let (size, element) = lowering.describe(channels)?;
        if let Some(stencil) = output.range().and_then(|_| self.stencil(element, border)) {
            return lowering.stencil(channels, stencil, output);
        }
        let convolution = |window, weights: &[f64]| {
            Convolution::new(window, &weights.iter().map(|&weight| weight as f32).collect::<Vec<_>>(), border)
        };
        let (Self::Separable { across, down }, false) = (self, self.window().contains(&1)) else {
            return lowering.convolve(channels, convolution(self.window(), &self.weights())?, output);
        };
        let mut columns = lowering.convolve(channels, convolution([1, down.len()], down)?, Element::F32)?;
        // A GPU has no room for both passes' windows, and would compute the first again for each tap of the second.
        if let Some(planes) =
            Tensor::new(Element::F32, columns.len(), true).filter(|_| across.len().max(down.len()) > 31)
        {
            columns = lowering.store(&Picture::new(FrameSpec::new(Format::Tensor(planes), size), columns))?.channels;
        }
        lowering.convolve(&columns, convolution([across.len(), 1], across)?, output)
    }

    /// Filters every channel of `input`, to a picture of `format`.
    pub(super) fn apply(
        &self,
        lowering: &mut Lowering,
        input: &Picture,
        border: Border,
        format: Format,
    ) -> Result<Picture, StageError> {
        let (from, sharing) = (input.spec.format, |format: Format| format.components().map(|it| it.shared_by));
        let is_alike = (from.is_gray() && format.is_gray() || from.is_rgb() && format.is_rgb())
            && sharing(from).eq(sharing(format));
        let result = filtered(input, |channels| self.on_channels(lowering, channels, border, format.element()))?;
        if format != from && !is_alike {
            let help = format!("use {from}, or a grey or RGB format with the same channels");
            return Err(StageError::new(format!("filtering {from} cannot give {format}"), help).at("format"));
        }
        Ok(Picture::new(input.spec.with_format(format), result.channels))
    }

    /// As [`apply`](Self::apply), by default to a format that holds negative results.
    pub(super) fn differentiate(
        &self,
        lowering: &mut Lowering,
        input: &Picture,
        border: Border,
        format: Option<Format>,
    ) -> Result<Picture, StageError> {
        let format = match (format, input.spec.format) {
            (Some(format), _) => format,
            (None, Format::Gray8) => Format::S16,
            (None, from) if from.is_gray() => Format::F32,
            (None, from @ (Format::Tensor(_) | Format::Bayer(_))) => from,
            (None, from) => {
                let help = format!("convert it to grey first, or set `format = \"{from}\"` to have them made 0");
                return Err(StageError::new(format!("{from} cannot hold negative derivatives"), help).at("op"));
            }
        };
        self.apply(lowering, input, border, format)
    }
}
