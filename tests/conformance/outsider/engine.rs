//! An engine of another crate's, which knows only public items. It runs behind its queue on a thread of its own, and late.
//!
//! It computes plain thresholds itself, from the primitives, and has the CPU engine make the code of other groups.

use std::any::Any;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use planeflow::error::{ErrorKind, Explanation};
use planeflow::hal::{Backend, Bound, Code, Event, Executed, Queue, Target, Task};
use planeflow::memory::{Allocator, MemoryKind};
use planeflow::primitive::ir::{Primitive, Spatial};
use planeflow::surface::{External, Format, Surface};
use planeflow::{Command, CpuOptions, Engine, EngineError, EngineKind, Failure, Kernel, Stream};
use planeflow_tests::TIMEOUT;

pub(crate) const NAME: &str = "late";
/// Far longer than a GPU takes to start on the next step.
const DELAY: Duration = Duration::from_micros(300);

pub(crate) struct Late;

impl Target for Late {
    fn kind(&self) -> EngineKind {
        EngineKind::Other(NAME)
    }

    fn prepare(&self, task: Task) -> Result<Option<planeflow::hal::Prepared>, Explanation> {
        let Task::Kernel(bound) = task else { return Ok(None) };
        let mut primitives = bound.program().nodes.iter().map(|node| &node.primitive);
        if primitives.any(|primitive| matches!(primitive, Primitive::Spatial(Spatial::Bilateral(_)))) {
            return Err(Explanation::new(ErrorKind::Limit, "it has no bilateral filter"));
        }
        Ok(None)
    }

    fn open(&self, host: &CpuOptions) -> Result<Engine, EngineError> {
        Ok(Engine::new(Arc::new(Device(Engine::open(EngineKind::Cpu, host)?))))
    }
}

struct Device(Engine);

#[derive(Clone)]
enum Program {
    Threshold(f32),
    Borrowed(Kernel),
}

impl Code for Program {}

impl Backend for Device {
    fn kind(&self) -> EngineKind {
        EngineKind::Other(NAME)
    }

    fn describe(&self) -> String {
        "an outsider that is always late".into()
    }

    fn cache_bytes(&self) -> usize {
        1 << 20
    }

    fn allocator(&self, kind: MemoryKind) -> Option<Arc<dyn Allocator>> {
        self.0.allocator(kind).ok()
    }

    fn compile(&self, bound: &Bound) -> Result<Box<dyn Code>, EngineError> {
        let primitives: Vec<&Primitive> = bound.program().nodes.iter().map(|node| &node.primitive).collect();
        let is_grey = bound.inputs().iter().chain([bound.output()]).all(|layout| layout.format() == Format::Gray8);
        Ok(Box::new(match primitives[..] {
            [Primitive::Load { input: 0, .. }, &Primitive::Threshold(level)] if is_grey => Program::Threshold(level),
            _ => Program::Borrowed(self.0.load(bound)?),
        }))
    }

    fn open_queue(&self) -> Result<Box<dyn Queue>, EngineError> {
        let (jobs, queued) = channel::<Job>();
        let mut worker = Worker { stream: self.0.sync_stream(TIMEOUT)?, failure: None };
        std::thread::spawn(move || queued.iter().for_each(|job| job(&mut worker)));
        Ok(Box::new(Jobs(jobs)))
    }

    fn new_event(&self, _timed: bool) -> Result<Option<Box<dyn Event>>, EngineError> {
        Ok(Some(Box::new(Marker::default())))
    }
}

type Outcome = Arc<OnceLock<Result<Instant, Failure>>>;

/// The outcome of the place where it was last marked.
#[derive(Default)]
struct Marker(Mutex<Outcome>);

impl Marker {
    fn of(event: &dyn Event) -> &Self {
        (event as &dyn Any).downcast_ref().unwrap()
    }

    fn passed_at(&self) -> Result<Option<Instant>, Failure> {
        self.0.lock().unwrap().get().cloned().transpose()
    }
}

impl Event for Marker {
    fn has_passed(&self) -> Result<bool, Failure> {
        Ok(self.passed_at()?.is_some())
    }

    fn since(&self, other: &dyn Event) -> Result<Option<i64>, Failure> {
        let nanoseconds =
            |(own, other): (Instant, Instant)| (own - other).as_nanos() as i64 - (other - own).as_nanos() as i64;
        Ok(self.passed_at()?.zip(Self::of(other).passed_at()?).map(nanoseconds))
    }
}

struct Worker {
    stream: Stream,
    /// Since the last event.
    failure: Option<Failure>,
}

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

struct Jobs(Sender<Job>);

/// The same memory, without the record of the very command that is to use it.
fn alias(surface: &Surface) -> Surface {
    let layout = surface.layout().clone();
    let memory = External::Host { address: surface.host_address().unwrap(), bytes: layout.extent() };
    // SAFETY: a queue has its commands' surfaces to itself until its next event has passed.
    unsafe { Surface::import(memory, layout, None, ()) }.unwrap()
}

fn threshold(level: f32, input: &Surface, output: &Surface) {
    let [from, to] = [input, output].map(|surface| surface.layout().planes()[0]);
    let samples = input.read(TIMEOUT).unwrap();
    let mut marks = output.write(TIMEOUT).unwrap();
    for (x, y) in (0..to.rows()).flat_map(|y| (0..to.row_bytes()).map(move |x| (x, y))) {
        marks[to.address(x, y)] = if f32::from(samples[from.address(x, y)]) > level { 255 } else { 0 };
    }
}

impl Jobs {
    fn later(&self, work: impl FnOnce(&Stream) -> Result<(), Failure> + Send + 'static) -> Result<Executed, Failure> {
        let job = move |worker: &mut Worker| {
            std::thread::sleep(DELAY);
            worker.failure = worker.failure.take().or(work(&worker.stream).err());
        };
        self.0.send(Box::new(job)).map(|()| Executed::default()).map_err(Failure::new)
    }

    fn run(&self, command: Command) -> Result<Executed, Failure> {
        self.later(move |stream| stream.submit([command]).map(drop).map_err(Failure::caused_by))
    }
}

impl Queue for Jobs {
    fn launches_promptly(&self) -> bool {
        true
    }

    fn copy(&mut self, from: &Surface, to: &Surface) -> Result<Executed, Failure> {
        self.run(Command::copy(&alias(from), &alias(to)).map_err(Failure::caused_by)?)
    }

    fn launch(&mut self, kernel: &Kernel, inputs: &[Surface], output: &Surface) -> Result<Executed, Failure> {
        let inputs: Vec<Surface> = inputs.iter().map(alias).collect();
        let output = alias(output);
        match kernel.code_if::<Program>().unwrap().clone() {
            Program::Threshold(level) => self.later(move |_| {
                threshold(level, &inputs[0], &output);
                Ok(())
            }),
            Program::Borrowed(kernel) => {
                let inputs: Vec<&Surface> = inputs.iter().collect();
                self.run(Command::launch(&kernel, &inputs, &output).map_err(Failure::caused_by)?)
            }
        }
    }

    fn drain(&mut self) -> Result<(), Failure> {
        let (done, heard) = channel();
        self.0.send(Box::new(move |_| done.send(()).unwrap())).map_err(Failure::new)?;
        heard.recv().map_err(Failure::new)
    }

    fn mark(&mut self, event: Option<&dyn Event>) -> Result<(), Failure> {
        let Some(event) = event else { return Ok(()) };
        let outcome = Outcome::default();
        *Marker::of(event).0.lock().unwrap() = outcome.clone();
        let pass = move |worker: &mut Worker| _ = outcome.set(worker.failure.take().map_or(Ok(Instant::now()), Err));
        self.0.send(Box::new(pass)).map_err(Failure::new)
    }
}
