//! The equations between 8-bit YUV and RGB.

use planeflow::{ColorRange, FrameSpec};

/// Output `r` is `rows[r] . input + offsets[r]`.
pub(crate) struct Affine {
    pub(crate) rows: Vec<Vec<f64>>,
    pub(crate) offsets: Vec<f64>,
}

/// The code of black, and the spans of luma and chroma as shares of 255.
fn excursions(range: ColorRange) -> (f64, f64, f64) {
    match range {
        ColorRange::Limited => (16.0, 219.0 / 255.0, 224.0 / 255.0),
        ColorRange::Full => (0.0, 1.0, 1.0),
    }
}

impl Affine {
    pub(crate) fn yuv_to_rgb(spec: &FrameSpec) -> Self {
        let ([kr, kg, kb], (black, luma, chroma)) = (spec.color.luma_weights(), excursions(spec.range));
        let (y, red, blue) = (1.0 / luma, 2.0 * (1.0 - kr) / chroma, 2.0 * (1.0 - kb) / chroma);
        let rows = vec![vec![y, 0.0, red], vec![y, -blue * kb / kg, -red * kr / kg], vec![y, blue, 0.0]];
        Self { offsets: rows.iter().map(|row| -(black * row[0] + 128.0 * (row[1] + row[2]))).collect(), rows }
    }

    pub(crate) fn rgb_to_yuv(spec: &FrameSpec) -> Self {
        let (weights, (black, luma, chroma)) = (spec.color.luma_weights(), excursions(spec.range));
        let difference = |of: usize| {
            let scale = chroma / (2.0 * (1.0 - weights[of]));
            (0..3).map(|channel| (f64::from(channel == of) - weights[channel]) * scale).collect()
        };
        Self {
            rows: vec![weights.map(|weight| weight * luma).into(), difference(2), difference(0)],
            offsets: vec![black, 128.0, 128.0],
        }
    }

    /// This, and then `next`.
    pub(super) fn then(&self, next: &Self) -> Self {
        let row = |weights: &Vec<f64>| {
            (0..3)
                .map(|column| weights.iter().zip(&self.rows).map(|(weight, row)| weight * row[column]).sum())
                .collect()
        };
        Self { rows: next.rows.iter().map(row).collect(), offsets: next.apply(&self.offsets).into() }
    }

    pub(crate) fn apply(&self, input: &[f64]) -> [f64; 3] {
        [0, 1, 2].map(|row| {
            self.rows[row].iter().zip(input).map(|(weight, value)| weight * value).sum::<f64>() + self.offsets[row]
        })
    }
}
