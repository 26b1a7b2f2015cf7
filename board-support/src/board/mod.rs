//! What each board has.

mod file;
mod power_mode;

use std::path::Path;
use std::sync::LazyLock;

pub use file::BoardError;
use file::Keys;
use planeflow::cuda::Chip;
use planeflow::pva::Machine;

/// A Jetson module, or a user's own board. Its figures are those of one power mode, at first the fastest.
#[derive(Clone, Debug, PartialEq)]
pub struct Board {
    /// As written, with the figures of the fastest mode.
    pub(crate) profile: Keys,
    pub(crate) mode: usize,
    /// The profile as that mode changes it.
    pub(crate) keys: Keys,
    pub(crate) gpu: Chip,
    pub(crate) pva: Option<Machine>,
}

impl Board {
    /// The board whose PVA is modelled when none is named.
    pub fn default_for_pva() -> &'static Self {
        Self::named("agx-orin-64").expect("the built-in profiles are valid")
    }

    /// Every built-in board.
    pub fn all() -> &'static [Self] {
        static BOARDS: LazyLock<Vec<Board>> = LazyLock::new(file::built_in);
        &BOARDS
    }

    /// The built-in board of that name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|board| board.name() == name)
    }

    /// Reads a user's profile.
    pub fn load(path: &Path) -> Result<Self, BoardError> {
        file::load(path)
    }

    /// The built-in board of that name, or else the profile at that path.
    pub fn find(name_or_path: &str) -> Result<Self, BoardError> {
        let path = Path::new(name_or_path);
        match Self::named(name_or_path) {
            Some(board) => Ok(board.clone()),
            None if path.is_file() || name_or_path.contains(['/', '.']) => Self::load(path),
            None => Err(BoardError::Unknown { name: name_or_path.into() }),
        }
    }

    /// The built-in board with the longest module number that starts a part of a device tree's `compatible`. Carriers
    /// change the other parts.
    pub(crate) fn compatible_with(compatible: &str) -> Option<&'static Self> {
        let is_listed = |module: &&String| {
            let mut rests = compatible.split(['\0', ',', '+']).filter_map(|part| part.strip_prefix(module.as_str()));
            rests.any(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        let longest =
            |board: &'static Self| Some((board.modules().iter().filter(is_listed).map(String::len).max()?, board));
        Self::all().iter().filter_map(longest).max_by_key(|(length, _)| *length).map(|(_, board)| board)
    }

    /// Such as "orin-nx-16".
    pub fn name(&self) -> &str {
        &self.keys.name
    }

    /// Such as "tegra234".
    pub fn soc(&self) -> Option<&str> {
        self.keys.soc.as_deref()
    }

    /// What device trees call it, such as "p3767-0000".
    pub fn modules(&self) -> &[String] {
        &self.keys.modules
    }

    /// Its power modes as nvpmodel names them, fastest first.
    pub fn modes(&self) -> Vec<&str> {
        self.profile.modes.iter().map(|mode| mode.name.as_str()).collect()
    }

    /// The power mode that its figures describe, if its profile lists any.
    pub fn mode(&self) -> Option<&str> {
        self.profile.modes.get(self.mode).map(|mode| mode.name.as_str())
    }

    /// The same board in another power mode. Case and a `MODE_` prefix do not matter.
    pub fn in_mode(&self, name: &str) -> Result<Self, BoardError> {
        let index = self.profile.modes.iter().position(|mode| mode.is_called(name));
        // Every mode was checked when the profile was read.
        index.and_then(|index| self.profile.board_in_mode(index).ok()).ok_or_else(|| BoardError::UnknownMode {
            board: self.name().into(),
            name: name.into(),
            modes: self.modes().into_iter().map(String::from).collect(),
        })
    }

    /// Its GPU.
    pub fn gpu(&self) -> Chip {
        self.gpu
    }

    /// Its GPU's clock.
    pub fn gpu_mhz(&self) -> Option<f64> {
        self.keys.gpu.mhz
    }

    /// Its installed memory, some of which firmware and the system keep.
    pub fn memory_bytes(&self) -> Option<u64> {
        self.keys.memory_gib.map(|gibibytes| (gibibytes * f64::from(1 << 30)) as u64)
    }

    /// Its memory's peak bandwidth in bytes a second, which all engines share.
    pub fn memory_bandwidth(&self) -> Option<f64> {
        self.keys.memory_gb_s.map(|gigabytes| gigabytes * 1e9)
    }

    /// How many its CPU has.
    pub fn cpu_cores(&self) -> Option<u32> {
        self.keys.cpu.map(|cpu| cpu.cores)
    }

    /// Its CPU's clock.
    pub fn cpu_mhz(&self) -> Option<f64> {
        self.keys.cpu?.mhz
    }

    /// Its PVAs, if it has any.
    pub fn pva(&self) -> Option<Machine> {
        self.pva
    }

    /// How far left of bit 0 its capture hardware puts a raw Bayer sample of `bits` bits, if that is known.
    pub fn bayer_shift(&self, bits: u32) -> Option<u32> {
        // Where samples are shifted at all, their top bit has the same place at every depth.
        self.keys.raw10_shift.map(|shift| if shift == 0 || bits <= 8 { 0 } else { (shift + 10).saturating_sub(bits) })
    }

    /// The power rails that it measures.
    pub fn rails(&self) -> &[String] {
        &self.keys.power.rails
    }

    /// Each set of rails that adds up to the board's power, the best first.
    pub fn power_totals(&self) -> &[Vec<String>] {
        &self.keys.power.totals
    }

    /// The keys of its profile, such as "gpu.mhz", whose values no source confirms.
    pub fn unconfirmed(&self) -> &[String] {
        &self.keys.unconfirmed
    }
}
