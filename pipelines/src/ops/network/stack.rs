//! Several pictures as one packed batch, on the engine that made them.

use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::{Element, Format, Layout};
use planeflow::{FrameSpec, MAX_SIDE, Size};

/// The most pictures that one pass reads.
const GROUP: usize = 4;
pub(super) const MOST_SLOTS: usize = GROUP * GROUP;

/// A slot has as many rows as its picture. Each holds one picture row for each plane, taken in order through the planes.
fn copy_rows(tile: &mut Tile) {
    for y in tile.rows() {
        let (mut input, mut row) = (0, y);
        while let Some(further) = row.checked_sub(tile.input(input).layout().size().height as usize) {
            (input, row) = (input + 1, further);
        }
        let input = tile.input(input);
        let planes = input.layout().planes();
        let (rows, parts) = (planes[0].rows(), tile.row_mut::<u8>(0, y).chunks_exact_mut(planes[0].row_bytes()));
        for (index, part) in (row * planes.len()..).zip(parts) {
            part.copy_from_slice(input.row(index / rows, index % rows));
        }
    }
}

fn join(inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
    let FrameSpec { format, size, .. } = inputs[0].spec;
    let planes = Layout::packed(format, size)?.planes().len();
    let rows = inputs.iter().map(|input| input.spec.size.height).sum();
    let size = Size::new(size.width * inputs[0].channels.len() as u32, rows).checked().map_err(|_| {
        let message = format!("a batch may have {MAX_SIDE} samples in a row, and that many rows in all its slots");
        StageError::new(message, "use fewer `inputs`, or smaller ones").at("inputs")
    })?;
    let format = match format.element() {
        Element::U8 => Format::Gray8,
        Element::F16 => Format::F16,
        _ => Format::F32,
    };
    let source = format!("enum {{ SLOTS = {}, PLANES = {planes} }};\n{}", inputs.len(), include_str!("stack.cuh"));
    // SAFETY: a block writes its own row of the output.
    let routine =
        unsafe { Routine::new("stack").on_cpu(copy_rows).on_gpu(source, [Launch::new("stack", [rows, 1], 128)]) };
    lowering.routine(routine, &inputs.iter().collect::<Vec<_>>(), FrameSpec::new(format, size))
}

/// A picture whose packed samples are those of `inputs`, one after another. They are all of one format and size.
pub(super) fn stack(inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
    match inputs {
        [only] => Ok(only.clone()),
        _ if inputs.len() <= GROUP => join(inputs, lowering),
        _ => {
            let groups: Vec<Picture> =
                inputs.chunks(GROUP).map(|group| join(group, lowering)).collect::<Result<_, _>>()?;
            join(&groups, lowering)
        }
    }
}
