//! An operation as passes over memory. Most are one; a routine or a memory of earlier frames adds more.

use std::sync::Arc;

use super::{Channel, Lowering, MAX_INPUTS, Operation, Picture, Primitive, Program, StageError};
use crate::FrameSpec;
use crate::payload::List;
use crate::routine::Routine;
use crate::surface::Layout;

const MAX_PASSES: usize = 256;
const MAX_OPERATION_INPUTS: usize = 64;

/// What computes a picture.
#[derive(Clone, Debug)]
pub(crate) enum Computation {
    Program(Program),
    Routine(Arc<Routine>),
    /// What the pass this many places on gave in the frame before; in the first frame, the input.
    Recall {
        kept: Option<isize>,
    },
    /// A further output of the next routine.
    Beside,
    /// Each input's packed samples, from that byte on.
    Join(Vec<usize>),
}

#[derive(Clone)]
pub(crate) struct Pass {
    /// What tells it from its stage's other passes.
    pub(crate) label: &'static str,
    pub(crate) work: Computation,
    /// The operation's inputs come first in this numbering, and then the passes.
    pub(crate) inputs: Vec<usize>,
    pub(crate) spec: FrameSpec,
    pub(crate) layout: Layout,
}

/// An operation, checked and applied to particular inputs.
pub(crate) struct Lowered {
    /// The last gives the result.
    pub(crate) passes: Vec<Pass>,
    pub(crate) warnings: Vec<String>,
}

fn misuse(message: &str, help: &str) -> StageError {
    StageError::new(format!("the operation {message}"), help)
}

/// Drops the inputs that `program` does not load, and returns the others' old numbers.
fn drop_unread_inputs(program: &mut Program) -> Vec<usize> {
    let mut loads: Vec<&mut usize> = (program.nodes.iter_mut())
        .filter_map(|node| if let Primitive::Load { input, .. } = &mut node.primitive { Some(input) } else { None })
        .collect();
    let read: Vec<usize> = (0..program.inputs.len()).filter(|input| loads.iter().any(|load| *load == input)).collect();
    loads.iter_mut().for_each(|load| **load = read.partition_point(|input| input < load));
    program.inputs = read.iter().map(|&input| program.inputs[input]).collect();
    read
}

impl Lowering {
    /// The number of the input or pass that `picture` is, if it is one and is not computed from one.
    fn stored(&mut self, picture: &Picture) -> Result<Option<usize>, StageError> {
        let Picture { spec, channels } = picture;
        let expected =
            spec.format.components().map(|component| Some((component.size(spec.size), spec.format.element())));
        if channels.is_empty() || !expected.eq(channels.iter().map(|&channel| self.describe(&[channel]).ok())) {
            let message = format!("gives a picture that is not the {} {} that it states", spec.format, spec.size);
            return Err(misuse(&message, "give one channel per component, of that size and element"));
        }
        self.program.outputs = channels.clone();
        Ok(self.program.copied_input(spec.format))
    }

    fn operation_inputs(&self) -> usize {
        self.program.inputs.len() - self.passes.len()
    }

    fn add_pass(
        &mut self,
        label: &'static str,
        work: Computation,
        inputs: Vec<usize>,
        spec: FrameSpec,
    ) -> Result<Picture, StageError> {
        let most_inputs = if matches!(work, Computation::Join(_)) { MAX_PASSES } else { MAX_INPUTS };
        if self.passes.len() == MAX_PASSES || !(1..=most_inputs).contains(&inputs.len()) {
            let help = format!("keep to {MAX_PASSES} passes, each of which reads 1 to {MAX_INPUTS} pictures");
            return Err(misuse("has too many passes, or one with too many or too few inputs", &help));
        }
        let layout = Layout::packed(spec.format, spec.size)?;
        let channels: Vec<Channel> = self.program.add_input(spec.format, spec.size);
        self.passes.push(Pass { label, work, inputs, spec: spec.clone(), layout });
        Ok(Picture::new(spec, channels))
    }

    /// A pass that computes or copies `picture`.
    pub(super) fn compute(&mut self, label: &'static str, picture: &Picture) -> Result<Picture, StageError> {
        let format = picture.spec.format;
        if format.packing().is_some() {
            return Err(StageError::new(format!("{format} cannot be computed"), format!("give {}", format.unpacked())));
        } else if self.stored(picture)?.is_none() && format.padded_mosaic().is_some_and(|mosaic| mosaic.shift() > 0) {
            return Err(StageError::new(format!("{format} cannot be computed"), "give a mosaic with no shift"));
        }
        let mut program = self.program.clone();
        program.prune();
        let inputs = drop_unread_inputs(&mut program);
        self.add_pass(label, Computation::Program(program), inputs, picture.spec.clone())
    }

    /// The number of `picture`, which gets a pass unless it is stored already with a number of at least `least`.
    fn number(&mut self, label: &'static str, picture: &Picture, least: usize) -> Result<usize, StageError> {
        match self.stored(picture)?.filter(|&number| number >= least) {
            Some(number) => Ok(number),
            None => self.compute(label, picture).map(|_| self.program.inputs.len() - 1),
        }
    }

    /// Lets a pass end at `picture`, where one kernel for the whole operation would be too large. The planner still
    /// fuses across that place where an engine's limits allow. Build on the picture that is returned.
    pub fn store(&mut self, picture: &Picture) -> Result<Picture, StageError> {
        if self.stored(picture)?.is_some() { Ok(picture.clone()) } else { self.compute("pass", picture) }
    }

    /// The picture of `output` that `routine` computes from 1 to 4 `inputs`.
    pub fn routine(&mut self, routine: Routine, inputs: &[&Picture], output: FrameSpec) -> Result<Picture, StageError> {
        self.routine_with(routine, inputs, output, &[]).map(|(picture, _)| picture)
    }

    /// As [`routine`](Self::routine), for one that writes further outputs [`beside`](crate::routine::Tile::beside) its
    /// first. Other stages can read each as `STAGE/NAME`. Inputs and further outputs together are at most 4.
    pub fn routine_with(
        &mut self,
        mut routine: Routine,
        inputs: &[&Picture],
        output: FrameSpec,
        beside: &[(&'static str, FrameSpec)],
    ) -> Result<(Picture, Vec<Picture>), StageError> {
        routine.check()?;
        let named = beside.len();
        let beside: Vec<_> = beside.iter().cloned().chain(routine.state_spec().map(|spec| ("state", spec))).collect();
        if routine.delegate.is_some() && (inputs.len(), beside.len()) != (1, 0) {
            return Err(misuse("gives a delegate other than one input and one output", "join them into one first"));
        } else if !beside.is_empty() && inputs.len() + beside.len() > MAX_INPUTS {
            let help = format!("keep its inputs and further outputs to {MAX_INPUTS} together");
            return Err(misuse("has a routine with too many outputs", &help));
        }
        let faults = |(index, input): (usize, &&Picture)| Some((index, input.spec.content_as::<List>()?.faults()));
        routine.faults = inputs.iter().enumerate().filter_map(faults).collect();
        let inputs: Vec<usize> = inputs.iter().map(|input| self.number("pass", input, 0)).collect::<Result<_, _>>()?;
        let mut further = Vec::new();
        for (name, spec) in &beside {
            further.push(self.add_pass(name, Computation::Beside, inputs.clone(), spec.clone())?);
        }
        further.truncate(named);
        routine.beside = beside.len();
        let first = self.add_pass(routine.name, Computation::Routine(Arc::new(routine)), inputs, output)?;
        Ok((first, further))
    }

    /// One surface of `output` that holds the packed samples of each of `parts`, from its byte on, and zeros between.
    ///
    /// A kernel that computes a part for nothing else writes it there directly. The other parts are copied.
    pub fn join(&mut self, parts: &[(Picture, usize)], output: FrameSpec) -> Result<Picture, StageError> {
        let bytes = |spec: &FrameSpec| Layout::packed(spec.format, spec.size).map(|layout| layout.sample_bytes());
        let mut end = 0;
        for (Picture { spec, .. }, origin) in parts {
            let is_placed = *origin >= end && origin.is_multiple_of(spec.format.element().bytes());
            end = origin.saturating_add(bytes(spec)?);
            if !is_placed || end > bytes(&output)? {
                return Err(misuse("joins parts that overlap or do not fit", "give them in order, each aligned"));
            }
        }
        let inputs = parts.iter().map(|(part, _)| self.number("pass", part, 0)).collect::<Result<_, _>>()?;
        let origins = parts.iter().map(|&(_, origin)| origin).collect();
        self.add_pass("batch", Computation::Join(origins), inputs, output)
    }

    /// The picture that was [kept](Self::keep) in the frame before. In the first frame, that is `first`.
    ///
    /// Only this and a routine's [state](Routine::with_state) pass from frame to frame, so the same frames always give
    /// the same results.
    pub fn recall(&mut self, first: &Picture) -> Result<Picture, StageError> {
        let input = self.number("pass", first, 0)?;
        self.add_pass("recall", Computation::Recall { kept: None }, vec![input], first.spec.clone())
    }

    /// Makes `next` what `recalled`, a result of [`recall`](Self::recall), will be in the next frame. Returns `next`, as
    /// stored.
    pub fn keep(&mut self, recalled: &Picture, next: &Picture) -> Result<Picture, StageError> {
        let own = self.operation_inputs();
        let is_open = |&index: &usize| matches!(self.passes[index].work, Computation::Recall { kept: None });
        let is_open: Vec<usize> = (0..self.passes.len()).filter(is_open).map(|index| own + index).collect();
        let is_alike = (recalled.spec.format, recalled.spec.size) == (next.spec.format, next.spec.size);
        let Some(recall) = self.stored(recalled)?.filter(|number| is_open.contains(number) && is_alike) else {
            return Err(misuse(
                "keeps what it does not recall",
                "keep one picture of the same format and size for each",
            ));
        };
        // A source's surface goes back to its owner, so an input is copied.
        let is_stored = self.stored(next)?.is_some_and(|number| number >= own);
        let next = if is_stored { next.clone() } else { self.compute("keep", next)? };
        let kept = self.number("keep", &next, own)? as isize - recall as isize;
        self.passes[recall - own].work = Computation::Recall { kept: Some(kept) };
        Ok(next)
    }
}

impl Lowered {
    pub(crate) fn new(operation: &dyn Operation, inputs: &[&FrameSpec], is_live: bool) -> Result<Self, StageError> {
        let [least, most] =
            [operation.inputs(), operation.most_inputs()].map(|count| count.clamp(1, MAX_OPERATION_INPUTS));
        let given = inputs.len();
        if !(least..=most.max(least)).contains(&given) {
            let (wanted, exactly) =
                if most > least { (format!("{least} to {most}"), "") } else { (least.to_string(), "exactly ") };
            let message = format!("`{}` reads {wanted} input(s), but was given {given}", operation.name());
            return Err(StageError::new(message, format!("name {exactly}{wanted} in `inputs`")).at("inputs"));
        }
        let refused = inputs.iter().enumerate().filter(|&(index, _)| !operation.takes_content(index));
        if let Some(content) = refused.filter_map(|(_, spec)| spec.content()).next() {
            let message = format!("it takes a picture, but its input is {content}");
            return Err(StageError::new(message, "name a picture's stage or source as its input").at("op"));
        }
        let mut lowering = Lowering { is_live, ..Lowering::default() };
        let picture = |spec: &&FrameSpec| {
            Picture::new(spec.with_format(spec.format.unpacked()), lowering.program.add_input(spec.format, spec.size))
        };
        let pictures: Vec<Picture> = inputs.iter().map(picture).collect();
        let result = operation.lower(&pictures, &mut lowering)?;
        let layout = operation.layout(&result.spec)?;
        result.spec.check(&layout)?;

        // The last pass may be the result as it is, unless that must lie in a way that only primitives can write.
        let is_packed = layout == Layout::packed(result.spec.format, result.spec.size)?;
        let newest = lowering.program.inputs.len() - usize::from(is_packed && !lowering.passes.is_empty());
        lowering.number("pass", &result, newest)?;
        let Lowering { mut passes, warnings, mut program, .. } = lowering;
        // A lone pass keeps even the inputs that it ignores, which still pace it and give it their stamps.
        if let ([Pass { work: Computation::Program(own), inputs, .. }], ..=MAX_INPUTS) = (&mut passes[..], given) {
            program.inputs.truncate(given);
            program.prune();
            *own = program;
            *inputs = (0..given).collect();
        }
        if passes.iter().any(|pass| matches!(pass.work, Computation::Recall { kept: None })) {
            return Err(misuse("recalls a picture that it never keeps", "call `keep` for each `recall`"));
        }
        if let Some(last) = passes.last_mut() {
            last.spec = result.spec;
            last.layout = layout;
        }
        Ok(Self { passes, warnings })
    }
}
