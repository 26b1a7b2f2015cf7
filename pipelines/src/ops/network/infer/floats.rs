//! A model's outputs as the stage gives them: floats, back to back, with one slot for each picture.

use planeflow::payload::{DataType, TensorSpec, Tensors};
use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::{Launch, Routine};

use super::call::{Array, Arrays, Feed};
use crate::ops::network::arrays::Notes;
use crate::ops::network::onnx::Element;

const THREADS: usize = 256;
const MOST_BLOCKS: usize = 512;

/// One run's part of one output.
struct Segment {
    element: Element,
    /// Its first byte as the model wrote it, and its first float.
    start: usize,
    first: usize,
    count: usize,
}

/// Whether the first axis of `array` has a slot for each picture of a run.
fn is_batched(array: &Array, feed: &Feed) -> bool {
    feed.has_batch_axis && array.shape.first() == Some(&feed.batch) && array.varying != Some(0)
}

fn shape(array: &Array, feed: &Feed) -> Result<Vec<usize>, StageError> {
    if is_batched(array, feed) {
        Ok([&[feed.slots], &array.shape[1..]].concat())
    } else if feed.runs() == 1 {
        Ok(array.shape.clone())
    } else if feed.batch == 1 {
        Ok([&[feed.slots], &array.shape[..]].concat())
    } else {
        let message = format!("the output {:?} does not keep the pictures of a batch apart", array.name);
        Err(StageError::new(message, format!("name at most {} pictures in `inputs`", feed.batch)).at("inputs"))
    }
}

fn routine(segments: Vec<Segment>) -> Routine {
    let words = |it: &Segment| [it.element as usize, it.start, it.count, it.first].map(|word| word as u32);
    let table: Vec<u32> = segments.iter().flat_map(words).collect();
    let longest = segments.iter().map(|segment| segment.count).max().unwrap_or(1);
    let blocks = [longest.div_ceil(THREADS).min(MOST_BLOCKS), segments.len()].map(|blocks| blocks as u32);
    let routine = Routine::new("floats").following_its_input().undivided().on_cpu(move |tile| {
        let bytes: &[u8] = tile.input(0).packed().expect("tensors are packed");
        let floats = tile.packed_mut().expect("tensors are packed");
        for &Segment { element, start, first, count } in &segments {
            element.decode(&bytes[start..], &mut floats[first..first + count]);
        }
    });
    let launch = Launch::new("floats", blocks, THREADS as u32);
    // SAFETY: the segments lie inside the output.
    unsafe { routine.on_gpu(include_str!("floats.cuh"), [launch]) }.with_table(bytemuck::cast_slice(&table))
}

/// Adds the pass of `network`, which writes `outputs`, and one that converts those unless they lie right already.
pub(super) fn lower(
    network: Routine,
    batch: &Picture,
    (feed, outputs): (&Feed, &Arrays),
    (slots, notes): (Vec<planeflow::FrameSpec>, Notes),
    lowering: &mut Lowering,
) -> Result<Picture, StageError> {
    let spec = |array: &Array| Ok(TensorSpec::new(&array.name, DataType::F32, shape(array, feed)?));
    let specs: Vec<TensorSpec> = outputs.all.iter().map(spec).collect::<Result<_, StageError>>()?;
    let tensors = Tensors::new(specs, slots.clone()).map_err(|error| error.at("outputs"))?.with_notes(notes);
    let mut segments = Vec::new();
    for (array, (tensor, bytes)) in outputs.all.iter().zip(tensors.all()) {
        for (run, done) in (0..tensor.values()).step_by(array.values()).enumerate() {
            segments.push(Segment {
                element: array.element,
                start: run * outputs.stride + array.start,
                first: bytes.start / size_of::<f32>() + done,
                count: array.values().min(tensor.values() - done),
            });
        }
    }
    let is_in_place = |it: &Segment| it.element == Element::F32 && it.start == it.first * size_of::<f32>();
    if feed.slots.is_multiple_of(feed.batch) && segments.iter().all(is_in_place) {
        return lowering.routine(network, &[batch], tensors.spec());
    }
    let written = TensorSpec::new("outputs", DataType::U8, [outputs.bytes(feed.runs())]);
    let written = Tensors::new([written], slots).map_err(|error| error.at("outputs"))?;
    let written = lowering.routine(network, &[batch], written.spec())?;
    lowering.routine(routine(segments), &[&written], tensors.spec())
}
