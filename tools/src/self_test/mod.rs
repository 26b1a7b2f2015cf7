//! `planeflow doctor --self-test`: every engine of this machine against the scalar primitives.

mod board;
mod case;
mod target;
mod trials;

use std::path::Path;

use case::{Case, Fault};
use planeflow::cuda::Chip;
use planeflow::tune::Device;
use planeflow::{EngineKind, Plan};
use planeflow_board::{Identity, system_root};
use serde::{Deserialize, Serialize};
use serde_json::json;
use target::Target;

use crate::Diagnostic;
use crate::yardstick::Timed;

const FORMAT: &str = "planeflow-self-test";
/// Of the JSON's keys.
const VERSION: u32 = 1;

#[derive(Serialize)]
struct Check {
    pipeline: &'static str,
    fused: bool,
    /// The planner's, such as for a stage that it moved to the CPU.
    warnings: Vec<String>,
    fault: Option<Fault>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    /// Why there is no such engine.
    Missing(String),
    Checks(Vec<Check>),
}

#[derive(Serialize)]
struct Tested {
    engine: String,
    #[serde(flatten)]
    outcome: Outcome,
}

impl Tested {
    fn new(target: Target, cases: &[Case]) -> Self {
        let check = |(case, fused): (&Case, bool)| {
            let plan = Plan::new(&case.graph, &target.plan_options(fused));
            let warnings = plan.as_ref().map_or(Vec::new(), |plan| plan.warnings().into());
            let fault = plan.map_err(Fault::from).and_then(|plan| case.check(&plan, &target.cpu_options())).err();
            Check { pipeline: case.name, fused, warnings, fault }
        };
        let checks = || Outcome::Checks(fused_and_not(cases).map(check).collect());
        Self { engine: target.to_string(), outcome: target.why_missing().map_or_else(checks, Outcome::Missing) }
    }

    fn faults(&self) -> impl Iterator<Item = (&Check, &Fault)> {
        let checks = if let Outcome::Checks(checks) = &self.outcome { &checks[..] } else { &[] };
        checks.iter().filter_map(|check| Some((check, check.fault.as_ref()?)))
    }

    fn to_text(&self) -> String {
        let verdict = match &self.outcome {
            Outcome::Missing(reason) => format!("not tested: {reason}"),
            Outcome::Checks(checks) => format!("{} of {} passed", checks.len() - self.faults().count(), checks.len()),
        };
        let fault = |(check, fault): (&Check, &Fault)| {
            format!("    {}{}: {fault}\n", check.pipeline, if check.fused { "" } else { ", not fused" })
        };
        format!("  {}: {verdict}\n{}", self.engine, self.faults().map(fault).collect::<String>())
    }
}

fn fused_and_not(cases: &[Case]) -> impl Iterator<Item = (&Case, bool)> {
    cases.iter().flat_map(|case| [(case, true), (case, false)])
}

/// The kernels that the self-test runs on `chip`.
pub(crate) fn cuda_sources(chip: &Chip) -> Result<Vec<String>, Diagnostic> {
    let (cases, mut sources) = (Case::all()?, Vec::new());
    for target in Target::all().filter(|target| target.kind() == EngineKind::Gpu) {
        for (case, fused) in fused_and_not(&cases) {
            let plan = Plan::new(&case.graph, &target.plan_options(fused))?;
            sources.extend(plan.cuda_sources(chip));
        }
    }
    Ok(sources)
}

/// `machine` is what `doctor` says of it.
pub(crate) fn run(machine: &str, output: &Path) -> Result<String, Diagnostic> {
    let cases = Case::all()?;
    let engines: Vec<Tested> = Target::all().map(|target| Tested::new(target, &cases)).collect();
    let is_board = Identity::read(&system_root()).is_some_and(|identity| identity.is_jetson());
    conclude(machine, &engines, is_board.then(board::Findings::gather).transpose()?, output)
}

/// The device and the yardstick's times in the file at `path`. `None` if that is no self-test.
pub(crate) fn read_yardstick(path: &Path) -> Result<Option<(Device, Vec<Timed>)>, Diagnostic> {
    #[derive(Deserialize)]
    struct Stored {
        version: u32,
        device: Device,
        board: Option<Board>,
    }
    #[derive(Deserialize)]
    struct Board {
        yardstick: Vec<Timed>,
    }
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let document = serde_json::from_str::<serde_json::Value>(text.trim_start_matches('\u{feff}'));
    let Some(document) = document.ok().filter(|document| document["format"] == FORMAT) else { return Ok(None) };
    let cure = "run `planeflow doctor --self-test` on the board, with this release";
    match serde_json::from_value(document) {
        Ok(Stored { version: ..=VERSION, device, board: Some(board) }) => Ok(Some((device, board.yardstick))),
        Ok(Stored { version: ..=VERSION, .. }) => {
            Err(Diagnostic::new(format!("the self-test {path:?} has no times"), cure))
        }
        Ok(Stored { version, .. }) => Err(Diagnostic::new(
            format!("the self-test {path:?} is of the later version {version}"),
            "upgrade planeflow",
        )),
        Err(error) => Err(Diagnostic::new(format!("the self-test {path:?} is damaged: {error}"), cure)),
    }
}

/// The file is meant to be sent, so it does not name the user.
fn without_home(report: String) -> String {
    let home = std::env::var("HOME").ok().filter(|home| home.len() > 1).map(|home| json!(home).to_string());
    home.map_or(report.clone(), |home| {
        report.replace(&format!("{}/", home.trim_matches('"').trim_end_matches('/')), "~/")
    })
}

fn conclude(
    machine: &str,
    engines: &[Tested],
    board: Option<board::Findings>,
    output: &Path,
) -> Result<String, Diagnostic> {
    let faults = engines.iter().flat_map(Tested::faults).count() + board.as_ref().map_or(0, board::Findings::faults);
    let report = json!({
        "format": FORMAT,
        "version": VERSION,
        "release": env!("CARGO_PKG_VERSION"),
        "device": crate::timings::marked(Device::this()),
        "doctor": machine.lines().collect::<Vec<_>>(),
        "engines": engines,
        "board": board,
        "faults": faults,
    });
    let text = format!(
        "{machine}\nself-test:\n{}",
        engines.iter().map(Tested::to_text).chain(board.iter().map(board::Findings::to_text)).collect::<String>()
    );
    if let Err(error) = std::fs::write(output, without_home(format!("{report:#}\n"))) {
        // The results are worth seeing even so.
        let _ = crate::print(&text);
        return Err(Diagnostic::new(format!("cannot write {output:?}: {error}"), "name another file with --output"));
    }
    if faults == 0 {
        return Ok(format!("{text}wrote {}\n", output.display()));
    }
    let cure = format!("unless the lines above name a cure, send {output:?} to planeflow's maintainers");
    Err(Diagnostic::unmet(text, format!("{faults} check(s) of the self-test failed"), cure))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_byte_fails_the_test_and_is_in_the_file() {
        let mut cases = Case::all().unwrap();
        cases.truncate(1);
        cases[0].frames[1].expected[0][7] ^= 1;
        let (folder, cpu) = (tempfile::tempdir().unwrap(), Target::all().next().unwrap());
        let file = folder.path().join("results.json");
        assert_eq!(conclude("", &[Tested::new(cpu, &cases)], None, &file).unwrap_err().print(), 3);

        let report: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        assert_eq!(report["faults"], 2);
        let mismatch = &report["engines"][0]["checks"][0]["fault"]["mismatch"];
        assert_eq!([&mismatch["frame"], &mismatch["differing"], &mismatch["first"]], [1, 1, 7]);
    }
}
