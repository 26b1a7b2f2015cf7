//! Which timing cache a command uses.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use planeflow::EngineKind;
use planeflow::tune::{CacheError, Device, Goal, Mismatch, TimingCache};

use planeflow_board::Identity;

use crate::Diagnostic;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum GoalChoice {
    /// The most frames a second
    Throughput,
    /// The least time for one frame
    Latency,
}

impl From<GoalChoice> for Goal {
    fn from(choice: GoalChoice) -> Self {
        match choice {
            GoalChoice::Throughput => Self::Throughput,
            GoalChoice::Latency => Self::Latency,
        }
    }
}

#[derive(Args)]
pub(crate) struct CacheArguments {
    /// The timing cache [default: timings.json in the cache folder]
    #[arg(long, value_name = "FILE", global = true)]
    pub(crate) cache: Option<PathBuf>,
    /// Accepts a timing cache from another device
    #[arg(long, global = true)]
    ignore_mismatch: bool,
}

/// This machine, without opening a GPU that would not be used.
pub(crate) fn device_for(engine: Option<EngineKind>) -> Device {
    if engine.is_none_or(|engine| engine == EngineKind::Gpu) { Device::this() } else { Device::this_cpu() }
}

/// With the board that this is, and its power mode.
pub(crate) fn marked(device: Device) -> Device {
    Identity::read(&planeflow_board::system_root()).into_iter().fold(device, |device, identity| identity.mark(device))
}

impl CacheArguments {
    pub(crate) fn path(&self) -> Result<PathBuf, Diagnostic> {
        let path = self.cache.clone().or_else(TimingCache::default_path);
        path.ok_or_else(|| Diagnostic::new("there is no cache folder", "pass --cache FILE, or set PLANEFLOW_CACHE"))
    }

    pub(crate) fn mismatch(&self) -> Mismatch {
        if self.ignore_mismatch { Mismatch::Ignore } else { Mismatch::Refuse }
    }

    /// The cache, if there is one and it holds for a plan on `engine`.
    pub(crate) fn load(&self, engine: Option<EngineKind>) -> Result<Option<TimingCache>, CacheError> {
        let Ok(path) = self.path() else { return Ok(None) };
        let Some(cache) = TimingCache::load(&path)? else { return Ok(None) };
        cache.check_device(&device_for(engine), self.mismatch()).map_err(|error| error.in_file(&path))?;
        Ok(Some(cache))
    }

    /// As `load`, for a command that can do without.
    pub(crate) fn load_or_warn(&self, engine: Option<EngineKind>) -> Option<TimingCache> {
        if let Some(path) = self.cache.as_ref().filter(|path| !path.exists()) {
            log::warn!("going on without timing cache {path:?}: there is no such file; `planeflow tune` makes it");
        }
        self.load(engine).inspect_err(|error| log::warn!("going on without {error}")).ok()?
    }
}
