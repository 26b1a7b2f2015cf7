//! `planeflow compare`.

mod judge;
mod metrics;

use std::path::PathBuf;

use clap::Args;
use judge::{Judgement, Outcome, judge};
use metrics::Results;

use crate::Diagnostic;
use crate::units::{shortened, table};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The baseline: a profile's folder, its JSON, the JSON of `bench`, or a folder of several runs' worth of those
    before: PathBuf,
    /// What is to be judged, of the same kind
    after: PathBuf,
    /// The smallest change that counts, in percent
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = percentage)]
    threshold: f64,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or("give a number of 0 or more")
}

pub(crate) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    let (before, after) = (Results::load(&arguments.before)?, Results::load(&arguments.after)?);
    if before.is_simulated != after.is_simulated {
        return Err(Diagnostic::new("one side is simulated and the other measured", "compare two of a kind"));
    } else if before.setting != after.setting {
        log::warn!("the two ran differently: {:?} and {:?}", before.setting, after.setting);
    }
    let (mut rows, mut outcomes) = (Vec::new(), Vec::new());
    for (old, new) in before.metrics.iter().filter_map(|old| Some((old, after.find(&old.name)?))) {
        let Judgement { medians, noise, outcome } = judge(old, new, arguments.threshold / 100.0);
        let change =
            if medians[0] > 0.0 { format!("{:+.1}%", (medians[1] / medians[0] - 1.0) * 100.0) } else { String::new() };
        let noise = noise.map(|noise| format!("±{:.1}%", noise * 100.0)).unwrap_or_default();
        let [old_value, new_value] = medians.map(|value| old.kind.show(value));
        rows.push(vec![shortened(&old.name, 70), old_value, new_value, change, noise, outcome.to_string()]);
        outcomes.push((old, outcome));
    }
    if !outcomes.iter().any(|(metric, outcome)| metric.kind.is_timed() && *outcome != Outcome::TooFew) {
        let Arguments { before, after, .. } = arguments;
        return Err(Diagnostic::new(
            format!("{before:?} and {after:?} have no times in common that can be told from noise"),
            format!("compare runs of one pipeline, of at least {} frames or timings each", judge::LEAST_SAMPLES + 1),
        ));
    }
    let mut text = table(&["", "before", "after", "change", "noise", ""], rows, |column| (1..5).contains(&column));
    text.extend(after.is_simulated.then_some("both sides are simulated\n"));
    for (ours, theirs, side) in [(&before, &after, "before"), (&after, &before, "after")] {
        let alone = ours.metrics.iter().filter(|metric| theirs.find(&metric.name).is_none());
        text.extend(alone.map(|metric| format!("only {side}: {}\n", metric.name)));
    }
    let worse = outcomes.iter().filter(|(_, outcome)| *outcome == Outcome::Worse);
    match worse.map(|(metric, _)| metric.name.as_str()).collect::<Vec<_>>()[..] {
        [] => Ok(text + "no regression\n"),
        ref names => Err(Diagnostic::unmet(text, format!("regression in {}", names.join(", and in ")), "")),
    }
}
