use std::fmt;

use serde::{Deserialize, Serialize};

use crate::cuda;

/// The hardware that a cache's times were measured on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Device {
    /// The processor's model, and the cores that may be used.
    pub cpu: String,
    /// The GPU's model, if one was looked for and found.
    pub gpu: Option<String>,
    /// The name of the board's profile, if it is a known board.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub board: Option<String>,
    /// The board's power mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub power_mode: Option<String>,
}

impl Device {
    /// This machine, apart from its GPU, which takes a large part of a second to open.
    pub fn this_cpu() -> Self {
        let about = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let field =
            |name| about.lines().find(|line| line.starts_with(name))?.split_once(':').map(|(_, value)| value.trim());
        // Arm's model names are missing or all alike, and its part numbers are not.
        let model: Vec<&str> =
            [Some(std::env::consts::ARCH), field("model name"), field("CPU part")].into_iter().flatten().collect();
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get());
        Self { cpu: format!("{}, {cores} core(s)", model.join(" ")), gpu: None, board: None, power_mode: None }
    }

    /// This machine.
    pub fn this() -> Self {
        Self { gpu: cuda::device_name().ok(), ..Self::this_cpu() }
    }

    /// Whether they have the same processor, and the same GPU, board and power mode where both name one.
    pub fn matches(&self, other: &Self) -> bool {
        let agree =
            |ours: &Option<String>, theirs: &Option<String>| ours.is_none() || theirs.is_none() || ours == theirs;
        self.cpu == other.cpu
            && agree(&self.gpu, &other.gpu)
            && agree(&self.board, &other.board)
            && agree(&self.power_mode, &other.power_mode)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cpu.escape_debug())?;
        [("with", &self.gpu), ("on", &self.board), ("in mode", &self.power_mode)]
            .iter()
            .try_for_each(|(word, part)| part.iter().try_for_each(|part| write!(f, " {word} {}", part.escape_debug())))
    }
}
