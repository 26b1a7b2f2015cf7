use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Goal;
use crate::EngineKind;
use crate::hal::{GpuMemory, Shape};

/// Where a plan departs from the planner's own choices. Stages go by their place in the graph.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Choices {
    pub(crate) goal: Goal,
    /// For stages that were given no engine.
    pub(crate) engines: BTreeMap<usize, EngineKind>,
    /// Stages whose result is stored, though it could be fused.
    pub(crate) cuts: BTreeSet<usize>,
    /// By each kernel's last stage.
    pub(crate) shapes: BTreeMap<usize, Shape>,
    /// In place of the mapped memory that an integrated GPU gets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) gpu_memory: Option<GpuMemory>,
}
