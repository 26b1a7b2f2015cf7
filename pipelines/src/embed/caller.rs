//! A pipeline as a function: the caller's frames take the place of its sources, and the results that of its sinks.

use std::time::Duration;

use planeflow::Stamp;
use planeflow::profile::Profile;
use planeflow::surface::{Format, Layout};

use super::planned::{Planned, Signature, detached};
use super::{Options, Output, Recipe};
use crate::Error;
use crate::arrays::{Array, Expectation};
use crate::io::FRAME_DEADLINE;

/// Plans that are kept, each for other sizes or formats.
const MOST_PLANS: usize = 8;
const USUAL_FPS: f64 = 30.0;

/// A frame for one source.
pub struct Input {
    /// Its samples.
    pub array: Array,
    /// What they are, if the source does not say and the array's shape would mislead.
    pub format: Option<Format>,
    /// Keeps them valid. On the GPU it is dropped in a later call.
    pub owner: Box<dyn Send>,
}

/// Says that a call's frames have a plan.
pub struct Found(Signature);

/// Calls a pipeline, on the caller's own thread. It is planned at the first call, and again for other frames.
pub struct Caller {
    recipe: Recipe,
    options: Options,
    sources: Vec<(String, Expectation)>,
    sinks: Vec<String>,
    fps: f64,
    /// The last that was used is first.
    plans: Vec<Planned>,
    calls: u64,
    /// The process whose threads the plans have.
    process: u32,
}

impl Caller {
    /// Nothing is planned or opened yet.
    pub fn new(recipe: Recipe, options: Options) -> Result<Self, Error> {
        let pipeline = recipe.pipeline()?;
        let sources = pipeline.sources.iter().map(|source| Ok((source.name.clone(), source.expectation()?)));
        Ok(Self {
            sources: sources.collect::<Result<_, Error>>()?,
            sinks: pipeline.sinks.iter().map(|sink| sink.name.clone()).collect(),
            fps: pipeline.sources[0].value.declared.fps.unwrap_or(USUAL_FPS),
            plans: Vec::new(),
            calls: 0,
            process: std::process::id(),
            recipe,
            options,
        })
    }

    /// The pipeline, with its parameters as they are now.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// How it runs.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The names of a call's values.
    pub fn sinks(&self) -> &[String] {
        &self.sinks
    }

    /// A process that was forked has none of the plans' threads, so it can neither use them nor end them.
    fn leave_inherited(&mut self) {
        let process = std::process::id();
        if std::mem::replace(&mut self.process, process) != process {
            std::mem::forget(std::mem::take(&mut self.plans));
        }
    }

    /// Frees its plans, and so forgets its state. Results stay valid, and a later call plans again.
    pub fn reset(&mut self) {
        self.leave_inherited();
        self.plans.clear();
        self.calls = 0;
    }

    /// Whether the last call left anything that the next would depend on.
    pub fn has_state(&self) -> bool {
        self.plans.first().is_some_and(Planned::has_state)
    }

    fn signature(&self, inputs: &[Input]) -> Result<Signature, Error> {
        if inputs.len() != self.sources.len() {
            let names: Vec<String> = self.sources.iter().map(|(name, _)| format!("{name:?}")).collect();
            let message = format!("the pipeline has {} source(s), but got {} frame(s)", names.len(), inputs.len());
            return Err(Error::new(message, format!("give one for each, in this order: {}", names.join(", "))));
        }
        let picture = |(Input { array, format, .. }, (name, expected)): (&Input, &(String, Expectation))| {
            let picture = match (*format, expected.format) {
                (Some(given), Some(stated)) if given != stated => {
                    Err(Error::new(format!("the frame is said to be {given}"), format!("give {stated}")))
                }
                (Some(_), None) => array.picture(&Expectation { format: *format, ..expected.clone() }),
                _ => array.picture(expected),
            };
            Ok((picture.map_err(|error| error.about(format_args!("source {name:?}")))?, array.is_on_gpu))
        };
        inputs.iter().zip(&self.sources).map(picture).collect()
    }

    /// Puts the plan for `inputs` first, and gives their pictures, unless there is no such plan yet.
    pub fn find(&mut self, inputs: &[Input]) -> Result<Option<Found>, Error> {
        self.leave_inherited();
        let signature = self.signature(inputs)?;
        let index = self.plans.iter().position(|plan| plan.serves(&signature));
        Ok(index.inspect(|&index| self.plans[..=index].rotate_right(1)).map(|_| Found(signature)))
    }

    /// As [`find`](Self::find), and makes that plan if need be, which can take long.
    pub fn plan(&mut self, inputs: &[Input]) -> Result<Found, Error> {
        if let Some(found) = self.find(inputs)? {
            return Ok(found);
        }
        let signature = self.signature(inputs)?;
        // A GPU's kernel is made for one pitch, and later frames are likely to have the first one's.
        let as_it_lies = |((picture, is_on_gpu), input): (&(Layout, bool), &Input)| {
            (input.array.in_place(picture).filter(|_| *is_on_gpu).unwrap_or_else(|| picture.clone()), *is_on_gpu)
        };
        let planned =
            Planned::new(&self.recipe, &self.options, signature.iter().zip(inputs).map(as_it_lies).collect())?;
        // State is of the frame before, so it must not come back with its size.
        self.plans.truncate(if planned.has_state() { 0 } else { MOST_PLANS - 1 });
        self.plans.insert(0, planned);
        Ok(Found(signature))
    }

    /// Runs one frame of each source. With no `timestamp`, calls are one frame apart at the first source's `fps`, or at 30.
    ///
    /// Frames on the GPU are read after the work that is on CUDA's default stream, and later work there waits for the results.
    ///
    /// # Safety
    ///
    /// Each array can be read until its owner is dropped, and they are the last that a plan was found for.
    pub unsafe fn call(
        &mut self,
        Found(signature): Found,
        inputs: Vec<Input>,
        timestamp: Option<Duration>,
    ) -> Result<Output, Error> {
        let planned = &mut self.plans[0];
        let ready = planned.prepare()?;
        let mut surfaces = Vec::with_capacity(inputs.len());
        for ((Input { array, owner, .. }, (picture, _)), depth) in
            inputs.into_iter().zip(signature).zip(&mut planned.depths)
        {
            // SAFETY: as our caller promises.
            let surface = unsafe {
                match array.in_place(&picture) {
                    Some(layout) => array.import(layout, ready.clone(), owner),
                    None => ready
                        .iter()
                        .try_for_each(|it| it.wait(FRAME_DEADLINE))
                        .map_err(Error::from)
                        .and(array.copy(picture)),
                }
            }?;
            if !array.is_on_gpu {
                depth.check(&surface)?;
            }
            surfaces.push(surface);
        }
        let timestamp = timestamp.unwrap_or_else(|| Duration::from_secs_f64(self.calls as f64 / self.fps));
        let stamp = Stamp::new(self.calls, timestamp);
        self.calls += 1;
        match planned.run(&surfaces, stamp) {
            Ok(frames) => Ok(Output { stamp, values: planned.values(surfaces, frames)? }),
            Err(error) => {
                self.plans.remove(0);
                Err(error.into())
            }
        }
    }

    /// Sets a key, as in `set("threshold.above", "40")`. A live one compiles nothing, and after an error nothing has changed.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.leave_inherited();
        let mut new = Self::new(self.recipe.with(key, value)?, self.options.clone())?;
        self.plans.truncate(1);
        if let Some(planned) = self.plans.first_mut()
            && planned.revise(&detached(self.recipe.pipeline()?), &detached(new.recipe.pipeline()?))?
        {
            new.plans = std::mem::take(&mut self.plans);
        }
        new.calls = self.calls;
        *self = new;
        Ok(())
    }

    /// Of the calls that the last one's plan has served, if they were timed.
    pub fn profile(&self) -> Option<Profile> {
        self.plans.first()?.session.profile(FRAME_DEADLINE).ok()
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.leave_inherited();
    }
}
