//! `planeflow sim --boards`: which boards will do.

use planeflow::EngineKind;
use planeflow::plan::Lane;
use planeflow::profile::{Basis, Measure, Profile};
use planeflow::sim::{Outcome, Platform};
use planeflow_pipelines::Error;
use serde_json::{Value, json};

use super::summary::{self, JSON_VERSION};
use super::{Arguments, Hardware, shortfall};
use crate::Diagnostic;
use crate::units::{percent, plain, shortened, table, time};

struct Row {
    platform: Platform,
    /// A board may lack an engine that a stage names, or the memory.
    outcome: Result<Outcome, Error>,
}

/// With no budget on latency or drops, a board will do if it drops nothing.
fn fits(outcome: &Outcome) -> bool {
    let is_timed = outcome.profile.budgets.iter().any(|verdict| verdict.measure != Measure::MemoryBytes);
    let is_whole = outcome.profile.sinks.iter().all(|sink| sink.drop_rate() == Some(0.0));
    shortfall(outcome).is_none() && (is_timed || is_whole)
}

/// Each engine that is used, with its stages.
fn placement(profile: &Profile) -> Vec<(EngineKind, Vec<&str>)> {
    let on = |&engine: &EngineKind| {
        let steps = profile.steps.iter().filter(|step| step.lane == Lane::Compute(engine));
        (engine, steps.flat_map(|step| &step.stages).map(String::as_str).collect::<Vec<_>>())
    };
    EngineKind::ALL.iter().map(on).filter(|(_, stages)| !stages.is_empty()).collect()
}

fn describe_placement(profile: &Profile) -> String {
    match &placement(profile)[..] {
        [] => "no stages".into(),
        [(engine, _)] => format!("all on the {engine}"),
        several => {
            let part =
                |(engine, stages): &(_, Vec<&str>)| format!("{engine}: {}", shortened(&plain(&stages.join(", ")), 36));
            several.iter().map(part).collect::<Vec<_>>().join("; ")
        }
    }
}

impl Row {
    fn fits(&self) -> bool {
        self.outcome.as_ref().is_ok_and(fits)
    }

    /// Whether only the range of a network's estimate keeps it from fitting.
    fn may_fit(&self) -> bool {
        let verdicts = self.outcome.iter().flat_map(|outcome| &outcome.profile.budgets);
        let mut unmet = verdicts.filter(|verdict| !verdict.is_met()).peekable();
        unmet.peek().is_some() && unmet.all(|verdict| verdict.is_open())
    }

    fn to_cells(&self) -> Vec<String> {
        let verdict = match () {
            () if self.fits() => "yes",
            () if self.may_fit() => "maybe",
            () => "no",
        };
        let mut cells = vec![
            plain(&self.platform.name),
            self.platform.mode.as_deref().map(plain).unwrap_or_default(),
            verdict.into(),
        ];
        let profile = match &self.outcome {
            Ok(outcome) => &outcome.profile,
            Err(error) => return [cells, vec![String::new(); 4], vec![error.message().into()]].concat(),
        };
        let latency = profile.sinks.iter().map(|sink| sink.latency.p99_ns).max().unwrap_or(0);
        let lost = profile.sinks.iter().map(|sink| sink.drop_rate().unwrap_or(1.0)).fold(0.0, f64::max);
        let simulated = || profile.simulation.iter();
        let busiest = simulated().flat_map(|simulated| &simulated.loads).max_by(|a, b| a.share.total_cmp(&b.share));
        let is_modelled = |basis| matches!(basis, Basis::Estimated | Basis::PvaModel | Basis::Scaled);
        let is_modelled = simulated().flat_map(|simulated| &simulated.costs).any(|cost| is_modelled(cost.basis));
        let has_range = simulated().flat_map(|simulated| &simulated.costs).any(|cost| cost.range_ns.is_some());
        cells.extend([
            time(latency as f64),
            format!("{:.1}%", lost * 100.0),
            busiest.map(|load| format!("{} {}", load.resource, percent(load.share))).unwrap_or_default(),
            match () {
                () if has_range => "network estimated",
                () if is_modelled => "modelled",
                () => "given",
            }
            .into(),
            describe_placement(profile),
        ]);
        cells
    }

    fn to_json(&self) -> Value {
        let mut row = self.outcome.as_ref().map_or_else(
            |error| json!({ "board": self.platform.name, "mode": self.platform.mode, "error": error.to_string() }),
            summary::to_json,
        );
        row["fits"] = self.fits().into();
        row
    }
}

pub(super) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    let (boards, mut rows) = (Hardware::listed(arguments)?, Vec::new());
    let mut simulation = arguments.simulation(boards[0].platform.clone())?;
    for Hardware { platform, measured } in boards {
        simulation = simulation.on(platform.clone(), measured);
        rows.push(Row { platform, outcome: simulation.run_best_placement().map(|run| run.outcome().clone()) });
    }
    // What no board can run is the pipeline's fault, or the scenario's.
    if let Some(Err(error)) = rows.iter().all(|row| row.outcome.is_err()).then(|| &rows[0].outcome) {
        return Err(error.clone().into());
    }
    let text = if arguments.json {
        let boards: Vec<Value> = rows.iter().map(Row::to_json).collect();
        format!("{:#}\n", json!({ "version": JSON_VERSION, "simulated": true, "boards": boards }))
    } else {
        let header = ["board", "mode", "fits", "p99", "dropped", "busiest", "costs", "best placement"];
        table(&header, rows.iter().map(Row::to_cells), |column| (3..5).contains(&column))
            + "Simulated, for the worst sink. A declared cost that names no `board` is the same on all.\n"
    };
    match rows.iter().any(Row::fits) {
        true => Ok(text),
        false if rows.iter().any(Row::may_fit) => {
            let help = "measure the model on a board with `planeflow tune --costs`, or give it a `[[cost]]`";
            Err(Diagnostic::unmet(text, "no board is sure to fit", help))
        }
        false => {
            Err(Diagnostic::unmet(text, "no board fits", "`sim --board NAME --profile DIR` shows where the time goes"))
        }
    }
}
