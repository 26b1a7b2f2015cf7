use planeflow::primitive::{Border, Channel, Filter, Lowering, Operation, Picture, StageError, Stencil};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::{by_plane_size, computed, white, wrong_format};

/// Averages an unsigned picture with its own last result, except where something moves. The first frame is unchanged.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct TemporalDenoise {
    /// The last result's share where nothing has changed, from 0 to 0.99. 0.8 by default.
    pub strength: f64,
    /// The change around a pixel, as a share of white, at which the last result no longer counts. It counts in full up
    /// to half of this, so use about three times the noise. From 0.005 to 1, and 0.06 by default.
    pub motion: f64,
}

impl Default for TemporalDenoise {
    fn default() -> Self {
        Self { strength: 0.8, motion: 0.06 }
    }
}

impl TemporalDenoise {
    /// Channels of one size, which share a measure of motion so that edges get no coloured fringes.
    fn blend(
        &self,
        now: &[Channel],
        before: &[Channel],
        white: u16,
        lowering: &mut Lowering,
    ) -> Result<Vec<Channel>, StageError> {
        let (element, pairs) = (lowering.describe(now)?.1, || now.iter().zip(before));
        let change = lowering.formula(element, |f| {
            pairs()
                .map(|(&now, &before)| (f.read(now) - f.read(before)).abs())
                .reduce(|a, b| a.max(b))
                .into_iter()
                .collect()
        })?;
        let blur = Stencil::new([3, 3], vec![Filter::separable(&[1, 2, 1], &[1, 2, 1])], 4, Border::Mirror)?;
        let change = lowering.stencil(&change, blur, element)?[0];

        // The share is in 128ths, which keeps bytes' products within 16 bits.
        let limit = (self.motion * f64::from(white)).round() as i32;
        let (ramp, share) = ((limit + 1) / 2, (self.strength * 128.0).round() as i32);
        let shift = ramp.ilog2() + 1;
        let slope = ((share << shift) + ramp - 1) / ramp;
        lowering.formula(element, |f| {
            let share = (((limit - f.read(change)).clamp(0, ramp) * slope) >> shift).min(share);
            let blend = |(&now, &before)| {
                // Rounding towards the new frame lets no ghost stay for ever.
                let pull = (f.read(before) - f.read(now)) * share;
                f.read(now) + ((pull + pull.lt(0).select(127, 0)) >> 7)
            };
            pairs().map(blend).collect()
        })
    }
}

impl Operation for TemporalDenoise {
    fn name(&self) -> &'static str {
        "temporal-denoise"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (spec, channels) = (inputs[0].spec.with_format(computed(inputs[0].spec.format)), &inputs[0].channels);
        let white =
            white(spec.format).ok_or_else(|| wrong_format(&inputs[0], "an unsigned picture", Format::Gray16))?;
        for (key, value, allowed) in [("strength", self.strength, 0.0..=0.99), ("motion", self.motion, 0.005..=1.0)] {
            if !allowed.contains(&value) {
                let help = format!("use {} to {}", allowed.start(), allowed.end());
                return Err(StageError::new(format!("`{key}` cannot be {value}"), help).at(key));
            }
        }
        let input = Picture::new(spec.clone(), channels.clone());
        let before = lowering.recall(&input)?;
        let blended = by_plane_size(&input, |now, first, _| {
            self.blend(now, &before.channels[first..first + now.len()], white, lowering)
        })?;
        lowering.keep(&before, &Picture::new(spec, blended))
    }
}
