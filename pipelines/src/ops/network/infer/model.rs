//! A loaded model, which stages share, on the host or on the GPU.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::Duration;

use ort::memory::AllocationDevice;
use planeflow::cuda::{LibraryStream, Recording};
use planeflow::memory::MemoryKind;
use planeflow::primitive::StageError;
use planeflow::surface::{Format, Layout, Surface};
use planeflow::{CpuOptions, Engine, EngineKind, Failure, MAX_SIDE, Size};

use super::call::{Arrays, Feed};
use super::exit::{self, InUse};
use super::provider::{Provider, Setup};
use super::session::{Addresses, Session};
use crate::ops::network::onnx::ModelFile;

/// There is one for each pair of surfaces that a plan's pools bring together.
const MOST_RECORDINGS: usize = 256;
/// The first picks algorithms, and the second takes the memory that all later ones use.
const WARMING_RUNS: usize = 2;
/// Nothing else uses the surfaces of a proof.
const NO_WAIT: Duration = Duration::ZERO;

/// What tells one use of a file from another. Each has a session, since a GPU's provider is set up for one shape.
#[derive(Clone, PartialEq)]
pub(super) struct Usage {
    pub(super) setup: Setup,
    pub(super) feed: Feed,
    pub(super) outputs: Vec<String>,
}

/// Its parts are dropped in this order.
struct State {
    /// The latest is last.
    recordings: Vec<(Addresses, Recording)>,
    session: Session,
    stream: Option<LibraryStream>,
    closing: Option<InUse>,
}

pub(super) struct Model {
    file: Arc<ModelFile>,
    pub(super) usage: Usage,
    state: Mutex<State>,
    shapes: OnceLock<Result<Vec<Vec<usize>>, Failure>>,
    readied: OnceLock<Result<(), Failure>>,
    is_replayed: AtomicBool,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    /// Waits for all that the session has done on the GPU, and for the work on `other`.
    ///
    /// # Safety
    ///
    /// `other` is a CUDA stream, if there is one.
    unsafe fn settle(&self, other: Option<usize>) -> Result<(), Failure> {
        // SAFETY: as our caller promises.
        self.stream.as_ref().map_or(Ok(()), |own| unsafe { own.wait_for(other.unwrap_or(own.handle())) })
    }

    /// A run through ONNX Runtime, which has ended when this returns.
    ///
    /// # Safety
    ///
    /// The surfaces are `at` those addresses, and only the work on `after` may still be using them.
    unsafe fn run(&mut self, call: (&Feed, &Arrays), at: Addresses, after: Option<usize>) -> Result<(), Failure> {
        // SAFETY: as our caller promises, and the session writes only inside the output.
        unsafe {
            self.settle(after)?;
            let stream = self.stream.as_ref().filter(|_| at.device != AllocationDevice::CPU);
            let mut write = |place: std::ops::Range<u64>, bytes: &[u8]| {
                if let Some(stream) = stream {
                    return stream.write(place, bytes).and_then(|()| stream.wait_for(stream.handle()));
                }
                let start = std::ptr::with_exposed_provenance_mut(place.start as usize);
                let room = std::slice::from_raw_parts_mut(start, (place.end - place.start) as usize);
                room[..bytes.len()].copy_from_slice(bytes);
                room[bytes.len()..].fill(0);
                Ok(())
            };
            let ran = self.session.run(call, at, Some(&mut write));
            ran.and(self.settle(None))
        }
    }

    /// # Safety
    ///
    /// The surfaces are `at` those addresses.
    unsafe fn record(&mut self, call: (&Feed, &Arrays), at: Addresses) -> Result<Recording, Failure> {
        let (feed, outputs) = call;
        let stream = self.stream.as_ref().ok_or_else(|| Failure::new("it has no stream"))?;
        let range = |start: u64, arrays: &Arrays| start..start + arrays.bytes(feed.runs()) as u64;
        let bound = [range(at.input, &feed.inputs), range(at.output, outputs)];
        // SAFETY: as our caller promises, and nothing is run.
        stream.record(&bound, || unsafe { self.session.run(call, at, None) })
    }

    /// # Safety
    ///
    /// `stream` is a CUDA stream that may use the recording's surfaces. By default it is the session's own.
    unsafe fn replay(&self, recording: &Recording, stream: Option<usize>) -> Result<(), Failure> {
        // SAFETY: as our caller promises.
        self.stream.as_ref().map_or(Ok(()), |own| unsafe { own.replay(recording, stream.unwrap_or(own.handle())) })
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.closing = Some(InUse::new());
        // SAFETY: no other stream is named. A replay must not outlive the session's memory.
        let _ = unsafe { self.settle(None) };
    }
}

/// At least `bytes` that both the host and the GPU reach.
fn mapped(engine: &Engine, bytes: usize) -> Result<Surface, Failure> {
    let size = Size::new(MAX_SIDE, bytes.div_ceil(MAX_SIDE as usize * size_of::<f32>()) as u32);
    let layout = Layout::packed(Format::F32, size).map_err(Failure::caused_by)?;
    Surface::allocate(engine.allocator(MemoryKind::Mapped).map_err(Failure::caused_by)?, layout)
        .map_err(Failure::caused_by)
}

fn fill(surface: &Surface, words: &[u32]) -> Result<(), Failure> {
    let mut bytes = surface.write(NO_WAIT).map_err(Failure::caused_by)?;
    bytes.fill(0);
    bytes[..size_of_val(words)].copy_from_slice(bytemuck::cast_slice(words));
    Ok(())
}

/// Its bytes, which are then zeros again.
fn take(surface: &Surface) -> Result<Vec<u8>, Failure> {
    let bytes = surface.read(NO_WAIT).map_err(Failure::caused_by)?.to_vec();
    fill(surface, &[]).map(|()| bytes)
}

impl Model {
    /// Loading is slow, so a model that is in use is shared: by a new plan, and by stages with the same keys.
    pub(super) fn open(file: &Arc<ModelFile>, usage: Usage) -> Result<Arc<Self>, StageError> {
        static OPEN: Mutex<Vec<Weak<Model>>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        open.retain(|model| model.strong_count() > 0);
        let is_same = |model: &Arc<Self>| Arc::ptr_eq(&model.file, file) && model.usage == usage;
        if let Some(model) = open.iter().filter_map(Weak::upgrade).find(is_same) {
            return Ok(model);
        }
        let Usage { setup, feed, .. } = &usage;
        setup.provider.check()?;
        let stream = (setup.provider != Provider::Cpu).then(LibraryStream::new).transpose().map_err(|error| {
            let message = format!("the {} provider has no GPU: {}", setup.provider, super::library::cause(error));
            StageError::new(message, "use `provider = \"cpu\"`").at("provider")
        })?;
        let shapes = format!("{:?}", feed.inputs.all.iter().map(|array| &array.shape).collect::<Vec<_>>());
        let mut builder = setup.builder(file, &shapes, stream.as_ref().map_or(0, LibraryStream::handle))?;
        // With its shapes known, it works them out once, and not on the host in each run.
        for (name, side) in feed.sides.iter().filter(|_| stream.is_some()) {
            builder = builder.with_dimension_override(name, *side as i64).unwrap_or_else(|error| error.recover());
        }
        let state =
            State { recordings: Vec::new(), session: Session::new(builder, file, feed)?, stream, closing: None };
        let model = Arc::new(Self {
            file: file.clone(),
            usage,
            state: state.into(),
            shapes: OnceLock::new(),
            readied: OnceLock::new(),
            is_replayed: AtomicBool::new(false),
        });
        open.push(Arc::downgrade(&model));
        Ok(model)
    }

    /// The shapes of its outputs for a picture of noise. It runs only the first time.
    pub(super) fn trial(&self) -> Result<Vec<Vec<usize>>, Failure> {
        let Usage { feed, outputs, .. } = &self.usage;
        let run = || {
            let mut state = lock(&self.state);
            // SAFETY: no other stream is named.
            unsafe { state.settle(None) }?;
            let _in_use = InUse::new();
            let shapes = state.session.trial(feed, outputs);
            exit::guard();
            shapes
        };
        self.shapes.get_or_init(run).clone()
    }

    /// # Safety
    ///
    /// The pass's surfaces are at these addresses in the host's memory, and nothing else uses them.
    pub(super) unsafe fn run_on_host(&self, outputs: &Arrays, [input, output]: [u64; 2]) -> Result<(), Failure> {
        let at = Addresses { device: AllocationDevice::CPU, input, output };
        let _in_use = InUse::new();
        // SAFETY: as our caller promises.
        unsafe { lock(&self.state).run((&self.usage.feed, outputs), at, None) }
    }

    /// Warms it up, and finds out whether it can be replayed. It does that only the first time.
    pub(super) fn ready_on_gpu(&self, outputs: &Arrays) -> Result<(), Failure> {
        self.readied.get_or_init(|| self.prove(outputs).inspect(|()| exit::guard())).clone()
    }

    /// A recording misses whatever the host does in a run. So it is trusted only if, on another picture than the one
    /// that it was recorded with, it gives the bytes of a run.
    fn prove(&self, outputs: &Arrays) -> Result<(), Failure> {
        let feed = &self.usage.feed;
        let call = (feed, outputs);
        if outputs.all.iter().any(|array| array.varying.is_some()) {
            return self.trial().map(drop);
        }
        let engine = Engine::open(EngineKind::Gpu, &CpuOptions::default()).map_err(Failure::caused_by)?;
        let input = mapped(&engine, feed.runs() * feed.inputs.stride)?;
        let output = mapped(&engine, outputs.bytes(feed.runs()))?;
        let [from, to] = [&input, &output].map(|surface| surface.device_address().unwrap_or_default());
        let at = Addresses { device: AllocationDevice::CUDA, input: from, output: to };
        let mut state = lock(&self.state);
        // SAFETY: the surfaces are ours alone, and each run and replay is waited for.
        unsafe {
            fill(&input, &feed.noise(0))?;
            (0..WARMING_RUNS).try_for_each(|_| state.run(call, at, None))?;
            let recording = state.record(call, at);
            if recording.is_err() {
                // The first call after a broken capture reports that capture's error.
                let _ = state.run(call, at, None);
            }
            state.settle(None)?;
            fill(&input, &feed.noise(1))?;
            fill(&output, &[])?;
            let replayed = recording.and_then(|recording| {
                state.replay(&recording, None).and(state.settle(None))?;
                take(&output)
            });
            state.run(call, at, None)?;
            match (replayed, take(&output)?) {
                (Ok(replayed), ran) if replayed == ran => self.is_replayed.store(true, Ordering::Relaxed),
                (Ok(_), _) => log::info!("{:?} is not replayed, since that gives other results", self.file.path),
                (Err(failure), _) => log::info!("{:?} cannot be replayed: {failure}", self.file.path),
            }
        }
        Ok(())
    }

    /// Whether it is free, and has a graph for the surfaces at these addresses.
    pub(super) fn has_recording(&self, [input, output]: [u64; 2]) -> bool {
        let at = Addresses { device: AllocationDevice::CUDA, input, output };
        self.state.try_lock().is_ok_and(|state| state.recordings.iter().any(|(own, _)| *own == at))
    }

    /// Whether it runs as a CUDA graph.
    pub(super) fn is_replayed(&self) -> bool {
        self.is_replayed.load(Ordering::Relaxed)
    }

    /// # Safety
    ///
    /// As for [`GpuNetwork::enqueue`](planeflow::routine::GpuNetwork::enqueue).
    pub(super) unsafe fn enqueue(
        &self,
        outputs: &Arrays,
        stream: usize,
        [input, output]: [u64; 2],
    ) -> Result<(), Failure> {
        let call = (&self.usage.feed, outputs);
        let at = Addresses { device: AllocationDevice::CUDA, input, output };
        let mut state = lock(&self.state);
        let _in_use = InUse::new();
        // SAFETY: as our caller promises.
        unsafe {
            if !self.is_replayed() {
                return state.run(call, at, Some(stream));
            }
            let known = state.recordings.iter().rposition(|(own, _)| *own == at);
            let recording = match known.map(|index| state.recordings.remove(index)) {
                Some((_, recording)) => recording,
                // Another thread that waits for the whole device breaks a capture.
                None => match state.record(call, at).or_else(|_| state.record(call, at)) {
                    Ok(recording) => recording,
                    Err(_) => return state.run(call, at, Some(stream)).or_else(|_| state.run(call, at, Some(stream))),
                },
            };
            let replayed = state.replay(&recording, Some(stream));
            if state.recordings.len() == MOST_RECORDINGS {
                state.recordings.remove(0);
            }
            state.recordings.push((at, recording));
            replayed
        }
    }
}
