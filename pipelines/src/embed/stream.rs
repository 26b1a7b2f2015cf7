//! A run on threads of its own, whose program pushes arrays and pulls copies of the results.

use std::sync::{Mutex, PoisonError, RwLock};
use std::time::Duration;

use planeflow::Stamp;

use super::{Options, Output, Recipe, Value};
use crate::arrays::{Array, Expectation};
use crate::error::suggest;
use crate::io::Uri;
use crate::ops::Total;
use crate::run::{Together, lock};
use crate::{Control, Error, ErrorKind, Pipeline, Running};

/// A pipeline that has been started. Any thread may call its methods.
pub struct Stream {
    /// `None` once it has been waited for.
    running: RwLock<Option<Running>>,
    outcome: Mutex<Option<Result<(), Error>>>,
    control: Control,
    /// Each `app:` source, with the number of its next frame.
    sources: Vec<(String, Expectation, Mutex<u64>)>,
    /// The names of all its sources.
    cameras: Vec<String>,
    together: Together,
    is_batch: bool,
    process: u32,
}

/// Gives the program the sinks called `names`. By default those are the `app:` ones, or if there are none, all.
fn take_sinks(pipeline: &mut Pipeline, names: Option<&[String]>) -> Result<Vec<String>, Error> {
    let known = || pipeline.sinks.iter().map(|sink| sink.name.as_str());
    if let Some(name) = names.into_iter().flatten().find(|name| known().all(|own| own != *name)) {
        return Err(Error::new(format!("no sink is named {name:?}"), suggest(name, known())));
    }
    let takes_all = names.is_none() && pipeline.sinks.iter().all(|sink| sink.value.uri != Uri::App);
    for sink in pipeline.sinks.iter_mut().filter(|sink| takes_all || names.is_some_and(|it| it.contains(&sink.name))) {
        sink.value.uri = Uri::App;
        sink.is_redirected = true;
    }
    let taken: Vec<_> = pipeline.sinks.iter().filter(|sink| sink.value.uri == Uri::App).collect();
    match taken.iter().find(|sink| sink.value.batch.is_some()) {
        Some(batch) if taken.len() > 1 => Err(Error::new(
            format!("sink {:?} is a batch, and so has no frame in common with the others", batch.name),
            "take either it or them, and let the rest write to their `uri`",
        )),
        _ => Ok(taken.iter().map(|sink| sink.name.clone()).collect()),
    }
}

impl Stream {
    /// Returns once frames can flow. `inputs` are as `--input` takes them, and `control` can stop the start too.
    pub fn start(
        recipe: &Recipe,
        options: &Options,
        inputs: &[String],
        sinks: Option<&[String]>,
        frames: Option<u64>,
        control: Control,
    ) -> Result<Self, Error> {
        let mut pipeline = recipe.pipeline()?;
        inputs.iter().try_for_each(|input| pipeline.set_input(input))?;
        let together = Together { names: take_sinks(&mut pipeline, sinks)?, ..Together::default() };
        let is_batch = pipeline.sinks.iter().any(|sink| sink.value.uri == Uri::App && sink.value.batch.is_some());
        let pushed = pipeline.sources.iter().filter(|source| source.value.uri == Uri::App);
        let sources = pushed.map(|source| Ok((source.name.clone(), source.expectation()?, Mutex::new(0))));
        let mut options = options.tuned();
        options.frames = frames;
        options.control = control.clone();
        Ok(Self {
            sources: sources.collect::<Result<_, Error>>()?,
            running: Some(pipeline.start_with(&options, (!is_batch).then(|| together.clone()))?).into(),
            outcome: Mutex::default(),
            cameras: pipeline.sources.iter().map(|source| source.name.clone()).collect(),
            process: std::process::id(),
            control,
            together,
            is_batch,
        })
    }

    /// The names of the values that [`pull`](Self::pull) gives.
    pub fn sinks(&self) -> &[String] {
        &self.together.names
    }

    /// For parameters, the status and the profile.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Sets a stage's key or a camera's control, unless the run has ended. True if it was a control.
    pub fn set(&self, key: &str, value: &str) -> Result<bool, Error> {
        let is_control = key.rsplit_once('.').is_some_and(|(name, _)| self.cameras.iter().any(|own| own == name));
        match self.while_running(|running| running.set(key, value)) {
            Err(error) if error.kind() == ErrorKind::Closed => Ok(false),
            outcome => outcome.map(|answer| answer.is_some() && is_control),
        }
    }

    /// Of its `count` stages, so far.
    pub fn totals(&self) -> Vec<Total> {
        self.control.totals()
    }

    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    fn while_running<T>(&self, work: impl FnOnce(&Running) -> Result<T, Error>) -> Result<Option<T>, Error> {
        if self.is_inherited() {
            return Err(Error::new("the run belongs to the process that this one was forked from", "start another"));
        }
        self.running.read().unwrap_or_else(PoisonError::into_inner).as_ref().map(work).transpose()
    }

    fn source(&self, name: Option<&str>) -> Result<&(String, Expectation, Mutex<u64>), Error> {
        let names = || self.sources.iter().map(|(name, ..)| name.as_str());
        match (name, &self.sources[..]) {
            (_, []) => Err(Error::new(
                "the pipeline has no source to push to, or to close",
                r#"give one `uri = "app:"`; to end a run on its own sources, stop it"#,
            )),
            (None, [only]) => Ok(only),
            (None, _) => Err(Error::new("the pipeline has several `app:` sources", suggest("", names()))),
            (Some(name), sources) => {
                let unknown = || Error::new(format!("no `app:` source is named {name:?}"), suggest(name, names()));
                sources.iter().find(|(own, ..)| own == name).ok_or_else(unknown)
            }
        }
    }

    /// Gives an `app:` source a copy of `array`. The only one needs no name. With no `timestamp`, the frame is of now.
    ///
    /// # Safety
    ///
    /// The array can be read.
    pub unsafe fn push(
        &self,
        source: Option<&str>,
        array: &Array,
        timestamp: Option<Duration>,
        timeout: Duration,
    ) -> Result<(), Error> {
        let (name, expected, count) = self.source(source)?;
        // SAFETY: as our caller promises.
        let surface =
            unsafe { array.copy_as(expected) }.map_err(|error| error.about(format_args!("source {name:?}")))?;
        let mut count = lock(count);
        let stamp = Stamp::new(*count, timestamp.unwrap_or_else(Stamp::monotonic_now));
        let ended = || Error::new("the run has ended", "start another").with_kind(ErrorKind::Closed);
        self.while_running(|running| running.push(name, &surface, stamp, timeout))?.ok_or_else(ended)?;
        *count += 1;
        Ok(())
    }

    /// Says that an `app:` source has no more frames.
    pub fn close(&self, source: Option<&str>) -> Result<(), Error> {
        let (name, ..) = self.source(source)?;
        self.while_running(|running| running.close(name)).map(drop)
    }

    /// What the sinks have of the next frame. `None` says that the run has ended, and [`join`](Self::join) says how.
    pub fn pull(&self, timeout: Duration) -> Result<Option<Output>, Error> {
        let Some(first) = self.sinks().first() else {
            return Err(Error::new("the run gives no sink's frames to the program", "name a sink to take"));
        };
        let Some(frames) = self.while_running(|running| running.pull_batch(first, timeout))?.flatten() else {
            return Ok(None);
        };
        let lists = lock(&self.together.lists).clone();
        let value = |(index, frame): (usize, &Option<planeflow::Frame>)| match frame {
            Some(frame) => Value::copy(frame.surface(), frame.spec()),
            None => Ok(Value::absent(lists.get(index).and_then(Option::as_ref))),
        };
        let values = frames.iter().enumerate().map(value).collect::<Result<_, _>>()?;
        Ok(Some(Output {
            stamp: frames.iter().flatten().next().map(planeflow::Frame::stamp).unwrap_or_default(),
            values: if self.is_batch { vec![Value::Batch(values)] } else { values },
        }))
    }

    /// Waits for the run to end, and gives its error. To have been stopped is none.
    pub fn join(&self) -> Result<(), Error> {
        if self.is_inherited() {
            return Ok(());
        }
        let mut outcome = lock(&self.outcome);
        let running = self.running.write().unwrap_or_else(PoisonError::into_inner).take();
        match running.map(Running::join) {
            Some(Err(error)) if error.kind() == ErrorKind::Closed && self.control.is_stopped() => Ok(()),
            Some(joined) => outcome.insert(joined.map(drop)).clone(),
            None => outcome.clone().unwrap_or(Ok(())),
        }
    }

    /// Ends the run within a second, and makes its outputs whole.
    pub fn stop(&self) -> Result<(), Error> {
        self.control.stop();
        self.join()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.running.get_mut().unwrap_or_else(PoisonError::into_inner).take());
        } else if lock(&self.outcome).is_none()
            && let Err(error) = self.stop()
        {
            log::warn!("{error}");
        }
    }
}
