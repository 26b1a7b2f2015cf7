//! What the stages that read lists have in common.

use bytemuck::Pod;
use planeflow::FrameSpec;
use planeflow::payload::{Column, List};
use planeflow::primitive::{Picture, StageError};
use planeflow::routine::Input;

type Columns = Vec<(&'static str, Column)>;

/// The first columns of a list of boxes. The score and the class follow.
pub(crate) const EDGES: [&str; 4] = ["x0", "y0", "x1", "y1"];

/// The list that `input` holds.
pub(super) fn list_in<'a>(input: &'a Picture, help: &str) -> Result<&'a List, StageError> {
    let refusal = || StageError::new(format!("it takes a list, but its input is {}", input.spec), help).at("op");
    input.spec.content_as().ok_or_else(refusal)
}

/// Whether its items start with four edges, a score and a class.
pub(crate) fn holds_boxes(list: &List) -> bool {
    let is_plain = |column: &Column| matches!(column, Column::F32 | Column::Whole | Column::Class(_));
    let first = list.columns().iter().take(6).map(|(name, column)| is_plain(column).then_some(*name));
    first.eq(EDGES.into_iter().chain(["score", "class"]).map(Some))
}

/// The list that `input` holds, if its items are boxes, whatever else they have.
pub(super) fn boxes_in(input: &Picture) -> Result<&List, StageError> {
    input.spec.content_as().filter(|list| holds_boxes(list)).ok_or_else(|| {
        let message = format!("it takes a list of boxes, but its input is {}", input.spec);
        StageError::new(message, "name a `detect`, `nms` or `blobs` stage in its place").at("op")
    })
}

/// The columns of a box that has no more, with these names of classes.
pub(super) fn box_columns(classes: Column) -> Vec<(&'static str, Column)> {
    EDGES.into_iter().chain(["score"]).map(|name| (name, Column::F32)).chain([("class", classes)]).collect()
}

/// The columns of `list` and then `more`, and the cell at which those start.
pub(super) fn extended(list: &List, more: &[(&'static str, Column)]) -> Result<(Columns, usize), StageError> {
    if let Some((name, _)) = more.iter().find(|(name, _)| list.column(name).is_some()) {
        let message = format!("it adds a column {name:?}, which the {} have already", list.name());
        return Err(StageError::new(message, "give it the list from before that column was added").at("input"));
    }
    Ok(([list.columns(), more].concat(), list.columns().iter().map(|(_, column)| column.cells()).sum()))
}

/// Of an item that is a box.
pub(super) fn edges(cells: &[f32]) -> [f32; 4] {
    [cells[0], cells[1], cells[2], cells[3]]
}

/// Whether those are the edges of a box that is somewhere and has an area.
pub(super) fn is_box([left, top, right, bottom]: [f32; 4]) -> bool {
    left < right && top < bottom && ((right - left) * (bottom - top)).is_normal()
}

/// The items that a routine's input had no room for.
pub(super) fn overflow(input: Input) -> usize {
    input.row::<f32>(0, 0)[1] as usize
}

/// Reads one column of whole numbers, such as `id`.
#[derive(Clone)]
pub(super) struct IdColumn(Column, usize);

impl IdColumn {
    pub(super) fn of(list: &List) -> Option<Self> {
        list.column("id").map(|(column, cell)| Self(column.clone(), cell))
    }

    pub(super) fn read(&self, cells: &[f32]) -> u64 {
        match self.0.read(&cells[self.1..]) {
            Some(planeflow::payload::Field::Integer(id)) => id as u64,
            other => other.map_or(0, |id| id.float().to_bits()),
        }
    }
}

/// The bytes that [`take`] takes for `count` values.
pub(super) fn room<T>(count: usize) -> usize {
    (count * size_of::<T>()).next_multiple_of(8)
}

/// Takes `count` values off the front of a routine's scratch or state.
pub(super) fn take<'a, T: Pod>(bytes: &mut &'a mut [u8], count: usize) -> &'a mut [T] {
    let own = bytes.split_off_mut(..room::<T>(count)).expect("the routine has asked for that room");
    bytemuck::cast_slice_mut(&mut own[..count * size_of::<T>()])
}

/// Refuses boxes that are in the pixels of another source than the picture's, where that shows.
pub(super) fn check_source(picture: &FrameSpec, list: &FrameSpec) -> Result<(), StageError> {
    let [own, theirs] = [picture, list].map(FrameSpec::source_size);
    if own == theirs {
        return Ok(());
    }
    let message = format!("the picture's source is {own}, but the list is of one that is {theirs}");
    Err(StageError::new(message, "give it a picture of the list's source, or correct that source's `size`")
        .at("inputs"))
}
