//! Lists of records, such as boxes, classes and points.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{Column, Field, Mask};
use crate::error::{Explanation, StageError};
use crate::routine::{Input, Tile, fault_in};
use crate::{Content, Failure, FrameSpec, MAX_SIDE, Size};

const MAX_COLUMNS: usize = 1024;

/// A frame's items, up to a fixed capacity, as rows of `f32` cells.
///
/// Row 0 starts with the count of items, the count that did not fit, and the number of its [fault](Self::with_faults)
/// or 0. The items follow, and then rows of zeros.
#[derive(Clone, Debug)]
pub struct List {
    name: &'static str,
    columns: Vec<(&'static str, Column)>,
    capacity: usize,
    faults: Arc<[Explanation]>,
    notes: Option<Arc<dyn Any + Send + Sync>>,
}

/// Notes do not count.
impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        (self.name, &self.columns, self.capacity, &self.faults)
            == (other.name, &other.columns, other.capacity, &other.faults)
    }
}

/// One item of a [`List`].
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    list: &'a List,
    cells: &'a [f32],
}

impl List {
    /// The most items that a list can hold.
    pub const MAX_CAPACITY: usize = MAX_SIDE as usize - 1;

    /// A list of up to `capacity` items, whose plural is `name`, such as "boxes".
    pub fn new(
        name: &'static str,
        columns: impl Into<Vec<(&'static str, Column)>>,
        capacity: usize,
    ) -> Result<Self, StageError> {
        let columns = columns.into();
        let repeats = |(index, (name, _)): (usize, &(&str, Column))| columns[..index].iter().any(|(it, _)| it == name);
        if !(1..=Self::MAX_CAPACITY).contains(&capacity) {
            let help = format!("use 1 to {}", Self::MAX_CAPACITY);
            return Err(StageError::new(format!("a list cannot hold {capacity} {name}"), help).at("capacity"));
        } else if !(1..=MAX_COLUMNS).contains(&columns.len()) || columns.iter().enumerate().any(repeats) {
            let help = format!("give it 1 to {MAX_COLUMNS} columns, each with a name of its own");
            return Err(StageError::new(format!("the list of {name} cannot have these columns"), help));
        } else if ["version", "sequence", "timestamp_ns", "time", "file", "overflow"].contains(&name) {
            return Err(StageError::new(format!("each line of a list has a {name:?} already"), "rename the list"));
        }
        let list = Self { name, columns, capacity, faults: Arc::default(), notes: None };
        if list.width() > MAX_SIDE as usize {
            let help = format!("keep its columns to {MAX_SIDE} cells together");
            return Err(StageError::new(format!("the items of the list of {name} are too large"), help));
        }
        Ok(list)
    }

    /// What a frame of it can say is wrong, by its number from 1. A kernel has no other way to fail a frame.
    ///
    /// Such a frame has no items. It fails the CPU routines that read it, and ends a pipeline's run at a sink.
    pub fn with_faults(self, faults: impl Into<Arc<[Explanation]>>) -> Self {
        Self { faults: faults.into(), ..self }
    }

    /// All that it was given by [`with_faults`](Self::with_faults).
    pub fn faults(&self) -> Arc<[Explanation]> {
        self.faults.clone()
    }

    /// What is wrong with the frame of `cells`, if anything is.
    pub fn fault(&self, cells: &[f32]) -> Option<Failure> {
        fault_in(cells, &self.faults)
    }

    /// With what else its maker has to tell the stages that read it.
    #[doc(hidden)]
    pub fn with_notes(self, notes: impl Any + Send + Sync) -> Self {
        Self { notes: Some(Arc::new(notes)), ..self }
    }

    /// Those notes, if they are a `T`.
    #[doc(hidden)]
    pub fn notes<T: Any>(&self) -> Option<&T> {
        self.notes.as_ref()?.downcast_ref()
    }

    /// The same kind of list, with its faults and notes, of other columns or another capacity.
    pub fn reshaped(
        &self,
        columns: impl Into<Vec<(&'static str, Column)>>,
        capacity: usize,
    ) -> Result<Self, StageError> {
        Ok(Self { faults: self.faults(), notes: self.notes.clone(), ..Self::new(self.name, columns, capacity)? })
    }

    /// The type of the column of that name, and the place of its first cell in a row.
    pub fn column(&self, name: &str) -> Option<(&Column, usize)> {
        let index = self.columns.iter().position(|(own, _)| *own == name)?;
        Some((&self.columns[index].1, self.columns[..index].iter().map(|(_, column)| column.cells()).sum()))
    }

    /// The spec of its surfaces. Its places are in the coordinates of `picture`.
    pub fn spec(&self, picture: &FrameSpec) -> FrameSpec {
        picture.holding(self.clone(), Size::new(self.width() as u32, self.capacity as u32 + 1))
    }

    /// The cells of a row. Rows of whole 16 bytes lie alike on the host and on a GPU.
    pub fn width(&self) -> usize {
        let cells = self.columns.iter().map(|(_, column)| column.cells().min(2 * MAX_SIDE as usize));
        cells.sum::<usize>().max(1).next_multiple_of(4)
    }

    /// Each column's name and type.
    pub fn columns(&self) -> &[(&'static str, Column)] {
        &self.columns
    }

    /// What its items are, such as "boxes", "classes", "corners" or "tracks".
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The most items in a frame.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The items in `cells`, which are all of a frame's floats.
    pub fn items<'a>(&'a self, cells: &'a [f32]) -> impl ExactSizeIterator<Item = Item<'a>> {
        let count = cells.first().map_or(0, |&count| count as usize);
        cells.chunks_exact(self.width()).skip(1).take(count).map(|cells| Item { list: self, cells })
    }

    /// The items of a routine's input.
    pub fn items_of<'a>(&'a self, input: Input<'a>) -> impl DoubleEndedIterator<Item = Item<'a>> + ExactSizeIterator {
        let count = (input.row::<f32>(0, 0)[0] as usize).min(self.capacity);
        (1..count + 1).map(move |row| Item { list: self, cells: input.row(0, row) })
    }

    /// How many more items the frame of `cells` had.
    pub fn overflow(&self, cells: &[f32]) -> usize {
        cells.get(1).map_or(0, |&count| count as usize)
    }
}

impl<'a> Item<'a> {
    fn find(&self, column: &str) -> Option<(&'a Column, &'a [f32])> {
        self.list.column(column).map(|(column, first)| (column, &self.cells[first..]))
    }

    /// Its row, as it lies.
    pub fn cells(&self) -> &'a [f32] {
        self.cells
    }

    /// The exact value in `column`, if the list has one of that name that holds a single number.
    pub fn field(&self, column: &str) -> Option<Field> {
        self.find(column).and_then(|(column, cells)| column.read(cells))
    }

    /// The numbers of each point in a column of [`Column::Points`].
    pub fn points(&self, column: &str) -> Option<std::slice::ChunksExact<'a, f32>> {
        let (&Column::Points { count, numbers }, cells) = self.find(column)? else { return None };
        Some(cells[..count * numbers].chunks_exact(numbers.max(1)))
    }

    /// What a column of [`Column::Mask`] holds.
    pub fn mask(&self, column: &str) -> Option<Mask<'a>> {
        let (&Column::Mask { side }, cells) = self.find(column)? else { return None };
        Some(Mask { side, cells })
    }

    /// What a column of [`Column::Bytes`] holds.
    pub fn bytes(&self, column: &str) -> Option<&'a [u8]> {
        let (&Column::Bytes { count }, cells) = self.find(column)? else { return None };
        Some(&bytemuck::cast_slice(cells)[..count])
    }

    /// Its [`field`](Self::field), as the nearest double.
    pub fn get(&self, column: &str) -> Option<f64> {
        self.field(column).map(Field::float)
    }

    /// The name of its class, if the stage was given `labels`.
    pub fn label(&self) -> Option<&'a str> {
        self.word("class")
    }

    /// The word in a column of [`Column::Word`] or [`Column::Class`], if it has one.
    pub fn word(&self, column: &str) -> Option<&'a str> {
        let (Column::Class(words) | Column::Word(words), cells) = self.find(column)? else { return None };
        words.get(cells[0] as usize).map(String::as_str).filter(|word| !word.is_empty() && cells[0] >= 0.0)
    }
}

/// Writes a list to the output of an [undivided](crate::routine::Routine::undivided) routine.
pub struct ListWriter<'a, 'b> {
    tile: &'a mut Tile<'b>,
    offered: usize,
    overflow: usize,
    fault: usize,
}

impl<'a, 'b> ListWriter<'a, 'b> {
    /// Starts an empty list. It is whole when the writer is dropped.
    pub fn new(tile: &'a mut Tile<'b>) -> Self {
        match tile.packed_mut() {
            Some(cells) => cells.fill(0_f32),
            None => tile.rows().for_each(|y| tile.row_mut(0, y).fill(0_f32)),
        }
        Self { tile, offered: 0, overflow: 0, fault: 0 }
    }

    /// Adds an item and lends its cells, which are zeros, or counts it as overflow.
    pub fn next_row(&mut self) -> Option<&mut [f32]> {
        self.offered += 1;
        self.tile.rows().contains(&self.offered).then(|| self.tile.row_mut(0, self.offered))
    }

    /// Adds an item with a field for each column of `list`, or counts it as overflow.
    pub fn push(&mut self, list: &List, fields: &[Field]) {
        assert_eq!(fields.len(), list.columns.len(), "an item has a field for each column");
        let Some(mut row) = self.next_row() else { return };
        for ((_, column), &field) in list.columns.iter().zip(fields) {
            column.write(field, row);
            row = &mut row[column.cells()..];
        }
    }

    /// As `push`, with the item's cells as they are to lie.
    pub fn push_cells(&mut self, cells: &[f32]) {
        if let Some(row) = self.next_row() {
            row[..cells.len()].copy_from_slice(cells);
        }
    }

    /// Counts items that were left out before they got here.
    pub fn add_overflow(&mut self, count: usize) {
        self.overflow += count;
    }

    /// Says that the frame has the list's [fault](List::with_faults) of that number, or for 0, none.
    pub fn set_fault(&mut self, number: usize) {
        self.fault = number;
    }
}

impl Drop for ListWriter<'_, '_> {
    fn drop(&mut self) {
        // A second panic would end the process.
        if !std::thread::panicking() {
            let count = self.offered.min(self.tile.rows().len() - 1);
            let overflow = self.offered - count + self.overflow;
            self.tile.row_mut(0, 0)[..3].copy_from_slice(&[count, overflow, self.fault].map(|cell| cell as f32));
        }
    }
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of up to {} {}", self.capacity, self.name)
    }
}

impl Content for List {}
