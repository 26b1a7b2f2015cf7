//! `planeflow tune`.

use std::time::Duration;

use clap::Args;
use indicatif::ProgressBar;
use planeflow::tune::{Outcome, TimingCache, TuneOptions, Tuning, measure_costs, tune};

use crate::Diagnostic;
use crate::arguments::{PipelineArguments, engine_line};
use crate::timings::{device_for, marked};
use crate::units::{shortened, time};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: PipelineArguments,
    /// Tries no new candidate after this long
    #[arg(long, value_name = "S", default_value = "120", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Searches for nothing, and only measures what each step of the plan takes, for `sim`
    #[arg(long, conflicts_with = "seconds")]
    costs: bool,
}

fn describe(Outcome { plan, entry, candidates, was_cut_short, .. }: &Outcome) -> Vec<String> {
    let mut lines = vec![engine_line(plan)];
    for (number, step) in (1..).zip(plan.steps()) {
        let shape = step.shape().map(|shape| format!(", with {shape}")).unwrap_or_default();
        lines.push(format!("step {number}: {}, {}{shape}", step.lane, step.title()));
    }
    lines.extend(plan.tuned_memory().map(|memory| format!("the GPU works with {memory}")));
    let [default, tuned] = [entry.default_ns, entry.tuned_ns].map(|nanoseconds| nanoseconds as f64);
    lines.push(match entry.default_ns == entry.tuned_ns {
        true => format!("{} a frame; nothing beat the default plan", time(default)),
        false => format!("{} a frame, against {} by default: {:.2}x", time(tuned), time(default), default / tuned),
    });
    lines.push(format!("measured {candidates} candidate(s)"));
    lines.extend(
        was_cut_short.then(|| "the time ran out before all were tried; give more --seconds, with --no-cache".into()),
    );
    lines
}

pub(crate) fn run(Arguments { pipeline: arguments, seconds, costs }: &Arguments) -> Result<String, Diagnostic> {
    let (pipeline, mut options) = (arguments.load()?, TuneOptions::default());
    options.plan = pipeline.within_budget(&arguments.untuned_options(options.plan)?);
    options.cpu = arguments.cpu_options();
    options.goal = arguments.goal.map_or(options.goal, Into::into);
    options.time_limit = Duration::from_secs((*seconds).into());
    let graph = pipeline.graph_as_run(&options.plan)?;
    pipeline.plan(&graph, &options.plan)?;

    // A cache that cannot take the results is refused before anything is measured.
    let (path, mismatch, device) =
        (arguments.cache.path()?, arguments.cache.mismatch(), marked(device_for(options.plan.engine)));
    let mut known = match arguments.cache.load(options.plan.engine)? {
        Some(cache) => cache,
        None => TimingCache::edit(&path, &device, |cache| Ok(cache.clone()))?,
    };
    known.check_device(&device, mismatch).map_err(|error| error.in_file(&path))?;
    if arguments.no_cache {
        known.reset();
    }

    let save = |measured: &TimingCache| {
        TimingCache::edit(&path, &device, |cache| {
            cache.combine(measured, mismatch)?;
            measured.entries().try_for_each(|(key, entry)| cache.update(key.clone(), entry.clone()))
        })?;
        Ok::<_, Diagnostic>(format!("saved {} entries to {}\n", measured.entries().len(), path.display()))
    };
    if *costs {
        options.plan.tuning = Some(Tuning::new(known, &options.cpu));
        let measured = measure_costs(&pipeline.plan(&graph, &options.plan)?, &options.cpu)?;
        let lines = measured.entries().map(|(_, entry)| {
            let [busy, wake] =
                [entry.tuned_ns, entry.wake_ns().unwrap_or(0)].map(|nanoseconds| time(nanoseconds as f64));
            format!("{}: {busy}, and {wake} more after a rest\n", entry.name)
        });
        return save(&measured).map(|saved| lines.chain([saved]).collect());
    }

    let spinner = ProgressBar::new_spinner();
    let outcome =
        tune(&graph, &options, &known, &mut |what| spinner.set_message(format!("timing {}", shortened(what, 100))));
    spinner.finish_and_clear();
    let outcome = outcome?;

    let mut lines = describe(&outcome);
    lines.push(match outcome.measured.entries().len() {
        0 => format!("measured nothing: {} already had the answer; --no-cache measures again\n", path.display()),
        _ => save(&outcome.measured)?,
    });
    Ok(lines.join("\n"))
}
