//! Coordinates as a variable plus a constant, so that neighbours share loads and checks fall away at compile time.

use std::fmt;

use super::emitter::Emitter;
use super::tiling::Phase;

/// The largest power of two, up to 16, that divides `value`.
pub(super) fn alignment_of(value: i64) -> usize {
    1 << value.trailing_zeros().min(4)
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Coord {
    pub(super) base: String,
    /// The base is a multiple of this power of two.
    pub(super) alignment: usize,
    /// The least and greatest base.
    pub(super) bounds: (i32, i32),
    pub(super) offset: i32,
    /// The base's, where that is known though it is not aligned.
    pub(super) parity: Option<usize>,
    /// A variable of 1 or -1, by which the offset is multiplied. See [`counted_from_even`](Self::counted_from_even).
    pub(super) direction: Option<String>,
}

impl Coord {
    /// A variable of which only the bounds are known.
    pub(super) fn new(base: String, bounds: (i32, i32)) -> Self {
        Self { base, alignment: 1, bounds, offset: 0, parity: None, direction: None }
    }

    /// The even one of this place and the next, with offsets that count towards the other. Every offset then has a
    /// parity that the compiler knows, which spares a mosaic's filters their choices.
    pub(super) fn counted_from_even(&self, emitter: &mut Emitter) -> Self {
        let (base, direction) = (format!("{self} + ({self} & 1)"), format!("1 - 2 * ({self} & 1)"));
        let even = Self::new(emitter.int(base), (self.low(), self.high() + 1));
        Self { parity: Some(0), direction: Some(emitter.int(direction)), ..even }
    }

    /// The same place, with offsets that count upwards.
    pub(super) fn undirected(&self, emitter: &mut Emitter) -> Self {
        if self.direction.is_none() {
            return self.clone();
        }
        Self { parity: self.known_parity(), ..Self::new(emitter.int(self.to_string()), (self.low(), self.high())) }
    }

    fn known_parity(&self) -> Option<usize> {
        let of_base = if self.alignment > 1 { 0 } else { self.parity? };
        Some((of_base + self.offset.rem_euclid(2) as usize) % 2)
    }

    /// The corner of any of the phase's patches, and of one that touches the picture.
    pub(super) fn of_patches(name: &str, phase: &Phase, axis: usize) -> (Self, Self) {
        let (side, alignment) = (phase.patch[axis] as i32, phase.alignment(axis));
        let length = [phase.size.width, phase.size.height][axis] as i32;
        let origins = || phase.origins.iter().map(|origin| origin[axis]);
        let all = (origins().min().unwrap_or(0), origins().max().unwrap_or(0) + phase.extent[axis] as i32 - side);
        let step = if origins().all(|origin| origin % side == 0) { side } else { alignment as i32 };
        let touching = (step - side, (length - 1) / step * step);
        let bounds = (all.0.max(touching.0), all.1.min(touching.1));
        [all, bounds].map(|bounds| Self { alignment, ..Self::new(name.into(), bounds) }).into()
    }

    pub(super) fn plus(&self, offset: i32) -> Self {
        Self { offset: self.offset + offset, ..self.clone() }
    }

    pub(super) fn low(&self) -> i32 {
        self.bounds.0 + if self.direction.is_some() { -self.offset.abs() } else { self.offset }
    }

    pub(super) fn high(&self) -> i32 {
        self.bounds.1 + if self.direction.is_some() { self.offset.abs() } else { self.offset }
    }

    pub(super) fn is_inside(&self, length: u32) -> bool {
        self.low() >= 0 && self.high() < length as i32
    }

    /// This coordinate if it is always inside, else `rule` (a function of the prelude) of it.
    pub(super) fn brought_inside(&self, emitter: &mut Emitter, rule: &str, length: u32) -> Self {
        if self.is_inside(length) {
            return self.clone();
        }
        let parity = self.known_parity().filter(|_| rule == "mirror" && length > 1);
        Self { parity, ..Self::new(emitter.int(format!("{rule}({self}, {length})")), (0, length as i32 - 1)) }
    }

    pub(super) fn clamped(&self, emitter: &mut Emitter, length: u32) -> Self {
        self.brought_inside(emitter, "replicate", length)
    }

    /// A condition for being inside.
    pub(super) fn inside(&self, length: u32) -> String {
        if self.is_inside(length) { "true".into() } else { format!("(u32){self} < {length}") }
    }

    /// `if_even` or `if_odd`, chosen now if the parity is known, else by the kernel.
    pub(super) fn by_parity(
        &self,
        emitter: &mut Emitter,
        mut option: impl FnMut(&mut Emitter, usize) -> String,
    ) -> String {
        if let Some(parity) = self.known_parity() {
            return option(emitter, parity);
        }
        let parity = self.offset.rem_euclid(2) as usize;
        let (same, other) = (option(emitter, parity), option(emitter, 1 - parity));
        if same == other { same } else { emitter.int(format!("{} & 1 ? {other} : {same}", self.base)) }
    }

    /// `(factor * self + addend) >> shift`, keeping the alignment where the shift allows.
    pub(super) fn affine(&self, emitter: &mut Emitter, factor: i32, addend: i32, shift: u32) -> Self {
        let apply =
            |value: i32, addend: i32| ((i64::from(factor) * i64::from(value) + i64::from(addend)) >> shift) as i32;
        let ordered = |a: i32, b: i32| (a.min(b), a.max(b));
        let stride = i64::from(factor) * self.alignment as i64;
        if stride % (1 << shift) != 0 {
            let base = emitter.int(format!("({factor} * {self} + {addend}) >> {shift}"));
            return Self::new(base, ordered(apply(self.low(), addend), apply(self.high(), addend)));
        }
        let base = emitter.int(format!("{factor} * {} >> {shift}", self.base));
        Self {
            alignment: alignment_of(stride >> shift),
            offset: apply(self.offset, addend),
            ..Self::new(base, ordered(apply(self.bounds.0, 0), apply(self.bounds.1, 0)))
        }
    }
}

impl fmt::Display for Coord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.offset, &self.direction) {
            (0, _) => f.write_str(&self.base),
            (offset, None) => write!(f, "({} + {offset})", self.base),
            (offset, Some(direction)) => write!(f, "({} + {offset} * {direction})", self.base),
        }
    }
}
