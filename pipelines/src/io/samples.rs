//! Numbers of any type as the samples of one of our formats, with the values that they have.

use planeflow::surface::{Element, Format};

use crate::Error;
use crate::npy::Kind;

/// The grey format for numbers of that kind and size.
pub(super) fn gray_format(kind: Kind, bytes: usize) -> Format {
    match (kind, bytes) {
        (Kind::Unsigned, 1) => Format::Gray8,
        (Kind::Unsigned, 2) => Format::Gray16,
        (Kind::Signed, 1 | 2) => Format::S16,
        (Kind::Float, 2) => Format::F16,
        _ => Format::F32,
    }
}

/// Replaces `samples`. Floats may be rounded to narrower floats, and any other change of a value is refused.
pub(super) fn store(
    numbers: impl Iterator<Item = f64>,
    are_floats: bool,
    format: Format,
    samples: &mut Vec<u8>,
) -> Result<(), Error> {
    let element = if format.packing().is_some() { Element::U8 } else { format.element() };
    samples.clear();
    for number in numbers {
        let (bits, stored) = match element {
            Element::U8 => (u32::from(number as u8), f64::from(number as u8)),
            Element::U16 => (u32::from(number as u16), f64::from(number as u16)),
            Element::I16 => (number as i16 as u32, f64::from(number as i16)),
            Element::F16 => (half::f16::from_f64(number).to_bits().into(), half::f16::from_f64(number).into()),
            _ => ((number as f32).to_bits(), f64::from(number as f32)),
        };
        let is_rounded = are_floats && element.range().is_none() && stored.is_finite() == number.is_finite();
        if stored != number && !is_rounded {
            let help = "set a `format` that holds it, or scale and round the numbers before saving them";
            return Err(Error::new(format!("it holds {number}, which {format} cannot"), help).at_key("format"));
        }
        samples.extend(&bits.to_le_bytes()[..element.bytes()]);
    }
    Ok(())
}
