//! Projective maps of the plane, between coordinates whose pixel centres are whole numbers.

use planeflow::Size;
use planeflow::primitive::{Lowering, Picture, Sampler, StageError};

use super::sampling::Sampling;

/// A determinant that is this small a share of its own terms is rounding error.
const LEAST_DETERMINANT: f64 = 1e-12;

#[derive(Clone, Copy)]
pub(super) struct Transform([[f64; 3]; 3]);

impl Transform {
    pub(super) fn affine([x, y]: [[f64; 3]; 2]) -> Self {
        Self([x, y, [0.0, 0.0, 1.0]])
    }

    pub(super) fn scaling(scale: [f64; 2], shift: [f64; 2]) -> Self {
        Self::affine([[scale[0], 0.0, shift[0]], [0.0, scale[1], shift[1]]])
    }

    /// From output to input, for the key `matrix`, which goes the other way unless it `is_inverse`.
    pub(super) fn from_key(matrix: [[f64; 3]; 3], is_inverse: bool) -> Result<Self, StageError> {
        let refusal = |message, help| StageError::new(message, help).at("matrix");
        if !Self(matrix).is_finite() {
            return Err(refusal("`matrix` is not finite", "give ordinary numbers"));
        }
        let help = "give one whose determinant is not 0, so that it does not flatten the picture to a line";
        let inverse = Self(matrix).inverse().ok_or_else(|| refusal("`matrix` is singular", help))?;
        Ok(if is_inverse { Self(matrix) } else { inverse })
    }

    fn is_finite(self) -> bool {
        self.0.as_flattened().iter().all(|value| value.is_finite())
    }

    fn inverse(self) -> Option<Self> {
        let products = |row: usize, column: usize| {
            let at = |down: usize, across: usize| self.0[(row + down) % 3][(column + across) % 3];
            [at(1, 1) * at(2, 2), -at(1, 2) * at(2, 1)]
        };
        let terms = (0..3).flat_map(|column| products(0, column).map(|product| product * self.0[0][column]));
        let (determinant, magnitude): (f64, f64) = (terms.clone().sum(), terms.map(f64::abs).sum());
        let entry = |row, column| products(column, row).iter().sum::<f64>() / determinant;
        let inverse = Self([0, 1, 2].map(|row| [0, 1, 2].map(|column| entry(row, column))));
        (determinant.abs() > LEAST_DETERMINANT * magnitude && inverse.is_finite()).then_some(inverse)
    }

    fn after(self, first: Self) -> Self {
        Self(self.0.map(|row| [0, 1, 2].map(|column| (0..3).map(|at| row[at] * first.0[at][column]).sum())))
    }

    pub(super) fn of(self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [x, y, w] = self.0.map(|[a, b, c]| a * x + b * y + c);
        [x / w, y / w]
    }

    /// The two rows that say it all, if it has no perspective.
    fn as_affine(self) -> Option<[[f64; 3]; 2]> {
        let [x, y, [0.0, 0.0, w]] = self.0 else { return None };
        Some([x, y].map(|row| row.map(|value| value / w)))
    }

    /// The picture of `size` whose pixels lie in `input` where this says.
    pub(super) fn apply(
        self,
        input: &Picture,
        size: Size,
        sampling: Sampling,
        lowering: &mut Lowering,
    ) -> Result<Picture, StageError> {
        let channels = sampling.channels(input, size, lowering, |to_pixels, to_samples| {
            let whole = to_samples.after(self).after(to_pixels);
            whole.as_affine().map_or_else(|| Sampler::new(move |point| whole.of(point)), Sampler::affine)
        })?;
        // A spec counts from the first pixel's corner, not its centre.
        let back = Self::scaling([1.0; 2], [0.5; 2]).after(self).after(Self::scaling([1.0; 2], [-0.5; 2]));
        let spec = match back.inverse().and_then(Self::as_affine) {
            Some([[x, 0.0, left], [0.0, y, top]]) => input.spec.moved(size, [x, y], [left, top]),
            Some([[0.0, x, left], [y, 0.0, top]]) => input.spec.transposed().moved(size, [x, y], [left, top]),
            _ => input.spec.warped(size, None, move |point| back.of(point)),
        };
        Ok(Picture::new(spec, channels))
    }
}
