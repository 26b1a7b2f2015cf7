use planeflow::primitive::{Border, Channel, Convolution, Filter, Lowering, Operation, Picture, StageError, Stencil};
use planeflow::surface::Element;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kernel::Kernel;
use super::{filtered, window, within};
use crate::keys;

/// OpenCV's weights for sizes 1 to 9, where it is given no sigma.
const FIXED: [&[i16]; 5] =
    [&[1], &[1, 2, 1], &[1, 4, 6, 4, 1], &[2, 7, 14, 18, 14, 7, 2], &[4, 13, 30, 51, 60, 51, 30, 13, 4]];

/// Blurs any picture but a mosaic. Give `size`, `sigma` or both. On 8 bits, up to a size of 63, the bytes are OpenCV's.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Gaussian {
    /// The window's side, or its width and height: odd, and at most 255. By default 3 sigmas each way on 8 bits, else 4.
    #[serde(deserialize_with = "keys::some_pair", default)]
    #[schemars(with = "Option<keys::Pair<u32>>")]
    pub size: Option<[u32; 2]>,
    /// In pixels: one, or one across and one down. By default the weights are those that OpenCV gives the size.
    #[serde(deserialize_with = "keys::some_pair", default)]
    #[schemars(with = "Option<keys::Pair<f64>>")]
    pub sigma: Option<[f64; 2]>,
    /// What lies outside the picture. By default its mirror image, without repeating the edge pixel.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::mirror")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
}

/// Weights that total 1.
fn weights(side: usize, sigma: Option<f64>) -> Vec<f64> {
    let weights: Vec<f64> = match (sigma, FIXED.get(side / 2)) {
        (None, Some(fixed)) => fixed.iter().map(|&weight| weight.into()).collect(),
        _ => {
            let sigma = sigma.unwrap_or(0.15 * side as f64 + 0.35);
            (0..side).map(|tap| libm::exp(-0.5 * (tap.abs_diff(side / 2) as f64 / sigma).powi(2))).collect()
        }
    };
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

/// Symmetric weights in 256ths. Each one's rounding error is carried inwards, and the middle takes what is left.
fn in_256ths(weights: &[f64]) -> Vec<i16> {
    let round = |error: &mut f64, weight: &f64| {
        let wanted = 256.0 * weight + *error;
        *error = wanted - wanted.round_ties_even();
        Some(wanted.round_ties_even() as i16)
    };
    let side: Vec<i16> = weights[..weights.len() / 2].iter().scan(0.0, round).collect();
    side.iter().copied().chain([256 - 2 * side.iter().sum::<i16>()]).chain(side.iter().rev().copied()).collect()
}

impl Gaussian {
    /// A blur over `size` by `size` pixels.
    pub fn new(size: u32, border: Border) -> Self {
        Self { size: Some([size; 2]), sigma: None, border }
    }

    /// A blur of `sigma` pixels, over a window that suits it.
    pub fn with_sigma(sigma: f64, border: Border) -> Self {
        Self { size: None, sigma: Some([sigma; 2]), border }
    }

    fn window(&self, element: Element) -> Result<[usize; 2], StageError> {
        let sigmas = if element == Element::U8 { 3.0 } else { 4.0 };
        let most = if self.size.is_some() { 1e6 } else { ((Convolution::MAX_LENGTH / 2) as f64 / sigmas).floor() };
        self.sigma.iter().flatten().try_for_each(|&sigma| within("sigma", sigma, 0.001..=most).map(drop))?;
        let suited = self.sigma.map(|both| both.map(|sigma| (2.0 * sigmas * sigma + 1.0).round_ties_even() as u32 | 1));
        let missing = || StageError::new("it has neither `size` nor `sigma`", "give one of them, or both").at("op");
        window(self.size.or(suited).ok_or_else(missing)?, Convolution::MAX_LENGTH)
    }

    /// Bytes in two passes, with no rounding between them.
    fn in_two_passes(
        &self,
        lowering: &mut Lowering,
        channels: &[Channel],
        [across, down]: [&[f64]; 2],
    ) -> Result<Vec<Channel>, StageError> {
        let pass =
            |window, weights, shift| Stencil::new(window, vec![Filter::new(in_256ths(weights))], shift, self.border);
        let columns = lowering.stencil(channels, pass([1, down.len()], down, 0)?, Element::U16)?;
        lowering.stencil(&columns, pass([across.len(), 1], across, 16)?, Element::U8)
    }
}

impl Operation for Gaussian {
    fn name(&self) -> &'static str {
        "gaussian"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (input, element) = (&inputs[0], inputs[0].spec.format.element());
        let window @ [width, height] = self.window(element)?;
        if self.sigma.is_none() && width.max(height) <= 7 {
            let filter = Filter::separable(FIXED[width / 2], FIXED[height / 2]);
            let shift = window.iter().map(|side| FIXED[side / 2].iter().sum::<i16>().ilog2()).sum();
            // The sums of bytes over 7x7 outgrow 16 bits, and then two passes are faster.
            if element != Element::U8 || shift <= 8 {
                let stencil = Stencil::new(window, vec![filter], shift, self.border)?;
                return filtered(input, |channels| lowering.stencil(channels, stencil.clone(), element));
            }
        }
        let [across, down] = [0, 1].map(|axis| weights(window[axis], self.sigma.map(|sigma| sigma[axis])));
        if element == Element::U8 && width.max(height) <= Stencil::MAX_LENGTH {
            return filtered(input, |channels| self.in_two_passes(lowering, channels, [&across, &down]));
        }
        Kernel::Separable { across, down }.apply(lowering, input, self.border, input.spec.format)
    }
}
