//! The part of the self-test that only a board has.

use planeflow_pipelines::{GobOrder, gob_order};
use serde::Serialize;

use super::trials::{self, Trial};
use crate::Diagnostic;
use crate::units::{plain, time};
use crate::yardstick::{self, Timed};

#[derive(Serialize)]
pub(super) struct Findings {
    trials: Vec<Trial>,
    block_linear: BlockLinear,
    yardstick: Vec<Timed>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum BlockLinear {
    Found(GobOrder),
    Unknown { unknown: String },
}

impl Findings {
    pub(super) fn gather() -> Result<Self, Diagnostic> {
        let refused = |error| {
            Diagnostic::new(format!("cannot make a temporary folder: {error}"), "set TMPDIR to a folder that takes one")
        };
        let folder = tempfile::tempdir().map_err(refused)?;
        Ok(Self {
            trials: trials::all(folder.path()),
            block_linear: gob_order()
                .map_or_else(|error| BlockLinear::Unknown { unknown: error.message().into() }, BlockLinear::Found),
            yardstick: yardstick::measure(),
        })
    }

    pub(super) fn faults(&self) -> usize {
        self.trials.iter().filter(|trial| trial.fault.is_some()).count()
    }

    pub(super) fn to_text(&self) -> String {
        let mut lines = Vec::new();
        for Trial { name, findings, fault } in &self.trials {
            lines.push(format!(
                "{name}: {}",
                fault.as_ref().map_or("passed".into(), |fault| format!("failed: {fault}"))
            ));
            lines.extend(findings.iter().map(|finding| format!("  {finding}")));
        }
        lines.push(match &self.block_linear {
            BlockLinear::Found(GobOrder { gob: Some(gob), block_height, .. }) => {
                format!("block-linear surfaces: gob = {}, block_height = {block_height}", serde_json::json!(gob))
            }
            BlockLinear::Found(_) => {
                "block-linear surfaces: in an order that planeflow lacks, which the file has".into()
            }
            BlockLinear::Unknown { unknown } => format!("block-linear surfaces: not tested: {unknown}"),
        });
        let timed = |Timed { job, engine, nanoseconds }: &Timed| {
            format!("{job} on the {engine}: {}", time(*nanoseconds as f64))
        };
        lines.into_iter().chain(self.yardstick.iter().map(timed)).map(|line| format!("  {}\n", plain(&line))).collect()
    }
}
