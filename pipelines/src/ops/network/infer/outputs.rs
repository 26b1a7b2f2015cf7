//! The shapes of a model's outputs, from its file or from a trial.

use planeflow::primitive::StageError;

use super::call::{Array, Arrays, Feed};
use crate::error::suggest;
use crate::ops::network::onnx::{ModelFile, Port, Side};

const MOST_AXES: usize = 6;
/// The items of a picture that outputs of varying size have room for, unless that takes more than `USUAL_BYTES`.
const USUAL_CAPACITY: usize = 1000;
const USUAL_BYTES: usize = 256 << 20;

/// Those that are named, or with no names, all.
pub(super) fn chosen<'a>(file: &'a ModelFile, names: &[String]) -> Result<Vec<&'a Port>, StageError> {
    let all = || file.outputs.iter().map(|port| port.name.as_str());
    let names: Vec<&str> = if names.is_empty() { all().collect() } else { names.iter().map(String::as_str).collect() };
    let port = |(index, name): (usize, &&str)| {
        let (problem, help) = match file.outputs.iter().find(|port| port.name == *name) {
            None => ("is not the model's", suggest(name, all())),
            Some(_) if names[..index].contains(name) => ("is named twice", "remove one".into()),
            Some(Port { element: None, .. }) => ("is no tensor of numbers", "name the others in `outputs`".into()),
            Some(port) => return Ok(port),
        };
        Err(StageError::new(format!("the output {name:?} {problem}"), help).at("outputs"))
    };
    names.iter().enumerate().map(port).collect()
}

/// The sides that the file states, or that the batch does. Exporters reuse the other axes' names for other lengths.
fn stated(port: &Port, feed: &Feed, batch_side: Option<&Side>) -> Vec<Option<usize>> {
    let mut sides: Vec<Option<usize>> = port.sides().iter().map(Side::fixed).collect();
    let is_named = matches!(batch_side, Some(Side::Open(name)) if !name.is_empty());
    // YOLOv7 calls the axis of its found boxes "batch" too.
    let are_rows = port.may_vary && matches!(sides[..], [_, Some(6 | 7)]);
    if feed.has_batch_axis && is_named && port.sides().first() == batch_side && !are_rows {
        sides[0] = Some(feed.batch);
    }
    sides
}

/// `port`, where a trial gave it the shape `found`.
fn tried(port: &Port, stated: &[Option<usize>], found: Vec<usize>, feed: &Feed) -> (Vec<usize>, Option<usize>) {
    let is_batch = |axis: usize| axis == 0 && feed.has_batch_axis && found.len() > 2 && found[0] == feed.batch;
    let is_open = |&axis: &usize| stated.get(axis).is_none_or(Option::is_none) && !is_batch(axis);
    let varying = found.iter().position(|&side| side == 0).or((0..found.len()).find(is_open).filter(|_| port.may_vary));
    (found, varying)
}

/// `trial` runs the model, and gives each port's shape. It is called only if the file leaves one open.
pub(super) fn arrays(
    file: &ModelFile,
    ports: &[&Port],
    feed: &Feed,
    capacity: Option<usize>,
    trial: impl FnOnce() -> Result<Vec<Vec<usize>>, StageError>,
) -> Result<Arrays, StageError> {
    let picture = file.inputs.iter().find(|port| port.name == feed.inputs.all[0].name);
    let stated = |port: &&Port| stated(port, feed, picture.and_then(|port| port.sides().first()));
    let stated: Vec<Vec<Option<usize>>> = ports.iter().map(stated).collect();
    let settled = |(port, sides): (&&Port, &Vec<Option<usize>>)| {
        let open = sides.iter().filter(|side| side.is_none()).count();
        let shape = sides.iter().map(|side| side.unwrap_or(0)).collect();
        (!sides.is_empty() && open <= usize::from(port.may_vary))
            .then(|| (shape, sides.iter().position(Option::is_none)))
    };
    let mut shapes: Vec<Option<(Vec<usize>, Option<usize>)>> = ports.iter().zip(&stated).map(settled).collect();
    if shapes.contains(&None) {
        for (index, found) in trial()?.into_iter().enumerate() {
            shapes[index].get_or_insert_with(|| tried(ports[index], &stated[index], found, feed));
        }
    }
    let mut arrays = Vec::new();
    for (port, (mut shape, varying)) in ports.iter().zip(shapes.into_iter().flatten()) {
        shape.iter_mut().skip(varying.unwrap_or(usize::MAX)).take(1).for_each(|side| *side = 1);
        let array = port.element.map(|element| Array { varying, ..Array::new(&port.name, element, shape) });
        arrays.extend(array);
    }
    if let Some(Array { name, shape, .. }) = arrays.iter().find(|it| it.values() == 0 || it.shape.len() > MOST_AXES) {
        let message = format!("the output {name:?} of {shape:?} has over {MOST_AXES} axes, or two that vary");
        return Err(StageError::new(message, "leave it out of `outputs`").at("outputs"));
    }
    let item_bytes = arrays.iter().filter(|array| array.varying.is_some()).map(Array::bytes).max().unwrap_or(1);
    let capacity = capacity.unwrap_or((USUAL_BYTES / item_bytes / feed.runs()).clamp(1, USUAL_CAPACITY));
    for array in &mut arrays {
        // Where the first axis varies, it holds the whole batch's items.
        if let Some(axis) = array.varying {
            array.shape[axis] = if axis == 0 { capacity * feed.batch } else { capacity };
        }
    }
    Ok(Arrays::new(arrays))
}
