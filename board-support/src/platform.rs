//! A board as a simulation models it.

use planeflow::plan::GpuMemory;
use planeflow::sim::{Measured, Platform};
use planeflow::tune::{Device, Mismatch, TimingCache};

use crate::{Board, BoardError, Identity};

impl Board {
    /// In its present power mode. A profile that has no `cpu` table counts as one core, of unknown speed.
    pub fn platform(&self) -> Platform {
        let mut platform = Platform::new(self.name(), self.cpu_cores().unwrap_or(1));
        (platform.mode, platform.cpu_mhz) = (self.mode().map(String::from), self.cpu_mhz());
        platform.gpu_memory = Some(GpuMemory::Shared);
        platform.gpu_speed = self.gpu_mhz().map(|mhz| (self.gpu().multiprocessors(), mhz));
        // Xavier's, Orin's and Thor's, from their data sheets' dense peaks. Earlier GPUs have no tensor cores.
        platform.tensor_multiply_adds = match self.gpu().architecture() {
            ..70 => None,
            70..80 => Some(512.0),
            80..100 => Some(1024.0),
            _ => Some(4096.0),
        };
        // The lowest entries of their frequency tables.
        platform.gpu_idle_mhz = Some(match self.gpu().architecture() {
            ..80 => 114.75,
            80..100 => 306.0,
            _ => 315.0,
        });
        platform.pva = self.pva();
        (platform.memory_bandwidth, platform.memory_bytes) = (self.memory_bandwidth(), self.memory_bytes());
        platform
    }

    /// The costs in a cache that was measured on this board. If it names no mode of the board's, it is taken to be of
    /// the present one.
    pub fn measured(&self, cache: TimingCache, mismatch: Mismatch) -> Result<Measured, BoardError> {
        let Device { board, power_mode, .. } = cache.device();
        if mismatch == Mismatch::Refuse && board.as_deref() != Some(self.name()) {
            return Err(BoardError::OtherCache { board: self.name().into(), device: cache.device().to_string() });
        }
        let then = power_mode.as_deref().and_then(|mode| self.in_mode(mode).ok());
        Ok(Measured::new(cache, then.as_ref().unwrap_or(self).platform()))
    }
}

impl Identity {
    /// `device`, with the board and the power mode that a simulation knows a timing cache by.
    pub fn mark(&self, mut device: Device) -> Device {
        (device.board, device.power_mode) = (self.board.map(|board| board.name().into()), self.power_mode.clone());
        device
    }
}
