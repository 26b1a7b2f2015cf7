//! What a NumPy array's header says, and its numbers by that.

use std::io::Read;

use py_literal::Value;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
const LONGEST_HEADER: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// Booleans too.
    Unsigned,
    Signed,
    Float,
}

pub(crate) struct Header {
    pub(crate) shape: Vec<u64>,
    pub(crate) type_code: String,
    pub(crate) is_fortran: bool,
    /// `None` unless they are real numbers.
    pub(crate) kind: Option<Kind>,
    pub(crate) item_bytes: usize,
    /// Its own.
    pub(crate) bytes: u64,
}

impl Header {
    /// `None` unless it is a plain array's. `npyz` would allocate whatever length is stated, and overflow on a huge shape.
    pub(crate) fn read(bytes: impl Read) -> Option<Self> {
        let mut bytes = bytes.take(LONGEST_HEADER);
        let mut start = [0; 8];
        let mut length = [0; 4];
        let mut text = String::new();
        bytes.read_exact(&mut start).ok().filter(|()| start.starts_with(MAGIC))?;
        bytes.read_exact(&mut length[..if start[MAGIC.len()] == 1 { 2 } else { 4 }]).ok()?;
        bytes.by_ref().take(u32::from_le_bytes(length).into()).read_to_string(&mut text).ok()?;
        // The parser's time doubles with each nested bracket.
        let fields: Value =
            Some(text.trim()).filter(|text| text.matches(['{', '[', '(']).count() <= 2)?.parse().ok()?;
        let field = |name: &str| Some(&fields.as_dict()?.iter().find(|(key, _)| *key == Value::String(name.into()))?.1);
        let side = |side: &Value| side.as_integer()?.try_into().ok();
        let type_code = field("descr")?.as_string()?.clone();
        let kind = match type_code.get(1..)? {
            "b1" | "u1" | "u2" | "u4" | "u8" => Some(Kind::Unsigned),
            "i1" | "i2" | "i4" | "i8" => Some(Kind::Signed),
            "f2" | "f4" | "f8" => Some(Kind::Float),
            _ => None,
        };
        Some(Self {
            shape: field("shape")?.as_tuple()?.iter().map(side).collect::<Option<_>>()?,
            is_fortran: field("fortran_order")?.as_boolean()?,
            kind,
            item_bytes: kind.and(type_code.get(2..)).and_then(|bytes| bytes.parse().ok()).unwrap_or(1),
            type_code,
            bytes: LONGEST_HEADER - bytes.limit(),
        })
    }

    /// Of all its numbers, or the largest that there is.
    pub(crate) fn data_bytes(&self) -> u64 {
        self.shape.iter().fold(self.item_bytes as u64, |bytes, &side| bytes.saturating_mul(side))
    }

    /// Number `index` of `data`, as they are stored.
    pub(crate) fn number(&self, data: &[u8], index: usize) -> f64 {
        let item = &data[index * self.item_bytes..][..self.item_bytes];
        let push = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let is_big_endian = self.type_code.starts_with('>');
        let bits = if is_big_endian { item.iter().fold(0, push) } else { item.iter().rev().fold(0, push) };
        let unused = 64 - 8 * self.item_bytes;
        match (self.kind, self.item_bytes) {
            (Some(Kind::Float), 2) => half::f16::from_bits(bits as u16).into(),
            (Some(Kind::Float), 4) => f32::from_bits(bits as u32).into(),
            (Some(Kind::Float), _) => f64::from_bits(bits),
            (Some(Kind::Signed), _) => ((bits << unused) as i64 >> unused) as f64,
            _ => bits as f64,
        }
    }

    /// Where the number that is at `index` in C order is stored.
    pub(crate) fn place(&self, mut index: usize) -> usize {
        if !self.is_fortran {
            return index;
        }
        self.shape.iter().rev().fold(0, |place, &side| {
            let along = index % side as usize;
            index /= side as usize;
            place * side as usize + along
        })
    }
}
