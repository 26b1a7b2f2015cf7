//! The `[[budget]]` table.

use planeflow::profile::Budget;

use crate::error::suggest;
use crate::table::Table;
use crate::tables::BudgetKeys;
use crate::{Error, keys};

pub(super) fn read(table: &Table, sinks: &[&str]) -> Result<Budget, Error> {
    let BudgetKeys { sink, p99_latency_ms, drop_rate, memory } = table.parse()?;
    if let Some(name) = sink.as_deref().filter(|name| !sinks.contains(name)) {
        return Err(
            Error::new(format!("there is no sink {name:?}"), suggest(name, sinks.iter().copied())).at_key("sink")
        );
    } else if drop_rate.is_some_and(|rate| !(0.0..=1.0).contains(&rate)) {
        return Err(Error::new("`drop_rate` is not from 0 to 1", "give a share: 0.01 is one frame in a hundred")
            .at_key("drop_rate"));
    } else if p99_latency_ms.is_none() && drop_rate.is_none() && memory.is_none() {
        return Err(Error::new("this budget limits nothing", "give `p99_latency_ms`, `drop_rate` or `memory`"));
    }
    let latency = |time| keys::milliseconds("p99_latency_ms", time);
    let bytes = |text: String| keys::bytes("memory", &text).map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
    let mut budget = Budget::default();
    (budget.sink, budget.drop_rate) = (sink, drop_rate);
    (budget.p99_latency, budget.memory_bytes) =
        (p99_latency_ms.map(latency).transpose()?, memory.map(bytes).transpose()?);
    Ok(budget)
}
