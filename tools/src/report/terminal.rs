//! A profile in a few lines.

use planeflow::plan::Place;
use planeflow::profile::Profile;

use super::findings::{bottleneck, busy, limit, modelled_ns, share_of_ceiling, wait, work};
use super::names::{lane_name, name, places};
use super::{board, simulated, stages};
use crate::units::{percent, plain, shortened, table, time};

/// Past this many, only the busiest are listed.
const MOST_ROWS: usize = 24;

fn row(profile: &Profile, place: Place) -> Vec<String> {
    let (lane, ceiling) = match place {
        Place::Source(_) => ("source".into(), None),
        Place::Step(index) => (lane_name(profile, profile.steps[index].lane), share_of_ceiling(profile, index)),
        Place::Sink(_) => ("sink".into(), None),
    };
    let times = [work(profile, place).p50_ns, work(profile, place).p99_ns, wait(profile, place).p50_ns];
    let mut row = vec![shortened(&name(profile, place), 40), lane];
    row.extend(times.map(|nanoseconds| time(nanoseconds as f64)));
    row.extend([
        percent(busy(profile, place)),
        ceiling.map(percent).unwrap_or_default(),
        limit(profile, place).cause.into(),
    ]);
    row
}

pub(crate) fn to_text(profile: &Profile) -> String {
    let profile = &stages::fold(profile).profile;
    let mut shown: Vec<Place> = places(profile).collect();
    let hidden = shown.len().saturating_sub(MOST_ROWS);
    shown.sort_by(|&a, &b| busy(profile, b).total_cmp(&busy(profile, a)));
    shown.truncate(MOST_ROWS);
    shown.sort();
    let header = ["", "on", "p50", "p99", "wait p50", "busy", "of ceiling", "limited by"];
    let mut text = String::from_iter(profile.simulation.as_ref().map(|how| simulated::headline(how) + "\n"));
    text += &table(&header, shown.iter().map(|&place| row(profile, place)), |column| (2..7).contains(&column));
    text.extend((hidden > 0).then(|| format!("and {hidden} less busy\n")));
    for &place in &shown {
        let Place::Step(index) = place else { continue };
        let modelled = profile.steps[index].modelled.as_ref();
        text.extend(
            modelled.map(|model| {
                format!("{}: modelled at {} on the PVA\n", name(profile, place), time(modelled_ns(model)))
            }),
        );
    }
    for (index, step) in profile.steps.iter().enumerate() {
        text.extend(
            step.runner.iter().map(|runner| format!("{}: on {}\n", name(profile, Place::Step(index)), plain(runner))),
        );
    }
    text.extend(super::names::routes(profile).map(|line| plain(&line) + "\n"));
    text.extend(simulated::lines(profile));
    for sink in &profile.sinks {
        let [p50, p99, max] =
            [sink.latency.p50_ns, sink.latency.p99_ns, sink.latency.max_ns].map(|nanoseconds| time(nanoseconds as f64));
        text += &format!(
            "{}: latency p50 {p50}, p99 {p99}, max {max}; {} delivered, {} dropped, {} failed{}\n",
            plain(&sink.name),
            sink.delivered,
            sink.dropped,
            sink.failed,
            skipped(sink.skipped)
        );
    }
    text.extend(board::lines(profile));
    text.extend(bottleneck(profile).map(|found| format!("{}\n{}\n", found.sentence, found.cure)));
    text
}

/// What follows the other counts, where a rate or a gate has left frames out.
pub(crate) fn skipped(frames: u64) -> String {
    if frames == 0 { String::new() } else { format!(", {frames} skipped") }
}
