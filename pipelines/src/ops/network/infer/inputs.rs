//! Matching a stage's inputs and constants to a model's inputs.

use std::collections::BTreeMap;

use planeflow::payload::{DataType, TensorSpec, Tensors};
use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::surface::{self, Format};
use planeflow::{FrameSpec, Size};

use super::call::{Array, Arrays, Feed};
use super::constants::{self, Constant};
use super::{batches, preparation};
use crate::error::suggest;
use crate::ops::network::onnx::{Element, ModelFile, Port, Side};

/// One of a stage's inputs, as a model is to get it.
pub(super) struct Given {
    /// What its places are in. It has several if it is a batch already.
    slots: Vec<FrameSpec>,
    element: Element,
    /// Without the batch's axis.
    shape: Vec<usize>,
    /// Their packed samples, one after another, are its values.
    pieces: Vec<Picture>,
}

impl Given {
    fn of_tensors(input: &Picture, tensors: &Tensors) -> Result<Self, StageError> {
        let slots = tensors.slots();
        let given = |(TensorSpec { data_type, shape, .. }, _): &(TensorSpec, _)| {
            let element = [(DataType::F32, Element::F32), (DataType::F16, Element::F16)]
                .into_iter()
                .find(|(it, _)| it == data_type)?
                .1;
            let shape = shape.strip_prefix(&[slots.len()]).or((slots.len() == 1).then_some(shape))?.into();
            Some(Self { slots: slots.into(), element, shape, pieces: vec![input.clone()] })
        };
        tensors.all().first().filter(|_| tensors.all().len() == 1).and_then(given).ok_or_else(|| {
            let help = "let that stage give one tensor: name it in `outputs`";
            StageError::new(format!("one of its inputs is {tensors}"), help).at("inputs")
        })
    }

    fn new(input: &Picture, port: &Port, file: &ModelFile, lowering: &mut Lowering) -> Result<Self, StageError> {
        if let Some(tensors) = input.spec.content_as() {
            return Self::of_tensors(input, tensors);
        }
        let picture = preparation::prepare(input, port, file, lowering)?;
        let FrameSpec { format, size, .. } = picture.spec;
        let channels = picture.channels.len();
        let [height, width] = [size.height, size.width].map(|side| side as usize);
        let is_planar = match format {
            Format::Tensor(tensor) => tensor.is_planar(),
            Format::Gray8 | Format::Rgb8 | Format::Bgr8 => preparation::has_channels_first(port),
            _ => {
                let message = format!("it takes a tensor, or 8-bit grey or RGB, but its input is {}", picture.spec);
                return Err(StageError::new(message, "put a `tensor` stage before it").at("op"));
            }
        };
        let element = match format.element() {
            surface::Element::U8 => Element::U8,
            surface::Element::F16 => Element::F16,
            _ => Element::F32,
        };
        let plane = |&channel| Picture::new(picture.spec.with_format(Format::Gray8), vec![channel]);
        let pieces = match format {
            Format::Rgb8 if is_planar => picture.channels.iter().map(plane).collect(),
            Format::Bgr8 if is_planar => picture.channels.iter().rev().map(plane).collect(),
            _ => vec![picture.clone()],
        };
        let shape = if is_planar { vec![channels, height, width] } else { vec![height, width, channels] };
        Ok(Self { slots: vec![picture.spec], element, shape, pieces })
    }

    /// The sides of `port` that are not the batch's.
    fn sides_in<'a>(&self, port: &'a Port) -> &'a [Side] {
        let sides = port.sides();
        if sides.len() == self.shape.len() { sides } else { sides.get(1..).unwrap_or_default() }
    }

    /// Refuses it unless `port` takes it, and says which stage to change.
    fn check(&self, port: &Port) -> Result<(), StageError> {
        let sides = self.sides_in(port);
        let fits = |axis: usize, side: usize| sides[axis].fixed().is_none_or(|fixed| fixed == side);
        let resize = |[height, width]: [usize; 2]| {
            let [height, width] = [height, width].map(|axis| sides[axis].fixed().unwrap_or(self.shape[axis]));
            let how =
                if self.slots.len() > 1 { "set the crops' `size`" } else { "`resize` or `letterbox` the picture" };
            format!("{how} to [{width}, {height}]")
        };
        let help = match (port.element, &self.shape[..]) {
            _ if sides.len() != self.shape.len() && !port.sides().is_empty() => {
                "if that input is no picture, give its values in `constants`".into()
            }
            (Some(Element::U8), _) if self.element != Element::U8 => {
                "give it the picture with no `tensor` stage".into()
            }
            (Some(wanted @ (Element::F16 | Element::F32)), _) if wanted != self.element => {
                format!("put a `tensor` stage with `dtype = \"{wanted}\"` before it")
            }
            _ if port.element != Some(self.element) => "export it with an input of f32, f16 or u8".into(),
            _ if (0..sides.len()).all(|axis| fits(axis, self.shape[axis])) => return Ok(()),
            (_, &[channels @ (1 | 3), _, _]) if fits(0, channels) => resize([1, 2]),
            (_, &[_, _, channels @ (1 | 3)]) if fits(2, channels) => resize([0, 1]),
            _ => "change the `tensor` stage's `layout`, or `convert` the picture between grey and RGB".into(),
        };
        let Self { element, shape, .. } = self;
        let given = [&[1], &shape[..]].concat();
        let message = format!("the model's input {:?} is {port}, but it is given {element} {given:?}", port.name);
        Err(StageError::new(message, help).at("model"))
    }
}

/// The model's inputs that stages are to fill, in its order.
fn fed_ports<'a>(
    file: &'a ModelFile,
    constants: &BTreeMap<String, Constant>,
    count: usize,
) -> Result<Vec<&'a Port>, StageError> {
    let names = || file.inputs.iter().map(|port| port.name.as_str());
    if let Some(odd) = constants.keys().find(|key| names().all(|name| name != *key)) {
        return Err(StageError::new(format!("the model has no input {odd:?}"), suggest(odd, names())).at("constants"));
    }
    let is_fed = |port: &&Port| !constants.contains_key(&port.name) && !constants::is_known(&port.name);
    let ports: Vec<&Port> = file.inputs.iter().filter(is_fed).collect();
    if ports.is_empty() || !count.is_multiple_of(ports.len()) {
        let names: Vec<&str> = ports.iter().map(|port| port.name.as_str()).collect();
        let message = format!("the model needs the inputs {names:?}, and is given {count}");
        let help = "name a stage for each in `inputs`, in that order, or give those that never change in `constants`";
        return Err(StageError::new(message, help).at("model"));
    }
    Ok(ports)
}

/// The length of each named axis that has only one among `arrays`.
fn named_sides<'a>(file: &ModelFile, arrays: impl Iterator<Item = &'a Array>) -> Vec<(String, usize)> {
    let mut lengths: BTreeMap<&String, Option<usize>> = BTreeMap::new();
    for array in arrays {
        let sides = file.inputs.iter().filter(|port| port.name == array.name).flat_map(Port::sides);
        for (side, &length) in sides.zip(&array.shape) {
            let Side::Open(name) = side else { continue };
            lengths.entry(name).or_insert(Some(length)).take_if(|known| *known != length || name.is_empty());
        }
    }
    lengths.into_iter().filter_map(|(name, length)| Some((name.clone(), length?))).collect()
}

/// A stage's inputs: for each slot, one for each of the model's inputs.
pub(super) struct Inputs {
    pub(super) feed: Feed,
    given: Vec<Given>,
}

impl Inputs {
    pub(super) fn new(
        pictures: &[Picture],
        constants: &BTreeMap<String, Constant>,
        file: &ModelFile,
        lowering: &mut Lowering,
    ) -> Result<Self, StageError> {
        let ports = fed_ports(file, constants, pictures.len())?;
        let mut given: Vec<Given> = Vec::new();
        for (index, picture) in pictures.iter().enumerate() {
            let port = ports[index % ports.len()];
            let own = Given::new(picture, port, file, lowering)?;
            let first = given.get(index % ports.len()).unwrap_or(&own);
            if (first.element, &first.shape) != (own.element, &own.shape) {
                let message = format!("the slots of its batch differ: {} and {}", first.slots[0], own.slots[0]);
                let help = "`letterbox` them to one size, and give each the same `tensor`";
                return Err(StageError::new(message, help).at("inputs"));
            }
            if own.slots.len() > 1 && pictures.len() > 1 {
                return Err(StageError::new("one of its inputs is a batch already", "name only that one").at("inputs"));
            }
            own.check(port)?;
            given.push(own);
        }
        let slots = pictures.len() / ports.len() * given[0].slots.len();
        let has_axis = |port: &Port, given: &Given| port.sides().len() != given.shape.len() || port.sides().is_empty();
        let has_batch_axis = has_axis(ports[0], &given[0]);
        let batch = if has_batch_axis { ports[0].sides().first().and_then(Side::fixed).unwrap_or(slots) } else { 1 };
        let array = |(port, given): (&&Port, &Given)| {
            let axis = has_axis(port, given).then_some(batch);
            Array::new(&port.name, given.element, axis.into_iter().chain(given.shape.iter().copied()).collect())
        };
        let inputs = Arrays::new(ports.iter().zip(&given).map(array).collect());
        if inputs.stride.saturating_mul(slots.div_ceil(batch)) > Tensors::MAX_BYTES {
            let message = format!("its batch would be larger than the limit of {} bytes", Tensors::MAX_BYTES);
            return Err(StageError::new(message, "use fewer `inputs`, or smaller ones").at("inputs"));
        }
        let size: Size = given[0].slots[0].size;
        let others = file.inputs.iter().filter(|port| ports.iter().all(|fed| fed.name != port.name));
        let constants = others.map(|port| constants::array(port, constants.get(&port.name), batch, size));
        let constants: Vec<(Array, Vec<u8>)> = constants.collect::<Result<_, _>>()?;
        let sides = named_sides(file, inputs.all.iter().chain(constants.iter().map(|(array, _)| array)));
        Ok(Self { feed: Feed { inputs, constants, slots, batch, has_batch_axis, sides }, given })
    }

    /// The picture that each slot's results are about.
    pub(super) fn slots(&self) -> Vec<FrameSpec> {
        self.given.iter().step_by(self.feed.inputs.all.len()).flat_map(|given| given.slots.clone()).collect()
    }

    /// One surface that holds them all, as the feed has them. Slots that a fixed batch has to spare are zeros.
    pub(super) fn joined(&self, lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Feed { inputs, batch, .. } = &self.feed;
        let all = TensorSpec::new("batch", DataType::U8, [self.feed.runs() * inputs.stride]);
        if let [Given { slots, pieces, .. }] = &self.given[..]
            && slots.len() > 1
        {
            return batches::split(&pieces[0], &self.feed, Tensors::new([all], self.slots())?.spec(), lowering);
        }
        if let ([Given { pieces, .. }], 1) = (&self.given[..], batch)
            && let [only] = &pieces[..]
        {
            return Ok(only.clone());
        }
        let mut parts = Vec::new();
        for (index, given) in self.given.iter().enumerate() {
            let slot = index / inputs.all.len();
            let array = &inputs.all[index % inputs.all.len()];
            let bytes = array.bytes() / batch;
            let start = slot / batch * inputs.stride + array.start + slot % batch * bytes;
            let starts = (start..).step_by(bytes / given.pieces.len());
            parts.extend(given.pieces.iter().cloned().zip(starts));
        }
        parts.sort_by_key(|&(_, start)| start);
        lowering.join(&parts, Tensors::new([all], self.slots())?.spec())
    }
}
