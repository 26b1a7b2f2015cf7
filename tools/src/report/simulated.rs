//! What a report says of a run that was simulated.

use maud::{Markup, html};
use planeflow::profile::{Profile, Simulated, StepCost};

use super::html::{meter, step_cell, table};
use super::names::step_name;
use crate::units::{self, percent, plain, shortened, time};

/// Past this many, the terminal lists only the dearest steps.
const MOST_ROWS: usize = 24;

pub(super) fn headline(Simulated { board, mode, seed, .. }: &Simulated) -> String {
    let mode = mode.as_ref().map(|mode| format!(" in mode {}", plain(mode))).unwrap_or_default();
    format!("Simulated on a model of {}{mode}, with seed {seed}. Every time is the model's.", plain(board))
}

fn basis(cost: &StepCost) -> String {
    match cost.range_ns.map(|range| range.map(|end| time(end as f64))) {
        Some([least, most]) => format!("estimated from the model's operations, and may be {least} to {most}"),
        None => cost.basis.to_string(),
    }
}

pub(super) fn lines(profile: &Profile) -> Option<String> {
    let Simulated { costs, loads, .. } = profile.simulation.as_ref()?;
    let mut shown: Vec<usize> = (0..costs.len()).collect();
    shown.sort_by_key(|&index| std::cmp::Reverse(costs[index].alone_ns));
    shown.truncate(MOST_ROWS);
    shown.sort();
    let row = |index: usize| {
        vec![shortened(&step_name(profile, index), 40), time(costs[index].alone_ns as f64), basis(&costs[index])]
    };
    let loads: Vec<String> =
        loads.iter().map(|load| format!("{} {}", plain(&load.resource), percent(load.share))).collect();
    let costs = units::table(&["", "alone", "which is"], shown.into_iter().map(row), |column| column == 1);
    Some(format!("{costs}load: {}\n", loads.join(", ")))
}

pub(super) fn section(profile: &Profile) -> Option<Markup> {
    let Simulated { costs, loads, .. } = profile.simulation.as_ref()?;
    let costs = html! {
        @for (index, cost) in costs.iter().enumerate() {
            tr { (step_cell(profile, index)) td { (time(cost.alone_ns as f64)) } td.text { (basis(cost)) } }
        }
    };
    Some(html! {
        p { "Each step starts from its time with the board to itself, and slows down when it has to share." }
        (table(&["Stages", "Alone", "Which is"], costs))
        (table(&["Resource", "Load"], html! { @for load in loads { tr { th { (plain(&load.resource)) } td { (meter(load.share)) } } } }))
    })
}
