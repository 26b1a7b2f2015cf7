//! Per-pixel expressions, which operations write with ordinary operators.

mod bounds;
mod expression;
mod finish;
mod steps;
mod value;

use std::cell::RefCell;
use std::ops::RangeInclusive;

pub use expression::{Binary, Expression, Range, Step, Term, Unary};
use steps::Steps;
pub use value::{Operand, Value};

use super::{Border, Channel, Lowering};
use crate::Size;
use crate::surface::Element;

/// Gives the [`Value`]s that a formula starts from. See [`Lowering::formula`].
///
/// A misuse gives a harmless value here, and an error from `Lowering::formula`.
pub struct Formula<'l> {
    lowering: &'l Lowering,
    steps: RefCell<Steps>,
}

impl Formula<'_> {
    /// How far [`neighbour`](Self::neighbour) reaches.
    pub const MAX_RADIUS: usize = 7;
    /// The most entries of a [`lookup`](Self::lookup).
    pub const MAX_ENTRIES: usize = 1 << 16;
    /// The most samples, and the most rows, of a picture to [`fetch`](Self::fetch) from.
    pub const MAX_FETCHED: [usize; 2] = [1 << 18, 1 << 10];

    /// The pixel's own sample. Channels that are read share one size, which is the result's, but not their element.
    pub fn read(&self, channel: Channel) -> Value<'_> {
        self.sample(channel, [0, 0])
    }

    /// The sample at `offset` across and down from the pixel. Up to 4 channels of one element can be read in this
    /// way, all with the same `border`.
    pub fn neighbour(&self, channel: Channel, offset: [i32; 2], border: Border) -> Value<'_> {
        if offset.iter().any(|side| side.unsigned_abs() as usize > Self::MAX_RADIUS) {
            return self.refuse(format!("neighbours at most {} pixels away", Self::MAX_RADIUS));
        }
        if *self.steps.borrow_mut().border.get_or_insert(border) != border {
            return self.refuse("one border rule for all neighbours");
        }
        self.sample(channel, offset)
    }

    /// The sample of a small picture of any size at integer coordinates, which are clamped to it.
    pub fn fetch<'f>(&'f self, channel: Channel, x: impl Operand<'f>, y: impl Operand<'f>) -> Value<'f> {
        let Some((size, element, input)) = self.input(channel) else { return self.constant(0) };
        let [samples, rows] = Self::MAX_FETCHED;
        if size.area() as usize > samples || size.height as usize > rows {
            return self.refuse(format!("a fetched picture of at most {samples} samples in at most {rows} rows"));
        }
        let at = [self.index(x, size.width as usize), self.index(y, size.height as usize)];
        self.push(Term::Fetch { input, at }, element.range())
    }

    /// Entry `index` of a table of integers or of floats. The index is an integer, and is clamped to the table.
    pub fn lookup<'f, T: Number>(&'f self, table: &[T], index: impl Operand<'f>) -> Value<'f> {
        let Some(range) = range_of(table).filter(|_| table.len() <= Self::MAX_ENTRIES) else {
            return self.refuse(format!("a table of 1 to {} entries", Self::MAX_ENTRIES));
        };
        let index = self.index(index, table.len());
        let table = self.steps.borrow_mut().table(table.iter().map(Number::bits).collect());
        self.push(Term::Lookup { table, index }, range)
    }

    /// The pixel's column. It comes after the first read, which gives the size.
    pub fn x(&self) -> Value<'_> {
        self.position(0)
    }

    /// The pixel's row. It comes after the first read, which gives the size.
    pub fn y(&self) -> Value<'_> {
        self.position(1)
    }

    /// The entry for the pixel's column, of an array as long as the picture is wide.
    pub fn per_column<T: Number>(&self, values: &[T]) -> Value<'_> {
        self.along(0, values)
    }

    /// The entry for the pixel's row, of an array as long as the picture is high.
    pub fn per_row<T: Number>(&self, values: &[T]) -> Value<'_> {
        self.along(1, values)
    }

    /// A number as a value. Operators and methods also take numbers as they are.
    pub fn constant<T: Number>(&self, number: T) -> Value<'_> {
        self.push(Term::Constant(number.bits()), number.integer().map(|number| (number, number)))
    }

    /// A number from the stage's keys, which must lie in `range`. It is a constant unless the stage is live.
    ///
    /// The overflow check of a live stage takes it to be any integer in that range.
    pub fn parameter<T: Number + PartialOrd>(&self, number: T, range: RangeInclusive<T>) -> Value<'_> {
        if !range.contains(&number) {
            return self.refuse("a parameter that lies in its range");
        } else if !self.lowering.is_live {
            return self.constant(number);
        }
        let term = Term::Parameter { number: self.steps.borrow().list.len(), bits: number.bits() };
        self.push(term, range.start().integer().zip(range.end().integer()))
    }

    fn push(&self, term: Term, range: Range) -> Value<'_> {
        Value::pushed(&self.steps, term, range)
    }

    fn refuse(&self, need: impl Into<String>) -> Value<'_> {
        self.steps.borrow_mut().refuse(need);
        self.constant(0)
    }

    fn input(&self, channel: Channel) -> Option<(Size, Element, usize)> {
        let Ok((size, element)) = self.lowering.describe(&[channel]) else {
            self.refuse("channels of this operation");
            return None;
        };
        Some((size, element, self.steps.borrow_mut().input(channel)))
    }

    fn sample(&self, channel: Channel, offset: [i32; 2]) -> Value<'_> {
        let Some((size, element, input)) = self.input(channel) else { return self.constant(0) };
        if self.steps.borrow_mut().first_read.get_or_insert((input, size)).1 != size {
            return self.refuse("to read channels of one size");
        }
        self.push(Term::Read { input, offset }, element.range())
    }

    fn index<'f>(&'f self, index: impl Operand<'f>, length: usize) -> usize {
        let index = index.beside(self.constant(0));
        let index = if index.range().is_some() { index } else { self.refuse("integers as indices") };
        index.clamp(0, length as i32 - 1).step
    }

    fn position(&self, axis: usize) -> Value<'_> {
        let first_read = self.steps.borrow().first_read;
        let Some((_, size)) = first_read else { return self.refuse("to read a channel before it asks for x or y") };
        self.along(axis, &(0..[size.width, size.height][axis] as i32).collect::<Vec<_>>())
    }

    fn along<T: Number>(&self, axis: usize, values: &[T]) -> Value<'_> {
        let Some(range) = range_of(values) else { return self.refuse("an entry for each column or row") };
        let line = self.steps.borrow_mut().line(axis, values.iter().map(Number::bits).collect());
        self.push(Term::Along(line), range)
    }
}

/// `None` if there are no numbers.
fn range_of<T: Number>(numbers: &[T]) -> Option<Range> {
    let integers = || numbers.iter().filter_map(Number::integer);
    (!numbers.is_empty()).then(|| integers().min().zip(integers().max()))
}

mod sealed {
    /// `i32` or `f32`.
    pub trait Number {
        fn bits(&self) -> u32;
        fn integer(&self) -> Option<i32>;
    }
}

use sealed::Number;

impl Number for i32 {
    fn bits(&self) -> u32 {
        *self as u32
    }

    fn integer(&self) -> Option<i32> {
        Some(*self)
    }
}

impl Number for f32 {
    fn bits(&self) -> u32 {
        self.to_bits()
    }

    fn integer(&self) -> Option<i32> {
        None
    }
}
