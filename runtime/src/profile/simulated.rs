//! What a simulation adds to a profile.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a step's cost came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// The board's timing cache.
    Measured,
    /// That cache, scaled from the power mode that it was measured in.
    Scaled,
    /// Its bytes and operations, and the board's clocks.
    Estimated,
    /// The PVA's timing model.
    PvaModel,
    /// The user's figure for one of its stages.
    Declared,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Measured => "measured on the board",
            Self::Scaled => "measured in another power mode, and scaled",
            Self::Estimated => "estimated from bytes and operations",
            Self::PvaModel => "from the PVA's timing model",
            Self::Declared => "declared",
        })
    }
}

/// What a step takes with the board to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct StepCost {
    pub alone_ns: u64,
    pub basis: Basis,
    /// For a network's estimate, the least and the most that it may really be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range_ns: Option<[u64; 2]>,
}

/// How much of one resource a run used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Load {
    /// Such as "gpu" or "memory".
    pub resource: String,
    /// From 0 to 1.
    pub share: f64,
}

/// The setting of a simulated run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Simulated {
    /// Its name.
    pub board: String,
    /// The board's power mode, if it has any.
    pub mode: Option<String>,
    /// The same seed gives the same run.
    pub seed: u64,
    /// For each step.
    pub costs: Vec<StepCost>,
    /// For each of the board's resources.
    pub loads: Vec<Load>,
}
