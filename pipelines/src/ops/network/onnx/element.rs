//! The types of an ONNX tensor's values.

use std::fmt;

use half::{bf16, f16};

/// Numbered as ONNX numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub(crate) enum Element {
    F32 = 1,
    U8 = 2,
    I8 = 3,
    U16 = 4,
    I16 = 5,
    I32 = 6,
    I64 = 7,
    Bool = 9,
    F16 = 10,
    F64 = 11,
    U32 = 12,
    U64 = 13,
    Bf16 = 16,
}

impl Element {
    /// `None` for text, complex numbers and the types of under 16 bits that only weights have.
    pub(super) fn numbered(number: i32) -> Option<Self> {
        use Element::{Bf16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
        [F32, U8, I8, U16, I16, I32, I64, Bool, F16, F64, U32, U64, Bf16].into_iter().find(|&it| it as i32 == number)
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 | Self::Bool => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::I64 | Self::F64 | Self::U64 => 8,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::F64 | Self::Bf16)
    }

    /// The bytes of `number`, unless it is a fraction or too large for an integer type.
    pub(crate) fn encode(self, number: f64) -> Option<Vec<u8>> {
        let bits = 8 * self.bytes() as u32;
        let range = match self {
            Self::F32 => return Some((number as f32).to_le_bytes().into()),
            Self::F16 => return Some(f16::from_f64(number).to_le_bytes().into()),
            Self::Bf16 => return Some(bf16::from_f64(number).to_le_bytes().into()),
            Self::F64 => return Some(number.to_le_bytes().into()),
            Self::Bool => 0..2,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 0..1_i128 << bits,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => -1 << (bits - 1)..1 << (bits - 1),
        };
        let whole = number as i128;
        (number.fract() == 0.0 && range.contains(&whole)).then(|| whole.to_le_bytes()[..self.bytes()].into())
    }

    /// Fills `floats` with the nearest to each value in `bytes`.
    pub(crate) fn decode(self, bytes: &[u8], floats: &mut [f32]) {
        fn each<const N: usize>(bytes: &[u8], floats: &mut [f32], decode: impl Fn([u8; N]) -> f32) {
            for (float, &value) in floats.iter_mut().zip(bytes.as_chunks().0) {
                *float = decode(value);
            }
        }
        match self {
            Self::F32 => each(bytes, floats, f32::from_le_bytes),
            Self::F16 => each(bytes, floats, |value| f16::from_le_bytes(value).to_f32()),
            Self::Bf16 => each(bytes, floats, |value| bf16::from_le_bytes(value).to_f32()),
            Self::F64 => each(bytes, floats, |value| f64::from_le_bytes(value) as f32),
            Self::U8 | Self::Bool => each(bytes, floats, |value| u8::from_le_bytes(value).into()),
            Self::I8 => each(bytes, floats, |value| i8::from_le_bytes(value).into()),
            Self::U16 => each(bytes, floats, |value| u16::from_le_bytes(value).into()),
            Self::I16 => each(bytes, floats, |value| i16::from_le_bytes(value).into()),
            Self::U32 => each(bytes, floats, |value| u32::from_le_bytes(value) as f32),
            Self::I32 => each(bytes, floats, |value| i32::from_le_bytes(value) as f32),
            Self::U64 => each(bytes, floats, |value| u64::from_le_bytes(value) as f32),
            Self::I64 => each(bytes, floats, |value| i64::from_le_bytes(value) as f32),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
