//! Kernels compiled ahead of time, for a machine that has the CUDA driver and no NVRTC.

use std::path::{Path, PathBuf};

use super::driver::unavailable;
use super::nvrtc::{Nvrtc, OPTIONS};
use super::transfer::RETILE_SOURCE;
use super::{Chip, cache};
use crate::EngineError;
use crate::error::{Explain, Explanation, display_explanation, explanation};

const FOLDER_VARIABLE: &str = "PLANEFLOW_KERNELS";

/// Why [`Precompiled::add`] failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum PrecompileError {
    Engine(#[from] EngineError),
    Write { folder: PathBuf, cause: std::io::Error },
}

impl Explain for PrecompileError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Engine(error) => error.explain(),
            Self::Write { folder, cause } => {
                explanation!(Io, "cannot write kernels to {folder:?}: {cause}", "name a folder that you may write to")
            }
        }
    }
}

display_explanation!(PrecompileError);

/// A folder of kernels that the GPU engine reads before it turns to NVRTC, and never writes.
///
/// It has a folder such as `sm_87/cuda-12` for each architecture and major release of NVRTC, since a driver need not
/// load the work of a later major release than its own. Kernels of many pipelines and boards can share it.
#[derive(Clone, Debug)]
pub struct Precompiled(PathBuf);

impl Precompiled {
    /// The folder at `path`, which need not exist yet.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The one that the GPU engine reads, which `PLANEFLOW_KERNELS` names.
    #[doc(hidden)]
    pub fn from_environment() -> Option<Self> {
        std::env::var_os(FOLDER_VARIABLE).filter(|path| !path.is_empty()).map(Self::at)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Adds the [sources](crate::Plan::cuda_sources) of plans for `chip`, and the kernel that any copy of a tiled
    /// surface takes. Returns how many were missing. Only those need NVRTC, and none needs a GPU.
    pub fn add(&self, sources: &[String], chip: &Chip) -> Result<usize, PrecompileError> {
        let (architecture, mut added) = (chip.architecture(), 0);
        for source in sources.iter().map(String::as_str).chain([RETILE_SOURCE]) {
            let nvrtc = match Nvrtc::get() {
                Err(_) if self.find(source, architecture, u32::MAX).is_some() => continue,
                nvrtc => nvrtc?,
            };
            if cache::read(&self.file(source, architecture, nvrtc.major())).is_none() {
                self.store(source, architecture, nvrtc.major(), &nvrtc.compile(source, architecture)?)?;
                added += 1;
            }
        }
        Ok(added)
    }

    fn store(&self, source: &str, architecture: u32, major: u32, cubin: &[u8]) -> Result<(), PrecompileError> {
        cache::write(&self.file(source, architecture, major), cubin)
            .map_err(|cause| PrecompileError::Write { folder: self.0.clone(), cause })
    }

    fn file(&self, source: &str, architecture: u32, major: u32) -> PathBuf {
        self.0.join(format!("sm_{architecture}/cuda-{major}")).join(cache::file_name(&format!("{OPTIONS:?}\n{source}")))
    }

    /// The major releases that have compiled for `architecture`, latest first.
    pub(super) fn majors(&self, architecture: u32) -> Vec<u32> {
        let entries = self.0.join(format!("sm_{architecture}")).read_dir().into_iter().flatten().flatten();
        let mut majors: Vec<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.strip_prefix("cuda-")?.parse().ok()).collect();
        majors.sort_by(|a, b| b.cmp(a));
        majors
    }

    /// An intact cubin of `source` that a driver for CUDA `driver_major` can load.
    pub(super) fn find(&self, source: &str, architecture: u32, driver_major: u32) -> Option<Vec<u8>> {
        let mut majors = self.majors(architecture).into_iter().filter(|&major| major <= driver_major);
        majors.find_map(|major| cache::read(&self.file(source, architecture, major)))
    }

    /// Why [`find`](Self::find) found nothing, for a machine without NVRTC.
    pub(super) fn lacks(&self, source: &str, chip: &Chip, driver_major: u32) -> EngineError {
        let (folder, architecture, multiprocessors) = (&self.0, chip.architecture(), chip.multiprocessors());
        if self.find(source, architecture, u32::MAX).is_some() {
            return unavailable(
                format!("a kernel in {folder:?} is from a later NVRTC than this driver's CUDA {driver_major}"),
                "run `planeflow compile` again, with PLANEFLOW_NVRTC naming an NVRTC of the driver's major release",
            );
        }
        unavailable(
            format!(
                "NVRTC is missing, and {folder:?} has no intact kernel of this plan for sm_{architecture} with \
                 {multiprocessors} multiprocessors"
            ),
            "run this release's `planeflow compile` for this board, with this run's pipeline, flags and timing cache, \
             or install NVRTC",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_latest_kernel_that_the_driver_loads() {
        let root = tempfile::tempdir().unwrap();
        let kernels = Precompiled::at(root.path());
        kernels.store("a", 87, 12, b"twelve").unwrap();
        kernels.store("a", 87, 13, b"thirteen").unwrap();
        kernels.store("b", 87, 12, b"other").unwrap();
        assert_eq!(kernels.find("a", 87, 12).unwrap(), b"twelve");
        assert_eq!(kernels.find("a", 87, 14).unwrap(), b"thirteen");
        assert_eq!(kernels.find("b", 87, 13).unwrap(), b"other");
        assert_eq!(
            [kernels.find("a", 87, 11), kernels.find("a", 72, 13), kernels.find("c", 87, 13)],
            [None, None, None]
        );
    }

    #[test]
    fn tells_a_kernel_that_is_too_new_from_one_that_is_damaged() {
        let root = tempfile::tempdir().unwrap();
        let (kernels, chip) = (Precompiled::at(root.path()), Chip::new(87, 8).unwrap());
        kernels.store("a", 87, 12, b"twelve").unwrap();
        assert!(kernels.lacks("a", &chip, 11).to_string().contains("later NVRTC than this driver's CUDA 11"));

        std::fs::write(kernels.file("a", 87, 12), "damaged").unwrap();
        assert_eq!(kernels.find("a", 87, 12), None);
        let message = kernels.lacks("a", &chip, 12).to_string();
        assert!(message.contains("sm_87 with 8 multiprocessors; run this release's `planeflow compile`"), "{message}");
    }
}
