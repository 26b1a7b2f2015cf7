//! The command's reports, for the Python module.

use std::path::Path;

use planeflow::profile::Profile;
use planeflow::sim::Outcome;
use planeflow_pipelines::Error;

use crate::report::{self, Folder};
use crate::sim::summary;

/// The table that `run --profile` prints.
pub fn profile_text(profile: &Profile) -> String {
    report::to_text(profile)
}

/// Writes the files of `run --profile`.
pub fn save_profile(profile: &Profile, folder: &Path) -> Result<(), Error> {
    Folder::for_run(folder, false)
        .and_then(|mut folder| folder.save(profile))
        .map(drop)
        .map_err(|refusal| refusal.error)
}

/// What `sim` prints, and what it prints with `--json`.
pub fn simulation_summary(outcome: &Outcome) -> (String, String) {
    (summary::to_text(outcome), summary::to_json(outcome).to_string())
}
