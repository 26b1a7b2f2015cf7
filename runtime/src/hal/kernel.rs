use std::any::Any;
use std::sync::Arc;

use super::{Code, CommandError, Engine, EngineError, Label, Occupancy, Prepared, ProgramId, Shape};
use crate::primitive::Program;
use crate::routine::{DelegateCode, Routine};
use crate::surface::{Layout, Surface};

/// A program with the layouts of its surfaces.
#[derive(Clone)]
pub struct Bound {
    pub(crate) program: Program,
    /// What runs in place of the program, which is then empty.
    pub(crate) routine: Option<Arc<Routine>>,
    /// Further outputs follow the inputs, here and in a launch.
    pub(crate) inputs: Vec<Layout>,
    pub(crate) output: Layout,
    pub(crate) shape: Shape,
    /// Whether a later step of its own engine reads the output, and no sink takes that.
    pub(crate) is_inner: bool,
    /// What its engine has worked out already, when the planner asked whether it fits.
    pub(crate) prepared: Option<Prepared>,
}

impl Bound {
    pub(crate) fn new(program: Program, inputs: Vec<Layout>, output: Layout) -> Self {
        Self { program, routine: None, inputs, output, shape: Shape::default(), is_inner: false, prepared: None }
    }

    /// How many of the inputs, at the end, it writes.
    pub(crate) fn beside(&self) -> usize {
        self.routine.as_ref().map_or(self.program.beside.len(), |routine| routine.beside)
    }

    /// What to compute.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// How each input lies.
    pub fn inputs(&self) -> &[Layout] {
        &self.inputs
    }

    /// How the output lies.
    pub fn output(&self) -> &Layout {
        &self.output
    }

    /// What [`Target::prepare`](super::Target::prepare) gave for it, if that is a `T`.
    pub fn prepared<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.prepared.clone()?.downcast().ok()
    }
}

/// Code that one engine can launch. Clones share it.
///
/// A CPU kernel takes any surfaces of its formats and sizes. The others have their layouts compiled in, and the GPU
/// needs memory that starts and ends on a multiple of 16 bytes, as our allocators' does.
#[derive(Clone)]
pub struct Kernel(Arc<Compiled>);

struct Compiled {
    code: Box<dyn Code>,
    inputs: Vec<Layout>,
    /// How many of those, at the end, it writes.
    beside: usize,
    output: Layout,
    engine: Engine,
    label: Label,
    /// What Nsight calls its launches.
    title: String,
}

impl Kernel {
    pub(crate) fn new(engine: &Engine, bound: &Bound, executable: &str, title: &str) -> Result<Self, EngineError> {
        let code = engine.backend().compile(bound)?;
        let inputs = bound.inputs.clone();
        let output = bound.output.clone();
        let beside = bound.beside();
        let label = Label::new(executable);
        let title = title.replace('\0', "");
        Ok(Self(Arc::new(Compiled { code, inputs, beside, output, engine: engine.clone(), label, title })))
    }

    /// The same step's kernel, for other parameters.
    pub(crate) fn revised(&self, bound: &Bound) -> Result<Self, EngineError> {
        let Compiled { beside, engine, label, title, .. } = &*self.0;
        Ok(Self(Arc::new(Compiled {
            code: engine.backend().compile(bound)?,
            inputs: bound.inputs.clone(),
            beside: *beside,
            output: bound.output.clone(),
            engine: engine.clone(),
            label: label.clone(),
            title: title.clone(),
        })))
    }

    /// The layout that it writes.
    pub fn output(&self) -> &Layout {
        &self.0.output
    }

    /// What a [`ProfilingContext`](crate::record::ProfilingContext) knows it by. Its executable is its operation's name.
    pub fn id(&self) -> ProgramId {
        self.0.label.program
    }

    pub(crate) fn beside(&self) -> usize {
        self.0.beside
    }

    pub(crate) fn label(&self) -> &Label {
        &self.0.label
    }

    pub(crate) fn title(&self) -> &str {
        &self.0.title
    }

    /// The maps, weights and lookups that each launch reads.
    pub(crate) fn table_bytes(&self) -> usize {
        self.0.code.table_bytes()
    }

    pub(crate) fn may_block(&self, inputs: &[Surface], output: &Surface) -> bool {
        self.0.code.may_block(inputs, output)
    }

    pub(crate) fn occupancy(&self) -> Option<Occupancy> {
        self.0.code.occupancy()
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// Its code, for the backend that compiled it.
    pub(crate) fn code<T: Code>(&self) -> &T {
        self.code_if().expect("streams refuse other engines' kernels")
    }

    /// Its code, if that is a `T`.
    pub fn code_if<T: Code>(&self) -> Option<&T> {
        (&*self.0.code as &dyn Any).downcast_ref()
    }

    /// Whether it can read `surface` in place as input number `input`.
    pub(crate) fn reads(&self, input: usize, surface: &Surface) -> bool {
        self.suits(&self.0.inputs[input], surface) && self.reaches(surface)
    }

    pub(crate) fn reaches(&self, input: &Surface) -> bool {
        let is_handed_on = self.code_if::<DelegateCode>().is_some_and(|code| code.device_address(input).is_some());
        is_handed_on || self.engine().backend().reaches(input, false)
    }

    fn suits(&self, expected: &Layout, surface: &Surface) -> bool {
        expected.same_picture(surface.layout()) && self.0.code.accepts(expected, surface)
    }

    pub(crate) fn check(&self, inputs: &[&Surface], output: &Surface) -> Result<(), CommandError> {
        if inputs.len() != self.0.inputs.len() {
            return Err(CommandError::InputCount { expected: self.0.inputs.len(), given: inputs.len() });
        }
        let mut pairs = self.0.inputs.iter().zip(inputs.iter().copied()).chain([(&self.0.output, output)]);
        match pairs.find(|(expected, surface)| !self.suits(expected, surface)) {
            Some((expected, surface)) => Err(CommandError::Unsuitable {
                expected: expected.clone().into(),
                found: surface.layout().clone().into(),
            }),
            None => Ok(()),
        }
    }
}
