//! Loading a pipeline, calling it, and running it.

use std::ffi::{CStr, OsStr, c_char};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use planeflow_pipelines::embed::dlpack::DLTensor;
use planeflow_pipelines::embed::{Array, Caller, Input, Options, Recipe, Stream, start_logging};
use planeflow_pipelines::{Control, Error};

use crate::boundary::{Marked, OK, cleared, guarded, list, null, optional, required, timeout, timestamp};
use crate::result::Results;
use crate::{planeflow_result, planeflow_status};

/// A pipeline file that has been read and checked.
pub struct planeflow_pipeline;

/// How a pipeline is to run. All zeros are the defaults.
#[repr(C)]
pub struct planeflow_options {
    /// "cpu", "gpu" or "pva". By default the GPU if there is one, and else the CPU.
    pub engine: *const c_char,
    /// CPU threads for each kernel. By default one for each core.
    pub threads: i32,
    /// Where `planeflow_call` leaves its results: "cpu" or "cuda". By default where its frames are.
    pub device: *const c_char,
    /// Keys to set as if the file had them, each `NAME.KEY=VALUE`.
    pub settings: *const *const c_char,
    /// How many of those there are.
    pub setting_count: usize,
}

struct Pipeline {
    caller: Mutex<Caller>,
    run: Mutex<Option<Arc<Stream>>>,
}

impl Marked for Pipeline {
    const MARK: u64 = u64::from_le_bytes(*b"pipeline");
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pipeline {
    fn run(&self) -> Result<Arc<Stream>, Error> {
        lock(&self.run).clone().ok_or_else(|| Error::new("the pipeline has not been started", "call `planeflow_start`"))
    }
}

/// The threads that `start` makes inherit its mask. A write to an encoder that has died is then an error, and does not
/// end the program.
fn without_sigpipe<T>(start: impl FnOnce() -> T) -> T {
    let mut masks = [MaybeUninit::uninit(); 2];
    let [blocked, earlier] = masks.each_mut().map(MaybeUninit::as_mut_ptr);
    // SAFETY: each mask is filled before it is read.
    unsafe {
        libc::sigemptyset(blocked);
        libc::sigaddset(blocked, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked, earlier);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, earlier, std::ptr::null_mut());
        started
    }
}

/// Reads the pipeline file at `path`. `options` may be NULL. Nothing is opened or planned yet.
///
/// The caller owns `*pipeline`, and gives it to `planeflow_free`. The other arguments are only borrowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_load(
    path: *const c_char,
    options: *const planeflow_options,
    pipeline: *mut *mut planeflow_pipeline,
) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe {
        let pipeline = cleared(pipeline, "pipeline")?;
        start_logging();
        if path.is_null() {
            return Err(null("path"));
        }
        let path = OsStr::from_bytes(CStr::from_ptr(path).to_bytes());
        let defaults = std::mem::zeroed();
        let given: &planeflow_options = options.as_ref().unwrap_or(&defaults);
        let threads = (given.threads != 0).then_some(given.threads.into());
        let options = Options::new(optional(given.engine, "engine")?, threads, optional(given.device, "device")?)?;
        let settings = list(given.settings, given.setting_count, "settings")?.iter();
        let settings = settings.map(|&setting| required(setting, "settings").map(String::from));
        let caller = Caller::new(Recipe::load(path.as_ref(), &settings.collect::<Result<Vec<_>, _>>()?)?, options)?;
        *pipeline = Pipeline { caller: caller.into(), run: Mutex::default() }.into_handle();
        OK
    })
}

/// Stops the pipeline if it runs, and frees it. No other thread may be using it. Its results stay valid. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_free(pipeline: *mut planeflow_pipeline) {
    // SAFETY: as the header asks of the caller.
    unsafe { Pipeline::free(pipeline) }
}

/// Runs the stages on this thread, with one of `frames` in place of each source and the result in place of the sinks.
/// This is the fastest way, and needs no `planeflow_start`. With a negative `timestamp_ns`, calls are one frame apart
/// at the first source's `fps`, or at 30.
///
/// The frames are only borrowed, and are read in place. On the GPU that follows the work which is on CUDA's default
/// stream, and later work there follows it and the result; the host does not wait.
///
/// The caller owns `*result`, and gives it to `planeflow_result_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_call(
    pipeline: *mut planeflow_pipeline,
    frames: *const DLTensor,
    frame_count: usize,
    timestamp_ns: i64,
    result: *mut *mut planeflow_result,
) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe {
        let result = cleared(result, "result")?;
        let input = |frame| Ok(Input { array: Array::of_dlpack(frame)?, format: None, owner: Box::new(()) });
        let inputs = list(frames, frame_count, "frames")?.iter().map(input).collect::<Result<Vec<_>, Error>>()?;
        let mut caller = lock(&Pipeline::of(pipeline, "pipeline")?.caller);
        let found = caller.plan(&inputs)?;
        let output = caller.call(found, inputs, timestamp(timestamp_ns))?;
        *result = Results::new(caller.sinks(), output).into_handle();
        OK
    })
}

/// Opens the sources and sinks, and runs the pipeline on threads of its own. The program pushes to the sources, and pulls
/// from the sinks, whose `uri` is `app:`. An earlier run is stopped first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_start(pipeline: *mut planeflow_pipeline) -> planeflow_status {
    guarded(|| {
        // SAFETY: as the header asks of the caller.
        let pipeline = unsafe { Pipeline::of(pipeline, "pipeline") }?;
        let caller = lock(&pipeline.caller);
        let earlier = lock(&pipeline.run).take();
        earlier.iter().for_each(|earlier| earlier.control().stop());
        drop(earlier);
        let start = || Stream::start(caller.recipe(), caller.options(), &[], Some(&[]), None, Control::default());
        *lock(&pipeline.run) = Some(without_sigpipe(start)?.into());
        OK
    })
}

/// Gives a frame on the host to the `app:` source of that name, or with NULL to the only one. With a negative
/// `timestamp_ns` the frame is of now. It waits up to `timeout_ms` for room, or if that is negative, for ever.
///
/// The frame is copied, so the caller may reuse it at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_push(
    pipeline: *mut planeflow_pipeline,
    source: *const c_char,
    frame: *const DLTensor,
    timestamp_ns: i64,
    timeout_ms: i64,
) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe {
        let run = Pipeline::of(pipeline, "pipeline")?.run()?;
        let array = Array::of_dlpack(frame.as_ref().ok_or_else(|| null("frame"))?)?;
        run.push(optional(source, "source")?, &array, timestamp(timestamp_ns), timeout(timeout_ms)).and(OK)
    })
}

/// Says that the `app:` source of that name, or with NULL the only one, has no more frames. The name is only borrowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_close(pipeline: *mut planeflow_pipeline, source: *const c_char) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe { Pipeline::of(pipeline, "pipeline")?.run()?.close(optional(source, "source")?).and(OK) })
}

/// Takes what the `app:` sinks have of the next frame. It waits up to `timeout_ms`, or if that is negative, for ever.
/// After the last frame it gives `PLANEFLOW_END`, or the error that ended the run.
///
/// The caller owns `*result`, which is on the host, and gives it to `planeflow_result_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_pull(
    pipeline: *mut planeflow_pipeline,
    timeout_ms: i64,
    result: *mut *mut planeflow_result,
) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe {
        let result = cleared(result, "result")?;
        let run = Pipeline::of(pipeline, "pipeline")?.run()?;
        let Some(output) = run.pull(timeout(timeout_ms))? else {
            return run.join().map(|()| planeflow_status::PLANEFLOW_END);
        };
        *result = Results::new(run.sinks(), output).into_handle();
        OK
    })
}

/// Sets a stage's key, as in `planeflow_set(pipeline, "threshold.above", "40")`, for the run and for later calls. While
/// it runs, a camera's control can be set too. The value is written as in the file. After an error nothing has changed.
///
/// Both texts are only borrowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_set(
    pipeline: *mut planeflow_pipeline,
    key: *const c_char,
    value: *const c_char,
) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe {
        let pipeline = Pipeline::of(pipeline, "pipeline")?;
        let key = required(key, "key")?;
        let value = required(value, "value")?;
        let is_control = pipeline.run().map_or(Ok(false), |run| run.set(key, value))?;
        if is_control { OK } else { lock(&pipeline.caller).set(key, value).and(OK) }
    })
}

/// Closes the `app:` sources, and waits until the run has ended and its outputs are whole. It gives the run's error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_join(pipeline: *mut planeflow_pipeline) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe { Pipeline::of(pipeline, "pipeline") }?.run()?.join().and(OK))
}

/// Ends the run within a second, and makes its outputs whole. It gives the run's error. Other threads' pushes and pulls
/// return, and the pipeline can be started again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn planeflow_stop(pipeline: *mut planeflow_pipeline) -> planeflow_status {
    // SAFETY: as the header asks of the caller.
    guarded(|| unsafe { Pipeline::of(pipeline, "pipeline") }?.run()?.stop().and(OK))
}
