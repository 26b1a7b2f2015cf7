//! The arithmetic of formulas.

use std::cell::RefCell;
use std::ops;

use super::{Binary, Number, Range, Steps, Term, Unary};

/// A 32-bit integer or a single-precision float, for each pixel of a [`Formula`](super::Formula).
///
/// It has the operators `+ - * /`, and for integers `& | ^` and shifts by a constant. Where an integer meets a float it
/// becomes one, and floats are rounded after every step. Integer division rounds towards zero, and gives 0 for a
/// divisor of 0. Comparisons give the integer 0 or 1.
#[derive(Clone, Copy)]
pub struct Value<'f> {
    steps: &'f RefCell<Steps>,
    pub(super) step: usize,
}

/// A [`Value`], an `i32` or an `f32`.
pub trait Operand<'f>: Copy {
    /// This as a value of the formula that `other` belongs to.
    fn beside(self, other: Value<'f>) -> Value<'f>;
}

impl<'f> Operand<'f> for Value<'f> {
    fn beside(self, other: Self) -> Self {
        if std::ptr::eq(self.steps, other.steps) { self } else { other.then(|steps| steps.refuse("its own values")) }
    }
}

impl<'f> Value<'f> {
    pub(super) fn pushed(steps: &'f RefCell<Steps>, term: Term, range: Range) -> Self {
        Self { steps, step: steps.borrow_mut().push(term, range) }
    }

    fn then(self, step: impl FnOnce(&mut Steps) -> usize) -> Self {
        Self { step: step(&mut self.steps.borrow_mut()), ..self }
    }

    fn unary(self, how: Unary) -> Self {
        self.then(|steps| steps.unary(how, self.step))
    }

    fn binary(self, how: Binary, other: impl Operand<'f>) -> Self {
        let other = other.beside(self);
        self.then(|steps| steps.binary(how, self.step, other.step))
    }

    /// Bounds that an integer is known to keep, or `None` for a float.
    pub fn range(self) -> Option<(i32, i32)> {
        self.steps.borrow().list[self.step].range
    }

    /// The lesser, or `other` if either is not a number.
    pub fn min(self, other: impl Operand<'f>) -> Self {
        self.binary(Binary::Min, other)
    }

    /// The greater, or `other` if either is not a number.
    pub fn max(self, other: impl Operand<'f>) -> Self {
        self.binary(Binary::Max, other)
    }

    /// `self.max(low).min(high)`. It also tells the overflow check of bounds that it cannot work out.
    pub fn clamp(self, low: impl Operand<'f>, high: impl Operand<'f>) -> Self {
        self.max(low).min(high)
    }

    /// The magnitude.
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    /// The square root, as a float.
    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    /// The nearest float.
    pub fn float(self) -> Self {
        self.unary(Unary::ToFloat)
    }

    /// The nearest integer from `low` to `high`, which are within 2^22. Halves go to the even one, and NaN to `low`.
    pub fn round(self, low: i32, high: i32) -> Self {
        self.unary(Unary::Round(low, high))
    }

    /// `self < other`.
    pub fn lt(self, other: impl Operand<'f>) -> Self {
        self.binary(Binary::Less, other)
    }

    /// `self <= other`.
    pub fn le(self, other: impl Operand<'f>) -> Self {
        self.binary(Binary::AtMost, other)
    }

    /// `self > other`.
    pub fn gt(self, other: impl Operand<'f>) -> Self {
        other.beside(self).lt(self)
    }

    /// `self >= other`.
    pub fn ge(self, other: impl Operand<'f>) -> Self {
        other.beside(self).le(self)
    }

    /// `self == other`.
    pub fn eq(self, other: impl Operand<'f>) -> Self {
        self.binary(Binary::Equal, other)
    }

    /// `self != other`.
    pub fn ne(self, other: impl Operand<'f>) -> Self {
        self.eq(other) ^ 1
    }

    /// `then` where this integer is not 0, else `otherwise`.
    pub fn select(self, then: impl Operand<'f>, otherwise: impl Operand<'f>) -> Self {
        let (then, otherwise) = (then.beside(self), otherwise.beside(self));
        self.then(|steps| steps.select(self.step, then.step, otherwise.step))
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl<'f> Operand<'f> for $number {
            fn beside(self, other: Value<'f>) -> Value<'f> {
                Value::pushed(other.steps, Term::Constant(self.bits()), self.integer().map(|number| (number, number)))
            }
        }
    )*};
}

numbers!(i32, f32);

macro_rules! operators {
    ($($name:ident $method:ident $how:ident $(, $number:ty)*;)*) => {$(
        impl<'f, T: Operand<'f>> ops::$name<T> for Value<'f> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$how, other)
            }
        }

        $(impl<'f> ops::$name<Value<'f>> for $number {
            type Output = Value<'f>;

            fn $method(self, other: Value<'f>) -> Value<'f> {
                self.beside(other).binary(Binary::$how, other)
            }
        })*
    )*};
}

operators! {
    Add add Add, i32, f32;
    Sub sub Sub, i32, f32;
    Mul mul Mul, i32, f32;
    Div div Div, i32, f32;
    BitAnd bitand And, i32;
    BitOr bitor Or, i32;
    BitXor bitxor Xor, i32;
}

impl ops::Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.range().is_some() { 0 - self } else { self * -1.0 }
    }
}

impl ops::Shl<u32> for Value<'_> {
    type Output = Self;

    fn shl(self, bits: u32) -> Self {
        match self.range() {
            Some(_) if bits <= 30 => self.binary(Binary::Mul, 2i32.pow(bits)),
            _ => self.then(|steps| steps.refuse("an integer to shift left, by 0 to 30 bits")),
        }
    }
}

impl ops::Shr<u32> for Value<'_> {
    type Output = Self;

    fn shr(self, bits: u32) -> Self {
        self.binary(Binary::ShiftRight, bits.min(31) as i32)
    }
}
