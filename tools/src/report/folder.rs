//! The folder that a profile's files go to. It replaces only files that planeflow wrote.

use std::io::Read;
use std::path::{Path, PathBuf};

use planeflow::profile::Profile;
use planeflow_pipelines::{Error, WholeFile};

use super::{html, parse_profile, read_text, trace};
use crate::Diagnostic;

pub(crate) const PROFILE_FILE: &str = "profile.json";
const TRACE_FILE: &str = "trace.json";
const REPORT_FILE: &str = "report.html";

pub(crate) struct Folder {
    path: PathBuf,
    /// Unless the profile is only drawn.
    profile: Option<WholeFile>,
    trace: WholeFile,
    report: WholeFile,
}

fn starts_with(path: &Path, mark: &str) -> bool {
    let mut start = vec![0; mark.len()];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == mark.as_bytes()
}

impl Folder {
    fn claim(
        path: &Path,
        profile: Option<&Path>,
        claim: impl Fn(&Path) -> Result<WholeFile, Error>,
    ) -> Result<Self, Diagnostic> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        for (name, mark) in [(TRACE_FILE, trace::START), (REPORT_FILE, html::START)] {
            let file = path.join(name);
            if file.exists() && !starts_with(&file, mark) {
                return Err(Diagnostic::new(
                    format!("{file:?} is not planeflow's, and would be replaced"),
                    "name another folder",
                ));
            }
        }
        Ok(Self {
            path: path.into(),
            profile: profile.map(&claim).transpose()?,
            trace: claim(&path.join(TRACE_FILE))?,
            report: claim(&path.join(REPORT_FILE))?,
        })
    }

    /// For the report and the trace, and for a new edition of the `profile` if there is one.
    pub(super) fn for_drawing(path: &Path, profile: Option<&Path>) -> Result<Self, Diagnostic> {
        Self::claim(path, profile, WholeFile::revise)
    }

    /// For all three files. Call it before the run, whose profile would otherwise be lost.
    pub(crate) fn for_run(path: &Path, is_capture: bool) -> Result<Self, Diagnostic> {
        let file = path.join(PROFILE_FILE);
        if file.exists() && read_text(&file).and_then(|text| parse_profile(&file, &text)).is_err() {
            return Err(Diagnostic::new(
                format!("{file:?} is not a profile that this release reads, and would be replaced"),
                "move it away, or name another folder",
            ));
        }
        Self::claim(path, Some(&file), |path| WholeFile::claim(path, is_capture))
    }

    /// Returns a line that says where the report is.
    pub(crate) fn save(&mut self, profile: &Profile) -> Result<String, Diagnostic> {
        if let Some(file) = &mut self.profile {
            file.write(profile.to_json().as_bytes())?;
        }
        self.trace.write(trace::to_json(profile).as_bytes())?;
        self.save_page(&html::page(profile))
    }

    /// Likewise, with only a report.
    pub(super) fn save_page(&mut self, page: &str) -> Result<String, Diagnostic> {
        self.report.write(page.as_bytes())?;
        Ok(format!("report: {}\n", self.path.join(REPORT_FILE).display()))
    }
}
