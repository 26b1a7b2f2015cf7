//! Lists of boxes, classes and points, as stages give them.

use std::fmt;
use std::sync::Arc;

use planeflow::primitive::StageError;
use planeflow::routine::{Input, Tile};
use planeflow::{Content, FrameSpec, MAX_SIDE, Size};

/// How a column's cells are read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Number,
    Integer,
    /// A count that a float cannot hold, in two cells: its low 24 bits, and the rest.
    Serial,
    /// An index, with the names of as many as have one.
    Class(Arc<[String]>),
}

/// A frame's items, up to a fixed capacity, as rows of `f32`.
///
/// Row 0 starts with the count of items, and then the count that did not fit. The items follow, and then rows of zeros.
#[derive(Clone, Debug, PartialEq)]
pub struct List {
    name: &'static str,
    columns: Vec<(&'static str, Kind)>,
    capacity: usize,
}

/// One item of a [`List`].
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    list: &'a List,
    cells: &'a [f32],
}

impl Kind {
    fn cells(&self) -> usize {
        if *self == Self::Serial { 2 } else { 1 }
    }
}

impl List {
    /// The most items that a list can hold.
    pub const MAX_CAPACITY: usize = MAX_SIDE as usize - 1;

    /// A list of `name`, such as "boxes". The stage's `key` set its `capacity`.
    pub(crate) fn new(
        name: &'static str,
        columns: impl Into<Vec<(&'static str, Kind)>>,
        (key, capacity): (&'static str, usize),
    ) -> Result<Self, StageError> {
        if !(1..=Self::MAX_CAPACITY).contains(&capacity) {
            let help = format!("use 1 to {}", Self::MAX_CAPACITY);
            return Err(StageError::new(format!("a list cannot hold {capacity} {name}"), help).at(key));
        }
        Ok(Self { name, columns: columns.into(), capacity })
    }

    /// The spec of its surfaces. Its places are in the coordinates of `picture`.
    pub(crate) fn spec(&self, picture: &FrameSpec) -> FrameSpec {
        picture.holding(self.clone(), Size::new(self.width() as u32, self.capacity as u32 + 1))
    }

    /// The cells of a row. Rows of whole 16 bytes lie alike on the host and on a GPU.
    pub(crate) fn width(&self) -> usize {
        self.columns.iter().map(|(_, kind)| kind.cells()).sum::<usize>().next_multiple_of(4)
    }

    pub(crate) fn columns(&self) -> &[(&'static str, Kind)] {
        &self.columns
    }

    /// What its items are: "boxes", "classes", "corners" or "tracks".
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    /// The items in `cells`, which are all of a frame's floats.
    pub fn items<'a>(&'a self, cells: &'a [f32]) -> impl ExactSizeIterator<Item = Item<'a>> {
        let count = cells.first().map_or(0, |&count| count as usize);
        cells.chunks_exact(self.width()).skip(1).take(count).map(|cells| Item { list: self, cells })
    }

    /// The items of a routine's input.
    pub(crate) fn items_of<'a>(
        &'a self,
        input: Input<'a>,
    ) -> impl DoubleEndedIterator<Item = Item<'a>> + ExactSizeIterator {
        let count = (input.row::<f32>(0, 0)[0] as usize).min(self.capacity);
        (1..count + 1).map(move |row| Item { list: self, cells: input.row(0, row) })
    }

    /// How many more items the frame of `cells` had.
    pub fn overflow(&self, cells: &[f32]) -> usize {
        cells.get(1).map_or(0, |&count| count as usize)
    }
}

impl<'a> Item<'a> {
    fn find(&self, column: &str) -> Option<(&'a Kind, &'a [f32])> {
        let index = self.list.columns.iter().position(|(name, _)| *name == column)?;
        let first: usize = self.list.columns[..index].iter().map(|(_, kind)| kind.cells()).sum();
        Some((&self.list.columns[index].1, &self.cells[first..]))
    }

    /// The value in `column`, if the list has one of that name.
    pub fn get(&self, column: &str) -> Option<f64> {
        let (kind, cells) = self.find(column)?;
        let high = if *kind == Kind::Serial { f64::from(cells[1]) * f64::from(1 << 24) } else { 0.0 };
        Some(f64::from(cells[0]) + high)
    }

    /// The name of its class, if the stage was given `labels`.
    pub fn label(&self) -> Option<&'a str> {
        let (Kind::Class(names), cells) = self.find("class")? else { return None };
        names.get(cells[0] as usize).map(String::as_str)
    }
}

/// Writes a list to an undivided routine's output.
pub(crate) struct Filler<'a, 'b> {
    tile: &'a mut Tile<'b>,
    offered: usize,
}

impl<'a, 'b> Filler<'a, 'b> {
    pub(crate) fn new(tile: &'a mut Tile<'b>) -> Self {
        tile.rows().for_each(|y| tile.row_mut(0, y).fill(0_f32));
        Self { tile, offered: 0 }
    }

    /// Adds an item, or counts it as overflow.
    pub(crate) fn push(&mut self, cells: &[f32]) {
        self.offered += 1;
        if self.tile.rows().contains(&self.offered) {
            self.tile.row_mut(0, self.offered)[..cells.len()].copy_from_slice(cells);
        }
    }

    /// `overflow` more were left out before.
    pub(crate) fn finish(self, overflow: usize) {
        let count = self.offered.min(self.tile.rows().len() - 1);
        self.tile.row_mut(0, 0)[..2].copy_from_slice(&[count as f32, (self.offered - count + overflow) as f32]);
    }
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of up to {} {}", self.capacity, self.name)
    }
}

impl Content for List {}
